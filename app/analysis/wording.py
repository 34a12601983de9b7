"""The verdict in plain words: written once, for the page, the report and the command."""

from dataclasses import dataclass
from typing import Literal

from collapsescope.app.errors import counted, quote
from collapsescope.core.collapse import Judgement, Verdict, binomial
from collapsescope.core.collapse.certainty import Certainty, Doubt
from collapsescope.core.collapse.trajectory import CONTROL

from .cautions import has_exploded
from .numerals import percent, states_worth, told_apart
from .pipeline import Result

MEANINGS = {
    Verdict.HEALTHY: "No sign of collapse.",
    Verdict.WARNING: "Diversity is being lost.",
    Verdict.RECOVERABLE: "Contracted, and an intervention brings it back.",
    Verdict.UNTESTED: "Contracted. Whether it can recover has not been tested.",
    Verdict.COLLAPSED: "No intervention tried brings it back.",
}

SHAPES = {
    Verdict.HEALTHY: "●",
    Verdict.WARNING: "▲",
    Verdict.RECOVERABLE: "◆",
    Verdict.UNTESTED: "▼",
    Verdict.COLLAPSED: "■",
}


def sureness(firm: bool | None) -> str:
    return {True: "firm", False: "provisional", None: ""}[firm]


def badge(judgement: Judgement) -> str:
    """The verdict for a table: a shape and a word, and how sure it is."""
    return f"{SHAPES[judgement.verdict]} {judgement.verdict!s} {sureness(judgement.firm)}".strip()


def headline(result: Result) -> str:
    judgement = result.judgement
    match judgement.verdict:
        case Verdict.HEALTHY if has_exploded(result):
            return "No collapse, but diversity has exploded"
        case Verdict.HEALTHY:
            return "Healthy: no sign of collapse"
        case Verdict.WARNING:
            return f"Warning since {result.at(result.since)}: diversity is being lost"
        case Verdict.UNTESTED:
            return f"Contracted since {result.at(result.since)}: recovery untested"
        case Verdict.RECOVERABLE:
            return f"Contracted, but recoverable ({sureness(judgement.firm)})"
    return f"Collapsed at {result.at(result.since)} ({sureness(judgement.firm)})"


def summary(result: Result) -> str:
    """What happened, and what the trials showed."""
    return " ".join(filter(None, [_diversity(result), _reason(result), _trials(result)]))


def _diversity(result: Result) -> str:
    signal, counts = result.measurement.signal, result.measurement.trajectory.counts
    before, now = (
        states_worth(result.measurement.baseline.entropy),
        states_worth(signal.entropy[-1]),
    )
    course = f"held at {now}" if before == now else f"went from {before} to {now}"
    sentence = f"Diversity {course} effective state{'s' * (now != '1')}"
    if signal.dominance is None:
        return f"{sentence}."
    top = "the commonest"
    if counts is not None and signal.smoothing == 1:
        top += f", {quote(result.states[counts.top_states[result.last]], 40)},"
    return f"{sentence}; {top} holds {percent(signal.dominance[-1])}."


def _reason(result: Result) -> str:
    judgement = result.judgement
    contracted = judgement.low_entropy and judgement.high_dominance is not False
    if judgement.verdict is Verdict.COLLAPSED and not contracted:
        return (
            "The last step is not contracted, but a collapse stands until that has lasted "
            f"{counted(judgement.thresholds.window, 'step')}."
        )
    if judgement.verdict is Verdict.HEALTHY and judgement.warned_at is not None:
        worst = "contracted" if judgement.contracted_at is not None else "warned"
        when = judgement.contracted_at if worst == "contracted" else judgement.warned_at
        return f"It {worst} at {result.at(when or 0)}, and came back."
    if judgement.verdict is not Verdict.WARNING:
        return ""
    if judgement.low_entropy:
        return "Diversity is under its limit, though no one state has taken over."
    if judgement.high_dominance:
        return "One state is over its limit, though diversity is still above its own."
    if result.measurement.signal.under_warning_level[-1]:
        return "More than half of the baseline's effective states are gone."
    if (repeating := result.measurement.run.repeating) is not None and repeating[result.last]:
        return "Outputs have begun to repeat: over a quarter of the distinct ones are gone."
    return "Diversity is falling, and stress has reached its critical level."


