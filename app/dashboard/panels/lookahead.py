"""The verdict at every slider position, worked out here so that the browser only looks it up."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from collapsescope.app.charts import panels
from collapsescope.app.charts.figure import Mark
from collapsescope.app.dashboard import components
from collapsescope.app.findings.forecast import find as find_forecast
from collapsescope.app.findings.forecast import in_short
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.sliders import Slider, sliders
from collapsescope.app.wording.sweeps import with_value

STRIP_STRETCHES = 120


def basis(result: JudgedRun, slider: Slider) -> str:
    """All that a slider's table depends on: a table is used only while this is the same."""
    thresholds = vars(result.movable) | {slider.name: None}
    return f"{result.token} {slider.name} {slider.high} {slider.step} {thresholds}"


@st.fragment
def send(result: JudgedRun) -> None:
    """The browser asks for the tables that it lacks once the page is drawn, so nothing waits."""
    asked = st.session_state.pop("lookahead_asked", None)
    known: dict[str, list[dict[str, Any]]] = st.session_state.get("lookahead_tables", {})
    wanted = {basis(result, slider): slider for slider in sliders(result)}
    tables = {key: known[key] for key in wanted if key in known}
    for key, slider in wanted.items():
        if key not in tables and asked == list(wanted):
            fixed = panels.finding_marks(result)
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
    scene: dict[str, Any] = {
        "banner": components.run_banner(result),
        "track": components.banner(result.judgement.verdict, ""),
        "conditions": components.cards(result),
        "marks": [asdict(each) for each in panels.marks(result) + fixed],
        "strip": vars(panels.strip(result, STRIP_STRETCHES)),
    }
    outlook = panels.forecast_to_draw(result) if slider in ("h_min", "max_loss") else None
    if outlook and outlook.forecast.trend == "falling":
        finding = next(find_forecast(result))
        scene |= {"hint": in_short(result, outlook), "findings": {finding.title: finding.text}}
    return scene
