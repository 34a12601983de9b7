"""What changed around each marked event."""

import math
from collections.abc import Iterator

from collapsescope.app.analysis.events import Event
from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.studies.events import LEAST_LOSS, Effect, Estimate

from ..numerals import rounded, states_worth
from ..verdict import in_nats
from .finding import Finding, Weight

NO_CAUSE = "One event shows no cause: something else may have changed at that time."


def event_findings(result: JudgedRun) -> Iterator[Finding]:
    """The user asked about these, so the latest is pressing."""
    for event in reversed(result.events):
        latest = event is result.events[-1]
        yield Finding("Event", _told(result, event), Weight.PRESSING if latest else Weight.NOTABLE)
    for event in result.events:
        if event.effect and event.effect.change:
            yield Finding("Compared", basis(result, event.name, event.effect), Weight.DETAIL)


def _told(result: JudgedRun, event: Event) -> str:
    named, effect = f"{quote(event.name, 40)} ({result.at(event.step)})", event.effect
    if effect is None:
        return f"{named} needs measured steps both before and after it to be compared."
    before, after = _levels(result, effect.before, effect.after)
    moved = f"stayed at {after}" if before == after else f"went from {before} to {after}"
    went = f"After {named}, diversity {moved} {_unit(result)}"
    if effect.change is None:
        return f"{went}, but the steps are too few to tell that from noise."
    if effect.regained and effect.direction != "fell":
        size = f"{_percent(effect.regained.value)} of the lost entropy regained"
        size += f" (95% interval {_span(effect.regained)})"
    elif in_nats(result):
        value, low, high = rounded(*vars(effect.change).values())
        size = f"{value} nats against the earlier trend (95% interval {low} to {high})"
    else:
        ratio = Estimate(*(math.expm1(min(each, 700)) for each in vars(effect.change).values()))
        size = f"{_percent(abs(ratio.value))} {'more' if ratio.value > 0 else 'fewer'} than the"
        size += f" earlier trend gives (95% interval {_span(ratio)})"
    if effect.direction == "unclear":
        return f"{went}, which noise or the earlier trend could explain: {size}."
    return f"{went}: {size}. Not firm, as one event shows no cause."


def basis(result: JudgedRun, name: str, effect: Effect) -> str:
    expected, reference, after, latest = _levels(
        result, effect.expected, effect.reference, effect.after, effect.latest or 0
    )
    told = (
        f"The {counted(effect.steps_after, 'step')} after {quote(name, 40)} against the "
        f"{effect.steps_before:,} before it, whose trend gives {expected} {_unit(result)}. The "
        f"healthy level was {reference}"
    )
    if effect.regained:
        told += "."
    elif effect.reference - max(effect.before, effect.expected) > LEAST_LOSS:
        told += ", but the steps are too few or too noisy to say what share of the loss came back."
    else:
        told += ", so nothing had clearly been lost."
    if effect.latest is None or latest == after:
        return told
    return f"{told} Later on, diversity stood at {latest}."


def _levels(result: JudgedRun, *entropies: float) -> list[str]:
    return rounded(*entropies) if in_nats(result) else list(map(states_worth, entropies))


def _unit(result: JudgedRun) -> str:
    return "nats" if in_nats(result) else "effective states"


def _percent(share: float) -> str:
    return f"{round(100 * share):,}%".replace("-", "−")


def _span(estimate: Estimate) -> str:
    return f"{_percent(estimate.low)} to {_percent(estimate.high)}"
