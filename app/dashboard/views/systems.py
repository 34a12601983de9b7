"""Systems: what needs attention, and each system's history."""

from pathlib import PurePath
from typing import Any

import streamlit as st

from collapsescope.app import tables
from collapsescope.app.charts import palette
from collapsescope.app.charts.history import over_audits
from collapsescope.app.dashboard import components, identity, widgets
from collapsescope.app.dashboard.panels import review_forms
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.files import home
from collapsescope.app.portfolio import SavedAudit, System, by_attention
from collapsescope.app.reports import portfolio
from collapsescope.app.reports.render import render
from collapsescope.app.store import register as store
from collapsescope.app.store import saving
from collapsescope.app.store.example import example_systems
from collapsescope.app.store.register import Register
from collapsescope.app.wording import portfolio as wording

# On a phone, the links to the other pages are in the sidebar.
NO_SIDEBAR = """<style>
@media (min-width: 768px) { [data-testid="stSidebar"] { display: none; } }
</style>"""
# Rows of this height wrap their text.
MOST_ROWS, TABLE_PIXELS, ROW_PIXELS = 8, 560, 66
# Together they fit a window of 1280 pixels.
_WIDTHS = {
    "System": 160,
    "Attention": 140,
    "Owner": 100,
    "Verdict": 190,
    "Period": 110,
    "Decision": 115,
    "Review due": 90,
    "Trend": 95,
    "Since last time": 190,
}


def main() -> None:
    if not identity.serves_register():
        st.stop()
    # Nothing in the sidebar is about the register, and the table needs the width.
    st.html(NO_SIDEBAR)
    wanted = st.query_params.get("system")
    try:
        with st.spinner("Reading the register"):
            found = store.read(wanted).systems if wanted else []
            register = None if found else store.read()
    except InputError as error:
        widgets.problem(error.message, "The register cannot be read.")
        st.stop()

    if register is None:
        _system(found[0], today())
    elif not register.systems and wanted in _examples():
        _system(_examples()[wanted], today(), is_example=True)
    else:
        if wanted:
            widgets.problem(f"The register has no system {quote(wanted)}.", "Not found.")
        _portfolio(register, today())
    identity.signed_in()


def _examples() -> dict[str, System]:
    return {system.name: system for system in example_systems()}


def open_system(name: str | None) -> None:
    if name is None:
        st.query_params.pop("system", None)
    else:
        st.query_params["system"] = name


def _portfolio(register: Register, today: str) -> None:
    if systems := by_attention(register.systems, today):
        _overview(systems, register, today)
    else:
        st.subheader("No system has been saved yet")
        st.markdown(
            "The register keeps each system's audits, and the decisions on them. To add one, name "
            "the system on the Audit page and press **Save to the register**, or run "
            "`collapsescope audit FILE --system NAME --save`."
        )
        st.page_link(
            "views/audit.py", label="Go to the Audit page", icon=":material/arrow_forward:"
        )
        st.markdown("Until then, here is an example on synthetic data. It is in no register.")
        _overview(by_attention(example_systems(), today), register, today)
    if notes := wording.refusals(register.refused):
        with st.expander(f"Left out: {counted(len(notes), 'file')}", expanded=len(notes) <= 3):
            widgets.bullets(notes)
    widgets.paragraph(
        f"The register is kept in {quote(home(), 200)}. A copy of that folder is a backup, and a "
        "bundle that is put in it joins the list."
    )


def _overview(systems: list[System], register: Register, today: str) -> None:
    components.card(
        wording.tone(systems, today),
        wording.headline(systems, today),
        synthetic=all(system.current.synthetic for system in systems),
        summary=wording.tally(systems),
        next="Click a system for its history, or to record a decision.",
    )
    columns = wording.system_columns(systems, today)

    def report(suffix: str) -> bytes:
        return render(portfolio.compose(systems, register.refused, today), suffix)

    with widgets.row():
        st.selectbox(
            "Find a system",
            [system.name for system in systems],
            index=None,
            key="find_system",
            on_change=widgets.on_change("find_system", open_system),
            placeholder="Find a system",
            label_visibility="collapsed",
        )
        widgets.report_buttons("Download portfolio {}", "portfolio", report)
        widgets.download("Download CSV", lambda: tables.to_csv(columns), "systems.csv")

    layout: dict[str, Any] = {
        title: st.column_config.TextColumn(width=width) for title, width in _WIDTHS.items()
    }
    tones = dict(zip(columns["Verdict"], (system.current.tone for system in systems), strict=True))
    layout["Verdict"] = st.column_config.MultiselectColumn(
        options=list(tones),
        color=[f"{palette.VERDICTS[tone]}55" for tone in tones.values()],
        width=_WIDTHS["Verdict"],
    )
    shown: dict[str, list[Any]] = columns | {
        "Verdict": [[verdict] for verdict in columns["Verdict"]],
        "Period": [wording.when(system.current) for system in systems],
    }
    widgets.table(
        shown,
        "Each system's owner, verdict, trend, decision and next review",
        lambda row, _: open_system(systems[row].name),
        layout,
        key="systems",
        column_order=list(_WIDTHS),
        row_height=ROW_PIXELS,
        height="content" if len(systems) <= MOST_ROWS else TABLE_PIXELS,
    )


