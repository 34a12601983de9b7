"""Any container, seen as a header and a stream of text cells; and finding that header."""

import heapq
import json
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import chain, compress, count, islice
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from collapsescope.app.errors import InputError, counted
from collapsescope.app.read import limits
from collapsescope.app.read.cells.dates import is_date
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names
from collapsescope.app.read.layout import Separator, Shape
from collapsescope.app.read.notes import Routine
from collapsescope.core.series import Bools, Floats, Ints

SAMPLE_ROWS = 20_000
SAMPLE_CELLS = 400_000
CHUNK_CELLS = 400_000
GRID_FROM = 2_000
SEARCHED_ROWS = 60

EXAMPLE = 'A file that works has a header such as "step,state" and one observation a row.'

Row = Sequence[str]
# A line's number, and its cells by key.
Record = tuple[int, Mapping[str, str]]

_ALL = slice(None)
_MANY_KEYS = 500
# Past this many cells for each filled one, the empty ones count towards the limit.
_SPARSEST = 100
_FIXED_KEYS = (
    'Give every record the same keys, with names as values: {"step": 0, "state": "a", "count": 3}.'
)


def cleaned(cell: str) -> str:
    return all_cleaned([cell])[0]


def all_cleaned(cells: Iterable[str]) -> list[str]:
    """An accent can be stored in two ways that look and mean the same."""
    return list(map(partial(unicodedata.normalize, "NFC"), map(str.strip, cells)))


@dataclass(frozen=True, eq=False)
class Column:
    """Distinct cell texts, and which of them each row holds. Work is done once per text."""

    values: list[str]
    codes: NDArray[np.integer]

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Column":
        index: dict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(index.__getitem__, cells), np.int64)
        return cls(all_cleaned(index), codes)

    @classmethod
    def filled(cls, cell: str, rows: int) -> "Column":
        return cls([cell], np.zeros(rows, np.int32))

    @classmethod
    def chained(cls, columns: Sequence["Column"]) -> "Column":
        merged = cls.of(chain.from_iterable(column.values for column in columns))
        rows = [len(column.codes) for column in columns]
        if all(len(column.values) == 1 for column in columns):
            return cls(merged.values, np.repeat(merged.codes.astype(np.int32), rows))
        starts = np.cumsum([0, *(len(column.values) for column in columns[:-1])])
        codes = np.concatenate([column.codes for column in columns]) + np.repeat(starts, rows)
        return cls(merged.values, np.take(merged.codes, codes))

    def where(self, test: Callable[[str], bool]) -> Bools:
        passes = np.fromiter(map(test, self.values), bool, len(self.values))
        return passes[self.codes] if passes.any() else np.zeros(len(self.codes), bool)

    def take(self, rows: Bools | Ints) -> "Column":
        return Column(self.values, self.codes[rows]).pruned()

    def pruned(self) -> "Column":
        """Without the texts that no row holds."""
        used = np.bincount(self.codes, minlength=len(self.values)) > 0
        if used.all():
            return self
        values = list(compress(self.values, used.tolist()))
        return Column(values, np.take(np.cumsum(used) - 1, self.codes))

    def cell(self, row: int | np.integer) -> str:
        return self.values[int(self.codes[row])]

    def cells(self, rows: Ints | slice = _ALL) -> list[str]:
        return list(map(self.values.__getitem__, self.codes[rows].tolist()))


class WideColumns(Mapping[int, Column]):
    """Very many columns of few rows, which share one list of texts. `codes` has a row for each."""

    def __init__(self, ats: Iterable[int], values: list[str], codes: NDArray[np.integer]) -> None:
        self.index, self.texts, self.codes = dict(zip(ats, count())), values, codes

    def __getitem__(self, at: int) -> Column:
        return Column.of(map(self.texts.__getitem__, self.codes[self.index[at]].tolist()))

    def __iter__(self) -> Iterator[int]:
        return iter(self.index)

    def __len__(self) -> int:
        return len(self.index)


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows, by column number, with the line of the file that each came from.

    With `repeats`, each row stands for so many like it, and its line is that of the first.
    """

    columns: Mapping[int, Column]
    lines: Ints
    repeats: Ints | None = None

    @property
    def weights(self) -> Floats | None:
        return None if self.repeats is None else self.repeats.astype(float)

    def size(self, rows: Bools | None = None) -> int:
        """How many of the file's rows these stand for."""
        if self.repeats is None:
            return len(self.lines) if rows is None else int(rows.sum())
        return int((self.repeats if rows is None else self.repeats[rows]).sum())

    def joined(self, ats: Sequence[int]) -> Column:
        """These columns, one after another."""
        if isinstance(grid := self.columns, WideColumns):
            return Column(grid.texts, grid.codes[[grid.index[at] for at in ats]].ravel()).pruned()
        return Column.chained([self.columns[at] for at in ats])

    def grouped(self) -> "Chunk":
        """Equal rows as one, where they are many: all later work is then done on few."""
        columns, rows = list(self.columns.values()), len(self.lines)
        kinds = math.prod(len(column.values) for column in columns)
        if self.repeats is not None or not 0 < kinds <= 2 * rows:
            return self
        keys = columns[0].codes.astype(np.int64)
        for column in columns[1:]:
            keys *= len(column.values)
            keys += column.codes
        repeats = np.bincount(keys, minlength=kinds)
        first = np.full(kinds, rows, np.int32)
        np.minimum.at(first, keys, np.arange(rows, dtype=np.int32))
        kept = np.sort(first[repeats > 0])
        own = {at: Column(column.values, column.codes[kept]) for at, column in self.columns.items()}
        return Chunk(own, self.lines[kept], repeats[keys[kept]])

    def take(self, rows: Bools) -> "Chunk":
        if rows.all():
            return self
        columns: Mapping[int, Column]
        if isinstance(grid := self.columns, WideColumns):
            columns = WideColumns(grid, grid.texts, grid.codes[:, rows])
        else:
            columns = {at: column.take(rows) for at, column in self.columns.items()}
        return Chunk(
            columns, self.lines[rows], None if self.repeats is None else self.repeats[rows]
        )


