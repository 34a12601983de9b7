"""A run's forecast, as the JSON has it."""

from typing import Any

from collapsescope.app.analysis.outlook import outlook_of, steps_left
from collapsescope.app.judged import JudgedRun


def to_json(result: JudgedRun) -> dict[str, Any] | None:
    if (outlook := outlook_of(result)) is None:
        return None
    found, left = outlook.forecast, steps_left(result, outlook)
    paths = found.entropy.tolist(), found.low.tolist(), found.high.tolist()
    return {
        "trend": found.trend,
        "contracts_at": outlook.label(left.likely),
        "earliest": outlook.label(left.earliest),
        "latest": outlook.label(left.latest),
        "score_ceiling": outlook.score_ceiling,
        "steps": [
            {"step": step, "entropy": entropy, "low": low, "high": high}
            for step, entropy, low, high in zip(outlook.future.labels, *paths, strict=True)
        ],
    }
