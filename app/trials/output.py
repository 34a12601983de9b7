"""What a trial wrote: read as the main run was, and turned into rows of the trials file."""

import math
import os
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from collapsescope.app.errors import InputError, listing
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.counting.outputs import prompt_name
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.read.discovery.files import list_paths
from collapsescope.app.read.discovery.logs import ROUNDING, Finder
from collapsescope.app.read.frames.dataframes import from_dataframe
from collapsescope.app.read.guessing.score_names import HELD_OUT, SCORE
from collapsescope.app.read.layout import UNUSED_ROLES, Layout
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import peek, read
from collapsescope.app.read.source import Source
from collapsescope.app.wording.planner import following
from collapsescope.core.series import Bools, Floats

# The runner knows these, so a trial that logs them too has them passed over.
_LABELS = {"trial", "branch_step", "intervention", "seed"}
_NEEDED = ("time", "state", "count", "text", "entropy")
_COLUMN_OPTIONS = (*_NEEDED, "prompt", "dominance", "score")
_KINDS = {"events": "states", "counts": "states", "wide": "states", "metrics": "entropies"}


@dataclass(frozen=True, eq=False)
class Output:
    """`labels` has the step to save for each of the `run`'s positions that follows the branch."""

    dataset: Dataset
    run: LabelledRun
    labels: Mapping[int, Label]


def read_output(given: object, main: JudgedRuns, branch: int, steps: int) -> Output:
    options, [source] = main.recipe.reading, main.dataset.runs
    log = _source(given, options)
    options, guesses = _like_main(log, main)
    dataset = read([log], options, guesses=[guesses])
    kind, wanted = (
        _KINDS.get(data.readings[0].layout, data.readings[0].layout)
        for data in (dataset, main.dataset)
    )
    if kind != wanted:
        raise InputError(f"It holds {kind}, but the main run has {wanted}. Log the same in both.")
    runs = [run for run in dataset.runs if run.name == source.name] or dataset.runs
    if len(runs) > 1:
        raise InputError(f"It holds the runs {listing(other.name for other in runs)}. Write one.")
    [run] = runs
    if source.run.trajectory.has_entropy and not run.run.trajectory.has_entropy:
        raise InputError("It has no entropy, but the main run has. Log the same in both.")
    start = _first_new(run, source, branch, steps)
    if not np.any(run.run.trajectory.measured >= start):
        raise InputError("It has no measured step after the branch step.")
    return Output(dataset, run, dict(enumerate(_labels(run, source, branch, start), start)))


def _source(given: object, options: ReadOptions) -> Source:
    if isinstance(given, str | os.PathLike):
        logs = Finder(options).find(list_paths([Path(given)])).logs
        if len(logs) > 1:
            raise InputError(f"It holds the logs {listing(log.name for log in logs)}. Write one.")
        return replace(logs[0], run="")
    if isinstance(given, Sized) and not len(given):
        raise InputError("It has no steps.")
    if isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
        import pandas as pd

        # As objects, a key that a row lacks stays apart from a value that is NaN.
        names = dict.fromkeys(name for row in given for name in row)
        cells = [["" if row.get(name) is None else row[name] for name in names] for row in given]
        frame = pd.DataFrame(cells, columns=list(names), dtype=object)
        given = frame.where(frame.notna(), "nan")
    elif not hasattr(given, "columns"):
        raise InputError(
            f"It is a {type(given).__name__}. Return a DataFrame, a list of dicts, or a path."
        )
    return replace(from_dataframe(given, "trial", options), name="Its table")


def _like_main(log: Source, main: JudgedRuns) -> tuple[ReadOptions, Layout]:
    """A few steps of a collapsed system are too little to guess from, so the main file decides."""
    options, guesses = main.recipe.reading, main.dataset.guesses[0]
    header = set(peek(log, replace(options, sheet=None)).header)
    measured = {name for name, role in main.dataset.readings[0].columns if role in _NEEDED}
    passed = (header & _LABELS) - measured
    header -= passed
    runs = guesses.columns.get("run", ())
    absent = [name for name in _COLUMN_OPTIONS if getattr(options, name) not in (*header, "none")]
    options = replace(
        main.recipe.changed(**dict.fromkeys([*absent, "sheet"])).reading,
        run=tuple(column for column in options.runs if column in header),
        where=tuple(rule for rule in options.where if rule[0] in header.difference(runs)),
        exclude=(*passed, *header.intersection(options.exclude)),
    )
    columns = {
        role: names
        for role, names in guesses.columns.items()
        if role in UNUSED_ROLES or header >= set(names)
    }
    if SCORE not in columns:
        columns.pop(HELD_OUT, None)
    if any(role in guesses.columns and role not in columns for role in _NEEDED):
        # Its names are its own, but an entropy under the main file's name means the same.
        same = "entropy" in columns
        return options, Layout(
            values=guesses.values,
            entropy_unit=guesses.entropy_unit if same else None,
            negated=guesses.negated if same else None,
        )
    return options, replace(
        guesses, columns=columns, encoding=None, separator=None, title_rows=None, shape=None
    )


