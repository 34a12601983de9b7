"""What is asked of a catalogue: how widely its items are shown, and how its score has moved."""

import math
from dataclasses import dataclass

import numpy as np

from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.reference import MIN_SAMPLE_SHARE
from collapsescope.core.series import Bools, Floats, Ints, median

# The top items are this share of the catalogue, and the long tail is this.
TOP_SHARE, TAIL_SHARE = 0.1, 0.8
# A step with under half the usual sample is thin if it has fewer observations than this, or if
# over this share of them are the only one of their item. Our choices.
FEW_OBSERVATIONS, MOST_SEEN_ONCE = 10, 0.5
# The share of level scores that may be called rising or falling.
FALSE_TREND_RATE = 0.05


def thin_steps(counts: CountTable) -> Bools:
    """The steps whose counted observations are too few to show their diversity.

    >>> thin_steps(CountTable.from_dense([[50, 50], [50, 50], [4, 0], [40, 0], [60, 40]])).tolist()
    [False, False, True, False, False]
    """
    sizes = counts.totals
    seen_once = counts.sum_by_step(counts.weight == 1)
    small = sizes < MIN_SAMPLE_SHARE * median(sizes[~np.isnan(sizes)])
    return np.asarray(small & ((sizes < FEW_OBSERVATIONS) | (seen_once > MOST_SEEN_ONCE * sizes)))


def without_steps(counts: CountTable, dropped: Bools) -> CountTable:
    """With gaps at the steps that are marked.

    >>> without_steps(CountTable.from_dense([[1, 2], [3, 4]]), np.array([True, False])).totals
    array([nan,  7.])
    """
    kept = ~dropped[counts.step]
    cells = counts.step[kept], counts.state[kept], counts.weight[kept]
    return CountTable(*cells, counts.n_steps, counts.n_states)


@dataclass(frozen=True)
class Exposure:
    """How some steps spread over the catalogue, which is every item that the whole log has.

    coverage: the share of the catalogue that was shown at all.
    top_share: the share of the exposure that went to these steps' own top tenth of the items.
    tail_share: the share that went to the four fifths that they show least.
    gini: 0 if all items are shown alike, and nearly 1 if only one is.
    """

    coverage: float
    top_share: float
    tail_share: float
    gini: float


def top_items(items: int) -> int:
    """How many items make up the top tenth.

    >>> top_items(80), top_items(5)
    (8, 1)
    """
    return math.ceil(TOP_SHARE * items)


def gini(shown: Floats) -> float:
    """Σ (2i - n - 1) x_i / (n Σ x), for x in rising order; RecBole's GiniIndex.

    >>> gini(np.array([0.0, 0, 0, 8])), gini(np.array([2.0, 2, 2, 2]))
    (0.75, 0.0)
    """
    items = len(shown)
    ranks = 2 * np.arange(1, items + 1) - items - 1
    return float(ranks @ np.sort(shown) / (items * shown.sum()))


def tail_shares(counts: CountTable) -> Floats:
    """Each step's own `Exposure.tail_share`.

    >>> tail_shares(CountTable.from_dense([[2, 2, 2, 2, 2], [1, 0, 0, 9, 0]]))
    array([0.8, 0.1])
    """
    items = len(np.unique(counts.state))
    order = np.lexsort((-counts.weight, counts.step))
    rank = np.arange(len(order)) - np.searchsorted(counts.step, counts.step)
    return counts.sum_by_step(counts.shares[order] * (rank >= items - int(TAIL_SHARE * items)))


def exposure(counts: CountTable, steps: Ints) -> Exposure:
    """Of these steps together.

    >>> exposure(CountTable.from_dense([[2, 2, 2, 2, 2], [8, 2, 0, 0, 0]]), np.array([1]))
    Exposure(coverage=0.4, top_share=0.8, tail_share=0.2, gini=0.72)
    """
    overall = counts.pooled(np.arange(counts.n_steps))
    shown = np.sort(counts.pooled(steps)[overall > 0])
    return Exposure(
        coverage=float(np.mean(shown > 0)),
        top_share=float(shown[-top_items(len(shown)) :].sum() / shown.sum()),
        tail_share=float(shown[: int(TAIL_SHARE * len(shown))].sum() / shown.sum()),
        gini=gini(shown),
    )


@dataclass(frozen=True)
class ScoreSummary:
    """A score's mean over the period, and over its two halves.

    successes: how many it rests on, where it is a rate such as clicks over impressions.
    p_value: of there being no trend; None where the steps are too few to tell.
    """

    mean: float
    first_half: float
    second_half: float
    successes: int | None
    p_value: float | None

    @property
    def has_trend(self) -> bool:
        return self.p_value is not None and self.p_value < FALSE_TREND_RATE


def score_summary(values: Floats, samples: Floats | None) -> ScoreSummary:
    """For two or more steps. The trend is a weighted slope, which must pass the scatter around it.

    A rate's must also pass its binomial error, as in the Cochran-Armitage test.

    >>> score_summary(np.array([0.004, 0.005, 0.006]), np.full(3, 1000)).has_trend
    False
    >>> score_summary(np.array([0.004, 0.005, 0.006]), np.full(3, 100_000)).has_trend
    True
    """
    from scipy.special import ndtr, stdtr

    weights = np.ones(len(values)) if samples is None else samples
    mean, half = float(np.average(values, weights=weights)), len(values) // 2
    time = np.arange(len(values)) - np.average(np.arange(len(values)), weights=weights)
    squares = float(weights @ time**2)
    slope = float(weights @ (time * (values - mean))) / squares

    def errors(variance: float) -> float:
        return abs(slope) * math.sqrt(squares / max(variance, 1e-18))

    p_values, successes = [], None
    if len(values) > 2:
        variance = float(weights @ (values - mean - slope * time) ** 2) / (len(values) - 2)
        p_values.append(2 * float(stdtr(len(values) - 2, -errors(variance))))
    if samples is not None and values.min() >= 0 and values.max() <= 1:
        successes = round(mean * samples.sum())
        p_values.append(2 * float(ndtr(-errors(mean * (1 - mean)))))
    return ScoreSummary(
        mean,
        float(np.average(values[:half], weights=weights[:half])),
        float(np.average(values[-half:], weights=weights[-half:])),
        successes,
        max(p_values, default=None),
    )