def _system(system: System, today: str, *, is_example: bool = False) -> None:
    widgets.action("All systems", open_system, None, icon="arrow_back")
    components.card(
        wording.tone([system], today),
        wording.title(system, today),
        synthetic=system.current.synthetic,
        summary=wording.account(system),
        next=wording.next_step(system, today),
    )
    figure = over_audits(system)
    left, right = st.columns([3, 2] if figure else 2, gap="medium")
    with left:
        if figure:
            components.chart(figure, "history", 260)
    if is_example:
        right.markdown("This is an example, so nothing can be recorded on it.")
    else:
        with left:
            audit = _chosen(system, today)
            _downloads(system, audit)
        with right:
            review_forms.show(system, audit)
        if audit.file:
            with st.expander("Read the report", key="reading", on_change="rerun") as reading:
                if reading.open:
                    _preview(system, audit)
    for title, columns in (
        ("Audits", wording.audit_columns(system.audits[::-1])),
        ("Agent audits", wording.audit_columns(system.agent_audits[::-1])),
    ):
        if columns:
            st.subheader(title, anchor=False)
            widgets.table(columns, f"The system's {title.lower()}, newest first")
    decisions = [
        f"Audit of {wording.when(saved)} ({saved.digest[:8]}). "
        f"{wording.on_record(saved, decision)} Reason: {decision.reason}"
        for saved in reversed(system.saved)
        for decision in reversed(saved.decisions)
    ]
    for title, items in (
        ("Conditions", [wording.condition(condition) for condition in system.conditions]),
        ("Decisions", decisions),
        ("Withdrawn", wording.withdrawals(system)),
    ):
        if items:
            st.subheader(title, anchor=False)
            widgets.bullets(items)


def _chosen(system: System, today: str) -> SavedAudit:
    """It stays chosen when a newer one is saved, so that no decision lands on an unseen audit."""
    needs = system.needs(today)
    agents_first = "agents" in needs and "undecided" not in needs
    first = system.agent_audits[-1] if agents_first else system.current
    every = (first, *system.audits[::-1], *system.agent_audits[::-1], *system.withdrawn)
    audits = {saved.digest: saved for saved in every}

    def title(digest: str) -> str:
        saved = audits[digest]
        agents = "agents, " if saved.kind == "agent" else ""
        return f"{wording.when(saved)} · {agents}{wording.standing(saved)} · {digest[:8]}"

    label, key = "Audit to read and decide on", f"audit_of_{system.name}"
    audit = audits[st.selectbox(label, audits, format_func=title, key=key)]
    if audit.withdrawal:
        widgets.paragraph(wording.withdrawn(audit.withdrawal))
    elif audit is not (latest := system.alike(audit)[-1]):
        widgets.paragraph(
            f"This audit is superseded by that of {wording.when(latest)} ({latest.digest[:8]})."
        )
    return audit


def _preview(system: System, audit: SavedAudit) -> None:
    try:
        html = widgets.remembered(
            "saved_report",
            (system, audit),
            lambda: render(saving.report_of(system, audit), ".html"),
        )
    except InputError as error:
        widgets.problem(error.message, "No report.")
    else:
        st.iframe(html.decode(), height=800, alt="The saved audit's report")


def _downloads(system: System, audit: SavedAudit) -> None:
    if audit.file is None:
        widgets.problem(store.missing(audit), "No evidence.")
        return
    path = PurePath(audit.file)

    def report(suffix: str) -> bytes:
        # Read again at the click, for the decisions that others have made meanwhile.
        fresh = store.system(system.name)
        return render(saving.report_of(fresh, store.audit_of(fresh, audit.digest)), suffix)

    with widgets.row():
        widgets.report_buttons("Download {}", path.stem, report, help="With the decisions on it.")
        widgets.download(
            "Download evidence bundle",
            lambda: store.bundle_of(audit).read_bytes(),
            path.name,
            help="Exactly as it was saved.",
        )


if __name__ == "__main__":
    main()
