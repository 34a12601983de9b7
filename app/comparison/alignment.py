"""Putting runs on one footing: the same limits, clock, score, steps and sample size."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.read.guessing import names
from collapsescope.core.collapse import Score
from collapsescope.core.collapse.cycles import DAY
from collapsescope.core.collapse.sampling import expected_entropy
from collapsescope.core.collapse.score import despike_score
from collapsescope.core.series import MIN_FITTED, Floats, Ints
from collapsescope.core.studies import comparison as core
from collapsescope.core.studies.comparison import Ending, EndLevel

Clock = Literal["own", "since start", "share"]

# In the milliseconds of a dated axis.
# A held-out score is preferred if it costs no more than the odd run that lacks it.
HELD_OUT_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class AlignedRun:
    """`x` has its steps on the common clock, and `score` is the one that the runs share."""

    result: JudgedRun
    x: Floats
    score: Score | None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def failed_at(self) -> int | None:
        """Where it broke, or since when its entropy has exploded."""
        judgement = self.result.judgement
        unscored = judgement.exploded and judgement.course is None
        return judgement.since if unscored else judgement.broke_at

    @cached_property
    def measured(self) -> Ints:
        steps = self.result.measurement.trajectory.measured
        return steps[steps <= self.result.last]

    @cached_property
    def logged(self) -> Ints:
        """The steps that have the score or, without one, an entropy."""
        return np.flatnonzero(~np.isnan(self.score.values)) if self.score else self.measured

    @property
    def start(self) -> float:
        return float(self.x[self.logged[0]])

    @property
    def end(self) -> float:
        return float(self.x[self.logged[-1]])

    def sample_size(self, end: float) -> int:
        """The usual one over its last steps up to `end`; 0 for entropies that were not counted."""
        samples = self.result.measurement.trajectory.samples
        seen = self.measured[: np.searchsorted(self.x[self.measured], end) + 1]
        last = seen[int((1 - core.LAST_SHARE) * len(seen)) :]
        return 0 if samples is None else int(np.median(samples[last]))

    def ending(self, start: float, end: float, samples: int | None) -> Ending:
        """Its levels from `start` to `end`; if it failed before that, since it failed."""
        failed_at, judgement = self.failed_at, self.result.judgement
        stop = min(end, self.end)
        since = stop - (end - start)
        late = failed_at is not None and bool(self.x[failed_at] > end)
        if failed_at is not None and not late:
            since = min(max(since, float(self.x[failed_at])), stop)
        entropy = self._entropy(since, stop, samples) if self.result.has_entropy else None
        score = self.score_level(since, stop) if self.score else None
        contracted = judgement.contracted and bool(self.x[judgement.since] <= end)
        return Ending(entropy, score, failed_at is not None, late, contracted)

    def score_level(self, start: float, end: float) -> EndLevel:
        assert self.score
        x, values = self.x[self.logged], self.score.merit[self.logged]
        if self.result.kind == "catalogue":
            # A live system is not on its way to a level, and clicks are few: every day counts.
            return core.level(x, values, self.start, end, "score")
        return core.level(x, despike_score(values), start, end, "score")

    def _entropy(self, start: float, end: float, samples: int | None) -> EndLevel:
        measurement, steps = self.result.measurement, self.measured
        trajectory, x = measurement.trajectory, self.x[steps]

        def level(entropy: Floats) -> EndLevel:
            values = despike_score(entropy[steps]) if trajectory.samples is None else entropy[steps]
            return core.level(x, values, start, end, "entropy")

        found = level(trajectory.entropy)
        if measurement.cycle:
            # A cycle is no noise: it comes in every run, and again in every turn.
            found = replace(level(measurement.deseasonalised.entropy), value=found.value)
        if samples and trajectory.counts is not None:
            first, last = np.searchsorted(x, [start, end])
            near, size = steps[max(first - 1, 0) : last + 1], self.sample_size(end)
            pooled = trajectory.counts.mean_shares(near) * size * len(near)
            small, own = expected_entropy(pooled, np.array([samples, size]))
            found = replace(found, value=found.value + float(small - own))
        return found


@once_each
def on_shared_limits(audit: JudgedRuns) -> tuple[JudgedRuns, float | None]:
    """The laxest of the runs' own, so that none is contracted only for having begun lower."""
    measured = [run for run in audit.results if run.has_entropy]
    h_mins = [run.limits_used.h_min for run in measured]
    h_min = None if None in h_mins else min((own or 0.0 for own in h_mins), default=None)
    d_max = max(filter(None, (run.judgement.d_max for run in measured)), default=None)
    results = [
        run.rejudged(replace(run.movable, h_min=h_min, d_max=d_max and min(d_max, 1)))
        if run.has_entropy
        else run
        for run in audit.results
    ]
    return replace(audit, results=results), h_min


def common_clock(results: list[JudgedRun]) -> tuple[Clock, list[Floats]]:
    def unit(run: JudgedRun) -> str:
        name, kind = names.key(run.source.time_name), run.source.time_kind
        if kind != "number":
            return kind
        return "step" if "step" in name or not name else name

    axes = [run.source.axis for run in results]
    if len(set(map(unit, results))) > 1:
        return "share", [(axis - axis[0]) / np.ptp(axis) for axis in axes]
    # A resumed run is set against the others step for step, if it has begun by their last stretch.
    starts, ends = sorted(axis[0] for axis in axes), sorted(axis[-1] for axis in axes)
    usual_end = ends[(len(ends) - 1) // 2]
    if starts[-1] > usual_end - core.LAST_SHARE * (usual_end - starts[0]):
        scale = DAY if unit(results[0]) == "date" else 1
        return "since start", [(axis - axis[0]) / scale for axis in axes]
    return "own", axes


def common_score(results: list[JudgedRun], groups: list[str]) -> list[Score | None]:
    """The score that most runs log, in two groups at least. A held-out one is preferred."""
    logged: dict[tuple[str, bool], dict[int, Score]] = {}
    held_out: set[tuple[str, bool]] = set()
    for at, result in enumerate(results):
        run = result.measurement.run
        for score in filter(None, (run.trajectory.score, run.held_out)):
            count = np.count_nonzero(~np.isnan(score.values))
            if count > 1:
                # One trainer's formats differ in this prefix.
                key = score.name.lower().removeprefix("train/"), score.lower_is_better
                logged.setdefault(key, {})[at] = score
                if score is run.held_out and count >= MIN_FITTED:
                    held_out.add(key)
    shared = [
        key
        for key, held in logged.items()
        if 2 * len(held) > len(results) and len({groups[at] for at in held}) > 1
    ]
    enough = HELD_OUT_SHARE * max((len(logged[key]) for key in shared), default=0)
    preferred = [key for key in shared if key in held_out and len(logged[key]) >= enough]
    chosen = max(preferred or shared, key=lambda key: len(logged[key]), default=None)
    return [chosen and logged[chosen].get(at) for at in range(len(results))]
