"""What to do about a judgement, in the terms of the system that it is of."""

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict, binomial
from collapsescope.core.collapse.certainty import Certainty
from collapsescope.core.collapse.recovery import trial_length
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import rank_fixes, trials_to_settle

from . import fixes, versions
from .checkpoints import branch_step, go_back, on_disk, way_back
from .terms import TERMS, percent
from .verdict import course_decides

MARK_AN_EVENT = "make one change, and mark its date as an event to compare before and after"

# With this many more trials of one fix to run, the rate is as good as at the limit. Our choice.
TOO_MANY_TRIALS = 100


def next_step(run: JudgedRun) -> str:
    judgement = run.judgement
    if judgement.certainty is not None:
        return _after_trials(run, judgement.certainty)
    if judgement.course == "broken":
        stop = "Stop training. " if run.kind == "training" else ""
        return stop + way_back(run)
    if judgement.exploded and judgement.action in ("continue", "watch") and run.kind != "catalogue":
        return "Check whether the run has diverged: outputs this varied are often nonsense."
    if run.kind == "outputs" and judgement.course is None and not run.dropped_suddenly:
        return versions.next_step(run)
    if judgement.action == "continue":
        return _carry_on(run)
    if course_decides(judgement) and judgement.action == "watch":
        return f"{checkpoint(run)} Find what changed, and go back to it if the fall goes on."
    if run.dropped_suddenly and judgement.action == "watch":
        step = TERMS[run.kind].step
        return f"Wait for the next few {step}s, and check that the last was logged properly."
    if run.kind == "catalogue":
        return _change_a_live_system(run)
    if course_decides(judgement):
        kept = run.last if judgement.best_step is None else judgement.best_step
        keep = f"Keep the checkpoint from {run.at(kept)}"
        return f"{keep}; or, to learn whether a fix helps, {trials_to_run(run)}."
    if judgement.verdict is Verdict.UNTESTED:
        return f"Pause the system, and {trials_to_run(run)}."
    terms = TERMS[run.kind]
    if judgement.low_entropy or judgement.high_dominance:
        return f"A limit has been passed: read recent {terms.outputs}. {checkpoint(run)}"
    find = f"find what is narrowing the {terms.outputs}"
    return f"Keep a {terms.saved}, {find}, and watch each new {terms.step}."


def _carry_on(run: JudgedRun) -> str:
    judgement = run.judgement
    if judgement.course is None and not judgement.held and run.standing_loss:
        return f"No limit is passed, but find what changed at {run.at(run.standing_loss.step)}."
    if judgement.course == "learning" and run.kind == "training" and run.has_entropy:
        return "Carry on. Learning uses up diversity; check again when the score levels off."
    return f"Carry on, and check again as the {'log' if run.kind == 'catalogue' else 'run'} grows."


def _change_a_live_system(run: JudgedRun) -> str:
    """It cannot be restarted from a saved step, so an event stands in for trials."""
    event, began = run.events[-1] if run.events else None, run.loss_began
    if event is None or event.step <= began or event.effect is None:
        if run.measurement.baseline.inherited_steps and began == run.measurement.judged[0]:
            return f"The loss came before this log began. Find its cause, then {MARK_AN_EVENT}."
        if run.judgement.signs == ("one step",):
            return f"Find what has been narrowing it. Then {MARK_AN_EVENT}."
        return f"Find what changed around {run.at(began)}. Then {MARK_AN_EVENT}."
    name = quote(event.name, 40)
    if event.effect.direction == "rose":
        return (
            f"Diversity rose after {name}, but not enough. Try a stronger change, and mark it too."
        )
    if event.effect.direction == "fell":
        return f"Diversity fell after {name}: consider undoing it, and mark that as an event too."
    return f"No effect of {name} shows yet. Wait for more steps, or try another change and mark it."


def _after_trials(run: JudgedRun, certainty: Certainty) -> str:
    collapsed = run.judgement.verdict is Verdict.COLLAPSED
    if certainty.doubts:
        hold = "Pause the system" if collapsed else "Prepare the fix"
        return f"{hold}{_to_settle(run, certainty)}."
    if collapsed:
        return f"Stop the system. {go_back(run)}, or test a stronger fix."
    return _apply_the_fix(run)


