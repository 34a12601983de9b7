"""Agent findings as a report of their own, or as a part of a trajectory's audit."""

from collections.abc import Sequence

from collapsescope.app.agents import change, display, fleet_wording, over_time, wording
from collapsescope.app.agents.fleet import AgentAudit, CheckedRuns
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.agents.result import TranscriptAudit
from collapsescope.app.charts import agents
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.document import ReportMetadata
from collapsescope.app.errors import counted
from collapsescope.app.read.policy_file import write_policy
from collapsescope.app.read.source import Source
from collapsescope.app.reports.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Heading,
    Paragraph,
    Picture,
    Report,
    Section,
    TableBlock,
    checksums,
    clipped,
    dotted,
    first_rows,
    table_of,
)
from collapsescope.app.versions import versions
from collapsescope.core.agent.policy import BUILT_IN, NamedPolicy, with_coherence

from .formalities import to_sign

FORMAT = 2

MAX_EVENTS, MAX_ROWS = 12, 20
QUOTED = 500


def rows(results: Sequence[AgentResult], policy: NamedPolicy) -> tuple[tuple[str, ...], ...]:
    """Header first. Bundles store these and `verify` makes them again, so they must not change."""
    columns = fleet_wording.runs_table(AgentAudit.of(results, policy).ranked)
    table = table_of(columns, ["Run", "Turns stuck", "Tokens stuck", "Findings"])
    header = f"Run (policy: {clipped(policy.name, 40)})", *table.header[1:]
    return header, *map(tuple, table.rows)


def runs_block(header: Sequence[str], rows: Sequence[Sequence[str]]) -> TableBlock:
    """A stored table may have other columns than today's."""
    widths = [2 if not at or title == "Findings" else 1 for at, title in enumerate(header)]
    return TableBlock(header, rows, widths=widths)


def appended(table: Sequence[Sequence[str]], *, with_transcripts: bool) -> Section:
    note = "The bundle holds no transcripts, so verify does not recompute these findings."
    if with_transcripts:
        note = "The bundle holds the transcripts, from which verify recomputes these findings."
    return Section("Agent runs", [runs_block(table[0], table[1:]), Paragraph(note)])


def compose(checked: CheckedRuns, about: ReportMetadata) -> Report:
    """A policy cannot be locked, so all but a built-in one is a draft."""
    runs, policy = checked.audit.transcripts, checked.policy
    detail = _detail(checked.focus(), policy, quoting=about.examples, alone=len(runs) == 1)
    sections = [Section("The findings", detail)]
    if len(runs) > 1:
        sections = [_fleet(checked.audit), Section("One run in detail", detail)]
    recheck: list[Block] = [
        Paragraph(clipped(about.rationale, 5000) or "None was given.", "Rationale for the policy:"),
        _checksums(checked.sources),
        Paragraph(", ".join(f"{name} {version}" for name, version in versions().items())),
        Paragraph("To repeat it, save the policy below as COLLAPSE.md, and run:"),
        Code(display.repeat_commands(runs)),
        Code(write_policy(policy.policy).decode().replace("\n\n", "\n")),
    ]
    built_in = BUILT_IN.get(policy.name)
    standard = built_in and policy.policy in (built_in.policy, with_coherence(built_in.policy))
    synthetic = checked.audit.fleet.synthetic
    return Report(
        title=f"Agent audit: {clipped(about.system or display.subject(runs), 110)}",
        subtitle=dotted(about.owner, about.date, f"Policy: {policy.name}"),
        date=about.date,
        marks=[
            mark for mark, holds in (("DRAFT", not standard), ("SYNTHETIC", synthetic)) if holds
        ],
        footer=f"collapsescope agent report, format {FORMAT}",
        sections=[
            *sections,
            Section("The decision", to_sign()),
            Section("For the re-checker", recheck, new_page=True),
        ],
    )


