"""Many runs as one: how often they fail and loop, what they cost, and which tools go wrong."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.core.agent.policy import NamedPolicy
from collapsescope.core.collapse import Verdict, binomial

from .over_time import tool_variety
from .pipeline import AgentResult
from .result import LABELS, TranscriptAudit

FORMAT = 1

# From this many runs on, the fleet leads, and healthy runs are counted rather than listed.
MANY_RUNS = 10


@dataclass(frozen=True)
class Rate:
    count: int
    among: int

    @classmethod
    def of(cls, outcomes: Iterable[bool | None]) -> Self:
        """None stands for a run of which it is not known."""
        counts = Counter(outcomes)
        return cls(counts[True], counts[True] + counts[False])

    @property
    def share(self) -> float:
        return self.count / self.among

    @property
    def interval(self) -> tuple[float, float]:
        """Exact, at 95%."""
        return binomial.interval(self.count, self.among)

    def to_dict(self, name: str) -> dict[str, Any]:
        count, low, high = (self.count, *self.interval) if self.among else (None, None, None)
        return {name: count, f"{name}_of": self.among, f"{name}_low": low, f"{name}_high": high}


@dataclass(frozen=True)
class Tool:
    name: str
    calls: int
    errors: int


def error_rate(tools: Sequence[Tool]) -> Rate:
    return Rate(sum(tool.errors for tool in tools), sum(tool.calls for tool in tools))


class Fleet:
    """Each rate is among the runs of which it is known. `cost` is that of the `priced` runs."""

    def __init__(self, runs: Sequence[TranscriptAudit]) -> None:
        self.runs = runs
        self.failed = Rate.of(run.failed for run in runs)
        self.looped = Rate.of(run.looped for run in runs if run.checks["repetition"].was_made)
        self.triggered = Rate.of(run.triggered for run in runs if not run.unchecked)
        self.erred = Rate.of(bool(run.tool_errors) for run in runs if run.tool_calls)
        self.unchecked = len(runs) - self.triggered.among
        self.stuck_tokens = sum(run.stuck_tokens for run in runs)
        costs = [run.cost for run in runs if run.cost is not None]
        self.cost, self.priced = sum(costs) if costs else None, len(costs)
        self.synthetic = any(run.synthetic for run in runs)

    @cached_property
    def tools(self) -> list[Tool]:
        """Those with most errors first."""
        calls, errors = Counter[str](), Counter[str]()
        for run in self.runs:
            calls.update(run.tool_calls)
            errors.update({tool: len(turns) for tool, turns in run.tool_errors.items()})
        tools = [Tool(name, calls[name], errors[name]) for name in calls]
        return sorted(tools, key=lambda tool: (-tool.errors, -tool.calls, tool.name))

    @cached_property
    def variety(self) -> JudgedRun | None:
        """That of the tools called, day by day."""
        return tool_variety(self.runs)

    @property
    def narrowed(self) -> bool:
        return self.variety is not None and self.variety.judgement.verdict != Verdict.HEALTHY

    @property
    def fields(self) -> list[str]:
        """What the runs can be broken down by."""
        found = dict.fromkeys(field for run in self.runs for field in run.labels)
        return [*found, "file", "tool"]

    @property
    def usual_field(self) -> str | None:
        """The first in which the runs differ, and that puts several of them together."""
        for field in ("version", "model", "day", "task"):
            if 1 < len({run.labels.get(field) for run in self.runs}) <= len(self.runs) / 2:
                return field
        return None

    def groups(self, field: str) -> dict[str, "Fleet"]:
        """Days in their order. Of other groups, those that most surely fail, then loop, lead."""
        members = defaultdict(list)
        for run in self.runs:
            for value in run.groups(field):
                members[value].append(run)
        found = {value: Fleet(members[value]) for value in sorted(members)}

        def at_least(value: str) -> list[float]:
            rates = found[value].failed, found[value].looped
            return [rate.interval[0] if rate.among else 0 for rate in rates]

        order = found if field == "day" else sorted(found, key=at_least, reverse=True)
        return {value: found[value] for value in order}

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": len(self.runs),
            **self.failed.to_dict("failed"),
            **self.looped.to_dict("looped"),
            **self.triggered.to_dict("triggered"),
            "stuck_tokens": self.stuck_tokens,
            "cost": self.cost,
            "cost_of": self.priced,
            "tools": [
                asdict(tool) | dict(zip(("low", "high"), error_rate([tool]).interval, strict=True))
                for tool in self.tools
            ],
        }


@dataclass(frozen=True)
class AgentAudit:
    """`policy` is the name of the policy that the runs were held to.

    `by` is what they are broken down by, if that was asked for.
    """

    policy: str
    transcripts: list[TranscriptAudit]
    by: str | None = None

    def __post_init__(self) -> None:
        if self.by is not None and self.by not in self.fleet.fields:
            fields = listing(self.fleet.fields, 12)
            raise InputError(f"These logs record no {quote(self.by)}. --by takes {fields}.")

    @classmethod
    def of(cls, results: Sequence[AgentResult], policy: NamedPolicy) -> Self:
        return cls(policy.name, [TranscriptAudit.of(result, policy) for result in results])

    def to_dict(self) -> dict[str, Any]:
        """A log's other fields may be anything at all, and are left out unless asked for."""
        listed = []
        for run in self.transcripts:
            labels = {name: run.labels[name] for name in run.labels if name in (*LABELS, self.by)}
            listed.append(json.loads(replace(run, labels=labels).to_json()))
        grouped = self.fleet.groups(self.by) if self.by else {}
        groups = [{"value": value, **group.to_dict()} for value, group in grouped.items()]
        fleet = self.fleet.to_dict() | {"by": self.by, "groups": groups}
        return {"format": FORMAT, "policy": self.policy, "fleet": fleet, "transcripts": listed}

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(self.transcripts)

    @property
    def is_fleet(self) -> bool:
        return len(self.transcripts) >= MANY_RUNS

    @property
    def triggered(self) -> bool:
        return self.fleet.triggered.count > 0

    @property
    def unchecked(self) -> list[str]:
        return [run.title for run in self.transcripts if run.unchecked]

    @property
    def ranked(self) -> list[TranscriptAudit]:
        return sorted(self.transcripts, key=lambda run: run.rank, reverse=True)

    @property
    def listed(self) -> list[TranscriptAudit]:
        """Worst first. Of many runs, only those that are flagged."""
        return [run for run in self.ranked if run.flagged or not self.is_fleet]

    @property
    def gaps(self) -> list[str]:
        """What could not be checked, each with the runs that it concerns."""
        runs = defaultdict(list)
        for run in self.transcripts:
            for gap in run.gaps:
                runs[gap].append(run)
        return [
            f"{first.title} and {len(others)} more: {gap}" if others else f"{first.title}: {gap}"
            for gap, (first, *others) in runs.items()
        ]


@dataclass(frozen=True)
class CheckedRuns:
    """What a report is made from. `focus` gives the one run that it details, with its turns."""

    audit: AgentAudit
    sources: Sequence[Source]
    policy: NamedPolicy
    focus: Callable[[], AgentResult]
