"""What an audit is of: the days that its data covers, and a key for that data."""

import hashlib
import re
from calendar import monthrange
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from collapsescope.app.errors import InputError, quote

# A year, a quarter, a month or a day, as the steps of dated data are labelled.
_LABEL = re.compile(
    r"((?:19|20)\d\d)(?:[- ]?Q([1-4])|-(?!00)(\d\d)(?:-(?!00)(\d\d)(?:T.*)?)?)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Period:
    """Its first and its last day, as YYYY-MM-DD."""

    start: str
    end: str

    def __str__(self) -> str:
        return self.start if self.start == self.end else f"{self.start} to {self.end}"

    def overlaps(self, other: "Period") -> bool:
        return self.start <= other.end and other.start <= self.end


def spanned(labels: Iterable[object]) -> Period | None:
    """From the earliest of these steps to the latest. None unless all of them are dates."""
    days: list[date] = []
    for label in labels:
        found = _LABEL.fullmatch(label) if isinstance(label, str) else None
        if found is None:
            return None
        try:
            days += _first_and_last_day(*(int(part or 0) for part in found.groups()))
        except ValueError:
            return None
    return Period(min(days).isoformat(), max(days).isoformat()) if days else None


def _first_and_last_day(year: int, quarter: int, month: int, day: int) -> tuple[date, date]:
    if day:
        return date(year, month, day), date(year, month, day)
    first, last = (3 * quarter - 2, 3 * quarter) if quarter else (month or 1, month or 12)
    return date(year, first, 1), date(year, last, monthrange(year, last)[1])


def parse_period(text: str) -> Period | None:
    """None for an empty text. Raises InputError."""
    if not text.strip():
        return None
    ends = re.split(r"\s+to\s+|\s*\.\.\s*", text.strip(), maxsplit=1)
    period = spanned(ends)
    # Ends that come in the wrong order are more likely a slip than meant.
    if period is None or spanned(ends[:1]) != spanned([ends[0], period.start]):
        raise InputError(
            f"--period must be written as 2024-Q1, 2024-03, or 2024-01-15 to 2024-03-31, not "
            f"{quote(text)}."
        )
    return period


def data_key(checksums: Iterable[str], where: Iterable[object] = ()) -> str:
    """The same for the same files, under any name and in any order, with the same rows kept."""
    return hashlib.sha256(repr((sorted(checksums), sorted(map(str, where)))).encode()).hexdigest()
