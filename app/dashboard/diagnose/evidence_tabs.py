"""The tabs under the four panels. Only the open one is worked out."""

from dataclasses import replace
from functools import partial

import streamlit as st

from collapsescope.app.charts import panels, views
from collapsescope.app.dashboard.shared import components, downloads, widgets
from collapsescope.app.dashboard.shared.work.workspace import Workspace
from collapsescope.app.demos import template
from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import natural_key
from collapsescope.app.records import output
from collapsescope.app.wording import advice, command
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.beside import states
from collapsescope.app.wording.cautions import cautions
from collapsescope.app.wording.recovery import candidates, fixes, planner
from collapsescope.app.wording.recovery.trials import trial_columns
from collapsescope.app.wording.tuning import stress as stress_wording
from collapsescope.app.wording.tuning.sliders import has_trials

from . import outputs_panel

MAX_ROWS_SHOWN = 5_000


def show(space: Workspace, result: JudgedRun) -> None:
    notes = [f"{what.capitalize()}: {result.at(step)}." for step, what in wording.history(result)]
    with st.container():
        if notes:
            widgets.paragraph(" ".join(notes))
        if found := cautions(result):
            widgets.bullets(found)
    measurement = result.measurement
    offered = [
        ("Score", _score, measurement.trend and (measurement.signal.d_max or has_trials(result))),
        ("Phase space", _phase_space, measurement.signal.dominance is not None),
        ("States", _states, measurement.trajectory.counts is not None),
        ("Trials", _trials, True),
        ("Steps", _steps, True),
    ]
    contents = {title: content for title, content, applies in offered if applies}
    if result.text is not None:
        contents = {
            "Outputs": outputs_panel.outputs,
            **contents,
            "Other k and seeds": outputs_panel.robustness,
        }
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


def admissible_ticks(space: Workspace) -> None:
    assert space.audit is not None
    every = sorted(sorted(space.audit.measured.interventions), key=natural_key)
    if not every:
        return
    named = space.recipe.thresholds.interventions
    admissible = set(every if named is None else named)

    def tick(name: str, ticked: bool) -> None:
        chosen = admissible | {name} if ticked else admissible - {name}
        space.change(interventions=None if chosen == set(every) else tuple(sorted(chosen)))

    st.caption(
        "Tick the interventions that you could really use; the best of them decides. Controls that "
        "recover always count, since doing nothing is always possible."
    )
    with st.container(horizontal=True):
        for at, name in enumerate(every):
            widgets.bound(
                st.checkbox,
                widgets.literal(name),
                f"admissible_{at}",
                name in admissible,
                partial(tick, name),
            )


def runner_command(space: Workspace, result: JudgedRun, step: int, names: list[str]) -> None:
    """Shown to be copied. No page ever runs it."""
    assert space.audit is not None
    cost = planner.runner_cost(result.judgement.thresholds.epsilon, len(names))
    widgets.paragraph(f"Run this in a terminal, then upload the file that it writes. {cost}")
    line = command.trials_command(space.audit, result, step, names, space.inputs)
    st.code(printable(line), language=None, wrap_lines=True)
    st.caption(command.ABOUT_TEMPLATE)


def _trials(space: Workspace, result: JudgedRun) -> None:
    if not result.judgement.recoveries:
        st.markdown(
            "A trial restarts the system from a saved step under an intervention, and watches "
            "whether diversity returns. This data has none."
        )
        assert space.audit is not None
        opening, usual = candidates.usual(space.audit, result)
        widgets.paragraph(opening)
        widgets.bullets(candidates.items(usual))
        runner_command(space, result, advice.branch_step(result), [usual[0].name])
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
    columns = output.step_columns(result)
    synthetic = bool(space.dataset and space.dataset.synthetic)
    downloads.button(
        space,
        "Download the steps as CSV",
        lambda: output.to_csv(columns, synthetic=synthetic),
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
