"""Telling a container by its content, never by its name, and opening it as a table."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from collapsescope.app.errors import InputError, counted, listing, printable, quote
from collapsescope.app.read import limits
from collapsescope.app.read.discovery.bundle_shape import refuse_bundle
from collapsescope.app.read.guessing import names
from collapsescope.app.read.layout import UNSETTLED, Layout
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.trainers import trackers
from collapsescope.app.read.trainers.console import open_console

from .delimited import open_delimited
from .json_records import open_json
from .parquet import STEP_IN_NAME, open_parquet
from .table import Chunk, Row, Table, cell_text, find_header, note_titles, sample_of
from .text import UTF_8, TextStream

_JSON_AFTER_A_LINE = re.compile(r"\s*(```|//|/\*).*\n\s*[\[{]")
_SAVE_AS_CSV = "Save it as CSV, which is read as a stream."
# Guesses are made from this many of the files, so that they see the step move.
FILES_SAMPLED = 20


def open_table(
    source: Source, sheet: str | None, progress: Progress, settled: Layout = UNSETTLED
) -> Table:
    if source.kind in trackers.KINDS:
        return trackers.open_log(source, progress)
    if source.kind == "steps":
        return _open_steps(source, sheet, progress)
    magic = source.head(5)
    if source.kind == "parquet" or magic.startswith(b"PAR1"):
        return open_parquet(source, progress)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        refuse_bundle(source)
        return _open_workbook(source, sheet, settled.title_rows)
    if magic == b"%PDF-":
        raise InputError(
            "It is a PDF, which cannot be read as data. Bring the log "
            "itself; or, to reopen an audit from its report, its evidence bundle (a zip)."
        )
    may_be_console = settled.shape in (None, "console")
    if may_be_console and (console := open_console(source, progress, settled.encoding)):
        return console
    text = TextStream(source, progress, settled.encoding)
    start = "".join(text.head[:200].split())
    if _JSON_AFTER_A_LINE.match(text.head):
        raise InputError(
            "The JSON has a comment or a Markdown fence above it. Remove all that is not JSON."
        )
    is_json = start.startswith(("{", "[{", "[]", "[[", '["'))
    table = open_json(text) if is_json else open_delimited(text, settled)
    table.encoding = lambda: text.encoding or UTF_8
    return table


def _open_workbook(source: Source, sheet: str | None, title_rows: int | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with source.seekable() as file:
            if zipfile.is_zipfile(file):
                size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
                limits.check(size, limits.LOADED_BYTES, "bytes in the workbook", _SAVE_AS_CSV)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {quote(sheet)}, only {listing(book.sheet_names)}.")
        sheets = {
            name: book.get_sheet_by_name(name) for name in ([sheet] if sheet else book.sheet_names)
        }
        filled = {
            name: table for name, table in sheets.items() if table.width > 1 and table.height > 1
        }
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
    at = find_header(rows, title_rows)
    table = Table.from_rows(rows[at], lambda: enumerate(rows[at + 1 :], at + 2))
    note_titles(table, rows[:at])
    if len(book.sheet_names) > 1:
        table.notes.append(Routine(f"Read the sheet {quote(name)}."))
    return table


def _open_steps(source: Source, sheet: str | None, progress: Progress) -> Table:
    """Several files as one table. Without a clock, the number in each one's name is its step."""

    def opened(part: Source) -> Table:
        try:
            return open_table(part, sheet, progress)
        except InputError as error:
            raise InputError(f"{printable(PurePosixPath(part.name).name)}: {error}") from None

    # The newest file may have been made, and not yet written.
    parts = [part for part in source.parts if part.size] or list(source.parts)
    first = [opened(part) for part in parts[:FILES_SAMPLED]]
    header = list(
        dict.fromkeys(name for table in (*first, opened(parts[-1])) for name in table.header)
    )
    clocked = any(names.is_time(name) for name in header)
    if not clocked:
        header.append("step")

    def fixed(part: Source) -> dict[str, str]:
        numbers = re.findall(r"\d{4}-\d\d-\d\d|\d+", PurePosixPath(part.name).name.split(".")[0])
        return {"step": numbers[-1]} if numbers and not clocked else {}

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        lines = 0
        for number, part in enumerate(parts):
            table = first[number] if number < len(first) else opened(part)
            for chunk in table.part_of(header, wanted, lines, fixed(part)):
                yield chunk
                lines = int(chunk.lines.max(initial=lines))

    def rows() -> Iterator[Row]:
        for part, table in zip(parts, first, strict=False):
            step = fixed(part)
            for row in table.sample[:1000]:
                cells = dict(zip(table.header, row, strict=True)) | step
                yield [cells.get(name, "") for name in header]

    notes: list[str] = [
        Routine(
            f"Read {counted(len(parts), 'file')} as one table; lines are counted through them all."
        )
    ]
    if not clocked:
        notes.append(STEP_IN_NAME)
    return Table(header, sample_of(rows(), len(header)), chunks, first[0].separator, notes=notes)
