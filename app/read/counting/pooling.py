"""What each run's steps mix: a count table for each segment, and the variety that users saw."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Timeline
from collapsescope.app.read.dataset import Pooling, Segment
from collapsescope.app.read.guessing.roles import MOST_SEGMENTS, pooled_columns
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Ints

from .series import (
    Series,
)
from .sums import rows_by_value, sum_cells
from .tally import Tally

# A column that has two values at under this share of the steps names periods, as "old policy" and
# "new policy" do.
MIN_MIXED_SHARE = 0.25


def poolings(
    tally: Tally, timeline: Timeline, mains: Mapping[str, Series], states: Mapping[str, int]
) -> dict[str, Pooling]:
    positions = {name: main.positions for name, main in mains.items()}
    pooled = _segmented(tally, timeline, positions, states)
    if tally.users is None:
        return pooled
    users = tally.users.by_run(*_located(tally, timeline, positions), _renumbered(tally, states))
    for at, (name, main) in enumerate(mains.items()):
        # Amounts do not say how many items a user saw.
        if users.get(at) and main.run.trajectory.samples is not None:
            pooled[name] = replace(pooled[name], users=users[at])
        elif tally.roles.layout == "counts":
            unscanned = (*pooled[name].unscanned, tally.roles.column("user").title)
            pooled[name] = replace(pooled[name], unscanned=unscanned)
    return pooled


def _renumbered(tally: Tally, states: Mapping[str, int]) -> Ints:
    """States that were left out of the whole, such as a total, are -1."""
    renumbered = np.array([states.get(name, -1) for name in tally.states])
    renumbered[np.bincount(tally.state, minlength=len(renumbered)) == 0] = -1
    return renumbered


def _segmented(
    tally: Tally, timeline: Timeline, mains: Mapping[str, Ints], states: Mapping[str, int]
) -> dict[str, Pooling]:
    roles, counter = tally.roles, tally.segments
    if counter is None:
        return dict.fromkeys(mains, Pooling())
    # An engine that could not count by a column leaves it blank.
    scanned = {at: cells for at, cells in counter.finished().items() if any(counter.values[at])}
    if roles.layout == "counts":
        pooled, summed = tally.summed_over or [], tally.summed_over is not None
    else:
        passed_over = [
            column.at for column in pooled_columns(roles) if column.at not in counter.values
        ]
        pooled, summed = list(map(roles.name, [*passed_over, *counter.values])), None
    unscanned = tuple(title for title in pooled if title not in map(roles.name, scanned))
    if not scanned:
        return dict.fromkeys(mains, Pooling((), unscanned, summed))

    run, step = _located(tally, timeline, mains)
    renumbered = _renumbered(tally, states)
    run_names, segments = list(mains), defaultdict[str, list[Segment]](list)
    mixed = dict.fromkeys(mains, summed)
    for at, (keys, weights) in scanned.items():
        values = list(counter.values[at])
        place, value = np.divmod(keys >> 32, MOST_SEGMENTS)
        state = renumbered[keys & 0xFFFFFFFF]
        named = np.array([not is_missing(cell) or cell == "NA" for cell in values])
        kept = (run[place] >= 0) & (state >= 0) & (weights > 0) & named[value]
        group = (run[place] * MOST_SEGMENTS + value)[kept]
        own = step[place[kept]] << 32 | state[kept]
        tables = defaultdict(list)
        kept_weights = weights[kept]
        for number, rows in rows_by_value(group).items():
            cells, sums = sum_cells(own[rows], kept_weights[rows])
            name = run_names[number // MOST_SEGMENTS]
            table = CountTable(cells >> 32, cells & 0xFFFFFFFF, sums, len(mains[name]), len(states))
            tables[name].append(Segment(roles.name(at), values[number % MOST_SEGMENTS], table))
        for name, found in tables.items():
            present = np.sum([segment.counts.totals > 0 for segment in found], axis=0)
            if np.sum(present > 1) >= MIN_MIXED_SHARE * np.sum(present > 0):
                segments[name] += found
                if mixed[name] is False:
                    mixed[name] = _share_a_cell(found)
    return {
        name: Pooling(tuple(segments[name]), unscanned, mixed[name], counter.stride)
        for name in mains
    }


def _share_a_cell(segments: list[Segment]) -> bool:
    """Where steps are grouped, only this tells parts of an audience from groups of states."""
    cells = np.concatenate(
        [segment.counts.step << 32 | segment.counts.state for segment in segments]
    )
    return len(np.unique(cells)) < len(cells)


def _located(tally: Tally, timeline: Timeline, mains: Mapping[str, Ints]) -> tuple[Ints, Ints]:
    """Each place's run and its step there. The run is -1 for a trial's place."""
    runs = {name: at for at, name in enumerate(mains)}
    steps = {
        name: {at: step for step, at in enumerate(own.tolist())} for name, own in mains.items()
    }
    located = [
        (runs[place.run], steps[place.run][timeline.position[place.time]])
        if is_missing(place.branch) and place.time in timeline.position
        else (-1, 0)
        for place in tally.places
    ]
    run, step = np.array(located).T
    return run, step
