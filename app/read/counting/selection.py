"""Which rows are used, which step of which series each belongs to, and why the rest are not."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.dates import MONTHS, PERIODS, SERIAL
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles, matches, segment_columns
from collapsescope.app.read.tables.table import Chunk, Column, Table
from collapsescope.core.series import Bools, Ints

_SECONDS = re.compile(r"(?<=\d:\d\d):\d\d([.,]\d+)?")


class Place(NamedTuple):
    """Where a row belongs, in the file's own spelling. `branch` is empty in the main run."""

    run: str
    trial: str
    branch: str
    intervention: str
    time: str


@dataclass(eq=False)
class Selection:
    """`places` numbers every place seen, and `first_line` says where each first appears.

    `set_aside` holds the rows that were left out as totals, by their label.
    """

    table: Table
    roles: Roles
    every: str | None
    places: dict[Place, int] = field(default_factory=lambda: defaultdict(count().__next__))
    first_line: list[int] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    set_aside: dict[str, list[Chunk]] = field(default_factory=dict)
    rows: int = 0
    _numbered: Counter[str] = field(default_factory=Counter)

    def wanted(self, values: Sequence[int]) -> list[int]:
        """Every column that is read, with those that hold the `values`."""
        roles = self.roles
        wanted = {*roles.placing, *values, *roles.filters, *roles.beside.values()}
        return sorted(wanted.union(self._row_labels, self.segments, roles.columns.claimed("user")))

    def chunks(
        self, values: Sequence[int], also: Sequence[int] = ()
    ) -> Iterator[tuple[Chunk, Ints]]:
        """The rows that have a step and pass the filters, each with the number of its place.

        A row counts by its `values`; the columns to read `also` have no say.
        """
        roles = self.roles
        first_unplaced, unplaced = 0, 0
        for chunk in self.table.chunks(self.wanted([*values, *also])):
            if roles.layout == "events":
                chunk = chunk.grouped()
            self.rows += chunk.size()
            chunk = self._filtered(chunk)
            if not roles.time:
                filled = self._filled(chunk, [*values, *roles.beside.values()])
                chunk = self.drop(chunk, ~filled, "no value")
            elif (stepless := chunk.columns[roles.time[0]].where(is_missing)).any():
                filled = self._filled(chunk, values)
                if (lost := stepless & filled).any():
                    first_unplaced = first_unplaced or int(chunk.lines[lost.argmax()])
                    unplaced += chunk.size(lost)
                self.rows -= chunk.size(stepless & ~filled)
                kept = ~stepless | filled
                chunk = self.drop(chunk.take(kept), lost[kept], "no step")
            if len(chunk.lines):
                yield chunk, self._places(chunk)
        if unplaced > max(3, self.rows / 20):
            raise InputError(
                f"{unplaced:,} rows have no {quote(roles.name(roles.time[0]))}, the first on line "
                f"{first_unplaced}. Fill it in on every row (merged cells leave it empty)."
            )
        if not self.places and roles.filters:
            at = next(iter(roles.filters))
            held = dict.fromkeys(row[at] for row in self.table.sample)
            raise InputError(
                f"No row passes --where. The column {quote(roles.name(at))} holds {listing(held)}."
            )

    def drop(self, chunk: Chunk, rows: Bools, reason: str) -> Chunk:
        if rows.any():
            self.dropped[reason] += chunk.size(rows)
        return chunk.take(~rows)

    @cached_property
    def segments(self) -> list[int]:
        return segment_columns(self.roles)

    @cached_property
    def _row_labels(self) -> list[int]:
        """The columns, beside the step and the state, that may name a totals row."""
        roles = self.roles
        labels = [column.at for column in roles.columns.free[:5] if column.content == "label"]
        run = roles.columns.claimed("run")[:1]
        return [at for at in (*run, *labels) if at not in roles.filters]

    def _filtered(self, chunk: Chunk) -> Chunk:
        time = self.roles.time[0] if self.roles.time else self.roles.main
        title = self.table.header[time]
        if not all(cell[-1:].isdigit() for cell in chunk.columns[time].values):
            repeats = chunk.columns[time].where(lambda cell: cell.lstrip("\ufeff") == title != "")
            chunk = self.drop(chunk, repeats, "a repeated header")
            totals = chunk.columns[time].where(_is_summary)
            chunk = self.drop(chunk, totals, "a totals row")
        for at in self._row_labels:
            for label in sorted(
                self.roles.total_rows & set(map(names.key, chunk.columns[at].values))
            ):
                totals = chunk.columns[at].where(lambda cell: names.key(cell) == label)  # noqa: B023
                placed = totals & ~chunk.columns[time].where(is_missing)
                kept = self.set_aside.setdefault(label, [])
                if placed.any():
                    kept.append(chunk.take(placed))
                chunk = self.drop(chunk, totals, "a totals row")
        for at, wanted in self.roles.filters.items():
            passes = chunk.columns[at].where(partial(matches, wanted=wanted))
            chunk = self.drop(chunk, ~passes, "filtered out")
        return chunk

    @staticmethod
    def _filled(chunk: Chunk, values: Sequence[int]) -> Bools:
        return np.asarray(np.any([chunk.columns[at].where(bool) for at in values], axis=0))

    def _places(self, chunk: Chunk) -> Ints:
        """Each row's place. Only the first row of each is looked at in Python."""
        series = [None if at is None else chunk.columns[at] for at in self.roles.series]
        for at in self.roles.columns.claimed("run")[1:]:
            assert series[0] is not None
            series[0] = _paired(series[0], chunk.columns[at], "{}/{}".format)
        columns = [*series, self._times(chunk, series[0])]
        first, *others = filter(None, columns)
        codes, size = first.codes, len(first.values)
        for column in others:
            combined = codes.astype(np.int64) * len(column.values) + column.codes
            distinct, codes = np.unique(combined, return_inverse=True)
            size = len(distinct)
        first_row = np.full(size, -1)
        first_row[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
        rows = np.sort(first_row[first_row >= 0])

        cells = [column.cells(rows) if column else [""] * len(rows) for column in columns]
        # Place's own constructor is a call in Python, and takes several times as long.
        places = map(partial(tuple.__new__, Place), zip(*cells, strict=True))
        found = np.fromiter(map(self.places.__getitem__, places), np.int64, len(rows))
        fresh, first_seen = np.unique(found, return_index=True)
        self.first_line += chunk.lines[rows[first_seen[fresh >= len(self.first_line)]]].tolist()
        limits.check(len(self.places), limits.STEPS, "steps", "Group them with --every.")
        numbers = np.zeros(size, dtype=np.int64)
        numbers[codes[rows]] = found
        return np.take(numbers, codes)

    def _times(self, chunk: Chunk, runs: Column | None) -> Column:
        clock = self.roles.time
        if not clock:
            return self._row_numbers(runs, len(chunk.lines))
        times = chunk.columns[clock[0]]
        if len(clock) > 1:
            monthly = names.key(self.roles.name(clock[1])).startswith("m")
            return _paired(times, chunk.columns[clock[1]], partial(_joined, monthly=monthly))
        return self._coarsened(times) if self.every and self.roles.is_long else times

    def _row_numbers(self, runs: Column | None, rows: int) -> Column:
        numbers = []
        for run in runs.cells() if runs else [""] * rows:
            self._numbered[run] += 1
            numbers.append(str(self._numbered[run]))
        return Column.of(numbers)

    def _coarsened(self, times: Column) -> Column:
        """Drop what grouping will drop anyway, so that memory does not grow with each timestamp."""
        width = int(self.every or 0) if (self.every or "").isdigit() else 0

        def coarse(cell: str) -> str:
            if self.every in PERIODS and SERIAL.fullmatch(cell):
                return str(round(float(cell) * 86_400) // 3600 / 24)
            # The points of a date such as 25.02.2024 are no decimal point.
            number = self.every in PERIODS and cell.count(".") == 1
            whole = cell.partition(".")[0] if number else cell
            if not (whole.isascii() and whole.isdigit()):
                return _SECONDS.sub("", cell)
            minute = 60 * 1000 ** ((len(whole) - 9) // 3) if len(whole) >= 9 else 1
            return str(int(whole) // (width or minute) * (width or minute))

        merged = Column.of(map(coarse, times.values))
        return Column(merged.values, merged.codes[times.codes])


def _paired(first: Column, second: Column, join: Callable[[str, str], str]) -> Column:
    width = len(second.values)
    pairs, pair_of = np.unique(
        first.codes.astype(np.int64) * width + second.codes, return_inverse=True
    )
    return Column(
        [join(first.values[pair // width], second.values[pair % width]) for pair in pairs.tolist()],
        pair_of,
    )


def _is_summary(cell: str) -> bool:
    return names.key(cell) in names.SUMMARY or "total" in names.words(cell)


def _joined(year: str, part: str, monthly: bool) -> str:
    year, part = year.removesuffix(".0"), part.removesuffix(".0")
    if monthly:
        return f"{year}-{MONTHS.get(part.lower(), part)}"
    return f"{year}-Q{part.lstrip('qQ')}"
