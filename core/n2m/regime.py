"""Naming a loop's behaviour from its sizes alone, as for a real log, and where it ends up."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .loop import CEILING, Floats, Loop, crossing_steps, simulate

# The paper gives no rule for naming a regime, so all of these are our choices.
MIN_STEPS = 8
# Bursts (Lemma 8): this many falls, each by this share of the peak, and more steps up than down.
BURST_FALLS, BURST_DEPTH, RISES_PER_FALL = 2, 0.1, 1.5
# The later rise over the earlier one. It is 0.66 for ln t, 0.81 for √t, 1 for t and 1.5 for t².
MIN_GROWTH_RATIO, SUBLINEAR_RATIO, SUPERLINEAR_RATIO = 0.6, 0.9, 1.15
# A rise must exceed the wobble about a straight line, and the error over the rollouts.
NOISE_DEVIATIONS, STANDARD_ERRORS = 2, 3


class Regime(IntEnum):
    FIXED = 0
    BOUNDED = 1
    BURSTING = 2
    SLOWER_THAN_LINEAR = 3
    LINEAR = 4
    FASTER_THAN_LINEAR = 5

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def classify(size: Floats) -> NDArray[np.int64]:
    """A `Regime`, from how the mean size rises between the last three quarters of the steps.

    `size` has steps first and rollouts last.

    >>> t = np.arange(40.0)[:, None]
    >>> [str(Regime(classify(size))) for size in (0 * t, t.clip(0, 9), t % 10, t, t**2)]
    ['fixed', 'bounded', 'bursting', 'linear', 'faster than linear']
    """
    if len(size) < MIN_STEPS:
        raise ValueError(f"a regime takes at least {MIN_STEPS} steps, and there are {len(size)}")
    quarter = len(size) // 4
    late = size[-3 * quarter :]
    mean = late.mean(axis=-1).reshape(3, quarter, *size.shape[1:-1])
    earlier, later = np.diff(mean.mean(axis=1), axis=0)
    residual = mean[2] - np.linspace(mean[2, 0], mean[2, -1], quarter)
    noise = NOISE_DEVIATIONS * residual.std(axis=0) + 1e-9 * np.abs(mean[2, -1])

    moves = np.diff(late, axis=0)
    falls = (moves < -BURST_DEPTH * late.max(axis=0)).sum(axis=0)
    climbs = (moves > 0).sum(axis=0) >= RISES_PER_FALL * (moves < 0).sum(axis=0)
    bursting = np.mean((falls >= BURST_FALLS) & climbs, axis=-1) > 0.5
    # A loop that climbed and then stopped has met a bound; one that never got going is fixed.
    still = np.all(np.ptp(size[2:], axis=0) <= 1e-9 * size[-1], axis=-1)
    rises = np.diff(late.reshape(3, quarter, *size.shape[1:]).mean(axis=1), axis=0)
    # Over the rollouts: of the later rise, and of the change in rise.
    spread = np.std([rises[1], rises[1] - rises[0]], axis=-1)
    rise_error, change_error = STANDARD_ERRORS * spread / np.sqrt(size.shape[-1])
    growing = (later > np.maximum(noise, rise_error)) & (
        later + change_error > MIN_GROWTH_RATIO * earlier
    )
    quickening = later > SUPERLINEAR_RATIO * earlier + noise / 2 + change_error
    slower = growing & (later < SUBLINEAR_RATIO * earlier - noise / 2 - change_error)
    faster = (growing & quickening) | np.any(size[-1] >= CEILING, axis=-1)
    return np.select(
        [still, bursting, faster, slower, growing],
        [
            Regime.FIXED,
            Regime.BURSTING,
            Regime.FASTER_THAN_LINEAR,
            Regime.SLOWER_THAN_LINEAR,
            Regime.LINEAR,
        ],
        Regime.BOUNDED,
    )


# Our choice: long enough for a leak of 0.2% a step to have done nearly all that it will.
HORIZON, ROLLOUTS = 2000, 40


@dataclass(frozen=True)
class Fate:
    """A loop after `HORIZON` steps.

    size: the median of the rollouts' sizes over the last tenth of the steps.
    low, high: what nine in ten of those sizes lie between.
    crossed: the share of the rollouts that have been above Γ.
    crossed_at: their median first step there; 0 if they start there, and None if none has been.
    """

    regime: Regime
    size: float
    low: float
    high: float
    crossed: float
    crossed_at: int | None

    @property
    def creeping(self) -> bool:
        """Whether it grows, and is still under Γ."""
        return self.regime >= Regime.SLOWER_THAN_LINEAR and self.crossed_at is None


def fate(loop: Loop, *, seed: int) -> Fate:
    """Equation 1, followed for `HORIZON` steps.

    >>> found = fate(Loop(start=20, leak=0.01, deterministic=True), seed=0)  # δ × 1.5Γ / leak
    >>> str(found.regime), round(found.size)
    ('bounded', 750)
    """
    size = simulate(loop, HORIZON, ROLLOUTS, seed=seed).size
    steps = crossing_steps(size, loop.gamma)
    steps = steps[np.isfinite(steps)]
    low, middle, high = np.quantile(size[-HORIZON // 10 :], [0.05, 0.5, 0.95]).tolist()
    return Fate(
        Regime(int(classify(size))),
        middle,
        low,
        high,
        len(steps) / ROLLOUTS,
        round(float(np.median(steps))) if len(steps) else None,
    )
