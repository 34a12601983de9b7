"""A trajectory file that is read as it grows: new lines are counted and added to the tally."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError, NotYet

from .containers import open_table
from .dataset import Dataset
from .numbers import Numbers, is_missing
from .options import ReadOptions
from .read import assemble, count
from .source import Source, no_progress
from .table import Chunk, Column, Reread
from .tally import Tally, sum_cells, tally_rows

# Guesses about columns are made afresh until the file has this many steps.
SETTLED_STEPS = 8
RECENT_STEPS = 5


class GrowingReader:
    """Whatever cannot be added safely makes it read the whole file again, which is always right."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._tally: Tally | None = None
        self._header = b""
        self._lines = 0

    def reset(self) -> None:
        self._tally = None

    def add(self, new: bytes, whole: Source) -> None:
        """`new` is whole lines, and `whole` the file up to their end."""
        tally, self._tally = self._tally, None
        if (
            tally
            and len(tally.places) >= SETTLED_STEPS
            and (more := self._count(tally, new, whole.name))
        ):
            self._tally, self._lines = _merged(tally, more), self._lines + new.count(b"\n")
            return
        self._tally = count(whole, self._options, no_progress)
        with whole.raw() as file:
            start = file.read(1 << 20)
            self._lines = start.count(b"\n") + sum(
                block.count(b"\n") for block in iter(lambda: file.read(1 << 22), b"")
            )
        above = 0 if start.lstrip()[:1] == b"{" else int(self._tally.line.min()) - 1
        self._header = b"".join(start.splitlines(keepends=True)[:above])

    def _count(self, tally: Tally, new: bytes, name: str) -> Tally | None:
        known, shift = tally.table.header, self._lines - self._header.count(b"\n")
        try:
            table = open_table(Source(name, self._header + new), None, no_progress)
            if table.header != known and (self._header or not set(table.header) <= set(known)):
                return None
            own = {known.index(column): at for at, column in enumerate(table.header)}

            def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
                for chunk in table.chunks([own[at] for at in wanted if at in own]):
                    blank = Column([""], np.zeros(len(chunk.lines), np.int64))
                    yield Chunk(
                        {at: chunk.columns[own[at]] if at in own else blank for at in wanted},
                        chunk.lines + shift,
                    )

            numbers = Numbers(self._options.decimal, table.separator)
            more = tally_rows(
                replace(table, header=known, chunks=chunks), tally.roles, self._options, numbers
            )
        except (InputError, Reread):
            return None
        # A cell such as 1,234 can be read only in the light of the whole file.
        return None if numbers.note() else more

    def dataset(self, whole: Source, trials: Source | None, *, finished: bool) -> Dataset:
        """Until the file is `finished`, a newest step waits to be as large as the last few."""
        if self._tally is None:
            self.add(b"", whole)
        assert self._tally is not None
        kept = self._tally
        roles = replace(kept.roles, columns=copy.copy(kept.roles.columns))
        roles.columns.roles = dict(roles.columns.roles)
        tally = replace(
            kept,
            roles=roles,
            places=list(kept.places),
            has_data=kept.has_data.copy(),
            dropped=kept.dropped.copy(),
            measures={name: values.copy() for name, values in kept.measures.items()},
            notes=list(kept.notes),
        )
        if not tally.roles.is_long:
            # Steps logged again are looked up in the file.
            tally.table = (
                count(whole, self._options, no_progress).table
                if len(tally.place) > len(tally.places)
                else tally.table
            )
        elif not finished:
            _hold_back(tally)
        extra = count(trials, self._options, no_progress, trials_file=True) if trials else None
        return assemble({whole: tally}, self._options, trials, extra)


def _hold_back(tally: Tally) -> None:
    totals = np.bincount(tally.record, tally.weight, len(tally.places))
    steps: dict[str, list[int]] = {}
    for at, place in enumerate(tally.places):
        if is_missing(place.branch) and totals[at]:
            steps.setdefault(place.run, []).append(at)
    for *earlier, newest in steps.values():
        if not earlier or totals[newest] < 0.9999 * totals[earlier[-RECENT_STEPS:]].min():
            tally.keep_cells(tally.record != newest)
            tally.places[newest], tally.has_data[newest] = (
                tally.places[newest]._replace(time=""),
                False,
            )
    if not tally.has_data.any():
        raise NotYet("The first step is not complete yet.")


def _merged(old: Tally, new: Tally) -> Tally:
    places = {place: at for at, place in enumerate(old.places)}
    states = {state: at for at, state in enumerate(old.states)}
    place_of = np.array(
        [places.setdefault(each, len(places)) for each in new.places], dtype=np.int64
    )
    state_of = np.array(
        [states.setdefault(each, len(states)) for each in new.states], dtype=np.int64
    )
    state, weight = np.append(old.state, state_of[new.state]), np.append(old.weight, new.weight)
    if old.roles.is_long:
        keys, weight = sum_cells(np.append(old.record, place_of[new.record]) << 32 | state, weight)
        record, state, place = keys >> 32, keys & 0xFFFFFFFF, np.arange(len(places))
        line = np.append(old.line, new.line[place_of >= len(old.places)])
        has_data = np.bincount(record, minlength=len(places)) > 0
    else:
        record, place = (
            np.append(old.record, new.record + len(old.place)),
            np.append(old.place, place_of[new.place]),
        )
        line, has_data = np.append(old.line, new.line), np.append(old.has_data, new.has_data)
    return replace(
        old,
        places=list(places),
        states=list(states),
        place=place,
        line=line,
        has_data=has_data,
        record=record,
        state=state,
        weight=weight,
        rows=old.rows + new.rows,
        dropped=old.dropped + new.dropped,
        measures={
            name: np.append(values, new.measures[name]) for name, values in old.measures.items()
        },
        vectors=old.vectors | new.vectors,
        percent=old.percent or new.percent,
    )
