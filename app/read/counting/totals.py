"""A total that stands among the states, as a column or as a row of each step."""

from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.settled import is_among
from collapsescope.app.read.options import ReadOptions

from .tally import Tally

# Published totals differ from the sum of their parts by rounding and by parts not listed.
NAMED_TOLERANCE = 0.15
UNNAMED_TOLERANCE = 0.03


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
    settled = tally.roles.settled.total_states
    tally.guesses = replace(tally.guesses, total_states=())

    def is_total(state: int, guess: bool) -> bool:
        return guess if settled is None else is_among(tally.states[state], settled)

    telling = {word for each in names.TOTAL | names.SAMPLE_SIZE for word in each.split("_")}
    suspects = {name: at for name, at in index.items() if not telling.isdisjoint(names.words(name))}
    for name, state in suspects.items():
        plain = name[:1].isalpha() and names.key(name) in names.PLAIN_TOTAL - included
        if plain and is_total(state, _closes(tally, state)) and _stands_alone(tally, state):
            _drop(tally, state, "total")
    if tally.roles.layout in ("wide", "counts"):
        wide = tally.roles.layout == "wide"
        for name, state in suspects.items():
            named = names.key(name) in names.TOTAL or "total" in names.words(name)
            named |= wide and names.key(name) in names.SAMPLE_SIZE
            suspect = named or (wide and "all" in names.words(name))
            if suspect and names.key(name) not in included and state in tally.state:
                if is_total(state, named and _is_total(tally, state, named=True)):
                    _drop(tally, state, "total")
                else:
                    tally.notes.append(
                        f"{quote(name)} is not the sum of the others, so it counts as a state. If "
                        "it is a subtotal, leave it out with --exclude."
                    )
        if len(tally.weight) and settled is None:
            largest = int(np.bincount(tally.state, tally.weight).argmax())
            if names.key(tally.states[largest]) not in included and _is_total(
                tally, largest, named=False
            ):
                _drop(tally, largest, "total")
    for state in index.values() if settled else ():
        if is_total(state, False) and state in tally.state:
            _drop(tally, state, "total")


def _stands_alone(tally: Tally, state: int) -> bool:
    """A last row that sums every column, the step included, is at a step of its own."""
    records = tally.record[tally.state == state]
    alone = len(records) == 1 and np.sum(tally.record == records) == 1
    return tally.roles.state is not None and bool(alone)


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
    if (
        both.sum() < max(3, 0.9 * np.sum(rest > 0))
        or np.count_nonzero(np.bincount(tally.state)) < 3
    ):
        return False
    if np.abs(gap).max() > UNNAMED_TOLERANCE:
        return False
    second = int(np.bincount(tally.state[~own], tally.weight[~own]).argmax())
    cells = tally.state == second
    moves = np.bincount(tally.record[cells], tally.weight[cells], size)[both] / rest[both]
    return bool(np.ptp(moves) > max(5 * np.ptp(gap), 0.01))


def _drop(tally: Tally, state: int, why: str) -> None:
    cells, roles = tally.state == state, tally.roles
    if roles.states:
        roles.columns.roles[roles.states[state]] = why
    else:
        rows = tally.weight[cells].sum() if roles.layout == "events" else cells.sum()
        tally.dropped["a totals row" if why == "total" else why] += int(rows)
    if why == "total":
        if _stands_alone(tally, state):
            [record] = tally.record[cells]
            tally.places[record] = tally.places[record]._replace(time="")
            tally.has_data[record] = False
        totals = (*(tally.guesses.total_states or ()), tally.states[state])
        tally.guesses = replace(tally.guesses, total_states=totals)
        tally.notes.append(
            f"{quote(tally.states[state])} is the total of the other states, and was left out. "
            "If it is a state, keep it with --include."
        )
    tally.keep_cells(~cells)
