"""Statistics of one series: its noise, its line, its spikes, and where its level changes.

The constants are the conventions that all of the method shares (docs/method.md, Conventions).
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# Standard errors. A difference that was named in advance counts from the first. One that was
# searched for, such as the furthest of many values, counts from the second.
NOISE_ERRORS, SEARCH_ERRORS = 2, 3.5

# A shorter series cannot tell its noise from its changes, so each of its values counts as it is.
SHORT_RUN = 8
# No line is fitted to fewer values. With three, noise sets the course of three real runs.
MIN_FITTED = 5

# A level is sustained once it has lasted this share of the run, within these numbers of steps.
SUSTAINED_SHARE, MIN_SUSTAINED, MAX_SUSTAINED = 0.1, 3, 50
# An alarm waits at most so many steps for confirmation, however long the run.
MAX_CONFIRMING = 10

_NORMAL_QUARTILE = NormalDist().inv_cdf(0.75)


def sustained_steps(length: int) -> int:
    """The steps that make a level, in a run of this length.

    >>> [sustained_steps(length) for length in (10, 200, 10_000)]
    [3, 20, 50]
    """
    return min(max(int(SUSTAINED_SHARE * length), MIN_SUSTAINED), MAX_SUSTAINED)


def confirming_steps(length: int) -> int:
    """The steps in a row that confirm an alarm: 1% of the run, since a long one has more chances.

    >>> [confirming_steps(length) for length in (10, 500, 10_000)]
    [3, 5, 10]
    """
    return min(max(length // 100, MIN_SUSTAINED), MAX_CONFIRMING)


def median(values: ArrayLike) -> float:
    """np.median of a series, without the overhead that is most of its time on a short one.

    >>> median([4, 1, 3, 2]), median([1, np.nan, 2]), median([])
    (2.5, nan, nan)
    """
    ordered = np.asarray(values).flatten()
    ordered.sort()
    if not len(ordered) or math.isnan(ordered[-1]):
        return math.nan
    low, high = float(ordered[(len(ordered) - 1) // 2]), float(ordered[len(ordered) // 2])
    return low if low == high else (low + high) / 2


def mean(values: Floats | Ints) -> float:
    """np.mean of a series that is not empty, likewise.

    >>> mean(np.array([4.0, 1, 1]))
    2.0
    """
    return float(np.add.reduce(values)) / len(values)


def quantiles(values: Floats, *shares: float) -> list[float]:
    """np.quantile of a series that is not empty, likewise.

    >>> quantiles(np.array([4.0, 1, 2]), 0.25, 0.75)
    [1.5, 3.0]
    """
    places = [share * (len(values) - 1) for share in shares]
    return list(np.interp(places, np.arange(len(values)), np.sort(values)).tolist())


def not_nan(values: Floats) -> Ints:
    """The positions that are not NaN.

    >>> not_nan(np.array([4, np.nan, 1])).tolist()
    [0, 2]
    """
    return (~np.isnan(values)).nonzero()[0]


def sorted_windows(values: Floats, width: int, stride: int = 1) -> Floats:
    """A row for each whole window, taking one window every `stride` values.

    >>> sorted_windows(np.array([3.0, 2, 1]), 2).tolist()
    [[2.0, 3.0], [1.0, 2.0]]
    """
    # The checks of sliding_window_view take longer than the sorting of a short series.
    windows = as_strided(values, (len(values) - width + 1, width), values.strides * 2)
    return np.sort(windows[::stride], axis=1)


def latest(mask: Bools) -> Ints:
    """For each step, the latest step up to it where `mask` holds, or -1.

    >>> latest(np.array([False, True, False, True])).tolist()
    [-1, 1, 1, 3]
    """
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


@lru_cache
def highest_of(n: int, chance: float) -> float:
    """The value that the highest of n standard normals exceeds by this chance, Φ⁻¹((1 - p)^(1/n)).

    >>> round(highest_of(1, 0.05), 3), round(highest_of(10, 0.05), 3)
    (1.645, 2.568)
    """
    return NormalDist().inv_cdf(math.pow(1 - chance, 1 / n))


def robust_sd(deviations: Floats, trim: float | None = None) -> float:
    """The SD of values that scatter about 0, scaled to be right for normal noise.

    By default it is their median size over 0.6745, which ignores up to half of them. With `trim`
    it is their root mean square without that largest share, or without two if that is more. That
    suits values of which most are 0, and counts heavy tails as noise.

    >>> values = np.random.default_rng(0).normal(0, 2, 20_000)
    >>> round(robust_sd(values), 1), round(robust_sd(values, trim=0.05), 1)
    (2.0, 2.0)
    """
    if trim is None:
        return median(np.abs(deviations)) / _NORMAL_QUARTILE
    squares = np.sort(deviations**2)
    if len(squares) < 12:
        # Without two of so few, noise alone would often pass for a change.
        return math.sqrt(mean(squares))
    kept = squares[: -max(int(trim * len(squares)), 2)]
    return math.sqrt(mean(kept) / _trimmed_variance(trim))


@lru_cache
def _trimmed_variance(trim: float) -> float:
    """That of a standard normal without its outer share."""
    cut = NormalDist().inv_cdf(1 - trim / 2)
    return 1 - 2 * cut * NormalDist().pdf(cut) / (1 - trim)


def noise_sd(series: Floats, lag: int = 1, trim: float | None = None) -> float:
    """The SD of a series around its own course: `robust_sd` of its changes over `lag`, over √2.

    The typical change is taken off first, given enough to tell it, so that a steady slope is no
    noise. Nor are a few jumps. A longer lag takes in noise that is autocorrelated.

    >>> climb = np.arange(10_000) + np.random.default_rng(0).normal(0, 0.5, 10_000)
    >>> round(noise_sd(climb), 1)
    0.5
    """
    values = series[~np.isnan(series)]
    changes = values[lag:] - values[:-lag]
    if not len(changes):
        return 0.0
    slope = median(changes) if len(changes) >= 3 else 0.0
    return robust_sd(changes - slope, trim) / math.sqrt(2)


def noise_sd_around_curve(series: Floats, lag: int = 1) -> float:
    """`noise_sd`, or that of the changes over √3 if it is less, as where a fall bends.

    >>> round(noise_sd_around_curve(np.arange(20.0) ** 2), 6)
    0.0
    """
    values = series[~np.isnan(series)]
    changes = values[lag:] - values[:-lag]
    return min(noise_sd(values, lag), noise_sd(changes, lag) / math.sqrt(3))


@dataclass(frozen=True, eq=False)
class Line:
    """A least-squares line. `x_squares` is the sum of squares of x about its mean."""

    slope: float
    residuals: Floats
    x_squares: float

    @property
    def squares(self) -> float:
        return float(self.residuals.dot(self.residuals))

    @property
    def residual_sd(self) -> float:
        return math.sqrt(self.squares / (len(self.residuals) - 2))

    @property
    def autocorrelation(self) -> float:
        """Of each residual with the next."""
        return float(self.residuals[1:].dot(self.residuals[:-1])) / (self.squares or 1)

    def slope_error(self, sd: float) -> float:
        """The slope's standard error, under independent noise of this SD."""
        return sd / math.sqrt(self.x_squares)


