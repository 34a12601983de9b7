"""A file as JSON documents: one, several in a row, or one a line."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO

from collapsescope.app.errors import InputError, NotTranscript, counted
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source

_DECODER = json.JSONDecoder(strict=False)
_TOO_LARGE = (
    f"One JSON document may take {limits.JSON_OBJECT_BYTES // 10**6} MB, and this is larger. "
    "Save it as JSON Lines, with one run or one message a line, or split it by run."
)
_START = re.compile(r"[^\s\ufeff]")


def read_documents(
    source: Source, encoding: str, first_line: int = 0
) -> tuple[list[object], list[str]]:
    """The documents, and notes on what could not be read.

    With a `first_line`, the source is some lines of a longer file, which is known to be JSON Lines.
    """
    check_size(source.size)
    with suppress(UnicodeError), source.unpacked() as (stream, _):
        return _parsed(_decoded(stream, encoding, "strict"), first_line)
    with source.unpacked() as (stream, _):
        documents, notes = _parsed(_decoded(stream, encoding, "replace"), first_line)
    return documents, ["Bytes that are not valid text were replaced.", *notes]


def _parsed(pieces: Iterator[str], first_line: int) -> tuple[list[object], list[str]]:
    if first_line:
        return _by_line(_lines(pieces), None, first_line)
    start, size = [], 0
    for piece in pieces:
        start.append(piece)
        size += len(piece)
        if size > limits.JSON_OBJECT_BYTES:
            # Only JSON Lines can be parsed without holding all of the text.
            if not any("\n{" in piece for piece in start):
                raise InputError(_TOO_LARGE)
            return _by_line(_lines(chain(start, pieces)), InputError(_TOO_LARGE))
    text = "".join(start)
    start.clear()
    try:
        return _in_a_row(text), []
    except ValueError as error:
        return _by_line(_lines([text]), NotTranscript(_invalid(error)))


def check_turn(characters: int, where: str) -> None:
    advice = "No model reads or writes so much at once. Shorten that message or tool result."
    limits.check(characters, limits.TURN_CHARACTERS, f"characters in {where}", advice)


def read_text(stream: IO[bytes], encoding: str) -> str:
    return "".join(_decoded(stream, encoding, "strict"))


def _decoded(stream: IO[bytes], encoding: str, errors: str) -> Iterator[str]:
    """Stops as soon as the file, or one string in it, is past its limit."""
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    size, unbroken, escape = 0, 0, ""
    while block := stream.read(1 << 20):
        size += len(block)
        check_size(size)
        piece = decoder.decode(block)
        bare = (escape + piece).replace("\\\\", "_").replace('\\"', "_")
        escape = "\\" if bare.endswith("\\") else ""
        unbroken = len(bare) - bare.rfind('"') if '"' in bare else unbroken + len(bare)
        check_turn(unbroken, "one turn")
        yield piece
    yield decoder.decode(b"", final=True)


def check_size(size: int) -> None:
    limits.check(size, limits.LOADED_BYTES, "bytes", "Split the file by run.")


def _in_a_row(text: str) -> list[object]:
    documents, at = [], 0
    while start := _START.search(text, at):
        document, at = _DECODER.raw_decode(text, start.start())
        documents.append(document)
    return documents


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    unfinished: list[str] = []
    for piece in pieces:
        # Not splitlines, which also splits at U+2028 inside a string.
        *ended, rest = piece.split("\n")
        for end in ended:
            yield "".join([*unfinished, end])
            unfinished = []
        unfinished.append(rest)
    yield "".join(unfinished)


def _by_line(
    lines: Iterable[str], refusal: InputError | None, first_line: int = 1
) -> tuple[list[object], list[str]]:
    """Invalid lines are left out with a note. If most are invalid, `refusal` is raised."""
    documents: list[object] = []
    damaged, last_line = [], 0
    for number, line in enumerate(lines, first_line):
        try:
            found = _in_a_row(line)
        except ValueError:
            found = [None]
        if found:
            last_line = number
        if all(isinstance(document, dict | list) for document in found):
            documents += found
        else:
            damaged.append(number)
    if refusal and len(documents) < max(len(damaged), 1):
        raise refusal from None
    notes = []
    if damaged and damaged[-1] == last_line:
        notes.append(f"The last line ({damaged.pop():,}) is cut off, and was left out.")
    if damaged:
        notes.append(
            f"Left out {counted(len(damaged), 'line')} of invalid JSON, the first at line "
            f"{damaged[0]:,}."
        )
    return documents, notes


def _invalid(error: ValueError) -> str:
    place = ""
    if isinstance(error, json.JSONDecodeError):
        place = f" at line {error.lineno:,}, column {error.colno:,}"
    return f"The JSON is damaged or cut off{place}. Repair it, or export the log again."
