"""What reading gives: runs with their labels, and an account of how each file was read."""

from collections.abc import Mapping
from dataclasses import dataclass

from collapsescope.app.errors import listing
from collapsescope.core.collapse import Run
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Floats

from .cells.timeline import Kind, Label
from .counting.outputs import Outputs
from .guesses import Guesses
from .tables.table import Row

UNNAMED_RUN = "main"
FEW_FILES = 4


@dataclass(frozen=True, eq=False)
class Segment:
    """The rows of a run that have one value in one column. `counts` has the run's steps."""

    column: str
    value: str
    counts: CountTable


@dataclass(frozen=True, eq=False)
class Pooling:
    """What a run's steps mix.

    `unscanned` are the columns that were pooled too, but are not among the `segments`. `summed`
    says that rows of counts repeated a step and a state; it is None for rows of observations. Of a
    very large file, the segments hold one step in `stride`, and the last.
    """

    segments: tuple[Segment, ...] = ()
    unscanned: tuple[str, ...] = ()
    summed: bool | None = False
    stride: int = 1


@dataclass(frozen=True, eq=False)
class LabelledRun:
    """`steps` and `axis` give each step's label and its place on a chart.

    `trial_steps` has each trial's labels, and `trial_axes` the places of each branch step and
    intervention's longest trial. `equal_score_groups` is each step's share of the prompts with
    several outputs whose scores are all equal; NaN where unknown. `file` is its place among the
    dataset's `readings`.
    """

    name: str
    run: Run
    time_name: str
    time_kind: Kind
    steps: list[Label]
    axis: Floats
    trial_steps: list[list[Label]]
    trial_axes: Mapping[tuple[int, str], Floats]
    equal_score_groups: Floats | None = None
    file: int = 0
    pooling: Pooling = Pooling()


@dataclass(frozen=True)
class Reading:
    file: str
    layout: str
    columns: list[tuple[str, str]]
    rows_used: int
    dropped: Mapping[str, int]
    sample: list[Row]
    notes: list[str]
    guesses: Guesses


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every count table's states are numbered as in `states`.

    Where there are `outputs`, each distinct output is a state until they are clustered.
    `finding` says which files of a folder were left out.
    """

    runs: list[LabelledRun]
    states: list[str]
    readings: list[Reading]
    synthetic: bool
    outputs: Outputs | None = None
    finding: tuple[str, ...] = ()

    @property
    def guesses(self) -> tuple[Guesses, ...]:
        """One for each file, then one for each batch of trials."""
        return tuple(reading.guesses for reading in self.readings)

    @property
    def notes(self) -> list[str]:
        """Of many files, what several have in common is said once."""
        files_of: dict[str, list[str]] = {}
        for reading in self.readings:
            for note in reading.notes:
                files_of.setdefault(note, []).append(reading.file)
        if len(self.readings) == 1:
            return [*self.finding, *files_of]
        if len(self.readings) <= FEW_FILES:
            told = [f"{each.file}: {note}" for each in self.readings for note in each.notes]
            return [*self.finding, *told]
        return [*self.finding] + [
            f"{'Every file' if len(files) == len(self.readings) else listing(files, 3)}: {note}"
            for note, files in files_of.items()
        ]
