"""Telling a container by its content, never by its name."""

from collapsescope.app.errors import InputError
from collapsescope.app.read.bundle_shape import refuse_bundle
from collapsescope.app.read.layout import UNSETTLED, Layout
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.trainers import binary
from collapsescope.app.read.trainers.console import open_console

from .delimited import open_delimited
from .encoding import UTF_8
from .json_table import open_json
from .parquet import open_parquet
from .steps import open_steps
from .table import Table
from .text_stream import TextStream
from .workbook import open_workbook


def open_table(
    source: Source, sheet: str | None, progress: Progress, settled: Layout = UNSETTLED
) -> Table:
    if source.kind in binary.KINDS:
        return binary.open_log(source, progress)
    if source.kind == "steps":
        return open_steps(source, lambda part: open_table(part, sheet, progress))
    magic = source.head(4)
    if source.kind == "parquet" or magic == b"PAR1":
        return open_parquet(source, progress)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        refuse_bundle(source)
        return open_workbook(source, sheet, settled.title_rows)
    if source.head(5) == b"%PDF-":
        raise InputError(
            "It is a PDF, which cannot be read as data. Bring the log "
            "itself; or, to reopen an audit from its report, its evidence bundle (a zip)."
        )
    may_be_console = settled.shape in (None, "console") and settled.edition > 1
    if may_be_console and (console := open_console(source, progress, settled.encoding)):
        return console
    text = TextStream(source, progress, settled.encoding)
    start = "".join(text.head[:200].split())
    is_json = start.startswith(("{", "[{", "[]", "[["))
    table = open_json(text) if is_json else open_delimited(text, settled)
    table.encoding = lambda: text.encoding or UTF_8
    return table
