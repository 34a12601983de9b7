"""Thresholds: how far can the verdict be trusted, and what would settle it?"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from collapsescope.app import pipeline, thresholds_file
from collapsescope.app.charts import views
from collapsescope.app.dashboard import components, tabs, widgets, workspace
from collapsescope.app.dashboard.panels import frame, trials
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.errors import InputError, printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.reports import overview
from collapsescope.app.result import outcome_of, worst_run
from collapsescope.app.wording import advice, sensitivity
from collapsescope.app.wording.sliders import has_h_min, has_trials
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse import Measurement, binomial, measure
from collapsescope.core.series import Floats
from collapsescope.core.studies.sweeps import false_alarms

MAP_SIZE = 27
_RANGE, _RUN = "A stretch of this run", "Another run"


def main() -> None:
    space = workspace.current()
    frame.show(space)
    if space.judged is None:
        return
    result = space.result or worst_run(space.judged)
    if space.result is None:
        widgets.paragraph(overview.most_in_need(printable(result.name)))
    components.brief_verdict(space.judged, result)
    if not result.has_entropy:
        st.info("Thresholds are limits on diversity. This log has no entropy, so none applies.")
        return
    verdict_map(space, result)
    # A lone step has no stretch to calibrate on, and no spacing to plan trials by.
    has_history = len(result.measurement.judged) > 1
    has_stress = result.judgement.critical_stress or views.recovery_by_stress(result)
    takes_trials = has_history and (result.kind != "catalogue" or has_trials(result))
    offered = [
        ("Critical stress", critical_stress, has_stress),
        ("Calibrate", _calibrate, has_history),
        ("Plan trials", trials.plan, takes_trials),
        ("Save and load", save_and_load, True),
    ]
    contents = {title: content for title, content, applies in offered if applies}
    widgets.lazy_tabs("tuning", contents, space, result)


def verdict_map(space: Workspace, result: JudgedRun) -> None:
    def choose(point: dict[str, Any]) -> None:
        with suppress(ValueError, TypeError, KeyError):
            chosen = {found.across.name: _nearest(found.x, point["x"])}
            if found.up:
                chosen[found.up.name] = _nearest(found.y, point["y"])
            space.change(**chosen)

    # A map holds wherever its own two sliders stand.
    across, up = sensitivity.map_sliders(result)
    own = dict.fromkeys(slider.name for slider in (across, up) if slider)
    fixed = result.measurement, across.high, vars(result.movable) | own
    found = widgets.remembered(
        "verdict_map", fixed, lambda: sensitivity.verdict_map(result, MAP_SIZE)
    )
    found = replace(found, across=across, up=up)
    # A map of one colour says no more than the sentence does.
    if found.verdicts.min() == found.verdicts.max():
        _how_far(result)
        return
    chart, beside = st.columns([6, 5], gap="medium")
    with chart:
        components.chart(
            views.verdict_map(result, found), "verdict_map_chart", 370, on_click=choose
        )
        st.caption("Click the map to move the sliders. A stronger colour means an earlier step.")
    with beside:
        _how_far(result)


def _how_far(result: JudgedRun) -> None:
    st.subheader("How far can the thresholds move?", anchor=False)
    widgets.paragraph(sensitivity.how_far(result))
    if result.judgement.course is not None or outcome_of(result).decided_by:
        st.caption(
            "That verdict is about the diversity of the whole alone. The headline also follows the "
            "score and the findings."
        )
    if has_trials(result):
        table = sensitivity.epsilon_sweep(result)
        if len(set(zip(table["Verdict"], table["Declared"], strict=True))) > 1:
            widgets.table(table, "The verdict for ε from 0.10 to 0.30")
    if result.kind != "catalogue":
        widgets.paragraph(advice.checkpoint(result))


def _nearest(values: Floats, wanted: float) -> float:
    return float(values[abs(values - wanted).argmin()])


def critical_stress(space: Workspace, result: JudgedRun) -> None:
    st.markdown(
        "Stress is how sharply the change in diversity speeds up. T_c is the stress after which "
        "interventions stopped working; reaching it raises a warning."
    )
    widgets.paragraph(f"{sensitivity.critical_stress(result)} {sensitivity.lead_time(result)}")
    if figure := views.recovery_by_stress(result):
        components.chart(figure, "stress_chart", 320, view=result.name)


def save_and_load(space: Workspace, result: JudgedRun) -> None:
    assert space.judged is not None
    recipe = space.recipe if space.document.lock else thresholds_file.pinned(space.judged)
    # A lock's filters and log may quote the data, and that of a failed bundle may be forged.
    lock = None if space.withholds or space.document.metadata.unverified else space.document.lock
    widgets.download(
        "Save the thresholds",
        lambda: thresholds_file.dump(recipe, lock),
        space.marked("thresholds.json"),
        help="A small file that `collapsescope audit --thresholds` takes too.",
    )

    def load(files: tuple[Source, ...]) -> None:
        try:
            space.load_thresholds(files[0])
        except InputError as error:
            st.session_state["thresholds_problem"] = str(error)

    tabs.uploader(
        "Load thresholds",
        "thresholds_file",
        load,
        max_upload_size=1,
        help="A file saved here before. It applies to the data shown, and to later uploads.",
    )
    if problem := st.session_state.pop("thresholds_problem", None):
        widgets.problem(problem, "Not loaded.")


def _calibrate(space: Workspace, result: JudgedRun) -> None:
    known, hint = _RANGE, "The limits are set relative to it."
    if has_h_min(result):
        known = st.radio("What is known to be healthy?", [_RANGE, _RUN], horizontal=True, help=hint)
    healthy: Measurement | None = result.measurement
    if known == _RANGE:
        _baseline_range(space, result)
    else:
        healthy = _healthy_run(space, result)
    if healthy is None:
        return
    if has_h_min(result):
        _offer_limits(space, result, healthy)
    else:
        st.markdown(
            f"That gives a reference of **{healthy.baseline.entropy:.2f} nats**. An entropy that "
            "can be negative is judged on its loss from there alone."
        )
    _false_alarms(healthy, result)


def _offer_limits(space: Workspace, result: JudgedRun, healthy: Measurement) -> None:
    signal, judgement = healthy.signal, result.judgement
    own = healthy is result.measurement
    st.markdown(
        f"That gives **H_min {signal.h_min:.3g}**"
        + ("." if signal.d_max is None else f" and **D_max {signal.d_max:.2f}**.")
    )
    st.button(
        "Use these limits",
        on_click=space.change,
        kwargs={"h_min": None if own else signal.h_min, "d_max": None if own else signal.d_max},
        disabled=(signal.h_min, signal.d_max) == (judgement.h_min, judgement.d_max),
    )


def _baseline_range(space: Workspace, result: JudgedRun) -> None:
    measured = result.measurement.trajectory.measured.tolist()
    if result.measurement.cut_short:
        measured.pop()
    first, last = result.measurement.baseline.steps[[0, -1]].tolist()
    offered = sorted({*measured[:100], *measured[:: len(measured) // 200 + 1], first, last})

    def choose(ends: tuple[int, int]) -> None:
        length = measured.index(ends[1]) - measured.index(ends[0]) + 1
        start = None if ends[0] == measured[0] else str(result.label(ends[0]))
        space.change(baseline=length, baseline_from=start)

    widgets.bound(
        st.select_slider,
        "Baseline",
        "baseline_range",
        (first, last),
        choose,
        options=offered,
        value=(offered[0], offered[-1]),
        format_func=lambda step: widgets.literal(result.at(step)),
        help="Steps before it are not judged.",
    )


def _healthy_run(space: Workspace, result: JudgedRun) -> Measurement | None:
    """All of its steps are the baseline."""
    assert space.judged is not None
    others = {run.name: run.measurement for run in space.judged.results if run is not result}
    chosen = None
    if others:
        chosen = others[st.selectbox("The healthy run", others, format_func=printable)]
    elif result.text is not None:
        st.markdown(
            "Upload the healthy run together with this one, so that both get the same states."
        )
    elif upload := st.file_uploader(
        "The healthy run", help="A file in any layout, with the same states."
    ):
        try:
            inputs = pipeline.Inputs((Source(upload.name, upload.getvalue()),))
            other = pipeline.audit(inputs, space.recipe.only("reading"))
            if len(other.dataset.runs) > 1 or other.dataset.outputs:
                raise InputError("Bring one run of states, counts or entropies.")
            chosen = other.results[0].measurement
        except InputError as error:
            widgets.problem(str(error), "Not used.")
    if chosen is None:
        return None
    return measure(
        chosen.trajectory, baseline=len(chosen.judged), baseline_start=int(chosen.judged[0])
    )


def _false_alarms(healthy: Measurement, result: JudgedRun) -> None:
    with st.spinner("Simulating healthy runs"):
        inputs = healthy.baseline.entropy, result
        found = widgets.remembered(
            "false_alarms",
            inputs,
            lambda: false_alarms(healthy, result.measurement, result.movable, seed=0),
        )
    if found is None:
        st.markdown("This run has too many steps and states to simulate its false alarms.")
        return
    counts = {"Would warn in vain": found.warned, "Would look contracted": found.contracted}
    for place, (label, count) in zip(st.columns(2), counts.items(), strict=True):
        interval = " to ".join(map(percent, binomial.interval(count, found.runs)))
        share = percent(count / found.runs)
        place.metric(f"{label} (95% interval: {interval})", share, border=True)
    st.caption(
        f"With the thresholds now in use, on {found.runs} simulated runs that stay as healthy as "
        "that, with this run's length and sample sizes. Slow natural swings are not simulated."
    )


if __name__ == "__main__":
    main()
