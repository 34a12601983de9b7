"""Marked events: on a figure's time axis, and in the panel that trials would have."""

import numpy as np

from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import advice
from collapsescope.app.wording.sliders import has_trials

from . import palette
from .figure import Axis, Panel, Points, span

_LONGEST = 20


def regained(result: JudgedRun) -> Panel | None:
    """None for a run that has trials, or could have them and has no events."""
    if has_trials(result) or not (result.events or result.kind == "catalogue"):
        return None
    title = "D  Lost entropy regained after an event"
    shown = [
        (each, share) for each in result.events if (share := each.effect and each.effect.regained)
    ]
    if not shown:
        note = (
            "Nothing had clearly been lost before the event, or the steps are too few to tell."
            if result.events
            else f"No event is marked. To try a fix, {advice.MARK_AN_EVENT}."
        )
        return Panel(title, Axis("share", (-0.05, 1.08), "percent"), [], note=note)
    value, low, high = np.array([(share.value, share.low, share.high) for _, share in shown]).T
    points = Points(
        "regained",
        result.source.axis[[each.step for each, _ in shown]],
        value,
        palette.VIOLET,
        low=low,
        high=high,
        texts=[_label(each.name) for each, _ in shown],
    )
    reach = span(0, 1, value, np.clip([low, high], -1, 2))
    return Panel(title, Axis("share", reach, "percent"), [points])


def _label(name: str) -> str:
    shown = printable(name)
    return shown if len(shown) <= _LONGEST else f"{shown[: _LONGEST - 1]}…"
