"""Where the trials of a fix prove less than they seem to."""

from collections.abc import Iterator

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict

from .finding import Check, Finding

# A collapse is in doubt once this share of its trials ended before the window did. Our choice.
MAX_SHORT_SHARE = 0.25


def find(run: JudgedRun) -> Iterator[Finding]:
    yield from _unscored(run)
    yield from _cut_short(run)


def _unscored(run: JudgedRun) -> Iterator[Finding]:
    """Noise is diverse too, so a recovery without the run's score may be none."""
    score = run.measurement.trajectory.score
    recovered = {(arm.branch_step, arm.intervention) for arm in run.judgement.arms if arm.recovered}
    arms = (arm for arm in run.measurement.arms if (arm.branch_step, arm.intervention) in recovered)
    if score is not None and not all(arm.scores for arm in arms):
        text = (
            f"The trials did not log {quote(score.name)}, so a fix that destroys it would pass. "
            "Check it before you apply one."
        )
        yield Finding("fixes", "high", "Score not checked", text, figures={"unlogged": score.name})


def _cut_short(run: JudgedRun) -> Iterator[Finding]:
    """A trainer that logs every tenth step gives one row for ten, and a fix no time to work."""
    judgement = run.judgement
    short = sum(arm.evidence.short for arm in judgement.arms if arm.evidence)
    total = sum(arm.trials for arm in judgement.arms)
    if judgement.verdict is Verdict.COLLAPSED and short and short >= MAX_SHORT_SHARE * total:
        text = (
            f"{short:,} of the {counted(total, 'trial')} logged fewer than "
            f"{counted(judgement.thresholds.window, 'step')}, so a fix that takes longer would be "
            "missed. Run longer ones before you give up."
        )
        figures = {"short": short, "trials": total}
        yield Finding("fixes", "high", "Short trials", text, figures=figures)


CHECK = Check(kind="fixes", find=find, priority=4)
