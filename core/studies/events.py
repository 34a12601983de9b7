"""Before against after one event, as an interrupted time series.

It shows what changed at that time, and no cause.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from collapsescope.core.collapse import sampling
from collapsescope.core.collapse.measurement import Measurement
from collapsescope.core.series import MIN_FITTED, Floats, Ints, noise_sd_around_curve

# Our choices; benchmarks/institutions.py measures the errors that they lead to.
# The most steps before the event that are used. A longer log is averaged in blocks.
MOST_BEFORE = 90
# The steps after it: half as many as before, since a trend cannot be carried far, within these.
AFTER = 8, 28
# Nothing is said with fewer degrees of freedom.
LEAST_FREEDOM = 3
# The steps before go back to a break in level or slope that explains this many times σ² ln n.
BREAK_PENALTY = 16
# A jump is this many times the usual move from step to step.
JUMP = 4
# The noise is first-order autoregressive, with this share of independent noise. Each pair is tried.
CORRELATIONS = 0, 0.3, 0.5, 0.65, 0.77, 0.85, 0.9, 0.94, 0.96, 0.975, 0.985, 0.993
WHITE_SHARES = 0, 0.5
# What an interval leaves out at each end: under 2.5%, since the data also chose the steps before.
TAIL = 0.015
# Each gets so many draws, unless it is under this share as likely as the likeliest.
DRAWS, LEAST_WEIGHT = 1_000, 0.002
# In nats: the least loss of which a share is given, and the least noise, for exact series.
LEAST_LOSS, LEAST_NOISE = 0.05, 1e-6


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Effect:
    """Entropies are in nats, with any cycle taken out.

    reference: the level of health, before anything was lost.
    before: the level just before the event.
    expected: the mean over the steps after it, had the trend gone on.
    after: the mean that those steps had.
    latest: the level at which the log ends, where that is later and no other event came first.
    steps_before, steps_after: how many were compared.
    change: after - expected; None where the steps are too few.
    regained: change / (reference - expected); None too where nothing had clearly been lost.
    """

    reference: float
    before: float
    expected: float
    after: float
    latest: float | None
    steps_before: int
    steps_after: int
    change: Estimate | None = None
    regained: Estimate | None = None

    @property
    def direction(self) -> Literal["rose", "fell", "unclear"] | None:
        if self.change is None:
            return None
        return "rose" if self.change.low > 0 else "fell" if self.change.high < 0 else "unclear"


def event_effect(measurement: Measurement, before: Ints, after: Ints) -> Effect:
    """Compare the last of the steps `before` an event with the first of those `after` it.

    A line through the steps before is carried on, by generalised least squares. The interval
    averages over the noise's autocorrelation, which few steps cannot fix. A fall or a rise may also
    stop by itself, so the interval reaches as far as it would if the level had stayed as it was.

    A fall from 4 nats to 2, and a fix that brings back half of that:

    >>> steps = np.arange(60)
    >>> log = np.repeat([4, 2, 3], 20) + 0.01 * np.sin(2.0 * steps)
    >>> effect = event_effect(measure(Trajectory.from_metrics(log)), steps[:40], steps[40:])
    >>> effect.direction, round(effect.regained.value, 2), effect.steps_before
    ('rose', 0.5, 20)
    """
    series = _comparable(measurement)
    healthy = _healthy_steps(measurement, series, before)
    base = measurement.baseline
    reference = base.entropy if base.inherited_steps else float(series[healthy].mean())
    block = math.ceil(len(before) / (2 * MOST_BEFORE))
    earlier = before[len(before) % block :].reshape(-1, block)[-MOST_BEFORE:]
    earlier = earlier[_last_break(earlier.mean(axis=1), series[earlier].mean(axis=1)) :]
    length = min(max(len(earlier) // 2, AFTER[0]), AFTER[1])
    size = min(block, len(after))
    later = after[: min(length, len(after) // size) * size].reshape(-1, size)
    rest = after[later.size :]
    latest = float(np.median(series[rest[-later.size :]])) if len(rest) >= later.size / 2 else None

    times = np.append(earlier.mean(axis=1), later.mean(axis=1))
    times = (times - times[len(earlier) - 1]) / np.median(np.diff(times))
    values = np.append(series[earlier].mean(axis=1), series[later].mean(axis=1))
    phases = _phases(measurement, np.append(earlier, later)) if block == 1 else []
    design = _design(times, len(earlier), phases)
    counted = latest, earlier.size, later.size
    history = np.count_nonzero(measurement.trajectory.measured <= before[-1])
    if len(values) - design.shape[1] < LEAST_FREEDOM or history < MIN_FITTED:
        level = float(series[earlier].mean())
        return Effect(reference, level, level, float(series[later].mean()), *counted)

    # The legacy generator's stream is frozen, so a stored result comes out the same for good.
    random = np.random.RandomState(0)
    weights, means, draws, spreads = map(
        np.array, zip(*_fits(design, values, times, random), strict=True)
    )
    weights = np.exp(weights - weights.max())
    likely = weights > LEAST_WEIGHT
    weights, means, draws, spreads = weights[likely], means[likely], draws[likely], spreads[likely]
    weights /= weights.sum()
    lowest = -math.inf if measurement.trajectory.continuous else 0.0
    ahead = times[len(earlier) :].mean() * (len(earlier) >= MIN_FITTED)

    def levels(fit: Floats) -> tuple[Floats, Floats, Floats]:
        return fit[..., 0], np.maximum(fit[..., 0] + ahead * fit[..., 2], lowest), fit[..., 1]

    def estimate(value: float, *drawn: Floats) -> Estimate:
        ends = [end for sample in drawn for end in _interval(sample, weights)]
        return Estimate(value, min(*ends, value), max(*ends, value))

    level, expected, reached = map(float, levels(weights @ means))
    stayed, went_on, came = levels(draws)
    change = estimate(reached - expected, came - went_on, came - stayed)
    error = np.maximum(spreads, measurement.entropy_noise[healthy].mean()) / math.sqrt(len(healthy))
    health = reference + error[:, None] * random.standard_normal(came.shape)
    lost = estimate(reference - expected, health - went_on, health - stayed)
    regained = None
    if lost.low > 0 and lost.value > LEAST_LOSS:
        shares = (
            (came - base) / np.maximum(health - base, LEAST_NOISE) for base in (went_on, stayed)
        )
        regained = estimate(change.value / lost.value, *shares)
    return Effect(reference, level, expected, reached, *counted, change, regained)


def _comparable(measurement: Measurement) -> Floats:
    """H without its cycle, as it would read at the usual sample size: its bias goes as 1 / n."""
    trajectory = measurement.trajectory
    series, samples = trajectory.entropy, trajectory.samples
    if trajectory.counts is not None and samples is not None:
        usual = np.median(samples[measurement.judged])
        series = series + sampling.jackknife_bias(trajectory.counts) * (1 - samples / usual)
    cycle = measurement.cycle
    return cycle.of(series).without(series) if cycle else series


def _phases(measurement: Measurement, steps: Ints) -> list[Ints]:
    """A cycle's size may have changed with the level, so it is fitted again, given three turns."""
    cycle = measurement.cycle
    if cycle is None:
        return []
    phases = [cycle.phase(period)[steps] for period in cycle.periods[:1]]
    return [phase for phase in phases if 3 * len(np.unique(phase)) <= len(steps)]


