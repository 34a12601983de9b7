"""What a model made of a text, on disk. SQLite keeps it safe under two processes and a kill."""

import hashlib
import os
import sqlite3
import time
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import accumulate
from pathlib import Path

from platformdirs import user_cache_path

from collapsescope.app.read.source import Progress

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


def in_batches(
    texts: Sequence[str],
    compute: Callable[[Sequence[str]], Iterable[bytes]],
    batch_characters: int,
    cache: DiskCache | None,
    progress: Progress,
    doing: str,
) -> dict[str, bytes]:
    """What a model makes of each distinct text, from the cache where possible.

    A batch is saved as soon as it is done, so one at most is lost to an interruption.
    """
    distinct = list(dict.fromkeys(texts))
    found = cache.get(distinct) if cache else {}
    missing = [text for text in distinct if text not in found]
    work = list(accumulate((len(text) + 20 for text in missing), initial=0))
    done, start = 0, time.monotonic()
    while done < len(missing):
        share = work[done] / work[-1]
        left = _time_left((time.monotonic() - start) * (1 - share) / share) if share else ""
        progress(share, f"{doing}: {len(found):,} of {len(distinct):,} texts{left}")
        end = bisect_left(work, work[done] + batch_characters)
        batch = dict(zip(missing[done:end], compute(missing[done:end]), strict=True))
        if cache:
            cache.put(batch)
        found |= batch
        done = end
    return found


def _time_left(seconds: float) -> str:
    return (
        f", about {seconds:.0f} s left" if seconds < 90 else f", about {seconds / 60:.0f} min left"
    )
