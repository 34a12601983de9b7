"""Which trials recovered, and the recovery probability P_rec (equation 9)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from collapsescope.core.series import Bools, Floats, Ints

from . import binomial
from .arms import Arm
from .limits import Rule, Thresholds
from .measurement import Measurement
from .trajectory import CONTROL

# The bar (docs/method.md, Recovery): this many standard errors, and this share of the H lost.
NOISE_ERRORS, LEAST_REGAINED = 2, 0.25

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
    Any bound counts the `nearly` and the `barely` recovered against what is to be shown.
    """

    branch_step: int
    intervention: str
    trials: int
    recovered: int
    evidence: TrialEvidence | None = None
    beyond: Callable[[], Beyond] | None = field(default=None, repr=False, compare=False)
    sequential: bool = False
    nearly: int = 0
    barely: int = 0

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
        return bound(self.recovered + self.nearly, self.trials)

    def lower_bound(self, alpha: float) -> float:
        """The one-sided bound on the rate, at level 1 - `alpha`."""
        bound = binomial.sequential_lower_bound if self.sequential else binomial.lower_bound
        return bound(self.recovered - self.barely, self.trials, alpha)

    def extra_trials(self, limit: float, alpha: float) -> int | None:
        """The further trials that would put a bound past `limit`; None if too many."""
        count = self.recovered + (-self.barely if self.rate > limit else self.nearly)
        if (count / self.trials > limit) != (self.rate > limit):
            return None
        extra = binomial.sequential_extra_trials if self.sequential else binomial.extra_trials
        return extra(count, self.trials, limit, alpha)


def judge_trials(
    measurement: Measurement,
    h_min: float,
    d_max: float | None,
    delta: float,
    window: int,
    rule: Rule,
) -> tuple[Recovery, ...]:
    """P_rec = recovered / trials for each branch step and intervention; within a step, best first.

    By `restoration` a trial's mean H must beat a level by a bar; by `displacement` any step must
    move H by more than δ. After a fall from 3 to 1 nats, a mean of 1.2 passes only the second:

    >>> trials = [Trial(1, "fix", Trajectory.from_metrics([h])) for h in (2.5, 1.2)]
    >>> measured = measure(Run(Trajectory.from_metrics([3, 1]), trials))
    >>> (fix,) = judge_trials(measured, 1.5, None, 0.05, 10, "restoration")
    >>> fix.rate, fix.evidence.displaced
    (0.5, 2)
    """
    controls = {arm.branch_step: arm for arm in measurement.arms if arm.intervention == CONTROL}
    results = [
        Recovery(each.branch_step, each.intervention, each.trials, each.recovered)
        for each in measurement.run.outcomes
    ]
    # Looking at any one intervention decides when all those of its branch step stop.
    looked_at = {each.branch_step for each in measurement.run.trials if each.sequential}
    longest: dict[int, int] = {}
    for arm in measurement.arms:
        longest[arm.branch_step] = max(longest.get(arm.branch_step, 0), arm.entropy.shape[1])
    for arm in measurement.arms:
        control, steps = controls.get(arm.branch_step), longest[arm.branch_step]
        evidence = _evidence(measurement, arm, control, h_min, d_max, delta, window)
        recovered = evidence.restored if rule == "restoration" else evidence.displaced
        beyond = None
        if steps > window:
            beyond = partial(_beyond, measurement, arm, control, h_min, delta, window, rule, steps)
        trials, looked = len(arm.entropy), arm.branch_step in looked_at
        found = Recovery(
            arm.branch_step, arm.intervention, trials, recovered, evidence, beyond, looked
        )
        if control and rule == "restoration":
            lean = SEQUENTIAL_BAR_ERRORS if looked else BAR_ERRORS
            most, least = _restored_range(measurement, arm, control, h_min, delta, window, lean)
            found = replace(found, nearly=most - recovered, barely=recovered - least)
        results.append(found)

    def rank(each: Recovery) -> tuple[int, float, float, int]:
        final = each.evidence.final_entropy if each.evidence else 0.0
        return each.branch_step, -each.rate, -final, -each.trials

    return tuple(sorted(results, key=rank))


