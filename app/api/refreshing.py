"""Auditing a system again, from the source and the options of its last audit."""

from typing import Any

from collapsescope.app.errors import InputError
from collapsescope.app.period import data_key
from collapsescope.app.portfolio import Saved, System
from collapsescope.app.read.source import Progress
from collapsescope.app.recipe import Recipe
from collapsescope.app.settings import OPTIONS
from collapsescope.app.store.sources import SavedSource

from .auditing import audit, inputs_of


def refresh(system: System, source: SavedSource, progress: Progress) -> Saved | None:
    """None where the data is unchanged. Raises InputError."""
    options = source.options
    reading = Recipe.of(**{name: options[name] for name in options.keys() & OPTIONS}).reading
    inputs = inputs_of(source.data, source.trials, reading, progress)
    if data_key(file.sha256 for file in inputs.sources) == source.checksum:
        return None
    # Data whose audit was withdrawn must not come back overnight.
    key = data_key((file.sha256 for file in inputs.files), reading.where)
    if any(withdrawn.data == key for withdrawn in system.withdrawn):
        return None

    def saved(**changes: None) -> Saved | None:
        given: dict[str, Any] = options | changes
        return audit(
            source.data,
            trials=source.trials,
            system=system.name,
            save=True,
            progress=progress,
            **given,
        )._saved

    try:
        return saved()
    except InputError:
        # These name steps of the earlier data, which a new period's file does not have.
        if not (options.get("event") or options.get("baseline_from")):
            raise
        return saved(event=None, baseline_from=None)
