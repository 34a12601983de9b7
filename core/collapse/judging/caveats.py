"""What a reader should know before trusting a verdict. Nothing here changes one."""

import math
from typing import Literal

import numpy as np

from ..measuring.measurement import Measurement
from .declaration import Judgement
from .limits import limits_passed
from .persistence import LEAST_STEPS
from .verdict import Verdict

# All of these are our choices.
# One state's share that makes a baseline concentrated: with many states, and with fewer.
MANY_STATES, CONCENTRATED_AMONG_MANY, CONCENTRATED_AMONG_FEW = 5, 0.5, 0.8
# A baseline is falling if it loses this many standard errors, and this share of its H.
FALLING_ERRORS, FALLING_SHARE = 3, 0.1
# The Jensen-Shannon distance that replacing the states with about a third of the weight gives.
REPLACED_DISTANCE = 0.6

Caveat = Literal[
    "concentrated baseline",
    "falling baseline",
    "falling from the start",
    "swamped",
    "noise limited",
    "hidden by smoothing",
    "one step",
    "sparse",
    "small steps",
    "replaced",
]


def find_caveats(measurement: Measurement, judgement: Judgement) -> set[Caveat]:
    """The weaknesses of the baseline, the defaults and the samples that apply to this verdict.

    >>> measured = measure(Trajectory.from_counts([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]]))
    >>> find_caveats(measured, judge(measured))
    {'replaced'}
    """
    base, signal, trajectory = measurement.baseline, measurement.signal, measurement.deseasonalised
    entropy, errors, distance = trajectory.entropy, trajectory.uncertainty, measurement.distance
    start, end, last = base.steps[0], base.steps[-1], measurement.judged[-1]
    many = base.shares is not None and np.count_nonzero(base.shares) >= MANY_STATES
    concentrated = CONCENTRATED_AMONG_MANY if many else CONCENTRATED_AMONG_FEW
    noise = math.hypot(measurement.entropy_noise[start], measurement.entropy_noise[end])
    least_fall = max(FALLING_ERRORS * noise, FALLING_SHARE * base.entropy)
    steady = judgement.verdict is Verdict.HEALTHY and judgement.held and not judgement.exploded
    turn = round(measurement.cycle.periods[0].places) if measurement.cycle else 1
    moved = distance is not None and distance[measurement.judged[-turn:]].min() > REPLACED_DISTANCE
    counted_low = limits_passed(measurement, judgement.limits)["low entropy"]
    checks: dict[Caveat, object] = {
        "concentrated baseline": base.dominance is not None and base.dominance >= concentrated,
        "falling baseline": entropy[start] - entropy[end] > least_fall
        and measurement.reference is None,
        "falling from the start": measurement.reference and measurement.reference.falling,
        "swamped": judgement.defaults and signal.swamped,
        "noise limited": judgement.defaults and signal.noise_limited and not signal.swamped,
        "hidden by smoothing": entropy[last] <= judgement.h_min < signal.entropy[-1],
        "one step": len(measurement.judged) < LEAST_STEPS
        and errors is None
        and judgement.verdict > Verdict.HEALTHY
        and judgement.since == last,
        "sparse": errors and errors.too_small.any(),
        "small steps": np.any(
            (signal.entropy <= judgement.h_min) & signal.entropy_unsure & ~counted_low
        ),
        "replaced": steady and moved and not (errors and errors.too_small[last]),
    }
    return {caveat for caveat, holds in checks.items() if holds}
