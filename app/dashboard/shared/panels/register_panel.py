"""Saving the audit on the page to the register, and what the register has of its system."""

from collections.abc import Callable, Sequence

import streamlit as st

from collapsescope.app.analysis.agents.pipeline import AgentResult
from collapsescope.app.analysis.portfolio import SavedAudit, tidy
from collapsescope.app.document import Case, ReportMetadata
from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Source
from collapsescope.app.register import saving, store
from collapsescope.app.wording import portfolio as wording

from .. import identity, widgets


def show(case: Case, *, unverified: bool = False) -> None:
    """`case` as it would be downloaded. It is `unverified` if it came from a bundle that fails."""
    objection = "It comes from a bundle that does not verify." if unverified else ""
    _offer(case.particulars.system, lambda: saving.save_audit(case), objection)


def for_agents(
    sources: Sequence[Source],
    results: Sequence[AgentResult],
    policy: NamedPolicy,
    about: ReportMetadata,
) -> None:
    waiting = any(each.run.pending(policy.policy) for each in results)
    objection = "Some checks are still running." if waiting else ""
    _offer(
        about.system, lambda: saving.save_agent_audit(sources, results, policy, about), objection
    )


def _offer(name: str, save: Callable[[], SavedAudit], objection: str = "") -> None:
    """The button is never disabled for want of a name: one that was just typed comes with it."""
    if not identity.serves_register():
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button(
            "Save to the register",
            disabled=bool(objection),
            help="Keeps this audit for good, in the system's history, for a reviewer to decide on.",
        )
        try:
            if pressed and not objection:
                with st.spinner("Saving"):
                    digest = save().digest
                widgets.paragraph(wording.saved(store.system(name), digest))
            found = store.read(name).systems if tidy(name) else []
        except InputError as error:
            widgets.problem(error.message, "Not saved." if pressed else "No register.")
            return
        if objection:
            widgets.paragraph(objection)
        elif found and not pressed:
            [system] = found
            widgets.paragraph(
                f"The register has {counted(len(system.saved), 'audit')} of {quote(system.name)}. "
                f"That of {system.current.date} says: {wording.standing(system.current)}."
            )
        if found:
            st.page_link(
                "systems/page.py",
                label="Open its history, or decide",
                icon=":material/history:",
                query_params={"system": found[0].name},
            )
