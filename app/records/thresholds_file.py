"""The thresholds file: the part of a recipe that judges, and the lock if there is one.

How files are read and texts become states belongs to the data, so it is not applied to others.
"""

import json
from dataclasses import asdict, fields, replace
from typing import Any

from collapsescope.app.errors import InputError, printable
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.lock import Lock
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import MeasureOptions, Recipe
from collapsescope.app.validation import Invalid, plain, validated

FORMAT = 2
MAX_BYTES = 10**7


def pinned(audit: JudgedRuns) -> Recipe:
    """A lone run's default limits become numbers; several runs each keep their own default."""
    return audit.recipe if len(audit.dataset.runs) > 1 else audit.limits_used()


def to_record(recipe: Recipe) -> dict[str, Any]:
    runs = {name: asdict(limits) for name, limits in recipe.per_run.items()}
    return asdict(recipe.thresholds) | asdict(recipe.measuring) | {"runs": runs}


def applied(record: object, recipe: Recipe) -> Recipe:
    """Raises Invalid. Settings that the record lacks take the policy's, or defaults."""
    if not isinstance(record, dict):
        raise Invalid("settings", "must be a JSON object")
    rest = dict(record)
    if recipe.policy is not None:
        usual = plain(recipe.policy.limits)
        rest |= {name: value for name, value in usual.items() if rest.get(name) is None}
    measuring = {each.name: rest.pop(each.name, each.default) for each in fields(MeasureOptions)}
    parts = {"per_run": rest.pop("runs", {}), "measuring": measuring, "thresholds": rest}
    stored = validated(Recipe, parts, strict=True)
    return replace(recipe, **{name: getattr(stored, name) for name in parts})


def dump(recipe: Recipe, lock: Lock | None = None) -> bytes:
    record = {"format": FORMAT, "kind": "collapsescope thresholds", **to_record(recipe)}
    return json.dumps(record | ({"lock": plain(lock)} if lock else {}), indent=2).encode()


def load(source: Source, recipe: Recipe) -> tuple[Recipe, Lock | None]:
    """The recipe, with the file's thresholds in place of its own."""
    try:
        record = json.loads(source.head(MAX_BYTES))
        if not isinstance(record, dict) or type(record.get("format")) is not int:
            raise ValueError('it has no "format" number')
        if (version := record.pop("format")) > FORMAT:
            raise ValueError("it was written by a newer collapsescope, so upgrade")
        record.pop("kind", None)
        lock = record.pop("lock", None)
        if isinstance(lock, dict) and version < 2:
            for key in ("locked", "latest"):
                lock[key] = {"recipe": applied(lock.get(key), Recipe())}
        return applied(record, recipe), validated(Lock, lock) if lock else None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{printable(source.name)} cannot be used as thresholds: {printable(str(error))}. A "
            'file that works is {"format": 1, "h_min": 2.0, "d_max": 0.5}.'
        ) from None
