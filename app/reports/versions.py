"""A comparison of versions of a model: as JSON, for a terminal, and as a report."""

from dataclasses import asdict
from typing import Any

from collapsescope.app import tables
from collapsescope.app.charts.story import story
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.document import UNVERIFIED, Document
from collapsescope.app.errors import printable
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import RunAudit
from collapsescope.app.wording import versions
from collapsescope.app.wording.terminal import aligned, wrapped
from collapsescope.app.wording.terms import effective
from collapsescope.app.wording.versions import changes_of
from collapsescope.core.collapse import Verdict

from .blocks import (
    Banner,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Picture,
    Report,
    Section,
    TableBlock,
    checksums,
    clipped,
    table_of,
)

FORMAT = 1
POINTS_DRAWN, LONGEST_ANSWER = 400, 300


def holds_versions(judged: JudgedRuns) -> bool:
    return len(judged.dataset.runs) == 1 and versions.has_changes(judged.results[0])


def version_records(run: JudgedRun) -> list[dict[str, Any]]:
    """Each version's verdict against the reference, and its effective numbers of kinds."""
    measurement, counts = run.measurement, run.measurement.trajectory.counts
    assert counts is not None
    series = {"content": measurement, **measurement.form}
    return [
        {
            "name": str(run.label(step)),
            "verdict": str(Verdict(run.judgement.verdicts[step])),
            "answers": round(counts.totals[step]),
            **{name: effective(own.trajectory.entropy[step]) for name, own in series.items()},
        }
        for step in measurement.judged.tolist()
    ]


def to_json(judged: JudgedRuns) -> dict[str, Any]:
    [run] = judged.results
    audit, changes = RunAudit.of(run, judged), changes_of(run)
    told = ("headline", "verdict", "action", "summary", "how_sure", "next_step")
    return {
        "format": tables.FORMAT,
        "kind": run.kind,
        **{name: getattr(audit, name) for name in told},
        "form_lost": list(run.judgement.form_lost),
        "runs": version_records(run),
        "compared": [run.label(step) for step in changes.steps],
        "paired_prompts": changes.prompts,
        "differences": list(map(asdict, changes.differences)),
        "phrases": list(map(asdict, changes.phrases)),
        "subjects": list(map(asdict, versions.subjects(run, changes))),
        "synthetic": judged.dataset.synthetic,
        "notes": all_notes(judged),
    }


def to_text(judged: JudgedRuns) -> str:
    [run] = judged.results
    audit, changes = RunAudit.of(run, judged), changes_of(run)
    lists = versions.gained_and_lost(run, changes)
    # The table has what this finding would say.
    found = [finding for finding in audit.findings if finding.kind != "differences"]
    lines = [
        *(["SYNTHETIC DATA"] if judged.dataset.synthetic else []),
        audit.headline,
        *wrapped([f"{audit.summary} {audit.how_sure}", *found, f"Next: {audit.next_step}"]),
        "",
        *aligned(versions.difference_columns(changes)),
        "",
        *wrapped(f"{title}: {items}." for title, items in lists.items()),
        *wrapped([versions.compared(run, changes)]),
    ]
    return "\n".join(map(printable, lines))


def what_changed(judged: JudgedRuns, run: JudgedRun, *, quoting: bool) -> list[Block]:
    if not versions.has_changes(run):
        return []
    changes = changes_of(run)
    blocks: list[Block] = [
        Heading("What changed"),
        Paragraph(f"{versions.compared(run, changes)} {versions.ABOUT_KINDS}"),
        table_of(versions.difference_columns(changes)),
    ]
    blocks += [
        Paragraph(f"{items}.", f"{title}:")
        for title, items in versions.gained_and_lost(run, changes).items()
    ]
    rows = [
        [clipped(answer, LONGEST_ANSWER) for answer in answers]
        for _, *answers in versions.side_by_side(judged.dataset, changes)
    ]
    if rows and quoting:
        header = [clipped(run.at(step), 60) for step in changes.steps]
        blocks += [
            Heading("The answers to one prompt that changed most"),
            TableBlock(header, rows, widths=(1, 1)),
        ]
    return blocks


def compose(document: Document) -> Report:
    """From a document that is fit to leave."""
    judged, run, audit = document.judged, document.focus, document.focus_audit
    old, new = (clipped(run.at(step), 50) for step in changes_of(run).steps)
    answer: list[Block] = [
        Banner.of(audit.tone, audit.headline, audit.summary),
        *([Paragraph(audit.how_sure, "How sure this is.")] if audit.how_sure else []),
        Paragraph(audit.next_step, "Recommended action."),
        Picture(to_svg(story(run, POINTS_DRAWN), 230, 570), "Diversity in each version."),
        *what_changed(judged, run, quoting=True),
    ]
    method: list[Block] = [
        Bullets([clipped(note, 400) for note in all_notes(judged)]),
        checksums((file.name, file.sha256) for file in document.inputs.leaves),
    ]
    marks = [UNVERIFIED] if document.metadata.unverified else []
    return Report(
        title=f"{new} against {old}",
        subtitle=document.metadata.date,
        date=document.metadata.date,
        marks=[*marks, "SYNTHETIC"] if judged.dataset.synthetic else marks,
        footer=f"collapsescope comparison of versions, format {FORMAT}",
        sections=[Section("Has it lost its range?", answer), Section("How they were read", method)],
    )
