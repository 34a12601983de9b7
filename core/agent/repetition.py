"""Loops: repeated words, as the specification counts them, and turns that bring nothing new."""

import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .breaches import actions_of
from .drift import EXCERPT_CHARACTERS, Vectors
from .policy import SPEC
from .transcript import ATTACHMENT, Turn
from .volatile import Answer, Stamps, same_answers, without_serials

# The rules for stalls are ours, shaped on the labelled runs; the specification has none.
MEMORY_TURNS = 40  # a cycle of twenty steps comes round twice
OLDER_CALLS = 10
STALL_WINDOW = 10
RETRIES_IN_FULL = 6
RECOVERY_TURNS = 2  # good turns in a row, after which even the same calls are another loop
SAME_AIM_TURNS = 30  # of those remembered: one aim, stated this often, is not being reached
TURNS_BEFORE_REQUEST = 3  # all that is remembered once prose answers a new request
MAX_EDIT_CYCLE = 3  # turns from one failure to its twin
SIMILAR, NEARLY_SAME = 0.5, 0.8  # Jaccard overlap: of two calls' words, and of two replies'
MIN_PROSE_WORDS = 4
LONG_RESULT = 300  # characters
# In characters: a short result is searched whole for a failure, and a longer one at its ends.
SHORT_RESULT, RESULT_HEAD, RESULT_TAIL = 500, 200, 250
# A failure's kind is its first few words that the call lacks, from where it says that it failed.
FAILURE_KIND_WORDS = 3
# A reply of over this many characters repeats itself when over this share of its n-grams do.
LONG_REPLY, SELF_REPEATING = 600, 0.7

_WORD = re.compile(r"\w+")
_FAILURE = re.compile(
    r"error\b|exception\b|traceback|fail(ed|ure)|not found|no such|could ?n.t|could not|cannot|"
    r"can't|invalid|denied|timed out|no replacement|unable to|no match|no (more )?results",
    re.IGNORECASE,
)
_NO_FAILURE = re.compile(
    r"\b(0|no) (errors?|fail\w+)|(errors?|fail\w+)\W{1,3}(0|none|null|false)\b"
    r"|(error|exception|failure)(\.[a-z]{1,4}\b|/)",  # a file's name
    re.IGNORECASE,
)
_NOTHING_FOUND = re.compile(r"\W*no (match|results)", re.IGNORECASE)
# An edit moves a failure without curing it.
_POSITION = re.compile(r"line \d+|(?<=[a-z]):\d+(?::\d+)?\b", re.IGNORECASE)
_REDACTED = re.compile(r"\[REDACTED[^\]\n]{0,200}\]")
_JSON_KEY = re.compile(r'"\w+"\s*:')

# Tuned on the labelled runs (benchmarks/agents.py). Two turns mean the same from this cosine
# similarity on, and a result is news when over this share of its words is new.
SAME_MEANING = 0.8
MAX_NOVELTY = 0.4
# Our choice: this much of a result is enough to tell.
RESULT_CHARACTERS = 6_000

# What such a tool does is its point: a result that only acknowledges it is no sign of a loop.
_CHANGES_SOMETHING = re.compile(
    r"(?:^|[_.]|multi)(?:write|edit|create|replace|insert|update|append|add|set|send|save|delete)",
    re.IGNORECASE,
)
_PASSED = re.compile(
    r"\b(?:pass(?:ed|ing)?|success\w*|ok|clean|no issues|0 errors)\b", re.IGNORECASE
)
# All that some logs keep of a result: nothing, a status, or a mark where the content was.
_LEFT_OUT = re.compile(
    r"\W*(?:success|completed|read (?:all )?(?:lines )?[\d-]+ .{0,200}"
    r"|[\[<(][^\n]{0,60}(?:redacted|omitted|elided|truncated|not logged)[^\n]{0,60})?\W*",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"\b(?:unable to|can ?not|can[’']t|won[’']t be|(?:not|n[’']t) (?:be )?(?:able|possible|eligible"
    r"|allow\w*|permit\w*|authori[sz]ed)|non-?refundable|no exceptions?|(?:the|our) policy)\b",
    re.IGNORECASE,
)
_TERM = re.compile(r"[\w./-]*\w")


