"""A run's course and its score, in the user's own terms."""

from collections.abc import Iterator

from collapsescope.app.errors import counted, printable
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Score, Verdict
from collapsescope.core.collapse.judgement import Action
from collapsescope.core.collapse.score import ScoreTrend

from .numerals import percent, rounded

ACTIONS: dict[Action, str] = {
    "continue": "carry on",
    "watch": "watch",
    "test": "test a fix",
    "fix": "apply the fix",
    "roll_back": "roll back",
    "stop": "stop",
}


def score_name(score: Score) -> str:
    name = printable(score.name)
    return name if len(name) <= 32 else f"…{name[-31:]}"


def headline(result: JudgedRun) -> str | None:
    """What happened and what to do; None where the verdict alone has to say it."""
    judgement, trend = result.judgement, result.measurement.trend
    if judgement.course is None or judgement.action in ("fix", "stop"):
        return None
    if judgement.broke_at is not None:
        return f"Broke at {result.at(judgement.broke_at)}: {_cause(result)}. {go_back(result)}"
    assert trend is not None
    score = f"{score_name(trend.score)} {_motion(trend)}"
    if judgement.course == "learning":
        return f"Still learning: {_spent(result)}, and {score}. Carry on"
    if judgement.course == "spent":
        keep = result.at(trend.best_step)
        return f"Little left to gain: {_spent(result)}, and {score}. Keep {keep}, or test a fix"
    if judgement.exploded:
        return f"Entropy has exploded, though {score}. Read some outputs, then carry on"
    if judgement.verdict is not Verdict.HEALTHY:
        return f"Steady, with a warning: {_spent(result)}, and {score}. Carry on, and watch"
    return (
        f"Steady: {'diversity holds' if judgement.held else _spent(result)}, and {score}. Carry on"
    )


def go_back(result: JudgedRun) -> str:
    step = result.judgement.best_step
    if step is None:
        step = result.judgement.last_safe_step
    return "Go back to an earlier version" if step is None else f"Go back to {result.at(step)}"


def _cause(result: JudgedRun) -> str:
    broke, trend = result.measurement.broke, result.measurement.trend
    if trend is None or broke is None or broke.cause == "not a number":
        return "the log turned to NaN"
    verb = "rose" if trend.score.lower_is_better else "fell"
    best, now = rounded(trend.best, trend.now)
    fell = f"{score_name(trend.score)} {verb} from {best} to {now}"
    return f"{fell} as entropy exploded" if broke.cause == "entropy exploded" else fell


def _motion(trend: ScoreTrend) -> str:
    better, worse = ("falling", "rising") if trend.score.lower_is_better else ("rising", "falling")
    if trend.direction:
        return f"is {better if trend.direction > 0 else worse}"
    return "has levelled off" if trend.gained else "is level"


def _spent(result: JudgedRun) -> str:
    judgement = result.judgement
    if "contracted within prompts" in judgement.signs:
        return "the outputs for one prompt have become alike"
    if judgement.entropy_spent is None:
        return f"{percent(judgement.variety_lost)} of the variety is spent"
    return f"{percent(max(judgement.entropy_spent, 0))} of the entropy is spent"


def score_summary(result: JudgedRun) -> str:
    if (trend := result.measurement.trend) is None:
        return ""
    first, best, now = rounded(trend.first, trend.best, trend.now)
    # The best is a mean over a longer stretch, so the start or the end can lie beyond it.
    sign = -1 if trend.score.lower_is_better else 1
    highest = sign * trend.best >= max(sign * trend.first, sign * trend.now) or best in (first, now)
    peak = f", was best around {result.at(trend.best_step)} at {best}," if highest else ""
    told = f"The score, {score_name(trend.score)}, began at {first}{peak} and is now {now}."
    if trend.overfits and trend.other is not None:
        training, held_out = trend.other.score, trend.score
        if training is result.measurement.run.held_out:
            training, held_out = held_out, training
        told += (
            f" The training score, {score_name(training)}, improves while the held-out one, "
            f"{score_name(held_out)}, worsens: the run may be gaming its reward, or overfitting."
        )
    return told


def how_sure(result: JudgedRun) -> str:
    broke, trend = result.measurement.broke, result.measurement.trend
    if broke is not None and broke.cause == "not a number":
        return f"From {result.at(broke.step)} on, it holds NaN where it had numbers."
    if trend is None:
        return ""
    if broke is not None:
        since = counted(trend.logged_since(broke.step), "logged value")
        return f"The loss is well beyond its noise, and has lasted {since}."
    if result.judgement.course == "steady":
        return ""
    values = counted(trend.logged_since(0), "logged value")
    if trend.direction:
        return f"That trend is beyond noise, and is read from the last third or half of {values}."
    return f"The last third of {values} shows no trend beyond noise; a slow gain could hide in it."


def next_step(result: JudgedRun, trials: str) -> str | None:
    """`trials` says which to run. None where the verdict alone has to say it."""
    judgement = result.judgement
    if judgement.course is None or judgement.action in ("fix", "stop"):
        return None
    if judgement.course == "broken":
        return f"Stop training. {go_back(result)}, and find the cause before going on from there."
    if judgement.course == "spent":
        assert judgement.best_step is not None
        return (
            f"More training buys little. Keep the checkpoint from "
            f"{result.at(judgement.best_step)}; or, to learn whether a fix helps, {trials}."
        )
    if judgement.exploded:
        return "Check whether the run has diverged: outputs this varied are often noise."
    if judgement.course == "learning":
        return "Carry on. Learning spends entropy; check again when the score levels off."
    return "Carry on, and check again as the run grows."


def history(result: JudgedRun) -> Iterator[tuple[int | None, str]]:
    judgement, trend = result.judgement, result.measurement.trend
    yield judgement.best_step, "best sustained score"
    yield judgement.broke_at, "break"
    for start, end in trend.healed[-3:] if trend else ():
        yield start, "an earlier break"
        yield end, "score back"
