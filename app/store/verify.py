"""Checking an archive, and opening it as a document.

Checksums and the signature come first. A bundle of today's method is then recomputed in full. One
of another method cannot be, so it passes if today's method reaches the same answer, or if someone
vouches for it. Claiming an old method therefore gains a forger nothing.
"""

import json
import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from collapsescope.app import thresholds_file
from collapsescope.app.document import Document, Evidence, OpenedBundle, Verification
from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.source import Source
from collapsescope.app.reports.render import render
from collapsescope.app.reports.report import compose
from collapsescope.app.reports.sections import agents as agent_section
from collapsescope.app.result import Audit, RunAudit
from collapsescope.app.versions import versions
from collapsescope.core.collapse.measurement import METHOD

from . import agents, bundles, database, signing
from .archive import HTML, MAX_NAMED, PDF, RESULTS, THRESHOLDS, Archive, open_archive
from .bundles import DAMAGE, Record
from .migrations.bundles import may_be_unsigned

# Another build of the same method may put these fields in other words.
_SENTENCES = (
    "notes",
    "untested_fixes",
    "headline",
    "summary",
    "how_sure",
    "checked",
    "next_step",
    "title",
    "text",
    "cautions",
    "advice",
)
_MOST_RUNS_NAMED = 5

NOT_VOUCHED_FOR = (
    "An earlier method made it, today's does not confirm its answer, and nothing vouches for it. "
    "Get its author's fingerprint or its digest by another route, for the verify command."
)
_UNSIGNED = (
    "It was made before bundles were signed, so nothing shows who made it, or that its reports "
    "are the original ones. Compare the digest with one that you got from its author."
)
_UNKNOWN_KEY = (
    "Whose key that is was not checked, and anyone can sign. Compare its fingerprint with one that "
    "you got from the bundle's author."
)
_AGENT_AUDIT = (
    "This is an audit of agents. It holds only the checksums of their transcripts, so its findings "
    "were not recomputed."
)


@dataclass(frozen=True)
class Expected:
    """What the reviewer has by another route.

    signed_by: fingerprints, of which the signer's must be one.
    originals: for each file or folder that was named, the SHA-256 of every file in it.
    """

    signed_by: Collection[str] = ()
    digest: str | None = None
    originals: Mapping[str, Collection[str]] = field(default_factory=dict)


NOTHING = Expected()


def reopen(source: Source) -> Document:
    """Raises InputError where there is no audit to show.

    A failure goes with the document, into every report and bundle that is made from it.
    """
    found = open_archive(source)
    record = bundles.read(found)
    verification = _verified(found, record, NOTHING)
    document = record.document
    # Where only the old answer is in doubt, today's still follows from data that is intact.
    faults = [fault for fault in verification.differences if fault != NOT_VOUCHED_FOR]
    if faults and not document.metadata.unverified:
        document = replace(document, metadata=replace(document.metadata, unverified=tuple(faults)))
    if not faults:
        # A bundle that is made from this document is held to today's table.
        with suppress(InputError, *DAMAGE):
            metadata = replace(document.metadata, agents=_agent_table(record))
            document = replace(document, metadata=metadata)
    if faults or not record.is_current:
        document = _without_foreign_models(document)
    bundle = OpenedBundle(
        source=source,
        verification=verification,
        as_opened=document,
        is_current=record.is_current,
        recorded=record.audit,
        versions=record.versions,
        results=found.entry(RESULTS),
        html=found.entries.get(HTML, b""),
        pdf=found.entries.get(PDF, b""),
    )
    return replace(document, bundle=bundle)


def verify(found: Archive, expected: Expected = NOTHING) -> Verification:
    if found.kind == "agent":
        verification = _sealed(found, expected)
        verification.notes.insert(0, _AGENT_AUDIT)
        if verification.ok:
            _check_originals(verification, agents.summary_of(found).transcripts, expected)
        return verification
    try:
        record = bundles.read(found)
    except InputError as error:
        verification = _sealed(found, expected)
        verification.differences.append(f"The results cannot be recomputed: {error}")
        return verification
    return _verified(found, record, expected)


