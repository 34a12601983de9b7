"""A tally's segments, sorted into a count table for each segment of each run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np

from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Timeline
from collapsescope.app.read.dataset import Pooling, Segment
from collapsescope.app.read.guessing.segments import MOST_VALUES, pooled_columns
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Floats, Ints

from .cells import sum_cells
from .series import MAIN, Series, SeriesKey
from .tally import Tally

# A column that has two values at under this share of the steps names periods, as "old policy" and
# "new policy" do.
LEAST_MIXED_SHARE = 0.25


def poolings(
    tally: Tally, timeline: Timeline, series: Mapping[SeriesKey, Series], states: Mapping[str, int]
) -> dict[str, Pooling]:
    """By run."""
    mains = {key.run: each.positions for key, each in series.items() if key.branch == MAIN}
    if (counter := tally.segments) is None:
        return dict.fromkeys(mains, Pooling())
    roles, counted = tally.roles, counter.finished()
    # An engine that could not count by a column leaves it blank.
    counted = {at: cells for at, cells in counted.items() if any(counter.values[at])}
    left = [each.at for each in pooled_columns(roles) if each.at not in counter.values]
    left += [at for at in counter.values if at not in counted]
    scanned = set(map(roles.name, counted))
    titles = [*map(roles.name, left)] if roles.layout != "counts" else tally.summed_over or ()
    unscanned = tuple(name for name in titles if name not in scanned)
    summed = tally.summed_over is not None if roles.layout == "counts" else None
    if not counted:
        return dict.fromkeys(mains, Pooling((), unscanned, summed))

    run, step = _located(tally, timeline, mains)
    # States that were left out of the whole, such as a total, are left out of its segments.
    renumbered = np.array([states.get(name, -1) for name in tally.states])
    renumbered[np.bincount(tally.state, minlength=len(renumbered)) == 0] = -1
    names, segments = list(mains), defaultdict[str, list[Segment]](list)
    mixed = dict.fromkeys(mains, summed)
    for at, (keys, weights) in counted.items():
        values = list(counter.values[at])
        place, value = np.divmod(keys >> 32, MOST_VALUES)
        state = renumbered[keys & 0xFFFFFFFF]
        named = np.array([not is_missing(each) or each == "NA" for each in values])
        kept = (run[place] >= 0) & (state >= 0) & (weights > 0) & named[value]
        group, own = (run[place] * MOST_VALUES + value)[kept], step[place[kept]] << 32 | state[kept]
        tables = defaultdict(list)
        for number, cells, sums in _grouped(group, own, weights[kept]):
            name = names[number // MOST_VALUES]
            table = CountTable(cells >> 32, cells & 0xFFFFFFFF, sums, len(mains[name]), len(states))
            tables[name].append(Segment(roles.name(at), values[number % MOST_VALUES], table))
        for name, found in tables.items():
            present = np.sum([each.counts.totals > 0 for each in found], axis=0)
            if np.sum(present > 1) >= LEAST_MIXED_SHARE * np.sum(present > 0):
                segments[name] += found
                if mixed[name] is False:
                    mixed[name] = _share_a_cell(found)
    return {
        name: Pooling(tuple(segments[name]), unscanned, mixed[name], counter.stride)
        for name in mains
    }


def _share_a_cell(segments: list[Segment]) -> bool:
    """Where steps are grouped, only this tells parts of an audience from groups of states."""
    cells = np.concatenate([each.counts.step << 32 | each.counts.state for each in segments])
    return len(np.unique(cells)) < len(cells)


def _located(tally: Tally, timeline: Timeline, mains: Mapping[str, Ints]) -> tuple[Ints, Ints]:
    """Each place's run and its step there. The run is -1 for a trial's place."""
    runs = {name: at for at, name in enumerate(mains)}
    steps = {
        name: {at: step for step, at in enumerate(own.tolist())} for name, own in mains.items()
    }
    located = [
        (runs[each.run], steps[each.run][timeline.position[each.time]])
        if is_missing(each.branch) and each.time in timeline.position
        else (-1, 0)
        for each in tally.places
    ]
    run, step = np.array(located).T
    return run, step


def _grouped(group: Ints, keys: Ints, weights: Floats) -> Iterator[tuple[int, Ints, Floats]]:
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1, append=-1))
    for start, end in pairwise(starts.tolist()):
        rows = order[start:end]
        yield int(group[rows[0]]), *sum_cells(keys[rows], weights[rows])
