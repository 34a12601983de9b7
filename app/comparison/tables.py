"""A comparison as tables, as a terminal's text, and as JSON."""

from typing import Any

from collapsescope.app.result import Audit
from collapsescope.app.wording.terminal import aligned
from collapsescope.app.wording.terms import as_text
from collapsescope.core.studies.comparison import Measure

from . import sweep
from .ranking import Comparison, Group
from .wording import headline, in_brief, notes, state


def by_title(found: Comparison) -> dict[str, dict[str, list[Any]]]:
    """The best first."""
    shown = {"Where each setting ends": _group_columns(found)} if found.grouped else {}
    runs = shown["Where each run ends"] = run_columns(found, copies=False)
    if sweep.DIFFERS in runs:
        beside = {title: runs[title] for title in ("Run", "Score") if title in runs}
        shown["How the runs differ"] = beside | {sweep.DIFFERS: runs.pop(sweep.DIFFERS)}
    return shown


def _group_columns(found: Comparison) -> dict[str, list[Any]]:
    ranked = found.ranked
    columns: dict[str, list[Any]] = {
        "Setting": [group.name for group in ranked],
        "Standing": [standing(found, group) for group in ranked],
        "Runs": [len(group.runs) for group in ranked],
        "Broke": [len(group.failed) for group in ranked],
    }
    return columns | {
        f"Mean {title.lower()}": [group.mean(measure) for group in ranked]
        for title, measure in _measures(found)
    }


def run_columns(found: Comparison, *, copies: bool = True) -> dict[str, list[Any]]:
    runs = [run for run in found.in_order if copies or not run.copy_of]
    standings = {group.name: standing(found, group) for group in found.groups}
    columns: dict[str, list[Any]] = {"Run": [run.name for run in runs]}
    if found.grouped:
        columns["Setting"] = [run.group for run in runs]
    if not found.grouped or any(run.left_out for run in runs):
        columns["Standing"] = [
            sweep.place(found, run)
            or run.left_out
            or (None if found.grouped else standings[run.group])
            for run in runs
        ]
    for title, measure in _measures(found):
        columns[title] = [run.value(measure) for run in runs]
    columns["State"] = [state(run) for run in runs]
    columns["Last step"] = [run.result.label(run.result.last) for run in runs]
    decisions = [sweep.decision(found, run) for run in runs]
    if "stop" in decisions or any(sweep.place(found, run) for run in runs):
        columns["If unfinished"] = decisions
    unusual = sweep.unusual_settings(found, runs)
    return columns | {sweep.DIFFERS: unusual} if any(unusual) else columns


def standing(found: Comparison, group: Group) -> str:
    at, ranking, broke = found.groups.index(group), found.ranking, len(group.failed)
    if group is found.winner:
        return "best"
    if 2 * broke > len(group.runs):
        return "broke" if broke == len(group.runs) else f"{broke} of {len(group.runs)} broke"
    if ranking.reason in ("different scores", "one setting"):
        return "undecided"
    if ranking.reason == "trade-off" and group in (found.leader, found.rival):
        return "higher score" if group is found.leader else "more diverse"
    if group is found.leader:
        return "leads"
    if at in ranking.tied:
        return "too close to call"
    return "probably behind" if at in ranking.probably_behind else "behind"


def _measures(found: Comparison) -> list[tuple[str, Measure]]:
    both: list[tuple[str, Measure]] = [("Score", "score"), ("Entropy", "entropy")]
    return [
        (title, by)
        for title, by in both
        if any(group.mean(by) is not None for group in found.groups)
    ]


def to_text(found: Comparison) -> str:
    parts = in_brief(found), *(aligned(as_text(columns)) for columns in by_title(found).values())
    return "\n\n".join("\n".join(lines) for lines in parts)


def to_json(found: Comparison) -> dict[str, Any]:
    audited, ranking = Audit.of(found.audit).to_dict(), found.ranking
    for record, run in zip(audited["runs"], found.runs, strict=True):
        record |= {"group": run.group, "left_out": run.left_out, **sweep.run_record(found, run)}
        record |= {"final_score": run.value("score"), "final_entropy": run.value("entropy")}
    return audited | {
        "notes": notes(found),
        "best": found.best and found.best.name,
        "best_group": found.winner and found.winner.name,
        "headline": headline(found),
        "reason": ranking.reason,
        "score_name": found.score and found.score.name,
        "gap": {
            "leader": found.leader.name,
            "rival": found.rival.name,
            "measure": ranking.gap.measure,
            "difference": ranking.gap.difference,
            "margin": ranking.gap.margin,
        },
        "settings": sweep.effect_records(found),
        "groups": [
            {
                "name": group.name,
                "runs": [run.name for run in group.runs],
                "standing": standing(found, group),
                "final_score": group.mean("score"),
                "final_entropy": group.mean("entropy"),
            }
            for group in found.ranked
        ],
    }
