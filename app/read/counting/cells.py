"""Sums by place and state, piled up chunk by chunk."""

import numpy as np

from collapsescope.app.read import limits
from collapsescope.core.series import Bools, Floats, Ints

_LEAST_PILE = 500_000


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

    def __init__(self, least_pile: int = _LEAST_PILE) -> None:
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
