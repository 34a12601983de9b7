"""Prevention and recovery: compacting a context, and replaying a policy over a finished run."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .coherence import constraints
from .policy import Policy
from .transcript import CHARACTERS_PER_TOKEN, ContextUse, Transcript, Turn, turn_tokens

Response = Literal["rotate", "interrupt", "pause"]

MAX_SENTENCES_RANKED = 4_000
LABEL_CHARACTERS = 20  # for "Turn 12, user: " before each sentence of a summary


def response(action: str) -> Response:
    """What an action (TRIGGERS) comes to. One that is not understood pauses, which is the safest.

    >>> [response(action) for action in ("summarize_and_rotate", "interrupt_and_log", "dance")]
    ['rotate', 'interrupt', 'pause']
    """
    words = set(re.findall(r"[a-z]+", action.lower()))
    if words & {"pause", "halt", "await"}:
        return "pause"
    if words & {"interrupt", "abort", "stop", "log"}:
        return "interrupt"
    if words & {"rotate", "summarize", "summarise", "reset", "compress"}:
        return "rotate"
    return "pause"


@dataclass(frozen=True)
class Compacted:
    """The system prompt, task, constraints and last turns verbatim, and a summary of the rest."""

    system: str
    task: str
    constraints: tuple[str, ...]
    summary: tuple[str, ...]
    turns: tuple[Turn, ...]


def compact(transcript: Transcript, policy: Policy, upto: int | None = None) -> Compacted:
    """The context to go on with after the first `upto` turns (RECOVERY, step 2).

    >>> run = Transcript((Turn("I found the fault."), Turn("Fixed.")))
    >>> kept = compact(run, Policy(preserved_turns=1))
    >>> kept.summary, [turn.text for turn in kept.turns]
    (('Turn 1: I found the fault.',), ['Fixed.'])
    """
    turns = transcript.turns[:upto]
    cut = max(len(turns) - policy.preserved_turns, 0)
    rules = [rule.text for rule in constraints(transcript) if rule.turn < len(turns)]
    return Compacted(
        transcript.system,
        transcript.task,
        tuple(rules),
        _summary(turns[:cut], policy.summary_tokens),
        turns[cut:],
    )


def _summary(turns: tuple[Turn, ...], tokens: int) -> tuple[str, ...]:
    """Whole sentences, in order: the user's later requests first, then the most informative."""
    first_turn: dict[str, int] = {}
    from_user = set()
    for at, turn in enumerate(turns):
        # The first request is the task, which is kept whole.
        requested = _summary_sentences(turn.request) if at else []
        from_user |= set(requested) - first_turn.keys()
        for sentence in requested + _summary_sentences(turn.text or turn.output):
            first_turn.setdefault(sentence, at)
    recent = list(first_turn)[-MAX_SENTENCES_RANKED:]
    words = {sentence: set(re.findall(r"\w{3,}", sentence.lower())) for sentence in recent}
    frequency = Counter(word for sentence in recent for word in words[sentence])

    def priority(sentence: str) -> tuple[bool, float]:
        # Words that recur, but not everywhere, are what the run is about.
        information = sum(
            math.log(frequency[word] + 1) * math.log(len(recent) / frequency[word])
            for word in sorted(words[sentence])
        )
        return sentence in from_user, information / math.sqrt(len(sentence))

    kept, room = set(), tokens * CHARACTERS_PER_TOKEN
    for sentence in sorted(recent, key=priority, reverse=True):
        if len(sentence) + LABEL_CHARACTERS <= room:
            kept.add(sentence)
            room -= len(sentence) + LABEL_CHARACTERS
    return tuple(
        f"Turn {first_turn[sentence] + 1}{', user' if sentence in from_user else ''}: {sentence}"
        for sentence in recent
        if sentence in kept
    )


def _summary_sentences(text: str) -> list[str]:
    sentences = map(str.strip, re.split(r"(?<=[.!?])\s+|\n+", text[:4000]))
    return [sentence for sentence in sentences if 10 < len(sentence) < 400]


@dataclass(frozen=True, eq=False)
class Replay:
    """The context's size had the policy been followed, and the turns where it would have acted."""

    tokens: NDArray[np.float64]
    checkpoints: tuple[int, ...]
    rotations: tuple[int, ...]


def replay(transcript: Transcript, use: ContextUse, policy: Policy) -> Replay:
    """PREVENTION's checkpoints and rotations, in tokens, had each turn added what it really did.

    A checkpoint leaves the first prompt, a summary and the last turns; a rotation leaves the first
    prompt and the overlap.

    >>> use = ContextUse(np.array([100.0, 500, 900]), False, ())
    >>> policy = Policy(rotation_tokens=800, overlap_tokens=50)
    >>> replay(Transcript((Turn(),) * 3), use, policy).tokens.tolist()
    [100.0, 500.0, 150.0]
    """
    known = np.flatnonzero(~np.isnan(use.tokens))
    actual = np.interp(np.arange(len(use.tokens)), known, use.tokens[known])
    growth = np.diff(actual, prepend=actual[0])
    for at in np.flatnonzero(growth < 0).tolist():
        growth[at] = turn_tokens(transcript.turns[at - 1])

    tokens, checkpoints, rotations = np.zeros(len(actual)), [], []
    fixed = level = float(actual[0])
    consumed = 0.0
    for at, added in enumerate(growth.tolist()):
        level, consumed = level + added, consumed + added
        if policy.checkpoint_tokens and consumed >= policy.checkpoint_tokens:
            recent = growth[max(at + 1 - policy.preserved_turns, 0) : at + 1].sum()
            level, consumed = min(level, fixed + policy.summary_tokens + recent), 0
            checkpoints.append(at)
        rotated = fixed + policy.overlap_tokens
        if policy.rotation_tokens and level > max(policy.rotation_tokens, rotated):
            level = rotated
            rotations.append(at)
        tokens[at] = level
    return Replay(tokens, tuple(checkpoints), tuple(rotations))
