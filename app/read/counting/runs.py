"""A file's series as runs: each with its trials, its segments and its name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Label, Timeline, natural_key
from collapsescope.app.read.dataset import UNNAMED_RUN, Branch, LabelledRun, Pooling, Segment
from collapsescope.app.read.guessing.roles import MOST_SEGMENTS, pooled_columns
from collapsescope.app.read.source import Source
from collapsescope.core.collapse import Outcome, Trial
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Floats, Ints

from .series import (
    ABANDONED,
    MAIN,
    SEQUENTIAL,
    Series,
    SeriesKey,
    intervention_name,
    unknown_branch,
)
from .sums import sum_cells
from .tally import Tally

LONGEST_SETTING = 60
# A column that has two values at under this share of the steps names periods, as "old policy" and
# "new policy" do.
MIN_MIXED_SHARE = 0.25


class Counts(NamedTuple):
    """One row of outcomes."""

    trials: int
    recovered: int
    line: int


Outcomes = dict[SeriesKey, Counts]
Counted = tuple[Source, Tally]


def read_outcomes(tally: Tally, timeline: Timeline) -> Outcomes:
    """A row's line stands in for a trial's id."""
    outcomes: Outcomes = {}
    for record in np.flatnonzero(tally.has_data).tolist():
        place, line = tally.places[tally.place[record]], int(tally.line[record])
        trials, recovered = tally.values("trials")[record], tally.values("recovered")[record]
        if not (trials >= 1 and recovered <= trials < 1e9 and trials % 1 == recovered % 1 == 0):
            raise InputError(
                f"Line {line}: {recovered:g} recovered of {trials:g} trials is not possible. Both "
                "must be whole numbers, with at least one trial and no more recovered than run."
            )
        name = intervention_name(place.intervention)
        key = SeriesKey(place.run, timeline.position[place.time], name, str(line))
        outcomes[key] = Counts(int(trials), int(recovered), line)
    return outcomes


def build_runs(
    series: Mapping[SeriesKey, Series], outcomes: Outcomes, timeline: Timeline, time_name: str
) -> list[LabelledRun]:
    """A run's name is empty where the file has no run column."""
    mains = {key.run: found for key, found in series.items() if key.branch == MAIN}
    if not mains:
        raise InputError(
            "Every row belongs to a trial. Add the main run's rows, with trial and branch_step "
            "left empty, or pass this file as --trials."
        )
    limits.check(len(mains), limits.RUNS, "runs", "Keep fewer with --where, or check --run.")
    builders = {name: _RunBuilder(main, timeline) for name, main in mains.items()}

    def builder_of(run: str, line: int) -> _RunBuilder:
        if len(builders) == 1 and (not run or "" in builders):
            return next(iter(builders.values()))
        if run not in builders:
            raise unknown_run(run, builders, line)
        return builders[run]

    for key in sorted(
        series, key=lambda key: (key.branch, key.intervention, natural_key(key.trial))
    ):
        found = series[key]
        if key.branch == ABANDONED:
            builders[key.run].add_abandoned(found)
        elif key.branch != MAIN and len(found.run.trajectory.measured):
            builder_of(key.run, found.line).add_trial(key, found)
    for key, counts in sorted(outcomes.items()):
        builder_of(key.run, counts.line).add_outcome(key, counts)
    return [builders[name].built(name, time_name) for name in sorted(builders, key=natural_key)]


def unknown_run(run: str, runs: Iterable[str], line: int) -> InputError:
    whose = f"belong to the run {quote(run)}" if run else "name no run"
    return InputError(
        f"Line {line}: the trials {whose}, but the runs are {listing(runs)}. Give each trial its "
        "run in a run column."
    )


