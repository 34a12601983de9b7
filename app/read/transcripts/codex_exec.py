"""The events of `codex exec --json`. Its usage is a sum over all calls, and so no context size."""

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder, DraftTurn
from .media import digest
from .values import Record, dig, first, record, text_of, word

_WORDS = ("reasoning", "agent_message", "assistant_message")
_NOT_ARGUMENTS = ("id", "type", "item_type", "status", "agents_states")


def is_codex_exec(line: Record) -> bool:
    kind = line.get("type")
    return (kind == "thread.started" and "thread_id" in line) or (
        kind == "item.completed" and "item" in line
    )


def read_codex_exec(lines: list[Record]) -> list[Transcript]:
    """Replies are not marked, so a turn is the model's words up to and with one call."""
    run = Builder("codex-exec")
    runs = {"": run}
    turn: DraftTurn | None = None
    for line in lines:
        item = record(line.get("item"))
        kind = word(first(item, "type", "item_type"))
        if line.get("type") == "thread.started":
            run, turn = runs.setdefault(word(line.get("thread_id")), Builder("codex-exec")), None
        elif line.get("type") in ("turn.started", "turn.completed", "turn.failed"):
            turn = None
        elif line.get("type") == "item.completed" and kind not in ("", "error", "todo_list"):
            turn = turn or run.reply()
            if kind in _WORDS:
                turn.texts.append(text_of(item.get("text")))
            else:
                _add_call(run, turn, kind, item)
                turn = None
    return [each.finished(name) for name, each in runs.items() if name or each.turns]


def _add_call(run: Builder, turn: DraftTurn, kind: str, item: Record) -> None:
    result: object = first(item, "agents_states", "status")
    if kind == "command_execution":
        run.call(turn, "shell", item.get("command"))
        code = word(item.get("exit_code"))
        result = [item.get("aggregated_output"), f"Exit code {code}" if code else result]
    elif kind == "mcp_tool_call":
        run.call(
            turn, f"{word(item.get('server'))}.{word(item.get('tool'))}", item.get("arguments")
        )
        answer = first(record(item.get("result")), "content", "structured_content")
        result = answer or dig(item, "error", "message") or result
    else:
        run.call(turn, kind, {key: item[key] for key in item if key not in _NOT_ARGUMENTS})
    # The patch itself is not logged, and two edits of one file are seldom the same edit.
    if kind == "file_change" and item.get("status") == "completed":
        result = [result, digest(word(item.get("id")))]
    run.result(result)