def is_readable(turn: Turn) -> bool:
    """Whether anything is left of what the model wrote, once what was blanked out is gone.

    >>> is_readable(Turn("Log in with [REDACTED].")), is_readable(Turn("[REDACTED_TEXT len=9]"))
    (True, False)
    """
    if not _REDACTED.search(turn.output):
        return bool(turn.output.strip())
    written = " ".join([turn.text, *(_JSON_KEY.sub("", call.arguments) for call in turn.calls)])
    return bool(_WORD.search(_REDACTED.sub("", written)))


def repeated_share(turns: Sequence[Turn], size: int, window: int) -> NDArray[np.float64]:
    """After each turn, 1 - distinct / all n-grams in the last `window` words (TRIGGERS).

    >>> repeated_share([Turn("a b c"), Turn("a b")], 2, 100).tolist()  # ab bc, then ca ab
    [0.0, 0.25]
    """
    recent: deque[tuple[str, ...]] = deque()
    counts: Counter[tuple[str, ...]] = Counter()
    words: deque[str] = deque(maxlen=size)
    shares = np.zeros(len(turns))
    for at, turn in enumerate(turns):
        for word in turn.output.split():
            words.append(word)
            if len(words) == size:
                ngram = tuple(words)
                recent.append(ngram)
                counts[ngram] += 1
                if len(recent) > max(window - size + 1, 1):
                    oldest = recent.popleft()
                    counts[oldest] -= 1
                    if not counts[oldest]:
                        del counts[oldest]
        shares[at] = 1 - len(counts) / len(recent) if recent else 0
    return shares


class TurnEffect:
    """What a turn did, and what came of it. Its `result` is without the run's `stamps`."""

    def __init__(self, turn: Turn, stamps: Stamps | None = None) -> None:
        self.turn = turn
        self.prose = frozenset(_WORD.findall(turn.text.lower()))
        self.call = " ".join(f"{call.name} {call.arguments}" for call in turn.calls).strip()
        self.call_words = frozenset(_WORD.findall(self.call.lower()))
        result = stamps.without(self.call, turn.results) if stamps else turn.results
        # A failure says so at its start or its end; in between, it may be any file's text.
        ends = f"{result[:RESULT_HEAD]} {result[-RESULT_TAIL:]}"
        ends = _NO_FAILURE.sub("", result if len(result) < SHORT_RESULT else ends)
        failure = _FAILURE.search(ends)
        self.failed, self.failure_kind, self.positions = bool(failure), [], []
        if failure:
            self.positions = [*map(float, re.findall(r"\d+", " ".join(_POSITION.findall(result))))]
            result = _POSITION.sub("#", result)
            message = ends[ends.rfind(" ", 0, failure.start()) + 1 :].lower()
            words = [word for word in _WORD.findall(message) if word not in self.call_words]
            self.failure_kind = words[:FAILURE_KIND_WORDS]
        self.result = " ".join(result.split())
        self.answer = Answer(self.call, result, self.failed)

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(_TERM.findall((self.call or self.turn.text)[:EXCERPT_CHARACTERS]))

    @cached_property
    def written(self) -> set[str]:
        """The files that its calls wrote."""
        made = (call for call in self.turn.calls if not call.failed)
        return {path for call in made for path in actions_of(call).paths["write"]}

    @cached_property
    def sources(self) -> list[frozenset[str]]:
        """Where news can come from: the results, or without a call the user and the turn itself."""
        turn = self.turn
        return [
            frozenset(_WORD.findall(without_serials(text[:RESULT_CHARACTERS]).lower()))
            for text in ([turn.results] if turn.calls else [turn.request, turn.text])
        ]


