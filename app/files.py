"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from collapsescope.app.errors import InputError, quote


@contextmanager
def whole(path: Path) -> Iterator[IO[bytes]]:
    """What was at `path` stays there until the new content is complete and on disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {quote(path, 200)}: {error.strerror}. Check that its folder exists, "
            "can be written to, and has room."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()