def _first_new(run: LabelledRun, main: LabelledRun, branch: int, steps: int) -> int:
    """A trainer that resumes may log the run's past again, or measure the branch step first."""
    own, labels = run.run.trajectory, main.steps[: branch + 1]
    past = dict(zip(labels, main.run.trajectory.judged_values.tolist(), strict=False))
    before = [past.get(run.steps[at], np.nan) for at in own.measured]
    alike = np.isclose(own.judged_values[own.measured], before, ROUNDING, ROUNDING)
    repeated = own.measured[np.logical_and.accumulate(alike)]
    if len(repeated) > 1 and run.steps[repeated[-1]] == labels[-1]:
        return int(repeated[-1]) + 1
    spare = len(own.measured) - steps
    if spare <= 0:
        return 0
    if len(repeated):
        # It resumed from an earlier checkpoint, and a control may go on just as the run did.
        return int(repeated[:spare][-1]) + 1
    return int(run.steps[0] == labels[-1])


def _labels(run: LabelledRun, main: LabelledRun, branch: int, start: int) -> list[Label]:
    """A trial's own, if they go on from the branch step and, as dates, are as coarse."""
    axis, origin = run.axis[start:], float(main.axis[branch])
    alike = main.time_kind != "date" or len(str(run.steps[start])) == len(str(main.steps[branch]))
    if run.time_kind == main.time_kind != "name" and alike and axis[0] > origin:
        return run.steps[start:]
    if run.time_kind == main.time_kind == "number" and len(axis) > 1:
        moved = (axis - axis[0] + np.median(np.diff(axis)) + origin).round(9).tolist()
        return [int(step) if step % 1 == 0 else step for step in moved]
    return following(main, branch, len(axis))


Row = dict[str, str]


def trial_rows(output: Output, main: JudgedRuns) -> Iterator[Row]:
    """Under the plainest column names, so that an audit reads them with the main run's options."""
    options, trajectory = main.recipe.reading, output.run.run.trajectory
    score = trajectory.score if main.dataset.runs[0].run.trajectory.score else None
    for at, label in output.labels.items():
        shared = {"step": step_cell(label, options)}
        if score:
            shared[options.score or "score"] = _cell(score.values, score.not_a_number, at, options)
        for row in _diversity_rows(output, main, at):
            yield shared | row


def _diversity_rows(output: Output, main: JudgedRuns, at: int) -> list[Row]:
    options, dataset, trajectory = main.recipe.reading, output.dataset, output.run.run.trajectory
    counts = trajectory.counts
    if not main.dataset.runs[0].run.trajectory.has_entropy:
        return [{}]
    if counts is None:
        entropy = trajectory.entropy / (math.log(2) if options.entropy_unit == "bits" else 1)
        row = {"entropy": _cell(entropy, trajectory.not_a_number, at, options)}
        if trajectory.dominance is not None:
            row["dominance"] = _cell(trajectory.dominance, None, at, options)
        return [row]
    own = counts.step == at
    cells = list(zip(counts.state[own].tolist(), counts.weight[own].tolist(), strict=True))
    if options.layout == "wide":
        states = dict.fromkeys(main.dataset.states, "0" if cells else "")
        states |= {dataset.states[state]: _number(size, options) for state, size in cells}
        return [{inert(state): size for state, size in states.items()}]
    if dataset.outputs is None and options.layout != "events":
        # Whole numbers that are called amounts are not taken for a sample.
        name = "amount" if main.dataset.runs[0].run.trajectory.samples is None else "count"
        return [
            {"state": inert(dataset.states[state]), name: _number(size, options)}
            for state, size in cells
        ]
    return [
        row
        for state, size in cells
        for row in [_observation(dataset, state, options)] * round(size)
    ]


def _observation(dataset: Dataset, state: int, options: ReadOptions) -> Row:
    outputs = dataset.outputs
    if outputs is None:
        return {"state": inert(dataset.states[state])}
    row, content = {}, outputs.content[state]
    if prompt := prompt_name(dataset.states[state]):
        row[options.prompt or "prompt"] = inert(prompt, " ")
    if outputs.texts:
        row["text"] = inert(outputs.texts[content], " ")
    if outputs.vectors is not None:
        row["embedding"] = f"[{', '.join(map(str, outputs.vectors[content]))}]"
    return row


def _cell(values: Floats, not_a_number: Bools | None, at: int, options: ReadOptions) -> str:
    if not_a_number is not None and not_a_number[at]:
        return "nan"
    return "" if np.isnan(values[at]) else _number(float(values[at]), options)


def inert(text: str, guard: str = "'") -> str:
    """Lest a spreadsheet run it. Reading takes an apostrophe off names, a space off texts."""
    return guard + text if text.startswith(("=", "+", "-", "@")) else text


def step_cell(label: Label, options: ReadOptions) -> str:
    return label if isinstance(label, str) else _number(label, options)


def _number(value: float, options: ReadOptions) -> str:
    text = str(int(value)) if value % 1 == 0 else repr(value)
    return text.replace(".", ",") if options.decimal == "comma" else text
