"""One signed zip for every kind of audit. It is read in memory, and never unpacked on disk.

Its manifest has each entry's checksum, and its signature is of the manifest's bytes.
"""

import hashlib
import json
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from collapsescope.app.errors import InputError, bare, check_format, quote
from collapsescope.app.read import limits
from collapsescope.app.read.discovery import bundle_shape
from collapsescope.app.read.discovery.bundle_shape import MANIFESTS, METHODS, ZIP_DAMAGE, Kind
from collapsescope.app.read.source import Source

FORMAT = 3

SIGNATURE = "signature.json"
SETTINGS = "settings.json"
THRESHOLDS = "thresholds.json"
RESULTS = "results.json"
TABLE = "table.json"
ARRAYS = "table.npz"
STATES = "states.npz"
AGENTS = "agents.json"
HTML = "report.html"
PDF = "report.pdf"

MAX_ENTRY_BYTES = limits.UPLOAD_MB * 10**6
MAX_BYTES = 2 * MAX_ENTRY_BYTES
# For the entries that do not grow with the data.
MAX_SMALL_ENTRY_BYTES = 100 * 10**6
_SMALL = (*MANIFESTS.values(), SIGNATURE, SETTINGS, THRESHOLDS, HTML, PDF)
# An entry that was edited is still unpacked, so that verify can say what the edit did.
SLACK_BYTES = 10**6
MAX_NAMED = 12


def checksums(entries: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in entries.items()}


def digest_of(kind: Kind, sums: Mapping[str, str]) -> str:
    """An evidence bundle's reports print its digest, so they cannot be part of it."""
    left_out = (HTML, PDF) if kind == "trajectory" else ()
    covered = {name: checksum for name, checksum in sums.items() if name not in left_out}
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def original_record(source: Source) -> dict[str, Any]:
    """All that an archive keeps of a user's file."""
    parts = [original_record(part) for part in source.parts]
    return {"name": source.name, "sha256": source.sha256, "run": source.run, "parts": parts}


def original_from(record: dict[str, Any]) -> Source:
    name, sha256, run = (str(record[key]) for key in ("name", "sha256", "run"))
    return Source(name, parts=tuple(map(original_from, record["parts"])), run=run, digest=sha256)


def write(kind: Kind, entries: Mapping[str, bytes], file: IO[bytes]) -> None:
    """With no time and no trace of the machine, so that the same audit gives the same bytes."""
    for name, content in entries.items():
        _check_size(name, len(content))
    sums = checksums(entries)
    record = {
        "format": FORMAT,
        "kind": bundle_shape.TITLES[kind],
        "digest": digest_of(kind, sums),
        "sha256": sums,
        "bytes": {name: len(content) for name, content in entries.items()},
    }
    # A report needs only the digest, and so does not wait for the cryptography to load.
    from . import signing

    manifest = json.dumps(record, indent=2).encode()
    seals = {MANIFESTS[kind]: manifest, SIGNATURE: signing.sign(manifest)}
    with zipfile.ZipFile(file, "w") as zipped:
        for name, content in {**seals, **entries}.items():
            info = zipfile.ZipInfo(name)
            info.create_system = 3
            info.external_attr = 0o600 << 16
            zipped.writestr(info, content, zipfile.ZIP_DEFLATED)


@dataclass(frozen=True)
class Archive:
    """An archive's entries, as they were found.

    unreadable: entries that are damaged, or are there twice.
    added: those that the manifest does not list, which are not unpacked.
    signer: the fingerprint of the key that signed the manifest; None without a good signature.
    """

    kind: Kind
    manifest: dict[str, Any]
    entries: Mapping[str, bytes]
    unreadable: list[str]
    added: list[str]
    has_signature: bool
    signer: str | None

    @cached_property
    def checksums(self) -> dict[str, str]:
        return checksums(self.entries)

    @property
    def digest(self) -> str:
        return digest_of(self.kind, self.checksums)

    def entry(self, name: str) -> bytes:
        if name not in self.entries:
            fate = "damaged" if name in self.unreadable else "missing"
            raise InputError(f"The bundle's {quote(name)} is {fate}. Get a whole copy.")
        return self.entries[name]

    def changes(self) -> Iterator[str]:
        """Each way in which it is not as it was written."""
        listed = self.manifest["sha256"]
        for name in self.unreadable:
            yield f"{quote(name)} is damaged, or is there twice."
        for name in self.added[:MAX_NAMED]:
            yield f"{quote(name)} was added."
        for name in sorted({*listed, HTML, PDF, RESULTS} - {*self.unreadable, *self.added}):
            if name not in self.entries:
                yield f"{quote(name)} is missing."
            elif self.checksums[name] != listed[name]:
                yield f"{quote(name)} has been changed."
        if self.kind == "trajectory":
            printed = self.digest.encode() in self.entries.get(HTML, b"")
            if not printed or self.digest != self.manifest.get("digest"):
                yield "The evidence does not have the digest that the report and the manifest give."
        if self.has_signature and self.signer is None:
            yield "The signature does not match: the bundle was changed after signing."


