"""The evidence bundle: what it holds of a document, and the document that it gives back."""

import json
import shutil
import zipfile
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

from collapsescope.app import thresholds_file
from collapsescope.app.document import Document, Evidence, OpenedBundle, ReportMetadata
from collapsescope.app.errors import InputError, quote
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.render import render
from collapsescope.app.reports.report import compose
from collapsescope.app.result import Audit
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.texts.state_rule import StateRule
from collapsescope.app.validation import plain, validated
from collapsescope.app.versions import versions
from collapsescope.core.collapse.measurement import METHOD

from . import archive, table
from .archive import (
    AGENTS,
    ARRAYS,
    HTML,
    PDF,
    RESULTS,
    SETTINGS,
    STATES,
    TABLE,
    THRESHOLDS,
    Archive,
    original_from,
    original_record,
)
from .sharing import shared

if TYPE_CHECKING:
    from collapsescope.app.agents.attached import Recheck

# What a record that was edited by hand can raise, as it is read or recomputed.
DAMAGE = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RecursionError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


# Writing


def report_of(document: Document) -> Report:
    """It prints the digest of the bundle that `write` makes of the same document."""
    copy = shared(document)
    if bundle := unchanged_bundle(document):
        return compose(copy, Evidence(bundle.verification.digest, bundle.versions))
    return compose(copy, _evidence(_entries(copy)))


def digest_of(document: Document) -> str:
    bundle = unchanged_bundle(document)
    return bundle.verification.digest if bundle else _evidence(_entries(shared(document))).digest


def write(document: Document, file: IO[bytes]) -> None:
    if bundle := unchanged_bundle(document):
        with bundle.source.raw() as original:
            shutil.copyfileobj(original, file)
        return
    # What the register adds would keep `verify` from making the same report again.
    copy = replace(shared(document), follow_up=None)
    entries = _entries(copy)
    report = compose(copy, _evidence(entries))
    entries |= {HTML: render(report, ".html"), PDF: render(report, ".pdf")}
    archive.write("trajectory", entries, file)


def unchanged_bundle(document: Document) -> OpenedBundle | None:
    """The bundle that this very audit came from. It is handed on as it is, and not signed again.

    One of another method is not this audit, since a document is judged by today's.
    """
    bundle = document.bundle
    return bundle if bundle and bundle.is_current and document.as_bundled else None


def _evidence(entries: dict[str, bytes]) -> Evidence:
    return Evidence(archive.digest_of("trajectory", archive.checksums(entries)), versions())


def _entries(document: Document) -> dict[str, bytes]:
    """All that the digest covers, for a document that has been through `shared`."""
    judged, inputs = document.judged, document.inputs
    settings = {
        "format": archive.FORMAT,
        "files": [original_record(source) for source in inputs.files],
        "trials": [original_record(source) for source in inputs.trials],
        "given": inputs.given,
        "recipe": plain(judged.recipe),
        "metadata": plain(document.metadata),
        "versions": versions(),
    }
    dataset = judged.dataset
    text, arrays = document.stages.run("store", dataset, lambda: table.dump(dataset))
    entries = {
        SETTINGS: json.dumps(settings, indent=2).encode(),
        THRESHOLDS: thresholds_file.dump(judged.limits_used(), document.lock),
        RESULTS: document.audit.to_json().encode(),
        TABLE: text,
        ARRAYS: arrays,
    }
    if judged.measured.text is not None:
        entries[STATES] = judged.measured.text.rule.to_bytes()
    if document.agent_runs is not None:
        from .agents import dump_attached

        entries[AGENTS] = dump_attached(document.agent_runs)
    return entries


# Reading


@dataclass(frozen=True)
class Record:
    """What a bundle says, in today's terms, whichever format it has. None of it is checked yet.

    document: its data, settings and lock, which give today's answer.
    audit: the answer that it records.
    """

    document: Document
    audit: Audit
    versions: dict[str, str]

    @property
    def is_current(self) -> bool:
        return self.audit.method == METHOD

    @cached_property
    def agents_today(self) -> "Recheck | None":
        """Its agent runs, checked again. Another method may date a finding otherwise."""
        from collapsescope.app.agents.attached import recheck

        runs = self.document.agent_runs
        return recheck(runs, turns_too=self.is_current) if runs else None


def read(found: Archive) -> Record:
    """Raises InputError."""
    from .migrations import bundles as older
    from .migrations.results import upgraded

    if found.kind == "agent":
        raise InputError("It is a saved audit of agents. Unpack it to read its report.")
    try:
        settings = json.loads(found.entry(SETTINGS))
        is_older = settings["format"] in (1, 2)
        document = (older.document_of if is_older else _document_of)(found, settings)
        results = json.loads(found.entry(RESULTS))
        return Record(
            replace(document, embedder=_embedder(found, settings, document.metadata)),
            Audit.from_dict(upgraded(results) if is_older else results),
            validated(dict[str, str], settings["versions"]),
        )
    except DAMAGE as error:
        why = f"{quote(error.args[0])} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"The bundle's record is damaged: {why!s:.120}.") from None


def _document_of(found: Archive, settings: dict[str, Any]) -> Document:
    from .agents import load_attached

    first, *others = map(original_from, settings["files"])
    inputs = Inputs(
        (first, *others),
        tuple(map(original_from, settings["trials"])),
        validated(tuple[str, ...], settings["given"]),
        table=table.load(found.entry(TABLE), found.entry(ARRAYS)),
    )
    _, lock = thresholds_file.load(Source(THRESHOLDS, found.entry(THRESHOLDS)), Recipe())
    agents = found.entries.get(AGENTS)
    return Document(
        inputs,
        validated(Recipe, settings["recipe"]),
        validated(ReportMetadata, settings["metadata"]),
        lock,
        agent_runs=None if agents is None else load_attached(json.loads(agents)),
    )


def _embedder(found: Archive, settings: dict[str, Any], metadata: ReportMetadata) -> Embedder:
    rule = None
    # Format 1's rule knew no states but the baseline's.
    if STATES in found.entries and settings["format"] != 1:
        table.check_unpacked_size(found.entry(STATES))
        rule = StateRule.from_bytes(found.entry(STATES))
    return Embedder(stored=rule, stored_only=bool(metadata.withheld))
