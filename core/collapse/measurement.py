"""Measuring: all that can be worked out before the thresholds are known."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from collapsescope.core.series import Bools, Floats, Ints, highest_of, median

from . import observables
from .arms import Arm, gather_arms
from .binomial import ALPHA
from .cycles import Cycle, find_cycle, possible_weekend
from .reference import (
    MIN_SAMPLE_SHARE,
    Baseline,
    Inheritance,
    Level,
    Reference,
    ceiling_over,
    choose_baseline,
    find_reference,
    inherit,
)
from .score import Break, ScoreTrend, find_break
from .shifts import Shift, find_shifts
from .signal import Scatter, Signal, choose_smoothing, find_scatter, read_signal
from .trajectory import Run, Trajectory

# A label that results and bundles record; nothing branches on it. Raise it whenever a change moves
# any figure of a result, so that a stored audit is opened from its record and not recomputed.
METHOD = 4

MAX_SMOOTHING = 201

# Stress has 1.06 times the SD of H, and heavier tails than a normal curve, so the factor is higher.
STRESS_SD_FACTOR = 1.2


@dataclass(frozen=True, eq=False)
class Measurement:
    """A run, ready to be judged. Series have a value per step of the trajectory, in nats.

    A run with no entropy is measured as if its entropy had never moved, so that its score alone
    decides. Its figures of diversity stand for nothing: ask `has_entropy` before showing one.

    run: what was measured.
    baseline: the steps that stand for health (the highest level sustained), and their H and D.
    opening: the first steps, or those that the user chose, whatever the run did later.
    judged: the steps that get a verdict: no gaps, none before the baseline, not `cut_short`.
    cut_short: the last step, if it has under half the usual sample.
    scatter: the step-to-step noise that sampling does not explain.
    signal: H and D at the judged steps, smoothed, with the default H_min and D_max.
    entropy_change, displacement, stress: ΔH, its size (equation 6), and the change in that (7).
    distance: Jensen-Shannon distance from the baseline, from 0 to 1; None without counts.
    entropy_noise: one standard deviation of H, from sampling or from scatter.
    stress_noise: noise alone keeps stress within plus or minus this.
    arms: the trials, by branch step and intervention.
    reference: how the baseline was found; None where the user chose it.
    ceiling: entropy above this has exploded.
    trend: what the score has done; None without one.
    broke: the break that the run is still in, by its score or because its log turned to NaN.
    within_prompt: the entropy within prompts, measured as a series of its own.
    form: each aspect of the outputs' form, likewise. None is measured beside a score.
    cycle: what repeats in the entropy, such as a dip at weekends.
    weekend: the days, at judged steps, of a weekend that a young log cannot yet tell from a fall.
    """

    run: Run
    baseline: Baseline
    opening: Ints
    judged: Ints
    cut_short: int | None
    scatter: Scatter
    signal: Signal
    entropy_change: Floats
    displacement: Floats
    stress: Floats
    distance: Floats | None
    entropy_noise: Floats
    stress_noise: Floats
    arms: tuple[Arm, ...]
    reference: Reference | None = None
    ceiling: float = math.inf
    trend: ScoreTrend | None = None
    broke: Break | None = None
    within_prompt: "Measurement | None" = None
    form: Mapping[str, "Measurement"] = field(default_factory=dict)
    cycle: Cycle | None = None
    weekend: Ints | None = None

    def __repr__(self) -> str:
        return (
            f"Measurement({len(self.judged)} steps judged, H from {self.baseline.entropy:.3g} to "
            f"{self.signal.entropy[-1]:.3g} nats, smoothing={self.signal.smoothing}, "
            f"arms={len(self.arms)})"
        )

    @property
    def trajectory(self) -> Trajectory:
        return self.run.trajectory

    @property
    def has_entropy(self) -> bool:
        return self.trajectory.has_entropy

    @cached_property
    def last_judged_trials(self) -> dict[tuple[object, ...], Any]:
        """`judge_trials` keeps its latest work here, so that it is freed with the measurement."""
        return {}

    @cached_property
    def deseasonalised(self) -> Trajectory:
        """The trajectory with any cycle taken out, which is what is judged."""
        if not self.has_entropy:
            return _with_level_entropy(self.trajectory)
        return self.cycle.taken_from(self.trajectory) if self.cycle else self.trajectory

    @cached_property
    def shifts(self) -> tuple[Shift, ...]:
        """Each lasting change in the level of H, in order."""
        trajectory, steps = self.deseasonalised, self.judged
        errors = trajectory.uncertainty
        least_noise = float(errors.entropy_error[steps].min()) if errors else 0.0
        found = find_shifts(trajectory.entropy, steps, least_noise)
        return tuple(shift for shift in found if not self._is_due_to_sample_size(shift))

    def _is_due_to_sample_size(self, shift: Shift) -> bool:
        """A smaller sample reads a lower H. A shift that is mostly that is none."""
        sampling, samples = self.baseline.sampling, self.trajectory.samples
        if sampling is None or samples is None:
            return False
        sizes = median(samples[shift.steps_before]), median(samples[shift.steps_after])
        before, after = sampling.size_effect(sizes)
        return bool((after - before) / shift.size > 0.5)

    @property
    def baseline_for_last(self) -> Ints:
        """What the last step's states are compared with: under a cycle, the first step like it."""
        if self.cycle is None:
            return self.baseline.steps
        steps = self.judged[self.judged >= self.baseline.steps[0]]
        phase = self.cycle.phase(self.cycle.periods[0])[steps]
        alike = steps[:-1][phase[:-1] == phase[-1]]
        return alike[:1] if len(alike) else self.baseline.steps

    @property
    def thin(self) -> Ints:
        """The steps that have an entropy to show, but were gaps to the measurement."""
        return np.flatnonzero(np.isnan(self.entropy_noise) & ~np.isnan(self.trajectory.entropy))

    @property
    def gaps(self) -> int:
        """The steps at which nothing was measured, neither an entropy nor a score."""
        scores = [
            score.values for score in (self.trajectory.score, *self.run.held_out_scores) if score
        ]
        return int(np.isnan([self.trajectory.entropy, *scores]).all(axis=0).sum())

    def stressed(self, critical: float) -> Bools:
        """For each judged step, whether stress reaches `critical` while entropy falls."""
        stress, change, entropy = self.stress, self.entropy_change, self.deseasonalised.entropy
        if self.cycle is not None:
            stress, change = observables.stress(entropy), observables.change(entropy)
        return (stress[self.judged] >= critical) & (change[self.judged] < 0)

    def entropy_lost(self, step: int) -> float:
        """How far H at `step` is under the baseline's, in nats."""
        return max(self.baseline.entropy - float(self.deseasonalised.entropy[step]), 0.0)


