"""Locking an audit's recipe and data, so that any later change shows as such.

Names and times are as entered or as the clock gave them. Nothing authenticates them.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from collapsescope.app import pipeline
from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError, printable, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.period import Period, data_key
from collapsescope.app.pipeline import Inputs
from collapsescope.app.recipe import Layer, OrganisationPolicy, Recipe
from collapsescope.app.result import AuditOutcome
from collapsescope.app.settings import OPTIONS
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.validation import migrating, plain

WITHHELD = "(withheld)"
# How the names of the details begin that bear on the findings about agents.
AGENTS = "the agent"
# These settings name rows and states, so their values can quote the data.
QUOTING = ("where", "exclude", "include")


@dataclass(frozen=True)
class FileDigest:
    name: str = field(compare=False)
    sha256: str


def digests(inputs: Inputs) -> tuple[FileDigest, ...]:
    return tuple(FileDigest(source.name, source.sha256) for source in inputs.sources)


@dataclass(frozen=True)
class LockedOutcome:
    """`answers` has each run's standing and action, without dates or figures, for comparing."""

    headline: str = ""
    answers: tuple[str, ...] = ()

    @classmethod
    def of(cls, judged: JudgedRuns) -> "LockedOutcome":
        outcome = AuditOutcome.of(judged)
        answers = (f"{run.standing}/{run.action}" for run in outcome.runs)
        return cls(outcome.headline, tuple(sorted(answers)))


@dataclass(frozen=True)
class Snapshot:
    """A recipe, the files that it was used on, and what came of it.

    A lock of format 1 has no guesses, and outside a bundle no `data`, until it is first used.
    `details` are a document's. Those that a lock does not know of yet are taken as they come.
    """

    recipe: Recipe
    data: tuple[FileDigest, ...] = ()
    outcome: LockedOutcome = field(default=LockedOutcome(), compare=False)
    period: Period | None = field(default=None, compare=False)
    details: Mapping[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, inputs: Inputs, judged: JudgedRuns) -> "Snapshot":
        return cls(judged.recipe, digests(inputs), LockedOutcome.of(judged), judged.dataset.period)


@dataclass(frozen=True)
class LogEntry:
    """A line of the log. `what_withheld` stands for `what` where the data is confidential."""

    at: str
    what: str
    effect: str
    is_change: bool = False
    what_withheld: str = ""


def _from_format_2(record: Any) -> Any:
    """Formats 1 and 2 kept outcomes as sentences alone, so their logs are read once, here."""
    try:
        if "first" in record:
            return record
        effects = [entry["effect"] for entry in record["log"]]
        told = [e.split(" → ") for e in effects if e and not e.startswith("Unchanged: ")]
        first, last = (told[0][0], told[-1][-1]) if told else ("", "")
        answers = [
            text if text[:1].isdigit() else re.split(r":| at | since | throughout", text)[0]
            for text in (first, last)
        ]
        # Answers that agree are left empty, and filled in when the lock is next used.
        first_answer, last_answer = ((text,) if len(set(answers)) > 1 else () for text in answers)
        listed = r'\[(?:"(?:[^"\\]|\\.)*"|[\[\], ])*\]'
        log = [
            entry | {"is_change": True, "what_withheld": re.sub(listed, WITHHELD, entry["what"])}
            if entry["what"].startswith("Changed")
            else entry
            for entry in record["log"]
        ]
        locked, latest = record["locked"], record["latest"]
        return record | {
            "log": log,
            "first": LockedOutcome(first, first_answer),
            "locked": locked | {"outcome": LockedOutcome(locked.get("outcome", ""))},
            "latest": latest
            | {"outcome": LockedOutcome(latest.get("outcome") or last, last_answer)},
        }
    except (LookupError, TypeError, AttributeError):
        # Validation then names what is wrong with it.
        return record