def _trials(result: Result) -> str:
    judgement = result.judgement
    if judgement.verdict is Verdict.UNTESTED:
        if judgement.recoveries:
            return "The trials so far do not speak for this contraction."
        return "Whether it can be brought back has not been tested."
    if judgement.certainty is None or judgement.tested_at is None:
        latest = [each for each in judgement.recoveries if each.branch_step >= result.since]
        if judgement.verdict is not Verdict.WARNING or not latest:
            return ""
        best = max(latest, key=lambda each: (each.branch_step, each.rate))
        return (
            f"Trials decide nothing before a contraction; at best, {best.recovered} of "
            f"{best.trials} came back, with {quote(best.intervention, 40)}."
        )
    when = result.at(judgement.tested_at)
    if not judgement.arms:
        return (
            f"The recovery rate logged at {when} is "
            f"{percent(judgement.recovery_rates[judgement.tested_at])}."
        )
    best, *others = judgement.arms
    among = f", the best of {len(judgement.arms)} tried," if others else ","
    how = "Left alone" if best.intervention == CONTROL else f"With {quote(best.intervention, 40)}"
    return (
        f"{how}{among} {best.recovered} of {counted(best.trials, 'trial')} from {when} came back."
    )


def how_sure(result: Result) -> str:
    """The bound that decides, and every reason why the verdict is only provisional."""
    certainty = result.judgement.certainty
    if certainty is None:
        return ""
    reasons = [_doubt(result, doubt) for doubt in certainty.doubts if doubt != "few trials"]
    return " ".join(filter(None, [_bound(result, certainty), *reasons]))


def _bound(result: Result, certainty: Certainty) -> str:
    if certainty.bound is None or certainty.deciding is None:
        return ""
    collapsed = result.judgement.verdict is Verdict.COLLAPSED
    whose = "the true recovery rate"
    if certainty.deciding is not result.judgement.arms[0]:
        whose += f" of {quote(certainty.deciding.intervention, 40)}"
    bound = f"{certainty.bound:.1%}"
    if "few trials" in certainty.doubts:
        extreme = "high" if collapsed else "low"
        return f"Too few trials to be sure: {whose} could be as {extreme} as {bound}."
    return f"With 95% confidence, {whose} is at {'most' if collapsed else 'least'} {bound}."


def _doubt(result: Result, doubt: Doubt) -> str:
    window = counted(result.judgement.thresholds.window, "step")
    return {
        "early branch": "The trials branched off before the system had contracted.",
        "noisy": "The trials are too noisy to show a modest recovery.",
        "untried": "Not every admissible intervention was tried at that step.",
        "old trials": f"The trials are more than {window} old.",
        "no trial count": "A logged rate does not say how many trials it rests on.",
    }[doubt]


def next_step(result: Result) -> str:
    judgement = result.judgement
    match judgement.verdict:
        case Verdict.HEALTHY if has_exploded(result):
            return "Check whether the run has diverged: outputs this varied are often noise."
        case Verdict.HEALTHY:
            return "Carry on, and check again as the run grows."
        case Verdict.WARNING if judgement.low_entropy or judgement.high_dominance:
            return f"A limit has been passed: read recent outputs. {checkpoint(result)}"
        case Verdict.WARNING:
            return "Keep a checkpoint, find what is narrowing the outputs, and watch each new step."
        case Verdict.UNTESTED:
            return f"Pause the system, and {trials_to_run(result)}."
    assert judgement.certainty is not None
    if judgement.certainty.doubts:
        hold = "Pause the system" if judgement.verdict is Verdict.COLLAPSED else "Prepare the fix"
        return f"{hold}; to settle it, {_to_settle(result, judgement.certainty)}."
    if judgement.verdict is Verdict.COLLAPSED:
        safe = last_safe_step(result)
        back = "an earlier version" if safe is None else f"{result.at(safe)}"
        return f"Stop the system. Go back to {back}, or test a stronger intervention."
    if judgement.arms[0].intervention == CONTROL:
        return "It came back by itself in the trials. Watch that the system does too."
    return f"Apply {quote(judgement.arms[0].intervention, 40)}, and check that diversity stays up."


def trials_to_run(result: Result) -> str:
    limits = result.judgement.thresholds
    return (
        f"run {binomial.trials_to_rule_out(limits.epsilon)} trials of each possible fix from "
        f"{result.at(result.last)}, {counted(limits.window, 'step')} each, and as many that change "
        "nothing"
    )


def _to_settle(result: Result, certainty: Certainty) -> str:
    judgement, doubts = result.judgement, set(certainty.doubts)
    if "no trial count" in doubts:
        return "supply the trials or their counts (step,trials,recovered)"
    if doubts & {"early branch", "old trials"}:
        return f"repeat the trials from {result.at(result.last)}"
    if "noisy" in doubts:
        return "repeat the trials with more samples a step"
    if "untried" in doubts:
        return "try the remaining admissible interventions"
    epsilon = judgement.thresholds.epsilon
    arms = judgement.arms[:1]
    if judgement.verdict is Verdict.COLLAPSED:
        arms = tuple(
            arm
            for arm in judgement.arms
            if binomial.upper_bound(arm.recovered, arm.trials) > epsilon
        )
    needs = [
        binomial.extra_trials(arm.recovered, arm.trials, epsilon, certainty.alpha) for arm in arms
    ]
    if None in needs:
        return (
            "test a stronger intervention, as this rate is too near the limit for more trials to "
            "tell"
        )
    parts = [
        f"{counted(extra or 0, 'more trial')} of {quote(arm.intervention, 40)}"
        for arm, extra in zip(arms, needs, strict=True)
    ]
    return "run about " + " and ".join(parts[:3]) + (", and more of the rest" * (len(parts) > 3))


