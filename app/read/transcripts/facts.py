"""What a log records of a whole run: its outcome, its cost, its version and its task."""

import math
from collections.abc import Iterable
from dataclasses import replace

from collapsescope.core.agent.transcript import Transcript

from .builder import encodable
from .values import Record, dig, first, record, timestamp, word

# Anything longer is content, and no name for a group of runs.
MAX_LABEL_CHARACTERS = 100

# Later ones win, so the record's own fields come last.
_HOLDERS = (
    ("agent",), ("final_metrics",), ("metrics",), ("info", "model_stats"), ("info",), ("report",),
    ("test_result", "report"), ("result",), ("metadata",), (),
)  # fmt: skip
_OUTCOMES = (
    "resolved", "success", "succeeded", "passed", "is_correct", "correct", "outcome", "reward",
    "score",
)  # fmt: skip
_GOOD = {"true", "yes", "c", "correct", "pass", "passed", "success", "succeeded", "resolved"}
_BAD = {"false", "no", "i", "incorrect", "fail", "failed", "failure", "error", "unresolved"}
_COSTS = ("total_cost_usd", "cost_usd", "instance_cost", "accumulated_cost")
_VERSIONS = (
    "agent_version", "version", "release", "cli_version", "mini_version", "swe_agent_version",
)  # fmt: skip
_TASKS = ("task_id", "instance_id", "task_name", "task")
_STARTS = ("timestamp", "created_at", "started_at", "start_time", "date", "day")


def with_facts(run: Transcript, sources: Iterable[Record]) -> Transcript:
    """`sources` are the records that speak of the whole run. What it has already is kept."""
    written = {
        str(key): value
        for source in sources
        for place in _HOLDERS
        for key, value in record(dig(source, *place)).items()
        if isinstance(value, str | int | float) and 0 < len(str(value)) <= MAX_LABEL_CHARACTERS
    }
    fields = {key.strip().lower().replace(" ", "_"): value for key, value in written.items()}
    known = {
        "version": first(fields, *_VERSIONS),
        "task": first(fields, *_TASKS),
        "day": (timestamp(first(fields, *_STARTS)) or "")[:10] or None,
    }
    labels = {
        encodable(key): encodable(str(value))
        for key, value in (written | known).items()
        if value is not None
    }
    cost = _number(first(fields, *_COSTS))
    return replace(
        run,
        model=run.model or encodable(word(first(fields, "model", "model_name"))) or None,
        failed=_failed(fields) if run.failed is None else run.failed,
        # A harness writes 0 for a model whose price it does not know.
        cost=run.cost or (cost if cost and cost > 0 else None),
        labels=tuple((labels | dict(run.labels)).items()),
    )


def _failed(fields: Record) -> bool | None:
    """A score is an outcome only at 0 or 1. A run that merely ended has none."""
    for key in _OUTCOMES:
        said, number = str(fields.get(key)).strip().lower(), _number(fields.get(key))
        if said in _GOOD or number == 1:
            return False
        if said in _BAD or number == 0:
            return True
    return fields["failed"] if isinstance(fields.get("failed"), bool) else None


def _number(value: object) -> float | None:
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