def _sealed(found: Archive, expected: Expected) -> Verification:
    """What holds for every kind of archive: the checksums, the signature and the digest."""
    differences, notes = list(found.changes()), []
    if not found.has_signature:
        if may_be_unsigned(found):
            notes.append(_UNSIGNED)
        else:
            differences.append("The signature has been removed: bundles of this format have one.")
    signer, wanted = found.signer, expected.signed_by
    if wanted and signer not in wanted:
        whose = f"the key {signer}" if signer else "no key"
        differences.append(f"It is signed with {whose}, and must be with {' or '.join(wanted)}.")
    if signer and not wanted and signer != signing.own_fingerprint():
        notes.append(_UNKNOWN_KEY)
    if expected.digest not in (None, found.digest):
        differences.append(f"Its digest is {found.digest}, and must be {expected.digest}.")
    return Verification(found.digest, differences, notes, signer=found.signer, recomputed=False)


def _verified(found: Archive, record: Record, expected: Expected) -> Verification:
    verification, document = _sealed(found, expected), record.document
    for fault in document.metadata.unverified[:MAX_NAMED]:
        verification.differences.append(f"It was made from a bundle that did not verify: {fault}")
    _check_originals(verification, document.originals, expected)
    if document.metadata.agents and document.agent_runs is None:
        verification.notes.append(
            "The bundle holds no transcripts, so its agent findings were not recomputed."
        )
    if not record.is_current:
        _confirm(verification, found, record, expected)
        return verification
    try:
        _recompute(verification, found, record)
    except (InputError, *DAMAGE) as error:
        verification.differences.append(f"The results cannot be recomputed: {error}")
    return replace(verification, recomputed=True)


def _check_originals(
    verification: Verification, recorded: Collection[tuple[str, str]], expected: Expected
) -> None:
    if not expected.originals:
        return
    known = {sha256 for _, sha256 in recorded}
    for name, sums in expected.originals.items():
        if known.isdisjoint(sums):
            verification.differences.append(
                f"{quote(name, 200)} is not among the files that were audited, or has changed "
                "since."
            )
    given = {sha256 for sums in expected.originals.values() for sha256 in sums}
    absent = [name for name, sha256 in recorded if sha256 not in given]
    if absent:
        verification.differences.append(
            f"None of the originals given has the digest that is recorded for {listing(absent)}."
        )


def _agent_table(record: Record) -> tuple[tuple[str, ...], ...]:
    """In today's words, where today's checks confirm every finding; else as it was recorded."""
    again, document = record.agents_today, record.document
    if again and document.agent_runs and not (again.differences or again.notes):
        return agent_section.rows(again.results, document.agent_runs.policy)
    return document.metadata.agents


# Today's method


def _recompute(verification: Verification, found: Archive, record: Record) -> None:
    differences, notes = verification.differences, verification.notes
    embedder = replace(record.document.embedder, stored_only=True)
    document = replace(record.document, embedder=embedder)
    same_build = record.versions == versions()
    differences += islice(_mismatches(found, document, same_build), MAX_NAMED)
    if embedder.stored is not None:
        notes.append(
            "Outputs were given the states that the bundle records; they were not embedded again."
        )
    if again := record.agents_today:
        differences += again.differences[:MAX_NAMED]
        notes += again.notes
        if same_build and _agent_table(record) != document.metadata.agents:
            differences.append("The report's agent findings are not those of the transcripts.")
    if not same_build:
        notes.append(
            "Another build made this bundle, so its reports were not made again from the results: "
            "they are the ones that were signed, and no more."
        )
    elif not differences:
        report = compose(document, Evidence(found.digest, record.versions))
        if render(report, ".html") != found.entry(HTML):
            differences.append(f"{quote(HTML)} is not the report that these results give.")
        elif render(report, ".pdf") != found.entry(PDF):
            notes.append(
                f"{quote(PDF)} is the one that was signed, but comes out otherwise here, as it "
                f"does with other fonts. {quote(HTML)} was made again, and is the same."
            )