def novelty(now: TurnEffect, before: Sequence[TurnEffect]) -> float:
    """The share of the words of a turn's results that none `before` had; 1 for a new picture.

    >>> novelty(TurnEffect(Turn("We need more time")), [TurnEffect(Turn("We need time"))])
    0.25
    """
    pictures = ATTACHMENT.findall(now.turn.results)
    if any(all(picture not in then.turn.results for then in before) for picture in pictures):
        return 1.0
    known = [words for then in before for words in then.sources]
    return max(len(words.difference(*known)) / (len(words) or 1) for words in now.sources)


def may_reword(now: TurnEffect, then: TurnEffect, before: Sequence[TurnEffect]) -> bool:
    """False for a call that is judged by its result alone, or a turn that moves on.

    The first was made before, as in polling, or changes something, or is too long for its embedding
    to stand for it. The second has another file, number or id than `then`, or only a new word.

    >>> from .transcript import Call
    >>> a, b, c = (
    ...     TurnEffect(Turn(calls=(Call("find", query),)))
    ...     for query in ("cheap fares", "the lowest prices", "fares for QF12")
    ... )
    >>> may_reword(b, a, [a]), may_reword(c, a, [a]), may_reword(a, a, [a])
    (True, False, False)
    """
    changed = now.terms - then.terms
    if bool(now.call) != bool(then.call):
        return False
    if now.call and (
        len(now.call) > EXCERPT_CHARACTERS
        or any(_CHANGES_SOMETHING.search(call.name) for call in now.turn.calls)
        or any(now.call == earlier.call for earlier in before)
        or not all(term.replace("-", "").isalpha() for term in changed)
    ):
        return False
    unseen = changed.difference(*(earlier.terms for earlier in before))
    in_words = any(term.isalpha() and term.islower() for term in changed)
    return not unseen or (len(changed) > 1 and in_words)


def is_next_on_list(now: TurnEffect, before: Sequence[TurnEffect]) -> bool:
    """Whether this is an earlier call with one term swapped for a new one, as in a checklist.

    >>> a, b = TurnEffect(Turn("find eval in a.py")), TurnEffect(Turn("find eval in b.py"))
    >>> is_next_on_list(b, [a]), is_next_on_list(b, [a, b])
    (True, False)
    """
    unseen = now.terms.difference(*(then.terms for then in before))
    return len(unseen) == 1 and any(len(now.terms ^ then.terms) == 2 for then in before)


@dataclass(frozen=True, eq=False)
class Stalls:
    """`echoes` gives, for each turn that brought nothing new, the earlier turn that it repeats.

    `shares` is the part of the last ten turns that did so. One failure retried without a break
    counts for more, a sixth each time. So does a turn that repeats itself, which is its own echo.
    `bursts` has those two alone.
    """

    echoes: dict[int, int]
    shares: NDArray[np.float64]
    bursts: NDArray[np.float64]


