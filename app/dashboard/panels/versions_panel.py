"""What changed between versions of a model, and their answers side by side."""

import streamlit as st

from collapsescope.app.dashboard import widgets
from collapsescope.app.dashboard.panels import downloads
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.judged import JudgedRun
from collapsescope.app.reports import versions as reporting
from collapsescope.app.reports.blocks import clipped
from collapsescope.app.store.sharing import shared
from collapsescope.app.wording import versions


def what_changed(space: Workspace, run: JudgedRun) -> None:
    assert space.judged is not None
    changes = reporting.changes_of(run)
    widgets.paragraph(versions.compared(run, changes))
    widgets.table(versions.difference_columns(changes), "Each measure before and after")
    st.caption(versions.ABOUT_KINDS)
    lists = versions.gained_and_lost(run, changes)
    widgets.bullets(f"{title}: {items}." for title, items in lists.items())
    pairs = versions.side_by_side(space.judged.dataset, changes)
    if pairs:
        st.subheader("The answers that changed most", anchor=False)
    for prompt, *answers in pairs:
        widgets.paragraph(f"Prompt: {clipped(prompt, 400)}" if prompt else "To one prompt:")
        for column, step, answer in zip(st.columns(2), changes.steps, answers, strict=True):
            with column:
                widgets.highlighted(run.at(step), answer, ())


def download_buttons(space: Workspace) -> None:
    document = space.for_report()
    downloads.comparison(
        space,
        lambda: reporting.compose(shared(document)),
        lambda: reporting.to_json(shared(document).judged),
    )
