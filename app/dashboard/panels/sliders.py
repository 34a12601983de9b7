"""The sliders, and the verdict at each of their positions, which the browser shows in a drag."""

from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from collapsescope.app import findings
from collapsescope.app.charts import panels, timeline
from collapsescope.app.charts.figure import Mark
from collapsescope.app.dashboard import components
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.findings import limit_passed
from collapsescope.app.findings.forecast import find as find_forecast
from collapsescope.app.findings.forecast import in_short
from collapsescope.app.judged import JudgedRun
from collapsescope.app.result import tone_and_headline, worst_run
from collapsescope.app.settings import OPTIONS
from collapsescope.app.wording import verdict
from collapsescope.app.wording.sensitivity import with_value
from collapsescope.app.wording.sliders import Slider, has_h_min, has_trials, sliders
from collapsescope.core.collapse import Verdict

# How finely the verdict strip is drawn while a slider is dragged.
STRIP_STRETCHES = 120

# Each is a contraction by itself, wherever H_min and D_max stand.
_OTHER_GROUNDS = {
    "contracted within prompts": "the answers to each prompt have become alike",
    "contracted in form": "the answers' form has narrowed",
    "most variety lost": "most of the variety is lost",
}


def show(space: Workspace) -> set[str]:
    """Returns the names of those that it drew."""
    shown, result = _offered(space), space.result
    names = {slider.name for slider in shown}

    def moved(values: dict[str, Any]) -> None:
        space.change(**{name: values[name] for name in names & values.keys()})

    rows = [asdict(slider) for slider in shown]
    if result:
        for row, slider in zip(rows, shown, strict=True):
            row |= {"basis": _basis(result, slider), "holds": _why_it_holds(result, slider)}
    if rows:
        components.mount("sliders", "sliders", {"sliders": rows}, moved)
    return names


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
        for run in (*space.judged.results, worst_run(space.judged))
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


def _why_it_holds(result: JudgedRun, slider: Slider) -> str:
    """To be said of a slider at whose every position the headline is the same."""
    judgement, alerts = result.judgement, findings.alerts(result)
    others = [sign for sign in _OTHER_GROUNDS if sign in judgement.signs]
    if alerts and tone_and_headline(result)[1] != verdict.headline(result):
        return f"it comes from the finding “{alerts[0].title}”"
    if judgement.course in ("broken", "learning") and judgement.certainty is None:
        return "the run broke" if judgement.course == "broken" else "the score is still improving"
    if slider.name == "epsilon" and judgement.arms:
        return f"{judgement.arms[0].recovered} of {judgement.arms[0].trials} trials came back"
    if slider.name == "epsilon":
        return "no trials apply at the last step"
    if others and slider.name != "max_loss":
        return f"{_OTHER_GROUNDS[others[0]]}, and that alone is a contraction"
    if judgement.course == "spent":
        return "half of the diversity or more is spent, and the score has stopped improving"
    return "another limit decides it"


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
        "banner": components.banner(*tone_and_headline(result)),
        "track": components.banner(track, ""),
        "conditions": components.tiles(result),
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
