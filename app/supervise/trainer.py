"""One attempt's trainer. It runs under a keeper, and so outlives a supervisor that is killed."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from collapsescope.app.errors import InputError, quote
from collapsescope.app.trials import keeper
from collapsescope.app.watch.folder import Record, load

POLL_SECONDS = 0.1
# A process is the recorded one if it began this near the recorded time. Its id may be another's.
SAME_START_SECONDS = 2


class TrainerProcess:
    """All that is known of it is in its `folder`, so any supervisor can take it over."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.output = folder, folder / "output.log"
        self._keeper: subprocess.Popen[bytes] | None = None

    @property
    def _record(self) -> Record:
        return load(self.folder / keeper.RECORD) or {}

    @property
    def has_started(self) -> bool:
        return bool(self._record)

    @property
    def status(self) -> int | None:
        """Its exit status, once it has ended by itself."""
        return self._record.get("status")

    @property
    def is_running(self) -> bool:
        """The system frees a lock however its holder ends, even in a power cut."""
        try:
            with FileLock(self.folder / keeper.LOCK).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def start(self, words: list[str]) -> None:
        """Of two keepers for one folder, the second starts nothing."""
        with self.output.open("ab") as output:
            self._keeper = subprocess.Popen(
                keeper.command(words, self.folder),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._await_keeper()
        if not self.has_started:
            raise InputError(f"The trainer could not be started: see {quote(self.output, 200)}.")

    def _await_keeper(self) -> None:
        while self._keeper and self._keeper.poll() is None and not self.has_started:
            time.sleep(POLL_SECONDS)

    def end(self) -> None:
        """Returns when the trainer, and all that it started, are gone."""
        self._await_keeper()
        if process := self._process("keeper"):
            with suppress(psutil.Error):
                process.terminate()
        while self.is_running:
            time.sleep(POLL_SECONDS)
        if self._keeper:
            self._keeper.wait()
        # Its keeper was killed outright.
        if orphan := self._process("trainer"):
            with suppress(psutil.Error):
                keeper.end(orphan.pid, {orphan, *orphan.children(recursive=True)})

    def _process(self, role: str) -> psutil.Process | None:
        with suppress(psutil.Error, KeyError):
            pid, began = self._record[role]
            process = psutil.Process(pid)
            return process if abs(process.create_time() - began) < SAME_START_SECONDS else None
        return None
