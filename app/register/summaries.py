"""From an audit, or from a bundle that someone dropped in, to the register's entry for it."""

import hashlib
import math
from dataclasses import replace
from datetime import date

from collapsescope.app.analysis.portfolio import SavedAudit, tidy
from collapsescope.app.document import Document
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.source import Source
from collapsescope.app.reports.bundle.archive import HTML, PDF, Archive, open_archive
from collapsescope.app.reports.bundle.contents import contents
from collapsescope.app.reports.bundle.evidence import Evidence
from collapsescope.app.reports.bundle.signing import own_fingerprint
from collapsescope.app.reports.bundle.verify import verify
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.wording import overview
from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict

from . import agent_bundle

# Past this, exp overflows.
_MOST_NATS = 700


def of_case(case: Document, digest: str, unnamed: str = "") -> SavedAudit:
    """Of the worst run, whichever the report follows."""
    audit, about, worst = case.judged, case.metadata, case.judged.worst
    if about.unverified:
        raise InputError("It comes from a bundle that does not verify. Audit the original data.")
    # The figure that the report's summary gives.
    states = math.exp(min(worst.measurement.signal.entropy[-1], _MOST_NATS))
    level = float(worst.judgement.recent_entropy) if (nats := wording.in_nats(worst)) else states
    whole = tone = wording.tone(worst.judgement)
    if any(each.worse_segments for each in audit.results):
        tone = max(whole, Verdict.WARNING)
    return SavedAudit(
        digest=digest,
        kind="trajectory",
        system=tidy(about.system) or tidy(unnamed),
        owner=tidy(about.owner),
        date=about.date,
        headline=tidy(overview.outcome(audit)),
        standing=overview.standing(worst.judgement) if tone == whole else "segment",
        tone=tone,
        synthetic=audit.dataset.synthetic,
        verdict=str(worst.judgement.verdict),
        action=worst.judgement.action,
        firm=worst.judgement.firm,
        run=tidy(worst.name) if len(audit.dataset.runs) > 1 else None,
        level=level if math.isfinite(level) else None,
        unit="nats" if nats else "states",
    )


def reopened(archive: Archive) -> tuple[Document, Evidence]:
    """The audit as its own method judges it, and the evidence that it was saved with."""
    stored = contents(archive)
    embedder = Embedder(stored=stored.rule, stored_only=True)
    hashes = {
        name: hashlib.sha256(archive.entries[name]).hexdigest()
        for name in archive.manifest["sha256"]
        if name not in (HTML, PDF)
    }
    case = Document(
        stored.inputs, stored.recipe, stored.particulars, stored.lock, embedder=embedder
    )
    return case, Evidence({}, hashes, stored.versions)


def of_dropped(source: Source, unnamed: str) -> SavedAudit:
    """`unnamed` is the system's name for a bundle that gives none. Raises InputError."""
    if agent_bundle.is_one(source):
        found = agent_bundle.read(source)
        audit, signer = found.entry, found.signer
    else:
        archive = open_archive(source)
        if not (checked := verify(archive)):
            raise InputError(f"It does not verify. {' '.join(checked.differences[:3])}")
        audit = of_case(reopened(archive)[0], checked.digest, unnamed)
        signer = checked.signer
    if signer is None or signer != own_fingerprint():
        audit = replace(audit, outside_key=signer or "none")
    try:
        if date.fromisoformat(audit.date).isoformat() != audit.date:
            raise ValueError
    except ValueError:
        raise InputError(f"Its date, {quote(audit.date)}, is not a day.") from None
    return audit
