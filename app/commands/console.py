"""Results go to standard output; notes and progress do not."""

import os
import sys
import time

from collapsescope.app.errors import printable


def emit(text: str) -> None:
    """A reader that stops early, as `head` does, must not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class ProgressLines:
    """A line on standard error every two seconds, so short jobs print none."""

    def __init__(self) -> None:
        self._shown = time.monotonic()

    def __call__(self, fraction: float, doing: str) -> None:
        if time.monotonic() - self._shown > 2:
            self._shown = time.monotonic()
            tell(f"{fraction:4.0%} {doing}")
