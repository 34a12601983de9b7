"""Bytes as text: the encoding, and blocks of whole lines."""

import io
from collections.abc import Iterator

from collapsescope.app.errors import InputError, NotText
from collapsescope.app.read import limits
from collapsescope.app.read.source import Progress, Source

from .encoding import UTF_8, codec_named, guess_encoding, is_wide
from .header import EXAMPLE

HEAD_BYTES = 1 << 20
BLOCK_CHARACTERS = 1 << 21


class TextStream:
    """`head` is the first megabyte or so, in whole lines; `complete` says that it is all.

    `encoding` is None while all that has been read is ASCII, which says nothing about the rest.
    """

    def __init__(self, source: Source, progress: Progress, encoding: str | None = None) -> None:
        self._source, self._progress = source, progress
        self.encoding = None if encoding is None else codec_named(encoding)
        size = HEAD_BYTES
        while True:
            raw = source.head(size)
            self.complete = len(raw) < size
            # The last line may end inside a character, and UTF-16 takes two bytes for each.
            lines = raw[: max(raw.rfind(b"\n"), raw.rfind(b"\r"), 0)] or (
                raw if self.complete else b""
            )
            if is_wide(lines):
                self.encoding = self.encoding or guess_encoding(lines[: len(lines) // 2 * 2])
            elif not (told := raw if self.complete and lines.isascii() else lines).isascii():
                self.encoding = self.encoding or guess_encoding(told)
            text = raw.decode(self.encoding or UTF_8, "replace")
            text = text.replace("\r\n", "\n").replace("\r", "\n")
            if self.complete or text.count("\n") > 3 or size > limits.LINE_BYTES or "\0" in text:
                break
            size *= 8
        self.head = text if self.complete else text[: text.rfind("\n") + 1] or text
        start = self.head[:4096]
        if sum(each < " " and each not in "\t\n\x1b\x1a\f" for each in start) > len(start) / 50:
            raise NotText(
                "This is not a table: it holds binary data. Save it as CSV, xlsx, Parquet or "
                f"JSON Lines. {EXAMPLE}"
            )

    def blocks(self, *, quoted: bool, longest: int | None = None) -> Iterator[str]:
        """Whole lines; with `quoted`, never ending inside double quotes."""
        longest = longest or limits.LINE_BYTES
        seen, undecoded = 0, self.encoding is None
        with self._source.unpacked() as (stream, fraction):
            # Latin-1 keeps each byte as it is, for the first block that is not ASCII to settle.
            text = io.TextIOWrapper(stream, self.encoding or "latin-1")
            try:
                while block := text.read(BLOCK_CHARACTERS):
                    parts = [block, _line(text, longest)]
                    quotes = sum(part.count('"') for part in parts if '"' in part) * quoted
                    while quotes % 2 and parts[-1] and len(parts) < 20_000:
                        parts.append(_line(text, longest))
                        quotes += parts[-1].count('"')
                    block = "".join(parts)
                    if undecoded and not block.isascii():
                        raw = block.encode("latin-1")
                        self.encoding = self.encoding or guess_encoding(raw)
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


def _line(text: io.TextIOWrapper, longest: int) -> str:
    line = text.readline(longest + 1)
    limits.check(len(line), longest, "characters on one line", EXAMPLE)
    return line
