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
from collapsescope.core.studies.forecast import LEAST_STEPS, ForecastRule, Record, forecast

from .labelled_runs import Labelled, labelled_runs
from .tools import Row

# With fewer than 2, over one in twenty of some kinds of level run would be called falling.
ERRORS = (2.0, 2.5, 3.0)
SPREADS = tuple(np.arange(10, 21) / 10)
SIMULATED = 1000


class Outcome(NamedTuple):
    """Errors are in ln H. `steps_held` is the share of the last tenth's own values in the band."""

    error: float
    unchanged: float
    level_held: bool
    steps_held: float
    falling: bool


def last_tenth(values: Floats) -> Floats:
    return values[-max(len(values) // 10, 3) :]


def series(run: Labelled) -> tuple[Floats, Floats]:
    log = run.audited.measurement.trajectory
    return run.audited.source.axis[log.measured], log.entropy[log.measured]


@cache
def outcome(run: Labelled, seen: float, until: float, rule: ForecastRule) -> Outcome | None:
    time, entropy = series(run)
    if (cut := int(seen * len(time))) < LEAST_STEPS:
        return None
    end = int(until * len(time))
    count = min(len(last_tenth(time[:end])), end - cut)
    future, truth = time[end - count : end], entropy[end - count : end]
    found = forecast(time[:cut], entropy[:cut], future, rule=rule)
    final, told, before = (
        np.log(max(np.median(each), 1e-3))
        for each in (truth, found.entropy, last_tenth(entropy[:cut]))
    )
    return Outcome(
        abs(told - final),
        abs(before - final),
        bool(np.median(found.low) <= np.median(truth) <= np.median(found.high)),
        float(np.mean((found.low <= truth) & (truth <= found.high))),
        found.trend == "falling",
    )


def chosen(runs: list[Labelled]) -> ForecastRule:
    """The least error from the first half; then the band that holds nearest 80%."""

    def means(rule: ForecastRule) -> Outcome:
        return Outcome(*np.mean([o for run in runs if (o := outcome(run, 0.5, 1, rule))], axis=0))

    errors = min(ERRORS, key=lambda each: means(ForecastRule(errors=each)).error)
    rules = [ForecastRule(errors, float(each)) for each in SPREADS]
    return min(rules, key=lambda r: abs((means(r).level_held + means(r).steps_held) / 2 - 0.8))


def sound_runs() -> list[Labelled]:
    return [run for run in labelled_runs() if run.labels and not run.broken]


@cache
def rule_without(project: str) -> ForecastRule:
    return chosen([run for run in sound_runs() if run.project != project])


def left_out(runs: list[Labelled], seen: float = 0.5, until: float = 1) -> list[Outcome]:
    return [o for run in runs if (o := outcome(run, seen, until, rule_without(run.project)))]


def record(found: list[Outcome]) -> Record:
    mean = Outcome(*np.mean(found, axis=0).tolist())
    return Record(len(found), round(mean.error / mean.unchanged, 2), round(mean.level_held, 2))


def told(found: list[Outcome]) -> str:
    runs, error, covered = record(found)
    steps = np.mean([each.steps_held for each in found])
    return f"{error:.2f}; {covered:.0%}; {steps:.0%} ({runs} runs)"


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
    sound, every = sound_runs(), labelled_runs()
    yield Row(
        'Forecast from the first half: error against "no change"; levels, and steps, in the band',
        told(left_out(sound)),
        "0.85 at most; 70% to 90%",
    )
    for name, seen, until in (
        ("From the first half, a quarter as far again", 0.5, 0.625),
        ("From the first quarter to the half", 0.25, 0.5),
        ("From the first quarter to the end, beyond what is shown", 0.25, 1),
    ):
        yield Row(name, told(left_out(sound, seen, until)))
    by_project = {
        project: left_out([each for each in sound if each.project == project])
        for project in {each.project for each in sound}
    }
    largest = max(by_project, key=lambda each: len(by_project[each]))
    rest = [each for each in sound if each.project != largest]
    for name, found in (
        ("where it says falling", [each for each in left_out(sound) if each.falling]),
        ("without the largest project", left_out(rest)),
        ("runs with no clear label", left_out([each for each in every if not each.labels])),
        ("runs that broke", left_out([each for each in every if each.broken])),
    ):
        yield Row(f"From the first half: {name}", told(found))
    ratios = np.array([record(each).error for each in by_project.values()])
    counts = (ratios < 0.95).sum(), (abs(ratios - 1) <= 0.05).sum(), (ratios > 1.05).sum()
    yield Row(
        'Projects better than, within 5% of, and worse than "no change"',
        "; ".join(map(str, counts)),
    )
    yield Row("The constants that all projects choose", str(chosen(sound)))
    for name, correlation, shift in (
        ("independent noise", 0, 0),
        ("noise correlated by 0.7", 0.7, 0),
        ("one lasting drop", 0, -0.6),
    ):
        shares = (f"{false_falls(steps, correlation, shift):.1%}" for steps in (20, 100, 1000))
        yield Row(
            f"Level runs of 20, 100 and 1,000 steps called falling: {name}", "; ".join(shares)
        )
