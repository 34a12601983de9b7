"""What the tracers' spans have in common, and the messages that they hold."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from ..messages import blocks_of, content_of, is_call, listed_calls, role_of, unwrapped
from ..values import Record, decoded, dig, first, prompt_tokens, record, records, word

Kind = Literal["model", "tool", "agent", ""]


@dataclass(frozen=True)
class Step:
    """One span. `sent` and `said` are its input and output, in whatever form they were logged.

    tokens: the prompt's size, with or without `cache_read` and `cache_written`.
    key: a tool call's id, or a model's id for its reply.
    """

    source_format: str
    trace: str
    id: str
    parent: str
    start: str | None
    kind: Kind
    name: str = ""
    conversation: str = ""
    key: str = ""
    sent: object = None
    said: object = None
    system: object = None
    model: str = ""
    tokens: int | None = None
    cache_read: int = 0
    cache_written: int = 0

    @property
    def order(self) -> datetime:
        when = datetime.fromisoformat(self.start) if self.start else datetime.min
        return when if when.tzinfo else when.replace(tzinfo=UTC)


def kind_of(name: object) -> Kind:
    match word(name).lower():
        case "llm" | "generation" | "response" | "chat" | "generate_content" | "text_completion":
            return "model"
        case "tool" | "function" | "execute_tool":
            return "tool"
        case "agent" | "invoke_agent":
            return "agent"
    return ""


def unpacked(value: object) -> object:
    """Some exports encode as JSON what was JSON already."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    return decoded(value)


def prompt(sent: object) -> list[Record]:
    """The messages in a request's body, a list, a batch of one list, or a bare string."""
    value = unpacked(sent)
    if isinstance(value, dict) and not role_of(value):
        system = first(value, "system", "instructions")
        opening: list[Record] = [{"role": "system", "content": system}] if system else []
        return opening + prompt(first(value, "messages", "input", "contents", "prompt", "prompts"))
    if isinstance(value, str):
        return [{"role": "user", "content": value}]
    if isinstance(value, list):
        return [message for each in value for message in prompt(each)]
    # Langfuse appends the tools' definitions to a prompt, in the tools' name.
    return [each for each in records([value]) if dig(each, "content", "type") != "function"]


def reply(said: object) -> Record:
    """One message, out of a response's body, its choices or its separate items."""
    content: list[object] = []
    calls: list[Record] = []
    tokens = None
    for item in _items(unpacked(said)):
        message = unwrapped(item)
        usage = first(message, "usage_metadata", "usage") or dig(message, "metadata", "usage")
        tokens = tokens or prompt_tokens(usage)
        if "toolName" in message or (role_of(message) == "call" and "role" not in message):
            calls.append(message)
        elif role_of(message) in ("assistant", "call") or "type" not in message:
            blocks = blocks_of(content_of(message))
            content += [message.get("reasoning_content"), *blocks]
            calls += [] if any(map(is_call, records(blocks))) else listed_calls(message)
        else:
            content.append(message)
    return {"role": "assistant", "content": content, "tool_calls": calls, "prompt_tokens": tokens}


def _items(value: object) -> Sequence[Record]:
    if isinstance(value, list):
        return [item for each in value for item in _items(each)]
    if not (fields := record(value)):
        return [] if value is None else [{"content": value}]
    if "role" in fields or "lc" in fields:
        return [fields]
    if choices := first(fields, "choices", "generations", "candidates"):
        return _items(choices)[:1]
    if not fields.get("name") and isinstance(
        inner := first(fields, "message", "messages", "output"), list | dict
    ):
        return _items(inner)
    if "role" in record(fields.get("content")):
        return [fields["content"]]
    # What is left over is the model's structured output.
    known = (
        {"type", "toolName"} & fields.keys()
        or content_of(fields) is not None
        or listed_calls(fields)
    )
    return [fields if known else {"content": fields}]