def _overlap(a: frozenset[str], b: frozenset[str]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0


def _echoes(now: TurnEffect, then: TurnEffect, same_answer: bool, in_failing_streak: bool) -> bool:
    if not now.call:
        is_prose = not then.call and len(now.prose) >= MIN_PROSE_WORDS
        return is_prose and _overlap(now.prose, then.prose) >= NEARLY_SAME
    if same_answer or now.result == then.result:
        # A short "ok" follows any work at all; a long result seen before is nothing new.
        is_long = len(now.result) > LONG_RESULT
        return now.call == then.call or now.failed or (is_long and _similar(now, then))
    fails_again = in_failing_streak and now.failed and now.failure_kind == then.failure_kind
    is_short = len(now.result) < SHORT_RESULT
    return fails_again and is_short and now.call != then.call and _similar(now, then)


def _similar(one: TurnEffect, other: TurnEffect) -> bool:
    return _overlap(one.call_words, other.call_words) >= SIMILAR


def find_stalls(
    turns: Sequence[Turn], vectors: Vectors | None = None, *, all_alike: bool = False
) -> Stalls:
    """A turn is stale when the agent acts as before and the world answers as before.

    Polling a job whose output changes is therefore no loop, nor is the same work on other files.
    With the turns' unit `vectors`, acting as before includes asking again in other words.
    `all_alike` gives the most that any vectors could find.

    >>> stalls = find_stalls([Turn("Let me try that again.")] * 3)
    >>> stalls.echoes, stalls.shares.tolist()
    ({1: 0, 2: 1}, [0.0, 0.1, 0.2])
    """
    stamps = Stamps()
    moves = [TurnEffect(turn, stamps) for turn in turns]
    echoes: dict[int, int] = {}
    shares = np.zeros(len(turns))
    first = 0  # the earliest turn that is remembered
    last_success = -1
    last_asked: dict[str, int] = {}
    # A long loop pushes out of memory the other calls, which show what is a stamp.
    older: deque[Answer] = deque(maxlen=OLDER_CALLS)
    for at, now in enumerate(moves):
        if at > MEMORY_TURNS:
            forgotten = moves[at - MEMORY_TURNS - 1].answer
            if all(forgotten.call != answer.call for answer in older):
                older.append(forgotten)
        first = max(first, at - MEMORY_TURNS)
        request = turns[at].request
        is_new_request = request and last_asked.get(request, -np.inf) < at - MEMORY_TURNS
        if is_new_request and not now.call:
            first = max(first, at - TURNS_BEFORE_REQUEST)
        last_asked[request] = at
        before = moves[first:at]
        # To refuse again is right for as long as somebody finds new words to ask in.
        holds_firm = is_new_request and not now.call and _REFUSES.search(turns[at].text)
        if is_readable(now.turn) and not holds_firm:
            place = _repeated(now, before, older, last_success - first)
            if place is not None:
                since = range(first + place + 1, at)
                fresh = [moves[step] for step in since if step not in echoes]
                place = None if _checks_new_work(now, before[: place + 1], fresh) else place
            if place is not None and now.failed:
                echoes |= _futile_edits(moves, first + place, at)
            if place is None and vectors is not None:
                place = _reworded(now, before, _nearest(vectors[first:at], vectors[at]))
            elif place is None and all_alike:
                place = _reworded(now, before, range(len(before)))
            if place is not None:
                echoes[at] = first + place
        if not now.failed:
            last_success = at
        # Counted as known at this turn, so that a growing log gives the same.
        shares[at] = sum(at - back in echoes for back in range(STALL_WINDOW)) / STALL_WINDOW

    retries, bursts = 0, np.zeros(len(turns))
    for at, turn in enumerate(turns):
        is_retry = moves[at].failed and echoes.get(at) == at - 1
        retries = retries + 1 if is_retry else 0
        bursts[at] = min(retries / RETRIES_IN_FULL, 1)
        if len(turn.text) > LONG_REPLY:
            own = repeated_share([Turn(turn.text)], SPEC.ngram_size, SPEC.repetition_window)[0]
            if own > SELF_REPEATING:
                echoes[at] = at
                bursts[at] = max(own, bursts[at])
    return Stalls(echoes, np.maximum(shares, bursts), bursts)


def _nearest(earlier: Vectors, vector: Vectors) -> list[int]:
    """The places in `earlier` that mean the same as `vector`, nearest first."""
    similarity = earlier @ vector
    return [int(place) for place in np.argsort(-similarity) if similarity[place] >= SAME_MEANING]


def find_loops(stalls: Stalls, limit: float) -> dict[int, range]:
    """For the turn at which each loop passes `limit`, its turns from first stale one to last.

    A loop goes on while the agent repeats what it did up to the loop's latest turn. Any other stale
    turns are another loop once they pass the limit by themselves, however soon that is.

    >>> turns = [Turn("Let me try that again.")] * 6 + [Turn("I will ask for help.")] * 7
    >>> find_loops(find_stalls(turns), 0.45)
    {5: range(1, 6), 11: range(7, 13)}
    """
    loops: dict[int, range] = {}
    current = None
    last, good_turns = -1, 0
    for turn in range(len(stalls.shares)):
        if turn not in stalls.echoes:
            good_turns += 1
            if good_turns >= RECOVERY_TURNS:
                current = None
            continue
        good_turns = 0
        if current is not None and (turn == last + 1 or stalls.echoes[turn] <= last):
            loops[current] = range(loops[current].start, turn + 1)
            last = turn
            continue
        window = range(max(turn - STALL_WINDOW, last) + 1, turn + 1)
        stale = [earlier for earlier in window if earlier in stalls.echoes]
        own_share = max(len(stale) / STALL_WINDOW, stalls.bursts[turn])
        if min(own_share, stalls.shares[turn]) > limit:
            loops[turn] = range(stale[0], turn + 1)
            current = last = turn
    return loops


def _repeated(
    now: TurnEffect, before: list[TurnEffect], older: Sequence[Answer], last_success: int
) -> int | None:
    """The place in `before` of the latest turn that this one repeats."""
    found_nothing = _NOTHING_FOUND.match(now.result)
    if found_nothing and is_next_on_list(now, before):
        return None
    same = same_answers(now.answer, [then.answer for then in before], older) if now.call else set()
    for at in reversed(range(len(before))):
        if _echoes(now, before[at], at in same, at > last_success):
            return None if _works_through(now, before, at) else at
    if len(now.prose) < MIN_PROSE_WORDS or any(now.call == then.call for then in before):
        return None
    same_aim = [at for at, then in enumerate(before) if then.prose == now.prose]
    return same_aim[-1] if len(same_aim) >= SAME_AIM_TURNS else None


def _checks_new_work(now: TurnEffect, earlier: list[TurnEffect], fresh: list[TurnEffect]) -> bool:
    """Whether the same call with the same result looks at the `fresh` work done since the last.

    A check that passes says the same after every good edit. A result that the log leaves out may
    have changed after any new step.
    """
    if now.failed or not now.call or not fresh:
        return False
    if _LEFT_OUT.fullmatch(now.result):
        return any(then.call and not then.failed for then in fresh)
    written = {path for then in fresh for path in then.written}
    if len(now.result) <= LONG_RESULT and _PASSED.search(now.result):
        return bool(written)
    return bool(written.difference(*(then.written for then in earlier)))


def _works_through(now: TurnEffect, before: list[TurnEffect], twin: int) -> bool:
    """The same failure on a later line, after an edit unlike any before: the next of many."""
    between, earlier = before[twin + 1 :], before[: twin + 1]
    is_new = (not any(_similar(edit, old) for old in earlier) for edit in between)
    return now.positions > before[twin].positions and any(is_new)


def _reworded(now: TurnEffect, before: list[TurnEffect], alike: Sequence[int]) -> int | None:
    """Which of the places `alike` in `before` this turn says again, if it learned little."""
    if not alike or not (now.call or len(now.prose) >= MIN_PROSE_WORDS):
        return None
    if novelty(now, before) > MAX_NOVELTY:
        return None
    return next((at for at in alike if may_reword(now, before[at], before)), None)


def _futile_edits(moves: list[TurnEffect], earlier: int, at: int) -> dict[int, int]:
    """Between two equal failures, the steps that only vary those made before the first."""
    period = at - earlier
    return {
        step: step - period
        for step in range(max(earlier + 1, period), at)
        if period <= MAX_EDIT_CYCLE and _similar(moves[step], moves[step - period])
    }


def shared_spans(text: str, other: str) -> list[tuple[int, int]]:
    """The stretches of `text`, in characters, of three words or more that `other` has too.

    >>> shared_spans("So run the tests", "I run the tests again")
    [(3, 16)]
    """
    words = list(re.finditer(r"\S+", text))
    matcher = SequenceMatcher(None, text.split(), other.split(), autojunk=False)
    blocks = matcher.get_matching_blocks()
    least = max(min(3, len(words)), 1)
    return [(words[a].start(), words[a + size - 1].end()) for a, _, size in blocks if size >= least]
