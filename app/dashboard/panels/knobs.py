"""The playground's controls. Their values live in the page's address."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import streamlit as st

from collapsescope.app.dashboard import address, widgets
from collapsescope.app.wording.n2m import PRESETS, Preset
from collapsescope.core.n2m.loop import Loop, Source, Update

# Label, lowest, highest, step, and help.
NUMBERS: dict[str, tuple[str, float, float, float, str]] = {
    "start": ("Starting memory", 0, 40, 0.5, "The size of the context at step 0."),
    "gamma": ("Threshold (Γ)", 1, 40, 0.5, "Past this size, every new message is worth keeping."),
    "delta": ("Share taken in (δ)", 0, 2, 0.05, "How much of a message's worth becomes memory."),
    "epsilon": ("Collision rate (ε)", 0, 1, 0.01, "How often a message is nothing new."),
    "below": (
        "Gain under the threshold",
        0,
        1,
        0.01,
        "0 means that a small context learns nothing.",
    ),
    "leak": ("Leak", 0, 0.5, 0.01, "The share of the context forgotten at each step."),
    "window": ("Cap on the context (W)", 0, 1000, 10, "0 means none."),
    "keep": (
        "Share kept at the cap",
        0.05,
        1,
        0.05,
        "1 holds the context at the cap; less cuts it back.",
    ),
    "kappa": ("Extra early collisions (κ)", 0, 1, 0.05, "The rate at step t is ε + κ t^−α."),
    "alpha": ("How fast they fade (α)", 0.1, 2, 0.1, "The rate at step t is ε + κ t^−α."),
}
_IN_VIEW = 4


def _values() -> dict[str, str]:
    values: dict[str, str] = st.session_state.setdefault("n2m", st.query_params.to_dict())
    return values


def _bound(widget: Any, name: str, label: str, value: Any, hint: str, **options: Any) -> None:
    widgets.bound(
        widget,
        label,
        f"n2m_{name}",
        value,
        lambda new: _values().update({name: str(new)}),
        help=hint,
        **options,
    )


def number(
    name: str, default: float, label: str, low: float, high: float, step: float, hint: str
) -> float:
    value = float(default)
    with suppress(KeyError, ValueError):
        value = asked if low <= (asked := float(_values()[name])) <= high else value
    _bound(
        st.slider,
        name,
        label,
        value,
        hint,
        min_value=float(low),
        max_value=float(high),
        step=float(step),
        format="%g",
    )
    return value


def choice(
    name: str, default: str, label: str, options: Sequence[str], hint: str, **more: Any
) -> Any:
    value = _values()[name] if _values().get(name) in options else default
    _bound(st.selectbox, name, label, value, hint, options=list(options), **more)
    return value


def sidebar() -> tuple[Preset, Loop]:
    name = _values()["preset"] if _values().get("preset") in PRESETS else next(iter(PRESETS))
    preset = PRESETS[name]

    def restart(chosen: str) -> None:
        st.session_state.update(n2m={"preset": chosen}, n2m_tabs=PRESETS[chosen].tab)

    widgets.bound(
        st.selectbox,
        "Experiment",
        "n2m_preset",
        name,
        restart,
        options=list(PRESETS),
        format_func=lambda key: PRESETS[key].title,
        help="Each is a claim of the paper.",
    )
    base, more = preset.loop, list(NUMBERS)[_IN_VIEW:]
    chosen: dict[str, Any] = {
        knob: number(knob, getattr(base, knob), *NUMBERS[knob]) for knob in list(NUMBERS)[:_IN_VIEW]
    }
    with st.expander("More"):
        chosen["update"] = choice(
            "update", base.update, "Update", get_args(Update), "How a message changes the context."
        )
        decoding = ("sampled", "deterministic")
        chosen["deterministic"] = (
            choice(
                "decoding",
                decoding[base.deterministic],
                "Decoding",
                decoding,
                "Deterministic gives the same message every time.",
            )
            == decoding[1]
        )
        chosen |= {knob: number(knob, getattr(base, knob), *NUMBERS[knob]) for knob in more}
        chosen["source"] = choice(
            "source",
            base.source,
            "Kind of gain under the threshold",
            get_args(Source),
            "In proportion to the context, constant, or a coin toss.",
        )
    return preset, replace(base, **chosen)


def open_tab(preset: Preset, titles: Sequence[str]) -> None:
    linked = _values().get("tab", "")
    st.session_state.setdefault("n2m_tabs", linked if linked in titles else preset.tab)


def write_address(preset: Preset) -> None:
    """A closed tab's settings stay in it too."""
    _values()["tab"] = st.session_state["n2m_tabs"]
    if _values()["tab"] == preset.tab:
        del _values()["tab"]
    address.put({name: [value] for name, value in _values().items()})
