"""The limits in force, and the steps at which each is passed."""

import math
import operator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..data.arrays import Bools, Floats
from ..data.trajectory import MOST_NATS
from ..measuring.measurement import Measurement
from .persistence import Persistence
from .standing import latest
from .thresholds import DEFAULT_MAX_LOSS, Thresholds

Sign = Literal[
    "broken",
    "exploded",
    "low entropy",
    "high dominance",
    "most variety lost",
    "contracted within prompts",
    "under warning level",
    "narrower within prompts",
    "repeating",
    "stress",
    "one step",
]

# To leave a condition, a series must clear its limit by its noise, and by this share of the way
# back to the reference. Our choice.
MARGIN_SHARE = 0.05


@dataclass(frozen=True)
class Limits:
    """With every default filled in. The two levels are the relative limits as entropies, in nats.

    `max_loss` is 1, and `loss_level` minus infinity, where that limit is off.
    """

    h_min: float
    d_max: float | None
    max_loss: float
    loss_level: float
    warning_level: float

    @property
    def contraction_level(self) -> float:
        """The highest entropy at which a step can be contracted."""
        return max(self.h_min, self.loss_level)


def fall_of(share: float) -> float:
    """The fall of H, in nats, that loses this share of the effective states: -ln(1 - share).

    >>> round(fall_of(0.9), 4)  # ln 10
    2.3026
    """
    return -math.log1p(-share) if share < 1 else math.inf


def limits_in_force(measurement: Measurement, thresholds: Thresholds) -> Limits:
    """A stored H_min or D_max keeps its meaning, so either turns the default `max_loss` off.

    So does an entropy that is a sum over many choices, of which 2.3 nats are next to nothing.

    >>> measured = measure(Trajectory.from_metrics([4, 3]))
    >>> [limits_in_force(measured, Thresholds(h_min=each)).max_loss for each in (None, 2)]
    [0.9, 1.0]
    """
    signal, reference = measurement.signal, measurement.baseline.entropy
    max_loss = thresholds.max_loss
    if max_loss is None:
        summed = reference > MOST_NATS and not measurement.trajectory.continuous
        relative = thresholds.h_min is None and thresholds.d_max is None and not summed
        max_loss = DEFAULT_MAX_LOSS if relative else 1.0
    if measurement.method == 1:
        max_loss = 1.0
    h_min = signal.h_min if thresholds.h_min is None else thresholds.h_min
    if measurement.trajectory.continuous and thresholds.h_min is None:
        # Half of such an entropy means nothing, so the relative limit takes its place.
        h_min = reference - fall_of(min(max_loss, 1 - 1e-15))
    d_max = signal.d_max if thresholds.d_max is None or signal.d_max is None else thresholds.d_max
    levels = (reference - fall_of(share) for share in (max_loss, thresholds.warn_loss))
    return Limits(h_min, d_max, max_loss, *levels)


def limits_passed(measurement: Measurement, limits: Limits) -> dict[Sign, Bools]:
    """The judged steps at which each limit is passed; "one step" where that has not lasted yet.

    At the default or a laxer limit, a step with a small sample must differ from the baseline by
    more than its own noise, and a step before the run's peak is held to the opening's default.
    A stricter limit applies as set.

    >>> measured = measure(Trajectory.from_metrics([3, 2, 1]))
    >>> limits_passed(measured, limits_in_force(measured, Thresholds(h_min=2)))["low entropy"]
    array([False,  True,  True])
    """
    signal, base, steps = measurement.signal, measurement.baseline, measurement.judged
    trajectory, rule = measurement.deseasonalised, Persistence.of(measurement)
    # Method 1 guards a limit only where it equals the default exactly.
    as_lax = operator.eq if measurement.method == 1 else operator.le
    lately = np.zeros(len(steps), dtype=bool)
    lag = signal.entropy - trajectory.entropy[steps]

    def passed(excess: Floats, raw: Floats, unsure: Bools | None, margin: Floats) -> Bools:
        met = excess >= 0 if unsure is None else _guarded(excess >= 0, unsure)
        state = rule.held(met, excess, raw, margin)
        if met[-1] and not state[-1]:
            lately[latest(~met)[-1] + 1 :] = True
        return state

    def margin_for(level: float) -> Floats:
        return np.maximum(signal.error, MARGIN_SHARE * max(base.entropy - level, 0))

    guard = as_lax(limits.h_min, signal.h_min)
    h_min = np.minimum(limits.h_min, signal.h_min_by_step) if guard else limits.h_min
    excess, margin = h_min - signal.entropy, margin_for(signal.h_min)
    unsure = signal.entropy_unsure if guard else None
    signs: dict[Sign, Bools] = {"low entropy": passed(excess, excess + lag, unsure, margin)}
    if signal.dominance is not None and signal.d_max is not None and limits.d_max is not None:
        assert trajectory.dominance is not None and signal.d_max_by_step is not None
        guard = as_lax(signal.d_max, limits.d_max)
        d_max = np.maximum(limits.d_max, signal.d_max_by_step) if guard else limits.d_max
        room = MARGIN_SHARE * (signal.d_max - (base.dominance or 0))
        signs["high dominance"] = passed(
            signal.dominance - d_max,
            trajectory.dominance[steps] - d_max,
            signal.dominance_unsure if guard else None,
            np.full(len(steps), max(room, measurement.scatter.dominance)),
        )
    if measurement.method == 1:
        return signs | {"under warning level": signal.under_warning_level}

    relative: dict[Sign, tuple[float, Floats | float]] = {
        "most variety lost": (limits.loss_level, 0.0),
        "under warning level": (limits.warning_level, signal.doubt),
    }
    for sign, (level, doubt) in relative.items():
        excess = signal.fall - doubt - (base.entropy - level) - 1e-12
        clear = np.where(signal.beyond_noise, excess, np.minimum(excess, -1e-12))
        signs[sign] = passed(clear, excess + lag, None, margin)
    if (excess := signal.entropy - measurement.ceiling).max() > 0:
        # "Exploded and stayed so" takes as long as leaving does.
        slow = replace(rule, enter=rule.leave, tested=None)
        signs["exploded"] = (
            slow.held(excess > 0, excess, excess - lag, margin) & ~signs["low entropy"]
        )
    return signs | {"one step": lately}


def _guarded(met: Bools, unsure: Bools) -> Bools:
    """A step too small to tell keeps the state of the one before."""
    if not unsure.any():
        return met
    telling = latest(~(met & unsure))
    return met[telling] & (telling >= 0)
