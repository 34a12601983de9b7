"""Round places on an axis, with their labels."""

import math
from datetime import datetime, timedelta

import numpy as np

from collapsescope.app.wording.terms import round_step

from ..figure import Axis

# By the fewest days that the axis spans.
_DATE_FORMS = {3000: "%Y", 240: "%Y-%m", 4: "%Y-%m-%d", 0: "%m-%d %H:%M"}


def ticks(axis: Axis) -> list[tuple[float, str]]:
    low, high = axis.span
    if axis.ticks:
        return list(axis.ticks)
    if axis.kind == "date":
        days = (high - low) / 86_400_000
        form = next(form for least, form in _DATE_FORMS.items() if days >= least)
        places = np.linspace(low, high, 9)[1::2].tolist()
        return [
            (at, (datetime(1970, 1, 1) + timedelta(milliseconds=at)).strftime(form))
            for at in places
        ]
    step = round_step(high - low, 5, 6)
    values = [at * step for at in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return [
        (value, f"{value:.0%}" if axis.kind == "percent" else f"{value:.10g}") for value in values
    ]
