"""Where the user's own records are kept, and writing a file whole or not at all."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from platformdirs import user_data_path

from collapsescope.app.errors import InputError, quote


class NoRoom(InputError):
    """A write failed that may succeed once something has been deleted."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write at `path` into a message."""
    try:
        yield
    except OSError as error:
        failed = f"Cannot write {quote(path, 200)}: {error.strerror}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise NoRoom(f"{failed} Make room on its disk.") from None
        raise InputError(f"{failed} Check that its folder exists and can be written to.") from None


@contextmanager
def whole(path: Path) -> Iterator[IO[bytes]]:
    """What was at `path` stays there until the new content is complete and on disk.

    The file is its owner's alone from the start, since it may hold their data.
    """
    with writing(path), staged(path) as partial:
        with filling(partial) as file:
            yield file
        publish(partial, path)


def write(path: Path, content: bytes) -> None:
    with whole(path) as file:
        file.write(content)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A name beside `path`, to fill and then publish. Whatever is left under it is deleted."""
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def filling(partial: Path) -> Iterator[IO[bytes]]:
    with open(partial, "xb", opener=_private) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def publish(partial: Path, path: Path) -> None:
    partial.replace(path)
    # So that the new name outlasts a power cut. Windows and some shares cannot sync a folder.
    with suppress(OSError):
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """A hard link takes no time, and no space until the original is deleted. Buckets have none."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def exclusive(lock: Path, refusal: str) -> AbstractContextManager[object]:
    """Takes the lock at once, or raises the `refusal`. The system frees it if its holder dies."""
    from filelock import FileLock, Timeout

    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(refusal) from None


def create_private(path: Path) -> None:
    """For a file that another library writes, such as a database, and would leave open to all."""
    # Opening a file that exists, and closing it, would drop this process's locks on it.
    with suppress(FileExistsError):
        os.close(_private(str(path), os.O_CREAT | os.O_EXCL | os.O_WRONLY))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def remove_partials(folder: Path, pattern: str) -> None:
    """Delete what killed programs left of such files. Nobody may be writing one."""
    for partial in folder.glob(f".{pattern}.*.partial"):
        with suppress(OSError):
            partial.unlink()


HOME_VARIABLE = "COLLAPSESCOPE_HOME"


def home() -> Path:
    """It may not exist yet. Whoever writes there first makes it, for its user alone."""
    chosen = os.environ.get(HOME_VARIABLE)
    folder = Path(chosen) if chosen else user_data_path("collapsescope", appauthor=False)
    return folder.expanduser().absolute()
