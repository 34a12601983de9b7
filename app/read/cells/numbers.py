"""Numbers as people write them, with one decimal mark for the whole file."""

import math
import re
from collections.abc import Callable
from typing import Literal, TypeVar

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.notes import Routine
from collapsescope.core.series import Floats

Decimal = Literal["point", "comma"]
T = TypeVar("T")

BLANK = frozenset({"", "-", "–", "—"})
MISSING = BLANK | {"na", "n/a", "nan", "null", "none", "<na>", "#n/a", ".", "..", "..."}

# As programs print one.
NUMBER = r"(?i:[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf(?:inity)?))"

_NOT_A_NUMBER = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_TYPE = r"(?:\w+\.){0,3}(?:(?i:[a-z]*tensor|[a-z]*array)|Decimal|b?float\d*|u?int\d*)"
_KEYWORDS = r"(?:, ?\w+=(?:[^()]|\([^()]*\)){0,200})?"
# tensor([3.1], device='cuda:0'), np.float32(3.1), Decimal('3.1'), and TensorFlow's own form.
_OBJECT = (
    rf"{_TYPE}\([\[ ']*({NUMBER})[\] ']*{_KEYWORDS}\)"
    rf"|<tf\.Tensor:[^<>]{{0,100}} numpy=({NUMBER})>"
)
_SEQUENCE_OF_ONE = rf"\[{{1,3}} *({NUMBER}) *\]{{1,3}}|\(({NUMBER}),\)"
_WRAPPED = re.compile(rf"{_OBJECT}|{_SEQUENCE_OF_ONE}|\[(?:{_OBJECT})\]")
_WRAPPED_VALUE = re.compile(rf"([:=] *['\"]?)(?:{_WRAPPED.pattern})")
# Accountants put a negative amount in brackets, or its minus at the end.
_ACCOUNTING = re.compile(r"[$€£¥]? ?\(([^()+-]+)\)|([^()+-]+)-")
# The typographic minus, and the full-width forms of East Asian keyboards.
_AS_ASCII = str.maketrans("−０１２３４５６７８９．，－＋％", "-0123456789.,-+%")

_OTHER = {".": ",", ",": "."}
_DIGITS = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_PLAIN = re.compile(r"[0-9.eE+\-\n]*")
_DECORATION = re.compile(r"^[$€£¥]\s*|\s*[%$€£¥]$|(?<=\d)[ '’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
# A number with an exponent has no thousands, so 1.648e5 is never 1,648e5.
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([{group}]\d\d)*([{group}]\d{{3}})+(?!.*[eE])|\d*)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in _OTHER.items()
}


class Reread(Exception):
    """A guess about the whole file has been corrected: start again."""


def until_settled(attempt: Callable[[], T]) -> T:
    """Each guess is corrected at most once, so this ends."""
    while True:
        try:
            return attempt()
        except Reread:
            continue


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def is_not_a_number(text: str) -> bool:
    """Whether a cell says NaN or infinity, as a computation that has blown up leaves it."""
    return bool(_NOT_A_NUMBER.fullmatch(_printed(text) or text))


def without_wrappers(line: str) -> str:
    """A line of a log, with each number that is printed as an object put bare."""
    if "(" not in line and "[" not in line:
        return line
    return _WRAPPED_VALUE.sub(lambda found: found[1] + found[found.lastindex or 0], line)


def _printed(text: str) -> str | None:
    """The number in a cell that is a printed object, such as tensor(3.1) or [3.1]."""
    found = _WRAPPED.fullmatch(text) if text.endswith((")", "]", ">")) else None
    return found[found.lastindex or 0] if found else None


def _read(text: str, mark: str) -> float | None:
    if printed := _printed(text):
        # A program writes a decimal point, whichever mark the rest of the file has.
        return None if _NOT_A_NUMBER.fullmatch(printed) else float(printed)
    if not text.isascii():
        text = text.translate(_AS_ASCII)
    owed = _ACCOUNTING.fullmatch(text) if text.endswith((")", "-")) else None
    amount = (owed[1] or owed[2]).strip() if owed else text
    bare = _DECORATION.sub("", amount)
    if not _PATTERNS[mark].fullmatch(bare):
        return None
    value = float(bare.replace(_OTHER[mark], "").replace(mark, "."))
    value = -value if owed else value
    return value / 100 if amount.endswith("%") else value


def loosely(text: str) -> float | None:
    """A cell's value under either decimal mark, for guessing what a column holds."""
    if (text.isascii() and text.isdigit()) or _DIGITS.fullmatch(text):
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
        is_plain = _PLAIN.fullmatch(joined)
        if is_plain and not self._proved and "." in joined:
            for cell in cells:
                self._parse(cell, below_thousand)
                if self._proved:
                    break
        if is_plain and ("." not in joined or (self._proved and self.mark == ".")):
            try:
                values = np.array([float(cell or "nan") for cell in cells])
            except ValueError:
                pass
            else:
                largest = np.fmax.reduce(values, initial=0)
                self._largest_whole = max(self._largest_whole, float(largest))
                return values
        return np.array([self._parse(cell, below_thousand) for cell in cells], dtype=float)

    def parse_aside(self, cells: list[str]) -> Floats:
        """As `parse`, for cells that must have no say in how the others are read."""
        self._aside = self._aside or Numbers(self.decimal, self._separator)
        return self._aside.parse(cells, below_thousand=self._separator != ",")

    def parse_alone(self, cells: list[str]) -> Floats:
        """As `parse`, for cells that have no say at all, and may tell their own decimal mark."""
        own = Numbers(self.decimal, self._separator)
        return until_settled(lambda: own.parse(cells, below_thousand=self._separator != ","))

    def _parse(self, cell: str, below_thousand: bool) -> float:
        if is_missing(_printed(cell) or cell):
            return math.nan
        percent = cell.endswith(("%", "%)"))
        self.percent |= percent
        value = _read(cell, self.mark)
        if not self._proved:
            other = _read(cell, _OTHER[self.mark])
            if value == other:
                self._largest_whole = max(self._largest_whole, value or 0)
            elif value is None or other is None:
                self._decide(self.mark if other is None else _OTHER[self.mark])
            elif below_thousand or percent:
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
        return Routine("The decimal mark is a comma.") if self.mark == "," else None
