"""Results go to standard output; notes and progress do not."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from collapsescope.app.errors import InputError, printable


def emit(text: str) -> None:
    """A reader that stops early, as `head` does, must not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        _discard(sys.stdout)
    except OSError as error:
        _discard(sys.stdout)
        raise InputError(
            f"Cannot write the results to standard output: {error.strerror}."
        ) from None


def tell(text: str) -> None:
    """Notes that cannot be written are dropped, and never go to standard output."""
    if sys.stderr is not None:
        try:
            print(printable(text), file=sys.stderr, flush=True)
        except OSError:
            _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Or Python would try its buffer again on leaving, and exit with 120."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def stoppable(parting: str) -> Iterator[None]:
    """A scheduler ends a job with SIGTERM, which then ends the work as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        tell(parting)
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


class ProgressLines:
    """A line on standard error every two seconds, so short jobs print none."""

    def __init__(self) -> None:
        self._shown = time.monotonic()

    def __call__(self, fraction: float, doing: str) -> None:
        if time.monotonic() - self._shown > 2:
            self._shown = time.monotonic()
            tell(f"{fraction:4.0%} {doing}")
