"""Each tracer's spans as steps: OpenTelemetry, OpenInference, Langfuse, LangSmith, Agents SDK.

A function for one tracer's rows gives None for any other's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from collapsescope.app.errors import InputError
from collapsescope.core.agent.transcript import Transcript, Usage

from .conversations import read_conversation
from .traces import Step, kind_of, read_steps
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


def span_step(row: Record) -> Step | None:
    """Also of a span with no attributes, which links those below it to those above."""
    ids = {**row, **record(row.get("context"))}
    span_id = first(ids, "spanId", "spanID", "span_id", "context.span_id")
    if not span_id:
        return None
    references = (reference.get("spanID") for reference in records(row.get("references")))
    parent = first(row, "parentSpanId", "parent_span_id", "parent_id") or next(references, "")
    starts = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time", "timestamp")
    attributes = first(row, "attributes", "span_attributes", "tags")
    columns = {key: value for key, value in _under(row, "attributes.").items() if value is not None}
    fields = record(attributes) or _pairs(attributes) or columns
    status = record(row.get("status"))
    error = word(row.get("status_message") or first(status, "message", "description"))
    session = first(fields, "gen_ai.conversation.id", "session.id") or dig(fields, "session", "id")
    span = Step(
        "otel",
        word(first(ids, "traceId", "traceID", "trace_id", "context.trace_id")),
        word(span_id),
        word(parent),
        timestamp(first(row, *starts)),
        name=word(first(row, "name", "operationName", "span_name")),
        conversation=word(session),
        failed=bool(error or fields.get("error.type")),
        version=word(first(fields, "gen_ai.agent.version", "service.version")),
    )
    # A span may follow several conventions, and fill in only one.
    readings = [
        _as_openinference(span, fields, word(first(row, "span_kind", "spanKind")), error),
        _as_otel(span, fields),
        _as_langfuse(span, _under(fields, "langfuse.observation.")),
    ]
    return max(
        filter(None, readings),
        key=lambda step: (bool(step.output), bool(step.tokens), bool(step.kind)),
    )


def _under(flat: Record, prefix: str) -> Record:
    return {key.removeprefix(prefix): flat[key] for key in flat if key.startswith(prefix)}


def numbered(flat: Record, prefix: str, label: str = "") -> list[Record]:
    """The objects that were flattened to keys of the form `prefix.N.field`, or `label` and that."""
    found: defaultdict[int, dict[str, object]] = defaultdict(dict)
    for key, value in _under(flat, f"{prefix}.").items():
        number, _, name = key.partition(".")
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
_CACHE_READ = (
    "cache_read.input_tokens", "cache_read_input_tokens", "cache_read_tokens", "cached_tokens",
    "input_tokens.cached", "details.cache_read_tokens",
)  # fmt: skip
_CACHE_WRITTEN = (
    "cache_creation.input_tokens", "cache_creation_input_tokens", "cache_write.input_tokens",
    "cache_write_input_tokens", "cache_write_tokens", "details.cache_write_tokens",
)  # fmt: skip


def _as_otel(span: Step, fields: Record) -> Step:
    operation = fields.get("gen_ai.operation.name")
    kind = kind_of(operation)
    if not operation and "gen_ai.tool.name" in fields:
        kind = "tool"
    elif not operation and "gcp.vertex.agent.llm_request" in fields:
        kind = "model"
    step = replace(span, kind=kind)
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
    usage = _under(fields, "gen_ai.usage.")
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
        tokens=count(first(usage, "input_tokens", "prompt_tokens")),
        usage=_usage(usage, ("output_tokens", "completion_tokens"), _CACHE_READ, _CACHE_WRITTEN),
    )


def _usage(fields: Record, *names: tuple[str, ...]) -> Usage:
    """From the names of the tokens written out, read from the cache and written to it."""
    return Usage("", *(count(first(fields, *own)) or 0 for own in names))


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
    "LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING", "RERANKER", "GUARDRAIL",
)  # fmt: skip
_OPENINFERENCE_USAGE = (
    ("completion",), ("prompt_details.cache_read",), ("prompt_details.cache_write",),
)  # fmt: skip


def _as_openinference(span: Step, attributes: Record, kind: str, error: str) -> Step | None:
    fields = dict(_flattened(attributes))
    named = word(fields.get("openinference.span.kind"))
    if not named and kind.upper() in _OPENINFERENCE_KINDS:
        named = kind
    if not named and any(key.startswith("llm.output_messages") for key in fields):
        named = "LLM"
    if not named:
        return None
    step = replace(span, source_format="openinference", kind=kind_of(named))
    if step.kind == "tool":
        return replace(
            step,
            name=word(fields.get("tool.name")) or span.name,
            key=word(first(fields, "tool_call.id", "tool.id")),
            input=fields.get("input.value"),
            output=first(fields, "output.value") or error or None,
        )
    if step.kind != "model":
        return replace(step, name=word(fields.get("agent.name")) or span.name)
    return replace(
        step,
        input=_openinference_messages(fields, "llm.input_messages") or fields.get("input.value"),
        output=_openinference_messages(fields, "llm.output_messages") or fields.get("output.value"),
        model=word(first(fields, "llm.model_name", "llm.response.model_name")),
        tokens=count(fields.get("llm.token_count.prompt")),
        usage=_usage(_under(fields, "llm.token_count."), *_OPENINFERENCE_USAGE),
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
    details = first(row, "usageDetails", "usage_details")
    step = Step(
        "langfuse",
        trace,
        word(row["id"]),
        word(first(row, "parentObservationId", "parent_observation_id")),
        timestamp(first(row, "startTime", "start_time")),
        kind_of(row["type"]),
        word(row.get("name")),
        word(first(row, "sessionId", "session_id")) or session,
        usage=Usage(output=billed(decoded(details or row.get("usage"))).output),
        failed=row.get("level") == "ERROR",
        version=word(first(row, "version", "release")),
    )
    failure = first(row, "statusMessage", "status_message") if step.kind == "tool" else None
    model = first(row, "model", "providedModelName", "provided_model_name")
    tokens = _langfuse_tokens(details) or _langfuse_tokens(row.get("usage"))
    tokens = tokens or count(first(row, "promptTokens", "inputUsage"))
    return _with_content(step, row.get("input"), first(row, "output") or failure, model, tokens)


def _as_langfuse(span: Step, fields: Record) -> Step | None:
    """The same, before it has reached Langfuse."""
    if "type" not in fields:
        return None
    step = replace(span, source_format="langfuse", kind=kind_of(fields["type"]))
    model, tokens = fields.get("model.name"), _langfuse_tokens(fields.get("usage_details"))
    return _with_content(step, fields.get("input"), fields.get("output"), model, tokens)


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
        usage=_usage(row, ("completion_tokens",)),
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
        usage=_usage(record(data.get("usage")), ("output_tokens",)),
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
    for row, outer_session in rows:
        session = outer_session or groups.get(word(row.get("trace_id")), "")
        step = langfuse_step(row, session) or langsmith_step(row) or agents_sdk_step(row, session)
        step = step or span_step(row)
        if step:
            found.append((row, step))
    if runs := read_steps([step for _, step in found]):
        return runs
    # Without the model's calls, a graph's final state may still hold the whole conversation.
    known = [(row, step) for row, step in found if step.source_format in _MAKERS]
    states = (read_conversation(row, step.source_format) for row, step in known if not step.parent)
    runs = [run for run in states if run]
    if known and not runs:
        raise InputError(
            f"This trace from {_MAKERS[known[0][1].source_format]} holds no model call with its "
            "output or its tokens. Export whole traces, with their inputs and outputs."
        )
    return runs


def _rows(row: Record, session: str) -> Iterator[tuple[Record, str]]:
    session = word(first(row, "sessionId", "session_id")) if "observations" in row else session
    yield row, session
    for key in _WRAPPERS:
        inner = row.get(key)
        for child in [inner] if isinstance(inner, dict) else records(inner):
            yield from _rows(child, session)
