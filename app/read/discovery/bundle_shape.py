"""Telling an evidence bundle from other zips, also where it was cut off or zipped again."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from collapsescope.app.errors import InputError, bare
from collapsescope.app.read.source import Source

Kind = Literal["trajectory", "agent"]
MANIFESTS: dict[Kind, str] = {"trajectory": "manifest.json", "agent": "agent-audit.json"}
TITLES: dict[Kind, str] = {
    "trajectory": "collapsescope evidence bundle",
    "agent": "collapsescope agent audit",
}
ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError
# Other methods cannot be unpacked a little at a time, so their stated size would be no bound.
METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED

_BESIDE = ("results.json", "report.pdf", "report.html")
_UTF_8_FLAG = 0x800
# Where a zip's first entry has its name.
_NAME_AT = 30


def name_of(entry: zipfile.ZipInfo) -> str:
    """Some zip tools write backslashes, and some write UTF-8 without saying so."""
    name = entry.filename.replace("\\", "/").removeprefix("./")
    if not entry.flag_bits & _UTF_8_FLAG:
        with suppress(UnicodeError):
            return name.encode("cp437").decode()
    return name


def is_litter(name: str) -> bool:
    """What a file manager leaves in a folder, or adds to a zip of it."""
    last = PurePosixPath(name).name
    return last.startswith("._") or last in (".DS_Store", "Thumbs.db", "desktop.ini")


class BundlePlace(NamedTuple):
    """`folder` is "" for the top of a zip, else a folder with its slash."""

    kind: Kind
    folder: str


def locate(source: Source) -> BundlePlace | None:
    """Where a zip has an archive of ours, and of which kind. The outermost one counts."""
    with suppress(*ZIP_DAMAGE), source.raw() as raw, zipfile.ZipFile(raw) as archive:
        entries = {name_of(entry): entry for entry in archive.infolist()}
        for name in sorted(entries, key=lambda name: name.count("/")):
            last = PurePosixPath(name).name
            folder = name.removesuffix(last)
            if last == MANIFESTS["agent"]:
                return BundlePlace("agent", folder)
            if last != MANIFESTS["trajectory"]:
                continue
            # Logs may have a manifest.json of their own.
            if all(folder + other in entries for other in _BESIDE):
                return BundlePlace("trajectory", folder)
            if entries[name].compress_type in METHODS:
                with archive.open(entries[name]) as manifest:
                    if TITLES["trajectory"].encode() in manifest.read(4096):
                        return BundlePlace("trajectory", folder)
    return None


def refuse_cut_off(source: Source) -> None:
    """For a zip that cannot be listed. It lists its entries last, but a bundle's first is known."""
    first = tuple(name.encode() for name in MANIFESTS.values())
    with source.raw() as raw:
        head = raw.read(_NAME_AT + max(map(len, first)))
    if head.startswith(b"PK\x03\x04") and head[_NAME_AT:].startswith(first):
        with suppress(*ZIP_DAMAGE), source.raw() as raw, zipfile.ZipFile(raw) as archive:
            # What is left may end in an inner zip, whose list would pass for the bundle's.
            if MANIFESTS["trajectory"] in archive.namelist():
                return
        raise InputError(
            f"{bare(source.name)} begins as an evidence bundle, but is cut off. Download or "
            "copy it again."
        )


def refuse_bundle(source: Source) -> None:
    """For a zip that was given as data."""
    place = locate(source)
    if place is None:
        refuse_cut_off(source)
    elif place.kind == "agent":
        raise InputError(
            f"{bare(source.name)} is a saved audit of agents, and holds no transcripts. Check "
            "it with collapsescope verify, or unpack it to read its report."
        )
    else:
        raise InputError(
            f"{bare(source.name)} is an evidence bundle. Check it with collapsescope verify, "
            "or open it alone on the dashboard."
        )
