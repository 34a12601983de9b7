"""Which trials recovered, and the recovery rate P_rec (equation 9)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import groupby

import numpy as np

from collapsescope.core.series import NOISE_ERRORS, Bools, Floats, Ints

from . import binomial
from .arms import Arm
from .limits import Thresholds
from .measurement import Measurement
from .trajectory import CONTROL

# A trial must win back this share of the entropy lost, which keeps a token rise from counting.
LEAST_REGAINED = 0.25

# A trial that wins back this share of the entropy lost need not also clear the controls' scatter
# (docs/method.md, Departures).
PLAINLY_BACK = 2 / 3

# A few controls place the bar only roughly, so the bounds allow for it to lie this many standard
# errors higher or lower (benchmarks/stopping.py). Sequential bounds have some room of their own.
BAR_ERRORS, SEQUENTIAL_BAR_ERRORS = 1.5, 1.0

# At most this many longer windows are tried, so that long trials do not slow the sliders.
LONGER_WINDOWS = 50


@dataclass(frozen=True)
class TrialEvidence:
    """How the trials of one intervention were judged. Entropies are in nats.

    A trial is `restored` when its mean H exceeds `level + bar` and it keeps the score, and
    `displaced` when any step moves H by more than δ (equation 8). `noise` is the smallest rise that
    could be detected. `relapsed` trials rose and then contracted again; `swapped` ones ended
    contracted on another state; `short` ones have fewer steps than the window. `lost_score` counts
    the trials that lost the score, and `spoiled` those that would be restored but for that; the
    first is None where there is no score to keep.
    """

    restored: int
    displaced: int
    level: float
    bar: float
    noise: float
    mean_entropy: float
    final_entropy: float
    relapsed: int
    swapped: int
    short: int
    lost_score: int | None = None
    spoiled: int = 0


@dataclass(frozen=True, eq=False)
class Beyond:
    """An intervention's `rates` under longer `windows`, and `at_end`, over its last W steps."""

    windows: Ints
    rates: Floats
    at_end: float


@dataclass(frozen=True)
class Recovery:
    """One intervention at one branch step. Outcomes judged elsewhere have no `evidence`.

    `beyond` judges the steps after the window, where any trial of this branch step has some. Only
    the trials that decide the verdict need that, so it waits to be called. Where the number of
    trials was not fixed in advance, they are `sequential`, and their bounds are wider.
    Any bound counts the borderline trials against what is to be shown. Trials from before a break
    are judged `on_score`: they recovered if it survived to their end, whatever their entropy did.
    """

    branch_step: int
    intervention: str
    trials: int
    recovered: int
    evidence: TrialEvidence | None = None
    beyond: Callable[[], Beyond] | None = field(default=None, repr=False, compare=False)
    sequential: bool = False
    borderline_failures: int = 0
    borderline_successes: int = 0
    on_score: bool = False

    @property
    def rate(self) -> float:
        return self.recovered / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """The exact two-sided 95% interval of the rate."""
        return binomial.interval(self.recovered, self.trials)

    @property
    def upper_bound(self) -> float:
        """The one-sided 95% bound on the rate."""
        bound = binomial.sequential_upper_bound if self.sequential else binomial.upper_bound
        return bound(self.recovered + self.borderline_failures, self.trials)

    def lower_bound(self, alpha: float) -> float:
        """The one-sided bound on the rate, at level 1 - `alpha`."""
        bound = binomial.sequential_lower_bound if self.sequential else binomial.lower_bound
        return bound(self.recovered - self.borderline_successes, self.trials, alpha)

    def extra_trials(self, limit: float, alpha: float) -> int | None:
        """The further trials that would put a bound past `limit`; None if too many."""
        count = self.recovered + (
            -self.borderline_successes if self.rate > limit else self.borderline_failures
        )
        if (count / self.trials > limit) != (self.rate > limit):
            return None
        extra = binomial.sequential_extra_trials if self.sequential else binomial.extra_trials
        return extra(count, self.trials, limit, alpha)


