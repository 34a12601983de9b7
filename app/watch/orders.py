"""What a watcher was told. The Live page follows this file."""

from dataclasses import dataclass, field
from pathlib import Path

from collapsescope.app import files, thresholds_file
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.policy_file import BUILT_IN, NamedPolicy
from collapsescope.app.recipe import Recipe
from collapsescope.app.validation import Invalid, plain, validated

from . import folder

FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Orders:
    """All that a watcher's results depend on. `trials` are paths from the working folder."""

    recipe: Recipe = field(default_factory=Recipe)
    trials: tuple[str, ...] = ()
    fail_on: tuple[str, ...] = ()
    policy: NamedPolicy = BUILT_IN["calibrated"]
    context_window: int | None = None


def thresholds_path(path: Path) -> Path:
    return path.with_suffix(".thresholds.json")


def save(path: Path, orders: Orders) -> None:
    folder.save(path, {"format": FORMAT, "orders": plain(orders)})
    with files.whole(thresholds_path(path)) as file:
        file.write(thresholds_file.dump(orders.recipe))


def load(path: Path) -> Orders:
    """The defaults, where nothing usable is saved."""
    record = folder.load(path) or {}
    version = record.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{quote(path, 200)} is a newer collapsescope's. Upgrade, or delete it.")
    try:
        if version == 1:
            reading = validated(Recipe, {"reading": record["reading"]})
            return Orders(recipe=reading.with_file(thresholds_file.layer_of(record["asked"])))
        return validated(Orders, record["orders"])
    except (Invalid, LookupError, TypeError, AttributeError):
        return Orders()
