"""Thresholds from a stretch or a run known to be healthy, and how often they would cry wolf."""

import streamlit as st

from collapsescope.app import pipeline
from collapsescope.app.dashboard.shared import widgets
from collapsescope.app.dashboard.shared.work.workspace import Workspace
from collapsescope.app.errors import InputError, printable
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.wording.numerals import percent
from collapsescope.app.wording.tuning.sliders import has_h_min
from collapsescope.core.collapse import Measurement, Thresholds, binomial, measure
from collapsescope.core.studies.sweeps import false_alarms

_RANGE, _RUN = "A stretch of this run", "Another run"


def show(space: Workspace, result: JudgedRun) -> None:
    if not has_h_min(result):
        _continuous(space, result)
        return
    healthy: Measurement | None = result.measurement
    if (
        st.radio(
            "What is known to be healthy?",
            [_RANGE, _RUN],
            horizontal=True,
            help="The limits are set relative to it.",
        )
        == _RANGE
    ):
        _baseline_range(space, result)
    else:
        healthy = _healthy_run(space, result)
    if healthy is None:
        return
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
    _false_alarms(healthy, result, result.movable)


def _continuous(space: Workspace, result: JudgedRun) -> None:
    _baseline_range(space, result)
    measured = result.measurement
    st.markdown(
        f"That gives a reference of **{measured.baseline.entropy:.2f} nats**. An entropy that can "
        "be negative is judged on its loss from there alone."
    )
    _false_alarms(measured, result, result.movable)


def _baseline_range(space: Workspace, result: JudgedRun) -> None:
    measured = result.measurement.trajectory.measured.tolist()[
        : -1 if result.measurement.cut_short else None
    ]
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
    assert space.audit is not None
    others = [each.measurement for each in space.audit.results if each is not result]
    names = [each.name for each in space.audit.results if each is not result]
    chosen = None
    if others:
        at = st.selectbox(
            "The healthy run",
            range(len(names)),
            format_func=lambda at: printable(names[at]),
            help="One of the runs in this data.",
        )
        chosen = others[at]
    elif result.text is not None:
        st.markdown(
            "Upload the healthy run together with this one, so that both get the same states."
        )
    elif upload := st.file_uploader(
        "The healthy run", help="A file in any layout, with the same states."
    ):
        try:
            inputs = pipeline.Inputs((Source(upload.name, upload.getvalue()),))
            other = pipeline.audit(inputs, Recipe(reading=space.recipe.reading))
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


def _false_alarms(healthy: Measurement, result: JudgedRun, limits: Thresholds) -> None:
    with st.spinner("Simulating healthy runs"):
        inputs = healthy.baseline.entropy, result
        found = widgets.remembered(
            "false_alarms",
            inputs,
            lambda: false_alarms(healthy, result.measurement, limits, seed=0),
        )
    if found is None:
        st.markdown("This run has too many steps and states to simulate its false alarms.")
        return
    for place, label, count in zip(
        st.columns(2),
        ("Would warn in vain", "Would look contracted"),
        (found.warned, found.contracted),
        strict=True,
    ):
        low, high = binomial.interval(count, found.runs)
        place.metric(
            label,
            percent(count / found.runs),
            f"95% interval: {percent(low)} to {percent(high)}",
            delta_color="off",
            delta_arrow="off",
            border=True,
        )
    st.caption(
        f"With the thresholds now in use, on {found.runs} simulated runs that stay as healthy as "
        "that, with this run's length and sample sizes. Slow natural swings are not simulated."
    )
