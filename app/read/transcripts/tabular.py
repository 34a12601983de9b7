"""A table with one message a row."""

import re
from collections import defaultdict
from functools import partial

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.numbers import until_settled
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables.containers import open_table
from collapsescope.app.read.tables.table import Table
from collapsescope.app.read.tables.text import legacy_notes
from collapsescope.core.agent.transcript import Transcript

from .builder import Builder
from .dialects import unknown_roles
from .messages import add_messages, role_of
from .values import Record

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
    messages = until_settled(partial(_messages, table, columns))
    by_run = defaultdict(list)
    for message in filter(role_of, messages):
        by_run[message.get("run", "")].append(message)
    runs = [_run(name, rows) for name, rows in (by_run or {"": []}).items()]
    return runs, [*legacy_notes(table.encoding()), *table.notes, *unknown_roles(messages)]


def _columns(header: list[str]) -> dict[str, int]:
    names = [re.sub(r"\W+", "_", name.lower()) for name in header]
    found = {
        field: [names.index(name) for name in usual if name in names]
        for field, usual in _COLUMNS.items()
    }
    return {field: places[0] for field, places in found.items() if places}


def _messages(table: Table, columns: dict[str, int]) -> list[Record]:
    return [{field: row[at] for field, at in columns.items()} for _, row in table.rows()]


def _run(name: str, messages: list[Record]) -> Transcript:
    run = Builder("csv")
    add_messages(run, messages)
    return run.finished(name)
