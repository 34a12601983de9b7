"""A comparison as JSON: the audit's, with where each run ends and which is best."""

from typing import Any

from collapsescope.app.comparison.ranking import Comparison
from collapsescope.app.wording import comparison as wording

from . import output


def to_json(found: Comparison) -> dict[str, Any]:
    audited, ranking = output.to_json(found.audit), found.ranking
    for run, each in zip(audited["runs"], found.entrants, strict=True):
        run["group"], run["left_out"] = each.group, each.left_out
        run["final_score"], run["final_entropy"] = each.value("score"), each.value("entropy")
    return audited | {
        "notes": wording.notes(found),
        "best": found.best and found.best.name,
        "best_group": found.winner and found.winner.name,
        "headline": wording.headline(found),
        "reason": ranking.reason,
        "score_name": found.score and found.score.name,
        "gap": {
            "leader": found.ranked[0].name,
            "rival": found.settings[ranking.rival].name,
            "measure": ranking.gap.measure,
            "difference": ranking.gap.difference,
            "margin": ranking.gap.margin,
        },
        "groups": [
            {
                "name": each.name,
                "runs": [run.name for run in each.entrants],
                "standing": wording.standing(found, each),
                "final_score": each.mean("score"),
                "final_entropy": each.mean("entropy"),
            }
            for each in found.ranked
        ],
    }
