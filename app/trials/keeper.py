"""Runs one command, and ends all that it started once it exits or standard input closes.

It is a process of its own, so that this happens even if the runner is killed outright.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

# In seconds: how long a process has to end itself, and how often to look for new ones.
GRACE, PERIOD = 3, 0.5
PR_SET_CHILD_SUBREAPER = 36


def keep(words: list[str]) -> int:
    stop = threading.Event()
    if sys.platform == "linux":
        # A daemon whose parent has exited then becomes our child, and can still be found.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A Python script that is ended would else lose what it last printed.
    os.environ.setdefault("PYTHONUNBUFFERED", "1")
    try:
        command = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"Cannot start {words[0]}: {error.strerror}.")
        return 127
    signal.signal(signal.SIGTERM, lambda *_: stop.set())

    def stop_after(wait: Callable[[], object]) -> None:
        wait()
        stop.set()

    for wait in (command.wait, lambda: os.read(0, 1)):
        threading.Thread(target=stop_after, args=[wait], daemon=True).start()
    # Launchers put their workers in sessions of their own, and may exit before them.
    family: set[psutil.Process] = set()
    while True:
        stopped = stop.wait(PERIOD)
        family = {process for process in family if process.is_running()}
        family.update(psutil.Process().children(recursive=True))
        if stopped:
            break
    _signal(command.pid, family, signal.SIGTERM)
    deadline = time.monotonic() + GRACE
    while any(map(_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.02)
    _signal(command.pid, family, getattr(signal, "SIGKILL", signal.SIGTERM))
    status = command.wait()
    return status if status >= 0 else 128 - status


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
    sys.exit(keep(sys.argv[1:]))
