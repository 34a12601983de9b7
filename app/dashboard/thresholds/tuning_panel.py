"""How much the verdict owes to the thresholds, and keeping them for next time."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from collapsescope.app.charts import tuning
from collapsescope.app.dashboard.shared import components, downloads, widgets
from collapsescope.app.dashboard.shared.work.workspace import Workspace
from collapsescope.app.errors import InputError
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.records import thresholds_file
from collapsescope.app.wording import advice
from collapsescope.app.wording.tuning import stress as stress_wording
from collapsescope.app.wording.tuning import sweeps
from collapsescope.app.wording.tuning.sliders import has_trials
from collapsescope.core.series import Floats

MAP_SIZE = 27


def verdict_map(space: Workspace, result: JudgedRun) -> None:
    def choose(point: dict[str, Any]) -> None:
        with suppress(ValueError, TypeError, KeyError):
            chosen = {found.across.name: _nearest(found.x, point["x"])}
            if found.up:
                chosen[found.up.name] = _nearest(found.y, point["y"])
            space.change(**chosen)

    # A map holds wherever its own two sliders stand.
    across, up = sweeps.map_sliders(result)
    own = dict.fromkeys(each.name for each in (across, up) if each)
    fixed = result.measurement, across.high, vars(result.movable) | own
    found = widgets.remembered("verdict_map", fixed, lambda: sweeps.verdict_map(result, MAP_SIZE))
    found = replace(found, across=across, up=up)
    chart, beside = st.columns([6, 5], gap="medium")
    with chart:
        components.chart(
            tuning.verdict_map(result, found), "verdict_map_chart", 370, on_click=choose
        )
        st.caption("Click the map to move the sliders. A stronger colour means an earlier step.")
    with beside:
        st.subheader("How far can they move?", anchor=False)
        widgets.paragraph(widgets.remembered("how_far", result, lambda: sweeps.how_far(result)))
        if result.judgement.course is not None:
            st.caption(
                "The map shows the verdict, which is about diversity alone. The headline's course "
                "and action also follow the score."
            )
        if has_trials(result):
            widgets.table(sweeps.epsilon_sweep(result), "The verdict for ε from 0.10 to 0.30")
        widgets.paragraph(advice.checkpoint(result))


def _nearest(values: Floats, wanted: float) -> float:
    return float(values[abs(values - wanted).argmin()])


def critical_stress(space: Workspace, result: JudgedRun) -> None:
    st.markdown(
        "Stress is how sharply the change in diversity speeds up. T_c is the stress after which "
        "interventions stopped working; reaching it raises a warning."
    )
    widgets.paragraph(
        f"{stress_wording.critical_stress(result)} {stress_wording.lead_time(result)}"
    )
    if figure := tuning.recovery_by_stress(result):
        components.chart(figure, "stress_chart", 320, view=result.name)


def save_and_load(space: Workspace, result: JudgedRun | None = None) -> None:
    assert space.audit is not None
    recipe = space.recipe if space.lock else thresholds_file.pinned(space.audit)
    # A lock's filters and log may quote the data, and that of a failed bundle may be forged.
    lock = None if space.withholds or space.particulars.unverified else space.lock
    downloads.button(
        space,
        "Save the thresholds",
        lambda: thresholds_file.dump(recipe, lock),
        "thresholds.json",
        mime="application/json",
        help="A small file that `collapsescope audit --thresholds` takes too.",
    )

    def load(files: tuple[Source, ...]) -> None:
        space.uploads += 1
        try:
            space.load_thresholds(files[0])
        except InputError as error:
            st.session_state["thresholds_problem"] = str(error)

    widgets.uploader(
        "Load thresholds",
        f"thresholds_file_{space.uploads}",
        load,
        max_upload_size=1,
        help="A file saved here before. It applies to the data shown, and to later uploads.",
    )
    if problem := st.session_state.pop("thresholds_problem", None):
        widgets.problem(problem, "Not loaded.")
