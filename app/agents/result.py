"""The result of checking agent runs, as plain data: the JSON, and what an archive holds.

Turns are numbered from 1 here, as a reader counts them.
"""

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

import numpy as np

from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Source
from collapsescope.core.agent.policy import Check
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.agent.triggers import CheckResult, Status

from . import fleet, prices, wording
from .pipeline import AgentResult

FORMAT = 1

LABELS = ("model", "version", "task", "day")


@dataclass(frozen=True, slots=True)
class CheckAudit:
    """`first_turn` is None unless the check triggered; an `advisory` one has only `event_turns`."""

    status: Status
    peak: float | None
    threshold: float
    first_turn: int | None
    event_turns: list[int]
    advisory: bool

    @classmethod
    def of(cls, finding: CheckResult) -> Self:
        turns = [turn + 1 for turn in finding.events]
        first_turn = turns[0] if finding.status == "triggered" else None
        return cls(
            finding.status, finding.peak, finding.threshold, first_turn, turns, finding.advisory
        )

    @property
    def events(self) -> tuple[int, ...]:
        """Numbered from 0, as a live result's are."""
        return tuple(turn - 1 for turn in self.event_turns)

    @property
    def was_made(self) -> bool:
        return self.status in ("ok", "triggered")


@dataclass(frozen=True)
class EventAudit:
    """`identical` says of a loop whether its turns repeat exactly. It is None for other checks."""

    check: Check
    turn: int
    evidence: str
    evidence_turns: list[int]
    identical: bool | None

    @classmethod
    def of(cls, result: AgentResult, turn: int, finding: CheckResult) -> Self:
        grounds = result.grounds(turn, finding)
        return cls(
            check=finding.check,
            turn=turn + 1,
            evidence=wording.evidence(result, turn, finding)[0],
            evidence_turns=[named + 1 for named in grounds.turns],
            identical=grounds.identical if grounds.repeats else None,
        )


@dataclass(frozen=True, slots=True)
class TranscriptAudit:
    """One run. A stored result may have none of the fields that have a default.

    gaps: the notes on what could not be checked.
    failed: None where the log has no outcome. cost: in US dollars; None where it is not known.
    tool_errors: for each tool, the turn of each call that failed.
    """

    file: str
    name: str
    source_format: str
    synthetic: bool
    turns: int
    peak_context_tokens: int
    context_estimated: bool
    context_window: int | None
    compactions: list[int]
    stuck_turns: int
    stuck_tokens: int
    checks: dict[Check, CheckAudit]
    events: list[EventAudit]
    notes: list[str]
    headline: str = ""
    gaps: list[str] = field(default_factory=list)
    context_window_source: Literal["given", "log", "price list"] | None = None
    failed: bool | None = None
    cost: float | None = None
    cost_source: Literal["log", "price list", "estimate"] | None = None
    labels: dict[str, str] = field(default_factory=dict)
    tool_calls: dict[str, int] = field(default_factory=dict)
    tool_errors: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, result: AgentResult, policy: NamedPolicy) -> Self:
        transcript, context = result.run.readings.transcript, result.run.readings.context
        calls, errors = Counter[str](), dict[str, list[int]]()
        for number, turn in enumerate(transcript.turns, 1):
            for call in turn.calls:
                if call.name:
                    calls[call.name] += 1
                if call.name and call.failed:
                    errors.setdefault(call.name, []).append(number)
        cost = prices.cost(result.run.readings)
        return cls(
            file=result.run.file,
            name=transcript.name,
            source_format=transcript.source_format,
            synthetic=transcript.synthetic,
            turns=len(transcript.turns),
            peak_context_tokens=int(np.nanmax(context.tokens)),
            context_estimated=context.estimated,
            context_window=result.window,
            compactions=[turn + 1 for turn in context.compactions],
            stuck_turns=len(result.stuck.turns),
            stuck_tokens=result.stuck.tokens,
            checks={check: CheckAudit.of(finding) for check, finding in result.findings.items()},
            events=[EventAudit.of(result, turn, finding) for turn, finding in result.events],
            notes=list(map(sys.intern, [*policy.notes, *wording.notes(result)])),
            headline=wording.headline(result),
            gaps=list(map(sys.intern, wording.gaps_of(result))),
            context_window_source=_window_source(result),
            failed=transcript.failed,
            cost=cost,
            cost_source=None if cost is None else _cost_source(result),
            labels=_labels(transcript),
            tool_calls=dict(calls),
            tool_errors=errors,
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "checks": {name: CheckAudit(**check) for name, check in fields["checks"].items()},
            "events": [EventAudit(**event) for event in fields["events"]],
            # A fleet's runs have the same few notes, which need be in memory only once.
            "notes": list(map(sys.intern, fields["notes"])),
            "gaps": list(map(sys.intern, fields.get("gaps", ()))),
        }
        return cls(**{**fields, **parts})

    @property
    def title(self) -> str:
        return f"{self.file}: {self.name}" if self.name else self.file

    @property
    def triggered(self) -> bool:
        return any(check.status == "triggered" for check in self.checks.values())

    @property
    def unchecked(self) -> bool:
        """Not one check could run."""
        return not any(check.was_made for check in self.checks.values())

    @property
    def looped(self) -> bool:
        return self.checks["repetition"].status == "triggered"

    @property
    def flagged(self) -> bool:
        """There is something to read in it, or nothing is known of it."""
        return bool(self.events) or self.unchecked

    @property
    def window_given(self) -> int | None:
        return self.context_window if self.context_window_source == "given" else None

    @property
    def rank(self) -> tuple[int, ...]:
        """Higher is worse: by turns stuck, then tokens stuck, triggers, events and failure."""
        triggers = sum(check.status == "triggered" for check in self.checks.values())
        return self.stuck_turns, self.stuck_tokens, triggers, len(self.events), bool(self.failed)


