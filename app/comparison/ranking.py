"""An audit's runs, put on one footing and ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.dataset import UNNAMED_RUN
from collapsescope.app.read.guessing import names
from collapsescope.core.collapse import Score
from collapsescope.core.collapse.sampling import expected_entropy
from collapsescope.core.collapse.score import despike_score
from collapsescope.core.series import MIN_FITTED, Floats, Ints
from collapsescope.core.studies import comparison as core
from collapsescope.core.studies.comparison import Ending, Level, Measure, Moot, Ranking

from .grouping import Grouping, group_runs

Clock = Literal["own", "since start", "share"]

# In the milliseconds of a dated axis.
DAY = 86_400_000


@dataclass(frozen=True, eq=False)
class Entrant:
    """`x` has its steps on the common clock. A run that is `left_out` has no `ending`."""

    result: JudgedRun
    group: str
    x: Floats
    score: Score | None
    ending: Ending | None = None
    left_out: Literal["too short", "other score"] | None = None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def failed_at(self) -> int | None:
        """Where it broke, or since when its entropy has exploded."""
        judgement = self.result.judgement
        unscored = judgement.exploded and judgement.course is None
        return judgement.since if unscored else judgement.broke_at

    def value(self, measure: Measure) -> float | None:
        """Where it ends, in the log's own sign."""
        found = core.levels([self.ending] if self.ending else [], measure)
        lower = measure == "score" and self.score and self.score.lower_is_better
        return found[0].value * (-1 if lower else 1) if found else None


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    entrants: list[Entrant]

    @property
    def endings(self) -> list[Ending]:
        return [each.ending for each in self.entrants if each.ending]

    @property
    def failed(self) -> list[Entrant]:
        return [each for each in self.entrants if each.failed_at is not None]

    def mean(self, measure: Measure) -> float | None:
        found, score = core.levels(self.endings, measure), self.entrants[0].score
        sign = -1 if measure == "score" and score and score.lower_is_better else 1
        return sign * fmean(each.value for each in found) if found else None


@dataclass(frozen=True, eq=False)
class Comparison:
    """`audit` has every run judged on the same limits; `h_min` is None where there can be none.

    settings: those that were ranked, which `ranking` points into.
    window: the stretch of the common clock over which levels were taken.
    score: the one that the ranked runs share.
    samples: the sample size that entropies were brought to, where the runs' sizes differ.
    """

    audit: JudgedRuns
    grouping: Grouping
    entrants: list[Entrant]
    settings: list[Setting]
    ranking: Ranking
    clock: Clock
    window: tuple[float, float]
    score: Score | None
    h_min: float | None
    samples: int | None

    @property
    def ranked(self) -> list[Setting]:
        return [self.settings[at] for at in self.ranking.order]

    @property
    def grouped(self) -> bool:
        return len(self.grouping.groups) < len(self.entrants)

    @property
    def winner(self) -> Setting | None:
        return None if self.ranking.best is None else self.ranked[0]

    @property
    def in_order(self) -> list[Entrant]:
        """By setting, and in each the best sound run first; then those that were left out."""

        def merit(each: Entrant) -> tuple[bool, float]:
            assert each.ending
            return not each.ending.failed, (each.ending.score or each.ending.entropy).value

        ranked = [e for each in self.ranked for e in sorted(each.entrants, key=merit, reverse=True)]
        return ranked + [each for each in self.entrants if each.left_out]

    @property
    def best(self) -> Entrant | None:
        return self.in_order[0] if self.winner else None


def compare(inputs: Inputs, audit: JudgedRuns, patterns: Sequence[str] = ()) -> Comparison:
    """`patterns` say which runs are seeds of one setting, in place of their names."""
    if len(audit.results) < 2:
        name = audit.results[0].name
        name = inputs.names[0] if name == UNNAMED_RUN else name
        lone = (
            f"There is only one run to compare, {quote(name)}. "
            "Name two or more logs, or the column that separates the runs with --run."
        )
        raise InputError(" ".join([*audit.measured.skipped_notes[:3], lone]))
    audit, h_min = _on_shared_limits(audit)
    results = audit.results
    grouping = group_runs(inputs, audit, patterns)
    group_of = {run: group for group, runs in grouping.groups.items() for run in runs}
    clock, axes = _common_clock(results)
    scores = _common_score(results, [group_of[each.name] for each in results])
    entrants = [
        Entrant(
            each,
            group_of[each.name],
            x,
            score,
            None,
            "other score" if any(scores) and not score else None,
        )
        for each, x, score in zip(results, axes, scores, strict=True)
    ]
    entrants, window, samples = _ended(entrants)
    members: dict[str, list[Entrant]] = {}
    for each in entrants:
        if each.ending:
            members.setdefault(each.group, []).append(each)
    settings = [Setting(*each) for each in members.items()]
    score = next(filter(None, scores), None)
    moot: Moot | None = "one setting" if grouping.by == "one setting" else None
    # Runs that were trained for different things have no reason to be equally diverse.
    if score is None and sum(each.measurement.trend is not None for each in results) > 1:
        moot = moot or "different scores"
    ranking = core.rank([each.endings for each in settings], moot)
    return Comparison(
        audit, grouping, entrants, settings, ranking, clock, window, score, h_min, samples
    )


