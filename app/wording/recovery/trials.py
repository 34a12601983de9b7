"""The table of interventions, and which fix to use or to try."""

import textwrap
from typing import Any

from collapsescope.app.judged import JudgedRun, JudgedRuns

from .. import advice, command
from ..beside import institutions
from ..numerals import percent
from . import candidates, fixes


def to_text(audit: JudgedRuns, result: JudgedRun, width: int) -> list[str]:
    """For a terminal: the fixes that were tried, ranked, or else those to try."""
    if ranking := fixes.compared(result):
        which = textwrap.wrap(f"Which fix: {fixes.which(result, ranking)}", width)
        return ["", *which, *fixes.lines(ranking)]
    if not candidates.are_due(result):
        return []
    opening, usual = candidates.usual(audit, result)
    listed = ["", opening, *(f"  {item}" for item in candidates.items(usual))]
    if institutions.is_live(result):
        return [*listed, "To test one, make the change, and add --event DATE=NAME."]
    return [
        *listed,
        "To test one:",
        f"  {command.trials_command(audit, result, advice.branch_step(result), [usual[0].name])}",
        *textwrap.wrap(command.ABOUT_TEMPLATE, width),
    ]


def trial_columns(result: JudgedRun) -> dict[str, list[Any]]:
    """The latest branch step first, and within a step the best intervention first."""
    judgement = result.judgement
    arms = sorted(judgement.recoveries, key=lambda each: -each.branch_step)
    named = judgement.thresholds.interventions
    other = "displacement" if judgement.thresholds.rule == "restoration" else "restoration"

    def by_other_rule(index: int) -> str | None:
        if (evidence := arms[index].evidence) is None:
            return None
        count = evidence.displaced if other == "displacement" else evidence.restored
        return f"{count} of {arms[index].trials}"

    columns: dict[str, list[Any]] = {
        "From step": [result.label(each.branch_step) for each in arms],
        "Intervention": [each.intervention for each in arms],
        "Admissible": [named is None or each.intervention in named for each in arms],
        "Came back": [f"{each.recovered} of {each.trials}" for each in arms],
        "95% interval": [" to ".join(map(percent, each.interval)) for each in arms],
        f"By {other} rule": [by_other_rule(index) for index in range(len(arms))],
        "Mean H": [each.evidence and each.evidence.mean_entropy for each in arms],
        "H to beat": [each.evidence and each.evidence.level + each.evidence.bar for each in arms],
        "Detectable rise": [each.evidence and each.evidence.noise for each in arms],
        "Relapsed": [each.evidence and each.evidence.relapsed for each in arms],
        "Swapped": [each.evidence and each.evidence.swapped for each in arms],
    }
    lost = [each.evidence and each.evidence.lost_score for each in arms]
    if any(count is not None for count in lost):
        columns["Lost the score"] = lost
    return columns
