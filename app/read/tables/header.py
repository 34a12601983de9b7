"""Finding the row of column names below any titles."""

from collections import Counter
from collections.abc import Sequence

from collapsescope.app.errors import InputError, counted
from collapsescope.app.read.cells.dates import is_date
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names

from .table import Row, Table

SEARCHED_ROWS = 60

EXAMPLE = 'A file that works has a header such as "step,state" and one observation a row.'


def is_value(cell: str) -> bool:
    return loosely(cell) is not None or is_date(cell)


def find_header(rows: Sequence[Row], title_rows: int | None = None) -> int:
    """The first row that spans the table, unless a later one reads more like column names."""
    filled = [list(filter(None, map(str.strip, row))) for row in rows[: 4 * SEARCHED_ROWS]]
    if not any(filled):
        raise InputError(f"The file is empty. {EXAMPLE}")
    if title_rows is not None and (below := [at for at, c in enumerate(filled) if c][title_rows:]):
        return below[0]
    widths = Counter(len(cells) for cells in filled if len(cells) > 1)
    if not widths:
        raise InputError(f"This is not a table: no row has more than one column. {EXAMPLE}")
    usual = max(widths, key=lambda width: (widths[width], width))

    def score(at: int) -> tuple[bool, int]:
        cells = filled[at]
        # The cell above row labels, or above an index, is often left empty.
        spans = len(cells) + (not rows[at][0].strip()) >= usual
        known = sum(map(names.is_known, cells[:50]))
        worded = not any(map(is_value, cells[:50]))
        return spans, (1 + min(known, 2)) * worded

    candidates = [at for at, cells in enumerate(filled[:SEARCHED_ROWS]) if len(cells) > 1]
    if not candidates:
        raise InputError(f"No header was found in the first {SEARCHED_ROWS} rows. {EXAMPLE}")
    return max(candidates, key=score)


def note_titles(table: Table, rows_above: Sequence[Row]) -> None:
    table.title_rows = sum(any(cell.strip() for cell in row) for row in rows_above)
    if table.title_rows:
        table.notes.insert(0, f"Skipped {counted(table.title_rows, 'title row')} above the header.")