class _RunBuilder:
    """Gathers what branches from one main series."""

    def __init__(self, main: Series, timeline: Timeline) -> None:
        self._main, self._timeline = main, timeline
        self._trials: list[Trial] = []
        self._trial_steps: list[list[Label]] = []
        self._trial_axes: dict[tuple[int, str], Floats] = {}
        self._outcomes: dict[tuple[int, str], Outcome] = {}
        self._abandoned: list[Branch] = []

    def add_abandoned(self, series: Series) -> None:
        axis = self._timeline.axis[series.positions]
        self._abandoned.append(Branch(self._labels(series), axis, series.run.trajectory))

    def add_trial(self, key: SeriesKey, series: Series) -> None:
        step, trajectory = self._branch_step(key, series.line), series.run.trajectory
        self._trials.append(
            Trial(step, key.intervention, trajectory, key.trial.startswith(SEQUENTIAL))
        )
        self._trial_steps.append(self._labels(series))
        axis = self._timeline.axis[series.positions[trajectory.measured]]
        if len(axis) > len(self._trial_axes.get((step, key.intervention), ())):
            self._trial_axes[step, key.intervention] = axis

    def add_outcome(self, key: SeriesKey, counts: Counts) -> None:
        """Rows for one intervention at one step are batches, and add up."""
        trials, recovered, line = counts
        step = self._branch_step(key, line)
        if (step, key.intervention) in self._trial_axes:
            raise InputError(
                f"Line {line}: {quote(key.intervention)} has both trial rows and an outcome at "
                "this step. Keep one of the two."
            )
        if before := self._outcomes.get((step, key.intervention)):
            trials, recovered = trials + before.trials, recovered + before.recovered
        self._outcomes[step, key.intervention] = Outcome(step, key.intervention, trials, recovered)

    def built(self, name: str, time_name: str) -> LabelledRun:
        main = self._main
        return LabelledRun(
            name=name,
            run=replace(main.run, trials=self._trials, outcomes=list(self._outcomes.values())),
            time_name=time_name,
            time_kind=self._timeline.kind,
            steps=self._labels(main),
            axis=self._timeline.axis[main.positions],
            trial_steps=self._trial_steps,
            trial_axes=self._trial_axes,
            metrics=main.metrics,
            abandoned=tuple(self._abandoned),
        )

    def _labels(self, series: Series) -> list[Label]:
        return [self._timeline.labels[at] for at in series.positions.tolist()]

    @cached_property
    def _measured_steps(self) -> dict[int, int]:
        """By their position on the timeline."""
        steps = self._main.run.trajectory.measured
        return dict(zip(self._main.positions[steps].tolist(), steps.tolist(), strict=True))

    def _branch_step(self, key: SeriesKey, line: int) -> int:
        if key.branch not in self._measured_steps:
            raise unknown_branch(self._timeline.labels[key.branch], line)
        return self._measured_steps[key.branch]


def poolings(
    tally: Tally, timeline: Timeline, series: Mapping[SeriesKey, Series], states: Mapping[str, int]
) -> dict[str, Pooling]:
    """What each run's steps mix, with a count table for each segment, and its users' variety."""
    mains = {key.run: found for key, found in series.items() if key.branch == MAIN}
    positions = {name: main.positions for name, main in mains.items()}
    pooled = _segmented(tally, timeline, positions, states)
    if tally.users is None:
        return pooled
    users = tally.users.by_run(*_located(tally, timeline, positions), _renumbered(tally, states))
    for at, (name, main) in enumerate(mains.items()):
        # Amounts do not say how many items a user saw.
        if users.get(at) and main.run.trajectory.samples is not None:
            pooled[name] = replace(pooled[name], users=users[at])
        elif tally.roles.layout == "counts":
            unscanned = (*pooled[name].unscanned, tally.roles.column("user").title)
            pooled[name] = replace(pooled[name], unscanned=unscanned)
    return pooled


def _renumbered(tally: Tally, states: Mapping[str, int]) -> Ints:
    """States that were left out of the whole, such as a total, are -1."""
    renumbered = np.array([states.get(name, -1) for name in tally.states])
    renumbered[np.bincount(tally.state, minlength=len(renumbered)) == 0] = -1
    return renumbered


