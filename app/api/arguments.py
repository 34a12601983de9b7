"""What the arguments of the public functions stand for."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date as Date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from collapsescope.app import organisation, thresholds_file
from collapsescope.app.document import ReportMetadata, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.lock import Lock
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.settings import BY_WORD
from collapsescope.app.wording.spelling import in_python

PathLike = str | os.PathLike[str]


@contextmanager
def naming_arguments() -> Iterator[None]:
    """An error that leaves a public function names its arguments, not the command's flags."""
    try:
        yield
    except InputError as error:
        error.spell = in_python
        raise


def recipe_of(
    options: Mapping[str, Any], thresholds: PathLike | None, recipe: str | None = None
) -> tuple[Recipe, Lock | None]:
    """A `recipe` repeats an audit, so it brings the policy of its own time."""
    for word in options.keys() - BY_WORD.keys():
        near = get_close_matches(word, [*BY_WORD, "trials", "thresholds", "since"], 1)
        hint = f"Did you mean {near[0]}?" if near else "See help(collapsescope.audit)."
        raise InputError(f"There is no option {quote(word)}. {hint}")
    given = {word: value for word, value in options.items() if value is not None}
    made = Recipe.from_json(recipe) if recipe else Recipe(policy=organisation.current())
    lock = None
    if thresholds is not None:
        file = Source.from_path(path_of(thresholds, "--thresholds"))
        made, lock = thresholds_file.load(file, made)
    return made.changed(**given), lock


def as_list(given: Any) -> list[Any]:
    """For an argument that takes one thing or several."""
    return list(given) if isinstance(given, list | tuple) else [given]


def paths_among(items: Iterable[object]) -> list[Path]:
    """Leaving out DataFrames and the like."""
    return [Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)]


def path_of(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} must be a file's path, not a {type(value).__name__}.")
    return Path(value).expanduser()


def metadata_of(date: str | Date | None, **given: Any) -> ReportMetadata:
    try:
        day = Date.fromisoformat(str(date or today())[:10])
    except ValueError:
        raise InputError(f"--date must be written as 2024-03-31, not {quote(date)}.") from None
    return ReportMetadata(date=day.isoformat(), **given)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken or not path.name:
            raise InputError(
                f"{quote(path, 200)} is an input, or another output. Choose another name."
            )
        taken.add(path.resolve())


def output_path(value: object, inputs: Iterable[Source]) -> Path:
    path = path_of(value, "The output")
    check_outputs([path], [source.content for source in inputs if isinstance(source.content, Path)])
    return path
