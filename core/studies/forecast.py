"""Where a run's entropy is heading (docs/method.md, The forecast).

It is a damped trend in ln H, or a straight line where the run has been one. Its form is ours,
and benchmarks/forecasts.py measures it.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from collapsescope.core.series import (
    MIN_FITTED,
    SHORT_RUN,
    Floats,
    best_split,
    fit_line,
    mean,
    median,
    rolling_median,
)

Trend = Literal["falling", "rising", "none"]

# Fewer measured steps get no forecast.
LEAST_STEPS = SHORT_RUN
# Lines are fitted to this many medians of neighbouring steps, or up to twice as many. A glitch
# cannot move them, and they are much the same however often the run was logged. Our choice.
BLOCKS = 16
# The present level is the median of this share of the steps, and of this many at least.
RECENT_SHARE, LEAST_RECENT = 0.1, 3
# A fall levels off after this share of what a straight line would bring, as far again. A power
# law would bring a half. Our choice.
CARRIED = 0.4
# A change of under 1% over a run's length is no trend, however smooth.
LEAST_SLOPE = 0.01
# A zero has no logarithm, so it counts as this share of the run's highest entropy.
FLOOR = 1e-3
# A shift, and no trend, is where two levels leave under this share of a line's squared error.
SHIFT_FIT = 0.3
# The highest correlation allowed for between neighbouring medians; 1 would make any error endless.
MOST_CORRELATION = 0.8
# A fall is clean where one line explains this share of the medians' variance, and its second half
# has kept this share of that line's pace. Real falls that are less straight level off.
CLEAN_FIT, CLEAN_PACE = 0.99, 0.9
# A normal curve has 80% within this many standard deviations.
Z_80 = 1.2816


@dataclass(frozen=True)
class ForecastRule:
    """Both constants are those that benchmarks/forecasts.py chooses on all its projects.

    errors: a slope within this many standard errors of 0 is no trend.
    spread: the band's half-width, in standard deviations.
    """

    errors: float = 2.0
    spread: float = 1.3


RULE = ForecastRule()


class Crossing(NamedTuple):
    """The first future steps at which the band's low edge, the forecast and the high edge are at
    or under a limit. None where that is not within the forecast."""

    earliest: int | None
    likely: int | None
    latest: int | None


@dataclass(frozen=True, eq=False)
class Projection:
    """`now` is the present level. `entropy` and its 80% band have a value a future step, in nats.

    A rise widens the band, but is not carried forward: in real runs, rises seldom last.
    """

    trend: Trend
    now: float
    entropy: Floats
    low: Floats
    high: Floats

    def crossing(self, limit: float) -> Crossing:
        under = np.array([self.low, self.entropy, self.high]) <= limit
        return Crossing(*(int(row.argmax()) if row.any() else None for row in under))


class _Slope(NamedTuple):
    slope: float
    error: float
    squares: float

    def shrunk(self, errors: float) -> float:
        """The slope times 1 - (errors / t)², or 0: James and Stein's positive-part shrinkage."""
        if abs(self.slope) <= errors * self.error:
            return 0.0
        return self.slope * (1 - (errors * self.error / self.slope) ** 2)