def _segmented(
    tally: Tally, timeline: Timeline, mains: Mapping[str, Ints], states: Mapping[str, int]
) -> dict[str, Pooling]:
    roles, counter = tally.roles, tally.segments
    if counter is None:
        return dict.fromkeys(mains, Pooling())
    # An engine that could not count by a column leaves it blank.
    scanned = {at: cells for at, cells in counter.finished().items() if any(counter.values[at])}
    if roles.layout == "counts":
        pooled, summed = tally.summed_over or [], tally.summed_over is not None
    else:
        passed_over = [
            column.at for column in pooled_columns(roles) if column.at not in counter.values
        ]
        pooled, summed = list(map(roles.name, [*passed_over, *counter.values])), None
    unscanned = tuple(title for title in pooled if title not in map(roles.name, scanned))
    if not scanned:
        return dict.fromkeys(mains, Pooling((), unscanned, summed))

    run, step = _located(tally, timeline, mains)
    renumbered = _renumbered(tally, states)
    run_names, segments = list(mains), defaultdict[str, list[Segment]](list)
    mixed = dict.fromkeys(mains, summed)
    for at, (keys, weights) in scanned.items():
        values = list(counter.values[at])
        place, value = np.divmod(keys >> 32, MOST_SEGMENTS)
        state = renumbered[keys & 0xFFFFFFFF]
        named = np.array([not is_missing(cell) or cell == "NA" for cell in values])
        kept = (run[place] >= 0) & (state >= 0) & (weights > 0) & named[value]
        group, own = (
            (run[place] * MOST_SEGMENTS + value)[kept],
            step[place[kept]] << 32 | state[kept],
        )
        tables = defaultdict(list)
        for number, cells, sums in _grouped(group, own, weights[kept]):
            name = run_names[number // MOST_SEGMENTS]
            table = CountTable(cells >> 32, cells & 0xFFFFFFFF, sums, len(mains[name]), len(states))
            tables[name].append(Segment(roles.name(at), values[number % MOST_SEGMENTS], table))
        for name, found in tables.items():
            present = np.sum([segment.counts.totals > 0 for segment in found], axis=0)
            if np.sum(present > 1) >= MIN_MIXED_SHARE * np.sum(present > 0):
                segments[name] += found
                if mixed[name] is False:
                    mixed[name] = _share_a_cell(found)
    return {
        name: Pooling(tuple(segments[name]), unscanned, mixed[name], counter.stride)
        for name in mains
    }


def _share_a_cell(segments: list[Segment]) -> bool:
    """Where steps are grouped, only this tells parts of an audience from groups of states."""
    cells = np.concatenate(
        [segment.counts.step << 32 | segment.counts.state for segment in segments]
    )
    return len(np.unique(cells)) < len(cells)


def _located(tally: Tally, timeline: Timeline, mains: Mapping[str, Ints]) -> tuple[Ints, Ints]:
    """Each place's run and its step there. The run is -1 for a trial's place."""
    runs = {name: at for at, name in enumerate(mains)}
    steps = {
        name: {at: step for step, at in enumerate(own.tolist())} for name, own in mains.items()
    }
    located = [
        (runs[place.run], steps[place.run][timeline.position[place.time]])
        if is_missing(place.branch) and place.time in timeline.position
        else (-1, 0)
        for place in tally.places
    ]
    run, step = np.array(located).T
    return run, step


def _grouped(group: Ints, keys: Ints, weights: Floats) -> Iterator[tuple[int, Ints, Floats]]:
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1, append=-1))
    for start, end in pairwise(starts.tolist()):
        rows = order[start:end]
        yield int(group[rows[0]]), *sum_cells(keys[rows], weights[rows])


def shown_names(files: list[Counted], runs: list[list[LabelledRun]]) -> list[str]:
    """They are told apart by their files' names, then by a setting, and then by a number."""
    seen: Counter[str] = Counter()
    shown: dict[str, None] = {}
    for (source, _), stem, found in zip(files, _stems(files), runs, strict=True):
        for run in found:
            name = run.name or (UNNAMED_RUN if len(found) == 1 else "(blank)")
            if (len(files) > 1 or source.run) and (not run.name or name in seen):
                name = f"{stem}/{run.name}" if run.name else stem
            seen[name] += 1
            distinct = name if seen[name] == 1 else f"{name} ({seen[name]})"
            while distinct in shown:
                distinct += "'"
            shown[distinct] = None
    return list(shown)


def _stems(files: list[Counted]) -> list[str]:
    """A browser sends no folders, so every upload may be a progress.csv."""
    stems = [source.stem for source, _ in files]
    namesakes = defaultdict(list)
    for at, stem in enumerate(stems):
        namesakes[stem].append(at)
    for stem, places in namesakes.items():
        if len(places) > 1:
            for at, told in zip(places, _differences([files[at][1] for at in places]), strict=True):
                stems[at] = f"{stem} {told}".rstrip()
    return stems


def _differences(tallies: list[Tally]) -> list[str]:
    """By the unused column that holds one number in each file, and tells most of them apart.

    A run's name is shown everywhere, and text that was not used may be anything.
    """
    settings = [
        {
            column.name: column.distinct[0]
            for column in tally.roles.columns.free[:50]
            # A setting is in every row, unlike a measurement that was logged once.
            if len(column.distinct) == 1
            and column.numbers
            and all(column.cells)
            and len(column.cells) > 1
        }
        for tally in tallies
    ]
    shared = [name for name in settings[0] if all(name in own for own in settings)]
    choices = [[f"{name}={own[name]}"[:LONGEST_SETTING] for own in settings] for name in shared]
    return max([[""] * len(tallies), *choices], key=lambda told: len(set(told)))
