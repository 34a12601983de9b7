"""The tools that dated runs called each day, judged like any other system's states."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.wording.verdict import headline

from .result import TranscriptAudit

# Our choice: fewer days leave none to judge once the first have set the usual level.
MIN_DAYS = 7
EXPLANATION = (
    "Each tool is a state, and each call counts on the day that its run began. Entropy falls as "
    "the fleet comes to rely on fewer tools."
)


def tool_counts(runs: Sequence[TranscriptAudit]) -> Source | None:
    """A table of day, tool and count, as `audit` reads it. None for too few days or tools."""
    counts = Counter[tuple[str, str]]()
    for run in runs:
        if day := run.labels.get("day"):
            counts.update({(day, tool): calls for tool, calls in run.tool_calls.items()})
    if len({day for day, _ in counts}) < MIN_DAYS or len({tool for _, tool in counts}) < 2:
        return None
    import pandas as pd

    rows = [(day, tool, calls) for (day, tool), calls in sorted(counts.items())]
    table = pd.DataFrame(rows, columns=["date", "state", "count"])
    if any(run.synthetic for run in runs):
        table["provenance"] = "synthetic"
    return Source("tools_by_day.csv", table.to_csv(index=False).encode())


def tool_variety(runs: Sequence[TranscriptAudit]) -> JudgedRun | None:
    counts = tool_counts(runs)
    try:
        return pipeline.audit(pipeline.Inputs((counts,)), Recipe()).results[0] if counts else None
    except InputError:  # The days have too few calls to measure.
        return None


def told(variety: JudgedRun) -> str:
    return f"Tools over time: {headline(variety)}."


def to_dict(variety: JudgedRun) -> dict[str, Any]:
    return {"verdict": str(variety.judgement.verdict), "headline": headline(variety)}
