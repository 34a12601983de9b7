"""CSV and its relatives. The dialect is settled first; then every cell is read as text."""

import csv
import io
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read import limits
from collapsescope.app.read.guessing import names
from collapsescope.app.read.layout import Layout, Separator
from collapsescope.app.read.notes import Routine

from .arrow import from_dictionary
from .table import (
    SEARCHED_ROWS,
    Chunk,
    Column,
    Row,
    Table,
    chunked,
    clean_header,
    find_header,
    note_incomplete_line,
    note_titles,
    sample_of,
)
from .text import TextStream

SEPARATORS: dict[Separator, str] = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    ",": "commas",
    " ": "spaces",
}

# Below this many characters, or above this many columns, Python's parser beats starting Arrow's.
ARROW_FROM = 400_000
ARROW_MAX_COLUMNS = 2_000

Columns = dict[int, Column]

csv.field_size_limit(limits.LINE_BYTES)


def open_delimited(text: TextStream, settled: Layout) -> Table:
    separator = settled.separator or _likeliest_separator(text.head)
    numbered = _numbered(text.head, separator, 1)
    top = list(islice(numbered, 4 * SEARCHED_ROWS))
    at = find_header([row for _, row in top], settled.title_rows)
    header_end, header = top[at]
    width = len(header)
    notes: list[str] = []
    if separator != ",":
        notes.append(Routine(f"Columns are separated by {SEPARATORS[separator]}."))

    def body() -> Iterator[str]:
        blocks = text.blocks(quoted=True)
        yield "".join(next(blocks).split("\n", header_end)[header_end:])
        yield from blocks

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        line = header_end + 1
        parsed: Iterator[tuple[str, Columns | None]]
        if len(text.head) < ARROW_FROM and text.complete:
            parsed = ((block, None) for block in body())
        else:
            parsed = _parsed_ahead(body(), partial(_arrow_columns, separator, width, wanted))
        for block, columns in parsed:
            if columns is None:
                yield from chunked(_checked(block, separator, width, line, notes), wanted, width)
                line += block.count("\n")
            else:
                rows = len(columns[wanted[0]].codes)
                yield Chunk(columns, np.arange(line, line + rows))
                line += rows

    sample = sample_of(map(itemgetter(1), chain(top[at + 1 :], numbered)), width)
    table = Table(
        clean_header(header), sample, chunks, separator, header_lines=header_end, notes=notes
    )
    note_titles(table, [row for _, row in top[:at]])
    return table


def _numbered(text: str, separator: str, first_line: int) -> Iterator[tuple[int, Row]]:
    """Rows with the line that each ends on."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield first_line + reader.line_num - 1, row
    except csv.Error as error:
        raise InputError(
            f"Line {first_line + reader.line_num - 1} cannot be read as a row ({error}). "
            "Check its quotation marks."
        ) from None


def _likeliest_separator(head: str) -> Separator:
    others = [mark for mark in SEPARATORS if mark != "," and mark in head]
    return max(SEPARATORS, key=partial(_fit, head)) if others else ","


def _fit(head: str, separator: str) -> tuple[bool, float]:
    """Whether the separator gives a header with usual names, then how even its rows are."""
    top = islice(_numbered(head, separator, 1), 200) if separator in head else ()
    rows = [row for _, row in top if any(row)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return False, -1.0 if separator != "," else 0.0
    width, even = widths.most_common(1)[0]
    named = any(
        len(row) >= width and any(names.is_known(cell) for cell in row[:50])
        for row in rows[:SEARCHED_ROWS]
    )
    if separator == " ":
        # Prose has spaces too, so they separate only a table that is plainly one.
        plain = named and even == len(rows) and not any(mark in head for mark in "\t;|,")
        return plain, 1.0 if plain else -1.0
    return named, round(even / len(rows), 1)


def _checked(
    block: str, separator: str, width: int, first_line: int, notes: list[str]
) -> Iterator[tuple[int, Row]]:
    ragged, start = False, first_line
    last_line = first_line + block.count("\n")
    # An unclosed quote would swallow the rest, and with it this sentinel row.
    rows = _numbered(block + "\n\0", separator, first_line)
    for end, row in rows:
        if end > last_line:
            if row != ["\0"]:
                raise InputError(
                    f"Line {start} opens a quotation mark that is never closed. Close it, or "
                    "remove the line if the file was cut off there."
                )
            return
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {start} has {len(row)} cells, but the header has {width}: "
                f"{quote(separator.join(row))}. Put quotation marks around a cell that holds "
                f"{quote(separator)}, or complete the header."
            )
        if len(row) < width and end == last_line and not ragged and any(row):
            note_incomplete_line(notes, end)
        elif row and row != ["```"]:  # A table that is copied from a chat ends in a fence.
            ragged |= 1 < len(row) < width
            yield start, row
        start = end + 1


def _parsed_ahead(
    blocks: Iterator[str], parse: Callable[[str], Columns | None]
) -> Iterator[tuple[str, Columns | None]]:
    """Arrow releases the interpreter's lock, so it parses the next blocks while one is counted."""
    with ThreadPoolExecutor(2) as pool:
        jobs = ((block, pool.submit(parse, block)) for block in blocks)
        waiting = deque(islice(jobs, 3))
        while waiting:
            block, job = waiting.popleft()
            yield block, job.result()
            waiting.extend(islice(jobs, 1))


def _arrow_columns(separator: str, width: int, wanted: Sequence[int], block: str) -> Columns | None:
    """The quick way, for a large block of regular rows; None leaves it to Python's parser."""
    if len(block) < ARROW_FROM or width > ARROW_MAX_COLUMNS or separator == " ":
        return None
    if '"' in block and (f'{separator} "' in block or block.count('"') % 2):
        return None
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    data, included = block.encode(), [str(at) for at in wanted]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=[str(at) for at in range(width)],
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(included, pa.dictionary(pa.int32(), pa.string())),
                include_columns=included,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if '"' in block and table.num_rows != block.count("\n") + (not block.endswith("\n")):
        return None  # Cells span lines, and errors must name the right one.
    return {at: from_dictionary(table[str(at)].combine_chunks()) for at in wanted}
