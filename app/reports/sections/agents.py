"""Agent findings as a report of their own, or as a part of a trajectory's audit."""

from collections.abc import Sequence
from dataclasses import replace

from collapsescope.app.agents import change, display, fleet, fleet_wording, over_time, wording
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.agents.result import AgentAudit, CheckedRuns, TranscriptAudit
from collapsescope.app.charts import agents
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.document import ReportMetadata
from collapsescope.app.errors import counted
from collapsescope.app.read.policy_file import BUILT_IN, NamedPolicy, write_policy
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
    clipped,
    table_of,
)
from collapsescope.app.versions import versions
from collapsescope.core.agent.policy import with_coherence

from .formalities import sign_off

FORMAT = 2

MAX_EVENTS, MAX_ROWS = 12, 20
QUOTED = 500


def rows(results: Sequence[AgentResult], policy: NamedPolicy) -> tuple[tuple[str, ...], ...]:
    """Header first. A column for each check would leave a page no room for the runs' names."""
    return _rows(AgentAudit.of(results, policy).ranked, policy)


def _rows(runs: Sequence[TranscriptAudit], policy: NamedPolicy) -> tuple[tuple[str, ...], ...]:
    header = f"Run (policy: {clipped(policy.name, 40)})", "Turns stuck", "Tokens stuck", "Findings"
    return header, *map(_row, runs)


def _row(run: TranscriptAudit) -> tuple[str, ...]:
    found = [
        f"{wording.NAMES[check]} {wording.status(finding)}."
        for check, finding in sorted(run.checks.items(), key=lambda item: not item[1].events)
        if finding.events or finding.status == "not_measured"
    ]
    if not run.triggered:
        found.insert(0, "No check could run." if run.unchecked else "No trigger fired.")
    about = "about " if run.context_estimated and run.stuck_tokens else ""
    return (
        clipped(run.title, 160) + (" (synthetic)" if run.synthetic else ""),
        f"{run.stuck_turns:,} of {run.turns:,}",
        f"{about}{run.stuck_tokens:,}",
        " ".join(found),
    )


def _table(table: Sequence[Sequence[str]]) -> TableBlock:
    """A reopened bundle's table may have other columns."""
    widths = (4, 1.6, 2.1, 4.3) if len(table[0]) == 4 else (2, *[1] * (len(table[0]) - 1))
    return TableBlock(table[0], table[1:], widths=widths)


def appended(table: Sequence[Sequence[str]], *, with_transcripts: bool) -> Section:
    note = "The bundle holds no transcripts, so verify does not recompute these findings."
    if with_transcripts:
        note = "The bundle holds the transcripts, from which verify recomputes these findings."
    return Section("Agent runs", [_table(table), Paragraph(note)])


def compose(checked: CheckedRuns, about: ReportMetadata) -> Report:
    """A policy cannot be locked, so all but a built-in one is a draft."""
    runs, policy = checked.audit.transcripts, checked.policy
    detail = _detail(checked.focus(), policy, quoting=about.examples)
    sections = [Section("The findings", detail)]
    if len(runs) > 1:
        sections = [*_fleet(checked), Section("One run in detail", detail)]
    recheck: list[Block] = [
        Paragraph(clipped(about.rationale, 5000) or "None was given.", "Rationale for the policy:"),
        Code(_checksums(checked.sources)),
        Paragraph(", ".join(f"{name} {version}" for name, version in versions().items())),
        Paragraph("To repeat it, save the policy below as COLLAPSE.md, and run:"),
        Code(display.repeat_commands(runs)),
        Code(write_policy(policy.policy).decode().replace("\n\n", "\n")),
    ]
    built_in = BUILT_IN.get(policy.name)
    standard = built_in and policy.policy in (built_in.policy, with_coherence(built_in.policy))
    synthetic = any(run.synthetic for run in runs)
    return Report(
        title=f"Agent audit: {clipped(about.system or display.subject(runs), 110)}",
        subtitle=" · ".join(
            filter(
                None, [clipped(about.owner, 80), about.date, f"Policy: {clipped(policy.name, 60)}"]
            )
        ),
        date=about.date,
        marks=[
            mark for mark, holds in (("DRAFT", not standard), ("SYNTHETIC", synthetic)) if holds
        ],
        footer=f"collapsescope agent report, format {FORMAT}",
        sections=[*sections, sign_off(), Section("For the re-checker", recheck, new_page=True)],
    )


