"""The paper's experiments as starting points, each with what it claims and what holds."""

from dataclasses import dataclass

from collapsescope.core.n2m.loop import Loop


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
