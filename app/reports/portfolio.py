"""Reports from the register: the portfolio, and the records of audits that are not made again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from collapsescope.app.document import Document
from collapsescope.app.errors import InputError, counted
from collapsescope.app.portfolio import UNCONFIRMED, SavedAudit, System
from collapsescope.app.recipe import Recipe
from collapsescope.app.wording import portfolio as wording
from collapsescope.app.wording.verdict import ACTIONS

from .blocks import (
    Banner,
    Block,
    Bullets,
    Paragraph,
    Report,
    Section,
    TableBlock,
    checksums,
    clipped,
    dotted,
)
from .report import lock_marks
from .sections import findings
from .sections.decision import last_time
from .sections.formalities import condition_table, rationale_and_lock

FORMAT = 1

_HOW_TO_READ = [
    "A verdict is that of the system's latest period, and of its worst run if there are several. "
    "Contracted means that variety is lost; collapsed, that no fix which was tried brings it back. "
    "A training run is steady, learning, spent or broken, by its score.",
    "A trend shows the last verdicts' shapes, oldest first, and compares the last two. "
    "No recovery means a milder verdict on no more variety, as when an audit starts afresh.",
    wording.LEVELS,
    "A system needs attention where its last audit advises more than carrying on and nobody has "
    "decided on it, where a review or a condition is due, or where its evidence is gone.",
    "A decision holds for one audit, which its digest names. A self-declared name was typed in, "
    "and nothing has checked it.",
]


def compose(systems: Sequence[System], refused: Mapping[str, str], today: str) -> Report:
    """`systems` are in the order of attention."""
    if not systems:
        raise InputError("The register is empty. Add an audit with --system and --save.")
    tone = wording.tone(systems, today)
    first: list[Block] = [
        Banner.of(tone, wording.headline(systems, today), wording.tally(systems)),
    ]
    if waiting := [system for system in systems if system.needs(today)]:
        rows = [
            [
                clipped(wording.name(system), 70),
                wording.account(system),
                wording.next_step(system, today),
            ]
            for system in waiting
        ]
        first.append(
            TableBlock(["System", "What was found", "What to do"], rows, widths=(4, 10, 5))
        )
    decisions: list[Block] = []
    for system in systems:
        for made in system.last_decisions:
            lead = f"{clipped(system.name, 100)}."
            decisions.append(Paragraph(wording.last_decision(system, *made), lead))
        decisions += condition_table([left for left in system.conditions if not left.mark])
    audits = sum(len(system.saved) for system in systems)
    sections = [
        Section("What needs attention", first),
        Section("Every system", [_table(systems)], new_page=len(waiting) > 5),
        Section("The latest decisions", decisions or [Paragraph("None has been recorded.")]),
        Section("How to read this", [Bullets(_HOW_TO_READ)]),
    ]
    if refused:
        notes = [clipped(note, 400) for note in wording.refusals(refused)]
        sections.append(Section("Files that were left out", [Bullets(notes)]))
    return Report(
        title=f"Portfolio of {counted(len(systems), 'system')}",
        subtitle=f"{today} · from {counted(audits, 'saved audit')}",
        date=today,
        marks=_marks(all(system.current.synthetic for system in systems)),
        footer=f"collapsescope portfolio, format {FORMAT}",
        sections=sections,
    )


def _table(systems: Sequence[System]) -> TableBlock:
    def row(system: System) -> list[str]:
        owner = f" ({clipped(system.owner, 40)})" if system.owner else ""
        return [
            clipped(wording.name(system), 70) + owner,
            f"{wording.badge(system.current)} {wording.when(system.current)}",
            wording.trend(system),
            wording.change(system) or "–",
            wording.in_force(system.current),
            system.due or "–",
        ]

    header = ["System (owner)", "Verdict", "Trend", "Since last time", "Decision", "Review due"]
    return TableBlock(header, list(map(row, systems)), widths=(13, 9, 9, 13, 10, 8))


def _marks(synthetic: bool) -> list[str]:
    return ["SYNTHETIC"] if synthetic else []


def _decisions_on(audit: SavedAudit) -> Section:
    decisions: list[Block] = [
        Paragraph(f"Reason: {decision.reason}", wording.on_record(audit, decision))
        for decision in reversed(audit.decisions)
    ]
    if audit.decision:
        decisions[1:1] = condition_table(audit.decision.conditions)
    return Section("The decision", decisions or [Paragraph("None has been recorded.")])


def earlier_record(document: Document, saved: SavedAudit) -> Report:
    """An audit that an earlier method made: what it recorded, and today's answer beside that."""
    bundle = document.bundle
    assert bundle is not None
    recorded = bundle.recorded
    banner = Banner.of(
        saved.tone,
        recorded.headline if saved.standing == UNCONFIRMED else saved.headline,
        f"As method {recorded.method} recorded it. The saved bundle has the report of that day.",
    )
    runs = [
        [clipped(run.name, 70), run.verdict or "–", run.course or "–", ACTIONS[run.action]]
        for run in recorded.runs
    ]
    today = [clipped(line, 400) for line in bundle.verification.today]
    today = today or ["It gives the same verdict, course and action."]
    as_recorded = [
        *last_time(document.follow_up),
        banner,
        TableBlock(["Run", "Verdict", "Course", "Action"], runs),
    ]
    marks = [*lock_marks(document.lock), *_marks(saved.synthetic)]
    return Report(
        title=f"Collapse audit: {clipped(saved.system, 110)}",
        subtitle=dotted(saved.owner, saved.date),
        date=saved.date,
        marks=["UNCONFIRMED", *marks] if saved.standing == UNCONFIRMED else marks,
        footer=f"collapsescope record, format {FORMAT} · evidence {saved.digest[:16]}",
        sections=[
            Section("As recorded", as_recorded),
            Section("By today's method", [Bullets(today)]),
            _decisions_on(saved),
            Section(
                "The settings and the lock",
                [_settings(document.recipe), *rationale_and_lock(document)],
            ),
            Section(
                "Inputs (SHA-256)",
                [checksums(document.originals), Paragraph(saved.digest, "Digest:")],
            ),
            *_evidence_today(document),
        ],
    )


