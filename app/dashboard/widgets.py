"""Small pieces that every page uses. Users' text reaches the page only through these.

Streamlit reads most strings as Markdown, and would fetch an image named in a column's name.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from html import escape
from itertools import pairwise
from mimetypes import guess_type
from statistics import fmean
from typing import Any, TypeVar

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from collapsescope.app.errors import printable
from collapsescope.app.read.source import Progress
from collapsescope.app.wording.spelling import on_page

T = TypeVar("T")

_LONGEST_LABEL, _CHARACTER_PIXELS = 40, 8


def paragraph(text: str) -> None:
    st.html(f'<p class="cs-text">{escape(text)}</p>')


def bullets(items: Iterable[str]) -> None:
    if listed := "".join(f"<li>{escape(item)}</li>" for item in items):
        st.html(f'<ul class="cs-text">{listed}</ul>')


def problem(message: str, lead: str = "No verdict yet.") -> None:
    st.html(f'<div class="cs-problem" role="alert"><b>{lead}</b> {escape(on_page(message))}</div>')


def literal(text: str) -> str:
    """For a label: a fence longer than any run of backticks inside keeps Markdown out."""
    if re.fullmatch(r"[A-Za-z0-9]+([ _-][A-Za-z0-9]+)*", text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {printable(text)} {fence}"


def row() -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="center")


def action(label: str, act: Callable[..., None], *args: Any, icon: str = "", **more: Any) -> None:
    """A quiet button, which acts before the page is drawn."""
    shown = f":material/{icon}:" if icon else None
    st.button(label, on_click=partial(act, *args), type="tertiary", icon=shown, **more)


def download(label: str, make: Callable[[], bytes | str], name: str, **options: Any) -> None:
    """The file is made at the click."""
    st.download_button(label, make, name, guess_type(name)[0], on_click="ignore", **options)


def report_buttons(label: str, stem: str, render: Callable[[str], bytes], **options: Any) -> None:
    """A report as PDF, the main download, and as HTML. `label` has "{}" for the format's name."""
    download(label.format("PDF"), partial(render, ".pdf"), f"{stem}.pdf", type="primary", **options)
    download(label.format("HTML"), partial(render, ".html"), f"{stem}.html", **options)


def table(
    columns: Mapping[str, Sequence[Any]],
    description: str,
    on_click: Callable[[int, str], None] | None = None,
    formats: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    """Fractions are rounded. With a `key`, `on_click` gets a cell's row and column."""

    def clicked(state: dict[str, Any]) -> None:
        if on_click and (cells := state["selection"]["cells"]):
            on_click(*cells[0])

    if on_click:
        options |= {"on_select": on_change(options["key"], clicked)}
    config = {name: _column(name, values[:50]) for name, values in columns.items()}
    st.dataframe(
        dict(columns),
        hide_index=True,
        column_config={**config, **(formats or {})},
        placeholder="–",
        alt=description,
        selection_mode="single-cell",
        **options,
    )


def _column(title: str, values: Sequence[Any]) -> Any:
    sizes = [abs(value) for value in values if isinstance(value, float)]
    if sizes:
        return st.column_config.NumberColumn(format="%.3f" if max(sizes) < 100 else "%.1f")
    lengths = [len(value) if isinstance(value, str) else 0 for value in values] or [0]
    # The grid sizes a column to its usual cell, and so cuts off a rare longer one.
    if max(len(title), 1.5 * fmean(lengths)) < max(lengths) <= _LONGEST_LABEL:
        return st.column_config.Column(width=_CHARACTER_PIXELS * (max(lengths) + 2))
    return st.column_config.Column()


def on_change(key: str, receive: Callable[[Any], None]) -> Callable[[], None]:
    """A change that arrives together with a change of page may find its widget gone."""

    def callback() -> None:
        # Any other way of reading it lets the user's next click end this run, and lose the change.
        if key in (state := st.session_state.to_dict()):
            receive(state[key])

    return callback


def bound(
    widget: Callable[..., Any],
    label: str,
    key: str,
    value: Any,
    set_to: Callable[[Any], None],
    /,
    **options: Any,
) -> None:
    """A widget that always shows `value`, and reports a change before the page is drawn."""
    # Setting it reaches the browser late, and would undo a tick or a word entered in the meantime.
    entered = widget in (st.checkbox, st.text_input, st.text_area) and key in st.session_state
    if not entered or st.session_state[key] != value:
        st.session_state[key] = value
    widget(label, key=key, on_change=on_change(key, set_to), **options)


def choice(
    label: str,
    key: str,
    value: T,
    set_to: Callable[[T], None],
    titles: Mapping[T, str],
    **more: Any,
) -> None:
    more |= {"options": list(titles), "format_func": lambda option: titles.get(option, option)}
    bound(st.selectbox, label, key, value, set_to, **more)


def slider(
    label: str,
    key: str,
    value: float,
    set_to: Callable[[float], None],
    scale: tuple[float, float, float],
    hint: str,
) -> None:
    """`scale` has the lowest value, the highest and the step."""
    ends = dict(zip(("min_value", "max_value", "step"), map(float, scale), strict=True))
    bound(st.slider, label, key, float(value), set_to, format="%g", help=hint, **ends)


def lazy_tabs(key: str, contents: Mapping[str, Callable[..., None]], *arguments: object) -> None:
    """Only the open tab is worked out."""
    tabs = st.tabs(list(contents), key=key, on_change="rerun")
    for tab, content in zip(tabs, contents.values(), strict=True):
        if tab.open:
            with tab:
                content(*arguments)


def remembered(key: str, inputs: object, work: Callable[[], T]) -> T:
    """This browser tab's last result under `key`, unless its inputs have changed."""
    slot = f"remembered_{key}"
    if slot not in st.session_state or st.session_state[slot][0] != inputs:
        st.session_state[slot] = inputs, work()
    result: T = st.session_state[slot][1]
    return result


def highlighted(title: str, text: str, spans: Iterable[tuple[int, int]] = ()) -> None:
    cuts = [0, *(edge for span in spans for edge in span), len(text)]
    parts = [escape(text[start:end]) for start, end in pairwise(cuts)]
    body = "".join(f"<mark>{part}</mark>" if at % 2 else part for at, part in enumerate(parts))
    st.html(f'<b>{escape(title)}</b><div class="cs-exhibit" tabindex="0">{body}</div>')


def progress_bar() -> Progress:
    """A bar that is there only while there is work; an empty message removes it."""
    slot = st.empty()

    def report(fraction: float, doing: str) -> None:
        if doing:
            slot.progress(fraction, literal(doing))
        else:
            slot.empty()

    return report
