"""Finding the audit that this one follows, and opening its bundle."""

from collections.abc import Sequence
from dataclasses import replace

from collapsescope.app.document import Document
from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError, bare
from collapsescope.app.inheritance import PreviousAudit, previous_audit_of
from collapsescope.app.lock import Lock
from collapsescope.app.period import data_key
from collapsescope.app.portfolio import FollowUp, SavedAudit, tidy
from collapsescope.app.read.source import Source
from collapsescope.app.store import bundles, register, saving, verify
from collapsescope.app.store.archive import open_archive
from collapsescope.app.store.migrations.inheriting import previous_audit_from_record
from collapsescope.app.texts.embedder import Embedder


def from_bundle(source: Source, embedder: Embedder) -> PreviousAudit:
    """Any intact bundle will do.

    Its levels are measured again, so that they and the new data's come from one method.
    """
    name = bare(source.name)
    if open_archive(source).kind == "agent":
        raise InputError(f"{name} is an audit of agents, which has no level to hand on.")
    document = verify.reopen(source)
    if faults := document.metadata.unverified:
        raise InputError(
            f"{name} does not verify, so nothing is inherited from it. {' '.join(faults[:3])} "
            "Get an intact copy."
        )
    assert document.bundle is not None
    previous = _handed_on(document, embedder)
    since = replace(
        previous.since,
        file=source.name,
        system=tidy(document.metadata.system),
        data=data_key(file.sha256 for file in document.inputs.sources),
        period=str(saving.period_of(document, document.bundle.recorded) or ""),
    )
    return replace(previous, since=since)


def _handed_on(document: Document, embedder: Embedder) -> PreviousAudit:
    bundle = document.bundle
    assert bundle is not None
    try:
        audit = document.audit
    except InputError:
        return previous_audit_from_record(document)
    # What it said then is history, unless nothing confirms or vouches for that.
    said = bundle.recorded if bundle.verification else audit
    then = {run.name: run for run in said.runs}
    runs = [then.get(run.name, run) for run in audit.runs]
    return previous_audit_of(
        document.judged,
        [(run.verdict, run.standing) for run in runs],
        embedder,
        digest=bundle.verification.digest,
        date=document.metadata.date,
    )


def from_register(saved: SavedAudit, embedder: Embedder) -> PreviousAudit:
    try:
        source = Source.from_path(register.bundle_of(saved))
    except InputError as error:
        raise InputError(
            f"The audit that this one follows cannot be opened. {error.message} Or name another "
            "with --since."
        ) from None
    found = from_bundle(source, embedder)
    return replace(found, since=replace(found.since, file="", system=saved.system))


def in_register(document: Document) -> tuple[SavedAudit | None, FollowUp | None]:
    """Its system's audit of the period before its own, and what earlier decisions left for it."""
    about = document.metadata
    for found in register.read(about.system).systems if tidy(about.system) else []:
        system, draft = found.with_draft(document.data_key, document.period, about.date)
        return system.before(draft), system.follow_up(draft)
    return None, None


def was_saved(audits: Sequence[SavedAudit], lock: Lock) -> bool:
    """Whether one of them was saved under this very lock, and unchanged since."""
    locks = (_document(audit).lock for audit in reversed(audits) if audit.file)
    return any(saved and saved.intact and _identity(saved) == _identity(lock) for saved in locks)


def _identity(lock: Lock) -> tuple[object, ...]:
    """All but the data and its filters, which a confidential bundle replaces."""
    recipe = lock.locked.recipe
    return lock.by, lock.reason, lock.at, lock.locked.outcome, recipe.thresholds, str(recipe.since)


def _document(saved: SavedAudit) -> Document:
    return bundles.read(open_archive(Source.from_path(register.bundle_of(saved)))).document


def saved_as(since: Since) -> SavedAudit | None:
    audits = (audit for found in register.read(since.system).systems for audit in found.saved)
    return next((audit for audit in audits if audit.digest == since.digest), None)
