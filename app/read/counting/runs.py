"""A file's series as runs: each with its trials and its name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.timeline import Label, Timeline, natural_key
from collapsescope.app.read.dataset import UNNAMED_RUN, Branch, LabelledRun
from collapsescope.app.read.tables.answers import VERSIONS
from collapsescope.app.read.tables.reshape import ASSUMED_ENTROPY
from collapsescope.core.collapse import Outcome, Trial
from collapsescope.core.series import Floats

from .pooling import poolings
from .series import (
    ABANDONED,
    MAIN,
    SEQUENTIAL,
    Series,
    SeriesKey,
    intervention_name,
    unknown_branch,
)
from .tally import Tally

LONGEST_SETTING = 60


class Counts(NamedTuple):
    """One row of outcomes."""

    trials: int
    recovered: int
    line: int


Entry = Series | Counts


def read_outcomes(tally: Tally, timeline: Timeline) -> dict[SeriesKey, Counts]:
    """A row's line stands in for a trial's id."""
    outcomes = {}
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


class RunFile:
    """A main file's `runs`, by their names in it: empty where it has no run column.

    `entries` are its series, and the trials and outcomes that batches have added.
    """

    def __init__(
        self,
        number: int,
        tally: Tally,
        timeline: Timeline,
        series: Mapping[SeriesKey, Series],
        states: Mapping[str, int],
    ) -> None:
        self.source, self._timeline = tally.source, timeline
        self.entries: dict[SeriesKey, Entry] = dict(series)
        self._mains = {key.run: found for key, found in series.items() if key.branch == MAIN}
        if not self._mains:
            raise InputError(
                "Every row belongs to a trial. Add the main run's rows, with trial and branch_step "
                "left empty, or pass this file as --trials."
            )
        advice = "Keep fewer with --where, or check --run."
        limits.check(len(self._mains), limits.RUNS, "runs", advice)
        clock, pooled = tally.roles.time, poolings(tally, timeline, self._mains, states)
        self.runs = {
            name: LabelledRun(
                name=name,
                run=self._mains[name].run,
                time_name=tally.roles.name(clock[0]) if len(clock) == 1 else "",
                time_kind=timeline.kind,
                steps=self._labels(self._mains[name]),
                axis=timeline.axis[self._mains[name].positions],
                metrics=self._mains[name].metrics,
                file=number,
                pooling=pooled[name],
                entropy_assumed=ASSUMED_ENTROPY in tally.table.notes,
            )
            for name in sorted(self._mains, key=natural_key)
        }
        if self.source.kind == VERSIONS:
            self.runs = {name: self._named_after_files(run) for name, run in self.runs.items()}
        self.attach_branches()

    def attach_branches(self) -> None:
        """Give each run the trials, outcomes and abandoned steps among the entries."""
        branches = defaultdict[str, dict[SeriesKey, Entry]](dict)
        for key in sorted(
            (key for key in self.entries if key.branch != MAIN),
            key=lambda key: (key.branch, key.intervention, natural_key(key.trial)),
        ):
            entry = self.entries[key]
            if (
                isinstance(entry, Counts)
                or key.branch == ABANDONED
                or len(entry.run.trajectory.measured)
            ):
                branches[self._owner(key.run, entry.line)][key] = entry
        for name, own in branches.items():
            self.runs[name] = self._with_branches(name, own)

    def _owner(self, run: str, line: int) -> str:
        if len(self.runs) == 1 and (not run or "" in self.runs):
            return next(iter(self.runs))
        if run not in self.runs:
            raise unknown_run(run, self._mains, line)
        return run

    def _with_branches(self, name: str, branches: Mapping[SeriesKey, Entry]) -> LabelledRun:
        source, axis = self.runs[name], self._timeline.axis
        measured = source.run.trajectory.measured
        positions = self._mains[name].positions[measured]
        step_at = dict(zip(positions.tolist(), measured.tolist(), strict=True))
        trials, trial_steps, abandoned = [], [], []
        trial_axes: dict[tuple[int, str], Floats] = {}
        outcomes = defaultdict[tuple[int, str], list[Counts]](list)
        for key, entry in branches.items():
            if key.branch == ABANDONED and isinstance(entry, Series):
                steps, trajectory = self._labels(entry), entry.run.trajectory
                abandoned.append(Branch(steps, axis[entry.positions], trajectory))
                continue
            if key.branch not in step_at:
                raise unknown_branch(self._timeline.labels[key.branch], entry.line)
            arm = step_at[key.branch], key.intervention
            if isinstance(entry, Counts):
                outcomes[arm].append(entry)
                continue
            trajectory = entry.run.trajectory
            trials.append(Trial(*arm, trajectory, key.trial.startswith(SEQUENTIAL)))
            trial_steps.append(self._labels(entry))
            places = axis[entry.positions[trajectory.measured]]
            trial_axes[arm] = max(trial_axes.get(arm, places), places, key=len)
        summed = []
        for arm, rows in outcomes.items():
            if arm in trial_axes:
                raise InputError(
                    f"Line {rows[0].line}: {quote(arm[1])} has both trial rows and an outcome at "
                    "this step. Keep one of the two."
                )
            # Rows for one intervention at one step are batches, and add up.
            run, recovered = sum(row.trials for row in rows), sum(row.recovered for row in rows)
            summed.append(Outcome(*arm, run, recovered))
        return replace(
            source,
            run=replace(source.run, trials=trials, outcomes=summed),
            trial_steps=trial_steps,
            trial_axes=trial_axes,
            abandoned=tuple(abandoned),
        )

    def _labels(self, series: Series) -> list[Label]:
        return list(map(self._timeline.labels.__getitem__, series.positions.tolist()))

    def _named_after_files(self, run: LabelledRun) -> LabelledRun:
        """Versions were numbered so that no name is taken for a date, or sorted."""
        steps: list[Label] = [self.source.parts[int(step)].stem for step in run.steps]
        finished = replace(run.run, finished=True)
        return replace(run, run=finished, steps=steps, time_name="version", time_kind="name")


def unknown_run(run: str, runs: Iterable[str], line: int) -> InputError:
    whose = f"belong to the run {quote(run)}" if run else "name no run"
    return InputError(
        f"Line {line}: the trials {whose}, but the runs are {listing(runs)}. Give each trial its "
        "run in a run column."
    )


def shown_names(tallies: list[Tally], runs: list[list[str]]) -> list[str]:
    """They are told apart by their files' names, then by a setting, and then by a number."""
    seen: Counter[str] = Counter()
    shown: dict[str, None] = {}
    for tally, stem, own in zip(tallies, _stems(tallies), runs, strict=True):
        for run in own:
            name = run or (UNNAMED_RUN if len(own) == 1 else "(blank)")
            if (len(tallies) > 1 or tally.source.run) and (not run or name in seen):
                name = f"{stem}/{run}" if run else stem
            seen[name] += 1
            distinct = name if seen[name] == 1 else f"{name} ({seen[name]})"
            while distinct in shown:
                distinct += "'"
            shown[distinct] = None
    return list(shown)


def _stems(tallies: list[Tally]) -> list[str]:
    """A browser sends no folders, so every upload may be a progress.csv."""
    stems = [tally.source.stem for tally in tallies]
    namesakes = defaultdict(list)
    for at, stem in enumerate(stems):
        namesakes[stem].append(at)
    for stem, places in namesakes.items():
        if len(places) > 1:
            for at, told in zip(places, _differences([tallies[at] for at in places]), strict=True):
                stems[at] = f"{stem} {told}".rstrip()
    return stems


def _differences(tallies: list[Tally]) -> list[str]:
    """By the unused column that holds one number in each file, and tells most of them apart.

    A run's name is shown everywhere, and text that was not used may be anything.
    """
    settings = [
        {
            column.name: column.distinct[0]
            for column in tally.roles.columns.leading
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
