"""What to do about a verdict, in plain words."""

from collapsescope.app.analysis.shifts import is_sudden_drop
from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict, binomial
from collapsescope.core.collapse.recovery import Certainty
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import rank_fixes, trials_to_settle

from . import course
from .beside import forecast, institutions
from .numerals import percent
from .recovery import fixes

BY_RUNNER = "The command “collapsescope trials” runs them, and stops as soon as it is sure."

# With this many more trials of one fix to run, the rate is as good as at the limit. Our choice.
TOO_MANY = 100


def next_step(result: JudgedRun) -> str:
    judgement = result.judgement
    if told := institutions.next_step(result) or forecast.next_step(result):
        return told
    if told := course.next_step(result, trials_to_run(result)):
        return f"{told} {BY_RUNNER}" if judgement.course == "spent" else told
    match judgement.verdict:
        case Verdict.HEALTHY | Verdict.WARNING if judgement.exploded:
            return "Check whether the run has diverged: outputs this varied are often noise."
        case Verdict.HEALTHY:
            return "Carry on, and check again as the run grows."
        case Verdict.WARNING if is_sudden_drop(result):
            return "Wait for the next few steps, and check that the last was logged properly."
        case Verdict.WARNING if judgement.low_entropy or judgement.high_dominance:
            return f"A limit has been passed: read recent outputs. {checkpoint(result)}"
        case Verdict.WARNING:
            return "Keep a checkpoint, find what is narrowing the outputs, and watch each new step."
        case Verdict.UNTESTED:
            return f"Pause the system, and {trials_to_run(result)}. {BY_RUNNER}"
    assert judgement.certainty is not None
    if judgement.certainty.doubts:
        hold = "Pause the system" if judgement.verdict is Verdict.COLLAPSED else "Prepare the fix"
        return f"{hold}{_to_settle(result, judgement.certainty)}."
    if judgement.verdict is Verdict.COLLAPSED:
        return f"Stop the system. {course.go_back(result)}, or test a stronger intervention."
    return _apply(result)


def _apply(result: JudgedRun) -> str:
    ranking = rank_fixes(result.measurement, result.judgement)
    assert ranking is not None
    working = [fix for fix in ranking.leaders if fix.works] or [
        fix for fix in ranking.fixes if fix.works
    ]
    choices = [ranking.best] if ranking.best else working
    if choices[0].intervention == CONTROL:
        return "It came back by itself in the trials. Watch that the system does too."
    aside = " (the trials cannot tell them apart)" if len(choices) > 1 else ""
    # The verdict names the fix with the highest rate, so another needs its reason.
    if ranking.best and ranking.best.intervention != result.judgement.arms[0].intervention:
        aside = f" ({fixes.why(ranking)})"
    return f"Apply {fixes.names(choices, 'or')}{aside}, and check that diversity stays up."


def branch_step(result: JudgedRun) -> int:
    """A broken run is tested from where it is to go back to."""
    best = result.judgement.best_step
    return best if result.judgement.course == "broken" and best is not None else result.last


def trials_to_run(result: JudgedRun) -> str:
    limits = result.judgement.thresholds
    return (
        f"run {binomial.trials_to_rule_out(limits.epsilon)} trials of each possible fix from "
        f"{result.at(branch_step(result))}, {counted(limits.window, 'step')} each, and as many "
        "that change nothing"
    )


def _to_settle(result: JudgedRun, certainty: Certainty) -> str:
    if remedy := _remedy(result, certainty):
        return f"; to settle it, {remedy}"
    needs, limit = trials_to_settle(result.judgement), result.judgement.thresholds.epsilon
    parts = [f"{counted(n or 0, 'more trial')} of {quote(name, 40)}" for name, n in needs.items()]
    if None not in needs.values() and max(filter(None, needs.values()), default=0) < TOO_MANY:
        rest = ", and more of the rest" if len(parts) > 3 else ""
        return f"; to settle it, run about {' and '.join(parts[:3])}{rest}"
    cost = "no practical number of trials would tell"
    if None not in needs.values():
        cost = f"it would take about {counted(sum(filter(None, needs.values())), 'more trial')}"
    return (
        f". The recovery rate is too close to the limit of {percent(limit)} to settle: {cost}. "
        "Test a stronger intervention instead"
    )


def _remedy(result: JudgedRun, certainty: Certainty) -> str | None:
    """For any doubt but the number of trials."""
    doubts = set(certainty.doubts)
    if "no trial count" in doubts:
        return "supply the trials or their counts (step,trials,recovered)"
    if doubts & {"early branch", "old trials"}:
        return f"repeat the trials from {result.at(result.last)}"
    if "later steps" in doubts:
        if certainty.window is None:
            return "run longer trials, and judge them with a window as long as they are"
        return f"set the window (W) to {certainty.window} steps"
    if "noisy" in doubts:
        return "repeat the trials with more samples a step"
    if "untried" in doubts:
        return "try the remaining admissible interventions"
    return None


def checkpoint(result: JudgedRun) -> str:
    if (best := result.judgement.best_step) is not None:
        verb = "go back to" if result.judgement.action in ("roll_back", "stop") else "keep"
        return f"The checkpoint to {verb} is {result.at(best)}, which has the best sustained score."
    if result.judgement.warned_at is None:
        return "No step has warned, so there is no need to go back."
    if (safe := result.judgement.last_safe_step) is None:
        return "The very first step warned, so this run has no checkpoint to go back to."
    return f"The checkpoint to go back to is {result.at(safe)}, the last before any warning."
