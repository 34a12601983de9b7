"""The sidebar's choice of data: a demo, or the user's files and their trials."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from collapsescope.app.dashboard import tabs, widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.demos import DEMOS, TEMPLATES, template
from collapsescope.app.errors import printable
from collapsescope.app.store.drafts import OWN, REPLACED


def show(space: Workspace) -> None:
    titles = {name: demo.title for name, demo in DEMOS.items()}
    if OWN in space.documents:
        first, *others = map(printable, space.documents[OWN].inputs.names)
        titles = {OWN: f"{first} and {len(others)} more" if others else first, **titles}

    def choose(name: str) -> None:
        space.answer(take_it=False)
        space.show(name)

    widgets.bound(
        st.selectbox,
        "Data",
        "data",
        space.shown,
        choose,
        options=list(titles),
        format_func=titles.__getitem__,
        help="A demo, or the file that you uploaded.",
    )

    tabs.uploader(
        "Upload a trajectory",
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
        st.caption("Templates, with synthetic numbers:")
        for name, title in TEMPLATES.items():
            st.download_button(
                f"{title} ({name})",
                partial(template, name),
                f"template_{name}.csv",
                "text/csv",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )
    _batches(space)
    if space.thresholds_file:
        label = f"Stop applying {widgets.literal(space.thresholds_file.name)} to uploads"
        _button(label, "unload", partial(setattr, space, "thresholds_file", None), "close")
    if replaced := space.documents.get(REPLACED):
        label = f"Back to the earlier upload, {widgets.literal(replaced.inputs.names[0])}"
        _button(label, "go_back", space.go_back, "undo")


def _button(label: str, key: str, act: Callable[[], None], icon: str) -> None:
    st.button(label, key=key, on_click=act, type="tertiary", icon=f":material/{icon}:")


def _batches(space: Workspace) -> None:
    waiting = space.spare_trials if space.demo is None else ()
    if not (space.inputs.trials or waiting):
        return
    with st.container(gap=None):
        for at, batch in enumerate(space.inputs.trials):
            label = f"Remove the trials {widgets.literal(batch.name)}"
            _button(label, f"remove_trials_{at}", partial(space.remove_trials, batch), "close")
        if space.trials_note:
            widgets.paragraph(space.trials_note)
        if waiting:
            st.caption("Not counted, since they came with other data:")
            for at, batch in enumerate(waiting):
                label = f"Use the trials {widgets.literal(batch.name)} here"
                _button(label, f"use_trials_{at}", partial(space.add_trials, (batch,)), "add")
