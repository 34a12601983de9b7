"""Adding an audit to the register. What is there is never changed: a later audit supersedes it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.document import Document, ReportMetadata, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.portfolio import SavedAudit, System, tidy
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Source
from collapsescope.app.reports import portfolio, report
from collapsescope.app.reports.blocks import Report
from collapsescope.app.result import AuditOutcome, outcome_of, worst_run
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict

from . import agent_bundle, archive, database, evidence, folder, register
from .archive import HTML, PDF, Archive, open_archive
from .contents import contents
from .evidence import Evidence
from .signing import own_fingerprint
from .verify import verify

LONGEST_NAME = 200


def check(about: ReportMetadata) -> None:
    """Whether such an audit can be saved: to be asked before the work, which may be long."""
    if not tidy(about.system):
        raise InputError("An audit is saved under its system's name. Give one with --system.")
    if len(about.system) > LONGEST_NAME:
        raise InputError(f"--system may have {LONGEST_NAME} characters at most. Shorten it.")
    # With a mistyped year it would stay the current audit, and it cannot be taken back.
    if (date.fromisoformat(about.date) - date.fromisoformat(today())).days > 365:
        raise InputError(f"{quote(about.date)} is over a year from now. Correct --date.")
    with database.transaction():
        pass


def save_audit(case: Document) -> SavedAudit:
    """`case` as its report has it: with the lock's log up to date, and secret texts withheld."""
    check(case.metadata)
    audit = of_case(case, evidence.gather(case).digest)
    folder.put(audit, lambda file: archive.write(case, file))
    return audit


def save_agent_audit(
    sources: Sequence[Source],
    results: Sequence[AgentResult],
    policy: NamedPolicy,
    about: ReportMetadata,
) -> SavedAudit:
    check(about)
    bundle = agent_bundle.gather(sources, results, policy, about)
    folder.put(bundle.entry, bundle.write)
    return bundle.entry


# Past this, exp overflows.
_MOST_NATS = 700


def of_case(case: Document, digest: str, unnamed: str = "") -> SavedAudit:
    """Of the worst run, whichever the report follows."""
    audit, about, worst = case.judged, case.metadata, worst_run(case.judged)
    if about.unverified:
        raise InputError("It comes from a bundle that does not verify. Audit the original data.")
    # The figure that the report's summary gives.
    states = math.exp(min(worst.measurement.signal.entropy[-1], _MOST_NATS))
    level = float(worst.judgement.recent_entropy) if (nats := worst.in_nats) else states
    whole = tone = wording.tone(worst.judgement)
    if any(each.worse_segments for each in audit.results):
        tone = max(whole, Verdict.WARNING)
    return SavedAudit(
        digest=digest,
        kind="trajectory",
        system=tidy(about.system) or tidy(unnamed),
        owner=tidy(about.owner),
        date=about.date,
        headline=tidy(AuditOutcome.of(audit).headline),
        standing=outcome_of(worst).standing if tone == whole else "segment",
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


def report_of(system: System, audit: SavedAudit) -> Report:
    source = Source.from_path(register.bundle_of(audit))
    if audit.kind == "agent":
        found = agent_bundle.read(source).summary
        document = portfolio.agent_record(audit, found.policy, found.table, found.transcripts)
    else:
        case, evidence = reopened(open_archive(source))
        again = of_case(case, audit.digest)
        if (again.verdict, again.action) != (audit.verdict, audit.action):
            raise InputError(
                "This release does not reach the verdict that was saved, so it cannot write that "
                "report again. The bundle holds it as it was; get that with --bundle."
            )
        named = replace(case.metadata, system=audit.system)
        case = replace(case, metadata=named, decisions=audit.decisions)
        document = report.compose(case, evidence)
    if audit is (latest := system.alike(audit)[-1]):
        return document
    return replace(document, marks=[*document.marks, f"SUPERSEDED {latest.date}"])
