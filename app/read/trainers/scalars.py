"""What a tracker logs, a value at a time, as a table with a row a step and a column a tag."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from collapsescope.app.errors import InputError, counted
from collapsescope.app.read import limits
from collapsescope.app.read.guessing import names
from collapsescope.app.read.tables.table import (
    CHUNK_CELLS,
    Chunk,
    Column,
    Row,
    Table,
    cell_text,
    clean_header,
    common_keys,
    sample_size,
)
from collapsescope.core.series import Floats, Ints


@dataclass
class ScalarSeries:
    """One tag's values, in the order logged. Times tell how they lie among those of other tags."""

    steps: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    times: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, step: float, value: float, time: float = 0) -> None:
        self.steps.append(step)
        self.values.append(value)
        self.times.append(time)

    def extend(self, later: "ScalarSeries") -> None:
        self.steps += later.steps
        self.values += later.values
        self.times += later.times


class _Cells(NamedTuple):
    """A column's values, and the rising numbers of the rows that hold them."""

    rows: Ints
    values: Floats

    def column(self, wanted: Ints) -> Column:
        found = np.minimum(np.searchsorted(self.rows, wanted), len(self.rows) - 1)
        held = self.rows[found] == wanted
        texts = [cell_text(value) for value in self.values[found[held]].tolist()]
        if held.all():
            return Column(texts, np.arange(len(texts)))
        return Column(["", *texts], np.cumsum(held) * held)


Run = defaultdict[str, ScalarSeries]


def new_run() -> Run:
    return defaultdict(ScalarSeries)


def joined(name: str, files: Sequence[Run], notes: list[str]) -> dict[str, Run]:
    """A log's files, oldest first, as one run; or as several, if it began again from the start."""
    runs: list[Run] = []
    for later in files:
        if not runs or starts_afresh(runs[-1], later):
            runs.append(later)
            continue
        for tag, points in later.items():
            runs[-1][tag].extend(points)
    if len(runs) < 2:
        return {name: runs[0]} if runs else {}
    notes.append(f"The log begins at its first step {len(runs)} times: each is a run of its own.")
    return {f"{name or 'start'} ({number})": run for number, run in enumerate(runs, 1)}


def starts_afresh(run: Run, later: Run) -> bool:
    shared = [tag for tag in later if tag in run and len(run[tag].steps) > 1]
    return bool(shared) and all(min(later[tag].steps) <= min(run[tag].steps) for tag in shared)


def pivot(runs: Mapping[str, Run], notes: Sequence[str] = ()) -> Table:
    """A lone run named "" gets no run column.

    Where a run went back, the steps that it did again are later rows, as in a text log.
    """
    runs, notes = {name: _on_one_clock(run) for name, run in runs.items() if run}, list(notes)
    if not runs:
        raise InputError("The log holds no numbers so far. Log the reward or the entropy.")
    clocks: list[Floats] = []
    pieces: dict[str, list[_Cells]] = defaultdict(list)
    uses, length, stepless = Counter[str](), 0, set[str]()
    for run in runs.values():
        numbered = _numbered(run)
        stepless.update(numbered)
        steps = {tag: np.asarray(points.steps) for tag, points in run.items()} | numbered
        clock, rows = _rows(steps, _passes(run, steps, unordered=set(numbered)))
        for tag, points in run.items():
            # Of two values in one row, the later wins.
            held, last = np.unique(rows[tag][::-1], return_index=True)
            pieces[tag].append(_Cells(length + held, np.asarray(points.values)[::-1][last]))
            uses[tag] += len(held)
        clocks.append(clock)
        length += len(clock)
    limits.check(length, limits.STEPS, "steps", "Bring fewer runs.")
    if stepless:
        notes.append(
            f"Every value of {counted(len(stepless), 'metric')} was logged at step 0, so they "
            "were put in the order of their timestamps."
        )
    columns = {"step": _Cells(np.arange(length), np.concatenate(clocks))}
    for tag in common_keys(uses, length, notes):
        row_pieces, value_pieces = zip(*pieces.pop(tag), strict=True)
        columns[_title(tag)] = _Cells(np.concatenate(row_pieces), np.concatenate(value_pieces))
    run_names = Column(list(runs), np.repeat(np.arange(len(runs)), list(map(len, clocks))))
    return _table(run_names, columns, notes)


def _on_one_clock(run: Run) -> Run:
    """rsl_rl and rl_games log a score again, against seconds or iterations: those are no steps."""

    def is_copy(tag: str) -> bool:
        stem, _, clock = tag.rpartition("/")
        if clock not in ("time", "iter"):
            return False
        twins = [
            run[name].values for name in (stem, f"{stem}/step", f"{stem}/frame") if name in run
        ]
        # Either may be a value ahead in a log that is still being written.
        own = run[tag].values
        return any(own[: len(twin)].tobytes() == twin[: len(own)].tobytes() for twin in twins)

    return defaultdict(
        ScalarSeries, {tag: points for tag, points in run.items() if not is_copy(tag)}
    )


