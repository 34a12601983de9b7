"""Recording a decision. None is ever changed: a later one on the same audit supersedes it."""

from dataclasses import asdict
from datetime import date

from collapsescope.app.analysis.portfolio import Choice, Decision, SavedAudit, tidy
from collapsescope.app.document import today
from collapsescope.app.errors import InputError, quote

from . import database, store

LONGEST = {"by": 200, "reason": 2000}


def decide(
    audit: SavedAudit,
    choice: Choice,
    by: str,
    reason: str,
    review_by: str | None = None,
    *,
    self_declared: bool = True,
) -> Decision:
    for word, text in (("by", by), ("reason", reason)):
        if not tidy(text):
            raise InputError(f"A decision needs a name and a reason. Fill in --{word}.")
        if len(text) > LONGEST[word]:
            raise InputError(f"--{word} may have {LONGEST[word]:,} characters at most. Shorten it.")
    try:
        due = None if review_by is None else date.fromisoformat(review_by).isoformat()
    except ValueError:
        raise InputError(
            f"--review-by must be a day, written as 2024-03-31, not {quote(review_by)}."
        ) from None
    # Nobody should decide on evidence that is no longer there to be seen.
    store.bundle_of(audit)
    decision = Decision(
        digest=audit.digest,
        decision=choice,
        by=tidy(by),
        reason=tidy(reason),
        date=today(),
        review_by=due,
        self_declared=self_declared,
    )
    row = asdict(decision)
    with database.transaction(write=True) as held:
        columns = ", ".join(f'"{name}"' for name in row)
        held.execute(f"INSERT INTO decisions ({columns}) VALUES (:{', :'.join(row)})", row)
    return decision