@dataclass(frozen=True, eq=False)
class _Window:
    """Each trial's first W steps, summed up. `reference` is H at the branch step."""

    mean: Floats
    error: Floats
    peak: Floats
    largest_move: Floats
    final: Floats
    final_dominance: Floats
    final_top_changed: Floats
    lost_score: Bools | None
    short: int


# Sliders change the thresholds far more often than the window.
@lru_cache(maxsize=512)
def _window(arm: Arm, window: int, reference: float) -> _Window:
    entropy = arm.comparable[:, :window]
    lengths = np.sum(~np.isnan(entropy), axis=1)
    last = np.arange(len(entropy)), lengths - 1
    moves = np.abs(np.diff(arm.entropy[:, :window], axis=1, prepend=reference))
    return _Window(
        mean=np.nanmean(entropy, axis=1),
        error=np.sqrt(np.nansum(arm.error[:, :window] ** 2, axis=1)) / lengths,
        peak=np.nanmax(entropy, axis=1),
        largest_move=np.nanmax(moves, axis=1),
        final=entropy[last],
        final_dominance=arm.dominance[last],
        final_top_changed=arm.top_changed[last],
        lost_score=arm.scores.lost(np.array(0), lengths[:, None])[:, 0] if arm.scores else None,
        short=int(np.sum(lengths < window)),
    )


def _target(
    measurement: Measurement,
    branch: int,
    error: Floats,
    controls: Floats | None,
    h_min: float,
    delta: float,
    lean: float = 0,
) -> tuple[Floats, Floats, Floats]:
    """The level to beat, and each trial's bar and noise, from its error and the controls' means.

    A row is a trial; with a column for each of several spans of steps, all are judged at once.
    `lean` moves the controls' mean and scatter by so many of their standard errors.
    """
    trajectory = measurement.trajectory
    at_branch, errors = trajectory.entropy[branch], trajectory.uncertainty
    branch_error = (errors.entropy_error if errors else measurement.entropy_noise)[branch]
    level, sampling, scatter = at_branch, NOISE_ERRORS * np.hypot(error, branch_error), 0.0
    if controls is not None:
        mean = controls.mean(axis=0)
        if (n := len(controls)) > 1:
            spread = controls.std(axis=0, ddof=1)
            mean = mean + lean * spread / math.sqrt(n)
            spread = spread * max(1 + lean / math.sqrt(2 * (n - 1)), 0)
            scatter = NOISE_ERRORS * spread * math.sqrt(1 + 1 / n)
        level = np.maximum(level, np.minimum(mean, h_min))
    level = np.minimum(level, max(h_min, measurement.baseline.warning_level))
    lost = measurement.entropy_lost(branch)
    # Where only some controls heal, their scatter is so wide that nothing could ever clear it.
    plainly_back = at_branch + PLAINLY_BACK * lost - level
    least = np.maximum(max(delta, LEAST_REGAINED * lost), np.minimum(scatter, plainly_back))
    return level, np.maximum(sampling, least), np.maximum(sampling, scatter)


def _restored_range(
    measurement: Measurement,
    arm: Arm,
    control: Arm,
    h_min: float,
    delta: float,
    window: int,
    errors: float,
) -> tuple[int, int]:
    """The most and the fewest trials that would count as restored, were there more controls."""
    at_branch = float(measurement.trajectory.entropy[arm.branch_step])
    trials, controls = _window(arm, window, at_branch), _window(control, window, at_branch).mean
    kept = True if trials.lost_score is None else ~trials.lost_score

    def restored(lean: float) -> int:
        step = arm.branch_step
        level, bar, _ = _target(measurement, step, trials.error, controls, h_min, delta, lean)
        return int(np.count_nonzero((trials.mean > level + bar) & kept))

    return restored(-errors), restored(errors)


