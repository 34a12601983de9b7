"""The form of a text: what is left when its subject is taken away. None of it needs English."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np

Aspect = Literal["openings", "phrases", "layout", "length"]
# The aspects whose commonest kind is named in the texts' own words.
QUOTING: tuple[Aspect, ...] = ("openings", "phrases")

OPENING_WORDS, PHRASE_WORDS = 2, 4
# Phrases are looked for in this many characters at each end of a longer text.
SEARCHED_END = 1_500
# Texts without the commonest phrase fall into this many kinds. Diversity is then halved when about
# a third have the phrase, which a text's being longer does not bring about.
OTHER_KINDS = 100

# Scripts without spaces: a word of Chinese or Japanese has about two characters, and one of Thai,
# Lao, Burmese or Khmer about four.
_HAN_AND_KANA = "\u3040-\u30ff\u3400-\u9fff"
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_PUNCTUATION = r"!-&(-/:-@\[-`{-~¡«»¿،؟।" "\u2010-\u2018\u201a-\u206f\u3000-\u303f\uff00-\uff20"
_WORD = re.compile(
    rf"[^\s{_PUNCTUATION}{_HAN_AND_KANA}{_SOUTHEAST_ASIAN}]+"
    rf"|[{_HAN_AND_KANA}]{{1,2}}|[{_SOUTHEAST_ASIAN}]{{1,4}}"
)
_MARKUP = {
    "a list": re.compile(r"\n[ \t]*(?:[-*•] |\d{1,3}(?:[.)] |[、．]))"),
    "headings": re.compile(r"\n#{1,6} "),
    "bold type": re.compile(r"\*\*[^\s*][^*\n]*\*\*"),
    "code": re.compile("```"),
}

Phrase = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Form:
    text: str

    @cached_property
    def _searched(self) -> str:
        text = self.text
        is_long = len(text) > 2 * SEARCHED_END
        return f"{text[:SEARCHED_END]} … {text[-SEARCHED_END:]}" if is_long else text

    @cached_property
    def words(self) -> list[str]:
        return _WORD.findall(self._searched.lower().replace("’", "'"))

    @property
    def opening(self) -> Phrase:
        return tuple(self.words[:OPENING_WORDS]) or (self.text,)

    @cached_property
    def phrases(self) -> dict[Phrase, None]:
        """Each distinct one, in order."""
        shifted = (self.words[start:] for start in range(PHRASE_WORDS))
        return dict.fromkeys(zip(*shifted, strict=False))

    @property
    def repetition(self) -> float:
        """The share of its phrases that it has used before."""
        return 1 - len(self.phrases) / (len(self.words) - PHRASE_WORDS + 1) if self.phrases else 0.0

    @cached_property
    def markup(self) -> tuple[str, ...]:
        return tuple(name for name, mark in _MARKUP.items() if mark.search(f"\n{self.text}"))

    @property
    def layout(self) -> str:
        if self.markup:
            return f"text with {' and '.join(self.markup)}"
        return "plain paragraphs" if "\n" in self.text else "one plain paragraph"

    @property
    def length_class(self) -> int:
        """On a log scale, so that texts which all grow alike stay as varied."""
        return round(2 * math.log2(len(self.text) or 1))

    def as_written(self, phrase: Phrase) -> str:
        """One of its phrases, or its opening, with the text's own case and punctuation."""
        found = list(_WORD.finditer(self._searched))
        for start in range(min(len(found), len(self.words)) - len(phrase) + 1):
            if tuple(self.words[start : start + len(phrase)]) == phrase:
                span = self._searched[found[start].start() : found[start + len(phrase) - 1].end()]
                return " ".join(span.split())
        return " ".join(phrase)


@dataclass(frozen=True)
class Spread:
    """How some texts are spread over the kinds of one aspect, and what the commonest kind is.

    `spectrum` pairs a count with the number of kinds that have it, the highest count first.
    """

    spectrum: list[tuple[int, int]]
    commonest: str

    @property
    def counts(self) -> list[int]:
        return [count for count, kinds in self.spectrum for _ in range(kinds)]

    @property
    def top_share(self) -> float:
        return self.counts[0] / sum(self.counts)


def phrase_counts(forms: Sequence[Form]) -> Counter[Phrase]:
    """How many of the texts have each phrase."""
    return Counter(chain.from_iterable(form.phrases for form in forms))


def spreads(forms: Sequence[Form]) -> dict[Aspect, Spread]:
    def spread(kinds: Sequence[Hashable], commonest: str) -> Spread:
        spectrum = Counter(Counter(kinds).values())
        return Spread(sorted(spectrum.items(), reverse=True), commonest)

    def usual(kinds: Sequence[Hashable]) -> list[Form]:
        [(top, _)] = Counter(kinds).most_common(1)
        return [form for form, kind in zip(forms, kinds, strict=True) if kind == top]

    openings = [form.opening for form in forms]
    opener = usual(openings)[0]
    layouts, lengths = [form.layout for form in forms], [form.length_class for form in forms]
    shortest, longest = np.quantile([len(form.text) for form in usual(lengths)], [0, 1])
    span = f"{shortest:,.0f} to {longest:,.0f}" if shortest < longest else f"{longest:,.0f}"

    [(phrase, times)] = phrase_counts(forms).most_common(1) or [((), 0)]
    stock = next((form.as_written(phrase) for form in forms if phrase in form.phrases), "")
    # Drawn at random, so that they grow with the sample as any kinds do, which is allowed for.
    others = np.random.default_rng(0).integers(OTHER_KINDS, size=len(forms) - times)
    phrases = [*[-1] * times, *others.tolist()]
    return {
        "openings": spread(openings, opener.as_written(opener.opening)),
        "phrases": spread(phrases, stock),
        "layout": spread(layouts, usual(layouts)[0].layout),
        "length": spread(lengths, span),
    }
