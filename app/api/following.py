"""Finding the audit that this one follows, and opening its bundle."""

from collections.abc import Sequence
from dataclasses import replace

from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError, printable
from collapsescope.app.inheritance import PreviousAudit, previous_audit_of
from collapsescope.app.lock import Lock
from collapsescope.app.pipeline import Inputs
from collapsescope.app.portfolio import SavedAudit, tidy
from collapsescope.app.read.source import Source
from collapsescope.app.reports.comparing import standing
from collapsescope.app.store import agent_bundle, register
from collapsescope.app.store.archive import open_archive
from collapsescope.app.store.contents import Contents, contents
from collapsescope.app.store.saving import reopened
from collapsescope.app.store.verify import verify
from collapsescope.app.texts.embedder import Embedder


def from_bundle(source: Source, embedder: Embedder) -> PreviousAudit:
    """Its results are worked out again, by its own method, so nothing is taken on trust."""
    name = printable(source.name)
    if agent_bundle.is_one(source):
        raise InputError(f"{name} is an audit of agents, which has no level to hand on.")
    archive = open_archive(source)
    checked = verify(archive)
    case = reopened(archive)[0] if checked else None
    if case is None or case.metadata.unverified:
        faults = checked.differences[:3] or ["It was made from one that did not."]
        raise InputError(
            f"{name} does not verify, so nothing is inherited from it. {' '.join(faults)} "
            "Get an intact copy."
        )
    about, standings = case.metadata, [standing(each.judgement) for each in case.judged.results]
    found = previous_audit_of(
        case.judged, standings, embedder, digest=checked.digest, date=about.date
    )
    return replace(found, since=replace(found.since, file=source.name, system=tidy(about.system)))


def from_register(saved: SavedAudit, embedder: Embedder) -> PreviousAudit:
    found = from_bundle(Source.from_path(register.bundle_of(saved)), embedder)
    return replace(found, since=replace(found.since, file="", system=saved.system))


def last_of(system: str, date: str, inputs: Inputs) -> SavedAudit | None:
    """The system's last audit up to that date. One of these very files is being done again."""
    audits = [each for found in register.read(system).systems for each in found.audits]
    earlier = (each for each in reversed(audits) if each.date <= date)
    try:
        return next((each for each in earlier if not _is_of(each, inputs)), None)
    except InputError as error:
        raise InputError(
            f"The audit that this one follows cannot be opened. {error.message} Or name another "
            "with --since."
        ) from None


def was_saved(audits: Sequence[SavedAudit], lock: Lock) -> bool:
    """Whether one of them was saved under this very lock, and unchanged since."""
    found = (_contents(each).lock for each in reversed(audits) if each.file)
    return any(each and each.intact and _signed(each) == _signed(lock) for each in found)


def _signed(lock: Lock) -> tuple[object, ...]:
    """All but the data, which a confidential bundle replaces."""
    recipe = lock.locked.recipe
    return (
        lock.by,
        lock.reason,
        lock.at,
        lock.locked.outcome.headline,
        recipe.thresholds,
        str(recipe.since),
    )


def _contents(saved: SavedAudit) -> Contents:
    return contents(open_archive(Source.from_path(register.bundle_of(saved))))


def _is_of(saved: SavedAudit, inputs: Inputs) -> bool:
    stored = _contents(saved)
    own = [each.sha256 for each in inputs.files]
    withheld = [digest for _, digest in stored.particulars.withheld][: len(own)]
    return own in (withheld, [each.sha256 for each in stored.inputs.files])


def saved_as(since: Since) -> SavedAudit | None:
    audits = (each for found in register.read(since.system).systems for each in found.audits)
    return next((each for each in audits if each.digest == since.digest), None)
