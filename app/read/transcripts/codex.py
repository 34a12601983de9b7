"""Codex's rollouts, and the events of `codex exec --json`."""

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder, DraftTurn
from .facts import with_facts
from .messages import add_call, add_user, role_of
from .values import Record, count, dig, digest, first, marks_failure, record, text_of, word


def is_codex(line: Record) -> bool:
    return line.get("type") in ("session_meta", "response_item") and "payload" in line


def read_codex(lines: list[Record]) -> list[Transcript]:
    """A turn is the model's items up to a token count."""
    counts = any(dig(line, "payload", "type") == "token_count" for line in lines)
    rollouts = [_Rollout(counts)]
    for line in lines:
        if rollouts[-1].is_ended_by(line):
            rollouts.append(_Rollout(counts))
        rollouts[-1].add(line)
    return [with_facts(rollout.run.finished(), rollout.facts) for rollout in rollouts]


class _Rollout:
    """Without token counts, a tool's output is what ends a turn."""

    def __init__(self, has_counts: bool) -> None:
        self.run = Builder("codex")
        self.facts: list[Record] = []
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
                self.facts = self.facts or [{"version": payload.get("cli_version")}]
                self._sessions.add(word(payload.get("id")))
                self.run.name = self.run.name or word(payload.get("id"))
                self.run.system.append(text_of(first(payload, "base_instructions", "instructions")))
            case "turn_context":
                self.run.model = word(payload.get("model")) or self.run.model
            case "compacted":
                self.run.compacted, self._open = True, None
            case "event_msg":
                self._add_event(payload)
            case "response_item":
                self._add_item(payload, line.get("timestamp"))

    def _add_event(self, event: Record) -> None:
        info = record(event.get("info")) or event
        self.run.context_window = count(info.get("model_context_window")) or self.run.context_window
        if event.get("type") == "context_compacted":
            self.run.compacted = True
        elif event.get("type") == "token_count" and self._open:
            self.run.bill(self._open, None, record(info.get("last_token_usage")) or info)
            self._open = None

    def _add_item(self, item: Record, when: object) -> None:
        role = role_of(item)
        if role == "system":
            self.run.system.append(text_of(item.get("content")))
        elif role == "user":
            add_user(self.run, item.get("content"))
            self._open = None
        elif role == "tool":
            self.run.result(first(item, "output", "tools"), item.get("call_id"))
            self._open = self._open if self._has_counts else None
        elif role or item.get("type") == "reasoning":
            self._open = self._open or self.run.reply(when)
            if role == "call":
                add_call(self.run, self._open, item)
            else:
                self._open.texts.append(text_of(first(item, "content", "summary")))


_WORDS = ("reasoning", "agent_message", "assistant_message")
_NOT_ARGUMENTS = ("id", "type", "item_type", "status", "agents_states")


def is_codex_exec(line: Record) -> bool:
    kind = line.get("type")
    return (kind == "thread.started" and "thread_id" in line) or (
        kind == "item.completed" and "item" in line
    )


def read_codex_exec(lines: list[Record]) -> list[Transcript]:
    """Replies are not marked, so a turn is the model's words up to and with one call.

    Usage is a sum over all calls, and so gives no context size.
    """
    run = Builder("codex-exec")
    runs = {"": run}
    turn: DraftTurn | None = None
    for line in lines:
        item = record(line.get("item"))
        kind = word(first(item, "type", "item_type"))
        if line.get("type") == "thread.started":
            name = word(line.get("thread_id"))
            run, turn = runs.setdefault(name, Builder("codex-exec", name)), None
        elif line.get("type") in ("turn.started", "turn.completed", "turn.failed"):
            turn = None
            if line["type"] != "turn.started":
                run.failed = line["type"] == "turn.failed"
        elif line.get("type") == "item.completed" and kind not in ("", "error", "todo_list"):
            turn = turn or run.reply()
            if kind in _WORDS:
                turn.texts.append(text_of(item.get("text")))
            else:
                _add_exec_call(run, turn, kind, item)
                turn = None
    return [run.finished() for run in runs.values() if run.name or run.turns]


def _add_exec_call(run: Builder, turn: DraftTurn, kind: str, item: Record) -> None:
    result: object = first(item, "agents_states", "status")
    if kind == "command_execution":
        run.call(turn, "shell", item.get("command"))
        code = word(item.get("exit_code"))
        result = [item.get("aggregated_output"), f"Exit code {code}" if code else result]
    elif kind == "mcp_tool_call":
        name = f"{word(item.get('server'))}.{word(item.get('tool'))}"
        run.call(turn, name, item.get("arguments"))
        answer = first(record(item.get("result")), "content", "structured_content")
        result = answer or dig(item, "error", "message") or result
    else:
        run.call(turn, kind, {key: item[key] for key in item if key not in _NOT_ARGUMENTS})
    # The patch itself is not logged, and two edits of one file are seldom the same edit.
    if kind == "file_change" and item.get("status") == "completed":
        result = [result, digest(word(item.get("id")))]
    run.result(result, failed=marks_failure(item))
