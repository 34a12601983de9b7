"""A loop's regime in plain words."""

import numpy as np

from collapsescope.app.read.growth_log import GrowthLog
from collapsescope.core.collapse import Verdict
from collapsescope.core.n2m.fate import HORIZON, Fate
from collapsescope.core.n2m.loop import Floats
from collapsescope.core.n2m.regime import Regime, classify

from .numerals import percent

HEADLINES = {
    Regime.FIXED: "Fixed: the loop stands still",
    Regime.BOUNDED: "Bounded: the loop stops growing",
    Regime.BURSTING: "Bursting: it fills up, is cut back, and fills up again",
    Regime.LINEAR: "Linear: it runs away at a steady pace",
    Regime.FASTER_THAN_LINEAR: "Faster than linear: it runs away, and speeds up",
}

# The verdicts lend their colours and shapes, from the calmest to the worst.
LOOKS = dict(
    zip(
        Regime,
        (
            Verdict.HEALTHY,
            Verdict.RECOVERABLE,
            Verdict.WARNING,
            Verdict.UNTESTED,
            Verdict.COLLAPSED,
        ),
        strict=True,
    )
)


def regime_of(size: Floats) -> Regime:
    return Regime(int(classify(size)))


def regime_of_log(log: GrowthLog) -> Regime:
    evenly = np.interp(np.linspace(log.t[0], log.t[-1], len(log.t)), log.t, log.size)
    return regime_of(evenly[:, None])


def amount(value: float) -> str:
    if 1e6 <= value < 1e9:
        return f"{value / 1e6:.3g} million"
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


def headline(fate: Fate) -> str:
    if fate.creeping:
        return "Creeping: it grows, but is still under the threshold"
    return HEADLINES[fate.regime]


def look(fate: Fate) -> Verdict:
    return Verdict.WARNING if fate.creeping else LOOKS[fate.regime]


def summary(size: Floats, fate: Fate) -> str:
    """`size` has the steps that are drawn."""
    start, end = amount(size[0, 0]), amount(float(np.median(size[-1])))
    told = f"Its memory goes from {start} to about {end} in the {len(size) - 1} steps shown."
    if np.ptp(size) == 0:
        told = f"Its memory stays at {start}."
    if fate.regime is Regime.BOUNDED:
        told += f" Left running, it levels off near {amount(round(fate.size, 2))}."
    if fate.crossed_at is None:
        return f"{told} It does not pass the threshold in {HORIZON:,} steps."
    if fate.crossed_at == 0:
        return f"{told} It starts past the threshold."
    return (
        f"{told} {percent(fate.crossed)} of the runs pass the threshold, at about step "
        f"{fate.crossed_at:,}."
    )
