"""The rows that Langfuse, LangSmith and OpenAI's Agents SDK export. Each is None for others'."""

import re
from dataclasses import replace

from ..values import (
    Record,
    count,
    decoded,
    dig,
    first,
    prompt_tokens,
    record,
    timestamp,
    total,
    word,
)
from .spans import Span
from .steps import Step, kind_of

_PROMPT_SIDE = re.compile("input|cache|prompt_details")
_OBSERVATIONS = (
    "GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING",
    "GUARDRAIL",
)  # fmt: skip


def langfuse_step(row: Record, session: str) -> Step | None:
    trace = word(first(row, "traceId", "trace_id"))
    if not trace or "id" not in row or row.get("type") not in _OBSERVATIONS:
        return None
    step = Step(
        "langfuse",
        trace,
        word(row["id"]),
        word(first(row, "parentObservationId", "parent_observation_id")),
        timestamp(first(row, "startTime", "start_time")),
        kind_of(row["type"]),
        word(row.get("name")),
        word(first(row, "sessionId", "session_id")) or session,
    )
    failure = first(row, "statusMessage", "status_message") if step.kind == "tool" else None
    return _filled(
        step,
        row.get("input"),
        first(row, "output") or failure,
        first(row, "model", "providedModelName", "provided_model_name"),
        _langfuse_tokens(first(row, "usageDetails", "usage_details"))
        or _langfuse_tokens(row.get("usage"))
        or count(first(row, "promptTokens", "inputUsage")),
    )


def langfuse_span(span: Span) -> Step | None:
    """The same, before it has reached Langfuse."""
    prefix = "langfuse.observation."
    fields = {key.removeprefix(prefix): v for key, v in span.attributes.items() if prefix in key}
    if "type" not in fields:
        return None
    step, tokens = span.step("langfuse", kind_of(fields["type"])), fields.get("usage_details")
    model = fields.get("model.name")
    return _filled(step, fields.get("input"), fields.get("output"), model, _langfuse_tokens(tokens))


def _langfuse_tokens(details: object) -> int | None:
    """Each token counts under one key, though some clients leave cached ones in `input` too."""
    usage = record(decoded(details))
    if whole := count(first(usage, "prompt_tokens", "promptTokens")):
        return whole
    keys = [key for key in usage if "priority" not in key and "cost" not in key.lower()]
    tokens = total(usage, *filter(_PROMPT_SIDE.search, keys))
    fresh = total(usage, "input")
    included = fresh + total(usage, "output") == usage.get("total") and tokens <= 2 * fresh
    return (fresh if included else tokens) or None


def langsmith_step(row: Record) -> Step | None:
    if "run_type" not in row or not {"inputs", "outputs"} & row.keys():
        return None
    metadata = record(dig(row, "extra", "metadata"))
    step = Step(
        "langsmith",
        word(first(row, "trace_id", "parent_run_id", "id")),
        word(row.get("id")),
        word(row.get("parent_run_id")),
        timestamp(row.get("start_time")),
        kind_of(row["run_type"]),
        word(row.get("name")),
        # The row's own `session_id` is its project.
        word(first(metadata, "thread_id", "session_id", "conversation_id")),
    )
    said = row.get("outputs")
    tokens = count(row.get("prompt_tokens")) or prompt_tokens(
        first(record(said), "usage_metadata", "usage")
    )
    if step.kind == "tool":
        said = first(record(said), "output") or said or row.get("error")
    model = metadata.get("ls_model_name") or dig(row, "extra", "invocation_params", "model")
    return _filled(step, row.get("inputs"), said, model, tokens)


def agents_sdk_step(row: Record, session: str) -> Step | None:
    if row.get("object") != "trace.span":
        return None
    data = record(row.get("span_data"))
    step = Step(
        "agents-sdk",
        word(row.get("trace_id")),
        word(row.get("id")),
        word(row.get("parent_id")),
        timestamp(row.get("started_at")),
        kind_of(data.get("type")),
        word(data.get("name")),
        session,
    )
    # A `response` span may hold nothing but its id, and is still a turn.
    said = data.get("output") or ([""] if data.get("response_id") else None)
    tokens = count(dig(data, "usage", "input_tokens"))
    return _filled(step, data.get("input"), said, data.get("model"), tokens)


def _filled(step: Step, sent: object, said: object, model: object, tokens: int | None) -> Step:
    """A chain repeats what its calls said, so only a model's and a tool's span keep their text."""
    if step.kind not in ("model", "tool"):
        return step
    return replace(step, sent=sent, said=said, model=word(model), tokens=tokens)
