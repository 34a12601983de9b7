"""Saving an audit, of a trajectory or of agent runs, to the register."""

from collections.abc import Callable

import streamlit as st

from collapsescope.app.agents.fleet import CheckedRuns
from collapsescope.app.dashboard import identity, widgets
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.portfolio import Saved, tidy
from collapsescope.app.store import register, saving, sources
from collapsescope.app.wording import portfolio as wording


def for_audit(document: Document, served_path: str | None) -> None:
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


def for_agents(checked: CheckedRuns, about: ReportMetadata, *, waiting: bool) -> None:
    objection = "Some checks are still running." if waiting else ""
    _offer(about.system, lambda: saving.save_agent_audit(checked, about), objection)


def _offer(name: str, save: Callable[[], Saved], objection: str = "") -> None:
    """The button is never disabled for want of a name: one that was just typed comes with it."""
    if not identity.serves_register():
        return
    with widgets.row():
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
