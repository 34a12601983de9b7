"""Sums by place and state, piled up chunk by chunk: the whole's, and each segment's own."""

from itertools import islice, pairwise

import numpy as np

from collapsescope.app.read import limits
from collapsescope.app.read.guessing.roles import MOST_SEGMENTS
from collapsescope.app.read.tables.table import Chunk, Column
from collapsescope.core.series import Bools, Floats, Ints

from .selection import Selection

_MIN_PILE = 500_000
# Past this many cells over all columns of segments, every other step is let go, while that leaves
# enough to judge. After that, the column with the most cells is.
MOST_CELLS = 1_000_000
_MIN_SEGMENT_STEPS = 5


def rows_by_value(values: Ints) -> dict[int, Ints]:
    """Where each value stands, in order. -1 marks a row that is left out."""
    order = np.argsort(values, kind="stable")
    starts = np.flatnonzero(np.diff(values[order], prepend=-1, append=-1))
    return {int(values[order[start]]): order[start:end] for start, end in pairwise(starts.tolist())}


def sum_cells(keys: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """The distinct keys in order, each with the sum of its weights."""
    # Keys come in long sorted stretches, which this kind of sort merges in one pass.
    order = np.argsort(keys, kind="stable")
    keys, first = keys[order], np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    if first.all():
        return keys, weights[order].astype(float)
    return keys[first], np.bincount(np.cumsum(first) - 1, weights[order]).astype(float)


def sum_rows(keys: Ints, weights: Floats | None) -> tuple[Ints, Floats]:
    """The same for one chunk's rows, whose keys are often small. With no weights, each is 1."""
    if keys.max() < 4 * len(keys):
        held = np.flatnonzero(rows := np.bincount(keys))
        return held, (rows if weights is None else np.bincount(keys, weights))[held].astype(float)
    if weights is not None:
        return sum_cells(keys, weights)
    held, rows = np.unique(keys, return_counts=True)
    return held, rows.astype(float)


class Cells:
    """Merged whenever as much again has piled up. A key is `place << 32 | state`."""

    def __init__(self, least_pile: int = _MIN_PILE) -> None:
        self._keys, self._weights = [np.zeros(0, np.int64)], [np.zeros(0)]
        self._pending, self._least_pile = 0, least_pile

    def __len__(self) -> int:
        """As of the latest merge."""
        return len(self._keys[0])

    def add(self, place: Ints, state: Ints, weight: Floats | None) -> None:
        first, states = place.min(), state.max() + 1
        keys, sums = sum_rows((place - first) * states + state, weight)
        self.extend((keys // states + first) << 32 | keys % states, sums)

    def extend(self, keys: Ints, weights: Floats) -> None:
        self._keys.append(keys)
        self._weights.append(weights)
        self._pending += len(keys)
        if self._pending > max(len(self), self._least_pile):
            self.merged()

    def merged(self) -> tuple[Ints, Floats]:
        keys, weights = sum_cells(np.concatenate(self._keys), np.concatenate(self._weights))
        self._keys, self._weights, self._pending = [keys], [weights], 0
        limits.check(len(keys), limits.CELLS, "pairs of a step and a state")
        return keys, weights

    def keep(self, kept: Bools) -> None:
        """Of the cells that `merged` has just given."""
        self._keys, self._weights = [self._keys[0][kept]], [self._weights[0][kept]]


class SegmentCounter:
    """Each segment's own counts, taken in the same pass as the whole's and in bounded memory.

    `cells` has each column's sums, whose place is the row's times MOST_SEGMENTS plus its value.
    """

    def __init__(self, selection: Selection) -> None:
        self._places = selection.places
        self.values: dict[int, dict[str, int]] = {at: {} for at in selection.segments}
        self.cells = {at: Cells(MOST_CELLS // 10) for at in selection.segments}
        self.stride = 1
        # Steps are ranked as they first appear, and each place has its step's rank.
        self._times: dict[str, int] = {}
        self._ranks = np.zeros(0, np.int64)
        # The newest step's rows wait uncounted, in case it turns out to be the last.
        self._newest: list[tuple[Chunk, Ints, Ints, Floats | None]] = []

    def add(self, chunk: Chunk, place: Ints, state: Ints, weight: Floats | None) -> None:
        if not self.cells:
            return
        self._rank_places()
        if self.stride == 1:
            self._count(chunk, place, state, weight)
        else:
            rank = self._ranks[place]
            kept = rank % self.stride == 0
            newest = (rank == len(self._times) - 1) & ~kept
            if kept.any():
                self._count(*_some(kept, chunk, place, state, weight))
            if newest.any():
                self._newest.append(_some(newest, chunk, place, state, weight))
        while sum(map(len, self.cells.values())) > MOST_CELLS:
            self._shrink()

    def finished(self) -> dict[int, tuple[Ints, Floats]]:
        """Each column's keys and weights."""
        while self._newest:
            self._count(*self._newest.pop())
        found = {at: cells.merged() for at, cells in self.cells.items()}
        kept = {at: self._is_kept(keys) for at, (keys, _) in found.items()}
        return {at: (keys[kept[at]], weights[kept[at]]) for at, (keys, weights) in found.items()}

    def _rank_places(self) -> None:
        if fresh := len(self._places) - len(self._ranks):
            known, times = len(self._times), self._times
            places = reversed(list(islice(reversed(self._places), fresh)))
            ranks = [times.setdefault(place.time, len(times)) for place in places]
            self._ranks = np.append(self._ranks, ranks)
            if len(times) > known:
                self._newest = []

    def _count(self, chunk: Chunk, place: Ints, state: Ints, weight: Floats | None) -> None:
        first, states = place.min(), state.max() + 1
        size = (place.max() - first + 1) * states
        cell = (place - first) * states + state
        for at in list(self.cells):
            column: Column = chunk.columns[at]
            known = self.values[at]
            value = np.array([known.setdefault(name, len(known)) for name in column.values])
            if len(known) > MOST_SEGMENTS:
                del self.cells[at]
                continue
            keys, sums = sum_rows(column.codes * size + cell, weight)
            own = (keys % size // states + first) * MOST_SEGMENTS + value[keys // size]
            self.cells[at].extend(own << 32 | keys % states, sums)

    def _is_kept(self, keys: Ints) -> Bools:
        rank = self._ranks[(keys >> 32) // MOST_SEGMENTS]
        return np.asarray((rank % self.stride == 0) | (rank == len(self._times) - 1))

    def _shrink(self) -> None:
        if len(self._times) < 2 * self.stride * _MIN_SEGMENT_STEPS:
            del self.cells[max(self.cells, key=lambda at: len(self.cells[at]))]
            return
        self.stride *= 2
        for cells in self.cells.values():
            cells.keep(self._is_kept(cells.merged()[0]))


def _some(
    rows: Bools, chunk: Chunk, place: Ints, state: Ints, weight: Floats | None
) -> tuple[Chunk, Ints, Ints, Floats | None]:
    return chunk.take(rows), place[rows], state[rows], None if weight is None else weight[rows]
