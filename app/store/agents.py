"""Agent runs in an archive: those attached to an audit, and an audit of agents on its own."""

import json
from dataclasses import dataclass, replace
from typing import Any

from collapsescope.app.agents import fleet_wording, wording
from collapsescope.app.agents.attached import AgentRuns, Checked, runs_of
from collapsescope.app.agents.fleet import CheckedRuns
from collapsescope.app.document import ReportMetadata
from collapsescope.app.errors import InputError
from collapsescope.app.read.policy_file import write_policy
from collapsescope.app.reports.blocks import table_of
from collapsescope.app.reports.render import render
from collapsescope.app.reports.sections.agents import compose
from collapsescope.app.validation import plain, validated
from collapsescope.core.agent.policy import NamedPolicy
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.collapse import Verdict

from .archive import HTML, PDF, RESULTS, Archive, original_from, original_record

FORMAT = 2
SUMMARY = "summary.json"


def dump_attached(stored: AgentRuns) -> bytes:
    """The turns that the checks read, and of the logs only their names and digests."""
    record = {
        "format": FORMAT,
        "transcripts": [original_record(source) for source in stored.transcripts],
        "policy": {"name": stored.policy.name, "policy": vars(stored.policy.policy)},
        "context_windows": stored.windows,
        "findings": plain(stored.findings),
        "runs": [
            [run.file, plain(replace(run.readings.transcript, notes=(), labels=()))]
            for run in runs_of(stored)
        ],
    }
    return json.dumps(record).encode()


def load_attached(record: dict[str, Any]) -> AgentRuns:
    return AgentRuns(
        tuple(map(original_from, record["transcripts"])),
        validated(NamedPolicy, record["policy"]),
        validated(dict[str, int], record["context_windows"]),
        validated(tuple[Checked, ...], record["findings"]),
        validated(tuple[tuple[str, Transcript], ...], record["runs"]),
    )


@dataclass(frozen=True, kw_only=True)
class Summary:
    """`table` has a row a run, header first; `transcripts` each file's name and SHA-256."""

    system: str
    owner: str
    date: str
    policy: str
    headline: str
    triggered: bool
    tone: Verdict
    synthetic: bool
    table: tuple[tuple[str, ...], ...]
    transcripts: tuple[tuple[str, str], ...]


def audit_entries(
    checked: CheckedRuns, metadata: ReportMetadata
) -> tuple[Summary, dict[str, bytes]]:
    """Transcripts often hold secrets, so only their names and checksums are kept."""
    audit = checked.audit
    whole, columns = audit.fleet, fleet_wording.runs_table(audit.listed)
    alone = checked.focus() if len(whole.runs) == 1 else None
    summary = Summary(
        system=metadata.system,
        owner=metadata.owner,
        date=metadata.date,
        policy=audit.policy,
        headline=wording.headline(alone) if alone else fleet_wording.headline(whole),
        triggered=audit.triggered,
        tone=wording.severity(alone) if alone else fleet_wording.tone(whole),
        synthetic=whole.synthetic,
        table=(tuple(columns), *map(tuple, table_of(columns).rows)),
        transcripts=tuple((source.name, source.sha256) for source in checked.sources),
    )
    report = compose(checked, metadata)
    return summary, {
        SUMMARY: json.dumps(plain(summary), indent=2).encode(),
        RESULTS: json.dumps(audit.to_dict(), allow_nan=False).encode(),
        "COLLAPSE.md": write_policy(checked.policy.policy),
        HTML: render(report, ".html"),
        PDF: render(report, ".pdf"),
    }


def summary_of(found: Archive) -> Summary:
    try:
        return validated(Summary, json.loads(found.entry(SUMMARY)))
    except (ValueError, RecursionError):
        raise InputError("This agent audit is damaged. Get a whole copy.") from None
