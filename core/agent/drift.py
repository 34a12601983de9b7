"""How far recent turns lie from the first ones, as a cosine distance between embeddings."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from .policy import Policy
from .transcript import Turn

Vectors = NDArray[np.floating]

# These are our choices; the specification has none of them.
# A turn's opening says what it is about; the rest is mostly code and quoted files.
EXCERPT_CHARACTERS = 320
MIN_REQUEST_WORDS = 4

# A turn answers a request when it has this cosine similarity with it, or the margin more with the
# answers so far.
ANSWER_SIMILARITY = 0.25
ANSWER_MARGIN = 0.1
MAX_TOPICS = 50

_KEY = re.compile(r'"\w+"\s*:')
_WORD = re.compile(r"[^\W\d_]{2}")


def excerpt(turn: Turn) -> str:
    """What is embedded of a turn: its first 320 characters, single-spaced.

    Calls on numbers alone, such as sums or clicks, are on no topic, and give nothing.

    >>> from .transcript import Call
    >>> excerpt(Turn("  Tests   pass. ")), excerpt(Turn(calls=(Call("add", '{"sum": "1 + 2"}'),)))
    ('Tests pass.', '')
    """
    values = _KEY.sub("", " ".join(call.arguments for call in turn.calls))
    if not turn.text and re.search(r"\d", values) and not _WORD.search(values):
        return ""
    return " ".join(turn.output[: 2 * EXCERPT_CHARACTERS].split())[:EXCERPT_CHARACTERS]


def new_request(turn: Turn) -> str:
    """The request's opening; empty for a nudge of under four words, which sets no topic.

    >>> new_request(Turn(request="Go on")), new_request(Turn(request="Book me a flight"))
    ('', 'Book me a flight')
    """
    words = turn.request[: 2 * EXCERPT_CHARACTERS].split()
    return " ".join(words)[:EXCERPT_CHARACTERS] if len(words) >= MIN_REQUEST_WORDS else ""


def _centroid(vectors: Vectors) -> Vectors:
    total = vectors.sum(axis=0)
    return np.asarray(total / (np.linalg.norm(total) or 1))


def distances(
    turns: Vectors, requests: Mapping[int, Vectors], policy: Policy
) -> NDArray[np.float64]:
    """1 - cos(mean of the recent turns, mean of the first ones), for unit vectors (PREVENTION).

    A turn on no topic has a zero vector, and is passed over. NaN at turns that are not checked.
    Nothing looks ahead, so a growing log gives the same. With
    `follow_requests`, the first turns that answer a later request are a baseline too, and the
    nearest baseline counts.

    >>> turns = np.array([[1, 0], [0.6, 0.8], [0, 1]])
    >>> distances(turns, {}, Policy(baseline_turns=1, drift_interval=1)).round(9).tolist()
    [nan, 0.4, 1.0]
    """
    result, length = np.full(len(turns), np.nan), policy.baseline_turns
    if len(turns) <= length or not turns[:length].any():
        return result
    on_a_topic = np.flatnonzero(turns.any(axis=1))
    baselines = [_centroid(turns[:length])]
    answers: list[Vectors] = []
    request = None
    for at, turn in enumerate(turns):
        if policy.follow_requests and at in requests:
            request, answers = requests[at], []
        if request is not None and len(answers) < length:
            like_answers = turn @ baselines[-1] - ANSWER_MARGIN if answers else 0
            if max(turn @ request, like_answers) >= ANSWER_SIMILARITY:
                if answers:
                    baselines.pop()  # This request's baseline is made again with each answer.
                answers.append(turn)
                baselines.append(_centroid(np.array(answers)))
                del baselines[1:-MAX_TOPICS]
        if at >= length and (at + 1 - length) % policy.drift_interval == 0:
            so_far = on_a_topic[: np.searchsorted(on_a_topic, at, side="right")]
            recent = _centroid(turns[so_far[-policy.drift_mean_turns :]])
            result[at] = max(1 - float(np.max(np.array(baselines) @ recent)), 0)
    return result
