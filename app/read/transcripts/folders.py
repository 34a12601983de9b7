"""The logs behind the paths that were named, a piece at a time, so that few are in memory."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read import limits
from collapsescope.app.read.discovery.files import could_be_log
from collapsescope.app.read.source import Source
from collapsescope.core.agent.transcript import Transcript

from .conversations import messages_in
from .documents import check_size
from .frameworks import is_atif
from .messages import role_of
from .read import read_numbered
from .values import Record, decoded, record

# A larger file with a run on each line is read in pieces of about this size.
PIECE_BYTES = 500_000

_NUMBERED = re.compile(r".*\d.*\.json")
# Somewhere in its opening, every format has one of these; a trainer's log has none.
_SIGN = re.compile(
    rb'"(?:role|traj|conversations|messages|payload|sessionId|session_id|thread_id|trace_?[iI][dD])"'
    rb'|"(?:parts|spans|batches|samples|history)": ?\[|"source": ?"(?:agent|user)"'
    rb"|\A[^\n]*\brole\b|_journal/|header\.json"
)
_SIGN_BYTES, _FILES_TRIED = 100_000, 8
_OF_A_TRACE = {"trace_id", "traceId", "run_type", "span_id", "sessionId"}


@dataclass(frozen=True, slots=True)
class Log:
    """A `file` in `parent`; or with none, a folder with a file for each message, its `parts`.

    `folder` is the one that the user named, if the log was found in one.
    """

    parent: Path
    file: str
    name: str
    folder: Path | None = None
    parts: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        """Made when it is needed, since a path of its own would double a fleet's list of logs."""
        return self.parent / self.file

    def open(self) -> Source:
        """Raises InputError or OSError."""
        if self.parts:
            files = [self.parent / part for part in self.parts]
            check_size(sum(file.stat().st_size for file in files))
            return Source(self.name, b"\n".join(file.read_bytes() for file in files))
        if self.folder and self.file.lower() == "collapse.md":
            raise InputError("A policy is used only where it is given, as --policy.")
        # Opening a pipe would wait for its writer.
        if self.folder and not (self.path.is_file() and could_be_log(self.file)):
            raise InputError("This is not a transcript.")
        return replace(Source.from_path(self.path), name=self.name)


def find_logs(paths: Sequence[Path]) -> list[Log]:
    return [log for path in paths for log in _walk(path)]


def _walk(folder: Path) -> Iterator[Log]:
    """Hidden files are passed over. A folder that cannot be opened is a log that cannot be."""
    if not folder.is_dir():
        yield Log(folder.parent, folder.name, folder.name)
        return
    closed: list[OSError] = []
    seen, top = 0, Path(folder.resolve().name)
    for root, folders, files in os.walk(folder, onerror=closed.append):
        folders[:] = sorted(name for name in folders if could_be_log(f"{name}/log"))
        seen += len(files)
        advice = "Name a folder further in, or the transcripts themselves."
        limits.check(seen, limits.FILES, f"files in {quote(folder, 200)}", advice)
        here, shown = Path(root), top / Path(root).relative_to(folder)
        files = sorted(name for name in files if not name.startswith("."))
        parts = parts_of_one_run(shown.name, files, partial(_opening, here))
        if parts:
            yield Log(here, "", shown.as_posix(), folder, parts)
        for name in sorted(set(files).difference(parts)):
            yield Log(here, name, (shown / name).as_posix(), folder)
    yield from (Log(Path(error.filename), "", error.filename, folder) for error in closed)


def _opening(folder: Path, name: str) -> bytes:
    if not ((folder / name).is_file() and os.access(folder / name, os.R_OK)):
        return b""
    with (folder / name).open("rb") as file:
        return file.read(limits.LINE_BYTES)


def parts_of_one_run(
    folder: str, files: Sequence[str], content: Callable[[str], bytes]
) -> tuple[str, ...]:
    """The numbered files in order, if each is one event or one message of a conversation."""
    numbered = sorted(filter(_NUMBERED.fullmatch, files), key=_by_numbers)
    if folder == "events" and any(re.match(r"(event-)?\d", name) for name in numbered):
        return tuple(numbered)
    roles = set()
    for name in numbered[:3]:
        document = _document(content(name))
        if not role_of(document) or messages_in(document):
            return ()
        roles.add(role_of(document))
    return tuple(numbered) if len(roles) > 1 else ()


def _by_numbers(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _document(content: bytes) -> Record:
    return record(decoded(content.decode("utf-8-sig", "replace")))


@dataclass(frozen=True)
class Piece:
    """A whole log, or where `first_line` is not 0, some of its lines."""

    source: Source
    first_line: int = 0

    def read(self) -> dict[int, Transcript]:
        return read_numbered(self.source, self.first_line)


def pieces(source: Source) -> Iterator[tuple[Piece, float]]:
    """Each with the share of the log that is read by its end.

    A log that grows keeps all of its pieces but the last.
    """
    if source.size <= PIECE_BYTES or not _has_a_run_a_line(source):
        yield Piece(source), 1.0
        return
    first_line = 1
    with source.unpacked() as (stream, share):
        while block := stream.read(PIECE_BYTES):
            block += stream.readline(limits.JSON_OBJECT_BYTES)
            yield Piece(Source(source.name, block), first_line), share()
            first_line += block.count(b"\n")


def _has_a_run_a_line(source: Source) -> bool:
    try:
        with source.unpacked() as (stream, _):
            line, more = stream.readline(limits.LINE_BYTES), stream.read(1)
        line.decode()
    # The reader of whole files deals with other encodings, with zstd, and with damage.
    except (InputError, OSError, UnicodeError):
        return False
    document = _document(line) if more else {}
    is_run = is_atif(document) or (messages_in(document) and not role_of(document))
    return bool(is_run) and not _OF_A_TRACE & document.keys()


def holds_transcripts(path: Path) -> bool:
    """Whether a file, or one of the first in a folder, has a run with tool calls or several turns.

    Single answers are a model's outputs, and no agent's run.
    """
    logs = _walk(path) if path.is_dir() or path.is_file() else []
    for log in islice(logs, _FILES_TRIED):
        with suppress(InputError, OSError):
            source = log.open()
            if _SIGN.search(source.head(_SIGN_BYTES)):
                runs = next(pieces(source))[0].read().values()
                if any(run.turns[1:] or run.turns[0].calls for run in runs):
                    return True
    return False
