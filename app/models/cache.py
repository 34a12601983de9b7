"""What a model made of a text, on disk. SQLite keeps it safe under two processes and a kill."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

FOLDER_VARIABLE = "COLLAPSESCOPE_CACHE"
MAX_BYTES = 10**9

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""


def _with_crc(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4) + value


class DiskCache:
    """`scope` names the model. Keys are stored as digests. A cache that fails only costs time.

    Each value begins with its CRC, since SQLite reads a file that was cut off as zeros.
    """

    def __init__(self, scope: Sequence[str], max_bytes: int = MAX_BYTES) -> None:
        folder = os.environ.get(FOLDER_VARIABLE) or user_cache_path("collapsescope")
        self.path = Path(folder) / "cache-format-1.sqlite"
        self._salt, self._max_bytes = repr((*scope, "crc")).encode(), max_bytes

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(self._salt + text.encode("utf-8", "surrogatepass")).digest()[:20]

    def _make_private(self) -> None:
        """Vectors and states' labels are users' data. SQLite's journal takes the file's mode."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        self.path.chmod(0o600)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self._make_private()
            with closing(sqlite3.connect(self.path, timeout=30)) as database:
                database.executescript(_SCHEMA)
                with database:
                    yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                self.path.unlink(missing_ok=True)
            raise

    def get(self, texts: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with suppress(sqlite3.Error, OSError), self._transaction() as database:
            stale, now = [], int(time.time())
            for text in texts:
                key = self._key(text)
                query = "SELECT used, value FROM entries WHERE key = ?"
                row = database.execute(query, (key,)).fetchone()
                if row and isinstance(row[1], bytes) and row[1] == _with_crc(row[1][4:]):
                    found[text] = row[1][4:]
                    if row[0] < now - 3600:
                        stale.append((now, key))
            database.executemany("UPDATE entries SET used = ? WHERE key = ?", stale)
        return found

    def put(self, values: Mapping[str, bytes]) -> None:
        """When the cache is full, the entries that have gone longest unused make way."""
        rows = [
            (self._key(text), int(time.time()), _with_crc(value)) for text, value in values.items()
        ]
        with suppress(sqlite3.Error, OSError), self._transaction() as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
            in_use = """SELECT (page_count - freelist_count) * page_size
                        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
            oldest = (
                "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY used "
                "LIMIT 64)"
            )
            while database.execute(in_use).fetchone()[0] > self._max_bytes:
                if not database.execute(oldest).rowcount:
                    break
