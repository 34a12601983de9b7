"""Streaming a table's rows into cells or measurements. Memory follows the result, not the file."""

import itertools
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import BLANK, Numbers, is_missing, until_settled
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles, step_keys
from collapsescope.app.read.layout import Layout, Role
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Source
from collapsescope.app.read.tables.parquet import RECOUNT
from collapsescope.app.read.tables.table import SAMPLE_CELLS, SAMPLE_ROWS, Chunk, Table
from collapsescope.app.read.trainers import signals
from collapsescope.core.collapse.states import Vectors
from collapsescope.core.series import Bools, Floats, Ints

from . import outputs
from .rollbacks import ABANDONED_ROWS, StepOrder, rollback_note, without_lines
from .scores import Groups, ScoreReader, not_a_number, read_metric
from .selection import Place, Selection
from .sums import Cells, SegmentCounter
from .users import UserCounter

_NO_INTS, _NO_FLOATS = np.zeros(0, np.int64), np.zeros(0)
# What rounding can take a logged value below 0, or a share above 1.
ROUNDING_ERROR = 1e-6
_NO_STATE = {"text": "empty text", "vectors": "no vector"}


@dataclass(eq=False)
class Tally:
    """A file's content by record: a row of a wide or metrics table, or a long table's place.

    Attributes:
        place, line, has_data: an entry per record.
        logged: an entry per record too, for each column of logged values, by its number.
        record, state, weight: an entry per cell of the count table.
        groups: a long table's scores.
        summed_over: None unless rows of counts were summed.
        order: in which a long table came to its steps.
        left_out: why a wide table's column turned out to be no state.
        guesses: the layout, which is filled in as each choice is made.
        unread: why a score could not be read.
    """

    source: Source
    table: Table
    roles: Roles
    guesses: Layout
    places: list[Place] = field(default_factory=list)
    place: Ints = field(default_factory=lambda: _NO_INTS)
    line: Ints = field(default_factory=lambda: _NO_INTS)
    has_data: Bools = field(default_factory=lambda: np.zeros(0, bool))
    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    states: list[str] = field(default_factory=list)
    record: Ints = field(default_factory=lambda: _NO_INTS)
    state: Ints = field(default_factory=lambda: _NO_INTS)
    weight: Floats = field(default_factory=lambda: _NO_FLOATS)
    logged: dict[int, Floats] = field(default_factory=dict)
    groups: Groups = field(default_factory=dict)
    vectors: dict[str, Vectors] = field(default_factory=dict)
    percent: bool = False
    set_aside: dict[str, list[Chunk]] = field(default_factory=dict)
    segments: SegmentCounter | None = None
    users: UserCounter | None = None
    summed_over: list[str] | None = None
    order: StepOrder | None = None
    left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def values(self, role: Role) -> Floats:
        return self.logged[self.roles.column(role).at]

    def copy(self) -> "Tally":
        """Assembling uses a tally up. This one has its own of all that is changed in place."""
        return replace(
            self,
            places=list(self.places),
            has_data=self.has_data.copy(),
            dropped=self.dropped.copy(),
            logged={at: values.copy() for at, values in self.logged.items()},
            left_out=dict(self.left_out),
            notes=list(self.notes),
        )

    def keep_cells(self, kept: Bools) -> None:
        self.record = self.record[kept]
        self.state = self.state[kept]
        self.weight = self.weight[kept]

    def leave_out(self, places: list[int]) -> None:
        """Take places of a long table off the timeline, with their cells."""
        self.keep_cells(~np.isin(self.record, places))
        for at in places:
            self.places[at] = self.places[at]._replace(time="")
            self.has_data[at] = False

    def main_steps(self) -> dict[str, list[int]]:
        """Each run's places that hold data and belong to no trial, in the order of the file."""
        steps: dict[str, list[int]] = {}
        for at in np.unique(self.place[self.has_data]).tolist():
            if is_missing(self.places[at].branch):
                steps.setdefault(self.places[at].run, []).append(at)
        return steps


def tally_live_rows(
    source: Source, table: Table, roles: Roles, options: ReadOptions, *, segmented: bool
) -> Tally:
    """A long table that turns out to have been rolled back is counted again, without those rows."""
    numbers = Numbers(options.decimal, table.separator)

    def attempt(rows: Table) -> Tally:
        order = StepOrder(table, roles)
        tally = tally_rows(source, order.following(rows), roles, options, numbers, segmented)
        tally.table, tally.order = table, order
        return tally

    whole = until_settled(partial(attempt, table))
    spans = whole.order.abandoned() if whole.order else []
    if not spans:
        return whole
    live = until_settled(partial(attempt, without_lines(table, spans)))
    live.dropped[ABANDONED_ROWS] = whole.rows - live.rows
    live.notes.append(rollback_note(spans[0][0]))
    return replace(live, rows=whole.rows, order=whole.order)


