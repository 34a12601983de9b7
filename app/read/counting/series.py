"""A tally's records, sorted into one trajectory for each run and each trial."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Timeline
from collapsescope.app.read.guessing.score_names import HELD_OUT, LENGTH, SCORE
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.signals import EQUAL_SCORE_GROUPS
from collapsescope.core.collapse import Trajectory
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.trajectory import CONTROL, Score
from collapsescope.core.series import Floats, Ints

from . import scores, units
from .cells import sum_cells
from .masked import blank_masked
from .repeats import keep_latest
from .selection import Place
from .tally import Tally

UNNAMED_INTERVENTION = "unnamed"
MAIN = -1
# A trial's id starts so if the runner chose to run it after looking at earlier ones.
SEQUENTIAL = "sequential-"


class SeriesKey(NamedTuple):
    """`branch` is a position on the timeline, or MAIN."""

    run: str
    branch: int
    intervention: str
    trial: str


@dataclass(frozen=True, eq=False)
class Series:
    """`positions` are on the timeline; `line` is where the series starts in its file."""

    positions: Ints
    trajectory: Trajectory
    logged_recovery: Floats | None
    line: int
    held_out: Score | None
    metrics: dict[str, Floats]


def intervention_name(cell: str) -> str:
    return CONTROL if cell.lower() == CONTROL else cell or UNNAMED_INTERVENTION


def split_series(
    tally: Tally, timeline: Timeline, states: Mapping[str, int], options: ReadOptions
) -> dict[SeriesKey, Series]:
    keys: dict[SeriesKey, int] = {}
    moments: dict[tuple[int, object], int] = {}
    placed = np.full((len(tally.places), 3), -1)
    for at, key in enumerate(_series_keys(tally, timeline, options)):
        time = tally.places[at].time
        if key is not None and time in timeline.position:
            series = keys.setdefault(key, len(keys))
            moment = moments.setdefault((series, timeline.moment[time]), len(moments))
            placed[at] = series, timeline.position[time], moment
    limits.check(
        len(keys), limits.TRIALS + limits.RUNS, "runs and trials", "Narrow it with --where."
    )
    series_of, position, moment_of = placed[tally.place].T
    if not tally.roles.is_long:
        keep_latest(tally, moment_of)

    # Rows are the steps of every series, one series after another.
    width = len(timeline.labels)
    rows, row_of = np.unique(
        np.where(series_of < 0, len(keys) * width, series_of * width + position),
        return_inverse=True,
    )
    edges = np.searchsorted(rows, np.arange(len(keys) + 1) * width).tolist()
    first_line = np.full(len(keys) + 1, np.iinfo(np.int64).max)
    np.minimum.at(first_line, series_of, tally.line)

    if tally.roles.layout == "metrics":
        units.convert_measures(tally, options)
        blank_masked(tally, series_of, position)
    else:
        sampled = units.is_sampled(tally, options)
        renumbered = np.array([states.get(name, 0) for name in tally.states], dtype=np.int64)
        tally.keep_cells(tally.weight > 0)
        cells, weights = sum_cells(
            row_of[tally.record] << 32 | renumbered[tally.state], tally.weight
        )
        cell_edges = np.searchsorted(cells >> 32, edges).tolist()

    means = {name: scores.means(each, row_of, len(rows)) for name, each in tally.measures.items()}
    metrics = {name: scores.means(each, row_of, len(rows)) for name, each in tally.metrics.items()}
    for role in tally.roles.beside if tally.roles.is_long else ():
        row_at = dict(zip(tally.places, row_of.tolist(), strict=True))
        means[role], equal = scores.group_means(tally.groups, role, row_at, len(rows))
        metrics.setdefault(EQUAL_SCORE_GROUPS, equal)

    result = {}
    for key, at in keys.items():
        start, end = edges[at], edges[at + 1]
        own = {name: values[start:end] for name, values in means.items()}
        if tally.roles.layout == "metrics":
            entropy, marks = scores.unmarked(own["entropy"] / _lengths(own.get(LENGTH)))
            trajectory = Trajectory.from_metrics(entropy, own.get("dominance"))
            trajectory = replace(trajectory, not_a_number=marks)
        else:
            part = slice(cell_edges[at], cell_edges[at + 1])
            step, state = (cells[part] >> 32) - start, cells[part] & 0xFFFFFFFF
            table = CountTable(step, state, weights[part], end - start, len(states))
            trajectory = Trajectory.from_counts(table, sampled=sampled)
        score, held_out, *_ = [*_scores(own, tally, options), None, None]
        result[key] = Series(
            positions=rows[start:end] % width,
            trajectory=trajectory.scored(score) if score else trajectory,
            logged_recovery=own.get("p_rec"),
            line=int(first_line[at]),
            held_out=held_out,
            metrics={
                name: values[start:end]
                for name, values in metrics.items()
                if not np.isnan(values[start:end]).all()
            },
        )
    return result


def _scores(own: dict[str, Floats], tally: Tally, options: ReadOptions) -> Iterator[Score]:
    """The training score and then the held-out one, of those that this series has."""
    for role in (SCORE, HELD_OUT):
        if role in own and np.isfinite(own[role]).any():
            values, marks = scores.unmarked(own[role])
            name = tally.roles.name(tally.roles.beside[role])
            yield Score(values, name, options.lower_is_better, marks)


def _lengths(logged: Floats | None) -> Floats | float:
    """The replies' mean length at every step, also where it is logged on others."""
    if logged is None or not len(known := np.flatnonzero(np.isfinite(logged) & (logged > 0))):
        return 1.0
    return np.asarray(np.interp(np.arange(len(logged)), known, logged[known]))


def _series_keys(tally: Tally, timeline: Timeline, options: ReadOptions) -> list[SeriesKey | None]:
    """Each place's series; None for a trial's copy of its own branch step."""
    lines = np.zeros(len(tally.places), np.int64)
    lines[tally.place[::-1]] = tally.line[::-1]
    main_marks: dict[str, tuple[str, str]] = {}
    keys: list[SeriesKey | None] = []
    copies = set()
    branches: dict[SeriesKey, dict[object, str]] = {}
    for place, line in zip(tally.places, lines.tolist(), strict=True):
        if place.time not in timeline.position:
            keys.append(None)
        elif is_missing(place.branch):
            marks = place.trial, place.intervention
            if main_marks.setdefault(place.run, marks) != marks and not all(map(is_missing, marks)):
                raise InputError(
                    f"Line {line} belongs to a trial but has no branch_step. Fill in trial, "
                    "branch_step and intervention on a trial's rows, and none on the main run's."
                )
            keys.append(SeriesKey(place.run, MAIN, "", ""))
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
