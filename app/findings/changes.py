"""When diversity changed for good, and which states moved."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.wording import terms
from collapsescope.app.wording.terms import effective, percent, rounded, states_worth
from collapsescope.core.collapse.shifts import Shift
from collapsescope.core.series import Floats, Ints
from collapsescope.core.studies.explanations import movers

from .finding import Check, Finding, Severity, StepMark

MOST_NAMED = 5
# Where no state's share moved this much, naming the first of them would mislead.
MIN_SHARE_MOVED = 0.002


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

    def to_dict(self) -> dict[str, Any]:
        record = asdict(self)
        return record | {"gained": list(record["gained"]), "lost": list(record["lost"])}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Change":
        gained = tuple(Mover(**mover) for mover in record["gained"])
        lost = tuple(Mover(**mover) for mover in record["lost"])
        return cls(record["step"], record["before"], record["after"], gained, lost)


def changes(run: JudgedRun) -> list[Change]:
    return [_change(run, shift) for shift in run.measurement.shifts]


def _change(run: JudgedRun, shift: Shift) -> Change:
    step = run.source.steps[shift.step]
    return Change(step, effective(shift.before), effective(shift.after), *_movers(run, shift))


def _movers(run: JudgedRun, shift: Shift) -> tuple[tuple[Mover, ...], tuple[Mover, ...]]:
    """The states that gained most, and those that lost most."""
    counts, samples = run.measurement.trajectory.counts, run.measurement.trajectory.samples
    if counts is None:
        return (), ()

    def shares(steps: Ints) -> Floats:
        if run.text is None:
            return counts.mean_shares(steps)
        return run.text.shares_in_hindsight(run.name, steps)

    def sample_size(steps: Ints) -> float:
        return math.inf if samples is None else float(samples[steps].sum())

    def named(states: Ints) -> tuple[Mover, ...]:
        return tuple(Mover(run.states[at], float(before[at]), float(after[at])) for at in states)

    before, after = shares(shift.steps_before), shares(shift.steps_after)
    sizes = sample_size(shift.steps_before), sample_size(shift.steps_after)
    gained, lost = movers(before, after, sizes)
    return named(gained), named(lost)


def find(run: JudgedRun) -> Iterator[Finding]:
    """One stands beside the verdict: the loss that remains, or else the largest change."""
    shifts = run.measurement.shifts
    if not shifts:
        return
    largest = sorted(shifts, key=lambda shift: -abs(shift.size))[:MOST_NAMED]
    first = run.standing_loss or largest[0]
    others = sorted((shift for shift in largest if shift is not first), key=lambda s: s.step)
    title = f"Lasting change (1 of {len(shifts)})" if others else "Lasting change"
    yield _finding(run, first, title, _severity(run))
    for shift in others:
        yield _finding(run, shift, "Another change", "low")
    more = len(shifts) - len(others) - 1
    if more:
        yield Finding("change", "low", "Smaller changes", f"{more} more are in the JSON.")


def _severity(run: JudgedRun) -> Severity:
    judgement = run.judgement
    # Where the score decides what to do, diversity's own history is a detail.
    if judgement.course not in (None, "steady"):
        return "low"
    unnoticed = run.standing_loss and judgement.action == "continue" and not judgement.held
    return "high" if unnoticed else "medium"


def _finding(run: JudgedRun, shift: Shift, title: str, severity: Severity) -> Finding:
    change = _change(run, shift)
    went = "rose" if shift.size > 0 else "fell"
    text = f"At {run.at(shift.step)}, diversity {went} {_levels(run, shift)}."
    text += _moved("Gained", "gain", change.gained) + _moved("Lost", "loss", change.lost)
    mark = StepMark(float(run.source.axis[shift.step]), f"change {_short_size(run, shift)}")
    return Finding("change", severity, title, text, change.step, change.to_dict(), (mark,))


def _levels(run: JudgedRun, shift: Shift) -> str:
    # A logged entropy drifts too, so a shift's two levels would be at odds with the summary's.
    if run.in_nats:
        return f"by {rounded(abs(shift.size))[0]}, as logged"
    before, after = terms.levels(run, shift.before, shift.after)
    if before == after:
        before, after = rounded(effective(shift.before), effective(shift.after))
    size = f"{'up' if shift.size > 0 else 'down'} {percent(abs(shift.share))}"
    if shift.share >= 1:
        size = f"{states_worth(shift.size)} times as many"
    return f"from {before} to {terms.with_unit(run, after)} ({size})"


def _short_size(run: JudgedRun, shift: Shift) -> str:
    """For a chart: "−45%", "×3.2" or "+0.12 nats"."""
    sign = "+" if shift.size > 0 else "−"
    if run.in_nats:
        return f"{sign}{rounded(abs(shift.size))[0]} nats"
    if shift.share >= 1:
        return f"×{states_worth(shift.size)}"
    return f"{sign}{percent(abs(shift.share))}"


def _moved(verb: str, noun: str, states: tuple[Mover, ...]) -> str:
    if not states:
        return ""
    if abs(states[0].after - states[0].before) < MIN_SHARE_MOVED:
        return f" The {noun} is spread thinly over many kinds."
    return f" {verb} most: {', '.join(map(_mover, states[:2]))}."


def _mover(mover: Mover) -> str:
    before, after = percent(mover.before), percent(mover.after)
    if before == after:
        before, after = (f"{share}%" for share in rounded(100 * mover.before, 100 * mover.after))
    return f"{quote(mover.state, 30)} ({before} to {after})"


CHECK = Check(kind="change", find=find, priority=1)
