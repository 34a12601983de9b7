"""Seeded runs whose truth is known, for demos, tests and validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from collapsescope.core.series import Floats

from .trajectory import Run, Trajectory, Trial

# The share of the way back to the first step's distribution that a recovering trial goes each step.
HEALING_RATE = 0.35


@dataclass(frozen=True)
class TrialPlan:
    """Of these `trials`, the first `recovering` head back to where the run began."""

    branch_step: int
    intervention: str
    trials: int
    recovering: int
    steps: int = 10


def shares_with(entropy: ArrayLike, dominance: ArrayLike, states: int) -> Floats:
    """One distribution per step with the given H (nats) and D.

    State 0 holds D, and the rest decay geometrically. An H that D and the number of states do
    not allow becomes the nearest that they do.

    >>> shares_with(1.5 * np.log(2), 0.5, 3).round(3)  # 1.5 bits
    array([[0.5 , 0.25, 0.25]])
    """
    h, d = np.broadcast_arrays(np.atleast_1d(entropy), np.atleast_1d(dominance))
    if states < 2 or np.any((d < 1 / states) | (d > 1)):
        raise ValueError(f"dominance must be from 1/states to 1, and states at least 2: {states}")
    low, high = np.zeros(len(h)), np.ones(len(h))
    for _ in range(40):
        ratio = (low + high) / 2
        rest = ratio[:, None] ** np.arange(states - 1)
        shares = np.column_stack([d, rest * ((1 - d) / rest.sum(axis=1))[:, None]])
        reached = -np.sum(shares * np.log(np.maximum(shares, 1e-300)), axis=1)
        too_steep = (reached < h) | (shares[:, 1] > d)
        low, high = np.where(too_steep, ratio, low), np.where(too_steep, high, ratio)
    return shares


def simulate(
    shares: ArrayLike, samples: ArrayLike, plans: Sequence[TrialPlan] = (), *, seed: int
) -> Run:
    """Draw `samples` observations a step from `shares`, which has one distribution per row.

    A trial that does not recover goes on as the run does, and stays at its end.

    >>> simulate([[0.5, 0.5], [1, 0]], 100, [TrialPlan(1, "fix", 20, 3)], seed=0)
    Run(Trajectory(steps=2, measured=2, states=2), trials=20, outcomes=0)
    """
    rng = np.random.default_rng(seed)
    path = np.asarray(shares, dtype=float)
    sizes = np.broadcast_to(np.asarray(samples, dtype=int), len(path))
    main = Trajectory.from_counts(rng.multinomial(sizes, path))
    trials = []
    for plan in plans:
        ahead = np.arange(1, plan.steps + 1)
        stuck = path[np.minimum(plan.branch_step + ahead, len(path) - 1)]
        remaining = ((1 - HEALING_RATE) ** ahead)[:, None]
        healing = remaining * path[plan.branch_step] + (1 - remaining) * path[0]
        for number in range(plan.trials):
            course = healing if number < plan.recovering else stuck
            drawn = Trajectory.from_counts(rng.multinomial(sizes[plan.branch_step], course))
            trials.append(Trial(plan.branch_step, plan.intervention, drawn))
    return Run(main, tuple(trials))