def _healthy_steps(measurement: Measurement, series: Floats, before: Ints) -> Ints:
    """The baseline or, where that comes after the event, the best stretch as long before it."""
    steps = measurement.baseline.steps
    if steps[0] <= before[-1]:
        return np.asarray(steps[steps <= before[-1]])
    earlier = np.setdiff1d(measurement.trajectory.measured, measurement.thin)
    earlier = earlier[earlier <= before[-1]]
    length = min(len(steps), len(earlier))
    best = int(np.convolve(series[earlier], np.ones(length), "valid").argmax())
    return np.asarray(earlier[best : best + length])


def _last_break(times: Floats, values: Floats) -> int:
    """Where the stretch begins that one line describes: binary segmentation, keeping the right."""
    start = 0
    spread = noise_sd_around_curve(values)
    while len(values) - start >= 3:
        length = len(values) - start
        # Changes over three steps show more of an autocorrelated noise.
        x, y = times[start:] - times[-1], values[start:] - values[-1]
        left, right = _misfits(x, y), _misfits(x[::-1], y[::-1])[::-1]
        # Any two points lie on a line, so a short stretch is held to a level.
        both = left[:-1] + right[1:]
        cut = int(np.argmin(both)) + 1
        own = max(spread, noise_sd_around_curve(y, lag=3) if length >= 12 else 0, LEAST_NOISE)
        if left[-1] - both[cut - 1] <= BREAK_PENALTY * own**2 * math.log(max(length, 8)):
            break
        # Only a jump may leave too few steps for a trend; a smooth curve keeps its last slope.
        moves = np.abs(np.diff(y))
        if length - cut < MIN_FITTED and moves[cut - 1] < JUMP * np.median(moves):
            return start + max(length - MIN_FITTED, 0)
        start += cut
    return start


