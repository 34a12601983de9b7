"""Dates in their usual spellings, with one format for a whole column."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import compress, pairwise
from operator import ne
from typing import Literal

from collapsescope.app.errors import InputError, quote

DateOrder = Literal["dmy", "mdy"]

PERIODS = ("hour", "day", "week", "month", "quarter", "year")
# A spreadsheet's count of days, from 1954 to 2119.
SERIAL = re.compile(r"[2-7]\d{4}(\.\d+)?")

_LONGEST_DATE = 80
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    form: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for form in (name, name[:3], name[:4])
}

_CLOCK = (
    r"(?:[ t,]+(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?P<f>[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)? ?(?P<zone>[+-]\d\d?(?::?\d\d)?)?"
    # After an offset, Go, Java and JavaScript add the zone's name, and Go a monotonic reading.
    r"(?(zone)(?: [a-z]{1,5}| [+-]\d{2,4}| \([a-z ]+\))?)(?:\[[\w/+-]+\])?(?: m=[+-][\d.]+)?)?"
)
_PARTS = {
    "Y": r"(?P<y>\d{4})",
    "y": r"'?(?P<y>\d{4}|\d\d)",
    "m": r"(?P<m>\d\d?)",
    "b": r"(?P<m>[a-z]{3,9})\.?",
    "d": r"(?P<d>\d\d?)(?:st|nd|rd|th)?",
    "q": r"(?P<q>[1-4])",
    "_": r"[-/. ,]+",
    "weekday": r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
    "clock": _CLOCK,
}


@dataclass(frozen=True)
class _Format:
    name: str
    period: str
    pattern: str

    def read(self, label: str) -> datetime | None:
        found = re.fullmatch(self.pattern, label.lower())
        try:
            return _moment(found.groupdict()) if found else None
        except (ValueError, KeyError, OverflowError):
            return None


_FORMATS = [
    _Format(name, period, pattern.format(**_PARTS))
    for name, period, pattern in [
        ("ymd", "day", "{Y}{_}{m}{_}{d}{clock}"),
        ("dmy", "day", "{d}{_}{m}{_}{y}{clock}"),
        ("mdy", "day", "{m}[-/]{d}[-/]{y}{clock}"),
        ("named", "day", "{weekday}{d}(?:{_})?{b}(?:{_})?{y}{clock}"),
        ("named", "day", "{weekday}{b}{_}{d}{_}{y}{clock}"),
        ("named", "day", "{Y}{_}{b}{_}{d}{clock}"),
        ("month", "month", "{Y}(?:[-/ ]|-?m){m}"),
        ("month", "month", "{m}[-/.]{Y}"),
        ("month", "month", "{b}(?:{_})?{y}"),
        ("month", "month", "{Y}{_}{b}"),
        ("quarter", "quarter", "(?:fy ?)?{y}[-/ ]*q{q}"),
        ("quarter", "quarter", "q{q}[-/ ]*(?:fy ?)?{y}"),
        ("quarter", "quarter", "{q}q[-/ ]*{y}"),
    ]
]


def _moment(parts: dict[str, str | None]) -> datetime:
    def number(name: str, default: int = 0) -> int:
        return int(parts.get(name) or default)

    year = number("y")
    if len(parts["y"] or "") == 2:
        year += 1900 if year >= 69 else 2000
    month = parts.get("m") or str(number("q") * 3 - 2)
    hour = number("H")
    if parts.get("half"):
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    moment = datetime(
        year,
        int(month) if month.isdigit() else MONTHS[month],
        number("d", 1),
        hour,
        number("M"),
        number("S"),
    ) + timedelta(seconds=float((parts.get("f") or "0").replace(",", ".")))
    if zone := parts.get("zone"):
        digits = zone[1:].replace(":", "")
        hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
        offset = timedelta(hours=hours, minutes=minutes)
        moment += offset if zone.startswith("-") else -offset
    return moment


def is_date(label: str) -> bool:
    return len(label) < _LONGEST_DATE and any(form.read(label) for form in _FORMATS)


@dataclass(frozen=True)
class Dates:
    """A column's moments, the period that its format names, and how to read more of its kind."""

    moments: list[datetime]
    period: str
    read: Callable[[str], datetime | None]
    note: str | None = None
    order: DateOrder | None = None


