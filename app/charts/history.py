"""A system's diversity from one audit to the next."""

import numpy as np

from collapsescope.app.portfolio import System
from collapsescope.app.wording import portfolio as wording
from collapsescope.app.wording.verdict import SHAPES

from . import palette
from .figure import Axis, Figure, Layer, Line, Panel, Points, span

DAY = 86_400_000


def over_audits(system: System) -> Figure | None:
    """None unless audits of two days or more measured it as the current one did."""
    audits = list(filter(system.current.same_scale, system.history))
    if len({each.date for each in audits}) < 2:
        return None
    x = np.array([each.date for each in audits], "datetime64[ms]").astype(float)
    y = np.array([each.level for each in audits], float)
    layers: list[Layer] = [Line("diversity", x, y, palette.GREY)]
    for tone, word in dict.fromkeys((each.tone, wording.standing(each)) for each in audits):
        at = [
            n
            for n, each in enumerate(audits)
            if (each.tone, wording.standing(each)) == (tone, word)
        ]
        colour = palette.VERDICTS[tone]
        layers.append(Points(word, x[at], y[at], colour, SHAPES[tone], in_legend=True, size=13))
    unit = "entropy (nats)" if system.current.unit == "nats" else "kinds of output"
    panel = Panel("Diversity at the end of each audit", Axis(unit, span(y, 0, pad=0.12)), layers)
    return Figure(
        "The system's diversity and verdict at each audit",
        Axis("date of the audit", span(x - 4 * DAY, x + 4 * DAY), "date"),
        [panel],
    )
