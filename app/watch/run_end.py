"""Whether a long run's new steps can change what is told of it, at a cost that does not grow.

The limits are those of the run as last judged whole. The check errs towards judging it again.
"""

from dataclasses import dataclass, replace

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.core.collapse import Measurement, Run, Score, Thresholds, Trajectory
from collapsescope.core.collapse.cycles import Cycle
from collapsescope.core.collapse.limits import (
    Limits,
    Persistence,
    Sign,
    limits_in_force,
    limits_passed,
)
from collapsescope.core.collapse.reference import LEAST_NATS, MOST_SUSTAINED
from collapsescope.core.collapse.sampling import trailing_median
from collapsescope.core.collapse.score import RULE, follow_score, turned_to_nan
from collapsescope.core.series import Bools, Floats, Ints

# A shorter run is always judged whole, as each step still moves its limits.
LEAST_STEPS = 100
# Of each series, so many values are kept: the first, those around the best score, and the last.
FIRST, AROUND_BEST, LAST = 20, 100, 500
# The whole run is judged after this many new steps at the latest.
MOST_NEW_STEPS = 2_000

WARY = replace(
    RULE,
    loss=0.85 * RULE.loss,
    errors=0.75 * RULE.errors,
    stay=0.5 * RULE.stay,
    deep_loss=0.85 * RULE.deep_loss,
    exploding_loss=0.85 * RULE.exploding_loss,
    exploding_ratio=0.85 * RULE.exploding_ratio,
)

# Infinity stands for a cell that holds NaN, and NaN for an empty one.
Series = dict[str, Floats]


@dataclass(eq=False)
class _Diversity:
    """One series of entropy, with the side of each limit that it was on."""

    known: Measurement
    limits: Limits

    def __post_init__(self) -> None:
        self._passed = {k: bool(v[-1]) for k, v in limits_passed(self.known, self.limits).items()}
        self._rule = Persistence.of(self.known)
        self._level = max(self.known.baseline.entropy, _sustained(self.known.signal.entropy))
        self._highest = self._level

    def holds(self, entropy: Floats, dominance: Floats | None, new: int) -> bool:
        signal, limits, rule = self.known.signal, self.limits, self._rule

        def smoothed(values: Floats) -> Floats:
            values = values[np.isfinite(values)][-(new + MOST_SUSTAINED + signal.smoothing) :]
            return trailing_median(values, signal.smoothing, values[0])

        def stays(sign: Sign, past: Bools) -> bool:
            passed = self._passed.get(sign, False)
            # Without a sample size, a single step past a limit is a sign of its own.
            steps = rule.leave if passed else 1
            other = np.convolve(past != passed, np.ones(steps))[: len(past)] >= steps
            return not other[-new:].any()

        h = smoothed(entropy)
        # The reference rises with the run, and the limits with it.
        self._highest = max(self._highest, _sustained(h))
        low = h - (self._highest - self.known.baseline.entropy)
        comparable = low + self.known.baseline.entropy - signal.fall[-1] - signal.entropy[-1]
        sides: dict[Sign, Bools] = {
            "low entropy": low <= limits.h_min,
            "most variety lost": comparable <= limits.loss_level,
            "under warning level": comparable + signal.doubt[-1] <= limits.warning_level,
            "exploded": h > self.known.ceiling,
        }
        if dominance is not None and limits.d_max is not None:
            sides["high dominance"] = smoothed(dominance) >= limits.d_max
        rose = self._highest - self._level > LEAST_NATS
        return not rose and all(stays(*each) for each in sides.items())


class _Cycles:
    """The cycle in a run's entropy and dominance, carried on over its new steps."""

    def __init__(self, cycle: Cycle, source: LabelledRun, kept: Ints) -> None:
        self._origin = source.axis[0]
        self._spacing = (source.axis[-1] - self._origin) / cycle.place[-1]
        found, dominance = {"entropy": cycle}, source.run.trajectory.dominance
        if dominance is not None:
            found["dominance"] = cycle.of(dominance)
        self._cycles = {name: each.at(each.place[kept]) for name, each in found.items()}

    def taken_from(self, series: Series) -> Series | None:
        """None if a step lies where the cycle's shape is not known."""
        place = np.rint((series["axis"] - self._origin) / self._spacing).astype(np.int64)
        plain = dict(series)
        for name, known in self._cycles.items():
            cycle, logged = known.at(place), np.isfinite(series[name])
            if not logged.any() or np.isnan(cycle.offsets).any():
                return None
            plain[name] = cycle.without(np.where(logged, series[name], np.nan))
        return plain


