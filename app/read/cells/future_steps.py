"""The steps that a run has yet to take, in its own labels: numbers, dates or names."""

import re
from dataclasses import dataclass

import numpy as np

from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.core.collapse.cycles import DAY
from collapsescope.core.series import Floats, Ints

# A longer future is thinned evenly, and keeps its last step.
MOST_STEPS = 250

MONTH = 30.436875 * DAY
_CLOCK = {"week": 7 * DAY, "day": DAY, "hour": 3_600_000, "minute": 60_000, "second": 1_000}
# By the length of an ISO label.
_PRECISION = {4: "Y", 7: "M", 10: "D", 19: "s"}


@dataclass(frozen=True, eq=False)
class Future:
    """`axis` places each step as the run's own are; `ahead` is its distance, in `unit`s.

    `unit` is None where that is what the run's steps are counted in.
    """

    labels: list[Label]
    axis: Floats
    ahead: Floats
    unit: str | None = None


def future_of(source: LabelledRun, steps: Ints) -> Future:
    """As far again as these steps have come, at their usual spacing."""
    axis, last = source.axis[steps], source.steps[steps[-1]]
    gap = float(np.sort(np.diff(axis))[(len(axis) - 1) // 2])
    count = round((axis[-1] - axis[0]) / gap) + 1
    every = -(-count // MOST_STEPS)
    ahead = np.arange(count, 0, -every)[::-1].astype(float)
    if source.time_kind == "date":
        return _dates(str(last), axis, gap, ahead)
    places = axis[-1] + gap * ahead
    if source.time_kind == "name":
        return Future(_names(source.steps[: steps[-1] + 1], gap * ahead), places, gap * ahead)
    if isinstance(last, int) and gap % 1 == 0:
        return Future([last + int(place) for place in (gap * ahead).tolist()], places, gap * ahead)
    labels: list[Label] = [float(f"{place:.12g}") for place in places.tolist()]
    return Future(labels, places, gap * ahead)


def _dates(last: str, axis: Floats, gap: float, ahead: Floats) -> Future:
    """Months differ in length, so steps of whole months follow the calendar."""
    start, months = np.datetime64(round(axis[-1]), "ms"), round(gap / MONTH)
    days = axis[-3:].astype("datetime64[ms]").astype("datetime64[D]")
    into = days - days.astype("datetime64[M]")
    month_ends = bool(np.all((days + 1).astype("datetime64[M]") > days))
    if months and (month_ends or np.all(into == into[-1])):
        first = start.astype("datetime64[M]")
        later = first + (months * ahead).astype(int)
        ends = (later + 1).astype("datetime64[D]") - 1 + (start - days[-1])
        moments = ends if month_ends else np.minimum(later + (start - first), ends)
        unit, units_a_step = ("year", months / 12) if months % 12 == 0 else ("month", months)
    else:
        moments = start + (gap * ahead).round().astype("timedelta64[ms]")
        fitting = (name for name, size in _CLOCK.items() if gap >= size)
        unit = next(fitting, "second")
        units_a_step = gap / _CLOCK[unit]
    precision = _PRECISION.get(len(last), "us")
    labels = np.datetime_as_string(moments.astype(f"datetime64[{precision}]")).tolist()
    if "Q" in last:
        labels = [f"{month[:-3]}-Q{(int(month[-2:]) + 2) // 3}" for month in labels]
    return Future(
        labels, moments.astype("datetime64[ms]").astype(float), units_a_step * ahead, unit
    )


def _names(known: list[Label], ahead: Floats) -> list[Label]:
    """gen_9 goes on to gen_10; any other name is followed by a count, as in "final + 2"."""
    found = [re.fullmatch(r"(\D*)([0-9]{1,15})(\D*)", str(label)) for label in known[-3:]]
    numbers = [int(match[2]) for match in found if match]
    last, counts = found[-1], ahead.astype(int).tolist()
    if (
        last is None
        or len(numbers) < 3
        or not 0 < numbers[1] - numbers[0] == numbers[2] - numbers[1]
    ):
        return [f"{known[-1]} + {count}" for count in counts]
    gap, width = numbers[2] - numbers[1], len(last[2])
    return [f"{last[1]}{numbers[2] + gap * count:0{width}}{last[3]}" for count in counts]