def judge_trials(
    measurement: Measurement, thresholds: Thresholds, h_min: float, d_max: float | None
) -> tuple[Recovery, ...]:
    """P_rec = recovered / trials for each branch step and intervention; within a step, best first.

    By `restoration` a trial's mean H must beat a level by a bar; by `displacement` any step must
    move H by more than δ. After a fall from 3 to 1 nats, a mean of 1.2 passes only the second:

    >>> trials = [Trial(1, "fix", Trajectory.from_metrics([h])) for h in (2.5, 1.2)]
    >>> measured = measure(Run(Trajectory.from_metrics([3, 1]), trials))
    >>> (fix,) = judge_trials(measured, Thresholds(), 1.5, None)
    >>> fix.rate, fix.evidence.displaced
    (0.5, 2)
    """
    results = [
        Recovery(given.branch_step, given.intervention, given.trials, given.recovered)
        for given in measurement.run.outcomes
    ]
    if measurement.arms:
        # A sweep of any other threshold leaves the judged trials as they are.
        terms = h_min, thresholds.window, thresholds.delta, thresholds.rule
        judged = measurement.last_judged_trials.get(terms)
        if judged is None:
            judged = _judge_arms(measurement, thresholds, h_min)
            measurement.last_judged_trials.clear()
            measurement.last_judged_trials[terms] = judged
        results += [endings.counted_in(recovery, d_max) for recovery, endings in judged]

    def rank(arm: Recovery) -> tuple[int, float, float, int]:
        final = arm.evidence.final_entropy if arm.evidence else 0.0
        return arm.branch_step, -arm.rate, -final, -arm.trials

    return tuple(sorted(results, key=rank))


def _judge_arms(
    measurement: Measurement, thresholds: Thresholds, h_min: float
) -> list[tuple[Recovery, "_Endings"]]:
    judged = []
    # Looking at any one intervention decides when all those of its branch step stop.
    sequential = {trial.branch_step for trial in measurement.run.trials if trial.sequential}
    for step, group in groupby(measurement.arms, lambda arm: arm.branch_step):
        arms = tuple(group)
        branch = _Branch(measurement, thresholds, h_min, arms)
        judged += [(branch.recovery(arm, step in sequential), branch.endings(arm)) for arm in arms]
    return judged


def precedes_break(measurement: Measurement, step: int) -> bool:
    """Whether trials from this step ask if the score survives, and not if entropy comes back.

    >>> log = Trajectory.from_metrics([2.0] * 40).scored(Score(np.r_[np.ones(30), np.zeros(10)]))
    >>> [precedes_break(measure(log), step) for step in (20, 35)]
    [True, False]
    """
    broke, score = measurement.broke, measurement.trajectory.score
    return broke is not None and score is not None and step < broke.step


def trial_length(measurement: Measurement, step: int, window: int) -> int:
    """In measured steps. From before a break, a trial must go on for the window past it.

    >>> log = Trajectory.from_metrics([2.0] * 40).scored(Score(np.r_[np.ones(30), np.zeros(10)]))
    >>> trial_length(measure(log), 20, window=10)  # steps 21 to 29, and ten more
    19
    """
    if measurement.broke is None or not precedes_break(measurement, step):
        return window
    measured = measurement.trajectory.measured
    return window + int(np.count_nonzero((measured > step) & (measured < measurement.broke.step)))


def steps_to_recover(
    measurement: Measurement, arm: Arm, h_min: float, thresholds: Thresholds
) -> Floats:
    """For each trial that recovered, the first of its steps to pass the rule's test, from 1.

    >>> trials = [Trial(1, "fix", Trajectory.from_metrics(h)) for h in ([1, 1.2, 3], [1, 1, 1])]
    >>> measured = measure(Run(Trajectory.from_metrics([3, 1]), trials))
    >>> steps_to_recover(measured, measured.arms[0], 1.5, Thresholds()).tolist()
    [3.0]
    """
    arms = tuple(other for other in measurement.arms if other.branch_step == arm.branch_step)
    branch, window = _Branch(measurement, thresholds, h_min, arms), thresholds.window
    if branch.is_on_score(arm):
        return np.zeros(0)
    if thresholds.rule == "displacement":
        moves = np.diff(arm.entropy[:, :window], axis=1, prepend=branch.entropy)
        passed = np.abs(moves) > thresholds.delta
    else:
        level, bar, _ = branch.target(arm)
        passed = (arm.comparable[:, :window] > level + bar) & branch.restored(arm)
    return np.asarray(passed.argmax(axis=1)[passed.any(axis=1)] + 1.0)


@dataclass(frozen=True, eq=False)
class _Endings:
    """The final D of the trials that relapsed, and of those that swapped, going by H alone."""

    relapsed: list[float]
    swapped: list[float]

    def counted_in(self, recovery: Recovery, d_max: float | None) -> Recovery:
        assert recovery.evidence is not None
        if not (self.relapsed or self.swapped):
            return recovery
        # Without D, which is then NaN, H decides alone.
        relapsed, swapped = (
            sum(not dominance < (d_max or 0) for dominance in ends)
            for ends in (self.relapsed, self.swapped)
        )
        evidence = replace(recovery.evidence, relapsed=relapsed, swapped=swapped)
        return replace(recovery, evidence=evidence)


