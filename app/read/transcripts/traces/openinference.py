"""Spans with OpenInference's `llm.*` attributes, as Phoenix and Arize keep them."""

from collections.abc import Iterator
from dataclasses import replace

from ..values import Record, count, first, word
from .spans import Span, numbered
from .steps import Step, kind_of

_KINDS = ("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING", "RERANKER", "GUARDRAIL")


def openinference_step(span: Span) -> Step | None:
    fields = dict(_flattened(span.attributes))
    named = word(fields.get("openinference.span.kind")).upper()
    if not named and span.kind in _KINDS:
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
            sent=fields.get("input.value"),
            said=first(fields, "output.value") or span.error or None,
        )
    if step.kind != "model":
        return replace(step, name=word(fields.get("agent.name")) or span.name)
    cache = "llm.token_count.prompt_details.cache_"
    return replace(
        step,
        sent=_messages(fields, "llm.input_messages") or fields.get("input.value"),
        said=_messages(fields, "llm.output_messages") or fields.get("output.value"),
        model=word(first(fields, "llm.model_name", "llm.response.model_name")),
        tokens=count(fields.get("llm.token_count.prompt")),
        cache_read=count(fields.get(f"{cache}read")) or 0,
        cache_written=count(fields.get(f"{cache}write")) or 0,
    )


def _flattened(fields: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Phoenix nests the attributes again, wholly or in part."""
    for key, value in fields.items():
        inner = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(inner, dict) and key != "value":
            yield from _flattened(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _messages(fields: Record, prefix: str) -> list[Record]:
    return [_message(each) for each in numbered(fields, prefix, "message.")]


def _message(flat: Record) -> Record:
    blocks = [
        {"type": "image", "url": url} if (url := each.get("image.image.url")) else each.get("text")
        for each in numbered(flat, "contents", "message_content.")
    ]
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
