"""A daily, weekly, yearly or other cycle in a series, and the series with it taken out.

A variogram is the mean squared difference between values k steps apart. Noise, drift and shifts
leave it level or make it rise with k. Only a cycle makes it fall again. benchmarks/shifts.py
measures what the constants lead to.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from collapsescope.core.series import (
    SEARCH_ERRORS,
    SHORT_RUN,
    Floats,
    Ints,
    fit_line,
    median,
    not_nan,
    rolling_median,
    running_sums,
)

from .reference import WARNING_FALL, least_difference
from .trajectory import Trajectory

Calendar = Literal["daily", "weekly", "yearly"]

DAY = 86_400_000
_DAYS: dict[Calendar, float] = {"daily": 1, "weekly": 7, "yearly": 365.25}

# A period that the calendar suggests must have come round this often. Any other was searched for,
# so it needs more turns and more standard errors, or twice as many steady runs show a cycle.
EXPECTED_TURNS, OTHER_TURNS, OTHER_ERRORS = 1.75, 2.75, 4.5
# What a running median leaves must hold this share of the cycle, which an even staircase does not.
MIN_SHOWN = 0.4
# And it must correlate with itself a period later, by this over the number of turns: a shape from
# few turns brings their noise along.
CORRELATION_PER_TURN = 1.4
# Steps are too irregular for a cycle where they fill under this share of an even grid.
MIN_FILLED = 0.2
# The hours at which a night begins and ends, by the log's own clock.
NIGHT = 21, 8


@dataclass(frozen=True)
class CyclePeriod:
    """Its length in places of the grid and in the axis's own unit, and its name if it has one."""

    places: float
    length: float
    name: Calendar | None = None


@dataclass(frozen=True, eq=False)
class StepGrid:
    """Each step's place among evenly spaced ones, and the periods that a calendar suggests."""

    place: Ints
    spacing: float
    expected: tuple[CyclePeriod, ...]


