"""Choosing transcripts and a policy, and adding their findings to a trajectory's audit."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.attached import AgentRuns, attached, runs_of
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.dashboard import agent_desk, tabs, widgets, workspace
from collapsescope.app.dashboard.agent_desk import BUNDLED, Desk
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.demos import AGENT_DEMOS
from collapsescope.app.errors import InputError, counted, printable
from collapsescope.app.read.policy_file import write_policy
from collapsescope.app.read.source import Progress
from collapsescope.app.reports.sections import agents as report
from collapsescope.app.store.drafts import OWN

_SLIDERS = {
    "context_threshold": ("Fullest acceptable context", "A share of the model's window."),
    "drift_threshold": ("Furthest acceptable drift", "Cosine distance from the first turns."),
    "repetition_threshold": (
        "Most acceptable repetition",
        "The share of recent turns or words that repeat.",
    ),
    "coherence_threshold": (
        "Lowest acceptable coherence",
        "1 minus the chance of a contradiction.",
    ),
}
_LARGEST_WINDOW = 10**12 - 1
_FILES_UNFOLDED = 3


def follow_bundle(desk: Desk) -> None:
    """A bundle that was opened on another page may hold agent runs."""
    bundle = workspace.current().document.bundle if tabs.current().work.trajectories else None
    desk.offer_bundled(bundle.as_opened.agent_runs if bundle else None)


def transcripts(desk: Desk) -> None:
    titles = dict(AGENT_DEMOS)
    if desk.bundled:
        titles = {BUNDLED: "The open audit's agent runs"} | titles
    if desk.transcripts:
        first, *others = desk.transcripts
        titles = {
            OWN: f"Your {len(desk.transcripts):,} files" if others else printable(first.name)
        } | titles
    widgets.bound(
        st.selectbox,
        "Transcript",
        "agent_data",
        desk.shown,
        partial(setattr, desk, "shown"),
        options=list(titles),
        format_func=titles.get,
        help="A demo, or what you uploaded.",
    )
    tabs.uploader(
        "Add transcripts or a COLLAPSE.md",
        "agent_upload",
        desk.take,
        accept_multiple_files=True,
        help="Logs, or a zip of them, join those that you have. Their format is recognised.",
    )
    if desk.shown != OWN:
        return
    many = len(desk.transcripts) > _FILES_UNFOLDED
    with st.expander("Remove files") if many else st.container(), st.container(gap=None):
        choices = [(widgets.literal(log.name), (log,)) for log in desk.transcripts]
        for name, files in (
            [(f"all {len(desk.transcripts):,}", desk.transcripts), *choices] if many else choices
        ):
            st.button(
                f"Remove {name}",
                key=f"agent_remove_{len(files)}_{files[0].sha256}",
                on_click=desk.remove,
                args=[files],
                type="tertiary",
                icon=":material/close:",
            )


def policy(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    widgets.bound(
        st.selectbox,
        "Policy",
        "agent_policy",
        desk.chosen_policy,
        desk.choose,
        options=list(desk.policies),
        format_func=lambda name: printable(desk.policies[name].name),
        help=(
            "Calibrated is tuned on real runs. Spec is the specification to the letter, and "
            "flags most healthy ones. Each keeps your tuning while you try another."
        ),
    )
    if any(judged.findings["context"].status != "not_measured" for judged in results):
        _slider(desk, "context_threshold", 0.01)
    _slider(desk, "drift_threshold", 0.01)
    _slider(desk, "repetition_threshold", 0.01)
    widgets.bound(
        st.checkbox,
        "Look for contradictions",
        "agent_coherence",
        bool(desk.policy.coherence_threshold),
        desk.ask_coherence,
        help="A language model holds the agent's prose to the task's constraints. It is slow.",
    )
    if desk.policy.coherence_threshold:
        _slider(desk, "coherence_threshold", 0.001)
    if desk.tuned:
        st.button(
            "Undo the tuning",
            on_click=setattr,
            args=[desk, "policy", desk.policies[desk.chosen_policy].policy],
            type="tertiary",
            icon=":material/undo:",
        )
    _window(desk, result, results)
    st.download_button(
        "Download as COLLAPSE.md",
        partial(write_policy, desk.policy, desk.named_policy.text),
        "COLLAPSE.md",
        "text/markdown",
        on_click="ignore",
        help="With your tuning, but no typed window. The rest of your own file stays as it is.",
    )


def _slider(desk: Desk, name: str, step: float) -> None:
    def tune(value: Any) -> None:
        desk.policy = replace(desk.policy, **{name: value})

    label, hint = _SLIDERS[name]
    widgets.bound(
        st.slider,
        label,
        name,
        float(getattr(desk.policy, name)),
        tune,
        min_value=0.0,
        max_value=1.0,
        step=step,
        format="%g",
        help=f"{hint} 0 turns it off.",
    )


def _window(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    file, files = result.run.file, {judged.run.file for judged in results}
    typed = desk.context_windows.get(file)
    widgets.bound(
        st.number_input,
        "Context window (tokens)",
        "agent_window",
        typed,
        partial(desk.set_window, [file]),
        value=None,
        min_value=1,
        max_value=_LARGEST_WINDOW,
        step=1000,
        placeholder=f"{result.window:,}" if result.window and not typed else "not known",
        help="For the open run's file alone. Needed where neither the log nor the model says.",
    )
    if len(files) > 1 and typed:
        if all(desk.context_windows.get(log) == typed for log in files):
            st.caption(f"Typed for all {counted(len(files), 'file')}.")
        else:
            st.caption(f"Typed for {widgets.literal(file)}")
            st.button(
                f"Use it for all {counted(len(files), 'file')}",
                on_click=desk.set_window,
                args=[files, typed],
            )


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
    with st.container(horizontal=True, vertical_alignment="center"):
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
        with st.container(horizontal=True, vertical_alignment="center"):
            told = f"The report holds {counted(len(rows) - 1, 'agent run')} too."
            if space.document.agent_runs and not space.document.confidential:
                told += " The bundle holds their turns, unless you mark texts as confidential."
            widgets.paragraph(told)
            st.button("Leave them out", on_click=_leave, args=[desk, space], type="tertiary")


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
