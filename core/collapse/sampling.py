"""What a finite sample does to entropy and dominance: bias, noise and 95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from collapsescope.core.series import Bools, Floats

from .observables import CountTable

Z_95 = 1.959963984540054

# Good-Turing: the share of observations that were seen once estimates the share never seen.
# The limit is our choice; benchmarks/validation.py checks the intervals' cover under it.
MAX_UNSEEN_SHARE = 0.1

# A count within this many Poisson SDs of the largest could be the true largest. Our choice.
RIVAL_SDS = 3


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """Per step: H's standard error, the intervals, and whether the sample is too small."""

    entropy_error: Floats
    entropy_low: Floats
    entropy_high: Floats
    dominance_low: Floats
    dominance_high: Floats
    too_small: Bools


def uncertainty(table: CountTable, entropy: Floats, dominance: Floats) -> Uncertainty:
    """95% intervals for the true H (nats) and D behind whole-number counts.

    The plug-in H reads low, so its interval runs from the milder correction (Miller-Madow)
    minus the noise to the stronger one (the jackknife) plus the noise. D's is Wilson's, widened
    downwards.

    >>> table = CountTable.from_dense([80, 20])
    >>> uncertainty(table, entropy(table), dominance(table)).dominance_high.round(4)  # as scipy
    array([0.8666])
    """
    n = table.totals
    error = entropy_error(_information_variance(table), _states_seen(table), n)
    low = np.minimum(entropy, entropy + miller_madow_bias(table) - Z_95 * error)
    high = entropy + jackknife_bias(table) + Z_95 * error
    # Even a sample that shows one state alone leaves room for another of this share.
    missed = np.minimum(-np.expm1(np.log(0.025) / n), 0.5)
    high = np.maximum(high, -missed * np.log(missed) - (1 - missed) * np.log1p(-missed))

    # The largest of several similar counts reads high, so the lower end widens with their number,
    # and by one observation, since small counts have a longer upper tail than a normal curve.
    top = (dominance * n)[table.step]
    rivals = table.sum_by_step(_is_rival(table.weight, top))
    return Uncertainty(
        entropy_error=error,
        entropy_low=np.maximum(low, 0),
        entropy_high=high,
        dominance_low=_wilson(
            np.maximum(dominance - 1 / n, 0), n, -np.sqrt(Z_95**2 + 2 * np.log(rivals))
        ),
        dominance_high=_wilson(dominance, n, Z_95),
        too_small=table.sum_by_step(table.weight == 1) / n > MAX_UNSEEN_SHARE,
    )


def entropy_error(variance: ArrayLike, states: ArrayLike, samples: ArrayLike) -> Floats:
    """Standard error of the plug-in H in nats, sqrt(V / n + (K - 1) / 2n²).

    V is the variance of -ln q over observations. With equally common states it is 0, and the second
    term is what 2n (ln K - H) being chi-squared leaves: for K = 3 and n = 100, sqrt(2 * 2) / 200.

    >>> float(entropy_error(0, 3, 100))
    0.01
    """
    n = np.asarray(samples, dtype=float)
    return np.asarray(np.sqrt(variance / n + (np.minimum(states, n) - 1) / (2 * n**2)))


def miller_madow_bias(table: CountTable) -> Floats:
    """How far the plug-in H reads low, in nats: (K - 1) / 2n for K states seen (Miller-Madow).

    >>> miller_madow_bias(CountTable.from_dense([1, 2, 3, 4]))  # 3 / 20
    array([0.15])
    """
    return (_states_seen(table) - 1) / (2 * table.totals)


def jackknife_bias(table: CountTable) -> Floats:
    """How far the plug-in H reads low, in nats: (n - 1)(H - mean H with one left out).

    >>> jackknife_bias(CountTable.from_dense([1, 1, 1])).round(4)  # 2 (ln 3 - ln 2)
    array([0.8109])
    """

    def excess(count: Floats) -> Floats:
        return (1 - count) * np.log1p(-1 / np.maximum(count, 2))

    return excess(table.totals) - table.sum_by_step(table.shares * excess(table.weight))


