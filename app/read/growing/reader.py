"""A trajectory file that is read as it grows: only its new lines are parsed."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.numbers import Numbers, Reread, is_missing
from collapsescope.app.read.counting.selection import Place
from collapsescope.app.read.counting.tally import Tally, tally_rows
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.layout import Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import assemble, count, count_batches, peek
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.tables.table import Chunk, Column

from . import joining, unfinished
from .tail import Growth

# Guesses about columns are made afresh until the file has this many steps.
SETTLED_STEPS = 8
# In these, what a line means depends on the lines before it.
_READ_WHOLE = ("console", "log rows", "unnumbered metric rows")


class GrowingReader:
    """Whatever cannot be added safely makes it read the whole file again, which is always right.

    Beside the whole, it keeps each run's `first` and `last` so many steps, which cost the same
    to judge however long the file is.
    """

    def __init__(self, options: ReadOptions, first: int, last: int) -> None:
        self._options, self.first, self._last = options, first, last
        self._parts: list[Tally] = []
        self._ends: Tally | None = None
        self._places: set[Place] = set()
        self._header = b""
        self._lines = 0

    def add(self, growth: Growth) -> bool:
        """Whether the new rows only carry their runs on: no trials, and no earlier step again."""
        if growth.new == b"" and self._parts:
            return False
        settled = self._ends and len(self._places) >= SETTLED_STEPS
        more = self._count(growth.new, growth.whole.name) if growth.new and settled else None
        if not (more and self._ends and growth.new):
            self._start_afresh(growth.whole)
            return False
        earlier = joining.ends(self._ends, self.first, self._last)
        newest = {earlier.places[steps[-1]] for steps in joining.main_steps(earlier).values()}
        carries_on = np.isnan(more.measures.get("p_rec", np.nan)).all() and all(
            is_missing(place.branch) and (place in newest or place not in self._places)
            for place in more.places
        )
        self._parts.append(more)
        self._places.update(more.places[at] for at in more.place[more.has_data].tolist())
        self._lines += growth.new.count(b"\n")
        self._ends = joining.joined([earlier, more])
        return bool(carries_on)

    def _start_afresh(self, whole: Source) -> None:
        self._parts, self._ends = [], None
        tally = count(whole, self._options, no_progress)
        with whole.raw() as file:
            self._header = b"".join(file.readline() for _ in range(tally.table.header_lines))
            blocks = iter(lambda: file.read(1 << 22), b"")
            self._lines = tally.table.header_lines + sum(block.count(b"\n") for block in blocks)
        self._parts, self._ends, self._places = [tally], tally, set(tally.places)

    def _count(self, new: bytes, name: str) -> Tally | None:
        old = self._parts[0]
        if not old.roles.time:
            return None  # Rows are numbered from the start of the file.
        if old.table.shape in _READ_WHOLE:
            return None
        known, shift = old.table.header, self._lines - old.table.header_lines
        try:
            encoding = Layout(encoding=old.guesses.encoding)
            table = peek(Source(name, self._header + new), self._options, encoding)
            if table.shape != old.table.shape or (table.keyed and table.notes):
                return None
            if table.header != known and (self._header or not set(table.header) <= set(known)):
                return None
            own = {known.index(column): at for at, column in enumerate(table.header)}

            def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
                for chunk in table.chunks([own[at] for at in wanted if at in own]):
                    blank = Column([""], np.zeros(len(chunk.lines), np.int64))
                    columns = {at: chunk.columns[own[at]] if at in own else blank for at in wanted}
                    yield Chunk(columns, chunk.lines + shift)

            numbers = Numbers(old.decimal, table.separator)
            widened = replace(table, header=known, chunks=chunks)
            more = tally_rows(widened, old.roles, self._options, numbers)
        except (InputError, Reread):
            return None
        if more.set_aside:
            return None  # Only the whole file tells whether these rows are totals.
        # The first cell to tell the decimal mark may change what earlier ones mean.
        return replace(more, table=old.table) if more.decimal == old.decimal else None

    def complete(self, growth: Growth) -> Tally:
        """All the steps that can be judged so far."""
        self._parts = [tally := joining.joined(self._parts)]
        self._ends = joining.ends(tally, self.first, self._last)
        return self._judgeable(tally, growth)

    def whole(self, growth: Growth, trials: Sequence[Source] = ()) -> Dataset:
        tally = self.complete(growth)
        batches = count_batches(trials, self._options, mains=[tally])
        return assemble({growth.whole: tally}, self._options, batches)

    def ends(self, growth: Growth) -> Dataset:
        """Each run's first steps, its last ones, and those of the latest `add`."""
        assert self._ends is not None
        return assemble({growth.whole: self._judgeable(self._ends, growth)}, self._options)

    def _judgeable(self, kept: Tally, growth: Growth) -> Tally:
        def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
            """Only steps that are logged twice are looked up in the file."""
            return count(growth.whole, self._options, no_progress).table.chunks(wanted)

        # Assembling uses a tally up, so it gets a copy.
        roles = replace(kept.roles, columns=copy.copy(kept.roles.columns))
        roles.columns.roles = dict(roles.columns.roles)
        tally = replace(
            kept,
            table=replace(kept.table, chunks=chunks),
            roles=roles,
            places=list(kept.places),
            has_data=kept.has_data.copy(),
            dropped=kept.dropped.copy(),
            measures={name: values.copy() for name, values in kept.measures.items()},
            notes=list(kept.notes),
        )
        if roles.is_long and not growth.quiet:
            unfinished.hold_back_half_written(tally)
        elif not roles.is_long and not growth.finished:
            unfinished.hold_back_abandoned(tally)
        return tally
