"""What a reviewer records on a system's page: marks on conditions, a decision, a withdrawal."""

from collections.abc import Callable

import streamlit as st

from collapsescope.app.dashboard import identity, tabs, widgets
from collapsescope.app.errors import InputError
from collapsescope.app.portfolio import CHOICES, SavedAudit, System
from collapsescope.app.store import decisions
from collapsescope.app.store.decisions import LONGEST, Reviewer
from collapsescope.app.wording import portfolio as wording

_VERBS = {"approve": "Approve", "conditions": "Approve with conditions", "reject": "Reject"}


def show(system: System, audit: SavedAudit) -> None:
    if not identity.current().may_decide:
        st.info("Only the listed reviewers can decide, and you are not among them.")
        return
    if audit.withdrawal:
        return
    _marks(system)
    if audit.file:
        _decision(system, audit)
    with st.expander("Saved by mistake?"):
        _withdrawal(audit)


def _key(form: str, subject: str) -> str:
    """A new one after each record from this tab, so that a second click cannot make it again."""
    return f"{form}_{subject}_{tabs.current().generations[form]}"


def _record(form: str, name: str, write: Callable[[Reviewer], object]) -> None:
    generations = tabs.current().generations
    # First, since a second click may stop this run of the script as soon as the record is made.
    generations[form] += 1
    try:
        write(Reviewer(name, identity.current().self_declared))
    except InputError as error:
        generations[form] -= 1
        widgets.problem(error.message, "Not recorded.")
    else:
        st.rerun()


def _marks(system: System) -> None:
    """A mark can be corrected for as long as the current audit's report shows it."""
    follow_up = system.follow_up(system.current)
    carried = follow_up.conditions if follow_up else ()
    listed = [left for left in system.conditions if left in carried or not left.mark]
    if not listed:
        return
    key, marks = _key("marks", system.name), {}
    with st.form(key, enter_to_submit=False):
        for condition in listed:
            widgets.paragraph(wording.condition(condition))
            marks[condition.number] = st.radio(
                f"Condition {condition.number}",
                ["Met", "Missed"],
                index=None,
                horizontal=True,
                key=f"{key}_{condition.number}",
                label_visibility="collapsed",
            )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = identity.name_input("Marked by", key=f"by_{key}")
            pressed = st.form_submit_button("Mark the conditions")
    met = {number: mark == "Met" for number, mark in marks.items() if mark}
    if pressed and not (met and name.strip()):
        widgets.problem("Choose met or missed, and give a name.", "Not recorded.")
    elif pressed:
        _record("marks", name, lambda reviewer: decisions.mark(system, met, reviewer))


def _decision(system: System, audit: SavedAudit) -> None:
    if audit.decision:
        widgets.paragraph(f"{wording.decided(audit.decision)} A new decision supersedes it.")
    key = _key("decision", audit.digest)
    noun = "agent audit" if audit.kind == "agent" else "audit"
    with st.form(key, enter_to_submit=False):
        choice = st.radio(
            f"Decision on the {noun} of {wording.when(audit)}",
            CHOICES,
            index=None,
            format_func=_VERBS.__getitem__,
            horizontal=True,
            key=f"choice_{key}",
        )
        reason = st.text_area("Reason", height=68, max_chars=LONGEST["reason"], key=f"reason_{key}")
        typed = st.text_area(
            "Conditions, one a line",
            height=68,
            placeholder="What must be done | who answers for it | 2027-03-31",
            help="By default the system's owner answers for it, by the next review.",
            key=f"conditions_{key}",
        )
        with st.container(horizontal=True):
            name = identity.name_input(key=f"by_{key}")
            # A date picker hands on nothing for a date that it cannot read.
            due = st.text_input(
                "Next review",
                placeholder="YYYY-MM-DD",
                key=f"due_{key}",
                help="The system needs attention once this day has passed.",
                width=150,
            )
        pressed = st.form_submit_button(
            "Record the decision", type="primary", help="It cannot be changed, only superseded."
        )
    if not pressed:
        return
    if choice is None:
        widgets.problem("Choose a decision.", "Not recorded.")
        return
    conditions = [line for line in typed.splitlines() if line.strip()]
    _record(
        "decision",
        name,
        lambda reviewer: decisions.decide(
            system, audit, choice, reviewer, reason, due.strip() or None, conditions
        ),
    )


def _withdrawal(audit: SavedAudit) -> None:
    key = _key("withdrawal", audit.digest)
    with st.form(key, enter_to_submit=False, border=False):
        reason = st.text_input("Why it should not count", key=f"reason_{key}")
        name = identity.name_input("Withdrawn by", key=f"by_{key}")
        pressed = st.form_submit_button(
            f"Withdraw the audit of {wording.when(audit)}",
            help="It stays on record, but neither it nor a decision on it counts any longer.",
        )
    if pressed and not (reason.strip() and name.strip()):
        widgets.problem("Give a reason and a name.", "Not recorded.")
    elif pressed:
        _record("withdrawal", name, lambda reviewer: decisions.withdraw(audit, reviewer, reason))