def compose_change(sets: change.Sets, advice: str, sources: Sequence[Source], date: str) -> Report:
    found = change.differences(sets)
    tone, headline = change.answer(found, next(iter(sets)))
    blocks: list[Block] = [
        Banner.of(tone, clipped(headline, 300), advice),
        table_of(change.table(sets, found)),
        Paragraph(change.METHOD),
    ]
    for name, runs in sets.items():
        if erring := _first_rows(fleet_wording.tools_table(fleet.Fleet.of(runs))):
            blocks += [Heading(f"Tool errors in {clipped(name, 80)}"), *erring]
    synthetic = any(run.synthetic for runs in sets.values() for run in runs)
    return Report(
        title="Agent runs compared",
        subtitle=f"{date} · Policy: calibrated",
        date=date,
        marks=["SYNTHETIC"] if synthetic else [],
        footer=f"collapsescope agent report, format {FORMAT}",
        sections=[Section("The answer", blocks), Section("The files", [Code(_checksums(sources))])],
    )


def _checksums(sources: Sequence[Source]) -> str:
    """For many files, one digest of theirs, joined in the order of their names."""
    if len(sources) > MAX_ROWS:
        ordered = tuple(sorted(sources, key=lambda source: source.name))
        sources = [Source(f"the digests of {len(sources):,} files, by name", parts=ordered)]
    return "\n".join(f"{source.sha256}  {clipped(source.name, 120)}" for source in sources)


def _fleet(checked: CheckedRuns) -> list[Section]:
    """It comes first, so that a healthy run in detail hides no other's trigger."""
    runs = checked.audit.transcripts
    whole, variety = over_time.judged_fleet(runs)
    tone, shown = fleet_wording.tone(whole), display.listed(checked.audit, MAX_ROWS)
    headline, advice = fleet_wording.headline(whole), fleet_wording.advice(whole)
    blocks: list[Block] = [
        Banner.of(tone, headline, advice),
        TableBlock([], list(fleet_wording.figures(whole, runs).items())),
        Paragraph(fleet_wording.caveats(whole, runs)),
        *_first_rows(fleet_wording.tools_table(whole)),
    ]
    if shown:
        blocks += [Heading("The runs, worst first"), _table(_rows(shown, checked.policy))]
    if len(shown) < len(runs):
        blocks.append(Paragraph(fleet_wording.not_listed(runs, len(shown))))
    if field := checked.audit.by or fleet.usual_field(runs):
        table = fleet_wording.groups_table(field, fleet.groups(runs, field))
        blocks += [Heading(f"By {clipped(field, 60)}"), *_first_rows(table)]
    sections = [Section("The fleet", blocks)]
    if variety:
        picture = Picture(to_svg(four_panels(variety)), over_time.EXPLANATION)
        sections.append(Section("Tools over time", [Paragraph(over_time.told(variety)), picture]))
    return sections


def _first_rows(columns: fleet_wording.Table) -> list[Block]:
    table = table_of(columns)
    blocks: list[Block] = [replace(table, rows=table.rows[:MAX_ROWS])] if table.rows else []
    if rest := table.rows[MAX_ROWS:]:
        blocks.append(Paragraph(f"And {len(rest):,} more, which the page and --json list."))
    return blocks


def _detail(result: AgentResult, policy: NamedPolicy, *, quoting: bool) -> list[Block]:
    tone, run = wording.severity(result), TranscriptAudit.of(result, policy)
    length = display.time_stuck(run) if run.stuck_turns else f"{counted(run.turns, 'turn')}."
    blocks: list[Block] = [
        Banner.of(tone, wording.headline(result), f"{clipped(result.run.title, 200)}. {length}"),
        TableBlock(
            [],
            [
                [
                    wording.NAMES[check],
                    wording.status(finding),
                    wording.comparison(check, finding.peak, finding.threshold),
                ]
                for check, finding in result.findings.items()
            ],
        ),
        Picture(to_svg(agents.triggers(result)), "Shaded areas are past a limit; dots are events."),
        Paragraph(f"{wording.as_specified(result)}.", "By the letter of the specification:"),
        Bullets([*policy.notes, *wording.notes(result)]),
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