def _mismatches(found: Archive, document: Document, same_build: bool) -> Iterator[str]:
    recorded, results = json.loads(found.entry(RESULTS)), json.loads(document.audit.to_json())
    yield from _compare(recorded, results, "results", () if same_build else _SENTENCES)
    limits = json.loads(thresholds_file.dump(document.judged.limits_used()))
    listed = json.loads(found.entry(THRESHOLDS)) | {"format": limits["format"], "lock": None}
    yield from _compare(listed, limits, "thresholds", ())


def _compare(
    recorded: object, found: object, where: str, skipped: Collection[str]
) -> Iterator[str]:
    """A later build may add fields, so only those that were recorded are compared."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for name in recorded or found:
            if name not in skipped:
                yield from _compare(recorded.get(name), found.get(name), f"{where}.{name}", skipped)
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for at, (was, now) in enumerate(zip(recorded, found, strict=True)):
            yield from _compare(was, now, f"{where}[{at}]", skipped)
    elif isinstance(recorded, float) and isinstance(found, float):
        if not math.isclose(recorded, found, rel_tol=1e-7, abs_tol=1e-7):
            yield f"{where} is recorded as {recorded:.9g}, but comes out as {found:.9g}."
    elif recorded != found:
        yield (
            f"{where} is recorded as {json.dumps(recorded)[:60]}, but comes out as "
            f"{json.dumps(found)[:60]}."
        )


# Any other method


def _confirm(
    verification: Verification, found: Archive, record: Record, expected: Expected
) -> None:
    recorded, document = record.audit, _without_foreign_models(record.document)
    # Checking someone's texts must leave nothing of them on disk.
    document = replace(document, embedder=replace(document.embedder, use_cache=False))
    try:
        today = _other_answers(recorded, document.audit)
        if again := record.agents_today:
            today += again.differences[:MAX_NAMED]
            verification.notes.extend(again.notes)
    except (InputError, *DAMAGE) as error:
        today = [f"Today's method ({METHOD}) gives no answer from what it holds: {error}"]
    note = f"Method {recorded.method} made it, so its figures and reports were not made again."
    if not today:
        verification.notes.append(f"{note} Today's gives the same verdict, course and action.")
        return
    verification.notes.append(note)
    verification.today.append(f"As recorded, by method {recorded.method}: {recorded.headline}.")
    verification.today.extend(today)
    if verification.ok:
        if voucher := _voucher(found, expected):
            verification.today.append(f"The record is vouched for by {voucher}.")
        else:
            verification.differences.append(NOT_VOUCHED_FOR)


def _without_foreign_models(document: Document) -> Document:
    """A stranger's bundle does not get to choose what is downloaded or loaded."""
    if document.recipe.clustering.encoder is None:
        return document
    return replace(document, embedder=replace(document.embedder, stored_only=True))


def _other_answers(recorded: Audit, today: Audit) -> list[str]:
    """Today's answer, if it is another for any run; else nothing."""
    before = {run.name: run for run in recorded.runs}
    changed = [run for run in today.runs if not _agrees(before.get(run.name), run)]
    if not changed and len(today.runs) == len(recorded.runs):
        return []
    lines = [f"By today's method ({METHOD}): {today.headline}."]
    for run in changed[:_MOST_RUNS_NAMED]:
        was = _answer(before[run.name]) if run.name in before else "not judged"
        lines.append(f"Run {quote(run.name)} was {was}. Today it is {_answer(run)}.")
    return lines


def _agrees(was: RunAudit | None, now: RunAudit) -> bool:
    """A record with no course makes no claim about it, but its action still has to hold."""
    if was is None:
        return False
    same_course = was.course in (None, now.course)
    return same_course and (was.verdict, was.action) == (now.verdict, now.action)


def _answer(run: RunAudit) -> str:
    words = " and ".join(str(word) for word in (run.verdict, run.course) if word)
    return f"{words} (action: {run.action})"


def _voucher(found: Archive, expected: Expected) -> str | None:
    """For an archive that is intact, and is all that was expected."""
    if expected.signed_by:
        return "the key that you named"
    if expected.digest:
        return "the digest that you named"
    if found.signer is not None and found.signer == signing.own_fingerprint():
        return "your own key"
    return "your register" if database.vouches_for(found.digest) else None
