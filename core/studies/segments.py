"""Whether one of many segments has fallen further than the whole, beyond chance.

Among 100 steady segments, some would pass any limit that suits one series. So a segment must
also pass a test whose error rate holds for all of them together (Šidák's correction).
"""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from collapsescope.core.collapse import observables
from collapsescope.core.collapse.judgement import HELD_SHARE, Judgement, Verdict
from collapsescope.core.collapse.measurement import Measurement
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.series import SHORT_RUN, Floats, Ints, highest_of, noise_sd, rolling_median

from .catalogue import thin_steps, without_steps

# Our choices; benchmarks/institutions.py measures the false findings and the power that they give.
# The share of steady logs in which the test may pass any segment.
FALSE_FINDING_RATE = 0.02
# A segment needs this many steps, and one in this last share of the log: else it has ended.
LEAST_STEPS, RECENT_SHARE = 4, 0.1
# A MAD of normal noise is as exact as the SD of this share of the steps.
MAD_EFFICIENCY, LEAST_FREEDOM = 0.37, 3
# A step with fewer observations than this says nothing of a segment.
LEAST_SAMPLES = 5
# A fall that has healed must have lasted this share of the log, and LEAST_STEPS.
LASTING_SHARE = 0.05
# A fall begins where this share of it is done, if noise does not hide that.
ONSET_SHARE = 0.05
# A slide explains this share of a series' variance, which a wander seldom does.
SLIDE_SHARE = 0.85

# Where a slide may begin and end, as shares of the log.
_RAMPS = np.array(list(combinations(np.linspace(0, 1, 11), 2)))


def measurable(counts: CountTable, *, sampled: bool) -> CountTable:
    """With gaps where a segment has too few observations to show its diversity.

    >>> measurable(CountTable.from_dense([[3, 3], [1, 0], [4, 2]]), sampled=True).totals
    array([ 6., nan,  6.])
    """
    if not sampled:
        return counts
    return without_steps(counts, thin_steps(counts) | (counts.totals < LEAST_SAMPLES))


def can_be_judged(counts: CountTable, whole: Measurement) -> bool:
    """Whether it has enough steps, and has not ended.

    >>> whole = measure(Trajectory.from_counts([[50, 50]] * 8))
    >>> [can_be_judged(CountTable.from_dense([[5, 5]] * 4 + [end] * 4), whole)
    ...  for end in ([5, 5], [0, 0])]
    [True, False]
    """
    steps = np.flatnonzero(counts.totals > 0)
    recent = whole.judged[-1] - max(RECENT_SHARE * counts.n_steps, 1)
    return bool(len(steps) >= LEAST_STEPS and steps[-1] >= recent)


def may_stand_out(counts: CountTable, whole: Measurement, segments: int) -> bool:
    """A quick look that spares most segments their measurement: H's fall from its highest value.

    >>> whole = measure(Trajectory.from_counts([[50, 50]] * 6))
    >>> [may_stand_out(CountTable.from_dense([[5, 5]] * 5 + [last]), whole, 2)
    ...  for last in ([5, 5], [10, 0])]
    [False, True]
    """
    if not can_be_judged(counts, whole):
        return False
    entropy = observables.entropy(counts)
    entropy = entropy[~np.isnan(entropy)]
    fall = np.maximum.accumulate(entropy) - entropy
    excess = max(fall[-3:].max(), _lasting(fall))
    if excess <= _reach(segments, len(entropy)) * noise_sd(entropy):
        return False
    # A cycle, which is taken out only later, would pass for noise.
    return bool(whole.cycle or excess > _reach(segments, len(entropy)) * _spread(entropy))


