"""The result of checking agent runs, as plain data: the JSON, and what an archive holds.

Turns are numbered from 1 here, as a reader counts them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.core.agent.policy import Check
from collapsescope.core.agent.triggers import CheckResult, Status

from . import wording
from .pipeline import AgentResult

FORMAT = 1


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class TranscriptAudit:
    """One run. A stored result may have no `headline`."""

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

    @classmethod
    def of(cls, result: AgentResult, policy: NamedPolicy) -> Self:
        transcript, context = result.run.readings.transcript, result.run.readings.context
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
            notes=[*policy.notes, *wording.notes(result)],
            headline=wording.headline(result),
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "checks": {name: CheckAudit(**check) for name, check in fields["checks"].items()},
            "events": [EventAudit(**event) for event in fields["events"]],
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
        return all(check.status in ("disabled", "not_measured") for check in self.checks.values())


@dataclass(frozen=True)
class AgentAudit:
    """`policy` is the name of the policy that the runs were held to."""

    policy: str
    transcripts: list[TranscriptAudit]

    @classmethod
    def of(cls, results: Sequence[AgentResult], policy: NamedPolicy) -> Self:
        return cls(policy.name, [TranscriptAudit.of(result, policy) for result in results])

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        transcripts = [TranscriptAudit.from_dict(run) for run in fields["transcripts"]]
        return cls(fields["policy"], transcripts)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @property
    def triggered(self) -> bool:
        return any(run.triggered for run in self.transcripts)

    @property
    def unchecked(self) -> list[str]:
        return [run.title for run in self.transcripts if run.unchecked]