def last_safe_step(result: Result) -> int | None:
    """The last step before any warning: the checkpoint to go back to."""
    judged, warned = result.measurement.judged, result.judgement.warned_at
    earlier = judged[judged < (warned or 0)]
    return int(earlier[-1]) if len(earlier) else None


def history(result: Result) -> list[tuple[int, str]]:
    """The run's turning points, in order of step."""
    judgement = result.judgement
    events = [
        (judgement.warned_at, "first warning"),
        (judgement.contracted_at, "first contraction"),
        *((step, "collapse rescinded") for step in judgement.rescinded_at[-5:]),
        (judgement.declared_at, "collapse declared"),
    ]
    return sorted(((step, what) for step, what in events if step is not None), key=lambda e: e[0])


@dataclass(frozen=True)
class Condition:
    """One of the three conditions of collapse. `comparison` is its value against its threshold."""

    name: str
    comparison: str
    status: Literal["met", "not met", "unknown"]


def conditions(result: Result) -> list[Condition]:
    judgement, signal = result.judgement, result.measurement.signal

    def condition(name: str, value: float, sign: str, limit: float, met: bool) -> Condition:
        holds = value <= limit if sign == "≤" else value >= limit
        shown = told_apart(value, limit)
        relation = sign if holds else {"≤": ">", "≥": "<"}[sign]
        # A step too small to tell keeps the state of the one before.
        aside = "" if holds == met else " (sample too small)"
        return Condition(
            name, f"{shown[0]} {relation} {shown[1]}{aside}", "met" if met else "not met"
        )

    low, taken, stuck = "Diversity too low (H)", "One state dominates (D)", "Fixes fail (P_rec)"
    found = [
        condition(low, signal.entropy[-1], "≤", judgement.h_min, judgement.low_entropy),
        Condition(taken, "not in the file", "unknown"),
        Condition(stuck, "no trials apply" if judgement.recoveries else "no trials", "unknown"),
    ]
    if signal.dominance is not None and judgement.d_max is not None:
        met = bool(judgement.high_dominance)
        found[1] = condition(taken, signal.dominance[-1], "≥", judgement.d_max, met)
    if judgement.tested_at is not None:
        rate, epsilon = judgement.recovery_rates[judgement.tested_at], judgement.thresholds.epsilon
        found[2] = condition(stuck, rate, "≤", epsilon, rate <= epsilon)
    return found


def critical_stress(result: Result) -> str:
    judgement = result.judgement
    estimate = judgement.stress_estimate
    if judgement.thresholds.critical_stress is not None:
        return f"T_c is set by hand to {judgement.thresholds.critical_stress:.2f} nats."
    if estimate.value is None:
        return (
            "T_c cannot be estimated: "
            + {
                "no trials": "that takes trials from several steps, up to the first contraction.",
                "none failed": (
                    "the trials recovered at every branch step up to the first contraction."
                ),
                "none passed": (
                    "the trials failed at every branch step; it takes an earlier one that passes."
                ),
                "not separated": (
                    "the failing trials did not follow higher stress than the passing ones."
                ),
                "within noise": "the stress before the failing trials is within sampling noise.",
            }[estimate.obstacle or "no trials"]
        )
    lower = (
        ""
        if estimate.lower is None
        else f"; the trials place it between {estimate.lower:.2f} and that"
    )
    return f"T_c is estimated at {estimate.value:.2f} nats{lower}."


def lead_time(result: Result) -> str:
    """How long before the first contraction stress reached T_c, with entropy falling."""
    judgement, measurement = result.judgement, result.measurement
    if judgement.critical_stress is None or judgement.contracted_at is None:
        return ""
    steps = measurement.judged[measurement.judged <= judgement.contracted_at]
    reached = (measurement.stress[steps] >= judgement.critical_stress) & (
        measurement.entropy_change[steps] < 0
    )
    if not reached[:-1].any():
        return "It gave no warning before the first contraction."
    first = int(reached.argmax())
    lead = (
        f"Stress reached it at {result.at(int(steps[first]))}, "
        f"{counted(len(steps) - 1 - first, 'step')} before the first contraction."
    )
    if judgement.thresholds.critical_stress is not None:
        return lead
    return (
        f"{lead} That lead is in-sample: T_c was fitted on this same run, so expect less on "
        "another."
    )


def checkpoint(result: Result) -> str:
    if result.judgement.warned_at is None:
        return "No step has warned, so there is no need to go back."
    if (safe := last_safe_step(result)) is None:
        return "The very first step warned, so this run has no checkpoint to go back to."
    return f"The checkpoint to go back to is {result.at(safe)}, the last before any warning."
