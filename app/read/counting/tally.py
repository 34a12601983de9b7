"""Streaming a table's rows into cells or measurements. Memory follows the result, not the file."""

import json
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import BLANK, Decimal, Numbers
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles
from collapsescope.app.read.layout import UNSETTLED, Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.tables.parquet import RECOUNT
from collapsescope.app.read.tables.table import Chunk, Table
from collapsescope.core.collapse.states import Vectors
from collapsescope.core.series import Bools, Floats, Ints

from . import outputs
from .cells import Cells
from .scores import Groups, ScoreReader, not_a_number
from .segments import SegmentCounter
from .selection import Place, Selection

_NO_INTS, _NO_FLOATS = np.zeros(0, np.int64), np.zeros(0)


@dataclass(eq=False)
class Tally:
    """A file's content by record.

    A record is one row of a wide or metrics table, or all the rows of one place in a long one.
    `place` and `line` have an entry per record, and so has each of `measures`. `record`, `state`
    and `weight` have one per cell. A long table's scores are in `groups`. `summed_over` is None
    unless rows of counts were summed. `guesses` grows as each choice is made.
    """

    table: Table
    roles: Roles
    places: list[Place]
    place: Ints
    line: Ints
    has_data: Bools
    rows: int
    dropped: Counter[str]
    states: list[str] = field(default_factory=list)
    record: Ints = field(default_factory=lambda: _NO_INTS)
    state: Ints = field(default_factory=lambda: _NO_INTS)
    weight: Floats = field(default_factory=lambda: _NO_FLOATS)
    measures: dict[str, Floats] = field(default_factory=dict)
    metrics: dict[str, Floats] = field(default_factory=dict)
    groups: Groups = field(default_factory=dict)
    vectors: dict[str, Vectors] = field(default_factory=dict)
    percent: bool = False
    decimal: Decimal | None = None
    set_aside: dict[str, list[Chunk]] = field(default_factory=dict)
    segments: SegmentCounter | None = None
    summed_over: list[str] | None = None
    guesses: Layout = UNSETTLED
    notes: list[str] = field(default_factory=list)

    def keep_cells(self, kept: Bools) -> None:
        self.record = self.record[kept]
        self.state = self.state[kept]
        self.weight = self.weight[kept]


def tally_rows(
    table: Table, roles: Roles, options: ReadOptions, numbers: Numbers, *, segmented: bool = False
) -> Tally:
    if table.counted_for not in (None, counting_terms(roles, options)):
        raise InputError(f"The rows were counted for other columns, filters or periods. {RECOUNT}")
    selection = Selection(table, roles, options.every)
    scores = ScoreReader(selection, numbers)
    if roles.is_long:
        segments = SegmentCounter(selection) if segmented else None
        tally = _by_state(selection, numbers, scores, segments)
    else:
        tally = _by_row(selection, numbers, scores)
    counts = (
        roles.count is not None and names.rank(roles.name(roles.count), names.COUNT) is not None
    )
    numbers.settle(whole=counts or options.values == "counts", mark_then=roles.settled.decimal)
    tally.set_aside, tally.groups = selection.set_aside, scores.groups
    tally.percent, tally.decimal = numbers.percent, numbers.decimal
    tally.notes += filter(None, [numbers.note(), *scores.notes.values()])
    return tally


def counting_terms(roles: Roles, options: ReadOptions) -> str:
    """What an engine's count depends on. Bundles hold this text, so its form is fixed."""
    columns = [roles.time, roles.run, roles.state, roles.count, sorted(roles.beside.values())]
    filters = sorted((at, sorted(wanted)) for at, wanted in roles.filters.items())
    return json.dumps([*columns, filters, options.every])


def _by_state(
    selection: Selection, numbers: Numbers, scores: ScoreReader, segments: SegmentCounter | None
) -> Tally:
    table, roles = selection.table, selection.roles
    cells, states, used = Cells(), dict[str, int](), 0
    vectors: dict[str, Vectors] = {}
    wanted = [roles.state, roles.text, *roles.vector, roles.prompt, roles.count]
    for chunk, place in selection.chunks([at for at in wanted if at is not None]):
        own = (
            roles.vector[0] if roles.vector else roles.text if roles.state is None else roles.state
        )
        assert own is not None
        if "" in chunk.columns[own].values:
            named = chunk.columns[own].where(bool)
            reason = {"text": "empty text", "vectors": "no vector"}.get(roles.layout, "no state")
            if roles.beside:  # An empty reply has a reward too.
                unnamed = chunk.take(~named)
                scores.add(unnamed, place[~named], unnamed.times)
            chunk, place = selection.drop(chunk, ~named, reason), place[named]
        weight = chunk.times
        if roles.count is not None:
            weight = _read_numbers(chunk, roles.count, roles, numbers, gaps=table.gaps_are_zero)
            given = ~np.isnan(weight)
            chunk = selection.drop(chunk, ~given, "no count")
            place, weight = place[given], weight[given]
        if len(place):
            column = (
                chunk.columns[own]
                if own == roles.state
                else outputs.identify(chunk, roles, numbers, vectors)
            )
            # An accent can be stored in two ways that look and mean the same.
            spelled = map(partial(unicodedata.normalize, "NFC"), column.values)
            known = np.array([states.setdefault(value, len(states)) for value in spelled])
            state = known[column.codes]
            cells.add(place, state, weight)
            if segments is not None:
                segments.add(chunk, place, state, weight)
            scores.add(chunk, place, weight)
            used += chunk.size()

    keys, weights = cells.merged()
    places = len(selection.places)
    tally = Tally(
        table,
        roles,
        list(selection.places),
        place=np.arange(places),
        line=np.array(selection.first_line, dtype=np.int64),
        has_data=np.bincount(keys >> 32, minlength=places) > 0,
        rows=selection.rows,
        dropped=selection.dropped,
        states=list(states),
        record=keys >> 32,
        state=keys & 0xFFFFFFFF,
        weight=weights,
        vectors=vectors,
        segments=segments,
    )
    if roles.layout == "counts" and used > len(keys) and not selection.every:
        tally.summed_over = _summed_over(roles)
        summed = f"{counted(used - len(keys), 'row')} repeated a step and state and were summed"
        if tally.summed_over:
            summed += (
                f", over {', '.join(map(quote, tally.summed_over))}. If those are separate systems "
                "or periods, use --run or --where"
            )
        tally.notes.append(f"{summed}.")
    elif roles.layout == "counts" and used > len(keys):
        # Adding up a period's rows was asked for; adding up those of one moment was not.
        moments = _identities(roles)
        tally.summed_over = _summed_over(roles) if len(set(moments)) < len(moments) else None
    return tally