def compose_change(sets: change.Sets, advice: str, sources: Sequence[Source], date: str) -> Report:
    found = change.differences(sets)
    tone, headline = change.answer(found, next(iter(sets)))
    blocks: list[Block] = [
        Banner.of(tone, clipped(headline, 300), advice),
        table_of(change.table(sets, found)),
        Paragraph(change.METHOD),
    ]
    for name, fleet in sets.items():
        if erring := first_rows(fleet_wording.tools_table(fleet), MAX_ROWS):
            blocks += [Heading(f"Tool errors in {clipped(name, 80)}"), *erring]
    synthetic = any(fleet.synthetic for fleet in sets.values())
    return Report(
        title="Agent runs compared",
        subtitle=f"{date} · Policy: calibrated",
        date=date,
        marks=["SYNTHETIC"] if synthetic else [],
        footer=f"collapsescope agent report, format {FORMAT}",
        sections=[Section("The answer", blocks), Section("The files", [_checksums(sources)])],
    )


def _checksums(sources: Sequence[Source]) -> Code:
    """For many files, one digest of theirs, joined in the order of their names."""
    if len(sources) > MAX_ROWS:
        ordered = tuple(sorted(sources, key=lambda source: source.name))
        sources = [Source(f"the digests of {len(sources):,} files, by name", parts=ordered)]
    return checksums((source.name, source.sha256) for source in sources)


def _fleet(audit: AgentAudit) -> Section:
    """It comes first, so that a healthy run in detail hides no other's trigger."""
    fleet, listed = audit.fleet, audit.listed[:MAX_ROWS]
    headline, advice = fleet_wording.headline(fleet), fleet_wording.advice(fleet)
    blocks: list[Block] = [
        Banner.of(fleet_wording.tone(fleet), headline, advice),
        TableBlock([], list(fleet_wording.figures(fleet).items())),
        Paragraph(fleet_wording.caveats(fleet)),
        *first_rows(fleet_wording.tools_table(fleet), MAX_ROWS),
    ]
    if listed:
        table = table_of(fleet_wording.runs_table(listed))
        blocks += [Heading("The runs, worst first"), runs_block(table.header, table.rows)]
    if len(listed) < len(fleet.runs):
        blocks.append(Paragraph(fleet_wording.not_listed(fleet.runs, len(listed))))
    field = audit.by or fleet.usual_field
    if field:
        blocks += first_rows(fleet_wording.groups_table(field, fleet.groups(field)), MAX_ROWS)
    if fleet.variety:
        picture = Picture(to_svg(four_panels(fleet.variety)), over_time.EXPLANATION)
        blocks += [Paragraph(over_time.told(fleet.variety)), picture]
    return Section("The fleet", blocks)


def _detail(result: AgentResult, policy: NamedPolicy, *, quoting: bool, alone: bool) -> list[Block]:
    tone, run = wording.severity(result), TranscriptAudit.of(result, policy)
    length = display.time_stuck(run) if run.stuck_turns else f"{counted(run.turns, 'turn')}."
    told = f"{clipped(run.title, 200)}. {length}"
    # A fleet's report has one answer and one action, which are the fleet's.
    opening: list[Block] = [Paragraph(told, f"{run.headline}.")]
    if alone:
        action = Paragraph(display.next_step(run), "Recommended action.")
        opening = [Banner.of(tone, run.headline, told), action]
    blocks: list[Block] = [
        *opening,
        TableBlock([], display.check_rows(run)),
        Picture(to_svg(agents.triggers(result)), "Shaded areas are past a limit; dots are events."),
        Paragraph(f"{wording.as_specified(result)}.", "By the letter of the specification:"),
        Bullets(run.notes),
    ]
    for turn, finding in result.events[:MAX_EVENTS]:
        told, exhibits = wording.evidence(result, turn, finding, QUOTED, quoting=quoting)
        blocks += [Heading(f"Turn {turn + 1}: {finding.check}"), Paragraph(told)]
        blocks += [
            Paragraph(clipped(exhibit.text, 3 * QUOTED), f"{exhibit.title}:")
            for exhibit in exhibits
            if quoting
        ]
    if rest := result.events[MAX_EVENTS:]:
        later = f"{counted(len(rest), 'later event')} from turn {rest[0][0] + 1} on"
        blocks.append(Paragraph(f"Left out: {later}. The page and --json have them all."))
    return blocks
