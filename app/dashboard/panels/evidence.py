"""The tabs under the four panels: the evidence for a run's verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from collapsescope.app import tables
from collapsescope.app.charts import panels, views
from collapsescope.app.dashboard import components, widgets
from collapsescope.app.dashboard.panels import trials
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.reports.blocks import clipped
from collapsescope.app.reports.trials import trial_columns
from collapsescope.app.wording import fixes, sensitivity, states, versions
from collapsescope.app.wording.sliders import has_trials
from collapsescope.app.wording.spelling import on_page
from collapsescope.app.wording.terms import percent
from collapsescope.app.wording.versions import has_changes
from collapsescope.core.studies.explanations import StateChanges

MAX_ROWS_SHOWN = 5_000


def show(space: Workspace, result: JudgedRun) -> None:
    measurement, has_text = result.measurement, result.text is not None
    # Versions are brought to be compared; of a run, what took over says most.
    is_versions = result.source.run.finished
    takes_trials = result.kind == "training" and len(measurement.judged) > 1
    offered = [
        ("What changed", what_changed, has_changes(result) and is_versions),
        ("Outputs", _outputs, has_text),
        ("What changed", what_changed, has_changes(result)),
        ("Score", _score, measurement.trend and (measurement.signal.d_max or has_trials(result))),
        ("Phase space", _phase_space, measurement.signal.dominance is not None),
        ("States", _states, measurement.trajectory.counts is not None),
        ("Trials", _trials, takes_trials or has_trials(result)),
        ("Steps", _steps, True),
        ("Other k and seeds", _robustness, has_text),
    ]
    contents = {title: content for title, content, applies in offered if applies}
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
    assert changes is not None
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
        trials.plan(space, result)
        return
    if ranking := fixes.compared(result):
        widgets.paragraph(fixes.which(result, ranking))
        widgets.table(fixes.columns(ranking), "The fixes, ranked")
        st.caption(fixes.ORDER)
    trials.admissible_ticks(space)
    widgets.table(trial_columns(result), "The interventions, best first")
    st.caption(
        "Entropies are in nats. The detectable rise is the smallest that these trials could tell "
        "from noise. Relapsed trials rose and then contracted again; swapped ones ended on another "
        "dominant state."
    )
    widgets.paragraph(sensitivity.critical_stress(result))


def _steps(space: Workspace, result: JudgedRun) -> None:
    columns = tables.step_columns(result)
    csv_button(space, "steps", columns)
    if len(columns["step"]) > MAX_ROWS_SHOWN:
        st.caption(f"The last {MAX_ROWS_SHOWN:,} steps are shown; the download has them all.")
    shown = {
        name.replace("_", " "): values[-MAX_ROWS_SHOWN:]
        for name, values in columns.items()
        if any(value is not None for value in values)
    }
    widgets.table(shown, "The measurements and the verdict at each step")


def csv_button(space: Workspace, name: str, columns: Mapping[str, Sequence[Any]]) -> None:
    synthetic = bool(space.dataset and space.dataset.synthetic)
    table = partial(tables.to_csv, columns, synthetic=synthetic)
    widgets.download(f"Download the {name} as CSV", table, space.marked(f"{name}.csv"))


def _outputs(space: Workspace, result: JudgedRun) -> None:
    assert result.text is not None
    changes = states.state_changes(result)
    assert changes is not None
    # One step has no earlier shares to be compared with.
    if result.text.outputs.texts and len(result.measurement.judged) > 1:
        commonest = (-changes.after).argsort()[: min(np.count_nonzero(changes.after), 3)].tolist()
        gained, lost = st.columns(2)
        with gained:
            if changes.took_over is None:
                _examples("Commonest now", result, changes, commonest, 1)
            else:
                _examples("What took over", result, changes, commonest[:1], 4)
        with lost:
            _examples("What was lost", result, changes, changes.lost[:3].tolist(), 1)
    components.chart(views.repeats(result, result.text), "repeats", 280, view=result.name)
    _map(result)


def _examples(
    title: str, result: JudgedRun, changes: StateChanges, chosen: list[int], per_state: int
) -> None:
    st.subheader(title, anchor=False)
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
        help="Like meanings lie close together. A flat map loses most of the differences.",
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
            table = sensitivity.other_clusterings(space.judged, result, space.embedder(progress))
            st.session_state["clusterings"] = result, table
        except InputError as error:
            widgets.paragraph(on_page(str(error)))
        progress(1, "")
    checked, table = st.session_state.get("clusterings", (None, {}))
    if checked is result:
        agrees = table["Agrees"]
        st.markdown(f"**The verdict holds in {sum(agrees)} of {len(agrees)} clusterings.**")
        widgets.table(table, "The verdict under other clusterings")


def what_changed(space: Workspace, run: JudgedRun) -> None:
    assert space.judged is not None
    changes = versions.changes_of(run)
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
                widgets.highlighted(run.at(step), answer)
