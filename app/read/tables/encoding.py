"""Which encoding some bytes are in."""

import codecs
import re
from itertools import islice

from collapsescope.app.errors import InputError, quote

UTF_8 = "utf-8-sig"

# Among all the encodings that it knows, the library picks an exotic one for most short tables.
_LEGACY = {
    "cp1252": "Windows-1252",
    "cp1251": "Windows-1251 (Cyrillic)",
    "gb18030": "GBK (Chinese)",
    "cp932": "Shift-JIS (Japanese)",
}
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]

# Taken off the library's measure of mess, which often ties on a few names. Other text is hardly
# ever valid UTF-8 by chance, and seldom valid GBK or Shift-JIS.
_HEAD_START = {"utf_8": 100.0, "cp1252": 0.05}
_MULTIBYTE_HEAD_START = 0.2
_MOST_LINES = 1_000


def is_wide(start: bytes) -> bool:
    """In UTF-16 each letter of a header comes with a zero byte; other text may have a stray one."""
    return start.count(0, 0, 4096) > 3


def guess_encoding(lines: bytes) -> str:
    from charset_normalizer import from_bytes

    wide = is_wide(lines)
    if not wide:
        # The library looks at a few short stretches, which in a table may be all digits.
        # Without a plain word beside it, it takes a lone "£" or "°C" for mess.
        telling = islice((line for line in lines.splitlines() if not line.isascii()), _MOST_LINES)
        cells = dict.fromkeys(re.split(rb'[\t,;"]', b",".join(telling)))
        lines = b" ".join([b"a state", *(cell for cell in cells if not cell.isascii())])
    matches = from_bytes(
        lines,
        cp_isolation=_WIDE if wide else ["utf_8", *_LEGACY],
        threshold=3 if wide else 100,
        preemptive_behaviour=False,
    )
    mess = {
        name: match.chaos
        - _HEAD_START.get(name, 0)
        - _MULTIBYTE_HEAD_START * match.multi_byte_usage
        for match in matches
        for name in match.could_be_from_charset
    }
    return codec_named(min(mess, key=mess.__getitem__, default=UTF_8))


def legacy_notes(encoding: str | None, remedy: str = "save it as UTF-8") -> list[str]:
    if encoding not in _LEGACY:
        return []
    name = _LEGACY[encoding]
    return [f"The text is not UTF-8, so it was read as {name}. If names look wrong, {remedy}."]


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
