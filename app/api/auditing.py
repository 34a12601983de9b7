"""`collapsescope.audit`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date as Date
from typing import TYPE_CHECKING, Any

from collapsescope.app import organisation, pipeline
from collapsescope.app.document import Document
from collapsescope.app.errors import InputError
from collapsescope.app.inheritance import PreviousAudit
from collapsescope.app.lock import Lock, Snapshot
from collapsescope.app.period import parse_period
from collapsescope.app.read.discovery.files import list_paths
from collapsescope.app.read.discovery.logs import Finder, Found
from collapsescope.app.read.discovery.versions import as_versions
from collapsescope.app.read.frames.dataframes import from_dataframe
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.recipe import Recipe
from collapsescope.app.texts.embedder import Embedder

from .arguments import (
    PathLike,
    as_list,
    metadata_of,
    naming_arguments,
    path_of,
    paths_among,
    recipe_of,
)
from .results import AuditResult

if TYPE_CHECKING:
    from collapsescope.app.portfolio import SavedAudit


@naming_arguments()
def audit(
    data: object,
    *,
    trials: object = None,
    thresholds: PathLike | None = None,
    recipe: str | None = None,
    since: PathLike | None = None,
    afresh: str | None = None,
    departure: str = "",
    system: str = "",
    owner: str = "",
    rationale: str = "",
    date: str | Date | None = None,
    period: str = "",
    examples: bool = False,
    confidential: bool = False,
    save: bool = False,
    no_cache: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> AuditResult:
    """Judge whether the runs in some data have collapsed.

    data: a file, folder, zip or pattern, or a pandas or Polars DataFrame; a list of them;
        or a dict of them by name. A Spark DataFrame, a DuckDB relation or a Polars LazyFrame is
        counted by its own engine.
    trials: recovery trials or their outcomes, as a path or a DataFrame; or a list of such batches.
    thresholds: a saved thresholds file. Options win over it.
    recipe: the JSON that a report's repeat command gives as `--recipe`.
    since: an earlier audit's bundle, whose reference level, limits and states this one inherits.
        By default, the register's audit of `system` for the period before, if there is one.
    afresh: the reason to inherit no level, but take a new one from this data.
    departure: the reason for other limits than the organisation's policy has; else `rationale`.
    system, owner, rationale, date, examples, confidential: for reports and bundles.
    period: what the data covers, as "2024-Q1" or "2024-01-15 to 2024-03-31"; else its dates.
    save: add the audit to the register, under `system`.
    no_cache: neither read nor keep texts' vectors on disk.
    progress: called with the share that is done, and what is being done.
    options: those of `collapsescope audit --help`, with underscores: `time="round"`, `h_min=0.2`.
        One that may repeat takes a list too, and `where` a dict.

    Raises InputError, which names the cause and the way out.
    """
    made, lock = recipe_of(options, thresholds, recipe)
    about = metadata_of(date, system=system, owner=owner, rationale=rationale, examples=examples)
    about = replace(about, period=parse_period(str(period or "")))
    if afresh is not None and not (isinstance(afresh, str) and afresh.strip()):
        raise InputError("Starting afresh takes a reason, in words: give it as --afresh.")
    if save:
        from collapsescope.app.store import saving, sources

        saving.check(about)

    batches = [] if trials is None else as_list(trials)
    inputs = inputs_of(data, batches, made.reading, progress)
    embedder = Embedder(progress, use_cache=not no_cache)
    document, before = Document(inputs, made, about, lock, confidential, embedder=embedder), None
    if system.strip():
        from collapsescope.app.store import following

        before, follow_up = following.in_register(document)
        document = replace(document, follow_up=follow_up)
    previous = _previous_audit(since, made, before, embedder, repeating=bool(recipe))
    if previous is not None:
        embedder = replace(embedder, inherited=previous.states_for(made))
        # A repeated recipe has all but the states already.
        if made.since is None:
            made = previous.followed_by(made)
    if afresh is not None:
        if made.since is None:
            raise InputError(
                "There is no earlier audit to start afresh from. Name one with --since, or by its "
                "--system; or leave --afresh out."
            )
        made = made.afresh(afresh)
    if made.policy:
        made = made.departing(departure.strip() or made.policy.departure or rationale)
    document = replace(document, recipe=made, embedder=embedder)
    if lock is None:
        document = replace(document, lock=organisation.lock_for(inputs, document.judged))
    elif date is None and lock.day and _is_as_logged(document, lock):
        document = document.dated(lock.day)
    result = AuditResult(document)
    if save:
        sources.remember(result._save(), document, data, batches, thresholds)
    return result


def _is_as_logged(document: Document, lock: Lock) -> bool:
    logged, given = lock.latest, document.details.items()
    same_details = all(logged.details.get(name, now) == now for name, now in given if now)
    return same_details and logged == Snapshot.of(document.inputs, document.judged)


def inputs_of(
    data: object, batches: Sequence[object], reading: ReadOptions, progress: Progress
) -> pipeline.Inputs:
    def source(given: object, name: str, *, trials_file: bool = False) -> Source:
        if isinstance(given, str | os.PathLike):
            return Source.from_path(path_of(given, "The data"))
        from collapsescope.app.read.frames import engines

        if engines.is_lazy(given):
            return engines.from_engine(given, name, reading, trials_file=trials_file)
        return from_dataframe(given, name, reading)

    def logs(items: Sequence[object], name: str = "dataframe") -> Found:
        paths = paths_among(items)
        found = Finder(reading, progress).find(list_paths(paths)) if paths else Found((), ())
        frames = [
            source(item, f"{name} {at}" if len(items) > 1 else name)
            for at, item in enumerate(items, 1)
            if not isinstance(item, str | os.PathLike)
        ]
        given = (*found.given, *(frame.name for frame in frames))
        return replace(found, logs=(*found.logs, *frames), given=given)

    if isinstance(data, Mapping):
        every = Found((), ())
        for name, item in data.items():
            own = logs([item], str(name))
            called = [
                replace(log, run=f"{name}/{log.stem}" if len(own.logs) > 1 else str(name))
                for log in own.logs
            ]
            every = Found((*every.logs, *called), every.given + own.given, every.notes + own.notes)
    else:
        every = logs(as_list(data))
    # A Finder has seen the files of a list together, but not frames, or a dict's entries.
    if isinstance(data, Mapping) or any(isinstance(log.content, bytes) for log in every.logs):
        versions = as_versions(every.logs, reading)
        every = replace(every, logs=(versions,)) if versions else every
    if not every.logs:
        raise InputError("There is no data. Pass a path or a DataFrame.")
    extra = tuple(
        source(batch, f"trials {at}" if len(batches) > 1 else "trials", trials_file=True)
        for at, batch in enumerate(batches, 1)
    )
    return pipeline.Inputs.of(every, extra)


def _previous_audit(
    since: PathLike | None,
    recipe: Recipe,
    before: "SavedAudit | None",
    embedder: Embedder,
    *,
    repeating: bool,
) -> PreviousAudit | None:
    """A repeated audit follows what it followed then, and needs a bundle only for its states."""
    held = recipe.since
    needs_states = held is not None and held.states and not held.afresh
    if since is None and not (needs_states if repeating else before):
        return None
    from collapsescope.app.store import following

    if since is not None:
        found = following.from_bundle(Source.from_path(path_of(since, "--since")), embedder)
        if held and not needs_states and held.digest != found.since.digest:
            raise InputError(f"--recipe follows {held} already. Leave it out, or --since.")
        return found
    saved = following.saved_as(held) if held else before
    return following.from_register(saved, embedder) if saved else None
