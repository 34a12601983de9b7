"""The folder of bundles: putting one in, and noticing those that were dropped in or changed.

A bundle is whole and on disk before the database names it. So a save that is cut short leaves
either nothing, or a bundle that the next reader takes in like any other.
"""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from collapsescope.app import files
from collapsescope.app.errors import InputError, printable
from collapsescope.app.files import home
from collapsescope.app.portfolio import SavedAudit, key_of
from collapsescope.app.read.source import Source
from collapsescope.app.versions import versions

from . import database

# No save takes this long, so a partial file of this age was left by a kill.
ABANDONED_SECONDS = 24 * 3600

# The fields of a SavedAudit that the table of audits holds.
COLUMNS = (
    *("digest", "kind", "system", "owner", "date", "headline", "standing", "tone", "synthetic"),
    *("verdict", "action", "firm", "run", "level", "unit", "outside_key"),
)


class Seen(NamedTuple):
    """A file, by its path from the home folder. `refused_by` is the build that found `problem`."""

    path: str
    stamp: str
    sha256: str
    problem: str | None = None
    refused_by: str | None = None


def bundles() -> Path:
    return home() / "bundles"


def put(audit: SavedAudit, write: Callable[[IO[bytes]], None]) -> None:
    """Saving an audit again adds nothing, but gives back its bundle if that was lost."""
    # First, so that nothing is left in a register that cannot be used.
    with database.transaction():
        bundles().mkdir(mode=0o700, exist_ok=True)
    name = re.sub("[^a-z0-9]+", "-", key_of(audit.system)).strip("-")[:40] or "system"
    path = bundles() / f"{name}-{audit.date}-{audit.digest[:16]}.zip"
    with database.naming_faults(), files.staged(path) as partial:
        with files.filling(partial) as file:
            write(file)
        sha256 = Source.from_path(partial).sha256
        with database.transaction(write=True) as connection:
            if _enter(connection, audit, sha256):
                files.publish(partial, path)
                _note(connection, Seen(f"bundles/{path.name}", _stamp(path.stat()), sha256))


def take_stock() -> tuple[list[Seen], int]:
    """Each zip in the folder, new ones taken in; and the last audit that the list accounts for."""
    known: dict[str, Seen] = {}
    last = 0
    # A job with no home folder of its own has no register, and can still name its system.
    if not os.path.isdir(home()):  # noqa: PTH112
        return [], last
    if database.exists():
        with database.transaction() as connection:
            known = {row[0]: Seen(*row) for row in connection.execute("SELECT * FROM files")}
            last = _last(connection)
    with database.naming_faults():
        present = dict(sorted(_zips(home(), "")))
    changed = [path for path, stamp in present.items() if _is_stale(known.get(path), stamp)]
    if not changed:
        return [known[path] for path in present], last
    looked = {path: _look_at(path, present[path], known.get(path)) for path in changed}
    seen = [looked.get(path) or known[path] for path in present]
    # What was saved can be read from a full disk, or from a copy that cannot be written to.
    with suppress(database.Unavailable), database.transaction(write=True) as connection:
        for file in looked.values():
            _note(connection, file)
        newer = "SELECT files.* FROM files JOIN audits USING (sha256) WHERE id > ?"
        seen += [Seen(*row) for row in connection.execute(newer, (last,)) if row[0] not in present]
        last = _last(connection)
    return seen, last


def _zips(folder: Path | str, prefix: str) -> Iterator[tuple[str, str]]:
    """Those in the home folder itself, and at any depth under bundles/."""
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            path = prefix + entry.name
            if entry.name.startswith("."):
                _clear_if_abandoned(entry)
            elif path == "bundles" or (prefix and entry.is_dir(follow_symlinks=False)):
                yield from _zips(entry.path, f"{path}/")
            elif entry.name.lower().endswith(".zip") and entry.is_file():
                with suppress(FileNotFoundError):
                    yield path, _stamp(entry.stat())


def _clear_if_abandoned(entry: os.DirEntry[str]) -> None:
    with suppress(OSError):
        ours = re.fullmatch(r".*\.[0-9a-f]{32}\.partial", entry.name)
        if ours and entry.stat().st_mtime < time.time() - ABANDONED_SECONDS:
            Path(entry.path).unlink()


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _is_stale(seen: Seen | None, stamp: str) -> bool:
    return seen is None or seen.stamp != stamp or bool(seen.problem and seen.refused_by != _build())


def _build() -> str:
    """A later release may be able to open what this one refused."""
    return versions()["build"]


def _look_at(path: str, stamp: str, before: Seen | None) -> Seen:
    if (shown := printable(path)) != path:
        return Seen(shown, stamp, "", "Its name holds characters that cannot be shown. Rename it.")
    try:
        source = Source.from_path(home() / path)
    except InputError as error:
        return Seen(path, stamp, "", error.message)
    seen = Seen(path, stamp, source.sha256)
    # A copied folder's files have new times, and the same bytes.
    if before and before.sha256 == seen.sha256 and not before.problem:
        return seen
    from .saving import row_of_dropped

    try:
        # As a writer, so as to wait for a save that has named its file but not yet committed.
        with database.transaction(write=True) as connection:
            query = "SELECT 1 FROM audits WHERE sha256 = ?"
            if connection.execute(query, (seen.sha256,)).fetchone():
                return seen
        *folders, name = path.removeprefix("bundles/").split("/")
        audit = row_of_dropped(source, unnamed=folders[0] if folders else name[:-4])
        with database.transaction(write=True) as connection:
            if _enter(connection, audit, seen.sha256):
                _note(connection, seen)
                return seen
        raise InputError("It has the digest of a saved audit, but is not the file that was saved.")
    except database.Unavailable as error:
        return seen._replace(problem=error.message)
    except InputError as error:
        return seen._replace(problem=printable(error.message), refused_by=_build())
    # Whatever is wrong with one file, the rest of the register must open.
    except Exception as error:
        problem = f"It cannot be read ({printable(repr(error))[:80]})."
        return seen._replace(problem=problem, refused_by=_build())


def _enter(connection: sqlite3.Connection, audit: SavedAudit, sha256: str) -> bool:
    """Whether the audit is on record with these bytes, be it from now or from before."""
    row = {column: getattr(audit, column) for column in COLUMNS}
    row |= {"sha256": sha256, "system_key": key_of(audit.system)}
    database.insert(connection, "audits", row)
    note_subject(connection, audit)
    query = "SELECT sha256 FROM audits WHERE digest = :digest"
    return bool(connection.execute(query, row).fetchone()[0] == sha256)


def note_subject(connection: sqlite3.Connection, audit: SavedAudit) -> None:
    row = {"digest": audit.digest, "data": audit.data, "follows": audit.follows}
    if audit.period:
        row |= {"first_day": audit.period.start, "last_day": audit.period.end}
    database.insert(connection, "subjects", row)


def _note(connection: sqlite3.Connection, seen: Seen) -> None:
    connection.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", seen)


def _last(connection: sqlite3.Connection) -> int:
    return connection.execute("SELECT max(id) FROM audits").fetchone()[0] or 0
