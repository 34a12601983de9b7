"""Scores and other logged values. Among them, infinity marks a cell that holds NaN or inf."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.read.cells.numbers import Numbers, is_not_a_number
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.score_names import HELD_OUT, SCORE
from collapsescope.app.read.tables.table import Chunk, Column
from collapsescope.core.series import Bools, Floats, Ints

from .selection import Place, Selection

_TRUTH = {"true": "1", "false": "0"}
# With more of a score's cells unreadable than this, a break could hide among them.
_MOST_UNREADABLE = 0.1
# Fewer values could well be evenly spaced by chance.
_MIN_EVALUATIONS = 4


class PromptScores(NamedTuple):
    """The scores of one prompt's rows at one place; with no weight, they were all NaN."""

    weight: float
    total: float
    lowest: float
    highest: float


# By role, place and prompt.
Groups = dict[tuple[str, Place, str], PromptScores]


def not_a_number(column: Column, values: Floats) -> Bools:
    """Which of a column's distinct cells, parsed as `values`, say NaN or infinity."""
    marks = ~np.isfinite(values)
    marks[marks] = [is_not_a_number(column.values[at]) for at in marks.nonzero()[0]]
    return marks


def merge(groups: Groups, more: Iterable[tuple[tuple[str, Place, str], PromptScores]]) -> Groups:
    for key, new in more:
        if old := groups.get(key):
            lowest, highest = min(old.lowest, new.lowest), max(old.highest, new.highest)
            new = PromptScores(old.weight + new.weight, old.total + new.total, lowest, highest)
        groups[key] = new
    return groups


def read_metric(column: Column, numbers: Numbers) -> Floats:
    """A series that plays no role, and so has no say in the decimal mark, and raises no error."""
    values = numbers.parse_alone(column.values)
    marks = not_a_number(column, values)
    values[np.isinf(values)] = math.nan
    values[marks] = math.inf
    return np.take(values, column.codes)


@dataclass
class _Legibility:
    """How many of a column's cells are filled and how many are unreadable, with the first such."""

    filled: int = 0
    unreadable: int = 0
    example: str = ""
    ends_unreadable: bool = False


class ScoreReader:
    """Reads the columns beside the diversity. A bad cell there is reported, and never refused."""

    def __init__(self, selection: Selection, numbers: Numbers) -> None:
        self._selection, self._numbers = selection, numbers
        self._legibility: dict[int, _Legibility] = defaultdict(_Legibility)
        self.groups: Groups = {}

    def read(self, chunk: Chunk, at: int) -> Floats:
        column, seen = chunk.columns[at], self._legibility[at]
        values = self._numbers.parse_aside(
            [_TRUTH.get(cell.lower(), cell) for cell in column.values]
        )
        marks = not_a_number(column, values)
        bad = (np.abs(values) >= 1e100) & ~marks
        bad_rows, filled = bad[column.codes], np.flatnonzero(~np.isnan(values)[column.codes])
        if bad_rows.any() and not seen.example:
            first = bad_rows.argmax()
            seen.example = f"line {chunk.lines[first]}: {quote(column.cell(first))}"
        if len(filled):
            seen.filled += len(filled)
            seen.unreadable += int(bad_rows.sum())
            seen.ends_unreadable = bool(bad_rows[filled[-1]])
        values[bad], values[marks] = math.nan, math.inf
        return np.take(values, column.codes)

    def report(self) -> tuple[list[str], list[str]]:
        """The notes on stray bad cells, and why any score cannot be relied on."""
        roles, notes, unread = self._selection.roles, list[str](), list[str]()
        for role, at in roles.beside.items():
            seen = self._legibility[at]
            if not seen.unreadable:
                continue
            serious = seen.ends_unreadable or seen.unreadable > _MOST_UNREADABLE * seen.filled
            sentences = unread if serious and role in (SCORE, HELD_OUT) else notes
            sentences.append(
                f"Cells of {quote(roles.name(at))} that hold no number were left out, the first "
                f"on {seen.example}."
            )
        return notes, unread

    def add(self, chunk: Chunk, place: Ints, weight: Floats | None = None) -> None:
        """Take in rows of a long table."""
        roles = self._selection.roles
        if not roles.beside:
            return
        weight = np.ones(len(place)) if weight is None else weight
        prompt, state = roles.at("prompt"), roles.at("state")
        prompts = Column.filled("", len(place)) if prompt is None else chunk.columns[prompt]
        counts = weight > 0
        if state is not None and roles.excluded_states:
            counts &= ~chunk.columns[state].where(roles.excluded_states.__contains__)
        places = list(self._selection.places)
        for role, at in roles.beside.items():
            values = self.read(chunk, at)
            if roles.has("count") and names.is_clicks(roles.name(at)):
                # An engine's row stands for several, each of which had so many clicks.
                clicks = values if chunk.weights is None else values * chunk.weights
                values = clicks / np.where(counts, weight, np.nan)
            rows = counts & ~np.isnan(values)
            keys, group_of = np.unique((place << 32 | prompts.codes)[rows], return_inverse=True)
            groups = _summarised(group_of, values[rows], weight[rows], len(keys))
            named = [
                (role, places[key >> 32], prompts.values[key & 0xFFFFFFFF]) for key in keys.tolist()
            ]
            merge(self.groups, zip(named, groups, strict=True))


def _summarised(group_of: Ints, values: Floats, weights: Floats, groups: int) -> list[PromptScores]:
    finite = np.isfinite(values)
    group_of, values, weights = group_of[finite], values[finite], weights[finite]
    lowest, highest = np.full(groups, math.inf), np.full(groups, -math.inf)
    np.minimum.at(lowest, group_of, values)
    np.maximum.at(highest, group_of, values)
    weight = np.bincount(group_of, weights, groups)
    total = np.bincount(group_of, weights * values, groups)
    return list(map(PromptScores._make, np.column_stack([weight, total, lowest, highest]).tolist()))


def means(values: Floats, row_of: Ints, rows: int, weights: Floats | None = None) -> Floats:
    """Each row's mean; infinity where all that it has are marks."""
    if weights is None and np.array_equal(row_of, np.arange(rows)):
        return values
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


def without_padding(values: Floats) -> Floats:
    """Some logs write 0 at the steps between evaluations. A 0 when one was due stays."""
    # The last step is often evaluated out of turn.
    evaluated = np.flatnonzero(np.nan_to_num(values[:-1]))
    if len(evaluated) < _MIN_EVALUATIONS:
        return values
    stride = np.gcd.reduce(np.diff(evaluated))
    between = (np.arange(len(values)) - evaluated[0]) % stride != 0
    return np.where(between & (values == 0), np.nan, values)


def unmarked(values: Floats) -> tuple[Floats, Bools | None]:
    """The values with gaps for marks, and the marks if there are any."""
    marks = np.isinf(values)
    return (np.where(marks, np.nan, values), marks) if marks.any() else (values, None)
