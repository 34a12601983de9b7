"""Each tracer's spans as steps: OpenTelemetry, OpenInference, Langfuse, LangSmith, Agents SDK.

A function for one tracer's rows gives None for any other's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from collapsescope.app.errors import InputError
from collapsescope.core.agent.transcript import Transcript

from .conversations import read_conversation
from .traces import Kind, Step, kind_of, read_steps
from .values import (
    Record,
    billed,
    count,
    decoded,
    dig,
    first,
    prompt_tokens,
    record,
    records,
    timestamp,
    total,
    word,
)


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str
    start: str | None
    name: str
    kind: str
    error: str
    attributes: Record

    def step(self, source_format: str, kind: Kind) -> Step:
        session = first(self.attributes, "gen_ai.conversation.id", "session.id")
        session = word(session or dig(self.attributes, "session", "id"))
        step = Step(
            source_format, self.trace, self.id, self.parent, self.start, kind, self.name, session
        )
        version = first(self.attributes, "gen_ai.agent.version", "service.version")
        failed = bool(self.error or self.attributes.get("error.type"))
        return replace(step, failed=failed, version=word(version))


def as_span(row: Record) -> Span | None:
    """Also one with no attributes, which links those below it to those above."""
    ids = {**row, **record(row.get("context"))}
    span_id = first(ids, "spanId", "spanID", "span_id", "context.span_id")
    if not span_id:
        return None
    references = (reference.get("spanID") for reference in records(row.get("references")))
    parent = first(row, "parentSpanId", "parent_span_id", "parent_id") or next(references, "")
    starts = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time", "timestamp")
    attributes = first(row, "attributes", "span_attributes", "tags")
    columns = {
        key.removeprefix("attributes."): value
        for key, value in row.items()
        if key.startswith("attributes.") and value is not None
    }
    return Span(
        word(first(ids, "traceId", "traceID", "trace_id", "context.trace_id")),
        word(span_id),
        word(parent),
        timestamp(first(row, *starts)),
        word(first(row, "name", "operationName", "span_name")),
        word(first(row, "span_kind", "spanKind")).upper(),
        word(
            row.get("status_message") or first(record(row.get("status")), "message", "description")
        ),
        record(attributes) or _pairs(attributes) or columns,
    )


def numbered(flat: Record, prefix: str, label: str = "") -> list[Record]:
    """The objects that were flattened to keys of the form `prefix.N.field`, or `label` and that."""
    found: defaultdict[int, dict[str, object]] = defaultdict(dict)
    for key, value in flat.items():
        if key.startswith(f"{prefix}."):
            number, _, name = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdecimal() and len(number) < 10:
                found[int(number)][name.removeprefix(label).removeprefix("function.")] = value
    return [found[number] for number in sorted(found)]


def _pairs(pairs: object) -> Record:
    return {word(pair.get("key")): _untyped(pair.get("value")) for pair in records(pairs)}


def _untyped(value: object) -> object:
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_untyped(item) for item in records(dig(value, "arrayValue", "values"))]
    if "kvlistValue" in value:
        return _pairs(dig(value, "kvlistValue", "values"))
    return next(iter(value.values()), None)


_NOT_CALLS = ("embeddings", "create_agent")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments")
_INPUT = ("input_tokens", "prompt_tokens")
_CACHE_READ = (
    "cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "cached_tokens",
    "input_tokens.cached", "details.cache_read_tokens",
)  # fmt: skip
_CACHE_WRITTEN = (
    "cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write.input_tokens",
    "cache_write_input_tokens", "cache_write_tokens", "details.cache_write_tokens",
)  # fmt: skip


def otel_step(span: Span) -> Step:
    fields = span.attributes
    operation = fields.get("gen_ai.operation.name")
    kind = kind_of(operation)
    if not operation and "gen_ai.tool.name" in fields:
        kind = "tool"
    elif not operation and "gcp.vertex.agent.llm_request" in fields:
        kind = "model"
    step = span.step("otel", kind)
    if kind == "tool":
        return replace(
            step,
            name=word(fields.get("gen_ai.tool.name")),
            key=word(fields.get("gen_ai.tool.call.id")),
            input=first(fields, *_ARGUMENTS),
            output=first(fields, *_RESULT),
        )
    if operation in _NOT_CALLS:
        return step
    return replace(
        step,
        name=word(fields.get("gen_ai.agent.name")) or span.name,
        key=word(fields.get("gen_ai.response.id")),
        input=_otel_messages(fields, "gen_ai.input.messages", "gen_ai.prompt")
        or records(dig(decoded(fields.get("gcp.vertex.agent.llm_request")), "contents")),
        output=_otel_messages(fields, "gen_ai.output.messages", "gen_ai.completion")[:1]
        or records([dig(decoded(fields.get("gcp.vertex.agent.llm_response")), "content")]),
        system=fields.get("gen_ai.system_instructions"),
        model=word(first(fields, "gen_ai.response.model", "gen_ai.request.model")),
        tokens=_otel_usage(fields, _INPUT),
        cache_read=_otel_usage(fields, _CACHE_READ),
        cache_written=_otel_usage(fields, _CACHE_WRITTEN),
        output_tokens=_otel_usage(fields, ("output_tokens", "completion_tokens")),
    )


def _otel_usage(fields: Record, names: tuple[str, ...]) -> int:
    return count(first(fields, *(f"gen_ai.usage.{name}" for name in names))) or 0


def _otel_messages(fields: Record, key: str, older_key: str) -> Sequence[object]:
    whole = decoded(first(fields, key, older_key))
    if isinstance(whole, str | dict):
        return [whole]
    return records(whole) or [_unflattened(message) for message in numbered(fields, older_key)]


def _unflattened(message: Record) -> Record:
    blocks = records(decoded(message.get("content")))
    typed = {"content": blocks} if blocks and all("type" in block for block in blocks) else {}
    return {**message, **typed, "tool_calls": numbered(message, "tool_calls")}


_OPENINFERENCE_KINDS = (
    "LLM",
    "TOOL",
    "AGENT",
    "CHAIN",
    "RETRIEVER",
    "EMBEDDING",
    "RERANKER",
    "GUARDRAIL",
)


def openinference_step(span: Span) -> Step | None:
    fields = dict(_flattened(span.attributes))
    named = word(fields.get("openinference.span.kind")).upper()
    if not named and span.kind in _OPENINFERENCE_KINDS:
        named = span.kind
    if not named and any(key.startswith("llm.output_messages") for key in fields):
        named = "LLM"
    if not named:
        return None
    step = span.step("openinference", kind_of(named))
    if step.kind == "tool":
        return replace(
            step,
            name=word(fields.get("tool.name")) or span.name,
            key=word(first(fields, "tool_call.id", "tool.id")),
            input=fields.get("input.value"),
            output=first(fields, "output.value") or span.error or None,
        )
    if step.kind != "model":
        return replace(step, name=word(fields.get("agent.name")) or span.name)
    cache = "llm.token_count.prompt_details.cache_"
    return replace(
        step,
        input=_openinference_messages(fields, "llm.input_messages") or fields.get("input.value"),
        output=_openinference_messages(fields, "llm.output_messages") or fields.get("output.value"),
        model=word(first(fields, "llm.model_name", "llm.response.model_name")),
        tokens=count(fields.get("llm.token_count.prompt")),
        cache_read=count(fields.get(f"{cache}read")) or 0,
        cache_written=count(fields.get(f"{cache}write")) or 0,
        output_tokens=count(fields.get("llm.token_count.completion")) or 0,
    )


def _flattened(fields: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Phoenix nests the attributes again, wholly or in part."""
    for key, value in fields.items():
        inner = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(inner, dict) and key != "value":
            yield from _flattened(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _openinference_messages(fields: Record, prefix: str) -> list[Record]:
    return [_openinference_message(message) for message in numbered(fields, prefix, "message.")]


def _openinference_message(flat: Record) -> Record:
    blocks = []
    for content in numbered(flat, "contents", "message_content."):
        url = content.get("image.image.url")
        blocks.append({"type": "image", "url": url} if url else content.get("text"))
    calls = numbered(flat, "tool_calls", "tool_call.")
    if name := flat.get("function_call_name"):
        calls = [{"name": name, "arguments": flat.get("function_call_arguments_json")}]
    call_id = flat.get("tool_call_id")
    return {
        "role": "tool" if call_id and not calls else flat.get("role") or "assistant",
        "content": blocks or flat.get("content"),
        "tool_calls": calls,
        "tool_call_id": call_id,
    }


_PROMPT_SIDE = re.compile("input|cache|prompt_details")
_LANGFUSE_TYPES = (
    "GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING",
    "GUARDRAIL",
)  # fmt: skip


def langfuse_step(row: Record, session: str) -> Step | None:
    trace = word(first(row, "traceId", "trace_id"))
    if not trace or "id" not in row or row.get("type") not in _LANGFUSE_TYPES:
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
        output_tokens=billed(
            decoded(first(row, "usageDetails", "usage_details", "usage")), ""
        ).output,
        failed=row.get("level") == "ERROR",
        version=word(first(row, "version", "release")),
    )
    failure = first(row, "statusMessage", "status_message") if step.kind == "tool" else None
    return _with_content(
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
    fields = {
        key.removeprefix(prefix): value for key, value in span.attributes.items() if prefix in key
    }
    if "type" not in fields:
        return None
    step, tokens = span.step("langfuse", kind_of(fields["type"])), fields.get("usage_details")
    model = fields.get("model.name")
    return _with_content(
        step, fields.get("input"), fields.get("output"), model, _langfuse_tokens(tokens)
    )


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
        output_tokens=count(row.get("completion_tokens")) or 0,
        failed=bool(row.get("error")),
        version=word(first(metadata, "version", "revision_id")),
    )
    output = row.get("outputs")
    tokens = count(row.get("prompt_tokens")) or prompt_tokens(
        first(record(output), "usage_metadata", "usage")
    )
    if step.kind == "tool":
        output = first(record(output), "output") or output or row.get("error")
    model = metadata.get("ls_model_name") or dig(row, "extra", "invocation_params", "model")
    return _with_content(step, row.get("inputs"), output, model, tokens)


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
        output_tokens=count(dig(data, "usage", "output_tokens")) or 0,
        failed=bool(row.get("error")),
    )
    # A `response` span may hold nothing but its id, and is still a turn.
    output = data.get("output") or ([""] if data.get("response_id") else None)
    tokens = count(dig(data, "usage", "input_tokens"))
    return _with_content(step, data.get("input"), output, data.get("model"), tokens)


