"""A trainer logs an entropy of 0 for a batch in which every reply was cut off and masked."""

import numpy as np

from collapsescope.app.errors import counted, quote
from collapsescope.app.read.guessing.score_names import MASKED
from collapsescope.core.series import Ints

from .tally import Tally

# From under this share of its highest value, an entropy may well have reached 0.
_FALLEN = 0.1


def blank_masked(tally: Tally, series: Ints, position: Ints) -> None:
    """Make gaps of such zeros. `series` and `position` place each record."""
    if MASKED not in tally.measures:
        return
    entropy = tally.measures["entropy"]
    masked = (entropy == 0) & (tally.measures[MASKED] == 1)
    for each in np.unique(series[masked]).tolist():
        own = np.flatnonzero((series == each) & np.isfinite(entropy))
        highest = latest = 0.0
        for record in own[np.argsort(position[own], kind="stable")].tolist():
            if not masked[record]:
                latest = entropy[record]
                highest = max(highest, latest)
            elif latest < _FALLEN * highest:
                masked[record] = False
    if masked.any():
        entropy[masked] = np.nan
        tally.notes.append(
            f"An entropy of exactly 0 was left out at {counted(int(masked.sum()), 'step')} (the "
            f"first on line {tally.line[masked.argmax()]}): by "
            f"{quote(tally.roles.name(tally.roles.beside[MASKED]))} every reply was cut off, so "
            "nothing was measured. To keep the zeros, leave that column out with --exclude."
        )
