"""Many agent runs: the figures, and one click from each to the runs behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import streamlit as st

from collapsescope.app.agents import fleet, fleet_wording, over_time
from collapsescope.app.agents.fleet import AgentAudit
from collapsescope.app.agents.result import TranscriptAudit
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.dashboard import components, widgets, workspace
from collapsescope.app.dashboard.agent_desk import Desk
from collapsescope.app.errors import counted, printable

ROWS_IN_VIEW = 5

_BEHIND: dict[str, Callable[[TranscriptAudit], object]] = {
    "Failed": lambda run: run.failed,
    "Looped": lambda run: run.looped,
    "Any trigger": lambda run: run.triggered,
    "Tool errors": lambda run: run.tool_errors,
    "Tokens stuck": lambda run: run.stuck_tokens,
    "Cost": lambda run: run.cost,
    "Not checked": lambda run: run.unchecked,
}


@dataclass(frozen=True)
class RunFilter:
    """The runs behind a `figure`, among those whose `field` has a `value`, or a `tool`'s errors."""

    figure: str = ""
    field: str = ""
    value: str = ""
    tool: str = ""

    def of(self, runs: Sequence[TranscriptAudit]) -> list[TranscriptAudit]:
        found = [
            run
            for run in runs
            if (not self.figure or _BEHIND[self.figure](run))
            and (not self.field or self.value in run.groups(self.field))
            and (not self.tool or self.tool in run.tool_errors)
        ]
        if self.figure == "Cost":
            found.sort(key=lambda run: -(run.cost or 0))
        return found

    def error_turns(self, run: TranscriptAudit) -> list[int]:
        tools = (
            [self.tool] if self.tool else run.tool_errors if self.figure == "Tool errors" else []
        )
        return sorted({turn for tool in tools for turn in run.tool_errors.get(tool, ())})

    @property
    def title(self) -> str:
        group = f"{widgets.literal(self.field)} {widgets.literal(self.value)}" if self.field else ""
        tool = widgets.literal(self.tool) if self.tool else ""
        return ", ".join(filter(None, [self.figure, group, tool]))


def selection() -> RunFilter | None:
    return st.session_state.get("agent_selection")


def _select(desk: Desk, chosen: RunFilter | None) -> None:
    st.session_state["agent_selection"] = chosen
    desk.details = replace(desk.details, run=None)


def show(desk: Desk, audit: AgentAudit, *, waiting: bool) -> TranscriptAudit:
    """Returns the run that is open: the worst of those listed, until another is clicked."""
    runs, ranked = audit.transcripts, audit.ranked
    # A container keeps what follows in its place, however many runs there are.
    with st.container():
        if audit.is_fleet:
            _overview(desk, runs, waiting=waiting)
    chosen = selection()
    if chosen and (len(runs) < fleet.MANY_RUNS or not chosen.of(ranked)):
        st.session_state["agent_selection"] = chosen = None
    listed = chosen.of(ranked) if chosen else audit.listed
    opened = next((run for run in runs if run.title == desk.details.run), (listed or ranked)[0])
    with st.container(key="agent_ranking"):
        if len(runs) > 1:
            _list_heading(desk, runs, listed, chosen)
            _run_list(desk, listed, opened)
    return opened


