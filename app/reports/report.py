"""An audit, put together as a document: two pages for the board, then the annex."""

from dataclasses import replace
from string import ascii_uppercase

from collapsescope.app.document import UNVERIFIED, Document, Evidence
from collapsescope.app.lock import Lock

from .blocks import Report, Section, clipped, dotted
from .sections import decision, findings, formalities

FORMAT = 3


def lock_marks(lock: Lock | None) -> list[str]:
    if lock is None:
        return ["DRAFT"]
    if not lock.intact:
        return ["DRAFT: CHANGED SINCE LOCK"]
    return ["LOCKED AGAIN: VERDICT CHANGED"] if lock.overturned else []


def marks(document: Document) -> list[str]:
    found = [UNVERIFIED] if document.metadata.unverified else []
    found += lock_marks(document.lock)
    if document.metadata.example and not document.judged.dataset.synthetic:
        found.append("EXAMPLE")
    return [*found, "SYNTHETIC"] if document.judged.dataset.synthetic else found


def compose(document: Document, evidence: Evidence) -> Report:
    about = document.metadata
    files = [file for file, _ in about.withheld] or document.inputs.names
    runs = document.judged.dataset.runs
    # An audit of versions is of the last.
    subject = str(runs[0].steps[-1]) if runs[0].run.finished else files[0]
    # Of several files, the first is seldom the one that the report follows.
    several = len(files) > 1 and len(runs) > 1
    name = about.system or (
        f"{document.focus.name}, one of {len(runs):,} runs" if several else subject
    )
    locked = f"Limits locked by {document.lock.by}" if document.lock else "Limits not locked"
    period = about.period or document.judged.dataset.period
    annex = [
        findings.what_happened(document),
        findings.can_it_be_fixed(document),
        findings.how_far_to_trust(document),
        *([_agent_findings(document)] if about.agents else []),
        formalities.for_the_rechecker(document, evidence),
    ]
    annex = [section for section in annex if section.blocks]
    return Report(
        title=f"Collapse audit: {clipped(name, 110)}",
        subtitle=dotted(
            f"Period: {period}" if period else "",
            about.owner and f"Owner: {about.owner}",
            f"Audited {about.date}",
            locked,
        ),
        date=about.date,
        marks=marks(document),
        footer=f"collapsescope report, format {FORMAT} · evidence {evidence.digest[:16]}",
        sections=[
            decision.in_short(document),
            decision.before_deciding(document),
            *(
                replace(section, title=f"Annex {letter}. {section.title}", numbered=False)
                for letter, section in zip(ascii_uppercase, annex, strict=False)
            ),
        ],
    )


def _agent_findings(document: Document) -> Section:
    from .sections import agents

    return agents.appended(
        document.metadata.agents, with_transcripts=document.agent_runs is not None
    )
