"""Agent drift: where did a long run go wrong?"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app.agents import display as output
from collapsescope.app.agents import pipeline, wording
from collapsescope.app.agents.fleet import AgentAudit, CheckedRuns
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.agents.result import TranscriptAudit
from collapsescope.app.dashboard import agent_desk, components, widgets
from collapsescope.app.dashboard.agent_desk import Desk
from collapsescope.app.dashboard.panels import (
    agent_join,
    agent_panel,
    agent_run,
    fleet_panel,
    save_offer,
)
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, counted
from collapsescope.app.reports.render import render
from collapsescope.app.reports.sections import agents as report
from collapsescope.app.wording.spelling import on_page

REDRAW_SECONDS = 4
MAX_REFUSALS = 3


def main() -> None:
    desk = agent_desk.current()
    agent_join.follow_bundle(desk)
    with st.sidebar:
        agent_panel.transcripts(desk)
    with st.container():
        _refusals(desk)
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
    agent_run.full_card(result, opened, in_fleet=audit.is_fleet)
    _tool_errors(result, opened)
    agent_run.triggers_and_events(result)
    tabs = {
        "Notes": partial(_notes, desk, result),
        "Every turn": partial(agent_run.any_turn, result),
        "Prevention, replayed": partial(agent_run.prevention, result),
        "Calibrate": partial(_calibration, desk, results, waiting=busy),
        "Export": partial(_export, desk, result, audit, waiting=busy),
    }
    widgets.lazy_tabs("agent_tabs", tabs)
    components.download_gate()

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


def _refusals(desk: Desk) -> None:
    """They stay until the next upload, or until they are dismissed."""
    for lead, message in desk.refusals[:MAX_REFUSALS]:
        widgets.problem(message, lead)
    if more := desk.refusals[MAX_REFUSALS:]:
        with st.expander(f"{counted(len(more), 'more file')} not taken"):
            widgets.bullets(message for _, message in more)
    if desk.refusals:
        st.button("Dismiss", "agent_dismiss", on_click=setattr, args=[desk, "refusals", ()])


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
                agent_run.turn_in_full(result, number)


def _notes(desk: Desk, result: AgentResult) -> None:
    to_the_letter = f"The specification, to the letter, would say: {wording.as_specified(result)}."
    widgets.bullets([*desk.named_policy.notes, *map(on_page, wording.notes(result)), to_the_letter])


def _calibration(desk: Desk, results: Sequence[AgentResult], *, waiting: bool) -> None:
    st.markdown(
        f"If you know that the {counted(len(results), 'run')} now loaded went well, the limits can "
        "be set just clear of the worst that they reach. From n runs, up to one new good run in n "
        "+ 1 will still pass each limit, so bring twenty or more."
    )
    st.button(
        "Calibrate on these runs",
        on_click=lambda: setattr(desk, "policy", pipeline.calibrate(results, desk.policy)),
        disabled=waiting,
    )


def _export(desk: Desk, result: AgentResult, audit: AgentAudit, *, waiting: bool) -> None:
    _details(desk)
    if (by := st.session_state.get("agent_by")) in audit.fleet.fields:
        audit = replace(audit, by=by)
    checked = CheckedRuns(audit, desk.sources, desk.named_policy, lambda: result)
    about = replace(desk.details, date=today(), run=result.run.title)

    def rendered(suffix: str) -> bytes:
        return render(report.compose(checked, about), suffix)

    with widgets.row():
        hint = "It has the figures and the flagged runs, and the open one in detail."
        widgets.report_buttons(
            "Download {} report", "agent-audit", rendered, disabled=waiting, help=hint
        )
        events = partial(output.to_log, result)
        widgets.download("Download the events", events, "events.collapse.log", disabled=waiting)
        if waiting:
            st.caption("Ready once every check has run.")
    save_offer.for_agents(checked, about, waiting=waiting)
    agent_join.offer(desk)
    st.caption("To repeat this in a terminal, download the COLLAPSE.md from the sidebar:")
    st.code(output.repeat_commands(audit.transcripts), language=None, wrap_lines=True)


def _details(desk: Desk) -> None:
    def field(widget: Any, name: str, label: str, hint: str, **options: Any) -> None:
        def set_to(value: Any) -> None:
            desk.details = replace(desk.details, **{name: value})

        value = getattr(desk.details, name)
        widgets.bound(widget, label, f"agent_{name}", value, set_to, help=hint, **options)

    with st.container(horizontal=True):
        field(st.text_input, "system", "System", "Its name in the report and in the register.")
        field(st.text_input, "owner", "Owner", "Who answers for it.")
        field(st.text_input, "rationale", "Why this policy?", "Printed in the report.")
    field(st.checkbox, "examples", "Quote the turns in the report", "Otherwise only their numbers.")


if __name__ == "__main__":
    main()
