"""Reading the register: its systems, their saved audits, and what reviewers said of those."""

import sqlite3
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.files import home
from collapsescope.app.period import Period
from collapsescope.app.portfolio import (
    ApprovalCondition,
    ConditionMark,
    Decision,
    SavedAudit,
    Signed,
    System,
    key_of,
)
from collapsescope.app.read.source import Source
from collapsescope.core.collapse import Verdict

from . import database, folder


@dataclass(frozen=True)
class Register:
    """`refused` has the reason for each file in the folder that is no part of any system."""

    systems: list[System]
    refused: dict[str, str]


def read(name: str | None = None) -> Register:
    """Every system, or the one so named. Bundles that were dropped into the folder join first."""
    seen, last = folder.take_stock()
    refused = {file.path: file.problem for file in seen if file.problem}
    if not last:
        return Register([], refused)
    paths = {file.sha256: file.path for file in seen if not file.problem}
    # An audit that another process has saved since then would seem to have lost its bundle.
    which = "WHERE audits.id <= :last" + ("" if name is None else " AND system_key = :key")
    given = {"last": last, "key": key_of(name or "")}
    query = (
        "SELECT audits.*, data, first_day, last_day, follows "
        f"FROM audits LEFT JOIN subjects USING (digest) {which} ORDER BY id"
    )
    with database.transaction() as connection:
        rows, decisions = connection.execute(query, given).fetchall(), _decisions(connection)
        withdrawals = {
            row["digest"]: Signed(**_signed(row))
            for row in connection.execute("SELECT * FROM withdrawals")
        }
    saved: dict[str, list[SavedAudit]] = defaultdict(list)
    for row in rows:
        values = {column: row[column] for column in folder.COLUMNS}
        values["tone"] = Verdict(values["tone"])
        values["synthetic"] = bool(values["synthetic"])
        values["firm"] = None if values["firm"] is None else bool(values["firm"])
        audit = SavedAudit(
            **values,
            file=paths.get(row["sha256"]),
            decisions=tuple(decisions.get(row["digest"], ())),
            period=row["first_day"] and Period(row["first_day"], row["last_day"]),
            data=row["data"] or "",
            follows=row["follows"],
            number=row["id"],
            withdrawal=withdrawals.get(row["digest"]),
        )
        saved[row["system_key"]].append(_with_subject(audit) if row["data"] is None else audit)
    return Register([System(tuple(audits)) for audits in saved.values()], refused)


def _signed(row: sqlite3.Row) -> dict[str, Any]:
    values = {column: row[column] for column in ("digest", "by", "reason", "date")}
    return values | {"self_declared": bool(row["self_declared"])}


def _decisions(connection: sqlite3.Connection) -> dict[str, list[Decision]]:
    """By their audits' digests, oldest first."""
    marks = {
        row["condition"]: ConditionMark(**_signed(row), met=bool(row["met"]))
        for row in connection.execute("SELECT * FROM marks ORDER BY id")
    }
    conditions: dict[int, list[ApprovalCondition]] = defaultdict(list)
    rows = connection.execute("SELECT * FROM conditions ORDER BY number")
    for number, decision, text, owner, due in rows:
        conditions[decision].append(
            ApprovalCondition(
                text=text, owner=owner, due=due, number=number, mark=marks.get(number)
            )
        )
    decisions: dict[str, list[Decision]] = defaultdict(list)
    for row in connection.execute("SELECT * FROM decisions ORDER BY id"):
        made = Decision(
            **_signed(row),
            decision=row["decision"],
            review_by=row["review_by"],
            conditions=tuple(conditions[row["id"]]),
        )
        decisions[made.digest].append(made)
    return decisions


def _with_subject(audit: SavedAudit) -> SavedAudit:
    """For one from a register of format 2. While its bundle is missing, it stands at its date."""
    from .saving import subject_of_bundle

    with suppress(InputError):
        audit = replace(audit, **subject_of_bundle(Source.from_path(bundle_of(audit))))
        with database.transaction(write=True) as connection:
            folder.note_subject(connection, audit)
    return audit


def system(name: str) -> System:
    if found := read(name).systems:
        return found[0]
    names = {key_of(known.name): known.name for known in read().systems}
    near = [names[key] for key in get_close_matches(key_of(name), names, 3)]
    hint = f"It has {listing(near or names.values())}." if names else "It is empty."
    raise InputError(
        f"The register has no system {quote(name)}. {hint} An audit is added with --system "
        "and --save."
    )


def audit_of(system: System, digest: str | None) -> SavedAudit:
    """The one whose digest begins so; by default, the current one."""
    if digest is None:
        return system.current
    found = [audit for audit in system.saved if audit.digest.startswith(digest.strip().lower())]
    if len(found) != 1:
        raise InputError(
            f"{quote(system.name)} has {'several audits' if found else 'no audit'} whose digest "
            f"begins {quote(digest)}. Its latest are "
            f"{listing(audit.digest[:16] for audit in reversed(system.saved))}."
        )
    return found[0]


def bundle_of(audit: SavedAudit) -> Path:
    """The file, once it is shown to have the very bytes that were saved."""
    if audit.file is not None:
        with database.transaction() as connection:
            query = "SELECT sha256 FROM audits WHERE digest = ?"
            [saved] = connection.execute(query, (audit.digest,)).fetchone()
        path = home() / audit.file
        if path.is_file() and Source.from_path(path).sha256 == saved:
            return path
    raise InputError(missing(audit))


def missing(audit: SavedAudit) -> str:
    return (
        f"The bundle of {quote(audit.system)}, {audit.date} (digest {audit.digest[:16]}), is "
        f"missing or has been changed. Put it back from a copy, in {quote(folder.bundles(), 200)}."
    )
