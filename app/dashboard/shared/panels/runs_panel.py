"""Several runs: the overview, and the way into and out of one of them."""

from typing import Any

import streamlit as st

from collapsescope.app.charts.views import runs_overlaid
from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.records import output
from collapsescope.app.wording import overview

from .. import components, downloads, widgets
from ..work.workspace import Workspace


def picker(space: Workspace, audit: JudgedRuns) -> None:
    titles = [
        f"All {len(audit.dataset.runs):,} runs",
        *(f"Run {printable(each.name)}" for each in audit.results),
    ]
    names = [None, *(each.name for each in audit.results)]
    widgets.bound(
        st.selectbox,
        "Run",
        "run",
        names.index(space.run) if space.run in names else 0,
        lambda at: setattr(space, "run", names[at]),
        options=range(len(names)),
        format_func=titles.__getitem__,
        label_visibility="collapsed",
    )


def show_overview(space: Workspace, audit: JudgedRuns) -> None:
    data = components.banner(overview.tone(audit), overview.tally(audit)) | {
        "synthetic": audit.dataset.synthetic,
        "summary": "Each run is judged apart, since pooled runs hide each other's collapse.",
        "next": f"{overview.next_step(audit)} Click a run in the table to see why.",
    }
    components.mount("verdict", "verdict", data)
    if len(audit.results) > 1:
        st.page_link(
            "compare/page.py",
            label="Which is better? Compare the runs",
            icon=":material/compare_arrows:",
        )
    components.chart(runs_overlaid(audit), "overlaid", 300)

    def open_run(state: dict[str, Any]) -> None:
        if cells := state["selection"]["cells"]:
            space.run = audit.results[cells[0][0]].name

    columns = overview.run_columns(audit)
    shown = dict(columns)
    if all(name.isdigit() and name == str(int(name[:15])) for name in columns["Run"]):
        shown["Run"] = [int(name) for name in columns["Run"]]  # Or 10 would sort before 2.
    widgets.table(
        shown,
        "Each run's course, action and verdict",
        key="runs",
        on_select=widgets.on_change("runs", open_run),
        selection_mode="single-cell",
    )
    if audit.measured.skipped:
        widgets.bullets(audit.measured.skipped_notes)
    downloads.button(
        space,
        "Download the runs as CSV",
        lambda: output.to_csv(columns, synthetic=audit.dataset.synthetic),
        "runs.csv",
        mime="text/csv",
    )
