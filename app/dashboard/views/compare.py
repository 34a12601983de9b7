"""Compare: which run, or which setting, is better?"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from collapsescope.app import tables
from collapsescope.app.charts.comparison import overlaid
from collapsescope.app.comparison import sweep, wording
from collapsescope.app.comparison import tables as comparison_tables
from collapsescope.app.comparison.grouping import NO_GROUPS
from collapsescope.app.comparison.ranking import Comparison, compare
from collapsescope.app.dashboard import components, widgets, workspace
from collapsescope.app.dashboard.panels import data, evidence, frame
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.demos import SWEEP_DEMO
from collapsescope.app.document import UNVERIFIED, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.reports import versions
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.comparison import compose
from collapsescope.app.reports.render import render
from collapsescope.app.result import RunAudit
from collapsescope.app.store.sharing import shared
from collapsescope.app.wording.spelling import on_page

MAX_ROWS_UNFOLDED = 30


def main() -> None:
    space = workspace.current()
    frame.show(space)
    if space.judged and len(space.judged.results) > 1:
        _comparison(space, space.judged)
    elif space.judged and versions.holds_versions(space.judged):
        _versions(space, space.judged)
    elif space.judged:
        _lone_run(space)


def _comparison(space: Workspace, audit: JudgedRuns) -> None:
    # The address keeps the groups through a reload, and the tab through a change of page.
    chosen = st.session_state.setdefault(
        "groups", {space.inputs.names: st.query_params.get_all("group")}
    )
    patterns = chosen.get(space.inputs.names, [])
    st.query_params["group"] = patterns
    try:
        found = widgets.remembered(
            "comparison", (audit, patterns), lambda: compare(space.inputs, audit, patterns)
        )
    except InputError as error:
        widgets.problem(str(error), "Not grouped as asked." if patterns else "Not compared.")
        if not patterns:
            return
        found = compare(space.inputs, audit)
    components.card(
        wording.tone(found),
        wording.headline(found),
        synthetic=audit.dataset.synthetic,
        fixed=True,  # A dragged slider previews one run's verdict, which this is not.
        summary=wording.summary(found),
        next=on_page(wording.next_step(found)),
    )
    with st.container():
        widgets.bullets(sweep.effects(found))
    figure = overlaid(found, space.open_run)
    components.chart(figure, "compared", 480 if len(figure.panels) > 2 else 360)

    for title, columns in comparison_tables.by_title(found).items():
        st.caption(title)
        height = "content" if len(found.distinct) <= MAX_ROWS_UNFOLDED else "auto"
        widgets.table(columns, f"{title}, the best first", height=height)
    told, control = st.columns([3, 2])
    with told:
        widgets.bullets(map(on_page, wording.footing(found)))
    with control:
        widgets.bound(
            st.multiselect,
            "Groups of seeds",
            "set_groups",
            patterns,
            lambda typed: chosen.update({space.inputs.names: typed}),
            options=list(dict.fromkeys([NO_GROUPS, *patterns])),
            accept_new_options=True,
            select_all=False,
            placeholder="By name. Or type a pattern: fix*",
            help="A pattern for each setting, such as `fix*` or `control=run_[123]`; or `none`.",
        )
        _add_runs(space, "Add more runs")
    document = space.document
    marks = [UNVERIFIED] if document.metadata.unverified else []

    def to_share() -> Comparison:
        return replace(found, audit=shared(document).judged)

    def report() -> Report:
        composed = compose(to_share(), document.inputs, today())
        return replace(composed, marks=[*marks, *composed.marks])

    _downloads(space, report, lambda: comparison_tables.to_json(to_share()))


def _versions(space: Workspace, audit: JudgedRuns) -> None:
    [run], document = audit.results, space.for_report()
    components.verdict_card(audit, run, RunAudit.of(run, audit))
    evidence.what_changed(space, run)
    _downloads(
        space,
        lambda: versions.compose(shared(document)),
        lambda: versions.to_json(shared(document).judged),
    )


def _downloads(space: Workspace, report: Callable[[], Report], record: Callable[[], Any]) -> None:
    stem = space.marked("comparison")
    with widgets.row():
        widgets.report_buttons("Download as {}", stem, lambda suffix: render(report(), suffix))
        widgets.download("Download as JSON", lambda: tables.dumps(record()), f"{stem}.json")


def _lone_run(space: Workspace) -> None:
    st.subheader("Which run is better?")
    whose = quote(space.inputs.names[0]) if space.demo is None else "This demo"
    widgets.paragraph(
        f"{whose} has one run that can be judged, and a comparison takes two or more: a run with "
        "your fix and one without, or several seeds of each. If one file holds them all, name the "
        "column that separates them under “Run”, in the panel above."
    )
    _add_runs(space, "Add the runs to compare it with")
    widgets.action("See an example", space.show, SWEEP_DEMO)


def _add_runs(space: Workspace, label: str) -> None:
    shown = label if space.demo is None else "Upload two or more logs of your own"
    data.add_files(space, shown, "Logs, or a zip of run folders with their configs.")


if __name__ == "__main__":
    main()
