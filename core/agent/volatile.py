"""The parts of a tool's result that change on every call and tell the agent nothing.

No tool is known by name. A short field that the results of quite different calls all carry, each
time with a new value, is a stamp, whatever it looks like. Then results that differ only in tokens
with digits are lined up, and each place where they differ is judged by what the run shows of it.
A run of one call over and over shows little, so there a value's look and label count too.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

# Our choices. A stamp is among a result's first or last few values, under a label of a few
# characters, and has been seen on this many different calls with different results.
EDGE_VALUES, LABEL_CHARACTERS, STAMPED_CALLS = 6, 20, 3
STAMP_WORDS, BODY_CHARACTERS = 4, 1_000
# More ids than this changing at once are a listing's content.
MAX_IDS = 4
# A number that moves by under this share of itself is a clock, such as seconds since 1970.
CLOCK_STEP = 1e-6

_FIELD = re.compile(r"[^\n,;]+")
_FIELD_NAME = re.compile(r"\W*[^\W\d]+(?=[-\w]*[\"']?[ :=])")
_VALUE = re.compile(r"(?<![\w-])((?=[\w-]*\d)[\w-]+(?:[.:]\d[\w-]*)*)")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# Hexadecimal, or letters and digits mixed at random, or a time of day.
_SERIAL = re.compile(r"^(?=.*[a-f])[\da-fx-]{6,}$|(?:\d+[a-zA-Z]+){2}\w*\d|\d\d:\d\d:\d\d")
_ID_LABEL = re.compile(r"(?:(?:\b|_)(?:p|pg|uu)?id|Id|ID|[Pp]rocess [Gg]roup)\W*$")
_DURATION = re.compile(r"(?<![\d.])(?:(?:\d+m)?\d+\.\d+ ?(?:s|secs?|seconds?)|[\d.]+ ?[mµn]s)\b")


@dataclass(frozen=True, eq=False)
class Answer:
    """What came of a call."""

    call: str
    text: str
    failed: bool

    @cached_property
    def _pieces(self) -> list[str]:
        return _VALUE.split(self.text)

    @cached_property
    def shape(self) -> str:
        return " ".join("#".join(self._pieces[::2]).split())

    @cached_property
    def values(self) -> list[str]:
        return self._pieces[1::2]

    def label(self, place: int) -> str:
        return self._pieces[2 * place][-LABEL_CHARACTERS:].rpartition("\n")[2]

    def is_duration(self, place: int) -> bool:
        return bool(_DURATION.match(self.values[place] + self._pieces[2 * place + 2][:10]))

    @cached_property
    def edges(self) -> dict[str, str]:
        places = range(len(self.values))
        return {
            self.label(at): self.values[at]
            for at in (*places[-EDGE_VALUES:], *places[:EDGE_VALUES])
        }


@dataclass
class _Field:
    """What the run has shown of the fields with one name."""

    values: set[str] = field(default_factory=set)
    sizes: set[int] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    bodies: set[str] = field(default_factory=set)
    seen: int = 0


class Stamps:
    """Learns a run's stamps, result by result, and remembers them however long a loop lasts.

    >>> stamps, hosts = Stamps(), {"a": "red-fox", "b": "old-owl", "c": "shy-elk"}
    >>> [stamps.without(call, f"{call}!\\nhost: {host}") for call, host in hosts.items()][1:]
    ['b!\\nhost: old-owl', 'c!\\n']
    """

    def __init__(self) -> None:
        self._fields: dict[str, _Field] = {}

    def without(self, call: str, result: str) -> str:
        parts = _FIELD.findall(result)
        edges = (*parts[:EDGE_VALUES], *parts[-EDGE_VALUES:]) if parts[1:] else ()
        matches = filter(None, map(_FIELD_NAME.match, set(edges)))
        named = [(match[0], match.string) for match in matches]
        shape = _VALUE.sub("#", result[:BODY_CHARACTERS]) if named else ""
        stamps = set()
        for name, part in sorted(named):
            known = self._fields.setdefault(name, _Field())
            known.seen += 1
            # Numbers may be progress, and are judged as a series.
            known.values.add(_NUMBER.sub("#", part))
            known.sizes.add(len(part.split()))
            if len(known.bodies) < STAMPED_CALLS and call not in known.calls:
                known.calls.add(call)
                known.bodies.add(shape.replace(_VALUE.sub("#", part), ""))
            if (
                len(known.bodies) >= STAMPED_CALLS
                and len(known.values) == known.seen
                and len(known.sizes) == 1
                and max(known.sizes) <= STAMP_WORDS
            ):
                stamps.add(part)
        return _FIELD.sub(lambda part: "" if part[0] in stamps else part[0], result)


def same_answers(now: Answer, before: Sequence[Answer], older: Sequence[Answer] = ()) -> set[int]:
    """The places in `before` where the same call, or a failure, had this result but for noise.

    `older` answers only help to tell what is noise.

    >>> first, second = (Answer("ls", f"Request id: {n}, 3 files", False) for n in (71, 72))
    >>> same_answers(second, [first])
    {0}
    >>> first, second = (Answer("status", f"{n}% done", False) for n in (71, 72))
    >>> same_answers(second, [first])
    set()
    """
    twins = {
        at: then
        for at, then in enumerate(before)
        if (then.call == now.call or (now.failed and then.failed)) and then.shape == now.shape
    }
    if not twins:
        return set()
    last = max(twins)
    known = {then.call for then in before[: last + 1]}
    idle = all(then.call in known for then in before[last + 1 :])
    if not now.failed:
        twins = {at: then for at, then in twins.items() if _new_ids(now, then) <= MAX_IDS}
    values = [answer.values for answer in (*twins.values(), now)]
    for place, series in enumerate(zip(*values, strict=True)):
        differing = [at for at in twins if before[at].values[place] != series[-1]]
        if differing and not _is_noise(place, series, now, [*older, *before], idle):
            twins = {at: then for at, then in twins.items() if at not in differing}
        if not twins:
            break
    return set(twins)


def _new_ids(now: Answer, then: Answer) -> int:
    new = set(now.values).difference(then.values)
    return sum(":" not in value and bool(_SERIAL.search(value[:64])) for value in new)


def _is_noise(
    place: int, series: Sequence[str], now: Answer, before: Sequence[Answer], idle: bool
) -> bool:
    """`idle`: the agent has tried nothing new since the last such result, so measured nothing."""
    label, value = now.label(place), series[-1]
    if len(value) > 2 and any(
        old in answer.call for old in series[-2:] for answer in (*before, now)
    ):
        return False  # The agent makes use of it.
    if (now.is_duration(place) or ":" in value) and _counts_down(series):
        return False
    if _ID_LABEL.search(label) or any(_SERIAL.search(seen[:64]) for seen in series):
        return True
    stamps = _stamps(label, [*before, now])
    if now.is_duration(place):
        return now.failed or idle or bool(stamps)
    if _is_clock(series):
        return True
    if _is_steady(series):
        # Progress, unless it is a counter that runs on through every other call.
        return bool(stamps) and _is_steady(stamps)
    if len(set(series)) < len(series) / 2 or len(value) < 3:
        return False  # A count or a state.
    if stamps or (now.failed and (idle or not value[0].isalpha())):
        return True  # But after a change, another name is another failure.
    return idle and value.isdigit() and len(value) > 3


def _stamps(label: str, answers: Sequence[Answer]) -> list[str]:
    """The values under a label that most results carry, whatever was called."""
    stamped = [answer for answer in answers if label.strip() and label in answer.edges]
    kinds = min(len({answer.call for answer in stamped}), len({answer.shape for answer in stamped}))
    values = [answer.edges[label] for answer in stamped]
    return values if kinds >= STAMPED_CALLS and 2 * len(set(values)) >= len(answers) else []


def _counts_down(values: Sequence[str]) -> bool:
    times = [[*map(float, _NUMBER.findall(value))] for value in values]
    return len(times) > 2 and times == sorted(times, reverse=True)


def _is_clock(values: Sequence[str]) -> bool:
    if not all(map(_NUMBER.fullmatch, values)):
        return False
    before, after = map(float, values[-2:])
    return abs(after - before) < CLOCK_STEP * after


def _is_steady(values: Sequence[str]) -> bool:
    numbers = [float("".join(_NUMBER.findall(value)[-1:])) for value in values]
    steps = [after - before for before, after in pairwise(numbers)]
    return min(steps) >= 0 or max(steps) <= 0


def without_serials(text: str) -> str:
    """Without the ids, times of day and durations that show as such in one result alone.

    >>> without_serials("Chunk 4f2a9c took 0.31s: 7 rows")
    'Chunk  took : 7 rows'
    """
    return _VALUE.sub(
        lambda found: "" if _SERIAL.search(found[0][:64]) else found[0], _DURATION.sub("", text)
    )
