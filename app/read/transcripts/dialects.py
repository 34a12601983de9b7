"""Whose messages these are, and whether they are understood well enough to be judged."""

import re
from collections.abc import Sequence

from collapsescope.app.errors import InputError, counted, listing

from .messages import (
    ARGUMENT_KEYS,
    content_of,
    is_call,
    is_result,
    listed_calls,
    role_of,
    unwrapped,
)
from .values import Record, dig, first, records, word, words_in

_TOOL_LIKE = re.compile(r"tool|call|function|action|command|exec", re.IGNORECASE)
_CALLS_KEY = re.compile(r"(tool|function)s?_?(call|use|invocation|request)", re.IGNORECASE)
_PARENTS = ("parent_id", "parentId", "parent_span_id", "parentSpanId", "parent_run_id")
_WAY_OUT = "Save the run as a list of OpenAI or Anthropic messages."


def dialect(messages: Sequence[Record]) -> str:
    if any("from" in each for each in messages):
        return "sharegpt"
    if not any("role" in each for each in messages) or any(
        each.get("type") in ("human", "ai") for each in messages
    ):
        return "langchain"
    if any("parts" in each and each.get("role") == "model" for each in messages):
        return "gemini"
    blocks = [block for each in messages for block in records(each.get("content"))]
    if any(block.get("type") in ("tool_use", "tool_result", "thinking") for block in blocks):
        return "anthropic"
    return "bedrock" if blocks and not any("type" in block for block in blocks) else "openai"


def unknown_roles(messages: Sequence[Record]) -> list[str]:
    """A note on the messages that are left out, if there are any."""
    names = [word(first(each, "role", "from")) for each in messages if not role_of(each)]
    if not (unknown := [name for name in names if name not in ("", "exit")]):
        return []
    roles = listing(dict.fromkeys(unknown))
    return [f"Left out {counted(len(unknown), 'message')} with an unknown role: {roles}."]


def refuse_foreign(messages: Sequence[Record]) -> None:
    """Many formats have a `role`. Without its tool calls, a loop would pass as healthy."""
    unread = [kind for each in messages if (kind := _unread_part(each))]
    replies = sum(role_of(each) in ("assistant", "call") for each in messages)
    if len(unread) > max(replies / 2, 1):
        raise InputError(
            "These look like messages, but in a format that is not known: much of the run is in "
            f"parts that cannot be read, such as {listing(dict.fromkeys(unread), 3)}. {_WAY_OUT}"
        )


def _unread_part(message: Record) -> str:
    role, fields = role_of(message), unwrapped(message)
    if not role:
        kind = word(first(fields, "role", "type", "kind", "event"))
        return kind if _TOOL_LIKE.search(kind) else ""
    if role == "call":
        known = first(fields, "name", "function", *ARGUMENT_KEYS) or content_of(fields)
        return "" if known or "tool" not in word(fields.get("type")) else word(fields["type"])
    blocks = records(content_of(fields))
    if role != "assistant" or any(map(is_call, blocks)) or listed_calls(fields):
        return ""
    for block in blocks:
        if (
            not is_result(block)
            and words_in(block) is None
            and (len(block) == 1 or "type" in block)
        ):
            return word(block.get("type")) or next(iter(block))
    held = (key for key, value in fields.items() if value and isinstance(value, list | dict))
    return next((key for key in held if _CALLS_KEY.match(key)), "")


def refuse_unread(lines: Sequence[Record]) -> None:
    """Each row of a trace repeats the history, and would be taken for a run of its own."""
    for line in lines:
        if line.get("schemaType") == "ModelInvocationLog" or dig(
            line, "trace", "orchestrationTrace"
        ):
            raise InputError(
                "This is one of Bedrock's invocation logs or agent traces, which are not read. "
                "Save the run's Converse messages instead."
            )
        nested = first(line, "trace_id", "traceId") and first(line, *_PARENTS)
        if nested and not role_of(line) and "messages" not in line:
            raise InputError(
                "This is a trace with no model call in a known format (OpenTelemetry's gen_ai, "
                f"OpenInference, Langfuse, LangSmith or the Agents SDK). {_WAY_OUT}"
            )
