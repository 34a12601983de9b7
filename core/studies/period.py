"""How much of a period was past each limit. A verdict is only that of its last step."""

from dataclasses import dataclass

import numpy as np

from collapsescope.core.collapse import Judgement, Measurement
from collapsescope.core.collapse.limits import limits_passed
from collapsescope.core.series import Bools, Ints


@dataclass(frozen=True, eq=False)
class StepsPastLimits:
    """`by_limit` marks the judged steps that were past each limit, by its setting's name.

    past: the steps that were past any; those past `warn_loss` count only if there are no others.
    worst: the stretch of them in a row over which most diversity was missing.
    """

    by_limit: dict[str, Bools]
    past: Ints
    worst: Ints

    @property
    def only_warned(self) -> bool:
        return list(self.by_limit) == ["warn_loss"]


def period_of(measurement: Measurement, judgement: Judgement) -> StepsPastLimits | None:
    """None if no limit was passed.

    A step counts by its own value, not by its neighbours'. At a default limit, or a laxer one, the
    judgement must also have taken it for more than noise; a stricter limit applies as set.

    >>> measured = measure(Trajectory.from_metrics([3, 3, 2, 3, 1.5, 2, 3]))
    >>> period = period_of(measured, judge(measured, Thresholds(h_min=2.5)))
    >>> period.past.tolist(), period.worst.tolist()
    ([2, 4, 5], [4, 5])
    """
    steps, signal, limits = measurement.judged, measurement.signal, judgement.limits
    if (
        judgement.warned_at is None
        and limits.h_min <= signal.h_min
        and limits.d_max == signal.d_max
    ):
        return None
    trajectory, signs = measurement.deseasonalised, limits_passed(measurement, limits)
    entropy = trajectory.entropy[steps]
    by_limit = {
        "h_min": (entropy <= limits.h_min) & (signs["low entropy"] | (limits.h_min > signal.h_min))
    }
    if trajectory.dominance is not None and limits.d_max is not None and signal.d_max is not None:
        sure = signs["high dominance"] | (limits.d_max < signal.d_max)
        by_limit["d_max"] = (trajectory.dominance[steps] >= limits.d_max) & sure
    by_limit["max_loss"] = (entropy <= limits.loss_level) & signs["most variety lost"]
    past = np.any(list(by_limit.values()), axis=0)
    by_limit["warn_loss"] = (entropy <= limits.warning_level) & signs["under warning level"]
    if not past.any():
        past = by_limit["warn_loss"]
    if not past.any():
        return None
    missing = np.maximum(measurement.baseline.entropy - entropy, 1e-9)
    stretches = np.flatnonzero(np.diff(past, prepend=False, append=False)).reshape(-1, 2)
    start, end = max(stretches.tolist(), key=lambda ends: missing[ends[0] : ends[1]].sum())
    passed = {name: marks for name, marks in by_limit.items() if marks.any()}
    return StepsPastLimits(passed, steps[past], steps[start:end])
