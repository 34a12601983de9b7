"""Telling an evidence bundle from other zips, also where it was cut off or zipped again."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import PurePosixPath

from collapsescope.app.errors import InputError, printable

from .source import Source

MANIFEST, AGENT_MANIFEST = "manifest.json", "agent-audit.json"
KIND = "collapsescope evidence bundle"
ZIP_DAMAGE = zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError
# Other methods cannot be unpacked a little at a time, so their stated size would be no bound.
METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED

_BESIDE = ("results.json", "report.pdf", "report.html")
_UTF_8_FLAG = 0x800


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


def folder_in(source: Source) -> str | None:
    """Where a zip has a bundle: "" for its top, else a folder with its slash. None if nowhere."""
    with suppress(*ZIP_DAMAGE), source.raw() as raw, zipfile.ZipFile(raw) as archive:
        named = {name_of(each): each for each in archive.infolist()}
        for name in sorted(
            (each for each in named if f"/{each}".endswith(f"/{MANIFEST}")), key=len
        ):
            folder = name.removesuffix(MANIFEST)
            if all(folder + each in named for each in _BESIDE):
                return folder
            if named[name].compress_type in METHODS:
                with archive.open(named[name]) as manifest:
                    if KIND.encode() in manifest.read(4096):
                        return folder
    return None


def agent_folder_in(source: Source) -> str | None:
    """The same, for an audit of agents as the register keeps it."""
    with suppress(*ZIP_DAMAGE), source.raw() as raw, zipfile.ZipFile(raw) as archive:
        for name in map(name_of, archive.infolist()):
            folder = name.removesuffix(AGENT_MANIFEST)
            if name != folder and folder[-1:] in "/" and not (folder and is_bundle(source)):
                return folder
    return None


def refuse_cut_off(source: Source) -> None:
    """For a file with no `folder_in`. A zip lists its entries last; a bundle's first is known."""
    with source.raw() as raw:
        head = raw.read(30 + len(AGENT_MANIFEST))
    first = MANIFEST.encode(), AGENT_MANIFEST.encode()
    if head.startswith(b"PK\x03\x04") and head[30:].startswith(first):
        with suppress(*ZIP_DAMAGE), source.raw() as raw, zipfile.ZipFile(raw) as archive:
            # What is left may end in an inner zip, whose list would pass for the bundle's.
            if MANIFEST in archive.namelist():
                return
        raise InputError(
            f"{printable(source.name)} begins as an evidence bundle, but is cut off. Download or "
            "copy it again."
        )


def refuse_bundle(source: Source) -> None:
    """For a zip that was given as data."""
    if folder_in(source) is not None:
        raise InputError(
            f"{printable(source.name)} is an evidence bundle. Check it with collapsescope verify, "
            "or open it alone on the dashboard."
        )
    if agent_folder_in(source) is not None:
        raise InputError(
            f"{printable(source.name)} is a saved audit of agents, and holds no transcripts. Check "
            "it with collapsescope verify, or unpack it to read its report."
        )
    refuse_cut_off(source)


def is_bundle(source: Source) -> bool:
    return folder_in(source) is not None