def expected_entropy(counts: Floats, sizes: ArrayLike) -> Floats:
    """The plug-in H, in nats, that the system behind `counts` would show at other sample sizes.

    A smaller sample is a binomial thinning; a larger one wins back the jackknife's bias as 1 / n.
    In simulation, 50 equal states (H = 3.91) read 3.35 from 50 samples and 3.78 from 200:

    >>> expected_entropy(np.full(50, 10_000.0), [50, 200]).round(1)
    array([3.3, 3.8])
    """
    table = CountTable.from_dense(counts)
    total = float(table.totals[0])
    wanted = np.asarray(sizes, dtype=float)
    grid = np.unique(wanted)
    if len(grid) > 40:
        grid = np.geomspace(grid[0], grid[-1], 40)
    values, repeats = np.unique(table.weight, return_counts=True)
    plug_in = float(np.log(total) - table.shares @ np.log(table.weight))

    def at(size: float) -> float:
        if size >= total:
            return plug_in + float(jackknife_bias(table)[0]) * (1 - total / size)
        # With each observation kept at random, n H = n ln n - sum(c ln c) holds in expectation.
        terms = _thinned_log_sum(np.append(values, total), size / total)
        return float(terms[-1] - terms[:-1] @ repeats) / size

    return np.asarray(np.interp(np.log(wanted), np.log(grid), [at(size) for size in grid]))


def _thinned_log_sum(counts: Floats, rate: float) -> Floats:
    """E[X ln X] for X ~ Binomial(count, rate): summed for small means, else to second order."""
    mean = counts * rate
    result = mean * np.log(mean) + (1 - rate) / 2
    small = mean < 20
    count, x = counts[small, None], np.arange(1, 60)
    log_ratios = np.log(np.maximum(count - x + 1, 1e-300) / x * rate / (1 - rate))
    result[small] = np.exp(count * np.log1p(-rate) + log_ratios.cumsum(axis=1)) @ (x * np.log(x))
    return result


def _is_rival(count: Floats, largest: Floats | float) -> Bools:
    return np.asarray(count >= largest - RIVAL_SDS * np.sqrt(largest))


def _states_seen(table: CountTable) -> Floats:
    return table.sum_by_step(table.weight > 0)


def _information_variance(table: CountTable) -> Floats:
    logs = np.log(table.shares)
    mean = table.sum_by_step(table.shares * logs)
    return table.sum_by_step(table.shares * (logs - mean[table.step]) ** 2)


def _wilson(share: Floats, n: Floats, z: Floats | float) -> Floats:
    spread = z * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
    return np.asarray(np.clip((share + z**2 / (2 * n) + spread) / (1 + z**2 / n), 0, 1))


@dataclass(frozen=True, eq=False)
class SamplingNoise:
    """What the baseline's distribution would show at any sample size.

    `counts` pools the baseline's steps, each of about `samples` observations, whose mean
    plug-in values are `entropy` and `dominance`.
    """

    counts: Floats
    samples: float
    entropy: float
    dominance: float

    def size_effect(self, sizes: ArrayLike) -> Floats:
        """How much higher H reads at these sizes than at the baseline's."""
        if np.all(np.asarray(sizes) == self.samples):
            return np.zeros(np.shape(sizes))
        expected = expected_entropy(self.counts, np.append(sizes, self.samples))
        return np.asarray(expected[:-1] - expected[-1])

    def lowest_entropy(self, sizes: ArrayLike, z: float) -> Floats:
        """The H that lies z standard deviations below what is expected at these sizes."""
        n = np.asarray(sizes, dtype=float)
        shares = self.counts[self.counts > 0] / self.counts.sum()
        logs = np.log(shares)
        error = entropy_error(shares @ (logs - shares @ logs) ** 2, len(shares), n)
        # H's lower tail is chi-squared rather than normal; the last term covers the difference.
        return np.asarray(self.entropy + self.size_effect(n) - z * error - z**2 / (4 * n))

    def highest_dominance(self, sizes: ArrayLike, z: float) -> Floats:
        """The D that is as rare as z standard deviations; above 1 if even D = 1 is less rare.

        The binomial likelihood ratio stays accurate near D = 1, where a normal curve does not.
        """
        n, p = np.asarray(sizes, dtype=float), min(self.dominance, 1 - 1e-9)
        rivals = np.count_nonzero(_is_rival(self.counts, self.counts.max()))
        share = p + (1 - p) * np.linspace(0, 1 - 1e-6, 1001)
        divergence = share * np.log(share / p) + (1 - share) * np.log((1 - share) / (1 - p))
        needed = (z**2 / 2 + np.log(rivals)) / n
        highest = np.minimum(np.interp(needed, divergence, share) + 0.5 / n, 1)
        return np.where(needed > divergence[-1], np.inf, highest)
