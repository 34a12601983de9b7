"""One agent run: its verdict, its triggers with their evidence, and any of its turns."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from collapsescope.app.agents import display as output
from collapsescope.app.agents import wording
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.agents.result import TranscriptAudit
from collapsescope.app.agents.wording import cut, whole
from collapsescope.app.charts import agents as figures
from collapsescope.app.dashboard import components, widgets
from collapsescope.app.errors import counted, printable
from collapsescope.core.agent import protocol

KEPT_SHOWN = 20_000


def card(result: AgentResult, **parts: Any) -> None:
    tiles = [
        {
            "name": wording.NAMES[check],
            "comparison": wording.comparison(check, finding.peak, finding.threshold),
            "status": wording.status(finding).split(" at ")[0],
        }
        for check, finding in result.findings.items()
    ]
    parts |= {"conditions": tiles, "synthetic": result.run.readings.transcript.synthetic}
    components.card(wording.severity(result), wording.headline(result), "agent_verdict", **parts)


def full_card(result: AgentResult, run: TranscriptAudit, *, in_fleet: bool) -> None:
    """In a fleet it stands under the fleet's headline, and leaves the next step to that."""
    transcript = result.run.readings.transcript
    turns = counted(len(transcript.turns), "turn")
    told = [f"{printable(result.run.title)}: {turns}, read as {transcript.source_format}."]
    if run.failed and run.events:
        told.append("It failed its task.")
    if run.stuck_turns:
        told.append(output.time_stuck(run))
    card(
        result,
        summary=" ".join(told),
        minor=in_fleet,
        next=None if in_fleet else _next_step(result),
    )


def _next_step(result: AgentResult) -> str:
    if result.events:
        return "Click an event on a chart, and read its evidence below."
    if result.run.pending(result.policy):
        return "Wait for the checks that are still running."
    if result.run.readings.transcript.failed:
        return "No check explains the failure: read it under Every turn."
    if wording.gaps_of(result, mendable=True):
        return "Read the Notes below for what could not be checked, and why."
    return "Turn a check on in the sidebar." if result.unchecked else "Nothing needs doing."


def triggers_and_events(result: AgentResult) -> None:
    events = {}
    for turn, finding in result.events:
        kind = f"{finding.check} (advisory)" if finding.advisory else finding.check
        events[f"Turn {turn + 1}: {kind}"] = turn, finding

    def open_nearest(point: dict[str, Any]) -> None:
        clicked = figures.checks_drawn(result)[point["panel"] : point["panel"] + 1]

        def distance(name: str) -> tuple[bool, float]:
            turn, finding = events[name]
            return finding.check not in clicked, abs(turn + 1 - point["x"])

        if events:
            st.session_state["agent_event"] = min(events, key=distance)

    figure = figures.triggers(result)
    components.chart(figure, "agent_triggers", 370, view=result.run.title, on_click=open_nearest)
    with st.container():
        if not events:
            return
        if st.session_state.get("agent_event") not in events:
            st.session_state["agent_event"] = next(
                name for name, event in events.items() if event == result.main_event
            )
        chosen = st.selectbox(
            "Event", events, key="agent_event", label_visibility="collapsed", width=320
        )
        turn, finding = events[chosen]
        told, exhibits = wording.evidence(result, turn, finding)
        widgets.paragraph(told)
        for place, exhibit in zip(st.columns(2), exhibits, strict=False):
            with place:
                widgets.highlighted(exhibit.title, exhibit.text, exhibit.spans)
        _named_turns(result, result.grounds(turn, finding).turns, chosen)
        if not finding.advisory:
            with st.expander("The five recovery steps at this event"):
                widgets.bullets(wording.recovery_steps(result, turn, finding))


def _named_turns(result: AgentResult, turns: Sequence[int], event: str) -> None:
    opened = st.pills(
        "Read a turn whole",
        [turn + 1 for turn in turns],
        selection_mode="multi",
        key=f"agent_named_{result.run.title}_{event}",
        help="Every turn that this evidence rests on. Choose two to see them side by side.",
    )
    numbers = sorted(opened)
    for row in range(0, len(numbers), 2):
        pair = numbers[row : row + 2]
        for place, number in zip(st.columns(len(pair), border=True), pair, strict=True):
            with place:
                turn_in_full(result, number)


def any_turn(result: AgentResult) -> None:
    last = len(result.run.readings.transcript.turns)
    key, hint = f"agent_turn_{result.run.title}_{last}", "Any turn of the open run, whole."
    number = st.number_input(f"Turn, of {last:,}", 1, last, key=key, width=200, help=hint)
    turn_in_full(result, number)


def turn_in_full(result: AgentResult, number: int) -> None:
    for title, text in whole(result.run.readings.transcript.turns[number - 1]):
        widgets.highlighted(f"Turn {number}: {title.lower()}", text)


def prevention(result: AgentResult) -> None:
    readings = result.run.readings
    replay = protocol.replay(readings.transcript, readings.context, result.policy)
    st.markdown(
        "Followed from the start, the policy would have made "
        f"{counted(len(replay.checkpoints), 'checkpoint')} and "
        f"{counted(len(replay.rotations), 'rotation')}, if each turn had added what it really did."
    )
    figure = figures.prevention(result, replay)
    components.chart(figure, "agent_prevention", 280, view=result.run.title)
    moments = {*replay.checkpoints, *replay.rotations, *(turn for turn, _ in result.events)}
    if not moments:
        return
    turn = st.selectbox(
        "What it would have kept at",
        sorted(moments),
        format_func=lambda turn: f"turn {turn + 1}",
        width=320,
        help="A checkpoint, a rotation or an event.",
    )
    kept = protocol.compact(readings.transcript, result.policy, turn + 1)
    opening = cut("\n\n".join([kept.system, kept.task, *kept.constraints]), KEPT_SHOWN)
    latest = cut("\n\n".join(turn.output for turn in kept.turns), KEPT_SHOWN)
    left, right = st.columns(2)
    with left:
        widgets.highlighted("System prompt, task and constraints, verbatim", opening)
        widgets.highlighted(f"The last {counted(len(kept.turns), 'turn')}, verbatim", latest)
    with right:
        widgets.highlighted("Sentences kept from the earlier turns", "\n".join(kept.summary))