def tally_rows(
    source: Source,
    table: Table,
    roles: Roles,
    options: ReadOptions,
    numbers: Numbers,
    segmented: bool = False,
) -> Tally:
    if table.counted_for not in (None, counting_terms(roles, options)):
        raise InputError(f"The rows were counted for other columns, filters or periods. {RECOUNT}")
    selection = Selection(table, roles, options.every)
    scores = ScoreReader(selection, numbers)
    tally = Tally(source, table, roles, roles.settled)
    tally.dropped, tally.set_aside, tally.groups = (
        selection.dropped,
        selection.set_aside,
        scores.groups,
    )
    if roles.is_long:
        tally.segments = SegmentCounter(selection) if segmented else None
        tally.users = UserCounter() if segmented and roles.has("user") else None
        _count_states(tally, selection, numbers, scores)
    else:
        _collect_rows(tally, selection, numbers, scores)
    whole = roles.has("count") and roles.column("count").is_named(names.COUNT)
    numbers.settle(whole=whole or options.values == "counts", mark_then=roles.settled.decimal)
    tally.guesses = replace(tally.guesses, decimal=numbers.decimal)
    tally.places, tally.rows, tally.percent = (
        list(selection.places),
        selection.rows,
        numbers.percent,
    )
    bad_cells, illegible = scores.report()
    tally.unread = [*roles.unread, *illegible]
    tally.notes += filter(None, [numbers.note(), *bad_cells])
    return tally


def counting_terms(roles: Roles, options: ReadOptions) -> str:
    """What an engine's count depends on. Bundles hold this text, so its form is fixed."""
    columns = [roles.time, roles.at("run"), roles.at("state"), roles.at("count")]
    filters = sorted((at, sorted(wanted)) for at, wanted in roles.filters.items())
    return json.dumps([*columns, sorted(roles.beside.values()), filters, options.every])


def _count_states(
    tally: Tally, selection: Selection, numbers: Numbers, scores: ScoreReader
) -> None:
    roles = tally.roles
    claimed, count = roles.columns.claimed, roles.at("count")
    observed = [*claimed("vector"), *claimed("state"), *claimed("text")]
    cells, states, used = Cells(), defaultdict[str, int](itertools.count().__next__), 0
    for chunk, place in selection.chunks([*observed, *claimed("prompt"), *claimed("count")]):
        if "" in chunk.columns[observed[0]].values:
            named = chunk.columns[observed[0]].where(bool)
            if roles.beside:  # An empty reply has a reward too.
                unnamed = chunk.take(~named)
                scores.add(unnamed, place[~named], unnamed.weights)
            chunk = selection.drop(chunk, ~named, _NO_STATE.get(roles.layout, "no state"))
            place = place[named]
        weight = chunk.weights
        if count is not None:
            weight = _read_numbers(chunk, count, roles, numbers, gaps=tally.table.gaps_are_zero)
            given = ~np.isnan(weight)
            chunk = selection.drop(chunk, ~given, "no count")
            place, weight = place[given], weight[given]
        if not len(place):
            continue
        if roles.has("state"):
            column = chunk.columns[observed[0]]
        else:
            column = outputs.identify(chunk, roles, numbers, tally.vectors)
        state = np.fromiter(map(states.__getitem__, column.values), np.int64)[column.codes]
        cells.add(place, state, weight)
        if tally.segments is not None:
            tally.segments.add(chunk, place, state, weight)
        if tally.users is not None:
            tally.users.add(chunk.columns[roles.column("user").at], place, state, weight)
        scores.add(chunk, place, weight)
        used += chunk.size()

    keys, tally.weight = cells.merged()
    tally.states, tally.record, tally.state = list(states), keys >> 32, keys & 0xFFFFFFFF
    tally.place = np.arange(len(selection.places))
    tally.line = np.array(selection.first_line, dtype=np.int64)
    tally.has_data = np.bincount(tally.record, minlength=len(tally.place)) > 0
    if roles.layout == "counts" and used > len(keys):
        _note_sums(tally, used - len(keys), grouped=bool(selection.every))


def _note_sums(tally: Tally, rows: int, *, grouped: bool) -> None:
    """Find the columns that differ between rows of one step and state."""
    roles = tally.roles
    keys: list[object] = list(zip(step_keys(roles), roles.column("state").cells, strict=True))
    if roles.has("user"):
        keys = list(zip(keys, roles.column("user").cells, strict=True))
    distinct = len(set(keys))
    # Adding up a period's rows was asked for; adding up those of one moment was not.
    if (grouped or roles.has("user")) and distinct == len(keys):
        return
    others = [column for column in roles.columns.free if not column.is_identifier]
    differing = [
        column for column in others if len(set(zip(keys, column.cells, strict=True))) > distinct
    ]
    tally.summed_over = [column.title for column in (differing or others)[:8]]
    if grouped:
        return
    tally.notes.append(
        Routine(f"{counted(rows, 'row')} repeated a step and state and were summed.")
    )
    if tally.summed_over:
        tally.hints.append(
            f"Rows were summed over {listing(tally.summed_over)}. If those are separate systems "
            "or periods, use --run or --where."
        )