def _table(run_names: Column, columns: dict[str, _Cells], notes: list[str]) -> Table:
    length = len(run_names.codes)
    readers: list[Callable[[Ints], Column]] = [cells.column for cells in columns.values()]
    header = list(columns)
    if run_names.values != [""]:
        readers, header = [run_names.take, *readers], ["run", *header]

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        size = max(100, CHUNK_CELLS // max(len(wanted), 1))
        for start in range(0, length, size):
            rows = np.arange(start, min(start + size, length))
            yield Chunk({at: readers[at](rows) for at in wanted}, rows + 1)

    # A tag that is logged seldom, or late, must be in the sample to be guessed at.
    first = np.arange(min(length, sample_size(len(header))))
    shown = np.unique(np.concatenate([first, *(cells.rows[:3] for cells in columns.values())]))
    sample: list[Row] = list(zip(*(read(shown).cells() for read in readers), strict=True))
    return Table(clean_header(header), sample, chunks, notes=notes)


def _title(tag: str) -> str:
    """A logged number is a measurement, though it be called `seed`: it must not divide the run."""
    divides = names.rank(tag, names.RUN + names.TRIAL + names.BRANCH + names.INTERVENTION)
    return tag if divides is None and tag.lower() != "step" else f"{tag} as logged"


def _rows(steps: dict[str, Floats], passes: dict[str, Ints]) -> tuple[Floats, dict[str, Ints]]:
    """A row for each step of each pass: the rows' steps, and the row of each of a tag's points."""
    distinct = np.unique(np.concatenate(list(steps.values())))
    keys = {
        tag: passes[tag] * len(distinct) + np.searchsorted(distinct, steps[tag]) for tag in steps
    }
    in_order = np.unique(np.concatenate(list(keys.values())))
    rows = {tag: np.searchsorted(in_order, keys.pop(tag)) for tag in steps}
    return distinct[in_order % len(distinct)], rows


def _passes(run: Run, steps: dict[str, Floats], unordered: set[str]) -> dict[str, Ints]:
    """For each point, how often the run had gone back to an earlier step when it was logged.

    The entropy tells, as other tags may come late or count steps of their own.
    """
    lead = max(run, key=lambda tag: (names.is_entropy_key(tag), len(steps[tag])))
    restarts = np.flatnonzero(np.diff(steps[lead]) < 0) + 1
    if lead in unordered or not len(restarts):
        return {tag: np.zeros(len(steps[tag]), np.int64) for tag in run}
    first_steps = np.concatenate([[-np.inf], steps[lead][restarts], [np.inf]])
    lead_times = np.maximum.accumulate(run[lead].times)
    began, ended = lead_times[restarts], np.append(lead_times[restarts - 1], np.inf)
    passes = {}
    for tag, own_steps in steps.items():
        found = np.append(0, np.cumsum(np.diff(own_steps) < 0))
        if found[-1] != len(restarts):
            times = np.asarray(run[tag].times)
            found = np.searchsorted(began, times, "right")
            # A pass's first step may log this tag just before its entropy.
            found += (times > ended[found]) & (own_steps == first_steps[found + 1])
        # A value for a step before its pass began belongs to the pass that made that step.
        early = np.flatnonzero(own_steps < first_steps[found])
        while len(early):
            found[early] -= 1
            early = early[own_steps[early] < first_steps[found[early]]]
        passes[tag] = found
    return passes


def _numbered(run: Run) -> dict[str, Floats]:
    """Steps for the tags that were logged without: those of the fullest tag, at the same times."""
    stepless = {tag for tag, points in run.items() if points.steps[1:2] and not any(points.steps)}
    if not stepless:
        return {}
    fullest = max(run, key=lambda tag: (len(run[tag].steps), tag not in stepless))
    times = np.sort(run[fullest].times)
    clock = np.asarray(run[fullest].steps)[np.argsort(run[fullest].times, kind="stable")]
    if fullest in stepless:
        clock = np.arange(len(times), dtype=float)
    found = {}
    for tag in stepless:
        turn = np.argsort(np.argsort(run[tag].times, kind="stable"))
        beside = np.maximum(np.searchsorted(times, run[tag].times, "right") - 1, 0)
        steps = clock[turn if len(turn) == len(clock) else beside]
        found[tag] = steps if len(np.unique(steps)) == len(steps) else turn.astype(float)
    return found
