"""The steps of a growing file that cannot be judged yet."""

import numpy as np

from collapsescope.app.errors import NotYet
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.counting.tally import Tally

from .joining import main_steps

RECENT_STEPS = 5


def hold_back_half_written(tally: Tally) -> None:
    """A half-written step looks like a collapse, since it lacks some of its states.

    So a run's newest step waits until it is as large as one of the last few. Where their sizes
    differ so much that this proves little, it must have as many states as one of them too.
    """
    totals = np.bincount(tally.record, tally.weight, len(tally.places))
    states = np.bincount(tally.record, minlength=len(tally.places))
    waiting = []
    for *earlier, newest in main_steps(tally).values():
        recent = earlier[-RECENT_STEPS:]
        if (
            not recent
            or totals[newest] < 0.9999 * totals[recent].min()
            or (
                totals[recent].max() > 1.25 * totals[recent].min()
                and states[newest] < states[recent].min()
            )
        ):
            waiting.append(newest)
    _leave_out(tally, waiting)


def hold_back_abandoned(tally: Tally) -> None:
    """While a restarted run logs its steps again, the old ones ahead of it are not its own."""
    # A run is often restarted because its entropy has turned to NaN.
    records = np.flatnonzero(tally.has_data | np.isinf(tally.measures.get("entropy", 0)))
    first, latest = np.zeros((2, len(tally.places)), np.int64)
    first[tally.place[records[::-1]]], latest[tally.place[records]] = records[::-1], records
    ahead = []
    for run, steps in main_steps(tally).items():
        now = steps[int(latest[steps].argmax())]
        if first[now] < latest[now]:
            since = set(tally.place[latest[now] :].tolist())
            ahead += [
                at
                for at, place in enumerate(tally.places[now:], now)
                if place.run == run and is_missing(place.branch) and at not in since
            ]
    _leave_out(tally, ahead)


def _leave_out(tally: Tally, places: list[int]) -> None:
    left_out = np.isin(tally.place, places)
    tally.keep_cells(~left_out[tally.record])
    tally.has_data[left_out] = False
    for values in tally.measures.values():
        values[left_out] = np.nan
    for at in places:
        tally.places[at] = tally.places[at]._replace(time="")
    if not tally.has_data.any():
        raise NotYet("The first step is not complete yet.")
