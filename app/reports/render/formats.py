"""A document in the format that a file name asks for. Each renderer loads only when it is used."""

from pathlib import Path

from collapsescope.app import files
from collapsescope.app.errors import InputError, quote
from collapsescope.app.reports.blocks import Report


def render(document: Report, suffix: str) -> bytes:
    if suffix.lower() == ".html":
        from .html import to_html

        return to_html(document)
    from .pdf import to_pdf

    return to_pdf(document)


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".pdf", ".html"):
        raise InputError(f"The report's name, {quote(path, 200)}, must end in .pdf or .html.")


def save(document: Report, path: Path) -> None:
    check_name(path)
    with files.whole(path) as file:
        file.write(render(document, path.suffix))
