"""Telling a log's format by its content, and finding the runs in it."""

from dataclasses import replace

from collapsescope.core.agent.transcript import Transcript

from .atif import is_atif, read_atif
from .builder import encodable
from .claude_code import is_claude_code, read_claude_code
from .codex import is_codex, read_codex
from .codex_exec import is_codex_exec, read_codex_exec
from .conversations import messages_in, read_conversation, run_name
from .dialects import refuse_foreign, refuse_unread
from .gemini import is_gemini_session, is_gemini_stream, read_gemini_session, read_gemini_stream
from .inspect_ai import is_inspect, read_inspect
from .messages import role_of
from .openhands import is_openhands, read_openhands
from .pydantic_ai import is_pydantic_ai, read_pydantic_ai
from .traces.exports import read_traces
from .values import Record, first, records, word

_EVENT_LOGS = (
    (is_codex, read_codex),
    (is_codex_exec, read_codex_exec),
    (is_claude_code, read_claude_code),
    (is_gemini_session, read_gemini_session),
    (is_gemini_stream, read_gemini_stream),
    (is_openhands, read_openhands),
    (is_pydantic_ai, read_pydantic_ai),
)


def find_runs(document: object) -> list[Transcript]:
    if isinstance(document, list):
        return _in_list(document)
    return _marked(_in_object(document), [document]) if isinstance(document, dict) else []


def _in_list(items: list[object]) -> list[Transcript]:
    lines = records(items)
    if runs := _in_events(lines):
        return _marked(runs, lines)
    refuse_unread(lines)
    runs = [run for item in items for run in find_runs(item)]
    # A message may quote a conversation, and is still only a message.
    if len(runs) < sum(bool(role_of(line)) for line in lines):
        refuse_foreign(lines)
        return _marked(_in_messages(lines), lines)
    return runs


def _in_events(lines: list[Record]) -> list[Transcript]:
    for recognises, read in _EVENT_LOGS:
        if any(map(recognises, lines)):
            return read(lines)
    return read_traces(lines)


def _in_messages(lines: list[Record]) -> list[Transcript]:
    """Messages that each name their run are kept apart by it."""
    by_run: dict[str, list[Record]] = {}
    name = ""
    for line in lines:
        name = word(first(line, "run_id", "conversation_id", "session_id")) or name
        if role_of(line) or "role" in line:
            by_run.setdefault(name, []).append(line)
    # Some tracers give every message an id of its own under these names.
    if len(by_run) > len(lines) / 2:
        by_run = {"": lines}
    runs = (read_conversation({"id": key, "messages": each}) for key, each in by_run.items())
    return [run for run in runs if run]


def _in_object(document: Record) -> list[Transcript]:
    if is_atif(document):
        return [read_atif(document)]
    if is_inspect(document):
        return read_inspect(document)
    if runs := _in_events(_history(document)):
        name = encodable(run_name(document))
        return [replace(run, name=run.name or name) for run in runs]
    if run := read_conversation(document):
        refuse_foreign(messages_in(document))
        return [run]
    return find_runs(first(document, "runs", "results", "transcripts", "data"))


def _history(document: Record) -> list[Record]:
    """Older OpenHands histories pair each action with its observation."""
    events = first(document, "history", "events", "trajectory", "messages")
    if not isinstance(events, list):
        return []
    return [event for each in events for event in records(each) or records([each])]


def _marked(runs: list[Transcript], documents: list[Record]) -> list[Transcript]:
    if any(each.get("provenance") == "synthetic" for each in documents):
        return [replace(run, synthetic=True) for run in runs]
    return runs
