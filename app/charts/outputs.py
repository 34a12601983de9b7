"""Figures of raw outputs: where they lie, and what the fixed states cannot show."""

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.texts.text_states import TextStates
from collapsescope.core.series import Floats, Ints

from . import palette
from .figure import Axis, Figure, Line, Panel, Points, extremes, span
from .panels import Layers, highest_entropy, marks, short, time_axis

MAX_OUTPUTS_DRAWN = 1_000


def beside_entropy(result: JudgedRun, text: TextStates) -> Figure:
    steps, x = text.steps(result.name), result.source.axis

    def line(name: str, values: Floats, colour: str) -> Layers:
        if np.isnan(values).all():
            return []
        kept = extremes(values)
        return [Line(name, x[kept], values[kept], colour, in_legend=True)]

    entropy = line("H", result.measurement.trajectory.entropy, palette.BLUE)
    within, equal = result.source.run.within_prompt, result.source.equal_score_groups
    if within is None:
        entropy += line("H within a prompt", steps.within_prompt, palette.GREEN)
    shares = line("exact duplicates", steps.duplicates, palette.VERMILION)
    shares += line("off the map", steps.off_map, palette.PURPLE)
    if within is not None:
        shares += line("alike within a prompt", 1 - within / np.log(2), palette.GREEN)
    if equal is not None:
        shares += line("prompts with equal scores", equal, palette.ORANGE)
    panels = [
        Panel("Diversity", Axis("nats", span(0, highest_entropy(result))), entropy),
        Panel(
            "Outputs that repeat, or are unlike the baseline's",
            Axis("share", (-0.02, 1.05), "percent"),
            shares,
        ),
    ]
    description = "Entropy beside the shares of duplicate and off-map outputs"
    return Figure(description, time_axis(result.source), panels, marks(result))


def output_map(result: JudgedRun, text: TextStates, step: int) -> Figure:
    """One step's outputs, larger where they repeat, over the baseline's in grey."""
    table, fitted = text.raw[result.name]
    state, _ = text.cells(table, fitted)
    content = text.outputs.content[table.state]
    x, y = text.rule.assignment.position[content].T

    def sample(cells: Ints) -> Ints:
        shuffled = np.random.default_rng(0).permutation(cells)
        return shuffled[np.argsort(-table.weight[shuffled], kind="stable")[:MAX_OUTPUTS_DRAWN]]

    def hover(cell: int) -> str:
        excerpt = f": {short(text.outputs.texts[content[cell]], 80)}" if text.outputs.texts else ""
        return f"{table.weight[cell]:g} × [{result.states[state[cell]]}]{excerpt}"

    before = sample(np.flatnonzero(np.isin(table.step, fitted)))
    now = sample(np.flatnonzero(table.step == step))
    layers: Layers = [
        Points("baseline", x[before], y[before], palette.GREY, in_legend=True, size=3),
        Points(
            result.at(step),
            x[now],
            y[now],
            palette.BLUE,
            texts=[hover(cell) for cell in now.tolist()],
            in_legend=True,
            size=np.maximum(7, 60 * np.sqrt(table.shares[now])),
        ),
    ]
    panel = Panel("", Axis("second direction", span(y, pad=0.1)), layers)
    return Figure(
        "A flat map of the outputs", Axis("main direction of difference", span(x)), [panel]
    )
