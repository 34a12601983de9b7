"""Diagnose: has it collapsed, and why?"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from collapsescope.app import remedies, tables
from collapsescope.app.charts import panels, views
from collapsescope.app.charts.overview import runs_overlaid
from collapsescope.app.charts.signals import signal_panels
from collapsescope.app.dashboard import components, widgets, workspace
from collapsescope.app.dashboard.panels import downloads, frame, versions_panel
from collapsescope.app.dashboard.panels.trials import admissible_ticks, runner_command
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.demos import template
from collapsescope.app.errors import InputError, quote
from collapsescope.app.findings import foremost
from collapsescope.app.findings.segments import in_runs
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.reports import overview
from collapsescope.app.reports.trials import trial_columns
from collapsescope.app.result import AuditOutcome, RunAudit
from collapsescope.app.wording import advice, fixes, states
from collapsescope.app.wording import sweeps as stress_wording
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.checkpoints import branch_step
from collapsescope.app.wording.sliders import has_trials
from collapsescope.app.wording.spelling import on_page
from collapsescope.app.wording.sweeps import other_clusterings
from collapsescope.app.wording.terms import percent
from collapsescope.app.wording.versions import has_changes
from collapsescope.core.studies.explanations import StateChanges

MAX_ROWS_SHOWN = 5_000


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
        if others := [finding for finding in audit.findings if finding not in on_the_card]:
            widgets.bullets(map(str, others))
        if history:
            widgets.paragraph(" ".join(history))
        if audit.cautions:
            widgets.bullets(caution.text for caution in audit.cautions)
        signals = signal_panels(result)
        if signals:
            rows = (len(signals.panels) + 1) // 2
            components.chart(signals, "signals", 60 + 200 * rows, view=result.token)
    _evidence(space, result)


def _overview(space: Workspace, audit: JudgedRuns) -> None:
    outcome = AuditOutcome.of(audit)
    data = components.banner(outcome.tone, outcome.headline) | {
        "synthetic": audit.dataset.synthetic,
        "summary": "Each run is judged apart, since pooled runs hide each other's collapse.",
        "next": f"{outcome.actions} Click a run in the table to see why.",
    }
    components.mount("verdict", "verdict", data)
    if len(audit.results) > 1:
        st.page_link(
            "views/compare.py",
            label="Which is better? Compare the runs",
            icon=":material/compare_arrows:",
        )
    components.chart(runs_overlaid(audit), "overlaid", 300)

    def open_run(state: dict[str, Any]) -> None:
        if cells := state["selection"]["cells"]:
            space.open_run = audit.results[cells[0][0]].name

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
        lambda: tables.to_csv(columns, synthetic=audit.dataset.synthetic),
        "runs.csv",
        mime="text/csv",
    )


def _evidence(space: Workspace, result: JudgedRun) -> None:
    measurement = result.measurement
    offered = [
        ("Score", _score, measurement.trend and (measurement.signal.d_max or has_trials(result))),
        ("Phase space", _phase_space, measurement.signal.dominance is not None),
        ("States", _states, measurement.trajectory.counts is not None),
        ("Trials", _trials, result.kind == "training" or has_trials(result)),
        ("Steps", _steps, True),
    ]
    contents: dict[str, Callable[..., None]]
    contents = {title: content for title, content, applies in offered if applies}
    if result.text is not None:
        contents = {
            "Outputs": _outputs,
            **contents,
            "Other k and seeds": _robustness,
        }
    if has_changes(result):
        contents = {"What changed": versions_panel.what_changed, **contents}
    widgets.lazy_tabs("evidence", contents, space, result)


def _score(space: Workspace, result: JudgedRun) -> None:
    if figure := panels.score_panels(result):
        components.chart(figure, "score", 320, view=result.name)


def _phase_space(space: Workspace, result: JudgedRun) -> None:
    if figure := views.phase_space(result):
        st.caption(
            "Each point is a step. A collapsing run moves from the lower right to the upper left."
        )
        components.chart(figure, "phase", 420, view=result.name)


def _states(space: Workspace, result: JudgedRun) -> None:
    changes = states.state_changes(result)
    if changes is None:
        st.markdown("This file logs entropy, not the states behind it. Upload counts to see them.")
        return
    widgets.paragraph(states.describe(result, changes, quoting=True))
    components.chart(views.shares(result, changes), "shares", 400, view=result.name)
    if space.withholds:
        st.caption("The texts are confidential, so the table has numbers in their place.")
        numbered = [f"state {at + 1}" for at in range(len(result.states))]
        result = replace(result, states=numbered, text=None)
    widgets.table(
        states.state_columns(result, changes, MAX_ROWS_SHOWN), "Each state's share before and after"
    )


def _trials(space: Workspace, result: JudgedRun) -> None:
    if not result.judgement.recoveries:
        st.markdown(
            "A trial restarts the system from a saved step under an intervention, and watches "
            "whether diversity returns. This data has none."
        )
        assert space.judged is not None
        opening, usual = remedies.usual(space.judged, result)
        widgets.paragraph(opening)
        widgets.bullets(remedies.items(usual))
        runner_command(space, result, branch_step(result), [usual[0].name])
        widgets.paragraph(f"Or by hand: {advice.trials_to_run(result)}.")
        st.download_button(
            "Download a trials template",
            template("trials"),
            "template_trials.csv",
            on_click="ignore",
        )
        return
    if ranking := fixes.compared(result):
        widgets.paragraph(fixes.which(result, ranking))
        widgets.table(fixes.columns(ranking), "The fixes, ranked")
        st.caption(fixes.ORDER)
    admissible_ticks(space)
    widgets.table(trial_columns(result), "The interventions, best first")
    st.caption(
        "Entropies are in nats. The detectable rise is the smallest that these trials could tell "
        "from noise. Relapsed trials rose and then contracted again; swapped ones ended on another "
        "dominant state."
    )
    widgets.paragraph(stress_wording.critical_stress(result))


def _steps(space: Workspace, result: JudgedRun) -> None:
    columns = tables.step_columns(result)
    synthetic = bool(space.dataset and space.dataset.synthetic)
    downloads.button(
        space,
        "Download the steps as CSV",
        lambda: tables.to_csv(columns, synthetic=synthetic),
        "steps.csv",
        mime="text/csv",
    )
    if len(columns["step"]) > MAX_ROWS_SHOWN:
        st.caption(f"The last {MAX_ROWS_SHOWN:,} steps are shown; the download has them all.")
    shown = {
        name.replace("_", " "): values[-MAX_ROWS_SHOWN:]
        for name, values in columns.items()
        if any(value is not None for value in values)
    }
    widgets.table(shown, "The measurements and the verdict at each step")


def _outputs(space: Workspace, result: JudgedRun) -> None:
    assert result.text is not None
    changes = states.state_changes(result)
    assert changes is not None
    # One step has no earlier shares to be compared with.
    if result.text.outputs.texts and len(result.measurement.judged) > 1:
        took_over, lost = st.columns(2)
        with took_over:
            st.subheader(
                "What took over" if changes.took_over is not None else "Commonest now", anchor=False
            )
            commonest = [
                state for state in (-changes.after).argsort()[:3].tolist() if changes.after[state]
            ]
            alone = changes.took_over is not None
            _examples(result, changes, commonest[:1] if alone else commonest, 4 if alone else 1)
        with lost:
            st.subheader("What was lost", anchor=False)
            _examples(result, changes, changes.lost[:3].tolist(), 1)
    components.chart(views.repeats(result, result.text), "repeats", 280, view=result.name)
    _map(result)


def _examples(result: JudgedRun, changes: StateChanges, chosen: list[int], per_state: int) -> None:
    if not chosen:
        st.markdown("No state was clearly lost.")
    for state in chosen:
        before, after = percent(changes.before[state]), percent(changes.after[state])
        widgets.paragraph(
            f"State {result.states[state].removeprefix('state ')} ({before} → {after})"
        )
        widgets.bullets(quote(text, 300) for text in states.examples(result, state, per_state))


@st.fragment
def _map(result: JudgedRun) -> None:
    assert result.text is not None
    measured = result.measurement.trajectory.measured
    steps = measured[:: -(len(measured) // 300 + 1)][::-1].tolist()
    step = st.select_slider(
        "Map of the outputs at",
        steps,
        steps[-1],
        format_func=lambda step: widgets.literal(result.at(step)),
        help=(
            "Outputs with like meanings lie close together. A flat map loses most of the "
            "differences."
        ),
    )
    components.chart(views.output_map(result, result.text, step), "map", 420, view=result.name)


def _robustness(space: Workspace, result: JudgedRun) -> None:
    st.markdown(
        "States come from a clustering, and another would draw other borders. This judges the run "
        "again with half and twice as many states, and three seeds each. It needs the encoder."
    )
    assert space.judged is not None
    if st.button("Check the verdict", type="primary"):
        progress = widgets.progress_bar()
        try:
            st.session_state["clusterings"] = (
                result,
                other_clusterings(space.judged, result, space.embedder(progress)),
            )
        except InputError as error:
            widgets.paragraph(on_page(str(error)))
        progress(1, "")
    checked, table = st.session_state.get("clusterings", (None, {}))
    if checked is result:
        st.markdown(
            f"**The verdict holds in {sum(table['Agrees'])} of {len(table['Agrees'])} "
            "clusterings.**"
        )
        widgets.table(table, "The verdict under other clusterings")


if __name__ == "__main__":
    main()
