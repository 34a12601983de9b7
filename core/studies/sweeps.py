"""The verdict under other thresholds, and how often they would raise a false alarm."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from collapsescope.core.collapse import observables
from collapsescope.core.collapse.judgement import Verdict, judge
from collapsescope.core.collapse.limits import Thresholds, limits_in_force, limits_passed
from collapsescope.core.collapse.measurement import Measurement, measure
from collapsescope.core.collapse.trajectory import Trajectory
from collapsescope.core.series import Floats, Ints

# These place an edge to a thousandth of the gap between two values tried.
BISECTIONS = 10


@dataclass(frozen=True)
class Margin:
    """Where the verdict first changes on each side of a threshold, and to what; None if never."""

    name: str
    below: tuple[float, Verdict] | None
    above: tuple[float, Verdict] | None


def margin(
    measurement: Measurement, limits: Thresholds, name: str, value: float, tried: Sequence[float]
) -> Margin:
    """Move the threshold `name` outwards from its `value` through `tried`, then bisect.

    A run that ends at H = 2.5 is contracted from H_min = 2.5 up:

    >>> measured = measure(Trajectory.from_metrics([3, 2.5]))
    >>> margin(measured, Thresholds(), "h_min", 1.5, [0, 1, 2, 3])
    Margin(name='h_min', below=None, above=(2.5, <Verdict.UNTESTED: 3>))
    """

    def verdict(at: Any) -> Verdict:
        return judge(measurement, replace(limits, **{name: at})).verdict

    def differs(at: float) -> bool:
        return verdict(at) is not present

    def first_change(outwards: list[float]) -> tuple[float, Verdict] | None:
        if measurement.run.branch_steps or measurement.run.logged_recovery is not None:
            at = next((at for at, other in enumerate(outwards) if differs(other)), len(outwards))
        else:
            # Without trials, a laxer limit never gives a worse verdict, so none comes back.
            at = bisect_left(outwards, True, key=differs)
        if at == len(outwards):
            return None
        same, other = [value, *outwards][at : at + 2]
        for _ in range(BISECTIONS):
            middle = (same + other) / 2
            same, other = (same, middle) if differs(middle) else (middle, other)
        return other, verdict(other)

    present = verdict(value)
    below = first_change(sorted((other for other in tried if other < value), reverse=True))
    return Margin(name, below, first_change(sorted(other for other in tried if other > value)))


@dataclass(frozen=True, eq=False)
class VerdictMap:
    """A row per D_max and a column per H_min. `since` is the step from which the verdict holds."""

    h_min: Floats
    d_max: Floats
    verdicts: Ints
    since: Ints


def verdict_map(
    measurement: Measurement, limits: Thresholds, h_min: Sequence[float], d_max: Sequence[float]
) -> VerdictMap:
    """Judge the run at every pair of limits, the other thresholds staying as they are.

    Ending at H = 2.5 and D = 0.4, it warns (1) past one limit, and is untested (3) past both:

    >>> measured = measure(Trajectory.from_metrics([3, 2.5], [0.2, 0.4]))
    >>> verdict_map(measured, Thresholds(), [2, 2.6], [0.3, 0.5]).verdicts.tolist()
    [[1, 3], [0, 1]]
    """

    def split(h: float, d: float) -> bytes:
        in_force = limits_in_force(measurement, replace(limits, h_min=h, d_max=d))
        return b"".join(map(bytes, map(np.packbits, limits_passed(measurement, in_force).values())))

    # Limits that split the steps alike give one verdict, unless trials must beat H_min.
    columns = [h if measurement.arms else split(h, d_max[0]) for h in h_min]
    known: dict[tuple[float | bytes, bytes], tuple[int, int]] = {}
    cells = np.empty((len(d_max), len(h_min), 2), dtype=np.int64)
    rows = [split(h_min[0], d) for d in d_max]
    # A column at a time, so that the trials are judged once for each H_min.
    for line, h, column in zip(cells.swapaxes(0, 1), h_min, columns, strict=True):
        for cell, d, row in zip(line, d_max, rows, strict=True):
            if (column, row) not in known:
                judgement = judge(measurement, replace(limits, h_min=h, d_max=d))
                known[column, row] = judgement.verdict, judgement.since
            cell[:] = known[column, row]
    return VerdictMap(np.array(h_min), np.array(d_max), cells[..., 0], cells[..., 1])


MAX_RUNS, MIN_RUNS = 300, 20
MAX_CELLS_DRAWN = 10_000_000
CONTINUOUS_LEVEL = -100.0


@dataclass(frozen=True)
class FalseAlarms:
    """Of `runs` steady runs, how many were ever other than healthy, and ever contracted."""

    runs: int
    warned: int
    contracted: int


def false_alarms(
    healthy: Measurement, target: Measurement, thresholds: Thresholds, *, seed: int
) -> FalseAlarms | None:
    """Simulate `healthy`'s baseline at `target`'s length, sample sizes and smoothing.

    Scatter beyond sampling is added as independent noise; slow swings are not simulated. None
    where the run is too large to simulate.

    A steady entropy of 3 is always under a limit of 4:

    >>> steady = measure(Trajectory.from_metrics([3, 3]))
    >>> false_alarms(steady, steady, Thresholds(h_min=4), seed=0)
    FalseAlarms(runs=300, warned=300, contracted=300)
    """
    rng, base, steps = np.random.default_rng(seed), healthy.baseline, len(target.judged)
    samples = target.trajectory.samples
    shares = None if base.sampling is None or samples is None else base.sampling.counts
    width = max(0 if shares is None else int(np.count_nonzero(shares)), 20)
    runs = min(MAX_CELLS_DRAWN // (steps * width), MAX_RUNS)
    if runs < MIN_RUNS:
        return None

    gain, scatter = 1.0, healthy.scatter
    if shares is not None and base.sampling is not None:
        shares = shares[shares > 0] / shares.sum()
        # Drawing from a sample loses its rare states a second time; put that loss back.
        redrawn = observables.entropy(rng.multinomial(int(base.sampling.samples), shares, 100))
        gain = base.entropy / (float(redrawn.mean()) or 1)

    # Only the changes of a continuous entropy matter, so it is simulated well below 0.
    continuous = healthy.trajectory.continuous
    level, floor = (CONTINUOUS_LEVEL, -np.inf) if continuous else (base.entropy, 0)

    def steady() -> Trajectory:
        if shares is not None and samples is not None:
            run = Trajectory.from_counts(
                rng.multinomial(samples[target.judged].astype(int), shares)
            )
        else:
            share = None if base.dominance is None else np.full(steps, base.dominance)
            run = Trajectory.from_metrics(np.full(steps, level), share)
        # One swing lowers entropy and raises dominance together.
        swing = rng.normal(size=steps)
        entropy = np.maximum(gain * run.entropy - scatter.entropy * swing, floor)
        if run.dominance is None:
            return replace(run, entropy=entropy)
        return replace(
            run, entropy=entropy, dominance=np.clip(run.dominance + scatter.dominance * swing, 0, 1)
        )

    length = min(len(target.baseline.steps), steps - 1) or 1
    alike = partial(measure, baseline=length, smoothing=target.signal.smoothing)
    judgements = [judge(alike(steady()), thresholds) for _ in range(runs)]
    warned = sum(run.warned_at is not None for run in judgements)
    return FalseAlarms(runs, warned, sum(run.contracted_at is not None for run in judgements))
