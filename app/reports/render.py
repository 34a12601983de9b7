"""A report as one HTML file, with no script and nothing to fetch, or as PDF/A.

Jinja and typst are imported only when they are used.
"""

import json
import re
import unicodedata
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from collapsescope.app import files
from collapsescope.app.errors import JOINERS, InputError, quote

from .blocks import Banner, Block, Bullets, Paragraph, Report

if TYPE_CHECKING:
    from jinja2 import Template
    from typst import Fonts

_ASSETS = Path(__file__).with_name("assets")

# The product's own symbols, which typst's built-in fonts are known to have.
_OWN_SYMBOLS = frozenset("≤≥εδ→·–…±−×“”●○▲▼◆■")
_EACH_CHARACTER = b"#for character in json(bytes(sys.inputs.data)) { par(character) }"
# How Unicode's names for Chinese, Japanese and Korean characters begin.
_CJK_NAME = re.compile("CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|HANGUL|BOPOMOFO|FULLWIDTH|HALFWIDTH")
_END_OF_RIGHT_TO_LEFT = re.compile(r'(?<=[\u0590-\u08ff])(?=["”:]| [·(])')
_EMOJI_BLOCKS = (range(0x2600, 0x27C0), range(0x1F000, 0x1FB00))


def render(document: Report, suffix: str) -> bytes:
    return to_html(document) if suffix.lower() == ".html" else to_pdf(document)


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".pdf", ".html"):
        raise InputError(f"The report's name, {quote(path, 200)}, must end in .pdf or .html.")


def save(document: Report, path: Path) -> None:
    check_name(path)
    with files.whole(path) as file:
        file.write(render(document, path.suffix))


def to_html(document: Report) -> bytes:
    document = _in_reading_order(document)
    style = (_ASSETS / "report.css").read_text(encoding="utf-8")
    return filled("report.html", document=document, style=style).encode("utf-8", "backslashreplace")


def _in_reading_order(document: Report) -> Report:
    """After a name in Arabic or Hebrew, a date or "9% → 5%" would be laid out backwards.

    Commands and tables are left as they are, since they get copied.
    """

    def marked(text: str) -> str:
        return _END_OF_RIGHT_TO_LEFT.sub("\N{LEFT-TO-RIGHT MARK}", text)

    def marked_block(block: Block) -> Block:
        if isinstance(block, Bullets):
            return Bullets([marked(item) for item in block.items])
        if isinstance(block, Banner | Paragraph):
            return replace(block, text=marked(block.text))
        return block

    sections = [
        replace(section, blocks=[marked_block(block) for block in section.blocks])
        for section in document.sections
    ]
    return replace(document, subtitle=marked(document.subtitle), sections=sections)


def filled(template: str, **values: object) -> str:
    return _template(template).render(values)


@cache
def _template(name: str) -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string((_ASSETS / name).read_text(encoding="utf-8"))


def to_pdf(document: Report) -> bytes:
    """In typst's built-in fonts alone where they will do: that is quick, and the same anywhere."""
    from typst import TypstError

    characters = {character for character in set(_as_json(document)) if character > "~"}
    characters -= _OWN_SYMBOLS | JOINERS
    unprintable = {character for character in characters if not character.isprintable()}
    printable = characters - unprintable
    fonts = _fonts(system=False)
    missing = _without_glyph(printable, fonts)
    # Arabic is built in, but only as a typewriter face.
    if missing or any(unicodedata.bidirectional(character) == "AL" for character in printable):
        fonts = _fonts(system=True)
        missing = _without_glyph(missing, fonts)
    try:
        return _typeset(document, missing | unprintable, fonts, _font_advice(missing))
    except TypstError:
        # Some characters can be drawn alone but not together, and some fonts forbid embedding.
        return _typeset(document, characters, _fonts(system=False), _font_advice(printable))


def _as_json(document: Report) -> str:
    report = asdict(document)
    for section, plain in zip(document.sections, report["sections"], strict=True):
        for block, fields in zip(section.blocks, plain["blocks"], strict=True):
            fields["kind"] = type(block).__name__
    return json.dumps(report, ensure_ascii=False)


def _fonts(*, system: bool) -> "Fonts":
    """Not cached, so that a running dashboard finds a font that has just been installed."""
    from typst import Fonts

    return Fonts(include_system_fonts=system)


def _without_glyph(characters: set[str], fonts: "Fonts") -> set[str]:
    """Ask typst: in PDF/A, it reports each character that no font has."""
    from typst import TypstError

    if not characters:
        return set()
    try:
        _compile(_EACH_CHARACTER, json.dumps(sorted(characters)), fonts, "2000-01-01")
    except TypstError as error:
        named = "".join(re.findall(r'the text `"(.*?)"`', error.diagnostic))
        return {
            character
            for character in characters
            if character in named or f"\\u{{{ord(character):x}}}" in named
        }
    return set()


def _font_advice(missing: set[str]) -> str:
    if not missing:
        return ""
    fonts = dict(sorted(map(_font_for, missing)))
    return (
        f"To print them, install {' and '.join(fonts)}, and make the report again. On Debian or "
        f"Ubuntu: apt install {' '.join(fonts.values())}"
    )


def _font_for(character: str) -> tuple[str, str]:
    """Its name, and Debian's package."""
    if _CJK_NAME.match(unicodedata.name(character, "")):
        return "Noto Sans CJK", "fonts-noto-cjk"
    if any(ord(character) in block for block in _EMOJI_BLOCKS):
        return "Noto Color Emoji", "fonts-noto-color-emoji"
    return "the Noto fonts for their script", "fonts-noto-core"


def _typeset(document: Report, as_codes: set[str], fonts: "Fonts", advice: str) -> bytes:
    codes = {ord(character): f"[U+{ord(character):04X}]" for character in as_codes}
    if codes:
        note = Paragraph(
            f"Characters that no font here could print are shown by their code, as "
            f"{codes[min(codes)]}. The HTML report has them as they are. {advice}".strip()
        )
        first, *rest = document.sections
        document = replace(document, sections=[replace(first, blocks=[*first.blocks, note]), *rest])
    document = _in_reading_order(document)
    template = (_ASSETS / "report.typ").read_bytes()
    return _compile(template, _as_json(document).translate(codes), fonts, document.date)


def _compile(template: bytes, data: str, fonts: "Fonts", date: str) -> bytes:
    import typst

    pdf = typst.compile(
        template,
        sys_inputs={"data": data},
        font_paths=fonts,
        ignore_system_fonts=True,  # `fonts` has them where they are needed.
        pdf_standards=["a-2b"],
        timestamp=datetime.fromisoformat(date).replace(tzinfo=UTC),
    )
    assert isinstance(pdf, bytes)
    return pdf
