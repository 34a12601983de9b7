"""The playground's controls. Their values live in the page's address."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import streamlit as st

from collapsescope.app.dashboard import address, widgets
from collapsescope.app.wording.n2m import PRESETS, Preset
from collapsescope.core.n2m.loop import Loop, Source, Update
from collapsescope.core.n2m.measures import MEASURES


@dataclass(frozen=True)
class Knob:
    label: str
    low: float
    high: float
    step: float
    hint: str


OF_THE_LOOP = {
    "start": Knob("Starting memory", 0, 40, 0.5, "The size of the context at step 0."),
    "gamma": Knob("Threshold (Γ)", 1, 40, 0.5, "Past it, every new message is worth keeping."),
    "delta": Knob("Share taken in (δ)", 0, 2, 0.05, "How much of a message's worth is kept."),
    "epsilon": Knob("Collision rate (ε)", 0, 1, 0.01, "How often a message is nothing new."),
    "below": Knob("Gain under the threshold", 0, 1, 0.01, "At 0, a small context learns nothing."),
    "leak": Knob("Leak", 0, 0.5, 0.01, "The share of the context forgotten at each step."),
    "window": Knob("Cap on the context (W)", 0, 1000, 10, "0 means none."),
    "keep": Knob("Share kept at the cap", 0.05, 1, 0.05, "Under 1, the context is cut back."),
    "kappa": Knob("Extra early collisions (κ)", 0, 1, 0.05, "The rate at step t is ε + κ t^−α."),
    "alpha": Knob("How fast they fade (α)", 0.1, 2, 0.1, "The rate at step t is ε + κ t^−α."),
}
_KNOBS = OF_THE_LOOP | {
    "agents": Knob("Agents (k)", 1, 12, 1, "They all read each other's messages."),
    "beta": Knob("Complementarity (β)", 0, 1, 0.05, "What two messages gain by being together."),
    "rate": Knob("Update rate (λ)", 0.05, 1, 0.05, "How often an agent takes part."),
    "unlike": Knob("How unlike they are", 0, 0.9, 0.1, "Spreads β and λ over the agents."),
    "budget": Knob("Budget (% of the unthrottled compute)", 0.1, 100, 0.1, "For all 200 steps."),
    "sharpness": Knob("Taste for its own favourites", 0.5, 2, 0.05, "Above 1, the common win."),
    "noise": Knob("Fresh noise", 0, 1, 0.01, "The share of letters drawn at random."),
    **{f"weight{at}": Knob(name, 0.01, 5, 0.01, "Its weight.") for at, name in enumerate(MEASURES)},
}
_IN_VIEW = 4


def _values() -> dict[str, str]:
    values: dict[str, str] = st.session_state.setdefault("n2m", st.query_params.to_dict())
    return values


def _keep(name: str, value: object) -> None:
    _values()[name] = str(value)


def number(name: str, default: float) -> float:
    knob, value = _KNOBS[name], float(default)
    with suppress(KeyError, ValueError):
        asked = float(_values()[name])
        if knob.low <= asked <= knob.high:
            value = asked
    scale = knob.low, knob.high, knob.step
    widgets.slider(knob.label, f"n2m_{name}", value, partial(_keep, name), scale, knob.hint)
    return value


def choice(name: str, default: str, label: str, options: Iterable[str], hint: str) -> str:
    """The options may be a mapping to their titles."""
    titles = options if isinstance(options, Mapping) else {option: option for option in options}
    value = _values()[name] if _values().get(name) in titles else default
    widgets.choice(label, f"n2m_{name}", value, partial(_keep, name), titles, help=hint)
    return value


def sidebar() -> tuple[Preset, Loop]:
    def restart(chosen: str) -> None:
        st.session_state.update(n2m={"preset": chosen}, n2m_tabs=PRESETS[chosen].tab)

    name = _values()["preset"] if _values().get("preset") in PRESETS else next(iter(PRESETS))
    titles = {key: preset.title for key, preset in PRESETS.items()}
    widgets.choice("Experiment", "n2m_preset", name, restart, titles, help="A claim of the paper.")
    base, numbers = PRESETS[name].loop, list(OF_THE_LOOP)
    chosen: dict[str, Any] = {knob: number(knob, vars(base)[knob]) for knob in numbers[:_IN_VIEW]}
    with st.expander("More"):
        hint = "How a message changes the context."
        chosen["update"] = choice("update", base.update, "Update", get_args(Update), hint)
        ways, hint = ("sampled", "deterministic"), "Deterministic gives the same message each time."
        decoding = choice("decoding", ways[base.deterministic], "Decoding", ways, hint)
        chosen["deterministic"] = decoding == "deterministic"
        chosen |= {knob: number(knob, vars(base)[knob]) for knob in numbers[_IN_VIEW:]}
        label, hint = (
            "Kind of gain under the threshold",
            "By the context, constant, or a coin toss.",
        )
        chosen["source"] = choice("source", base.source, label, get_args(Source), hint)
    return PRESETS[name], replace(base, **chosen)


def open_tab(preset: Preset, titles: Sequence[str]) -> None:
    linked = _values().get("tab", "")
    st.session_state.setdefault("n2m_tabs", linked if linked in titles else preset.tab)


def write_address(preset: Preset) -> None:
    """A closed tab's settings stay in it too."""
    _values()["tab"] = st.session_state["n2m_tabs"]
    if _values()["tab"] == preset.tab:
        del _values()["tab"]
    address.put({name: [value] for name, value in _values().items()})
