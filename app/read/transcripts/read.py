"""From a file or messages in memory to transcripts. A format is told by its content."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from collapsescope.app.errors import InputError, NotText, NotTranscript, NotYet, bare, counted
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables.text import UTF_8, TextStream, legacy_notes
from collapsescope.core.agent.transcript import Transcript

from . import claude_code, codex, frameworks, gemini
from .builder import encodable
from .conversations import (
    messages_in,
    read_conversation,
    read_rows,
    refuse_foreign,
    refuse_unread,
    run_name,
)
from .documents import check_turn, read_documents
from .facts import with_facts
from .inspect_ai import is_inspect, read_archive, read_inspect
from .messages import role_of
from .tracers import read_traces
from .values import Record, first, records, word

EXAMPLE = (
    'A form that works is [{"role": "user", "content": "Fix the test"}, '
    '{"role": "assistant", "content": "Done"}], or a CSV file with the columns role and content.'
)
_ZIP = b"PK\x03\x04"
_TOO_DEEP = "The data is nested too deeply to be a transcript."


def read_transcripts(source: Source) -> list[Transcript]:
    """One transcript for each run in the file, in the file's order."""
    try:
        return list(read_numbered(source).values())
    except InputError as error:
        raise in_file(source.name, error) from None


def in_file(name: str, error: InputError) -> InputError:
    return type(error)(f"{bare(name)}: {error.cause}", error.example)


def read_numbered(source: Source, first_line: int = 0) -> dict[int, Transcript]:
    """The runs, by their numbers in the file. An error does not name the file.

    With a `first_line`, the source is some lines of a file that has a run on each, and the runs
    have their bare ids as their names.
    """
    try:
        if not first_line:
            return _named(*_read(source))
        documents, notes = read_documents(source, UTF_8, first_line)
        return _with_turns(dict(enumerate(_find_runs(documents), first_line)), notes)
    except RecursionError:
        raise InputError(_TOO_DEEP, EXAMPLE) from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from None


def from_messages(messages: Sequence[Mapping[str, Any]]) -> Transcript:
    """One run, from messages in OpenAI's or Anthropic's form."""
    try:
        run = read_conversation({"messages": list(messages)})
        return _named([run] if run else [], [])[1]
    except RecursionError:
        raise InputError(_TOO_DEEP, EXAMPLE) from None


def _read(source: Source) -> tuple[list[Transcript], list[str]]:
    magic = source.head(4)
    archived = read_archive(source) if magic == _ZIP else None
    if archived is not None:
        return archived, []
    if magic in (b"PAR1", _ZIP):
        return read_rows(source)
    text = _opened(source)
    if not text.head.strip():
        raise NotTranscript("The file is empty.", EXAMPLE)
    if not text.head.lstrip("\ufeff \t\n").startswith(("{", "[")):
        runs, notes = read_rows(source)
        # JSON Lines may open with a comment, or with the end of a line that was cut.
        if runs or '\n{"' not in text.head:
            return runs, notes
    documents, notes = read_documents(source, text.encoding or UTF_8)
    return _find_runs(documents), [*legacy_notes(text.encoding), *notes]


def _opened(source: Source) -> TextStream:
    try:
        return TextStream(source, no_progress)
    except NotText:
        raise NotTranscript("This is binary data, not a transcript.", EXAMPLE) from None


def _named(runs: list[Transcript], notes: list[str]) -> dict[int, Transcript]:
    if not runs:
        raise NotTranscript("This is not a transcript in a known format.", EXAMPLE)
    names = unique_names({number: run.name for number, run in enumerate(runs, 1)})
    named = {number: replace(run, name=names[number]) for number, run in enumerate(runs, 1)}
    kept = _with_turns(named, notes)
    if not kept:
        raise NotYet("There is no assistant turn to check.", EXAMPLE)
    return kept


def _with_turns(runs: dict[int, Transcript], notes: list[str]) -> dict[int, Transcript]:
    kept = {number: run for number, run in runs.items() if run.turns}
    for run in kept.values():
        check_turn(len(run.system), "the system prompt")
        for number, turn in enumerate(run.turns, 1):
            calls = sum(len(call.arguments) + len(call.result or "") for call in turn.calls)
            check_turn(len(turn.request) + len(turn.text) + calls, f"turn {number:,}")
    if silent := len(runs) - len(kept):
        notes = [*notes, f"Left out {counted(silent, 'run')} with no assistant turn."]
    return {number: replace(run, notes=(*notes, *run.notes)) for number, run in kept.items()}


def unique_names(ids: dict[int, str]) -> dict[int, str]:
    """By a run's number in its file: its id, or that number, or both. An only run has none."""
    if len(ids) == 1:
        return dict.fromkeys(ids, "")
    names = {number: name or str(number) for number, name in ids.items()}
    uses = Counter(names.values())
    return {
        number: name if uses[name] == 1 else f"{name}#{number}" for number, name in names.items()
    }


_EVENT_LOGS = (
    (codex.is_codex, codex.read_codex),
    (codex.is_codex_exec, codex.read_codex_exec),
    (claude_code.is_claude_code, claude_code.read_claude_code),
    (gemini.is_gemini_session, gemini.read_gemini_session),
    (gemini.is_gemini_stream, gemini.read_gemini_stream),
    (frameworks.is_openhands, frameworks.read_openhands),
    (frameworks.is_pydantic_ai, frameworks.read_pydantic_ai),
)


def _find_runs(document: object) -> list[Transcript]:
    if isinstance(document, list):
        return _in_list(document)
    return _with_provenance(_in_object(document), [document]) if isinstance(document, dict) else []


def _in_list(items: list[object]) -> list[Transcript]:
    lines = records(items)
    if runs := _in_events(lines):
        return _with_provenance(runs, lines)
    refuse_unread(lines)
    runs = [run for item in items for run in _find_runs(item)]
    # A message may quote a conversation, and is still only a message.
    if len(runs) < sum(bool(role_of(line)) for line in lines):
        refuse_foreign(lines)
        return _with_provenance(_in_messages(lines), lines)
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
    runs = (
        read_conversation({"id": key, "messages": messages}) for key, messages in by_run.items()
    )
    return [run for run in runs if run]


def _in_object(document: Record) -> list[Transcript]:
    if frameworks.is_atif(document):
        return [with_facts(frameworks.read_atif(document), [document])]
    if is_inspect(document):
        return read_inspect(document)
    if runs := _in_events(_history(document)):
        name = encodable(run_name(document))
        main, *others = (replace(run, name=run.name or name) for run in runs)
        return [with_facts(main, [document]), *others]
    if run := read_conversation(document):
        refuse_foreign(messages_in(document))
        return [with_facts(run, [document])]
    return _find_runs(first(document, "runs", "results", "transcripts", "data"))


def _history(document: Record) -> list[Record]:
    """Older OpenHands histories pair each action with its observation."""
    events = first(document, "history", "events", "trajectory", "messages")
    if not isinstance(events, list):
        return []
    return [event for item in events for event in records(item) or records([item])]


def _with_provenance(runs: list[Transcript], documents: list[Record]) -> list[Transcript]:
    if any(document.get("provenance") == "synthetic" for document in documents):
        return [replace(run, synthetic=True) for run in runs]
    return runs
