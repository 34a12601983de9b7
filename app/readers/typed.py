"""Containers whose cells have types: workbooks, Parquet and JSON. Cells become text, as in CSV."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import chain, islice
from typing import IO, Any

import numpy as np

from collapsescope.app.errors import InputError, listing, quote

from . import limits
from .delimited import from_arrow
from .header import EXAMPLE, find_header, title_note
from .source import Progress, Source
from .table import SAMPLE_ROWS, Chunk, Row, Table, chunked, clean_header, sample_of
from .text_stream import TextStream

_SAVE_AS_CSV = "Save it as CSV, which is read as a stream."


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
        case list() if all(isinstance(each, str | int | float) for each in value):
            return f"[{', '.join(map(str, value))}]"
        case list() | dict() | bool():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _seekable(source: Source) -> IO[bytes]:
    with source.raw() as raw:
        if raw.read(2) != b"\x1f\x8b":
            return source.raw()
    content = source.head(limits.LOADED_BYTES + 1)
    limits.check(len(content), limits.LOADED_BYTES, "bytes once unpacked", "Unpack the file first.")
    return io.BytesIO(content)


def open_workbook(source: Source, sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with _seekable(source) as file:
            if zipfile.is_zipfile(file):
                size = sum(each.file_size for each in zipfile.ZipFile(file).infolist())
                limits.check(size, limits.LOADED_BYTES, "bytes in the workbook", _SAVE_AS_CSV)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {quote(sheet)}, only {listing(book.sheet_names)}.")
        sheets = {
            name: book.get_sheet_by_name(name) for name in ([sheet] if sheet else book.sheet_names)
        }
        filled = {name: each for name, each in sheets.items() if each.width > 1 and each.height > 1}
        if len(filled) > 1:
            raise InputError(
                f"The workbook has tables on several sheets: {listing(filled)}. "
                "Choose one with --sheet."
            )
        name, chosen = next(iter((filled or sheets).items()))
        limits.check(chosen.width * chosen.height, limits.CELLS, "cells", _SAVE_AS_CSV)
        rows = [list(map(cell_text, row)) for row in chosen.to_python(skip_empty_area=False)]
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError, OSError):
        raise InputError(
            "This is a damaged or locked workbook, or an archive of another kind. Save the sheet "
            "again as xlsx or CSV; unpack an archive first."
        ) from None
    at = find_header(rows)
    table = Table.from_rows(rows[at], list(enumerate(rows, 1))[at + 1 :])
    table.notes += title_note(rows[:at])
    if len(book.sheet_names) > 1:
        table.notes.append(f"Read the sheet {quote(name)}.")
    return table


def open_parquet(source: Source, progress: Progress) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    def batches(size: int, columns: list[str] | None) -> Iterator[tuple[Any, float]]:
        try:
            with _seekable(source) as file:
                reader, done = parquet.ParquetFile(file, pre_buffer=False), 0
                if not reader.metadata.num_rows:
                    yield pa.RecordBatch.from_pylist([], reader.schema_arrow), 1.0
                for batch in reader.iter_batches(size, columns=columns, use_threads=False):
                    batch.validate(full=True)
                    done += len(batch)
                    yield batch, done / reader.metadata.num_rows
        except (pa.ArrowException, OSError, UnicodeError):
            raise InputError("The Parquet file is damaged or cut off. Export it again.") from None

    def as_text(cells: Any) -> Any:
        try:
            text = cells.cast(pa.string())
        except pa.ArrowException:
            text = pa.array(map(cell_text, cells.to_pylist()), pa.string())
        return text.fill_null("")

    first, _ = next(batches(2_000, None))
    header = first.schema.names

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        row = 1
        nested = any(pa.types.is_nested(first.schema.types[at]) for at in wanted)
        size = 2_000 if nested else 500_000 // len(wanted) + 1
        for batch, done in batches(size, [header[at] for at in wanted]):
            progress(done, f"Reading {source.name}")
            columns = {
                at: from_arrow(as_text(batch[header[at]]).dictionary_encode()) for at in wanted
            }
            yield Chunk(columns, np.arange(row, row + len(batch)))
            row += len(batch)

    if len(set(header)) < len(header):
        raise InputError("The Parquet file has two columns of one name. Rename one of them.")
    rows = zip(*(as_text(column).to_pylist() for column in first.columns), strict=True)
    return Table(clean_header(header), sample_of(rows, len(header)), chunks)


def open_json(text: TextStream) -> Table:
    """JSON Lines, a list of records, or a Hugging Face `trainer_state.json`."""
    notes: list[str] = []
    try:
        first = _loads(text.head.lstrip().split("\n", 1)[0])
    except ValueError:
        first = None
    streamed = isinstance(first, dict) and "log_history" not in first
    document = [] if streamed else _whole_document(text, notes)

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        for line, record in _json_lines(text, notes) if streamed else enumerate(document, 1):
            if not isinstance(record, dict):
                raise InputError(
                    f"Record {line} is not a JSON object. Each record should look like "
                    '{"step": 0, "state": "a"}.'
                )
            yield line, dict(_flattened(record))

    # A key may first appear late, as the trial columns do, so all records are looked at.
    header = list(dict.fromkeys(chain.from_iterable(record for _, record in records())))
    if len(header) < 2:
        raise InputError(f"This is not a table: the JSON has no records with two fields. {EXAMPLE}")

    def rows() -> Iterator[tuple[int, Row]]:
        return ((line, [record.get(name, "") for name in header]) for line, record in records())

    sample = sample_of((row for _, row in islice(rows(), SAMPLE_ROWS)), len(header))
    return Table(
        clean_header(header),
        sample,
        lambda wanted: chunked(rows(), wanted, len(header)),
        notes=notes,
    )


# Numbers keep their spelling, so that the states 1.1 and 1.10 stay apart.
_decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def _loads(text: str) -> object:
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _whole_document(text: TextStream, notes: list[str]) -> list[object]:
    blocks, size = [], 0
    for block in text.blocks(quoted=False):
        blocks.append(block)
        size += len(block)
        limits.check(size, limits.LOADED_BYTES, "bytes of JSON", "Write it as JSON Lines.")
    try:
        document = _loads("".join(blocks))
    except ValueError as error:
        raise InputError(f"The JSON is damaged or cut off ({error}). Export it again.") from None
    if isinstance(document, dict) and "log_history" in document:
        notes.append("Read the log_history of a Hugging Face trainer state.")
        document = document["log_history"]
    if not isinstance(document, list):
        raise InputError(
            "This is not a table: the JSON is neither a list of records, one record a line, "
            f"nor a trainer_state.json. {EXAMPLE}"
        )
    return document


def _json_lines(text: TextStream, notes: list[str]) -> Iterator[tuple[int, object]]:
    number = 0
    for block in text.blocks(quoted=False):
        for line in io.StringIO(block):
            number += 1
            try:
                if line.strip():
                    yield number, _loads(line)
            except ValueError:
                if line.endswith("\n"):
                    raise InputError(
                        f"Line {number} is not valid JSON: {quote(line.strip())}. "
                        "Correct or remove it."
                    ) from None
                if not notes:
                    notes.append(f"The last line ({number:,}) is incomplete, and was left out.")


def _flattened(record: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict) and prefix.count("/") < 3:
            yield from _flattened(value, f"{prefix}{name}/")
        else:
            yield _encodable(prefix + name), _encodable(cell_text(value))


def _encodable(text: str) -> str:
    """JSON can spell half of a character, which no file or page can hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