def _with_content(
    step: Step, sent: object, output: object, model: object, tokens: int | None
) -> Step:
    """A chain repeats what its calls said, so only a model's and a tool's span keep their text."""
    if step.kind not in ("model", "tool"):
        return step
    return replace(step, input=sent, output=output, model=word(model), tokens=tokens)


_WRAPPERS = (
    "resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans",
    "instrumentationLibrarySpans", "data", "spans", "child_spans", "trace", "traces",
    "observations", "runs", "child_runs",
)  # fmt: skip
_MAKERS = {
    "openinference": "OpenInference",
    "langfuse": "Langfuse",
    "langsmith": "LangSmith",
    "agents-sdk": "the Agents SDK",
}


def read_traces(lines: list[Record]) -> list[Transcript]:
    rows = [found for line in lines for found in _rows(line, "")]
    groups = {
        word(row.get("id")): word(row.get("group_id")) for row, _ in rows if "group_id" in row
    }
    found = []
    for row, session in rows:
        step = _step(row, session or groups.get(word(row.get("trace_id")), ""))
        if step:
            found.append((row, step))
    if runs := read_steps([step for _, step in found]):
        return runs
    # Without the model's calls, a graph's final state may still hold the whole conversation.
    for row, step in found:
        if not step.parent and step.source_format in _MAKERS:
            run = read_conversation(row, step.source_format)
            if run:
                runs.append(run)
    if runs:
        return runs
    for _, step in found:
        if maker := _MAKERS.get(step.source_format):
            raise InputError(
                f"This trace from {maker} holds no model call with its output or its tokens. "
                "Export whole traces, with their inputs and outputs."
            )
    return []


def _rows(row: Record, session: str) -> Iterator[tuple[Record, str]]:
    session = word(first(row, "sessionId", "session_id")) if "observations" in row else session
    yield row, session
    for key in _WRAPPERS:
        inner = row.get(key)
        for child in [inner] if isinstance(inner, dict) else records(inner):
            yield from _rows(child, session)


def _step(row: Record, session: str) -> Step | None:
    if step := langfuse_step(row, session) or langsmith_step(row) or agents_sdk_step(row, session):
        return step
    span = as_span(row)
    if not span:
        return None
    # A span may follow several conventions, and fill in only one.
    readings = filter(None, [openinference_step(span), otel_step(span), langfuse_span(span)])
    return max(readings, key=lambda step: (bool(step.output), bool(step.tokens), bool(step.kind)))
