"""The series that verdicts are read from, and the default limits that suit their noise.

docs/method.md, Limits, has the rules, and benchmarks/validation.py checks their verdicts.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from collapsescope.core.series import (
    NOISE_ERRORS,
    SHORT_RUN,
    Bools,
    Floats,
    Ints,
    confirming_steps,
    highest_of,
    latest,
    median,
    noise_sd_around_curve,
    rolling_median,
)

from .reference import Baseline, baseline_of
from .trajectory import Trajectory

# H_min is this share of the baseline's H, and D_max this multiple of its highest D, but at most
# halfway from there to 1.
H_MIN_SHARE, D_MAX_MULTIPLE = 0.5, 3

# The share of steady runs in which noise may reach a default limit.
FALSE_ALARM_RATE = 0.01

# Scatter may hold real swings, so it moves a default at most this far towards a single state.
# Without that, a noisy run can lose three quarters of its entropy and pass no limit.
MAX_SCATTER_SHIFT = 0.75

# Counts have their sampling noise to go on, so they wait this many steps before any more is taken
# for scatter. The falls of the naming games, which are over in ten steps, would pass for it.
MIN_COUNTED_STEPS = 20


@dataclass(frozen=True, eq=False)
class Signal:
    """One value per judged step, after smoothing.

    The `*_unsure` steps have fewer samples than the baseline, and differ from it by no more
    than noise at their own size. `noise_limited` says that noise moved a default away from the
    baseline; `swamped`, that noise alone can produce a single-state step.

    `fall` is how far H is under the reference of its time, in nats, `error` its standard error,
    and `beyond_noise` says that chance does not explain it. `h_min` and `d_max` are the defaults
    at the end; before the run's peak, those `*_by_step` are the opening's.
    """

    smoothing: int
    entropy: Floats
    dominance: Floats | None
    entropy_unsure: Bools
    dominance_unsure: Bools
    h_min: float
    d_max: float | None
    noise_limited: bool
    swamped: bool
    fall: Floats
    error: Floats
    beyond_noise: Bools
    h_min_by_step: Floats
    d_max_by_step: Floats | None

    @property
    def doubt(self) -> Floats:
        """How far under the warning level H must be to warn."""
        return NOISE_ERRORS * self.error

    def after(self, opening: "Signal", steps: int) -> "Signal":
        """With the first so many steps compared with the opening."""
        spliced: dict[str, Any] = {
            name: np.concatenate([getattr(opening, name)[:steps], own[steps:]])
            for name, own in vars(self).items()
            if isinstance(own, np.ndarray)
        }
        spliced |= {"entropy": opening.entropy, "dominance": opening.dominance}
        return replace(self, **spliced)


@dataclass(frozen=True)
class Scatter:
    """Step-to-step noise beyond what sampling explains; 0 where none shows."""

    entropy: float = 0.0
    dominance: float = 0.0


def find_scatter(trajectory: Trajectory, steps: Ints, baseline: Baseline) -> Scatter:
    """The SDs of H (nats) and D, where there are steps enough to tell.

    >>> log = Trajectory.from_metrics(np.random.default_rng(0).normal(3, 0.2, 5000))
    >>> round(find_scatter(log, log.measured, measure(log).baseline).entropy, 1)
    0.2
    """
    if len(steps) < (SHORT_RUN if trajectory.uncertainty is None else MIN_COUNTED_STEPS):
        return Scatter()
    entropy = noise_sd_around_curve(trajectory.entropy[steps])
    if trajectory.uncertainty is not None:
        sampling_error = trajectory.uncertainty.entropy_error
        if entropy < max(median(sampling_error[steps]), median(sampling_error[baseline.steps])):
            return Scatter()
    if trajectory.dominance is None:
        return Scatter(entropy)
    return Scatter(entropy, noise_sd_around_curve(trajectory.dominance[steps]))


def smoothing_gain(window: int) -> float:
    """The share of normal noise that a median of w values leaves: sqrt(π / 2w), for large w.

    >>> round(smoothing_gain(100), 4)  # the textbook 1.2533 / √w
    0.1253
    """
    return min(1.0, math.sqrt(math.pi / (2 * window)))


def noise_reach(steps: int, baseline_steps: int, smoothing: int) -> float:
    """How far noise carries 1% of runs from their baseline's mean, in SDs of a single step.

    The baseline's own error shifts every step alike, so it adds in quadrature to the spread of the
    extreme step rather than to that of each. Our approximation; exact for a single step:

    >>> round(noise_reach(1, 1, 1), 2)  # 2.326 √2
    3.29
    """
    gain, z = smoothing_gain(smoothing), highest_of(1, FALSE_ALARM_RATE)
    typical_extreme = highest_of(steps, 0.5)
    extreme_sd = (highest_of(steps, FALSE_ALARM_RATE) - typical_extreme) / z
    return gain * typical_extreme + z * math.hypot(gain * extreme_sd, baseline_steps**-0.5)


def choose_smoothing(
    trajectory: Trajectory, steps: Ints, baseline: Baseline, scatter: Scatter
) -> int:
    """The shortest odd window that keeps scatter from reaching the usual H_min.

    It is no longer than an alarm takes to confirm, since it delays one by half its length.

    >>> log = Trajectory.from_metrics(np.random.default_rng(0).normal(1, 0.2, 500))
    >>> [choose_smoothing(log, log.measured, measure(log).baseline, Scatter(sd)) for sd in (0, 0.3)]
    [1, 5]
    """
    room = (1 - H_MIN_SHARE) * _entropy_to_lose(trajectory, baseline)
    windows = range(1, confirming_steps(len(steps)) + 1, 2)
    for window in windows:
        if noise_reach(len(steps), baseline.length, window) * scatter.entropy <= room:
            return window
    return windows[-1]


def read_signal(
    trajectory: Trajectory,
    steps: Ints,
    baseline: Baseline,
    scatter: Scatter,
    step_noise: Floats,
    window: int,
    horizon: int,
) -> Signal:
    """Smooth H and D, and set the default limits beyond the reach of noise over `horizon` steps.

    >>> log = Trajectory.from_metrics([4, 3], [0.125, 0.2])
    >>> signal = read_signal(log, log.measured, measure(log).baseline, Scatter(), np.zeros(2), 1, 2)
    >>> signal.h_min, signal.d_max  # 4 / 2 and 3 * 0.125
    (2.0, 0.375)
    """
    to_lose = _entropy_to_lose(trajectory, baseline)
    z = noise_reach(horizon, baseline.length, window)
    # A log that opens far under an inherited level must not be smoothed up to it.
    start = baseline_of(trajectory, baseline.steps) if baseline.inherited_steps else baseline

    # The lowest H and the highest D that scatter alone would bring.
    entropy = _trailing_median(trajectory.entropy[steps], window, start.entropy)
    lowest = baseline.entropy - min(z * scatter.entropy, MAX_SCATTER_SHIFT * to_lose)
    dominance, highest = None, 0.0
    if trajectory.dominance is not None and baseline.dominance is not None:
        assert start.dominance is not None
        logged = np.append(start.dominance, trajectory.dominance[steps])
        carried_forward = logged[latest(~np.isnan(logged))][1:]
        dominance = _trailing_median(carried_forward, window, start.dominance)
        room = MAX_SCATTER_SHIFT * (1 - baseline.dominance)
        highest = baseline.dominance + min(z * scatter.dominance, room)

    # The same for sampling, and what it would bring at each smaller sample.
    entropy_unsure = dominance_unsure = np.zeros(len(steps), dtype=bool)
    comparable, sampling = entropy, baseline.sampling
    if sampling and trajectory.samples is not None and dominance is not None:
        first_size = (start.sampling or sampling).samples
        sizes = _trailing_median(trajectory.samples[steps], window, first_size)
        lowest = min(lowest, float(sampling.lowest_entropy([sampling.samples], z)[0]))
        highest = max(highest, float(sampling.highest_dominance(sampling.samples, z)))
        comparable = entropy - sampling.size_effect(sizes)
        smaller = sizes < sampling.samples
        if smaller.any():
            entropy_unsure = smaller & (entropy > sampling.lowest_entropy(sizes, z))
            dominance_unsure = smaller & (dominance < sampling.highest_dominance(sizes, z))

    usual_h_min = baseline.entropy - (1 - H_MIN_SHARE) * to_lose
    h_min = max(min(usual_h_min, lowest), -math.inf if trajectory.continuous else 0.0)
    d_max, noise_limited = None, lowest < usual_h_min
    if baseline.highest_dominance is not None:
        top = baseline.highest_dominance
        usual_d_max = min(D_MAX_MULTIPLE * top, (top + 1) / 2)
        d_max = min(max(usual_d_max, highest), 1.0)
        noise_limited = noise_limited or highest > usual_d_max
    return Signal(
        smoothing=window,
        entropy=entropy,
        dominance=dominance,
        entropy_unsure=entropy_unsure,
        dominance_unsure=dominance_unsure,
        h_min=h_min,
        d_max=d_max,
        noise_limited=noise_limited,
        swamped=highest > 1 and baseline.entropy > 0,
        fall=baseline.entropy - comparable,
        error=smoothing_gain(window) * step_noise[steps],
        beyond_noise=(comparable < lowest) & ~entropy_unsure,
        h_min_by_step=np.full(len(steps), h_min),
        d_max_by_step=None if d_max is None else np.full(len(steps), d_max),
    )


def _entropy_to_lose(trajectory: Trajectory, baseline: Baseline) -> float:
    """In nats. For a continuous entropy, it is such that half is nine tenths of the variety."""
    return 2 * math.log(10) if trajectory.continuous else baseline.entropy


def _trailing_median(series: Floats, window: int, before: float) -> Floats:
    """`before` stands for the values that precede the series."""
    if window == 1:
        return series
    return rolling_median(np.append(np.full(window - 1, before), series), window)