def _apply_the_fix(run: JudgedRun) -> str:
    ranking = rank_fixes(run.measurement, run.judgement)
    assert ranking is not None
    working = [fix for fix in ranking.leaders if fix.works]
    working = working or [fix for fix in ranking.fixes if fix.works]
    choices = [ranking.best] if ranking.best else working
    if choices[0].intervention == CONTROL:
        return "It came back by itself in the trials. Watch that the system does too."
    aside = " (the trials cannot tell them apart)" if len(choices) > 1 else ""
    # The verdict names the fix with the highest rate, so another needs its reason.
    if ranking.best and ranking.best.intervention != run.judgement.arms[0].intervention:
        aside = f" ({fixes.why(ranking)})"
    return f"Apply {fixes.names(choices, 'or')}{aside}, and check that diversity stays up."


def _to_settle(run: JudgedRun, certainty: Certainty) -> str:
    remedy = _remedy(run, certainty)
    if remedy:
        return f"; to settle it, {remedy}"
    needs = trials_to_settle(run.judgement)
    counts = {name: count for name, count in needs.items() if count is not None}
    if len(counts) < len(needs):
        cost = "no practical number of trials would tell"
    elif max(counts.values(), default=0) >= TOO_MANY_TRIALS:
        cost = f"it would take about {counted(sum(counts.values()), 'more trial')}"
    else:
        parts = [f"{counted(n, 'more trial')} of {quote(name, 40)}" for name, n in counts.items()]
        rest = ", and more of the rest" if len(parts) > 3 else ""
        return f"; to settle it, run about {' and '.join(parts[:3])}{rest}"
    limit = percent(run.judgement.thresholds.epsilon)
    return (
        f". The recovery rate is too close to the limit of {limit} to settle: {cost}. "
        "Test a stronger fix instead"
    )


def _remedy(run: JudgedRun, certainty: Certainty) -> str | None:
    """For any doubt but the number of trials."""
    doubts = set(certainty.doubts)
    if "no trial count" in doubts:
        return "supply the trials, or how many were run and how many came back"
    if doubts & {"early branch", "old trials"}:
        return f"repeat the trials from {run.at(run.last)}"
    if "later steps" in doubts:
        if certainty.window is None:
            return "run longer trials, and judge them with a window as long as they are"
        return f"judge the trials over a window of {certainty.window} steps"
    if "noisy" in doubts:
        return "repeat the trials with more samples a step"
    if "untried" in doubts:
        return "try the rest of the allowed fixes"
    return None


def trials_to_run(run: JudgedRun) -> str:
    limits, start = run.judgement.thresholds, branch_step(run)
    steps = counted(trial_length(run.measurement, start, limits.window), "step")
    return (
        f"run {binomial.trials_to_rule_out(limits.epsilon)} trials of each possible fix from "
        f"{run.at(start)}, {steps} each, and as many "
        "that change nothing"
    )


def checkpoint(run: JudgedRun) -> str:
    judgement, saved = run.judgement, TERMS[run.kind].saved
    which = f"The {saved} to go back to is"
    if judgement.best_step is not None and judgement.action not in ("roll_back", "stop"):
        which = f"The {saved} to keep is"
    if run.kind == "catalogue":
        which += " that of"
    if judgement.best_step is not None:
        best = f"{run.at(judgement.best_step)}, which has the best sustained score"
        return f"{which} {best}.{on_disk(run)}"
    if run.measurement.trend is not None:
        return f"The score is level within its noise, so no {saved} is better than the latest."
    if judgement.warned_at is None:
        return f"No {TERMS[run.kind].step} has warned, so there is no need to go back."
    if judgement.last_safe_step is None:
        return f"The very first step warned, so there is no {saved} to go back to."
    return f"{which} {run.at(judgement.last_safe_step)}, the last before any warning.{on_disk(run)}"
