"""The register in words: a system's standing, what has changed, and what was decided."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from collapsescope.app.errors import counted, quote
from collapsescope.app.portfolio import (
    ApprovalCondition,
    Choice,
    Decision,
    Need,
    Saved,
    SavedAudit,
    Signed,
    System,
)
from collapsescope.core.collapse import Verdict

from .terms import rounded, states_worth
from .verdict import ACTIONS, SHAPES

CHOICES: dict[Choice, str] = {
    "approve": "Approved",
    "conditions": "Approved with conditions",
    "reject": "Rejected",
}
NEEDS: dict[Need, str] = {
    "evidence": "evidence missing",
    "undecided": "needs a decision",
    "agents": "agents need a decision",
    "overdue": "review overdue",
    "conditions": "conditions to mark",
    "repeat": "audit it again",
}
TREND_LENGTH = 5
LEVELS = (
    "Diversity is counted in kinds of output: how many equally common kinds would be just as "
    "varied (effective states). For a training log it is the entropy that was logged."
)

_STANDINGS = {
    "untested": "contracted",
    "segment": "a segment is amiss",
    "triggered": "trigger fired",
    "ok": "no trigger",
    "limit_passed": "past the limit",
    "per_user": "users have narrowed",
}


def standing(audit: SavedAudit) -> str:
    if audit.withdrawal:
        return "withdrawn"
    return _STANDINGS.get(audit.standing, audit.standing.replace("_", " "))


def when(audit: SavedAudit) -> str:
    """Its period, or its date where the data has none."""
    return str(audit.period or audit.date)


def badge(audit: SavedAudit) -> str:
    if audit.withdrawal:
        return "○ withdrawn"
    doubt = " (provisional)" if audit.firm is False else ""
    return f"{SHAPES[audit.tone]} {standing(audit)}{doubt}"


def name(system: System) -> str:
    return f"{system.name} (synthetic)" if system.current.synthetic else system.name


def level(audit: SavedAudit) -> str | None:
    if audit.level is None:
        return None
    if audit.unit == "nats":
        return f"entropy {rounded(audit.level)[0]}"
    number = states_worth(math.log(audit.level))
    return f"{number} {'kind' if number == '1' else 'kinds'}"


def trend(system: System) -> str:
    """The last verdicts' shapes, oldest first, and how the last compares with the one before."""
    if system.trend is None:
        return "first audit"
    shapes = "".join(SHAPES[audit.tone] for audit in system.history[-TREND_LENGTH:])
    return f"{shapes} {system.trend}"


def change(system: System) -> str | None:
    before, now = system.previous, system.current
    if before is None:
        return None
    was = f"{'Still' if before.standing == now.standing else 'Was'} {standing(before)}"
    if not now.same_scale(before) or before.level is None or now.level is None:
        return was
    what, levels = "entropy", rounded(before.level, now.level)
    if now.unit == "states":
        what, levels = "diversity", [states_worth(math.log(n)) for n in (before.level, now.level)]
    old, new = levels
    way = "rose" if now.level > before.level else "fell"
    return f"{was}; {what} " + (f"held at {new}" if old == new else f"{way} from {old} to {new}")


def title(system: System, today: str) -> str:
    waiting = attention(system, today).lower()
    return f"{system.name}: {standing(system.current)}{f'; {waiting}' if waiting else ''}"


