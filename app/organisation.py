"""The organisation's policy: a thresholds file in the home folder, in relative limits alone."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from collapsescope.app import lock as locks
from collapsescope.app import thresholds_file
from collapsescope.app.errors import InputError, quote
from collapsescope.app.files import home, whole
from collapsescope.app.findings.policy import departures
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.lock import Lock, LogEntry, Snapshot
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import OrganisationPolicy, Recipe, Signature
from collapsescope.app.settings import RELATIVE
from collapsescope.core.collapse import Thresholds


def path() -> Path:
    return home() / "policy.json"


def stored() -> tuple[Thresholds, Lock | None] | None:
    """A file that cannot be used stops every audit: none may go by the defaults unawares."""
    # Unlike Path.is_dir, this does not raise for a job whose home folder is another user's.
    if not os.path.isdir(home()):  # noqa: PTH112
        return None
    try:
        if not path().exists():
            return None
        recipe, lock = thresholds_file.load(Source.from_path(path()), Recipe())
    except OSError as error:
        fault = str(error.strerror)
    except InputError as error:
        fault = error.message.partition(". A file that works")[0]
    else:
        fault = ", ".join(own_to_a_system(recipe))
        if not fault:
            return recipe.thresholds, lock
        fault = f"It sets {fault}, which cannot hold for every system"
    raise InputError(
        f"The organisation's policy cannot be applied. {fault}. Correct {quote(path(), 200)}, or "
        "delete it and set it again with “collapsescope policy”."
    )


def own_to_a_system(recipe: Recipe) -> list[str]:
    record, usual = map(thresholds_file.to_record, (recipe, Recipe()))
    return [name for name in record if name not in RELATIVE and record[name] != usual[name]]


def current() -> OrganisationPolicy | None:
    found = stored()
    if found is None:
        return None
    limits, lock = found
    if lock is None:
        return OrganisationPolicy(limits)
    edited = lock.locked.recipe.thresholds != limits
    return OrganisationPolicy(limits, Signature(lock.by, lock.reason, lock.at), edited)


def change(options: Mapping[str, Any], signed: Signature | None) -> None:
    """Once it is locked, a change has to be signed too, and is logged."""
    from filelock import FileLock

    try:
        home().mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(home() / "policy.lock"):
            before, lock = stored() or (Thresholds(), None)
            recipe = Recipe.of(**vars(before) | dict(options))
            if signed is not None:
                lock = _locked(recipe, signed, lock)
            elif lock is not None and recipe.thresholds != before:
                raise InputError(
                    f"{quote(lock.by)} has locked the policy. To change it, lock it again: add "
                    "--lock, --by and --reason."
                )
            with whole(path()) as file:
                file.write(thresholds_file.dump(recipe, lock))
    except OSError as error:
        raise InputError(f"Cannot write in {quote(home(), 200)}: {error.strerror}.") from None


def _locked(recipe: Recipe, signed: Signature, held: Lock | None) -> Lock:
    changes = locks.changes_between(held.locked.recipe, recipe) if held else ""
    if held and changes:
        entry = LogEntry(signed.at, f"Changed {changes}", "", is_change=True)
        held = replace(held, log=(*held.log, entry))
    return locks.lock(Snapshot(recipe), signed.by, signed.reason, signed.at, held)


def lock_for(inputs: Inputs, audit: JudgedRuns) -> Lock | None:
    """A locked policy locks an audit that leaves every choice to it."""
    recipe, policy = audit.recipe, audit.recipe.policy
    if policy is None or policy.locked is None or policy.edited or departures(audit):
        return None
    if own_to_a_system(recipe) or (recipe.since and recipe.since.afresh):
        return None
    signed = policy.locked
    reason = f"{signed.reason} (the organisation's policy)"
    held = locks.lock(Snapshot.of(inputs, audit), signed.by, reason, signed.at)
    return replace(held, limits_only=True)
