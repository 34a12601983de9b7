"""A file as JSON documents: one, several in a row, or one a line."""

import codecs
import json
import re
from contextlib import suppress
from typing import IO

from collapsescope.app.errors import NotTranscript, counted
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source

_DECODER = json.JSONDecoder(strict=False)
_START = re.compile(r"[^\s\ufeff]")


def read_documents(source: Source, encoding: str) -> tuple[list[object], list[str]]:
    """The documents, and notes on what could not be read."""
    text, notes = _text(source, encoding)
    try:
        return _in_a_row(text), notes
    except ValueError as error:
        documents, damaged = _by_line(text)
        if len(documents) < max(len(damaged), 1):
            raise NotTranscript(_invalid(error)) from None
    if damaged and damaged[-1] == text.rstrip().count("\n") + 1:
        notes.append(f"The last line ({damaged.pop():,}) is cut off, and was left out.")
    if damaged:
        notes.append(
            f"Left out {counted(len(damaged), 'line')} of invalid JSON, the first at line "
            f"{damaged[0]:,}."
        )
    return documents, notes


def check_turn(characters: int, where: str) -> None:
    advice = "No model reads or writes so much at once. Shorten that message or tool result."
    limits.check(characters, limits.TURN_CHARACTERS, f"characters in {where}", advice)


def read_text(stream: IO[bytes], encoding: str, errors: str = "strict") -> str:
    """Stops as soon as the file, or one string in it, is past its limit."""
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    pieces, size, unbroken, escape = [], 0, 0, ""
    while block := stream.read(1 << 20):
        size += len(block)
        check_size(size)
        pieces.append(decoder.decode(block))
        bare = (escape + pieces[-1]).replace("\\\\", "_").replace('\\"', "_")
        escape = "\\" if bare.endswith("\\") else ""
        unbroken = len(bare) - bare.rfind('"') if '"' in bare else unbroken + len(bare)
        check_turn(unbroken, "one turn")
    return "".join([*pieces, decoder.decode(b"", final=True)])


def check_size(size: int) -> None:
    limits.check(size, limits.LOADED_BYTES, "bytes", "Split the file by run.")


def _text(source: Source, encoding: str) -> tuple[str, list[str]]:
    check_size(source.size)
    with suppress(UnicodeError), source.unpacked() as (stream, _):
        return read_text(stream, encoding), []
    with source.unpacked() as (stream, _):
        return read_text(stream, encoding, "replace"), [
            "Bytes that are not valid text were replaced."
        ]


def _in_a_row(text: str) -> list[object]:
    documents, at = [], 0
    while start := _START.search(text, at):
        document, at = _DECODER.raw_decode(text, start.start())
        documents.append(document)
    return documents


def _by_line(text: str) -> tuple[list[object], list[int]]:
    documents: list[object] = []
    damaged = []
    # Not splitlines, which also splits at U+2028 inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        try:
            found = _in_a_row(line)
        except ValueError:
            found = [None]
        if all(isinstance(each, dict | list) for each in found):
            documents += found
        else:
            damaged.append(number)
    return documents, damaged


def _invalid(error: ValueError) -> str:
    place = ""
    if isinstance(error, json.JSONDecodeError):
        place = f" at line {error.lineno:,}, column {error.colno:,}"
    return f"The JSON is damaged or cut off{place}. Repair it, or export the log again."
