"""Steps that a program hands over: kept in arrays, and judged less often as they grow."""

import bisect
import csv
import io
import json
import math
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.frames.arrays import dataset_of
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.collapse.observables import CountTable

from .folder import Record

# A run is judged whenever it has grown by this share, so at every step while it is short. Judging
# takes time in proportion to the run, and so the cost of a step stays level.
GROWTH = 1 / 200
# A value is unusual if it lies outside the central 90% of so many before it, by half that width.
USUAL_VALUES = 400
# Enough for the ten values that a sudden break takes to show in a long run, twice over.
MAX_EXTRA_LOOKS = 20


class Steps:
    """One row a step. In a column, NaN was not logged, and infinity was logged as NaN."""

    def __init__(self) -> None:
        self.steps: list[float] = []
        self._columns: dict[str, array[float]] = {}
        self._states: dict[str, int] = {}
        # The counts' cells: each one's row, state and amount.
        self._rows, self._cells, self._amounts = array("q"), array("q"), array("d")

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def is_counted(self) -> bool:
        return bool(self._rows)

    def add(
        self, step: float, values: Mapping[str, float], counts: Mapping[str, float] | None = None
    ) -> None:
        """The last step may come again with more. An earlier one undoes all from there on."""
        if self.steps and self.is_counted != bool(counts):
            raise InputError("Give counts at every step or at none.")
        if counts and values.keys() - {"score"}:
            other = min(values.keys() - {"score"})
            raise InputError(f"Only a score goes with counts, not {quote(other)}.")
        if counts or self.steps[-1:] != [step]:
            self._keep(bisect.bisect_left(self.steps, step))
            self.steps.append(step)
            for column in self._columns.values():
                column.append(math.nan)
        for name, value in values.items():
            if name not in self._columns:
                self._columns[name] = array("d", [math.nan]) * len(self)
            self._columns[name][-1] = value if math.isfinite(value) else math.inf
        for state, amount in (counts or {}).items():
            self._rows.append(len(self) - 1)
            self._cells.append(self._states.setdefault(state, len(self._states)))
            self._amounts.append(amount)

    def _keep(self, rows: int) -> None:
        if rows < len(self):
            cells = bisect.bisect_left(self._rows, rows)
            del self.steps[rows:], self._rows[cells:], self._cells[cells:], self._amounts[cells:]
            for column in self._columns.values():
                del column[rows:]

    def dataset(self, options: ReadOptions) -> Dataset:
        counts = None
        if self.is_counted:
            rows, cells = np.array(self._rows), np.array(self._cells)
            order = np.argsort(rows * len(self._states) + cells, kind="stable")
            amounts = np.array(self._amounts)[order]
            counts = CountTable(rows[order], cells[order], amounts, len(self), len(self._states))
        columns = {name: np.array(column) for name, column in self._columns.items()}
        steps = np.array(self.steps, dtype=float)
        return dataset_of("steps", steps, columns, options, counts=counts, states=[*self._states])

    def state(self) -> Record:
        """JSON has no NaN: null was not logged, and "nan" was logged as NaN."""

        def cell(value: float) -> float | str | None:
            if math.isnan(value):
                return None
            return value if math.isfinite(value) else "nan"

        counts: list[dict[str, float]] = [{} for _ in self.steps]
        states = list(self._states)
        for row, state, amount in zip(self._rows, self._cells, self._amounts, strict=True):
            counts[row][states[state]] = amount
        return {
            "steps": list(self.steps),
            "metrics": {name: list(map(cell, column)) for name, column in self._columns.items()},
            "counts": counts if self.is_counted else None,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "Steps":
        steps = cls()
        rows = _format_1_rows(state) if state["format"] == 1 else _rows(state)
        for step, (values, counts) in zip(state["steps"], rows, strict=True):
            logged = {name: float(value) for name, value in values.items() if value is not None}
            steps.add(step + 0, logged, counts)
        return steps


_Row = tuple[Mapping[str, Any], Mapping[str, float] | None]


def _rows(state: Mapping[str, Any]) -> Iterator[_Row]:
    for at in range(len(state["steps"])):
        values = {name: column[at] for name, column in state["metrics"].items()}
        yield values, state["counts"][at] if state["counts"] else None


def _format_1_rows(state: Mapping[str, Any]) -> Iterator[_Row]:
    """A step was a line of JSON, or CSV lines of step, state, count and score."""
    for text in state["rows"]:
        if state["counted"]:
            lines = list(csv.reader(io.StringIO(text)))
            counts = {name: float(count) for _, name, count, _ in lines}
            yield {"score": lines[0][3] or None}, counts
        else:
            yield {name: value for name, value in json.loads(text).items() if name != "step"}, None


class Schedule:
    """When to judge. It counts steps, not seconds, so the same steps give the same decisions.

    An unusual value is judged at once. Each regular look earns one such extra, so that an erratic
    run costs at most twice as much.
    """

    def __init__(self) -> None:
        self._last_regular = 0
        self._extra_looks = MAX_EXTRA_LOOKS
        self._recent: dict[str, deque[float]] = {}
        self._usual: dict[str, tuple[float, float]] = {}

    def watch(self, names: Iterable[str]) -> None:
        """Learn what is usual for these series, which the run is judged by."""
        for name in names:
            recent = sorted(self._recent.setdefault(name, deque(maxlen=USUAL_VALUES)))
            if recent:
                tail = len(recent) // 20
                low, high = recent[tail], recent[-1 - tail]
                self._usual[name] = low - (high - low) / 2, high + (high - low) / 2

    def is_due(self, steps: int, values: Mapping[str, float]) -> bool:
        is_unusual = False
        for name in values.keys() & self._recent.keys():
            low, high = self._usual.get(name, (-math.inf, math.inf))
            is_unusual |= not low <= values[name] <= high
            if math.isfinite(values[name]):
                self._recent[name].append(values[name])
        if not 0 <= steps - self._last_regular < int(GROWTH * steps):
            self._last_regular = steps
            self._extra_looks = min(self._extra_looks + 1, MAX_EXTRA_LOOKS)
            return True
        if is_unusual and self._extra_looks:
            self._extra_looks -= 1
            return True
        return False
