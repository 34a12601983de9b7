"""For raw outputs: how they become states, what they say, and whether the clustering matters."""

import streamlit as st

from collapsescope.app.charts import outputs as figures
from collapsescope.app.dashboard.shared import components, widgets
from collapsescope.app.dashboard.shared.panels import data_picker
from collapsescope.app.dashboard.shared.work.workspace import Workspace
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.beside import states
from collapsescope.app.wording.numerals import percent
from collapsescope.app.wording.spelling import on_page
from collapsescope.app.wording.tuning.robustness import other_clusterings
from collapsescope.core.studies.explanations import StateChanges


def outputs(space: Workspace, result: JudgedRun) -> None:
    assert result.text is not None
    changes = states.state_changes(result)
    assert changes is not None
    if result.text.outputs.texts:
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
    components.chart(figures.beside_entropy(result, result.text), "beside", 280, view=result.name)
    _map(result)


def _examples(result: JudgedRun, changes: StateChanges, chosen: list[int], each: int) -> None:
    if not chosen:
        st.markdown("No state was clearly lost.")
    for state in chosen:
        before, after = percent(changes.before[state]), percent(changes.after[state])
        widgets.paragraph(
            f"State {result.states[state].removeprefix('state ')} ({before} → {after})"
        )
        widgets.bullets(quote(text, 300) for text in states.examples(result, state, each))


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
    components.chart(figures.output_map(result, result.text, step), "map", 420, view=result.name)


def robustness(space: Workspace, result: JudgedRun) -> None:
    st.markdown(
        "States come from a clustering, and another would draw other borders. This judges the run "
        "again with half and twice as many states, and three seeds each. It needs the encoder."
    )
    assert space.audit is not None
    if st.button("Check the verdict", type="primary"):
        progress = data_picker.progress_bar()
        try:
            st.session_state["clusterings"] = (
                result,
                other_clusterings(space.audit, result, space.embedder(progress)),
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
