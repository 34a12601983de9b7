"""MLflow's SQLite store, with all its runs."""

import math
import shutil
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from collapsescope.app.errors import InputError, counted
from collapsescope.app.read.source import Progress, Source
from collapsescope.app.read.tables.table import Table

from .mlflow import ARTIFACT
from .scalars import new_run, pivot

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
    logs, taken = [], set()
    for file, head in heads.items():
        if head.startswith(b"SQLite format 3\0"):
            beside = {
                each.name.removeprefix(file.name): each
                for each in heads
                if each.name.startswith(file.name)
            }
            parts = (file, beside["-wal"]) if "-wal" in beside else (file,)
            # Alone, any database is taken, so as to say what is wrong with it.
            if len(heads) == 1 or any(b"run_uuid" in part.head(2**21) for part in parts):
                logs.append(Source(file.name, parts=parts, kind="mlflow-sqlite"))
                taken |= {*parts, *(beside[end] for end in beside.keys() & {"-shm", "-journal"})}
    return logs, taken | {file for file in heads if logs and ARTIFACT.fullmatch(file.name)}


def open_log(source: Source, progress: Progress) -> Table:
    import sqlite3

    progress(0, f"Reading {source.name}")
    # Even a read-only connection leaves files beside a database that has a write-ahead log.
    with TemporaryDirectory() as folder:
        for part, name in zip(source.parts, ("store", "store-wal"), strict=False):
            with part.unpacked() as (stream, _), Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            with closing(sqlite3.connect(Path(folder, "store"))) as store:
                listed = store.execute(_RUNS).fetchall()
                names = {key: str(name) for key, deleted, name in listed if not deleted}
                runs = {key: new_run() for key in names}
                for key, tag, step, value, is_nan, time in store.execute(_METRICS):
                    if key in runs:
                        # The store holds an infinity as the largest number that there is.
                        number = value * math.inf if abs(value) == sys.float_info.max else value
                        runs[key][tag].add(step, math.nan if is_nan else number, time)
        except (sqlite3.OperationalError, TypeError):
            raise InputError(
                "This is a SQLite database, but not MLflow's store. Export its table as CSV."
            ) from None
        except (sqlite3.DatabaseError, UnicodeError):
            raise InputError(
                "The SQLite database is damaged or cut off. Copy it again while it is idle."
            ) from None
    notes = ["An MLflow store: each metric is a column."]
    if deleted := len(listed) - len(names):
        notes.append(f"Left out: {counted(deleted, 'deleted run')}.")
    uses = Counter(names.values())
    return pivot(
        {
            name if uses[name] == 1 else f"{name} ({key[:8]})": runs[key]
            for key, name in names.items()
        },
        notes,
    )
