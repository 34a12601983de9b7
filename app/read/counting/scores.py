"""Scores as they are tallied. Among logged values, infinity marks a cell that holds NaN or inf."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.read.cells.numbers import Numbers
from collapsescope.app.read.tables.table import Chunk, Column
from collapsescope.core.series import Bools, Floats, Ints

from .selection import Place, Selection

_NOT_A_NUMBER = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0"}


class Group(NamedTuple):
    """The scores of one prompt's rows at one place; with no weight, they were all NaN."""

    weight: float
    total: float
    lowest: float
    highest: float


# By role, place and prompt.
Groups = dict[tuple[str, Place, str], Group]


def not_a_number(column: Column, values: Floats) -> Bools:
    """Which of a column's distinct cells, parsed as `values`, say NaN or infinity."""
    marks = ~np.isfinite(values)
    marks[marks] = [bool(_NOT_A_NUMBER.fullmatch(column.values[at])) for at in marks.nonzero()[0]]
    return marks


def merge(groups: Groups, more: Iterable[tuple[tuple[str, Place, str], Group]]) -> Groups:
    for key, new in more:
        if old := groups.get(key):
            lowest, highest = min(old.lowest, new.lowest), max(old.highest, new.highest)
            new = Group(old.weight + new.weight, old.total + new.total, lowest, highest)
        groups[key] = new
    return groups


class ScoreReader:
    """Reads the columns beside the diversity. A bad cell there is noted, and never refused."""

    def __init__(self, selection: Selection, numbers: Numbers) -> None:
        self._selection, self._numbers = selection, numbers
        self.groups: Groups = {}
        self.notes: dict[int, str] = {}

    def read(self, chunk: Chunk, at: int) -> Floats:
        column = chunk.columns[at]
        values = self._numbers.parse_aside([_TRUTH.get(c.lower(), c) for c in column.values])
        marks = not_a_number(column, values)
        bad = (np.abs(values) >= 1e100) & ~marks
        if (rows := bad[column.codes]).any() and at not in self.notes:
            self.notes[at] = (
                f"Cells of {quote(self._selection.roles.name(at))} that hold no number were left "
                f"out, the first on line {chunk.lines[rows.argmax()]}: "
                f"{quote(column.cell(rows.argmax()))}."
            )
        values[bad], values[marks] = math.nan, math.inf
        return np.take(values, column.codes)

    def add(self, chunk: Chunk, place: Ints, weight: Floats | None = None) -> None:
        """Take in rows of a long table."""
        roles = self._selection.roles
        if not roles.beside:
            return
        weight = np.ones(len(place)) if weight is None else weight
        prompts = Column([""], np.zeros(len(place), np.int64))
        prompts = prompts if roles.prompt is None else chunk.columns[roles.prompt]
        counts = weight > 0
        if roles.state is not None and roles.excluded_states:
            counts &= ~chunk.columns[roles.state].where(roles.excluded_states.__contains__)
        for role, at in roles.beside.items():
            values = self.read(chunk, at)
            rows = counts & ~np.isnan(values)
            keys, of = np.unique((place << 32 | prompts.codes)[rows], return_inverse=True)
            finite = np.isfinite(values[rows])
            of, values, weights = of[finite], values[rows][finite], weight[rows][finite]
            lowest, highest = np.full(len(keys), math.inf), np.full(len(keys), -math.inf)
            np.minimum.at(lowest, of, values)
            np.maximum.at(highest, of, values)
            sums = [np.bincount(of, each, len(keys)) for each in (weights, weights * values)]
            found = np.column_stack([*sums, lowest, highest]).tolist()
            places = list(self._selection.places)
            named = [(role, places[k >> 32], prompts.values[k & 0xFFFFFFFF]) for k in keys.tolist()]
            merge(self.groups, zip(named, map(Group._make, found), strict=True))


def means(values: Floats, row_of: Ints, rows: int, weights: Floats | None = None) -> Floats:
    """Each row's mean; infinity where all that it has are marks."""
    given = np.isfinite(values)
    weights = np.ones(given.sum()) if weights is None else weights[given]
    number = np.bincount(row_of[given], weights, rows)
    sums = np.bincount(row_of[given], values[given] * weights, rows)
    result = sums / np.where(number, number, np.nan)
    marked = np.bincount(row_of[np.isinf(values)], minlength=rows) > 0
    return np.where(marked & (number == 0), math.inf, result)


def group_means(
    groups: Groups, role: str, row_of: dict[Place, int], rows: int
) -> tuple[Floats, Floats]:
    """Each row's mean score, and the share of its prompts whose several scores are all equal."""
    own = [
        (row_of[place], bool(prompt), *group)
        for (its_role, place, prompt), group in groups.items()
        if its_role == role and place in row_of
    ]
    at, prompted, weight, total, lowest, highest = np.array(own, float).reshape(-1, 6).T
    mean = np.divide(total, weight, out=np.full(len(own), math.inf), where=weight > 0)
    equal = np.where((weight >= 2) & (prompted > 0), lowest == highest, np.nan)
    row = at.astype(np.int64)
    return means(mean, row, rows, weight), means(equal, row, rows)


def unmarked(values: Floats) -> tuple[Floats, Bools | None]:
    """The values with gaps for marks, and the marks if there are any."""
    marks = np.isinf(values)
    return np.where(marks, np.nan, values), marks if marks.any() else None