def _window_source(result: AgentResult) -> Literal["given", "log", "price list"] | None:
    if result.window_assumed:
        return "price list" if result.window else None
    return "given" if result.window_given else "log"


def _cost_source(result: AgentResult) -> Literal["log", "price list", "estimate"]:
    if result.run.readings.transcript.cost is not None:
        return "log"
    return "estimate" if result.run.readings.context.estimated else "price list"


def _labels(transcript: Transcript) -> dict[str, str]:
    """The usual ones first."""
    started = next((turn.timestamp for turn in transcript.turns if turn.timestamp), None)
    day = started and datetime.fromisoformat(started).date().isoformat()
    found = dict(transcript.labels)
    known = found | {"model": transcript.model, "day": day or found.get("day")}
    return {name: value for name in (*LABELS, *found) if (value := known.get(name))}


@dataclass(frozen=True)
class AgentAudit:
    """`policy` is the name of the policy that the runs were held to.

    `by` is what they are broken down by, if that was asked for.
    """

    policy: str
    transcripts: list[TranscriptAudit]
    by: str | None = None

    @classmethod
    def of(cls, results: Sequence[AgentResult], policy: NamedPolicy) -> Self:
        return cls(policy.name, [TranscriptAudit.of(result, policy) for result in results])

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        transcripts = [TranscriptAudit.from_dict(run) for run in fields["transcripts"]]
        return cls(fields["policy"], transcripts, fields.get("fleet", {}).get("by"))

    def to_dict(self) -> dict[str, Any]:
        """A log's other fields may be anything at all, and are left out unless asked for."""
        listed = []
        for run in self.transcripts:
            labels = {name: run.labels[name] for name in run.labels if name in (*LABELS, self.by)}
            listed.append(asdict(replace(run, labels=labels)))
        return {
            "format": FORMAT,
            "policy": self.policy,
            "fleet": fleet.to_dict(self.transcripts, self.by),
            "transcripts": listed,
        }

    @property
    def triggered(self) -> bool:
        return any(run.triggered for run in self.transcripts)

    @property
    def unchecked(self) -> list[str]:
        return [run.title for run in self.transcripts if run.unchecked]

    @property
    def ranked(self) -> list[TranscriptAudit]:
        return sorted(self.transcripts, key=lambda run: run.rank, reverse=True)

    @property
    def gaps(self) -> list[str]:
        """What could not be checked, each with the runs that it concerns."""
        runs: dict[str, list[str]] = {}
        for run in self.transcripts:
            for gap in run.gaps:
                runs.setdefault(gap, []).append(run.title)
        return [
            f"{first} and {len(others)} more: {gap}" if others else f"{first}: {gap}"
            for gap, (first, *others) in runs.items()
        ]


@dataclass(frozen=True)
class CheckedRuns:
    """What a report is made from. `focus` gives the one run that it details, with its turns."""

    audit: AgentAudit
    sources: Sequence[Source]
    policy: NamedPolicy
    focus: Callable[[], AgentResult]
