"""Live: a run as it grows, with its events and its pause. It follows a served file, or a demo."""

import os
from pathlib import Path

import streamlit as st

from collapsescope.app import findings
from collapsescope.app.agents import wording as agent_wording
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.charts import agents
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.dashboard import components, identity, widgets
from collapsescope.app.dashboard.feeds import DemoFeed, Feed
from collapsescope.app.dashboard.panels import agent_run
from collapsescope.app.dashboard.server import FILE_VARIABLE
from collapsescope.app.errors import InputError, counted, printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.result import worst_run
from collapsescope.app.watch.agents import AgentWatch
from collapsescope.app.watch.folder import Record
from collapsescope.app.watch.trajectories import TrajectoryWatch
from collapsescope.core.agent.triggers import QUIET_TURNS
from collapsescope.core.collapse import Verdict

REPLAYS = {
    "trajectory": "Replay: a contraction (synthetic)",
    "agent": "Replay: an agent's loop (synthetic)",
}
_LOG_COLUMNS = {
    "When": "timestamp",
    "Run": "session_id",
    "What": "collapse_type",
    "Status": "recovery_status",
    "Evidence": "evidence",
}


def main() -> None:
    served = os.environ.get(FILE_VARIABLE)
    titles = ({"served": printable(Path(served).name)} if served else {}) | REPLAYS
    with st.sidebar:
        hint = "A demo, or the file that the server was started with."
        name = st.selectbox("Follow", list(titles), format_func=titles.__getitem__, help=hint)
        if name != "served" and st.button("Replay from the start"):
            st.session_state.pop("remembered_feed", None)
        st.caption(
            "To follow your own run, start `collapsescope serve FILE`. To have it alert and pause, "
            "also run `collapsescope watch FILE`, or `supervise`, in the same folder."
        )

    def start() -> Feed:
        return Feed(Path(served), Path.cwd()) if served and name == "served" else DemoFeed(name)

    live(widgets.remembered("feed", name, start))


def approve(feed: Feed, pause: Record) -> None:
    """Of the pause that was on the page, whatever has happened since."""
    refusal = ""
    by = identity.current().name or st.session_state.get("approver", "").strip()
    if not by:
        refusal = "Type your name first: it goes in the log."
    else:
        try:
            feed.folder.approve(by, pause["id"])
        except InputError as error:
            refusal = str(error)
    st.session_state["approval_refused"] = {pause["id"]: refusal}


def pause_panel(feed: Feed, pauses: list[Record], run: AgentResult | JudgedRun | None) -> None:
    pause, *later = pauses
    # A run that was alone in its file when it paused had no name yet.
    named = pause | {"session_id": run.run.title} if isinstance(run, AgentResult) else pause
    reason, *details = feed.folder.describe(named)
    widgets.problem(reason, "Paused.")
    for line in details:
        widgets.paragraph(line)
    # The name is cleared, so that a double click cannot approve the next pause unread.
    with (
        st.form("approve", border=False, clear_on_submit=True),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        with st.container(width=260):
            identity.name_input("Approved by", "approver")
        st.form_submit_button(
            "Approve this pause" if later else "Approve and go on",
            key=f"approve_{pause['id']}",
            on_click=approve,
            args=[feed, pause],
            type="primary",
        )
    if refusal := st.session_state.get("approval_refused", {}).get(pause["id"]):
        widgets.problem(refusal, "Not approved.")
    if later:
        names = [
            f"{queued.get('session_id')} ({queued.get('collapse_type')})" for queued in later[:3]
        ]
        widgets.paragraph(
            f"{counted(len(later), 'more pause')} to approve after this one: "
            f"{', '.join([*names, '…'] if later[3:] else names)}"
        )


def run_panel(feed: Feed, paused: AgentResult | JudgedRun | None) -> None:
    """The run that paused, or else the worst."""

    def introduce(name: str, runs: int) -> None:
        if paused:
            widgets.paragraph(f"The run that paused, as it stands: {printable(name)}")
        elif runs > 1:
            widgets.paragraph(f"The worst of {runs:,} runs: {printable(name)}")

    match feed.follower.watch:
        case TrajectoryWatch(judged=audit) if audit:
            run = paused if isinstance(paused, JudgedRun) else worst_run(audit)
            with st.container():
                introduce(run.name, len(audit.results))
            components.brief_verdict(audit, run)
            with st.container():
                for rollback in findings.of_kind("attempts", run, audit):
                    widgets.paragraph(str(rollback))
            components.chart(four_panels(run), "live_panels", 440, view=run.name)
        case AgentWatch(results=results) if results:
            result = paused if isinstance(paused, AgentResult) else max(results, key=_trouble)
            with st.container():
                introduce(result.run.title, len(results))
            if (quiet := quiet_turns(result)) > QUIET_TURNS:
                calm = f"No trigger in the last {counted(quiet, 'turn')}"
                components.card(
                    Verdict.HEALTHY,
                    f"{calm}. Before that: {agent_wording.headline(result)}",
                    "agent_verdict",
                    synthetic=result.run.readings.transcript.synthetic,
                )
            else:
                agent_run.card(result)
            components.chart(agents.triggers(result), "live_triggers", 370, view=result.run.title)


def _trouble(result: AgentResult) -> tuple[bool, int, int]:
    """A run that is in trouble comes before one that has been."""
    is_current = bool(result.triggered) and quiet_turns(result) <= QUIET_TURNS
    return is_current, len(result.stuck.turns), len(result.events)


def quiet_turns(result: AgentResult) -> int:
    """Those since the last one that any trigger covers; 0 if none has fired."""
    covered = [max(span) for trigger in result.triggered for span in trigger.spans.values()]
    return len(result.run.readings.transcript.turns) - 1 - max(covered) if covered else 0


@st.fragment(run_every=1)
def live(feed: Feed) -> None:
    feed.advance()
    pauses = feed.folder.pauses
    run = feed.run_of(pauses[0]) if pauses else None
    with st.container():
        if died := feed.watcher_died:
            widgets.problem(
                f"It was last heard from on {died:%Y-%m-%d at %H:%M} UTC. Until it is started "
                "again, nothing alerts, pauses or rolls back.",
                "The watcher has stopped.",
            )
        if pauses:
            pause_panel(feed, pauses, run)
        if feed.follower.problem:
            widgets.paragraph(f"Waiting. {feed.follower.problem}")
    # Another run's verdict must not pass for that of the one that paused.
    elsewhere = pauses and run is None and not feed.follower.problem
    label = "The pause is not about the file that this page follows. Show that file"
    with st.expander(label) if elsewhere else st.container():
        run_panel(feed, run)
    if entries := feed.entries[::-1]:
        # The lines after an evidence's first quote whole turns.
        log = {
            title: [str(entry.get(key) or "").partition("\n")[0] for entry in entries]
            for title, key in _LOG_COLUMNS.items()
        }
        widgets.table(log, "The event log, newest first")
    else:
        st.caption("No events so far.")


if __name__ == "__main__":
    main()
