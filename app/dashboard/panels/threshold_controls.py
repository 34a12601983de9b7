"""The sidebar's settings: the sliders, and under them the rest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app.dashboard import widgets
from collapsescope.app.dashboard.panels import sliders
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.errors import InputError
from collapsescope.app.events import check_events
from collapsescope.app.models.embedding import DEFAULT_MODEL, MULTILINGUAL_MODEL
from collapsescope.app.settings import OPTIONS
from collapsescope.core.collapse.limits import RULES

_RULES = {
    "restoration": "Restoration: diversity returns",
    "displacement": "Displacement: any change",
}


def show(space: Workspace) -> None:
    if space.document.lock and (space.judged is None or not space.document.lock.intact):
        st.button(
            "Return to the locked settings",
            on_click=space.return_to_lock,
            icon=":material/lock_reset:",
            help="With the locked data too, if this tab has had it. The log keeps the changes.",
        )
    if space.dataset is None:
        return
    in_view = [space.result.source] if space.result else space.dataset.runs
    if not any(source.run.trajectory.has_entropy for source in in_view):
        return
    sliding = sliders.show(space)
    if len(space.dataset.runs) > 1 and space.result is not None:
        widgets.bound(
            st.toggle,
            "Same limits for every run",
            "shared",
            space.shared_limits,
            lambda shared: _share(space, shared),
            help="On: H_min and D_max apply to all runs. Off: to this run alone.",
        )
    with st.expander("More"):
        _more(space, sliding)
    _events(space)
    if space.dataset.outputs is not None:
        with st.expander("How outputs become states", expanded=space.judged is None):
            _clustering(space)

    recipe = space.recipe
    usual = recipe.restored(space.default_recipe)
    st.button(
        "Restore defaults",
        on_click=lambda: space.edit(recipe=usual),
        disabled=recipe == usual,
        icon=":material/restart_alt:",
        help="Back to the thresholds that this data opened with.",
    )


def _share(space: Workspace, shared: bool) -> None:
    space.shared_limits = shared
    if shared:
        space.edit(recipe=space.recipe.shared_from(space.open_run or ""))


def _more(space: Workspace, sliding: set[str]) -> None:
    if "warn_loss" not in sliding:
        control(space, st.number_input, "warn_loss", step=0.05)
    optional = partial(control, space, value=None)
    if "max_loss" not in sliding:
        optional(st.number_input, "max_loss", step=0.05, placeholder="automatic")
    if "epsilon" in sliding:
        control(space, st.selectbox, "rule", options=RULES, format_func=_RULES.get)
        control(space, st.number_input, "delta", min_value=0.0, step=0.01)
    control(space, st.number_input, "window", min_value=1, step=1)
    optional(st.number_input, "critical_stress", step=0.01, placeholder="estimated from trials")
    length = start = smoothing = "automatic"
    if result := space.result:
        baseline = result.measurement.baseline.steps
        length += f": {len(baseline)}"
        start += f": {result.label(int(baseline[0]))}"
        if result.measurement.baseline.inherited_steps:
            length = start = "inherited"
        smoothing += f": {result.measurement.signal.smoothing}"
    optional(st.number_input, "baseline", step=1, placeholder=length)
    optional(st.text_input, "baseline_from", placeholder=start)
    optional(st.number_input, "smoothing", step=2, placeholder=smoothing)


def _clustering(space: Workspace) -> None:
    control(space, st.number_input, "states", value=None, step=5, placeholder="50")
    control(space, st.number_input, "seed", step=1)
    if space.dataset and space.dataset.outputs and space.dataset.outputs.vectors is None:
        choose = partial(control, space, st.selectbox, index=None)
        chosen = space.recipe.clustering.encoder or DEFAULT_MODEL
        choose(
            "encoder",
            options=list(dict.fromkeys([DEFAULT_MODEL, MULTILINGUAL_MODEL, chosen])),
            format_func=lambda name: name.removeprefix("sentence-transformers/"),
            placeholder="all-MiniLM-L6-v2",
            accept_new_options=True,
        )
        choose("backend", options=["fast", "reference"], placeholder="automatic")


def control(space: Workspace, widget: Callable[..., Any], name: str, **options: Any) -> None:
    """Emptying it brings the default back."""
    option = OPTIONS[name]
    value = getattr(getattr(space.recipe, option.group), "runs" if name == "run" else name)
    widgets.bound(
        widget,
        option.about.title,
        f"set_{name}",
        list(value) if option.repeats else value,
        lambda chosen: space.change(**{name: None if chosen == "" else chosen}),
        help=option.about.help,
        **options,
    )


def _events(space: Workspace) -> None:
    assert space.dataset is not None
    marked, steps = space.recipe.marking.event, space.dataset.runs[0].steps
    with st.expander("Mark an event", expanded=bool(marked) and space.judged is None):
        for at, (step, name) in enumerate(marked):
            label = f"Remove {widgets.literal(name[:30])}, {widgets.literal(step[:30])}"
            remove = partial(space.change, event=marked[:at] + marked[at + 1 :])
            widgets.action(label, remove, icon="close", key=f"remove_event_{at}")
        with st.form("event", border=False):
            example, hint = str(steps[len(steps) // 2])[:30], OPTIONS["event"].about.help
            st.text_input("When", key="event_step", placeholder=f"such as {example}", help=hint)
            st.text_input("What happened", key="event_name", placeholder="new ranker")
            st.form_submit_button("Compare before and after", on_click=_mark_event, args=(space,))
        if refusal := st.session_state.pop("event_refusal", None):
            widgets.problem(refusal, "Not marked.")


def _mark_event(space: Workspace) -> None:
    """What is refused stays in the form, to be corrected."""
    state = st.session_state
    if space.dataset is None or "event_step" not in state:
        return
    event = state["event_step"], state["event_name"]
    try:
        check_events(space.dataset, space.recipe.changed(event=[event]))
    except InputError as error:
        state["event_refusal"] = str(error)
        return
    space.change(event=[*space.recipe.marking.event, event])
    state["event_step"] = state["event_name"] = ""
