"""Judging a long run again, as a slider does."""

from collections.abc import Iterator

import numpy as np

from collapsescope.core.collapse import (
    Run,
    Thresholds,
    TrialPlan,
    judge,
    measure,
    shares_with,
    simulate,
)

from .tools import Row, median_seconds


def long_run(steps: int) -> Run:
    """A slow collapse, with three arms of 20 trials at each of three steps."""
    path = shares_with(np.linspace(3.8, 1.2, steps), np.linspace(0.08, 0.75, steps), 50)
    plans = [
        TrialPlan(int(steps * when), name, 20, recovering)
        for when, recovering in ((0.3, 15), (0.6, 8), (0.9, 1))
        for name in ("a", "b", "control")
    ]
    return simulate(path, 1000, plans, seed=0)


def run() -> Iterator[Row]:
    measurement, h_min = measure(long_run(5000)), iter(np.linspace(1, 3, 200))
    seconds = median_seconds(lambda: judge(measurement, Thresholds(h_min=next(h_min))), 200)
    yield Row("Judging 5,000 steps and 180 trials again", f"{seconds * 1000:.2f} ms")
