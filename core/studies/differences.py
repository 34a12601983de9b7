"""How a measure differs between two sets of answers, with an interval from resampling prompts."""

from dataclasses import dataclass

import numpy as np

from collapsescope.core.collapse.observables import entropy
from collapsescope.core.series import Floats, Ints

RESAMPLES = 400


@dataclass(frozen=True)
class Difference:
    """`low` and `high` bound the change, `after` minus `before`, with 95% confidence."""

    measure: str
    before: float
    after: float
    low: float
    high: float

    @classmethod
    def of(cls, measure: str, before: Floats, after: Floats) -> "Difference":
        """From a value for each row of `resampled`.

        A resample has repeats, and so reads less diverse. Only their spread is used.

        >>> Difference.of("length", np.array([1.0, 1, 1]), np.array([5.0, 2, 2])).low
        4.0
        """
        change = after - before
        low, high = change[0] + np.quantile(change[1:] - change[1:].mean(), [0.025, 0.975])
        return cls(measure, *(round(float(value), 6) for value in (before[0], after[0], low, high)))

    @property
    def is_clear(self) -> bool:
        return self.low > 0 or self.high < 0


def resampled(prompts: Ints, seed: int) -> Floats:
    """Each answer's weight, by column: first as it is, and then in each resample of the prompts.

    Two sets with the same prompts and the same seed are resampled in pairs.

    >>> resampled(np.array([7, 7]), seed=0)[:2]
    array([[1., 1.],
           [1., 1.]])
    """
    distinct, prompt = np.unique(prompts, return_inverse=True)
    chance = np.full(len(distinct), 1 / len(distinct))
    drawn = np.random.default_rng(seed).multinomial(len(distinct), chance, RESAMPLES)
    return np.vstack([np.ones(len(distinct)), drawn])[:, prompt]


def means(values: Floats, weights: Floats) -> Floats:
    """One for each row of weights.

    >>> means(np.array([1.0, 3]), np.array([[1, 1], [2, 0]]))
    array([2., 1.])
    """
    return np.asarray(weights @ values / weights.sum(axis=1))


def effective_kinds(kinds: Ints, weights: Floats) -> Floats:
    """exp(H) of the answers' kinds, for each row of weights.

    >>> effective_kinds(np.array([4, 9]), np.array([[1, 1], [2, 0]]))
    array([2., 1.])
    """
    order = np.argsort(kinds)
    _, starts = np.unique(kinds[order], return_index=True)
    return np.exp(np.nan_to_num(entropy(np.add.reduceat(weights[:, order], starts, axis=1))))
