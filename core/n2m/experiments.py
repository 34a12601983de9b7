"""Many loops at once: the map of regimes, the weakest valves, the open conjecture, and swarms."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .loop import Floats, Loop, Source, crossing_steps, simulate
from .regime import classify

Valve = Literal["masking", "window", "gate"]

# Our choice: the paper proposes valves (section 5), but gives no test for one.
WITHIN_BUDGET_SHARE = 0.95


def regime_map(
    loop: Loop, across: dict[str, Floats], steps: int, *, seed: int
) -> NDArray[np.int64]:
    """A `Regime` for each value of the first parameter (columns) and of the second (rows).

    >>> across = {"gamma": np.array([10, 20]), "delta": np.array([1])}
    >>> regime_map(Loop(start=12), across, 100, seed=0).tolist()  # linear above Γ, fixed below
    [[4, 0]]
    """
    varied = dict(zip(across, np.meshgrid(*across.values()), strict=True))
    return classify(simulate(loop, steps, 8, seed=seed, varied=varied).size)


def weakest_valve(
    loop: Loop, valve: Valve, budget: float, steps: int, rollouts: int, *, seed: int
) -> Loop | None:
    """The least restraint, if any, that keeps 95% of rollouts' total compute within budget.

    >>> still = Loop(start=9, gamma=10)  # costs 9² + 9 = 90 a step, whatever is masked
    >>> [weakest_valve(still, "masking", cost, 10, 1, seed=0) is None for cost in (899, 900)]
    [True, False]
    """
    free = simulate(loop, steps, rollouts, seed=seed)
    if np.quantile(free.spent, WITHIN_BUDGET_SHARE) <= budget:
        return loop
    weak, strong = {
        "masking": (0.0, 1.0),
        "window": (min(float(free.size.max()) + 1, 1e12), 1e-3),
        "gate": (budget, budget * 1e-6),
    }[valve]
    for _ in range(3):
        if valve == "masking":
            settings = np.linspace(weak, strong, 12)
        else:
            settings = np.geomspace(weak, strong, 12)
        spent = simulate(loop, steps, rollouts, seed=seed, varied={valve: settings}).spent
        holds = np.quantile(spent, WITHIN_BUDGET_SHARE, axis=-1) <= budget
        if not holds.any():
            return None
        first = int(holds.argmax())
        weak, strong = float(settings[max(first - 1, 0)]), float(settings[first])
    setting: dict[str, Any] = {valve: strong}
    return replace(loop, **setting)


@dataclass(frozen=True, eq=False)
class LogFit:
    """Median crossing steps, and the straight line through them against ln T."""

    budgets: Floats
    steps: Floats
    fitted: Floats
    r_squared: float


def crossing_against_log(source: Source, *, seed: int) -> LogFit:
    """Steps to pass Γ = T/2 from a size of 1, as the budget T grows (section 6's conjecture).

    >>> steps = crossing_against_log("constant", seed=0).steps[-1]  # 511 to go, at 0.9 a step
    >>> round(float(steps) / (511 / 0.9), 1)
    1.0
    """
    budgets = np.geomspace(8, 1024, 15)
    loop = Loop(start=1, delta=1, below=1, source=source)
    size = simulate(loop, 700, 50, seed=seed, varied={"gamma": budgets / 2}).size
    steps = np.median(crossing_steps(size, budgets[:, None] / 2), axis=-1)
    fitted = np.polyval(np.polyfit(np.log(budgets), steps, 1), np.log(budgets))
    return LogFit(
        budgets, steps, fitted.astype(float), float(1 - np.var(steps - fitted) / np.var(steps))
    )


@dataclass(frozen=True, eq=False)
class Swarm:
    """Agents that read each other's messages, with the paper's Theorems 5 to 7 as premises.

    Each has a complementarity β and an update rate λ. A pair's β is the mean of its two.
    """

    beta: Floats
    rate: Floats

    @classmethod
    def spread(cls, agents: int, beta: float, rate: float, by: float = 0) -> "Swarm":
        """The agents' values run evenly from 1 - `by` to 1 + `by` times the given ones."""
        factor = 1 + by * np.linspace(-1, 1, agents) if agents > 1 else np.ones(1)
        return cls(beta * factor, np.clip(rate * factor, 0.01, 1))

    @property
    def _gain(self) -> float:
        return len(self.beta) * (1 + float(self.beta.mean())) if len(self.beta) > 1 else 1.0

    def thresholds(self, gamma: float) -> Floats:
        """Each agent's effective threshold, Γ / [λk(1 + β)] (Theorems 6 and 7).

        >>> Swarm.spread(2, beta=1, rate=0.5).thresholds(10).tolist()
        [5.0, 5.0]
        """
        return gamma / (self.rate * self._gain)

    def spectral_radius(self) -> float:
        """Of the drift matrix, which has λ_i (1 + β_ij) off its diagonal (Theorem 8).

        >>> round(Swarm.spread(3, beta=1, rate=0.5).spectral_radius(), 9)  # each row sums to 2
        2.0
        """
        drift = self.rate[:, None] * (1 + (self.beta[:, None] + self.beta) / 2)
        np.fill_diagonal(drift, 0)
        return float(np.abs(np.linalg.eigvals(drift)).max())

    def sizes(self, loop: Loop, steps: int, rollouts: int, *, seed: int) -> Floats:
        """Steps by agents by rollouts. An update gains k(1 + β) times a lone agent's Ω."""
        thresholds = self.thresholds(loop.gamma)
        varied = {
            "gamma": thresholds,
            "delta": loop.delta * self._gain * loop.gamma / thresholds,
            "masking": 1 - self.rate,
        }
        return simulate(loop, steps, rollouts, seed=seed, varied=varied).size
