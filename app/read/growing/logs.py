"""A folder of logs, or a log that is no text, followed as it grows."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from collapsescope.app.errors import InputError, NotYet
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.discovery.files import list_paths
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import assemble, count_batches
from collapsescope.app.read.source import Source

from .reader import GrowingReader
from .tail import QUIET_SECONDS, Growth, Tail

# Looking through a large folder may take this share of the time at most.
LOOKING_SHARE = 0.1


class LogsTail:
    """Like a Tail, for each log that is found. Logs may appear and vanish between two polls."""

    def __init__(self, path: Path, options: ReadOptions, *, once: bool = False) -> None:
        self.path, self._once, self._finder = path, once, Finder(options)
        self.forget()

    def forget(self) -> None:
        self._seen: object = None
        self._next = 0.0
        self._tails: dict[str, Tail] = {}
        self._latest: dict[str, tuple[object, Growth]] = {}

    def poll(self) -> Growth | None:
        if (start := time.monotonic()) < self._next:
            return None
        files = list_paths([self.path])
        stamps = {each.name: _stamp(each) for each in (*files.named, *files.found)}
        self._next = start + (time.monotonic() - start) / LOOKING_SHARE
        if stamps == self._seen:
            return None
        self._seen = stamps
        try:
            logs = self._finder.find(files).logs
        except InputError as error:
            raise NotYet(str(error)) from None
        grown = tuple(self._growth(log, [stamps[e.name] for e in log.leaves]) for log in logs)
        if all(each.new == b"" and not each.review for each in grown):
            return None
        whole = Source(self.path.name, parts=tuple(each.whole for each in grown))
        finished = all(each.finished for each in grown)
        return Growth(whole, None, finished, finished, review=True, logs=grown)

    def _growth(self, log: Source, stamps: list[tuple[int, int, bool]]) -> Growth:
        before, growth = self._latest.get(log.name, (None, None))
        if growth is not None and before == (log, stamps):
            return replace(growth, new=b"", review=False)
        old = all(each for *_, each in stamps)
        if isinstance(log.content, Path):
            tail = self._tails.setdefault(log.name, Tail(log.content, once=self._once))
            growth = tail.poll() or growth
            assert growth is not None
            growth = replace(growth, whole=replace(log, upto=growth.whole.upto))
        else:
            growth = Growth(log, None, old, old and self._once, review=True)
        self._latest[log.name] = (log, stamps), growth
        return growth


def _stamp(file: Source) -> tuple[int, int, bool]:
    changed = file.content.stat().st_mtime_ns if isinstance(file.content, Path) else 0
    return file.size, changed, time.time() - changed / 1e9 > QUIET_SECONDS


class LogsReader:
    """Only the logs that have grown are read again. One that is too short holds up no other."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._readers: dict[str, GrowingReader] = {}

    def whole(self, growth: Growth, trials: Sequence[Source] = ()) -> Dataset:
        tallies, problems = {}, []
        for log in growth.logs:
            reader = self._readers.setdefault(log.whole.name, GrowingReader(self._options, 1, 1))
            try:
                reader.add(log)
                tallies[log.whole] = reader.complete(log)
            except InputError as error:
                problems.append(error)
        if not tallies:
            raise problems[0]
        batches = count_batches(trials, self._options, mains=[*tallies.values()])
        return assemble(tallies, self._options, batches)
