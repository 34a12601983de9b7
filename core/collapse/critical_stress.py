"""The critical stress T_c (equation 10): the stress past which interventions stopped working."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from collapsescope.core.series import Bools, Floats, Ints, not_nan

from .measurement import Measurement

# The steps before a branch that its peak stress covers, as in the paper's text.
LOOK_BACK = 5

Obstacle = Literal["no trials", "none failed", "none passed", "not separated", "within noise"]


@dataclass(frozen=True, eq=False)
class CriticalStress:
    """The estimate lies between `lower` and `value`; without one, `obstacle` says why.

    `steps` are the branch steps that it rests on, with their `peaks` of stress and the best
    intervention's recovery `rates`.
    """

    steps: Ints
    peaks: Floats
    rates: Floats
    value: float | None = None
    lower: float | None = None
    obstacle: Obstacle | None = None


def estimate_critical_stress(
    measurement: Measurement, rates: Floats, trials: Floats, contracted: Bools, epsilon: float
) -> CriticalStress:
    """T_c, in nats: the lowest peak stress at or above which the pooled trials have P_rec <= ε.

    The arrays hold one value per judged step; `rates` is NaN where no trials branch. Here trials
    pass at a stress of 0, and fail at 0.5:

    >>> run, rates = measure(Trajectory.from_metrics([4, 4, 4, 3.5])), np.r_[np.nan, np.nan, 1, 0]
    >>> found = estimate_critical_stress(run, rates, np.ones(4), np.zeros(4, bool), 0.2)
    >>> found.lower, found.value
    (0.0, 0.5)
    """
    tested = not_nan(rates)
    if not len(tested):
        return CriticalStress(tested, np.empty(0), np.empty(0), obstacle="no trials")
    if np.any(contracted[tested]):
        tested = tested[: np.argmax(contracted[tested]) + 1]
    recent = measurement.judged[np.maximum(tested[:, None] - np.arange(LOOK_BACK + 1), 0)]
    stress = np.nan_to_num(measurement.stress[recent], nan=-np.inf)
    peak_steps = recent[np.arange(len(tested)), stress.argmax(axis=1)]
    defined = ~np.isnan(measurement.stress[peak_steps])
    tested, peak_steps = tested[defined], peak_steps[defined]
    peaks, rates, trials = measurement.stress[peak_steps], rates[tested], trials[tested]
    points = measurement.judged[tested], peaks, rates

    if not len(tested):
        return CriticalStress(*points, obstacle="no trials")
    if np.all(rates > epsilon):
        return CriticalStress(*points, obstacle="none failed")
    if np.all(rates <= epsilon):
        return CriticalStress(*points, obstacle="none passed")

    levels, level_of = np.unique(peaks, return_inverse=True)
    at_or_above = np.cumsum(np.bincount(level_of, trials)[::-1])[::-1]
    recovered = np.cumsum(np.bincount(level_of, rates * trials)[::-1])[::-1]
    failing = np.flatnonzero(recovered <= (epsilon + 1e-12) * at_or_above)
    if not len(failing):
        return CriticalStress(*points, obstacle="not separated")
    first = failing[0]
    if levels[first] <= measurement.stress_noise[peak_steps[level_of == first]].max():
        return CriticalStress(*points, obstacle="within noise")
    lower = float(levels[first - 1]) if first else None
    return CriticalStress(*points, value=float(levels[first]), lower=lower)


def lead_time(
    measurement: Measurement, critical: float, contracted_at: int
) -> tuple[int, int] | None:
    """The step where stress first reached T_c with H falling, and its lead in measured steps.

    None where that was not before the first contraction. Here stress is 0.4 at step 2:

    >>> lead_time(measure(Trajectory.from_metrics([4, 3.9, 3.4, 3, 1])), 0.3, contracted_at=4)
    (2, 2)
    """
    earlier = measurement.judged[measurement.judged < contracted_at]
    reached = np.flatnonzero(measurement.stressed(critical)[: len(earlier)])
    return (int(earlier[reached[0]]), len(earlier) - int(reached[0])) if len(reached) else None
