"""Whether one of many segments has fallen further than the whole, beyond chance.

Among 100 steady segments, some would pass any limit that suits one series. So a segment must
also pass a test whose error rate holds for all of them together (Šidák's correction).
"""

import math

import numpy as np

from collapsescope.core.collapse import observables
from collapsescope.core.collapse.judgement import Judgement, Verdict
from collapsescope.core.collapse.measurement import Measurement
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import Floats, highest_of, noise_sd

# Our choices; benchmarks/institutions.py measures the false findings and the power that they give.
# The share of steady logs in which the test may pass any segment.
FALSE_FINDING_RATE = 0.02
# A segment needs this many steps, and one in this last share of the log: else it has ended.
LEAST_STEPS, RECENT_SHARE = 4, 0.1
# A MAD of normal noise is as exact as the SD of this share of the steps.
MAD_EFFICIENCY, LEAST_FREEDOM = 0.37, 3


def may_stand_out(counts: CountTable, whole: Measurement, segments: int) -> bool:
    """A quick look that spares most segments their measurement: H's fall from its highest value.

    >>> whole = measure(Trajectory.from_counts([[50, 50]] * 6))
    >>> [may_stand_out(CountTable.from_dense([[5, 5]] * 5 + [last]), whole, 2)
    ...  for last in ([5, 5], [10, 0])]
    [False, True]
    """
    entropy = observables.entropy(counts)
    steps = np.flatnonzero(~np.isnan(entropy))
    recent = whole.judged[-1] - max(RECENT_SHARE * len(entropy), 1)
    if len(steps) < LEAST_STEPS or steps[-1] < recent:
        return False
    entropy = entropy[steps]
    excess = entropy.max() - entropy[-3:].min() - max(whole.signal.fall[-1], 0)
    if excess <= _reach(segments, len(steps)) * noise_sd(entropy):
        return False
    # A cycle, which is taken out only later, would pass for noise.
    return bool(whole.cycle or excess > _reach(segments, len(steps)) * slow_noise_sd(entropy))


def stands_out(segment: Measurement, whole: Measurement, segments: int) -> bool:
    """Whether the segment's last fall of H exceeds the whole's by z √2 σ, in nats.

    σ is one step's noise, the larger of its sampling error and its series' `slow_noise_sd`. z
    allows for the number of `segments`.

    >>> whole = measure(Trajectory.from_counts([[500, 500]] * 6))
    >>> [stands_out(measure(Trajectory.from_counts([[n, n]] * 5 + [[2 * n, 0]])), whole, 2)
    ...  for n in (1, 50)]
    [False, True]
    """
    steps = segment.judged
    sampling = segment.entropy_noise[steps[-1]] ** 2 + np.mean(
        segment.entropy_noise[segment.baseline.steps] ** 2
    )
    entropy = segment.deseasonalised.entropy[steps]
    spread = max(slow_noise_sd(entropy), math.sqrt(sampling / 2))
    # Steps that resemble their neighbours say less about the noise: 1 - ρ of one each.
    fresh = max(noise_sd(entropy) ** 2, sampling / 2) / spread**2 if spread else 1
    excess = np.max(segment.signal.fall[-3:]) - max(whole.signal.fall[-1], 0)
    freedom = max(MAD_EFFICIENCY * fresh * len(steps), LEAST_FREEDOM)
    return bool(excess > _reach(segments, freedom) * spread)


def is_worse(segment: Judgement, whole: Judgement) -> bool:
    """Segments have no trials, so none is worse than a whole that is itself contracted.

    >>> logs = (Trajectory.from_metrics([3, last]) for last in (1, 3))
    >>> is_worse(*(judge(measure(log)) for log in logs))
    True
    """
    return whole.verdict <= Verdict.WARNING and segment.verdict > whole.verdict


def slow_noise_sd(series: Floats) -> float:
    """The SD of a series around a line with a few jumps, also where its noise is autocorrelated.

    The largest `noise_sd` over lags up to a sixth of the series: a variogram from medians, which
    levels off at the SD.

    >>> smooth = np.convolve(np.random.default_rng(0).normal(size=5000), np.ones(4) / 2)  # SD 1
    >>> round(slow_noise_sd(smooth), 1)
    1.0
    """
    return max(noise_sd(series, max(lag, 1)) for lag in (1, len(series) // 12, len(series) // 6))


def _reach(segments: int, freedom: float) -> float:
    """In SDs of one step. The noise is estimated, so z widens as Student's t does."""
    z = highest_of(segments, FALSE_FINDING_RATE)
    return math.sqrt(2) * (z + (z**3 + z) / (4 * freedom))