def stands_out(segment: Measurement, whole: Measurement, segments: int) -> bool:
    """Whether the segment's fall of H exceeds the whole's by z √2 σ: lately, or for a stretch.

    σ is one step's noise, the larger of its sampling error and its series' own scatter. z allows
    for the number of `segments`.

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
    spread = max(_spread(entropy), math.sqrt(sampling / 2))
    # Steps that resemble their neighbours say less about the noise: 1 - ρ of one each.
    fresh = min(max(noise_sd(entropy) ** 2, sampling / 2) / spread**2, 1) if spread else 1
    whole_fall = np.maximum(np.interp(steps, whole.judged, whole.signal.fall), 0)
    excess = segment.signal.fall - whole_fall
    freedom = max(MAD_EFFICIENCY * fresh * len(steps), LEAST_FREEDOM)
    return bool(max(excess[-3:].max(), _lasting(excess)) > _reach(segments, freedom) * spread)


def worse_steps(segment: Judgement, whole: Judgement) -> Ints:
    """Segments have no trials, so none is worse than a whole that is itself contracted.

    >>> logs = (Trajectory.from_metrics([3, last]) for last in (1, 3))
    >>> worse_steps(*(judge(measure(log)) for log in logs)).tolist()
    [1]
    """
    comparable = (whole.verdicts >= Verdict.HEALTHY) & (whole.verdicts <= Verdict.WARNING)
    return np.flatnonzero(comparable & (segment.verdicts > whole.verdicts))


def is_worse(segment: Judgement, whole: Judgement) -> bool:
    """At the end of the log. One that had next to no variety can pass a limit and lose nothing.

    >>> logs = (Trajectory.from_metrics([3, last]) for last in (1, 3))
    >>> is_worse(*(judge(measure(log)) for log in logs))
    True
    """
    worse = whole.verdict <= Verdict.WARNING and segment.verdict > whole.verdict
    return worse and segment.variety_lost >= HELD_SHARE


@dataclass(frozen=True)
class Episode:
    """A segment's fall: its first step, the last that was not healthy, and its lowest level."""

    start: int
    end: int
    lowest: float


def episode_at(segment: Measurement, judgement: Judgement, step: int) -> Episode:
    """The fall that holds this step, which is not healthy, from where it left its usual level.

    >>> log = measure(Trajectory.from_metrics([4] * 6 + [3.6, 3.2, 1, 1, 1, 3, 3]))
    >>> episode_at(log, judge(log), 12)
    Episode(start=6, end=12, lowest=1.0)
    """
    steps, signal = segment.judged, segment.signal
    healthy = np.flatnonzero(judgement.verdicts[steps] == Verdict.HEALTHY)
    at = np.searchsorted(steps, step)
    first = int(healthy[healthy < at].max(initial=-1)) + 1
    end = int(healthy[healthy > at].min(initial=len(steps)))
    entropy = segment.deseasonalised.entropy[steps]
    lowest = float(rolling_median(entropy[first:end], min(3, end - first)).min())
    reference = segment.baseline.entropy
    usual = np.maximum(signal.doubt, ONSET_SHARE * (reference - lowest))
    level = np.flatnonzero((reference - entropy <= usual)[:first])
    start = level[-1] + 1 if len(level) else first
    return Episode(int(steps[start]), int(steps[end - 1]), lowest)


def slow_noise_sd(series: Floats) -> float:
    """The SD of a series around a line with a few jumps, also where its noise is autocorrelated.

    The largest `noise_sd` over lags up to a sixth of the series: a variogram from medians, which
    levels off at the SD.

    >>> smooth = np.convolve(np.random.default_rng(0).normal(size=5000), np.ones(4) / 2)  # SD 1
    >>> round(slow_noise_sd(smooth), 1)
    1.0
    """
    return max(noise_sd(series, max(lag, 1)) for lag in (1, len(series) // 12, len(series) // 6))


def _spread(entropy: Floats) -> float:
    """A slide would pass for noise. So one that explains nearly everything is taken out first."""
    if len(entropy) < SHORT_RUN:
        return slow_noise_sd(entropy)
    time = np.linspace(0, 1, len(entropy))
    centred = entropy - entropy.mean()
    ramps = np.clip((time - _RAMPS[:, :1]) / np.diff(_RAMPS), 0, 1)
    # Kinds that are lost at an even pace take entropy ever faster.
    ramps = np.vstack([ramps, ramps**2])
    ramps -= ramps.mean(axis=1, keepdims=True)
    sizes = ramps @ centred / np.sum(ramps**2, axis=1)
    best = int(np.argmax(sizes * (ramps @ centred)))
    rest = centred - sizes[best] * ramps[best]
    if rest @ rest > (1 - SLIDE_SHARE) * (centred @ centred):
        return slow_noise_sd(entropy)
    return min(slow_noise_sd(entropy), slow_noise_sd(rest))


def _lasting(fall: Floats) -> float:
    """The most that it stays above for a stretch."""
    length = min(max(LEAST_STEPS, round(LASTING_SHARE * len(fall))), len(fall))
    return float(sliding_window_view(fall, length).min(axis=1).max())


def _reach(segments: int, freedom: float) -> float:
    """In SDs of one step. The noise is estimated, so z widens as Student's t does."""
    z = highest_of(segments, FALSE_FINDING_RATE)
    return math.sqrt(2) * (z + (z**3 + z) / (4 * freedom))
