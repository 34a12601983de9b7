"""The whole lines that a file has gained, and the same for each log in a folder."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from collapsescope.app.errors import InputError, NotYet
from collapsescope.app.read.discovery.files import list_paths
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import GZIP, ZSTD, Source
from collapsescope.app.read.trainers.console import HEAD_BYTES, is_console

QUIET_SECONDS = 60
# Looking through a large folder may take this share of the time at most.
LOOKING_SHARE = 0.1

_CHECKED_BYTES = 2048
_BLOCK = 1 << 23
_NOT_BY_LINE = (b"PK\x03", b"PAR", GZIP, ZSTD, b"\xff\xfe", b"\xfe\xff", b"\xd0\xcf")


@dataclass(frozen=True)
class Growth:
    """`whole` is the file as far as it is usable. `new` is None where all must be read again.

    A `quiet` file ends in a whole line and has been untouched for a minute, so its last step or
    turn counts. A `finished` one is taken exactly as it is. For a folder, `logs` has each log's.
    """

    whole: Source
    new: bytes | None
    quiet: bool
    finished: bool
    logs: tuple["Growth", ...] = ()


class Tail:
    """With `once`, nobody will look again, so a file untouched for a minute is finished."""

    def __init__(self, path: Path, *, once: bool = False) -> None:
        self.path, self._once = path, once
        self.forget()

    def forget(self) -> None:
        self._offset, self._ends = 0, (b"", b"")
        self._seen: object = None

    def poll(self) -> Growth | None:
        """None if nothing has changed. Raises OSError, as for a file that is not there yet."""
        status = self.path.stat()
        old = time.time() - status.st_mtime > QUIET_SECONDS
        if (state := (status.st_ino, status.st_size, status.st_mtime_ns, old)) == self._seen:
            return None
        with self.path.open("rb") as file:

            def ends(offset: int) -> tuple[bytes, bytes]:
                size = min(offset, _CHECKED_BYTES)
                file.seek(0)
                first = file.read(size)
                file.seek(offset - size)
                return first, file.read(size)

            start = self._offset if ends(self._offset) == self._ends else 0
            head = ends(min(status.st_size, _CHECKED_BYTES))[0]
            # Of a large backlog only the end is needed here: the readers stream the rest.
            skipped = max(start, status.st_size - _BLOCK)
            file.seek(skipped)
            data = file.read(status.st_size - skipped)
            console = is_console(head, data[-HEAD_BYTES:])
            is_json = head.lstrip()[:1] in (b"{", b"[") and not console
            quoted = not (is_json or console) and skipped == start
            end = skipped + _whole_lines(data, quoted=quoted)
            self._seen, self._offset, self._ends = state, end, ends(end)
        finished = old and self._once
        document = is_json and data.rstrip()[-1:] in (b"}", b"]")
        if head.startswith(_NOT_BY_LINE) or (end < status.st_size and (finished or document)):
            self._offset, self._ends = 0, (b"", b"")
            return Growth(Source(self.path.name, self.path), None, old, finished)
        new = data[: end - start] if start and skipped == start else None
        quiet = old and end == status.st_size
        return Growth(Source(self.path.name, self.path, end), new, quiet, finished)


def _whole_lines(data: bytes, *, quoted: bool) -> int:
    """In a CSV, a line break inside quotation marks ends no row."""
    end = cut = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, end) if quoted else 0
    for _ in range(500):
        if quotes % 2 == 0:
            return cut
        previous = data.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - data.count(b'"', previous, cut), previous
    return end


class _Stamp(NamedTuple):
    size: int
    changed: int
    quiet: bool


class LogsTail:
    """Like a Tail, for each log that is found. Logs may appear and vanish between two polls."""

    def __init__(self, path: Path, options: ReadOptions, *, once: bool = False) -> None:
        self.path, self._once, self._finder = path, once, Finder(options)
        self.forget()

    def forget(self) -> None:
        self._seen: object = None
        self._next = 0.0
        self._tails: dict[str, Tail] = {}
        self._states: dict[Source, list[_Stamp]] = {}
        self._latest: dict[str, Growth] = {}

    def poll(self) -> Growth | None:
        if (start := time.monotonic()) < self._next:
            return None
        files = list_paths([self.path])
        stamps = {file.name: _stamp(file) for file in (*files.named, *files.found)}
        self._next = start + (time.monotonic() - start) / LOOKING_SHARE
        if stamps == self._seen:
            return None
        self._seen = stamps
        try:
            logs = self._finder.find(files).logs
        except InputError as error:
            raise NotYet(str(error)) from None
        states = {log: [stamps[file.name] for file in log.leaves] for log in logs}
        if all(self._states.get(log) == state for log, state in states.items()):
            return None
        grown = tuple(self._growth(log, state) for log, state in states.items())
        self._states = states
        whole = Source(self.path.name, parts=tuple(growth.whole for growth in grown))
        finished = all(growth.finished for growth in grown)
        return Growth(whole, None, finished, finished, logs=grown)

    def _growth(self, log: Source, stamps: list[_Stamp]) -> Growth:
        if self._states.get(log) == stamps:
            return replace(self._latest[log.name], new=b"")
        if isinstance(log.content, Path):
            tail = self._tails.setdefault(log.name, Tail(log.content, once=self._once))
            growth = tail.poll() or replace(self._latest[log.name], new=b"")
            growth = replace(growth, whole=replace(log, upto=growth.whole.upto))
        else:
            quiet = all(stamp.quiet for stamp in stamps)
            growth = Growth(log, None, quiet, quiet and self._once)
        self._latest[log.name] = growth
        return growth


def _stamp(file: Source) -> _Stamp:
    changed = file.content.stat().st_mtime_ns if isinstance(file.content, Path) else 0
    return _Stamp(file.size, changed, time.time() - changed / 1e9 > QUIET_SECONDS)
