"""Bytes as text: the encoding, and blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial

from collapsescope.app.errors import InputError, NotText, quote
from collapsescope.app.read import limits
from collapsescope.app.read.source import Progress, Source

from .table import EXAMPLE

UTF_8 = "utf-8-sig"
HEAD_BYTES = 1 << 20
BLOCK_CHARACTERS = 1 << 21

_MOST_LINES_IN_A_CELL = 20_000
_LONGEST_WORD = 1 << 20
_CELL = re.compile(rb'[^,;\t\r\n"]+')
_TITLES_SAMPLED = 20
# All but tabs, line and page breaks, the escape of a colour code and DOS's end of file.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x19\x1c-\x1f]")


def guess_encoding(raw: bytes) -> str | None:
    """None for ASCII, which says nothing about the rest of a file, and for binary data."""
    if raw.isascii() and b"\0" not in raw:
        return None
    import chardet

    # Digits and ids would drown the few cells that tell, and a name that is repeated at every step
    # would pass for the habit of some language. Text with zero bytes is too wide to be cut up.
    header = _CELL.findall(raw.partition(b"\n")[0])[:_TITLES_SAMPLED]
    telling = [cell for cell in dict.fromkeys(_CELL.findall(raw)) if not cell.isascii()]
    sample = raw if b"\0" in raw else b" ".join([*header, *telling, b""])
    era = chardet.EncodingEra.MODERN_WEB
    name = chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    return codec_named(name) if name else None


def codec_named(name: str) -> str:
    try:
        b"step".decode(name, "replace")
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding does not know {quote(name)}. Give a name such as utf-8, utf-16, "
            "windows-1252, windows-1251, gbk or shift-jis."
        ) from None
    codec = codecs.lookup(name).name
    return UTF_8 if codec == "utf-8" else codec


def legacy_notes(encoding: str | None, remedy: str = "save it as UTF-8") -> list[str]:
    if encoding is None or encoding.startswith("utf"):
        return []
    return [f"The text is not UTF-8, so it was read as {encoding}. If names look wrong, {remedy}."]


class TextStream:
    """`head` is the first megabyte or so, in whole lines; `complete` says that it is all.

    `encoding` is None while all that has been read is ASCII.
    """

    def __init__(self, source: Source, progress: Progress, encoding: str | None = None) -> None:
        self._source, self._progress = source, progress
        self.encoding = None if encoding is None else codec_named(encoding)
        size = HEAD_BYTES
        text = self._start(size)
        while not self.complete and text.count("\n") <= 3 and size <= limits.LINE_BYTES:
            size *= 8
            text = self._start(size)
        self.head = text if self.complete else text[: text.rfind("\n") + 1] or text

    def _start(self, size: int) -> str:
        raw = self._source.head(size)
        self.complete = len(raw) < size
        # The last line may be cut off inside a character.
        lines = raw if self.complete else raw[: max(raw.rfind(b"\n"), raw.rfind(b"\r"), 0)]
        self.encoding = self.encoding or guess_encoding(lines)
        text = raw.decode(self.encoding or UTF_8, "replace")
        start = text[:4096]
        if len(_CONTROL.findall(start)) > len(start) / 50:
            raise NotText(
                "This is not a table: it holds binary data. Save it as CSV, xlsx, Parquet or "
                f"JSON Lines. {EXAMPLE}"
            )
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def blocks(self, *, quoted: bool) -> Iterator[str]:
        """Whole lines; with `quoted`, never ending inside double quotes."""
        return self._decoded(partial(_whole_lines, quoted=quoted))

    def pieces(self) -> Iterator[str]:
        """Cut anywhere, for a document that may be all on one line."""
        return self._decoded(_whole_characters)

    def _decoded(self, read_block: Callable[[io.TextIOWrapper], str]) -> Iterator[str]:
        seen, undecoded = 0, self.encoding is None
        with self._source.unpacked() as (stream, fraction):
            # Latin-1 keeps each byte as it is, for the first block that is not ASCII to settle.
            text = io.TextIOWrapper(stream, self.encoding or "latin-1")
            try:
                while block := read_block(text):
                    if undecoded and not block.isascii():
                        raw = block.encode("latin-1")
                        headed = self.head.partition("\n")[0].encode() + b"\n" + raw
                        self.encoding = self.encoding or guess_encoding(headed) or UTF_8
                        block = raw.decode(self.encoding)
                    seen += len(block)
                    limits.check(seen, limits.STREAMED_BYTES, "bytes once unpacked")
                    self._progress(fraction(), f"Reading {self._source.name}")
                    yield block
            except UnicodeError:
                raise InputError(
                    f"The file is damaged, or its text is not all in one encoding: it was read as "
                    f"{str(self.encoding).removesuffix('-sig')}. Name the right one with "
                    "--encoding, or save the file again as UTF-8."
                ) from None


def _whole_characters(text: io.TextIOWrapper) -> str:
    """Read as Latin-1, a character may be several bytes; an ASCII one ends it."""
    parts = [text.read(BLOCK_CHARACTERS)]
    while not parts[-1][-1:].isascii() and len(parts) < _LONGEST_WORD:
        parts.append(text.read(1))
    return "".join(parts)


def _whole_lines(text: io.TextIOWrapper, *, quoted: bool) -> str:
    parts = [text.read(BLOCK_CHARACTERS), _line(text)]
    quotes = sum(part.count('"') for part in parts if '"' in part) if quoted else 0
    while quotes % 2 and parts[-1] and len(parts) < _MOST_LINES_IN_A_CELL:
        parts.append(_line(text))
        quotes += parts[-1].count('"')
    return "".join(parts)


def _line(text: io.TextIOWrapper) -> str:
    line = text.readline(limits.LINE_BYTES + 1)
    limits.check(len(line), limits.LINE_BYTES, "characters on one line", EXAMPLE)
    return line
