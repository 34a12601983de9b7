"""Agent runs in an archive: those attached to an audit, and an audit of agents on its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from collapsescope.app.agents import fleet_wording, pipeline, wording
from collapsescope.app.agents.fleet import CheckedRuns
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.document import AgentRuns, Checked, ReportMetadata
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.policy_file import NamedPolicy, write_policy
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.reports.blocks import table_of
from collapsescope.app.reports.render import render
from collapsescope.app.reports.sections.agents import compose
from collapsescope.app.validation import plain, validated
from collapsescope.core.agent.policy import Policy
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.agent.triggers import Readings
from collapsescope.core.collapse import Verdict

from .archive import HTML, PDF, RESULTS, Archive, original_from, original_record

FORMAT = 2
SUMMARY = "summary.json"


# Runs that are attached to an audit


def attached(
    transcripts: Sequence[Source], results: Sequence[AgentResult], policy: NamedPolicy
) -> AgentRuns:
    windows = {result.run.file: result.window_given for result in results if result.window_given}
    return AgentRuns(tuple(transcripts), policy, windows, _checked(results))


def _checked(results: Sequence[AgentResult]) -> tuple[Checked, ...]:
    return tuple(
        Checked(result.run.title, check, found.status, tuple(turn + 1 for turn in found.events))
        for result in results
        for check, found in result.findings.items()
    )


def runs_of(stored: AgentRuns) -> list[AgentRun]:
    """Ready to be checked, whether they come from the logs or from a bundle."""
    if stored.kept:
        return [AgentRun(file, Readings(transcript)) for file, transcript in stored.kept]
    return pipeline.read_runs(stored.transcripts)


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


def load_attached(content: bytes) -> AgentRuns:
    record = json.loads(content)
    return AgentRuns(
        tuple(map(original_from, record["transcripts"])),
        validated(NamedPolicy, record["policy"]),
        validated(dict[str, int], record["context_windows"]),
        validated(tuple[Checked, ...], record["findings"]),
        validated(tuple[tuple[str, Transcript], ...], record["runs"]),
    )


@dataclass(frozen=True)
class Recheck:
    """What the checks give today, how that differs from the record, and what could not be done."""

    results: list[AgentResult]
    differences: list[str]
    notes: list[str]


def recheck(stored: AgentRuns, *, turns_too: bool) -> Recheck:
    policy, runs = stored.policy.policy, runs_of(stored)
    skipped = {(was.run, was.check) for was in stored.findings if was.status == "not_measured"}
    for run in runs:
        for check in run.pending(policy):
            if (run.title, check) in skipped:
                continue
            # A stranger's bundle does not get to choose what is downloaded or loaded.
            if check == "drift" and policy.embedding_model != Policy().embedding_model:
                run.obstacles[check] = f"It takes the model {quote(policy.embedding_model)}."
            else:
                pipeline.measure(run, check, policy, no_progress, use_cache=False)
    results = [pipeline.judge(run, policy, stored.windows.get(run.file)) for run in runs]
    found = _checked(results)
    if [(now.run, now.check) for now in found] != [(was.run, was.check) for was in stored.findings]:
        return Recheck(results, ["The agent findings are not of the runs that it holds."], [])
    obstacles: dict[tuple[str, str], str] = {
        (run.title, check): why for run in runs for check, why in run.obstacles.items()
    }
    differences, notes = [], []
    for was, now in zip(stored.findings, found, strict=True):
        if why := obstacles.get((now.run, now.check)):
            notes.append(f"The agents' {now.check} findings were not recomputed. {why}")
        elif was.status != now.status or (turns_too and was.turns != now.turns):
            differences.append(
                f"The {now.check} check of {quote(now.run)} is recorded as {_in_words(was)}, "
                f"but comes out as {_in_words(now)}."
            )
    return Recheck(results, differences, list(dict.fromkeys(notes)))


def _in_words(checked: Checked) -> str:
    status = checked.status.replace("_", " ")
    turns = ", ".join(map(str, checked.turns[:5]))
    return f"{status} at turn {turns}" if turns else status


# An audit of agents, as the register keeps it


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
