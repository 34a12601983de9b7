"""One run's other figures: its phase space, states and outputs, and how it depends on limits."""

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.trainers.signals import EQUAL_SCORE_GROUPS
from collapsescope.app.texts.text_states import TextStates
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.sensitivity import LimitMap
from collapsescope.app.wording.sliders import Slider
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats, Ints
from collapsescope.core.studies.explanations import StateChanges

from . import palette
from .figure import (
    Axis,
    Figure,
    Grid,
    Layer,
    Line,
    Panel,
    Points,
    Region,
    Rule,
    extremes,
    short,
    span,
    tag_inside,
    thinned,
)
from .observables import highest_entropy
from .timeline import time_axis, verdict_marks

MAX_STATES_DRAWN = 8
MAX_OUTPUTS_DRAWN = 1_000


def phase_space(result: JudgedRun) -> Figure | None:
    """Dominance against entropy, with the paper's three regimes. None without dominance."""
    signal = result.measurement.signal
    judgement = result.judgement
    judged = result.measurement.judged
    if signal.dominance is None or judgement.d_max is None:
        return None
    kept = np.union1d(extremes(signal.entropy, 1000), extremes(signal.dominance, 1000))
    entropy, dominance, steps = signal.entropy[kept], signal.dominance[kept], judged[kept]
    layers: list[Layer] = [Line("path", entropy, dominance, palette.GREY, "faint")]
    for verdict in map(Verdict, np.unique(judgement.verdicts[steps]).tolist()):
        own = judgement.verdicts[steps] == verdict
        look = palette.VERDICTS[verdict], wording.SHAPES[verdict]
        texts = [result.at(step) for step in steps[own]]
        x, y = entropy[own], dominance[own]
        layers.append(Points(str(verdict), x, y, *look, texts=texts, in_legend=True))
    tested = np.isin(judged, list(result.measurement.run.branch_steps))
    if tested.any():
        x, y = signal.entropy[tested], signal.dominance[tested]
        layers.append(Points("trials branch", x, y, palette.GREY, "○", in_legend=True, size=17))
    h_min, d_max = judgement.h_min, judgement.d_max
    regions = [
        Region(h_min, None, None, d_max, "Adaptive: neither condition", palette.GREEN),
        Region(None, h_min, None, d_max, "Metastable: low diversity", palette.ORANGE),
        Region(h_min, None, d_max, None, "Metastable: one state dominates", palette.ORANGE),
        Region(None, h_min, d_max, None, "Contracted: collapsed if fixes fail", palette.VERMILION),
    ]
    y_axis = Axis("share of the commonest state (D)", (0, 1.08), "percent")
    x_axis = Axis("diversity (H, nats)", span(0, highest_entropy(result), h_min))
    description = "The run's path through entropy and dominance"
    return Figure(description, x_axis, [Panel("", y_axis, layers, regions=regions)])


def shares(result: JudgedRun, changes: StateChanges) -> Figure:
    """The last step's commonest state at the bottom, then those that were ever large."""
    counts = result.measurement.trajectory.counts
    assert counts is not None
    peak = np.zeros(counts.n_states)
    np.maximum.at(peak, counts.state, counts.shares)
    peak[changes.after.argmax()] = np.inf
    drawn = np.argsort(-peak, kind="stable")[: min(MAX_STATES_DRAWN, np.count_nonzero(peak))]
    measured = result.measurement.trajectory.measured
    table = counts.columns(drawn)[measured]
    kept = np.unique(np.concatenate([extremes(column, 400) for column in table.T]))
    x, lost = result.source.axis[measured[kept]], set(changes.lost.tolist())

    layers: list[Layer] = []
    for place, state in enumerate(drawn.tolist()):
        name = short(result.states[state])
        if state == changes.took_over:
            name += " (took over)"
        elif state in lost:
            name += " (lost)"
        layers.append(
            Line(name, x, table[kept, place], palette.series(place), "stacked", in_legend=True)
        )
    others = np.count_nonzero(peak) - len(drawn)
    if others:
        rest = 1 - table[kept].sum(axis=1)
        layers.append(Line(f"{others:,} more", x, rest, palette.GREY, "stacked", in_legend=True))
    panel = Panel("", Axis("share", (0, 1), "percent"), layers)
    return Figure(
        "Each state's share over time", time_axis(result.source), [panel], verdict_marks(result)
    )


