"""Batches of trials, joined with each other and with the runs that they branch from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, counted, listing, quote
from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.cells.timeline import Timeline, aligned
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.source import naming
from collapsescope.app.read.tables.table import Row, Table

from .outputs import GUARD
from .runs import Counts, Entry, RunFile, unknown_run
from .selection import Place
from .series import SeriesKey
from .steps import timeline_of
from .tally import Tally

REPEATED = "Counted once"

_PLACING = {"run", "step", "trial", "branch_step", "intervention", "collapsescope_format"}


def refuse_unfilled(table: Table) -> None:
    """A template's rows have their places, and nothing else."""
    blanks = [at for at, title in enumerate(table.header) if title not in _PLACING]
    placed = blanks and table.sample and {"trial", "branch_step"} <= set(table.header)
    if placed and not any(row[at] for row in table.sample for at in blanks):
        titles = listing((table.header[at] for at in blanks), 3)
        raise InputError(
            f"This is a trials template, with nothing yet under {titles}. Fill it in with what "
            "each trial measured, and delete the rows of trials that were not run."
        )


def prepare_batch(tally: Tally) -> None:
    """What sets a trials file's tally apart from a run's."""
    roles = tally.roles
    if roles.has("format version"):
        _unguard(tally)
    roles.excluded_states &= set(tally.states)
    if roles.layout != "outcomes" and any(is_missing(place.branch) for place in tally.places):
        raise InputError(
            "Every row of a trials file needs trial, branch_step and intervention; or bring "
            'outcomes, as "step,trials,recovered".'
        )


def _unguard(tally: Tally) -> None:
    """Give the names in one of our own templates their spelling in the run's file again."""
    tally.states = [GUARD.sub("", state) for state in tally.states]
    plain = {place: Place(*(GUARD.sub("", cell) for cell in place)) for place in tally.places}
    tally.places = [plain[place] for place in tally.places]
    tally.groups = {
        (role, plain[place], prompt): group for (role, place, prompt), group in tally.groups.items()
    }


def timelines_of(
    mains: Sequence[Tally], batches: Sequence[Tally], options: ReadOptions
) -> list[Timeline]:
    """One for each main file, then one for each batch. With batches, all have the same steps.

    Each file may spell its dates in its own way: a spreadsheet rewrites those that it opens.
    """

    def timeline(*files: Tally) -> Timeline:
        with naming(files[-1].source):
            return timeline_of(files, options)

    def of_batch(batch: Tally) -> Timeline:
        # Beside the run's, the trials' few dates are less often ambiguous.
        with suppress(InputError):
            if (both := timeline(mains[0], batch)).kind == own[0].kind:
                return both
        return timeline(batch)

    files = [*mains, *batches]
    if len(mains) == 1 and batches:
        with suppress(InputError):
            return [timeline(*files)] * len(files)
    own = list(map(timeline, mains))
    if not batches:
        return own
    if all(found.kind == "name" for found in own):
        return [timeline(*files)] * len(files)
    own += map(of_batch, batches)
    for tally, found in zip(files, own, strict=True):
        if found.kind != own[0].kind:
            with naming(tally.source):
                raise InputError(
                    f"Its steps are {found.kind}s such as {quote(found.labels[0])}, but those of "
                    f"{quote(mains[0].source.name)} are {own[0].kind}s such as "
                    f"{quote(own[0].labels[0])}. Trials and their runs must count steps alike."
                )
    return aligned(own)


class _Home(NamedTuple):
    """A run's main file, and its name there."""

    file: RunFile
    run: str


class _Earlier(NamedTuple):
    """A file's trials by their own ids, each with the key under which it joined."""

    name: str
    rows: list[Row]
    entries: dict[tuple[RunFile, SeriesKey], tuple[SeriesKey, Entry]]


