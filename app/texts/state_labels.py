"""Words about texts: a short name for each state, and whether they are English at all."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from collapsescope.core.series import Ints

MAX_TEXTS_A_STATE = 500

_WORD_OR_CONTRACTION = re.compile(r"[^\W\d_]{3,20}(?:'t\b)?")
_COMMONEST_ENGLISH = re.compile("the|and|of|to|that|with|is|was|for|this|it|you|are|have")


def label_states(texts: Sequence[str], content: Ints, state: Ints, states: int) -> list[str]:
    """Each state's number, and the words that many of its texts have and few others do.

    `content` and `state` are pairs.
    """
    inside, overall = [Counter[str]() for _ in range(states)], Counter[str]()
    for own, counts in enumerate(inside if texts else []):
        members = content[state == own]
        for at in members[:: len(members) // MAX_TEXTS_A_STATE + 1].tolist():
            counts.update(telling_words(texts[at]))
        overall.update(counts)

    def label(number: int, counts: Counter[str]) -> str:
        words = sorted(
            counts, key=lambda word: (-counts[word] * math.sqrt(counts[word] / overall[word]), word)
        )
        return f"{number}: {', '.join(words[:3])}" if words else f"state {number}"

    return [label(number, counts) for number, counts in enumerate(inside, 1)]


def telling_words(text: str) -> set[str]:
    """Without the commonest words of English, but for those that say no."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = set(_WORD_OR_CONTRACTION.findall(text[:2000].lower().replace("’", "'")))
    return words.difference(ENGLISH_STOP_WORDS) | (words & {"cannot"})


def looks_foreign(texts: Sequence[str]) -> bool:
    """About a fifth of the words of English prose are among its commonest few."""
    sample = " ".join(text[:300] for text in texts[:: len(texts) // 300 + 1]).lower()
    words = re.findall(r"[^\W\d_]+", sample)
    common = sum(bool(_COMMONEST_ENGLISH.fullmatch(word)) for word in words)
    return len(words) >= 100 and common < 0.03 * len(words)
