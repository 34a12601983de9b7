"""The page's own elements. Their code is in assets/, where they can share the state of a drag."""

import json
from collections.abc import Callable
from typing import Any

import streamlit as st

from collapsescope.app.charts import palette, plotly_spec
from collapsescope.app.charts.figure import Figure
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import RunAudit, tone_and_headline
from collapsescope.app.wording import conditions
from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict

from . import widgets


def mount(
    module: str, key: str, data: dict[str, Any], on_event: Callable[[Any], None] | None = None
) -> None:
    """Show assets/<module>.js. What it sends as its `event` goes to `on_event`."""
    loader = (
        f'const url = new URL("assets/{module}.js", document.baseURI);\n'
        "export default (await import(url)).default;\n"
    )
    component = st.components.v2.component(
        f"collapsescope_{module}", js=loader, isolate_styles=False
    )

    def receive(state: dict[str, Any]) -> None:
        if on_event and (event := state.get("event")) is not None:
            on_event(event)

    # As bytes, or Streamlit would import pandas to see whether the data holds a table.
    component(
        key=key, data=json.dumps(data).encode(), on_event_change=widgets.on_change(key, receive)
    )


def chart(
    figure: Figure,
    key: str,
    height: int,
    *,
    view: object = None,
    follows_drag: bool = False,
    on_click: Callable[[Any], None] | None = None,
) -> None:
    """The zoom is kept for as long as `view` stays the same.

    A chart that `follows_drag` takes the height that the screen has left, about `height`.
    """
    plot = plotly_spec.to_plotly(figure, height)
    # A limit can bring the forecast into view, and so lengthen the axis of the same data.
    plot["layout"]["uirevision"] = f"{view}{'' if follows_drag else figure.x.span}"
    data = {
        "plot": plot,
        "overlay": plotly_spec.to_overlay(figure),
        "description": figure.description,
        "followsDrag": follows_drag,
        "clickable": on_click is not None,
    }
    mount("chart", key, data, on_click)


def banner(verdict: Verdict, headline: str) -> dict[str, Any]:
    return {
        "verdict": str(verdict),
        "shape": wording.SHAPES[verdict],
        "colour": palette.VERDICTS[verdict],
        "headline": headline,
    }


def card(tone: Verdict, headline: str, key: str = "verdict", **parts: Any) -> None:
    """The parts are those that assets/verdict.js draws: summary, findings, next, and so on."""
    mount("verdict", key, banner(tone, headline) | parts)


def tiles(result: JudgedRun) -> list[dict[str, str]]:
    return [
        {"name": condition.name, "comparison": condition.comparison, "status": condition.status}
        for condition in conditions.conditions(result)
    ]


def brief_verdict(judged: JudgedRuns, result: JudgedRun) -> None:
    card(*tone_and_headline(result), synthetic=judged.dataset.synthetic)


def verdict_card(judged: JudgedRuns, result: JudgedRun, audit: RunAudit) -> None:
    card(
        audit.tone,
        audit.headline,
        synthetic=judged.dataset.synthetic,
        summary=audit.account(quoting=True),
        findings=audit.first_points(quoting=True),
        next=audit.next_step,
        conditions=tiles(result),
    )


def download_gate() -> None:
    """Once a run, after the download buttons. A page that goes on to long work calls it first."""
    state = st.session_state
    if state.pop("gate_due", False):
        data = {"seen": state.get("gate_seen")}
        mount("gate", "gate", data, lambda click: state.update(gate_seen=click))