class Joiner:
    """Adds batch after batch to the main files, whose runs go by the `shown` names.

    A trial's id counts within its batch alone. But where two batches agree on every id that they
    share, those are the same trials, as in a file that is brought again once it has grown.
    """

    def __init__(self, files: Sequence[RunFile], shown: Sequence[str]) -> None:
        homes = (_Home(file, run) for file in files for run in file.runs)
        self._homes = dict(zip(shown, homes, strict=True))
        self._is_one_file = len(files) == 1
        self._earlier = [
            _Earlier(
                file.source.name,
                [],
                {(file, key): (key, entry) for key, entry in file.entries.items() if key.trial},
            )
            for file in files
        ]

    def add(self, batch: Tally, entries: Mapping[SeriesKey, Entry]) -> None:
        homes: dict[str, _Home] = {}
        for key, entry in entries.items():
            if key.run not in homes:
                homes[key.run] = self._home(key.run, entry.line, batch)
        own = {
            (homes[key.run].file, key._replace(run=homes[key.run].run)): entry
            for key, entry in entries.items()
        }
        repeats = self._repeats(own, batch)
        joined = _Earlier(batch.source.name, batch.table.sample, {})
        for (file, key), entry in own.items():
            renamed = key._replace(trial=f"{key.trial}\n{len(self._earlier)}")
            slot = repeats.get((file, key), renamed if key in file.entries else key)
            if _length(entry) >= _length(file.entries.get(slot, entry)):
                file.entries[slot] = entry
            joined.entries[file, key] = slot, entry
        self._earlier.append(joined)
        for file in dict.fromkeys(home.file for home in homes.values()):
            file.attach_branches()

    def _repeats(
        self, own: Mapping[tuple[RunFile, SeriesKey], Entry], batch: Tally
    ) -> dict[tuple[RunFile, SeriesKey], SeriesKey]:
        repeats: dict[tuple[RunFile, SeriesKey], SeriesKey] = {}
        judged = batch.roles.layout == "outcomes"
        for earlier in self._earlier:
            shared = own.keys() & earlier.entries.keys()
            # Two outcomes often agree by chance, so there the files' rows must.
            if judged and any(map(ne, earlier.rows, batch.table.sample)):
                continue
            new = shared - repeats.keys()
            if new and all(_same(own[key], earlier.entries[key][1]) for key in shared):
                repeats |= {key: earlier.entries[key][0] for key in new}
                number = sum(_trials_in(own[key]) for key in new)
                remedy = "put both rows in one file" if judged else "give them other ids"
                batch.notes.append(
                    f"{REPEATED}: {counted(number, 'trial')} that {quote(earlier.name)} has too. "
                    f"If they were really run again, {remedy}."
                )
        return repeats

    def _home(self, run: str, line: int, batch: Tally) -> _Home:
        homes = self._homes
        if run in homes:
            return homes[run]
        first = next(iter(homes.values()))
        if len(homes) == 1 and not (run and first.run):
            return first
        if run:
            found = [
                name
                for name, home in homes.items()
                if run in (home.run, home.file.source.name, home.file.source.stem)
            ]
        elif self._is_one_file and not first.run:
            return first
        else:
            found = _named_in(batch.source.stem, homes)
        if len(found) != 1:
            raise unknown_run(run, homes, line)
        if not run:
            batch.notes.append(
                f"By the file's name, its trials were taken to be those of {quote(found[0])}. If "
                "they are not, give each its run in a run column."
            )
        return homes[found[0]]


def _length(entry: Entry) -> int:
    return 0 if isinstance(entry, Counts) else len(entry.positions)


def _trials_in(entry: Entry) -> int:
    return entry.trials if isinstance(entry, Counts) else 1


def _named_in(stem: str, runs: Iterable[str]) -> list[str]:
    """In "seed_1_trials", the run "seed_1", and not the run "seed"."""
    found = [run for run in runs if re.search(rf"(?<![^\W_]){re.escape(run)}(?![^\W_])", stem)]
    # A number in a file's name may as well count the batches.
    return [run for run in found if not run.isdigit() and sum(run in other for other in found) == 1]


def _same(one: Entry, other: Entry) -> bool:
    """A trial is the same one if it has only been run for longer."""
    if isinstance(one, Counts) or isinstance(other, Counts):
        return type(one) is type(other)
    steps = min(len(one.positions), len(other.positions))
    pairs: list[tuple[Any, Any]] = [
        (one.positions, other.positions),
        (one.run.trajectory.entropy, other.run.trajectory.entropy),
    ]
    if one.run.trajectory.score and other.run.trajectory.score:
        pairs.append((one.run.trajectory.score.values, other.run.trajectory.score.values))
    return all(
        np.allclose(a[:steps], b[:steps], rtol=0, atol=1e-9, equal_nan=True) for a, b in pairs
    )
