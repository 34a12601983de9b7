"""`collapsescope.verify`."""

import hashlib
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import cast

from collapsescope.app.document import Verification
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.discovery.bundle_shape import ZIP_DAMAGE
from collapsescope.app.read.discovery.files import is_tar, list_sources
from collapsescope.app.read.source import Source
from collapsescope.app.store import verify as verifying
from collapsescope.app.store.archive import open_archive
from collapsescope.app.store.signing import as_fingerprint

from .arguments import PathLike, naming_arguments, path_of

__all__ = ["Verification", "verify"]


@naming_arguments()
def verify(
    bundle: PathLike,
    *,
    signed_by: str | Sequence[str] | None = None,
    digest: str | None = None,
    original: PathLike | Sequence[PathLike] | None = None,
) -> Verification:
    """Check an evidence bundle's checksums and signature, and recompute its results.

    One that an earlier method made passes if today's gives the same verdict, course and action,
    or if your key, your register, `signed_by` or `digest` vouches for it.

    signed_by: a key's fingerprint, or several. The bundle must be signed with one of them.
    digest: the digest that it must have, as its report prints it.
    original: the files or folders that were audited. They must be the ones that it records.

    Raises InputError for a file that is no bundle.
    """
    path = path_of(bundle, "The bundle")
    if path.is_dir():
        raise InputError(
            f"{quote(path, 200)} is a folder. If it is a bundle that was unpacked, zip it again: "
            "any zip tool will do."
        )
    originals = [path_of(given, "--original") for given in _listed(original)]
    expected = verifying.Expected(
        signed_by=[as_fingerprint(typed) for typed in _listed(signed_by)],
        digest=None if digest is None else _as_digest(digest),
        originals={str(given): _checksums(given) for given in originals},
    )
    return verifying.verify(open_archive(Source.from_path(path)), expected)


def _listed(given: object) -> list[object]:
    """An empty list, as from a setting that is missing, must be refused and not pass unchecked."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple | set) and given else [given]


def _as_digest(typed: object) -> str:
    digits = "".join(str(typed).split()).lower()
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise InputError(
            "--digest takes a whole digest, 64 hexadecimal digits as a report's last page prints "
            f"them, not {quote(typed, 80)}."
        )
    return digits


def _checksums(path: Path) -> set[str]:
    """Of a file, or of each file in a folder or an archive, since logs are found inside those."""
    if path.is_dir():
        return {sha256 for file in path.rglob("*") if file.is_file() for sha256 in _checksums(file)}
    source = Source.from_path(path)
    found = {source.sha256}
    if is_tar(source):
        return found | {member.sha256 for member in list_sources([source]).found}
    with suppress(*ZIP_DAMAGE), source.raw() as raw, zipfile.ZipFile(raw) as zipped:
        for info in zipped.infolist():
            with zipped.open(info) as entry:
                found.add(hashlib.file_digest(cast(BufferedReader, entry), "sha256").hexdigest())
    return found
