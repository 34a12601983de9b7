"""A user's file, on disk or in memory, that can be read more than once."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from collapsescope.app.errors import InputError, bare, quote

from . import limits

Progress = Callable[[float, str], None]

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def no_progress(fraction: float, doing: str) -> None:
    """The progress callback for callers that show none."""


class _Prefix(io.RawIOBase):
    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(max(min(len(buffer), self._size - self._file.tell()), 0))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()


@dataclass(frozen=True)
class Source:
    """A file, or the files that make one log.

    name: for a file found in a folder or an archive, its path from there, with forward slashes.
    upto: only the first so many bytes count, of a file that is still being written.
    parts: a log's files, in order. Such a source has no content of its own.
    kind: the reader of those parts, such as "tensorboard".
    run: what to call its run, where the log itself does not say.
    digest: the SHA-256 of a file that is known by that alone, as a bundle keeps its originals.
    configs: the files beside a log that hold its run's settings. No bundle has them.
    tried: the terms on which it was read when a folder was looked through, its tally and its
        dataset. The next reading takes them, so that a folder's logs are not read twice.
    """

    name: str
    content: Path | bytes = field(default=b"", repr=False)
    upto: int | None = None
    parts: tuple["Source", ...] = ()
    kind: str = ""
    run: str = ""
    digest: str = ""
    configs: tuple["Source", ...] = ()
    # A draft is validated through these annotations, which must resolve at run time.
    tried: list[tuple[object, Any, Any]] = field(
        default_factory=list, compare=False, repr=False, metadata={"transient": True}
    )

    @classmethod
    def from_path(cls, path: Path) -> "Source":
        try:
            if path.is_dir():
                raise InputError(f"{quote(path, 200)} is a folder. Name a file inside it.")
            with path.open("rb") as file:
                # A pipe can be read only once. A log may grow between reading it and hashing it.
                if not file.seekable():
                    return cls(path.name, file.read())
                return cls(path.name, path, path.stat().st_size)
        except OSError as error:
            raise InputError(
                f"Cannot open {quote(path, 200)}: {error.strerror}. Check the path."
            ) from None

    @property
    def size(self) -> int:
        if self.parts:
            return sum(part.size for part in self.parts)
        if isinstance(self.content, bytes):
            return len(self.content)
        return self.content.stat().st_size if self.upto is None else self.upto

    @property
    def leaves(self) -> tuple["Source", ...]:
        """The files themselves."""
        return self.parts or (self,)

    @cached_property
    def sha256(self) -> str:
        if self.digest:
            return self.digest
        if self.parts:
            return hashlib.sha256("".join(part.sha256 for part in self.parts).encode()).hexdigest()
        with self.raw() as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()

    def without_content(self) -> "Source":
        parts = tuple(part.without_content() for part in self.parts)
        return Source(self.name, parts=parts, run=self.run, digest=self.sha256)

    @property
    def stem(self) -> str:
        return self.run or Path(self.name.removesuffix(".gz").removesuffix(".zst")).stem

    def raw(self) -> IO[bytes]:
        if isinstance(self.content, Path):
            file = self.content.open("rb")
            return file if self.upto is None else io.BufferedReader(_Prefix(file, self.upto))
        return io.BytesIO(self.content)

    @contextmanager
    def unpacked(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """The content, with gzip or zstd undone, and a function for the share that is read."""
        size = max(self.size, 1)
        with self.raw() as raw:
            magic = raw.read(4)
            raw.seek(0)
            damage: tuple[type[Exception], ...] = (gzip.BadGzipFile, EOFError, zlib.error)
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if magic.startswith(GZIP) else raw
            if magic == ZSTD:
                from pyarrow import CompressedInputStream

                stream, damage = CompressedInputStream(raw, "zstd"), (OSError,)
            try:
                yield stream, lambda: min(raw.tell() / size, 1)
            except damage:
                raise InputError(
                    f"The {'zstd' if magic == ZSTD else 'gzip'} data is damaged or cut off. "
                    "Compress or download the file again."
                ) from None

    def head(self, size: int) -> bytes:
        """The first bytes, with gzip or zstd undone."""
        start = self._start(size)
        if not start.startswith((GZIP, ZSTD)):
            return start
        with self.unpacked() as (stream, _):
            return stream.read(size)

    def _start(self, size: int) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[:size]
        with self.content.open("rb") as file:
            return file.read(min(size, self.size))

    def seekable(self) -> IO[bytes]:
        """The content for a reader that jumps about in it, so held in memory if it is packed."""
        if not self._start(4).startswith((GZIP, ZSTD)):
            return self.raw()
        content = self.head(limits.LOADED_BYTES + 1)
        advice = "Unpack the file first."
        limits.check(len(content), limits.LOADED_BYTES, "bytes once unpacked", advice)
        return io.BytesIO(content)


@contextmanager
def naming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{bare(source.name)}: {error}") from None
    except OSError as error:
        raise InputError(f"{bare(source.name)}: reading failed ({error}). Try again.") from None
