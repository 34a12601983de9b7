"""Wide and metrics rows that share a step: a restart, parts of one step, or separate groups."""

import re

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote
from collapsescope.app.read.cells.dates import is_date
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.columns import Profile
from collapsescope.app.read.tables.table import Column, Row
from collapsescope.core.series import Bools, Ints

from .tally import Tally

_PAIRS_EXAMINED = 2_000
_COUNTER = re.compile(r"(^|_)(step|epoch|\w*batch|iter(ation)?|update|index|idx)$")


def keep_latest(tally: Tally, moment: Ints) -> None:
    """`moment` is equal for records of one series and instant. The later record wins."""
    if tally.roles.states:
        given = {"": tally.has_data}
    else:
        # Some loggers write each metric of a step on a row of its own.
        given = {name: np.isfinite(tally.measures[name]) for name in tally.roles.measures}
    replaced, in_parts = np.zeros(len(moment), bool), False
    for name, present in given.items():
        earlier, later = _repeats(present, moment)
        if not len(earlier):
            continue
        steps = int(present.sum()) - len(earlier)
        if name and tally.table.keyed:
            stale = _before_restart(tally, present, moment)
            in_parts |= len(earlier) - len(stale) > max(steps / 2, 2)
        _refuse_groups(tally, earlier, later, steps, in_parts)
        earlier = stale if in_parts else earlier
        replaced[earlier] = True
        if name:
            tally.measures[name][earlier] = np.nan
        else:
            tally.keep_cells(~replaced[tally.record])
    if in_parts:
        tally.notes.append("Most steps are logged in several rows, which were averaged.")
    if count := int(replaced.sum()):
        # With no restart, a step's several scores are its episodes, and are averaged.
        for values in (tally.measures[role] for role in tally.roles.beside):
            held = np.isfinite(values)
            stale = _before_restart(tally, held, moment) if in_parts else _repeats(held, moment)[0]
            values[stale] = np.nan
        tally.dropped["logged again later"] += count
        tally.notes.append(
            f"{counted(count, 'step')} logged again, as after a restart (the first on line "
            f"{tally.line[replaced.argmax()]}): the later row was used."
        )


def _repeats(present: Bools, moment: Ints) -> tuple[Ints, Ints]:
    """The records whose moment comes again, and for each the next one that has it."""
    records = np.flatnonzero(present)
    records = records[np.argsort(moment[records], kind="stable")]
    again = moment[records[1:]] == moment[records[:-1]]
    return records[:-1][again], records[1:][again]


def _before_restart(tally: Tally, present: Bools, moment: Ints) -> Ints:
    """The records whose moment comes again after their series has been at another."""
    series = Column.of(repr(place[:-1]) for place in tally.places).codes[tally.place]
    records = np.flatnonzero(present)
    records = records[np.argsort(series[records], kind="stable")]
    stay = np.cumsum(np.diff(moment[records], prepend=-1) != 0)
    last = np.zeros(moment.max() + 2, np.int64)
    np.maximum.at(last, moment[records], stay)
    return records[stay < last[moment[records]]]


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
    measured = roles.states or list(roles.measures.values())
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
    clock = names.rank(column.name, ("timestamp", "wall_time", "time", "date")) is not None
    if not cells or column.is_identifier or clock or all(map(is_date, values)):
        return False
    if column.content == "label" and not all(loosely(value) is not None for value in values):
        return True
    # A number is a label if a few of its values recur at step after step.
    return widespread and len(cells) > 0.9 * len(pairs) and len(values) <= len(pairs) / 2 + 1
