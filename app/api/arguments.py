"""What the arguments of the public functions stand for."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date as Date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from collapsescope.app.analysis.handing_on import PreviousAudit, afresh, following
from collapsescope.app.analysis.options import BY_WORD, changed, from_json
from collapsescope.app.document import ReportMetadata, today
from collapsescope.app.errors import InputError, quote
from collapsescope.app.lock import Lock
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.records import organisation, thresholds_file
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
    options: Mapping[str, Any],
    thresholds: PathLike | None,
    recipe: str | None = None,
    legacy: PreviousAudit | None = None,
    restart: str = "",
) -> tuple[Recipe, Lock | None]:
    """Options win over a thresholds file, that over an earlier audit, and that over the policy.

    A `recipe` repeats an audit, so it brings the policy of its own time.
    """
    for word in options.keys() - BY_WORD.keys():
        near = get_close_matches(word, [*BY_WORD, "trials", "thresholds", "since"], 1)
        hint = f"Did you mean {near[0]}?" if near else "See help(collapsescope.audit)."
        raise InputError(f"There is no option {quote(word)}. {hint}")
    given = {word: value for word, value in options.items() if value is not None}
    base = from_json(recipe) if recipe else Recipe().under(organisation.current())
    base = following(base, legacy) if legacy else base
    if restart and base.since is None:
        raise InputError(
            "There is no earlier audit to start afresh from. Name one with --since, or by its "
            "--system; or leave --afresh out."
        )
    base = afresh(base, restart) if restart else base
    if thresholds is None and legacy is None:
        return changed(base, given), None
    lock, inherited = None, base.thresholds
    if thresholds is not None:
        file = Source.from_path(path_of(thresholds, "--thresholds"))
        base, lock = thresholds_file.load(file, base)
    made = changed(base, given)
    if legacy and made.policy and made.thresholds != inherited:
        # The earlier reason was for other limits.
        made = replace(made, policy=replace(made.policy, departure=""))
    per_run = {
        name: replace(
            own, **{key: getattr(made.thresholds, key) for key in vars(own).keys() & given}
        )
        for name, own in made.per_run.items()
    }
    return replace(made, per_run=per_run), lock


def path_of(value: object, what: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{what} must be a file's path, not a {type(value).__name__}.")
    return Path(value).expanduser()


def particulars(date: str | Date | None, **given: Any) -> ReportMetadata:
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
    check_outputs([path], [each.content for each in inputs if isinstance(each.content, Path)])
    return path
