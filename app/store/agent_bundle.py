"""An agent audit as the register keeps it: findings, policy and report.

Transcripts often hold secrets, so it has only their names and checksums.
"""

import hashlib
import json
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from collapsescope.app import tables
from collapsescope.app.agents import display, wording
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.document import ReportMetadata, Verification
from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.portfolio import SavedAudit, tidy
from collapsescope.app.read.bundle_shape import (
    AGENT_MANIFEST,
    METHODS,
    ZIP_DAMAGE,
    agent_folder_in,
    is_litter,
    name_of,
)
from collapsescope.app.read.policy_file import NamedPolicy, write_policy
from collapsescope.app.read.source import Source
from collapsescope.app.reports.blocks import table_of
from collapsescope.app.reports.render import render
from collapsescope.app.reports.sections.agents import as_applied, compose
from collapsescope.app.validation import plain, validated
from collapsescope.core.collapse import Verdict

from . import signing
from .evidence import digest_of

FORMAT = 1
SIGNATURE, SUMMARY = "signature.json", "summary.json"
MAX_BYTES = 200 * 10**6

_DAMAGE = LookupError, TypeError, *ZIP_DAMAGE
_DAMAGED = "This agent audit is damaged, or has been changed. Get a whole copy."
_NOT_RECOMPUTED = (
    "This is an audit of agents. It holds only the checksums of their transcripts, so its findings "
    "were not recomputed."
)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """`table` has a row a run, header first; `transcripts` each file's name and SHA-256."""

    system: str
    owner: str
    date: str
    policy: str
    headline: str
    triggered: bool
    tone: Verdict
    synthetic: bool
    table: tuple[tuple[str, ...], ...]
    transcripts: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class AgentBundle:
    """`signer` is known once it has been read from a file."""

    summary: Summary
    files: dict[str, bytes]
    signer: str | None = None

    @property
    def entry(self) -> SavedAudit:
        about = self.summary
        return SavedAudit(
            digest=digest_of(_hashes(self.files)),
            kind="agent",
            system=tidy(about.system),
            owner=tidy(about.owner),
            date=about.date,
            headline=tidy(about.headline),
            standing="triggered" if about.triggered else "ok",
            tone=about.tone,
            synthetic=about.synthetic,
        )

    def write(self, file: IO[bytes]) -> None:
        manifest = json.dumps({"format": FORMAT, "sha256": _hashes(self.files)}, indent=2).encode()
        seals = {AGENT_MANIFEST: manifest, SIGNATURE: signing.sign(manifest)}
        with zipfile.ZipFile(file, "w") as archive:
            for name, content in (seals | self.files).items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def gather(
    sources: Sequence[Source],
    results: Sequence[AgentResult],
    policy: NamedPolicy,
    about: ReportMetadata,
) -> AgentBundle:
    ranked = display.ranked(results)
    fired, table = sum(bool(each.triggered) for each in ranked), display.columns(ranked)
    summary = Summary(
        system=about.system,
        owner=about.owner,
        date=about.date,
        policy=policy.name,
        headline=wording.headline(ranked[0])
        if len(ranked) == 1
        else f"{counted(len(ranked), 'run')}: a trigger fired in {fired or 'none'}",
        triggered=fired > 0,
        tone=wording.severity(ranked[0]),
        synthetic=any(each.run.readings.transcript.synthetic for each in ranked),
        table=(tuple(table), *map(tuple, table_of(table).rows)),
        transcripts=tuple((each.name, each.sha256) for each in sources),
    )
    document = compose(sources, results, policy, about)
    files = {
        SUMMARY: json.dumps(plain(summary), indent=2).encode(),
        "results.json": tables.dumps(display.to_json(results, policy)).encode(),
        "COLLAPSE.md": write_policy(as_applied(policy, results)),
        "report.html": render(document, ".html"),
        "report.pdf": render(document, ".pdf"),
    }
    return AgentBundle(summary, files)


def is_one(source: Source) -> bool:
    return agent_folder_in(source) is not None


def read(source: Source) -> AgentBundle:
    """Checked by its signature and checksums. Raises InputError."""
    files, checked = _opened(source, ())
    if not checked:
        raise InputError(f"This agent audit does not verify. {' '.join(checked.differences[:3])}")
    try:
        return AgentBundle(validated(Summary, json.loads(files[SUMMARY])), files, checked.signer)
    except _DAMAGE:
        raise InputError(_DAMAGED) from None


def verify(source: Source, signed_by: Collection[str] = ()) -> Verification:
    """`signed_by` has fingerprints, of which the signer's must be one."""
    return _opened(source, signed_by)[1]


def _opened(source: Source, signed_by: Collection[str]) -> tuple[dict[str, bytes], Verification]:
    folder = agent_folder_in(source) or ""
    try:
        with source.raw() as raw, zipfile.ZipFile(raw) as archive:
            entries = [e for e in archive.infolist() if not (e.is_dir() or is_litter(name_of(e)))]
            bounded = all(each.compress_type in METHODS for each in entries)
            if not bounded or sum(each.file_size for each in entries) > MAX_BYTES:
                raise ValueError
            files = {}
            for each in entries:
                with archive.open(each) as entry:
                    files[name_of(each).removeprefix(folder)] = entry.read(each.file_size + 1)
        if len(files) < len(entries):
            raise ValueError
        manifest = json.loads(signed := files.pop(AGENT_MANIFEST))
        if manifest["format"] > FORMAT:
            raise InputError("It was made by a newer collapsescope. Upgrade to open it.")
        listed = dict(manifest["sha256"])
    except _DAMAGE:
        raise InputError(_DAMAGED) from None
    signer = signing.signer(signed, files.pop(SIGNATURE, b""))
    hashes = _hashes(files)
    differences = [
        f"{quote(name)} {'has been changed' if name in hashes else 'is missing'}."
        for name in listed
        if listed[name] != hashes.get(name)
    ]
    differences += [f"{quote(name)} was added." for name in hashes if name not in listed]
    if signer is None:
        differences.append("The signature is missing, or does not match.")
    differences += signing.objections(signer, signed_by)
    notes = [_NOT_RECOMPUTED, *signing.cautions(signer, signed_by)]
    return files, Verification(digest_of(hashes), differences, notes, [], signer, recomputed=False)


def _hashes(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(each).hexdigest() for name, each in files.items()}
