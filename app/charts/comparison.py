"""Runs overlaid in the colour of their setting, and where each setting ends."""

from dataclasses import replace

import numpy as np

from collapsescope.app.comparison.ranking import ComparedRun, Comparison
from collapsescope.app.errors import printable
from collapsescope.app.wording.sliders import entropy_range
from collapsescope.app.wording.verdict import score_name
from collapsescope.core.series import Floats

from . import palette
from .figure import (
    SHARE,
    Axis,
    Band,
    Figure,
    Layer,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Style,
    short,
    span,
)
from .scores import ScoreSeries, rescaled, sustained
from .timeline import time_axis

# Beyond so many settings, only the leaders have a colour. Vermilion is kept for breaks.
COLOURS = (palette.BLUE, palette.ORANGE, palette.GREEN, palette.PURPLE, palette.SKY, palette.OLIVE)
LEADERS = 3
MAX_RUNS_DRAWN = 200
POINTS = 150

Curve = tuple[Floats, Floats]


def overlaid(found: Comparison, focus: str | None = None) -> Figure:
    """Entropy, the score or dominance, and where each setting ends.

    The run called `focus` is drawn in ink.
    """
    runs = [run for run in found.in_order if not run.copy_of][:MAX_RUNS_DRAWN]
    painter, x = _Painter(found, focus), _clock(found)
    panels = [_entropies(painter, runs), _scores(painter, runs) or _dominance(painter, runs)]
    by = f", by {x.label or 'step'}"
    timed = [replace(panel, title=panel.title + by) for panel in panels if panel]
    start, end = found.window
    marks = [Mark(start, "compared", palette.GREY), Mark(end, "", palette.GREY)]
    description = "Every run's entropy and score over time, and where each ends"
    return Figure(description, x, [*timed, painter.endings()], marks)


def _clock(found: Comparison) -> Axis:
    longest = max(found.runs, key=lambda run: len(run.x)).result.source
    ends = [run.x[[0, -1]] for run in found.runs]
    if found.clock == "own":
        return time_axis(longest, *ends)
    if found.clock == "share":
        return Axis("share of each run", (-0.02, 1.02), "percent")
    unit = "days" if longest.time_kind == "date" else "steps"
    return Axis(f"{unit} since the start", span(*ends, pad=0.02))


def _thinned(x: Floats, y: Floats) -> Curve:
    kept = np.unique(np.linspace(0, len(x) - 1, POINTS).astype(int))
    return x[kept], y[kept]


def _entropies(painter: "_Painter", runs: list[ComparedRun]) -> Panel | None:
    curves = {run: _entropy(run) for run in runs if run.result.has_entropy}
    if not curves:
        return None
    # One explosion would flatten all the others.
    sound = [run for run in curves if run.failed_at is None] or list(curves)
    limits = np.array([entropy_range(run.result) for run in sound])
    h_min = painter.found.h_min
    rules = [] if h_min is None else [Rule(h_min, "H_min", palette.GREY, "below")]
    return Panel("Diversity (entropy H)", Axis("nats", span(limits)), painter.lines(curves), rules)


def _entropy(run: ComparedRun) -> Curve:
    trajectory, steps = run.result.measurement.trajectory, run.measured
    split = int(np.searchsorted(steps, run.failed_at or 0))
    return _thinned(run.x[steps], sustained(trajectory.entropy[steps], split))


def _scores(painter: "_Painter", runs: list[ComparedRun]) -> Panel | None:
    """Scores that differ have no common scale."""
    found, curves = painter.found, {}
    for run in runs:
        trend = run.result.measurement.trend
        score = run.score if found.score else trend and trend.score
        if score:
            logged = ScoreSeries(score, run.failed_at)
            y = logged.level if found.score else rescaled(logged.level)
            curves[run] = _thinned(run.x[logged.steps], y)
    if not curves:
        return None
    label = _score_label(found) if found.score else "0 to 1 within each run"
    axis = Axis(label, span(*(y for _, y in curves.values())))
    return Panel("Score", axis, painter.lines(curves))


def _score_label(found: Comparison) -> str:
    assert found.score
    return "lower is better" if found.score.lower_is_better else short(score_name(found.score), 22)


def _dominance(painter: "_Painter", runs: list[ComparedRun]) -> Panel | None:
    curves = {}
    for run in runs:
        measurement = run.result.measurement
        if measurement.signal.dominance is not None:
            curves[run] = _thinned(run.x[measurement.judged], measurement.signal.dominance)
    return Panel("Commonest state (D)", SHARE, painter.lines(curves)) if curves else None


