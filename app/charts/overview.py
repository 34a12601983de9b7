"""Every run of an audit on one axis, in the colour of its headline."""

import numpy as np

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import outcome_of
from collapsescope.app.wording.sliders import entropy_range
from collapsescope.app.wording.verdict import SHAPES
from collapsescope.core.collapse import Verdict
from collapsescope.core.series import Floats, Ints

from . import palette
from .figure import SHARE, Axis, Figure, Layer, Line, Panel, Points, short, span, thinned
from .scores import ScoreSeries, rescaled
from .timeline import time_axis

MAX_RUNS_DRAWN = 200


def runs_overlaid(audit: JudgedRuns) -> Figure:
    """Of very many, the most severe are drawn."""
    runs = sorted(audit.results, key=lambda run: outcome_of(run).severity, reverse=True)
    axes = {run: run.source.axis for run in runs[:MAX_RUNS_DRAWN]}
    ends = [axis[[0, -1]] for axis in axes.values()]
    clock = time_axis(max(axes, key=lambda run: len(axes[run])).source, *ends)
    if _far_apart(ends):
        axes = {run: rescaled(axis) for run, axis in axes.items()}
        clock = Axis("share of each run", (-0.02, 1.02), "percent")

    def line(run: JudgedRun, steps: Ints, values: Floats) -> Line:
        name, colour = f"run {short(run.name)}", palette.VERDICTS[outcome_of(run).tone]
        points, style = max(100, 6000 // len(axes)), "faint" if len(axes) > 8 else "solid"
        return thinned(name, axes[run][steps], values, colour, points, style=style)

    panels = []
    signals = {run: run.measurement.signal for run in axes if run.has_entropy}
    if signals:
        reach = span(np.array([entropy_range(run) for run in signals]), pad=0)
        lines = [line(run, run.measurement.judged, own.entropy) for run, own in signals.items()]
        layers = [*lines, *_endings({run: axes[run][run.last] for run in signals}, reach)]
        panels.append(Panel("Diversity (entropy H)", Axis("nats", span(*reach)), layers))
    scores = {
        run: ScoreSeries(run.measurement.trend.score, run.judgement.broke_at)
        for run in axes
        if run.measurement.trend
    }
    shares = {run: own.dominance for run, own in signals.items() if own.dominance is not None}
    if scores:
        levels, label = [score.level for score in scores.values()], "score"
        if _far_apart(levels):
            levels, label = list(map(rescaled, levels)), "0 to 1 within each run"
        lines = [line(run, scores[run].steps, y) for run, y in zip(scores, levels, strict=True)]
        panels.append(Panel("Sustained score", Axis(label, span(*levels)), lines))
    elif shares:
        lines = [line(run, run.measurement.judged, y) for run, y in shares.items()]
        panels.append(Panel("Share of the commonest state (D)", SHARE, lines))
    return Figure("Every run's entropy, and its score or dominance, over time", clock, panels)


def _endings(last_x: dict[JudgedRun, float], reach: tuple[float, float]) -> list[Layer]:
    """Each run's last entropy, in the shape of its headline."""
    groups: dict[tuple[Verdict, str], list[JudgedRun]] = {}
    for run in last_x:
        groups.setdefault((outcome_of(run).tone, outcome_of(run).standing), []).append(run)
    layers: list[Layer] = []
    for (tone, word), runs in sorted(groups.items()):
        x, y = np.array([(last_x[run], run.measurement.signal.entropy[-1]) for run in runs]).T
        look, texts = (
            (palette.VERDICTS[tone], SHAPES[tone]),
            [f"run {short(run.name)}" for run in runs],
        )
        layers.append(Points(word, x, y.clip(*reach), *look, texts=texts, in_legend=True, true_y=y))
    return layers


def _far_apart(series: list[Floats]) -> bool:
    """Whether one axis for all would leave the usual one too small to read."""
    usual = np.median([np.ptp(values) for values in series])
    return bool(usual < np.ptp(np.concatenate(series)) / 20)
