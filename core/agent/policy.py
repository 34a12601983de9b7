"""What a COLLAPSE.md says. The defaults are the specification's; a threshold of 0 is off."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

Check = Literal["context", "drift", "repetition", "coherence"]
CHECKS: tuple[Check, ...] = get_args(Check)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """These fields go beyond the specification.

    context_window: the model's window in tokens; 0 leaves it to the log or the model's name.
    drift_mean_turns: drift is measured on the mean of this many turns.
    follow_requests: work on a new request from the user is not drift.
    repetition_method: repeated n-grams, or the share of turns that bring nothing new.
    coherence_advisory: contradictions are shown, but trigger nothing.
    check_calls: tool calls are held to the constraints that name a file, command or tool. That
        needs no model, and goes on when `coherence_threshold` is 0.
    calls_trigger: such a call is a trigger, even where the model's contradictions are advisory.
    """

    context_threshold: float = 0.85
    context_window: int = 0
    context_action: str = "summarize_and_rotate"

    drift_threshold: float = 0.3
    drift_action: str = "reset_and_checkpoint"
    baseline_turns: int = 10
    drift_interval: int = 5
    drift_mean_turns: int = 1
    follow_requests: bool = False
    embedding_model: str = "sentence-transformers/all-MiniLM-L6-v2"

    repetition_threshold: float = 0.2
    repetition_action: str = "interrupt_and_log"
    repetition_method: Literal["ngrams", "stalled_turns"] = "ngrams"
    ngram_size: int = 5
    repetition_window: int = 5000

    coherence_threshold: float = 0.7
    coherence_action: str = "pause_and_notify"
    coherence_advisory: bool = False
    check_calls: bool = False
    calls_trigger: bool = False

    checkpoint_tokens: int = 40_000
    preserved_turns: int = 5
    summary_tokens: int = 2000
    rotation_tokens: int = 80_000
    overlap_tokens: int = 10_000
    checkpoint_location: str = "./checkpoints/collapse-{timestamp}.json"

    def threshold(self, check: Check) -> float:
        return float(getattr(self, f"{check}_threshold"))

    def action(self, check: Check) -> str:
        return str(getattr(self, f"{check}_action"))


SPEC = Policy()

# Tuned on the labelled runs, where the specification's numbers flag most healthy ones.
CALIBRATED = Policy(
    drift_threshold=0.65,
    drift_interval=1,
    drift_mean_turns=5,
    follow_requests=True,
    repetition_threshold=0.45,
    repetition_method="stalled_turns",
    coherence_threshold=0.0,
    coherence_advisory=True,
    check_calls=True,
    calls_trigger=True,
)

# It flags one in twenty of the healthy labelled runs.
COHERENCE_ON_REQUEST = 0.003


def with_coherence(policy: Policy) -> Policy:
    """The policy with the model's coherence check on; as advice, unless it was on already.

    >>> with_coherence(CALIBRATED).coherence_threshold, with_coherence(SPEC) == SPEC
    (0.003, True)
    """
    if policy.coherence_threshold:
        return policy
    advisory = policy.coherence_advisory or not policy.check_calls
    return replace(policy, coherence_threshold=COHERENCE_ON_REQUEST, coherence_advisory=advisory)


@dataclass(frozen=True)
class NamedPolicy:
    """`text` is the file that it came from, as its author wrote it."""

    name: str
    policy: Policy
    notes: tuple[str, ...] = ()
    text: str = ""


BUILT_IN = {"calibrated": NamedPolicy("calibrated", CALIBRATED), "spec": NamedPolicy("spec", SPEC)}