def _evidence(
    measurement: Measurement,
    arm: Arm,
    control: Arm | None,
    h_min: float,
    d_max: float | None,
    delta: float,
    window: int,
) -> TrialEvidence:
    at_branch = float(measurement.trajectory.entropy[arm.branch_step])
    trials = _window(arm, window, at_branch)
    controls = None if control is None else _window(control, window, at_branch).mean
    level, bar, noise = _target(measurement, arm.branch_step, trials.error, controls, h_min, delta)
    target = level + bar
    risen = trials.mean > target
    lost = trials.lost_score
    spoiled = 0 if lost is None else int(np.count_nonzero(risen & lost))

    ends_contracted = (trials.final <= h_min) & ~(trials.final_dominance < (d_max or 0))
    return TrialEvidence(
        restored=int(np.count_nonzero(risen)) - spoiled,
        displaced=int(np.count_nonzero(trials.largest_move > delta)),
        level=float(level),
        bar=float(bar.mean()),
        noise=float(noise.mean()),
        mean_entropy=float(trials.mean.mean()),
        final_entropy=float(trials.final.mean()),
        relapsed=int(
            np.count_nonzero(ends_contracted & (trials.peak > target) & (trials.final <= target))
        ),
        swapped=int(np.count_nonzero(ends_contracted & (trials.final_top_changed == 1))),
        short=trials.short,
        lost_score=None if lost is None else int(np.count_nonzero(lost)),
        spoiled=spoiled,
    )


def steps_to_recover(
    measurement: Measurement, arm: Arm, h_min: float, limits: Thresholds
) -> Floats:
    """For each trial that recovered, the first of its steps to pass the rule's test, from 1.

    >>> trials = [Trial(1, "fix", Trajectory.from_metrics(h)) for h in ([1, 1.2, 3], [1, 1, 1])]
    >>> measured = measure(Run(Trajectory.from_metrics([3, 1]), trials))
    >>> steps_to_recover(measured, measured.arms[0], 1.5, Thresholds()).tolist()
    [3.0]
    """
    branch, window = arm.branch_step, limits.window
    at_branch = float(measurement.trajectory.entropy[branch])
    if limits.rule == "displacement":
        passed = np.abs(np.diff(arm.entropy[:, :window], axis=1, prepend=at_branch)) > limits.delta
        return np.asarray(passed.argmax(axis=1)[passed.any(axis=1)] + 1.0)
    trials, controls = _window(arm, window, at_branch), None
    for each in measurement.arms:
        if (each.branch_step, each.intervention) == (branch, CONTROL):
            controls = _window(each, window, at_branch).mean
    level, bar, _ = _target(measurement, branch, trials.error, controls, h_min, limits.delta)
    recovered = trials.mean > level + bar
    if trials.lost_score is not None:
        recovered &= ~trials.lost_score
    passed = arm.comparable[:, :window] > (level + bar)[:, None]
    return np.asarray(passed.argmax(axis=1)[recovered] + 1.0)


@dataclass(frozen=True, eq=False)
class _Spans:
    """A column for each of the longer `windows`, then one for each trial's last W steps."""

    windows: Ints
    mean: Floats
    error: Floats
    largest_move: Floats
    kept_score: Bools


@lru_cache(maxsize=64)
def _spans(arm: Arm, window: int, longest: int, reference: float) -> _Spans:
    windows = np.unique(np.geomspace(window + 1, longest, LONGER_WINDOWS).round().astype(int))
    lengths = np.sum(~np.isnan(arm.comparable), axis=1, keepdims=True)
    stop = np.hstack([np.minimum(windows, lengths), lengths])
    start = np.zeros_like(stop)
    start[:, -1:] = np.where(lengths > window, np.maximum(window, lengths - window), 0)
    rows = np.arange(len(stop))[:, None]

    def total(values: Floats) -> Floats:
        sums = np.nancumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
        return np.asarray(sums[rows, stop] - sums[rows, start])

    moves = np.abs(np.diff(arm.entropy, axis=1, prepend=reference))
    return _Spans(
        windows=windows,
        mean=total(arm.comparable) / (stop - start),
        error=np.sqrt(total(arm.error**2)) / (stop - start),
        largest_move=np.fmax.accumulate(moves, axis=1)[rows, stop - 1],
        kept_score=~arm.scores.lost(start, stop) if arm.scores else np.full(stop.shape, True),
    )


