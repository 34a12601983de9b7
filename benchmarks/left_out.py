"""Choosing the score's rule with one project left out at a time.

On the other projects, it takes the constants that get the most courses and breaks right; then
those that raise a false alarm on the fewest sound runs beyond one in twenty; then the quickest.
Remaining ties go to the middle of the grid. The left-out project is judged by that choice.
"""

from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from collapsescope.core.collapse import judge
from collapsescope.core.collapse.score import ScoreRule, despike_score, find_fall, follow_score

from .labelled_runs import Labelled

GRID = {
    "loss": (0.45, 0.4, 0.5),
    "errors": (4.5, 3.5, 5.5),
    "stay": (0.2, 0.1, 0.3),
    "least_rise": (0.02, 0.005, 0.05),
}
RULES = [ScoreRule(**dict(zip(GRID, each, strict=True))) for each in product(*GRID.values())]
# A run is looked at after every step, or this many times if it is longer.
LOOKS = 50


class Outcome(NamedTuple):
    """`alarm` is the first step at which the run so far was broken."""

    course: str | None
    dated: bool
    alarm: int | None


@cache
def outcome(run: Labelled, rule: ScoreRule) -> Outcome:
    measured = run.audited.measurement
    trend = follow_score(measured.run, rule)
    broke = trend and trend.broke
    judgement = judge(replace(measured, trend=trend, broke=broke))
    alarm = _first_alarm(run, ScoreRule(loss=rule.loss, errors=rule.errors, stay=rule.stay))
    return Outcome(judgement.course, run.broken and run.dated_rightly(judgement.broke_at), alarm)


@cache
def _first_alarm(run: Labelled, rule: ScoreRule) -> int | None:
    log = run.audited.measurement.trajectory
    steps = np.flatnonzero(~np.isnan(log.score.values))
    entropy = np.interp(steps, log.measured, log.entropy[log.measured])
    for end in np.unique(np.linspace(1, len(steps), LOOKS).astype(int)):
        if find_fall(
            despike_score(log.score.values[steps[:end]], rule=rule), entropy[:end], rule=rule
        ):
            return int(steps[end - 1])
    return None


def chosen(runs: list[Labelled]) -> ScoreRule:
    def cost(rule: ScoreRule) -> tuple[float, ...]:
        found = [(run, outcome(run, rule)) for run in runs]
        wrong = sum(o.course not in run.labels or o.dated != run.broken for run, o in found)
        alarms = [o.alarm is not None for run, o in found if not run.broken]
        late = [
            (run.audited.source.axis[o.alarm] - run.broke_at) / np.ptp(run.audited.source.axis)
            for run, o in found
            if run.broken and o.alarm is not None
        ]
        off_middle = sum(getattr(rule, name) != values[0] for name, values in GRID.items())
        # A delay of a twentieth of a run is within the labels' own roughness.
        return (
            wrong,
            max(sum(alarms) - len(alarms) // 20, 0),
            np.mean(np.maximum(late, 0)) // 0.05,
            off_middle,
        )

    return min(RULES, key=cost)


def left_out(runs: list[Labelled]) -> dict[Labelled, Outcome]:
    rules = {
        project: chosen([run for run in runs if run.project != project])
        for project in {run.project for run in runs}
    }
    return {run: outcome(run, rules[run.project]) for run in runs}