def account(system: System) -> str:
    """The current audit, and how it compares with the one before."""
    now, before, since = system.current, system.previous, change(system)
    sentences = [
        f"Audit of {when(now)}: {finding(now)}",
        now.action and f"The advice is to {ACTIONS[now.action]}",
        before and since and f"Against {when(before)}: {since[0].lower()}{since[1:]}",
        system.trend == "no recovery"
        and "The verdict is milder, but the variety has not come back",
        now.outside_key and f"Its bundle was {origin(now)}",
        system.owner and f"Owner: {system.owner}",
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def next_step(system: System, today: str) -> str:
    agents = (system.agent_audits or system.saved)[-1]
    steps: dict[Need, str] = {
        "evidence": "A saved bundle is missing or has been changed: put it back from a copy.",
        "undecided": f"Decide on the audit of {when(system.current)}.",
        "agents": f"Decide on the agent audit of {agents.date}: {agents.headline}.",
        "overdue": f"Review it: that was due on {system.due}.",
        "conditions": "Mark each of its conditions as met or missed.",
        "repeat": "Audit its latest data again: what came before that has changed since.",
    }
    if not system.history:
        return "Every audit of it has been withdrawn."
    if needs := system.needs(today):
        return " ".join(steps[need] for need in needs)
    if decision := system.current.decision:
        return f"Nothing is waiting. {decided(decision)}"
    due = f" The next review is due on {system.due}." if system.due else ""
    return f"Nothing is pressing, but nobody has decided on this audit.{due}"


def decider(decision: Signed) -> str:
    return f"{decision.by} ({'self-declared' if decision.self_declared else 'signed in'})"


def decided(decision: Decision) -> str:
    """Such as "Approved by Risk board (self-declared) on 2024-03-31. Next review by ..."."""
    due = f" Next review by {decision.review_by}." if decision.review_by else ""
    return f"{CHOICES[decision.decision]} by {decider(decision)} on {decision.date}.{due}"


def condition_state(condition: ApprovalCondition) -> str:
    mark = condition.mark
    if mark is None:
        return "Not marked yet"
    note = f": {' '.join(mark.reason.split())}" if mark.reason else ""
    return f"{'Met' if mark.met else 'Missed'}, says {decider(mark)} on {mark.date}{note}"


def due(condition: ApprovalCondition) -> str:
    return condition.due or "the next audit"


def condition(condition: ApprovalCondition) -> str:
    terms = f"{condition.text} ({condition.owner}, by {due(condition)})"
    return f"Condition {condition.number}: {terms}. {condition_state(condition).rstrip('.')}."


def withdrawn(withdrawal: Signed) -> str:
    reason = " ".join(withdrawal.reason.split())
    return f"Withdrawn by {decider(withdrawal)} on {withdrawal.date}. Reason: {reason}"


def withdrawals(system: System) -> list[str]:
    return [
        f"Audit of {when(audit)} ({audit.digest[:16]}): {finding(audit)}. "
        f"{withdrawn(audit.withdrawal)}"
        for audit in system.saved
        if audit.withdrawal
    ]


def on_record(audit: SavedAudit, decision: Decision) -> str:
    if audit.withdrawal:
        return f"Lapsed with its audit: {decided(decision)}"
    return decided(decision) if decision is audit.decision else f"Superseded: {decided(decision)}"


def last_decision(system: System, audit: SavedAudit, decision: Decision) -> str:
    kind = "agent audit" if audit.kind == "agent" else "audit"
    which = f"{kind} of {when(audit)} ({audit.digest[:16]})"
    later = "" if audit is system.alike(audit)[-1] else ", and not on the later one"
    return f"On the {which}{later}: {decided(decision)} Reason: {decision.reason}"


def in_force(audit: SavedAudit) -> str:
    if audit.withdrawal:
        return "–"
    return CHOICES[audit.decision.decision] if audit.decision else "Undecided"


def attention(system: System, today: str) -> str:
    return "; ".join(NEEDS[need] for need in system.needs(today)).capitalize()


def headline(systems: Sequence[System], today: str) -> str:
    waiting = sum(bool(system.needs(today)) for system in systems)
    if not waiting:
        return f"{counted(len(systems), 'system')}: no decision or review is waiting"
    verb = "needs" if waiting == 1 else "need"
    return f"{waiting:,} of {counted(len(systems), 'system')} {verb} attention"


def tone(systems: Sequence[System], today: str) -> Verdict:
    """Green only where every system is well, and nothing is waiting."""
    least = Verdict.WARNING if any(system.needs(today) for system in systems) else Verdict.HEALTHY
    for system in systems:
        decision = system.current.decision
        if decision and decision.decision == "reject":
            least = Verdict.WARNING
    tones = [system.current.tone for system in systems if system.history]
    return max(least, *tones) if tones else Verdict.WARNING


def tally(systems: Sequence[System]) -> str:
    gravest_first = sorted(systems, key=lambda system: system.current.severity, reverse=True)
    counts = Counter(standing(system.current) for system in gravest_first)
    trends = Counter(system.trend for system in systems)
    told = f"At their last audit: {'; '.join(f'{n:,} {word}' for word, n in counts.items())}."
    if trends[None] == len(systems):
        return told
    since = f"{trends['worse']:,} worse, {trends['better']:,} better"
    if trends["no recovery"]:
        since += f", {trends['no recovery']:,} with a milder verdict but no recovery"
    return f"{told} Since the one before: {since}."


def system_columns(systems: Sequence[System], today: str) -> dict[str, list[Any]]:
    return {
        "System": [name(system) for system in systems],
        "Attention": [attention(system, today) or None for system in systems],
        "Owner": [system.owner or None for system in systems],
        "Verdict": [badge(system.current) for system in systems],
        "Period": [str(system.current.period or "") or None for system in systems],
        "Audited": [system.current.date for system in systems],
        "Decision": [in_force(system.current) for system in systems],
        "Review due": [system.due for system in systems],
        "Trend": [trend(system) for system in systems],
        "Since last time": [change(system) for system in systems],
    }


def audit_columns(audits: Sequence[SavedAudit]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {
        "Period": [str(audit.period or "") or None for audit in audits],
        "Date": [audit.date for audit in audits],
        "Verdict": [badge(audit) for audit in audits],
        "Finding": [finding(audit) for audit in audits],
        "Diversity": [level(audit) for audit in audits],
        "Advice": [audit.action and ACTIONS[audit.action] for audit in audits],
        "Decision": [in_force(audit) for audit in audits],
        "Digest": [audit.digest[:16] for audit in audits],
        "Bundle": [origin(audit) if audit.file else "missing or changed" for audit in audits],
    }
    return {title: cells for title, cells in columns.items() if any(cells)}


def origin(audit: SavedAudit) -> str | None:
    if audit.outside_key is None:
        return None
    signed = "not signed" if audit.outside_key == "none" else f"signed by {audit.outside_key}"
    return f"dropped in, {signed}"


def finding(audit: SavedAudit) -> str:
    worst = f"; the worst is {quote(audit.run)}" if audit.run else ""
    return f"{audit.headline}{worst}{' (synthetic data)' if audit.synthetic else ''}"


def decision_columns(audits: Sequence[SavedAudit]) -> dict[str, list[Any]]:
    """Newest first, with those that a later decision on the same audit has superseded."""
    made = [
        (audit, decision) for audit in reversed(audits) for decision in reversed(audit.decisions)
    ]
    return {
        "Date": [decision.date for _, decision in made],
        "Decision": [
            CHOICES[decision.decision] + ("" if decision is audit.decision else " (superseded)")
            for audit, decision in made
        ],
        "By": [decider(decision) for _, decision in made],
        "Reason": [decision.reason for _, decision in made],
        "Next review": [decision.review_by for _, decision in made],
        "Audit": [f"{when(audit)} {audit.digest[:8]}" for audit, _ in made],
    }


def saved(system: System, outcome: Saved) -> str:
    digest = outcome.audit.digest
    [audit] = (audit for audit in system.saved if audit.digest == digest)
    alike = system.alike(audit)
    noun = "audit" if audit.kind == "trajectory" else "agent audit"
    which = f"{noun} {alike.index(audit) + 1} of {quote(system.name)} (digest {digest[:16]})"
    sentences = [f"Saved to the register as {which}."]
    if not outcome.is_new:
        sentences = [f"Nothing new was saved: the register has this data and answer as {which}."]
        if audit.decision:
            sentences.append(f"{decided(audit.decision)} To replace it, withdraw it first.")
    elif any(map(audit.same_subject, alike[: alike.index(audit)])):
        sentences.append("It takes the place of the earlier audit of the same data or period.")
    if audit is not alike[-1]:
        sentences.append(f"The current one is still that of {when(alike[-1])}.")
    return " ".join(sentences)


def refusals(refused: Mapping[str, str]) -> list[str]:
    return [f"{quote(path, 200)} is not in the register. {why}" for path, why in refused.items()]
