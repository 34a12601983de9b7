"""The transcripts behind what the user named: a file's own, or all that a folder holds."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from collapsescope.app.errors import InputError, counted, printable, quote
from collapsescope.app.read import limits
from collapsescope.app.read.discovery.files import could_be_log
from collapsescope.app.read.source import Source
from collapsescope.core.agent.transcript import Transcript

from .documents import check_size
from .read import EXAMPLE, read_transcripts

Found = list[tuple[Source, list[Transcript]]]

# OpenHands saves a run as a folder with one file for each event.
_EVENT_FILE = re.compile(r"(?:event-)?(\d+)(?:-[\w-]+)?\.json")
_NAMED_STRAYS = 20


def read_paths(paths: Sequence[Path]) -> Found:
    """A file that the user named must be a transcript. One in a folder is named and skipped."""
    found: Found = []
    for path in paths:
        if path.is_dir():
            found += _read_folder(path)
        else:
            source = Source.from_path(path)
            found.append((source, read_transcripts(source)))
    return found


def _read_folder(folder: Path) -> Found:
    found: Found = []
    skipped = []
    for number, path in enumerate(_entries(folder), 1):
        advice = "Name a folder further in, or the transcripts themselves."
        limits.check(number, limits.FILES, f"files in {quote(folder, 200)}", advice)
        name = (Path(folder.resolve().name) / path.relative_to(folder)).as_posix()
        try:
            source = _source(path, name)
            found.append((source, read_transcripts(source)))
        except (InputError, OSError) as error:
            problem = error.strerror if isinstance(error, OSError) else str(error)
            reason = f"{problem}".removeprefix(f"{printable(name)}: ").removesuffix(f" {EXAMPLE}")
            skipped.append(f"Skipped {printable(name)}: {reason}")
    if len(skipped) > _NAMED_STRAYS + 1:
        skipped[_NAMED_STRAYS:] = [f"Skipped {counted(len(skipped) - _NAMED_STRAYS, 'more file')}."]
    if not found:
        raise InputError(
            " ".join([f"There is no transcript in {quote(folder, 200)}.", *skipped[:3], EXAMPLE])
        )
    runs = found[0][1]
    runs[0] = replace(runs[0], notes=(*skipped, *runs[0].notes))
    return found


def _entries(folder: Path) -> Iterator[Path]:
    """Files, and folders that are one log or cannot be opened. Hidden ones are passed over."""
    closed: list[OSError] = []
    for root, folders, files in os.walk(folder, onerror=closed.append):
        folders[:] = sorted(name for name in folders if could_be_log(f"{name}/log"))
        if Path(root).resolve().name == "events" and any(map(_EVENT_FILE.fullmatch, files)):
            yield Path(root)
        else:
            yield from (Path(root, name) for name in sorted(files) if not name.startswith("."))
    yield from (Path(error.filename) for error in closed)


def _source(path: Path, name: str) -> Source:
    if path.is_dir():
        matches = filter(None, (_EVENT_FILE.fullmatch(each.name) for each in path.iterdir()))
        events = [path / each[0] for each in sorted(matches, key=lambda each: int(each[1]))]
        check_size(sum(each.stat().st_size for each in events))
        return Source(name, b"\n".join(each.read_bytes() for each in events))
    # Opening a pipe would wait for its writer.
    if not path.is_file() or not could_be_log(path.name):
        raise InputError("This is not a transcript.")
    return replace(Source.from_path(path), name=name)
