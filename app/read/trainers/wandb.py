"""The run-*.wandb files that Weights & Biases keeps on disk. Those of one id are one run."""

import json
import re
import struct
import zlib
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.tables.table import Table
from collapsescope.core.series import Floats

from .scalars import Run, joined, new_run, pivot, starts_afresh

_MAGIC = b":W&B\xe1\xbe"
_BLOCK, _HEADER = 32_768, 7
_WHOLE, _LAST = 1, 4
_FILE = re.compile(r"run-(.+?)(?: \(\d+\))?\.wandb")
_IN_RUN = re.compile(r"(files|tmp)/.*|logs/debug[^/]*|run-[^/]*\.wandb\.[^/]*")
_BESIDE_RUNS = re.compile(r"debug[^/]*\.log|settings|wandb-resume\.json|latest-run(/.*)?|sweep-.*")
_TRAINER_STEP = re.compile(r"(.*[/.])?global_steps?|(train\w*[/._])?step")


def gather(heads: dict[Source, bytes]) -> tuple[list[Source], set[Source]]:
    logs: dict[tuple[PurePosixPath, str] | Source, list[Source]] = {}
    clutter: dict[PurePosixPath, re.Pattern[str]] = {}
    for file, head in heads.items():
        path = PurePosixPath(file.name)
        named = _FILE.fullmatch(path.name)
        # The file stays empty until W&B has a block to write.
        if named and _MAGIC.startswith(head[:6]):
            logs.setdefault((path.parent.parent, named[1]), []).append(file)
            clutter[path.parent] = _IN_RUN
            if "run-" in path.parent.name:
                clutter.setdefault(path.parent.parent, _BESIDE_RUNS)
        elif head.startswith(_MAGIC):
            logs[file] = [file]
    found = []
    for key, files in logs.items():
        unlinked = [file for file in files if PurePosixPath(file.name).parent.name != "latest-run"]
        parts = sorted(unlinked or files, key=lambda file: file.name)
        run = key.stem if isinstance(key, Source) else key[1]
        found.append(Source(parts[0].name, parts=tuple(parts), kind="wandb", run=run))
    taken = {file for files in logs.values() for file in files}
    for file in heads if clutter else ():
        path = PurePosixPath(file.name)
        for folder in clutter.keys() & path.parents:
            if clutter[folder].fullmatch(str(path.relative_to(folder))):
                taken.add(file)
    return found, taken


@dataclass
class _History:
    """Until they are put on a clock, the points' steps are the numbers of their rows."""

    file: str
    name: str = ""
    started: int = 0
    own_steps: list[float] = field(default_factory=list)
    run: Run = field(default_factory=new_run)


def open_log(source: Source, progress: Progress) -> Table:
    notes: list[str] = [Routine("A Weights & Biases log: each number in its history is a column.")]
    files = [_history(part, notes, progress) for part in source.parts]
    files = sorted((file for file in files if file.run), key=lambda file: file.started)
    if tag := _trainer_step(files):
        notes.append(Routine(f"Steps are the trainer's {quote(tag)}."))
    end, rows_before = 0.0, 0
    for at, file in enumerate(files):
        clock = _clock(file, tag)
        _put_on(clock, file.run, rows_before)
        if at and not tag and not clock[0] and starts_afresh(files[at - 1].run, file.run):
            notes.append(
                f"The run was resumed in {quote(file.file, 200)}, where W&B counts from 0 again: "
                f"those steps were numbered on from {end:.0f}."
            )
            clock += end
            for points in file.run.values():
                points.steps = array("d", (step + end for step in points.steps))
        end, rows_before = clock.max() + 1, rows_before + len(clock)
    name = next((file.name for file in reversed(files) if file.name), source.stem)
    return pivot(joined(name, [file.run for file in files], notes), notes)


def _clock(file: _History, trainer_step: str | None) -> Floats:
    """The step of each row. A row without the trainer's step belongs to the last one given."""
    own = np.array(file.own_steps)
    if trainer_step is None:
        return own
    logged = file.run.pop(trainer_step)
    rows, steps = np.array(logged.steps, int), np.asarray(logged.values)
    if (own[rows] == steps).all():
        return own
    before = np.searchsorted(rows, np.arange(len(own)), "right") - 1
    return steps[np.maximum(before, 0)]


def _put_on(clock: Floats, run: Run, rows_before: int) -> None:
    """Give each point its row's step, and for a time that row's number in the whole log."""
    for points in run.values():
        rows = np.asarray(points.steps)
        points.times = array("d", (rows + rows_before).tobytes())
        points.steps = array("d", clock[rows.astype(int)].tobytes())


