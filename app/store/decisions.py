"""What reviewers record: decisions with their conditions, marks on those, and withdrawals.

None is ever changed. A later decision, or a later mark, supersedes the earlier one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date

from collapsescope.app.document import today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.portfolio import (
    ApprovalCondition,
    Choice,
    Decision,
    SavedAudit,
    Signed,
    System,
    tidy,
)

from . import database, register

LONGEST = {"by": 200, "reason": 2000, "condition": 300}


@dataclass(frozen=True)
class Reviewer:
    name: str
    self_declared: bool = True


def decide(
    system: System,
    audit: SavedAudit,
    choice: Choice,
    reviewer: Reviewer,
    reason: str,
    review_by: str | None = None,
    conditions: Sequence[str] = (),
) -> Decision:
    """Each condition is typed as "TEXT | OWNER | DATE".

    The owner is by default the system's, or else the reviewer; the date, that of the next review.
    """
    signed = _signed(audit, reviewer, reason)
    due = None if review_by is None else _day(review_by, "--review-by")
    listed = tuple(_condition(typed, system.owner or signed.by, due) for typed in conditions)
    # Nobody should decide on evidence that is no longer there to be seen.
    register.bundle_of(audit)
    with database.transaction(write=True) as connection:
        row = asdict(signed) | {"decision": choice, "review_by": due}
        decision = database.insert(connection, "decisions", row)
        for condition in listed:
            row = {"text": condition.text, "owner": condition.owner, "due": condition.due}
            database.insert(connection, "conditions", row | {"decision": decision})
    return Decision(**asdict(signed), decision=choice, review_by=due, conditions=listed)


def check_marks(system: System, met: Mapping[int, bool]) -> None:
    known = [condition.number for condition in system.conditions]
    for number in met.keys() - known:
        hint = f"Its conditions are {', '.join(map(str, known))}." if known else "It has none."
        raise InputError(f"{quote(system.name)} has no condition {number} in force. {hint}")


def mark(system: System, met: Mapping[int, bool], reviewer: Reviewer, reason: str = "") -> None:
    """Whether each condition, by its number, was met or missed."""
    check_marks(system, met)
    signed = asdict(_signed(system.current, reviewer, reason, needs_reason=False))
    with database.transaction(write=True) as connection:
        for number, was_met in met.items():
            database.insert(connection, "marks", signed | {"condition": number, "met": was_met})


def withdraw(audit: SavedAudit, reviewer: Reviewer, reason: str) -> Signed:
    """It stays on record with its bundle and its decisions, which no longer count."""
    signed = _signed(audit, reviewer, reason)
    with database.transaction(write=True) as connection:
        database.insert(connection, "withdrawals", asdict(signed))
    return signed


def _signed(
    audit: SavedAudit, reviewer: Reviewer, reason: str, *, needs_reason: bool = True
) -> Signed:
    if audit.withdrawal:
        raise InputError(f"That audit was withdrawn on {audit.withdrawal.date}. Choose another.")
    for word, text in (("by", reviewer.name), ("reason", reason)):
        if not tidy(text) and (needs_reason or word == "by"):
            raise InputError(f"The register records who decided, and why. Fill in --{word}.")
        _check_length(word, text)
    return Signed(
        digest=audit.digest,
        by=tidy(reviewer.name),
        reason="\n".join(map(tidy, reason.strip().splitlines())),
        date=today(),
        self_declared=reviewer.self_declared,
    )


def _check_length(word: str, text: str) -> None:
    if len(text) > LONGEST[word]:
        raise InputError(f"--{word} may have {LONGEST[word]:,} characters at most. Shorten it.")


def _day(text: str, what: str) -> str:
    try:
        return date.fromisoformat(text.strip()).isoformat()
    except ValueError:
        raise InputError(
            f"{what} must be a day, written as 2024-03-31, not {quote(text)}."
        ) from None


def _condition(typed: str, usual_owner: str, usual_day: str | None) -> ApprovalCondition:
    _check_length("condition", typed)
    text, *rest = map(tidy, typed.split("|"))
    if not text or len(rest) > 2:
        raise InputError(
            f'Write a condition as "what | who | 2024-03-31", or as its text alone, '
            f"not {quote(typed)}."
        )
    # A date that comes straight after the text must not be taken for its owner.
    if len(rest) == 1 and rest[0][:1].isdigit():
        rest.insert(0, "")
    owner, day = (*rest, "", "")[:2]
    due = _day(day, "A condition's date") if day else usual_day
    return ApprovalCondition(text=text, owner=owner or usual_owner, due=due)
