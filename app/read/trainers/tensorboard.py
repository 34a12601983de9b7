"""TensorBoard's event files. The files of one folder are one run."""

import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.tables.table import Table

from .scalars import Run, joined, new_run, pivot

# Keras writes one run into two folders, side by side.
_TRAINING, _HELD_OUT = "train", ("validation", "val", "eval", "test")


def gather(heads: dict[Source, bytes]) -> tuple[list[Source], set[Source]]:
    files = [
        file
        for file, head in heads.items()
        if b"brain.Event:" in head[12:48]
        or ("tfevents" in PurePosixPath(file.name).name and not any(head[4:8]))
    ]
    folders = {PurePosixPath(file.name).parent for file in files}
    paired = {
        folder.parent
        for folder in folders
        if folder.name in _HELD_OUT and folder.with_name(_TRAINING) in folders
    }
    logs: dict[tuple[PurePosixPath, Path | None], list[Source]] = {}
    for file in files:
        folder = PurePosixPath(file.name).parent
        if folder.parent in paired and folder.name in (_TRAINING, *_HELD_OUT):
            logs.setdefault((folder.parent, None), []).append(file)
        else:
            # Files that were named one by one may lie in different folders.
            home = file.content.parent if isinstance(file.content, Path) else None
            logs.setdefault((folder, home), []).append(file)
    found = []
    for (folder, home), parts in logs.items():
        parts.sort(key=lambda file: file.name)
        name = str(folder) if folder.name else parts[0].name
        run = str(folder) if folder.name else home.absolute().name if home else ""
        found.append(Source(name, parts=tuple(parts), kind="tensorboard", run=run))
    return found, set(files)


def open_log(source: Source, progress: Progress) -> Table:
    notes: list[str] = [Routine("A TensorBoard log: each scalar is a column.")]
    several_folders = len({PurePosixPath(part.name).parent for part in source.parts}) > 1
    files = []
    for part in source.parts:
        folder = PurePosixPath(part.name).parent.name
        prefix = f"{folder}/" if several_folders and folder in _HELD_OUT else ""
        if run := _scalars(part, prefix, notes, progress):
            files.append((min(points.times[0] for points in run.values()), part.name, run))
    in_order = [run for *_, run in sorted(files, key=lambda file: file[:2])]
    runs = joined(source.stem, in_order, notes)
    return pivot({"": runs[source.stem]} if len(runs) == 1 else runs, notes)


def _scalars(file: Source, prefix: str, notes: list[str], progress: Progress) -> Run:
    from google.protobuf.message import DecodeError
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.util.tensor_util import make_ndarray

    run = new_run()
    plugins: dict[str, str] = {}
    for record in _records(file, notes, progress):
        try:
            event = Event.FromString(record)
        except DecodeError:
            raise InputError(
                f"{quote(file.name, 200)} holds TensorFlow records, but no TensorBoard events. "
                "Bring the events.out.tfevents files of the log folder."
            ) from None
        for value in event.summary.value:
            kind = value.WhichOneof("value")
            if kind == "simple_value":
                run[prefix + value.tag].add(event.step, value.simple_value, event.wall_time)
            elif kind == "tensor":
                # Only a tag's first value need say what it is.
                plugin = plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
                if plugin in ("scalars", ""):
                    tensor = make_ndarray(value.tensor)
                    if tensor.size == 1 and tensor.dtype.kind in "biuf":
                        run[prefix + value.tag].add(event.step, tensor.item(), event.wall_time)
    return run


def _records(file: Source, notes: list[str], progress: Progress) -> Iterator[bytes]:
    """TensorBoard's own reader needs a path, and works out checksums in slow Python."""
    from google_crc32c import value as crc32c

    def fits(data: bytes, checksum: bytes) -> bool:
        crc: int = crc32c(data)
        masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
        return masked == int.from_bytes(checksum, "little")

    with file.unpacked() as (stream, done):
        number = 0
        while header := stream.read(12):
            if number % 50_000 == 0:
                progress(done(), f"Reading {file.name}")
            number += 1
            if len(header) == 12 and fits(header[:8], header[8:]):
                (size,) = struct.unpack_from("<Q", header)
                record, checksum = stream.read(min(size, 2**31)), stream.read(4)
                if len(checksum) == 4 and fits(record, checksum):
                    yield record
                    continue
            # A crash may leave zeros where the last records were to go.
            if stream.read(2**20).strip(b"\0"):
                raise InputError(
                    f"Record {number:,} of the TensorBoard file {quote(file.name, 200)} is "
                    "damaged. Copy the file again."
                )
            notes.append(
                f"The last record of {quote(file.name, 200)} is cut off, and was left out."
            )
            return
