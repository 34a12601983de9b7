"""Exact bounds on a rate, and the trials it takes to push them past a limit.

For a number of trials that was fixed in advance they are Clopper and Pearson's, and the examples'
figures are scipy.stats.binomtest's.

The sequential ones hold however often one looks, and whenever one stops. A likelihood ratio that
is averaged over the alternatives is a martingale, so the chance that it ever reaches 1 / alpha is
at most alpha (Ville's inequality). This is the method of mixtures.
"""

import math
from bisect import bisect_left
from functools import lru_cache

import numpy as np

# The conventional level and power of a test.
ALPHA, POWER = 0.05, 0.8
MAX_EXTRA_TRIALS = 2000


@lru_cache(maxsize=4096)
def upper_bound(successes: int, trials: int, alpha: float = ALPHA) -> float:
    """The one-sided upper bound for k of n: the 1 - alpha quantile of Beta(k + 1, n - k).

    >>> round(upper_bound(3, 20), 3)
    0.344
    """
    from scipy.special import betaincinv

    if successes == trials:
        return 1.0
    return float(betaincinv(successes + 1, trials - successes, 1 - alpha))


def lower_bound(successes: int, trials: int, alpha: float = ALPHA) -> float:
    """The one-sided lower bound for k of n: the alpha quantile of Beta(k, n - k + 1).

    >>> round(lower_bound(3, 20), 3)
    0.042
    """
    return 1 - upper_bound(trials - successes, trials, alpha)


def interval(successes: int, trials: int) -> tuple[float, float]:
    """The two-sided 95% interval: each bound at 2.5%.

    >>> np.round(interval(3, 20), 3)
    array([0.032, 0.379])
    """
    return lower_bound(successes, trials, ALPHA / 2), upper_bound(successes, trials, ALPHA / 2)


def trials_to_rule_out(limit: float) -> int:
    """The fewest trials that, all failing, put the upper bound at `limit`: (1 - limit)^n <= 0.05.

    >>> [trials_to_rule_out(limit) for limit in (0.2, 0.1, 0.05, 0.01)]
    [14, 29, 59, 299]
    """
    return math.ceil(math.log(ALPHA) / math.log1p(-limit))


@lru_cache(maxsize=256)
def extra_trials(successes: int, trials: int, limit: float, alpha: float = ALPHA) -> int | None:
    """How many more trials give an 80% chance that the bound clears `limit`.

    The trials are assumed to go on at the rate seen so far. None where that rate is too close
    to the limit for any practical number.

    >>> extra_trials(0, 10, 0.2)  # 0.8^14 is the first power under 0.05
    4
    """
    from scipy.special import bdtr

    if successes > limit * trials:
        successes, limit = trials - successes, 1 - limit
    candidates = np.unique(np.r_[1:31, np.geomspace(30, MAX_EXTRA_TRIALS, 60).round(-1)])
    if successes == 0:
        return max(math.ceil(math.log(alpha) / math.log1p(-limit)) - trials, 1)
    for extra in candidates.astype(int).tolist():
        further = np.arange(extra + 1)
        allowed = np.sum(bdtr(successes + further, trials + extra, limit) <= alpha) - 1
        if allowed >= 0 and bdtr(allowed, extra, successes / trials) >= POWER:
            return int(extra)
    return None


# The weight of the alternative "never"; the rest is spread evenly below the limit. It is the least
# tenth with which 15 failures rule out 20%, against 14 for a number fixed in advance.
NEVER = 0.6

# Bounds are rounded outwards, to one part in so many.
_GRID = 10**6


def log_evidence(successes: float, trials: int, limit: float) -> float:
    """ln E, where E is the evidence that the rate is below `limit`, after k of n.

    E = (w [k = 0] + (1 - w) / limit ∫ p^k (1 - p)^(n - k) dp) / (limit^k (1 - limit)^(n - k)),
    with w = NEVER and p from 0 to the limit. For 0 of 1 at 1/2, (0.6 + 0.4 × 3/4) / (1/2):

    >>> round(math.exp(log_evidence(0, 1, 0.5)), 6)
    1.8
    """
    from scipy.special import betainc, betaln

    failures = trials - successes
    mass = float(betainc(successes + 1, failures + 1, limit))
    if not mass:
        return -math.inf
    mixed = math.log((1 - NEVER) * mass / limit) + float(betaln(successes + 1, failures + 1))
    if not successes:
        mixed = math.log(NEVER + math.exp(mixed))
    return mixed - successes * math.log(limit) - failures * math.log1p(-limit)


@lru_cache(maxsize=4096)
def sequential_upper_bound(successes: int, trials: int, alpha: float = ALPHA) -> float:
    """The lowest limit at which E, which rises with the limit, is 1 / alpha or more.

    >>> [round(sequential_upper_bound(0, trials), 3) for trials in (14, 15)]
    [0.211, 0.199]
    """

    def ruled_out(parts: int) -> bool:
        return log_evidence(successes, trials, parts / _GRID) >= -math.log(alpha)

    return bisect_left(range(_GRID), True, lo=1, key=ruled_out) / _GRID


def sequential_lower_bound(successes: int, trials: int, alpha: float = ALPHA) -> float:
    """One minus the upper bound on the rate of failure.

    >>> sequential_lower_bound(2, 2, 0.025) < 0.2 < sequential_lower_bound(3, 3, 0.025)
    True
    """
    return 1 - sequential_upper_bound(trials - successes, trials, alpha)


@lru_cache(maxsize=4096)
def sequential_extra_trials(
    successes: int, trials: int, limit: float, alpha: float = ALPHA
) -> int | None:
    """How many more trials put the bound past `limit`, if they go on at the rate seen so far.

    None where that rate is too close to the limit for any practical number.

    >>> [sequential_lower_bound(trials, trials, 0.025) > 0.2 for trials in (2, 3)]
    [False, True]
    """
    if successes > limit * trials:
        successes, limit = trials - successes, 1 - limit

    def enough(extra: int) -> bool:
        expected = successes * (trials + extra) / trials
        return log_evidence(expected, trials + extra, limit) >= -math.log(alpha)

    extra = bisect_left(range(MAX_EXTRA_TRIALS + 1), True, key=enough)
    return extra if extra <= MAX_EXTRA_TRIALS else None