@dataclass(eq=False)
class Table:
    """`chunks` streams the wanted columns; `sample` is the first rows, for guessing from.

    `gaps_are_zero` marks a table unfolded from a grid, where a missing cell means none.
    `keyed` marks records that each name their own columns, as a trainer logs them.
    `header_lines` counts the lines of a text file down to the end of its header. `encoding` is
    known for sure only once every row has been read. `counted_for` marks an engine's count table,
    which holds only for those terms.
    """

    header: list[str]
    sample: list[Row]
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    separator: Separator = ","
    gaps_are_zero: bool = False
    keyed: bool = False
    header_lines: int = 0
    title_rows: int = 0
    shape: Shape = "plain"
    encoding: Callable[[], str | None] = field(default=lambda: None)
    notes: list[str] = field(default_factory=list)
    counted_for: str | None = None

    @classmethod
    def from_rows(cls, header: Row, rows: Callable[[], Iterable[tuple[int, Row]]]) -> "Table":
        """Each call of `rows` starts a pass over them, each with its line."""
        width = len(header)
        return cls(
            header=clean_header(header),
            sample=sample_of(map(itemgetter(1), rows()), width),
            chunks=lambda wanted: chunked(iter(rows()), wanted, width),
        )

    @classmethod
    def from_records(cls, records: Callable[[], Iterable[Record]], notes: list[str]) -> "Table":
        """Stream records that each name their own columns. A key may first appear late."""
        uses, length = Counter[str](), 0
        for _, record in records():
            uses.update(record.keys())
            length += 1
            limits.check(len(uses), limits.KEYS, "different keys", _FIXED_KEYS)
        header = common_keys(uses, length, notes)
        width = len(header)

        def rows(wanted: Iterable[int]) -> Iterator[tuple[int, Row]]:
            """The other cells stay empty, so that a chunk does not hold long texts for nothing."""
            keys = [(at, header[at]) for at in wanted]
            for line, record in records():
                row = [""] * width
                for at, key in keys:
                    row[at] = record.get(key, "")
                yield line, row

        return cls(
            header=clean_header(header),
            sample=sample_of((row for _, row in rows(range(width))), width),
            chunks=lambda wanted: chunked(rows(wanted), wanted, width),
            keyed=True,
            notes=notes,
        )

    def with_rows(self, header: Row, rows: Callable[[], Iterable[tuple[int, Row]]]) -> "Table":
        """The same file, rearranged."""
        own = Table.from_rows(header, rows)
        return replace(self, header=own.header, sample=own.sample, chunks=own.chunks)

    def part_of(
        self, header: Row, wanted: Sequence[int], lines_before: int, fixed: Mapping[str, str]
    ) -> Iterator[Chunk]:
        """Its chunks as those of a longer table. A column that it lacks is `fixed`, or empty."""
        index = {name: at for at, name in reversed(list(enumerate(self.header)))}
        own = {at: index[header[at]] for at in wanted if header[at] in index}
        for chunk in self.chunks(sorted(set(own.values())) or [0]):
            columns = {
                at: chunk.columns[own[at]]
                if at in own
                else Column.filled(fixed.get(header[at], ""), len(chunk.lines))
                for at in wanted
            }
            yield Chunk(columns, chunk.lines + lines_before)

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Every row whole, with its line. Slow: for tables that must be reshaped."""
        for chunk in self.chunks(range(len(self.header))):
            cells = [column.cells() for column in chunk.columns.values()]
            yield from zip(chunk.lines.tolist(), zip(*cells, strict=True), strict=True)


def common_keys(uses: Mapping[str, int], rows: int, notes: list[str]) -> list[str]:
    """The keys that get a column, given how many rows hold each.

    New keys on every row, such as a score for each prompt, would make the table grow with the
    square of the file. Beside a logged entropy the rare ones are left out. Elsewhere they may be
    states, which all count.
    """
    keys = list(uses)
    if len(keys) > _MANY_KEYS and any(map(names.is_entropy_key, keys)):
        commonest = set(heapq.nlargest(_MANY_KEYS, keys, key=uses.__getitem__))
        keys = [
            key for key in keys if uses[key] * 100 >= rows or (key in commonest and uses[key] > 1)
        ]
        if rare := len(uses) - len(keys):
            notes.append(
                Routine(f"Left out {counted(rare, 'key')} that under 1% of the rows hold.")
            )
    cells, filled = rows * len(keys), sum(uses[key] for key in keys)
    if cells > _SPARSEST * filled:
        what = "cells in a table that is nearly all empty"
        limits.check(cells, limits.CELLS, what, _FIXED_KEYS)
    return keys


def clean_header(header: Row) -> list[str]:
    return [" ".join(name.replace("\ufeff", "").split()) for name in header]


def sample_size(width: int) -> int:
    return max(20, min(SAMPLE_ROWS, SAMPLE_CELLS // max(width, 1)))


def sample_of(rows: Iterable[Row], width: int) -> list[Row]:
    stripped = ([*map(str.strip, row)] for row in _fitted(rows, width))
    return list(islice(filter(any, stripped), sample_size(width)))


def _fitted(rows: Iterable[Row], width: int) -> Iterator[Row]:
    """A short row's missing cells are empty."""
    return (row if len(row) == width else [*row, *[""] * width][:width] for row in rows)