def is_bundle(source: Source) -> bool:
    """Whether it is the evidence bundle of an audit of runs."""
    found = bundle_shape.locate(source)
    return found is not None and found.kind == "trajectory"


def open_archive(source: Source) -> Archive:
    """Raises InputError for what is no archive, or cannot be opened safely."""
    file_name = bare(source.name)
    place = bundle_shape.locate(source)
    if place is None:
        bundle_shape.refuse_cut_off(source)
        raise InputError(
            f"{file_name} is not an evidence bundle, or is cut off. If it is a zip that holds one, "
            "unpack it first. Make one with audit --bundle."
        )
    with source.raw() as raw, zipfile.ZipFile(raw) as zipped:
        listed = _listing(zipped, place.folder)
        unreadable = [name for name, copies in listed.items() if len(copies) > 1]

        def take(names: list[str], sizes: Mapping[str, object]) -> dict[str, bytes]:
            infos = {
                name: listed.pop(_composed(name))[0] for name in names if _composed(name) in listed
            }
            _check_safe(file_name, infos, sizes)
            contents = {}
            for name, info in infos.items():
                try:
                    with zipped.open(info) as entry:
                        contents[name] = entry.read(info.file_size + 1)
                except ZIP_DAMAGE:
                    unreadable.append(name)
            return contents

        seals = take([MANIFESTS[place.kind], SIGNATURE], {})
        signed = seals.get(MANIFESTS[place.kind], b"")
        manifest = _manifest(file_name, signed)
        entries = take(list(manifest["sha256"]), manifest.get("bytes", {}))
    from . import signing

    signer = signing.signer(signed, seals.get(SIGNATURE, b""))
    return Archive(
        place.kind, manifest, entries, unreadable, list(listed), SIGNATURE in seals, signer
    )


def _listing(zipped: zipfile.ZipFile, folder: str) -> dict[str, list[zipfile.ZipInfo]]:
    """The entries by their names inside the folder."""
    listed: dict[str, list[zipfile.ZipInfo]] = {}
    for info in zipped.infolist():
        path = bundle_shape.name_of(info)
        if not path.endswith("/") and not bundle_shape.is_litter(path):
            name = path.removeprefix(folder) if path.startswith(folder) else f"../{path}"
            listed.setdefault(_composed(name), []).append(info)
    return listed


def _composed(name: str) -> str:
    """macOS takes accented letters apart."""
    return unicodedata.normalize("NFC", name)


def _check_safe(
    file_name: str, infos: Mapping[str, zipfile.ZipInfo], stated: Mapping[str, object]
) -> None:
    for name, info in infos.items():
        has_password = info.flag_bits & 1
        if has_password or info.compress_type not in METHODS:
            raise InputError(
                f"{file_name} was zipped again with a password or an unusual method. Unpack it, "
                "and zip it with neither."
            )
        _check_size(name, info.file_size, stated.get(name))
    total = sum(info.file_size for info in infos.values())
    limits.check(total, MAX_BYTES, "bytes in the bundle", "It was not made by collapsescope.")


def _check_size(name: str, size: int, stated: object = None) -> None:
    limit = MAX_SMALL_ENTRY_BYTES if name in _SMALL else MAX_ENTRY_BYTES
    if size > limit:
        raise InputError(
            f"The bundle's {quote(name)} takes {size:,} bytes unpacked, and the limit is {limit:,}."
        )
    if isinstance(stated, int) and size > stated + SLACK_BYTES:
        raise InputError(
            f"The bundle's {quote(name)} takes {size:,} bytes unpacked, but its manifest says "
            f"{stated:,}. It has been changed, and was not unpacked."
        )


def _manifest(file_name: str, written: bytes) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(written)
        check_format(manifest["format"], FORMAT, file_name)
        if isinstance(manifest["sha256"], dict) and isinstance(manifest.get("bytes", {}), dict):
            return manifest
    except (KeyError, TypeError, ValueError, RecursionError):
        pass
    raise InputError(f"{file_name} has no valid manifest, so it is damaged or no evidence bundle.")
