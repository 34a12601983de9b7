"""MLflow's two stores: a folder a run with a file a metric, and a SQLite database of runs."""

import math
import posixpath
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePath, PurePosixPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.tables.table import Table

from .scalars import ScalarSeries, new_run, pivot

if TYPE_CHECKING:
    import sqlite3

# Milliseconds, value, step, and perhaps a data set.
_METRIC = re.compile(
    rb"(\xef\xbb\xbf)?\d{13} (-?\d[\d.e+-]*|nan|-?inf) -?\d+( \S.* \S+)? *(\r?\n|\r|$)"
)
_META, _NAME_TAG = "meta.yaml", "tags/mlflow.runName"
_ARTIFACT = re.compile(r"(.*/)?(m-)?[0-9a-f]{32}/artifacts/.*")

_RUNS = """
SELECT run_uuid, 'deleted' IN (runs.lifecycle_stage, experiments.lifecycle_stage), COALESCE(
    NULLIF(runs.name, ''),
    (SELECT value FROM tags WHERE tags.run_uuid = runs.run_uuid AND key = 'mlflow.runName'),
    run_uuid)
FROM runs LEFT JOIN experiments USING (experiment_id) ORDER BY start_time, run_uuid
"""
_METRICS = """
SELECT run_uuid, key, step, value, is_nan, timestamp FROM metrics ORDER BY timestamp, rowid
"""


def gather(heads: dict[Source, bytes]) -> tuple[list[Source], set[Source]]:
    runs: dict[PurePosixPath, list[Source]] = {}
    owned: set[PurePosixPath] = set()
    for file, head in heads.items():
        path = PurePosixPath(file.name)
        if path.name == _META and head.startswith((b"artifact_uri:", b"artifact_location:")):
            owned.add(path.parent)
            if head.startswith(b"artifact_location:"):
                owned |= {path.parent.parent / "models", path.parent.parent / ".trash"}
            elif ".trash" not in path.parts and _meta(file).get("lifecycle_stage") != "deleted":
                runs[path.parent] = [file]
    taken: set[Source] = set()
    param_files: dict[PurePosixPath, list[Source]] = {folder: [] for folder in runs}
    loose: dict[tuple[PurePath, PurePath | None, int], list[Source]] = {}
    seen: Counter[tuple[str, PurePath | None]] = Counter()
    for file, head in heads.items():
        path = PurePosixPath(file.name)
        if owned and (not owned.isdisjoint(path.parents) or _ARTIFACT.fullmatch(file.name)):
            taken.add(file)
            for folder in runs.keys() & path.parents:
                inside = str(path.relative_to(folder))
                if inside == _NAME_TAG or (inside.startswith("metrics/") and head[:1].isdigit()):
                    runs[folder].append(file)
                elif inside.startswith("params/"):
                    param_files[folder].append(file)
        elif _METRIC.match(head):
            taken.add(file)
            # Metric files that came without their run's folder: of one run, unless they clash.
            home = _run_folder(file.content.absolute()) if isinstance(file.content, Path) else None
            place = PurePosixPath() if home else _run_folder(path)
            seen[file.name, home] += 1
            loose.setdefault((place, home, seen[file.name, home]), []).append(file)
    logs = [
        Source(
            str(folder) if folder.name else "metrics",
            parts=tuple(parts),
            kind="mlflow",
            configs=tuple(param_files[folder]),
        )
        for folder, parts in runs.items()
        if not all(part.name.endswith((_META, _NAME_TAG)) for part in parts)
    ]
    logs += [
        Source(parts[0].name, parts=tuple(parts), kind="mlflow", run=(home or place).name)
        for (place, home, _), parts in loose.items()
    ]
    return logs, taken


def _run_folder(file: PurePath) -> PurePath:
    return next((parent.parent for parent in file.parents if parent.name == "metrics"), file.parent)


def _meta(file: Source) -> dict[str, str]:
    import yaml

    try:
        meta = yaml.load(file.head(100_000), yaml.BaseLoader)
    except yaml.YAMLError:
        return {}
    return meta if isinstance(meta, dict) else {}


def open_log(source: Source, progress: Progress) -> Table:
    notes: list[str] = [Routine("An MLflow log: each metric is a column.")]
    name = ""
    top = posixpath.commonpath([posixpath.dirname(part.name) for part in source.parts])
    files = {str(PurePosixPath(part.name).relative_to(top)): part for part in source.parts}
    if _META in files:
        meta, tag = _meta(files.pop(_META)), files.pop(_NAME_TAG, None)
        tagged = tag.head(1_000).decode(errors="replace").strip() if tag else ""
        name = str(meta.get("run_name") or tagged or meta.get("run_id", ""))
    run = new_run()
    for at, (key, file) in enumerate(files.items()):
        progress(at / len(files), f"Reading {file.name}")
        if (points := _points(file, notes)).steps:
            run[key.removeprefix("metrics/")] = points
    return pivot({name: run}, notes)


