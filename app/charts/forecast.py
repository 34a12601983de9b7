"""The forecast on the entropy panel."""

from dataclasses import replace

import numpy as np

from collapsescope.app.findings import forecast as wording
from collapsescope.app.findings.forecast import Outlook
from collapsescope.app.judged import JudgedRun
from collapsescope.core.series import Floats

from . import palette
from .figure import Band, Layer, Line, Panel

# The future takes room from what happened, so only these shares of it are drawn.
DRAWN_FALLING, DRAWN_LEVEL = 0.5, 0.15


def drawn(result: JudgedRun) -> Outlook | None:
    """Trials that decide the verdict, or go past the run's end, say more and take the room."""
    end = result.source.axis[result.last]
    beyond = any(axis[-1] > end for axis in result.source.trial_axes.values())
    return None if beyond or result.judgement.certainty else wording.shown(result)


def places(outlook: Outlook) -> Floats:
    """No threshold moves them, or a slider would redraw the chart."""
    share = DRAWN_FALLING if outlook.forecast.trend == "falling" else DRAWN_LEVEL
    return outlook.future.axis[: max(round(share * len(outlook.future.axis)), 2)]


def onto(panel: Panel, result: JudgedRun, outlook: Outlook) -> Panel:
    """The band keeps to the panel's scale, which gains a margin for the hint."""
    found, x, (bottom, top) = outlook.forecast, places(outlook), panel.y.span
    entropy, low, high = (each[: len(x)] for each in (found.entropy, found.low, found.high))
    if result.measurement.trajectory.continuous:
        bottom = min(bottom, float(entropy[-1]) - 0.03 * (top - bottom))
    named = result.source.time_kind == "name"
    texts = [str(each) for each in outlook.future.labels[: len(x)]] if named else []
    layers: list[Layer] = [
        Band(x, np.maximum(low, bottom), np.minimum(high, top), palette.SKY, wording.LEGEND),
        Line(wording.LEGEND, x, entropy, palette.SKY, "dashed", texts, in_legend=True),
    ]
    return replace(
        panel,
        layers=[*panel.layers, *layers],
        y=replace(panel.y, span=(bottom, top + 0.08 * (top - bottom))),
        hint=wording.in_short(result, outlook),
    )
