"""An agent's four triggers on one turn axis, and its context with and without the policy."""

from collections.abc import Callable
from textwrap import shorten

import numpy as np

from collapsescope.app.agents import wording
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.core.agent.policy import Check
from collapsescope.core.agent.protocol import Replay
from collapsescope.core.agent.triggers import CheckResult
from collapsescope.core.series import Floats

from . import palette
from .figure import Axis, Figure, Line, Panel, Points, Rule, extremes, span
from .panels import Layers

_TITLES: dict[Check, tuple[str, str]] = {
    "context": ("Context use", "of the window"),
    "drift": ("Drift from the first turns", "cosine distance"),
    "repetition": ("Repetition", "share repeated"),
    "coherence": ("Coherence with the constraints", "1 is consistent"),
}


def _line(name: str, values: Floats, colour: str, *, in_legend: bool = False) -> Line:
    known = np.flatnonzero(~np.isnan(values))
    kept = known[extremes(values[known], 1000)]
    return Line(name, kept.astype(float) + 1, values[kept], colour, in_legend=in_legend)


def _markers(name: str, turns: tuple[int, ...], values: Floats, colour: str, shape: str) -> Layers:
    if not turns:
        return []
    at = np.array(turns, dtype=int)
    y = np.nan_to_num(values[at])
    return [Points(name, at + 1.0, y, colour, shape, in_legend=True, size=12)]


def _turn_axis(result: AgentResult) -> Axis:
    return Axis("turn", (0.0, len(result.run.readings.transcript.turns) + 1.0))


def triggers(result: AgentResult, spell: Callable[[str], str] = str) -> Figure:
    """`spell` turns the flags in a note into a front end's own words."""
    panels = [_panel(result, finding, spell) for finding in result.findings.values()]
    return Figure(
        "Context use, drift, repetition and coherence, turn by turn", _turn_axis(result), panels
    )


def _panel(result: AgentResult, finding: CheckResult, spell: Callable[[str], str]) -> Panel:
    check, values = finding.check, finding.values
    title, unit = _TITLES[check]
    axis = Axis(
        unit, span(0, 1, values), "percent" if check in ("context", "repetition") else "number"
    )
    if finding.peak is None:
        why = (
            "Turned off by the policy."
            if finding.status == "disabled"
            else wording.why_not_measured(result, check)
        )
        if check == "coherence" and not finding.threshold and result.policy.check_calls:
            found = wording.status(finding) if finding.events else "none is flagged"
            why = f"Only tool calls were checked: {found}."
        return Panel(title, axis, [], note=shorten(spell(why), 240, placeholder=" …"))
    layers: Layers = [_line(check, values, palette.BLUE)]
    if check == "context":
        context = result.run.readings.context
        if context.estimated:
            title += " (estimated)"
        layers += _markers("compaction", context.compactions, values, palette.GREEN, "◆")
    if finding.advisory:
        title += " (advisory)"
        layers += _markers("advisory", finding.events, values, palette.ORANGE, "▲")
    else:
        layers += _markers("trigger", finding.events, values, palette.VERMILION, "■")
    rule = Rule(
        finding.threshold, "limit", palette.VERMILION, "below" if check == "coherence" else "above"
    )
    return Panel(title, axis, layers, [rule])


def prevention(result: AgentResult, replay: Replay) -> Figure:
    actual = result.run.readings.context.tokens
    layers: Layers = [
        _line("as it ran", actual, palette.BLUE, in_legend=True),
        _line("with the policy", replay.tokens, palette.GREEN, in_legend=True),
        *_markers("checkpoint", replay.checkpoints, replay.tokens, palette.ORANGE, "◆"),
        *_markers("rotation", replay.rotations, replay.tokens, palette.PURPLE, "▼"),
    ]
    panel = Panel("", Axis("tokens", span(0, actual, replay.tokens)), layers)
    return Figure("The context's size with and without the policy", _turn_axis(result), [panel])
