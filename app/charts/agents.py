"""An agent's four triggers on one turn axis, and its context with and without the policy."""

import numpy as np

from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.core.agent.policy import Check
from collapsescope.core.agent.protocol import Replay
from collapsescope.core.agent.triggers import CheckResult
from collapsescope.core.series import Floats

from . import palette
from .figure import Axis, Figure, Layer, Line, Panel, Points, Rule, span, thinned

_TITLES: dict[Check, tuple[str, str]] = {
    "context": ("Context use", "of the window"),
    "drift": ("Drift from the first turns", "cosine distance"),
    "repetition": ("Repetition", "share repeated"),
    "coherence": ("Coherence with the constraints", "1 is consistent"),
}


def _line(name: str, values: Floats, colour: str, *, in_legend: bool = False) -> Line:
    turns = np.arange(1, len(values) + 1, dtype=float)
    return thinned(name, turns, values, colour, 1000, in_legend=in_legend)


def _markers(
    name: str, turns: tuple[int, ...], values: Floats, colour: str, shape: str
) -> list[Layer]:
    if not turns:
        return []
    at = np.array(turns, dtype=int)
    y = np.nan_to_num(values[at])
    return [Points(name, at + 1.0, y, colour, shape, in_legend=True, size=12)]


def _turn_axis(result: AgentResult) -> Axis:
    return Axis("turn", (0.0, len(result.run.readings.transcript.turns) + 1.0))


def checks_drawn(result: AgentResult) -> list[Check]:
    """A check that is off, or could not be measured, has no panel."""
    return [check for check, finding in result.findings.items() if finding.peak is not None]


def triggers(result: AgentResult) -> Figure:
    panels = [_panel(result, result.findings[check]) for check in checks_drawn(result)]
    nothing = Panel("No check was measured", Axis("", (0, 1)), [])
    return Figure(
        "Each check that was measured, turn by turn", _turn_axis(result), panels or [nothing]
    )


def _panel(result: AgentResult, finding: CheckResult) -> Panel:
    check, values = finding.check, finding.values
    title, unit = _TITLES[check]
    axis = Axis(
        unit, span(0, 1, values), "percent" if check in ("context", "repetition") else "number"
    )
    layers: list[Layer] = [_line(check, values, palette.BLUE)]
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
    layers: list[Layer] = [
        _line("as it ran", actual, palette.BLUE, in_legend=True),
        _line("with the policy", replay.tokens, palette.GREEN, in_legend=True),
        *_markers("checkpoint", replay.checkpoints, replay.tokens, palette.ORANGE, "◆"),
        *_markers("rotation", replay.rotations, replay.tokens, palette.PURPLE, "▼"),
    ]
    panel = Panel("", Axis("tokens", span(0, actual, replay.tokens)), layers)
    return Figure("The context's size with and without the policy", _turn_axis(result), [panel])
