"""Recomputing a bundle's results, and naming every difference."""

import hashlib
import json
import math
from collections.abc import Collection, Iterator
from itertools import islice

from collapsescope.app import pipeline, thresholds_file
from collapsescope.app.document import Document, Verification
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.reports.sections import agents as agent_section
from collapsescope.app.result import Audit
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.wording.revision import second_opinion

from . import agent_runs, evidence, signing
from .archive import HTML, PDF, Archive, reports
from .contents import Contents, contents
from .evidence import RESULTS, THRESHOLDS, Evidence

MAX_DIFFERENCES = 12
_WORDED = ("notes", "untested_fixes")

_UNSIGNED = (
    "It was made before bundles were signed, so nothing shows who made it, or that its reports "
    "are the original ones. Compare the digest with one that you got from its author."
)


def verify(archive: Archive, signed_by: Collection[str] = ()) -> Verification:
    """`signed_by` has fingerprints, of which the signer's must be one."""
    hashes = {
        name: hashlib.sha256(content).hexdigest() for name, content in archive.entries.items()
    }
    covered = {name: digest for name, digest in hashes.items() if name not in (HTML, PDF)}
    digest = evidence.digest_of(covered)
    signer = signing.signer(archive.signed, archive.signature or b"")
    differences, notes = list(_changes(archive, hashes, digest)), list[str]()
    try:
        stored = contents(archive)
        embedder = Embedder(stored=stored.rule, stored_only=True)
        audit = pipeline.audit(stored.inputs, stored.recipe, embedder)
        recorded = json.loads(archive.entries.get(RESULTS, b"{}"))
        same_build = stored.versions == evidence.versions()
        agent_differences, agent_notes = _agents(stored, same_build=same_build)
    except (InputError, ValueError, IndexError) as error:
        differences.append(f"The results cannot be recomputed: {error}")
        return Verification(digest, differences, notes, signer=signer)

    was_signed = max(stored.format, archive.manifest["format"]) > 1
    if signer is None and not was_signed:
        notes.append(_UNSIGNED)
    notes += signing.cautions(signer, signed_by)
    differences += [
        f"It was made from a bundle that did not verify: {each}"
        for each in stored.particulars.unverified[:MAX_DIFFERENCES]
    ]
    differences += islice(_mismatches(archive, stored, recorded, audit), MAX_DIFFERENCES)
    if stored.rule is not None:
        notes.append(
            "Outputs were given the states that the bundle records; they were not embedded again."
        )
    differences += agent_differences[:MAX_DIFFERENCES]
    notes += agent_notes
    if not same_build:
        held = "they are the ones that were signed" if signer else "they match its own checksums"
        notes.append(
            f"Another build made this bundle, so its reports were not made again from the results: "
            f"{held}, and no more."
        )
    elif not differences:
        case = Document(
            stored.inputs,
            stored.recipe,
            stored.particulars,
            stored.lock,
            embedder=embedder,
            agent_runs=stored.agent_runs,
        )
        again = reports(case, Evidence({}, covered, stored.versions))
        differences += [
            f"{quote(name)} is not the report that these results give."
            for name in again
            if again[name] != archive.entries[name]
        ]
    if signer is None and archive.signature is not None:
        differences.append("The signature does not match: the bundle was changed after signing.")
    elif signer is None and was_signed:
        differences.append("The signature has been removed: bundles of this format have one.")
    differences += signing.objections(signer, signed_by)
    today = second_opinion(stored.inputs, audit, embedder)
    return Verification(digest, differences, notes, today, signer)


def _changes(archive: Archive, hashes: dict[str, str], digest: str) -> Iterator[str]:
    """Where the entries are not those of the manifest."""
    listed = archive.manifest["sha256"]
    yield from (f"{quote(name)} is damaged, or is there twice." for name in archive.unreadable)
    yield from (f"{quote(name)} was added." for name in archive.added[:MAX_DIFFERENCES])
    for name in sorted({*listed, HTML, PDF, RESULTS} - {*archive.unreadable, *archive.added}):
        if name not in hashes:
            yield f"{quote(name)} is missing."
        elif hashes[name] != listed[name]:
            yield f"{quote(name)} has been changed."
    printed = digest.encode() in archive.entries.get(HTML, b"")
    if digest != archive.manifest.get("digest") or not printed:
        yield "The evidence no longer has the digest that the report and the manifest give."


def _agents(stored: Contents, *, same_build: bool) -> tuple[list[str], list[str]]:
    """Differences in the agent findings, and what could not be checked."""
    if stored.agent_runs is None:
        told = "The bundle holds no transcripts, so its agent findings were not recomputed."
        return [], [told] if stored.particulars.agents else []
    results, differences, notes = agent_runs.recheck(stored.agent_runs)
    # Another build may word the table otherwise.
    comparable = same_build and not differences and not notes
    if (
        comparable
        and agent_section.rows(results, stored.agent_runs.policy) != stored.particulars.agents
    ):
        differences.append("The report's agent findings are not those of the transcripts.")
    return differences, notes


def _mismatches(
    archive: Archive, stored: Contents, recorded: object, audit: JudgedRuns
) -> Iterator[str]:
    yield from _compare(recorded, json.loads(Audit.of(audit).to_json()), "results")
    if stored.format > 1:
        limits = json.loads(thresholds_file.dump(audit.limits_used()))
        listed = json.loads(archive.entries[THRESHOLDS]) | {
            "format": limits["format"],
            "lock": None,
        }
        yield from _compare(listed, limits, "thresholds")


def _compare(recorded: object, found: object, where: str) -> Iterator[str]:
    """A later release may add fields and reword notes, so only recorded figures are compared."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for name in [each for each in recorded if each not in _WORDED] or found:
            yield from _compare(recorded.get(name), found.get(name), f"{where}.{name}")
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for at, pair in enumerate(zip(recorded, found, strict=True)):
            yield from _compare(*pair, f"{where}[{at}]")
    elif isinstance(recorded, float) and isinstance(found, float):
        if not math.isclose(recorded, found, rel_tol=1e-7, abs_tol=1e-7):
            yield f"{where} is recorded as {recorded:.9g}, but comes out as {found:.9g}."
    elif recorded != found:
        yield (
            f"{where} is recorded as {json.dumps(recorded)[:60]}, but comes out as "
            f"{json.dumps(found)[:60]}."
        )
