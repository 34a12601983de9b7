"""What a trainer logs, a value at a time, as a table with a row a step and a column a tag."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read import limits
from collapsescope.app.read.guessing import names
from collapsescope.app.read.tables.table import (
    CHUNK_CELLS,
    SAMPLE_CELLS,
    SAMPLE_ROWS,
    Chunk,
    Column,
    Row,
    Table,
    cell_text,
    clean_header,
)
from collapsescope.core.series import Floats, Ints


@dataclass
class Points:
    """One tag's values, in the order logged. Times matter only where the steps say nothing."""

    steps: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    times: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, step: float, value: float, time: float = 0) -> None:
        self.steps.append(step)
        self.values.append(value)
        self.times.append(time)


Run = defaultdict[str, Points]


def new_run() -> Run:
    return defaultdict(Points)


def joined(name: str, files: Sequence[tuple[str, Run]], notes: list[str]) -> dict[str, Run]:
    """A log's files, oldest first, as one run; or as several, if it began again from the start."""
    runs: list[Run] = []
    for file, later in files:
        if not runs or starts_afresh(runs[-1], later):
            runs.append(later)
        elif _resume(runs[-1], later):
            notes.append(
                f"The run was resumed in {quote(file, 200)}: steps done again are read from there."
            )
    if len(runs) < 2:
        return {name: runs[0]} if runs else {}
    notes.append(f"The log begins at its first step {len(runs)} times: each is a run of its own.")
    return {f"{name or 'start'} ({at})": run for at, run in enumerate(runs, 1)}


def starts_afresh(run: Run, later: Run) -> bool:
    shared = [tag for tag in later if tag in run and len(run[tag].steps) > 1]
    return bool(shared) and all(min(later[tag].steps) <= min(run[tag].steps) for tag in shared)


def _resume(run: Run, later: Run) -> bool:
    """Tag by tag, as they may count different steps. True if any step was done again."""
    redone = False
    for tag, points in later.items():
        old = run[tag]
        kept = np.asarray(old.steps) < min(points.steps)
        redone |= not kept.all()
        run[tag] = Points(
            array("d", np.asarray(old.steps)[kept].tobytes()) + points.steps,
            array("d", np.asarray(old.values)[kept].tobytes()) + points.values,
            array("d", np.asarray(old.times)[kept].tobytes()) + points.times,
        )
    return redone


def pivot(runs: Mapping[str, Run], notes: Sequence[str] = ()) -> Table:
    """Of two values at one step the later wins. A lone run named "" gets no run column."""
    runs = {name: run for name, run in runs.items() if run}
    if not runs:
        raise InputError("The log holds no numbers so far. Log the entropy as a scalar.")
    named = list(runs) != [""]
    tags = list(dict.fromkeys(tag for run in runs.values() for tag in run))
    pieces: dict[str, list[tuple[Ints, Floats]]] = {tag: [] for tag in tags}
    stepless: dict[str, Floats] = {}
    clocks, rows = [], 0
    for run in runs.values():
        steps = {tag: np.asarray(points.steps) for tag, points in run.items()}
        numbered = _numbered(run)
        steps |= numbered
        stepless |= numbered
        clock = np.unique(np.concatenate(list(steps.values())))
        for tag, points in run.items():
            distinct, last = np.unique(steps[tag][::-1], return_index=True)
            values = np.asarray(points.values)[::-1][last]
            pieces[tag].append((rows + np.searchsorted(clock, distinct), values))
        clocks.append(clock)
        rows += len(clock)
    limits.check(rows, limits.STEPS, "steps", "Bring fewer runs.")
    run_of = np.repeat(np.arange(len(runs)), [len(clock) for clock in clocks])
    filled = [(np.arange(rows), np.concatenate(clocks))]
    for tag in tags:
        places, numbers = zip(*pieces.pop(tag), strict=True)
        filled.append((np.concatenate(places), np.concatenate(numbers)))

    def column(at: int, wanted: Ints) -> Column:
        if named and at == 0:
            return Column(list(runs), run_of[wanted]).take(np.arange(len(wanted)))
        held, values = filled[at - named]
        found = np.minimum(np.searchsorted(held, wanted), len(held) - 1)
        there = held[found] == wanted
        texts = [cell_text(value) for value in values[found[there]].tolist()]
        if there.all():
            return Column(texts, np.arange(len(texts)))
        return Column(["", *texts], np.cumsum(there) * there)

    def chunks(wanted: Sequence[int]) -> Iterator[Chunk]:
        size = max(100, CHUNK_CELLS // max(len(wanted), 1))
        for start in range(0, rows, size):
            some = np.arange(start, min(start + size, rows))
            yield Chunk({at: column(at, some) for at in wanted}, some + 1)

    own = ["run", "step"] if named else ["step"]
    header = [*own, *map(_title, tags)]
    # A tag that is logged seldom, or late, must be in the sample to be guessed at.
    first = np.arange(min(rows, SAMPLE_ROWS, max(20, SAMPLE_CELLS // len(header))))
    shown = np.unique(np.concatenate([first, *(held[:3] for held, _ in filled)]))
    cells = [column(at, shown) for at in range(len(header))]
    sample: list[Row] = list(
        zip(*([each.values[code] for code in each.codes.tolist()] for each in cells), strict=True)
    )
    table = Table(clean_header(header), sample, chunks, notes=list(notes))
    if stepless:
        table.notes.append(
            f"Every value of {listing(stepless, 3)} was logged at step 0, so they were put in "
            "the order of their timestamps."
        )
    return table


def _title(tag: str) -> str:
    """A logged number is a measurement, though it be called `seed`: it must not divide the run."""
    divides = names.rank(tag, names.RUN + names.TRIAL + names.BRANCH + names.INTERVENTION)
    return tag if divides is None and tag.lower() != "step" else f"{tag} as logged"


def _numbered(run: Run) -> dict[str, Floats]:
    """Steps for the tags that were logged without: those of the fullest tag, at the same times."""
    stepless = [tag for tag, each in run.items() if len(each.steps) > 1 and not any(each.steps)]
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
