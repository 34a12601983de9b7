"""Documents from the register: the portfolio, and the record of a saved agent audit."""

from collections.abc import Mapping, Sequence

from collapsescope.app.charts import palette
from collapsescope.app.errors import InputError, counted
from collapsescope.app.portfolio import SavedAudit, System
from collapsescope.app.wording import portfolio as wording
from collapsescope.app.wording.verdict import SHAPES

from .blocks import Banner, Block, Bullets, Code, Paragraph, Report, Section, TableBlock, clipped

FORMAT = 1

_HOW_TO_READ = [
    "A verdict is that of the system's last audit, and of its worst run where there are several. "
    "Contracted means that variety is lost; collapsed, that no fix which was tried brings it back. "
    "A training run is steady, learning, spent or broken, by its score.",
    "A trend shows the last verdicts' shapes, oldest first, and compares the last two. "
    "No recovery means a milder verdict on no more variety, as when an audit starts afresh.",
    wording.LEVELS,
    "A system needs attention where its last audit advises more than carrying on and nobody has "
    "decided on it, where its review is overdue, or where its evidence is gone.",
    "A decision holds for one audit, which its digest names. A self-declared name was typed in, "
    "and nothing has checked it.",
]


def compose(systems: Sequence[System], refused: Mapping[str, str], today: str) -> Report:
    """`systems` are in the order of attention."""
    if not systems:
        raise InputError("The register is empty. Add an audit with --system and --save.")
    tone = wording.tone(systems, today)
    first: list[Block] = [
        Banner(
            SHAPES[tone],
            palette.VERDICTS[tone],
            wording.headline(systems, today),
            wording.tally(systems),
        ),
    ]
    if waiting := [each for each in systems if each.needs(today)]:
        rows = [
            [clipped(wording.name(each), 70), wording.account(each), wording.next_step(each, today)]
            for each in waiting
        ]
        first.append(
            TableBlock(["System", "What was found", "What to do"], rows, widths=(4, 10, 5))
        )
    decisions = [
        Paragraph(wording.last_decision(each, *made), f"{clipped(each.name, 100)}.")
        for each in systems
        for made in each.last_decisions
    ]
    audits = sum(len(each.saved) for each in systems)
    sections = [
        Section("What needs attention", first),
        Section("Every system", [_table(systems)], new_page=len(waiting) > 5),
        Section("The latest decisions", decisions or [Paragraph("None has been recorded.")]),
        Section("How to read this", [Bullets(_HOW_TO_READ)]),
    ]
    if refused:
        notes = [clipped(each, 400) for each in wording.refusals(refused)]
        sections.append(Section("Files that were left out", [Bullets(notes)]))
    return Report(
        title=f"Portfolio of {counted(len(systems), 'system')}",
        subtitle=f"{today} · from {counted(audits, 'saved audit')}",
        date=today,
        marks=["SYNTHETIC"] * all(each.current.synthetic for each in systems),
        footer=f"collapsescope portfolio, format {FORMAT}",
        sections=sections,
    )


def _table(systems: Sequence[System]) -> TableBlock:
    def row(system: System) -> list[str]:
        owner = f" ({clipped(system.owner, 40)})" if system.owner else ""
        return [
            clipped(wording.name(system), 70) + owner,
            f"{wording.badge(system.current)} {system.current.date}",
            wording.trend(system),
            wording.change(system) or "–",
            wording.in_force(system.current),
            system.due or "–",
        ]

    header = ["System (owner)", "Verdict", "Trend", "Since last time", "Decision", "Review due"]
    return TableBlock(header, list(map(row, systems)), widths=(13, 9, 9, 13, 10, 8))


def agent_record(
    audit: SavedAudit,
    policy: str,
    table: Sequence[Sequence[str]],
    transcripts: Sequence[tuple[str, str]],
) -> Report:
    """The register has no transcripts, so this is shorter than the report in the bundle."""
    decisions: list[Block] = [
        Paragraph(f"Reason: {each.reason}", wording.on_record(audit, each))
        for each in reversed(audit.decisions)
    ]
    about = [clipped(audit.owner, 80), audit.date, f"Policy: {clipped(policy, 60)}"]
    banner = Banner(
        SHAPES[audit.tone],
        palette.VERDICTS[audit.tone],
        audit.headline,
        "The saved bundle has the full report, with each event, and the policy.",
    )
    files = "\n".join(f"{digest}  {clipped(name, 120)}" for name, digest in transcripts)
    return Report(
        title=f"Agent audit: {clipped(audit.system, 110)}",
        subtitle=" · ".join(filter(None, about)),
        date=audit.date,
        marks=["SYNTHETIC"] * audit.synthetic,
        footer=f"collapsescope agent record, format {FORMAT} · evidence {audit.digest[:16]}",
        sections=[
            Section("The findings", [banner, TableBlock(table[0], table[1:])]),
            Section("The decision", decisions or [Paragraph("None has been recorded.")]),
            Section("Transcripts (SHA-256)", [Code(files)]),
        ],
    )
