"""Which rows are used, which step of which series each belongs to, and why the rest are not."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.dates import MONTHS, PERIODS, SERIAL
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles, matches
from collapsescope.app.read.guessing.segments import segment_columns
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
    places: dict[Place, int] = field(default_factory=dict)
    first_line: list[int] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    set_aside: dict[str, list[Chunk]] = field(default_factory=dict)
    rows: int = 0
    _numbered: Counter[str] = field(default_factory=Counter)

    def wanted(self, values: Sequence[int]) -> list[int]:
        """Every column that is read, with those that hold the `values`."""
        roles = self.roles
        series = [roles.run, roles.trial, roles.branch, roles.intervention]
        wanted = {*roles.time, *values, *roles.filters, *(at for at in series if at is not None)}
        wanted.update(roles.beside.values())
        wanted.update(self._row_labels, roles.run_parts, self.segments)
        return sorted(wanted)

    def chunks(
        self, values: Sequence[int], also: Sequence[int] = ()
    ) -> Iterator[tuple[Chunk, Ints]]:
        """The rows that have a step and pass the filters, each with the number of its place."""
        roles = self.roles
        series = [roles.run, roles.trial, roles.branch, roles.intervention]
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
                chunk = self.drop(
                    chunk.take(~stepless | filled), lost[~stepless | filled], "no step"
                )
            if len(chunk.lines):
                yield chunk, self._places(chunk, series)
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
        labels = [each.at for each in roles.columns.free[:5] if each.content == "label"]
        run = [] if roles.run is None else [roles.run]
        return [at for at in (*run, *labels) if at not in roles.filters]

    def _filtered(self, chunk: Chunk) -> Chunk:
        time = self.roles.time[0] if self.roles.time else self.roles.measures["entropy"]
        title = self.table.header[time]
        odd = chunk.columns[time].where(lambda cell: not cell[-1:].isdigit())
        if odd.any():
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
            passes = chunk.columns[at].where(lambda cell: matches(cell, wanted))  # noqa: B023
            chunk = self.drop(chunk, ~passes, "filtered out")
        return chunk

    @staticmethod
    def _filled(chunk: Chunk, values: Sequence[int]) -> Bools:
        return np.asarray(np.any([chunk.columns[at].where(bool) for at in values], axis=0))

    def _places(self, chunk: Chunk, series: list[int | None]) -> Ints:
        columns = [chunk.columns[at] for at in (*series, *self.roles.time) if at is not None]
        for part in self.roles.run_parts:
            run, repeat = columns[0], chunk.columns[part]
            pairs, pair_of = np.unique(
                np.column_stack([run.codes, repeat.codes]), axis=0, return_inverse=True
            )
            columns[0] = Column(
                [f"{run.values[a]}/{repeat.values[b]}" for a, b in pairs.tolist()], pair_of
            )
        if not self.roles.time:
            columns.append(self._row_numbers(columns[0] if columns else None, len(chunk.lines)))
        if self.every and self.roles.is_long:
            columns[-1] = self._coarsened(columns[-1])
        codes, size = columns[0].codes, len(columns[0].values)
        for column in columns[1:]:
            combined = codes.astype(np.int64) * len(column.values) + column.codes
            distinct, codes = np.unique(combined, return_inverse=True)
            size = len(distinct)
        first = np.full(size, -1)
        first[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)

        numbers = np.zeros(size, dtype=np.int64)
        rows = np.sort(first[first >= 0])
        cells = [
            [column.values[code] for code in column.codes[rows].tolist()] for column in columns
        ]
        taken = iter(cells)
        parts = [[""] * len(rows) if at is None else next(taken) for at in series]
        times = next(taken)
        if finer := next(taken, None):
            monthly = names.key(self.roles.name(self.roles.time[1])).startswith("m")
            times = [_joined(year, part, monthly) for year, part in zip(times, finer, strict=True)]
        found = []
        for place, line in zip(map(Place, *parts, times), chunk.lines[rows].tolist(), strict=True):
            found.append(self.places.setdefault(place, len(self.places)))
            if found[-1] == len(self.first_line):
                self.first_line.append(line)
        numbers[codes[rows]] = found
        limits.check(len(self.places), limits.STEPS, "steps", "Group them with --every.")
        return np.take(numbers, codes)

    def _row_numbers(self, runs: Column | None, rows: int) -> Column:
        numbers = []
        for run in map(runs.cell, range(rows)) if runs else [""] * rows:
            self._numbered[run] += 1
            numbers.append(str(self._numbered[run]))
        return Column.of(numbers)

    def _coarsened(self, times: Column) -> Column:
        """Drop what grouping will drop anyway, so that memory does not grow with each timestamp."""
        width = int(self.every or 0) if (self.every or "").isdigit() else 0

        serials = self.every in PERIODS

        def coarse(cell: str) -> str:
            if serials and SERIAL.fullmatch(cell):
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


def _is_summary(cell: str) -> bool:
    return names.key(cell) in names.SUMMARY or "total" in names.words(cell)


def _joined(year: str, part: str, monthly: bool) -> str:
    year, part = year.removesuffix(".0"), part.removesuffix(".0")
    if monthly:
        return f"{year}-{MONTHS.get(part.lower(), part)}"
    return f"{year}-Q{part.lstrip('qQ')}"