def _trainer_step(files: list[_History]) -> str | None:
    """W&B's own step counts calls to log(). The trainer's is better, if it loses nothing."""

    def fits(tag: str, run: Run) -> bool:
        if tag not in run:
            return False
        steps, rows = np.asarray(run[tag].values), run[tag].steps
        beside = [np.isin(run[name].steps, rows).any() for name in run if "entropy" in name.lower()]
        # It goes back after a rollback. If to its start, it counts within each of several stages.
        gone_back_to = steps[1:][np.diff(steps) < 0]
        counts_up = np.isfinite(steps).all() and (gone_back_to > steps[0]).all()
        return bool(counts_up and (steps % 1 == 0).all() and (any(beside) or not beside))

    first = files[0].run if files else new_run()
    tags = [
        tag
        for tag in first
        if _TRAINER_STEP.fullmatch(tag)
        and all(fits(tag, file.run) for file in files)
        and len({step for file in files for step in file.run[tag].values}) > 1
    ]
    return max(tags, key=lambda tag: ("global" in tag, len(first[tag].steps)), default=None)


def _history(file: Source, notes: list[str], progress: Progress) -> _History:
    from google.protobuf.message import DecodeError
    from wandb.proto.wandb_internal_pb2 import Record

    found = _History(file.name)
    for data in _records(file, notes, progress):
        try:
            record = Record.FromString(data)
        except DecodeError:
            raise _damaged(file) from None
        kind = record.WhichOneof("record_type")
        if kind == "run":
            found.name = record.run.display_name or found.name
            found.started = found.started or record.run.start_time.ToNanoseconds()
        elif kind == "history":
            row = {
                "/".join(item.nested_key) or item.key: item.value_json
                for item in record.history.item
            }
            numbers = dict(_numbers(row))
            following = found.own_steps[-1] + 1 if found.own_steps else 0
            for tag, value in numbers.items():
                if not tag.startswith("_"):
                    found.run[tag].add(len(found.own_steps), value)
            found.own_steps.append(numbers.get("_step", record.history.step.num or following))
    return found


def config(source: Source) -> dict[str, object]:
    """As it stood when the first step was logged."""
    from google.protobuf.message import DecodeError
    from wandb.proto.wandb_internal_pb2 import Record

    found = {}
    with suppress(DecodeError, ValueError):
        for record in map(Record.FromString, _records(source.parts[0], [], no_progress)):
            if record.HasField("history"):
                break
            for item in (*record.run.config.update, *record.config.update):
                found[".".join(item.nested_key) or item.key] = json.loads(item.value_json)
    return found


def _numbers(row: dict[str, str]) -> Iterator[tuple[str, float]]:
    """From JSON texts. What has a `_type` is an image or the like: its size is no metric."""
    media = tuple(key.removesuffix("_type") for key in row if key.endswith("/_type"))
    for key, text in row.items():
        if key.startswith(media):
            continue
        try:
            yield key, float(text.strip('"'))
        except ValueError:
            if text.startswith("{"):
                inner = json.loads(text).items()
                yield from _numbers({f"{key}/{name}": json.dumps(item) for name, item in inner})


def _records(file: Source, notes: list[str], progress: Progress) -> Iterator[bytes]:
    """LevelDB's log format, for which the wandb package has no reader in Python."""
    pieces: list[bytes] = []
    with file.unpacked() as (stream, done):
        at, cut = _HEADER, False
        while not cut and (block := stream.read(_BLOCK)):
            progress(done(), f"Reading {file.name}")
            while at + _HEADER <= len(block) and any(block[at : at + _HEADER]):
                checksum, size, kind = struct.unpack_from("<IHB", block, at)
                start, at = at + _HEADER, at + _HEADER + size
                if zlib.crc32(block[start - 1 : at]) != checksum:
                    if (block[at:] + stream.read(_BLOCK)).strip(b"\0"):
                        raise _damaged(file)
                    cut = True
                    break
                pieces.append(block[start:at])
                if kind in (_WHOLE, _LAST):
                    yield b"".join(pieces)
                    pieces.clear()
            cut |= any(block[at:])
            if cut and stream.read(_BLOCK).strip(b"\0"):
                raise _damaged(file)
            at = 0
    if cut or pieces:
        notes.append(f"The last record of {quote(file.name, 200)} is cut off, and was left out.")


def _damaged(file: Source) -> InputError:
    return InputError(
        f"The Weights & Biases file {quote(file.name, 200)} is damaged. Copy it again, or export "
        "the run's history as CSV."
    )
