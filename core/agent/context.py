"""How full the context is, turn by turn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .transcript import Transcript, Turn

CHARACTERS_PER_TOKEN = 4

# A context that shrinks to under this share of the turn before has been compacted.
COMPACTION_DROP = 0.6


@dataclass(frozen=True, eq=False)
class ContextUse:
    """`tokens` is each turn's prompt; NaN where a log with usage skips one."""

    tokens: NDArray[np.float64]
    estimated: bool
    compactions: tuple[int, ...]


def estimate_tokens(*texts: str) -> int:
    return sum(map(len, texts)) // CHARACTERS_PER_TOKEN


def turn_tokens(turn: Turn) -> int:
    return estimate_tokens(turn.request, turn.output, turn.results)


def context_use(transcript: Transcript) -> ContextUse:
    turns = transcript.turns
    marked = {at for at, turn in enumerate(turns) if turn.compacted}
    if any(turn.context_tokens for turn in turns):
        tokens = np.array([turn.context_tokens or np.nan for turn in turns])
        known = np.flatnonzero(~np.isnan(tokens))
        before = tokens[known[:-1]]
        dropped = known[1:][(tokens[known[1:]] < COMPACTION_DROP * before) & (before > 10_000)]
        found = {at for at in dropped.tolist() if not marked & {at - 1, at + 1}}
        return ContextUse(tokens, False, tuple(sorted(marked | found)))

    tokens, held = np.zeros(len(turns)), 0
    for at, turn in enumerate(turns):
        held = 0 if turn.compacted else held
        tokens[at] = estimate_tokens(transcript.system, turn.request) + held
        held += turn_tokens(turn)
    return ContextUse(tokens, True, tuple(sorted(marked)))
