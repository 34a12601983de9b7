"""A run's lasting changes and cycles, in its own steps and states."""

import math
from dataclasses import dataclass

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import Label
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.cycles import DAY, EXPECTED_TURNS, Calendar
from collapsescope.core.collapse.shifts import Shift
from collapsescope.core.series import Ints
from collapsescope.core.studies.explanations import movers

# A weekend, or a night, is over within so many days.
LONGEST_DIP = 2
# A drop is sudden if it makes up this share of all that has been lost. Our choice.
SUDDEN_SHARE = 0.25


@dataclass(frozen=True)
class Mover:
    """A state, and its share before and after a change."""

    state: str
    before: float
    after: float


@dataclass(frozen=True)
class Change:
    """A lasting shift in diversity.

    step: the first at the new level.
    before, after: the two levels, in effective states.
    gained, lost: the states whose shares moved most, the largest move first.
    """

    step: Label
    before: float
    after: float
    gained: tuple[Mover, ...]
    lost: tuple[Mover, ...]


@dataclass(frozen=True)
class Recurrence:
    """A cycle in diversity.

    name: "daily", "weekly" or "yearly"; None for any other, and in numbered steps.
    period: in days if the steps are dated, else in their own numbers.
    swing: the share of the effective states at its highest point that its lowest point lacks.
    """

    name: Calendar | None
    period: float
    swing: float


def change_at(result: JudgedRun, shift: Shift) -> Change:
    trajectory, sides = result.measurement.trajectory, (shift.steps_before, shift.steps_after)
    gained = lost = tuple[Mover, ...]()
    if (counts := trajectory.counts) is not None:
        text, samples = result.text, trajectory.samples
        before, after = (
            counts.mean_shares(steps)
            if text is None
            else text.shares_in_hindsight(result.name, steps)
            for steps in sides
        )
        n, m = (math.inf if samples is None else float(samples[steps].sum()) for steps in sides)

        def named(states: Ints) -> tuple[Mover, ...]:
            return tuple(
                Mover(result.states[at], float(before[at]), float(after[at])) for at in states
            )

        gained, lost = map(named, movers(before, after, (n, m)))
    levels = (math.exp(min(each, 700)) for each in (shift.before, shift.after))
    return Change(result.source.steps[shift.step], next(levels), next(levels), gained, lost)


def changes(result: JudgedRun) -> list[Change]:
    return [change_at(result, shift) for shift in result.measurement.shifts]


def cycles(result: JudgedRun) -> list[Recurrence]:
    if (cycle := result.measurement.cycle) is None:
        return []
    unit = DAY if result.source.time_kind == "date" else 1
    return [
        Recurrence(each.name, each.length / unit, -math.expm1(-np.ptp(part)))
        for each, part in zip(cycle.periods, cycle.parts, strict=True)
    ]


def largest(result: JudgedRun, most: int) -> list[Shift]:
    return sorted(result.measurement.shifts, key=lambda each: -abs(each.size))[:most]


def standing_loss(result: JudgedRun) -> Shift | None:
    """The largest fall of which the run has not won back half."""
    now = result.judgement.recent_entropy
    falls = [each for each in result.measurement.shifts if each.size < 0]
    standing = [each for each in falls if now < each.after - each.size / 2]
    return min(standing, key=lambda each: each.size, default=None)


def loss_began(result: JudgedRun) -> int:
    """Where a warning that follows a contraction is the same loss, in part made good."""
    if not has_partly_recovered(result):
        return result.judgement.since
    steps = result.measurement.judged
    healthy = np.flatnonzero(result.judgement.verdicts[steps] == Verdict.HEALTHY)
    return int(steps[healthy[-1] + 1 if len(healthy) else 0])


def has_partly_recovered(result: JudgedRun) -> bool:
    """Whether it came to a warning from a contraction, and is still the better for it."""
    judgement, measurement = result.judgement, result.measurement
    at = int(np.searchsorted(measurement.judged, judgement.since))
    if judgement.verdict is not Verdict.WARNING or judgement.exploded or not at:
        return False
    entropy = measurement.signal.entropy
    was = judgement.verdicts[measurement.judged[at - 1]]
    return bool(was > Verdict.WARNING and entropy[-1] > entropy[at - 1])


def is_sudden_drop(result: JudgedRun) -> bool:
    """Whether a limit has only just been passed, and not as the last inch of a long fall."""
    judgement, measurement = result.judgement, result.measurement
    if judgement.signs != ("one step",):
        return False
    entropy, reference = measurement.signal.entropy, measurement.baseline.entropy
    before = entropy[max(int(np.searchsorted(measurement.judged, judgement.since)) - 1, 0)]
    lost = reference - entropy[-1]
    return bool(lost <= 0 or before - entropy[-1] >= SUDDEN_SHARE * lost)


def may_be_weekly(result: JudgedRun) -> bool:
    """Whether an alarm has just begun in a dated log that is too short to show a weekly cycle."""
    axis, judgement = result.source.axis, result.judgement
    young = axis[-1] - axis[0] < (7 * EXPECTED_TURNS - 1) * DAY
    fresh = (
        judgement.verdict > Verdict.HEALTHY and axis[-1] - axis[judgement.since] < LONGEST_DIP * DAY
    )
    daily = result.source.time_kind == "date" and np.median(np.diff(axis)) == DAY
    return bool(daily and young and fresh)
