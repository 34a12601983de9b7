"""Spans with OpenTelemetry's `gen_ai.*` attributes."""

from collections.abc import Sequence
from dataclasses import replace

from ..values import Record, count, decoded, dig, first, records, word
from .spans import Span, numbered
from .steps import Step, kind_of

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
            sent=first(fields, *_ARGUMENTS),
            said=first(fields, *_RESULT),
        )
    if operation in _NOT_CALLS:
        return step
    return replace(
        step,
        name=word(fields.get("gen_ai.agent.name")) or span.name,
        key=word(fields.get("gen_ai.response.id")),
        sent=_messages(fields, "gen_ai.input.messages", "gen_ai.prompt")
        or records(dig(decoded(fields.get("gcp.vertex.agent.llm_request")), "contents")),
        said=_messages(fields, "gen_ai.output.messages", "gen_ai.completion")[:1]
        or records([dig(decoded(fields.get("gcp.vertex.agent.llm_response")), "content")]),
        system=fields.get("gen_ai.system_instructions"),
        model=word(first(fields, "gen_ai.response.model", "gen_ai.request.model")),
        tokens=_usage(fields, _INPUT),
        cache_read=_usage(fields, _CACHE_READ),
        cache_written=_usage(fields, _CACHE_WRITTEN),
    )


def _usage(fields: Record, names: tuple[str, ...]) -> int:
    return count(first(fields, *(f"gen_ai.usage.{name}" for name in names))) or 0


def _messages(fields: Record, key: str, older_key: str) -> Sequence[object]:
    whole = decoded(first(fields, key, older_key))
    if isinstance(whole, str | dict):
        return [whole]
    return records(whole) or [_unflattened(each) for each in numbered(fields, older_key)]


def _unflattened(message: Record) -> Record:
    blocks = records(decoded(message.get("content")))
    typed = {"content": blocks} if blocks and all("type" in each for each in blocks) else {}
    return {**message, **typed, "tool_calls": numbered(message, "tool_calls")}