@dataclass(frozen=True, eq=False)
class _Spans:
    """An arm's trials, by row, summed up over spans of their steps, by column."""

    mean: Floats
    error: Floats
    largest_move: Floats
    lost_score: Bools


# Sliders change the thresholds far more often than the window.
@lru_cache(maxsize=512)
def _spans(arm: Arm, at_branch: float, window: int, longer: tuple[int, ...]) -> _Spans:
    """The first W steps; or each of the `longer` windows, and then the last W steps."""
    lengths = arm.lengths[:, None]
    stop = np.minimum(window, lengths)
    start = np.zeros_like(stop)
    if longer:
        stop = np.hstack([np.minimum(longer, lengths), lengths])
        start = np.zeros_like(stop)
        start[:, -1:] = np.where(lengths > window, np.maximum(window, lengths - window), 0)
    rows = np.arange(len(stop))[:, None]

    def total(values: Floats) -> Floats:
        sums = np.hstack([np.zeros((len(values), 1)), np.nancumsum(values, axis=1)])
        return np.asarray(sums[rows, stop] - sums[rows, start])

    moves = np.abs(np.diff(arm.entropy, axis=1, prepend=at_branch))
    return _Spans(
        mean=total(arm.comparable) / (stop - start),
        error=np.sqrt(total(arm.error**2)) / (stop - start),
        largest_move=np.fmax.accumulate(moves, axis=1)[rows, stop - 1],
        lost_score=arm.scores.lost(start, stop) if arm.scores else np.full(stop.shape, False),
    )


