"""Loops: repeated words, as the specification counts them, and turns that bring nothing new."""

import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from .transcript import Turn

# Long enough for a cycle of twenty steps to come round twice.
MEMORY_TURNS = 40
STALL_WINDOW = 10
RETRIES_IN_FULL = 6
SIMILAR = 0.5
NEARLY_SAME = 0.8

_WORD = re.compile(r"\w+")
_FAILURE = re.compile(
    r"error\b|exception\b|traceback|fail(ed|ure)|not found|no such|could ?n.t|could not|cannot|"
    r"can't|invalid|denied|timed out|no replacement|unable to|no match|no (more )?results",
    re.IGNORECASE,
)
_NO_FAILURE = re.compile(
    r"\b(0|no) (errors?|fail\w+)|(errors?|fail\w+)\W{1,3}(0|none|null|false)\b", re.IGNORECASE
)
_VOLATILE = re.compile(
    r"0x[0-9a-f]+|\d+\.\d+ ?m?s\w*|\d\d:\d\d:\d\d\S*|line \d+|:\d+\b", re.IGNORECASE
)


def repeated_share(turns: Sequence[Turn], size: int, window: int) -> NDArray[np.float64]:
    """After each turn, the share of n-grams in the last `window` words that are repeats."""
    recent: deque[tuple[str, ...]] = deque()
    counts: Counter[tuple[str, ...]] = Counter()
    words: deque[str] = deque(maxlen=size)
    shares = np.zeros(len(turns))
    for at, turn in enumerate(turns):
        for word in turn.output.split():
            words.append(word)
            if len(words) == size:
                recent.append(gram := tuple(words))
                counts[gram] += 1
                if len(recent) > max(window - size + 1, 1):
                    counts[oldest := recent.popleft()] -= 1
                    if not counts[oldest]:
                        del counts[oldest]
        shares[at] = 1 - len(counts) / len(recent) if recent else 0
    return shares


@dataclass(frozen=True, eq=False)
class Stalls:
    """`echoes` gives, for each turn that brought nothing new, the earlier turn that it repeats.

    `shares` is the part of the last ten turns that did so. One failure retried without a break
    counts for more, a sixth each time. So does a turn that repeats itself, which is its own echo.
    """

    echoes: dict[int, int]
    shares: NDArray[np.float64]


@dataclass(frozen=True)
class _Features:
    prose: frozenset[str]
    call: str
    call_words: frozenset[str]
    result: str
    failed: bool
    complaint: str


def _features(turn: Turn) -> _Features:
    call = " ".join(f"{each.name} {each.arguments}" for each in turn.calls).strip()
    result = turn.results
    # A failure says so at its start or its end; in between, it may be any file's text.
    ends = _NO_FAILURE.sub("", result if len(result) < 500 else f"{result[:200]} {result[-250:]}")
    failed = bool(_FAILURE.search(ends))
    call_words = frozenset(_WORD.findall(call.lower()))
    if failed:
        result = _VOLATILE.sub("#", result)
    complaint = [word for word in _WORD.findall(result[:400].lower()) if word not in call_words]
    return _Features(
        prose=frozenset(_WORD.findall(turn.text.lower())),
        call=call,
        call_words=call_words,
        result=" ".join(result.split()),
        failed=failed,
        complaint=" ".join(complaint[:3]),
    )


def _overlap(a: frozenset[str], b: frozenset[str]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0


def _echoes(now: _Features, then: _Features, in_failing_streak: bool) -> bool:
    if not now.call:
        return (
            not then.call and len(now.prose) > 3 and _overlap(now.prose, then.prose) >= NEARLY_SAME
        )
    if now.result == then.result:
        # A short "ok" follows any work at all; a long result seen before is nothing new.
        similar = _overlap(now.call_words, then.call_words) >= SIMILAR
        return now.call == then.call or now.failed or (len(now.result) > 300 and similar)
    rephrased = (
        now.complaint == then.complaint and _overlap(now.call_words, then.call_words) >= SIMILAR
    )
    return (
        in_failing_streak
        and now.failed
        and len(now.result) < 500
        and now.call != then.call
        and rephrased
    )


def find_stalls(turns: Sequence[Turn]) -> Stalls:
    """A turn is stale when the agent acts as before and the world answers as before.

    Polling a job whose output changes is therefore no loop, nor is the same work on other files.
    """
    features = [_features(turn) for turn in turns]
    echoes: dict[int, int] = {}
    shares = np.zeros(len(turns))
    first, last_success, requests = 0, -1, set[str]()
    for at, now in enumerate(features):
        if turns[at].request and turns[at].request not in requests and not now.call:
            first = max(first, at - 3)
        requests.add(turns[at].request)
        for earlier in range(at - 1, max(at - MEMORY_TURNS, first) - 1, -1):
            if _echoes(now, features[earlier], earlier > last_success):
                echoes[at] = earlier
                if now.failed:
                    echoes |= _vain_edits(features, earlier, at)
                break
        last_success = last_success if now.failed else at
        # Counted as known at this turn, so that a growing log gives the same.
        shares[at] = sum(at - back in echoes for back in range(STALL_WINDOW)) / STALL_WINDOW
    retries = 0
    for at, turn in enumerate(turns):
        retries = retries + 1 if features[at].failed and echoes.get(at) == at - 1 else 0
        shares[at] = max(shares[at], min(retries / RETRIES_IN_FULL, 1))
        if len(turn.text) > 600 and (own := repeated_share([Turn(turn.text)], 5, 5000)[0]) > 0.7:
            echoes[at], shares[at] = at, max(own, shares[at])
    return Stalls(echoes, shares)


def _vain_edits(features: list[_Features], earlier: int, at: int) -> dict[int, int]:
    """Between two equal failures, the steps that only vary those made before the first."""
    period = at - earlier
    return {
        step: step - period
        for step in range(max(earlier + 1, period), at)
        if period <= 3
        and _overlap(features[step].call_words, features[step - period].call_words) >= SIMILAR
    }


def shared_spans(text: str, other: str, least: int = 3) -> list[tuple[int, int]]:
    """The stretches of `text`, in characters, of at least `least` words that `other` has too."""
    words = list(re.finditer(r"\S+", text))
    theirs = other.split()
    blocks = SequenceMatcher(
        None, [each[0] for each in words], theirs, autojunk=False
    ).get_matching_blocks()
    least = max(min(least, len(words)), 1)
    return [(words[a].start(), words[a + size - 1].end()) for a, _, size in blocks if size >= least]