def _identities(roles: Roles) -> list[tuple[str, ...]]:
    """Each of the first rows' step and state, as written."""
    identity = [*roles.time, roles.run, roles.trial, roles.branch, roles.intervention, roles.state]
    return list(
        zip(*(roles.columns.all[at].cells for at in identity if at is not None), strict=True)
    )


def _summed_over(roles: Roles) -> list[str]:
    """The columns that differ between rows of one step and state."""
    keys = _identities(roles)
    others = [each for each in roles.columns.free if not each.is_identifier]
    differing = [c for c in others if len(set(zip(keys, c.cells, strict=True))) > len(set(keys))]
    return [each.title for each in (differing or others)[:8]]


def _by_row(selection: Selection, numbers: Numbers, scores: ScoreReader) -> Tally:
    roles = selection.roles
    wanted = roles.states or list(roles.measures.values())
    places, lines, filled = [_NO_INTS], [_NO_INTS], [np.zeros(0, bool)]
    records, states, weights = [_NO_INTS], [_NO_INTS], [_NO_FLOATS]
    logged = [*roles.measures, *roles.beside]
    measured, count, blanks = [np.zeros((0, len(logged)))], 0, 0
    free = roles.columns.free if roles.layout == "metrics" else []
    others = {c.at: [_NO_FLOATS] for c in free if c.content in ("number", "empty")}
    for chunk, place in selection.chunks(wanted, list(others)):
        values = _read_grid(chunk, wanted, roles, numbers)
        given = np.isfinite(values)
        filled.append(np.asarray(given.any(axis=1)))
        if roles.states:
            row, state = np.nonzero(values > 0)
            records.append(row + count)
            states.append(state)
            weights.append(values[row, state])
            blanks += int(np.sum(~given[filled[-1]][:, given.any(axis=0)]))
            limits.check(sum(map(len, weights)), limits.CELLS, "cells")
        beside = [scores.read(chunk, at) for at in roles.beside.values()]
        measured.append(np.column_stack([values[:, : len(roles.measures)], *beside]))
        for at, parts in others.items():
            column = chunk.columns[at]
            series = Numbers(numbers.decimal or "point", ",").parse(column.values)
            marks = not_a_number(column, series)
            series[np.isinf(series)], series[marks] = np.nan, np.inf
            parts.append(series[column.codes])
        places.append(place)
        lines.append(chunk.lines)
        count += len(place)
        limits.check(count, limits.STEPS, "rows of steps", "Keep fewer with --where.")

    has_data, measures = np.concatenate(filled), np.concatenate(measured)
    if empty := int(np.sum(~has_data & np.isnan(measures).all(axis=1))):
        selection.dropped["no value"] += empty
    return Tally(
        selection.table,
        roles,
        list(selection.places),
        place=np.concatenate(places),
        line=np.concatenate(lines),
        has_data=has_data,
        rows=selection.rows,
        dropped=selection.dropped,
        states=[roles.name(at) for at in roles.states],
        record=np.concatenate(records),
        state=np.concatenate(states),
        weight=np.concatenate(weights),
        measures=dict(zip(logged, measures.T, strict=True)),
        metrics={roles.name(at): np.concatenate(parts) for at, parts in others.items()},
        notes=[f"{counted(blanks, 'empty or NA cell')} counted as zero."] if blanks else [],
    )


def _read_grid(chunk: Chunk, wanted: list[int], roles: Roles, numbers: Numbers) -> Floats:
    """States are parsed together, as there may be 100,000; a bad cell is then sought by column."""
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
    is_entropy = at == roles.measures.get("entropy")
    if is_entropy and roles.negated:
        values = 0 - values
    # Logged entropies dip below zero by rounding.
    values[(values < 0) & (values > -1e-6)] = 0
    bad = ~(np.abs(values) < 1e100) | ((values < 0) & (not is_entropy))
    for code in np.flatnonzero(np.isnan(values)).tolist():
        bad[code] = not gaps and column.values[code] not in BLANK
    if is_entropy:
        marks = not_a_number(column, values)
        values[marks], bad[marks] = np.inf, False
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
