"""Audit: the report for the meeting."""

import io
from dataclasses import replace
from typing import Any

import streamlit as st

from collapsescope.app.dashboard import components, identity, widgets, workspace
from collapsescope.app.dashboard.panels import agent_panel, downloads, frame, since_panel
from collapsescope.app.dashboard.panels.trials import admissible_ticks
from collapsescope.app.dashboard.workspace import Workspace
from collapsescope.app.document import Document
from collapsescope.app.reports.render import to_html
from collapsescope.app.reports.report import compose
from collapsescope.app.store import archive as bundle
from collapsescope.app.store import evidence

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
    elif space.audit and st.session_state.get("presenting"):
        st.html(NO_CONTROLS)
        shown = {"html": current_report(space)[1]}
        components.mount("present", "present", shown, lambda _: present(False))
        st.button(
            "Leave the presentation",
            on_click=present,
            args=[False],
            type="tertiary",
            shortcut="Esc",
        )
    else:
        with st.container():
            agent_panel.bring_in(space)
        frame.show(space)
        since_panel.show(space)
        if space.audit:
            about, lock = st.columns(2, gap="medium")
            with about:
                particulars(space)
            with lock:
                locking(space)
            case, html = current_report(space)
            with st.container(horizontal=True):
                download_buttons(space, case, html)
                st.button(
                    "Present",
                    on_click=present,
                    args=[True],
                    help="The report alone, full width. Esc leaves it.",
                )
            downloads.offer_to_save(case, unverified=bool(case.metadata.unverified))
            st.iframe(html, height=900, alt="A preview of the audit report")
        elif space.particulars.system:
            # The name decides which audit is followed, so it may be what is wrong.
            particulars(space)


def particulars(space: Workspace) -> None:
    def field(widget: Any, name: str, label: str, hint: str, **options: Any) -> None:
        def set_to(value: Any) -> None:
            space.particulars = replace(space.particulars, **{name: value})
            if name == "system" and not value.strip():
                since_panel.leave_the_system(space)

        widgets.bound(
            widget,
            label,
            f"audit_{name}",
            getattr(space.particulars, name),
            set_to,
            help=hint,
            **options,
        )

    with st.container(horizontal=True):
        field(st.text_input, "system", "System", "What was audited, as its reviewers know it.")
        field(st.text_input, "owner", "Owner", "Who answers for it.")
    if space.audit is None:
        return
    field(st.text_area, "rationale", "Why these thresholds?", "Printed in the report.", height=68)
    admissible_ticks(space)
    dataset = space.dataset
    assert dataset is not None
    own_texts = not space.particulars.withheld and (dataset.outputs or dataset.states)
    if own_texts and dataset.outputs:
        field(
            st.checkbox,
            "examples",
            "Quote example outputs in the report",
            "One for each state that took over or was lost.",
            disabled=space.confidential,
        )
    # Short texts are read as the names of states, so those can be confidential too.
    if own_texts or space.agent_runs or space.confidential:
        names = dataset.states and not dataset.outputs
        widgets.bound(
            st.checkbox,
            f"The texts{' that name the states' if names else ''} are confidential",
            "audit_confidential",
            space.confidential,
            lambda ticked: setattr(space, "confidential", ticked),
            help="Every download then holds counts only: no text, and no words from it.",
        )


def locking(space: Workspace) -> None:
    lock = space.lock
    if lock and lock.intact:
        widgets.paragraph(
            f"Locked by {lock.by}, {lock.at}. Any later change is logged and printed."
        )
    else:
        with st.form("lock", border=False):
            st.markdown(
                "**Changed since the lock.** Return to the locked settings, in the sidebar, or "
                "lock again."
                if lock
                else "**Locked by the organisation's policy**, while this audit keeps to it."
                if space.case.lock
                else "**Not locked.** The report is a draft until you lock its settings and data."
            )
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
            widgets.bullets(f"{each.at}. {each.what}. {each.effect}." for each in lock.log[::-1])


def current_report(space: Workspace) -> tuple[Document, str]:
    """The audit as it stands, and its HTML."""
    with st.spinner("Writing the report"):
        case = downloads.case(space)
        return case, widgets.remembered(
            "report", case, lambda: to_html(compose(case, evidence.gather(case))).decode()
        )


def download_buttons(space: Workspace, case: Document, html: str) -> None:
    def zipped() -> bytes:
        buffer = io.BytesIO()
        bundle.write(case, buffer)
        return buffer.getvalue()

    def pdf() -> bytes:
        return bundle.reports(case, evidence.gather(case))[bundle.PDF]

    downloads.button(
        space, "Download PDF", pdf, "audit.pdf", mime="application/pdf", type="primary"
    )
    downloads.button(
        space,
        "Download HTML",
        lambda: html,
        "audit.html",
        mime="text/html",
        help="One file that works offline.",
    )
    downloads.button(
        space,
        "Download evidence bundle",
        zipped,
        "audit.zip",
        mime="application/zip",
        help=(
            "The data, settings, results and report. Upload it to reopen this audit, or check it "
            "with `collapsescope verify`."
        ),
    )


if __name__ == "__main__":
    main()
