"""What a recipe keeps of an earlier audit, and which run inherits what.

It is numbers and the names of runs and steps alone, so a confidential audit can carry it too.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

from collapsescope.app.errors import InputError, listing
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.dataset import UNNAMED_RUN, Dataset, LabelledRun
from collapsescope.app.settings import parsed
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.reference import End, Inheritance, Level

Kind = Literal["counted states", "a logged entropy", "texts or vectors"]
VerdictName = Literal["healthy", "warning", "recoverable", "untested", "collapsed"]

# The file that stands in for the data in a confidential bundle.
WITHHELD_FILE = "output_counts.csv"
START_AFRESH = "start afresh, and say why, with --afresh"
# Numbered steps may begin again with each log. Dates do not.
_DATE = re.compile(r"\d{4}-\d{2}(-\d{2}|$)")


@dataclass(frozen=True, kw_only=True)
class EarlierRun:
    """How a run stood on the `date` of its last audit, with how many worse `segments`.

    Its reference was `set_on` a date, from the steps of `span`, of which the first had H = `mark`.
    `copies` says how often its outputs repeated, and `restart` why it was set afresh, if it was.
    `h_min` and `d_max` are those that it did not share with other runs.
    """

    date: str
    verdict: VerdictName
    standing: str
    end: End
    segments: int = 0
    level: Level
    set_on: str
    span: tuple[str, str]
    mark: float
    within_prompt: Level | None = None
    form: Mapping[str, Level] = field(default_factory=dict)
    copies: Level | None = None
    restart: str = ""
    h_min: float | None = None
    d_max: float | None = None

    def found_in(self, source: LabelledRun) -> tuple[int, int] | None:
        """A new run may number its steps alike, so the entropy has to be the same too."""
        labels = [str(step) for step in source.steps]
        if not set(self.span) <= set(labels):
            return None
        first, last = map(labels.index, self.span)
        same = math.isclose(source.run.trajectory.entropy[first], self.mark, rel_tol=1e-9)
        return (first, last) if same else None


@dataclass(frozen=True, kw_only=True)
class Since:
    """The audit that this one follows. With a reason to start `afresh`, no level is inherited.

    `file` is its bundle's name, or empty if it came from the register. `limits` are those that it
    was judged by, and `chosen` the settings that it hands on. `column` held what was measured.
    `states` identifies those of its texts, unless they were `withheld`. `lone` is the name of this
    audit's only run, where its file has lost that. `data` is the key of its files and trials,
    and `period` what they cover.
    """

    digest: str
    date: str
    file: str = ""
    system: str = ""
    synthetic: bool = False
    kind: Kind
    runs: Mapping[str, EarlierRun]
    limits: Thresholds
    chosen: Mapping[str, Any] = field(default_factory=dict)
    lone: str = ""
    column: str = ""
    states: str = ""
    withheld: bool = False
    afresh: str = ""
    data: str = field(default="", compare=False)
    period: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        checked = {name: parsed(name, value) for name, value in self.chosen.items()}
        object.__setattr__(self, "chosen", checked)

    def __str__(self) -> str:
        fresh = f", started afresh ({self.afresh})" if self.afresh else ""
        return f"the audit of {self.date} ({self.digest[:8]}){fresh}"

    @property
    def has_named_steps(self) -> bool:
        """Whether it was of versions, and not of numbered steps or dates."""
        starts = [run.span[0] for run in self.runs.values()]
        return not self.afresh and any(
            loosely(start) is None and not _DATE.match(start) for start in starts
        )

    def match(self, dataset: Dataset, source: LabelledRun) -> EarlierRun | None:
        """Runs are matched by name. One run follows one run, whatever they are called."""
        if not source.run.trajectory.has_entropy:
            return None
        if len(self.runs) == 1 == len(dataset.runs):
            return next(iter(self.runs.values()))
        return self.runs.get(self.lone or lasting_name(dataset, source))

    def previous_run(self, dataset: Dataset, source: LabelledRun) -> EarlierRun | None:
        comparable = not self.afresh and self.kind == kind_of(dataset)
        return self.match(dataset, source) if comparable else None

    def inheritance(self, dataset: Dataset, source: LabelledRun) -> Inheritance | None:
        """States that were withheld come out the same only from the same outputs."""
        earlier = self.previous_run(dataset, source)
        if earlier is None:
            return None
        at = earlier.found_in(source)
        if self.withheld and at is None:
            return None
        return Inheritance(earlier.level, earlier.within_prompt, at)

    def form_levels(self, dataset: Dataset, source: LabelledRun) -> Mapping[str, Level]:
        """Form needs no states, so a confidential audit hands it on too."""
        earlier = self.previous_run(dataset, source)
        return earlier.form if earlier else {}

    def check(self, dataset: Dataset) -> None:
        """Going on with no reference would be starting afresh without saying so."""
        if self.afresh or not self.runs:
            return
        if not any(source.run.trajectory.has_entropy for source in dataset.runs):
            raise InputError(
                f"The audit of {self.date} measured an entropy, and this log has none to compare "
                f"with it. Log the entropy again, or {START_AFRESH}."
            )
        kind = kind_of(dataset)
        if self.kind != kind:
            raise InputError(
                f"The audit of {self.date} measured {self.kind}, and this data has {kind}, so "
                f"their levels cannot be compared. Bring the same kind of data, or {START_AFRESH}."
            )
        if not any(self.match(dataset, run) for run in dataset.runs):
            names = (lasting_name(dataset, run) for run in dataset.runs)
            raise InputError(
                f"Runs are matched by name. The audit of {self.date} has {listing(self.runs, 4)}, "
                f"and this data has {listing(names, 4)}. Name them alike, or {START_AFRESH}."
            )
        for source in dataset.runs:
            earlier, end = self.match(dataset, source), str(source.steps[-1])
            began = earlier.span[0] if earlier else ""
            if _DATE.match(end) and _DATE.match(began) and end < began:
                raise InputError(
                    f"This data ends on {end}, before the reference of the audit of {self.date} "
                    f"begins ({began}), so it cannot follow that audit. Audit it alone, or "
                    f"under its system's name, which gives it its place; or {START_AFRESH}."
                )

    def check_states(self, dataset: Dataset, sources: list[LabelledRun]) -> None:
        """States fitted on outputs that have already narrowed would make them look varied again."""
        for source in sources:
            earlier = self.previous_run(dataset, source)
            was_unhealthy = earlier is not None and earlier.verdict != "healthy"
            if was_unhealthy and self.inheritance(dataset, source) is None:
                raise InputError(
                    f"The audit of {self.date} was not healthy, and its bundle is confidential, so "
                    "it lacks the states to judge these outputs by. Give a bundle with the texts "
                    f"as --since, or audit one log of both periods, or {START_AFRESH}."
                )


def kind_of(dataset: Dataset) -> Kind:
    if dataset.outputs is not None:
        return "texts or vectors"
    counted = all(source.run.trajectory.counts is not None for source in dataset.runs)
    return "counted states" if counted else "a logged entropy"


def column_of(dataset: Dataset) -> str:
    columns = dataset.readings[0].guesses.columns
    named = columns.get("state") or columns.get("entropy") or ()
    return "" if dataset.outputs or dataset.readings[0].file == WITHHELD_FILE else ", ".join(named)


def lasting_name(dataset: Dataset, source: LabelledRun) -> str:
    """A lone run takes its file's name, which is what it is called beside others."""
    lone = source.name == UNNAMED_RUN and len(dataset.runs) == 1
    return PurePath(dataset.readings[0].file).stem if lone else source.name
