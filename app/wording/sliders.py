"""The sliders that have an effect on a run: their ranges, and what each says about itself."""

import math
from dataclasses import dataclass

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.settings import OPTIONS
from collapsescope.app.wording.terms import percent, round_step, states_worth
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS, fall_of
from collapsescope.core.series import Floats

# A value is off the scale when it lies this many times the usual range outside that range.
REACH = 3


@dataclass(frozen=True)
class Slider:
    """`name` is the field of Thresholds."""

    name: str
    label: str
    help: str
    value: float
    default: float
    low: float
    high: float
    step: float

    @property
    def positions(self) -> list[float]:
        count = round((self.high - self.low) / self.step) + 1
        return [round(self.low + at * self.step, 6) for at in range(count)]


def within_reach(values: Floats, low: float, high: float) -> tuple[float, float]:
    """From `low` to `high`, widened to every value that would not flatten what lies between."""
    reach = REACH * (high - low) or math.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    return float(near.min(initial=low)), float(near.max(initial=high))


def entropy_range(result: JudgedRun) -> tuple[float, float]:
    """The entropies worth showing: an explosion or a glitch may lie outside."""
    measurement = result.measurement
    trajectory, reference = measurement.trajectory, measurement.baseline.entropy
    if trajectory.continuous:
        usual = float(np.quantile(measurement.signal.entropy, 0.05))
        low = min(usual, reference - fall_of(DEFAULT_MAX_LOSS))
        return within_reach(trajectory.entropy, low, reference)
    if trajectory.counts is not None:
        return 0, max(float(np.nanmax(trajectory.entropy)), reference, 0.1)
    return 0, max(within_reach(trajectory.entropy, 0, reference)[1], 0.001)


def has_h_min(result: JudgedRun) -> bool:
    """A continuous entropy has `max_loss` in its place, unless H_min was given."""
    given = result.judgement.thresholds.h_min is not None
    return given or not result.measurement.trajectory.continuous


def has_trials(result: JudgedRun) -> bool:
    return not np.isnan(result.judgement.recovery_rates).all()


def sliders(result: JudgedRun) -> list[Slider]:
    if not result.has_entropy:
        return []
    judgement, signal, usual = result.judgement, result.measurement.signal, Thresholds()
    found = [_h_min(result)] if has_h_min(result) else []
    if judgement.d_max is not None and signal.d_max is not None:
        found.append(_share("d_max", judgement.d_max, signal.d_max, low=0))
    if has_trials(result):
        epsilon = judgement.thresholds.epsilon
        # Only an ε near the trials' own rate can change the verdict.
        high = 0.99 if max(epsilon, np.nanmax(judgement.recovery_rates)) >= 0.5 else 0.5
        found.append(_share("epsilon", epsilon, usual.epsilon, high=high))
    losses = [("max_loss", judgement.limits.max_loss, DEFAULT_MAX_LOSS)]
    if signal.d_max is None:
        losses.insert(0, ("warn_loss", result.movable.warn_loss, usual.warn_loss))
    return found + [
        _loss(result, name, value, default)
        for name, value, default in losses
        if _can_lose(result, min(value, default))
    ]


def _can_lose(result: JudgedRun, share: float) -> bool:
    """One effective state is always left, unless the entropy can be negative."""
    measurement = result.measurement
    return measurement.trajectory.continuous or fall_of(share) <= measurement.baseline.entropy


def _h_min(result: JudgedRun) -> Slider:
    h_min, reference = result.judgement.h_min, result.measurement.baseline.entropy
    top = max(entropy_range(result)[1], h_min, 0.001)
    step = round(round_step(top, 100, 110), 6)
    worth = f"{states_worth(h_min)} effective states"
    if result.in_nats and reference > 0:
        worth = f"{percent(h_min / reference)} of the reference"
    default, high = result.measurement.signal.h_min, round(math.ceil(top / step) * step, 6)
    title = OPTIONS["h_min"].about.title
    return Slider("h_min", title, f"In nats: {worth}.", h_min, default, 0, high, step)


def _share(
    name: str, value: float, default: float, told: str = "", low: float = 0.01, high: float = 1
) -> Slider:
    about = OPTIONS[name].about
    return Slider(name, about.title, told or about.help, value, default, low, high, 0.01)


def _loss(result: JudgedRun, name: str, value: float, default: float) -> Slider:
    reference = result.measurement.baseline.entropy
    level = reference - fall_of(value)
    told = f"{percent(value)} of the effective states: H at {level:.2f}."
    if value == 1:
        told = "Off at 1. A share of the effective states."
    elif not _can_lose(result, value):
        told = f"Off above {percent(-math.expm1(-reference))}, the most that this run can lose."
    return _share(name, value, default, told)
