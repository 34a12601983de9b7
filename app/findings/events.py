"""What changed around each event that the user marked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from collapsescope.app.errors import counted, quote
from collapsescope.app.events import Event
from collapsescope.app.judged import JudgedRun
from collapsescope.app.segments import WorseSegment
from collapsescope.app.wording import terms
from collapsescope.app.wording.terms import effective, rounded
from collapsescope.core.studies.events import LEAST_LOSS, Effect, Estimate

from .finding import Check, Finding, Severity, StepMark
from .segments import named as segment_name

MOST_SEGMENTS = 3


def event_records(run: JudgedRun) -> list[dict[str, Any]]:
    """Levels are in effective states."""
    return [_with_segments(run, event) for event in run.events]


def find(run: JudgedRun) -> Iterator[Finding]:
    """The user asked about these, so the latest comes first on the screen."""
    for event in reversed(run.events):
        severity: Severity = "high" if event is run.events[-1] else "medium"
        mark = StepMark(float(run.source.axis[event.step]), event.name, "event")
        text, since = _outcome(run, event), run.label(event.step)
        for segment, own in _in_segments(run, event)[:MOST_SEGMENTS]:
            text += f" {_in_segment(run, segment, own)}"
        if any(effect.direction in ("rose", "fell") for effect in _effects(run, event)):
            text += " One event does not prove a cause."
        figures = _with_segments(run, event)
        yield Finding("event", severity, "Event", text, since, figures, (mark,))
    for event in run.events:
        if event.effect and event.effect.change:
            text = _basis(run, event.name, event.effect)
            yield Finding("event", "low", "Compared", text, run.label(event.step))


def _in_segments(run: JudgedRun, event: Event) -> list[tuple[WorseSegment, Effect]]:
    """Its effect on each segment that is or was worse than the whole."""
    return [
        (segment, own.effect)
        for segment in (*run.segments, *run.healed_segments)
        for own in segment.events
        if own.step == event.step and own.effect
    ]


def _effects(run: JudgedRun, event: Event) -> list[Effect]:
    return list(filter(None, [event.effect, *(own for _, own in _in_segments(run, event))]))


def _with_segments(run: JudgedRun, event: Event) -> dict[str, Any]:
    segments = [
        {"column": segment.column, "value": segment.value}
        | _record(run, replace(event, effect=own))
        for segment, own in _in_segments(run, event)
    ]
    return _record(run, event) | {"segments": segments}


def _in_segment(run: JudgedRun, segment: WorseSegment, effect: Effect) -> str:
    before, after = terms.levels(run, effect.before, effect.after)
    text = f"In the {segment_name(segment)}, it {terms.moved(before, after)}"
    if before != after and effect.direction not in ("rose", "fell"):
        return f"{text}, which chance or the earlier trend could explain."
    return f"{text}."


def _record(run: JudgedRun, event: Event) -> dict[str, Any]:
    effect = event.effect
    share, change = effect and effect.regained, effect and effect.change
    return {
        "step": run.label(event.step),
        "name": event.name,
        "before": effect and effective(effect.before),
        "after": effect and effective(effect.after),
        "expected": effect and effective(effect.expected),
        "regained": share and share.value,
        "low": share and share.low,
        "high": share and share.high,
        "change": change and change.value,
        "change_low": change and change.low,
        "change_high": change and change.high,
    }


def _outcome(run: JudgedRun, event: Event) -> str:
    named, effect = f"{quote(event.name, 40)} ({run.at(event.step)})", event.effect
    if effect is None:
        return f"{named} needs measured steps both before and after it to be compared."
    before, after = terms.levels(run, effect.before, effect.after)
    went = f"After {named}, diversity {terms.moved(before, after, terms.with_unit(run, after))}"
    if effect.change is None:
        return f"{went}, but the steps are too few to tell that from chance."
    size = _size(run, effect.change)
    if effect.direction == "unclear":
        return f"{went}, which chance or the earlier trend could explain: {size}."
    return f"{went}." if before == after else f"{went}: {size}."


def _size(run: JudgedRun, change: Estimate) -> str:
    if run.in_nats:
        value, low, high = rounded(change.value, change.low, change.high)
        return f"{value} against the earlier trend (95% range: {low} to {high})"
    ratio = Estimate(*(math.expm1(min(nats, 700)) for nats in vars(change).values()))
    way = "more" if ratio.value > 0 else "fewer"
    return f"{_percent(abs(ratio.value))} {way} than the earlier trend gives ({_range(ratio)})"


def _basis(run: JudgedRun, name: str, effect: Effect) -> str:
    expected, reference, after, latest = terms.levels(
        run, effect.expected, effect.reference, effect.after, effect.latest or 0
    )
    text = (
        f"The {counted(effect.steps_after, 'step')} after {quote(name, 40)} against the "
        f"{effect.steps_before:,} before it, whose trend gives {terms.with_unit(run, expected)}. "
        f"The healthy level was {reference}"
    )
    # This share is on the scale of entropy, so it stays apart from the figures in kinds.
    if effect.regained and effect.direction != "fell":
        share = _percent(effect.regained.value)
        text += f", and {share} of the lost entropy was regained ({_range(effect.regained)})."
    elif effect.regained:
        text += "."
    elif effect.reference - max(effect.before, effect.expected) > LEAST_LOSS:
        text += ", but the steps are too few or too noisy to say what share of the loss came back."
    else:
        text += ", so nothing had clearly been lost."
    if effect.latest is None or latest == after:
        return text
    return f"{text} Later on, diversity stood at {latest}."


def _percent(share: float) -> str:
    return f"{round(100 * share):,}%".replace("-", "−")


def _range(estimate: Estimate) -> str:
    return f"95% range: {_percent(estimate.low)} to {_percent(estimate.high)}"


CHECK = Check(kind="event", find=find, priority=2)