def repeats(result: JudgedRun, text: TextStates) -> Figure:
    """What the entropy of the states does not show."""
    steps, within = text.steps(result.name), result.source.run.within_prompt
    series = {
        "exact duplicates": steps.duplicates,
        "off the map": steps.off_map,
        "alike within a prompt": None if within is None else 1 - within / np.log(2),
        "prompts with equal scores": result.source.metrics.get(EQUAL_SCORE_GROUPS),
    }
    colours = palette.VERMILION, palette.PURPLE, palette.GREEN, palette.ORANGE
    lines = [
        thinned(name, result.source.axis, values, colour, in_legend=True)
        for (name, values), colour in zip(series.items(), colours, strict=True)
        if values is not None and not np.isnan(values).all()
    ]
    title = "Outputs that repeat, or are unlike the baseline's"
    panel = Panel(title, Axis("share", (-0.02, 1.05), "percent"), lines)
    return Figure(title, time_axis(result.source), [panel], verdict_marks(result))


def output_map(result: JudgedRun, text: TextStates, step: int) -> Figure:
    """One step's outputs, larger where they repeat, over the baseline's in grey."""
    table, fitted = text.raw[result.name]
    state = text.states_in(table)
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
    texts = [hover(cell) for cell in now.tolist()]
    size = np.maximum(7, 60 * np.sqrt(table.shares[now]))
    layers = [
        Points("baseline", x[before], y[before], palette.GREY, in_legend=True, size=3),
        Points(
            result.at(step), x[now], y[now], palette.BLUE, texts=texts, in_legend=True, size=size
        ),
    ]
    panel = Panel("", Axis("second direction", span(y, pad=0.1)), layers)
    across = Axis("main direction of difference", span(x))
    return Figure("A flat map of the outputs", across, [panel])


_AXES = {
    "h_min": "H_min (nats)",
    "d_max": "D_max",
    "warn_loss": "loss of variety that warns",
    "max_loss": "loss of variety that is too much",
}


def verdict_map(result: JudgedRun, found: LimitMap) -> Figure:
    """The stronger a cell's colour, the earlier the step from which its verdict holds."""
    judged = result.measurement.judged
    across, up = found.across, found.up
    lateness = np.searchsorted(judged, found.since) / len(judged)
    strongest = np.where(found.verdicts <= Verdict.WARNING, 0.4, 1.1)
    strength = (strongest * (1 - lateness / 2)).clip(0, 1).round(2)
    colours, texts = [], []
    for codes, steps in zip(found.verdicts.tolist(), found.since.tolist(), strict=True):
        cells = list(zip(map(Verdict, codes), steps, strict=True))
        colours.append([palette.VERDICTS[verdict] for verdict, _ in cells])
        texts.append([f"{verdict!s} from {result.at(step)}" for verdict, step in cells])
    grid = Grid(found.x, found.y, colours, strength, texts)

    def point(name: str, x: float, y: float, shape: str, size: int) -> Points:
        return Points(
            name, np.array([x]), np.array([y]), palette.INK, shape, in_legend=True, size=size
        )

    layers: list[Layer] = [
        grid,
        point("default", across.default, up.default if up else 0.5, "○", 18),
        point("in use", across.value, up.value if up else 0.5, "●", 10),
    ]
    tags = [
        tag_inside(
            found.verdicts == verdict, found.x, found.y, f"{wording.SHAPES[verdict]} {verdict!s}"
        )
        for verdict in map(Verdict, np.unique(found.verdicts).tolist())
    ]

    def axis(slider: Slider, values: Floats) -> Axis:
        return Axis(_AXES[slider.name], span(values, slider.value, pad=0.5 / (len(values) - 1)))

    x = axis(across, found.x)
    y = axis(up, found.y) if up else Axis("", (0, 1), ticks=[(0, "")])
    description = f"The verdict at each {' and '.join(filter(None, [x.label, y.label]))}"
    return Figure(description, x, [Panel("", y, layers, tags=tags)])


def recovery_by_stress(result: JudgedRun) -> Figure | None:
    """The branch steps that T_c rests on, if there are several, and the bracket that it lies in."""
    judgement, estimate = result.judgement, result.judgement.stress_estimate
    if len(estimate.steps) < 2:
        return None
    arms = {(recovery.branch_step, recovery.rate): recovery for recovery in judgement.recoveries}
    best = [
        arms.get(key) for key in zip(estimate.steps.tolist(), estimate.rates.tolist(), strict=True)
    ]
    low, high = np.array([arm.interval if arm else (np.nan, np.nan) for arm in best]).T
    texts = [result.at(step) for step in estimate.steps.tolist()]
    points = Points(
        "P_rec", estimate.peaks, estimate.rates, palette.BLUE, low=low, high=high, texts=texts
    )
    regions = []
    if estimate.value is not None:
        regions.append(
            Region(estimate.lower, estimate.value, None, None, "T_c lies here", palette.ORANGE)
        )
    rule = Rule(judgement.thresholds.epsilon, "ε", palette.VERMILION, "below")
    panel = Panel(
        "", Axis("trials that came back", (-0.05, 1.15), "percent"), [points], [rule], regions
    )
    x = Axis("peak stress in the 5 steps up to the branch (nats)", span(estimate.peaks, 0, pad=0.1))
    return Figure("Recovery against peak stress", x, [panel])
