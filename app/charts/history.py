"""One system's audits side by side."""

import numpy as np

from collapsescope.app.portfolio import System
from collapsescope.app.wording import portfolio as wording
from collapsescope.app.wording.verdict import SHAPES
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.cycles import DAY

from . import palette
from .figure import Axis, Figure, Layer, Line, Panel, Points, span


def over_audits(system: System) -> Figure | None:
    """None unless audits of two days or more measured it as the current one did."""
    audits = list(filter(system.current.same_scale, system.history))
    days = [audit.period.end if audit.period else audit.date for audit in audits]
    if len(set(days)) < 2:
        return None
    x = np.array(days, "datetime64[ms]").astype(float)
    y = np.array([audit.level for audit in audits], float)
    layers: list[Layer] = [Line("diversity", x, y, palette.GREY)]
    places: dict[tuple[Verdict, str], list[int]] = {}
    for place, audit in enumerate(audits):
        places.setdefault((audit.tone, wording.standing(audit)), []).append(place)
    for (tone, word), at in places.items():
        colour = palette.VERDICTS[tone]
        layers.append(Points(word, x[at], y[at], colour, SHAPES[tone], in_legend=True, size=13))
    unit = "entropy (nats)" if system.current.unit == "nats" else "kinds of output"
    panel = Panel("Diversity at the end of each audit", Axis(unit, span(y, 0, pad=0.12)), layers)
    return Figure(
        "The system's diversity and verdict at each audit",
        Axis("end of the period", span(x - 4 * DAY, x + 4 * DAY), "date"),
        [panel],
    )
