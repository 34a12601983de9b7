"""Where diversity changed for good."""

from collapsescope.app.analysis import shifts
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.beside.shifts import MOST_TOLD, size

from . import palette
from .figure import Mark


def marks(result: JudgedRun) -> list[Mark]:
    return [
        Mark(float(result.source.axis[each.step]), f"change {size(result, each)}", palette.GREY)
        for each in shifts.largest(result, MOST_TOLD)
    ]
