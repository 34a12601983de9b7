"""What reading gives: runs with their labels, and an account of how each file was read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from collapsescope.app.errors import listing
from collapsescope.app.period import Period, spanned
from collapsescope.core.collapse import Run, Trajectory
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Floats
from collapsescope.core.studies.users import UserVariety

from .cells.timeline import Kind, Label
from .counting.outputs import Outputs
from .layout import Layout
from .run_folders.attempts import Attempt
from .run_folders.checkpoints import Checkpoint
from .tables.table import Row
from .trainers import signals

UNNAMED_RUN = "main"
# So few observations in a step say nothing of its diversity.
THIN_STEP = 2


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
    users: UserVariety | None = None


@dataclass(frozen=True, eq=False)
class Branch:
    """Steps that a run took, and gave up when it was rolled back and resumed.

    Their `intervention` is known where the run was supervised.
    """

    steps: list[Label]
    axis: Floats
    trajectory: Trajectory
    intervention: str = ""


@dataclass(frozen=True, eq=False)
class LabelledRun:
    """`steps` and `axis` give each step's label and its place on a chart.

    `trial_steps` has each trial's labels, and `trial_axes` the places of each branch step and
    intervention's longest trial. `metrics` has every other logged series by its name, on the run's
    steps: NaN where nothing was logged, and infinity where NaN or an infinity was. `abandoned` is
    history, and is not judged. `file` is the run's place among the dataset's `readings`.
    """

    name: str
    run: Run
    time_name: str
    time_kind: Kind
    steps: list[Label]
    axis: Floats
    trial_steps: list[list[Label]] = field(default_factory=list)
    trial_axes: Mapping[tuple[int, str], Floats] = field(default_factory=dict)
    metrics: Mapping[str, Floats] = field(default_factory=dict)
    abandoned: tuple[Branch, ...] = ()
    file: int = 0
    pooling: Pooling = Pooling()
    # Nothing in the file said that its values are an entropy.
    entropy_assumed: bool = False
    checkpoints: tuple[Checkpoint, ...] = ()
    attempts: tuple[Attempt, ...] = ()

    @property
    def is_thin(self) -> bool:
        """Whether its usual step has too few observations for a verdict, even after grouping."""
        trajectory = self.run.trajectory
        if trajectory.samples is None or not len(trajectory.measured):
            return False
        return bool(np.median(trajectory.samples[trajectory.measured]) <= THIN_STEP)

    def signal(self, name: str) -> signals.Signal | None:
        """One of `signals.SIGNALS`, if the run logged it."""
        return signals.find(name, self.metrics)


@dataclass(frozen=True)
class Unread:
    """A run, or a run's score, that is in the data and could not be read."""

    name: str
    reason: str


@dataclass(frozen=True)
class Reading:
    """`columns`, `sample` and `hints` show what was not used too, so no download may hold them."""

    file: str
    layout: str
    columns: list[tuple[str, str]]
    rows_used: int
    dropped: Mapping[str, int]
    sample: list[Row]
    notes: list[str]
    guesses: Layout
    hints: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every count table's states are numbered as in `states`.

    Where there are `outputs`, each distinct output is a state until they are clustered.
    `finding` says which files of a folder were left out. With anything `unread`, a gate cannot
    say that all is well.
    """

    runs: list[LabelledRun]
    states: list[str]
    readings: list[Reading]
    synthetic: bool
    outputs: Outputs | None = None
    finding: tuple[str, ...] = ()
    unread: tuple[Unread, ...] = ()

    @property
    def period(self) -> Period | None:
        """None unless its steps are dates."""
        return spanned(run.steps[end] for run in self.runs if run.steps for end in (0, -1))

    @property
    def guesses(self) -> tuple[Layout, ...]:
        """One for each file, then one for each batch of trials."""
        return tuple(reading.guesses for reading in self.readings)

    @property
    def notes(self) -> list[str]:
        """How the data was read, for the record."""
        return [*self.finding, *self._by_file([reading.notes for reading in self.readings])]

    @property
    def hints(self) -> list[str]:
        """How else it could be read. They name what was not used, so no download may hold them."""
        return self._by_file([reading.hints for reading in self.readings])

    def _by_file(self, sentences: list[list[str]]) -> list[str]:
        """What several files have in common is said once."""
        files_of: dict[str, list[str]] = {}
        for reading, own in zip(self.readings, sentences, strict=True):
            for sentence in dict.fromkeys(own):
                files_of.setdefault(sentence, []).append(reading.file)
        if len(self.readings) == 1:
            return list(files_of)
        return [
            _about("Every file" if len(files) == len(self.readings) else listing(files, 3), note)
            for note, files in files_of.items()
        ]


def _about(files: str, note: str) -> str:
    """It stays routine if it was."""
    return type(note)(f"{files}: {note}")
