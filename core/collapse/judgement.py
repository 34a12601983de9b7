"""Judging: the one place where a verdict is decided. Cheap enough for every slider move."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from operator import or_
from typing import Literal, get_args

import numpy as np

from collapsescope.core.series import (
    SHORT_RUN,
    Bools,
    Floats,
    Ints,
    latest,
    median,
    sustained_steps,
)

from .certainty import Certainty, certainty_of_collapse, certainty_of_recovery
from .critical_stress import CriticalStress, estimate_critical_stress
from .limits import Limits, Sign, Thresholds, is_contracted, limits_in_force, limits_passed
from .measurement import Measurement
from .recovery import Recovery, judge_trials
from .reference import WARNING_FALL
from .signal import H_MIN_SHARE
from .trajectory import CONTROL


class Verdict(IntEnum):
    """In order of severity."""

    HEALTHY = 0
    WARNING = 1
    RECOVERABLE = 2
    UNTESTED = 3
    COLLAPSED = 4

    def __str__(self) -> str:
        return self.name.lower()


Course = Literal["steady", "learning", "spent", "stalled", "broken"]
Action = Literal["continue", "watch", "test", "fix", "roll_back", "stop"]

# From the mildest to the most severe.
COURSES: tuple[Course, ...] = ("steady", "learning", "spent", "stalled", "broken")
ACTIONS: tuple[Action, ...] = ("continue", "watch", "test", "fix", "roll_back", "stop")

# Diversity has held, or come back, while under this share of it is gone.
HELD_SHARE = 0.2

_BY_COURSE: dict[Course, Action] = {
    "steady": "continue",
    "learning": "continue",
    "spent": "test",
    "stalled": "test",
    "broken": "roll_back",
}
_BY_VERDICT: dict[Verdict, Action] = {
    Verdict.HEALTHY: "continue",
    Verdict.WARNING: "watch",
    Verdict.UNTESTED: "test",
    Verdict.RECOVERABLE: "fix",
    Verdict.COLLAPSED: "stop",
}


def recent_entropy(measurement: Measurement) -> float:
    """The level at which the run ends, in nats: a median, unless it is counted or very short.

    >>> recent_entropy(measure(Trajectory.from_metrics([4, 4, 4, 4, 4, 2, 2, 9])))
    2.0
    """
    steps, trajectory = measurement.judged, measurement.deseasonalised
    if trajectory.samples is not None or len(steps) < SHORT_RUN:
        return float(measurement.signal.entropy[-1])
    return median(trajectory.entropy[steps[-sustained_steps(len(steps)) :]])


def course_of(measurement: Measurement, *, narrowed: bool) -> Course | None:
    """None without a score, unless the log has turned to NaN.

    Whether a run has stalled is left to findings, which know its kind and its other signals.

    >>> log = Trajectory.from_metrics([4, 3, 2, 1, 1, 1]).scored([1, 2, 3, 4, 5, 6])
    >>> course_of(measure(log), narrowed=True)
    'learning'
    """
    if measurement.broke is not None:
        return "broken"
    if measurement.trend is None:
        return None
    improves = measurement.trend.direction > 0
    if not measurement.has_entropy:
        return "learning" if improves else "steady"
    if not narrowed:
        return "steady"
    return "learning" if improves else "spent"


def action_for(verdict: Verdict, course: Course | None) -> Action:
    """What the trials have shown comes first, then the course, then the verdict.

    >>> action_for(Verdict.UNTESTED, "learning"), action_for(Verdict.UNTESTED, None)
    ('continue', 'test')
    """
    if course is None or verdict in (Verdict.RECOVERABLE, Verdict.COLLAPSED):
        return _BY_VERDICT[verdict]
    return _BY_COURSE[course]


def reaches(verdict: Verdict | None, course: str | None, levels: Iterable[str]) -> bool:
    """Whether a run is as bad as any of these verdicts or courses, or worse.

    >>> reaches(Verdict.WARNING, "broken", ["collapsed", "spent"])
    True
    """
    return any(
        course in COURSES[COURSES.index(level) :]
        if level in COURSES
        else verdict is not None and verdict >= Verdict[level.upper()]
        for level in levels
    )


@dataclass(frozen=True, eq=False)
class TrialsInForce:
    """Per step: the branch step whose trials decide it (or -1), and whether a collapse stands."""

    branch: Ints
    collapsed: Bools


def follow_trials(contracted: Bools, rates: Floats, epsilon: float, window: int) -> TrialsInForce:
    """Which trials apply at each step. `rates` has the best P_rec at branch steps, else NaN.

    Each rule asks which of two events came last, so no loop over the steps is needed. The same
    rules are written as a loop in tests/core/collapse/test_trials_in_force.py.

    Trials fail at step 1; two steps in a row out of contraction end the collapse:

    >>> rates = np.array([np.nan, 0, np.nan, np.nan, np.nan])
    >>> follow_trials(np.array([False, True, False, False, True]), rates, 0.2, 2).collapsed.tolist()
    [False, True, True, False, False]
    """
    if np.isnan(rates).all():
        return TrialsInForce(np.full(len(rates), -1), np.zeros(len(rates), dtype=bool))
    step = np.arange(len(contracted))
    failed, passed = rates <= epsilon, rates > epsilon
    last_contraction, last_pass = latest(contracted), latest(passed)
    # The run is clear once `window` steps in a row have not been contracted.
    last_clear = latest(step - last_contraction >= window)

    # The newest trials count, except passes from a step that was not contracted: that a healthy
    # system could be steered says nothing about a contracted one.
    branch = latest(failed | (passed & contracted))
    # From a contracted step they hold until the run is clear; from any other, for `window` steps.
    current = np.where(contracted[branch], last_clear < branch, step - branch <= window)
    # Failures that declared a collapse are spent once a later pass has rescinded it.
    spent = failed[branch] & (last_pass > branch) & (last_contraction[last_pass] >= branch)
    applies = (branch >= 0) & current & ~spent

    # A declaration stands until trials pass, from any step, or the run is clear.
    last_declaration = latest(contracted & applies & failed[branch])
    collapsed = last_declaration > np.maximum(last_pass, last_clear)
    return TrialsInForce(np.where(applies | collapsed, branch, -1), collapsed)


NOT_JUDGED = -1


@dataclass(frozen=True, eq=False)
class Judgement:
    """A run's verdict, its reasons and its history. Steps are positions in the trajectory.

    verdict: the last judged step's.
    verdicts: a Verdict's value for every step; -1 where it was not judged.
    thresholds: as they were given, None included.
    h_min, d_max, critical_stress: the values in force; None without dominance, or without a T_c.
    stress_estimate: T_c as the trials place it, or why they do not.
    low_entropy, high_dominance: whether H <= H_min, and D >= D_max, hold at the last step.
    warned_at, contracted_at: the first step that was not healthy, and the first contracted.
    declared_at: where the collapse that still stands was declared.
    rescinded_at: each step at which a collapse ended.
    recoveries: every intervention at every branch step.
    recovery_rates: the best admissible P_rec at each step; NaN where no trials branch.
    tested_at: the branch step whose trials apply at the last step.
    arms: the admissible interventions there, best first.
    certainty: the deciding bound and any doubts; None unless the verdict rests on trials.
    signs: each reason to warn that holds at the last step, the most severe first.
    form_lost: the aspects of form that are past a limit there, the most lost first.
    contracted: whether the last step is. A collapse can outlast its contraction.
    since: the step from which the verdict has been what it is.
    last_safe_step: the last step before any warning; None if none warned, or the first did.
    exploded: whether entropy is far above the baseline's, and has stayed so.
    defaults: which of "h_min" and "d_max" are at their default.
    course: "steady", "learning", "spent" or "broken"; None without a score, but for NaN.
    action: "continue", "watch", "test", "fix", "roll_back" or "stop".
    broke_at: the first step of the break that the run is still in.
    best_step: the step with the best sustained score, before any break; None if it is flat.
    entropy_spent: the share of the reference's entropy that is gone; None if it can be negative.
    recent_entropy: the level at which the run ends, in nats.
    variety_lost: the share of the reference's effective states that is gone.
    held: whether diversity ends about where the reference is, or above.
    limits: those in force, the relative ones as entropies too.
    """

    verdict: Verdict
    verdicts: Ints
    thresholds: Thresholds
    h_min: float
    d_max: float | None
    critical_stress: float | None
    stress_estimate: CriticalStress
    low_entropy: bool
    high_dominance: bool | None
    warned_at: int | None
    contracted_at: int | None
    declared_at: int | None
    rescinded_at: tuple[int, ...]
    recoveries: tuple[Recovery, ...]
    recovery_rates: Floats
    tested_at: int | None
    arms: tuple[Recovery, ...]
    certainty: Certainty | None
    signs: tuple[Sign, ...]
    form_lost: tuple[str, ...]
    contracted: bool
    since: int
    last_safe_step: int | None
    exploded: bool
    defaults: tuple[str, ...]
    course: Course | None
    action: Action
    broke_at: int | None
    best_step: int | None
    entropy_spent: float | None
    recent_entropy: float
    variety_lost: float
    held: bool
    limits: Limits

    def __repr__(self) -> str:
        sure = {True: " (firm)", False: " (provisional)", None: ""}[self.firm]
        d_max = "None" if self.d_max is None else f"{self.d_max:.3g}"
        course = f", {self.course}" if self.course else ""
        return (
            f"Judgement({self.verdict!s}{sure} since step {self.since}{course}, "
            f"h_min={self.h_min:.3g}, d_max={d_max}, signs={self.signs})"
        )

    @property
    def firm(self) -> bool | None:
        """None unless the verdict rests on trials."""
        return None if self.certainty is None else self.certainty.firm


def judge(measurement: Measurement, thresholds: Thresholds | None = None) -> Judgement:
    """Declare collapse where H <= H_min, D >= D_max and P_rec <= ε all hold (equation 11).

    The paper's own figures, H = 1.97 and D = 0.55 with 3 of 20 trials recovering:

    >>> falling = Trajectory.from_metrics([3.8, 1.97], [0.1, 0.55])
    >>> run = Run(falling, outcomes=[Outcome(1, "fix", trials=20, recovered=3)])
    >>> judge(measure(run), Thresholds(h_min=2, d_max=0.5))
    Judgement(collapsed (provisional) since step 1, h_min=2, d_max=0.5, signs=('low entropy', ...))
    """
    thresholds = thresholds or Thresholds()
    signal, steps, broke = measurement.signal, measurement.judged, measurement.broke
    limits = limits_in_force(measurement, thresholds)
    signs, form_lost = _signs(measurement, thresholds, limits)
    contracted = is_contracted(signs)

    # The trials: which recovered, which apply at each step, and the stress at which they failed.
    recoveries = judge_trials(measurement, thresholds, limits.contraction_level, limits.d_max)
    arms = _admissible(recoveries, thresholds, _contracted_only_beside(measurement, signs))
    rates, trial_counts = _best_rates(measurement, arms)
    in_force = follow_trials(contracted, rates[steps], thresholds.epsilon, thresholds.window)
    stress_estimate = estimate_critical_stress(
        measurement, rates[steps], trial_counts[steps], contracted, thresholds.epsilon
    )
    critical_stress = thresholds.critical_stress or stress_estimate.value
    if critical_stress is not None:
        signs["stress"] = measurement.stressed(critical_stress) & ~signal.entropy_unsure

    # Each step's verdict.
    collapsed, tested = in_force.collapsed, in_force.branch >= 0
    verdicts = np.full(len(rates), NOT_JUDGED)
    verdicts[steps] = Verdict.HEALTHY.value
    verdicts[steps[reduce(or_, signs.values())]] = Verdict.WARNING.value
    verdicts[steps[contracted]] = Verdict.UNTESTED.value
    verdicts[steps[contracted & tested]] = Verdict.RECOVERABLE.value
    verdicts[steps[collapsed]] = Verdict.COLLAPSED.value
    final_signs = {sign for sign, holds in signs.items() if holds[-1]}
    if broke is not None and broke.step > steps[-1]:
        # The log goes on with no entropy to judge, and a broken run is never healthy.
        verdicts[broke.step :] = max(verdicts[steps[-1]], Verdict.WARNING)
        final_signs.add("broken")
    verdict, since, warned_at, last_safe_step = _history(verdicts)

    branch = int(in_force.branch[-1])
    tested_at = int(steps[branch]) if branch >= 0 else None
    deciding_arms = () if tested_at is None else tuple(arms.get(tested_at, ()))
    certainty = _certainty(measurement, thresholds, verdict, deciding_arms, branch, contracted)

    # The course. A passing dip at the end may leave the verdict contracted, but not the course.
    recent, reference = recent_entropy(measurement), measurement.baseline.entropy
    has_share = measurement.has_entropy and reference > 0 and not measurement.trajectory.continuous
    entropy_spent = 1 - recent / reference if has_share else None
    variety_lost = abs(math.expm1(min(recent - reference, 0)))
    may_be_weekend = (
        "one step" in final_signs and measurement.weekend is not None and measurement.weekend[-1]
    )
    narrowed = (
        ((entropy_spent or 0) >= 1 - H_MIN_SHARE and not may_be_weekend)
        or "contracted within prompts" in final_signs
        or (contracted[-1] and min(recent, signal.entropy[-1]) <= limits.contraction_level)
    )
    course, trend = course_of(measurement, narrowed=bool(narrowed)), measurement.trend
    action = action_for(verdict, course)
    if action == "continue" and trend is not None and trend.slipping:
        action = "watch"

    is_default = {
        "h_min": limits.h_min == signal.h_min,
        "d_max": limits.d_max and limits.d_max == signal.d_max,
    }
    return Judgement(
        verdict=verdict,
        verdicts=verdicts,
        thresholds=thresholds,
        h_min=limits.h_min,
        d_max=limits.d_max,
        critical_stress=critical_stress,
        stress_estimate=stress_estimate,
        low_entropy="low entropy" in final_signs,
        high_dominance=None if limits.d_max is None else "high dominance" in final_signs,
        warned_at=warned_at,
        contracted_at=int(steps[contracted.argmax()]) if contracted.any() else None,
        declared_at=since if collapsed[-1] else None,
        rescinded_at=tuple(steps[1:][collapsed[:-1] & ~collapsed[1:]].tolist()),
        recoveries=recoveries,
        recovery_rates=rates,
        tested_at=tested_at,
        arms=deciding_arms,
        certainty=certainty,
        signs=tuple(sign for sign in get_args(Sign) if sign in final_signs),
        form_lost=form_lost,
        contracted=bool(contracted[-1]),
        since=since,
        last_safe_step=last_safe_step,
        exploded="exploded" in final_signs,
        defaults=tuple(name for name, holds in is_default.items() if holds),
        course=course,
        action=action,
        broke_at=broke.step if broke else None,
        best_step=trend.best_step if trend and (broke or not trend.flat) else None,
        entropy_spent=entropy_spent,
        recent_entropy=recent,
        variety_lost=variety_lost,
        held=max(variety_lost, entropy_spent or 0) < HELD_SHARE,
        limits=limits,
    )


def _signs(
    measurement: Measurement, thresholds: Thresholds, limits: Limits
) -> tuple[dict[Sign, Bools], tuple[str, ...]]:
    """Those that need no trials, and the aspects of form that are lost, the most lost first.

    Of the content, the diversity within prompts and each aspect of form, the worst decides.
    """
    signs, steps = limits_passed(measurement, limits), measurement.judged
    relative = Thresholds(warn_loss=thresholds.warn_loss, max_loss=limits.max_loss)

    def passed_by(series: Measurement) -> dict[Sign, Bools]:
        own = limits_passed(series, limits_in_force(series, relative))
        own.pop("exploded", None)
        # A step at which the series was not measured keeps the state of the one before.
        place = np.searchsorted(series.judged, steps, "right") - 1
        return {sign: holds[place] & (place >= 0) for sign, holds in own.items()}

    if measurement.within_prompt is not None:
        within = passed_by(measurement.within_prompt)
        signs["contracted within prompts"] = is_contracted(within)
        signs["narrower within prompts"] = np.any([*within.values()], axis=0)
    falls = {}
    for aspect, series in measurement.form.items():
        # Only the relative limits apply: an opening can triple its 2% and be no loss of range.
        own = passed_by(series)
        narrower = own["under warning level"] | own["most variety lost"]
        signs["narrower in form"] = narrower | signs.get("narrower in form", False)
        contracted = own["most variety lost"] | signs.get("contracted in form", False)
        signs["contracted in form"] = contracted
        if narrower[-1]:
            falls[aspect] = series.signal.fall[-1]
    if measurement.run.repeating is not None:
        signs["repeating"] = measurement.run.repeating[steps]
    if measurement.broke is not None:
        signs["broken"] = steps >= measurement.broke.step
    return signs, tuple(sorted(falls, key=lambda aspect: -falls[aspect]))


def _contracted_only_beside(measurement: Measurement, signs: dict[Sign, Bools]) -> set[int]:
    """Trials are judged on the overall entropy, so at these steps they would show nothing."""
    if not measurement.run.branch_steps:
        return set()
    beside = signs.get("contracted within prompts", False) | signs.get("contracted in form", False)
    overall = (measurement.signal.fall >= WARNING_FALL) | signs["low entropy"]
    return set(measurement.judged[beside & ~overall].tolist())


def _admissible(
    recoveries: tuple[Recovery, ...], thresholds: Thresholds, blind_at: set[int]
) -> dict[int, list[Recovery]]:
    """By branch step. Doing nothing is always possible, so controls that recover always count."""
    arms, named = defaultdict(list), thresholds.interventions
    for arm in recoveries:
        heals = arm.intervention == CONTROL and arm.rate > thresholds.epsilon
        # Trials that ask whether the score survives say nothing of a contraction.
        blind = arm.on_score or (arm.branch_step in blind_at and arm.evidence is not None)
        if (named is None or arm.intervention in named or heals) and not blind:
            arms[arm.branch_step].append(arm)
    return arms


def _best_rates(measurement: Measurement, arms: dict[int, list[Recovery]]) -> tuple[Floats, Floats]:
    """Each step's best P_rec, or NaN, and the number of trials behind it."""
    logged, length = measurement.run.logged_recovery, len(measurement.stress)
    rates = np.full(length, np.nan) if logged is None else logged.copy()
    trials = np.ones(length)
    for step, (best, *_) in arms.items():
        rates[step], trials[step] = best.rate, best.trials
    return rates, trials