def _settings(recipe: Recipe) -> TableBlock:
    rows = [
        [name, f"{value:.4g}" if isinstance(value, float) else clipped(str(value), 160)]
        for name, value in {**vars(recipe.thresholds), **recipe.chosen.settings}.items()
        if value is not None
    ]
    return TableBlock([], rows)


def _evidence_today(document: Document) -> list[Section]:
    """The charts and trials, where today's method can judge the data."""
    try:
        sections = [findings.what_happened(document), findings.can_it_be_fixed(document)]
    except InputError:
        return []
    return [
        replace(section, title=f"By today's method: {section.title}")
        for section in sections
        if section.blocks
    ]


def agent_record(
    audit: SavedAudit,
    policy: str,
    table: Sequence[Sequence[str]],
    transcripts: Sequence[tuple[str, str]],
) -> Report:
    """The register has no transcripts, so this is shorter than the report in the bundle."""
    told = "The saved bundle has the full report, with each event, and the policy."
    answer: list[Block] = [
        Banner.of(audit.tone, audit.headline, told),
        TableBlock(table[0], table[1:]),
    ]
    return Report(
        title=f"Agent audit: {clipped(audit.system, 110)}",
        subtitle=dotted(audit.owner, audit.date, f"Policy: {policy}"),
        date=audit.date,
        marks=_marks(audit.synthetic),
        footer=f"collapsescope agent record, format {FORMAT} · evidence {audit.digest[:16]}",
        sections=[
            Section("The findings", answer),
            _decisions_on(audit),
            Section("Transcripts (SHA-256)", [checksums(transcripts)]),
        ],
    )
