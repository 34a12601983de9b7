"""Codex rollouts. A turn is the model's items up to a token count."""

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder, DraftTurn
from .messages import add_call, add_user, role_of
from .values import Record, count, dig, first, record, text_of, timestamp, word


def is_codex(line: Record) -> bool:
    return line.get("type") in ("session_meta", "response_item") and "payload" in line


def read_codex(lines: list[Record]) -> list[Transcript]:
    counts = any(dig(line, "payload", "type") == "token_count" for line in lines)
    rollouts = [_Rollout(counts)]
    for line in lines:
        if rollouts[-1].is_ended_by(line):
            rollouts.append(_Rollout(counts))
        rollouts[-1].add(line)
    return [each.run.finished(each.name) for each in rollouts]


class _Rollout:
    """Without token counts, a tool's output is what ends a turn."""

    def __init__(self, has_counts: bool) -> None:
        self.run, self.name = Builder("codex"), ""
        self._has_counts = has_counts
        self._open: DraftTurn | None = None
        self._sessions: set[str] = set()

    def is_ended_by(self, line: Record) -> bool:
        """A fork names its parent's session too, but does so before its own first turn."""
        starts = line.get("type") == "session_meta" and bool(self.run.turns)
        return starts and word(dig(line, "payload", "id")) not in self._sessions

    def add(self, line: Record) -> None:
        payload = record(line.get("payload"))
        match line.get("type"):
            case "session_meta":
                self._sessions.add(word(payload.get("id")))
                self.name = self.name or word(payload.get("id"))
                self.run.system.append(text_of(first(payload, "base_instructions", "instructions")))
            case "turn_context":
                self.run.model = word(payload.get("model")) or self.run.model
            case "compacted":
                self.run.compacted, self._open = True, None
            case "event_msg":
                self._add_event(payload)
            case "response_item":
                self._add_item(payload, timestamp(line.get("timestamp")))

    def _add_event(self, event: Record) -> None:
        info = record(event.get("info")) or event
        self.run.context_window = count(info.get("model_context_window")) or self.run.context_window
        if event.get("type") == "context_compacted":
            self.run.compacted = True
        elif event.get("type") == "token_count" and self._open:
            usage = record(info.get("last_token_usage")) or info
            self._open.context_tokens = count(usage.get("input_tokens"))
            self._open = None

    def _add_item(self, item: Record, when: str | None) -> None:
        role = role_of(item)
        if role == "system":
            self.run.system.append(text_of(item.get("content")))
        elif role == "user":
            add_user(self.run, item.get("content"))
            self._open = None
        elif role == "tool":
            self.run.result(first(item, "output", "tools"), word(item.get("call_id")))
            self._open = self._open if self._has_counts else None
        elif role or item.get("type") == "reasoning":
            self._open = self._open or self.run.reply(when)
            if role == "call":
                add_call(self.run, self._open, item)
            else:
                self._open.texts.append(text_of(first(item, "content", "summary")))
