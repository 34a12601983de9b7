"""What a finding rests on, and what a loop cost."""

from dataclasses import dataclass, field

import numpy as np

from .policy import Policy
from .repetition import STALL_WINDOW
from .triggers import Finding, Readings

# Our choice: repeated n-grams are traced to one of this many earlier turns.
NGRAM_SOURCE_TURNS = 60


@dataclass(frozen=True)
class Stuck:
    """The turns spent in loops, and the tokens of their prompts, which may be `estimated`."""

    turns: tuple[int, ...] = ()
    tokens: int = 0
    estimated: bool = False


@dataclass(frozen=True)
class Grounds:
    """`turns` are all that an event's evidence names, in order.

    For a loop, `repeats` gives the earlier turn that each stale one repeats (itself, if it repeats
    itself), and `identical` says that each made the very same calls, or without calls said the
    very same. Otherwise they are only alike.
    """

    turns: tuple[int, ...]
    repeats: dict[int, int] = field(default_factory=dict)
    identical: bool = False


def stuck(readings: Readings, repetition: Finding, policy: Policy) -> Stuck:
    """The stale turns that made repetition fire; for n-grams, the turns at which it fires.

    >>> from .policy import CALIBRATED
    >>> from .transcript import Transcript, Turn
    >>> from .triggers import judge
    >>> run = Readings(Transcript((Turn("Let me try that again.", context_tokens=10),) * 7))
    >>> stuck(run, judge(run, CALIBRATED, None)["repetition"], CALIBRATED)
    Stuck(turns=(1, 2, 3, 4, 5, 6), tokens=60, estimated=False)
    """
    fires = repetition.fires
    if policy.repetition_method == "ngrams":
        turns = np.flatnonzero(fires).tolist()
    else:
        turns = sorted(at for at in readings.stalls.echoes if fires[at : at + STALL_WINDOW].any())
    use = readings.context
    return Stuck(tuple(turns), int(np.nansum(use.tokens[turns])), use.estimated)


def grounds(readings: Readings, turn: int, finding: Finding, policy: Policy) -> Grounds:
    """For the event of `finding` at `turn`. Drift names the most typical baseline turn too.

    >>> from .policy import SPEC
    >>> from .transcript import Transcript, Turn
    >>> from .triggers import judge
    >>> run = Readings(Transcript((Turn("Let me try that once more."),) * 2))
    >>> grounds(run, 1, judge(run, SPEC, None)["repetition"], SPEC)
    Grounds(turns=(0, 1), repeats={1: 0}, identical=True)
    """
    turns = readings.transcript.turns
    if finding.check == "drift":
        assert readings.vectors is not None
        baseline = readings.vectors[: policy.baseline_turns]
        return Grounds((int(np.argmax(baseline @ baseline.sum(axis=0))), turn))
    if finding.check != "repetition":
        return Grounds((turn,))
    if policy.repetition_method == "ngrams":
        words = set(turns[turn].output.split())
        earlier = max(
            range(max(turn - NGRAM_SOURCE_TURNS, 0), turn),
            key=lambda at: len(words & set(turns[at].output.split())),
            default=turn,
        )
        repeats = {turn: earlier}
    else:
        echoes = readings.stalls.echoes
        recent = range(finding.spans[turn].start, turn + 1)
        repeats = {at: echoes[at] for at in recent if at in echoes}

    def act(at: int) -> object:
        # A call with no name only holds the answer to a request made in prose.
        calls = [(call.name, call.arguments) for call in turns[at].calls if call.name]
        return calls or turns[at].text

    identical = all(act(at) == act(earlier) for at, earlier in repeats.items())
    return Grounds(tuple(sorted({*repeats, *repeats.values()})), repeats, identical)
