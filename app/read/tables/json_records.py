"""JSON as a table: a record a line, a list of records, or an object that holds them."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.read import limits
from collapsescope.app.read.guessing import names
from collapsescope.app.read.notes import Routine

from .table import EXAMPLE, Record, Table, cell_text, is_value, note_incomplete_line
from .text import TextStream

# Numbers keep their spelling, so that the states 1.1 and 1.10 stay apart.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_BEFORE_FIRST, _BEFORE_NEXT = re.compile(r"\s*\[\s*"), re.compile(r"\s*,\s*")
_TENSORBOARD_COLUMNS = ("Wall time", "Step", "Value")

# Starts a pass over the records, each with its line or its number.
_Items = Callable[[], Iterable[tuple[int, object]]]


def open_json(text: TextStream) -> Table:
    notes: list[str] = []
    items: _Items
    if _BEFORE_FIRST.match(text.head):
        items = partial(_list_items, text)
    elif _is_json_lines(text.head):
        items = partial(_json_lines, text, notes)
    else:
        items = _object_items(text, notes)

    def records() -> Iterator[Record]:
        for line, item in items():
            if isinstance(item, str) and not is_value(item):
                item = {"text": item}
            elif isinstance(item, list) and item and isinstance(item[0], dict):
                item = {"messages": item}
            if not isinstance(item, dict):
                raise InputError(
                    f"Record {line} is not a JSON object. Each record should look like "
                    '{"step": 0, "state": "a"}.'
                )
            yield line, _flattened(item)

    table = Table.from_records(records, notes)
    has_texts = any(len(cell) > 20 for row in table.sample for cell in row)
    has_texts |= not set(table.header).isdisjoint(names.TEXT)
    if len(table.header) < 2 and not has_texts:
        raise InputError(f"This is not a table: the JSON has no records with two fields. {EXAMPLE}")
    return table


def _loads(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _is_json_lines(head: str) -> bool:
    line, _, rest = head.lstrip().partition("\n")
    try:
        first = _loads(line)
    except ValueError:
        return False
    if not isinstance(first, dict) or "log_history" in first:
        return False
    return bool(rest.strip()) or _is_one_step(first) or _items_in(first, []) is None


def _list_items(text: TextStream) -> Iterator[tuple[int, object]]:
    """A list is decoded an item at a time, so that memory does not follow its length."""
    pending, number = "", 0
    for piece in text.pieces():
        pending, at = pending + piece, 0
        while before := (_BEFORE_NEXT if number else _BEFORE_FIRST).match(pending, at):
            try:
                item, at = _DECODER.raw_decode(pending, before.end())
            except (ValueError, RecursionError):
                break  # The next piece may complete it.
            number += 1
            is_triple = isinstance(item, list) and len(item) == len(_TENSORBOARD_COLUMNS)
            if is_triple and not isinstance(item[0], dict):
                item = dict(zip(_TENSORBOARD_COLUMNS, item, strict=True))
            yield number, item
        pending = pending[at:]
        if len(pending) > limits.LINE_BYTES:
            raise InputError(
                f"Record {number + 1:,} of the JSON is damaged, or longer than "
                f"{limits.LINE_BYTES:,} characters, which is the limit. Export it again."
            )
    if not re.fullmatch(r"\s*\]\s*" if number else r"\s*\[\s*\]\s*", pending):
        raise InputError(
            f"The JSON is damaged or cut off at record {number + 1:,}. Export it again."
        )


def _object_items(text: TextStream, notes: list[str]) -> _Items:
    pieces, size = [], 0
    for piece in text.pieces():
        pieces.append(piece)
        size += len(piece)
        advice = "Write it as JSON Lines, or as a list of records: those are streamed."
        limits.check(size, limits.JSON_OBJECT_BYTES, "characters in one JSON object", advice)
    whole = "".join(pieces)
    pieces.clear()
    try:
        document = _loads(whole)
    except ValueError as error:
        raise InputError(f"The JSON is damaged or cut off ({error}). Export it again.") from None
    items = _items_in(document, notes) if isinstance(document, dict) else None
    if items is None:
        raise InputError(
            "This is not a table: the JSON is neither a list of records, one record a line, "
            f"lists of equal length, nor a trainer_state.json. {EXAMPLE}"
        )
    return items


def _is_one_step(record: dict[str, Any]) -> bool:
    """A plural, as in "steps": 500, is a setting."""
    clocks = {name: held for name, held in record.items() if names.is_time(name)}
    is_step = any(isinstance(held, str) and name[-1] != "s" for name, held in clocks.items())
    return is_step and not any(isinstance(held, list) for held in clocks.values())


def _items_in(document: dict[str, Any], notes: list[str]) -> _Items | None:
    """None if the object holds neither a trainer's history nor columns."""
    if isinstance(document.get("log_history"), list):
        notes.append(Routine("Read the log_history of a Hugging Face trainer state."))
        return partial(enumerate, document["log_history"], 1)
    lists = {name: held for name, held in document.items() if isinstance(held, list) and held[1:]}
    for name, held in lists.items():
        keys = {key for item in held[:20] if isinstance(item, dict) for key in item}
        if any(map(names.is_entropy, keys)) or not keys.isdisjoint(names.TEXT):
            notes.append(Routine(f"Read the records under {quote(name)}."))
            return partial(enumerate, held, 1)
    lists = {name: held for name, held in lists.items() if not isinstance(held[0], dict)}
    entropies = [len(held) for name, held in lists.items() if names.is_entropy(name)]
    length = max(entropies or map(len, lists.values()), default=0)
    columns = {name: held for name, held in lists.items() if len(held) == length}
    has_texts = any(name.removesuffix("s") in names.TEXT for name in columns)
    if len(columns) < 2 and not (entropies or has_texts):
        return None
    if others := len(lists) - len(columns):
        notes.append(f"Left out {counted(others, 'list')} of another length than {length:,}.")
    if entropies and not any(names.words(name) & set(names.TIME) - {"time"} for name in columns):
        notes.append("No list holds the steps, so the values were counted from 1.")
        columns["step"] = list(range(1, length + 1))
    return lambda: enumerate(
        (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)), 1
    )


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
                note_incomplete_line(notes, number)


def _flattened(record: dict[str, object], prefix: str = "") -> dict[str, str]:
    cells = {}
    for name, value in record.items():
        if isinstance(value, str) and value.isascii() and name.isascii():  # Nearly every cell.
            cells[prefix + name] = value
        elif isinstance(value, dict) and prefix.count("/") < 3:
            cells |= _flattened(value, f"{prefix}{_encodable(name)}/")
        else:
            cells[prefix + _encodable(name)] = _encodable(cell_text(value))
    return cells


def _encodable(text: str) -> str:
    """JSON can spell half of a character, which no file or page can hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