def measure(
    run: Run | Trajectory,
    *,
    baseline: int | None = None,
    baseline_start: int | None = None,
    smoothing: int | None = None,
    horizon: int | None = None,
    every_step: bool = False,
    axis: Floats | None = None,
    dated: bool = False,
    inherited: Inheritance | None = None,
    inherited_form: Mapping[str, Level] | None = None,
) -> Measurement:
    """Find the baseline, the noise and the default thresholds (docs/method.md).

    baseline, baseline_start: how many measured steps stand for health, and the first of them.
    smoothing: the length of a trailing median; 1 is none. By default, what the noise calls for.
    horizon: for a run that is still growing, the length that the default thresholds should allow
        for. They then owe nothing to the steps after the baseline.
    every_step: whether the log skips no steps, so that a lone first value can only be a glitch.
    axis, dated: each step's number or, if dated, its milliseconds since 1970, for finding cycles.
    inherited: an earlier audit's reference, which overrules any baseline of this log's own.
        One step is then enough.
    inherited_form: the same, for each aspect of form.

    >>> measure(Trajectory.from_counts([[25, 25, 25, 25], [50, 50, 0, 0]]))  # ln 4, then ln 2
    Measurement(2 steps judged, H from 1.39 to 0.693 nats, smoothing=1, arms=0)
    """
    run = Run(run) if isinstance(run, Trajectory) else run
    if smoothing is not None and not 1 <= smoothing <= MAX_SMOOTHING:
        raise ValueError(f"smoothing must be from 1 to {MAX_SMOOTHING} steps, not {smoothing}")
    raw = run.trajectory
    if not raw.has_entropy:
        return _measure_score_alone(run)
    cycle = find_cycle(raw.entropy, axis, dated=dated)
    trajectory = cycle.taken_from(raw) if cycle else raw
    cut_short = _cut_short(run, cycle)
    steps = trajectory.measured[: None if cut_short is None else -1]
    if len(steps) < (2 if inherited is None else 1):
        raise ValueError(f"a verdict needs at least 2 complete steps, and there is {len(steps)}")

    if inherited is not None:
        # A log that goes on from another is judged from its first step, even on a single state.
        baseline, baseline_start = None, None if inherited.at else 0
    first = choose_baseline(trajectory, steps, baseline, baseline_start)
    judged = steps[steps >= (first.steps[0] if first.moved else baseline_start or 0)]
    scatter = Scatter() if horizon else find_scatter(trajectory, judged, first)
    step_noise = np.where(np.isnan(trajectory.entropy), np.nan, scatter.entropy)
    if trajectory.uncertainty is not None:
        step_noise = np.maximum(step_noise, trajectory.uncertainty.entropy_error)
    trend, broke = find_break(run)

    reference = None
    if baseline is None and baseline_start is None:
        broke_at = broke.step if broke else None
        reference = find_reference(
            trajectory, judged, first, step_noise, every_step=every_step, broke_at=broke_at
        )
    if inherited is not None:
        reference = inherit(trajectory, judged, reference or Reference(first, first), inherited)
    opening, peak = (reference.opening, reference.peak) if reference else (first, first)

    window = smoothing or choose_smoothing(trajectory, judged, peak, scatter)
    horizon = horizon or len(judged)
    signal = read_signal(trajectory, judged, peak, scatter, step_noise, window, horizon)
    if peak is not opening:
        early = read_signal(trajectory, judged, opening, scatter, step_noise, window, horizon)
        signal = signal.after(early, int(np.searchsorted(judged, peak.steps[0])))

    distance = weekend = None
    if trajectory.counts is not None and peak.shares is not None:
        distance = observables.distance_from(trajectory.counts, peak.shares)
    if dated and axis is not None and not (cycle and cycle.is_weekly):
        weekend = possible_weekend(trajectory.entropy[judged], axis[judged])
    alike = partial(
        measure, baseline=baseline, baseline_start=baseline_start, axis=axis, dated=dated
    )
    return Measurement(
        run=run,
        baseline=peak,
        opening=first.steps,
        judged=judged,
        cut_short=cut_short,
        scatter=scatter,
        signal=signal,
        entropy_change=observables.change(raw.entropy),
        displacement=observables.displacement(raw.entropy),
        stress=observables.stress(raw.entropy),
        distance=distance,
        entropy_noise=step_noise,
        stress_noise=_stress_noise(trajectory, step_noise),
        arms=gather_arms(run, scatter.entropy),
        reference=reference,
        ceiling=reference.ceiling if reference else ceiling_over(trajectory, peak.entropy),
        trend=trend,
        broke=broke,
        within_prompt=_measure_within_prompts(run, judged, axis, dated, inherited),
        # A reward teaches a format on purpose, and the score then says whether that does harm.
        form={} if trend else _measure_form(run, alike, inherited_form or {}),
        cycle=cycle,
        weekend=weekend,
    )


