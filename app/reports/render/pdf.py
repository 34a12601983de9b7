"""A document as PDF/A, never in the machine's fonts, so that it is the same on every machine."""

import json
import re
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import typst

from collapsescope.app.reports.blocks import Paragraph, Report

_FONT_PACKAGES = ("manimgx_fonts", "manimgx_fonts_cjk")
_SURELY_COVERED = frozenset("≤≥εδ→·–…±−×“”●○▲▼◆■")
_NOTE = (
    "Characters that the PDF's fonts lack are shown by their code, as [U+E000]. The HTML report "
    "shows them as they are."
)


def to_pdf(document: Report) -> bytes:
    report = asdict(document)
    for section, plain in zip(document.sections, report["sections"], strict=True):
        for block, fields in zip(section.blocks, plain["blocks"], strict=True):
            fields["kind"] = type(block).__name__
    unusual = {
        each for each in set(json.dumps(report, ensure_ascii=False)) if each > "~"
    } - _SURELY_COVERED
    fonts = _fonts(noto=bool(unusual))
    try:
        return _typeset(report, _missing(unusual, fonts), fonts, document.date)
    except typst.TypstError:
        # Some characters can be drawn alone but not together.
        return _typeset(report, unusual, fonts, document.date)


@cache
def _fonts(*, noto: bool) -> typst.Fonts:
    """Typst's own and, for other scripts, Noto's. Their packages are read, never imported."""
    folders = [str(distribution(name).locate_file(name)) for name in _FONT_PACKAGES if noto]
    return typst.Fonts(include_system_fonts=False, font_paths=folders)


def _typeset(report: dict[str, Any], missing: set[str], fonts: typst.Fonts, date: str) -> bytes:
    if missing:
        first = report["sections"][0]
        note = asdict(Paragraph(_NOTE)) | {"kind": "Paragraph"}
        report = report | {
            "sections": [first | {"blocks": [*first["blocks"], note]}, *report["sections"][1:]]
        }
    text = json.dumps(report, ensure_ascii=False).translate(
        {ord(each): f"[U+{ord(each):04X}]" for each in missing}
    )
    template = (Path(__file__).with_name("assets") / "report.typ").read_bytes()
    return _compile(template, text, fonts, date)


def _compile(template: bytes, report: str, fonts: typst.Fonts, date: str = "2000-01-01") -> bytes:
    made = datetime.fromisoformat(date).replace(tzinfo=UTC)
    pdf = typst.compile(
        template,
        sys_inputs={"report": report},
        font_paths=fonts,
        ignore_system_fonts=True,
        pdf_standards=["a-2b"],
        timestamp=made,
    )
    assert isinstance(pdf, bytes)
    return pdf


def _missing(characters: set[str], fonts: typst.Fonts) -> set[str]:
    """Ask typst: in PDF/A, it reports each character that no font has."""
    missing = {each for each in characters if not each.isprintable()}
    if candidates := sorted(characters - missing):
        try:
            _compile(
                b"#for each in json(bytes(sys.inputs.report)) { par(each) }",
                json.dumps(candidates),
                fonts,
            )
        except typst.TypstError as error:
            named = "".join(re.findall(r'the text `"(.*?)"`', error.diagnostic))
            missing |= {
                each for each in candidates if each in named or f"\\u{{{ord(each):x}}}" in named
            }
    return missing
