"""The array types that the package passes around, and their median."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def median(values: ArrayLike) -> float:
    """np.median of a series, without the overhead that is most of its time on a short one.

    >>> median([4, 1, 3, 2]), median([1, np.nan, 2]), median([])
    (2.5, nan, nan)
    """
    ordered = np.sort(values, axis=None)
    if not len(ordered) or math.isnan(ordered[-1]):
        return math.nan
    low, high = float(ordered[(len(ordered) - 1) // 2]), float(ordered[len(ordered) // 2])
    return low if low == high else (low + high) / 2


def latest(mask: Bools) -> Ints:
    """For each step, the latest step up to it where `mask` holds, or -1.

    >>> latest(np.array([False, True, False, True])).tolist()
    [-1, 1, 1, 3]
    """
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))
