"""Lasting shifts in the level of entropy: when, and from what to what.

Differences of moving sums at several scales (MOSUM) propose dates. Each
must then hold up, between its neighbours, against autocorrelated noise and a gradual change.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from collapsescope.core.series import (
    Floats,
    Ints,
    best_split,
    median,
    noise_sd,
    robust_sd,
    running_sums,
    without_spikes,
)

from .reference import least_difference

# All of these are our choices; benchmarks/shifts.py measures what they lead to.
# A level lasts at least this many steps. Half of a shift must also show between the medians of
# twice the root of the run's length before and after, and at least so many, or it is an episode.
LASTING, LEAST_REACH = 3, 9
# A longer run is searched in so many means of consecutive steps, and then dated by the step.
MOST_POINTS = 400
# A date is proposed where the means of so many points before and after differ by so many of the
# SDs that such differences have in the run. A plain one is also tried among its nearest points.
SCALES, PROPOSING, PLAIN, NEAREST = (1, 3, 8, 20), 3, 7, 10
# To be kept, a step must explain this many times the noise's variance: more on a short stretch,
# where the noise is ill known, and more beside a trend.
MIN_F_STATISTIC, SHORT_STRETCH, BESIDE_TREND = 22, 14, 1.25
# It must explain so much more than any gradual change, and no quicker change so much more than it.
OVER_GRADUAL, UNDER_ANY = 3, 10
# An abrupt change takes at most this share of its stretch (or 3 steps), a gradual one over this.
ABRUPT_SHARE, GRADUAL_SHARE = 0.05, 0.3
# A shift is at least this many SDs of the steps around their levels.
LEAST_SDS = 1.5

_WIDTHS = np.unique(np.rint(np.geomspace(1, 2 * MOST_POINTS, 14)))
_CENTRES = np.linspace(-0.5, 0.5, 5)


@dataclass(frozen=True, eq=False)
class Shift:
    """`step` is the first at the new level. The levels, in nats, are the medians of those steps."""

    step: int
    before: float
    after: float
    steps_before: Ints
    steps_after: Ints

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def share(self) -> float:
        """The effective states gained, or if negative lost, as a share of those before."""
        return math.expm1(min(self.size, 700))


def find_shifts(entropy: Floats, steps: Ints, least_noise: float = 0.0) -> tuple[Shift, ...]:
    """Among these measured `steps`. `least_noise` is an SD in nats, such as a sampling error.

    >>> [shift] = find_shifts(np.array([4.0, 4, 4, 4, 3, 3, 3]), np.arange(7))
    >>> shift.step, shift.before, shift.after
    (4, 4.0, 3.0)
    >>> find_shifts(np.linspace(4, 1, 50), np.arange(50))
    ()
    """
    values = entropy[steps]
    if len(values) < 2 * LASTING:
        return ()
    least = least_difference(float(np.abs(values).max()), 0)
    cuts = _cuts(values, least, least_noise)
    if not cuts:
        return ()
    edges, block = [0, *cuts, len(values)], math.ceil(len(values) / MOST_POINTS)
    noise = noise_sd(values)
    shifts, reach = [], max(LEAST_REACH, 2 * math.isqrt(len(values)))
    for start, cut, end in zip(edges, edges[1:], edges[2:], strict=False):
        before = _level_steps(values, np.arange(start, cut)[::-1], block, noise)[::-1]
        after = _level_steps(values, np.arange(cut, end), block, noise)
        levels = median(values[before]), median(values[after])
        wider = median(values[cut : cut + reach]) - median(values[max(cut - reach, 0) : cut])
        size = levels[1] - levels[0]
        if abs(size) >= least and wider / size >= 0.5:
            shifts.append(Shift(int(steps[cut]), *levels, steps[before], steps[after]))
    return tuple(shifts)


def _cuts(values: Floats, least: float, least_noise: float) -> list[int]:
    if np.ptp(values) < least:
        return []
    block = math.ceil(len(values) / MOST_POINTS)
    floor = max(least_noise / math.sqrt(block), least / 50)
    if block == 1:
        return _significant_cuts(values, floor, least)
    skipped, cuts = len(values) % block, []
    for cut in _significant_cuts(values[skipped:].reshape(-1, block).mean(axis=1), floor, least):
        start = skipped + (cut - 2) * block
        cuts.append(start + best_split(values[start : start + 4 * block])[0])
    # What began within the last few blocks shows only in finer ones.
    start = max([len(values) - 10 * LASTING * block, *cuts])
    latest = (start + cut for cut in _cuts(values[start:], least, least_noise))
    return sorted({*cuts, *(cut for cut in latest if cut > len(values) - (LASTING + 1) * block)})


def _proposed(points: Floats, floor: float, least: float) -> dict[int, float]:
    """Each date with its difference in SDs; the finer scales have the first say."""
    n, sums = len(points), running_sums(points)
    cuts: dict[int, float] = {}
    for scale in (scale for scale in SCALES if 6 * scale <= n):
        jumps = (sums[2 * scale :] - 2 * sums[scale:-scale] + sums[: -2 * scale]) / scale
        jumps -= median(jumps)
        sd, jumps = max(robust_sd(jumps), floor * math.sqrt(2 / scale)), np.abs(jumps)
        # The highest of m chance differences is about sqrt(2 ln m) SDs.
        needed = max(PROPOSING, math.sqrt(2 * math.log(n / scale)) + 2 / 3)
        high = np.flatnonzero(jumps > max(needed * sd, least / 3))
        for at in high[np.argsort(-jumps[high])].tolist():
            peak = jumps[at] >= jumps[max(at - scale, 0) : at + scale + 1].max()
            if peak and all(abs(at + scale - cut) >= max(scale, LASTING) for cut in cuts):
                cut = at + best_split(points[at : at + 2 * scale])[0]
                if all(abs(cut - other) >= LASTING for other in (0, *cuts, n)):
                    cuts[cut] = jumps[at] / sd
    return cuts


def _significant_cuts(points: Floats, floor: float, least: float) -> list[int]:
    """Drop the weakest date, and try its neighbours again, until all that are left hold."""
    if len(points) < 2 * LASTING:
        return []
    points = without_spikes(points, PROPOSING * max(noise_sd(points), floor))
    proposed = _proposed(points, floor, least)
    edges = [0, *sorted(proposed), len(points)]

    def tried(at: int) -> tuple[float, int]:
        start, cut, end = edges[at - 1 : at + 2]
        strength, place = _evidence(points[start:end], cut - start, floor, least)
        if strength < 1 and proposed[cut] >= PLAIN and end - start > 3 * NEAREST:
            start, end = max(start, cut - NEAREST), min(end, cut + NEAREST)
            strength, place = _evidence(points[start:end], cut - start, floor, least)
        return strength, start + place

    found = [tried(at) for at in range(1, len(edges) - 1)]
    while found and min(found)[0] < 1:
        weakest = found.index(min(found))
        del found[weakest], edges[weakest + 1]
        for at in range(max(weakest - 1, 0), min(weakest + 1, len(found))):
            found[at] = tried(at + 1)
    return sorted({cut for _, cut in found})


class _Ramps(NamedTuple):
    """Changes of every width around one date. `rows` are a constant, a trend and each ramp."""

    centres: Floats
    abrupt: Ints
    gradual: Ints
    rows: Floats


@lru_cache
def _ramps_around(cut: int, n: int) -> _Ramps:
    widths = _WIDTHS[: np.searchsorted(_WIDTHS, 2 * n) + 1, None]
    centres = (cut + np.maximum(widths, 4) * _CENTRES).ravel()
    widths, time = widths.repeat(len(_CENTRES)), np.arange(n) + 0.5
    room = np.minimum(centres, n - centres) - (widths - 1) / 2
    abrupt = (widths <= np.maximum(3, np.minimum(ABRUPT_SHARE * n, room / 2))) & (room >= LASTING)
    gradual = widths >= max(GRADUAL_SHARE * n, 4)
    ramps = ((time - centres[:, None]) / widths[:, None]).clip(-0.5, 0.5)
    rows = np.vstack([np.ones(n), time, ramps])
    return _Ramps(centres, np.flatnonzero(abrupt), np.flatnonzero(gradual), rows)


def _evidence(points: Floats, cut: int, floor: float, least: float) -> tuple[float, int]:
    """The evidence for an abrupt change near `cut`, where 1 is enough; and its best place.

    Ramps of every width are fitted, without and with a trend, by least squares after taking out
    first-order autocorrelation (the Prais-Winsten transformation).
    """
    n, best = len(points), (0.0, cut)
    centres, abrupt, gradual, rows = _ramps_around(cut, n)
    if not len(abrupt):
        return best
    rows = plain = np.concatenate([rows, points[None]])
    for terms, needed in ((1, MIN_F_STATISTIC), (2, BESIDE_TREND * MIN_F_STATISTIC)):
        plain = _without_first(plain)
        series, ramps, sizes, gains = _fitted(plain[2 - terms :])
        at = gains.argmax()
        rest = series - sizes[at] * ramps[at]
        visible = max(least, LEAST_SDS * math.sqrt(rest.dot(rest) / n))
        if np.abs(sizes[abrupt]).max() < visible:
            continue
        correlation = _autocorrelation(rest, terms + 1, floor)
        whitened = _whitened(rows, correlation)
        for _ in range(terms):
            whitened = _without_first(whitened)
        series, _, sizes, gains = _fitted(whitened[2 - terms :])
        at, free = abrupt[gains[abrupt].argmax()], n - terms - 2
        gain, most = gains.item(at), float(gains.max())
        variance = max((float(series.dot(series)) - most) / free, floor**2)
        strength = min(
            gain / variance / (needed * (1 + SHORT_STRETCH / free)),
            (gain - float(gains[gradual].max())) / variance / OVER_GRADUAL,
            UNDER_ANY * variance / (most - gain + 1e-12),
            abs(sizes.item(at)) / visible,
        )
        best = max(best, (strength, round(centres.item(at))))
        if strength >= 1 or n < 4 * LASTING:
            break
    return best


def _autocorrelation(rest: Floats, fitted: int, floor: float) -> float:
    """Autocorrelation from one point to the next, with our own correction for the fit's bias.

    A slow wander under quick noise shows only at later lags, so the highest that is clear counts.
    """
    n, square = len(rest), float(rest.dot(rest)) + floor**2
    first, *later = (float(rest[lag:].dot(rest[:-lag])) / square for lag in (1, 2, 3, 4))
    clear = (max(r - 1 / math.sqrt(n), 0) ** (1 / lag) for lag, r in enumerate(later, 2))
    return min(max(first + fitted * (1 + 2 * first) / n, *clear), 0.98)


def _whitened(rows: Floats, correlation: float) -> Floats:
    whitened = rows.copy()
    # Shifting all rows as one is quicker, and spoils only each row's first value.
    whitened.ravel()[1:] -= correlation * rows.ravel()[:-1]
    whitened[:, 0] = rows[:, 0] * math.sqrt(1 - correlation**2)
    return whitened


def _without_first(rows: Floats) -> Floats:
    """What is left of the other rows once each is regressed on the first."""
    first, others = rows[:1], rows[1:]
    return np.asarray(others - others.dot(first.T).dot(first / rows[0].dot(rows[0])))


def _fitted(rows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The series, which is the last row; the ramps; each one's size, and the squares explained."""
    series, ramps = rows[-1], rows[:-1]
    products = ramps.dot(series)
    sizes = products / (np.vecdot(ramps, ramps) + 1e-9)
    return series, ramps, sizes, sizes * products


def _level_steps(values: Floats, outwards: Ints, block: int, noise: float) -> Ints:
    """All of one side's steps; or, where its level drifts, those next to the shift."""
    near = outwards[: (2 * LASTING - 1) * block]
    drifts = abs(median(values[near]) - median(values[outwards])) > 1.5 * noise
    return near if drifts else outwards
