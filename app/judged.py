"""Runs as measured and judged: the live objects that sliders judge again and charts draw."""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from collapsescope.app.analysis.events import Event
from collapsescope.app.analysis.segments import Suspect, WorseSegment
from collapsescope.app.errors import quote
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.read.guessing import names
from collapsescope.app.recipe import Layer, Recipe, RunLimits
from collapsescope.app.texts.text_states import TextStates
from collapsescope.core.collapse import Judgement, Measurement, Thresholds, judge
from collapsescope.core.collapse.judgement import ACTIONS
from collapsescope.core.series import median


@dataclass(frozen=True, eq=False)
class JudgedRun:
    """One run, judged. `token` is the same for all results of one measurement.

    Of a confidential copy's worse segments only the number is left, `withheld_segments`.
    """

    source: LabelledRun
    states: list[str]
    measurement: Measurement
    judgement: Judgement
    text: TextStates | None = None
    token: str = ""
    segments: tuple[WorseSegment, ...] = ()
    events: tuple[Event, ...] = ()
    withheld_segments: int = 0

    @property
    def worse_segments(self) -> int:
        return len(self.segments) + self.withheld_segments

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def last(self) -> int:
        """The step whose verdict is the run's."""
        return int(self.measurement.judged[-1])

    @property
    def severity(self) -> tuple[int, int]:
        judgement = self.judgement
        # Without a score, this is the verdicts' own order, in which untested is over recoverable.
        action = "test" if judgement.action == "fix" else judgement.action
        return ACTIONS.index(action), judgement.verdict

    @property
    def starts_late(self) -> bool:
        """Whether a trainer's steps begin well past the first that its spacing would have."""
        axis, words = self.source.axis, names.words(self.source.time_name)
        counted = self.source.time_kind == "number" and not words.isdisjoint(_TRAINING_STEPS)
        counted = counted and not self.measurement.baseline.inherited_steps
        return counted and bool(axis[0] > LATE_ROWS * median(np.diff(axis)))

    @property
    def movable(self) -> Thresholds:
        """Its thresholds with `max_loss` spelled out, which moving H_min then leaves as it is."""
        return replace(self.judgement.thresholds, max_loss=self.judgement.limits.max_loss)

    @property
    def limits_used(self) -> RunLimits:
        """A continuous entropy has no default H_min."""
        found, continuous = self.judgement, self.measurement.trajectory.continuous
        return RunLimits(found.thresholds.h_min if continuous else found.h_min, found.d_max)

    def label(self, step: int | None) -> Label | None:
        return None if step is None else self.source.steps[step]

    def at(self, step: int) -> str:
        """A step as people would say it: "round 7", "2016-05", "gen_10"."""
        label = self.source.steps[step]
        if isinstance(label, str):
            return label
        unit = names.key(self.source.time_name)
        return f"{unit if unit in _SPOKEN_UNITS else 'step'} {label}"

    def rejudged(self, thresholds: Thresholds) -> "JudgedRun":
        return replace(self, judgement=judge(self.measurement, thresholds))


# A log starts late if this many rows would fit before its first.
LATE_ROWS = 10
_TRAINING_STEPS = {"step", "steps", "timesteps", "iteration", "iterations", "epoch", "update"}
_SPOKEN_UNITS = {"round", "generation", "iteration", "epoch", "episode", "year", "week", "day"}


@dataclass(frozen=True, eq=False)
class MeasuredRuns:
    """`skipped` has the reason for each run that cannot be judged."""

    dataset: Dataset
    runs: list[tuple[LabelledRun, Measurement]]
    skipped: dict[str, str]
    text: TextStates | None = None
    token: str = field(default_factory=lambda: os.urandom(8).hex())
    suspects: dict[str, list[Suspect]] = field(default_factory=dict)
    events: dict[str, tuple[Event, ...]] = field(default_factory=dict)

    @property
    def skipped_notes(self) -> list[str]:
        return [f"Run {quote(name)} has no verdict: {why}." for name, why in self.skipped.items()]

    @property
    def interventions(self) -> list[str]:
        return sorted({name for each in self.dataset.runs for name in each.run.interventions})


@dataclass(frozen=True, eq=False)
class JudgedRuns:
    """`recipe` has the guesses resolved."""

    measured: MeasuredRuns
    recipe: Recipe
    results: list[JudgedRun]

    @property
    def dataset(self) -> Dataset:
        return self.measured.dataset

    @property
    def worst(self) -> JudgedRun:
        """The first run with the gravest action and, among those, the worst verdict."""
        return max(self.results, key=lambda each: each.severity)

    def limits_used(self) -> Recipe:
        """The recipe with default limits as numbers. A lone run's hold for other data too."""
        recipe = self.recipe.pinning(max_loss=self.results[0].judgement.limits.max_loss)
        if len(self.dataset.runs) == 1 and not recipe.per_run:
            return recipe.pinning(**vars(self.results[0].limits_used))
        if len(self.dataset.runs) == 1:
            [run] = self.results
            return recipe.shared_from(run.name).changed(**vars(run.limits_used))
        runs = {run.name: run.limits_used for run in self.results}
        return replace(recipe, options=Layer(recipe.options.settings, runs))
