"""Adding the findings on agent runs to a trajectory's audit."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.attached import AgentRuns, attached, runs_of
from collapsescope.app.dashboard import agent_desk, tabs, widgets, workspace
from collapsescope.app.dashboard.agent_desk import Desk
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.errors import InputError, counted
from collapsescope.app.read.source import Progress
from collapsescope.app.reports.sections import agents as report
from collapsescope.app.store.drafts import OWN


def follow_bundle(desk: Desk) -> None:
    """A bundle that was opened on another page may hold agent runs."""
    bundle = workspace.current().document.bundle if tabs.current().work.trajectories else None
    desk.offer_bundled(bundle.as_opened.agent_runs if bundle else None)


def _digest(space: Workspace) -> str:
    return space.verification.digest if space.verification is not None else ""


def _is_joined(desk: Desk, space: Workspace) -> bool:
    """A bundle that is opened later is shown as it was made."""
    return desk.joined_audit is not None and _digest(space) in ("", desk.joined_audit)


def _join(desk: Desk, space: Workspace) -> None:
    """Logs that a reopened bundle holds come to the desk, so that they stay in its audit."""
    desk.joined_audit, runs = _digest(space), space.document.agent_runs
    if desk.joined_audit and runs and not runs.kept:
        for transcript in runs.transcripts:
            with suppress(InputError):
                desk.add(transcript)
                desk.set_window([desk.transcripts[-1].name], runs.windows.get(transcript.name))


def _leave(desk: Desk, space: Workspace) -> None:
    desk.joined_audit = None
    _attach(space, (), None)


def _attach(space: Workspace, rows: tuple[tuple[str, ...], ...], runs: AgentRuns | None) -> None:
    """The report's table of agent findings, and what a bundle needs to recompute it."""
    space.describe(agents=rows)
    space.edit(agent_runs=runs)


def offer(desk: Desk) -> None:
    """On the Agent drift page."""
    space = workspace.current()
    with widgets.row():
        if _is_joined(desk, space):
            st.button("Remove from the audit", on_click=_leave, args=[desk, space])
            when = "holds" if OWN in space.documents else "will hold, once you upload a trajectory,"
            told = f"The Audit page's report {when} your runs as they stand here, later ones too."
        else:
            st.button(
                "Add to the audit",
                on_click=_join,
                args=[desk, space],
                disabled=desk.shown != OWN,
                help="Its bundle then holds their turns, unless texts are confidential.",
            )
            told = "If you audit a trajectory too, its report can hold the table of your own runs."
            if _digest(space) and space.document.metadata.agents and not space.document.agent_runs:
                told += " It would replace the table that came with the bundle."
        widgets.paragraph(told)


def bring_in(space: Workspace) -> None:
    """On the Audit page, before its report is made."""
    desk, progress = agent_desk.current(), widgets.progress_bar()
    if space.demo is not None:
        if desk.joined_audit is not None:
            widgets.paragraph("Your agent runs wait for your own trajectory: this one is a demo.")
        return
    if _is_joined(desk, space):
        try:
            _attach_desk(desk, space, progress)
        except InputError as error:
            widgets.problem(str(error), "The agent findings were not brought up to date.")
            return
    elif not _digest(space):
        _attach(space, (), None)
    if rows := space.document.metadata.agents:
        with widgets.row():
            told = f"The report holds {counted(len(rows) - 1, 'agent run')} too."
            if space.document.agent_runs and not space.document.confidential:
                told += " The bundle holds their turns, unless you mark texts as confidential."
            widgets.paragraph(told)
            widgets.action("Leave them out", _leave, desk, space)


def _attach_desk(desk: Desk, space: Workspace, progress: Progress) -> None:
    """After the runs of a bundle that holds their turns but not their logs. Raises InputError."""
    bundle = space.document.bundle
    held = bundle.as_opened.agent_runs if bundle else None
    runs = [(result.run, result.window_given) for result in desk.results(desk.transcripts)]
    logs = desk.transcripts
    if held and held.kept:
        names = {log.name for log in logs}
        earlier = widgets.remembered("bundled_runs", held, lambda: runs_of(held))
        runs[:0] = [(run, held.windows.get(run.file)) for run in earlier if run.file not in names]
        logs = (*(log for log in held.transcripts if log.name not in names), *logs)
    for run, _ in runs:
        for check in run.pending(desk.policy):
            pipeline.measure(run, check, desk.policy, progress)
    progress(1, "")
    results = [pipeline.judge(run, desk.policy, window) for run, window in runs]
    together = attached(logs, results, desk.named_policy)
    if held and held.kept:
        turns = tuple((run.file, run.readings.transcript) for run, _ in runs)
        together = replace(together, kept=turns)
    _attach(space, report.rows(results, desk.named_policy), together)
