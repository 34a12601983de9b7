"""The events that the user marked, placed in each run and compared before and after."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells.dates import DateOrder
from collapsescope.app.read.cells.timeline import places_of
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.recipe import Recipe
from collapsescope.core.collapse import Measurement
from collapsescope.core.studies.events import Effect, event_effect


@dataclass(frozen=True)
class Event:
    """`step` is the first at or after it. `effect` is None with no step to compare on one side."""

    step: int
    name: str
    effect: Effect | None


def date_order(dataset: Dataset, recipe: Recipe) -> DateOrder | None:
    return recipe.reading.dates or dataset.guesses[0].dates


def _places(typed: str, source: LabelledRun, order: str | None) -> list[float]:
    return places_of(typed, source.time_kind, source.steps, source.axis.tolist(), order)


def _inside(typed: str, source: LabelledRun, order: str | None) -> list[float]:
    first, last = source.axis[[0, -1]]
    return [place for place in _places(typed, source, order) if first <= place <= last]


def check_events(dataset: Dataset, recipe: Recipe) -> None:
    """Each must have one place in at least one run."""
    order, run = (
        date_order(dataset, recipe),
        max(dataset.runs, key=lambda source: len(source.steps)),
    )
    span = f"from {quote(run.steps[0])} to {quote(run.steps[-1])}"
    for typed, _ in recipe.marking.event:
        most = max(len(_inside(typed, run, order)) for run in dataset.runs)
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