def _beyond(
    measurement: Measurement,
    arm: Arm,
    control: Arm | None,
    h_min: float,
    delta: float,
    window: int,
    rule: Rule,
    longest: int,
) -> Beyond:
    at_branch = float(measurement.trajectory.entropy[arm.branch_step])
    spans = _spans(arm, window, longest, at_branch)
    if rule == "displacement":
        recovered = spans.largest_move > delta
    else:
        controls = None if control is None else _spans(control, window, longest, at_branch).mean
        level, bar, _ = _target(measurement, arm.branch_step, spans.error, controls, h_min, delta)
        recovered = (spans.mean > level + bar) & spans.kept_score
    rates = recovered.mean(axis=0)
    return Beyond(spans.windows, rates[:-1], float(rates[-1]))


Doubt = Literal[
    "few trials", "early branch", "noisy", "untried", "old trials", "no trial count", "later steps"
]

# Trials whose noise is above this share of the entropy lost could miss a real recovery
# (docs/method.md, Verdicts).
FIRM_NOISE_SHARE = 0.2


@dataclass(frozen=True)
class Certainty:
    """`bound` is the one-sided bound, at level 1 - `alpha`, on `deciding`'s recovery rate.

    Where the trials' "later steps" contradict the verdict, `window` is the W that changes it most
    plainly. It is None if they turn too near their end for any window's mean to show it.
    """

    doubts: tuple[Doubt, ...]
    deciding: Recovery | None = None
    bound: float | None = None
    alpha: float = binomial.ALPHA
    window: int | None = None

    @property
    def firm(self) -> bool:
        return not self.doubts


def of_collapse(
    arms: Sequence[Recovery],
    epsilon: float,
    *,
    branch_contracted: bool,
    entropy_lost: float,
    untried: bool,
) -> Certainty:
    """Every admissible intervention must be shown to fail, so the highest upper bound decides.

    The paper's 3 of 20 allows a true rate of 34%:

    >>> arms = [Recovery(1, "fix", trials=20, recovered=3)]
    >>> sure = of_collapse(arms, 0.2, branch_contracted=True, entropy_lost=2, untried=False)
    >>> sure.doubts, round(sure.bound, 2)
    (('few trials',), 0.34)
    """
    deciding = max(arms, key=lambda arm: arm.upper_bound)
    bound = deciding.upper_bound
    contradicted, window = _later_steps(arms, epsilon, recovers=False)
    checks: dict[Doubt, bool] = {
        "few trials": bound > epsilon,
        "early branch": not branch_contracted,
        "noisy": any(
            arm.evidence and arm.evidence.noise >= FIRM_NOISE_SHARE * entropy_lost for arm in arms
        ),
        "untried": untried,
        "later steps": contradicted,
    }
    return Certainty(_holding(checks), deciding, bound, window=window)


def of_recovery(arms: Sequence[Recovery], epsilon: float, *, old: bool) -> Certainty:
    """The best of several arms looks better than it is, so they share the 5% (Bonferroni).

    >>> arms = [Recovery(1, "fix", 10, 10), Recovery(1, "control", 10, 0)]
    >>> round(of_recovery(arms, 0.2, old=False).bound, 3)  # 0.025^(1/10)
    0.692
    """
    best, alpha = arms[0], binomial.ALPHA / len(arms)
    bound = best.lower_bound(alpha)
    contradicted, window = _later_steps(arms, epsilon, recovers=True)
    checks: dict[Doubt, bool] = {
        "few trials": bound <= epsilon,
        "old trials": old,
        "later steps": contradicted,
    }
    return Certainty(_holding(checks), best, bound, alpha, window)


def _holding(checks: dict[Doubt, bool]) -> tuple[Doubt, ...]:
    return tuple(doubt for doubt, holds in checks.items() if holds)


def _later_steps(
    arms: Sequence[Recovery], epsilon: float, *, recovers: bool
) -> tuple[bool, int | None]:
    """Whether the steps beyond W give the other verdict, and the window that would."""
    later = [arm.beyond() for arm in arms if arm.beyond]
    if not later:
        return False, None
    # No window changes an outcome that was judged elsewhere.
    given = max((arm.rate for arm in arms if not arm.beyond), default=0.0)
    best = np.max([each.rates for each in later], axis=0, initial=given)
    plainest = best.argmin() if recovers else best.argmax()
    if (best[plainest] > epsilon) != recovers:
        return True, int(later[0].windows[plainest])
    return (max(given, *(each.at_end for each in later)) > epsilon) != recovers, None
