"""Panels for one kind of system: a catalogue's coverage and score, a model's range and forms."""

import numpy as np

from collapsescope.app.judged import JudgedRun, once_each
from collapsescope.app.wording.catalogue import is_click_through, score_of
from collapsescope.app.wording.verdict import score_name
from collapsescope.app.wording.versions import ASPECTS
from collapsescope.core.series import Floats
from collapsescope.core.studies.catalogue import tail_shares

from . import palette
from .figure import Axis, Layer, Line, Panel, Rule, extremes, span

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


_COLOURS = (palette.BLUE, palette.VERMILION, palette.ORANGE, palette.GREEN, palette.PURPLE)
# A range that has grown further than this would squeeze the losses flat.
_MOST_SHOWN = 2


def commonest_forms(run: JudgedRun, points: int) -> Panel:
    """In the colours of `range_kept`, whose legend serves both."""
    lines: list[Layer] = []
    for (aspect, own), colour in zip(run.measurement.form.items(), _COLOURS[1:], strict=True):
        shares = own.trajectory.dominance
        assert shares is not None
        drawn = extremes(shares, points)
        lines.append(Line(ASPECTS[aspect], run.source.axis[drawn], shares[drawn], colour))
    return Panel("D  Commonest form", Axis("of the answers", (0, 1.05), "percent"), lines)


def range_kept(run: JudgedRun, title: str, points: int) -> Panel:
    measurement = run.measurement
    series = {"content": measurement}
    series |= {ASPECTS[aspect]: own for aspect, own in measurement.form.items()}
    lines: list[Layer] = []
    highest = 1.0
    for (name, own), colour in zip(series.items(), _COLOURS, strict=False):
        kept = np.minimum(np.exp(-own.signal.fall), _MOST_SHOWN)
        drawn, highest = extremes(kept, points), max(highest, kept.max())
        x = run.source.axis[own.judged]
        lines.append(Line(name, x[drawn], kept[drawn], colour, in_legend=True))
    limit = Rule(1 - run.judgement.thresholds.warn_loss, "warns at", palette.VERMILION, "below")
    return Panel(title, Axis("times the reference", (0, 1.15 * highest)), lines, [limit])