class RunEnd:
    """A bounded part of a run, which its new steps are added to."""

    def __init__(self, result: JudgedRun) -> None:
        measured, judgement = result.measurement, result.judgement
        self._known, cycle = result, measured.cycle
        series = _series(measured.run) | self._axis(result.source)
        turn = max(round(each.places) for each in cycle.periods) if cycle else 0
        kept = _worth_keeping(series, judgement.best_step, LAST + turn)
        self._cycles = cycle and _Cycles(cycle, result.source, kept)
        self._series = {name: values[kept] for name, values in series.items()}
        self._anchor: Label = result.source.steps[-2]
        self._added = 0
        self._diversity = {"entropy": _Diversity(measured, judgement.limits)}
        if within := measured.within_prompt:
            warn_loss, max_loss = judgement.thresholds.warn_loss, judgement.limits.max_loss
            limits = limits_in_force(within, Thresholds(warn_loss=warn_loss, max_loss=max_loss))
            self._diversity["within"] = _Diversity(within, limits)

    def holds(self, ends: LabelledRun) -> bool:
        """Take in the new steps at the run's end. False if there may be something to tell."""
        series, measured = _series(ends.run) | self._axis(ends), self._known.measurement
        if len(measured.judged) < LEAST_STEPS or series.keys() != self._series.keys():
            return False
        if self._anchor not in ends.steps:
            return False
        # The newest step may have gained rows, so the one before it is where the two parts meet.
        at = ends.steps.index(self._anchor)
        old, again = (
            [each[name][i] for name in series] for each, i in ((self._series, -2), (series, at))
        )
        if at + 1 == len(ends.steps) or not np.allclose(old, again, equal_nan=True):
            return False
        self._series = {
            name: np.append(self._series[name][:-1], values[at + 1 :])
            for name, values in series.items()
        }
        new = len(ends.steps) - at - 1
        self._anchor, self._added = ends.steps[-2], self._added + new - 1
        return self._added < MOST_NEW_STEPS and self._verdict_holds(new) and self._course_holds()

    def _axis(self, source: LabelledRun) -> Series:
        return {"axis": source.axis} if self._known.measurement.cycle else {}

    def _verdict_holds(self, new: int) -> bool:
        series = self._cycles.taken_from(self._series) if self._cycles else self._series
        if series is None:
            return False
        judgement = self._known.judgement
        if "repeating" in series and np.ptp(series["repeating"][-new - 1 :]):
            return False
        if (critical := judgement.critical_stress) is not None:
            change = np.diff(series["entropy"][np.isfinite(series["entropy"])][-new - 2 :])
            if np.any((np.diff(np.abs(change)) >= critical) & (change[1:] < 0)):
                return False
        # Trials speak for a limited number of steps.
        tested = np.flatnonzero(~np.isnan(judgement.recovery_rates))
        if len(tested) and len(judgement.verdicts) - tested[-1] <= judgement.thresholds.window + 1:
            return False
        return all(
            each.holds(series[name], series.get("dominance") if name == "entropy" else None, new)
            for name, each in self._diversity.items()
        )

    def _course_holds(self) -> bool:
        """The method's own search for a break, on the part kept; a wary one until there is one."""
        measured, series = self._known.measurement, self._series
        marks = {name: np.isinf(values) for name, values in series.items()}
        values = {name: np.where(marks[name], np.nan, each) for name, each in series.items()}
        lower = any(each.lower_is_better for each in _scores(measured.run).values())
        score, held_out = (
            Score(values[name], name, lower) if name in values else None
            for name in ("score", "held out")
        )
        run = Run(Trajectory(values["entropy"], score=score), held_out=held_out)
        trend = follow_score(run, RULE if measured.broke else WARY)
        broken = (trend is not None and trend.broke is not None) or any(
            turned_to_nan(values[name], marks[name]) is not None
            for name in values.keys() & {"entropy", "score"}
        )
        return (trend is None, broken) == (measured.trend is None, measured.broke is not None)


def _sustained(entropy: Floats) -> float:
    return float(np.quantile(entropy[-MOST_SUSTAINED:], 0.25))


def _scores(run: Run) -> dict[str, Score]:
    scores = {"score": run.trajectory.score, "held out": run.held_out}
    return {name: each for name, each in scores.items() if each}


def _series(run: Run) -> Series:
    def marked(values: Floats, marks: Bools | None) -> Floats:
        return values if marks is None else np.where(marks, np.inf, values)

    trajectory = run.trajectory
    found = {
        "entropy": marked(trajectory.entropy, trajectory.not_a_number),
        "dominance": trajectory.dominance,
        "within": run.within_prompt,
        "repeating": None if run.repeating is None else run.repeating.astype(float),
        **{name: marked(each.values, each.not_a_number) for name, each in _scores(run).items()},
    }
    return {name: values for name, values in found.items() if values is not None}


def _worth_keeping(series: Series, best_step: int | None, last: int) -> Ints:
    length = len(series["entropy"])
    parts = [np.arange(length)[-last:]]
    for values in series.values():
        logged = np.flatnonzero(np.isfinite(values))
        best = int(np.searchsorted(logged, best_step or 0))
        around = logged[max(best - AROUND_BEST, 0) : best + AROUND_BEST]
        parts += [logged[:FIRST], around, logged[-LAST:]]
    return np.unique(np.concatenate(parts))
