"""Many runs as one: how often they fail and loop, what they cost, and which tools go wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.core.collapse import binomial

if TYPE_CHECKING:
    from .result import TranscriptAudit

# From this many runs on, the fleet leads, and healthy runs are counted rather than listed.
MANY_RUNS = 10
NOT_RECORDED = "(not recorded)"


@dataclass(frozen=True)
class Rate:
    count: int
    among: int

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


@dataclass(frozen=True)
class Fleet:
    """`failed` is among the runs with an outcome, and `looped` among those that could be checked.

    `cost` is that of the `priced` runs. `tools` has those with most errors first. A fleet has
    `narrowed` where the variety of its tools, day by day, is not healthy.
    """

    runs: int
    failed: Rate
    looped: Rate
    triggered: Rate
    unchecked: int
    stuck_tokens: int
    cost: float | None
    priced: int
    tools: list[Tool]
    narrowed: bool = False

    @classmethod
    def of(cls, runs: Sequence[TranscriptAudit]) -> Self:
        outcomes = [run.failed for run in runs if run.failed is not None]
        loops = [run.looped for run in runs if run.checks["repetition"].was_made]
        fired = [run.triggered for run in runs if not run.unchecked]
        costs = [run.cost for run in runs if run.cost is not None]
        calls, errors = Counter[str](), Counter[str]()
        for run in runs:
            calls.update(run.tool_calls)
            errors.update({tool: len(turns) for tool, turns in run.tool_errors.items()})
        tools = [Tool(name, calls[name], errors[name]) for name in sorted(calls)]
        return cls(
            runs=len(runs),
            failed=Rate(sum(outcomes), len(outcomes)),
            looped=Rate(sum(loops), len(loops)),
            triggered=Rate(sum(fired), len(fired)),
            unchecked=len(runs) - len(fired),
            stuck_tokens=sum(run.stuck_tokens for run in runs),
            cost=sum(costs) if costs else None,
            priced=len(costs),
            tools=sorted(tools, key=lambda tool: (-tool.errors, -tool.calls)),
        )

    @property
    def tool_errors(self) -> Rate:
        return error_rate(self.tools)

    def to_dict(self) -> dict[str, Any]:
        return {
            "runs": self.runs,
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


def fields(runs: Sequence[TranscriptAudit]) -> list[str]:
    """What the runs can be broken down by."""
    found = dict.fromkeys(field for run in runs for field in run.labels)
    return [*found, "file", "tool"]


def require_field(runs: Sequence[TranscriptAudit], field: str) -> None:
    if field not in fields(runs):
        raise InputError(
            f"These logs record no {quote(field)}. --by takes {listing(fields(runs), 12)}."
        )


def values(run: TranscriptAudit, field: str) -> list[str]:
    """A run is in the group of every tool that it called."""
    if field == "tool":
        return list(run.tool_calls) or ["(none)"]
    return [run.file if field == "file" else run.labels.get(field, NOT_RECORDED)]


def groups(runs: Sequence[TranscriptAudit], field: str) -> dict[str, Fleet]:
    """Days in their order. Of other groups, those that most surely fail, then loop, come first."""
    members = defaultdict(list)
    for run in runs:
        for value in values(run, field):
            members[value].append(run)
    found = {value: Fleet.of(members[value]) for value in sorted(members)}

    def at_least(value: str) -> list[float]:
        rates = found[value].failed, found[value].looped
        return [rate.interval[0] if rate.among else 0 for rate in rates]

    order = found if field == "day" else sorted(found, key=at_least, reverse=True)
    return {value: found[value] for value in order}


def usual_field(runs: Sequence[TranscriptAudit]) -> str | None:
    """The first in which the runs differ, and that puts several of them together."""
    for field in ("version", "model", "day", "task"):
        if 1 < len({run.labels.get(field) for run in runs}) <= len(runs) / 2:
            return field
    return None


def to_dict(runs: Sequence[TranscriptAudit], by: str | None) -> dict[str, Any]:
    grouped = groups(runs, by) if by else {}
    listed = [{"value": value, **group.to_dict()} for value, group in grouped.items()]
    return {**Fleet.of(runs).to_dict(), "by": by, "groups": listed}
