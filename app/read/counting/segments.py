"""Each segment's own counts, taken in the same pass as the whole's and in bounded memory."""

from itertools import islice

import numpy as np

from collapsescope.app.read.guessing.segments import MOST_VALUES
from collapsescope.app.read.tables.table import Chunk, Column
from collapsescope.core.series import Bools, Floats, Ints

from .cells import Cells, sum_rows
from .selection import Selection

# Past this many cells over all columns, every other step is let go, while that leaves enough to
# judge. After that, the column with the most cells is.
MOST_CELLS = 1_000_000
LEAST_STEPS = 5


class SegmentCounter:
    """`cells` has each column's sums, whose place is the row's times MOST_VALUES plus its value."""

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
            ranks = [times.setdefault(each.time, len(times)) for each in places]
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
            value = np.array([known.setdefault(each, len(known)) for each in column.values])
            if len(known) > MOST_VALUES:
                del self.cells[at]
                continue
            keys, sums = sum_rows(column.codes * size + cell, weight)
            own = (keys % size // states + first) * MOST_VALUES + value[keys // size]
            self.cells[at].extend(own << 32 | keys % states, sums)

    def _is_kept(self, keys: Ints) -> Bools:
        rank = self._ranks[(keys >> 32) // MOST_VALUES]
        return np.asarray((rank % self.stride == 0) | (rank == len(self._times) - 1))

    def _shrink(self) -> None:
        if len(self._times) < 2 * self.stride * LEAST_STEPS:
            del self.cells[max(self.cells, key=lambda at: len(self.cells[at]))]
            return
        self.stride *= 2
        for cells in self.cells.values():
            cells.keep(self._is_kept(cells.merged()[0]))


def _some(
    rows: Bools, chunk: Chunk, place: Ints, state: Ints, weight: Floats | None
) -> tuple[Chunk, Ints, Ints, Floats | None]:
    return chunk.take(rows), place[rows], state[rows], None if weight is None else weight[rows]
