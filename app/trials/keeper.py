"""Runs one command, and ends all that it started once it exits or the keeper is told to stop.

It is a process of its own, so that it outlasts a parent that is killed outright. A trial then ends,
as its standard input closes. A supervised trainer goes on, and is recorded in a folder.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

# In seconds: how long a process has to end itself, and how often to look for new ones.
GRACE, PERIOD = 3, 0.5
PR_SET_CHILD_SUBREAPER = 36
RECORD, LOCK = "process.json", "lock"


def command(words: list[str], folder: Path | None = None) -> list[str]:
    return [sys.executable, "-P", __file__, str(folder or ""), *words]


def keep_recorded(words: list[str], folder: Path) -> int:
    """The lock is held for as long as the command runs. One that was stopped gets no status."""
    from filelock import FileLock

    stop, record = threading.Event(), dict[str, object](format=1)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    def note(name: str, value: object) -> None:
        record[name] = value
        partial = folder / f".{RECORD}.partial"
        partial.write_text(json.dumps(record))
        partial.replace(folder / RECORD)

    def note_process(name: str, pid: int) -> None:
        note(name, [pid, psutil.Process(pid).create_time()])

    with FileLock(folder / LOCK):
        if not (folder / RECORD).exists():
            note_process("keeper", os.getpid())
            status = keep(words, stop, lambda pid: note_process("trainer", pid))
            if not stop.is_set():
                note("status", status)
    return 0


def keep_attached(words: list[str]) -> int:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    def stop_when_input_closes() -> None:
        os.read(0, 1)
        stop.set()

    threading.Thread(target=stop_when_input_closes, daemon=True).start()
    return keep(words, stop, lambda pid: None)


def keep(words: list[str], stop: threading.Event, started: Callable[[int], None]) -> int:
    if sys.platform == "linux":
        # A daemon whose parent has exited then becomes our child, and can still be found.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A Python script that is ended would else lose what it last printed.
    os.environ.setdefault("PYTHONUNBUFFERED", "1")
    try:
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot start {words[0]}: {error.strerror}.")
        return 127
    started(child.pid)
    # Launchers put their workers in sessions of their own, and may exit before them.
    family: set[psutil.Process] = set()
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(PERIOD)
        family = {process for process in family if process.is_running()}
        family.update(psutil.Process().children(recursive=True))
        if stop.is_set() or child.returncode is not None:
            break
    end(child.pid, family)
    status = child.wait()
    return status if status >= 0 else 128 - status


def end(group: int, family: set[psutil.Process]) -> None:
    for number in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        _signal(group, family, number)
        deadline = time.monotonic() + GRACE
        while any(map(_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.02)


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


def _signal(group: int, family: set[psutil.Process], number: int) -> None:
    for process in family:
        with suppress(psutil.Error):
            process.send_signal(number)
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(group, number)


if __name__ == "__main__":
    place, *given = sys.argv[1:]
    sys.exit(keep_recorded(given, Path(place)) if place else keep_attached(given))
