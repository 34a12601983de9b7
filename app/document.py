"""An audit with everything around it: its inputs, who it is for, and its lock."""

import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from collapsescope.app.analysis.portfolio import Decision
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.lock import Lock
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Source
from collapsescope.app.wording.beside.finding import Finding
from collapsescope.app.wording.beside.findings import findings

UNVERIFIED = "FROM A BUNDLE THAT DOES NOT VERIFY"


@dataclass(frozen=True, kw_only=True)
class ReportMetadata:
    """What the user says about an audit. `run` is the one to report in full; by default, the worst.

    Where texts were withheld, `withheld` has each original file's name and SHA-256, and
    `reading` says how they were read, and `withheld_segments` how many of each run's were worse
    than the whole. `agents` is a table of agent findings, header first.
    `unverified` has what was wrong with the bundle that the audit was reopened from.
    """

    date: str = ""
    system: str = ""
    owner: str = ""
    rationale: str = ""
    examples: bool = False
    run: str | None = None
    withheld: tuple[tuple[str, str], ...] = ()
    reading: tuple[str, ...] = ()
    agents: tuple[tuple[str, ...], ...] = ()
    unverified: tuple[str, ...] = ()
    withheld_segments: tuple[tuple[str, int], ...] = ()

    def told(self, audit: JudgedRuns) -> JudgedRuns:
        """The audit of a confidential copy, with what only the original could show."""
        if not (worse := dict(self.withheld_segments)):
            return audit
        results = [replace(e, withheld_segments=worse.get(e.name, 0)) for e in audit.results]
        return replace(audit, results=results)


@dataclass(frozen=True)
class Checked:
    """One check of one agent run. `turns`, from 1, are where it began to fire."""

    run: str
    check: str
    status: str
    turns: tuple[int, ...]


@dataclass(frozen=True)
class AgentRuns:
    """All that it takes to recompute the table of agent findings.

    `windows` has the context windows that the user gave, by their transcripts' names.
    """

    transcripts: tuple[Source, ...]
    policy: NamedPolicy
    windows: dict[str, int]
    findings: tuple[Checked, ...]


@dataclass(frozen=True, eq=False)
class Case:
    """`decisions`, oldest first, come from the register. They are never part of a bundle."""

    inputs: Inputs
    audit: JudgedRuns
    particulars: ReportMetadata
    lock: Lock | None = None
    decisions: tuple[Decision, ...] = ()
    agent_runs: AgentRuns | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "audit", self.particulars.told(self.audit))

    @property
    def focus(self) -> JudgedRun:
        named = (each for each in self.audit.results if each.name == self.particulars.run)
        return next(named, self.audit.worst)

    @property
    def findings(self) -> list[Finding]:
        return findings(self.audit, self.focus, quoting=self.particulars.examples)


def today() -> str:
    """SOURCE_DATE_EPOCH is the usual way to ask a tool for the same bytes on another day."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH", "")
    now = datetime.fromtimestamp(int(epoch[:11]), UTC) if epoch.isdecimal() else datetime.now()
    return now.date().isoformat()