def _collect_rows(
    tally: Tally, selection: Selection, numbers: Numbers, scores: ScoreReader
) -> None:
    roles = tally.roles
    measures, beside = list(roles.measures.values()), list(roles.beside.values())
    others = _other_series(roles)
    logged = {at: [_NO_FLOATS] for at in (*measures, *beside, *others)}
    places, lines, filled = [_NO_INTS], [_NO_INTS], [tally.has_data]
    records, states, weights = [_NO_INTS], [_NO_INTS], [_NO_FLOATS]
    rows, blanks = 0, 0
    for chunk, place in selection.chunks(roles.states or measures or beside, others):
        values = _read_grid(chunk, roles.states or measures, roles, numbers)
        given = np.isfinite(values)
        filled.append(np.asarray(given.any(axis=1)))
        if roles.states:
            row, state = np.nonzero(values > 0)
            records.append(row + rows)
            states.append(state)
            weights.append(values[row, state])
            blanks += int(np.sum(~given[filled[-1]][:, given.any(axis=0)]))
            limits.check(sum(map(len, weights)), limits.CELLS, "cells")
        for at, series in zip(measures, values.T, strict=False):
            logged[at].append(series)
        for at in beside:
            logged[at].append(scores.read(chunk, at))
        for at in others:
            logged[at].append(read_metric(chunk.columns[at], numbers))
        places.append(place)
        lines.append(chunk.lines)
        rows += len(place)
        limits.check(rows, limits.STEPS, "rows of steps", "Keep fewer with --where.")

    tally.place, tally.line = np.concatenate(places), np.concatenate(lines)
    tally.record, tally.state = np.concatenate(records), np.concatenate(states)
    tally.has_data, tally.weight = np.concatenate(filled), np.concatenate(weights)
    tally.states = [roles.name(at) for at in roles.states]
    tally.logged = {at: np.concatenate(parts) for at, parts in logged.items()}
    if roles.layout == "metrics" and roles.has("score") and not tally.has_data.any():
        tally.has_data = np.isfinite(tally.logged[roles.beside["score"]])
    empty = ~tally.has_data
    for at in (*measures, *beside):
        empty &= np.isnan(tally.logged[at])
    if empty.any():
        selection.dropped["no value"] += int(empty.sum())
    if blanks:
        tally.notes.append(f"{counted(blanks, 'empty or NA cell')} counted as zero.")


def _other_series(roles: Roles) -> list[int]:
    """A log's free columns of numbers. Of a log too large to sample whole, only the signals."""
    if roles.layout != "metrics":
        return []
    columns = roles.columns
    rows = len(columns.all[0].sample)
    large = rows >= SAMPLE_ROWS or (rows + 1) * len(columns.all) > SAMPLE_CELLS
    return columns.claimed("held-out score")[1:] + [
        column.at
        for column in columns.free
        if column.content in ("number", "empty") and (not large or signals.is_signal(column.name))
    ]


def _read_grid(chunk: Chunk, wanted: list[int], roles: Roles, numbers: Numbers) -> Floats:
    """States are parsed together, as there may be 100,000; a bad cell is then sought by column."""
    if not wanted:
        return np.empty((len(chunk.lines), 0))
    if roles.states:
        cells = chunk.joined(wanted)
        values = numbers.parse(cells.values)
        if not np.any((values < 0) | (values >= 1e100)):
            return np.take(values, cells.codes).reshape(len(wanted), -1).T
    return np.column_stack([_read_numbers(chunk, at, roles, numbers) for at in wanted])


def _read_numbers(
    chunk: Chunk, at: int, roles: Roles, numbers: Numbers, gaps: bool = True
) -> Floats:
    """A column's values, NaN where empty. With `gaps`, words such as NA count as empty."""
    column = chunk.columns[at]
    values = numbers.parse(column.values, below_thousand=roles.layout == "metrics")
    bad = ~(np.abs(values) < 1e100)
    for code in np.flatnonzero(np.isnan(values)).tolist():
        bad[code] = not gaps and column.values[code] not in BLANK
    is_entropy = at == roles.at("entropy")
    if is_entropy:
        marks = not_a_number(column, values)
        values[marks], bad[marks] = np.inf, False
    else:
        values[(values < 0) & (values > -ROUNDING_ERROR)] = 0
        bad |= values < 0
    if bad.any() and (rows := bad[column.codes]).any():
        row = rows.argmax()
        fault = "is negative" if -1e100 < values[column.codes[row]] < 0 else "is not a number"
        rule = "" if is_entropy else " It must be a number, 0 or more."
        advice = ", or leave the column out with --exclude" if roles.states else ""
        raise InputError(
            f"Line {chunk.lines[row]}, column {quote(roles.name(at))}: {quote(column.cell(row))} "
            f"{fault}.{rule} Correct it{advice}."
        )
    return np.take(values, column.codes)
