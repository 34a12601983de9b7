"""The choices that a verdict depends on, and the steps at which each limit is passed."""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from collapsescope.core.series import (
    SHORT_RUN,
    Bools,
    Floats,
    confirming_steps,
    latest,
    sustained_steps,
    tail_under,
)
from collapsescope.core.setting import setting

from .measurement import Measurement
from .trajectory import MOST_NATS

Rule = Literal["restoration", "displacement"]
RULES: tuple[Rule, ...] = get_args(Rule)

# Nine tenths of the effective states (docs/method.md, Limits).
DEFAULT_MAX_LOSS = 0.9


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """None leaves a value to the data. The defaults of ε, δ and W are the paper's.

    h_min: lowest acceptable entropy, in nats. By default, half the baseline's.
    d_max: highest acceptable share of one state. By default, from the baseline's.
    epsilon: a recovery rate at or below this counts as failure.
    delta: the smallest change of entropy that counts, in nats.
    window: steps that a trial has to recover, and that a run needs to leave a collapse.
    rule: whether a trial must restore entropy, or only move it (the paper's equation 8).
    critical_stress: T_c. By default it is estimated from trials, where they allow it.
    interventions: the admissible ones. By default, all that were tried.
    warn_loss: losing this share of the reference's effective states is a warning.
    max_loss: losing this share is a contraction, whatever the dominance. 1 turns it off. By
        default it is 0.9, and off where h_min or d_max is given.
    """

    h_min: float | None = setting(
        None, "Lowest acceptable diversity (H_min)", "An entropy, in nats.", "X"
    )
    d_max: float | None = setting(
        None, "Highest share for one state (D_max)", "0.50 is half of all outputs.", "X"
    )
    epsilon: float = setting(
        0.2, "Recovery rate that is failure (ε)", "A fix must work more often than this.", "X"
    )
    delta: float = setting(
        0.05,
        "Smallest change that counts (δ, nats)",
        "A trial must raise entropy by more than this.",
        "X",
    )
    window: int = setting(
        10,
        "Steps allowed for recovery (W)",
        "The steps that a trial has to recover, and that a run needs to leave a collapse.",
        "N",
    )
    rule: Rule = setting(
        "restoration",
        "What counts as recovery",
        "Displacement is the paper's rule; sampling noise alone usually satisfies it.",
    )
    critical_stress: float | None = setting(
        None,
        "Critical stress (T_c, nats)",
        "Stress this high, while diversity falls, raises a warning.",
        "X",
    )
    interventions: tuple[str, ...] | None = setting(
        None, "Admissible interventions", "A fix that could really be used; '' is none.", "NAME"
    )
    warn_loss: float = setting(
        0.5, "Loss of variety that warns", "A share of the effective states; 0.50 is half.", "X"
    )
    max_loss: float | None = setting(
        None,
        "Loss of variety that is too much",
        "A share of the effective states; 1 is off. 0.90 unless H_min or D_max is set.",
        "X",
    )

    def __post_init__(self) -> None:
        h_min, d_max, critical = self.h_min, self.d_max, self.critical_stress
        loss = self.max_loss
        checks = [
            ("h_min", h_min is None or 0 <= h_min < math.inf, "0 or more"),
            ("d_max", d_max is None or 0 <= d_max <= 1, "from 0 to 1 (0.5 means 50%)"),
            ("epsilon", 0 < self.epsilon < 1, "between 0 and 1 (0.2 means 20%)"),
            ("delta", 0 <= self.delta < math.inf, "0 or more"),
            ("window", self.window >= 1 and self.window % 1 == 0, "a whole number, 1 or more"),
            ("rule", self.rule in RULES, " or ".join(RULES)),
            ("critical_stress", critical is None or 0 < critical < math.inf, "above 0"),
            ("warn_loss", 0 < self.warn_loss <= 1, "above 0 and at most 1 (0.5 means 50%)"),
            ("max_loss", loss is None or 0 < loss <= 1, "above 0 and at most 1 (0.9 means 90%)"),
        ]
        for name, valid, allowed in checks:
            if not valid:
                raise ValueError(f"{name} must be {allowed}, not {getattr(self, name)!r}")
        object.__setattr__(self, "window", int(self.window))
        named = self.interventions
        if named is not None:
            names = [named] if isinstance(named, str) else named
            object.__setattr__(self, "interventions", tuple(filter(None, names)))


