"""The register: its systems, their saved audits, and the decisions on those."""

from collections import defaultdict
from dataclasses import asdict, dataclass, fields
from datetime import date
from difflib import get_close_matches
from pathlib import Path

from collapsescope.app.document import today
from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.files import home
from collapsescope.app.portfolio import Choice, Decision, SavedAudit, System, key_of, tidy
from collapsescope.app.read.source import Source
from collapsescope.core.collapse import Verdict

from . import database, folder

LONGEST = {"by": 200, "reason": 2000}

_AUDIT = [field.name for field in fields(SavedAudit) if field.name not in ("file", "decisions")]
_DECISION = [field.name for field in fields(Decision)]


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
    decisions: dict[str, list[Decision]] = defaultdict(list)
    saved: dict[str, list[SavedAudit]] = defaultdict(list)
    with database.transaction() as held:
        query = f"SELECT decisions.* FROM decisions JOIN audits USING (digest) {which} ORDER BY 1"
        for row in held.execute(query, given):
            values = {column: row[column] for column in _DECISION}
            values["self_declared"] = bool(values["self_declared"])
            decisions[row["digest"]].append(Decision(**values))
        query = f"SELECT {', '.join(_AUDIT)}, system_key, sha256 FROM audits {which}"
        for *cells, key, sha256 in held.execute(f"{query} ORDER BY date, id", given):
            values = dict(zip(_AUDIT, cells, strict=True))
            values["tone"] = Verdict(values["tone"])
            values["synthetic"] = bool(values["synthetic"])
            values["firm"] = None if values["firm"] is None else bool(values["firm"])
            on_it = tuple(decisions.get(values["digest"], ()))
            saved[key].append(SavedAudit(**values, file=paths.get(sha256), decisions=on_it))
    return Register([System(tuple(audits)) for audits in saved.values()], refused)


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
        with database.transaction() as held:
            query = "SELECT sha256 FROM audits WHERE digest = ?"
            [saved] = held.execute(query, (audit.digest,)).fetchone()
        path = home() / audit.file
        if path.is_file() and Source.from_path(path).sha256 == saved:
            return path
    raise InputError(missing(audit))


def missing(audit: SavedAudit) -> str:
    return (
        f"The bundle of {quote(audit.system)}, {audit.date} (digest {audit.digest[:16]}), is "
        f"missing or has been changed. Put it back from a copy, in {quote(folder.bundles(), 200)}."
    )


def decide(
    audit: SavedAudit,
    choice: Choice,
    by: str,
    reason: str,
    review_by: str | None = None,
    *,
    self_declared: bool = True,
) -> Decision:
    """No decision is ever changed: a later one on the same audit supersedes it."""
    for word, text in (("by", by), ("reason", reason)):
        if not tidy(text):
            raise InputError(f"A decision needs a name and a reason. Fill in --{word}.")
        if len(text) > LONGEST[word]:
            raise InputError(f"--{word} may have {LONGEST[word]:,} characters at most. Shorten it.")
    try:
        due = None if review_by is None else date.fromisoformat(review_by).isoformat()
    except ValueError:
        raise InputError(
            f"--review-by must be a day, written as 2024-03-31, not {quote(review_by)}."
        ) from None
    # Nobody should decide on evidence that is no longer there to be seen.
    bundle_of(audit)
    decision = Decision(
        digest=audit.digest,
        decision=choice,
        by=tidy(by),
        reason=tidy(reason),
        date=today(),
        review_by=due,
        self_declared=self_declared,
    )
    row = asdict(decision)
    with database.transaction(write=True) as held:
        columns = ", ".join(f'"{name}"' for name in row)
        held.execute(f"INSERT INTO decisions ({columns}) VALUES (:{', :'.join(row)})", row)
    return decision
