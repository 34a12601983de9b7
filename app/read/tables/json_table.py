"""JSON records as a table."""

import io
import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.guessing import names

from .header import EXAMPLE
from .table import SAMPLE_ROWS, Row, Table, chunked, clean_header, sample_of
from .text_stream import TextStream
from .typed import cell_text


def open_json(text: TextStream) -> Table:
    """JSON Lines, or a document that holds records or columns."""
    notes: list[str] = []
    line, _, rest = text.head.lstrip().partition("\n")
    try:
        first = _loads(line) if line.startswith("{") else None
    except ValueError:
        first = None
    streamed = isinstance(first, dict) and "log_history" not in first
    if isinstance(first, dict) and not rest.strip() and not _is_one_step(first):
        streamed = streamed and _records_in(first, []) is None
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
        keyed=True,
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
    for block in text.blocks(quoted=False, longest=limits.LOADED_BYTES):
        blocks.append(block)
        size += len(block)
        limits.check(size, limits.LOADED_BYTES, "bytes of JSON", "Write it as JSON Lines.")
    try:
        document = _loads("".join(blocks))
    except ValueError as error:
        raise InputError(f"The JSON is damaged or cut off ({error}). Export it again.") from None
    if isinstance(document, dict):
        document = _records_in(document, notes)
    if not isinstance(document, list):
        raise InputError(
            "This is not a table: the JSON is neither a list of records, one record a line, "
            f"lists of equal length, nor a trainer_state.json. {EXAMPLE}"
        )
    if document and all(isinstance(each, list) and len(each) == 3 for each in document):
        return [dict(zip(("Wall time", "Step", "Value"), each, strict=True)) for each in document]
    return document


def _is_one_step(record: dict[str, Any]) -> bool:
    """A plural, as in "steps": 500, is a setting."""
    return any(
        isinstance(held, str) and names.rank(name, names.TIME) is not None and name[-1] != "s"
        for name, held in record.items()
    ) and not any(
        isinstance(held, list) and names.rank(name, names.TIME) is not None
        for name, held in record.items()
    )


def _records_in(document: dict[str, Any], notes: list[str]) -> object:
    """None if the object holds neither a trainer's history nor columns."""
    if "log_history" in document:
        notes.append("Read the log_history of a Hugging Face trainer state.")
        return document["log_history"]
    lists = {name: held for name, held in document.items() if isinstance(held, list) and held[1:]}
    for name, held in lists.items():
        if any(isinstance(each, dict) and any(map(names.is_entropy, each)) for each in held[:20]):
            notes.append(f"Read the records under {quote(name)}.")
            return held
    lists = {name: held for name, held in lists.items() if not isinstance(held[0], dict)}
    entropies = [len(held) for name, held in lists.items() if names.is_entropy(name)]
    length = max(entropies or map(len, lists.values()), default=0)
    columns = {name: held for name, held in lists.items() if len(held) == length}
    if len(columns) < 2 and not entropies:
        return None
    if others := [name for name in lists if name not in columns]:
        notes.append(f"Lists of another length than {length:,} were left out: {listing(others)}.")
    if entropies and not any(names.words(name) & set(names.TIME) - {"time"} for name in columns):
        notes.append("No list holds the steps, so the values were counted from 1.")
        columns["step"] = list(range(1, length + 1))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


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
