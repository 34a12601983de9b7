"""Totals among the data: a state that sums the others, or rows labelled "Total".

The name raises the suspicion, and the values decide.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells.numbers import Numbers, Reread
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.series import Floats, Ints

from .tally import Tally, tally_rows

# Published totals differ from the sum of their parts by rounding and by parts not listed.
NAMED_TOLERANCE = 0.15
UNNAMED_TOLERANCE = 0.03
# Many sets of states are tried as a subtotal's parts, so they must fit closely, and often.
_SUBTOTAL_TOLERANCE, _MIN_SUBTOTAL_STEPS = 0.002, 8
_MOST_STATES_SEARCHED, _MOST_STEPS_SEARCHED = 500, 200


def drop_non_states(tally: Tally, options: ReadOptions) -> None:
    """Take out the states that the user excluded, and any total."""
    index = {name: at for at, name in enumerate(tally.states)}
    if unknown := tally.roles.excluded_states - set(index):
        raise InputError(
            f"--exclude names {listing(sorted(unknown))}, but the columns are "
            f"{listing(tally.table.header, 30)}."
        )
    for name in sorted(tally.roles.excluded_states):
        _drop(tally, index[name], "excluded")
    included = {names.key(name) for name in options.include}
    telling = {word for name in names.TOTAL | names.SAMPLE_SIZE for word in name.split("_")}
    labels = () if tally.roles.layout in ("text", "vectors") else index
    suspects = [
        name for name in labels if telling & names.words(name) and names.key(name) not in included
    ]

    settled = tally.guesses.total_states
    tally.guesses = replace(tally.guesses, total_states=())
    if settled is None:
        _drop_totals(tally, [index[name] for name in suspects], included)
    for name in settled or ():
        if name in index and index[name] in tally.state:
            _drop(tally, index[name], "total")
    for name in suspects:
        is_all = tally.roles.layout == "wide" and "all" in names.words(name)
        if (_is_named_total(tally, name) or is_all) and index[name] in tally.state:
            tally.notes.append(
                f"{quote(name)} is not the sum of the others, so it counts as a state. If it is a "
                "subtotal, leave it out with --exclude."
            )


def _drop_totals(tally: Tally, suspects: list[int], included: set[str]) -> None:
    for state in suspects:
        name = tally.states[state]
        plain = name[:1].isalpha() and names.key(name) in names.PLAIN_TOTAL
        if plain and _stands_alone(tally, state) and _closes(tally, state):
            _drop(tally, state, "total")
    for state in suspects:
        if _is_named_total(tally, tally.states[state]) and _is_total(tally, state, named=True):
            _drop(tally, state, "total")
    if tally.roles.layout in ("wide", "counts") and len(tally.weight):
        largest = int(np.bincount(tally.state, tally.weight).argmax())
        is_included = names.key(tally.states[largest]) in included
        if not is_included and _is_total(tally, largest, named=False):
            _drop(tally, largest, "total")
        while (subtotal := _find_subtotal(tally, included)) is not None:
            _drop(tally, subtotal, "total")


def _find_subtotal(tally: Tally, included: set[str]) -> int | None:
    """A state that is, at every step, the sum of some others."""
    states = np.flatnonzero(np.bincount(tally.state))
    records = np.flatnonzero(tally.has_data)[:_MOST_STEPS_SEARCHED]
    if not 2 < len(states) <= _MOST_STATES_SEARCHED or len(records) < _MIN_SUBTOTAL_STEPS:
        return None
    cells = np.isin(tally.record, records)
    table = np.zeros((len(states), len(records)))
    rows = np.searchsorted(states, tally.state[cells])
    table[rows, np.searchsorted(records, tally.record[cells])] = tally.weight[cells]
    for at, parts in _possible_sums(table):
        is_included = names.key(tally.states[states[at]]) in included
        if not is_included and _is_sum_of(table[at], table[parts]):
            return int(states[at])
    return None


def _possible_sums(table: Floats) -> Iterator[tuple[int, Ints]]:
    """Rows of a states-by-steps table, each with other rows that it may be the sum of."""
    states, steps = table.shape
    sums = table.sum(axis=1)
    for at in range(states):
        # Parts usually stand just after it or just before, and the sums show how many they are.
        for side in (np.arange(at + 1, states), np.arange(at)[::-1]):
            fits = np.abs(np.cumsum(sums[side]) - sums[at]) <= _SUBTOTAL_TOLERANCE * sums[at]
            if fits.any():
                yield at, side[: fits.argmax() + 1]
    if steps >= 2 * states:
        # With enough steps, regressing each state on the others finds its parts anywhere. One
        # inverse gives all those regressions; the ridge is for sums that are exact.
        scaled = table / table.max()
        inverse = np.linalg.inv(scaled @ scaled.T + 1e-9 * np.eye(states))
        for at in range(states):
            parts = np.flatnonzero(-inverse[at] / inverse[at, at] > 0.5)
            if len(parts) > 1:
                yield at, parts


def _is_sum_of(total: Floats, parts: Floats) -> bool:
    """It must move, and so must its make-up: fixed shares may add up by chance."""
    held = total > 0
    if held.sum() < _MIN_SUBTOTAL_STEPS or np.ptp(total) < 0.05 * total.max():
        return False
    adds_up = np.all(np.abs(parts.sum(axis=0) - total) <= _SUBTOTAL_TOLERANCE * total)
    return bool(adds_up and np.ptp(parts[:, held] / total[held], axis=1).max() > 0.05)


def _is_named_total(tally: Tally, name: str) -> bool:
    layout = tally.roles.layout
    if layout == "wide" and names.key(name) in names.SAMPLE_SIZE:
        return True
    named = names.key(name) in names.TOTAL or "total" in names.words(name)
    return named and layout in ("wide", "counts")


def _stands_alone(tally: Tally, state: int) -> bool:
    """A last row that sums every column, the step included, is at a step of its own."""
    records = tally.record[tally.state == state]
    alone = len(records) == 1 and np.sum(tally.record == records) == 1
    return tally.roles.layout in ("events", "counts") and bool(alone)


def _closes(tally: Tally, state: int) -> bool:
    own = tally.weight[tally.state == state].sum()
    rest = tally.weight.sum() - own
    return bool(own == 1 or abs(own - rest) <= NAMED_TOLERANCE * rest)


def _is_total(tally: Tally, state: int, *, named: bool) -> bool:
    own, size = tally.state == state, len(tally.place)
    total = np.bincount(tally.record[own], tally.weight[own], size)
    rest = np.bincount(tally.record[~own], tally.weight[~own], size)
    both = (total > 0) & (rest > 0)
    if not both.any():
        return False
    gap = np.log(total[both] / rest[both])
    if named:
        # "Total" on the largest value of every step is one, listed parts or not. "Sum" may be an
        # operator that has taken over.
        others = np.zeros(size)
        np.maximum.at(others, tally.record[~own], tally.weight[~own])
        plain = names.key(tally.states[state]) in names.PLAIN_TOTAL - {"sum"}
        return bool(
            np.median(np.abs(gap)) < NAMED_TOLERANCE or (plain and np.all(total >= others * both))
        )

    # A state may well hold half of everything. A total also follows every move of the others.
    is_regular = both.sum() >= max(3, 0.9 * np.sum(rest > 0))
    states = np.count_nonzero(np.bincount(tally.state))
    if not is_regular or states < 3 or np.abs(gap).max() > UNNAMED_TOLERANCE:
        return False
    second = int(np.bincount(tally.state[~own], tally.weight[~own]).argmax())
    cells = tally.state == second
    moves = np.bincount(tally.record[cells], tally.weight[cells], size)[both] / rest[both]
    return bool(np.ptp(moves) > max(5 * np.ptp(gap), 0.01))


def _drop(tally: Tally, state: int, why: Literal["excluded", "total"]) -> None:
    cells, roles = tally.state == state, tally.roles
    if roles.states:
        tally.left_out[roles.states[state]] = why
    else:
        rows = tally.weight[cells].sum() if roles.layout == "events" else cells.sum()
        tally.dropped["a totals row" if why == "total" else why] += int(rows)
    if why == "total":
        if _stands_alone(tally, state):
            tally.leave_out(tally.record[cells].tolist())
        totals = (*(tally.guesses.total_states or ()), tally.states[state])
        tally.guesses = replace(tally.guesses, total_states=totals)
        tally.notes.append(
            f"{quote(tally.states[state])} is a total of other states, and was left out. "
            "If it is a state, keep it with --include."
        )
    tally.keep_cells(tally.state != state)


def false_totals(rest: Tally, options: ReadOptions) -> set[str]:
    """The labels whose rows were set aside, and turn out to be data."""
    return {label for label in rest.set_aside if not _sums_up(label, rest, options)}


def _sums_up(label: str, rest: Tally, options: ReadOptions) -> bool:
    if not rest.set_aside[label]:
        return True
    table = replace(rest.table, chunks=lambda _: iter(rest.set_aside[label]))
    numbers = Numbers(rest.guesses.decimal, table.separator)
    try:
        own = tally_rows(
            rest.source, table, replace(rest.roles, total_rows=set()), options, numbers
        )
    except (InputError, Reread):
        return False
    if not own.has_data.any():
        return True
    runs, other_runs = ({place.run for place in tally.places} for tally in (own, rest))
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
    logged = [tally.logged[at] for at in tally.roles.measures.values()]
    return float(tally.weight.sum() + sum(values[np.isfinite(values)].sum() for values in logged))


def _cells(tally: Tally) -> Counter[tuple[str, str]]:
    """By step and state, over all runs."""
    cells = Counter[tuple[str, str]]()
    places = tally.place[tally.record].tolist()
    for at, state, weight in zip(places, tally.state.tolist(), tally.weight.tolist(), strict=True):
        cells[tally.places[at].time, tally.states[state]] += weight
    return cells
