"""Steps that come again in a table with a row a step: a rollback, parts of a step, or groups."""

import re

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote
from collapsescope.app.read.cells.dates import is_date
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.columns import Profile
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.tables.table import Row
from collapsescope.core.series import Bools, Floats, Ints

from .rollbacks import ABANDONED_ROWS, can_roll_back, rollback_note, rollbacks
from .sums import rows_by_value
from .tally import Tally

_PAIRS_EXAMINED = 2_000
_COUNTER = re.compile(r"(^|_)(step|epoch|\w*batch|iter(ation)?|update|index|idx)$")


def settle_repeats(tally: Tally, series: Ints, moment: Floats, *, numbered: bool) -> Ints:
    """Leave one value for each step. Returns each record's abandoned branch, or 0 if it is live.

    `series` is each record's, or -1. Its `moment` is the step itself where steps are `numbered`,
    and else is merely equal for records of one instant.
    """
    instant = np.unique(moment, return_inverse=True)[1] + (series + 1) * len(moment)
    measured = _measured(tally) & (series >= 0)
    in_parts = _is_logged_in_parts(tally, measured, series, instant)
    earlier, later = _repeats(measured, instant)
    if len(earlier):
        _refuse_groups(tally, earlier, later, int(measured.sum()) - len(earlier), in_parts)

    branch = np.zeros(len(moment), np.int64)
    if numbered and can_roll_back(tally.roles):
        for rows in rows_by_value(series).values():
            if np.any(np.diff(moment[rows]) < 0):
                branch[rows] = _abandoned(tally, rows, moment[rows], measured[rows])
    if branch.any():
        tally.dropped[ABANDONED_ROWS] += int(np.count_nonzero(branch))
        tally.notes.append(rollback_note(tally.line[branch > 0][0]))
    if in_parts:
        tally.notes.append(Routine("Most steps are logged in several rows, which were averaged."))
    else:
        _keep_latest(tally, instant, (branch == 0) & (series >= 0))
    return branch


def _measured(tally: Tally) -> Bools:
    """The records of training steps: an evaluation may well report on an earlier one."""
    if tally.roles.states:
        return tally.has_data
    return ~np.isnan(tally.logged[tally.roles.main])


def _abandoned(tally: Tally, rows: Ints, steps: Floats, measured: Bools) -> Ints:
    """For each of one series' rows, the number of the rollback that gave it up; else 0."""
    branch, moves = np.zeros(len(rows), np.int64), np.diff(steps[measured])
    if np.sum(moves < 0) > 2 * max(int(np.sum(moves > 0)), 1):
        return _abandoned(tally, rows[::-1], steps[::-1], measured[::-1])[::-1]  # Newest first.
    if tally.roles.states:
        # One number for each row, by which to tell a duplicate.
        weighted = tally.weight * (tally.state + 1)
        values = np.bincount(tally.record, weighted, len(tally.place)).astype(float)
    else:
        values = tally.logged[tally.roles.main]
    own = np.flatnonzero(measured)
    for number, resumed in enumerate(own[rollbacks(steps[own], values[rows[own]])], 1):
        # The resumed step's other values may be written just before its entropy.
        end = np.flatnonzero(steps[:resumed] > steps[resumed])[-1] + 1
        branch[:end][(steps[:end] >= steps[resumed]) & (branch[:end] == 0)] = number
    # An export may list each metric's rows after the last one's, each with the rollback in it.
    for values in tally.logged.values():
        own = np.flatnonzero(~np.isnan(values[rows]) & (branch == 0))
        if not measured[own].any():
            for number, resumed in enumerate(rollbacks(steps[own], values[rows[own]]), 1):
                before = own[:resumed]
                branch[before[steps[before] >= steps[own[resumed]]]] = number
    return branch


def _is_logged_in_parts(tally: Tally, measured: Bools, series: Ints, instant: Ints) -> bool:
    """Whether a trainer writes several records in a row for most steps, one for each update."""
    if tally.roles.states or not tally.table.keyed:
        return False
    records = np.flatnonzero(measured)
    instants = instant[records[np.argsort(series[records], kind="stable")]]
    return bool(np.sum(np.diff(instants) == 0) > max(len(np.unique(instants)) / 2, 2))


