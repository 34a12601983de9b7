"""The register's SQLite file: its schema, its migrations, and transactions on it."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from collapsescope.app import files
from collapsescope.app.errors import InputError, check_format, quote
from collapsescope.app.files import home
from collapsescope.app.portfolio import UNCONFIRMED

FILE = "register.sqlite"
WAIT_SECONDS = 60


def _append_only(*tables: str) -> list[str]:
    return [
        f"CREATE TRIGGER no_{verb.lower()}_of_{table} BEFORE {verb} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, 'saved {table} are never changed'); END"
        for table in tables
        for verb in ("UPDATE", "DELETE")
    ]


# The schema's version is the number of these that have been applied. Add one; never edit one.
MIGRATIONS = [
    [
        """CREATE TABLE audits (
            id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, sha256 TEXT NOT NULL,
            system_key TEXT NOT NULL, kind TEXT NOT NULL, system TEXT NOT NULL, owner TEXT NOT NULL,
            date TEXT NOT NULL, headline TEXT NOT NULL, standing TEXT NOT NULL,
            tone INTEGER NOT NULL, synthetic INTEGER NOT NULL, verdict TEXT, action TEXT, run TEXT,
            firm INTEGER, level REAL, unit TEXT,
            saved_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
        "CREATE INDEX audits_by_system ON audits (system_key)",
        "CREATE INDEX audits_by_bytes ON audits (sha256)",
        """CREATE TABLE decisions (
            id INTEGER PRIMARY KEY, digest TEXT NOT NULL REFERENCES audits (digest),
            decision TEXT NOT NULL, "by" TEXT NOT NULL, reason TEXT NOT NULL, date TEXT NOT NULL,
            review_by TEXT, self_declared INTEGER NOT NULL,
            saved_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
        # Only what was last seen in the folder, so that each file is read once.
        """CREATE TABLE files (
            path TEXT PRIMARY KEY, stamp TEXT NOT NULL, sha256 TEXT NOT NULL, problem TEXT,
            refused_by TEXT)""",
        *_append_only("audits", "decisions"),
    ],
    ["ALTER TABLE audits ADD COLUMN outside_key TEXT"],
    [
        # Audits that were saved without a row here get it from their bundles, when first read.
        """CREATE TABLE subjects (
            digest TEXT PRIMARY KEY REFERENCES audits (digest), data TEXT NOT NULL,
            first_day TEXT, last_day TEXT, follows TEXT)""",
        """CREATE TABLE withdrawals (
            digest TEXT PRIMARY KEY REFERENCES audits (digest), "by" TEXT NOT NULL,
            reason TEXT NOT NULL, date TEXT NOT NULL, self_declared INTEGER NOT NULL)""",
        """CREATE TABLE conditions (
            number INTEGER PRIMARY KEY, decision INTEGER NOT NULL REFERENCES decisions (id),
            text TEXT NOT NULL, owner TEXT NOT NULL, due TEXT)""",
        """CREATE TABLE marks (
            id INTEGER PRIMARY KEY, condition INTEGER NOT NULL REFERENCES conditions (number),
            digest TEXT NOT NULL REFERENCES audits (digest), met INTEGER NOT NULL,
            "by" TEXT NOT NULL, reason TEXT NOT NULL, date TEXT NOT NULL,
            self_declared INTEGER NOT NULL)""",
        # Where an audit's data was read from. Paths are private, so no bundle has them.
        """CREATE TABLE sources (
            digest TEXT PRIMARY KEY REFERENCES audits (digest), source TEXT NOT NULL)""",
        *_append_only("subjects", "withdrawals", "conditions", "marks"),
    ],
]


class Unavailable(InputError):
    """The register's folder or its database cannot be used."""


@contextmanager
def naming_faults() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        way_out = (
            "Check that the folder can be written to and has room, or set COLLAPSESCOPE_HOME to "
            "another. What was saved before is unharmed."
            if isinstance(error, OSError | sqlite3.OperationalError)
            else f"Put back {FILE} from a copy, or move it away: the audits are then read again "
            "from their bundles, without their decisions."
        )
        cause = getattr(error, "strerror", None) or error
        raise Unavailable(
            f"Cannot use the register in {quote(home(), 200)}: {cause}. {way_out}"
        ) from None


def exists() -> bool:
    with naming_faults():
        return (home() / FILE).exists()


def vouches_for(digest: str) -> bool:
    """Whether it has that audit. Asking makes no register, and a damaged one has none."""
    with suppress(InputError):
        if exists():
            with transaction() as database:
                query = "SELECT 1 FROM audits WHERE digest = ? AND standing != ?"
                return database.execute(query, (digest, UNCONFIRMED)).fetchone() is not None
    return False


@contextmanager
def transaction(*, write: bool = False) -> Iterator[sqlite3.Connection]:
    """SQLite's plain journal, not WAL: a copied file is whole, and a full disk can be read."""
    with naming_faults():
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        path = home() / FILE
        files.create_private(path)
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA synchronous = EXTRA")
            if _version(database, path) < len(MIGRATIONS):
                _migrate(database, path)
            with database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database


def insert(database: sqlite3.Connection, table: str, row: Mapping[str, object]) -> int | None:
    """The new row's id. Where its key is taken, the row that has it stays."""
    columns = ", ".join(f'"{name}"' for name in row)
    query = f"INSERT INTO {table} ({columns}) VALUES (:{', :'.join(row)}) ON CONFLICT DO NOTHING"
    return database.execute(query, dict(row)).lastrowid


def _version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    check_format(version, len(MIGRATIONS), f"The register, {quote(path, 200)},")
    return version


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        # Another process may have got there first.
        for migration in MIGRATIONS[_version(database, path) :]:
            for statement in migration:
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
