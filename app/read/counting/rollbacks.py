"""Where a log, in the order written, was rolled back and resumed; and where it only seems so."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles, segment_columns
from collapsescope.app.read.tables.table import Chunk, Table
from collapsescope.core.series import Floats

ABANDONED_ROWS = "abandoned by a rollback"

# A calendar is never rolled back: a year that comes again has been revised.
_CALENDAR = frozenset(["year", "yr", "quarter", "month", "week", "day", "date", "hour"])
# A table that goes back more often than once in this many moves forward is just unsorted. Where
# no step comes again, only order can show a rollback, and so there must be more of it.
_RISES_PER_FALL, _RISES_PER_FALL_WITHOUT_REPEATS = 2, 10
# A long table that changes its step more often than this is not followed.
_MOST_VISITS = 200_000


def can_roll_back(roles: Roles) -> bool:
    clock = {word for at in roles.time for word in names.words(roles.name(at))}
    return bool(clock) and not clock & _CALENDAR


def rollback_note(line: int) -> str:
    return (
        "The log goes back to an earlier step, as when a run is resumed from a checkpoint. What "
        f"it gave up, from line {line} on, was not judged."
    )


def rollbacks(steps: Floats, values: Floats) -> list[int]:
    """The rows at which a log, in the order written, takes up again from an earlier step."""
    moves = np.diff(steps)
    falls = (np.flatnonzero(moves < 0) + 1).tolist()
    rises = int(np.sum(moves > 0))
    if not falls or rises < _RISES_PER_FALL * len(falls):
        return []
    orderly = rises >= _RISES_PER_FALL_WITHOUT_REPEATS * len(falls)
    found, live = [], np.unique(steps[: falls[0]])
    for start, end in pairwise([*falls, len(steps)]):
        stretch = np.unique(steps[start:end])
        alike = (steps[:start] == steps[start]) & (values[:start] == values[start])
        is_duplicate = len(stretch) == 1 and alike.any()
        if not is_duplicate and _resumes(live, stretch, orderly):
            found.append(start)
            live = live[live < stretch[0]]
        live = np.union1d(live, stretch)
    return found


def _resumes(before: Floats, stretch: Floats, orderly: bool) -> bool:
    """Whether rising steps go over the ground of those `before`, rather than fill a hole in it."""
    if len(before) < 2 or (stretch[0] < before[0] and stretch[-1] <= before[0]):
        return False
    pace, gaps = np.median(np.diff(before)), np.diff(stretch)
    own_pace = np.quantile(gaps, 0.5, method="lower") if len(gaps) > 1 else pace
    # After a late or a repeated row, the log leaps to where it had been.
    skipped = np.searchsorted(before, stretch[1:]) - np.searchsorted(before, stretch[:-1], "right")
    if np.any((skipped > 0) & (gaps > 3 * max(pace, own_pace))):
        return False
    again = np.isin(stretch[stretch <= before[-1]], before)
    if again.mean() > 0.5:
        return True
    # Other steps than before: it lands where the log had no hole, and goes on at the same pace.
    landing = int(np.searchsorted(before, stretch[0]))
    if not orderly or landing < 2 or not len(gaps):
        return False
    no_hole = before[landing] - before[landing - 1] <= 1.5 * pace
    return bool(no_hole and pace / 2 <= np.median(gaps) <= 2 * pace)


class _Visit(NamedTuple):
    """Consecutive rows of one run and step, with the labels in the first of them."""

    line: int
    run: str
    step: float | None
    labels: tuple[str, ...]


class StepOrder:
    """The order in which a long table comes to its steps, which counting would lose.

    Such a table also goes back when it is sorted by a label, or joins several workers' rows, and
    then its rows add up. So it was rolled back only where nothing else explains any going back.
    """

    def __init__(self, table: Table, roles: Roles) -> None:
        claimed, free = roles.columns.claimed, roles.columns.leading
        by_someone = any(column.words & names.PERSON for column in free)
        self._applies = (
            roles.is_long
            and can_roll_back(roles)
            and roles.column("time").content == "number"
            and not (roles.column("time").is_unix_time or roles.has("branch step") or by_someone)
            and not (table.gaps_are_zero or table.counted_for)
        )
        self._visits: list[_Visit] = []
        self._placing = [*roles.time[:1], *claimed("run")]
        settings = [column.at for column in free[:10] if 0 < len(column.distinct) <= 16]
        observed = [*claimed("state"), *claimed("prompt")]
        self._labels = [*observed, *roles.filters, *segment_columns(roles), *settings]

    def following(self, table: Table) -> Table:
        """The same table, whose steps are noted as its rows are read."""

        def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
            for chunk in table.chunks(sorted({*wanted, *self._labels})):
                self._note(chunk)
                yield Chunk({at: chunk.columns[at] for at in wanted}, chunk.lines, chunk.repeats)

        return replace(table, chunks=chunks) if self._applies else table

    def _note(self, chunk: Chunk) -> None:
        placing = [chunk.columns[at] for at in self._placing]
        moved = np.any([column.codes[1:] != column.codes[:-1] for column in placing], axis=0)
        rows = np.flatnonzero(np.append(True, moved)[: len(chunk.lines)])
        if not self._applies or len(self._visits) + len(rows) > _MOST_VISITS:
            self._applies, self._visits = False, []
            return
        steps, *run_cells = (column.cells(rows) for column in placing)
        label_cells = (chunk.columns[at].cells(rows) for at in self._labels)
        runs = map("/".join, zip([""] * len(rows), *run_cells, strict=True))
        labels = zip([""] * len(rows), *label_cells, strict=True)
        self._visits += map(_Visit, chunk.lines[rows].tolist(), runs, map(loosely, steps), labels)

    def abandoned(self) -> list[tuple[int, int]]:
        """The spans of lines that were given up: the first line of each, and the one after it."""
        by_run: dict[str, list[int]] = defaultdict(list)
        for at, visit in enumerate(self._visits):
            if visit.step is not None:
                by_run[visit.run].append(at)
        lost = [
            own[at] for own in by_run.values() for at in _given_up([self._visits[at] for at in own])
        ]
        return [(self._visits[at].line, self._visits[at + 1].line) for at in sorted(lost)]


def _given_up(visits: list[_Visit]) -> list[int]:
    """Which of one run's visits a later one undid."""
    steps = np.array([visit.step for visit in visits])
    falls = (np.flatnonzero(np.diff(steps) < 0) + 1).tolist()
    if (
        not falls
        or steps[falls].min() <= steps[0]
        or len(falls) * _RISES_PER_FALL_WITHOUT_REPEATS > len(steps)
    ):
        return []
    # All values being alike, rows for a single earlier step are late ones.
    if rollbacks(steps, np.zeros(len(steps))) != falls:
        return []
    for labels in zip(*(visit.labels for visit in visits), strict=True):
        for start, end in pairwise([*falls, len(steps)]):
            if set(labels[start:end]).isdisjoint(labels[:start]):
                return []
    lost = np.zeros(len(steps), bool)
    for resumed in falls:
        lost[:resumed] |= steps[:resumed] >= steps[resumed]
    return np.flatnonzero(lost).tolist()


def without_lines(table: Table, spans: list[tuple[int, int]]) -> Table:
    edges = np.ravel(spans)

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        for chunk in table.chunks(wanted):
            kept = np.searchsorted(edges, chunk.lines, "right") % 2 == 0
            if kept.any():
                yield chunk.take(kept)

    return replace(table, chunks=chunks)
