"""Where a trainer's signal left its own level and stayed away. NaN is a step that logged nothing.

Steps are positions in the series.
"""

import math
from dataclasses import dataclass

import numpy as np

from collapsescope.core.series import (
    MIN_SUSTAINED,
    SEARCH_ERRORS,
    Floats,
    mean,
    median,
    noise_sd,
    not_nan,
    quantiles,
    sustained_steps,
    tail_under,
)

from .falls import SCORE_TRIM, best_stretch, score_scale

# A stretch lasts if it has a tenth of the logged values, within these numbers. Our choice.
MIN_VALUES, LASTING_SHARE, ENOUGH_VALUES = 10, 0.1, 200
# A score has fallen once this share of its scale is gone: under half of what makes a break.
LOSS = 0.2


@dataclass(frozen=True)
class Departure:
    """From `step` on, a series has been away from its level `before`. It ends at `after`."""

    step: int
    before: float
    after: float

    @property
    def rose(self) -> bool:
        return self.after > self.before


@dataclass(frozen=True)
class LastingShare:
    """It runs from `step` to the log's end. `share` is its mean, and `overall` the whole log's."""

    step: int
    share: float
    overall: float


def departure(
    series: Floats, usual: slice, *, ratio: float | None = None, change: float = 0
) -> Departure | None:
    """Whether a series ends `ratio` times, or else `change`, away from its level over `usual`.

    It must also end outside nine tenths of the usual values. It is dated from where it passed
    half of that distance for good or, if further, a quarter of its whole way on a log scale.
    Medians make single spikes count for nothing.

    >>> departure(np.array([2.0, 2, 2, 2, 40, 2, 2, 9, 10, 11]), slice(0, 4), ratio=3)
    Departure(step=7, before=2.0, after=10.0)
    """
    reference = series[usual][~np.isnan(series[usual])]
    steps = usual.start + not_nan(series[usual.start :])
    later = len(steps) - len(reference)
    if min(len(reference), later) < MIN_SUSTAINED:
        return None
    values = series[steps]
    before, after = median(reference), median(values[-sustained_steps(later) :])
    if ratio is None:
        if abs(after - before) < change:
            return None
        away = before + math.copysign(change / 2, after - before)
    else:
        # Nothing is a multiple of 0, which is where a KL begins.
        low, high = sorted((abs(before), abs(after)))
        if low == 0 or high < ratio * low:
            return None
        # An explosion is not dated from a small drift that came long before it.
        factor = max(math.sqrt(ratio), (high / low) ** 0.25)
        away = math.copysign(before * factor if high == abs(after) else before / factor, after)
    lowest, highest = quantiles(reference, 0.05, 0.95)
    if lowest <= after <= highest:
        return None
    near = values <= away if after > before else values >= away
    start = tail_under(near.astype(float), 0.5, min_length=MIN_SUSTAINED - 1)
    # A slide may have begun among the usual steps, and its level is then that before it.
    return Departure(int(steps[start]), median(reference[: max(start, 1)]), after)


def lasting_share(shares: Floats, least: float, dated_from: float) -> LastingShare | None:
    """A lasting stretch that reaches the end and averages `least` or more.

    Of several, the one that lies furthest above `dated_from` in sum.

    >>> lasting_share(np.array([0.0] * 10 + [1] * 10), least=0.95, dated_from=0.9)
    LastingShare(step=10, share=1.0, overall=0.5)
    """
    steps = np.flatnonzero(np.isfinite(shares))
    lengths = np.arange(1, len(steps) + 1)
    means = np.cumsum(shares[steps][::-1]) / lengths
    lasting = np.clip(LASTING_SHARE * len(steps), MIN_VALUES, ENOUGH_VALUES)
    high = (means >= least) & (lengths >= lasting)
    # A long stretch that has ended would otherwise carry the values after it.
    if not high.any() or means[int(lasting) - 1] < dated_from:
        return None
    best = int(np.argmax(np.where(high, lengths * (means - dated_from), -np.inf)))
    return LastingShare(int(steps[-lengths[best]]), float(means[best]), float(means[-1]))


def loss(score: Floats) -> tuple[Departure, slice] | None:
    """A fall beyond chance that lasts to the end, and the steps of the best level before it.

    >>> loss(np.array([5.0, 5, 5, 5, 5, 5, 3, 3, 3, 3, 3, 3, 3]))[0]
    Departure(step=6, before=5.0, after=3.0)
    """
    steps = not_nan(score)
    values = score[steps]
    # An evaluation stands for many steps, so two of them make a level.
    min_length = 2 if len(steps) < len(score) / MIN_SUSTAINED else MIN_SUSTAINED
    if len(steps) < 2 * min_length:
        return None
    best = best_stretch(values[:-min_length], min_length)
    limit = best.mean - LOSS * score_scale(values, best)
    start = best.end + tail_under(values[best.end :], limit, min_length)
    held, fallen = values[best.start : start], values[start:]
    noise = noise_sd(values, trim=SCORE_TRIM)
    error = noise * math.sqrt(1 / len(held) + 1 / len(fallen))
    recent = fallen[-max(min_length, len(fallen) // 4) :]
    still_down = max(mean(fallen), mean(recent)) < limit
    if not still_down or mean(held) - mean(fallen) <= SEARCH_ERRORS * error:
        return None
    fall = Departure(int(steps[start]), best.mean, mean(fallen))
    return fall, slice(int(steps[best.start]), int(steps[best.end - 1]) + 1)
