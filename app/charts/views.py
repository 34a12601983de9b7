"""The other figures of a diagnosis: the phase space, the states' shares, and runs overlaid."""

import numpy as np

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import outcome_of
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.sliders import entropy_range
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats, Ints
from collapsescope.core.studies.explanations import StateChanges

from . import palette
from .figure import Axis, Figure, Line, Panel, Points, Region, Style, extremes, span
from .panels import Layers, highest_entropy, marks, short, time_axis
from .scores import Logged

MAX_STATES_DRAWN = 8
MAX_RUNS_DRAWN = 200


def phase_space(result: JudgedRun) -> Figure | None:
    """Dominance against entropy, with the paper's three regimes. None without dominance."""
    signal = result.measurement.signal
    judgement = result.judgement
    judged = result.measurement.judged
    if signal.dominance is None or judgement.d_max is None:
        return None
    kept = np.union1d(extremes(signal.entropy, 1000), extremes(signal.dominance, 1000))
    entropy, dominance, steps = signal.entropy[kept], signal.dominance[kept], judged[kept]
    layers: Layers = [Line("path", entropy, dominance, palette.GREY, "faint")]
    for verdict in Verdict:
        if (own := judgement.verdicts[steps] == verdict).any():
            layers.append(
                Points(
                    str(verdict),
                    entropy[own],
                    dominance[own],
                    palette.VERDICTS[verdict],
                    wording.SHAPES[verdict],
                    texts=[result.at(step) for step in steps[own]],
                    in_legend=True,
                )
            )
    if (tested := np.isin(judged, list(result.measurement.run.branch_steps))).any():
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

    layers: Layers = []
    for place, state in enumerate(drawn.tolist()):
        fate = " (took over)" if state == changes.took_over else " (lost)" * (state in lost)
        name = short(result.states[state]) + fate
        layers.append(
            Line(name, x, table[kept, place], palette.series(place), "stacked", in_legend=True)
        )
    if others := np.count_nonzero(peak) - len(drawn):
        rest = 1 - table[kept].sum(axis=1)
        layers.append(Line(f"{others:,} more", x, rest, palette.GREY, "stacked", in_legend=True))
    panel = Panel("", Axis("share", (0, 1), "percent"), layers)
    return Figure("Each state's share over time", time_axis(result.source), [panel], marks(result))


def runs_overlaid(audit: JudgedRuns) -> Figure:
    """Each run in the colour of its headline. Of very many, the gravest are drawn."""
    results = sorted(audit.results, key=lambda run: outcome_of(run).severity, reverse=True)[
        :MAX_RUNS_DRAWN
    ]
    axes = {each: each.source.axis for each in results}
    longest = max((each.source for each in results), key=lambda source: len(source.steps))
    x_axis = time_axis(longest, *(axis[[0, -1]] for axis in axes.values()))
    if _far_apart([axis[[0, -1]] for axis in axes.values()]):
        axes = {each: (axis - axis[0]) / np.ptp(axis) for each, axis in axes.items()}
        x_axis = Axis("share of each run", (-0.02, 1.02), "percent")

    def line(result: JudgedRun, steps: Ints, values: Floats) -> Line:
        kept = extremes(values, max(100, 6000 // len(results)))
        colour = palette.VERDICTS[outcome_of(result).tone]
        style: Style = "faint" if len(results) > 8 else "solid"
        name = f"run {short(result.name)}"
        return Line(name, axes[result][steps[kept]], values[kept], colour, style)

    entropy: Layers = []
    dominance: Layers = []
    groups: dict[tuple[Verdict, str], list[JudgedRun]] = {}
    for each in results:
        signal, judged = each.measurement.signal, each.measurement.judged
        entropy.append(line(each, judged, signal.entropy))
        if signal.dominance is not None:
            dominance.append(line(each, judged, signal.dominance))
        group = outcome_of(each).tone, outcome_of(each).standing
        groups.setdefault(group, []).append(each)
    low, high = span(
        np.array([(entropy_range(each)[0], highest_entropy(each)) for each in results]), pad=0
    )
    for (tone, word), ends in sorted(groups.items()):
        last = np.array([each.measurement.signal.entropy[-1] for each in ends])
        entropy.append(
            Points(
                word,
                np.array([axes[each][each.last] for each in ends]),
                last.clip(low, high),
                palette.VERDICTS[tone],
                wording.SHAPES[tone],
                texts=[f"run {short(each.name)}" for each in ends],
                in_legend=True,
                true_y=last,
            )
        )
    panels = [Panel("Diversity (entropy H)", Axis("nats", span(low, high)), entropy)]
    scored = {
        each: Logged(trend.score, each.judgement.broke_at)
        for each in results
        if (trend := each.measurement.trend)
    }
    if scored:
        levels, label = [each.level for each in scored.values()], "score"
        if _far_apart(levels):
            levels = [(each - each.min()) / (np.ptp(each) or 1) for each in levels]
            label = "0 to 1 within each run"
        lines = [line(each, scored[each].steps, y) for each, y in zip(scored, levels, strict=True)]
        panels.append(Panel("Sustained score", Axis(label, span(*levels)), lines))
    elif dominance:
        axis = Axis("share", (0, 1.05), "percent")
        panels.append(Panel("Share of the commonest state (D)", axis, dominance))
    return Figure("Every run's entropy, and its score or dominance, over time", x_axis, panels)


def _far_apart(series: list[Floats]) -> bool:
    """Whether one axis for all would leave the usual one too small to read."""
    return bool(np.median([np.ptp(each) for each in series]) < np.ptp(np.concatenate(series)) / 20)
