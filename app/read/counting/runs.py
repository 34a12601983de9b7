"""Joining a file's main series with their trials, from the same file or another."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.cells.dates import PERIODS
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Label, Timeline, natural_key, read_timeline
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.collapse import Outcome, Run, Trial
from collapsescope.core.series import Floats

from .series import MAIN, SEQUENTIAL, Series, SeriesKey, intervention_name, unknown_branch
from .tally import Tally


class Counts(NamedTuple):
    """One row of outcomes."""

    trials: int
    recovered: int
    line: int


Outcomes = dict[SeriesKey, Counts]


def timeline_of(tallies: Sequence[Tally], options: ReadOptions) -> Timeline:
    """One timeline for a file and its trials, so that their steps can be compared."""
    lines: dict[str, int] = {}
    optional = []
    for tally in tallies:
        records = zip(
            tally.place.tolist(), tally.line.tolist(), tally.has_data.tolist(), strict=True
        )
        for at, line, has_data in records:
            place = tally.places[at]
            if has_data:
                lines.setdefault(place.time, line)
            else:
                optional.append(place.time)
            if not is_missing(place.branch):
                optional.append(place.branch)
    unseen = [label for label in dict.fromkeys(optional) if label not in lines]
    main = tallies[0]
    words = {word for at in main.roles.time[:1] for word in names.words(main.roles.name(at))}
    timed = options.every in PERIODS and bool(words & {"time", "timestamp", "datetime"})
    timeline = read_timeline(
        lines,
        unseen,
        options,
        main.table.separator,
        dated="date" in words or timed,
        order_then=main.roles.settled.dates,
    )
    main.guesses = replace(main.guesses, dates=timeline.date_order)
    return timeline


def read_outcomes(tally: Tally, timeline: Timeline) -> Outcomes:
    """A row's line stands in for a trial's id."""
    outcomes: Outcomes = {}
    for record in np.flatnonzero(tally.has_data).tolist():
        place, line = tally.places[tally.place[record]], int(tally.line[record])
        trials, recovered = (tally.measures[name][record] for name in ("trials", "recovered"))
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
    mains = {key.run: each for key, each in series.items() if key.branch == MAIN}
    if not mains:
        raise InputError(
            "Every row belongs to a trial. Add the main run's rows, with trial and branch_step "
            "left empty, or pass this file as --trials."
        )
    limits.check(len(mains), limits.RUNS, "runs", "Keep fewer with --where, or check --run.")
    measured = {
        name: {int(main.positions[step]): int(step) for step in main.trajectory.measured}
        for name, main in mains.items()
    }

    def locate(key: SeriesKey, line: int) -> tuple[str, int]:
        name = key.run
        if len(mains) == 1 and name not in mains and (not name or "" in mains):
            name = next(iter(mains))
        if name not in mains:
            whose = f"belong to the run {quote(name)}" if name else "name no run"
            raise InputError(
                f"Line {line}: the trials {whose}, but the runs are {listing(mains)}. "
                "Give each trial its run in a run column."
            )
        if key.branch not in measured[name]:
            raise unknown_branch(timeline.labels[key.branch], line)
        return name, measured[name][key.branch]

    trials: dict[str, list[Trial]] = defaultdict(list)
    labels: dict[str, list[list[Label]]] = defaultdict(list)
    judged: dict[str, dict[tuple[int, str], Outcome]] = defaultdict(dict)
    axes: dict[str, dict[tuple[int, str], Floats]] = defaultdict(dict)
    for key in sorted(
        series, key=lambda key: (key.branch, key.intervention, natural_key(key.trial))
    ):
        trial = series[key]
        if key.branch != MAIN and len(steps := trial.trajectory.measured):
            name, branch = locate(key, trial.line)
            sequential = key.trial.startswith(SEQUENTIAL)
            trials[name].append(Trial(branch, key.intervention, trial.trajectory, sequential))
            labels[name].append([timeline.labels[at] for at in trial.positions.tolist()])
            if len(steps) > len(axes[name].get((branch, key.intervention), ())):
                axes[name][branch, key.intervention] = timeline.axis[trial.positions[steps]]
    for key, (number, recovered, line) in sorted(outcomes.items()):
        name, branch = locate(key, line)
        if (branch, key.intervention) in axes[name]:
            raise InputError(
                f"Line {line}: {quote(key.intervention)} has both trial rows and an outcome at "
                "this step. Keep one of the two."
            )
        # Rows for one intervention at one step are batches, and add up.
        if before := judged[name].get((branch, key.intervention)):
            number, recovered = number + before.trials, recovered + before.recovered
        judged[name][branch, key.intervention] = Outcome(
            branch, key.intervention, number, recovered
        )

    return [
        LabelledRun(
            name=name,
            run=Run(
                main.trajectory,
                trials[name],
                list(judged[name].values()),
                main.logged_recovery,
                held_out=main.held_out,
            ),
            time_name=time_name,
            time_kind=timeline.kind,
            steps=[timeline.labels[at] for at in main.positions.tolist()],
            axis=timeline.axis[main.positions],
            trial_steps=labels[name],
            trial_axes=axes[name],
            metrics=main.metrics,
        )
        for name, main in sorted(mains.items(), key=lambda item: natural_key(item[0]))
    ]
