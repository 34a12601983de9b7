"""The Agent drift page's sidebar: choosing transcripts, and tuning a policy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.dashboard import tabs, widgets
from collapsescope.app.dashboard.agent_desk import BUNDLED, Desk
from collapsescope.app.demos import AGENT_DEMOS
from collapsescope.app.errors import counted, printable
from collapsescope.app.read.policy_file import write_policy
from collapsescope.app.store.drafts import OWN

_SLIDERS = {
    "context_threshold": ("Fullest acceptable context", "A share of the model's window."),
    "drift_threshold": ("Furthest acceptable drift", "Cosine distance from the first turns."),
    "repetition_threshold": ("Most acceptable repetition", "A share of recent turns or words."),
    "coherence_threshold": ("Lowest acceptable coherence", "The chance of no contradiction."),
}
_LARGEST_WINDOW = 10**12 - 1
_FILES_UNFOLDED = 3


def transcripts(desk: Desk) -> None:
    titles = dict(AGENT_DEMOS)
    if desk.bundled:
        titles = {BUNDLED: "The open audit's agent runs"} | titles
    if desk.transcripts:
        first, *others = desk.transcripts
        own = f"Your {len(desk.transcripts):,} files" if others else printable(first.name)
        titles = {OWN: own} | titles
    show, hint = partial(setattr, desk, "shown"), "A demo, or what you uploaded."
    widgets.choice("Transcript", "agent_data", desk.shown, show, titles, help=hint)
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
        if many:
            label = f"Remove all {len(desk.transcripts):,}"
            widgets.action(label, desk.remove, desk.transcripts, icon="close")
        for log in desk.transcripts:
            label, key = f"Remove {widgets.literal(log.name)}", f"agent_remove_{log.sha256}"
            widgets.action(label, desk.remove, [log], icon="close", key=key)


def policy(desk: Desk, result: AgentResult, results: Sequence[AgentResult]) -> None:
    titles = {key: printable(named.name) for key, named in desk.policies.items()}
    hint = (
        "Calibrated is tuned on real runs. Spec is the specification to the letter, and flags most "
        "healthy ones. Each keeps your tuning while you try another."
    )
    widgets.choice("Policy", "agent_policy", desk.chosen_policy, desk.choose, titles, help=hint)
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
        widgets.action("Undo the tuning", desk.start_from, desk.chosen_policy, icon="undo")
    _window(desk, result, results)
    widgets.download(
        "Download as COLLAPSE.md",
        partial(write_policy, desk.policy, desk.named_policy.text),
        "COLLAPSE.md",
        help="With your tuning, but no typed window. The rest of your own file stays as it is.",
    )


def _slider(desk: Desk, name: str, step: float) -> None:
    def tune(value: Any) -> None:
        desk.policy = replace(desk.policy, **{name: value})

    label, hint = _SLIDERS[name]
    value, hint = getattr(desk.policy, name), f"{hint} 0 turns it off."
    widgets.slider(label, name, value, tune, (0, 1, step), hint)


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
            label = f"Use it for all {counted(len(files), 'file')}"
            st.button(label, on_click=desk.set_window, args=[files, typed])
