"""Where each saved audit's data came from, and with which options, for auditing it again."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collapsescope.app.document import Document
from collapsescope.app.lock import QUOTING
from collapsescope.app.period import data_key
from collapsescope.app.portfolio import System
from collapsescope.app.validation import plain, validated

from . import database


@dataclass(frozen=True)
class SavedSource:
    """`options` are arguments of `audit`, and `checksum` the key of the files and trials read."""

    data: list[str] | dict[str, str]
    trials: list[str]
    options: dict[str, Any]
    checksum: str


def remember(
    digest: str,
    document: Document,
    data: object,
    trials: Sequence[object] = (),
    thresholds: object = None,
) -> None:
    """Nothing is kept of data that is not all in files, such as a DataFrame or a pipe."""
    given = list(data.values()) if isinstance(data, Mapping) else data
    paths = [_absolute(item) for item in (given if isinstance(given, list | tuple) else [given])]
    batches = [_absolute(batch) for batch in trials]
    if not all([*paths, *batches]):
        return
    about, recipe = document.metadata, document.recipe
    # A filter quotes the data, and without it the next audit would be of something else.
    if document.confidential and any(recipe.settings[name] for name in QUOTING):
        return
    options = {
        **recipe.options.settings,
        "thresholds": _absolute(thresholds) or None,
        "departure": recipe.policy.departure if recipe.policy else "",
        "owner": about.owner,
        "rationale": about.rationale,
        "examples": about.examples,
        "confidential": document.confidential,
    }
    source = SavedSource(
        dict(zip(map(str, data), paths, strict=True)) if isinstance(data, Mapping) else paths,
        batches,
        options,
        data_key(file.sha256 for file in document.inputs.sources),
    )
    with database.transaction(write=True) as connection:
        connection.execute(
            "REPLACE INTO sources VALUES (?, ?)", (digest, json.dumps(plain(source)))
        )


def _absolute(path: object) -> str:
    """Empty for what is no path. A link stays one, since it may be moved to each new export."""
    if not isinstance(path, str | os.PathLike):
        return ""
    whole = Path(path).expanduser().absolute()
    return "" if whole.is_fifo() else str(whole)


def source_of(system: System) -> SavedSource | None:
    """That of its current audit: an earlier one's may be another file, or have other options."""
    with database.transaction() as connection:
        query = "SELECT source FROM sources WHERE digest = ?"
        found = connection.execute(query, (system.current.digest,)).fetchone()
    return validated(SavedSource, json.loads(found[0])) if found and system.audits else None
