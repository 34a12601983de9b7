"""Runs as measured and judged: the live objects that sliders judge again and charts draw."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.events import Event
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.dataset import Dataset, LabelledRun
from collapsescope.app.read.guessing import names
from collapsescope.app.read.options import SystemKind
from collapsescope.app.recipe import Layer, Recipe
from collapsescope.app.segments import Suspect, WorseSegment
from collapsescope.app.settings import RunLimits
from collapsescope.app.texts.text_states import TextStates
from collapsescope.core.collapse import Judgement, Measurement, Thresholds, Verdict, judge
from collapsescope.core.collapse.shifts import Shift
from collapsescope.core.series import median

K = TypeVar("K")
V = TypeVar("V")

# A log starts late if this many rows would fit before its first.
LATE_ROWS = 10
# Under this many nats, a logged entropy is given as it is, and not as a number of states.
MAX_TOKEN_ENTROPY = 1.5
# A drop is sudden if it makes up this share of all that has been lost. Our choice.
SUDDEN_SHARE = 0.25

_TRAINING_STEPS = {"step", "steps", "timesteps", "iteration", "iterations", "epoch", "update"}
_CALENDAR_UNITS = {"hour", "day", "week", "month", "quarter", "year"}
_SPOKEN_UNITS = {"round", "generation", "iteration", "epoch", "episode", *_CALENDAR_UNITS}


def once_each(function: Callable[[K], V]) -> Callable[[K], V]:
    """Keep a function's result for as long as its argument lives."""
    known: WeakKeyDictionary[K, V] = WeakKeyDictionary()

    @wraps(function)
    def cached(argument: K) -> V:
        if argument not in known:
            known[argument] = function(argument)
        return known[argument]

    return cached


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
    kind: SystemKind = "training"
    healed_segments: tuple[WorseSegment, ...] = ()

    @property
    def worse_segments(self) -> int:
        return len(self.segments) + self.withheld_segments

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def has_entropy(self) -> bool:
        return self.measurement.has_entropy

    @property
    def verdict(self) -> Verdict | None:
        """A verdict is about diversity, so a score alone gives none."""
        return self.judgement.verdict if self.has_entropy else None

    @property
    def last(self) -> int:
        """The step whose verdict is the run's."""
        return int(self.measurement.judged[-1])

    @property
    def in_nats(self) -> bool:
        """A token's entropy is so small, and a continuous one so arbitrary, that states mislead."""
        measurement = self.measurement
        small = measurement.baseline.entropy < MAX_TOKEN_ENTROPY or measurement.trend is not None
        logged = measurement.trajectory.dominance is None
        return measurement.trajectory.continuous or (logged and small)

    @property
    def standing_loss(self) -> Shift | None:
        """The largest lasting fall of which the run has not won back half."""
        now = self.judgement.recent_entropy
        falls = [shift for shift in self.measurement.shifts if shift.size < 0]
        standing = [fall for fall in falls if now < fall.after - fall.size / 2]
        return min(standing, key=lambda fall: fall.size, default=None)

    @property
    def partly_recovered(self) -> bool:
        """Whether it came to a warning from a contraction, and is still the better for it."""
        judgement, measurement = self.judgement, self.measurement
        at = int(np.searchsorted(measurement.judged, judgement.since))
        if judgement.verdict is not Verdict.WARNING or judgement.exploded or not at:
            return False
        entropy = measurement.signal.entropy
        was = judgement.verdicts[measurement.judged[at - 1]]
        return bool(was > Verdict.WARNING and entropy[-1] > entropy[at - 1])

    @property
    def loss_began(self) -> int:
        """A warning that follows a contraction is the same loss, in part made good."""
        if not self.partly_recovered:
            return self.judgement.since
        steps = self.measurement.judged
        healthy = np.flatnonzero(self.judgement.verdicts[steps] == Verdict.HEALTHY)
        return int(steps[healthy[-1] + 1 if len(healthy) else 0])

    @property
    def dropped_suddenly(self) -> bool:
        """Whether a limit has only just been passed, and not as the last inch of a long fall."""
        judgement, measurement = self.judgement, self.measurement
        if judgement.signs != ("one step",):
            return False
        entropy, reference = measurement.signal.entropy, measurement.baseline.entropy
        before = entropy[max(int(np.searchsorted(measurement.judged, judgement.since)) - 1, 0)]
        lost = reference - entropy[-1]
        return bool(lost <= 0 or before - entropy[-1] >= SUDDEN_SHARE * lost)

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
        found = self.judgement
        has_default = self.has_entropy and not self.measurement.trajectory.continuous
        return RunLimits(found.h_min if has_default else found.thresholds.h_min, found.d_max)

    def label(self, step: int | None) -> Label | None:
        return None if step is None else self.source.steps[step]

    def at(self, step: int) -> str:
        """A step as people would say it: "round 7", "2016-05", "gen_10"."""
        label = self.source.steps[step]
        return label if isinstance(label, str) else f"{self.step_word} {label}"

    @cached_property
    def step_word(self) -> str:
        """What numbered steps are called: "round" in "round 7"."""
        unit = names.key(self.source.time_name).replace("yr", "year")
        return unit if unit in _SPOKEN_UNITS and self.source.time_kind == "number" else "step"

    def rejudged(self, thresholds: Thresholds) -> "JudgedRun":
        return replace(self, judgement=judge(self.measurement, thresholds))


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
        return sorted({name for run in self.dataset.runs for name in run.run.interventions})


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
    def kind(self) -> SystemKind:
        return self.results[0].kind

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
