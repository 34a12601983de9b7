"""The agent audit: whose it is, and the ways in which it leaves the page."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app.analysis.agents.pipeline import AgentResult
from collapsescope.app.dashboard.shared import widgets
from collapsescope.app.dashboard.shared.panels import register_panel
from collapsescope.app.document import today
from collapsescope.app.records import agent_output as output
from collapsescope.app.reports.render.formats import render
from collapsescope.app.reports.sections import agents as report
from collapsescope.app.wording.agent.agent_runs import repeat_commands

from . import audit_link
from .agent_desk import Desk


def show(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    _particulars(desk)
    policy, sources = desk.named_policy, desk.sources
    about = replace(desk.about, date=today(), run=result.run.title)
    waiting = any(each.run.pending(desk.policy) for each in results)

    def rendered(suffix: str) -> bytes:
        return render(report.compose(sources, results, policy, about), suffix)

    with st.container(horizontal=True, vertical_alignment="center"):
        for suffix in (".pdf", ".html"):
            st.download_button(
                f"Download {suffix[1:].upper()} report",
                partial(rendered, suffix),
                f"agent-audit{suffix}",
                on_click="ignore",
                type="primary" if suffix == ".pdf" else "secondary",
                disabled=waiting,
                help="It lists every run, and gives the open one in detail.",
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
    register_panel.for_agents(sources, results, policy, about)
    audit_link.offer(desk)
    # The sidebar's policy has the open file's typed window, which suits no other file.
    typed = desk.windows.get(result.run.file)
    alike = [each for each in results if typed in (None, desk.windows.get(each.run.file))]
    which = "this" if len(alike) == len(results) else "the runs that have this context window"
    st.caption(f"To repeat {which} in a terminal, download the COLLAPSE.md from the sidebar:")
    st.code(repeat_commands(alike), language=None, wrap_lines=True)


def _particulars(desk: Desk) -> None:
    def field(widget: Any, name: str, label: str, hint: str, **options: Any) -> None:
        def set_to(value: Any) -> None:
            desk.about = replace(desk.about, **{name: value})

        value = getattr(desk.about, name)
        widgets.bound(widget, label, f"agent_{name}", value, set_to, help=hint, **options)

    with st.container(horizontal=True):
        field(
            st.text_input, "system", "System", "The report's title, and its name in the register."
        )
        field(st.text_input, "owner", "Owner", "Who answers for it.")
        field(st.text_input, "rationale", "Why this policy?", "Printed in the report.")
    field(st.checkbox, "examples", "Quote the turns in the report", "Otherwise only their numbers.")
