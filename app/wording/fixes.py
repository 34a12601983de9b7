"""Which of the fixes that were tried to use; before any trial, which to try."""

from collections.abc import Sequence
from typing import Any

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.checkpoints import succeeded
from collapsescope.app.wording.terms import rounded
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import Fix, FixRanking, Merit, rank_fixes

ORDER = (
    "Fixes are ranked by how often they worked, then by the score that they kept, then by the "
    "steps that they took; a lead counts only if it is beyond chance."
)

_MERITS: dict[Merit, str] = {
    "recovery": "came back more often",
    "score": "kept more of the score",
    "steps": "came back sooner",
}


def compared(result: JudgedRun) -> FixRanking | None:
    """The ranking, where there is a choice, and a fix in the running or a score to compare."""
    ranking = rank_fixes(result.measurement, result.judgement)
    if ranking is None or len(ranking.fixes) < 2:
        return None
    scored = any(fix.score_change is not None for fix in ranking.fixes)
    return ranking if ranking.leaders or scored else None


def name(fix: Fix) -> str:
    return "doing nothing" if fix.intervention == CONTROL else quote(fix.intervention, 40)


def names(fixes: Sequence[Fix], joined_by: str = "and") -> str:
    *others, last = [*map(name, fixes[:3]), *([f"{len(fixes) - 3} more"] if fixes[3:] else [])]
    return f"{', '.join(others)} {joined_by} {last}" if others else last


def which(result: JudgedRun, ranking: FixRanking) -> str:
    told = _choice(ranking)
    if not result.judgement.arms and not ranking.fixes[0].on_score:
        told += f" These trials, from {result.at(ranking.step)}, do not decide the verdict."
    return told


def _choice(ranking: FixRanking) -> str:
    leaders, best = ranking.leaders, ranking.best
    if best is not None and best.intervention == CONTROL:
        return f"No fix is shown to beat {_record(best)}."
    if best is not None:
        return f"Use {_record(best)}: {why(ranking)}."
    if not leaders:
        return f"None of them {succeeded(ranking.fixes)} often enough to rely on."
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


def why(ranking: FixRanking) -> str:
    merits = " or ".join(_MERITS[merit] for merit in ranking.decided_by)
    if merits:
        return f"it {merits} than its rivals"
    return f"no other {succeeded(ranking.fixes)} often enough"


def _record(fix: Fix) -> str:
    return f"{name(fix)} ({fix.recovered} of {fix.trials} {succeeded([fix])})"


def columns(ranking: FixRanking) -> dict[str, list[Any]]:
    """Those that share the lead share a rank."""
    fixes = ranking.fixes
    found: dict[str, list[Any]] = {
        "Rank": [1 if fix in ranking.leaders else at for at, fix in enumerate(fixes, 1)],
        "Intervention": [fix.intervention for fix in fixes],
        succeeded(fixes).capitalize(): [f"{fix.recovered} of {fix.trials}" for fix in fixes],
        "Change in score": [_change(fix) for fix in fixes],
        "Steps taken": [fix.steps_taken and f"{fix.steps_taken:g}" for fix in fixes],
    }
    return {title: cells for title, cells in found.items() if any(cells)}


def _change(fix: Fix) -> str | None:
    if fix.score_change is None:
        return None
    [shown] = rounded(fix.score_change)
    return f"+{shown}" if fix.score_change > 0 else shown


def lines(ranking: FixRanking) -> list[str]:
    """The table, for a terminal."""
    rows = []
    for rank, fix in zip(columns(ranking)["Rank"], ranking.fixes, strict=True):
        trials = counted(fix.trials, "trial")
        row = f"  {rank}. {name(fix)}: {fix.recovered} of {trials} {succeeded([fix])}"
        if fix.steps_taken is not None:
            row += f", in {fix.steps_taken:g} step{'' if fix.steps_taken == 1 else 's'}"
        if fix.spoiled:
            row += f"; {fix.spoiled} regained diversity but lost the score"
        if fix.score_change is not None:
            row += f"; score {_change(fix)}"
        rows.append(row)
    return rows


def ranked(run: JudgedRun) -> tuple[str | None, list[dict[str, Any]]]:
    """For the JSON: the intervention to use, if any, and all that were tried, best first."""
    ranking = rank_fixes(run.measurement, run.judgement)
    if ranking is None:
        return None, []
    records = [
        {
            "intervention": fix.intervention,
            "step": run.label(ranking.step),
            "trials": fix.trials,
            "recovered": fix.recovered,
            "works": fix.works,
            "leads": fix in ranking.leaders,
            "score_change": fix.score_change,
            "steps_taken": fix.steps_taken,
        }
        for fix in ranking.fixes
    ]
    return ranking.best.intervention if ranking.best else None, records
