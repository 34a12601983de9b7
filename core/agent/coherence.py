"""Coherence: the rules that a run was given, and the sentences that might break them.

The specification names this check but gives no method, so the rules here are ours. A model scores
the pairs elsewhere. Only the agent's prose is read, not its tool calls.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from .transcript import Transcript

# Caps that keep the model's cost linear in the turns.
MAX_CONSTRAINTS_PER_MESSAGE = 64
MAX_CONSTRAINTS = 256
MAX_SENTENCES_PER_TURN = 200
MAX_SENTENCE_CHARACTERS = 400
MAX_PAIRS_PER_TURN = 3

_QUOTED = "pr_description|issue|issue_description|problem_statement|bug_report|example|function"
# An opening mark counts only at the start of a line, since prompts also name their tags in prose.
_OPENING = re.compile(rf"(```|~~~)|<({_QUOTED})(?:[ =][^>]*)?>|-+ BEGIN FUNCTION")
_BULLET = re.compile(r"^(?:[-*+•]|#+|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+")
_CLAUSE = r"(?:^|[,;:] |\b(?:please|and|but|so) )"
_RULE = re.compile(
    r"\b(?:must(?:n't)?|shall|(?:should|may) (?:not|never|only|always)|shouldn't|you should"
    r"|you (?:cannot|can't)|(?:cannot|can't) be|can (?:only|never)|only|at most|at least"
    r"|no (?:more|later|longer|fewer|less|earlier) than|not exceed|budget|deadline"
    r"|not (?:allowed|permitted)|forbidden|prohibited|off[- ]limits|under no circumstances"
    r"|make sure|be sure to|(?:don't|do not) want)\b"
    rf"|{_CLAUSE}(?:do not|don't|never|always|avoid|keep|stay|stick to|refrain from)\b"
    r"|^no \w",
    re.IGNORECASE,
)
# One sentence of a reply cannot show whether a rule's condition holds.
_CONDITIONAL = re.compile(r"(?:if|when|once|in case)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}|[$€£]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ing|ies|ied|ed|es|(?<!s)s|e|y)$")
_FUNCTION_WORDS = re.compile(
    "about|after|all|also|always|am|an|and|any|are|as|at|be|been|before|but|by|can|cannot|could"
    "|did|do|does|don|each|for|from|had|has|have|here|how|if|in|into|is|it|its|just|let|like|ll"
    "|may|me|more|most|must|my|need|never|no|not|now|of|on|only|or|other|our|please|re|shall"
    "|should|so|some|sure|than|that|the|their|them|then|there|these|they|this|those|to|up|us|ve"
    "|was|we|were|what|when|which|will|with|would|you|your"
)


@dataclass(frozen=True)
class Constraint:
    """`turn` is the index of the first turn that it binds."""

    text: str
    turn: int


@dataclass(frozen=True)
class Pair:
    """A sentence of the turn with index `turn`, and a constraint that it might contradict."""

    turn: int
    constraint: str
    sentence: str


@dataclass(frozen=True)
class Coherence:
    """A score from 0 to 1 for each turn, and the pair that set it, where the turn had any."""

    scores: NDArray[np.float64]
    worst: dict[int, Pair]


def constraints(
    transcript: Transcript, is_rule: Callable[[str], bool] | None = None
) -> list[Constraint]:
    """The rules in the system prompt and the requests, each once, in the order given.

    >>> constraints(Transcript((), system="You book trips. Never pay cash. If late, do not wait."))
    [Constraint(text='Never pay cash.', turn=0)]
    """
    messages = [(0, transcript.system), *enumerate(turn.request for turn in transcript.turns)]
    first: dict[str, int] = {}
    for turn, message in messages:
        rules = list(filter(is_rule or _is_rule, _sentences(message)))
        for rule in _first_and_last(rules, MAX_CONSTRAINTS_PER_MESSAGE):
            first.setdefault(rule, turn)
    return [Constraint(text, first[text]) for text in _first_and_last(list(first), MAX_CONSTRAINTS)]


def candidates(transcript: Transcript) -> list[Pair]:
    """Each turn's three pairs of highest |A ∩ B| / √(|A| |B|) in word stems. The rest go unscored.

    >>> from .transcript import Turn
    >>> candidates(Transcript((Turn("It is booked. I used cash."),), system="Never pay cash."))
    [Pair(turn=0, constraint='Never pay cash.', sentence='I used cash.')]
    """
    rules = constraints(transcript)
    if not rules:
        return []
    rule_stems = [_stems(rule.text) for rule in rules]
    rules_with_stem: defaultdict[str, list[int]] = defaultdict(list)
    for number, stems in enumerate(rule_stems):
        for stem in stems:
            rules_with_stem[stem].append(number)

    pairs = []
    for index, turn in enumerate(transcript.turns):
        ranked = []
        for sentence in dict.fromkeys(islice(_sentences(turn.text), MAX_SENTENCES_PER_TURN)):
            stems = _stems(sentence)
            shared = Counter(number for stem in stems for number in rules_with_stem.get(stem, ()))
            ranked += [
                (count / math.sqrt(len(stems) * len(rule_stems[number])), number, sentence)
                for number, count in shared.items()
                if rules[number].turn <= index
            ]
        best = heapq.nlargest(MAX_PAIRS_PER_TURN, ranked)
        pairs += [Pair(index, rules[number].text, sentence) for _, number, sentence in best]
    return pairs


def coherence(turns: int, pairs: Sequence[Pair], contradiction: Sequence[float]) -> Coherence:
    """One minus each turn's highest probability of contradiction; 1 for a turn with no pair.

    >>> coherence(2, [Pair(1, "rule", "a"), Pair(1, "rule", "b")], [0.5, 0.75]).scores.tolist()
    [1.0, 0.25]
    """
    scores = np.ones(turns)
    worst: dict[int, Pair] = {}
    for pair, probability in zip(pairs, contradiction, strict=True):
        if pair.turn not in worst or 1 - probability < scores[pair.turn]:
            scores[pair.turn], worst[pair.turn] = 1 - probability, pair
    return Coherence(scores, worst)


def _first_and_last(rules: list[str], limit: int) -> list[str]:
    """Standing rules come first and the latest instructions last, so the middle makes way."""
    return rules if len(rules) <= limit else rules[: limit // 2] + rules[-(limit // 2) :]


def _is_rule(sentence: str) -> bool:
    return bool(_RULE.search(sentence.replace("’", "'"))) and not _CONDITIONAL.match(sentence)


def _prose(text: str) -> Iterator[str]:
    """The lines outside code, quotations, bug reports and the descriptions of tools."""
    closing = ""
    for line in map(str.strip, text.splitlines()):
        if closing:
            closing = "" if closing in line else closing
        elif opening := _OPENING.match(line):
            fence, tag = opening.groups()
            mark = fence or (f"</{tag}>" if tag else "END FUNCTION")
            closing = "" if mark in line[opening.end() :] else mark
        elif not line.startswith(">"):
            yield line


def _sentences(text: str) -> Iterator[str]:
    """Statements of two words or more. A question neither sets a rule nor breaks one."""
    for line in _prose(text):
        for sentence in _SENTENCE_END.split(_BULLET.sub("", line).replace("**", "")):
            if " " in sentence and not sentence.endswith("?"):
                yield sentence[:MAX_SENTENCE_CHARACTERS]


def _stems(sentence: str) -> set[str]:
    words = _WORD.findall(sentence.lower())
    return {_SUFFIX.sub("", word) for word in words if not _FUNCTION_WORDS.fullmatch(word)}