def _history(verdicts: Ints) -> tuple[Verdict, int, int | None, int | None]:
    """The last verdict and its first step; the first step to warn, and the one before that."""
    steps = np.flatnonzero(verdicts != NOT_JUDGED)
    codes = verdicts[steps]
    verdict, since = Verdict(codes[-1]), int(steps[latest(codes != codes[-1])[-1] + 1])
    unhealthy = codes != Verdict.HEALTHY.value
    if not unhealthy.any():
        return verdict, since, None, None
    first = int(unhealthy.argmax())
    return verdict, since, int(steps[first]), int(steps[first - 1]) if first else None


def _certainty(
    measurement: Measurement,
    thresholds: Thresholds,
    verdict: Verdict,
    arms: tuple[Recovery, ...],
    branch: int,
    contracted: Bools,
) -> Certainty | None:
    """`branch` is where the `arms` branch off, among the judged steps."""
    if verdict not in (Verdict.COLLAPSED, Verdict.RECOVERABLE):
        return None
    if not arms:
        return Certainty(("no trial count",))
    if verdict is Verdict.RECOVERABLE:
        age = len(contracted) - 1 - branch
        return certainty_of_recovery(arms, thresholds.epsilon, old=age > thresholds.window)
    return certainty_of_collapse(
        arms,
        thresholds.epsilon,
        branch_contracted=bool(contracted[branch]),
        entropy_lost=measurement.entropy_lost(measurement.judged[branch]),
        untried=len(arms) < len(set(thresholds.interventions or ())),
    )
