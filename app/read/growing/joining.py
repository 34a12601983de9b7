"""Tallies of one growing file: several as one, and one cut down to its two ends."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.counting.cells import sum_cells
from collapsescope.app.read.counting.outputs import vector_digest
from collapsescope.app.read.counting.scores import merge
from collapsescope.app.read.counting.selection import Place
from collapsescope.app.read.counting.tally import Tally
from collapsescope.core.series import Ints


def joined(parts: Sequence[Tally]) -> Tally:
    """What tallying the parts' rows in one go would have given."""
    first, long = parts[0], parts[0].roles.is_long
    if len(parts) == 1:
        return first
    places: dict[Place, int] = {}
    states: dict[str, int] = {}
    place_of, record_of, state_of, records = [], [], [], 0
    for part in parts:
        own = _ints([places.setdefault(each, len(places)) for each in part.places])
        renamed = _ints([states.setdefault(each, len(states)) for each in part.states])
        place_of.append(own[part.place])
        record_of.append(own[part.record] if long else part.record + records)
        state_of.append(renamed[part.state])
        records += len(part.place)
    place, record, state = map(np.concatenate, (place_of, record_of, state_of))
    line = np.concatenate([part.line for part in parts])
    weight = np.concatenate([part.weight for part in parts])
    has_data = np.concatenate([part.has_data for part in parts])
    if long:
        keys, weight = sum_cells(record << 32 | state, weight)
        record, state = keys >> 32, keys & 0xFFFFFFFF
        place, earliest = np.unique(place, return_index=True)
        line, has_data = line[earliest], np.bincount(record, minlength=len(places)) > 0
    return replace(
        first,
        places=list(places),
        states=list(states),
        place=place,
        line=line,
        has_data=has_data,
        record=record,
        state=state,
        weight=weight,
        rows=sum(part.rows for part in parts),
        dropped=sum((part.dropped for part in parts), Counter[str]()),
        measures={
            name: np.concatenate([part.measures[name] for part in parts]) for name in first.measures
        },
        metrics={
            name: np.concatenate([part.metrics[name] for part in parts]) for name in first.metrics
        },
        groups=merge(
            dict(first.groups), (each for part in parts[1:] for each in part.groups.items())
        ),
        vectors={digest: each for part in parts for digest, each in part.vectors.items()},
        percent=any(part.percent for part in parts),
    )


def main_steps(tally: Tally) -> dict[str, list[int]]:
    """Each run's places that hold data and belong to no trial, in the order of the file."""
    steps: dict[str, list[int]] = {}
    for at in np.unique(tally.place[tally.has_data]).tolist():
        if is_missing(tally.places[at].branch):
            steps.setdefault(tally.places[at].run, []).append(at)
    return steps


def ends(tally: Tally, first: int, last: int) -> Tally:
    """Each run's `first` and `last` so many steps with the gaps among them, without trials."""
    between = {
        run: range(steps[:first][-1] + 1, steps[-last:][0])
        for run, steps in main_steps(tally).items()
    }
    held = {
        place: at
        for at, place in enumerate(tally.places)
        if is_missing(place.branch) and at not in between.get(place.run, ())
    }
    places = _ints(list(held.values()))
    kept = np.isin(tally.place, places)
    cells = kept[tally.record]
    states = np.arange(len(tally.states))
    if tally.roles.is_long:
        excluded = [
            at for at, name in enumerate(tally.states) if name in tally.roles.excluded_states
        ]
        states = np.union1d(tally.state[cells], _ints(excluded))
    names = [tally.states[at] for at in states.tolist()]
    return replace(
        tally,
        places=list(held),
        states=names,
        place=np.searchsorted(places, tally.place[kept]),
        line=tally.line[kept],
        has_data=tally.has_data[kept],
        record=(np.cumsum(kept) - 1)[tally.record[cells]],
        state=np.searchsorted(states, tally.state[cells]),
        weight=tally.weight[cells],
        measures={name: values[kept] for name, values in tally.measures.items()},
        metrics={name: values[kept] for name, values in tally.metrics.items()},
        groups={key: group for key, group in tally.groups.items() if key[1] in held},
        vectors={
            digest: tally.vectors[digest] for digest in map(vector_digest, names) if tally.vectors
        },
    )


def _ints(values: list[int]) -> Ints:
    return np.array(values, dtype=np.int64)
