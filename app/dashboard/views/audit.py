"""Audit: the report for the meeting."""

import io
from typing import Any

import streamlit as st

from collapsescope.app.dashboard import components, identity, widgets, workspace
from collapsescope.app.dashboard.panels import agent_join, frame, save_offer, since_panel
from collapsescope.app.dashboard.panels.trials import admissible_ticks
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.document import Document
from collapsescope.app.errors import InputError
from collapsescope.app.period import parse_period
from collapsescope.app.reports.render import render
from collapsescope.app.store import bundles

NO_CONTROLS = """<style>
[data-testid="stSidebar"], [data-testid="stHeader"] { display: none; }
[data-testid="stMainBlockContainer"] { padding: 0; }
</style>"""


def present(on: bool) -> None:
    st.session_state["presenting"] = on


def main() -> None:
    space = workspace.current()
    if space.illustration and space.demo is None:
        st.info(
            "This data comes from the playground. It is an illustration, and cannot be audited."
        )
    elif space.judged and st.session_state.get("presenting"):
        _presentation(space)
    else:
        with st.container():
            agent_join.bring_in(space)
        space.track_details()
        frame.show(space, with_earlier_audit=True)
        if space.judged:
            _form_and_report(space)
        elif space.document.metadata.system:
            # The name decides which audit is followed, so it may be what is wrong.
            _details(space)


def _presentation(space: Workspace) -> None:
    st.html(NO_CONTROLS)
    shown = {"html": _report_html(since_panel.with_follow_up(space.for_report()))}
    components.mount("present", "present", shown, lambda _: present(False))
    widgets.action("Leave the presentation", present, False, shortcut="Esc")


def _form_and_report(space: Workspace) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        _details(space)
    with right:
        _locking(space)
    document = since_panel.with_follow_up(space.for_report())
    html = _report_html(document)
    with st.container(horizontal=True):
        _download_buttons(space, document)
        hint = "The report alone, a screen at a time. The arrow keys turn, and Esc leaves it."
        st.button("Present", on_click=present, args=[True], help=hint)
    if document.bundle:
        widgets.paragraph(_on_signing(document))
    save_offer.for_audit(document, space.served_path)
    st.iframe(html, height=900, alt="A preview of the audit report")


def _on_signing(document: Document) -> str:
    if bundles.unchanged_bundle(document):
        return "The evidence bundle is the one that you opened, with its own signature."
    why = "An earlier method made it" if document.as_bundled else "It has been changed"
    return (
        f"This is not the audit of the bundle that you opened. {why}, so downloading or saving it "
        "makes a new bundle, with a new digest, signed with this dashboard's key."
    )


def _period(space: Workspace) -> None:
    def set_to(text: str) -> None:
        try:
            space.describe(period=parse_period(text))
        except InputError as error:
            space.refusal = str(error)

    own = space.dataset and space.dataset.period
    widgets.bound(
        st.text_input,
        "Period",
        "audit_period",
        str(space.document.metadata.period or ""),
        set_to,
        placeholder=str(own or "such as 2024-Q1"),
        help="What the data covers; by default, its own dates. The register orders audits by it.",
    )


def _details(space: Workspace) -> None:
    document = space.document

    def field(widget: Any, name: str, label: str, hint: str, **options: Any) -> None:
        def set_to(value: Any) -> None:
            space.describe(**{name: value})
            if name == "system" and not value.strip():
                since_panel.leave_the_system(space)

        value = getattr(document.metadata, name)
        widgets.bound(widget, label, f"audit_{name}", value, set_to, help=hint, **options)

    with st.container(horizontal=True):
        field(st.text_input, "system", "System", "What was audited, as its reviewers know it.")
        field(st.text_input, "owner", "Owner", "Who answers for it.")
    _period(space)
    if space.judged is None:
        return
    field(st.text_area, "rationale", "Why these thresholds?", "Printed in the report.", height=68)
    admissible_ticks(space)
    dataset = space.judged.dataset
    has_texts = not document.metadata.withheld and (dataset.outputs or dataset.states)
    if has_texts and dataset.outputs:
        label = "Quote example outputs in the report"
        hint = "One for each state that took over or was lost."
        field(st.checkbox, "examples", label, hint, disabled=document.confidential)
    # Short texts are read as the names of states, so those can be confidential too.
    if has_texts or document.agent_runs or document.confidential:
        names = dataset.states and not dataset.outputs
        widgets.bound(
            st.checkbox,
            f"The texts{' that name the states' if names else ''} are confidential",
            "audit_confidential",
            document.confidential,
            space.mark_confidential,
            help="Every download then holds counts only: no text, and no words from it.",
        )


def _locking(space: Workspace) -> None:
    lock = space.document.lock
    if lock and lock.intact:
        what = "The limits were locked" if lock.limits_only else "Locked"
        widgets.paragraph(
            f"{what} by {lock.by}, {lock.at}. Any later change is logged and printed."
        )
    else:
        with st.form("lock", border=False):
            st.markdown(_lock_status(space))
            with st.container(horizontal=True, vertical_alignment="bottom"):
                by = identity.name_input()
                reason = st.text_input("Reason", help="Such as: agreed before the run.")
                pressed = st.form_submit_button("Lock")
        if pressed and by.strip() and reason.strip():
            mark = " (self-declared)" if identity.current().self_declared else ""
            space.lock_audit(by.strip() + mark, reason.strip())
            st.rerun()
        elif pressed:
            st.error("A lock needs a name and a reason.")
    if lock:
        with st.container(height=150 if len(lock.log) > 2 else "content", border=False):
            widgets.bullets(
                f"{entry.at}. {entry.what}. {entry.effect}." for entry in lock.log[::-1]
            )


def _lock_status(space: Workspace) -> str:
    if space.document.lock:
        return "**Changed since the lock.** Lock it again, or return to the lock in the sidebar."
    if space.for_report().lock:
        return "**Locked by the organisation's policy**, while this audit keeps to it."
    return "**Not locked.** The report is a draft until you lock its settings and data."


def _report_html(document: Document) -> str:
    with st.spinner("Writing the report"):
        return widgets.remembered(
            "report",
            (document, document.judged.measured, document.follow_up),
            lambda: render(bundles.report_of(document), ".html").decode(),
        )


def _download_buttons(space: Workspace, document: Document) -> None:
    def zipped() -> bytes:
        buffer = io.BytesIO()
        bundles.write(document, buffer)
        return buffer.getvalue()

    def report(suffix: str) -> bytes:
        return render(bundles.report_of(document), suffix)

    widgets.report_buttons("Download {}", space.marked("audit"), report)
    hint = "The data, settings, results and report. Upload it to reopen this audit, or verify it."
    widgets.download("Download evidence bundle", zipped, space.marked("audit.zip"), help=hint)


if __name__ == "__main__":
    main()
