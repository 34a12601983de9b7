"""The series that verdicts are read from, and the default thresholds that suit their noise."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from collapsescope.core.series import Bools, Floats, Ints, median

from . import sampling as noise
from .reference import Baseline, baseline_of
from .trajectory import Trajectory

# The default limits (docs/method.md, Defaults): H_min is this share of the baseline's H, and D_max
# this multiple of its highest D, but at most halfway from there to 1.
H_MIN_SHARE, D_MAX_MULTIPLE = 0.5, 3

# The rest are our choices; benchmarks/validation.py checks the verdicts that they lead to.
# Smoothing is tried where noise is over this share of the baseline's H, with these windows, up to
# this share of the run.
NOISY_SHARE, SMOOTHING_WINDOWS, MAX_WINDOW_SHARE = 0.05, (3, 5, 9, 15, 25, 51), 0.25

# A flicker is an alarm withdrawn within this many steps, or within the smoothing window. Over
# MAX_RAW_FLICKERS call for smoothing, which then grows until MAX_FLICKERS are left.
FLICKER_STEPS, MAX_RAW_FLICKERS, MAX_FLICKERS = 2, 5, 2

# H must be this many standard errors under the warning level to warn.
WARNING_ERRORS = 2

# Counts have scatter of their own only where it is this multiple of their sampling error.
SCATTER_OVER_SAMPLING = 1.5

# On fewer steps than this, a real fall cannot be told from step-to-step scatter. Counts have
# their sampling noise to go on, so they wait for better evidence.
MIN_STEPS_FOR_SCATTER = 10
MIN_COUNTED_STEPS_FOR_SCATTER = 20

# Scatter may hold real swings, so it moves a default at most this far towards a single state.
MAX_SCATTER_SHIFT = 0.75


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
    under_warning_level: Bools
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
        return WARNING_ERRORS * self.error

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
    """The SDs of H (nats) and D from `noise.scatter`, where there are steps enough to tell.

    >>> log = Trajectory.from_metrics(np.random.default_rng(0).normal(3, 0.2, 5000))
    >>> round(find_scatter(log, log.measured, measure(log).baseline).entropy, 1)
    0.2
    """
    errors = trajectory.uncertainty
    if len(steps) < (MIN_STEPS_FOR_SCATTER if errors is None else MIN_COUNTED_STEPS_FOR_SCATTER):
        return Scatter()
    entropy = noise.scatter(trajectory.entropy[steps])
    if errors is not None:
        sampling = (median(errors.entropy_error[each]) for each in (steps, baseline.steps))
        if entropy < SCATTER_OVER_SAMPLING * max(sampling):
            return Scatter()
    if trajectory.dominance is None:
        return Scatter(entropy)
    return Scatter(entropy, noise.scatter(trajectory.dominance[steps]))


def read_signal(
    trajectory: Trajectory,
    steps: Ints,
    baseline: Baseline,
    scatter: Scatter,
    step_noise: Floats,
    smoothing: int | None,
    horizon: int,
) -> Signal:
    """Smooth H and D, and set the default limits beyond the reach of noise over `horizon` steps.

    With `smoothing` None, smooth as little as keeps noise from making the verdict flicker.

    >>> log = Trajectory.from_metrics([4, 3], [0.125, 0.2])
    >>> signal = read_signal(log, log.measured, measure(log).baseline, Scatter(), np.zeros(2), 1, 2)
    >>> signal.h_min, signal.d_max  # 4 / 2 and 3 * 0.125
    (2.0, 0.375)
    """

    def smoothed(window: int) -> Signal:
        return _smoothed(trajectory, steps, baseline, scatter, step_noise, window, horizon)

    if smoothing is not None:
        return smoothed(smoothing)
    best = smoothed(1)
    typical = max(median(step_noise[baseline.steps]), median(step_noise[steps]))
    noisy = typical > NOISY_SHARE * _size(trajectory, baseline)
    if not noisy or _flickers(best) <= (0 if best.swamped else MAX_RAW_FLICKERS):
        return best
    for window in SMOOTHING_WINDOWS:
        if window > MAX_WINDOW_SHARE * len(steps):
            break
        best = min(best, smoothed(window), key=_flickers)
        if _flickers(best) <= (0 if best.swamped else MAX_FLICKERS):
            break
    return best


def _flickers(signal: Signal) -> int:
    """How often an alarm goes off and is soon withdrawn, at the default thresholds."""
    level = ((signal.entropy <= signal.h_min) & ~signal.entropy_unsure).astype(int)
    if signal.dominance is not None and signal.d_max is not None:
        level += (signal.dominance >= signal.d_max) & ~signal.dominance_unsure
    level = level + ((level > 0) | signal.under_warning_level)
    changes = np.diff(level, prepend=0)
    at = np.flatnonzero(changes)
    reverses = changes[at[1:]] * changes[at[:-1]] < 0
    return int(np.sum(reverses & (np.diff(at) <= max(FLICKER_STEPS, signal.smoothing))))


def _smoothed(
    trajectory: Trajectory,
    steps: Ints,
    baseline: Baseline,
    scatter: Scatter,
    step_noise: Floats,
    window: int,
    horizon: int,
) -> Signal:
    size = _size(trajectory, baseline)
    z = noise.reach(horizon, baseline.length, window)
    # A log that opens far under an inherited level must not be smoothed up to it.
    start = baseline_of(trajectory, baseline.steps) if baseline.inherited_steps else baseline
    entropy = noise.trailing_median(trajectory.entropy[steps], window, start.entropy)
    lowest = baseline.entropy - min(z * scatter.entropy, MAX_SCATTER_SHIFT * size)
    dominance, highest, d_max = None, 0.0, None
    if trajectory.dominance is not None and baseline.dominance is not None:
        assert start.dominance is not None
        known = _carried_forward(trajectory.dominance[steps], start.dominance)
        dominance = noise.trailing_median(known, window, start.dominance)
        room = MAX_SCATTER_SHIFT * (1 - baseline.dominance)
        highest = baseline.dominance + min(z * scatter.dominance, room)

    entropy_unsure = dominance_unsure = np.zeros(len(steps), dtype=bool)
    comparable = entropy
    if (sampling := baseline.sampling) and trajectory.samples is not None and dominance is not None:
        usual_size = (start.sampling or sampling).samples
        sizes = noise.trailing_median(trajectory.samples[steps], window, usual_size)
        lowest = min(lowest, float(sampling.lowest_entropy([sampling.samples], z)[0]))
        highest = max(highest, float(sampling.highest_dominance(sampling.samples, z)))
        comparable = entropy - sampling.size_effect(sizes)
        if np.any(smaller := sizes < sampling.samples):
            entropy_unsure = smaller & (entropy > sampling.lowest_entropy(sizes, z))
            dominance_unsure = smaller & (dominance < sampling.highest_dominance(sizes, z))

    usual_h_min = baseline.entropy - (1 - H_MIN_SHARE) * size
    limited = lowest < usual_h_min
    if (top := baseline.highest_dominance) is not None:
        usual = min(D_MAX_MULTIPLE * top, (top + 1) / 2)
        d_max, limited = min(max(usual, highest), 1.0), limited or highest > usual
    margin = WARNING_ERRORS * noise.smoothing_gain(window) * step_noise[steps]
    h_min = max(min(usual_h_min, lowest), -math.inf if trajectory.continuous else 0.0)
    under = (comparable + margin < baseline.warning_level) & (comparable < lowest)
    return Signal(
        smoothing=window,
        entropy=entropy,
        dominance=dominance,
        entropy_unsure=entropy_unsure,
        dominance_unsure=dominance_unsure,
        under_warning_level=under & ~entropy_unsure,
        h_min=h_min,
        d_max=d_max,
        noise_limited=limited,
        swamped=highest > 1 and baseline.entropy > 0,
        fall=baseline.entropy - comparable,
        error=margin / WARNING_ERRORS,
        beyond_noise=(comparable < lowest) & ~entropy_unsure,
        h_min_by_step=np.full(len(steps), h_min),
        d_max_by_step=None if d_max is None else np.full(len(steps), d_max),
    )


def _size(trajectory: Trajectory, baseline: Baseline) -> float:
    """What there is to lose, in nats. Half of a continuous entropy's is nine tenths of variety."""
    return 2 * math.log(10) if trajectory.continuous else baseline.entropy


def _carried_forward(values: Floats, before: float) -> Floats:
    padded = np.append(before, values)
    return padded[np.maximum.accumulate(np.where(np.isnan(padded), 0, np.arange(len(padded))))][1:]
