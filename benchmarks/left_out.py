"""Choosing the score's rule with one project left out at a time.

On the other projects, it takes the constants that give the fewest wrong answers. Ties go to the
earlier value in the grid. The left-out project is judged by that choice.
"""

from dataclasses import replace
from functools import cache
from itertools import product

from collapsescope.app.result import RunOutcome, outcome_of
from collapsescope.core.collapse import judge
from collapsescope.core.collapse.falls import ScoreRule
from collapsescope.core.collapse.score import find_break

from .training_runs import Training

# A longer stay raises fewer passing alarms on a growing run, so it comes first.
GRID = {
    "loss": (0.45, 0.4, 0.5),
    "errors": (4.5, 3.5, 5.5),
    "stay": (0.2, 0.1),
    "gain_errors": (2.0, 3.0),
}
RULES = [ScoreRule(**dict(zip(GRID, values, strict=True))) for values in product(*GRID.values())]


@cache
def outcome(run: Training, rule: ScoreRule) -> RunOutcome:
    trend, broke = find_break(run.audited.measurement.run, rule)
    measurement = replace(run.audited.measurement, trend=trend, broke=broke)
    return outcome_of(replace(run.audited, measurement=measurement, judgement=judge(measurement)))


def is_wrong(run: Training, found: RunOutcome) -> bool:
    return {
        "broken": found.action != "roll_back",
        "silent": found.action == "continue",
        "sound": found.course in ("broken", "stalled"),
        "unclear": False,
    }[run.truth]


def chosen(runs: list[Training]) -> ScoreRule:
    return min(RULES, key=lambda rule: sum(is_wrong(run, outcome(run, rule)) for run in runs))


def left_out(runs: list[Training]) -> dict[Training, RunOutcome]:
    rules = {
        project: chosen([run for run in runs if run.row["project"] != project])
        for project in {run.row["project"] for run in runs}
    }
    return {run: outcome(run, rules[run.row["project"]]) for run in runs}
