"""A comparison as a document, and as HTML for a notebook."""

from dataclasses import replace
from typing import Any

from collapsescope.app.charts.comparison import overlaid
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.comparison import sweep, tables
from collapsescope.app.comparison import wording as wording
from collapsescope.app.comparison.ranking import Comparison
from collapsescope.app.errors import counted, printable
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.notes import Routine
from collapsescope.app.wording.spelling import in_python
from collapsescope.app.wording.terms import as_text

from .blocks import (
    Banner,
    Block,
    Bullets,
    Paragraph,
    Picture,
    Report,
    Section,
    TableBlock,
    checksums,
    dotted,
    table_of,
)
from .render import filled

FORMAT = 1
MOST_NOTES = 12
# In characters.
WIDEST = 40


def compose(found: Comparison, inputs: Inputs, date: str) -> Report:
    answer: list[Block] = [
        _banner(found),
        Paragraph(wording.next_step(found), "Recommended action."),
        *([Bullets(sweep.effects(found))] if found.effects else []),
        Picture(
            to_svg(overlaid(found)),
            "Lines are smoothed. Seeds are faint, under their setting's mean. Levels are taken "
            "between the dotted lines.",
        ),
    ]
    listed = [
        Section(title, [_table(columns)]) for title, columns in tables.by_title(found).items()
    ]
    # How each of many files was read would bury what differs between them.
    notes = [note for note in all_notes(found.audit) if not isinstance(note, Routine)]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = ["The JSON has the rest of the notes."]
    method: list[Block] = [
        Bullets([*wording.footing(found), *map(_brief, notes)]),
        checksums((source.name, source.sha256) for source in inputs.sources),
    ]
    return Report(
        title=f"Comparison of {counted(len(found.runs), 'run')}",
        subtitle=dotted(", ".join(inputs.names), date),
        date=date,
        marks=["SYNTHETIC"] if found.audit.dataset.synthetic else [],
        footer=f"collapsescope comparison, format {FORMAT}",
        sections=[
            Section("Which is better", answer),
            *listed,
            Section("How they were compared", method),
        ],
    )


def _banner(found: Comparison) -> Banner:
    return Banner.of(wording.tone(found), wording.headline(found), wording.summary(found))


def _table(columns: dict[str, list[Any]]) -> TableBlock:
    """Long names and settings wrap, so that they leave room for the figures."""
    cells = as_text(columns)
    widths = [
        2 * WIDEST
        if title == sweep.DIFFERS
        else min(max(map(len, [*title.split(), *own])) + 7, WIDEST)
        for title, own in cells.items()
    ]
    return replace(table_of(cells), widths=widths)


def _brief(note: str) -> str:
    """A caution may come after a long list of the runs that it is about."""
    return printable(note if len(note) <= 400 else f"{note[:100]} … {note[-280:]}")


def to_notebook(found: Comparison) -> str:
    return filled(
        "notebook.html",
        above=[],
        points=[("Setting", text) for text in sweep.effects(found)],
        synthetic=found.audit.dataset.synthetic,
        banner=_banner(found),
        next_step=in_python(wording.next_step(found)),
        svg=to_svg(overlaid(found)),
        notes=[in_python(note) for note in wording.notes(found)],
    )
