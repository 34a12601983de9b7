"""A step as a user types it, placed on a run's axis."""

import re
from collections.abc import Sequence
from datetime import datetime

from . import dates
from .numbers import loosely
from .timeline import Kind, Label

_EPOCH = datetime(1970, 1, 1)
_NUMBER = re.compile(r"(?:[a-z]+[ _])?(-?[\d.,_ ]+(?:e\+?\d+)?)([kmb]?)")
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}


def places_of(
    typed: str, kind: Kind, steps: Sequence[Label], axis: Sequence[float], order: str | None
) -> list[float]:
    """Each place on the axis that it could mean: none, one, or two for a date such as 01/02/2024.

    `order` is "dmy" or "mdy", where the file's is known.
    """
    text = " ".join(typed.lower().split())
    if own := [at for at, step in zip(axis, steps, strict=True) if str(step).lower() == text]:
        return own[:1]
    if kind == "number" and (found := _NUMBER.fullmatch(text)):
        number = loosely(re.sub(r"[,_ ](?=\d{3}(\D|$))", "", found[1].strip()))
        return [] if number is None else [number * _MULTIPLES[found[2]]]
    if kind != "date":
        return []
    moments = _moments(text, order) or _moments(text, None)
    if re.search("[a-z]{3}", text) and not re.search(
        r"\d{4}", text
    ):  # "29 June", in any year of the log
        years = range(int(str(steps[0])[:4]), int(str(steps[-1])[:4]) + 1)
        moments += [each for year in years for each in _moments(f"{text} {year}", order)]
    return sorted({(each - _EPOCH).total_seconds() * 1000 for each in moments})


def _moments(text: str, order: str | None) -> list[datetime]:
    if re.fullmatch(r"[12]\d{3}", text):
        return [datetime(int(text), 1, 1)]
    if text.isdecimal():
        return list(filter(None, [dates.from_digits(text)]))
    readings = (
        dates.read_dates([text], each, None) for each in ([order] if order else ["dmy", "mdy"])
    )
    return [each.moments[0] for each in readings if each]
