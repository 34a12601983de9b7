"""Systems over time: their saved audits, what was decided, and which need attention."""

import math
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from collapsescope.app.errors import printable
from collapsescope.app.period import Period
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import ACTIONS, Action

Choice = Literal["approve", "conditions", "reject"]
CHOICES: tuple[Choice, ...] = ("approve", "conditions", "reject")

Need = Literal["evidence", "undecided", "agents", "overdue", "conditions", "repeat"]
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
class Signed:
    """A reviewer's word on the audit with this `digest`.

    `by` is `self_declared` unless a login gave it.
    """

    digest: str
    by: str
    reason: str
    date: str
    self_declared: bool = True


@dataclass(frozen=True, kw_only=True)
class ConditionMark(Signed):
    """Its audit is the one that was current when it was made."""

    met: bool


@dataclass(frozen=True, kw_only=True)
class ApprovalCondition:
    """With no day that it is `due`, it is due at the next audit. `mark` is the latest."""

    text: str
    owner: str
    due: str | None = None
    number: int = 0
    mark: ConditionMark | None = None


@dataclass(frozen=True, kw_only=True)
class Decision(Signed):
    decision: Choice
    review_by: str | None = None
    conditions: tuple[ApprovalCondition, ...] = ()


@dataclass(frozen=True)
class FollowUp:
    """What an audit has to answer for: the last decision before it, and the conditions left."""

    decision: Decision
    conditions: tuple[ApprovalCondition, ...]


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
    data: the key of its data. follows: the digest of the audit whose reference it inherited.
    number: its place in the order of saving.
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
    period: Period | None = None
    data: str = ""
    follows: str | None = None
    number: int = 0
    withdrawal: Signed | None = None

    @property
    def decision(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @property
    def severity(self) -> tuple[int, int]:
        """In the order of a single audit's runs. A trigger weighs as much as a contraction."""
        action = self.action or ("test" if self.standing == "triggered" else "continue")
        return ACTIONS.index("test" if action == "fix" else action), self.tone

    def same_subject(self, other: "SavedAudit") -> bool:
        """Whether one is the other done again. Two logs of one day may well be two runs."""
        if self.data and self.data == other.data:
            return True
        period = self.period
        return period is not None and period == other.period and period.start < period.end

    def same_scale(self, other: "SavedAudit") -> bool:
        measured = self.level is not None and other.level is not None
        return measured and (self.unit, self.run) == (other.unit, other.run)


@dataclass(frozen=True)
class Saved:
    """What came of a save: a new audit, or the one that the register had of this data."""

    audit: SavedAudit
    is_new: bool


def _by_subject(audits: Iterable[SavedAudit]) -> list[list[SavedAudit]]:
    """Each period's audits as they were saved, the periods in order.

    Data with no period stands at the date of its first audit, so that doing it again moves nothing.
    """
    groups: list[list[SavedAudit]] = []
    for audit in sorted(audits, key=lambda audit: audit.number):
        for group in groups:
            if any(map(audit.same_subject, group)):
                group.append(audit)
                break
        else:
            groups.append([audit])

    def place(group: list[SavedAudit]) -> str:
        periods = [audit.period.end for audit in group if audit.period]
        return periods[-1] if periods else group[0].date

    return sorted(groups, key=place)


@dataclass(frozen=True)
class System:
    """`saved` has every audit of both kinds, withdrawn ones too, in the order of saving."""

    saved: tuple[SavedAudit, ...]

    @property
    def name(self) -> str:
        return self.saved[0].system

    @property
    def owner(self) -> str:
        audits = (*self.withdrawn, *self.agent_audits, *self.audits)
        return next((audit.owner for audit in reversed(audits) if audit.owner), "")

    @cached_property
    def _periods(self) -> dict[str, list[list[SavedAudit]]]:
        standing = [audit for audit in self.saved if not audit.withdrawal]
        return {
            kind: _by_subject(audit for audit in standing if audit.kind == kind)
            for kind in ("trajectory", "agent")
        }

    @cached_property
    def audits(self) -> list[SavedAudit]:
        return [audit for period in self._periods["trajectory"] for audit in period]

    @cached_property
    def agent_audits(self) -> list[SavedAudit]:
        return [audit for period in self._periods["agent"] for audit in period]

    @property
    def withdrawn(self) -> list[SavedAudit]:
        return [audit for audit in self.saved if audit.withdrawal]

    def alike(self, audit: SavedAudit) -> list[SavedAudit]:
        """The audits of its kind that stand, of which the last supersedes the others."""
        return self.audits if audit.kind == "trajectory" else self.agent_audits

    @property
    def history(self) -> list[SavedAudit]:
        """Each period's last audit: those of agents only where it has no others."""
        return [period[-1] for period in self._periods["trajectory"] or self._periods["agent"]]

    @property
    def current(self) -> SavedAudit:
        """A withdrawn one only where there is no other."""
        return (self.history or self.saved)[-1]

    @property
    def previous(self) -> SavedAudit | None:
        return self.history[-2] if len(self.history) > 1 else None

    def with_draft(
        self, data: str, period: Period | None, date: str
    ) -> tuple["System", SavedAudit]:
        """As it would be if an audit of this data were saved, and a stand-in for that audit."""
        draft = SavedAudit(
            digest="",
            kind="trajectory",
            system=self.name,
            owner="",
            date=date,
            headline="",
            standing="",
            tone=Verdict.HEALTHY,
            synthetic=False,
            period=period,
            data=data,
            number=self.saved[-1].number + 1,
        )
        return replace(self, saved=(*self.saved, draft)), draft

    def before(self, audit: SavedAudit) -> SavedAudit | None:
        """The last audit of the period before its own."""
        periods = self._periods[audit.kind]
        at = next(at for at, period in enumerate(periods) if audit in period)
        return periods[at - 1][-1] if at else None

    @property
    def conditions(self) -> list[ApprovalCondition]:
        """Those of the decisions in force."""
        decisions = (audit.decision for audit in (*self.audits, *self.agent_audits))
        return [condition for made in decisions if made for condition in made.conditions]

    def follow_up(self, audit: SavedAudit) -> FollowUp | None:
        """A condition follows the system until it has been marked in the light of a later audit."""
        alike = self.alike(audit)
        earlier = alike[: alike.index(audit)] if audit in alike else []
        decisions, left = [], []
        for at, decided in enumerate(earlier):
            if decided.decision is None:
                continue
            decisions.append(decided.decision)
            between = {other.digest for other in earlier[at + 1 :] if not other.same_subject(audit)}
            left += [
                condition
                for condition in decided.decision.conditions
                if not (condition.mark and condition.mark.digest in between)
            ]
        return FollowUp(decisions[-1], tuple(left)) if decisions else None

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
        if not self.history:
            return []
        now, follow_up = self.current, self.follow_up(self.current)
        agents = self.agent_audits[-1] if self.audits and self.agent_audits else None
        # Only a reviewer lifts a rejection, or a condition: a calmer audit does not.
        is_bound = follow_up is not None and follow_up.decision.decision != "approve"
        unmarked = [condition for condition in self.conditions if not condition.mark]
        carried = follow_up.conditions if follow_up else ()
        holds: dict[Need, bool] = {
            "evidence": any(audit.file is None for audit in (*self.audits, *self.agent_audits)),
            "undecided": _awaits_decision(now)
            or ((is_bound or self.trend == "no recovery") and not now.decisions),
            "agents": agents is not None and _awaits_decision(agents),
            "overdue": (self.due or today) < today,
            "conditions": any(
                condition in carried or (condition.due or today) < today for condition in unmarked
            ),
            "repeat": self._lost_its_footing() and not now.decisions,
        }
        return [need for need, held in holds.items() if held]

    def _lost_its_footing(self) -> bool:
        """Whether the current audit follows a withdrawn one, or its past was filled in later."""
        now = self.current
        if now.kind == "trajectory" and now.follows is None and self.previous:
            return self.previous.number > now.number
        return any(audit.digest == now.follows for audit in self.withdrawn)


def _awaits_decision(audit: SavedAudit) -> bool:
    is_amiss = audit.severity[0] > 0 or audit.standing in ("segment", UNCONFIRMED)
    return is_amiss and not audit.decisions


def by_attention(systems: Iterable[System], today: str) -> list[System]:
    """Those that need something first; then the gravest, the soonest due, and by name."""

    def place(system: System) -> tuple[object, ...]:
        severity = [-rank for rank in system.current.severity]
        is_idle = not system.needs(today)
        return is_idle, not system.history, severity, system.due or "never", key_of(system.name)

    return sorted(systems, key=place)
