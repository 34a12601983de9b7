"""The result of checking an agent's run, as plain data: the JSON, and what an archive holds.

Turns are numbered from 1 here, as a reader counts them.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from collapsescope.app.read.tables.table import cleaned
from collapsescope.core.agent.policy import Check, NamedPolicy
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.agent.triggers import CheckResult, Status

from . import prices, wording
from .pipeline import AgentResult

LABELS = ("model", "version", "task", "day")


@dataclass(frozen=True, slots=True)
class CheckAudit:
    """`first_turn` is None unless the check triggered; an `advisory` one has only `event_turns`."""

    status: Status
    peak: float | None
    threshold: float
    first_turn: int | None
    event_turns: tuple[int, ...]
    advisory: bool

    @classmethod
    def of(cls, finding: CheckResult) -> Self:
        turns = tuple(turn + 1 for turn in finding.events)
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
    """One run.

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
    compactions: Sequence[int]
    stuck_turns: int
    stuck_tokens: int
    checks: dict[Check, CheckAudit]
    events: Sequence[EventAudit]
    notes: Sequence[str]
    headline: str
    gaps: Sequence[str]
    context_window_source: Literal["given", "log", "price list"] | None
    failed: bool | None
    cost: float | None
    cost_source: Literal["log", "price list", "estimate"] | None
    labels: dict[str, str]
    tool_calls: dict[str, int]
    tool_errors: Mapping[str, Sequence[int]]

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
            notes=[*policy.notes, *wording.notes(result)],
            headline=wording.headline(result),
            gaps=wording.gaps_of(result),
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
        lean = _lean({**fields, "events": []})
        checks = {name: _one_copy(CheckAudit(**check)) for name, check in lean["checks"].items()}
        events = tuple(EventAudit(**event) for event in fields["events"])
        return cls(**lean | {"checks": checks, "events": events})

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def groups(self, field: str) -> list[str]:
        """A run is in the group of every tool that it called."""
        if field == "tool":
            return list(self.tool_calls) or ["(none)"]
        return [self.file if field == "file" else self.labels.get(field, "(not recorded)")]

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


def _lean(value: Any) -> Any:
    """A fleet's runs mostly say the same, so equal texts and lists are in memory only once."""
    if isinstance(value, dict):
        return {_one_copy(key): _lean(item) for key, item in value.items()}
    return _one_copy(tuple(value) if isinstance(value, list) else value)


@lru_cache(maxsize=2048, typed=True)
def _one_copy(value: Any) -> Any:
    return value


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
    labels = {name: cleaned(known.get(name) or "") for name in (*LABELS, *found)}
    return {name: value for name, value in labels.items() if value}
