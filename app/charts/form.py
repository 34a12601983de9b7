"""How much of its range a model has kept, in content and in each aspect of form."""

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.versions import ASPECTS

from . import palette
from .figure import Axis, Layer, Line, Panel, Rule, extremes

_COLOURS = (palette.BLUE, palette.VERMILION, palette.ORANGE, palette.GREEN, palette.PURPLE)
# A range that has grown further than this would squeeze the losses flat.
_MOST_SHOWN = 2


def commonest_forms(run: JudgedRun, title: str, points: int) -> Panel:
    """In the colours of `range_kept`, whose legend serves both."""
    lines: list[Layer] = []
    for (aspect, own), colour in zip(run.measurement.form.items(), _COLOURS[1:], strict=True):
        shares = own.trajectory.dominance
        assert shares is not None
        drawn = extremes(shares, points)
        lines.append(Line(ASPECTS[aspect], run.source.axis[drawn], shares[drawn], colour))
    return Panel(title, Axis("of the answers", (0, 1.05), "percent"), lines)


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
