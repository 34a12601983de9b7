"""Which fix to use, and which to try, as fields of a run's JSON."""

from typing import Any

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.wording.recovery import candidates
from collapsescope.core.studies.trials import rank_fixes


def fields(audit: JudgedRuns, result: JudgedRun) -> dict[str, Any]:
    return {
        "best_fix": best(result),
        "fixes": ranked(result),
        "untested_fixes": untested(audit, result),
    }


def best(result: JudgedRun) -> str | None:
    ranking = rank_fixes(result.measurement, result.judgement)
    return ranking.best.intervention if ranking and ranking.best else None


def ranked(result: JudgedRun) -> list[dict[str, Any]]:
    if (ranking := rank_fixes(result.measurement, result.judgement)) is None:
        return []
    return [
        {
            "intervention": fix.intervention,
            "step": result.label(ranking.step),
            "trials": fix.trials,
            "recovered": fix.recovered,
            "works": fix.works,
            "leads": fix in ranking.leaders,
            "score_change": fix.score_change,
            "steps_taken": fix.steps_taken,
        }
        for fix in ranking.fixes
    ]


def untested(audit: JudgedRuns, result: JudgedRun) -> list[dict[str, str]]:
    usual = candidates.usual(audit, result)[1] if candidates.are_due(result) else []
    return [each._asdict() for each in usual]
