"""Small pieces that every page uses. Users' text reaches the page only through these.

Streamlit reads most strings as Markdown, and would fetch an image named in a column's name.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

import streamlit as st

from collapsescope.app.errors import printable


def paragraph(text: str) -> None:
    st.html(f'<p class="cs-text">{escape(text)}</p>')


def bullets(items: Iterable[str]) -> None:
    st.html(f'<ul class="cs-text">{"".join(f"<li>{escape(item)}</li>" for item in items)}</ul>')


def problem(message: str) -> None:
    st.html(f'<div class="cs-problem" role="alert"><b>No verdict yet.</b> {escape(message)}</div>')


def literal(text: str) -> str:
    """For a label: a fence longer than any run of backticks inside keeps Markdown out."""
    if re.fullmatch(r"[A-Za-z0-9]+([ _-][A-Za-z0-9]+)*", text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {printable(text)} {fence}"


def table(columns: Mapping[str, Sequence[Any]], description: str, **options: Any) -> Any:
    """Fractions show three decimals, and what is undefined shows as a dash."""
    formats = {
        name: st.column_config.NumberColumn(format="%.3f")
        for name, values in columns.items()
        if any(isinstance(value, float) for value in values[:50])
    }
    return st.dataframe(
        dict(columns),
        hide_index=True,
        column_config=formats,
        placeholder="–",
        alt=description,
        **options,
    )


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
    st.session_state[key] = value
    widget(label, key=key, on_change=lambda: set_to(st.session_state[key]), **options)
