"""Events in the order of the log, gathered into turns."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field

from collapsescope.core.agent.transcript import Call, Transcript, Turn

from .media import result_text
from .requests import is_summary, spoken
from .values import decoded, serialised

SUBAGENT = "This is a subagent's run, which has a context of its own."

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _joined(parts: list[str]) -> str:
    return encodable("\n".join(filter(None, map(str.strip, parts))))


@dataclass
class _DraftCall:
    name: str
    arguments: str
    turn: int
    results: list[str] = field(default_factory=list)

    def finished(self) -> Call:
        result = encodable("\n".join(self.results)) if self.results else None
        return Call(encodable(self.name), encodable(self.arguments), result)


@dataclass
class DraftTurn:
    request: str
    compacted: bool
    timestamp: str | None
    context_tokens: int | None = None
    texts: list[str] = field(default_factory=list)
    calls: list[_DraftCall] = field(default_factory=list)

    def finished(self) -> Turn:
        return Turn(
            text=_joined(self.texts),
            calls=tuple(call.finished() for call in self.calls),
            request=self.request,
            context_tokens=self.context_tokens,
            compacted=self.compacted,
            timestamp=self.timestamp and encodable(self.timestamp),
        )


class Builder:
    """Set `compacted` to mark the next turn."""

    def __init__(self, source_format: str) -> None:
        self.source_format = source_format
        self.turns: list[DraftTurn] = []
        self.system: list[str] = []
        self.model = ""
        self.context_window: int | None = None
        self.compacted = False
        self._requests: list[str] = []
        self._by_id: defaultdict[str, deque[_DraftCall]] = defaultdict(deque)
        self._in_order: deque[_DraftCall] = deque()

    def request(self, text: str) -> None:
        if is_summary(text):
            self.compacted = True
        else:
            self._requests.append(spoken(text))

    def reply(self, timestamp: str | None = None) -> DraftTurn:
        turn = DraftTurn(_joined(self._requests), self.compacted, timestamp)
        self.turns.append(turn)
        self._requests, self.compacted = [], False
        self._in_order.clear()
        return turn

    def call(self, turn: DraftTurn, name: str, arguments: object, call_id: str = "") -> None:
        parsed = decoded(arguments)
        written = serialised(parsed if isinstance(parsed, dict) else arguments)
        call = _DraftCall(name, written, len(self.turns))
        # Some models use the same ids in every turn, so an id belongs to its latest turn.
        if (waiting := self._by_id[call_id]) and waiting[0].turn != call.turn:
            waiting.clear()
        waiting.append(call)
        turn.calls.append(call)
        self._in_order.append(call)

    def result(self, content: object, call_id: str = "") -> None:
        """A result before the first turn belongs to no call, and is dropped."""
        if self.turns:
            self._answered_by(call_id).results.append(result_text(content))

    def _answered_by(self, call_id: str) -> _DraftCall:
        for waiting in (self._by_id[call_id] if call_id else deque(), self._in_order):
            while waiting:
                if not (call := waiting.popleft()).results:
                    return call
        calls = self.turns[-1].calls
        if not calls:
            calls.append(_DraftCall("", "", len(self.turns)))
        return calls[-1]

    def finished(self, name: str = "") -> Transcript:
        return Transcript(
            turns=tuple(turn.finished() for turn in self.turns),
            system=_joined(list(dict.fromkeys(self.system))),
            name=encodable(name),
            source_format=self.source_format,
            model=encodable(self.model) or None,
            context_window=self.context_window,
        )
