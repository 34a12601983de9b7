"""Systems over time: their saved audits, what was decided, and which need attention."""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from collapsescope.app.errors import printable
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import ACTIONS, Action

Choice = Literal["approve", "conditions", "reject"]
CHOICES: tuple[Choice, ...] = ("approve", "conditions", "reject")

Need = Literal["evidence", "undecided", "agents", "overdue"]
Trend = Literal["worse", "better", "same", "no recovery"]

# A milder verdict counts as a recovery only with this much more variety. Our choice.
REGAINED = 1.1

# The standing of another's older bundle, whose answer today's method does not reach.
UNCONFIRMED = "unconfirmed"


def tidy(name: str) -> str:
    return printable(unicodedata.normalize("NFC", " ".join(name.split())))


def key_of(name: str) -> str:
    """Names that differ only in case or spacing are one system's."""
    return tidy(name).casefold()


@dataclass(frozen=True, kw_only=True)
class Decision:
    """On the audit with this `digest`. `by` is `self_declared` unless a login gave it."""

    digest: str
    decision: Choice
    by: str
    reason: str
    date: str
    review_by: str | None = None
    self_declared: bool = True


@dataclass(frozen=True, kw_only=True, slots=True)
class SavedAudit:
    """What the register keeps at hand of an audit's worst run. The rest is in its bundle.

    standing: the verdict or, where a score decides, the course; "segment" where only a part of
        the whole is amiss; UNCONFIRMED; for agents, "triggered" or "ok".
    tone: the verdict whose colour and shape it takes.
    run: the worst run's name, where there were several.
    level: the diversity at the end, in `unit`.
    outside_key: for a bundle that was dropped in and is not signed with this user's key, the
        fingerprint of the one that it is signed with, or "none".
    file: the bundle's path in the register's folder; None where it is gone, or was changed.
    decisions: oldest first. The last one is in force.
    """

    digest: str
    kind: Literal["trajectory", "agent"]
    system: str
    owner: str
    date: str
    headline: str
    standing: str
    tone: Verdict
    synthetic: bool
    verdict: str | None = None
    action: Action | None = None
    firm: bool | None = None
    run: str | None = None
    level: float | None = None
    unit: Literal["states", "nats"] | None = None
    outside_key: str | None = None
    file: str | None = None
    decisions: tuple[Decision, ...] = ()

    @property
    def decision(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @property
    def severity(self) -> tuple[int, int]:
        """In the order of a single audit's runs. A trigger weighs as much as a contraction."""
        action = self.action or ("test" if self.standing == "triggered" else "continue")
        return ACTIONS.index("test" if action == "fix" else action), self.tone

    def same_scale(self, other: "SavedAudit") -> bool:
        measured = self.level is not None and other.level is not None
        return measured and (self.unit, self.run) == (other.unit, other.run)


@dataclass(frozen=True)
class System:
    """`saved` has audits of both kinds: by date, and within a day in the order of saving."""

    saved: tuple[SavedAudit, ...]

    @property
    def name(self) -> str:
        return self.saved[0].system

    @property
    def owner(self) -> str:
        return next((audit.owner for audit in reversed(self.saved) if audit.owner), "")

    @cached_property
    def audits(self) -> list[SavedAudit]:
        return [audit for audit in self.saved if audit.kind == "trajectory"]

    @cached_property
    def agent_audits(self) -> list[SavedAudit]:
        return [audit for audit in self.saved if audit.kind == "agent"]

    def alike(self, audit: SavedAudit) -> list[SavedAudit]:
        """The audits of its kind, of which the last supersedes the others."""
        return self.audits if audit.kind == "trajectory" else self.agent_audits

    @property
    def history(self) -> list[SavedAudit]:
        """The audits that give its verdict: those of agents only where it has no others."""
        return self.audits or self.agent_audits

    @property
    def current(self) -> SavedAudit:
        return self.history[-1]

    @property
    def previous(self) -> SavedAudit | None:
        return self.history[-2] if len(self.history) > 1 else None

    @property
    def trend(self) -> Trend | None:
        if self.previous is None:
            return None
        before, now = self.previous.severity, self.current.severity
        if now >= before:
            return "same" if now == before else "worse"
        # An audit that starts afresh takes what is left after a contraction for its baseline.
        old, new = self.previous, self.current
        lost = old.standing in ("warning", "untested", "recoverable", "collapsed")
        if lost and new.standing in ("healthy", "warning") and new.same_scale(old):
            assert new.level is not None and old.level is not None
            rise = new.level - old.level if new.unit == "nats" else math.log(new.level / old.level)
            return "better" if rise >= math.log(REGAINED) else "no recovery"
        return "better"

    @cached_property
    def last_decisions(self) -> list[tuple[SavedAudit, Decision]]:
        """Of each kind of audit, the latest that has been decided on."""
        found = []
        for audits in (self.audits, self.agent_audits):
            decided = [audit for audit in audits if audit.decisions]
            if decided:
                found.append((decided[-1], decided[-1].decisions[-1]))
        return found

    @property
    def due(self) -> str | None:
        """The next review. A newer audit does not lift it; a decision on that audit does."""
        return min(filter(None, (made.review_by for _, made in self.last_decisions)), default=None)

    def needs(self, today: str) -> list[Need]:
        agents = self.agent_audits[-1] if self.audits and self.agent_audits else None
        holds: dict[Need, bool] = {
            "evidence": any(audit.file is None for audit in self.saved),
            "undecided": _awaits_decision(self.current)
            or (self.trend == "no recovery" and not self.current.decisions),
            "agents": agents is not None and _awaits_decision(agents),
            "overdue": (self.due or today) < today,
        }
        return [need for need, held in holds.items() if held]


def _awaits_decision(audit: SavedAudit) -> bool:
    is_amiss = audit.severity[0] > 0 or audit.standing in ("segment", UNCONFIRMED)
    return is_amiss and not audit.decisions


def by_attention(systems: Iterable[System], today: str) -> list[System]:
    """Those that need something first; then the gravest, the soonest due, and by name."""

    def place(system: System) -> tuple[object, ...]:
        severity = [-rank for rank in system.current.severity]
        return not system.needs(today), severity, system.due or "never", key_of(system.name)

    return sorted(systems, key=place)
