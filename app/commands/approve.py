"""`collapsescope approve`."""

import argparse
import getpass
from contextlib import suppress
from pathlib import Path

from collapsescope.app.errors import InputError, printable
from collapsescope.app.watch.folder import Folder

from .console import emit


def run(args: argparse.Namespace) -> int:
    folder, by = Folder(Path.cwd()), (args.by or "").strip()
    if folder.pause_entry is None:
        emit("Nothing is paused in this folder.")
        return 0
    with suppress(OSError, KeyError):
        by = by or getpass.getuser()
    if not by:
        raise InputError("Say who approves, with --by NAME.")
    lines = [*folder.describe(folder.approve(by) or {}), f"Approved by {by}. The pause is cleared."]
    emit("\n".join(map(printable, lines)))
    return 0
