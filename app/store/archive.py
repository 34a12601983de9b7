"""The evidence bundle: one zip with the inputs, settings, results and report. Never unpacked."""

import hashlib
import json
import shutil
import unicodedata
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any

from collapsescope.app.document import Document
from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.read import limits
from collapsescope.app.read.bundle_shape import (
    KIND,
    MANIFEST,
    METHODS,
    ZIP_DAMAGE,
    folder_in,
    is_litter,
    name_of,
    refuse_cut_off,
)
from collapsescope.app.read.source import Source
from collapsescope.app.reports.render import render
from collapsescope.app.reports.report import compose

from . import evidence
from .evidence import FORMAT, Evidence
from .signing import sign

SIGNATURE, HTML, PDF = "signature.json", "report.html", "report.pdf"

# Only these grow with the data.
LARGE = ("inputs/", "transcripts/", evidence.RESULTS, evidence.STATES)
MAX_ENTRY_BYTES = limits.UPLOAD_MB * 10**6
MAX_SMALL_ENTRY_BYTES = 100 * 10**6
MAX_BYTES = 2 * MAX_ENTRY_BYTES
# An entry that was edited is still unpacked, so that verify can say what the edit did.
SLACK_BYTES = 10**6


def reports(case: Document, found: Evidence) -> dict[str, bytes]:
    document = compose(case, found)
    return {HTML: render(document, ".html"), PDF: render(document, ".pdf")}


def write(case: Document, file: IO[bytes]) -> None:
    sources = evidence.sources_of(case)
    limits.check(
        sum(each.size for each in sources.values()), MAX_ENTRY_BYTES, "bytes of input for a bundle"
    )
    found = evidence.gather(case)
    rendered = reports(case, found)
    files = {**found.files, **rendered}
    sizes = {name: len(content) for name, content in files.items()}
    sizes |= {name: each.size for name, each in sources.items()}
    for name, size in sizes.items():
        _check_size(name, size)
    hashes = {
        **found.hashes,
        **{name: hashlib.sha256(content).hexdigest() for name, content in rendered.items()},
    }
    about = {"format": FORMAT, "kind": KIND, "digest": found.digest}
    manifest = json.dumps(about | {"sha256": hashes, "bytes": sizes}, indent=2).encode()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {MANIFEST: manifest, SIGNATURE: sign(manifest), **files}.items():
            archive.writestr(_entry(name), content)
        for name, source in sources.items():
            with source.raw() as raw, archive.open(_entry(name), "w") as entry:
                shutil.copyfileobj(raw, entry)


def _entry(name: str) -> zipfile.ZipInfo:
    """With no time and no trace of the machine, so that the same audit gives the same bytes."""
    info = zipfile.ZipInfo(name)
    info.compress_type = zipfile.ZIP_DEFLATED
    info.create_system = 3
    info.external_attr = 0o644 << 16
    return info


def _check_size(name: str, size: int, stated: object = None) -> None:
    limit = MAX_ENTRY_BYTES if name.startswith(LARGE) else MAX_SMALL_ENTRY_BYTES
    if size > limit:
        raise InputError(
            f"The bundle's {quote(name)} takes {size:,} bytes unpacked, and the limit is {limit:,}."
        )
    if isinstance(stated, int) and size > stated + SLACK_BYTES:
        raise InputError(
            f"The bundle's {quote(name)} takes {size:,} bytes unpacked, but its manifest says "
            f"{stated:,}. It has been changed, and was not unpacked."
        )


@dataclass(frozen=True)
class Archive:
    """A bundle's entries, in memory.

    signed: the manifest as it was written, which is what the `signature` is of.
    unreadable: entries that fail their checksum or appear twice.
    added: those that the manifest does not list, which are not unpacked.
    """

    manifest: dict[str, Any]
    entries: Mapping[str, bytes]
    unreadable: list[str]
    added: list[str]
    signed: bytes
    signature: bytes | None


def open_archive(source: Source) -> Archive:
    name = printable(source.name)
    if (folder := folder_in(source)) is None:
        refuse_cut_off(source)
        raise InputError(
            f"{name} is not an evidence bundle, or is cut off. If it is a zip that holds one, "
            "unpack it first. Make one with audit --bundle."
        )
    with source.raw() as raw, zipfile.ZipFile(raw) as archive:
        listed: dict[str, list[zipfile.ZipInfo]] = {}
        for each in archive.infolist():
            if not (path := name_of(each)).endswith("/") and not is_litter(path):
                inner = path.removeprefix(folder) if path.startswith(folder) else f"../{path}"
                listed.setdefault(_composed(inner), []).append(each)
        unreadable = [inner for inner, copies in listed.items() if len(copies) > 1]

        def read(inner: str, each: zipfile.ZipInfo) -> bytes | None:
            if each.flag_bits & 1 or each.compress_type not in METHODS:
                raise InputError(
                    f"{name} was zipped again with a password or an unusual method. Unpack it, "
                    "and zip it with neither."
                )
            try:
                with archive.open(each) as entry:
                    return entry.read(each.file_size + 1)
            except ZIP_DAMAGE:
                unreadable.append(inner)
                return None

        seals = {each: listed.pop(each)[0] for each in (MANIFEST, SIGNATURE) if each in listed}
        for inner, each in seals.items():
            _check_size(inner, each.file_size)
        sealed = {inner: read(inner, each) for inner, each in seals.items()}
        signed = sealed.get(MANIFEST) or b""
        manifest = _manifest(name, signed)
        wanted = {
            inner: listed.pop(_composed(inner))[0]
            for inner in manifest["sha256"]
            if _composed(inner) in listed
        }
        for inner, each in wanted.items():
            _check_size(inner, each.file_size, manifest.get("bytes", {}).get(inner))
        total = sum(each.file_size for each in wanted.values())
        limits.check(total, MAX_BYTES, "bytes in the bundle", "It was not made by collapsescope.")
        found = {inner: read(inner, each) for inner, each in wanted.items()}
    entries = {inner: content for inner, content in found.items() if content is not None}
    return Archive(manifest, entries, unreadable, list(listed), signed, sealed.get(SIGNATURE))


def _composed(name: str) -> str:
    """macOS takes accented letters apart."""
    return unicodedata.normalize("NFC", name)


def _manifest(name: str, written: bytes) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(written)
        if manifest["format"] > FORMAT:
            raise InputError(f"{name} was made by a newer collapsescope. Upgrade to open it.")
        tables = manifest["sha256"], manifest.get("bytes", {})
        if manifest["kind"] != KIND or not all(isinstance(each, dict) for each in tables):
            raise ValueError
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError(
            f"{name} has no valid manifest, so it is damaged or no evidence bundle."
        ) from None
    return manifest
