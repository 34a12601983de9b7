"""The playground in plain words: a loop's regime, and the paper's experiments with their claims."""

from dataclasses import dataclass

import numpy as np

from collapsescope.app.read.tables.growth_log import GrowthLog
from collapsescope.core.collapse import Verdict
from collapsescope.core.n2m.experiments import Valve
from collapsescope.core.n2m.loop import Floats, Loop
from collapsescope.core.n2m.regime import HORIZON, Fate, Regime, classify

from .terms import percent

# A size under this is shown as 0, and sizes that differ by under this share are one level.
NEGLIGIBLE, LEVEL_SPREAD = 0.005, 0.3

HEADLINES = {
    Regime.FIXED: "Fixed: the loop stands still",
    Regime.BOUNDED: "Bounded: the loop stops growing",
    Regime.BURSTING: "Bursting: it fills up, is cut back, and fills up again",
    Regime.SLOWER_THAN_LINEAR: "Slower than linear: it keeps growing, ever more slowly",
    Regime.LINEAR: "Linear: it runs away at a steady pace",
    Regime.FASTER_THAN_LINEAR: "Faster than linear: it runs away, and speeds up",
}

VALVES: dict[Valve, str] = {
    "masking": "Token masking",
    "window": "Window cap",
    "gate": "Budget gate",
}

# The verdicts lend their colours and shapes, from the calmest to the worst.
LOOKS = {
    Regime.FIXED: Verdict.HEALTHY,
    Regime.BOUNDED: Verdict.RECOVERABLE,
    Regime.BURSTING: Verdict.WARNING,
    Regime.SLOWER_THAN_LINEAR: Verdict.WARNING,
    Regime.LINEAR: Verdict.UNTESTED,
    Regime.FASTER_THAN_LINEAR: Verdict.COLLAPSED,
}


def regime_of(size: Floats) -> Regime:
    return Regime(int(classify(size)))


def regime_of_log(log: GrowthLog) -> Regime:
    evenly = np.interp(np.linspace(log.t[0], log.t[-1], len(log.t)), log.t, log.size)
    return regime_of(evenly[:, None])


def amount(value: float) -> str:
    if value < NEGLIGIBLE:
        return "0"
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
    sentences = f"Its memory goes from {start} to about {end} in the {len(size) - 1} steps shown."
    if fate.regime is Regime.BOUNDED and fate.low <= size[0, 0] <= fate.high and _swings(fate):
        sentences = f"Its memory starts at {start}."
    if np.ptp(size) == 0:
        sentences = f"Its memory stays at {start}."
    if fate.regime is Regime.BOUNDED:
        sentences += f" Left running, it {_settling(fate)}."
    if fate.crossed_at is None:
        return f"{sentences} It does not pass the threshold in {HORIZON:,} steps."
    if fate.crossed_at == 0:
        return f"{sentences} It starts past the threshold."
    return (
        f"{sentences} {percent(fate.crossed)} of the runs pass the threshold, at about step "
        f"{fate.crossed_at:,}."
    )


def _swings(fate: Fate) -> bool:
    return fate.high - fate.low > max(LEVEL_SPREAD * fate.high, NEGLIGIBLE)


def _settling(fate: Fate) -> str:
    if _swings(fate):
        return f"never settles, but moves between about {amount(fate.low)} and {amount(fate.high)}"
    if fate.high < NEGLIGIBLE:
        return "fades to nothing"
    return f"levels off near {amount(fate.size)}"


def setting(valve: Valve, held: Loop) -> str:
    if valve == "window":
        return f"hold the context at {amount(held.window)}. The loop runs on."
    if valve == "gate":
        return f"stop the loop once {amount(held.gate)} operations are spent."
    if held.masking >= 1:
        return "spoil every message. That stops the growth, and all use of the loop."
    return f"spoil {percent(held.masking)} of the messages. That only slows the growth."


@dataclass(frozen=True)
class Preset:
    title: str
    loop: Loop
    claim: str
    tab: str = "Map"


PRESETS = {
    "runaway": Preset(
        "Runaway (Theorem 2)",
        Loop(),
        "The paper says that past the threshold a loop grows for ever, and collisions only slow "
        "it. Try starting under the threshold.",
    ),
    "stall": Preset(
        "Stall (Theorem 4)",
        Loop(start=8),
        "The paper says that a loop under the threshold stays there. That holds only if it gains "
        "nothing there, or leaks.",
    ),
    "creep": Preset(
        "Creeping over (against Theorem 4)",
        Loop(start=2, below=0.1),
        "The paper says that this loop stays under the threshold. With any gain there at all, it "
        "creeps over.",
    ),
    "bursts": Preset(
        "Bursts (Lemma 8)",
        Loop(window=200, keep=0.3),
        "The paper says that a cap on the context makes bursts. It takes a cut to below the cap: "
        "under More, keep all of it, and the loop just saturates.",
    ),
    "collisions": Preset(
        "Many collisions (Lemma 9)",
        Loop(epsilon=0.95),
        "The paper says that collisions above ε* stop the growth. They only slow it.",
    ),
    "greedy": Preset(
        "Deterministic decoding (Proposition 1)",
        Loop(deterministic=True, delta=1),
        "The paper says that without randomness the loop halts. It does if messages overwrite the "
        "context (under More), but not if they are appended.",
    ),
    "bit": Preset(
        "The 1-bit loop",
        Loop(source="one bit", update="overwrite", gamma=1, start=0, delta=1, epsilon=0),
        "The paper says that this loop has no fixed point. True: it flips for ever, and "
        "never grows.",
    ),
    "printed": Preset(
        "Appendix C, as printed",
        Loop(source="one bit", update="overwrite", start=0, delta=1, epsilon=0),
        "The paper says that this prototype shows divergence. It never exceeds 1, so it never "
        "reaches the threshold.",
    ),
    "repaired": Preset(
        "Appendix C, repaired",
        Loop(source="one bit", start=0, delta=1, epsilon=0),
        "Appending, in place of overwriting, lets it cross and grow, though slower than the "
        "paper's bound, since its Ω stays under Γ.",
    ),
    "swarm": Preset(
        "The swarm tips over",
        Loop(start=4),
        "Alone, this loop stalls. The paper says that agents who read each other cross sooner: see "
        "the Swarm tab below.",
        "Swarm",
    ),
    "conjecture": Preset(
        "The open conjecture",
        Loop(start=1, below=0.2),
        "The paper guesses that the time to cross grows as log T. The Conjecture tab below "
        "tests it.",
        "Conjecture",
    ),
}
