"""The count table that an engine made, read as the rows that it stands for.

It is a Parquet file. Its columns are named by their number in the engine's table, and `ROWS` says
how many rows each one stands for. Its metadata holds that table's header and first rows, so that
roles are guessed as they would be from the table itself.
"""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from collapsescope.app.errors import InputError, quote

from .table import Chunk, Table

KEY = b"collapsescope.counted"
ROWS = "rows"
RECOUNT = "Pass the table itself to collapsescope.audit again, with these options."

_DAMAGED = "The count table is damaged. Make it again."


def written(counts: Any, first_rows: Table, counted_for: str) -> bytes:
    from pyarrow import parquet

    about = {"header": first_rows.header, "sample": first_rows.sample, "for": counted_for}
    file = io.BytesIO()
    parquet.write_table(counts.replace_schema_metadata({KEY: json.dumps(about)}), file)
    return file.getvalue()


def uncounted(stored: Table, metadata: bytes) -> Table:
    from pydantic import TypeAdapter

    try:
        about = json.loads(metadata)
        header, *sample = TypeAdapter(list[list[str]]).validate_python(
            [about["header"], *about["sample"]]
        )
        counted_for, rows_at = str(about["for"]), stored.header.index(ROWS)
    except (ValueError, KeyError, TypeError):
        raise InputError(_DAMAGED) from None
    if any(len(row) != len(header) for row in sample):
        raise InputError(_DAMAGED)

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        if lacking := [header[at] for at in wanted if str(at) not in stored.header]:
            raise InputError(f"The rows were counted without {quote(lacking[0])}. {RECOUNT}")
        places = {at: stored.header.index(str(at)) for at in wanted}
        for chunk in stored.chunks([*places.values(), rows_at]):
            rows = chunk.columns[rows_at]
            if not all(each.isdecimal() and len(each) < 19 for each in rows.values):
                raise InputError(_DAMAGED)
            repeats = np.array(list(map(int, rows.values)), np.int64)[rows.codes]
            columns = {at: chunk.columns[place] for at, place in places.items()}
            yield Chunk(columns, chunk.lines, repeats)

    return Table(header, list(sample), chunks, counted_for=counted_for)
