"""A spreadsheet as a table."""

import zipfile

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source

from .header import find_header, note_titles
from .table import Table
from .typed import cell_text, seekable

_SAVE_AS_CSV = "Save it as CSV, which is read as a stream."


def open_workbook(source: Source, sheet: str | None, title_rows: int | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with seekable(source) as file:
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
    at = find_header(rows, title_rows)
    table = Table.from_rows(rows[at], list(enumerate(rows, 1))[at + 1 :])
    note_titles(table, rows[:at])
    if len(book.sheet_names) > 1:
        table.notes.append(f"Read the sheet {quote(name)}.")
    return table
