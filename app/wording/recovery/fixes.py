"""Which of the interventions that were tried to use."""

from collections.abc import Sequence
from typing import Any

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import Fix, Merit, Ranking, rank_fixes

from ..beside.finding import Finding, Weight
from ..numerals import rounded

ORDER = (
    "Fixes are ranked by how often they came back, then by the score that they kept, then by the "
    "steps that they took; a lead counts only if it is beyond chance."
)

_MERITS: dict[Merit, str] = {
    "recovery": "came back more often",
    "score": "kept more of the score",
    "steps": "came back sooner",
}


def compared(result: JudgedRun) -> Ranking | None:
    """The ranking, where there is a choice, and a fix in the running or a score to compare."""
    ranking = rank_fixes(result.measurement, result.judgement)
    if ranking is None or len(ranking.fixes) < 2:
        return None
    scored = any(fix.score_change is not None for fix in ranking.fixes)
    return ranking if ranking.leaders or scored else None


def findings(result: JudgedRun) -> list[Finding]:
    return [*_unscored(result), *_cut_short(result)]


def _cut_short(result: JudgedRun) -> list[Finding]:
    """A trainer that logs every tenth step gives one row for ten, and a fix no time to work."""
    judgement = result.judgement
    short = sum(arm.evidence.short for arm in judgement.arms if arm.evidence)
    total = sum(arm.trials for arm in judgement.arms)
    if judgement.verdict is not Verdict.COLLAPSED or 4 * short < total or not short:
        return []
    text = (
        f"{short:,} of the {counted(total, 'trial')} logged fewer than "
        f"{counted(judgement.thresholds.window, 'step')}, so a fix that takes longer would be "
        "missed. Run longer ones before you give up."
    )
    return [Finding("Short trials", text, Weight.PRESSING)]


def _unscored(result: JudgedRun) -> list[Finding]:
    """Noise is diverse too, so a recovery without the run's score proves less than it seems."""
    score = result.measurement.trajectory.score
    deciding = {
        (arm.branch_step, arm.intervention) for arm in result.judgement.arms if arm.recovered
    }
    arms = [a for a in result.measurement.arms if (a.branch_step, a.intervention) in deciding]
    if score is None or all(arm.scores for arm in arms):
        return []
    text = (
        f"The trials did not log {quote(score.name)}, so a fix that destroys it would pass. "
        "Check it before you apply one."
    )
    return [Finding("Score not checked", text, Weight.PRESSING)]


def name(fix: Fix) -> str:
    return "doing nothing" if fix.intervention == CONTROL else quote(fix.intervention, 40)


def names(fixes: Sequence[Fix], joined_by: str = "and") -> str:
    *others, last = [*map(name, fixes[:3]), *([f"{len(fixes) - 3} more"] if fixes[3:] else [])]
    return f"{', '.join(others)} {joined_by} {last}" if others else last


def which(result: JudgedRun, ranking: Ranking) -> str:
    told = _choice(ranking)
    if not result.judgement.arms:
        told += f" These trials, from {result.at(ranking.step)}, do not decide the verdict."
    return told


def _choice(ranking: Ranking) -> str:
    leaders, best = ranking.leaders, ranking.best
    if best is not None and best.intervention == CONTROL:
        return f"No fix is shown to beat {_record(best)}."
    if best is not None:
        return f"Use {_record(best)}: {why(ranking)}."
    if not leaders:
        return "None of them came back often enough to rely on."
    if len(leaders) == 1:
        return f"In the lead is {_record(leaders[0])}, but it is not yet shown to work."
    working = [fix for fix in leaders if fix.works]
    if len(working) == len(leaders):
        then = "Each is shown to work: take the cheapest, or run more of each (--min-trials)."
    elif working:
        then = f"Shown to work so far: {names(working)}."
    else:
        then = "None is yet shown to work."
    return f"The trials cannot tell {names(leaders)} apart. {then}"


def why(ranking: Ranking) -> str:
    merits = " or ".join(_MERITS[merit] for merit in ranking.decided_by)
    return f"it {merits} than its rivals" if merits else "no other came back often enough"


def _record(fix: Fix) -> str:
    return f"{name(fix)} ({fix.recovered} of {fix.trials} came back)"


def columns(ranking: Ranking) -> dict[str, list[Any]]:
    """Those that share the lead share a rank."""
    fixes = ranking.fixes
    found: dict[str, list[Any]] = {
        "Rank": [1 if fix in ranking.leaders else at for at, fix in enumerate(fixes, 1)],
        "Intervention": [fix.intervention for fix in fixes],
        "Came back": [f"{fix.recovered} of {fix.trials}" for fix in fixes],
        "Change in score": [_change(fix) for fix in fixes],
        "Steps taken": [fix.steps_taken and f"{fix.steps_taken:g}" for fix in fixes],
    }
    return {title: cells for title, cells in found.items() if any(cells)}


def _change(fix: Fix) -> str | None:
    if fix.score_change is None:
        return None
    [shown] = rounded(fix.score_change)
    return f"+{shown}" if fix.score_change > 0 else shown


def lines(ranking: Ranking) -> list[str]:
    """The table, for a terminal."""
    rows = []
    for rank, fix in zip(columns(ranking)["Rank"], ranking.fixes, strict=True):
        row = f"  {rank}. {name(fix)}: {fix.recovered} of {counted(fix.trials, 'trial')} came back"
        if fix.steps_taken is not None:
            row += f", in {fix.steps_taken:g} step{'' if fix.steps_taken == 1 else 's'}"
        if fix.spoiled:
            row += f"; {fix.spoiled} regained diversity but lost the score"
        rows.append(f"{row}; score {change}" if (change := _change(fix)) else row)
    return rows
