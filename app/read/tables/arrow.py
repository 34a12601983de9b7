"""Arrow's arrays as columns of text.

Strings and whole numbers stay clear of Arrow's conversions, which import pandas, and of its
compute functions: either import takes longer than counting millions of rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .table import Column, all_cleaned, cell_text


def texts(cells: Any) -> list[str]:
    import pyarrow as pa

    if pa.types.is_integer(cells.type):
        return ["" if number is None else str(number) for number in cells.to_pylist()]
    try:
        found = (cells if cells.type == pa.string() else cells.cast(pa.string())).to_pylist()
    except pa.ArrowException:
        return list(map(cell_text, cells.to_pylist()))
    return [cell or "" for cell in found] if None in found else list(found)


def column_of(pieces: Sequence[Any]) -> Column:
    """One column from consecutive arrays, which may differ in type, and `Column`s."""
    import pyarrow as pa

    kinds = {getattr(piece, "type", None) for piece in pieces}
    if len(pieces) > 1 and kinds == {pa.dictionary(pa.int32(), pa.string())}:
        pieces = [pa.concat_arrays(pieces)]
    columns = [piece if isinstance(piece, Column) else _column(piece) for piece in pieces]
    return columns[0] if len(columns) == 1 else Column.chained(columns)


def from_dictionary(cells: Any) -> Column:
    """Take a dictionary array without nulls, all of whose values are used."""
    return Column(all_cleaned(texts(cells.dictionary)), integers(cells.indices))


def integers(cells: Any) -> NDArray[np.integer]:
    kind = np.dtype(str(cells.type))
    return np.frombuffer(cells.buffers()[1], kind, len(cells), kind.itemsize * cells.offset)


def _column(cells: Any) -> Column:
    import pyarrow as pa

    if pa.types.is_integer(cells.type) and not cells.null_count:
        values = integers(cells)
        starts = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
        if len(starts) < len(values) / 100:  # As steps are, in a log that is in order.
            stretches = Column.of(map(str, values[starts].tolist()))
            lengths = np.diff(starts, append=len(values))
            return Column(stretches.values, np.repeat(stretches.codes.astype(np.int32), lengths))
    try:
        cells = cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()
    except pa.ArrowNotImplementedError:
        return Column.of(texts(cells))
    if not len(cells.dictionary):
        return Column.filled("", len(cells))
    column = from_dictionary(cells)
    if cells.null_count:
        bits = np.unpackbits(np.frombuffer(cells.buffers()[0], np.uint8), bitorder="little")
        given = bits[cells.offset : cells.offset + len(cells)].view(bool)
        empty = np.int32(len(column.values))
        column = Column([*column.values, ""], np.where(given, column.codes, empty))
    return column.pruned()
