"""Containers whose cells have types: workbooks, Parquet and JSON. Cells become text, as in CSV."""

import io
import json
from datetime import date
from typing import IO

from collapsescope.app.read import limits
from collapsescope.app.read.source import GZIP, ZSTD, Source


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


def seekable(source: Source) -> IO[bytes]:
    with source.raw() as raw:
        if not raw.read(4).startswith((GZIP, ZSTD)):
            return source.raw()
    content = source.head(limits.LOADED_BYTES + 1)
    limits.check(len(content), limits.LOADED_BYTES, "bytes once unpacked", "Unpack the file first.")
    return io.BytesIO(content)