def _keep_latest(tally: Tally, instant: Ints, live: Bools) -> None:
    """Of a step that is still there twice, the later record wins."""
    replaced = np.zeros(len(instant), bool)
    if tally.roles.states:
        replaced[_repeats(tally.has_data & live, instant)[0]] = True
        tally.keep_cells(~replaced[tally.record])
    # Some loggers write each metric of a step on a row of its own.
    for at in tally.roles.measures.values():
        replaced[_repeats(np.isfinite(tally.logged[at]) & live, instant)[0]] = True
    if not replaced.any():
        return  # A step's several scores are then its episodes, and are averaged.
    for values in tally.logged.values():
        values[_repeats(np.isfinite(values) & live, instant)[0]] = np.nan
    count = int(replaced.sum())
    tally.dropped["logged again later"] += count
    tally.notes.append(
        f"{counted(count, 'step')} logged again (the first on line "
        f"{tally.line[replaced.argmax()]}): the later row was used."
    )


def _repeats(present: Bools, instant: Ints) -> tuple[Ints, Ints]:
    """The records whose moment comes again, and for each the next one that has it."""
    records = np.flatnonzero(present)
    records = records[np.argsort(instant[records], kind="stable")]
    again = instant[records[1:]] == instant[records[:-1]]
    return records[:-1][again], records[1:][again]


def _refuse_groups(tally: Tally, earlier: Ints, later: Ints, steps: int, in_parts: bool) -> None:
    widespread = len(earlier) * 2 > steps and len(earlier) > 2
    chosen = slice(None, None, len(earlier) // _PAIRS_EXAMINED + 1)
    lines = list(zip(tally.line[earlier[chosen]], tally.line[later[chosen]], strict=True))
    needed = {int(line) for pair in lines for line in pair}
    rows = {line: row for line, row in tally.table.rows() if line in needed}
    pairs = [(rows[first], rows[second]) for first, second in lines]

    roles = tally.roles
    kept_apart = [roles.columns.all[at] for at, wanted in roles.filters.items() if len(wanted) > 1]
    suspects = [*roles.columns.free, *kept_apart, *(roles.columns.all[at] for at in roles.states)]
    if tally.table.shape == "console":
        # What a trainer prints as a number is a measurement, however few values it takes.
        suspects = [column for column in suspects if column.content == "label"]
    for column in suspects[:200]:
        within = _COUNTER.search(names.key(column.name)) or names.is_metric(column.name)
        if not (in_parts and within) and _separates(column, pairs, widespread):
            values = list(dict.fromkeys(row[column.at] for pair in pairs for row in pair))
            name = quote(column.title)
            raise InputError(
                f"Rows share a step but differ in {name} ({listing(values, 4)}), so they are "
                f"separate groups. Judge each with --run {name}, or keep one with --where "
                f"{quote(f'{column.title}={values[0]}')}."
            )
    measured = roles.states or list(roles.measures.values()) or [roles.main]
    differ = np.mean([any(a[at] != b[at] for at in measured) for a, b in pairs])
    if widespread and not in_parts and differ > 0.5 and np.median(later - earlier) == 1:
        raise InputError(
            f"Most steps have several rows with different values (lines {lines[0][0]} and "
            f"{lines[0][1]}, for one), and no column tells them apart. Add a run column, or "
            "bring one row a step."
        )


def _separates(column: Profile, pairs: list[tuple[Row, Row]], widespread: bool) -> bool:
    cells = [(a[column.at], b[column.at]) for a, b in pairs if a[column.at] != b[column.at]]
    values = {cell for pair in cells for cell in pair if cell}
    clock = column.is_named(("timestamp", "wall_time", "time", "date"))
    if not cells or column.is_identifier or clock or all(map(is_date, values)):
        return False
    if column.content == "label" and not all(loosely(value) is not None for value in values):
        return True
    # A number is a label if a few of its values recur at step after step.
    return widespread and len(cells) > 0.9 * len(pairs) and len(values) <= len(pairs) / 2 + 1
