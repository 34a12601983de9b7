"""Agent findings as a report of their own, or as a part of a trajectory's audit."""

from collections.abc import Sequence
from dataclasses import replace

from collapsescope.app.agents import display as output
from collapsescope.app.agents import wording
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.agents.wording import repeat_commands, subject, tally
from collapsescope.app.charts import agents, palette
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
)
from collapsescope.app.versions import versions
from collapsescope.app.wording.verdict import SHAPES
from collapsescope.core.agent.policy import Policy, with_coherence
from collapsescope.core.collapse import Verdict

from .formalities import sign_off

FORMAT = 2

MAX_EVENTS = 12
QUOTED = 500


def rows(results: Sequence[AgentResult], policy: NamedPolicy) -> tuple[tuple[str, ...], ...]:
    """Header first. A column for each check would leave a page no room for the runs' names."""
    header = f"Run (policy: {clipped(policy.name, 40)})", "Turns stuck", "Tokens stuck", "Findings"
    return header, *map(_row, output.ranked(results))


def _row(result: AgentResult) -> tuple[str, ...]:
    transcript, stuck = result.run.readings.transcript, result.stuck
    found = [
        f"{wording.NAMES[finding.check]} {wording.status(finding)}."
        for finding in sorted(result.findings.values(), key=lambda finding: not finding.events)
        if finding.events or finding.status == "not_measured"
    ]
    if not result.triggered:
        found.insert(0, "No check could run." if result.unchecked else "No trigger fired.")
    return (
        clipped(result.run.title, 160) + (" (synthetic)" if transcript.synthetic else ""),
        f"{len(stuck.turns):,} of {len(transcript.turns):,}",
        f"about {stuck.tokens:,}" if stuck.estimated and stuck.tokens else f"{stuck.tokens:,}",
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


def as_applied(policy: NamedPolicy, results: Sequence[AgentResult]) -> Policy:
    """With the context window that the user gave, if it was one for all the runs."""
    given = {checked.window_given for checked in results if checked.window_given}
    if len(given) == 1 and {checked.window for checked in results} == given:
        return replace(policy.policy, context_window=given.pop())
    return policy.policy


def compose(
    sources: Sequence[Source],
    results: Sequence[AgentResult],
    policy: NamedPolicy,
    about: ReportMetadata,
) -> Report:
    """It details `about.run`, or else the worst run.

    A policy cannot be locked, so all but a built-in one is a draft.
    """
    ranked = output.ranked(results)
    focus = next((checked for checked in ranked if checked.run.title == about.run), ranked[0])
    detail = _detail(focus, policy, quoting=about.examples)
    sections = [Section("The findings", detail)]
    if len(results) > 1:
        sections = [_overview(ranked, policy), Section("One run in detail", detail)]
    recheck: list[Block] = [
        Paragraph(clipped(about.rationale, 5000) or "None was given.", "Rationale for the policy:"),
        Code("\n".join(f"{source.sha256}  {clipped(source.name, 120)}" for source in sources)),
        Paragraph(", ".join(f"{name} {version}" for name, version in versions().items())),
        Paragraph("To repeat it, save the policy below as COLLAPSE.md, and run:"),
        Code(repeat_commands(results)),
        Code(write_policy(as_applied(policy, results)).decode().replace("\n\n", "\n")),
    ]
    built_in = BUILT_IN.get(policy.name)
    standard = built_in and policy.policy in (built_in.policy, with_coherence(built_in.policy))
    synthetic = any(checked.run.readings.transcript.synthetic for checked in results)
    return Report(
        title=f"Agent audit: {clipped(about.system or subject(results), 110)}",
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


def _overview(ranked: Sequence[AgentResult], policy: NamedPolicy) -> Section:
    """It comes first, so that a healthy run in detail hides no other's trigger."""
    worst, table = ranked[0], rows(ranked, policy)
    tones = [wording.severity(checked) for checked in ranked]
    tone = next((tone for tone in tones if tone != Verdict.HEALTHY), Verdict.HEALTHY)
    told = ""
    if worst.events:
        told = f"The worst is {clipped(worst.run.title, 200)}. {wording.headline(worst)}. "
        told += wording.time_stuck(worst) if worst.stuck.turns else ""
    if unchecked := sum(checked.unchecked for checked in ranked):
        told += f" No check could run on {counted(unchecked, 'run')}."
    banner = Banner(SHAPES[tone], palette.VERDICTS[tone], tally(ranked), told.strip())
    return Section("Every run", [banner, _table(table)])


def _detail(result: AgentResult, policy: NamedPolicy, *, quoting: bool) -> list[Block]:
    tone, turns = wording.severity(result), len(result.run.readings.transcript.turns)
    length = wording.time_stuck(result) if result.stuck.turns else f"{counted(turns, 'turn')}."
    blocks: list[Block] = [
        Banner(
            SHAPES[tone],
            palette.VERDICTS[tone],
            wording.headline(result),
            f"{clipped(result.run.title, 200)}. {length}",
        ),
        TableBlock(
            [],
            [
                [wording.NAMES[check], wording.status(finding), wording.comparison(finding)]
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
