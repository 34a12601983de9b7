"""Trajectory files that are read as they grow: only their new lines are parsed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from collapsescope.app.errors import InputError, NotYet
from collapsescope.app.read.cells.numbers import Numbers, Reread
from collapsescope.app.read.counting.scores import merge
from collapsescope.app.read.counting.selection import Place
from collapsescope.app.read.counting.sums import sum_cells
from collapsescope.app.read.counting.tally import Tally, tally_rows
from collapsescope.app.read.dataset import Dataset, Unread
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import assemble, count, count_batches, peek
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables.table import Chunk

from .tail import Growth

# Guesses about columns are made afresh until the file has this many steps.
SETTLED_STEPS = 8
# In these, what a line means depends on the lines before it.
_READ_WHOLE = ("console", "log rows", "unnumbered metric rows")
# The newest step is compared with this many before it, to see whether it is all there.
_RECENT_STEPS = 5


class GrowingReader:
    """Whatever cannot be added safely makes it read the whole file again, which is always right."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._parts: list[Tally] = []
        self._steps_at_start = 0
        self._header = b""
        self._lines = 0

    def add(self, growth: Growth) -> None:
        if growth.new == b"" and self._parts:
            return
        settled = self._parts and self._steps_at_start >= SETTLED_STEPS
        if growth.new and settled and (more := self._count(growth.new, growth.whole.name)):
            self._parts.append(more)
            self._lines += growth.new.count(b"\n")
        else:
            self._start_afresh(growth.whole)

    def whole(self, growth: Growth, trials: Sequence[Source] = ()) -> Dataset:
        tally = self.complete(growth)
        return assemble([tally], self._options, count_batches(trials, self._options, tally))

    def complete(self, growth: Growth) -> Tally:
        """All the steps that can be judged so far."""
        kept = _joined(self._parts)
        self._parts = [kept]

        def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
            """Only steps that are logged twice are looked up in the file."""
            return peek(growth.whole, self._options, kept.guesses).chunks(wanted)

        tally = replace(kept.copy(), source=growth.whole, table=replace(kept.table, chunks=chunks))
        if tally.roles.is_long and not growth.quiet:
            _hold_back_half_written(tally)
        return tally

    def _start_afresh(self, whole: Source) -> None:
        self._parts = []
        tally = count(whole, self._options, no_progress)
        with whole.raw() as file:
            self._header = b"".join(file.readline() for _ in range(tally.table.header_lines))
            blocks = iter(lambda: file.read(1 << 22), b"")
            self._lines = tally.table.header_lines + sum(block.count(b"\n") for block in blocks)
        self._parts, self._steps_at_start = [tally], len(tally.places)

    def _count(self, new: bytes, name: str) -> Tally | None:
        old = self._parts[0]
        # Segments are thinned by how much the whole file holds, and rows numbered from its start.
        has_segments = old.segments is not None and old.segments.values
        if has_segments or not old.roles.time or old.table.shape in _READ_WHOLE:
            return None
        known, shift = old.table.header, self._lines - old.table.header_lines
        try:
            encoding = Layout(encoding=old.guesses.encoding)
            table = peek(Source(name, self._header + new), self._options, encoding)
            if table.shape != old.table.shape or (table.keyed and table.notes):
                return None
            if table.header != known and (self._header or not set(table.header) <= set(known)):
                return None
            numbers = Numbers(old.guesses.decimal, table.separator)
            chunks = partial(table.part_of, known, lines_before=shift, fixed={})
            widened = replace(table, header=known, chunks=chunks)
            assert old.order is not None
            abandoned = old.order.abandoned()
            more = tally_rows(
                old.source, old.order.following(widened), old.roles, self._options, numbers
            )
        except (InputError, Reread):
            return None
        if old.order.abandoned() != abandoned:
            return None  # Rows that were counted long ago must go.
        if more.set_aside or len(more.unread) > len(old.unread):
            return None  # Only the whole file tells what totals are, and how much is unreadable.
        # The first cell to tell the decimal mark may change what earlier ones mean.
        return (
            replace(more, table=old.table) if more.guesses.decimal == old.guesses.decimal else None
        )


