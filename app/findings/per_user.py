"""Filter bubbles: users who see less variety than they did, which the whole can hide."""

import math
from collections.abc import Iterator

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording import terms
from collapsescope.app.wording.advice import MARK_AN_EVENT
from collapsescope.app.wording.terms import percent, states_worth
from collapsescope.core.studies.users import MIN_TYPICAL_LOSS, MIN_USERS, UserVariety

from .finding import Advice, Check, Finding, StepMark


def find(run: JudgedRun) -> Iterator[Finding]:
    users = run.source.pooling.users
    assert users is not None
    before, after = (states_worth(math.log(kinds)) for kinds in (users.before, users.after))
    typical = f"the typical user {terms.moved(before, after, terms.kinds(run, after))}"
    figures = {
        name: getattr(users, name)
        for name in ("users", "drawn", "before", "after", "followed", "narrowed", "widened")
    }
    if not users.fell:
        text = (
            f"No filter bubble shows among the {users.users:,} users measured: from the first half "
            f"to the second, {typical}."
        )
        yield Finding("per_user", "low", "Each user", text, figures=figures)
        return

    began = f"{'about ' if users.window > 1 else ''}{run.at(users.since)}"
    when = f"Since {began}" if users.lasts else f"From {began} to {run.at(users.until)}"
    detail = _share_narrowed(users)
    if not users.lasts:
        detail += " Their variety has since come back, in part or whole."
    text = f"{when}, {typical}. {detail}"
    headline = f"Filter bubbles: {typical}"
    is_general = users.after <= (1 - MIN_TYPICAL_LOSS) * users.before
    if not is_general and users.narrowed is not None:
        headline = f"Filter bubbles: {percent(users.narrowed)} of users lost half their variety"
    advice = Advice(
        "test" if is_general and users.lasts else "watch",
        headline if users.lasts else f"{headline}, for a time",
        f"Find what changed in how items are chosen for each user, around {run.at(users.since)}."
        + (f" Then {MARK_AN_EVENT}." if users.lasts else ""),
        evidence=f"The narrowing dates from {began}. {detail}"
        if is_general and users.lasts
        else "",
    )
    mark = StepMark(float(run.source.axis[users.since]), "users narrow", "alarm")
    since = run.label(users.since)
    yield Finding("per_user", "high", "Each user", text, since, figures, (mark,), advice=advice)


def _share_narrowed(users: UserVariety) -> str:
    if users.narrowed is None or users.widened is None:
        return (
            f"That is over {users.users:,} users, too few of whom were there both before and "
            "after to tell how many narrowed."
        )
    doubled = percent(users.widened) if users.widened else "none"
    return (
        f"Of the {users.followed:,} users measured both before and after, "
        f"{percent(users.narrowed)} lost half their variety or more, and {doubled} doubled it."
    )


def missing(run: JudgedRun) -> str | None:
    if run.source.pooling.users is not None:
        return None
    return f"a user column, with counts for {MIN_USERS} users or more who see a kind of item twice"


CHECK = Check(
    kind="per_user",
    find=find,
    applies=lambda run: run.kind == "catalogue" or run.source.pooling.users is not None,
    missing=missing,
    advises=True,
    priority=4,
    subject="each user's variety",
)
