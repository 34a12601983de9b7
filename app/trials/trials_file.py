"""The trials file, and beside it a folder with what each trial printed and wrote."""

import csv
import io
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.counting.series import SEQUENTIAL
from collapsescope.app.read.guessing.names import FORMAT_VERSION
from collapsescope.app.read.source import Source

from .output import Row

FORMAT = {FORMAT_VERSION[0]: "1"}
_SEEDS_A_FILE = 10_000


class TrialsFile:
    """Saving replaces the file in one step, so that a kill never leaves half a trial in it."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.folder = path, path.with_name(f"{path.stem}-logs")
        self._encoding, self._saving = encoding or "utf-8", threading.Lock()
        self._content = b""

    @contextmanager
    def opened(self) -> Iterator[None]:
        try:
            self._load()
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            lock = files.exclusive(
                self.folder / ".lock",
                f"Trials are already being run for {quote(self.path, 200)}. Wait for them, or "
                "choose another --out.",
            )
        except OSError as error:
            raise InputError(
                f"Cannot write {quote(self.path, 200)}: {error.strerror}. Choose another --out."
            ) from None
        with lock:
            self._load()
            yield

    def _load(self) -> None:
        self._content = self.path.read_bytes() if self.path.exists() else b""
        try:
            ours = all(
                row["trial"].startswith(SEQUENTIAL)
                and row["branch_step"]
                and FORMAT.items() <= row.items()
                and None not in row
                for row in self.rows()
            )
        except (KeyError, AttributeError, UnicodeError, csv.Error):
            ours = False
        if not ours or (self._content.strip() and not self._seeds()):
            raise InputError(
                f"{quote(self.path, 200)} holds something other than the runner's own trials. "
                "Choose another --out; to count earlier trials too, pass them as --trials."
            )

    def rows(self) -> "csv.DictReader[str]":
        csv.field_size_limit(2**31 - 1)
        text = self._content.decode(self._encoding).removeprefix("\ufeff")
        return csv.DictReader(io.StringIO(text, newline=""))

    def _seeds(self) -> set[int]:
        names = {row["trial"].removeprefix(SEQUENTIAL) for row in self.rows()}
        return {int(name) for name in names if name.isdecimal()}

    def first_free_seed(self) -> int:
        """Also a trial that crashed or was cut off has used its seed.

        Each file name starts from a seed of its own, so that batches differ and can be joined.
        """
        logged = (log.stem for log in self.folder.glob("*.log"))
        used = self._seeds() | {int(name) for name in logged if name.isdecimal()}
        start = (zlib.crc32(bytes(Path(self.path.name))) % 9_999 + 1) * _SEEDS_A_FILE
        return max(used, default=start) + 1

    @property
    def sources(self) -> tuple[Source, ...]:
        return (Source(self.path.name, self._content),) if self._content else ()

    def save(self, seed: int, place: Row, rows: Iterable[Row]) -> None:
        new = [{**row, "trial": f"{SEQUENTIAL}{seed}", **place, **FORMAT} for row in rows]
        with self._saving:
            every = [*self.rows(), *new]
            text = io.StringIO(newline="")
            writer = csv.DictWriter(text, list({name: 0 for row in every for name in row}))
            writer.writeheader()
            writer.writerows(every)
            content = text.getvalue().encode(self._encoding, "backslashreplace")
            files.write(self.path, content)
            self._content = content
