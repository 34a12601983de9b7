"""Bundles of format 1 (38d2b47) and format 2 (d287517), as today's documents.

Both hold the raw files in place of a table, so today's reader reads those again. Format 1 had no
signature, kept its recipe in two files, did not record what the reader guessed, and locked only
the limits.
"""

import json
from dataclasses import replace
from typing import Any

from collapsescope.app import thresholds_file
from collapsescope.app.agents.attached import AgentRuns
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.lock import Lock, digests
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.store.agents import load_attached
from collapsescope.app.store.archive import AGENTS, RESULTS, SETTINGS, THRESHOLDS, Archive
from collapsescope.app.validation import validated


def may_be_unsigned(found: Archive) -> bool:
    """Only what is format 1 throughout: relabelling a later bundle must not shed its signature."""
    try:
        settings, results = (json.loads(found.entries[name]) for name in (SETTINGS, RESULTS))
        return found.manifest["format"] == settings["format"] == 1 and "method" not in results
    except (LookupError, TypeError, ValueError, RecursionError):
        return False


def document_of(found: Archive, settings: dict[str, Any]) -> Document:
    inputs = _inputs(found, settings)
    limits, lock = thresholds_file.load(Source(THRESHOLDS, found.entry(THRESHOLDS)), Recipe())
    if settings["format"] == 1:
        recipe, lock = _recipe_of_format_1(settings, inputs, limits, lock)
    else:
        recipe = validated(Recipe, settings["recipe"])
    metadata = validated(ReportMetadata, settings["particulars"])
    agent_runs = _agent_runs(found) if AGENTS in found.entries else None
    return Document(inputs, recipe, metadata, lock, agent_runs=agent_runs)


def _inputs(found: Archive, settings: dict[str, Any]) -> Inputs:
    def source(listed: dict[str, Any]) -> Source:
        name, kind, run = (str(listed.get(key, "")) for key in ("name", "kind", "run"))
        parts = tuple(map(source, listed.get("parts", ())))
        content = b"" if parts else found.entry(listed["entry"])
        return Source(name, content, parts=parts, kind=kind, run=run)

    batches = settings["trials"] or []
    if isinstance(batches, dict):  # Format 1 had one at most.
        batches = [batches]
    first, *others = map(source, settings["files"])
    return Inputs(
        (first, *others),
        tuple(map(source, batches)),
        validated(tuple[str, ...], settings.get("given", ())),
        validated(tuple[str, ...], settings.get("left_out", ())),
    )


def _recipe_of_format_1(
    settings: dict[str, Any], inputs: Inputs, limits: Recipe, lock: Lock | None
) -> tuple[Recipe, Lock | None]:
    reading = validated(Recipe, {"reading": settings["reading"], "clustering": settings["text"]})

    def whole(part: Recipe) -> Recipe:
        return part.changed(**reading.options.settings)

    if lock is not None:
        locked, latest = (
            replace(snapshot, recipe=whole(snapshot.recipe), data=digests(inputs))
            for snapshot in (lock.locked, lock.latest)
        )
        lock = replace(lock, locked=locked, latest=latest)
    return whole(limits), lock


def _agent_runs(found: Archive) -> AgentRuns:
    record = json.loads(found.entry(AGENTS))
    logs = (Source(str(log["name"]), found.entry(log["entry"])) for log in record["transcripts"])
    return replace(load_attached(record | {"transcripts": [], "runs": []}), transcripts=tuple(logs))
