"""`collapsescope decide`."""

import argparse

from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.store import decisions, register
from collapsescope.app.wording import portfolio as wording

from .console import emit, tell


def run(args: argparse.Namespace) -> int:
    met = dict.fromkeys(args.met, True) | dict.fromkeys(args.missed, False)
    _check(args, marks=bool(met))
    system, reviewer = register.system(args.system), decisions.Reviewer(args.by)
    audit = register.audit_of(system, args.audit)
    about = f"{quote(system.name)}, audit of {wording.when(audit)} (digest {audit.digest[:16]})"
    lines = [f"{about}: {wording.finding(audit)}"]
    decisions.check_marks(system, met)
    if args.withdraw:
        lines.append(wording.withdrawn(decisions.withdraw(audit, reviewer, args.reason)))
    if args.decision:
        decision = decisions.decide(
            system, audit, args.decision, reviewer, args.reason, args.review_by, args.condition
        )
        if audit.decision:
            earlier = wording.decided(audit.decision)
            tell(f"note: It supersedes this decision, which is kept: {earlier}")
        if decision.review_by and decision.review_by < decision.date:
            tell("note: That date has passed, so the review is overdue already.")
        lines.append(wording.decided(decision))
    if met:
        decisions.mark(system, met, reviewer, "" if args.decision else args.reason)
    for condition in register.system(args.system).conditions:
        if condition.number in met or not condition.mark:
            lines.append(wording.condition(condition))
    emit("\n".join(map(printable, lines)))
    return 0


def _check(args: argparse.Namespace, *, marks: bool) -> None:
    if not (args.decision or marks or args.withdraw):
        raise InputError("Give --decision; or --met or --missed; or --withdraw.")
    if args.withdraw and (args.decision or marks):
        raise InputError("--withdraw stands alone. Withdraw first, then decide.")
    # Or the same command, run twice, would withdraw the audit before it too.
    if args.withdraw and not args.audit:
        raise InputError("Say which to withdraw with --audit. “systems SYSTEM” lists the digests.")
    if (args.condition or args.review_by is not None) and not args.decision:
        raise InputError("--condition and --review-by are part of a decision. Give --decision too.")
    for number in set(args.met) & set(args.missed):
        raise InputError(f"Condition {number} is given as both --met and --missed. Choose one.")
