"""Diagnose: has it collapsed, and why?"""

import streamlit as st

from collapsescope.app.charts import panels
from collapsescope.app.charts.overview import runs_overlaid
from collapsescope.app.charts.signals import signal_panels
from collapsescope.app.dashboard import components, widgets, workspace
from collapsescope.app.dashboard.panels import evidence, frame
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.findings import foremost
from collapsescope.app.findings.segments import in_runs
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.reports import overview
from collapsescope.app.result import AuditOutcome, RunAudit
from collapsescope.app.wording import verdict as wording


def main() -> None:
    space = workspace.current()
    frame.show(space)
    if space.judged and space.result:
        _one_run(space, space.judged, space.result)
    elif space.judged:
        _overview(space, space.judged)
        widgets.bullets(in_runs(space.judged))


def _one_run(space: Workspace, judged: JudgedRuns, result: JudgedRun) -> None:
    audit = widgets.remembered("run_audit", result, lambda: RunAudit.of(result, judged))
    components.verdict_card(judged, result, audit)
    components.chart(
        panels.four_panels(result), "panels", 500, view=result.token, follows_drag=True
    )
    on_the_card = foremost(audit.findings)
    history = [f"{what.capitalize()}: {result.at(step)}." for step, what in wording.history(result)]
    with st.container():
        widgets.bullets(str(finding) for finding in audit.findings if finding not in on_the_card)
        if history:
            widgets.paragraph(" ".join(history))
        widgets.bullets(caution.text for caution in audit.cautions)
        signals = signal_panels(result)
        if signals:
            rows = (len(signals.panels) + 1) // 2
            components.chart(signals, "signals", 60 + 200 * rows, view=result.token)
    evidence.show(space, result)


def _overview(space: Workspace, audit: JudgedRuns) -> None:
    outcome = AuditOutcome.of(audit)
    components.card(
        outcome.tone,
        outcome.headline,
        synthetic=audit.dataset.synthetic,
        summary="Each run is judged apart, since pooled runs hide each other's collapse.",
        next=f"{outcome.actions} Click a run in the table to see why.",
    )
    if len(audit.results) > 1:
        label = "Which is better? Compare the runs"
        st.page_link("views/compare.py", label=label, icon=":material/compare_arrows:")
    components.chart(runs_overlaid(audit), "overlaid", 300)

    def open_run(row: int, _: str) -> None:
        space.open_run = audit.results[row].name

    columns = overview.run_columns(audit)
    shown = {name: cells for name, cells in columns.items() if set(cells) != {None}}
    if all(name.isdigit() and name == str(int(name[:15])) for name in columns["Run"]):
        shown["Run"] = [int(name) for name in columns["Run"]]  # Or 10 would sort before 2.
    widgets.table(shown, "Each run's course, action and verdict", open_run, key="runs")
    widgets.bullets(audit.measured.skipped_notes)
    evidence.csv_button(space, "runs", columns)


if __name__ == "__main__":
    main()