def chunked(rows: Iterator[tuple[int, Row]], wanted: Sequence[int], width: int) -> Iterator[Chunk]:
    """Turn numbered rows into chunks."""
    while batch := list(islice(rows, max(100, CHUNK_CELLS // max(width, 1)))):
        cells = list(_fitted(map(itemgetter(1), batch), width))
        columns: Mapping[int, Column]
        if len(wanted) < GRID_FROM:
            columns = {at: Column.of(map(itemgetter(at), cells)) for at in wanted}
        else:
            every = Column.of(chain.from_iterable(cells))
            columns = WideColumns(
                wanted, every.values, every.codes.reshape(-1, width).T[list(wanted)]
            )
        yield Chunk(columns, np.fromiter(map(itemgetter(0), batch), np.int64))


def cell_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value % 1 == 0 and abs(value) < 1e16:
            return str(int(value))
        case date():
            return value.isoformat()
        case list() if all(isinstance(item, str | int | float) for item in value):
            return f"[{', '.join(map(str, value))}]"
        case list() | dict() | bool():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def is_value(cell: str) -> bool:
    return loosely(cell) is not None or is_date(cell)


def find_header(rows: Sequence[Row], title_rows: int | None = None) -> int:
    """The first row that spans the table, unless a later one reads more like column names."""
    rows = rows[: 4 * SEARCHED_ROWS]

    def score(at: int, width: int) -> tuple[bool, int]:
        cells = _filled(rows[at])
        # The cell above row labels, or above an index, is often left empty.
        spans = len(cells) + (not rows[at][0].strip()) >= width
        if any(map(is_value, cells[:50])):
            return spans, 0
        return spans, 1 + min(sum(map(names.is_known, cells[:50])), 2)

    # Nothing beats a first row that spans the table with usual names.
    if not title_rows and rows and rows[0] and score(0, max(map(len, rows))) == (True, 3):
        return 0
    sizes = [len(_filled(row)) for row in rows]
    if not any(sizes):
        raise InputError(f"The file is empty. {EXAMPLE}")
    if title_rows is not None and (below := list(compress(count(), sizes))[title_rows:]):
        return below[0]
    widths = Counter(size for size in sizes if size > 1)
    if not widths:
        raise InputError(f"This is not a table: no row has more than one column. {EXAMPLE}")
    usual = max(widths, key=lambda width: (widths[width], width))
    candidates = [at for at, size in enumerate(sizes[:SEARCHED_ROWS]) if size > 1]
    if not candidates:
        raise InputError(f"No header was found in the first {SEARCHED_ROWS} rows. {EXAMPLE}")
    return max(candidates, key=lambda at: score(at, usual))


def _filled(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row)))


def note_titles(table: Table, rows_above: Sequence[Row]) -> None:
    table.title_rows = sum(bool(_filled(row)) for row in rows_above)
    if table.title_rows:
        table.notes.insert(
            0, Routine(f"Skipped {counted(table.title_rows, 'title row')} above the header.")
        )


def note_incomplete_line(notes: list[str], number: int) -> None:
    """Once, however often the file is passed over."""
    note = f"The last line ({number:,}) is incomplete, and was left out."
    if note not in notes:
        notes.append(note)
