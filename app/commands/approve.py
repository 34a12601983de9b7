"""`collapsescope approve`."""

import argparse
import getpass
from contextlib import suppress
from pathlib import Path

from collapsescope.app.errors import InputError, counted, listing, printable, quote
from collapsescope.app.watch.folder import Folder, Record, short_id

from .console import emit


def run(args: argparse.Namespace) -> int:
    folder, by = Folder(Path.cwd()), args.by.strip()
    pauses = folder.pauses
    chosen = [_named(start, pauses) for start in dict.fromkeys(args.pause)]
    if not pauses:
        emit("Nothing is paused in this folder.")
        return 0
    if args.list:
        for pause in chosen or pauses:
            _say(f"Pause {short_id(pause)}", *folder.describe(pause))
        return 0
    with suppress(OSError, KeyError):
        by = by or getpass.getuser()
    if not by:
        raise InputError("Say who approves, with --by NAME.")
    for pause in chosen or pauses[:1]:
        if not folder.approve(by, pause["id"]):
            raise InputError(f"Pause {short_id(pause)} has just been approved by someone else.")
        _say(*folder.describe(pause), f"Approved by {by}. The pause is cleared.")
    if left := folder.pauses:
        _say(
            f"Still paused: {counted(len(left), 'other pause')} to approve.",
            *(
                f"  {short_id(pause)}  {pause.get('session_id')}: {pause.get('collapse_type')}"
                for pause in left
            ),
        )
    return 0


def _named(start: str, pauses: list[Record]) -> Record:
    found = [pause for pause in pauses if str(pause["id"]).startswith(start)]
    if len(found) == 1:
        return found[0]
    waiting = f"Waiting: {listing(map(short_id, pauses))}." if pauses else "Nothing is paused."
    raise InputError(f"{quote(start)} does not name one pause that waits here. {waiting}")


def _say(*lines: str) -> None:
    emit("\n".join(map(printable, lines)))
