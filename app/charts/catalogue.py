"""A catalogue's own panels: how much of it is shown, and its score."""

import numpy as np

from collapsescope.app.judged import JudgedRun, once_each
from collapsescope.app.wording.catalogue import is_click_through, score_of
from collapsescope.app.wording.verdict import score_name
from collapsescope.core.series import Floats
from collapsescope.core.studies.catalogue import tail_shares

from . import palette
from .figure import Axis, Line, Panel, extremes, span

# Sorting every step's items is too slow for each move of a slider.
_tail_shares = once_each(tail_shares)


def coverage(run: JudgedRun, points: int) -> Panel | None:
    counts = run.measurement.trajectory.counts
    if counts is None:
        return None
    shown = counts.sum_by_step(np.ones(len(counts.state))) / len(np.unique(counts.state))
    lines = [
        _line(run, "items that appeared", shown, palette.OLIVE, points),
        _line(run, "the long tail's share", _tail_shares(counts), palette.SKY, points),
    ]
    y = Axis("share", span(0, *(line.y for line in lines)), "percent")
    return Panel("C  Coverage and the long tail", y, [*lines])


def score(run: JudgedRun, points: int) -> Panel | None:
    logged = run.measurement.trajectory.score
    if logged is None or score_of(run) is None:
        return None
    if is_click_through(logged):
        line = _line(run, "click-through", 100 * logged.values, palette.VIOLET, points)
        return Panel("D  Click-through", Axis("clicks per 100", span(0, line.y)), [line])
    line = _line(run, score_name(logged), logged.values, palette.VIOLET, points)
    return Panel("D  Score", Axis("score", span(line.y)), [line])


def _line(run: JudgedRun, name: str, values: Floats, colour: str, points: int) -> Line:
    known = np.flatnonzero(~np.isnan(values))
    kept = known[extremes(values[known], points)]
    return Line(name, run.source.axis[kept], values[kept], colour, in_legend=True)
