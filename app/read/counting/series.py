"""A tally's records, sorted into a series for each run, each trial and each abandoned branch."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Timeline
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.trainers.signals import EQUAL_SCORE_GROUPS
from collapsescope.core.collapse import Run, Trajectory
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.series import Floats, Ints

from .measures import (
    convert_measures,
    is_sampled,
    logged_trajectory,
    metrics_of,
    note_masked,
    scored_run,
)
from .repeats import settle_repeats
from .scores import group_means, means
from .selection import Place
from .sums import sum_cells
from .tally import Tally

UNNAMED_INTERVENTION = "unnamed"
MAIN, ABANDONED = -1, -2
# A trial's id starts so if the runner chose to run it after looking at earlier ones.
SEQUENTIAL = "sequential-"


class SeriesKey(NamedTuple):
    """`branch` is a trial's position on the timeline; else MAIN, or ABANDONED."""

    run: str
    branch: int
    intervention: str
    trial: str


@dataclass(frozen=True, eq=False)
class Series:
    """`positions` are on the timeline; `line` is where the series starts in its file."""

    positions: Ints
    run: Run
    metrics: dict[str, Floats]
    line: int


def intervention_name(cell: str) -> str:
    return CONTROL if cell.lower() == CONTROL else cell or UNNAMED_INTERVENTION


def split_series(
    tally: Tally, timeline: Timeline, states: Mapping[str, int], options: ReadOptions
) -> dict[SeriesKey, Series]:
    roles = tally.roles
    keys, series_of, position = _placed(tally, timeline, options)
    first_line = np.full(len(keys) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first_line, series_of, tally.line)

    # Rows are the steps of every series, one series after another.
    width = len(timeline.labels)
    rows, row_of = np.unique(
        np.where(series_of < 0, len(keys) * width, series_of * width + position),
        return_inverse=True,
    )
    edges = np.searchsorted(rows, np.arange(len(keys) + 1) * width).tolist()
    if roles.layout == "metrics":
        convert_measures(tally, options)
        counted_series = None
    else:
        counted_series = _counted(tally, row_of, edges, states, is_sampled(tally, options))
    logged = {at: means(values, row_of, len(rows)) for at, values in tally.logged.items()}
    equal = None
    if roles.is_long and roles.beside:
        row_at = dict(zip(tally.places, row_of.tolist(), strict=True))
        by_role = {
            role: group_means(tally.groups, role, row_at, len(rows)) for role in roles.beside
        }
        logged = {at: by_role[role][0] for role, at in roles.beside.items()}
        _, equal = next(iter(by_role.values()))

    result, masked_steps = {}, 0
    for at, key in enumerate(keys):
        part = slice(edges[at], edges[at + 1])
        own = {column: values[part] for column, values in logged.items()}
        metrics = metrics_of(roles, own)
        if equal is not None and not np.isnan(equal[part]).all():
            metrics[EQUAL_SCORE_GROUPS] = equal[part]
        if counted_series is None:
            trajectory, zeros = logged_trajectory(roles, own, metrics)
            masked_steps += zeros
        else:
            trajectory = counted_series[at]
        run = scored_run(trajectory, roles, own, options)
        result[key] = Series(rows[part] % width, run, metrics, int(first_line[at]))
    note_masked(tally, masked_steps)
    return result


def _placed(
    tally: Tally, timeline: Timeline, options: ReadOptions
) -> tuple[list[SeriesKey], Ints, Ints]:
    """The series; and each record's series, or -1 for none, and its position on the timeline."""
    keys: dict[SeriesKey, int] = {}
    by_place = _series_keys(tally, timeline, options)
    numbers = [-1 if key is None else keys.setdefault(key, len(keys)) for key in by_place]
    positions = [timeline.position.get(place.time, -1) for place in tally.places]
    limits.check(
        len(keys), limits.TRIALS + limits.RUNS, "runs and trials", "Narrow it with --where."
    )
    series_of, position = np.array([numbers, positions])[:, tally.place]
    in_order = np.all(np.diff(series_of * len(timeline.labels) + position) > 0)
    if tally.roles.is_long or (in_order and series_of[0] >= 0):
        return list(keys), series_of, position

    numbered = timeline.kind == "number"
    moments = [timeline.moment.get(place.time, 0) for place in tally.places]
    if not numbered:
        instants: dict[object, int] = {}
        moments = [instants.setdefault(moment, len(instants)) for moment in moments]
    branch = settle_repeats(
        tally, series_of, np.array(moments, float)[tally.place], numbered=numbered
    )
    live = list(keys)
    for record in np.flatnonzero(branch).tolist():
        key = live[series_of[record]]
        history = SeriesKey(key.run, ABANDONED, "", str(branch[record]))
        series_of[record] = keys.setdefault(history, len(keys)) if key.branch == MAIN else -1
    return list(keys), series_of, position


