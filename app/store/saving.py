"""From an audit to the register's row for it, and from a row back to its report.

What is saved is never changed: a later audit supersedes it.
"""

from dataclasses import replace
from datetime import date

from collapsescope.app.agents.result import CheckedRuns
from collapsescope.app.document import Document, Evidence, ReportMetadata, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.portfolio import UNCONFIRMED, SavedAudit, System, tidy
from collapsescope.app.read.source import Source
from collapsescope.app.reports import portfolio
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.report import compose
from collapsescope.app.result import Audit
from collapsescope.core.collapse import Verdict

from . import agents, archive, bundles, database, folder, register, signing, verify
from .sharing import shared

LONGEST_NAME = 200


def check(metadata: ReportMetadata) -> None:
    """Whether such an audit can be saved: to be asked before the work, which may be long."""
    if not tidy(metadata.system):
        raise InputError("An audit is saved under its system's name. Give one with --system.")
    if len(metadata.system) > LONGEST_NAME:
        raise InputError(f"--system may have {LONGEST_NAME} characters at most. Shorten it.")
    # With a mistyped year it would stay the current audit, and it cannot be taken back.
    if (date.fromisoformat(metadata.date) - date.fromisoformat(today())).days > 365:
        raise InputError(f"{quote(metadata.date)} is over a year from now. Correct --date.")
    if metadata.unverified:
        raise InputError("It comes from a bundle that does not verify. Audit the original data.")
    with database.transaction():
        pass


def save_audit(document: Document) -> SavedAudit:
    """The lock's log must be up to date."""
    check(document.metadata)
    row = _row(shared(document).audit, document.metadata, bundles.digest_of(document))
    if bundle := bundles.unchanged_bundle(document):
        row = _with_key(row, bundle.verification.signer)
    folder.put(row, lambda file: bundles.write(document, file))
    return row


def save_agent_audit(checked: CheckedRuns, metadata: ReportMetadata) -> SavedAudit:
    check(metadata)
    summary, entries = agents.audit_entries(checked, metadata)
    row = _agent_row(summary, archive.digest_of("agent", archive.checksums(entries)))
    folder.put(row, lambda file: archive.write("agent", entries, file))
    return row


def row_of_dropped(source: Source, unnamed: str) -> SavedAudit:
    """`unnamed` is the system's name for a bundle that gives none. Raises InputError."""
    found = archive.open_archive(source)
    verification = verify.verify(found)
    unconfirmed = verification.differences == [verify.NOT_VOUCHED_FOR]
    if not (verification or unconfirmed):
        raise InputError(f"It does not verify. {' '.join(verification.differences[:3])}")
    if found.kind == "agent":
        row = _agent_row(agents.summary_of(found), found.digest)
    else:
        record = bundles.read(found)
        audit = record.document.audit if record.is_current else record.audit
        row = _row(audit, record.document.metadata, found.digest)
    if unconfirmed:
        # It is intact, so it is kept. But dropping it in must not make its answer count.
        headline = f"{row.headline}. {verification.today[1].rstrip('.')}"
        tone = max(row.tone, Verdict.WARNING)
        row = replace(row, standing=UNCONFIRMED, headline=tidy(headline), tone=tone)
    try:
        if date.fromisoformat(row.date).isoformat() != row.date:
            raise ValueError
    except ValueError:
        raise InputError(f"Its date, {quote(row.date)}, is not a day.") from None
    return _with_key(replace(row, system=row.system or tidy(unnamed)), found.signer)


def _with_key(row: SavedAudit, signer: str | None) -> SavedAudit:
    if signer is not None and signer == signing.own_fingerprint():
        return row
    return replace(row, outside_key=signer or "none")


def _row(audit: Audit, metadata: ReportMetadata, digest: str) -> SavedAudit:
    """Of the worst run, whichever the report follows."""
    worst, tone = audit.worst, audit.worst.tone
    # In older records, a segment that is amiss left no trace on its run.
    if audit.segments or metadata.withheld_segments:
        tone = max(tone, Verdict.WARNING)
    several = len(audit.runs) + len(audit.skipped_runs) > 1
    return SavedAudit(
        digest=digest,
        kind="trajectory",
        system=tidy(metadata.system),
        owner=tidy(metadata.owner),
        date=metadata.date,
        headline=tidy(audit.headline),
        standing=worst.standing if tone == worst.tone else "segment",
        tone=tone,
        synthetic=audit.synthetic,
        verdict=worst.verdict,
        action=worst.action,
        firm=worst.firm,
        run=tidy(worst.name) if several else None,
        level=worst.level,
        unit=worst.unit,
    )


def _agent_row(summary: agents.Summary, digest: str) -> SavedAudit:
    return SavedAudit(
        digest=digest,
        kind="agent",
        system=tidy(summary.system),
        owner=tidy(summary.owner),
        date=summary.date,
        headline=tidy(summary.headline),
        standing="triggered" if summary.triggered else "ok",
        tone=summary.tone,
        synthetic=summary.synthetic,
    )


def report_of(system: System, saved: SavedAudit) -> Report:
    """Made again, with the decisions on it. The bundle stays as it is."""
    source = Source.from_path(register.bundle_of(saved))
    if saved.kind == "agent":
        summary = agents.summary_of(archive.open_archive(source))
        report = portfolio.agent_record(saved, summary.policy, summary.table, summary.transcripts)
    else:
        report = _report_of_runs(verify.reopen(source), saved)
    latest = system.alike(saved)[-1]
    if saved is latest:
        return report
    return replace(report, marks=[*report.marks, f"SUPERSEDED {latest.date}"])


def _report_of_runs(document: Document, saved: SavedAudit) -> Report:
    bundle = document.bundle
    assert bundle is not None
    metadata = replace(document.metadata, system=saved.system)
    document = replace(document, metadata=metadata, decisions=saved.decisions)
    if not bundle.is_current:
        return portfolio.earlier_record(document, saved)
    return compose(document, Evidence(saved.digest, bundle.versions))
