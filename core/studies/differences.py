"""How a measure differs between two sets of answers, with an interval from resampling prompts.

Each resample leaves out one group of prompts: the jackknife. A bootstrap's repeats hide the noise
in rare kinds, and its intervals for the openings missed one time in six.
"""

from dataclasses import dataclass

import numpy as np

from collapsescope.core.collapse.observables import entropy
from collapsescope.core.series import Floats, Ints

MOST_GROUPS = 100


@dataclass(frozen=True)
class Difference:
    """`low` and `high` bound the change, `after` minus `before`, with 95% confidence."""

    measure: str
    before: float
    after: float
    low: float
    high: float

    @classmethod
    def of(cls, measure: str, before: Floats, after: Floats, unseen: float = 0) -> "Difference":
        """From a value for each row of `resampled`. `unseen` is what a sample could miss.

        >>> Difference.of("length", np.array([1.0, 1, 1]), np.array([5.0, 5, 5])).low
        4.0
        """
        from scipy.special import stdtrit

        change, groups = after - before, len(after) - 1
        margin = stdtrit(groups - 1, 0.975) * np.sqrt((groups - 1) * change[1:].var())
        margin = np.hypot(margin, unseen)
        low, high = change[0] - margin, change[0] + margin
        return cls(measure, *(round(float(value), 6) for value in (before[0], after[0], low, high)))

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def resampled(prompts: Ints, groups: int, seed: int) -> Floats:
    """Each answer's weight, by column: first 1, and then with each group of prompts left out.

    Two sets with the same prompts and the same seed are resampled in pairs.

    >>> resampled(np.array([7, 7, 9]), groups=2, seed=0)
    array([[1., 1., 1.],
           [0., 0., 1.],
           [1., 1., 0.]])
    """
    distinct, prompt = np.unique(prompts, return_inverse=True)
    group = np.random.default_rng(seed).permutation(len(distinct))[prompt] % groups
    return np.asarray(np.arange(-1, groups)[:, None] != group, dtype=float)


def means(values: Floats, weights: Floats) -> Floats:
    """One for each row of weights.

    >>> means(np.array([1.0, 3]), np.array([[1, 1], [2, 0]]))
    array([2., 1.])
    """
    return np.asarray(weights @ values / np.maximum(weights.sum(axis=1), 1))


def effective_kinds(kinds: Ints, weights: Floats) -> Floats:
    """exp(H) of the answers' kinds, for each row of weights.

    >>> effective_kinds(np.array([4, 9]), np.array([[1, 1], [2, 0]]))
    array([2., 1.])
    """
    order = np.argsort(kinds)
    _, starts = np.unique(kinds[order], return_index=True)
    return np.exp(np.nan_to_num(entropy(np.add.reduceat(weights[:, order], starts, axis=1))))
