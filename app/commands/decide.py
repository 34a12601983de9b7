"""`collapsescope decide`."""

import argparse

from collapsescope.app.errors import printable, quote
from collapsescope.app.store import register
from collapsescope.app.store.register import decide
from collapsescope.app.wording import portfolio as wording

from .console import emit, tell


def run(args: argparse.Namespace) -> int:
    system = register.system(args.system)
    audit = register.audit_of(system, args.audit)
    decision = decide(audit, args.decision, args.by, args.reason, args.review_by)
    if audit.decision:
        tell(f"note: It supersedes this decision, which is kept: {wording.decided(audit.decision)}")
    if decision.review_by and decision.review_by < decision.date:
        tell("note: That date has passed, so the review is overdue already.")
    about = f"{quote(system.name)}, audit of {audit.date} (digest {audit.digest[:16]})"
    emit(printable(f"{about}: {wording.finding(audit)}"))
    emit(printable(wording.decided(decision)))
    return 0