def read_dates(labels: Sequence[str], order: str | None, order_then: str | None) -> Dates | None:
    """None where no one format fits every label. `order` is "dmy" or "mdy", if the user said,
    and `order_then` what an earlier reading of the file decided.
    """
    fitting = list(_fitting(labels, order))
    if not fitting:
        return None
    (chosen, moments), *others = fitting
    if not others or others[0][1] == moments:
        return Dates(moments, chosen.period, chosen.read)
    regular = [(form, read) for form, read in fitting if _evenly_spaced(read)]
    regular = [(form, read) for form, read in fitting if form.name == order_then] or regular
    example = next(compress(labels, map(ne, moments, others[0][1])))
    if len(regular) != 1:
        raise InputError(
            f"The date {quote(example)} could have the day or the month first. "
            "Say which: --dates dmy or --dates mdy."
        )
    chosen, moments = regular[0]
    note = (
        f"{quote(example)} was read as {chosen.read(example):%Y-%m-%d}, since only that order "
        "spaces the dates evenly (see --dates)."
    )
    return Dates(
        moments, chosen.period, chosen.read, note, "mdy" if chosen.name == "mdy" else "dmy"
    )


def _allowed(order: str | None) -> list[_Format]:
    ruled_out = {"dmy": "mdy", "mdy": "dmy"}.get(order or "")
    return [form for form in _FORMATS if form.name != ruled_out]


def _fitting(labels: Sequence[str], order: str | None) -> Iterator[tuple[_Format, list[datetime]]]:
    for form in _allowed(order):
        moments = []
        for label in labels:
            if (moment := form.read(label)) is None:
                break
            moments.append(moment)
        else:
            yield form, moments


def first_misfit(labels: Sequence[str], order: str | None) -> str | None:
    """In a column that is mostly dates, the first label that the commonest format rejects."""
    best = max(
        _allowed(order), key=lambda form: sum(bool(form.read(label)) for label in labels[:500])
    )
    if sum(map(is_date, labels[:500])) * 3 < len(labels[:500]):
        return None
    return next(label for label in labels if not best.read(label))


def _evenly_spaced(moments: list[datetime]) -> bool:
    days = sorted({moment.date() for moment in moments})
    gaps = [later - earlier for earlier, later in pairwise(days)]
    return len(gaps) > 1 and max(gaps) <= 1.2 * min(gaps)


def from_unix(value: float) -> datetime | None:
    """Seconds, or thousandths, millionths or billionths of them, since 1970."""
    for scale in (1, 1e3, 1e6, 1e9):
        if 1e8 <= value / scale < 1e10:
            return datetime.fromtimestamp(value / scale, UTC).replace(tzinfo=None)
    return None


def from_digits(label: str) -> datetime | None:
    """20240131, or a spreadsheet's count of days."""
    if SERIAL.fullmatch(label):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(label) * 86_400))
    return _FORMATS[0].read(f"{label[:4]}-{label[4:6]}-{label[6:]}") if len(label) == 8 else None


def start_of(moment: datetime, period: str) -> datetime:
    day = datetime(moment.year, moment.month, moment.day)
    match period:
        case "hour":
            return day.replace(hour=moment.hour)
        case "day":
            return day
        case "week":
            return day - timedelta(days=day.weekday())
        case "month":
            return day.replace(day=1)
        case "quarter":
            return datetime(day.year, day.month - (day.month - 1) % 3, 1)
        case "year":
            return datetime(day.year, 1, 1)
    return moment


def iso_label(moment: datetime, period: str) -> str:
    if period == "quarter":
        return f"{moment.year}-Q{(moment.month + 2) // 3}"
    return moment.isoformat()[: {"year": 4, "month": 7, "week": 10, "day": 10}.get(period)]


def milliseconds(moment: datetime) -> float:
    """Since 1970: its place on a timeline's axis."""
    return (moment - datetime(1970, 1, 1)).total_seconds() * 1000


def moment_at(place: float) -> datetime:
    """The inverse of `milliseconds`."""
    return datetime(1970, 1, 1) + timedelta(milliseconds=place)
