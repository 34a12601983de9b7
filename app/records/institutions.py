"""Segments and events, as the JSON gives them. Levels are in effective states."""

import math
from typing import Any

from collapsescope.app.analysis.events import Event
from collapsescope.app.analysis.segments import severity
from collapsescope.app.judged import JudgedRun


def segment_records(results: list[JudgedRun]) -> list[dict[str, Any]]:
    """Those of every run, the worst first."""
    found = [(result, segment) for result in results for segment in result.segments]
    return [
        {
            "column": segment.column,
            "value": segment.value,
            "verdict": str(segment.judgement.verdict),
            "run": result.name,
            "since": result.label(segment.judgement.since),
            "before": _states(segment.measurement.baseline.entropy),
            "after": _states(segment.measurement.signal.entropy[-1]),
        }
        for result, segment in sorted(found, key=lambda pair: severity(pair[1]), reverse=True)
    ]


def event_records(result: JudgedRun) -> list[dict[str, Any]]:
    return [_event(result, each) for each in result.events]


def _event(result: JudgedRun, event: Event) -> dict[str, Any]:
    effect = event.effect
    share, change = effect and effect.regained, effect and effect.change
    return {
        "step": result.label(event.step),
        "name": event.name,
        "before": effect and _states(effect.before),
        "after": effect and _states(effect.after),
        "expected": effect and _states(effect.expected),
        "regained": share and share.value,
        "low": share and share.low,
        "high": share and share.high,
        "change": change and change.value,
        "change_low": change and change.low,
        "change_high": change and change.high,
    }


def _states(entropy: float) -> float:
    return math.exp(min(entropy, 700))
