"""The entropy's forecast against "no change", on real runs and on simulated ones without a trend.

A run is cut short, and the forecast is compared with the median of its last tenth. "No change" is
the median of the last tenth of what was seen. Each project is forecast with the constants that the
other projects choose.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from collapsescope.core.series import Floats
from collapsescope.core.studies.forecast import LEAST_STEPS, ForecastRule, forecast

from .tools import Row
from .training_runs import Training, training_runs

# With fewer than 2, over one in twenty of some kinds of level run would be called falling.
ERRORS = (2.0, 2.5, 3.0)
SPREADS = tuple(np.arange(10, 21) / 10)
SIMULATED = 1000


class Outcome(NamedTuple):
    """Errors are in ln H. `overshot`: the run ended under the band, so a warning came late."""

    error: float
    unchanged: float
    level_held: bool
    overshot: bool
    falling: bool


def last_tenth(values: Floats) -> Floats:
    return values[-max(len(values) // 10, 3) :]


def series(run: Training) -> tuple[Floats, Floats]:
    log = run.audited.measurement.trajectory
    return run.audited.source.axis[log.measured], log.entropy[log.measured]


@cache
def outcome(run: Training, seen: float, until: float, rule: ForecastRule) -> Outcome | None:
    time, entropy = series(run)
    if (cut := int(seen * len(time))) < LEAST_STEPS:
        return None
    end = int(until * len(time))
    count = min(len(last_tenth(time[:end])), end - cut)
    future, truth = time[end - count : end], entropy[end - count : end]
    found = forecast(time[:cut], entropy[:cut], future, rule=rule)
    final, told, before = (
        np.log(max(np.median(values), 1e-3))
        for values in (truth, found.entropy, last_tenth(entropy[:cut]))
    )
    return Outcome(
        abs(told - final),
        abs(before - final),
        bool(np.median(found.low) <= np.median(truth) <= np.median(found.high)),
        bool(np.median(truth) < np.median(found.low)),
        found.trend == "falling",
    )


def outcomes(runs: list[Training], rule: ForecastRule) -> list[Outcome]:
    return list(filter(None, (outcome(run, 0.5, 1, rule) for run in runs)))


def mean(found: list[Outcome]) -> Outcome:
    return Outcome(*np.mean(found, axis=0).tolist())


def chosen(runs: list[Training]) -> ForecastRule:
    """The least error from the first half; then the band that holds nearest 80%."""
    errors = min(ERRORS, key=lambda bar: mean(outcomes(runs, ForecastRule(errors=bar))).error)
    rules = [ForecastRule(errors, float(spread)) for spread in SPREADS]
    return min(rules, key=lambda rule: abs(mean(outcomes(runs, rule)).level_held - 0.8))


def runs_with_entropy(*, broken: bool) -> list[Training]:
    """An entropy that can be negative has no logarithm to measure the error in."""
    return [
        run
        for run in training_runs()
        if run.audited.has_entropy
        and not run.audited.measurement.trajectory.continuous
        and (run.truth == "broken") == broken
    ]


@cache
def rule_without(project: str) -> ForecastRule:
    unbroken = runs_with_entropy(broken=False)
    return chosen([run for run in unbroken if run.row["project"] != project])


def left_out(runs: list[Training], seen: float = 0.5, until: float = 1) -> list[Outcome]:
    found = (outcome(run, seen, until, rule_without(run.row["project"])) for run in runs)
    return list(filter(None, found))


def falls(found: list[Outcome]) -> list[Outcome]:
    """Those that a reader is shown."""
    return [result for result in found if result.falling]


def told(found: list[Outcome]) -> str:
    means = mean(found)
    ratio = means.error / means.unchanged
    return f"{ratio:.2f}; {means.level_held:.0%}; {means.overshot:.0%} ({len(found)} runs)"


def false_falls(steps: int, correlation: float, shift: float = 0) -> float:
    """The share of level runs said to be falling. A `shift` comes once, at a random step."""
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.03, (steps + 50, SIMULATED))
    for at in range(1, len(noise)):
        noise[at] += correlation * noise[at - 1]
    time = np.arange(float(steps))
    runs = 3 + noise[50:].T + shift * (time >= rng.integers(1, steps, (SIMULATED, 1)))
    return float(np.mean([forecast(time, h, time[-1:] + 1).trend == "falling" for h in runs]))


def run() -> Iterator[Row]:
    unbroken = runs_with_entropy(broken=False)
    yield Row(
        'Falls, from the first half: error against "no change"; ended in the band; ended under it',
        told(falls(left_out(unbroken))),
    )
    for name, seen, until in (
        ("Falls, from the first half to three quarters", 0.5, 0.75),
        ("Falls, from the first quarter to the half", 0.25, 0.5),
    ):
        yield Row(name, told(falls(left_out(unbroken, seen, until))))
    for name, found in (
        ("every unbroken run", left_out(unbroken)),
        ("no fall, not shown", [result for result in left_out(unbroken) if not result.falling]),
        ("runs that broke, not shown", left_out(runs_with_entropy(broken=True))),
    ):
        yield Row(f"From the first half: {name}", told(found))
    by_project = [
        falls(left_out([run for run in unbroken if run.row["project"] == project]))
        for project in {run.row["project"] for run in unbroken}
    ]
    better = [mean(found).error < mean(found).unchanged for found in by_project if found]
    yield Row('Projects whose falls beat "no change"', f"{sum(better)} of {len(better)}")
    yield Row("The constants that all projects choose", str(chosen(unbroken)))
    for name, correlation, shift in (
        ("independent noise", 0, 0),
        ("noise correlated by 0.7", 0.7, 0),
        ("one lasting drop", 0, -0.6),
    ):
        shares = (f"{false_falls(steps, correlation, shift):.1%}" for steps in (20, 100, 1000))
        yield Row(
            f"Level runs of 20, 100 and 1,000 steps called falling: {name}", "; ".join(shares)
        )
