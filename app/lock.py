"""Locking an audit's recipe and data, so that any later change shows as such.

Names and times are as entered or as the clock gave them. Nothing authenticates them.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from collapsescope.app import pipeline
from collapsescope.app.earlier import Since
from collapsescope.app.errors import InputError, printable
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.recipe import Policy, Recipe
from collapsescope.app.settings import OPTIONS
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.validation import plain
from collapsescope.app.wording.overview import outcome

_UNCHANGED, _BECAME = "Unchanged: ", " → "


@dataclass(frozen=True)
class FileDigest:
    name: str = field(compare=False)
    sha256: str


def digests(inputs: Inputs) -> tuple[FileDigest, ...]:
    return tuple(FileDigest(each.name, each.sha256) for each in inputs.sources)


@dataclass(frozen=True)
class Snapshot:
    """A recipe, the files that it was used on, and what came of it.

    A lock of format 1 has no guesses, and outside a bundle no `data`, until it is first used.
    """

    recipe: Recipe
    data: tuple[FileDigest, ...] = ()
    outcome: str = field(default="", compare=False)

    @classmethod
    def of(cls, inputs: Inputs, audit: JudgedRuns) -> "Snapshot":
        return cls(audit.recipe, digests(inputs), outcome(audit))


@dataclass(frozen=True)
class Entry:
    at: str
    what: str
    effect: str


@dataclass(frozen=True)
class Lock:
    """The audit as it was `locked`, and as it was last logged."""

    by: str
    reason: str
    at: str
    locked: Snapshot
    latest: Snapshot
    log: tuple[Entry, ...]

    @property
    def intact(self) -> bool:
        return self.locked == self.latest

    @property
    def overturned(self) -> tuple[str, str] | None:
        """The outcome at the first lock and the latest, if the verdict is no longer the same.

        It is read from the log, which outlives locking again.
        """
        told = [each.effect for each in self.log if not each.effect.startswith(_UNCHANGED)]
        if not (outcomes := [part for effect in told for part in effect.split(_BECAME) if part]):
            return None
        first, last = outcomes[0], outcomes[-1]
        return None if _verdict_in(first) == _verdict_in(last) else (first, last)


def _verdict_in(outcome: str) -> str:
    """A headline up to its steps and figures. A tally of runs is all verdict."""
    return outcome if outcome[0].isdigit() else re.split(r":| at | since | throughout", outcome)[0]


def lock(now: Snapshot, by: str, reason: str, at: str, earlier: Lock | None = None) -> Lock:
    """Locking again keeps the log."""
    entry = Entry(at, f"Locked by {by}: {reason}", now.outcome)
    return Lock(by, reason, at, now, now, (*(earlier.log if earlier else ()), entry))


def track(held: Lock, inputs: Inputs, audit: JudgedRuns, at: str, embedder: Embedder) -> Lock:
    """Log any change of data, then any change of recipe, each with its effect on the verdict."""
    now = Snapshot.of(inputs, audit)
    if not held.latest.recipe.guesses:
        held = _first_used(held, now, at)
    if now == held.latest:
        return held
    before, entries = held.latest, []
    changes = "; ".join(_changes(before.recipe, now.recipe))
    # Guesses follow from the data, so they are news only where nothing else explains them.
    if not changes and now.data == before.data:
        changes = "what was guessed about the files"
    halfway = before.outcome
    if now.data != before.data or not halfway:
        halfway = _outcome(inputs, before.recipe, embedder) if changes else now.outcome
    if now.data != before.data:
        what = f"Changed the data from {_files(before)} to {_files(now)}"
        entries.append(Entry(at, what, _effect(before.outcome or halfway, halfway)))
    if changes:
        entries.append(Entry(at, f"Changed {changes}", _effect(halfway, now.outcome)))
    return replace(held, latest=now, log=(*held.log, *entries))


def moved_to(held: Lock, now: Snapshot) -> Lock:
    """For an audit whose texts were withheld: on its new files, and with no filter's words."""
    recipe = replace(
        held.locked.recipe.changed(**vars(now.recipe.reading)), guesses=now.recipe.guesses
    )
    locked = now if held.intact else replace(held.locked, recipe=recipe)
    log = tuple(
        replace(each, what=_LISTED.sub("(withheld)", each.what))
        if each.what.startswith("Changed")
        else each
        for each in held.log
    )
    return replace(held, locked=locked, latest=now, log=log)


_LISTED = re.compile(r'\[(?:"(?:[^"\\]|\\.)*"|[\[\], ])*\]')


def _first_used(held: Lock, now: Snapshot, at: str) -> Lock:
    def bound(earlier: Snapshot) -> Snapshot:
        recipe = replace(earlier.recipe, guesses=now.recipe.guesses)
        return Snapshot(recipe, now.data, now.outcome if recipe == now.recipe else "")

    entry = Entry(at, f"The lock names no data. It was first used on {_files(now)}", now.outcome)
    log = held.log if held.latest.data else (*held.log, entry)
    return replace(held, locked=bound(held.locked), latest=bound(held.latest), log=log)


def _outcome(inputs: Inputs, recipe: Recipe, embedder: Embedder) -> str:
    try:
        return outcome(pipeline.audit(inputs, recipe.unguessed(), embedder))
    except InputError:
        return "No verdict"


def _effect(before: str, after: str) -> str:
    return f"{_UNCHANGED}{after}" if before == after else f"{before}{_BECAME}{after}"


def _files(snapshot: Snapshot) -> str:
    named = [f"{printable(each.name)} ({each.sha256[:8]})" for each in snapshot.data]
    return ", ".join(named if len(named) <= 3 else [*named[:2], f"{len(named) - 2} more"])


def _changes(before: Recipe, after: Recipe) -> Iterator[str]:
    def named(recipe: Recipe) -> dict[str, object]:
        return recipe.settings | {
            "per_run": recipe.per_run,
            "since": recipe.since,
            "policy": recipe.policy,
        }

    old, new = named(before), named(after)
    for name, value in new.items():
        if value != old[name]:
            word = OPTIONS[name].word if name in OPTIONS else name
            yield f"{word} from {_shown(old[name], value)} to {_shown(value, old[name])}"


def _shown(value: object, other: object) -> str:
    if isinstance(value, float):
        # Two values that differ must not print alike.
        return f"{value:.4g}" if f"{value:.4g}" != f"{other or 0:.4g}" else repr(value)
    if isinstance(value, Since | Policy) or isinstance(other, Since | Policy):
        return str(value or "none")
    if value is None:
        return "the default"
    return "none" if value in ((), {}) else json.dumps(plain(value), ensure_ascii=False)
