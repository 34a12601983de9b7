"""The branches that a run gave up when it was rolled back, in grey."""

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Score
from collapsescope.core.collapse.trajectory import CONTROL

from . import palette
from .figure import Line, extremes

MAX_BRANCHES_DRAWN = 8


def lines(result: JudgedRun, points: int, score: Score | None = None) -> list[Line]:
    """Their entropy; or, if it is the one that they logged, this `score`."""
    drawn: list[Line] = []
    for branch in result.source.abandoned[-MAX_BRANCHES_DRAWN:]:
        values, own = branch.trajectory.entropy, branch.trajectory.score
        if score is not None:
            if own is None or own.name != score.name:
                continue
            values = own.values
        logged = np.flatnonzero(np.isfinite(values))
        if not len(logged):
            continue
        kept = logged[extremes(values[logged], points // 4)]
        name = "abandoned"
        if branch.intervention not in ("", CONTROL):
            name += f" under {quote(branch.intervention, 24)}"
        is_new = all(line.name != name for line in drawn)
        drawn.append(Line(name, branch.axis[kept], values[kept], palette.GREY, in_legend=is_new))
    return drawn
