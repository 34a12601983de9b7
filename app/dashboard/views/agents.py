"""Agent drift: where did a long run go wrong?"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app.agents import display as output
from collapsescope.app.agents import pipeline, wording
from collapsescope.app.agents.fleet import CheckedRuns
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.agents.result import TranscriptAudit
from collapsescope.app.agents.wording import cut, whole
from collapsescope.app.charts import agents as figures
from collapsescope.app.dashboard import agent_desk, components, widgets
from collapsescope.app.dashboard.agent_desk import Desk
from collapsescope.app.dashboard.panels import agent_panel, downloads, fleet_panel
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, counted, printable
from collapsescope.app.reports.render import render
from collapsescope.app.reports.sections import agents as report
from collapsescope.app.wording.spelling import on_page
from collapsescope.core.agent import protocol
from collapsescope.core.agent.policy import BUILT_IN

REDRAW_SECONDS = 4
MAX_REFUSALS = 3
KEPT_SHOWN = 20_000


def main() -> None:
    desk = agent_desk.current()
    agent_panel.follow_bundle(desk)
    with st.sidebar:
        agent_panel.transcripts(desk)
    with st.container():
        refusals(desk)
        progress = widgets.progress_bar()
    try:
        results = desk.results(desk.sources)
    except InputError as error:
        widgets.problem(str(error))
        st.stop()

    audit = desk.audit(results)
    busy = any(judged.run.pending(desk.policy) for judged in results)
    opened = fleet_panel.show(desk, audit, waiting=busy)
    result = results[audit.transcripts.index(opened)]
    with st.sidebar:
        agent_panel.policy(desk, result, results)
    card(result)
    _tool_errors(result, opened)
    triggers_and_events(result)
    tabs = {
        "Notes": notes,
        "Every turn": any_turn,
        "Prevention, replayed": prevention,
        "Calibrate": calibration,
        "Export": _export,
    }
    widgets.lazy_tabs("agent_tabs", tabs, desk, result, results)
    downloads.show_gate()

    # Context and repetition are on the page by now. The checks that need a model follow, the open
    # run's first, and the page is drawn again as they come in.
    runs = [result.run, *(judged.run for judged in results if judged is not result)]
    waiting = [(run, check) for run in runs for check in run.pending(desk.policy)]
    started = time.monotonic()
    for run, check in waiting:
        progress(1 - len(waiting) / (2 * len(runs)), f"Measuring {check}")
        pipeline.measure(run, check, desk.policy, progress)
        if run is result.run or time.monotonic() - started > REDRAW_SECONDS:
            break
    if waiting:
        st.rerun()


def refusals(desk: Desk) -> None:
    """They stay until the next upload, or until they are dismissed."""
    for lead, message in desk.refusals[:MAX_REFUSALS]:
        widgets.problem(message, lead)
    if more := desk.refusals[MAX_REFUSALS:]:
        with st.expander(f"{counted(len(more), 'more file')} not taken"):
            widgets.bullets(message for _, message in more)
    if desk.refusals:
        st.button("Dismiss", "agent_dismiss", on_click=setattr, args=[desk, "refusals", ()])


def card(result: AgentResult, *, live: bool = False) -> None:
    transcript = result.run.readings.transcript
    conditions = [
        {
            "name": wording.NAMES[check],
            "comparison": wording.comparison(check, finding.peak, finding.threshold),
            "status": wording.status(finding).split(" at ")[0],
        }
        for check, finding in result.findings.items()
    ]
    data = components.banner(wording.severity(result), wording.headline(result)) | {
        "synthetic": transcript.synthetic,
        "conditions": conditions,
    }
    if not live:
        run = TranscriptAudit.of(result, BUILT_IN["calibrated"])
        data["summary"] = (
            f"{printable(result.run.title)}: {counted(len(transcript.turns), 'turn')}, read "
            f"as {transcript.source_format}. "
            f"{'It failed its task. ' if run.failed and run.events else ''}"
            f"{output.time_stuck(run) + ' ' if run.stuck_turns else ''}"
            f"The specification, to the letter, would say: {wording.as_specified(result)}."
        )
        data["next"] = _next_step(result)
    components.mount("verdict", "agent_verdict", data)


def _tool_errors(result: AgentResult, run: TranscriptAudit) -> None:
    """The turns behind the tool errors that were clicked."""
    chosen = fleet_panel.selection()
    with st.container():
        if turns := chosen.error_turns(run) if chosen else []:
            key = f"agent_erred_{run.title}_{turns}"
            hint = "Those of the open run."
            number = st.pills(
                "Turns with a tool error", turns, default=turns[0], key=key, help=hint
            )
            if number:
                _turn(result, number)


def _next_step(result: AgentResult) -> str:
    if result.events:
        return "Click an event on a chart, and read its evidence below."
    if result.run.pending(result.policy):
        return "Wait for the checks that are still running."
    if result.run.readings.transcript.failed:
        return "No check explains the failure: read it under Every turn."
    if any(finding.status == "not_measured" for finding in result.findings.values()):
        return "Read the Notes below for what could not be checked, and why."
    return "Turn a check on in the sidebar." if result.unchecked else "Nothing needs doing."


def notes(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    found = [*desk.named_policy.notes, *map(on_page, wording.notes(result))]
    widgets.bullets(found or ["Nothing was assumed."])


def prevention(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    readings = result.run.readings
    replay = protocol.replay(readings.transcript, readings.context, result.policy)
    st.markdown(
        "Followed from the start, the policy would have made "
        f"{counted(len(replay.checkpoints), 'checkpoint')} and "
        f"{counted(len(replay.rotations), 'rotation')}, if each turn had added what it really did."
    )
    components.chart(
        figures.prevention(result, replay), "agent_prevention", 280, view=result.run.title
    )
    if moments := sorted(
        {*replay.checkpoints, *replay.rotations, *(turn for turn, _ in result.events)}
    ):
        turn = st.selectbox(
            "What it would have kept at",
            moments,
            format_func=lambda turn: f"turn {turn + 1}",
            width=320,
            help="A checkpoint, a rotation or an event.",
        )
        kept = protocol.compact(readings.transcript, result.policy, turn + 1)
        left, right = st.columns(2)
        with left:
            widgets.highlighted(
                "System prompt, task and constraints, verbatim",
                cut("\n\n".join([kept.system, kept.task, *kept.constraints]), KEPT_SHOWN),
                (),
            )
            widgets.highlighted(
                f"The last {counted(len(kept.turns), 'turn')}, verbatim",
                cut("\n\n".join(turn.output for turn in kept.turns), KEPT_SHOWN),
                (),
            )
        with right:
            widgets.highlighted(
                "Sentences kept from the earlier turns", "\n".join(kept.summary), ()
            )


def calibration(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    st.markdown(
        f"If you know that the {counted(len(results), 'run')} now loaded went well, the limits can "
        "be set just clear of the worst that they reach. From n runs, up to one new good run in n "
        "+ 1 will still pass each limit, so bring twenty or more."
    )
    st.button(
        "Calibrate on these runs",
        on_click=lambda: setattr(desk, "policy", pipeline.calibrate(results, desk.policy)),
        disabled=any(judged.run.pending(desk.policy) for judged in results),
    )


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
                _turn(result, number)


def any_turn(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    last = len(result.run.readings.transcript.turns)
    number = st.number_input(
        f"Turn, of {last:,}",
        1,
        last,
        key=f"agent_turn_{result.run.title}_{last}",
        width=200,
        help="Any turn of the open run, whole.",
    )
    _turn(result, number)


def _turn(result: AgentResult, number: int) -> None:
    for title, text in whole(result.run.readings.transcript.turns[number - 1]):
        widgets.highlighted(f"Turn {number}: {title.lower()}", text, ())


def _export(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    _particulars(desk)
    audit = desk.audit(results)
    if (by := st.session_state.get("agent_by")) in audit.fleet.fields:
        audit = replace(audit, by=by)
    checked = CheckedRuns(audit, desk.sources, desk.named_policy, lambda: result)
    about = replace(desk.details, date=today(), run=result.run.title)
    waiting = any(judged.run.pending(desk.policy) for judged in results)

    def rendered(suffix: str) -> bytes:
        return render(report.compose(checked, about), suffix)

    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.report_buttons(
            "Download {} report",
            "agent-audit",
            rendered,
            disabled=waiting,
            help="It has the figures and the flagged runs, and the open one in detail.",
        )
        st.download_button(
            "Download the events",
            partial(output.to_log, result),
            "events.collapse.log",
            on_click="ignore",
            disabled=waiting,
            help="Those of the open run, as .collapse.log lines.",
        )
        if waiting:
            st.caption("Ready once every check has run.")
    downloads.offer_to_save_agents(checked, about, waiting=waiting)
    agent_panel.offer(desk)
    st.caption("To repeat this in a terminal, download the COLLAPSE.md from the sidebar:")
    st.code(output.repeat_commands(audit.transcripts), language=None, wrap_lines=True)


def _particulars(desk: Desk) -> None:
    def field(widget: Any, name: str, label: str, hint: str, **options: Any) -> None:
        def set_to(value: Any) -> None:
            desk.details = replace(desk.details, **{name: value})

        value = getattr(desk.details, name)
        widgets.bound(widget, label, f"agent_{name}", value, set_to, help=hint, **options)

    with st.container(horizontal=True):
        field(
            st.text_input, "system", "System", "The report's title, and its name in the register."
        )
        field(st.text_input, "owner", "Owner", "Who answers for it.")
        field(st.text_input, "rationale", "Why this policy?", "Printed in the report.")
    field(st.checkbox, "examples", "Quote the turns in the report", "Otherwise only their numbers.")


if __name__ == "__main__":
    main()