class _Painter:
    def __init__(self, found: Comparison, focus: str | None) -> None:
        self.found, self.focus = found, focus
        names = list(dict.fromkeys(run.group for run in found.in_order if not run.copy_of))
        self.coloured = names if len(names) <= len(COLOURS) else names[:LEADERS]
        self.rest = f"{len(names) - len(self.coloured):,} more"

    def look(self, group: str) -> tuple[str, str]:
        """Its entry in the legend, and its colour."""
        if group not in self.coloured:
            return self.rest, palette.GREY
        return _tail(group, 40), COLOURS[self.coloured.index(group)]

    def lines(self, curves: dict[ComparedRun, Curve]) -> list[Layer]:
        """Seeds are faint, under their setting's mean."""
        layers = self._run_lines(curves)
        for group in self.coloured:
            own = [curve for run, curve in curves.items() if run.group == group]
            if len(own) > 1:
                x = np.linspace(max(x[0] for x, _ in own), min(x[-1] for x, _ in own), POINTS)
                mean = np.mean([np.interp(x, *curve) for curve in own], axis=0)
                name, colour = self.look(group)
                layers.append(Line(name, x, mean, colour, texts=["mean"] * POINTS))
        for run, curve in curves.items():
            if run.failed_at is not None:
                x, texts = run.x[[run.failed_at]], [short(run.name)]
                y, colour = np.interp(x, *curve), palette.VERMILION
                layers.append(Points("broke", x, y, colour, "▼", texts=texts, in_legend=True))
        return layers

    def _run_lines(self, curves: dict[ComparedRun, Curve]) -> list[Layer]:
        lines = []
        for run, (x, y) in curves.items():
            name, colour = self.look(run.group)
            alone = len(self.found.grouping.groups[run.group]) == 1
            style: Style = "solid" if alone and run.group in self.coloured else "faint"
            if run.name == self.focus:
                name, colour, style = short(run.name), palette.INK, "solid"
            texts = [short(run.name)] * len(x)
            lines.append(Line(name, x, y, colour, style, texts, in_legend=True))
        # The legend follows the ranking, and faint lines lie underneath.
        keys = {line.name: line for line in lines}.values()
        legend = [Line(key.name, key.x[:0], key.y[:0], key.colour, in_legend=True) for key in keys]
        lines.sort(key=lambda line: line.style != "solid")
        return [*legend, *reversed(lines)]

    def endings(self) -> Panel:
        """A dot a run, and a band as far as noise reaches from the leader's level."""
        found, gap = self.found, self.found.ranking.gap
        ranked = found.ranked[:MAX_RUNS_DRAWN]
        layers: list[Layer] = []
        values = []
        for place, group in enumerate(ranked, 1):
            y = np.array([run.value(gap.measure) for run in group.runs], dtype=float)
            x = place + np.linspace(-0.2, 0.2, len(y) + 2)[1:-1]
            name, colour = self.look(group.name)
            texts = np.array([short(run.name) for run in group.runs])
            failed = np.array([run.failed_at is not None for run in group.runs])
            for own, shape in (~failed, "●"), (failed, "▼"):
                if own.any():
                    dots = Points(name, x[own], y[own], colour, shape, texts=texts[own].tolist())
                    layers.append(dots)
            if len(y) > 1:
                mean = np.full(2, group.mean(gap.measure))
                bar = np.array([place - 0.3, place + 0.3])
                layers.append(Line(name, bar, mean, colour, texts=["mean"] * 2))
            values.append(y)
        across = np.array([0.4, len(ranked) + 0.6])
        if found.ranking.reason in ("ahead", "more diverse", "noise"):
            lower = gap.measure == "score" and found.score and found.score.lower_is_better
            top = np.full(2, ranked[0].mean(gap.measure))
            edge = top + (gap.margin if lower else -gap.margin)
            layers.insert(
                0, Band(across, np.minimum(top, edge), np.maximum(top, edge), palette.GREY)
            )
            values.append(edge)
        few = len(ranked) <= len(COLOURS)
        width = 48 // len(ranked)
        extent = across[0], across[1]
        names = [_tail(group.name, width) for group in ranked]
        ticks = [(float(place), name) for place, name in enumerate(names, 1)]
        clock = Axis("", extent, "name", ticks) if few else Axis("rank", extent)
        label = _score_label(found) if gap.measure == "score" else "nats"
        title = "Where each ends"
        if isinstance(layers[0], Band):
            title += "; grey is too close to call"
        return Panel(title, Axis(label, span(*values, pad=0.1)), layers, x=clock)


def _tail(name: str, limit: int) -> str:
    """Names that are alike mostly differ at their ends."""
    shown = printable(name)
    return shown if len(shown) <= limit else f"…{shown[1 - limit :]}"
