"""From a file, or messages in memory, to transcripts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from collapsescope.app.errors import InputError, NotText, NotTranscript, NotYet, counted, printable
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables.text import UTF_8, TextStream, legacy_notes
from collapsescope.core.agent.transcript import Transcript

from .conversations import read_conversation
from .documents import check_turn, read_documents
from .formats import find_runs
from .inspect_ai import read_archive
from .tabular import read_rows

EXAMPLE = (
    'A form that works is [{"role": "user", "content": "Fix the test"}, '
    '{"role": "assistant", "content": "Done"}], or a CSV file with the columns role and content.'
)
_ZIP = b"PK\x03\x04"
_TOO_DEEP = f"The data is nested too deeply to be a transcript. {EXAMPLE}"


def read_transcripts(source: Source) -> list[Transcript]:
    """One transcript for each run in the file, in the file's order."""
    try:
        return _settled(*_read(source))
    except InputError as error:
        raise type(error)(f"{printable(source.name)}: {error}") from None
    except RecursionError:
        problem = _TOO_DEEP
    except OSError as error:
        problem = f"The file cannot be read: {error.strerror}."
    raise InputError(f"{printable(source.name)}: {problem}")


def from_messages(messages: Sequence[Mapping[str, Any]]) -> Transcript:
    """One run, from messages in OpenAI's or Anthropic's form."""
    try:
        run = read_conversation({"messages": list(messages)})
        return _settled([run] if run else [], [])[0]
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def _read(source: Source) -> tuple[list[Transcript], list[str]]:
    if (magic := source.head(4)) == _ZIP and (runs := read_archive(source)) is not None:
        return runs, []
    if magic in (b"PAR1", _ZIP):
        return read_rows(source)
    text = _opened(source)
    if not text.head.strip():
        raise NotTranscript(f"The file is empty. {EXAMPLE}")
    if not text.head.lstrip("\ufeff \t\n").startswith(("{", "[")):
        runs, notes = read_rows(source)
        # JSON Lines may open with a comment, or with the end of a line that was cut.
        if runs or '\n{"' not in text.head:
            return runs, notes
    documents, notes = read_documents(source, text.encoding or UTF_8)
    return find_runs(documents), [*legacy_notes(text.encoding), *notes]


def _opened(source: Source) -> TextStream:
    try:
        return TextStream(source, no_progress)
    except NotText:
        raise NotTranscript(f"This is binary data, not a transcript. {EXAMPLE}") from None


def _settled(runs: list[Transcript], notes: list[str]) -> list[Transcript]:
    if not runs:
        raise NotTranscript(f"This is not a transcript in a known format. {EXAMPLE}")
    kept = [run for run in _named(runs) if run.turns]
    if not kept:
        raise NotYet(f"There is no assistant turn to check. {EXAMPLE}")
    for run in kept:
        check_turn(len(run.system), "the system prompt")
        for number, turn in enumerate(run.turns, 1):
            calls = sum(len(call.arguments) + len(call.result or "") for call in turn.calls)
            check_turn(len(turn.request) + len(turn.text) + calls, f"turn {number:,}")
    if silent := len(runs) - len(kept):
        notes = [*notes, f"Left out {counted(silent, 'run')} with no assistant turn."]
    return [replace(run, notes=(*notes, *run.notes)) for run in kept]


def _named(runs: list[Transcript]) -> list[Transcript]:
    if len(runs) == 1:
        return [replace(runs[0], name="")]
    names = [run.name or str(number) for number, run in enumerate(runs, 1)]
    uses = Counter(names)
    return [
        replace(run, name=name if uses[name] == 1 else f"{name}#{number}")
        for number, (run, name) in enumerate(zip(runs, names, strict=True), 1)
    ]
