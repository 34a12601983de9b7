"""The files behind what the user named: a folder's, a pattern's or an archive's."""

import glob
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from collapsescope.app.errors import InputError, bare, quote
from collapsescope.app.read import limits
from collapsescope.app.read.source import Source, naming

from .bundle_shape import refuse_bundle

# Weights, code, pictures and archives: a run folder's bulk, which is never opened.
_NEVER_LOGS = re.compile(
    r"\.(bin|ckpt|distcp|gguf|h5|model|npy|npz|onnx|pkl|pt|pth|safetensors"
    r"|py|pyc|sh|ipynb|md|html|pdf|png|jpg|gif|svg|mp4|toml|jinja|lock|zip|tar|tgz)"
)
# The last two hold what `supervise` and our callback set aside at a rollback.
_NOT_ENTERED = re.compile(
    r"__MACOSX|__pycache__|node_modules|site-packages|_supervised|earlier_\d+"
)
_NOT_ARCHIVES = frozenset({"[Content_Types].xml", "mimetype"})
_UNPACK = "Unpack it first."
_NARROW = "Name a folder further in, or the logs themselves."


@dataclass(frozen=True)
class Listing:
    """`given` is what the user named, from the folder that holds it all.

    `named` are files among that, and `found` those inside the rest.
    """

    given: tuple[str, ...]
    named: tuple[Source, ...]
    found: tuple[Source, ...]


def list_paths(paths: Sequence[Path]) -> Listing:
    every = [match for path in paths for match in _matches(path)]
    whole = [Path(os.path.abspath(path)) for path in every]  # noqa: PTH100 - links keep their names
    try:
        home = Path(os.path.commonpath([path.parent for path in whole]))
    except ValueError:  # They lie on several drives.
        home = None
    given = [path.relative_to(home).as_posix() if home else path.name for path in whole]
    named, found = list[Source](), list[Source]()
    for path, name in zip(every, given, strict=True):
        if path.is_dir():
            found += _walk(path, name)
        else:
            named.append(replace(Source.from_path(path), name=name))
    inner = list_sources(named)
    return Listing(tuple(given), inner.named, (*found, *inner.found))


def list_sources(sources: Sequence[Source]) -> Listing:
    named, found = [], list[Source]()
    for source in sources:
        members = _untarred(source) if is_tar(source) else _unzipped(source)
        if members is None:
            named.append(source)
        else:
            found += members
    return Listing(tuple(source.name for source in sources), tuple(named), tuple(found))


def could_be_log(name: str) -> bool:
    path = PurePosixPath(name)
    hidden = any(part.startswith(".") or _NOT_ENTERED.fullmatch(part) for part in path.parts)
    return not hidden and not _NEVER_LOGS.fullmatch(path.suffix.lower())


def _matches(path: Path) -> list[Path]:
    """Windows' shells leave patterns to the program, and so does a quoted one."""
    if not glob.has_magic(str(path)) or path.exists():
        return [path]
    if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        return [Path(match) for match in matches]
    raise InputError(f"Nothing matches {quote(path, 200)}. Check the pattern.")


def _walk(folder: Path, name: str) -> Iterator[Source]:
    """Links are followed last, and to nothing that has been seen, such as W&B's `latest-run`."""
    waiting, seen = [(folder, PurePosixPath(name))], set[tuple[int, int]]()
    while waiting:
        path, shown = waiting.pop()
        # A file may vanish while a trainer rotates its checkpoints.
        with suppress(FileNotFoundError):
            try:
                status = path.stat()
                identity = status.st_dev, status.st_ino
                if identity in seen and status.st_ino:
                    continue
                seen.add(identity)
                limits.check(len(seen), limits.FILES, f"files in {quote(folder, 200)}", _NARROW)
                if path.is_file():
                    yield Source(str(shown), path, status.st_size)
                for inner in sorted(path.iterdir(), reverse=True) if path.is_dir() else ():
                    if could_be_log(inner.name) or (inner.is_dir() and could_be_log(inner.stem)):
                        waiting.insert(
                            0 if inner.is_symlink() else len(waiting), (inner, shown / inner.name)
                        )
            except PermissionError as error:
                raise InputError(
                    f"Cannot open {quote(path, 200)}: {error.strerror}. {_NARROW}"
                ) from None


def is_tar(source: Source) -> bool:
    try:
        return source.head(262)[257:] == b"ustar"
    except InputError:  # Whoever reads the file says what is wrong with it.
        return False


def _untarred(source: Source) -> list[Source]:
    """Nothing is written to disk, and no link is followed. Of two namesakes the later wins."""
    members, size = {}, 0
    try:
        with (
            naming(source),
            source.unpacked() as (stream, _),
            tarfile.open(fileobj=stream, mode="r|") as archive,
        ):
            for number, member in enumerate(archive, 1):
                limits.check(number, limits.FILES, "files in the archive", _NARROW)
                end = member.offset_data + member.size
                limits.check(end, limits.STREAMED_BYTES, "bytes once unpacked", _UNPACK)
                name = PurePosixPath(member.name.lstrip("/")).as_posix()
                content = archive.extractfile(member) if member.isfile() else None
                if content and could_be_log(name):
                    size += member.size
                    limits.check(size, limits.LOADED_BYTES, "bytes of logs in the archive", _UNPACK)
                    members[name] = Source(f"{source.name}/{name}", content.read())
    except tarfile.TarError:
        raise InputError(
            f"{bare(source.name)} is an archive that is cut off or damaged. Make it again, or "
            "unpack it and name the folder."
        ) from None
    return list(members.values())


def _unzipped(source: Source) -> list[Source] | None:
    """None for what is no zip of files, such as a workbook."""
    with source.raw() as raw:
        if raw.read(4) != b"PK\x03\x04":
            return None
        refuse_bundle(source)
        try:
            with zipfile.ZipFile(raw) as archive:
                if set(archive.namelist()) & _NOT_ARCHIVES:
                    return None
                wanted = [
                    member
                    for member in archive.infolist()
                    if not member.is_dir() and could_be_log(member.filename)
                ]
                limits.check(len(wanted), limits.FILES, "files in the zip", _NARROW)
                size = sum(member.file_size for member in wanted)
                limits.check(size, limits.LOADED_BYTES, "bytes of logs in the zip", _UNPACK)
                return [
                    Source(f"{source.name}/{member.filename}", archive.read(member))
                    for member in wanted
                ]
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError):
            if not source.name.lower().endswith(".zip"):
                return None
            raise InputError(
                f"{bare(source.name)} is a zip that is cut off, damaged or locked. Make it "
                "again, or unpack it and name the folder."
            ) from None
