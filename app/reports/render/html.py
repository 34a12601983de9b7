"""A document as one HTML file, with no script and nothing to fetch."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from collapsescope.app.reports.blocks import Report

if TYPE_CHECKING:
    from jinja2 import Template

_ASSETS = Path(__file__).with_name("assets")


def to_html(document: Report) -> bytes:
    style = (_ASSETS / "report.css").read_text(encoding="utf-8")
    return filled("report.html", document=document, style=style).encode("utf-8", "backslashreplace")


def filled(template: str, **values: object) -> str:
    return _template(template).render(values)


@cache
def _template(name: str) -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string((_ASSETS / name).read_text(encoding="utf-8"))
