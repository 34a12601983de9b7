"""From an audit to the register's row for it, and from a row back to its report.

What is saved is never changed: a later audit supersedes it.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from operator import attrgetter
from typing import IO, Any

from collapsescope.app.agents.fleet import CheckedRuns
from collapsescope.app.document import Document, Evidence, ReportMetadata, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.period import Period, data_key, spanned
from collapsescope.app.portfolio import UNCONFIRMED, Saved, SavedAudit, System, tidy
from collapsescope.app.read.source import Source
from collapsescope.app.reports import portfolio
from collapsescope.app.reports.blocks import Report
from collapsescope.app.reports.report import compose
from collapsescope.app.result import Audit
from collapsescope.core.collapse import Verdict

from . import agents, archive, bundles, database, folder, register, signing, verify
from .sharing import shared

LONGEST_NAME = 200
EXAMPLE_DATA = "It is an audit of an example, and the register is for your own systems."


def check(metadata: ReportMetadata) -> None:
    """Whether such an audit can be saved: to be asked before the work, which may be long."""
    if not tidy(metadata.system):
        raise InputError("An audit is saved under its system's name. Give one with --system.")
    if len(metadata.system) > LONGEST_NAME:
        raise InputError(f"--system may have {LONGEST_NAME} characters at most. Shorten it.")
    # With a mistyped year it would stay the current audit.
    days = {"date": metadata.date, "period": metadata.period.end if metadata.period else today()}
    for word, day in days.items():
        if (date.fromisoformat(day) - date.fromisoformat(today())).days > 365:
            raise InputError(f"{quote(day)} is over a year from now. Correct --{word}.")
    if metadata.example:
        raise InputError(EXAMPLE_DATA)
    if metadata.unverified:
        raise InputError("It comes from a bundle that does not verify. Audit the original data.")
    with database.transaction():
        pass


def save_audit(document: Document) -> Saved:
    """The lock's log must be up to date."""
    check(document.metadata)
    copy = shared(document)
    # A confidential copy has lost its filters, which tell one file's audits apart.
    row = replace(row_of(copy, copy.audit, bundles.digest_of(document)), data=document.data_key)
    if bundle := bundles.unchanged_bundle(document):
        row = _with_key(row, bundle.verification.signer)
    return _put(
        row,
        lambda day: bundles.digest_of(document.dated(day)),
        lambda file: bundles.write(document, file),
    )


def save_agent_audit(checked: CheckedRuns, metadata: ReportMetadata) -> Saved:
    check(metadata)

    def digest_on(day: str) -> str:
        _, dated = agents.audit_entries(checked, replace(metadata, date=day))
        return archive.digest_of("agent", archive.checksums(dated))

    summary, entries = agents.audit_entries(checked, metadata)
    row = _agent_row(summary, archive.digest_of("agent", archive.checksums(entries)))
    return _put(row, digest_on, lambda file: archive.write("agent", entries, file))


def _put(
    row: SavedAudit, digest_on: Callable[[str], str], write: Callable[[IO[bytes]], None]
) -> Saved:
    """The same data adds nothing if only the date is new, or if its answer has been decided on."""
    twin = None
    for system in register.read(row.system).systems:
        for audit in system.withdrawn:
            if audit.withdrawal and audit.digest == row.digest:
                raise InputError(
                    f"This very audit was withdrawn on {audit.withdrawal.date}: "
                    f"{quote(audit.withdrawal.reason, 200)}. To save it after all, say why in its "
                    "rationale."
                )
        twin = next(filter(row.same_subject, reversed(system.alike(row))), None)
    if twin and twin.file and (twin.data, twin.period) == (row.data, row.period):
        # Not by the headline, which another release may word otherwise.
        answer = attrgetter("standing", "severity", "firm", "run")
        same_answer = answer(twin) == answer(row)
        if twin.digest == row.digest or (same_answer and twin.decisions):
            return Saved(twin, is_new=False)
        if same_answer and twin.date != row.date and digest_on(twin.date) == twin.digest:
            return Saved(twin, is_new=False)
    folder.put(row, write)
    return Saved(row, is_new=True)


def subject_of_bundle(source: Source) -> dict[str, Any]:
    """The fields of its row that say what it is an audit of. Raises InputError."""
    found = archive.open_archive(source)
    if found.kind == "agent":
        return {"data": _agent_row(agents.summary_of(found), found.digest).data}
    record = bundles.read(found)
    return _subject(record.document, record.audit)


def period_of(document: Document, audit: Audit) -> Period | None:
    """From the result, so that an older bundle's data need not be read again."""
    ends = (run.steps["step"][end] for run in audit.runs for end in (0, -1))
    return document.metadata.period or spanned(ends)


def _subject(document: Document, audit: Audit) -> dict[str, Any]:
    since = document.recipe.since
    return {
        "period": period_of(document, audit),
        "data": document.data_key,
        "follows": since.digest if since else None,
    }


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
        if record.document.metadata.example:
            raise InputError(EXAMPLE_DATA)
        row = row_of(record.document, audit, found.digest)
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


def row_of(document: Document, audit: Audit, digest: str) -> SavedAudit:
    """Of the worst run, which the report follows too."""
    metadata, worst, tone = document.metadata, audit.worst, audit.worst.tone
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
        **_subject(document, audit),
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
        data=data_key(sha256 for _, sha256 in summary.transcripts),
    )


def report_of(system: System, saved: SavedAudit) -> Report:
    """Made again, with the decisions on it. The bundle stays as it is."""
    source = Source.from_path(register.bundle_of(saved))
    if saved.kind == "agent":
        summary = agents.summary_of(archive.open_archive(source))
        report = portfolio.agent_record(saved, summary.policy, summary.table, summary.transcripts)
    else:
        document = replace(verify.reopen(source), follow_up=system.follow_up(saved))
        report = _report_of_runs(document, saved)
    if saved.withdrawal:
        return replace(report, marks=[*report.marks, f"WITHDRAWN {saved.withdrawal.date}"])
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
