"""The sidebar's settings: the sliders, the verdict at each of their positions, and the rest."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import streamlit as st

from collapsescope.app import findings
from collapsescope.app.charts import panels, timeline
from collapsescope.app.charts.figure import Mark
from collapsescope.app.dashboard import components, widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.errors import InputError
from collapsescope.app.events import check_events
from collapsescope.app.findings import limit_passed
from collapsescope.app.findings.forecast import find as find_forecast
from collapsescope.app.findings.forecast import in_short
from collapsescope.app.judged import JudgedRun
from collapsescope.app.models.embedding import DEFAULT_MODEL, MULTILINGUAL_MODEL
from collapsescope.app.result import tone_and_headline
from collapsescope.app.settings import OPTIONS
from collapsescope.app.wording import verdict
from collapsescope.app.wording.sliders import Slider, has_h_min, has_trials, sliders
from collapsescope.app.wording.sweeps import with_value
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.limits import RULES

# How finely the verdict strip is drawn while a slider is dragged.
STRIP_STRETCHES = 120
_RULES = {
    "restoration": "Restoration: diversity returns",
    "displacement": "Displacement: any change",
}

# Each is a contraction by itself, wherever H_min and D_max stand.
_OTHER_GROUNDS = {
    "contracted within prompts": "outputs for one prompt are alike",
    "contracted in form": "the outputs' form has narrowed",
    "most variety lost": "too much of the variety is lost",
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
    several = len(space.dataset.runs) > 1
    shown = _offered(space)
    if shown:
        _sliders(space, shown)
    if several and space.result is not None:
        widgets.bound(
            st.toggle,
            "Same limits for every run",
            "shared",
            space.shared_limits,
            lambda shared: _share(space, shared),
            help="On: H_min and D_max apply to all runs. Off: to this run alone.",
        )
    with st.expander("More"):
        _more(space, {slider.name for slider in shown})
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


def _in_view(result: JudgedRun) -> list[Slider]:
    """The limits on the loss are under "More" where H and D decide, or where the run broke."""
    judgement = result.judgement
    if judgement.course == "broken" or (judgement.d_max is not None and has_h_min(result)):
        return [slider for slider in sliders(result) if not slider.name.endswith("_loss")]
    return sliders(result)


def _offered(space: Workspace) -> list[Slider]:
    """On the overview, each slider that has an effect on any run."""
    if space.judged is None or space.result is not None:
        return _in_view(space.result) if space.result else []
    kinds = {
        (has_h_min(run), run.judgement.d_max is None, has_trials(run)): run
        for run in reversed(space.judged.results)
        if run.has_entropy
    }
    found = {slider.name: slider for result in kinds.values() for slider in _in_view(result)}
    helps = {
        name: "Each run has its own default; moving this sets all."
        for name in ("h_min", "d_max")
        if getattr(space.recipe.thresholds, name) is None
    }
    return [
        replace(found[name], help=helps.get(name, option.about.help))
        for name, option in OPTIONS.items()
        if name in found
    ]


def _sliders(space: Workspace, shown: list[Slider]) -> None:
    def moved(values: dict[str, Any]) -> None:
        space.change(
            **{slider.name: values[slider.name] for slider in shown if slider.name in values}
        )

    result = space.result
    data = [asdict(slider) for slider in shown]
    if result:
        for row, slider in zip(data, shown, strict=True):
            row |= {"basis": _basis(result, slider), "holds": _why_it_holds(result, slider)}
    components.mount("sliders", "sliders", {"sliders": data}, moved)


def _why_it_holds(result: JudgedRun, slider: Slider) -> str:
    """To be said of a slider at whose every position the headline is the same."""
    judgement, alerts = result.judgement, findings.alerts(result)
    others = [sign for sign in _OTHER_GROUNDS if sign in judgement.signs]
    if alerts and tone_and_headline(result)[1] != verdict.headline(result):
        why = f"it rests on the finding “{alerts[0].title}”"
    elif judgement.course in ("broken", "learning") and judgement.certainty is None:
        why = "the run broke" if judgement.course == "broken" else "the score is still improving"
    elif slider.name == "epsilon" and judgement.arms:
        why = f"{judgement.arms[0].recovered} of {judgement.arms[0].trials} trials came back"
    elif slider.name == "epsilon":
        why = "no trials apply at the last step"
    elif others and slider.name != "max_loss":
        why = _OTHER_GROUNDS[others[0]]
    else:
        why = "another limit decides it"
    return f"The headline holds at any value: {why}."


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
    optional(
        st.number_input,
        "critical_stress",
        min_value=0.0,
        step=0.01,
        placeholder="estimated from trials",
    )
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
            st.button(
                f"Remove {widgets.literal(name[:30])}, {widgets.literal(step[:30])}",
                key=f"remove_event_{at}",
                on_click=space.change,
                kwargs={"event": marked[:at] + marked[at + 1 :]},
                type="tertiary",
                icon=":material/close:",
            )
        with st.form("event", border=False):
            st.text_input(
                "When",
                key="event_step",
                placeholder=f"such as {str(steps[len(steps) // 2])[:30]}",
                help=OPTIONS["event"].about.help,
            )
            st.text_input(
                "What happened", key="event_name", placeholder="new ranker", help="A short name."
            )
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


def _basis(result: JudgedRun, slider: Slider) -> str:
    """All that a slider's table depends on: a table is used only while this is the same."""
    thresholds = vars(result.movable) | {slider.name: None}
    return f"{result.token} {slider.name} {slider.high} {slider.step} {thresholds}"


@st.fragment
def look_ahead(result: JudgedRun) -> None:
    """The browser asks for the tables that it lacks once the page is drawn, so nothing waits."""
    asked = st.session_state.pop("lookahead_asked", None)
    known: dict[str, list[dict[str, Any]]] = st.session_state.get("lookahead_tables", {})
    wanted = {_basis(result, slider): slider for slider in _in_view(result)}
    tables = {key: known[key] for key in wanted if key in known}
    for key, slider in wanted.items():
        if key not in tables and asked == list(wanted):
            fixed = timeline.finding_marks(result)
            tables[key] = [
                _scene(with_value(result, **{slider.name: value}), slider.name, fixed)
                for value in slider.positions
            ]
    st.session_state["lookahead_tables"] = tables
    components.mount(
        "lookahead",
        "lookahead",
        {"tables": tables, "wanted": list(wanted)},
        lambda keys: st.session_state.update(lookahead_asked=keys),
    )


def _scene(result: JudgedRun, slider: str, fixed: list[Mark]) -> dict[str, Any]:
    track, passed = result.judgement.verdict, next(limit_passed.find(result), None)
    if passed:
        track = max(track, Verdict.WARNING)
    scene: dict[str, Any] = {
        "banner": components.run_banner(result),
        "track": components.banner(track, ""),
        "conditions": components.cards(result),
        "marks": [asdict(mark) for mark in timeline.verdict_marks(result) + fixed],
        "strip": vars(timeline.strip(result, STRIP_STRETCHES)),
    }
    if passed:
        scene["findings"] = {passed.title: passed.text}
    outlook = panels.forecast_to_draw(result) if slider in ("h_min", "max_loss") else None
    if outlook:
        finding = next(find_forecast(result))
        scene |= {"hint": in_short(result, outlook), "findings": {finding.title: finding.text}}
    return scene
