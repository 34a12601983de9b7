"""Naming a loop's behaviour from its sizes alone, so that a real log is named the same way."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .loop import CEILING, Floats

MIN_STEPS = 8


class Regime(IntEnum):
    FIXED = 0
    BOUNDED = 1
    BURSTING = 2
    LINEAR = 3
    FASTER_THAN_LINEAR = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def classify(size: Floats) -> NDArray[np.int64]:
    """`size` has steps first and rollouts last. The last three quarters of the steps decide."""
    if len(size) < MIN_STEPS:
        raise ValueError(f"a regime takes at least {MIN_STEPS} steps, and there are {len(size)}")
    quarter = len(size) // 4
    late = size[-3 * quarter :]
    mean = late.mean(axis=-1).reshape(3, quarter, *size.shape[1:-1])
    earlier, later = np.diff(mean.mean(axis=1), axis=0)
    residual = mean[2] - np.linspace(mean[2, 0], mean[2, -1], quarter)
    noise = 2 * residual.std(axis=0) + 1e-9 * np.abs(mean[2, -1])

    moves = np.diff(late, axis=0)
    falls = (moves < -0.1 * late.max(axis=0)).sum(axis=0)
    bursting = (
        np.mean((falls >= 2) & ((moves > 0).sum(axis=0) >= 1.5 * (moves < 0).sum(axis=0)), axis=-1)
        > 0.5
    )
    # A loop that climbed and then stopped has met a bound; one that never got going is fixed.
    still = np.all(np.ptp(size[2:], axis=0) <= 1e-9 * size[-1], axis=-1)
    rises = np.diff(late.reshape(3, quarter, *size.shape[1:]).mean(axis=1), axis=0)
    # Three standard errors over the rollouts: of the later rise, and of the change in rise.
    unsure, chance = 3 * np.std([rises[1], rises[1] - rises[0]], axis=-1) / np.sqrt(size.shape[-1])
    growing = (later > np.maximum(noise, unsure)) & (later + chance > 0.6 * earlier)
    faster = (growing & (later > 1.15 * earlier + noise / 2 + chance)) | np.any(
        size[-1] >= CEILING, axis=-1
    )
    return np.select(
        [still, bursting, faster, growing],
        [Regime.FIXED, Regime.BURSTING, Regime.FASTER_THAN_LINEAR, Regime.LINEAR],
        Regime.BOUNDED,
    )
