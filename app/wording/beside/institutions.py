"""What to do about a live system, which cannot be restarted from a saved step."""

import numpy as np

from collapsescope.app.analysis import shifts
from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.guessing import names
from collapsescope.core.collapse import Verdict

from .segments import named

MARK_AN_EVENT = "make one change, and mark its date as an event to compare before and after"

_HOUR = 3_600_000
_CALENDAR = frozenset(("day", "week", "month", "quarter", "year", "yr"))


def is_live(result: JudgedRun) -> bool:
    """Whether it has no trials, and its steps are the calendar's: hours or longer."""
    source = result.source
    if source.run.branch_steps or source.run.logged_recovery is not None:
        return False
    if source.time_kind == "date":
        return bool(np.median(np.diff(source.axis)) >= _HOUR)
    return names.key(source.time_name) in _CALENDAR


def next_step(result: JudgedRun) -> str | None:
    """None where the usual advice holds."""
    judgement = result.judgement
    if judgement.exploded or judgement.course == "broken":
        return None
    if result.segments:
        worst = result.segments[0]
        since = result.at(worst.judgement.since)
        return f"Look into {named(worst)}: find what changed there at {since}."
    if result.withheld_segments:
        return "Have the segments that lost diversity looked into, in the full data."
    if judgement.verdict is Verdict.HEALTHY and judgement.course is None:
        loss = None if judgement.held else shifts.standing_loss(result)
        if loss is not None:
            return f"No limit is passed, but find what changed at {result.at(loss.step)}."
    if not is_live(result) or shifts.is_sudden_drop(result):
        return None
    if judgement.verdict is Verdict.HEALTHY or judgement.action == "continue":
        return None
    event = result.events[-1] if result.events else None
    began = shifts.loss_began(result)
    if event is None or event.step <= began or event.effect is None:
        measurement = result.measurement
        if measurement.baseline.inherited_steps and began == measurement.judged[0]:
            return f"The loss came before this log began. Find its cause, then {MARK_AN_EVENT}."
        if judgement.signs == ("one step",):
            return f"Find what has been narrowing it. Then {MARK_AN_EVENT}."
        return f"Find what changed around {result.at(began)}. Then {MARK_AN_EVENT}."
    name = quote(event.name, 40)
    if event.effect.direction == "rose":
        return (
            f"Diversity rose after {name}, but not enough. Try a stronger change, and mark it too."
        )
    if event.effect.direction == "fell":
        return f"Diversity fell after {name}: consider undoing it, and mark that as an event too."
    return f"No effect of {name} shows yet. Wait for more steps, or try another change and mark it."
