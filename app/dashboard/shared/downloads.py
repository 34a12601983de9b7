"""What leaves the page: never a confidential text, and never a failed bundle's result unmarked."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from collapsescope.app.document import Case
from collapsescope.app.reports.bundle.confidential import without_texts

from . import widgets
from .work.workspace import Workspace

# Streamlit's own switch for this holds for every visitor at once.
NO_TABLE_DOWNLOADS = """<style>
[data-testid="stElementToolbar"] [aria-label^="Download"] { display: none !important; }
</style>"""


def case(space: Workspace) -> Case:
    """The audit as it stands, with its texts withheld if they are confidential."""
    whole = space.case
    given = whole.audit, whole.particulars, whole.lock, whole.agent_runs, space.confidential
    return widgets.remembered(
        "case", given, lambda: without_texts(whole) if space.confidential else whole
    )


def button(
    space: Workspace, label: str, make: Callable[[], bytes | str], name: str, **options: Any
) -> None:
    """A table or a thresholds file has no page to mark, so the name is marked too."""
    marked = f"UNVERIFIED-{name}" if space.particulars.unverified else name
    st.download_button(label, make, marked, on_click="ignore", **options)
