"""Choosing the data: an example or an upload, and its trials."""

from functools import partial

import streamlit as st

from collapsescope.app.dashboard import tabs, widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.demos import DEMOS, SWEEP_DEMO, TEMPLATES, template
from collapsescope.app.errors import printable
from collapsescope.app.store.drafts import OWN, REPLACED

_AGENTS = "agents"
# These questions are answered on pages of their own.
_PAGES = {_AGENTS: "views/agents.py", SWEEP_DEMO: "views/compare.py"}


def picker(space: Workspace) -> None:
    titles = {name: demo.question for name, demo in DEMOS.items() if demo.question}
    titles[_AGENTS] = "Is my agent stuck or drifting?"
    titles |= {name: demo.title for name, demo in DEMOS.items() if not demo.question}
    if OWN in space.documents:
        first, *others = map(printable, space.documents[OWN].inputs.names)
        titles = {OWN: f"{first} and {len(others)} more" if others else first, **titles}

    def choose(name: str) -> None:
        st.session_state["wanted_page"] = _PAGES.get(name)
        if name != _AGENTS:
            space.answer(take_it=False)
            space.show(name)

    if page := st.session_state.pop("wanted_page", None):
        st.switch_page(page)
    hint = "An example for each question, more below them, and the file that you uploaded."
    widgets.choice("Data", "data", space.shown, choose, titles, help=hint)
    if space.demo and DEMOS[space.demo].question:
        st.caption(DEMOS[space.demo].title)
    tabs.uploader(
        "Upload your own",
        "upload",
        space.offer,
        accept_multiple_files=True,
        help=(
            "Trainers' logs or a zip of their folder; CSV, xlsx, Parquet or JSON; an evidence "
            "bundle; or a thresholds file. Several files, chosen together, are several runs."
        ),
    )
    with st.expander("Trials file and templates"):
        tabs.uploader(
            "Recovery trials, if in files of their own",
            "trials",
            space.add_trials,
            accept_multiple_files=True,
            help=(
                "Trial rows, or outcomes as step,trials,recovered, for the data shown. Each file "
                "joins those before it."
            ),
        )
        # Not st.code, whose highlighter would hold up the first page by a third of a second.
        st.caption(
            "Only have the models? Sample their answers in a terminal, and upload the file: "
            "`collapsescope probe OLD_MODEL NEW_MODEL --out answers.csv`"
        )
        st.caption("Templates, with synthetic numbers:")
        for name, title in TEMPLATES.items():
            label, file = f"{title} ({name})", f"template_{name}.csv"
            look = {"type": "tertiary", "icon": ":material/download:"}
            widgets.download(label, partial(template, name), file, **look)
    if space.inputs.table is None:
        _batches(space)
    if space.thresholds_file:
        label = f"Stop applying {widgets.literal(space.thresholds_file.name)} to uploads"
        widgets.action(label, setattr, space, "thresholds_file", None, icon="close", key="unload")
    if replaced := space.documents.get(REPLACED):
        label = f"Back to the earlier upload, {widgets.literal(replaced.inputs.names[0])}"
        widgets.action(label, space.go_back, icon="undo", key="go_back")


def add_files(space: Workspace, label: str, hint: str) -> None:
    """They join the user's own."""
    join = partial(space.offer, joining=True)
    tabs.uploader(label, "add_runs", join, accept_multiple_files=True, help=hint)


def _batches(space: Workspace) -> None:
    waiting = space.spare_trials if space.demo is None else ()
    if not (space.inputs.trials or waiting):
        return
    with st.container(gap=None):
        for at, batch in enumerate(space.inputs.trials):
            label = f"Remove the trials {widgets.literal(batch.name)}"
            widgets.action(label, space.remove_trials, batch, icon="close", key=f"remove_{at}")
        if space.trials_note:
            widgets.paragraph(space.trials_note)
        if waiting:
            st.caption("Not counted, since they came with other data:")
        for at, batch in enumerate(waiting):
            label = f"Use the trials {widgets.literal(batch.name)} here"
            widgets.action(label, space.add_trials, (batch,), icon="add", key=f"use_trials_{at}")