def forecast(
    time: Floats,
    entropy: Floats,
    future: Floats,
    *,
    continuous: bool = False,
    most: float = math.inf,
    rule: ForecastRule = RULE,
) -> Projection:
    """Entropy, in nats, at the times `future`. Times rise, in any unit; there are no gaps.

    With a the time ahead, ln H = level + fall · tanh(a · slope / fall). Times and slopes are in
    lengths of the run, and slopes are trimmed by their noise. The slope is the second half's; the
    fall is 0.4 of the gentler of that and the whole run's. A `continuous` entropy takes the place
    of its logarithm, and any other stays under the `most` that its states allow.

    The band is ± spread · √(scatter² + 2a · wander² + move²). Scatter is one step's, wander is
    the medians' around the whole run's line, and move is 0.4 · a times the untrimmed slope, or
    √a / 2 of that on the side away from it.

    A fall need not level off, so its band always reaches down to where the present pace leads. A
    clean fall, in H or in ln H, is carried on undamped. Here H halves every 100 steps:

    >>> steps = np.arange(1.0, 101)
    >>> found = forecast(steps, 2 ** (1 - steps / 100), np.array([200.0]))
    >>> found.trend, round(found.now, 3), found.entropy.round(3)
    ('falling', 1.0, array([0.5]))
    """
    if len(time) < LEAST_STEPS:
        raise ValueError(f"a forecast needs {LEAST_STEPS} steps, and there are {len(time)}")
    length = (time[-1] - time[0]) * len(time) / (len(time) - 1)
    t, ahead = (time - time[-1]) / length, (future - time[-1]) / length
    y = entropy if continuous else np.log(np.maximum(entropy, FLOOR * entropy.max() + 1e-12))

    size = max(len(y) // BLOCKS, 1)
    block_t, block_y = _block_medians(t, size), _block_medians(y, size)
    whole = _slope(block_t, block_y)
    half = max(len(block_y) // 2, MIN_FITTED)
    lately = _slope(block_t[-half:], block_y[-half:])
    since = _since_shift(block_y[-half:], lately.squares)
    if since:
        half = since
        lately = _slope(block_t[-half:], block_y[-half:]) if half >= MIN_FITTED else _Slope(0, 0, 0)
    pace = lately.shrunk(rule.errors)
    gentler = sorted([0.0, whole.shrunk(rule.errors), pace])[1]
    # A run that has turned follows no one line. Its second half needs twice the evidence, for half.
    gentler = max(gentler, lately.shrunk(2 * rule.errors) / 2, key=abs)
    if abs(gentler) < LEAST_SLOPE:
        gentler = 0.0
    fall, slope = (CARRIED * gentler, pace) if gentler < 0 else (0.0, 0.0)

    recent = min(max(int(RECENT_SHARE * len(y)), LEAST_RECENT), half * size)
    level = median(y[-recent:] - slope * t[-recent:])
    rest = (y - lately.slope * t)[-half * size :]
    distances = np.sort(np.abs(rest - median(rest)))
    scatter = distances[math.ceil(0.8 * len(rest)) - 1] / Z_80
    wander = whole.squares / (len(block_y) - 2)
    # A trend that goes on undamped misses by more than one that stops, so its side is the wider.
    onward = lately.slope * CARRIED * ahead
    move = np.array([onward, onward * np.sqrt(ahead) / 2])[:: 1 if lately.slope < 0 else -1]
    below, above = rule.spread * np.sqrt(scatter**2 + 2 * ahead * wander + move**2)
    centre = level + fall * np.tanh(ahead * slope / (fall or 1))
    paths = np.array([centre, centre - below, centre + above])
    now, (likely, low, high) = (level, paths) if continuous else (math.exp(level), np.exp(paths))

    if slope:
        block_h = _block_medians(entropy, size)
        in_h, lately_in_h = _slope(block_t, block_h), _slope(block_t[-half:], block_h[-half:])
        misfit_h = _misfit(in_h, lately_in_h, block_h)
        misfit_y = _misfit(whole, lately, block_y)
        if misfit_h <= min(misfit_y, 1 - CLEAN_FIT):
            likely = now + lately_in_h.slope * ahead
        elif misfit_y <= 1 - CLEAN_FIT:
            likely = now * np.exp(lately.slope * ahead)
        # A fall that has steepened is steeper by now than its second half was on average.
        steepest = min(lately_in_h.slope, 2 * lately_in_h.slope - in_h.slope) - lately_in_h.error
        margin = rule.spread * scatter * (1 if continuous else now)
        low = np.minimum.reduce([low, likely, now - margin + steepest * ahead])
    bounds = (-math.inf, math.inf) if continuous else (0, most)
    trend: Trend = "falling" if slope else "rising" if gentler else "none"
    return Projection(trend, now, *np.clip([likely, low, high], *bounds))


def _misfit(whole: _Slope, lately: _Slope, values: Floats) -> float:
    """The share of the variance that one line leaves; all of it, if the fall has slowed."""
    if lately.slope > CLEAN_PACE * whole.slope or not _squares(values):
        return 1.0
    return whole.squares / _squares(values)


def _squares(values: Floats) -> float:
    centred = values - mean(values)
    return float(centred.dot(centred))


def _block_medians(values: Floats, size: int) -> Floats:
    """Counted from the end, so that the latest block is whole."""
    return rolling_median(values[len(values) % size :], size, stride=size)


def _slope(t: Floats, y: Floats) -> _Slope:
    """Residuals that follow each other, by r, widen the slope's error by √((1 + r) / (1 - r))."""
    line = fit_line(t, y)
    r = min(max(line.autocorrelation, 0), MOST_CORRELATION)
    error = line.slope_error(line.residual_sd) * math.sqrt((1 + r) / (1 - r))
    return _Slope(line.slope, error, line.squares)


def _since_shift(y: Floats, line_squares: float) -> int:
    """How many values follow a shift in level, or 0. A line through a shift would carry it on."""
    split, explained = best_split(y)
    return len(y) - split if _squares(y) - explained < SHIFT_FIT * line_squares else 0
