"""A report as plain blocks of text, which the PDF and the HTML renderers both lay out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from collapsescope.app.charts import palette
from collapsescope.app.errors import printable, shortened
from collapsescope.app.wording.terms import as_text
from collapsescope.app.wording.verdict import SHAPES
from collapsescope.core.collapse import Verdict


@dataclass(frozen=True)
class Banner:
    shape: str
    colour: str
    headline: str
    text: str

    @classmethod
    def of(cls, tone: Verdict, headline: str, text: str) -> "Banner":
        return cls(SHAPES[tone], palette.VERDICTS[tone], headline, text)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class TableBlock:
    """With no `header`, the first column names the rows. `roomy` rows are for handwriting.

    `widths` are the columns' shares of a PDF's page, for a table with long text in several.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    roomy: bool = False
    widths: Sequence[float] = ()


@dataclass(frozen=True)
class Picture:
    svg: str
    caption: str


@dataclass(frozen=True)
class Code:
    text: str


Block = Banner | Heading | Paragraph | Bullets | TableBlock | Picture | Code


@dataclass(frozen=True)
class Section:
    """One that is `one_page` is set in smaller type if need be. The first has the title too."""

    title: str
    blocks: Sequence[Block]
    new_page: bool = False
    one_page: bool = False
    numbered: bool = True


@dataclass(frozen=True)
class Report:
    """`marks`, such as DRAFT, and the `footer` stand on every page."""

    title: str
    subtitle: str
    date: str
    marks: Sequence[str]
    footer: str
    sections: Sequence[Section]


def table_of(
    columns: Mapping[str, Sequence[Any]], names: Iterable[str] | None = None
) -> TableBlock:
    cells = as_text({name: columns[name] for name in names or columns})
    rows = zip(*cells.values(), strict=True)
    return TableBlock(list(cells), [[clipped(cell, 160) for cell in row] for row in rows])


def first_rows(
    columns: Mapping[str, Sequence[Any]], most: int, names: Iterable[str] | None = None
) -> list[Block]:
    """Nothing for a table with no rows."""
    table = table_of(columns, names)
    blocks: list[Block] = [TableBlock(table.header, table.rows[:most])] if table.rows else []
    if len(table.rows) > most:
        blocks.append(Paragraph(f"And {len(table.rows) - most:,} more, which the JSON lists."))
    return blocks


def checksums(files: Iterable[tuple[str, str]]) -> Code:
    """From each file's name and SHA-256, as sha256sum prints them."""
    return Code("\n".join(f"{digest}  {clipped(name, 120)}" for name, digest in files))


def dotted(*parts: str) -> str:
    """A subtitle, of those that are not empty."""
    return " · ".join(clipped(part, 110) for part in parts if part)


def clipped(text: str, limit: int) -> str:
    return shortened(printable(" ".join(text.split())), limit)


def clipped_lines(text: str, limit: int) -> str:
    """With its line breaks, which a paragraph shows."""
    lines = "\n".join(clipped(line, limit) for line in text.splitlines() if line.strip())
    return shortened(lines, limit)