class LogsReader:
    """Only the logs that have grown are read again. One that is too short holds up no other."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._readers: dict[str, GrowingReader] = {}

    def whole(self, growth: Growth, trials: Sequence[Source] = ()) -> Dataset:
        tallies, problems = [], {}
        for log in growth.logs:
            reader = self._readers.setdefault(log.whole.name, GrowingReader(self._options))
            try:
                reader.add(log)
                tallies.append(reader.complete(log))
            except InputError as error:
                problems[log.whole.name] = error
        if not tallies:
            raise next(iter(problems.values()))
        batches = count_batches(trials, self._options, tallies[0])
        dataset = assemble(tallies, self._options, batches)
        unread = [
            Unread(name, str(error))
            for name, error in problems.items()
            if not isinstance(error, NotYet)
        ]
        return replace(dataset, unread=(*dataset.unread, *unread))


def _joined(parts: Sequence[Tally]) -> Tally:
    """What tallying the parts' rows in one go would have given."""
    first, long = parts[0], parts[0].roles.is_long
    if len(parts) == 1:
        return first
    places: dict[Place, int] = {}
    states: dict[str, int] = {}
    place_of, record_of, state_of, records = [], [], [], 0
    for part in parts:
        own = np.array([places.setdefault(place, len(places)) for place in part.places], np.int64)
        renamed = np.array([states.setdefault(name, len(states)) for name in part.states], np.int64)
        place_of.append(own[part.place])
        record_of.append(own[part.record] if long else part.record + records)
        state_of.append(renamed[part.state])
        records += len(part.place)
    place, record, state = map(np.concatenate, (place_of, record_of, state_of))
    line = np.concatenate([part.line for part in parts])
    weight = np.concatenate([part.weight for part in parts])
    has_data = np.concatenate([part.has_data for part in parts])
    if long:
        keys, weight = sum_cells(record << 32 | state, weight)
        record, state = keys >> 32, keys & 0xFFFFFFFF
        place, earliest = np.unique(place, return_index=True)
        line, has_data = line[earliest], np.bincount(record, minlength=len(places)) > 0
    return replace(
        first,
        places=list(places),
        states=list(states),
        place=place,
        line=line,
        has_data=has_data,
        record=record,
        state=state,
        weight=weight,
        rows=sum(part.rows for part in parts),
        dropped=sum((part.dropped for part in parts), Counter[str]()),
        logged={at: np.concatenate([part.logged[at] for part in parts]) for at in first.logged},
        groups=merge(
            dict(first.groups), chain.from_iterable(part.groups.items() for part in parts[1:])
        ),
        vectors={digest: vector for part in parts for digest, vector in part.vectors.items()},
        percent=any(part.percent for part in parts),
    )


def _hold_back_half_written(tally: Tally) -> None:
    """A half-written step looks like a collapse, since it lacks some of its states.

    So a run's newest step waits until it is as large as one of the last few. Where their sizes
    differ so much that this proves little, it must have as many states as one of them too.
    """
    totals = np.bincount(tally.record, tally.weight, len(tally.places))
    states = np.bincount(tally.record, minlength=len(tally.places))

    def is_complete(newest: int, recent: list[int]) -> bool:
        if not recent or totals[newest] < 0.9999 * totals[recent].min():
            return False
        even = totals[recent].max() <= 1.25 * totals[recent].min()
        return bool(even or states[newest] >= states[recent].min())

    tally.leave_out(
        [
            newest
            for *earlier, newest in tally.main_steps().values()
            if not is_complete(newest, earlier[-_RECENT_STEPS:])
        ]
    )
    if not tally.has_data.any():
        raise NotYet("The first step is not complete yet.")
