"""The events that the user marked, placed in each run and compared before and after."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells import dates
from collapsescope.app.read.cells.dates import DateOrder
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.recipe import Recipe
from collapsescope.core.collapse import Measurement
from collapsescope.core.studies.events import Effect, event_effect

_NUMBER = re.compile(r"(?:[a-z]+[ _])?(-?[\d.,_ ]+(?:e\+?\d+)?)([kmb]?)")
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}


@dataclass(frozen=True)
class Event:
    """`step` is the first at or after it. `effect` is None with no step to compare on one side."""

    step: int
    name: str
    effect: Effect | None


def date_order(dataset: Dataset, recipe: Recipe) -> DateOrder | None:
    return recipe.reading.dates or dataset.guesses[0].dates


def _places(typed: str, source: LabelledRun, order: str | None) -> list[float]:
    """Each place on the axis that it could mean: none, one, or two for a date such as 01/02/2024.

    `order` is "dmy" or "mdy", where the file's is known.
    """
    text, labels = " ".join(typed.lower().split()), [str(step).lower() for step in source.steps]
    if text in labels:
        return [float(source.axis[labels.index(text)])]
    if source.time_kind == "number" and (found := _NUMBER.fullmatch(text)):
        number = loosely(re.sub(r"[,_ ](?=\d{3}(\D|$))", "", found[1].strip()))
        return [] if number is None else [number * _MULTIPLES[found[2]]]
    if source.time_kind != "date":
        return []
    moments = _moments(text, order) or _moments(text, None)
    # "29 June" may be in any year of the log.
    if re.search("[a-z]{3}", text) and not re.search(r"\d{4}", text):
        for year in range(int(labels[0][:4]), int(labels[-1][:4]) + 1):
            moments += _moments(f"{text} {year}", order)
    return sorted(set(map(dates.milliseconds, moments)))


def _moments(text: str, order: str | None) -> list[datetime]:
    if re.fullmatch(r"[12]\d{3}", text):
        return [datetime(int(text), 1, 1)]
    if text.isdecimal():
        return list(filter(None, [dates.from_digits(text)]))
    readings = [
        dates.read_dates([text], way, None) for way in ([order] if order else ["dmy", "mdy"])
    ]
    return [reading.moments[0] for reading in readings if reading]


def _inside(typed: str, source: LabelledRun, order: str | None) -> list[float]:
    first, last = source.axis[[0, -1]]
    return [place for place in _places(typed, source, order) if first <= place <= last]


def check_events(dataset: Dataset, recipe: Recipe) -> None:
    """Each must have one place in at least one run."""
    order = date_order(dataset, recipe)
    run = max(dataset.runs, key=lambda source: len(source.steps))
    span = f"from {quote(run.steps[0])} to {quote(run.steps[-1])}"
    for typed, _ in recipe.marking.event:
        most = max(len(_inside(typed, source, order)) for source in dataset.runs)
        if most > 1:
            raise InputError(
                f"The event at {quote(typed)} could be on more than one date. Write the year, the "
                f"month and the day, as in {quote(run.steps[0])}."
            )
        if not most:
            fault = "lies outside the log" if _places(typed, run, order) else "matches no step"
            steps = f"are {listing(run.steps, 5)}" if run.time_kind == "name" else f"run {span}"
            raise InputError(
                f"The event at {quote(typed)} {fault}. The steps {steps}; give one of them."
            )


def compare_events(
    source: LabelledRun,
    measurement: Measurement,
    marked: Sequence[tuple[str, str]],
    order: str | None,
) -> tuple[Event, ...]:
    """In order of time. Each is compared as far as its neighbours; those of a step are one."""
    names: dict[int, list[str]] = {}
    left_out = [*measurement.thin, measurement.cut_short or -1]
    usable = np.setdiff1d(measurement.trajectory.measured, left_out)
    straddling = []
    for typed, name in marked:
        for place in _inside(typed, source, order)[:1]:
            step = int(np.searchsorted(source.axis, place))
            names.setdefault(step, []).append(name)
            # A week or a month that holds the event's day is neither before it nor after.
            if source.time_kind == "date" and source.axis[step] > place:
                straddling.append(step - 1)
    steps = sorted(names)
    usable = np.setdiff1d(usable, straddling)
    stretches = np.split(usable, np.searchsorted(usable, steps))
    return tuple(
        Event(
            step,
            " and ".join(dict.fromkeys(names[step])),
            event_effect(measurement, before, after) if len(before) and len(after) else None,
        )
        for step, before, after in zip(steps, stretches, stretches[1:], strict=False)
    )