@dataclass(frozen=True, eq=False)
class _Branch:
    """The arms of one branch step, judged over W steps or over each of the `longer` windows."""

    measurement: Measurement
    thresholds: Thresholds
    h_min: float
    arms: tuple[Arm, ...]
    longer: tuple[int, ...] = ()

    @property
    def step(self) -> int:
        return self.arms[0].branch_step

    @cached_property
    def entropy(self) -> float:
        return float(self.measurement.trajectory.entropy[self.step])

    @cached_property
    def control(self) -> Arm | None:
        return next((arm for arm in self.arms if arm.intervention == CONTROL), None)

    @cached_property
    def control_summary(self) -> tuple[int, Floats, Floats]:
        """The number of controls, and the mean and SD of their mean H."""
        assert self.control is not None
        means = self.spans(self.control).mean
        mean = means.sum(axis=0) / len(means)
        return len(means), mean, np.sqrt(((means - mean) ** 2).sum(axis=0) / max(len(means) - 1, 1))

    @cached_property
    def longest_trial(self) -> int:
        return int(max(arm.entropy.shape[1] for arm in self.arms))

    def spans(self, arm: Arm) -> _Spans:
        return _spans(arm, self.entropy, self.thresholds.window, self.longer)

    def target(self, arm: Arm, control_shift_se: float = 0) -> tuple[Floats, Floats, Floats]:
        """The level to beat, and each trial's bar and noise (docs/method.md, Recovery).

        `control_shift_se` moves the controls' mean and SD by so many of their standard errors.
        """
        measurement, errors = self.measurement, self.measurement.trajectory.uncertainty
        branch_error = (errors.entropy_error if errors else measurement.entropy_noise)[self.step]
        sampling_noise = NOISE_ERRORS * np.hypot(self.spans(arm).error, branch_error)

        level, control_noise = np.array([self.entropy]), np.zeros(1)
        if self.control is not None:
            n, mean, sd = self.control_summary
            if n > 1:
                mean = mean + control_shift_se * sd / math.sqrt(n)
                sd = sd * max(1 + control_shift_se / math.sqrt(2 * (n - 1)), 0)
                control_noise = NOISE_ERRORS * sd * math.sqrt(1 + 1 / n)
            level = np.maximum(level, np.minimum(mean, self.h_min))
        level = np.minimum(level, max(self.h_min, measurement.baseline.warning_level))

        lost = measurement.entropy_lost(self.step)
        least_rise = max(self.thresholds.delta, LEAST_REGAINED * lost)
        # Where only some controls heal, their scatter is so wide that nothing could ever clear it.
        capped_noise = np.minimum(control_noise, self.entropy + PLAINLY_BACK * lost - level)
        bar = np.maximum(sampling_noise, np.maximum(least_rise, capped_noise))
        return level, bar, np.maximum(sampling_noise, control_noise)

    def restored(self, arm: Arm, control_shift_se: float = 0) -> Bools:
        level, bar, _ = self.target(arm, control_shift_se)
        spans = self.spans(arm)
        return (spans.mean > level + bar) & ~spans.lost_score

    def displaced(self, arm: Arm) -> Bools:
        return self.spans(arm).largest_move > self.thresholds.delta

    def is_on_score(self, arm: Arm) -> bool:
        return arm.scores is not None and precedes_break(self.measurement, self.step)

    def survival(self, arm: Arm, sequential: bool) -> Recovery:
        """By each trial's last W steps. One that logs no score has not shown that it survives."""
        assert arm.scores is not None
        ends, window = arm.lengths[:, None], self.thresholds.window
        lost = arm.scores.lost(np.maximum(ends - window, 0), ends)[:, 0]
        survived = int(np.count_nonzero(~lost & arm.scores.seen.any(axis=1)))
        until_break = trial_length(self.measurement, self.step, 0)
        evidence = replace(
            self.evidence(arm),
            restored=survived,
            short=int(np.count_nonzero(arm.lengths <= until_break)),
            lost_score=int(np.count_nonzero(lost)),
            spoiled=0,
        )
        counts = self.step, arm.intervention, len(lost), survived
        return Recovery(*counts, evidence, sequential=sequential, on_score=True)

    def recovery(self, arm: Arm, sequential: bool) -> Recovery:
        if self.is_on_score(arm):
            return self.survival(arm, sequential)
        evidence, restoring = self.evidence(arm), self.thresholds.rule == "restoration"
        recovered = most = fewest = evidence.restored if restoring else evidence.displaced
        if restoring and self.control is not None:
            shift = SEQUENTIAL_BAR_ERRORS if sequential else BAR_ERRORS
            most = int(np.count_nonzero(self.restored(arm, -shift)))
            fewest = int(np.count_nonzero(self.restored(arm, shift)))
        goes_on = self.longest_trial > self.thresholds.window
        return Recovery(
            branch_step=self.step,
            intervention=arm.intervention,
            trials=len(arm.entropy),
            recovered=recovered,
            evidence=evidence,
            beyond=partial(self.beyond, arm) if goes_on else None,
            sequential=sequential,
            borderline_failures=most - recovered,
            borderline_successes=recovered - fewest,
        )

    def last_steps(self, arm: Arm) -> tuple[Ints, Ints]:
        """Indexes each trial's last step within the window."""
        return np.arange(len(arm.entropy)), np.minimum(arm.lengths, self.thresholds.window) - 1

    def endings(self, arm: Arm) -> _Endings:
        level, bar, _ = self.target(arm)
        last, target = self.last_steps(arm), (level + bar)[:, 0]
        final, dominance = arm.comparable[last], arm.dominance[last]
        peak = np.fmax.reduce(arm.comparable[:, : self.thresholds.window], axis=1)
        is_low = final <= self.h_min
        return _Endings(
            relapsed=dominance[is_low & (peak > target) & (final <= target)].tolist(),
            swapped=dominance[is_low & (arm.top_changed[last] == 1)].tolist(),
        )

    def evidence(self, arm: Arm) -> TrialEvidence:
        """Relapses and swaps depend on D_max, so `endings` counts them."""
        spans, window = self.spans(arm), self.thresholds.window
        level, bar, noise = self.target(arm)
        risen = spans.mean > level + bar
        return TrialEvidence(
            restored=int(np.count_nonzero(risen & ~spans.lost_score)),
            displaced=int(np.count_nonzero(self.displaced(arm))),
            level=float(level[0]),
            bar=float(bar.mean()),
            noise=float(noise.mean()),
            mean_entropy=float(spans.mean.mean()),
            final_entropy=float(arm.comparable[self.last_steps(arm)].mean()),
            relapsed=0,
            swapped=0,
            short=int(np.count_nonzero(arm.lengths < window)),
            lost_score=int(np.count_nonzero(spans.lost_score)) if arm.scores else None,
            spoiled=int(np.count_nonzero(risen & spans.lost_score)),
        )

    def beyond(self, arm: Arm) -> Beyond:
        tried = np.geomspace(self.thresholds.window + 1, self.longest_trial, LONGER_WINDOWS)
        windows = np.unique(tried.round().astype(int))
        later = replace(self, longer=tuple(windows.tolist()))
        restoring = self.thresholds.rule == "restoration"
        rates = (later.restored(arm) if restoring else later.displaced(arm)).mean(axis=0)
        return Beyond(windows, rates[:-1], float(rates[-1]))
