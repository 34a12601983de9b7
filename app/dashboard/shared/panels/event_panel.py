"""The sidebar's way to mark an event, and to take one back."""

import streamlit as st

from collapsescope.app.analysis.events import check_events
from collapsescope.app.dashboard import widgets
from collapsescope.app.errors import InputError
from collapsescope.app.settings import OPTIONS

from ..work.workspace import Workspace


def show(space: Workspace) -> None:
    assert space.dataset is not None
    marked, steps = space.recipe.marking.event, space.dataset.runs[0].steps
    with st.expander("Mark an event", expanded=bool(marked) and space.audit is None):
        for at, (step, name) in enumerate(marked):
            st.button(
                f"Remove {widgets.literal(name[:30])}, {widgets.literal(step[:30])}",
                key=f"remove_event_{at}",
                on_click=space.change,
                kwargs={"event": marked[:at] + marked[at + 1 :]},
                type="tertiary",
                icon=":material/close:",
            )
        with st.form("event", border=False):
            st.text_input(
                "When",
                key="event_step",
                placeholder=f"such as {str(steps[len(steps) // 2])[:30]}",
                help=OPTIONS["event"].about.help,
            )
            st.text_input(
                "What happened", key="event_name", placeholder="new ranker", help="A short name."
            )
            st.form_submit_button("Compare before and after", on_click=_mark, args=(space,))
        if refusal := st.session_state.pop("event_refusal", None):
            widgets.problem(refusal, "Not marked.")


def _mark(space: Workspace) -> None:
    """What is refused stays in the form, to be corrected."""
    state = st.session_state
    if space.dataset is None or "event_step" not in state:
        return
    event = state["event_step"], state["event_name"]
    try:
        check_events(space.dataset, space.recipe.changed(event=[event]))
    except InputError as error:
        state["event_refusal"] = str(error)
        return
    space.change(event=[*space.recipe.marking.event, event])
    state["event_step"] = state["event_name"] = ""