def fit_line(x: Floats | Ints, y: Floats) -> Line:
    """Ordinary least squares, for two or more distinct x.

    >>> line = fit_line(np.arange(4), np.array([1.0, 3, 2, 5]))
    >>> round(line.slope, 4), round(line.slope_error(line.residual_sd), 4)  # as scipy's linregress
    (1.1, 0.5196)
    """
    centred_x, centred_y = x - mean(x), y - mean(y)
    x_squares = float(centred_x.dot(centred_x))
    slope = float(centred_x.dot(centred_y)) / x_squares
    return Line(slope, centred_y - slope * centred_x, x_squares)


def best_split(values: Floats) -> tuple[int, float]:
    """Where two levels fit best: the second's first position, and the sum of squares explained.

    >>> best_split(np.array([1.0, 1, 1, 5]))
    (3, 12.0)
    """
    n, before = len(values), np.arange(1, len(values))
    sums = (values[:-1] - mean(values)).cumsum()
    explained = sums**2 * n / (before * before[::-1])
    best = int(explained.argmax())
    return best + 1, float(explained[best])


def running_sums(values: Floats) -> Floats:
    """From 0, so that the sum of values[i:j] is the difference of two.

    >>> running_sums(np.array([4.0, 1])).tolist()
    [0.0, 4.0, 5.0]
    """
    sums = np.zeros(len(values) + 1)
    values.cumsum(out=sums[1:])
    return sums


def tail_under(values: Floats, level: float, min_length: int = 0) -> int:
    """Where the tail begins that lies furthest under `level` in sum: a CUSUM's change point.

    >>> tail_under(np.array([5.0, 2, 5, 5, 1, 4, 1]), level=3)
    4
    """
    shortfall = running_sums((level - values)[::-1])
    return len(values) - min_length - int(shortfall[min_length:].argmax())


def rolling_median(values: Floats, width: int, stride: int = 1) -> Floats:
    """The median of each whole window, taking one window every `stride` values.

    >>> rolling_median(np.array([4.0, 4, 5, 1, 2, 9]), 3)
    array([4., 4., 2., 2.])
    """
    if width == 1:
        return values[::stride]
    windows = sorted_windows(values, width, stride)
    return np.asarray(windows[:, (width - 1) // 2] + windows[:, width // 2]) / 2


def without_spikes(values: Floats, limit: float, width: int = 5) -> Floats:
    """Values over `limit` from the median of the 3 or 5 around them become that median (Hampel).

    A step, or a rise or fall of any speed, is left as it is. At either end there is no such
    window, so the next values stand in, or their slope carried on (Tukey's end-point rule).

    >>> without_spikes(np.array([1.0, 1, 9, 1, 1, 1, 5, 5, 5]), limit=2)
    array([1., 1., 1., 1., 1., 1., 5., 5., 5.])
    """
    if len(values) <= width:
        return values
    half, level = width // 2, values.copy()
    level[half:-half] = rolling_median(values, width)
    for own, ends in ((values, level), (values[::-1], level[::-1])):
        outer = own[:3].tolist()
        ends[1] = second = sorted(outer)[1]
        ends[0] = sorted([outer[0], second, 3 * second - 2 * ends.item(2)])[1]
    return np.where(np.abs(values - level) > limit, level, values)
