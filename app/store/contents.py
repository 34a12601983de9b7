"""What a bundle holds, in today's terms, whichever format it was written in."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, replace
from typing import Any

from collapsescope.app import thresholds_file
from collapsescope.app.document import AgentRuns, ReportMetadata
from collapsescope.app.errors import InputError, quote
from collapsescope.app.lock import Lock, Snapshot, digests
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.records.format_1_guesses import format_1_guesses
from collapsescope.app.texts.state_rule import StateRule
from collapsescope.app.validation import validated

from . import agent_runs
from .archive import MAX_ENTRY_BYTES, Archive
from .evidence import AGENTS, RESULTS, SETTINGS, STATES, THRESHOLDS

_DAMAGE = LookupError, TypeError, ValueError, AttributeError, EOFError


@dataclass(frozen=True)
class Contents:
    """All that it takes to open the audit again."""

    format: int
    inputs: Inputs
    recipe: Recipe
    particulars: ReportMetadata
    lock: Lock | None
    rule: StateRule | None
    versions: dict[str, str]
    agent_runs: AgentRuns | None


def contents(archive: Archive) -> Contents:
    entries = archive.entries
    for name in (SETTINGS, THRESHOLDS, *archive.manifest["sha256"]):
        if name not in entries and not name.startswith("report."):
            fate = "damaged" if name in archive.unreadable else "missing"
            raise InputError(f"The bundle's {quote(name)} is {fate}. Get a whole copy.")

    def source(listed: dict[str, Any]) -> Source:
        name, kind, run = (str(listed.get(key, "")) for key in ("name", "kind", "run"))
        parts = tuple(map(source, listed.get("parts", ())))
        return Source(name, b"" if parts else entries[listed["entry"]], None, parts, kind, run)

    try:
        record = json.loads(entries[SETTINGS])
        first, *others = map(source, record["files"])
        batches = filter(None, [record["trials"]]) if record["format"] == 1 else record["trials"]
        trials = tuple(map(source, batches))
        given, notes = (tuple(map(str, record.get(key, ()))) for key in ("given", "left_out"))
        inputs = Inputs((first, *others), trials, given, notes)
        policy, lock = thresholds_file.load(Source(THRESHOLDS, entries[THRESHOLDS]), Recipe())
        if record["format"] == 1:
            told = json.loads(entries[RESULTS])["notes"]
            recipe, lock = _from_format_1(record, told, inputs, policy, lock)
        else:
            recipe = validated(Recipe, record["recipe"])
        return Contents(
            format=int(record["format"]),
            inputs=inputs,
            recipe=recipe,
            particulars=validated(ReportMetadata, record["particulars"]),
            lock=lock,
            rule=_rule(entries[STATES]) if STATES in entries else None,
            versions=dict(record["versions"]),
            agent_runs=agent_runs.load(json.loads(entries[AGENTS]), entries)
            if AGENTS in entries
            else None,
        )
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error, RecursionError) as error:
        why = f"{quote(error.args[0])} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"The bundle's settings are damaged: {why!s:.120}.") from None


def _rule(saved: bytes) -> StateRule:
    """That entry is itself a zip."""
    size = sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(saved)).infolist())
    limits.check(size, MAX_ENTRY_BYTES, f"bytes in {STATES}", "It was not made by collapsescope.")
    return StateRule.from_bytes(saved)


def _from_format_1(
    record: dict[str, Any], notes: list[str], inputs: Inputs, policy: Recipe, lock: Lock | None
) -> tuple[Recipe, Lock | None]:
    """Its recipe lay in two files, its guesses only in its notes, and its lock held the policy."""
    read_as = validated(Recipe, {"reading": record["reading"], "clustering": record["text"]})
    guesses = format_1_guesses(notes, inputs.files, inputs.trials, read_as.reading)

    def whole(part: Recipe) -> Recipe:
        return replace(part, options=read_as.options)

    if lock is not None:
        locked, latest = (
            Snapshot(whole(each.recipe), digests(inputs)) for each in (lock.locked, lock.latest)
        )
        lock = replace(lock, locked=locked, latest=latest)
    return replace(whole(policy), guesses=guesses), lock