def _misfits(x: Floats, y: Floats) -> Floats:
    """The sum of squares around a line through the first 1, 2, … points; a level for very few."""
    n = np.arange(1, len(x) + 1)
    xx, xy, yy = (
        np.cumsum(a * b) - np.cumsum(a) * np.cumsum(b) / n for a, b in ((x, x), (x, y), (y, y))
    )
    return np.asarray(yy - np.where(n >= MIN_FITTED, xy**2 / np.maximum(xx, 1e-12), 0))


def _design(times: Floats, before: int, phases: Sequence[Ints]) -> Floats:
    """Columns: the level at time 0, the mean after, and the slope before, if that is fitted.

    The rest have no mean after the event, and keep a gradual effect or a cycle out of the noise.
    """
    after = np.arange(len(times)) >= before
    columns: list[Floats] = [(~after).astype(float), after.astype(float)]
    if before >= MIN_FITTED:
        columns.append(times * ~after)
    since = times[after]
    for least, shape in ((MIN_FITTED, since), (AFTER[0], np.exp(-4 * since / since[-1]))):
        if len(since) >= least:
            columns.append(np.append(np.zeros(before), shape - shape.mean()))
    for phase in phases:
        first, *others = np.unique(phase)
        columns += [1.0 * (phase == other) - (phase == first) for other in others]
    return np.column_stack(columns)


def _fits(
    design: Floats, values: Floats, times: Floats, random: np.random.RandomState
) -> Iterator[tuple[float, Floats, Floats, float]]:
    """For each noise: its log likelihood, the first three coefficients, their draws, its SD."""
    freedom, lags = len(values) - design.shape[1], np.abs(times[:, None] - times)
    for correlation, white in product(CORRELATIONS, WHITE_SHARES):
        root = np.linalg.cholesky((1 - white) * correlation**lags + white * np.eye(len(times)))
        whitened = np.linalg.solve(root, np.column_stack([design, values]))
        x, y = whitened[:, :-1], whitened[:, -1]
        precision = x.T @ x + 1e-12 * np.eye(x.shape[1])
        covariance = np.linalg.inv(precision)
        fit = covariance @ x.T @ y
        squares = max(float(np.sum((y - x @ fit) ** 2)), LEAST_NOISE**2)
        determinants = 2 * np.log(np.diag(root)).sum() + np.linalg.slogdet(precision)[1]
        kept = min(3, len(fit))
        mean, draws = np.zeros(3), np.zeros((DRAWS, 3))
        mean[:kept] = fit[:kept]
        scale = np.sqrt(squares / random.chisquare(freedom, (DRAWS, 1)))
        normal = random.standard_normal((DRAWS, kept))
        draws[:, :kept] = scale * normal @ np.linalg.cholesky(covariance[:kept, :kept]).T
        likelihood = -(determinants + freedom * math.log(squares)) / 2
        yield likelihood, mean, mean + draws, math.sqrt(squares / freedom)


def _interval(draws: Floats, weights: Floats) -> list[float]:
    """The ends for a mixture, with a row of draws for each weight."""
    order = np.argsort(draws, axis=None)
    below = np.cumsum(weights[order // DRAWS]) / DRAWS
    return [float(end) for end in np.interp([TAIL, 1 - TAIL], below, draws.ravel()[order])]
