"""A trial as rows of a trials file, which an audit reads right with the main run's options.

The columns get their plainest names, and the values are those that were measured.
"""

import math
from collections.abc import Iterator

import numpy as np

from collapsescope.app.judged import JudgedRuns
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.counting.outputs import prompt_name
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.series import Bools, Floats

from .output import Output

Row = dict[str, str]


def trial_rows(output: Output, main: JudgedRuns) -> Iterator[Row]:
    options, trajectory = main.recipe.reading, output.run.run.trajectory
    score = trajectory.score if main.dataset.runs[0].run.trajectory.score else None
    for at, label in output.labels.items():
        shared = {"step": step_cell(label, options)}
        if score:
            shared[options.score or "score"] = _cell(score.values, score.not_a_number, at, options)
        for row in _measured(output, main, at):
            yield shared | row


def _measured(output: Output, main: JudgedRuns, at: int) -> list[Row]:
    options, dataset, trajectory = main.recipe.reading, output.dataset, output.run.run.trajectory
    if (counts := trajectory.counts) is None:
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
    return [row for state, size in cells for row in [_one(dataset, state, options)] * round(size)]


def _one(dataset: Dataset, state: int, options: ReadOptions) -> Row:
    if (outputs := dataset.outputs) is None:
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
