"""Numbers as people write them, with one decimal mark for the whole file."""

import math
import re
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.tables.table import Reread
from collapsescope.core.series import Floats

Decimal = Literal["point", "comma"]

BLANK = frozenset({"", "-", "–", "—"})
MISSING = BLANK | {"na", "n/a", "nan", "null", "none", "<na>", "#n/a", ".", "..", "..."}

_OTHER = {".": ",", ",": "."}
_PLAIN = re.compile(r"[0-9.eE+\-\n]*")
_DECORATION = re.compile(r"^[$€£¥]\s*|\s*[%$€£¥]$|(?<=\d)[ '’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{group}]\d\d)*([{group}]\d{{3}})+|\d*)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in _OTHER.items()
}


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def _read(text: str, mark: str) -> float | None:
    bare = _DECORATION.sub("", text).replace("−", "-")
    if not _PATTERNS[mark].fullmatch(bare):
        return None
    value = float(bare.replace(_OTHER[mark], "").replace(mark, "."))
    return value / 100 if text.endswith("%") else value


def loosely(text: str) -> float | None:
    """A cell's value under either decimal mark, for guessing what a column holds."""
    if text.isascii() and text.isdigit():
        return float(text)
    value = _read(text, ".")
    return _read(text, ",") if value is None else value


class Numbers:
    """Reads with a decimal point until a cell proves that the file uses commas.

    Cells such as 1,234 fit both. If nothing else has decided by the end, `settle` does.
    """

    def __init__(self, decimal: str | None, separator: str) -> None:
        self.mark = "," if decimal == "comma" else "."
        self.percent = False
        self._separator = separator
        self._proved = decimal is not None
        self._unclear: dict[str, str] = {}
        self._largest_whole = 0.0
        self._aside: Numbers | None = None

    @property
    def decimal(self) -> Decimal | None:
        """The mark as --decimal names it, once it is known."""
        if not self._proved:
            return None
        return "comma" if self.mark == "," else "point"

    def parse(self, cells: list[str], *, below_thousand: bool = False) -> Floats:
        """NaN for a missing value, and infinity for what is not a number."""
        joined = "\n".join(cells)
        if _PLAIN.fullmatch(joined) and ("." not in joined or (self._proved and self.mark == ".")):
            try:
                values = np.array([float(cell or "nan") for cell in cells])
            except ValueError:
                pass
            else:
                largest = np.nanmax(values, initial=0)
                self._largest_whole = max(self._largest_whole, float(largest))
                return values
        return np.array([self._parse(cell, below_thousand) for cell in cells], dtype=float)

    def parse_aside(self, cells: list[str]) -> Floats:
        """As `parse`, for cells that must have no say in how the others are read."""
        self._aside = self._aside or Numbers(self.decimal, self._separator)
        return self._aside.parse(cells, below_thousand=self._separator != ",")

    def _parse(self, cell: str, below_thousand: bool) -> float:
        if is_missing(cell):
            return math.nan
        self.percent |= cell.endswith("%")
        value = _read(cell, self.mark)
        if not self._proved:
            other = _read(cell, _OTHER[self.mark])
            if value == other:
                self._largest_whole = max(self._largest_whole, value or 0)
            elif value is None or other is None:
                self._decide(self.mark if other is None else _OTHER[self.mark])
            elif below_thousand or cell.endswith("%"):
                self._decide("," if "," in cell else ".")
            else:
                self._unclear.setdefault("," if "," in cell else ".", cell)
        return math.inf if value is None else value

    def _decide(self, mark: str) -> None:
        changed, self.mark, self._proved = mark != self.mark, mark, True
        if changed:
            raise Reread

    def settle(self, *, whole: bool, mark_then: str | None = None) -> None:
        """Decide what the unclear cells mean; `whole` says that they should be whole numbers.

        `mark_then` is what an earlier reading of the file decided.
        """
        if self._proved or not self._unclear:
            return None
        if mark_then:
            return self._decide("," if mark_then == "comma" else ".")
        (mark, example), *others = self._unclear.items()
        beside_hundreds = self._largest_whole >= 100
        if not others:
            if self._separator == ",":
                if mark == "," or not (whole and beside_hundreds):
                    return self._decide(".")
            elif whole or beside_hundreds:
                return self._decide(_OTHER[mark])
            elif not self._largest_whole:
                return self._decide(mark)
        raise InputError(
            f"{quote(example)} could be a number in the thousands or one with three decimals. "
            "Say which mark is the decimal one: --decimal point or --decimal comma."
        )

    def note(self) -> str | None:
        if self._unclear:
            example = next(iter(self._unclear.values()))
            return f"{quote(example)} was read as {_read(example, self.mark):g} (see --decimal)."
        return "The decimal mark is a comma." if self.mark == "," else None
