"""A Parquet file, or the files of a partitioned folder, as one table, streamed."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from collapsescope.app.errors import InputError, bare, quote
from collapsescope.app.read.guessing import names
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.source import Progress, Source

from .arrow import column_of, texts
from .table import Chunk, Column, Row, Table, clean_header, cleaned, sample_of

SAMPLED_ROWS = 2_000
ROWS = "rows"
RECOUNT = "Pass the table itself to collapsescope.audit again, with these options."

STEP_IN_NAME = Routine("The number in each file's name is its step.")

_COUNTED_KEY = b"collapsescope.counted"
_COUNTS_DAMAGED = "The count table is damaged. Make it again."
_DAMAGED = "damaged or cut off. Export it again."
_DICTIONARY_BYTES = 2**20
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Writers number the pieces of one table with these words. Such a number is no step.
_PIECES = {"part", "data", "chunk", "shard", "of", "file", "rank", "worker"}


class _Part(NamedTuple):
    """`constants` are the cells that a file's path gives to each of its rows."""

    source: Source
    metadata: Any
    types: dict[str, Any]
    constants: dict[str, str]
    label: str


def open_parquet(source: Source, progress: Progress) -> Table:
    parts = [_part(part, source) for part in source.parts or [source]]
    notes = _number_steps(parts) if source.parts else []
    header = list(dict.fromkeys(name for part in parts for name in (*part.types, *part.constants)))
    total = sum(part.metadata.num_rows for part in parts)

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        row = 1
        for columns in _read_ahead(_joined(parts, [header[at] for at in wanted])):
            lines = row + np.arange(len(columns[0].codes))
            row += len(lines)
            progress((row - 1) / total, f"Reading {source.name}")
            yield Chunk(dict(zip(wanted, columns, strict=True)), lines)

    sample = sample_of(_first_rows(parts, header), len(header))
    table = Table(clean_header(header), sample, chunks, notes=notes)
    about = (parts[0].metadata.metadata or {}).get(_COUNTED_KEY)
    return _as_counted_rows(table, about) if about else table


@contextmanager
def _opened(source: Source, label: str, **options: Any) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with source.seekable() as file:
            yield parquet.ParquetFile(file, pre_buffer=False, **options)
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError(f"{label} is {_DAMAGED}") from None


def _part(source: Source, whole: Source) -> _Part:
    label = f"The Parquet file {bare(source.name)}" if whole.parts else "The Parquet file"
    with _opened(source, label) as reader:
        metadata, schema = reader.metadata, reader.schema_arrow
    if len(set(schema.names)) < len(schema.names):
        raise InputError(f"{label} has two columns of one name. Rename one of them.")
    folders = source.name.split("/")[:-1] if whole.parts else []
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder]
    constants = {key: "" if value == _HIVE_NULL else cleaned(value) for key, value in pairs}
    types = dict(zip(schema.names, schema.types, strict=True))
    return _Part(source, metadata, types, constants, label)


def _number_steps(parts: list[_Part]) -> list[str]:
    """Where the files of a run hold no step, the number that ends each one's name is its step."""
    import pyarrow as pa

    clocks = set(names.TIME) - {"time"}
    for part in parts:
        for name in (*part.types, *part.constants):
            if names.is_time(name) or names.words(name) & clocks:
                return []
        if any(map(pa.types.is_temporal, part.types.values())):
            return []
    stems = [PurePosixPath(part.source.name).name.partition(".parquet")[0] for part in parts]
    found = [match for stem in stems if (match := re.fullmatch(r"(\D*)([0-9]+)", stem))]
    if len(found) < len(parts) or any(names.words(match[1]) & _PIECES for match in found):
        return []
    for part, match in zip(parts, found, strict=True):
        part.constants["step"] = str(int(match[2]))
    return [STEP_IN_NAME]


