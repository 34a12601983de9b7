"""What leaves the page: never a confidential text, and never a failed bundle's result unmarked."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from collapsescope.app import tables
from collapsescope.app.agents.fleet import CheckedRuns
from collapsescope.app.dashboard import components, identity, widgets
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.portfolio import Saved, tidy
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.render import render
from collapsescope.app.store import register, saving, sources
from collapsescope.app.wording import portfolio as wording

# Streamlit's own switch for this holds for every visitor at once.
NO_TABLE_DOWNLOADS = """<style>
[data-testid="stElementToolbar"] [aria-label^="Download"] { display: none !important; }
</style>"""


def button(
    space: Workspace, label: str, make: Callable[[], bytes | str], name: str, **options: Any
) -> None:
    """A table or a thresholds file has no page to mark, so the name is marked too."""
    marked = f"UNVERIFIED-{name}" if space.document.metadata.unverified else name
    st.download_button(label, make, marked, on_click="ignore", **options)


def comparison(space: Workspace, report: Callable[[], Report], record: Callable[[], Any]) -> None:
    with st.container(horizontal=True):
        button(space, "Download as PDF", lambda: render(report(), ".pdf"), "comparison.pdf")
        button(space, "Download as HTML", lambda: render(report(), ".html"), "comparison.html")
        button(space, "Download as JSON", lambda: tables.dumps(record()), "comparison.json")


def arm_gate() -> None:
    st.session_state["gate_due"] = True


def show_gate() -> None:
    """After the page's download buttons. A page that goes on to long work calls it itself."""
    if st.session_state.pop("gate_due", False):
        components.mount(
            "gate",
            "gate",
            {"seen": st.session_state.get("gate_seen")},
            lambda click: st.session_state.update(gate_seen=click),
        )


def offer_to_save(document: Document, served_path: str | None) -> None:
    def save() -> Saved:
        saved = saving.save_audit(document)
        # An upload has no path to read again, but what the server was started on has.
        if served_path and not (document.bundle or document.inputs.trials):
            sources.remember(saved.audit.digest, document, served_path)
        return saved

    objection = ""
    if document.metadata.unverified:
        objection = "It comes from a bundle that does not verify."
    elif document.metadata.example:
        objection = saving.EXAMPLE_DATA
    _offer(document.metadata.system, save, objection)


def offer_to_save_agents(checked: CheckedRuns, about: ReportMetadata, *, waiting: bool) -> None:
    objection = "Some checks are still running." if waiting else ""
    _offer(about.system, lambda: saving.save_agent_audit(checked, about), objection)


def _offer(name: str, save: Callable[[], Saved], objection: str = "") -> None:
    """The button is never disabled for want of a name: one that was just typed comes with it."""
    if not identity.serves_register():
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button(
            "Save to the register",
            disabled=bool(objection),
            help="Keeps this audit in the system's history, for a reviewer to decide on.",
        )
        try:
            if pressed and not objection:
                with st.spinner("Saving"):
                    saved = save()
                widgets.paragraph(wording.saved(register.system(name), saved))
            found = register.read(name).systems if tidy(name) else []
        except InputError as error:
            widgets.problem(error.message, "Not saved." if pressed else "No register.")
            return
        if objection:
            widgets.paragraph(objection)
        elif found and not pressed:
            [system] = found
            widgets.paragraph(
                f"The register has {counted(len(system.saved), 'audit')} of {quote(system.name)}. "
                f"That of {wording.when(system.current)} says: {wording.standing(system.current)}."
            )
        if found:
            st.page_link(
                "views/systems.py",
                label="Open its history, or decide",
                icon=":material/history:",
                query_params={"system": found[0].name},
            )