def _on_shared_limits(audit: JudgedRuns) -> tuple[JudgedRuns, float | None]:
    """The laxest of the runs' own, so that none is contracted only for having begun lower."""
    h_mins = [each.limits_used.h_min for each in audit.results]
    h_min = None if None in h_mins else min(each or 0.0 for each in h_mins)
    d_max = max(filter(None, (each.judgement.d_max for each in audit.results)), default=None)
    results = [
        each.rejudged(replace(each.movable, h_min=h_min, d_max=d_max and min(d_max, 1)))
        for each in audit.results
    ]
    return replace(audit, results=results), h_min


def _common_clock(results: list[JudgedRun]) -> tuple[Clock, list[Floats]]:
    def unit(result: JudgedRun) -> str:
        name, kind = names.key(result.source.time_name), result.source.time_kind
        return kind if kind != "number" else "step" if "step" in name or not name else name

    axes = [each.source.axis for each in results]
    if len(set(map(unit, results))) > 1:
        return "share", [(axis - axis[0]) / np.ptp(axis) for axis in axes]
    # A resumed run is set against the others step for step, if it has begun by their last stretch.
    starts, ends = (sorted(axis[at] for axis in axes) for at in (0, -1))
    usual_end = ends[(len(ends) - 1) // 2]
    if starts[-1] > usual_end - core.LAST_SHARE * (usual_end - starts[0]):
        return "since start", [
            (axis - axis[0]) / (DAY if unit(results[0]) == "date" else 1) for axis in axes
        ]
    return "own", axes


def _common_score(results: list[JudgedRun], groups: list[str]) -> list[Score | None]:
    """The score that most runs log, in two settings at least. A held-out one is preferred."""
    logged: dict[tuple[str, bool], dict[int, Score]] = {}
    held_out: set[tuple[str, bool]] = set()
    for at, result in enumerate(results):
        run = result.measurement.run
        for score in filter(None, (run.trajectory.score, run.held_out)):
            if (count := np.count_nonzero(~np.isnan(score.values))) > 1:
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
    chosen = max(shared, key=lambda key: (len(logged[key]), key in held_out), default=None)
    return [chosen and logged[chosen].get(at) for at in range(len(results))]


def _logged(result: JudgedRun, score: Score | None) -> Ints:
    """The steps that have the score or, without one, an entropy."""
    if score:
        return np.flatnonzero(~np.isnan(score.values))
    measured = result.measurement.trajectory.measured
    return measured[measured <= result.last]


def _ended(entrants: list[Entrant]) -> tuple[list[Entrant], tuple[float, float], int | None]:
    """A run that failed is not too short, and does not shorten the others."""
    spans = {e: e.x[_logged(e.result, e.score)[[0, -1]]] for e in entrants if not e.left_out}
    sound = [each for each in spans if each.failed_at is None] or list(spans)
    start = float(min(span[0] for span in spans.values()))
    ends: dict[str, list[float]] = {}
    for each in sound:
        ends.setdefault(each.group, []).append(float(spans[each][1]))
    end = core.common_end(start, list(ends.values()))
    length = core.LAST_SHARE * (end - start)
    ranked = [each for each in spans if spans[each][1] >= end or each.failed_at is not None]
    sizes = {each: _sample_size(each, end) for each in ranked}
    samples = min(sizes.values()) if len(set(sizes.values())) > 1 else 0

    def ending(entrant: Entrant) -> Ending:
        result, x, score, failed_at = entrant.result, entrant.x, entrant.score, entrant.failed_at
        stop = min(end, float(spans[entrant][1]))
        late = failed_at is not None and bool(x[failed_at] > end)
        since = stop - length
        if failed_at is not None and not late:
            since = min(max(since, float(x[failed_at])), stop)

        def level(values: Floats, steps: Ints, measure: Measure, *, counted: bool) -> Level:
            calm = values[steps] if counted else despike_score(values[steps])
            return core.level(x[steps], calm, since, stop, measure)

        trajectory = result.measurement.trajectory
        steps, counted = _logged(result, None), trajectory.samples is not None
        entropy = level(trajectory.entropy, steps, "entropy", counted=counted)
        if result.measurement.cycle:
            # A cycle is no noise: it comes in every run, and again in every turn.
            calm = result.measurement.deseasonalised.entropy
            entropy = replace(level(calm, steps, "entropy", counted=counted), value=entropy.value)
        if samples and trajectory.counts is not None:
            first, last = np.searchsorted(x[steps], [since, stop])
            near = steps[max(first - 1, 0) : last + 1]
            pooled = trajectory.counts.mean_shares(near) * sizes[entrant] * len(near)
            small, own = expected_entropy(pooled, np.array([samples, sizes[entrant]]))
            entropy = replace(entropy, value=entropy.value + float(small - own))
        merit = (
            level(score.merit, _logged(result, score), "score", counted=False) if score else None
        )
        contracted = result.judgement.contracted and bool(x[result.judgement.since] <= end)
        return Ending(entropy, merit, failed_at is not None, late, contracted)

    done = [
        replace(each, ending=ending(each))
        if each in sizes
        else replace(each, left_out=each.left_out or "too short")
        for each in entrants
    ]
    return done, (end - length, end), samples or None


def _sample_size(entrant: Entrant, end: float) -> int:
    """The usual one over its last steps up to `end`; 0 for entropies that were not counted."""
    samples, steps = entrant.result.measurement.trajectory.samples, _logged(entrant.result, None)
    seen = steps[: np.searchsorted(entrant.x[steps], end) + 1]
    last = seen[int((1 - core.LAST_SHARE) * len(seen)) :]
    return 0 if samples is None else int(np.median(samples[last]))