def _first_rows(parts: list[_Part], header: list[str]) -> Iterator[Row]:
    """With a few of the last file's, as the first file shows only one value of a partition."""
    left = SAMPLED_ROWS
    for part in parts:
        size = left or (SAMPLED_ROWS // 10 if part is parts[-1] else 0)
        if size:
            for batch in _batches(part, list(part.types), size):
                cells = [
                    texts(batch[name])
                    if name in part.types
                    else [part.constants.get(name, "")] * len(batch)
                    for name in header
                ]
                yield from zip(*cells, strict=True)
                left = max(left - len(batch), 0)
                break


def _batches(part: _Part, wanted: list[str], size: int, coded: Sequence[str] = ()) -> Iterator[Any]:
    done = 0
    with _opened(part.source, part.label, metadata=part.metadata, read_dictionary=coded) as reader:
        for batch in reader.iter_batches(size, columns=wanted, use_threads=False):
            batch.validate(full=True)
            done += len(batch)
            if len(batch):
                yield batch
    if done != part.metadata.num_rows:
        raise InputError(f"{part.label} is {_DAMAGED}")


def _plan(part: _Part, wanted: list[str]) -> tuple[int, list[str]]:
    """How many rows to take at once, and which strings to leave as the file's own dictionary."""
    import pyarrow as pa

    types = {name: part.types[name] for name in wanted if name in part.types}
    if any(map(pa.types.is_nested, types.values())):
        return 2_000, []
    strings = {name for name, kind in types.items() if "string" in str(kind)}
    coded, stored = set(strings), 0
    leaves = [
        (at, leaf.path) for at, leaf in enumerate(part.metadata.schema) if leaf.path in strings
    ]
    for group in map(part.metadata.row_group, range(part.metadata.num_row_groups)):
        for at, name in leaves:
            size = group.column(at).total_uncompressed_size
            stored += size
            # A string that is written out takes over four bytes; a dictionary's index, fewer.
            if size > 4 * group.num_rows + _DICTIONARY_BYTES:
                coded.discard(name)
    small = coded == strings and stored <= 32 * part.metadata.num_rows
    return (2**21 if small else 2**19) // len(wanted) or 1, sorted(coded)


def _joined(parts: list[_Part], wanted: list[str]) -> Iterator[list[Column]]:
    """Small files and row groups are joined, since each chunk costs time for each of its states."""
    held: list[list[Any]] = []
    rows = 0
    for part in parts:
        size, coded = _plan(part, wanted)
        for batch in _batches(part, [name for name in wanted if name in part.types], size, coded):
            if rows and (rows + len(batch) > size or len(batch) > size / 4):
                yield list(map(column_of, zip(*held, strict=True)))
                held, rows = [], 0
            held.append(
                [
                    batch[name]
                    if name in part.types
                    else Column.filled(part.constants.get(name, ""), len(batch))
                    for name in wanted
                ]
            )
            rows += len(batch)
    if rows:
        yield list(map(column_of, zip(*held, strict=True)))


def _read_ahead(batches: Iterator[list[Column]]) -> Iterator[list[Column]]:
    """Arrow releases the interpreter's lock, so it decodes the next rows while some are counted."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(next, batches, None)
        while (columns := job.result()) is not None:
            job = pool.submit(next, batches, None)
            yield columns


def count_table_bytes(counts: Any, first_rows: Table, counted_for: str) -> bytes:
    """An engine's count table as a Parquet file, which is read as the rows that it stands for.

    Its columns are named by their number in the engine's table, and `ROWS` says how many rows each
    one stands for. Its metadata holds that table's header and first rows, so that roles are
    guessed as they would be from the table itself.
    """
    from pyarrow import parquet

    about = {"header": first_rows.header, "sample": first_rows.sample, "for": counted_for}
    file = io.BytesIO()
    parquet.write_table(counts.replace_schema_metadata({_COUNTED_KEY: json.dumps(about)}), file)
    return file.getvalue()


def _as_counted_rows(stored: Table, metadata: bytes) -> Table:
    from pydantic import TypeAdapter

    try:
        about = json.loads(metadata)
        header, *sample = TypeAdapter(list[list[str]]).validate_python(
            [about["header"], *about["sample"]]
        )
        counted_for, rows_at = str(about["for"]), stored.header.index(ROWS)
    except (ValueError, KeyError, TypeError):
        raise InputError(_COUNTS_DAMAGED) from None
    if any(len(row) != len(header) for row in sample):
        raise InputError(_COUNTS_DAMAGED)

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        if lacking := [header[at] for at in wanted if str(at) not in stored.header]:
            raise InputError(f"The rows were counted without {quote(lacking[0])}. {RECOUNT}")
        places = {at: stored.header.index(str(at)) for at in wanted}
        for chunk in stored.chunks([*places.values(), rows_at]):
            rows = chunk.columns[rows_at]
            if not all(cell.isdecimal() and len(cell) < 19 for cell in rows.values):
                raise InputError(_COUNTS_DAMAGED)
            repeats = np.array(list(map(int, rows.values)), np.int64)[rows.codes]
            columns = {at: chunk.columns[place] for at, place in places.items()}
            yield Chunk(columns, chunk.lines, repeats)

    return Table(header, list(sample), chunks, counted_for=counted_for)
