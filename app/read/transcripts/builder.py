"""Events in the order of the log, gathered into turns, less what a harness said as the user."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace

from collapsescope.core.agent.transcript import Call, Transcript, Turn, Usage

from .values import billed, decoded, prompt_tokens, result_text, serialised, timestamp, word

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
    failed: bool = False

    def finished(self) -> Call:
        result = encodable("\n".join(self.results)) if self.results else None
        return Call(encodable(self.name), encodable(self.arguments), result, self.failed)


@dataclass
class DraftTurn:
    request: str
    compacted: bool
    timestamp: str | None
    context_tokens: int | None = None
    usage: Usage = field(default_factory=Usage)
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
            usage=self.usage,
        )


class Builder:
    """Set `compacted` to mark the next turn."""

    def __init__(self, source_format: str, name: object = "") -> None:
        self.source_format, self.name = source_format, word(name)
        self.turns: list[DraftTurn] = []
        self.system: list[str] = []
        self.model = ""
        self.context_window: int | None = None
        self.compacted = False
        self.failed: bool | None = None
        self.notes: list[str] = []
        self._requests: list[str] = []
        self._by_id: defaultdict[str, deque[_DraftCall]] = defaultdict(deque)
        self._in_order: deque[_DraftCall] = deque()

    def request(self, text: str) -> None:
        if is_summary(text):
            self.compacted = True
        else:
            self._requests.append(_without_harness(text))

    def reply(self, when: object = None, model: object = None, usage: object = None) -> DraftTurn:
        turn = DraftTurn(_joined(self._requests), self.compacted, timestamp(when))
        self.bill(turn, model, usage)
        self.turns.append(turn)
        self._requests, self.compacted = [], False
        self._in_order.clear()
        return turn

    def bill(self, turn: DraftTurn, model: object, usage: object) -> None:
        """A reply that names no model is the last one's. One in parts need give its usage once."""
        self.model = word(model) or self.model
        turn.usage = replace(billed(usage) if usage else turn.usage, model=self.model)
        turn.context_tokens = prompt_tokens(usage) or turn.context_tokens

    @property
    def awaits_result(self) -> bool:
        return any(not call.results for turn in self.turns[-1:] for call in turn.calls)

    def call(self, turn: DraftTurn, name: object, arguments: object, call_id: object = "") -> None:
        parsed = decoded(arguments)
        written = serialised(parsed if isinstance(parsed, dict) else arguments)
        call = _DraftCall(word(name), written, len(self.turns))
        # Some models use the same ids in every turn, so an id belongs to its latest turn.
        waiting = self._by_id[word(call_id)]
        if waiting and waiting[0].turn != call.turn:
            waiting.clear()
        waiting.append(call)
        turn.calls.append(call)
        self._in_order.append(call)

    def result(self, content: object, call_id: object = "", *, failed: bool = False) -> None:
        """A result before the first turn belongs to no call, and is dropped."""
        if self.turns:
            call = self._answered_by(word(call_id))
            call.results.append(result_text(content))
            call.failed |= failed

    def _answered_by(self, call_id: str) -> _DraftCall:
        for waiting in (self._by_id[call_id] if call_id else deque(), self._in_order):
            while waiting:
                call = waiting.popleft()
                if not call.results:
                    return call
        calls = self.turns[-1].calls
        if not calls:
            calls.append(_DraftCall("", "", len(self.turns)))
        return calls[-1]

    def finished(self) -> Transcript:
        return Transcript(
            turns=tuple(turn.finished() for turn in self.turns),
            system=_joined(list(dict.fromkeys(self.system))),
            name=encodable(self.name),
            source_format=self.source_format,
            model=encodable(self.model) or None,
            context_window=self.context_window,
            notes=tuple(self.notes),
            failed=self.failed,
        )


_WRAPPER = re.compile(
    r"<(system[-_]reminder|environment_context|environment_details|user_instructions|turn_aborted"
    r"|local-command-(?:stdout|stderr|caveat)|command-(?:name|message)|task-notification"
    r"|bash-(?:input|stdout|stderr)|ide_opened_file|ide_selection|user-prompt-submit-hook"
    r"|user_shell_command|subagent_notification|skill|session_context|hook_context)>"
)
_HARNESS_LINES = (
    "# AGENTS.md instructions for",
    "[Request interrupted by user",
    "Caveat: The messages below were generated by the user while running local commands",
)
_SUMMARIES = (
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "<state_snapshot>",
)


def is_summary(text: str) -> bool:
    """The fixed openings that Claude Code, Codex and Gemini CLI give a compacted context."""
    return text.lstrip().startswith(_SUMMARIES)


def _without_harness(text: str) -> str:
    if text.lstrip().startswith(_HARNESS_LINES):
        return ""
    kept, at, unclosed = [], 0, set()
    for opening in _WRAPPER.finditer(text):
        closing = f"</{opening[1]}>"
        if opening.start() < at or closing in unclosed:
            continue
        end = text.find(closing, opening.end())
        if end < 0:
            unclosed.add(closing)
        else:
            kept.append(text[at : opening.start()])
            at = end + len(closing)
    return "".join([*kept, text[at:]]).replace("<command-args>", "").replace("</command-args>", "")