def grid_of(axis: Floats, measured: Ints, *, dated: bool) -> StepGrid | None:
    """A dated axis is in milliseconds since 1970. Numbered steps may well be days.

    >>> grid_of(np.array([10.0, 20, 30, 60]), np.arange(4), dated=False).place
    array([0, 1, 2, 5])
    """
    gaps = np.sort(np.diff(axis[measured]))
    spacing = float(gaps[(len(gaps) - 1) // 2])
    if dated and spacing >= 28 * DAY:
        month = _DAYS["yearly"] * DAY / 12
        spacing = round(spacing / month) * month
    if not 0 < MIN_FILLED * (axis[-1] - axis[0]) <= spacing * len(measured):
        return None
    expected = [CyclePeriod(7, 7)] if spacing == 1 else []
    if dated:
        expected = [
            CyclePeriod(round(n * DAY / spacing, 6), n * DAY, name) for name, n in _DAYS.items()
        ]
    place = np.rint((axis - axis[0]) / spacing).astype(np.int64)
    return StepGrid(place, spacing, tuple(period for period in expected if period.places >= 2))


def likely_periods(values: Floats, place: Ints, grid: StepGrid) -> Iterator[CyclePeriod]:
    """The periods at which the values repeat beyond chance, the expected ones first.

    Levels show a smooth cycle best, and step-to-step changes one beside a shift.

    >>> grid = grid_of(np.arange(40.0), np.arange(40), dated=False)
    >>> next(likely_periods(np.tile([3.0, 3, 3, 1, 2], 8), grid.place, grid)).places
    5
    """
    place = place - place[0]
    size = int(place[-1]) + 1
    rows = np.full((2, size), np.nan)
    rows[0, place] = fit_line(place, values).residuals
    rows[1, 1:] = np.diff(rows[0])
    squares, pairs = _variogram(rows, int(size / EXPECTED_TURNS) + 2)
    usual = np.cumsum(squares * pairs, axis=1) / np.maximum(np.cumsum(pairs, axis=1), 1)
    mismatch = (squares + 1e-12) / (usual + 1e-12)
    evidence = -np.log(mismatch) * np.sqrt(pairs)
    if evidence.max() < SEARCH_ERRORS:
        return

    def repeats(row: int, lag: int, errors: float) -> bool:
        return evidence[row, lag] >= errors and _errors(rows[row], lag, usual[row, lag]) >= errors

    for period in grid.expected:
        lag, seen = round(period.places), size >= EXPECTED_TURNS * period.places
        if seen and any(repeats(row, lag, SEARCH_ERRORS) for row in (0, 1)):
            yield period
    for row, found in enumerate(evidence[:, : int(size / OTHER_TURNS) + 1]):
        # Every multiple of a period fits too, so take the first peak that is about as high.
        first = int(np.argmax(found >= max(found.max() / 2, OTHER_ERRORS)))
        lag = first + int(found[first : first + first // 2 + 1].argmax())
        if repeats(row, lag, OTHER_ERRORS):
            places = _refined(lag, np.where(pairs[row], squares[row], np.inf)[: size // 2])
            yield CyclePeriod(places, places * grid.spacing)


def _variogram(rows: Floats, lags: int) -> tuple[Floats, Floats]:
    """With gaps, by Fourier transforms; and the pairs behind each value."""
    known = ~np.isnan(rows)
    filled, size = np.where(known, rows, 0), 1 << (rows.shape[1] + lags).bit_length()
    ones, plain, squared = np.fft.rfft([known, filled, filled**2], size)
    spectra = [2 * ((ones.conj() * squared).real - np.abs(plain) ** 2), np.abs(ones) ** 2]
    sums, pairs = np.fft.irfft(spectra, size)[..., :lags]
    pairs = np.abs(np.rint(pairs))
    pairs[:, 0] = 0
    return np.maximum(sums, 0) / np.maximum(pairs, 1), pairs


def _errors(row: Floats, lag: int, usual: float) -> float:
    """The evidence again, from only the values that have a partner, and allowing for memory.

    Autocorrelation r leaves (1 - r²) / (1 + r²) of the pairs' worth.
    """
    both = ~np.isnan(row[lag:] - row[:-lag])
    early, late = row[:-lag][both], row[lag:][both]
    apart = late - early
    square = float(apart @ apart) + 1e-12
    mismatch = square / len(apart) / (min(usual, early.var() + late.var()) + 1e-12)
    memory = (float(apart[1:] @ apart[:-1]) / square) ** 2
    return -math.log(mismatch) * math.sqrt(len(apart) * (1 - memory) / (1 + memory))


def _refined(lag: int, squares: Floats) -> float:
    """A period need not be whole, and its multiples tell it more exactly."""
    period, turns = float(lag), 2
    reach = lag // 8 + 1 if lag > 3 else 0
    while round(period * turns) + reach < len(squares):
        near = round(period * turns)
        best = near - reach + int(squares[near - reach : near + reach + 1].argmin())
        period, turns = best / turns, 2 * turns
    whole = round(period)
    return whole if abs(period - whole) * turns / 2 <= lag / 16 else period


@dataclass(frozen=True, eq=False)
class Cycle:
    """periods: what repeats, in the order found.
    parts: for each period and step, how far it puts the step above an ordinary (the median) one.
    place: each step's place on an even grid.
    learnt_until: the shape comes from the steps before this one.
    """

    periods: tuple[CyclePeriod, ...]
    parts: tuple[Floats, ...]
    place: Ints
    learnt_until: int

    @property
    def offsets(self) -> Floats:
        """All the parts together."""
        return np.asarray(np.sum(self.parts, axis=0))

    @property
    def swing(self) -> float:
        """From its lowest point to its highest, in the series' unit."""
        return float(np.ptp(self.offsets))

    @property
    def is_weekly(self) -> bool:
        return any(period.name == "weekly" for period in self.periods)

    def phase(self, period: CyclePeriod) -> Ints:
        """A number for each step, which steps at the same point of the period share."""
        return _phase(self.place, period)

    def without(self, series: Floats) -> Floats:
        """The series less the offsets, but within what it has shown over the last turn.

        So a cycle that a collapse has flattened lifts nothing.
        """
        known, result = not_nan(series), series - self.offsets
        width = max(_width(self.place[known], period) for period in self.periods)
        lowest, highest = (sign * _highest(sign * series[known], width) for sign in (-1, 1))
        result[known] = np.clip(result[known], lowest, highest)
        return result

    def of(self, series: Floats) -> "Cycle":
        """The same periods in another series of the same steps, such as dominance."""
        parts: list[Floats] = []
        for period in self.periods:
            parts.append(_offsets(series - sum(parts), self.place, period, self.learnt_until))
        return replace(self, parts=tuple(parts))

    def at(self, place: Ints) -> "Cycle":
        """The same shape at other places, such as later steps; NaN at a phase that it never had.

        >>> find_cycle(np.tile([5.0, 5, 5, 5, 5, 3, 3], 4)).at(np.array([32, 33, 35])).offsets
        array([ 0., -2.,  0.])
        """
        parts = []
        for period, part in zip(self.periods, self.parts, strict=True):
            shape = np.full(round(period.places), np.nan)
            shape[self.phase(period)] = part
            parts.append(shape[_phase(place, period)])
        return replace(self, parts=tuple(parts), place=place)

    def taken_from(self, trajectory: Trajectory) -> Trajectory:
        """With each step's H and D as they would be on an ordinary step."""
        dominance = trajectory.dominance
        if dominance is not None and not np.isnan(dominance).all():
            dominance = self.of(dominance).without(dominance)
        return replace(trajectory, entropy=self.without(trajectory.entropy), dominance=dominance)


def find_cycle(
    entropy: ArrayLike, axis: ArrayLike | None = None, *, dated: bool = False
) -> Cycle | None:
    """None unless entropy (nats; NaN in gaps) repeats beyond chance, by an amount that matters.

    `axis` has each step's number or, if `dated`, its milliseconds since 1970. The shape is each
    phase's median distance from the running level, as in the classical seasonal decomposition.

    >>> weeks = np.tile([5.0, 5, 5, 5, 5, 3, 3], 4) - (np.arange(28) >= 24)
    >>> cycle = find_cycle(weeks)
    >>> cycle.periods[0].places, cycle.swing, cycle.without(weeks)[-7:].tolist()
    (7, 2.0, [5.0, 5.0, 5.0, 4.0, 4.0, 4.0, 4.0])
    """
    series = np.asarray(entropy, dtype=float)
    measured = not_nan(series)
    if len(measured) < SHORT_RUN:
        return None
    least = least_difference(float(series[measured[:SHORT_RUN]].mean()), 0)
    steps = np.arange(len(series), dtype=float) if axis is None else np.asarray(axis, dtype=float)
    grid = grid_of(steps, measured, dated=dated) if np.ptp(series[measured]) >= least else None
    if grid is None:
        return None
    cycle = _with_another(None, series, measured, grid, least)
    for period in grid.expected if dated else ():
        cycle = cycle or _before_a_fall(series, measured, grid, period, least)
    while cycle:
        fuller = _with_another(cycle, series, measured, grid, least)
        if fuller is None:
            break
        cycle = fuller
    return cycle


def possible_weekend(entropy: Floats, time: Floats) -> Ints | None:
    """The weekend's days (Friday is 1, Sunday 3) where a fall could be a weekly dip; else 0.

    A weekend is Friday and Saturday in some countries. It is ruled out by a log that is long
    enough to show a weekly cycle, and at any step that is far under the same time a week before.
    The log's first day sets its level, so it can show no dip. In a log too short for a daily
    cycle, a night is such a day too (1). `time` is in milliseconds since 1970.

    >>> monday = 4 * DAY
    >>> possible_weekend(np.ones(8), monday + DAY * np.arange(8.0)).tolist()
    [0, 0, 0, 0, 1, 2, 3, 0]
    """
    week = 7 * DAY
    if time[-1] - time[0] >= EXPECTED_TURNS * week or median(np.diff(time)) > DAY:
        return None
    # The first of January 1970 was a Thursday.
    day = (time // DAY).astype(np.int64) % 7
    week_before = np.interp(time - week, time, entropy, left=-np.inf)
    possible = (day <= 3) & (time - time[0] >= DAY) & (entropy > week_before - WARNING_FALL)
    if is_too_short_for_days(time):
        hour = time % DAY / (DAY / 24)
        day_before = np.interp(time - DAY, time, entropy, left=-np.inf)
        night = ((hour >= NIGHT[0]) | (hour < NIGHT[1])) & (entropy > day_before - WARNING_FALL)
        return np.where(night | (possible & (day > 0)), 1, 0)
    return np.where(possible, day, 0)


def is_too_short_for_days(time: Floats) -> bool:
    """Whether steps are parts of a day, and too few to show a daily cycle.

    >>> [is_too_short_for_days(np.arange(hours) * DAY / 24) for hours in (30, 72)]
    [True, False]
    """
    return bool(time[-1] - time[0] < 2 * DAY and DAY / 100 < median(np.diff(time)) < DAY / 4)


def _before_a_fall(
    series: Floats, measured: Ints, grid: StepGrid, period: CyclePeriod, least: float
) -> Cycle | None:
    """A collapse may flatten a cycle, which then shows only in the steps before it."""
    until = _steady_until(series, measured, _width(grid.place[measured], period))
    early = measured[measured < until]
    if until == len(series) or len(early) < SHORT_RUN:
        return None
    before = np.where(np.arange(len(series)) < until, series, np.nan)
    cycle = _with_another(None, before, early, grid, least)
    return cycle and replace(cycle, learnt_until=min(cycle.learnt_until, until))


def _with_another(
    cycle: Cycle | None, series: Floats, measured: Ints, grid: StepGrid, least: float
) -> Cycle | None:
    known, parts = (cycle.periods, cycle.parts) if cycle else ((), ())
    rest = series - sum(parts)
    values, place = rest[measured], grid.place[measured]
    for period in likely_periods(values, place, grid):
        if any(period.places < 1.5 * other.places for other in known):
            continue
        width = _width(place, period)
        until = cycle.learnt_until if cycle else _steady_until(series, measured, width)
        if np.searchsorted(measured, until) < max(2 * width, SHORT_RUN):
            until = len(series)
        offsets = _offsets(rest, grid.place, period, until)
        early = measured < until
        shape = offsets[measured[early]]
        if np.ptp(offsets) >= least and _recurs(values[early], place[early], period, shape):
            return Cycle((*known, period), (*parts, offsets), grid.place, until)
    return None


def _recurs(values: Floats, place: Ints, period: CyclePeriod, offsets: Floats) -> bool:
    """Not so an even staircase, which a running median follows, nor two spikes that coincide."""
    width = _width(place, period)
    around = values - _running_median(values, width | 1)
    around, shape = np.clip(around, offsets.min(), offsets.max()), offsets - offsets.mean()
    spread, lag = np.zeros(place[-1] + 1), round(period.places)
    spread[place] = around - around.mean()
    early, late = spread[:-lag], spread[lag:]
    least = CORRELATION_PER_TURN * width / len(values)
    again = early @ late > least * (early @ early + late @ late) / 2
    return bool(again and around @ shape >= MIN_SHOWN * (shape @ shape))


def _steady_until(series: Floats, measured: Ints, width: int) -> int:
    """Where the first turn begins whose mean is halfway to a warning, and beyond its usual change.

    A cycle's shape is learnt until then, since a fall may alter it.
    """
    turns = series[measured[: len(measured) // width * width]].reshape(-1, width).mean(axis=1)
    usual = np.median(np.abs(np.diff(turns))) if len(turns) > 3 else 0
    moved = np.abs(turns - turns[0]) > max(WARNING_FALL / 2, 4 * usual)
    return int(measured[moved.argmax() * width]) if moved.any() else len(series)


def _phase(place: Ints, period: CyclePeriod) -> Ints:
    phases = round(period.places)
    return np.asarray(np.rint(place * (phases / period.places)) % phases, dtype=np.int64)


def _width(place: Ints, period: CyclePeriod) -> int:
    """The measured steps in one turn."""
    starts = place[place <= place[-1] - period.places + 1]
    counts = np.searchsorted(place, starts + round(period.places)) - np.arange(len(starts))
    return max(int(np.median(counts)), 1) if len(starts) else len(place)


def _offsets(series: Floats, place: Ints, period: CyclePeriod, until: int) -> Floats:
    known = not_nan(series[:until])
    if not len(known):
        return np.zeros(len(series))
    phase, phases = _phase(place, period), round(period.places)
    values, own, width = series[known], phase[known], _width(place[known], period)
    counts = np.bincount(own, minlength=phases)
    seen = np.flatnonzero(counts)
    first, counts = (np.cumsum(counts) - counts)[seen], counts[seen]
    sums = running_sums(values)
    level = np.pad(sums[width:] - sums[:-width], (width // 2, (width - 1) // 2), "edge") / width
    for _ in range(3):
        apart = values - level
        ranked = apart[np.lexsort((apart, own))]
        middle = (ranked[first + (counts - 1) // 2] + ranked[first + counts // 2]) / 2
        # Of two turns the first sets the shape, or half of a fall in the second would be lost.
        middle = np.where(counts == 2, apart[np.argsort(own, kind="stable")][first], middle)
        shape = np.interp(np.arange(phases), seen, middle - np.median(middle), period=phases)
        level = _running_median(values - shape[own], width)
    return np.asarray(shape[phase])


def _running_median(values: Floats, width: int) -> Floats:
    """Taken a few times a window. Between two, what is nearest the step's value keeps an edge."""
    stride, width = max(width // 8, 1), min(width, len(values))
    medians = rolling_median(values, width, stride)
    at = np.clip((np.arange(len(values)) - width // 2) / stride, 0, len(medians) - 1)
    ends = np.sort([medians[np.floor(at).astype(int)], medians[np.ceil(at).astype(int)]], axis=0)
    return np.asarray(np.clip(values, *ends))


def _highest(values: Floats, width: int) -> Floats:
    """Of each value and the `width - 1` before it, or of the first so many, in linear time."""
    size, width = len(values), min(width, len(values))
    blocks = np.pad(values, (0, -size % width), "edge").reshape(-1, width)
    so_far = np.maximum.accumulate(blocks, axis=1).ravel()
    from_here = np.maximum.accumulate(blocks[:, ::-1], axis=1)[:, ::-1].ravel()
    return np.pad(
        np.maximum(so_far[width - 1 : size], from_here[: size - width + 1]), (width - 1, 0), "edge"
    )
