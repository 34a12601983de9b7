"""The thresholds file: the part of a recipe that judges, and the lock if there is one.

How files are read and texts become states belongs to the data, so it is not applied to others.
"""

import json
from dataclasses import asdict
from typing import Any

from collapsescope.app.errors import InputError, bare, check_format, printable
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.lock import Lock
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Layer, Recipe
from collapsescope.app.settings import MeasureOptions, RunLimits, names_in
from collapsescope.app.validation import Invalid, plain, validated
from collapsescope.core.collapse import Thresholds

FORMAT = 3
MAX_BYTES = 10**7


def pinned(audit: JudgedRuns) -> Recipe:
    """A lone run's default limits become numbers; several runs each keep their own default."""
    return audit.recipe if len(audit.dataset.runs) > 1 else audit.limits_used()


def to_record(recipe: Recipe) -> dict[str, Any]:
    runs = {name: asdict(limits) for name, limits in recipe.per_run.items()}
    return asdict(recipe.thresholds) | asdict(recipe.measuring) | {"runs": runs}


def layer_of(record: object) -> Layer:
    """Raises Invalid. A setting that is null or missing is left to the layers below."""
    if not isinstance(record, dict):
        raise Invalid("settings", "must be a JSON object")
    settings = {name: value for name, value in record.items() if value is not None}
    runs = validated(dict[str, RunLimits], settings.pop("runs", {}), strict=True)
    measuring = {name: settings.pop(name) for name in names_in("measuring") if name in settings}
    validated(MeasureOptions, measuring, strict=True)
    validated(Thresholds, settings, strict=True)
    return Layer(settings | measuring, runs)


def dump(recipe: Recipe, lock: Lock | None = None) -> bytes:
    record = {"format": FORMAT, "kind": "collapsescope thresholds", **to_record(recipe)}
    return json.dumps(record | ({"lock": plain(lock)} if lock else {}), indent=2).encode()


def load(source: Source, recipe: Recipe) -> tuple[Recipe, Lock | None]:
    """The recipe, with the file's thresholds in place of its own."""
    try:
        record = json.loads(source.head(MAX_BYTES))
        if not isinstance(record, dict) or type(record.get("format")) is not int:
            raise ValueError('it has no "format" number')
        version = record.pop("format")
        check_format(version, FORMAT, bare(source.name))
        record.pop("kind", None)
        lock = record.pop("lock", None)
        if isinstance(lock, dict) and version < 2:
            for key in ("locked", "latest"):
                lock[key] = {"recipe": Recipe(file=layer_of(lock.get(key)))}
        return recipe.with_file(layer_of(record)), validated(Lock, lock) if lock else None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{bare(source.name)} cannot be used as thresholds: {printable(str(error))}. A "
            'file that works is {"format": 1, "h_min": 2.0, "d_max": 0.5}.'
        ) from None
