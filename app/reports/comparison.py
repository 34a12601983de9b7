"""A comparison as a document, and as HTML for a notebook."""

from dataclasses import replace
from typing import Any

from collapsescope.app.charts import palette
from collapsescope.app.charts.comparison import overlaid
from collapsescope.app.charts.svg import to_svg
from collapsescope.app.comparison.ranking import Comparison
from collapsescope.app.errors import counted, printable
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.pipeline import Inputs
from collapsescope.app.wording.spelling import in_python
from collapsescope.app.wording.terms import as_text
from collapsescope.app.wording.verdict import SHAPES

from . import comparing as wording
from . import sweep
from .blocks import (
    Banner,
    Block,
    Bullets,
    Paragraph,
    Picture,
    Report,
    Section,
    TableBlock,
    clipped,
    table_of,
)
from .render import filled

FORMAT = 1
MOST_NOTES = 12
# In characters.
WIDEST = 40


def compose(found: Comparison, inputs: Inputs, date: str) -> Report:
    tone = wording.tone(found)
    answer: list[Block] = [
        Banner.of(tone, wording.headline(found), wording.summary(found)),
        Paragraph(wording.next_step(found), "Recommended action."),
        *([Bullets(sweep.effects(found))] if found.effects else []),
        Picture(
            to_svg(overlaid(found)),
            "Lines are smoothed. Seeds are faint, under their setting's mean. Levels are taken "
            "between the dotted lines.",
        ),
    ]
    tables = [Section(title, [_table(columns)]) for title, columns in wording.tables(found).items()]
    notes = all_notes(found.audit)
    more = [f"The JSON has all {len(notes):,} notes."] if len(notes) > MOST_NOTES else []
    files = [[clipped(source.name, 120), source.sha256[:16]] for source in inputs.sources]
    return Report(
        title=f"Comparison of {counted(len(found.runs), 'run')}",
        subtitle=f"{clipped(', '.join(inputs.names), 110)} · {date}",
        date=date,
        marks=["SYNTHETIC"] if found.audit.dataset.synthetic else [],
        footer=f"collapsescope comparison, format {FORMAT}",
        sections=[
            Section("Which is better", answer),
            *tables,
            Section(
                "How they were compared",
                [
                    Bullets(wording.footing(found)),
                    Bullets([_brief(note) for note in notes[:MOST_NOTES]] + more),
                    TableBlock(["File", "SHA-256 begins"], files),
                ],
            ),
        ],
    )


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
        shape=SHAPES[wording.tone(found)],
        colour=palette.VERDICTS[wording.tone(found)],
        headline=wording.headline(found),
        summary=wording.summary(found),
        next_step=in_python(wording.next_step(found)),
        svg=to_svg(overlaid(found)),
        notes=[in_python(note) for note in wording.notes(found)],
    )