def _measure_score_alone(run: Run) -> Measurement:
    trials = [
        replace(trial, trajectory=_with_level_entropy(trial.trajectory)) for trial in run.trials
    ]
    level = measure(replace(run, trajectory=_with_level_entropy(run.trajectory), trials=trials))
    unknown = run.trajectory.entropy
    return replace(level, run=run, entropy_change=unknown, displacement=unknown, stress=unknown)


def _with_level_entropy(trajectory: Trajectory) -> Trajectory:
    entropy = np.full(len(trajectory.entropy), np.nan)
    entropy[trajectory.measured] = 1
    return Trajectory(entropy, score=trajectory.score)


def _measure_within_prompts(
    run: Run, judged: Ints, axis: Floats | None, dated: bool, inherited: Inheritance | None
) -> Measurement | None:
    if run.within_prompt is None:
        return None
    series = np.full(len(run.within_prompt), np.nan)
    series[judged] = run.within_prompt[judged]
    level = inherited.within_prompt if inherited else None
    known = np.count_nonzero(~np.isnan(series))
    sets_its_own_level = known >= 2 and np.any(series > 0)
    if not (known if level else sets_its_own_level):
        return None
    own = Inheritance(level) if level else None
    return measure(Trajectory.from_metrics(series), axis=axis, dated=dated, inherited=own)


def _measure_form(
    run: Run, measure_alike: Callable[..., Measurement], inherited: Mapping[str, Level]
) -> dict[str, Measurement]:
    levels = {aspect: Inheritance(level) for aspect, level in inherited.items()}
    return {
        aspect: measure_alike(Run(trajectory, finished=True), inherited=levels.get(aspect))
        for aspect, trajectory in run.form.items()
    }


def _cut_short(run: Run, cycle: Cycle | None) -> int | None:
    samples, measured = run.trajectory.samples, run.trajectory.measured
    if run.finished or samples is None or not len(measured) or measured[-1] in run.branch_steps:
        return None
    last = int(measured[-1])
    if cycle is not None:
        # A Sunday's sample is compared with other Sundays'.
        phase = cycle.phase(cycle.periods[0])
        alike = measured[:-1][phase[measured[:-1]] == phase[last]]
        measured = alike if len(alike) else measured
    return last if samples[last] < MIN_SAMPLE_SHARE * median(samples[measured]) else None


def _stress_noise(trajectory: Trajectory, step_noise: Floats) -> Floats:
    """In nats: the reach of the run's highest stress, from the noise of the three H behind each."""
    measured = trajectory.measured
    band = np.full(len(step_noise), np.nan)
    if len(measured) > 2:
        variance = np.convolve(step_noise[measured] ** 2, np.ones(3) / 3, "valid")
        reach = highest_of(len(measured), ALPHA)
        band[measured[2:]] = STRESS_SD_FACTOR * reach * np.sqrt(variance)
    return band
