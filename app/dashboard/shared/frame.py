"""The top of every page that shows a trajectory: which run or segment, and how it was read."""

import streamlit as st

from collapsescope.app.analysis.options import as_typed
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.wording.revision import is_current, second_opinion

from . import widgets
from .panels import notices, reading_panel, runs_panel, segment_panel, since_panel
from .work.workspace import Workspace


def show(space: Workspace) -> None:
    # One container whatever it holds, so that the elements below keep their place and state.
    with st.container():
        notices.show(space)
        since_panel.offer_the_system(space)
        if space.audit and not is_current(space.audit):
            _earlier_method(space, space.audit)
        if space.refusal:
            widgets.problem(space.refusal, "Not changed.")
            space.refusal = None
        if space.problem:
            widgets.problem(space.problem)
        if space.awaiting_upload is not None:
            told = "; ".join(f"{word} {value}" for word, value in as_typed(space.awaiting_upload))
            st.info(
                f"This link's settings ({widgets.literal(told or 'the defaults')}) will apply to "
                "the file that you upload. Until then, here is a demo."
            )
        with st.container(horizontal=space.dataset is not None):
            if space.audit and len(space.audit.dataset.runs) > 1:
                with st.container(width=200):
                    runs_panel.picker(space, space.audit)
            segment_panel.show(space)
            with st.container(key="reading_slot"):
                reading_panel.show(space)


def _earlier_method(space: Workspace, audit: JudgedRuns) -> None:
    both = widgets.remembered(
        "second_opinion", audit, lambda: second_opinion(space.inputs, audit, space.embedder())
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if both:
            widgets.problem(" ".join(both), "Today's method says something else.")
        else:
            widgets.paragraph("An earlier release made this audit. Today's gives the same verdict.")
        st.button(
            "Use today's method", on_click=lambda: setattr(space, "recipe", space.recipe.today())
        )
