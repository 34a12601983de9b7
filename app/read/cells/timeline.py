"""Step labels (numbers, dates or names), put in time order."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, Literal

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.series import Floats

from . import dates
from .dates import DateOrder
from .numbers import Numbers, Reread, loosely

Label = int | float | str
Kind = Literal["number", "date", "name"]

_DIGITS = re.compile(r"([0-9]{1,100})")
# How a trials template names the steps past a last one that has no number.
_AHEAD = re.compile(r" \+ ([0-9]{1,9})$")
_MULTIPLES = {"k": "e3", "K": "e3", "M": "e6", "B": "e9"}


@dataclass(frozen=True, eq=False)
class Timeline:
    """The distinct steps in order, and where each spelling in the file belongs.

    `axis` places steps on a chart: the number, milliseconds since 1970, or the rank of a name.
    `moment` is equal for two spellings of one instant, also where steps group several instants.
    """

    kind: Kind
    labels: list[Label]
    axis: Floats
    position: dict[str, int]
    moment: Mapping[str, Any]
    notes: list[str]
    date_order: DateOrder | None = None


def read_timeline(
    lines: Mapping[str, int],
    optional: Sequence[str],
    options: ReadOptions,
    separator: str,
    *,
    dated: bool,
    order_then: str | None,
    names_in_order: bool = False,
) -> Timeline:
    """`lines` gives each label's first line, in file order; `dated`, that the column's name
    speaks of a date or a time, so that its numbers may be dates.

    The `optional` labels come from rows without data. They are gaps if they are of the same
    kind as the rest, and footnotes if not.
    """
    labels = list(lines)
    if names_in_order and not options.every and not all(map(str.isdecimal, labels)):
        places = {label: at for at, label in enumerate(labels)}
        return _ordered("name", places, places, labels.__getitem__, float, [])
    digits = "".join([*labels, *optional])
    if digits.isascii() and digits.isdigit() and not (dated or options.every):
        # As nearly every log counts its steps.
        steps = [*labels, *filter(None, optional)]
        if all(labels) and max(map(len, steps)) < 19:
            exact = dict(zip(steps, map(int, steps), strict=True))
            return _ordered("number", exact, exact, int, float, [])
    is_number = [loosely(_expanded(label)) is not None for label in labels]
    if all(is_number):
        extra = [label for label in optional if loosely(_expanded(label)) is not None]
        packed = {label: dates.from_digits(label) for label in labels + extra} if dated else {}
        if packed and all(packed.values()):
            first = labels[0]
            note = Routine(f"Numbers were read as dates: {first} is {packed[first]:%Y-%m-%d}.")
            moments = {label: moment for label, moment in packed.items() if moment}
            return _dates(moments, "day", options.every, [note])
        return _numbers(labels + extra, lines, options, separator, dated=dated)
    if found := dates.read_dates(labels, options.dates, order_then):
        moments = dict(zip(labels, found.moments, strict=True))
        moments |= {label: moment for label in optional if (moment := found.read(label))}
        timeline = _dates(moments, found.period, options.every, [found.note] if found.note else [])
        return replace(timeline, date_order=found.order)

    if misfit := dates.first_misfit(labels, options.dates):
        raise InputError(
            f"Line {lines[misfit]}: {quote(misfit)} is not a date in the format of the other "
            "steps. Write every date the same way, such as 2024-03-31."
        )
    if sum(is_number) * 2 >= len(labels):
        raise _not_a_number(labels[is_number.index(False)], lines)
    if options.every:
        raise InputError(f"--every needs dates or numbers, but the steps are {listing(labels, 3)}.")
    return _names(labels, optional)


def aligned(timelines: Sequence[Timeline]) -> list[Timeline]:
    """Timelines of numbers, or of dates, each with the steps of all. The first names a step."""
    label_at = {
        place: label
        for timeline in reversed(timelines)
        for place, label in zip(timeline.axis.tolist(), timeline.labels, strict=True)
    }
    axis = np.array(sorted(label_at))
    labels = [label_at[place] for place in axis.tolist()]

    def spread(own: Timeline) -> Timeline:
        moved = np.searchsorted(axis, own.axis).tolist()
        position = {text: moved[at] for text, at in own.position.items()}
        return replace(own, labels=labels, axis=axis, position=position)

    return list(map(spread, timelines))


def _not_a_number(label: str, lines: Mapping[str, int]) -> InputError:
    return InputError(
        f"Line {lines.get(label, 1)}: the step {quote(label)} is not a number like the other "
        "steps. Correct it, or name another column with --time."
    )


def _expanded(label: str) -> str:
    return label[:-1] + _MULTIPLES[label[-1]] if label[-1:] in _MULTIPLES else label


def _numbers(
    labels: list[str],
    lines: Mapping[str, int],
    options: ReadOptions,
    separator: str,
    *,
    dated: bool,
) -> Timeline:
    cells, numbers = [_expanded(label) for label in labels], Numbers(options.decimal, separator)
    try:
        values = numbers.parse(cells)
        numbers.settle(whole=False)
    except Reread:
        values = numbers.parse(cells)
    if not np.isfinite(values).all():
        raise _not_a_number(labels[int(np.argmin(np.isfinite(values)))], lines)
    exact = {
        label: int(label) if label.isdigit() else int(value) if value % 1 == 0 else value
        for label, value in zip(labels, values.tolist(), strict=True)
    }
    by_period = options.every in dates.PERIODS
    if by_period or (dated and options.every is None):
        moments = {label: dates.from_unix(value) for label, value in exact.items()}
        known = {label: moment for label, moment in moments.items() if moment}
        if len(known) == len(moments):
            return _dates(
                known, "day", options.every, [Routine("The steps were read as Unix time, in UTC.")]
            )
    if by_period:
        raise InputError(
            f"--every {options.every} needs dates, but the steps are numbers such as "
            f"{quote(labels[0])}. To group numbers, give a width: --every 100."
        )
    if options.every is None:
        return _ordered("number", exact, exact, lambda step: step, float, [])
    width = int(options.every) if options.every.isdigit() else 0
    if not width:
        raise _bad_period(options.every)
    groups = {label: int(value // width * width) for label, value in exact.items()}
    note = Routine(f"Steps were grouped in blocks of {width:,}, each named by its start.")
    return _ordered("number", exact, groups, lambda step: step, float, [note])


def _bad_period(every: str) -> InputError:
    return InputError(
        f"--every takes {', '.join(dates.PERIODS)} for dates, and a whole number for numbered "
        f"steps, not {quote(every)}."
    )


def _dates(
    moments: dict[str, datetime], period: str, every: str | None, notes: list[str]
) -> Timeline:
    if every and every not in dates.PERIODS:
        raise _bad_period(every)
    if every:
        notes.append(Routine(f"Times were grouped by {every}; any with a time zone count in UTC."))
    elif any(moment.time() != datetime.min.time() for moment in moments.values()):
        period = "second"
    period = every or period
    starts = {label: dates.start_of(moment, period) for label, moment in moments.items()}
    label_of = partial(dates.iso_label, period=period)
    return _ordered("date", moments, starts, label_of, dates.milliseconds, notes)


def natural_key(name: str) -> tuple[str | int, ...]:
    """Sorts gen_2 before gen_10."""
    parts: list[Any] = _DIGITS.split(name.lower())
    parts[1::2] = map(int, parts[1::2])
    return tuple(parts)


def _names(labels: list[str], optional: Sequence[str]) -> Timeline:
    def stem(label: str) -> str:
        return re.sub(r"[\W_]+", "", re.sub(r"[0-9]+(\.[0-9]+)?", "0", label.lower()))

    numbered = [label for label in labels if re.search(r"[0-9]", label)]
    stems = {stem(label) for label in numbered}
    notes = []
    if len(numbered) == len(labels) and len(stems) == 1:
        labels = labels + [label for label in optional if stem(label) in stems]
        keys: dict[str, Any] = _numbered(labels)
    elif all(_AHEAD.sub("", label).lower() in dates.MONTHS for label in labels):
        named = [label for label in labels if not _AHEAD.search(label)]
        months = [dates.MONTHS[label.lower()] for label in named]
        # A financial year starts at the file's first month, if the rest follow it in order.
        shifted = [(month - months[0]) % 12 for month in months]
        keys = dict(zip(named, shifted if shifted == sorted(shifted) else months, strict=True))
        keys |= {label: 12 + int(found[1]) for label in labels if (found := _AHEAD.search(label))}
    else:
        if len(stems) == 1 and numbered != sorted(numbered, key=_numbered(numbered).__getitem__):
            odd = [label for label in labels if label not in set(numbered)]
            raise InputError(
                f"The rows are not in step order, so there is no telling where {listing(odd, 3)} "
                "belongs. Give every step a number, or sort the rows."
            )
        keys = {label: at for at, label in enumerate(labels)}
        notes.append(
            f"The steps have no order of their own, so the file's is used: {listing(keys)}."
        )
    spelling = {key: label for label, key in reversed(keys.items())}
    rank = {key: at for at, key in enumerate(sorted(spelling))}
    return _ordered("name", keys, keys, spelling.__getitem__, rank.__getitem__, notes)


def _numbered(labels: list[str]) -> dict[str, tuple[float, ...]]:
    """The numbers inside each name, with a year first wherever it stands."""
    # v1.2 comes before v1.10, but epoch_0.25 before epoch_0.5.
    pattern = r"[0-9]+" if labels[0].lower().startswith("v") else r"[0-9]+(?:\.[0-9]+)?"
    keys = {label: tuple(map(float, re.findall(pattern, label))) for label in labels}
    if all(len(key) == 2 and 1900 <= key[1] <= 2100 for key in keys.values()):
        return {label: key[::-1] for label, key in keys.items()}
    return keys


def _ordered(
    kind: Kind,
    moments: Mapping[str, Any],
    groups: Mapping[str, Any],
    label: Callable[[Any], Label],
    place: Callable[[Any], float],
    notes: list[str],
) -> Timeline:
    steps = sorted(set(groups.values()))
    index = dict(zip(steps, count()))
    return Timeline(
        kind=kind,
        labels=list(map(label, steps)),
        axis=np.fromiter(map(place, steps), float),
        position=dict(zip(groups, map(index.__getitem__, groups.values()), strict=True)),
        moment=moments,
        notes=notes,
    )
