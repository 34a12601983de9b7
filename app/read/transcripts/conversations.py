"""Runs that are a list of messages: bare, inside an object, or as the rows of a table.

A list that is not understood well enough to be judged is refused.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from collapsescope.app.errors import InputError, counted, listing
from collapsescope.app.read.cells.numbers import until_settled
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables.containers import open_table
from collapsescope.app.read.tables.table import Table
from collapsescope.app.read.tables.text import legacy_notes
from collapsescope.core.agent.transcript import Transcript

from .builder import Builder
from .facts import with_facts
from .messages import (
    ARGUMENT_KEYS,
    add_messages,
    content_of,
    is_call,
    is_result,
    listed_calls,
    role_of,
    unwrapped,
)
from .values import Record, count, decoded, dig, first, record, records, text_of, word, words_in

_PLACES = (
    ("messages",), ("history",), ("traj",), ("conversations",), ("conversation",),
    ("trajectory",), ("output", "messages"), ("outputs", "messages"), ("values", "messages"),
    ("chat_history",), ("turns",), ("input",), ("contents",), ("body", "messages"),
    ("request", "messages"),
)  # fmt: skip


def run_name(document: Record) -> str:
    return word(first(document, "id", "run_id", "instance_id", "task_id", "session_id"))


def read_conversation(document: Record, source_format: str = "") -> Transcript | None:
    messages = messages_in(document)
    if not messages:
        return None
    harness = _harness(document)
    run = Builder(source_format or harness or dialect(messages), run_name(document))
    run.system.append(text_of(first(document, "system", "instructions")))
    run.model = word(
        first(document, "model", "modelId")
        or dig(document, "info", "config", "model", "model_name")
    )
    run.context_window = count(document.get("context_window"))
    if harness == "mini-swe-agent":
        messages = _with_observations(messages)
    add_messages(run, messages, fenced=harness.endswith("swe-agent"))
    run.notes = unknown_roles(messages)
    return run.finished()


def messages_in(document: Record) -> list[Record]:
    for place in _PLACES:
        found = records(decoded(dig(document, *place)))
        # SWE-agent opens its history with a demonstration, which the model did not write.
        if any(map(role_of, found)):
            return [message for message in found if not message.get("is_demo")]
    return []


def _harness(document: Record) -> str:
    is_mini = word(document.get("trajectory_format")).startswith("mini")
    if is_mini or dig(document, "info", "mini_version"):
        return "mini-swe-agent"
    if "history" in document and "trajectory" in document:
        return "swe-agent"
    return "tau-bench" if "traj" in document else ""


def _with_observations(messages: list[Record]) -> list[Record]:
    """The harness answers every reply, also one whose command it could not parse."""
    before = ["", *map(role_of, messages)]
    return [
        {**message, "role": "tool"}
        if (role, role_of(message)) == ("assistant", "user")
        else message
        for role, message in zip(before, messages, strict=False)
    ]


_TOOL_LIKE = re.compile(r"tool|call|function|action|command|exec", re.IGNORECASE)
_CALLS_KEY = re.compile(r"(tool|function)s?_?(call|use|invocation|request)", re.IGNORECASE)
_PARENTS = ("parent_id", "parentId", "parent_span_id", "parentSpanId", "parent_run_id")
_WAY_OUT = "Save the run as a list of OpenAI or Anthropic messages."


def dialect(messages: Sequence[Record]) -> str:
    if any("from" in message for message in messages):
        return "sharegpt"
    messages = [record(message.get("message")) or message for message in messages]
    has_roles = any("role" in message for message in messages)
    if not has_roles or any(message.get("type") in ("human", "ai") for message in messages):
        return "langchain"
    if any("parts" in message and message.get("role") == "model" for message in messages):
        return "gemini"
    blocks = [block for message in messages for block in records(message.get("content"))]
    if any(block.get("type") in ("tool_use", "tool_result", "thinking") for block in blocks):
        return "anthropic"
    return "bedrock" if blocks and not any("type" in block for block in blocks) else "openai"


def unknown_roles(messages: Sequence[Record]) -> list[str]:
    """A note on the messages that are left out, if there are any."""
    names = [word(first(message, "role", "from")) for message in messages if not role_of(message)]
    unknown = [name for name in names if name not in ("", "exit")]
    if not unknown:
        return []
    roles = listing(dict.fromkeys(unknown))
    return [f"Left out {counted(len(unknown), 'message')} with an unknown role: {roles}."]


def refuse_foreign(messages: Sequence[Record]) -> None:
    """Many formats have a `role`. Without its tool calls, a loop would pass as healthy."""
    unread = [kind for kind in map(_unread_part, messages) if kind]
    replies = sum(role_of(message) in ("assistant", "call") for message in messages)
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
        is_unknown = not is_result(block) and words_in(block) is None
        if is_unknown and (len(block) == 1 or "type" in block):
            return word(block.get("type")) or next(iter(block))
    held = (key for key, value in fields.items() if value and isinstance(value, list | dict))
    return next((key for key in held if _CALLS_KEY.match(key)), "")


def refuse_unread(lines: Sequence[Record]) -> None:
    """Each row of a trace repeats the history, and would be taken for a run of its own."""
    for line in lines:
        is_invocation_log = line.get("schemaType") == "ModelInvocationLog"
        if is_invocation_log or dig(line, "trace", "orchestrationTrace"):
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


_COLUMNS = {
    "role": ("role", "speaker", "from", "sender", "author"),
    "content": ("content", "text", "message", "value"),
    "run": ("run", "run_id", "conversation", "conversation_id", "session", "session_id", "task_id"),
    "timestamp": ("timestamp", "time", "created_at"),
    "prompt_tokens": ("context_tokens", "prompt_tokens", "input_tokens"),
    "tool_calls": ("tool_calls",),
    "tool_call_id": ("tool_call_id",),
    "model": ("model",),
}


def read_rows(source: Source) -> tuple[list[Transcript], list[str]]:
    """No runs if this is not such a table."""
    try:
        table = open_table(source, None, no_progress)
    except InputError:
        return [], []
    columns = _columns(table.header)
    if "role" not in columns or "content" not in columns:
        return [], []
    messages = until_settled(partial(_row_messages, table, columns))
    by_run = defaultdict(list)
    for message in filter(role_of, messages):
        by_run[message.get("run", "")].append(message)
    runs = [_run_of_rows(name, rows) for name, rows in (by_run or {"": []}).items()]
    return runs, [*legacy_notes(table.encoding()), *table.notes, *unknown_roles(messages)]


def _columns(header: list[str]) -> dict[str, int]:
    names = [re.sub(r"\W+", "_", name.lower()) for name in header]
    found = {
        field: [names.index(name) for name in usual if name in names]
        for field, usual in _COLUMNS.items()
    }
    return {field: places[0] for field, places in found.items() if places}


def _row_messages(table: Table, columns: dict[str, int]) -> list[Record]:
    others = {name: at for at, name in enumerate(table.header) if at not in columns.values()}
    return [
        {field: row[at] for field, at in columns.items()}
        | {"facts": {name: row[at] for name, at in others.items()}}
        for _, row in table.rows()
    ]


def _run_of_rows(name: str, messages: list[Record]) -> Transcript:
    run = Builder("csv", name)
    add_messages(run, messages)
    return with_facts(run.finished(), [message["facts"] for message in messages])