def params(source: Source) -> dict[str, object]:
    return {
        f"/{file.name}".partition("/params/")[2]: file.head(1_000).decode(errors="replace")
        for file in source.configs
    }


def _points(file: Source, notes: list[str]) -> ScalarSeries:
    points = ScalarSeries()
    with file.unpacked() as (stream, _):
        for number, line in enumerate(stream, 1):
            if not (cells := line.removeprefix(b"\xef\xbb\xbf").split()):
                continue
            try:
                time, value, step = int(cells[0]), float(cells[1]), int(cells[2])
                # A step that has lost its last digits still reads as a number.
                whole = line.endswith(b"\n") or step >= max(points.steps, default=step)
            except (ValueError, IndexError):
                whole = False
            if whole:
                points.add(step, value, time)
            elif line.endswith(b"\n"):
                raise InputError(
                    f"Line {number:,} of the MLflow metric {quote(file.name, 200)} is not a "
                    "timestamp, a value and a step. Mend the line, or delete it."
                )
            else:
                notes.append(
                    f"The last line of {quote(file.name, 200)} is cut off, and was left out."
                )
    return points


def gather_stores(heads: dict[Source, bytes]) -> tuple[list[Source], set[Source]]:
    logs, taken = [], set()
    for file, head in heads.items():
        if head.startswith(b"SQLite format 3\0"):
            beside = {
                other.name.removeprefix(file.name): other
                for other in heads
                if other.name.startswith(file.name)
            }
            parts = (file, beside["-wal"]) if "-wal" in beside else (file,)
            # Alone, any database is taken, so as to say what is wrong with it.
            if len(heads) == 1 or any(b"run_uuid" in part.head(2**21) for part in parts):
                logs.append(Source(file.name, parts=parts, kind="mlflow-sqlite"))
                taken |= {*parts, *(beside[end] for end in beside.keys() & {"-shm", "-journal"})}
    return logs, taken | {file for file in heads if logs and _ARTIFACT.fullmatch(file.name)}


def open_store(source: Source, progress: Progress) -> Table:
    progress(0, f"Reading {source.name}")
    with _connected(source) as store:
        names, deleted = _live_runs(store)
        runs = {key: new_run() for key in names}
        for key, tag, step, value, is_nan, time in store.execute(_METRICS):
            if key in runs:
                # The store holds an infinity as the largest number that there is.
                number = value * math.inf if abs(value) == sys.float_info.max else value
                runs[key][tag].add(step, math.nan if is_nan else number, time)
    notes: list[str] = [Routine("An MLflow store: each metric is a column.")]
    if deleted:
        notes.append(Routine(f"Left out: {counted(deleted, 'deleted run')}."))
    return pivot({name: runs[key] for key, name in names.items()}, notes)


def stored_params(source: Source) -> dict[str, Mapping[str, object]]:
    query = "SELECT key, value FROM params WHERE run_uuid = ?"
    with _connected(source) as store:
        return {
            name: dict(store.execute(query, [key])) for key, name in _live_runs(store)[0].items()
        }


def _live_runs(store: "sqlite3.Connection") -> tuple[dict[str, str], int]:
    """A name of its own for each run's id, and the number of deleted runs."""
    listed = store.execute(_RUNS).fetchall()
    names = {key: str(name) for key, deleted, name in listed if not deleted}
    uses = Counter(names.values())
    names = {key: name if uses[name] == 1 else f"{name} ({key[:8]})" for key, name in names.items()}
    return names, len(listed) - len(names)


@contextmanager
def _connected(source: Source) -> Iterator["sqlite3.Connection"]:
    """To a copy: even reading leaves files beside a database that has a write-ahead log."""
    import sqlite3

    with TemporaryDirectory() as folder:
        for part, name in zip(source.parts, ("store", "store-wal"), strict=False):
            with part.unpacked() as (stream, _), Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            with closing(sqlite3.connect(Path(folder, "store"))) as store:
                yield store
        except (sqlite3.OperationalError, TypeError):
            raise InputError(
                "This is a SQLite database, but not MLflow's store. Export its table as CSV."
            ) from None
        except (sqlite3.DatabaseError, UnicodeError):
            raise InputError(
                "The SQLite database is damaged or cut off. Copy it again while it is idle."
            ) from None
