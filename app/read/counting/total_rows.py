"""Rows labelled "Total" or "sum": totals if their values say so, else a group like any other."""

from collections import Counter
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.numbers import Numbers, Reread
from collapsescope.app.read.options import ReadOptions

from .tally import Tally, tally_rows
from .totals import UNNAMED_TOLERANCE


def false_totals(rest: Tally, options: ReadOptions) -> set[str]:
    """The labels whose rows were set aside, and turn out to be data."""
    return {label for label in rest.set_aside if not _sums_up(label, rest, options)}


def _sums_up(label: str, rest: Tally, options: ReadOptions) -> bool:
    if not rest.set_aside[label]:
        return True
    table = replace(rest.table, chunks=lambda _: iter(rest.set_aside[label]))
    numbers = Numbers(rest.decimal, table.separator)
    try:
        own = tally_rows(table, replace(rest.roles, total_rows=set()), options, numbers)
    except (InputError, Reread):
        return False
    if not own.has_data.any():
        return True
    runs, other_runs = ({place.run for place in each.places} for each in (own, rest))
    if len(runs) == len(own.places) and np.isclose(_sum(own), _sum(rest), UNNAMED_TOLERANCE):
        return True  # A closing row sums every column, the step included.
    # Beside one other run, a run that is much like it is still a run.
    if rest.roles.layout not in ("wide", "counts") or (runs - other_runs and len(other_runs) < 2):
        return False

    totals, parts = _cells(own), _cells(rest)
    # With totals along two labels, such as region and sex, each part is summed up three times.
    times = max(1, round(_sum(own) / (_sum(rest) or 1))) if runs <= other_runs else 1
    gaps, sizes = Counter[str](), Counter[str]()
    for cell in totals.keys() | parts.keys():
        gaps[cell[0]] += abs(totals[cell] - times * parts[cell])
        sizes[cell[0]] += totals[cell]
    return all(gaps[step] <= UNNAMED_TOLERANCE * size for step, size in sizes.items() if size)


def _sum(tally: Tally) -> float:
    logged = [tally.measures[name] for name in tally.roles.measures]
    return float(tally.weight.sum() + sum(each[np.isfinite(each)].sum() for each in logged))


def _cells(tally: Tally) -> Counter[tuple[str, str]]:
    """By step and state, over all runs."""
    cells = Counter[tuple[str, str]]()
    places = tally.place[tally.record].tolist()
    for at, state, weight in zip(places, tally.state.tolist(), tally.weight.tolist(), strict=True):
        cells[tally.places[at].time, tally.states[state]] += weight
    return cells
