"""An audit, put together as a document."""

from collapsescope.app.document import UNVERIFIED, Case

from .blocks import Report, Section, clipped
from .bundle.evidence import FORMAT, Evidence
from .sections import decision, findings, formalities


def marks(case: Case) -> list[str]:
    found = [UNVERIFIED] if case.particulars.unverified else []
    if case.lock is None:
        found.append("DRAFT")
    elif not case.lock.intact:
        found.append("DRAFT: CHANGED SINCE LOCK")
    elif case.lock.overturned:
        found.append("LOCKED AGAIN: VERDICT CHANGED")
    return [*found, "SYNTHETIC"] if case.audit.dataset.synthetic else found


def compose(case: Case, evidence: Evidence) -> Report:
    about = case.particulars
    files, runs = [each for each, _ in about.withheld] or case.inputs.names, case.audit.dataset.runs
    # Of several files, the first is seldom the one that the report follows.
    several = len(files) > 1 and len(runs) > 1
    name = about.system or (
        f"{case.focus.name}, one of {len(runs):,} runs" if several else files[0]
    )
    locked = (
        "Thresholds not locked"
        if case.lock is None
        else f"Thresholds locked by {clipped(case.lock.by, 60)}"
    )
    return Report(
        title=f"Collapse audit: {clipped(name, 110)}",
        subtitle=" · ".join(
            filter(None, [about.owner and f"Owner: {clipped(about.owner, 80)}", about.date, locked])
        ),
        date=about.date,
        marks=marks(case),
        footer=f"collapsescope report, format {FORMAT} · evidence {evidence.digest[:16]}",
        sections=[
            decision.decision(case),
            findings.what_happened(case),
            findings.can_it_be_fixed(case),
            findings.how_far_to_trust(case),
            *([_agent_findings(case)] if about.agents else []),
            formalities.for_the_rechecker(case, evidence),
        ],
    )


def _agent_findings(case: Case) -> Section:
    from .sections import agents

    return agents.appended(case.particulars.agents, with_transcripts=case.agent_runs is not None)
