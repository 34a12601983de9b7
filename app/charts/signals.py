"""The trainer's signals that a run's findings rest on, on the run's own time axis."""

import numpy as np

from collapsescope.app import findings
from collapsescope.app.findings import moved_first
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.sliders import within_reach

from . import palette
from .figure import MAX_POINTS, Axis, Figure, Layer, Panel, Points, off_scale, short, span, thinned
from .timeline import finding_marks, time_axis, verdict_marks

MOST_PANELS = 6


def signal_panels(result: JudgedRun, points: int = MAX_POINTS) -> Figure | None:
    """The entropy and the score have panels of their own, among the first four."""
    found = findings.of_run(result)
    named = dict.fromkeys(name for finding in found for name in finding.signals)
    drawn = [name for name in named if name in result.source.metrics]
    panels = [_panel(result, name, points) for name in drawn[:MOST_PANELS]]
    if not panels:
        return None
    labels = {mark.label for finding in found if finding.signals for mark in finding.marks}
    every_mark = verdict_marks(result) + finding_marks(result)
    own_marks = [mark for mark in every_mark if mark.label in ("broke", *labels)]
    description = "What the findings rest on, as the trainer logged it"
    return Figure(description, time_axis(result.source), panels, own_marks)


def _panel(result: JudgedRun, name: str, points: int) -> Panel:
    """Scaled to the steps around a break: a later explosion would flatten what led up to it."""
    values, axis = result.source.metrics[name], result.source.axis
    line = thinned(short(name), axis, values, palette.BLUE, points)
    if not len(line.y):
        return Panel(f"{short(name, 40)}: never a number", Axis("as logged", (0, 1)), [])
    x, y = line.x, line.y
    shown, layers = np.r_[np.quantile(values[np.isfinite(values)], [0.02, 0.98]), 0], list[Layer]()
    for move in moved_first.moves(result):
        if move.metric == name:
            step = move.departure.step
            shown = np.array([0, move.departure.before, move.departure.after, values[step]])
            at = [step]
            layers.append(
                Points("left its level", axis[at], values[at], palette.INK, "◆", in_legend=True)
            )
    scale = Axis("as logged", span(*within_reach(y, float(shown.min()), float(shown.max()))))
    return Panel(short(name, 40), scale, [line, *layers, *off_scale(x, y, scale, palette.BLUE)])