def _counted(
    tally: Tally, row_of: Ints, edges: list[int], states: Mapping[str, int], sampled: bool
) -> list[Trajectory]:
    """Each series' trajectory. Its rows run from one of the `edges` to the next."""
    renumbered = np.array([states.get(name, 0) for name in tally.states], dtype=np.int64)
    tally.keep_cells(tally.weight > 0)
    cells, weights = sum_cells(row_of[tally.record] << 32 | renumbered[tally.state], tally.weight)
    cell_edges = np.searchsorted(cells >> 32, edges).tolist()
    found = []
    for at, (start, end) in enumerate(pairwise(edges)):
        part = slice(cell_edges[at], cell_edges[at + 1])
        step, state = (cells[part] >> 32) - start, cells[part] & 0xFFFFFFFF
        table = CountTable(step, state, weights[part], end - start, len(states))
        found.append(Trajectory.from_counts(table, sampled=sampled))
    return found


def _series_keys(tally: Tally, timeline: Timeline, options: ReadOptions) -> list[SeriesKey | None]:
    """Each place's series; None for a trial's copy of its own branch step."""
    lines = np.zeros(len(tally.places), np.int64)
    lines[tally.place[::-1]] = tally.line[::-1]
    main_marks: dict[str, tuple[str, str]] = {}
    mains: dict[tuple[str, ...], SeriesKey] = {}
    keys: list[SeriesKey | None] = []
    copies = set()
    branches: dict[SeriesKey, dict[object, str]] = {}
    for place, line in zip(tally.places, lines.tolist(), strict=True):
        if place.time not in timeline.position:
            keys.append(None)
        elif main := mains.get(place[:-1]):
            keys.append(main)
        elif is_missing(place.branch):
            marks = place.trial, place.intervention
            if main_marks.setdefault(place.run, marks) != marks and not all(map(is_missing, marks)):
                raise InputError(
                    f"Line {line} belongs to a trial but has no branch_step. Fill in trial, "
                    "branch_step and intervention on a trial's rows, and none on the main run's."
                )
            mains[place[:-1]] = SeriesKey(place.run, MAIN, "", "")
            keys.append(mains[place[:-1]])
        else:
            key = _trial_key(place, line, timeline)
            branches.setdefault(key, {})[timeline.moment[place.branch]] = place.branch
            if timeline.position[place.time] == key.branch:
                copies.add(key)
            keys.append(None if timeline.position[place.time] == key.branch else key)
    if options.every:
        _refuse_lost_trials(branches, set(keys))
        if copies:
            tally.notes.append(
                f"In {counted(len(copies), 'trial')}, --every put the first steps in one group "
                "with the branch step; only the groups after it were used."
            )
    elif copies:
        tally.notes.append(
            f"{counted(len(copies), 'trial')} repeated the branch step itself; only the steps "
            "after it were used."
        )
    return keys


def _refuse_lost_trials(
    branches: dict[SeriesKey, dict[object, str]], kept: set[SeriesKey | None]
) -> None:
    """`branches` has the branch steps that grouping has brought under each key."""
    for key, steps in branches.items():
        if len(steps) > 1:
            fault = f"join the trials that branch at {listing(steps.values(), 3)}"
        elif key not in kept:
            fault = f"leave trial {quote(key.trial)} no step after its branch step"
        else:
            continue
        raise InputError(f"--every would {fault}. Group fewer steps, or drop --every.")


def _trial_key(place: Place, line: int, timeline: Timeline) -> SeriesKey:
    if not place.trial:
        raise InputError(
            f"Line {line} has a branch_step but no trial id, and trials must not be pooled. "
            'Number them in a "trial" column.'
        )
    if place.branch not in timeline.position:
        raise unknown_branch(place.branch, line)
    branch = timeline.position[place.branch]
    if timeline.position[place.time] < branch:
        raise InputError(
            f"Line {line}: trial {quote(place.trial)} has step {quote(place.time)}, before its "
            f"branch step {quote(place.branch)}. A trial's steps go on from the branch step: "
            "correct one or the other."
        )
    return SeriesKey(place.run, branch, intervention_name(place.intervention), place.trial)


def unknown_branch(branch: object, line: int) -> InputError:
    return InputError(
        f"Line {line}: trials branch at step {quote(branch)}, but the main run has no "
        "observations at that step. Correct the branch step, or add that step to the run."
    )