# A series that is out of a condition, but never by more than its noise, takes this many times as
# long to leave it. Without the wait, a run that hovers at a limit (mapa-crawler) keeps changing.
PATIENCE = 3


@dataclass(frozen=True, eq=False)
class Persistence:
    """No single step decides: the steps in a row that it takes to `enter` and `leave` a condition.

    `lag` is how far smoothing may have moved either. At a `tested` step, trials vouch for it.
    """

    enter: int = 1
    leave: int = 1
    lag: int = 0
    tested: Bools | None = None

    @classmethod
    def of(cls, measurement: Measurement) -> "Persistence":
        """Counted steps carry their own evidence, so they enter at once."""
        steps, run = measurement.judged, measurement.run
        if len(steps) < SHORT_RUN:
            return cls()
        return cls(
            enter=confirming_steps(len(steps)) if run.trajectory.samples is None else 1,
            leave=sustained_steps(len(steps) // 2),
            lag=measurement.signal.smoothing - 1,
            tested=np.isin(steps, list(run.branch_steps)) if run.branch_steps else None,
        )

    def held(self, met: Bools, excess: Floats, raw: Floats, margin: Floats | float) -> Bools:
        """Where the condition is in force. Once it is, it is dated from its first raw value.

        `excess` is how far the smoothed series is past the limit, and `raw` the same unsmoothed.

        >>> past = np.array([-1, 1, -1, 1, 1, 1, -1, 1, -1, -1])
        >>> Persistence(enter=3, leave=2).held(past > 0, past, past, 0.5).astype(int).tolist()
        [0, 0, 0, 1, 1, 1, 1, 1, 0, 0]
        """
        if (self.enter, self.leave) == (1, 1) or not met.any():
            return met
        first_met = int(met.argmax())
        if not self.lag and len(met) - first_met >= self.enter and met[first_met:].all():
            # The usual case, passed once and for good, in which there is nothing to work out.
            return met
        step = np.arange(len(met))
        last_met, last_unmet = latest(met), latest(~met)
        entered = step - last_unmet >= self.enter
        if self.tested is not None:
            entered |= met & self.tested
        left = step - latest(met | (excess > -margin)) >= self.leave
        left |= step - last_met >= PATIENCE * self.leave
        state = latest(entered) > latest(left)
        dated, earliest = state.copy(), 0
        for change in np.flatnonzero(state != np.concatenate([[False], state[:-1]])).tolist():
            start = int((last_unmet if state[change] else last_met)[change]) + 1
            # Smoothing is late by up to its lag, so the raw values say where the change began.
            reach = max(start - self.lag, earliest)
            disagree = (raw[reach:start] >= 0) != state[change]
            start = min(reach + tail_under(disagree.astype(float), 0.5), start)
            dated[start:change], earliest = state[change], start + 1
        return dated


Sign = Literal[
    "broken",
    "exploded",
    "low entropy",
    "high dominance",
    "most variety lost",
    "contracted within prompts",
    "contracted in form",
    "under warning level",
    "narrower within prompts",
    "narrower in form",
    "repeating",
    "stress",
    "one step",
]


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
    >>> [limits_in_force(measured, Thresholds(h_min=h_min)).max_loss for h_min in (None, 2)]
    [0.9, 1.0]
    """
    signal, reference = measurement.signal, measurement.baseline.entropy
    max_loss = thresholds.max_loss
    if max_loss is None:
        summed = reference > MOST_NATS and not measurement.trajectory.continuous
        relative = thresholds.h_min is None and thresholds.d_max is None and not summed
        max_loss = DEFAULT_MAX_LOSS if relative else 1.0
    h_min = thresholds.h_min
    if h_min is None or not measurement.has_entropy:
        h_min = signal.h_min
    if measurement.trajectory.continuous and thresholds.h_min is None:
        # Half of such an entropy means nothing, so the relative limit takes its place.
        h_min = reference - fall_of(min(max_loss, 1 - 1e-15))
    d_max = signal.d_max if thresholds.d_max is None or signal.d_max is None else thresholds.d_max
    levels = (reference - fall_of(share) for share in (max_loss, thresholds.warn_loss))
    return Limits(h_min, d_max, max_loss, *levels)


def limits_passed(measurement: Measurement, limits: Limits) -> dict[Sign, Bools]:
    """The judged steps at which each limit is passed; "one step" where that has not lasted yet,
    or may be no more than a young log's weekend.

    At the default or a laxer limit, a step with a small sample must differ from the baseline by
    more than its own noise, and a step before the run's peak is held to the opening's default.
    A stricter limit applies as set.

    >>> measured = measure(Trajectory.from_metrics([3, 2, 1]))
    >>> limits_passed(measured, limits_in_force(measured, Thresholds(h_min=2)))["low entropy"]
    array([False,  True,  True])
    """
    signal, steps = measurement.signal, measurement.judged
    trajectory, persistence = measurement.deseasonalised, Persistence.of(measurement)
    smoothing_lag = signal.entropy - trajectory.entropy[steps]
    unconfirmed = np.zeros(len(steps), dtype=bool)

    def passed(excess: Floats, raw: Floats, unsure: Bools | None, noise: Floats | float) -> Bools:
        met = excess >= 0 if unsure is None else _ignoring_unsure(excess >= 0, unsure)
        if not met.any():
            return met
        weekend = _on_weekends_alone(met, measurement)
        unconfirmed[weekend] = True
        state = persistence.held(met & ~weekend, excess, raw, noise)
        if met[-1] and not state[-1]:
            unconfirmed[latest(~met)[-1] + 1 :] = True
        return state

    lax = limits.h_min <= signal.h_min
    h_min = np.minimum(limits.h_min, signal.h_min_by_step) if lax else limits.h_min
    excess, unsure = h_min - signal.entropy, signal.entropy_unsure if lax else None
    signs: dict[Sign, Bools] = {
        "low entropy": passed(excess, excess + smoothing_lag, unsure, signal.error)
    }
    if signal.dominance is not None and signal.d_max is not None and limits.d_max is not None:
        assert trajectory.dominance is not None and signal.d_max_by_step is not None
        lax = limits.d_max >= signal.d_max
        d_max = np.maximum(limits.d_max, signal.d_max_by_step) if lax else limits.d_max
        signs["high dominance"] = passed(
            signal.dominance - d_max,
            trajectory.dominance[steps] - d_max,
            signal.dominance_unsure if lax else None,
            measurement.scatter.dominance,
        )

    relative: dict[Sign, tuple[float, Floats | float]] = {
        "most variety lost": (limits.loss_level, 0.0),
        "under warning level": (limits.warning_level, signal.doubt),
    }
    for sign, (level, doubt) in relative.items():
        excess = signal.fall - doubt - (measurement.baseline.entropy - level) - 1e-12
        clear = np.where(signal.beyond_noise, excess, np.minimum(excess, -1e-12))
        signs[sign] = passed(clear, excess + smoothing_lag, None, signal.error)

    excess = signal.entropy - measurement.ceiling
    if excess.max() > 0:
        # "Exploded and stayed so" takes as long as leaving does.
        slow = replace(persistence, enter=persistence.leave, tested=None)
        exploded = slow.held(excess > 0, excess, excess - smoothing_lag, signal.error)
        signs["exploded"] = exploded & ~signs["low entropy"]

    return signs | {"one step": unconfirmed}


def is_contracted(signs: dict[Sign, Bools]) -> Bools:
    """Past both H_min and D_max (without D, past H_min), or past either limit that decides alone.

    >>> is_contracted({"low entropy": np.array([True]), "high dominance": np.array([False])})
    array([False])
    """
    both = signs["low entropy"] & signs.get("high dominance", True)
    alone = signs.get("most variety lost", False) | signs.get("contracted within prompts", False)
    return both | alone | signs.get("contracted in form", False)


def _ignoring_unsure(met: Bools, unsure: Bools) -> Bools:
    """A step too small to tell keeps the state of the one before."""
    if not unsure.any():
        return met
    telling = latest(~(met & unsure))
    return met[telling] & (telling >= 0)


def _on_weekends_alone(met: Bools, measurement: Measurement) -> Bools:
    """The stretches past a limit that lie within two days of a possible weekend, without trials."""
    waiting = np.zeros(len(met), dtype=bool)
    if measurement.weekend is None:
        return waiting
    for start, end in np.flatnonzero(np.diff(met, prepend=False, append=False)).reshape(-1, 2):
        days = measurement.weekend[start:end]
        tested = measurement.run.branch_steps.intersection(measurement.judged[start:end].tolist())
        waiting[start:end] = days.min() > 0 and np.ptp(days) < 2 and not tested
    return waiting