def _overview(desk: Desk, runs: Sequence[TranscriptAudit], *, waiting: bool) -> None:
    whole = widgets.remembered("fleet", runs, lambda: fleet.Fleet(runs))
    components.card(
        fleet_wording.tone(whole),
        fleet_wording.headline(whole),
        "fleet_verdict",
        synthetic=whole.synthetic,
        summary=fleet_wording.caveats(whole),
        next="Wait for the checks that are running." if waiting else fleet_wording.advice(whole),
    )
    with st.container(horizontal=True):
        for name, figure in fleet_wording.figures(whole).items():
            st.button(
                f"**{name}** " + figure.replace("$", r"\$"),
                key=f"agent_figure_{name}",
                on_click=_select,
                args=[desk, RunFilter(name)],
                disabled=not RunFilter(name).of(runs),
                help="List the runs behind this figure.",
            )
    left, right = st.columns([2, 3])
    with left:
        erring = [tool.name for tool in whole.tools if tool.errors]
        told = f"**{len(erring):,} of {counted(len(whole.tools), 'tool')} had errors.**"
        st.markdown(
            f"{told} Click one for its runs and turns." if erring else "No tool had errors."
        )
        _clickable(
            "tools",
            fleet_wording.tools_table(whole),
            lambda row, _: _select(desk, RunFilter("Tool errors", tool=erring[row])),
        )
    with right:
        _groups(desk, whole)
    if variety := whole.variety:
        with st.expander("Tools over time", expanded=True):
            widgets.paragraph(f"{over_time.told(variety)} {over_time.EXPLANATION}")
            components.chart(four_panels(variety), "agent_variety", 370, view="tools")
            counts = over_time.tool_counts(runs)
            if counts and st.button("Open it on Diagnose", help="To tune its limits, or audit it."):
                workspace.current().offer((counts,))
                st.switch_page("views/diagnose.py")


def _groups(desk: Desk, whole: fleet.Fleet) -> None:
    fields, usual = list(whole.fields), whole.usual_field
    field = st.selectbox(
        "Break down by",
        fields,
        fields.index(usual) if usual else None,
        format_func=lambda field: f"Break down by {printable(field)}",
        key="agent_by",
        placeholder="Break down by",
        label_visibility="collapsed",
        width=280,
    )
    if field is None:
        return
    groups = whole.groups(field)

    def select(row: int, column: str) -> None:
        chosen = RunFilter(column if column in _BEHIND else "", field, list(groups)[row])
        _select(desk, chosen if chosen.of(whole.runs) else replace(chosen, figure=""))

    _clickable("groups", fleet_wording.groups_table(field, groups), select)


def _list_heading(
    desk: Desk,
    runs: Sequence[TranscriptAudit],
    listed: Sequence[TranscriptAudit],
    chosen: RunFilter | None,
) -> None:
    if chosen:
        with widgets.row():
            st.markdown(f"**{counted(len(listed), 'run')}:** {chosen.title}", width="content")
            widgets.action("Back to the flagged runs", _select, desk, None)
    elif len(runs) < fleet.MANY_RUNS:
        told = fleet_wording.headline(fleet.Fleet(runs))
        st.markdown(f"**{told}.** Longest stuck first; click one to open it.")
    else:
        rest = fleet_wording.not_listed(runs, len(listed))
        st.markdown(f"**{counted(len(listed), 'flagged run')}.** {rest}" if listed else rest)


def _run_list(desk: Desk, runs: Sequence[TranscriptAudit], opened: TranscriptAudit) -> None:
    def open_run(row: int, _: str) -> None:
        desk.details = replace(desk.details, run=runs[row].title)

    marks = {"Open": ["▶" if run is opened else "" for run in runs]}
    hint = "The prompts of the turns stuck; an estimate where the log records no usage."
    formats = {
        "Tokens stuck": st.column_config.NumberColumn(format="%,d", help=hint),
        "Cost": st.column_config.NumberColumn(format="$%.3f"),
    }
    # As numbers, so that the table can be sorted by them.
    columns: dict[str, list[Any]] = fleet_wording.runs_table(runs) | {
        "Turns stuck": [run.stuck_turns for run in runs],
        "Tokens stuck": [run.stuck_tokens for run in runs],
    }
    if any(run.cost for run in runs):
        columns["Cost"] = [run.cost for run in runs]
    _clickable("runs", columns | marks, open_run, formats=formats, column_order=[*marks, *columns])


def _clickable(
    name: str, columns: Mapping[str, list[Any]], receive: Callable[[int, str], None], **options: Any
) -> None:
    """A table with no rows is left out."""
    if rows := next(iter(columns.values())):
        # A table keeps its widths and its selected cell for as long as it keeps its key.
        options["key"] = f"agent_{name}_{hash((*rows, selection()))}"
        options["height"] = 38 + 35 * min(len(rows), ROWS_IN_VIEW)
        widgets.table(columns, f"The {name}, worst first", receive, **options)
