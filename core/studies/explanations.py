"""What a reader should know beside a verdict: its weaknesses, and the states that moved.

Nothing here changes a verdict.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from collapsescope.core.collapse.judgement import Judgement, Verdict
from collapsescope.core.collapse.limits import limits_passed
from collapsescope.core.collapse.measurement import Measurement
from collapsescope.core.collapse.reference import least_difference
from collapsescope.core.series import SEARCH_ERRORS, SHORT_RUN, Floats, Ints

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
    # A baseline is concentrated where one state is halfway from an even share to all.
    states = 2 if base.shares is None else np.count_nonzero(base.shares)
    concentrated = (1 / states + 1) / 2
    noise = math.hypot(measurement.entropy_noise[start], measurement.entropy_noise[end])
    least_fall = least_difference(base.entropy, noise)
    steady = judgement.verdict is Verdict.HEALTHY and judgement.held and not judgement.exploded
    turn = round(measurement.cycle.periods[0].places) if measurement.cycle else 1
    moved = distance is not None and distance[measurement.judged[-turn:]].min() > REPLACED_DISTANCE
    unsure_low = (signal.entropy <= judgement.h_min) & signal.entropy_unsure
    checks: dict[Caveat, object] = {
        "concentrated baseline": base.dominance is not None and base.dominance >= concentrated,
        "falling baseline": entropy[start] - entropy[end] > least_fall
        and measurement.reference is None,
        "falling from the start": measurement.reference and measurement.reference.falling,
        "swamped": judgement.defaults and signal.swamped,
        "noise limited": judgement.defaults and signal.noise_limited and not signal.swamped,
        "hidden by smoothing": entropy[last] <= judgement.h_min < signal.entropy[-1],
        "one step": len(measurement.judged) < SHORT_RUN
        and errors is None
        and judgement.verdict > Verdict.HEALTHY
        and judgement.since == last,
        "sparse": errors and errors.too_small.any(),
        "small steps": unsure_low.any()
        and np.any(unsure_low & ~limits_passed(measurement, judgement.limits)["low entropy"]),
        "replaced": steady and moved and not (errors and errors.too_small[last]),
    }
    return {caveat for caveat, holds in checks.items() if holds}


# Our choices: a state is lost at this part of its baseline share, and takes over on this gain.
LOST_BELOW, TAKEOVER_GAIN = 0.1, 0.25

# With fewer observations expected, a state's absence may be chance: exp(-5) is under 1%.
MIN_EXPECTED = 5


@dataclass(frozen=True, eq=False)
class StateChanges:
    """Each state's share in the baseline and at the last step. `lost` has the largest first."""

    before: Floats
    after: Floats
    took_over: int | None
    lost: Ints


def state_changes(
    measurement: Measurement, judgement: Judgement, before: Floats | None = None
) -> StateChanges | None:
    """Compare the last judged step with the baseline. None for a log, which has no states.

    `before` stands in for the baseline's shares.

    >>> measured = measure(Trajectory.from_counts([[30, 30, 40], [95, 3, 2]]))
    >>> changes = state_changes(measured, judge(measured))
    >>> changes.took_over, changes.lost.tolist()
    (0, [2, 1])
    """
    trajectory = measurement.trajectory
    if before is None and measurement.cycle and trajectory.counts is not None:
        before = trajectory.counts.mean_shares(measurement.baseline_for_last)
    before = measurement.baseline.shares if before is None else before
    if trajectory.counts is None or before is None:
        return None
    last = measurement.judged[-1]
    after = trajectory.counts.mean_shares([last])
    gone = (before > 0) & (after <= LOST_BELOW * before)
    if trajectory.samples is not None:
        gone &= before * trajectory.samples[last] >= MIN_EXPECTED
    lost, top = np.flatnonzero(gone), int(after.argmax())
    took_over = (
        top if judgement.high_dominance or after[top] > before[top] + TAKEOVER_GAIN else None
    )
    return StateChanges(before, after, took_over, lost[np.argsort(-before[lost], kind="stable")])


# Our choices: so many are named each way, that moved by this part of the largest move that
# way, and beyond chance.
MOST_NAMED, LEAST_PART = 3, 0.1


def movers(
    before: Floats, after: Floats, samples: tuple[float, float] = (math.inf, math.inf)
) -> tuple[Ints, Ints]:
    """From each state's share on the two sides, and the observations behind them; largest first.

    A move's standard error is the binomial one, sqrt(p (1 - p) (1 / n + 1 / m)).

    >>> movers(np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.31, 0.59]), (1000, 1000))
    (array([2]), array([0]))
    """
    moved, share = after - before, (after + before) / 2
    error = np.sqrt(np.abs(share * (1 - share)) * sum(1 / size for size in samples))

    def most(moves: Floats) -> Ints:
        clear = np.flatnonzero(moves > np.maximum(SEARCH_ERRORS * error, LEAST_PART * moves.max()))
        return clear[np.argsort(-moves[clear], kind="stable")[:MOST_NAMED]]

    return most(moved), most(-moved)
