"""A run whose score is no better than at its start."""

from collections.abc import Iterator

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.terms import rounded
from collapsescope.app.wording.verdict import score_name

from . import trainer_log
from .finding import Advice, Check, Finding

# With fewer steps, or fewer values, no gain can be expected to show.
MIN_STEPS, MIN_VALUES = 50, 20
# Sound runs are often level until here (econ-train_v3_reward), so a shorter one has not stalled.
STEPS_TO_STALL = 100


def applies(run: JudgedRun) -> bool:
    """Outputs that come with a score need not be meant to improve."""
    return trainer_log.from_trainer(run) and run.measurement.trajectory.counts is None


def _steps_taken(run: JudgedRun) -> float:
    """A log may skip steps, and a clock may count epochs."""
    return max(run.source.axis[-1] - run.source.axis[0] + 1, len(run.source.axis))


def missing(run: JudgedRun) -> str | None:
    trend = run.measurement.trend
    if trend is None:
        return "a score, such as a reward"
    if trend.learned or trend.at_top:
        return None
    values = max(score.logged_since(0) for score in (trend, trend.other) if score)
    if values < MIN_VALUES or _steps_taken(run) < MIN_STEPS:
        return f"a longer run: {MIN_STEPS} steps, with {MIN_VALUES} values of the score"
    return None


def find(run: JudgedRun) -> Iterator[Finding]:
    trend = run.measurement.trend
    assert trend is not None
    if trend.learned or trend.at_top or run.measurement.broke:
        return
    name, steps = score_name(trend.score), len(run.source.steps)
    first, now = rounded(trend.first, trend.now)
    doubt = "A gain too slow to show yet would look the same."
    evidence = f"That rests on {counted(steps, 'logged step')}. {doubt}"
    text = (
        f"In {counted(steps, 'logged step')}, {name} has not improved beyond its noise: it began "
        f"at {first} and is now {now}. {doubt}"
    )
    advice = Advice(
        "test",
        f"Stalled: {name} is no better than at its start. Test a fix",
        "More of the same is unlikely to help. Check that better outputs earn a better score, and "
        "try another learning rate. If the run was resumed at its best, it has simply finished.",
        stalls=True,
        evidence=evidence,
    )
    if _steps_taken(run) < STEPS_TO_STALL:
        advice = Advice(
            "watch",
            f"No gain yet: {name} is no better than at its start, but it is too early to tell",
            f"Check again after {STEPS_TO_STALL} steps: sound runs are often level for this long.",
            evidence=evidence,
        )
    figures = {
        "metric": trend.score.name,
        "before": trend.first,
        "after": trend.now,
        "logged_steps": steps,
    }
    yield Finding(
        "not_learning", "high", "Not learning", text, run.label(0), figures, advice=advice
    )


# It comes after the findings that say why.
CHECK = Check(
    kind="not_learning",
    subject="whether it learns",
    find=find,
    applies=applies,
    missing=missing,
    advises=True,
    priority=-1,
)