@migrating(_from_format_2)
@dataclass(frozen=True)
class Lock:
    """The audit as it was `locked`, and as it was last logged.

    first: the outcome at the very first lock, which outlives locking again, as the log does.
    limits_only: nobody locked this data. Its limits are a policy's, or an earlier period's.
    """

    by: str
    reason: str
    at: str
    locked: Snapshot
    latest: Snapshot
    log: tuple[LogEntry, ...]
    first: LockedOutcome
    limits_only: bool = False

    @property
    def intact(self) -> bool:
        """A new name or rationale is logged, but changes no finding."""
        changed = _changed_details(self.locked.details, self.latest.details)
        return self.locked == self.latest and not any(name.startswith(AGENTS) for name in changed)

    @property
    def day(self) -> str | None:
        """That of its last entry, which is the audit's date for as long as nothing changes."""
        with suppress(ValueError, IndexError):
            return date.fromisoformat(self.log[-1].at[:10]).isoformat()
        return None

    @property
    def overturned(self) -> tuple[str, str] | None:
        """The headline at the first lock and the latest, if the answer is no longer the same."""
        first, last = self.first, self.latest.outcome
        if first.answers and last.answers and first.answers != last.answers:
            return first.headline, last.headline
        return None


def lock(now: Snapshot, by: str, reason: str, at: str, earlier: Lock | None = None) -> Lock:
    """Locking again keeps the log."""
    entry = LogEntry(at, f"Locked by {by}: {reason}", now.outcome.headline)
    if earlier is None:
        return Lock(by, reason, at, now, now, (entry,), now.outcome)
    return Lock(by, reason, at, now, now, (*earlier.log, entry), earlier.first)


def track(held: Lock, inputs: Inputs, judged: JudgedRuns, at: str, embedder: Embedder) -> Lock:
    """Log any change of data, then any change of recipe, each with its effect on the verdict."""
    now = Snapshot.of(inputs, judged)
    if not held.latest.recipe.guesses:
        held = _first_used(held, now, at)
    if _is_another_period(held.locked, now):
        held = _carried_over(held, now, at)
    before = held.latest
    now = replace(now, details=before.details)
    changes = changes_between(before.recipe, now.recipe)
    new_data = now.data != before.data

    # What the earlier recipe makes of today's data tells the two effects apart.
    halfway = now.outcome
    if changes and (new_data or not before.outcome.answers):
        halfway = _outcome_under(before.recipe, inputs, embedder)
    elif changes:
        halfway = before.outcome
    if not held.first.answers:
        held = replace(
            held, first=replace(halfway, headline=held.first.headline or halfway.headline)
        )
    if now == before:
        return held

    entries = []
    if new_data:
        what = f"Changed the data from {_files(before)} to {_files(now)}"
        effect = _effect(before.outcome if before.outcome.headline else halfway, halfway)
        entries.append(LogEntry(at, what, effect, is_change=True))
    if changes:
        withheld = changes_between(before.recipe, now.recipe, withholding=True)
        effect = _effect(halfway, now.outcome)
        entries.append(LogEntry(at, f"Changed {changes}", effect, True, f"Changed {withheld}"))
    elif not new_data:
        # Guesses follow from the data, so they are news only where nothing else explains them.
        effect = _effect(before.outcome, now.outcome)
        entries.append(
            LogEntry(at, "Changed what was guessed about the files", effect, is_change=True)
        )
    return replace(held, latest=now, log=(*held.log, *entries))


def track_details(held: Lock, details: Mapping[str, str], at: str) -> Lock:
    """Log any change to a document's details. Those that are not given stay as they were."""
    before = held.latest.details
    changes = "; ".join(
        f"{name} from {_text(before[name])} to {_text(details[name])}"
        for name in _changed_details(before, details)
    )
    entry = LogEntry(at, f"Changed {changes}", f"Unchanged: {held.latest.outcome.headline}", True)
    return replace(
        held,
        locked=replace(held.locked, details={**details, **held.locked.details}),
        latest=replace(held.latest, details={**before, **details}),
        log=(*held.log, entry) if changes else held.log,
    )


