"""How an onlooker knows that a watcher is alive: it touches a file every few seconds."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from collapsescope.app.errors import InputError

from .folder import save

BEAT_SECONDS, SILENT_SECONDS = 2, 15


def heartbeat_path(settings: Path) -> Path:
    return settings.with_suffix(".alive.json")


@contextmanager
def beating(settings: Path) -> Iterator[None]:
    """From a thread, since one look at a long run may take minutes."""
    path, stop = heartbeat_path(settings), threading.Event()

    def beat() -> None:
        # Watching goes on when the disk is full.
        with suppress(OSError, InputError):
            if not path.exists():
                save(path, {})
            os.utime(path)

    def keep_beating() -> None:
        while not stop.wait(BEAT_SECONDS):
            beat()

    beat()
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def silent_since(settings: Path) -> datetime | None:
    """None while a watcher is at work, or if none has been."""
    try:
        last = heartbeat_path(settings).stat().st_mtime
    except OSError:
        return None
    return datetime.fromtimestamp(last, UTC) if time.time() - last > SILENT_SECONDS else None
