"""The dashboard's way to bundles, until each is opened from its record."""

from dataclasses import replace
from typing import IO

from collapsescope.app.document import Document, OpenedBundle
from collapsescope.app.read.source import Source
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.report import compose
from collapsescope.app.texts.embedder import Embedder

from . import archive, evidence
from .confidential import without_texts
from .contents import contents
from .verify import verify


def reopen(source: Source) -> Document:
    found = archive.open_archive(source)
    stored, checked = contents(found), verify(found)
    about = stored.particulars
    about = replace(about, unverified=about.unverified or tuple(checked.differences))
    embedder = Embedder(stored=stored.rule, stored_only=bool(about.withheld))
    document = Document(
        stored.inputs,
        stored.recipe,
        about,
        stored.lock,
        False,
        stored.agent_runs,
        embedder=embedder,
    )
    return replace(document, bundle=OpenedBundle(source, checked, document, True, b"", b"", b""))


def shared(document: Document) -> Document:
    return without_texts(document) if document.confidential else document


def report_of(document: Document) -> Report:
    copy = shared(document)
    return compose(copy, evidence.gather(copy))


def write(document: Document, file: IO[bytes]) -> None:
    archive.write(shared(document), file)