def _changed_details(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return [name for name in after if before.get(name, after[name]) != after[name]]


def _text(detail: str) -> str:
    return quote(" ".join(detail.split()), 150) if detail else "none"


def _is_another_period(locked: Snapshot, now: Snapshot) -> bool:
    """By its dates, or because it follows the audit of the data that was locked."""
    if now.data == locked.data:
        return False
    if locked.period and now.period and not locked.period.overlaps(now.period):
        return True
    since = now.recipe.since
    return since is not None and since.data == data_key(file.sha256 for file in locked.data)


def _carried_over(held: Lock, now: Snapshot, at: str) -> Lock:
    """Another period is another audit: the limits stay locked, and its log starts anew."""

    def limits(recipe: Recipe) -> list[object]:
        # Defaults that the lock spelled out are worked out again from the inherited reference.
        unpinned = replace(recipe, pinned=Layer())
        return [(own.thresholds, own.measuring) for own in (recipe, unpinned)]

    # The agents' policy is a set of limits too.
    details = held.locked.details
    policy = {name: details[name] for name in details if name.startswith(f"{AGENTS} policy")}
    old, locked = held.locked.recipe, replace(now, details=policy)
    if all(was != is_now for was, is_now in zip(limits(old), limits(now.recipe), strict=True)):
        recipe = now.recipe.changed(**vars(old.thresholds), **vars(old.measuring))
        locked = replace(locked, recipe=recipe, outcome=LockedOutcome())
    what = f"Applied the limits that {held.by} locked, {held.at}, to another period: {_files(now)}"
    log = (LogEntry(at, what, locked.outcome.headline),)
    return replace(
        held, locked=locked, latest=locked, log=log, first=locked.outcome, limits_only=True
    )


def moved_to(held: Lock, now: Snapshot) -> Lock:
    """For an audit whose texts were withheld: on its new files, and with no filter's words."""
    recipe = held.locked.recipe.changed(**vars(now.recipe.reading))
    recipe = replace(recipe, guesses=now.recipe.guesses)
    now = replace(now, details=held.latest.details)
    locked = now if held.intact else replace(held.locked, recipe=recipe)
    log = tuple(replace(entry, what=entry.what_withheld or entry.what) for entry in held.log)
    return replace(held, locked=locked, latest=now, log=log)


def _first_used(held: Lock, now: Snapshot, at: str) -> Lock:
    def bound(earlier: Snapshot) -> Snapshot:
        recipe = replace(earlier.recipe, guesses=now.recipe.guesses)
        outcome = now.outcome if recipe == now.recipe else LockedOutcome()
        return replace(now, recipe=recipe, outcome=outcome)

    what = f"The lock names no data. It was first used on {_files(now)}"
    log = held.log if held.latest.data else (*held.log, LogEntry(at, what, now.outcome.headline))
    return replace(held, locked=bound(held.locked), latest=bound(held.latest), log=log)


def _outcome_under(recipe: Recipe, inputs: Inputs, embedder: Embedder) -> LockedOutcome:
    try:
        return LockedOutcome.of(pipeline.audit(inputs, recipe.unguessed(), embedder))
    except InputError:
        return LockedOutcome("No verdict")


def _effect(before: LockedOutcome, after: LockedOutcome) -> str:
    if before.headline == after.headline:
        return f"Unchanged: {after.headline}"
    return f"{before.headline} → {after.headline}"


def _files(snapshot: Snapshot) -> str:
    named = [f"{printable(file.name)} ({file.sha256[:8]})" for file in snapshot.data]
    return ", ".join(named if len(named) <= 3 else [*named[:2], f"{len(named) - 2} more"])


def changes_between(before: Recipe, after: Recipe, *, withholding: bool = False) -> str:
    old, new = (
        recipe.settings
        | {"per_run": recipe.per_run, "since": recipe.since, "policy": recipe.policy}
        for recipe in (before, after)
    )
    changes = []
    for name in [name for name in new if new[name] != old[name]]:
        word = OPTIONS[name].word if name in OPTIONS else name
        if withholding and name in QUOTING:
            changes.append(f"{word} {WITHHELD}")
        else:
            was, now = _shown(old[name], new[name]), _shown(new[name], old[name])
            changes.append(f"{word} from {was} to {now}")
    return "; ".join(changes)


def _shown(value: object, other: object) -> str:
    if isinstance(value, float):
        # Two values that differ must not print alike.
        return f"{value:.4g}" if f"{value:.4g}" != f"{other or 0:.4g}" else repr(value)
    if isinstance(value, Since | OrganisationPolicy) or isinstance(
        other, Since | OrganisationPolicy
    ):
        return str(value or "none")
    if value is None:
        return "the default"
    return "none" if value in ((), {}) else json.dumps(plain(value), ensure_ascii=False)
