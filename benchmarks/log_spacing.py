"""One simulated run, logged every 1, 10 or 100 steps: python -m benchmarks.log_spacing

All three logs must end with the same verdict. A run whose true final entropy is within noise of a
limit has no one right verdict, and is left out by that truth, whatever the product says of it.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from collapsescope.core.collapse import Trajectory, Verdict, judge, measure

from .tools import Row

SPACINGS, LENGTHS, NOISES, REPEATS = (1, 10, 100), (1000, 2000, 5000), (0.01, 0.05, 0.15), 12

# Within noise: this many standard deviations of one step's distance from a limit.
NEAR = 2

# From the share of the run that is done, to how much of the fall is: 0 at the top, 1 at the end.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "steady": np.zeros_like,
    "falls at once": lambda done: 1 - np.exp(-done / 0.02),
    "decays": lambda done: 1 - np.exp(-done / 0.2),
    "declines evenly": lambda done: np.minimum(done / 0.8, 1),
    "falls off a cliff": lambda done: np.interp(done, [0.5, 0.52], [0, 1]),
    "warms up, then falls": lambda done: np.interp(done, [0, 0.1, 0.5, 0.7], [0.6, 0, 0, 1]),
    "dips and returns": lambda done: np.interp(done, [0.3, 0.35, 0.45, 0.5], [0, 1, 1, 0]),
}


class Case(NamedTuple):
    shape: str
    steps: int
    noise: float
    repeat: int


def simulated(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The true entropy, and the logged one. Every spacing includes the first step and the last."""
    rng = np.random.default_rng(
        [case.steps, round(case.noise * 100), case.repeat, *case.shape.encode()]
    )
    top, lost = math.exp(rng.uniform(math.log(0.3), math.log(5))), rng.uniform(0.05, 0.95)
    truth = top * (1 - lost * SHAPES[case.shape](np.linspace(0, 1, case.steps + 1)))
    return truth, truth * np.exp(rng.normal(0, case.noise, len(truth)))


def final_verdicts(case: Case) -> tuple[Verdict, ...] | None:
    """One for each spacing; None if the run ends within noise of a limit."""
    truth, logged = simulated(case)
    top, end = truth.max(), truth[-1]
    # Each limit, and how far it moves with the reference. Only those that part two verdicts count.
    contraction, warning = max((top / 2, 0.5), (top - math.log(10), 1)), (top - math.log(2), 1)
    limits = [contraction, warning] if warning > contraction else [contraction]
    if any(
        abs(end - limit) < NEAR * case.noise * math.hypot(end, weight * top)
        for limit, weight in limits
    ):
        return None
    logs = {spacing: Trajectory.from_metrics(logged[::spacing]) for spacing in SPACINGS}
    return tuple(judge(measure(log, every_step=n == 1)).verdict for n, log in logs.items())


def results() -> dict[Case, tuple[Verdict, ...] | None]:
    cases = (Case(*each) for each in product(SHAPES, LENGTHS, NOISES, range(REPEATS)))
    return {case: final_verdicts(case) for case in cases}


def _agreement(found: list[tuple[Verdict, ...] | None]) -> str:
    same = [len(set(verdicts)) == 1 for verdicts in found if verdicts]
    left_out = len(found) - len(same)
    return f"{np.mean(same):.1%} of {len(same)} ({left_out} more end within noise of a limit)"


def run() -> Iterator[Row]:
    agreement = _agreement(list(results().values()))
    yield Row("Simulated, logged every 1, 10 or 100 steps: the same final verdict", agreement)


if __name__ == "__main__":
    everything = results()
    for shape in SHAPES:
        own = {case: verdicts for case, verdicts in everything.items() if case.shape == shape}
        print(f"{shape}: {_agreement(list(own.values()))}")
        for case, verdicts in own.items():
            if verdicts and len(set(verdicts)) > 1:
                print(f"  {case}: {', '.join(map(str, verdicts))}")
    print(f"all: {_agreement(list(everything.values()))}")
