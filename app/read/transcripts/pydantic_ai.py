"""Pydantic AI's message history, as `all_messages_json()` writes it."""

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder
from .messages import add_user
from .values import Record, count, first, record, records, text_of, timestamp, word


def is_pydantic_ai(message: Record) -> bool:
    parts = records(message.get("parts"))
    return message.get("kind") in ("request", "response") and any("part_kind" in p for p in parts)


def read_pydantic_ai(messages: list[Record]) -> list[Transcript]:
    runs: dict[str, Builder] = {}
    name = ""
    for message in filter(is_pydantic_ai, messages):
        name = word(message.get("conversation_id")) or name
        run = runs.setdefault(name, Builder("pydantic-ai"))
        if message["kind"] == "response":
            _add_response(run, message)
        else:
            _add_request(run, message)
    return [run.finished(name) for name, run in runs.items()]


def _add_request(run: Builder, message: Record) -> None:
    run.system.append(text_of(message.get("instructions")))
    for part in records(message.get("parts")):
        kind, content = part.get("part_kind"), part.get("content")
        if kind == "system-prompt":
            run.system.append(text_of(content))
        elif kind == "user-prompt":
            add_user(run, content)
        elif kind in ("tool-return", "retry-prompt", "retry-feedback"):
            run.result(content, word(part.get("tool_call_id")))


def _add_response(run: Builder, message: Record) -> None:
    turn = run.reply(timestamp(message.get("timestamp")))
    usage = record(message.get("usage"))
    turn.context_tokens = count(first(usage, "input_tokens", "request_tokens"))
    run.model = word(message.get("model_name")) or run.model
    for part in records(message.get("parts")):
        kind, call_id = word(part.get("part_kind")), word(part.get("tool_call_id"))
        if kind.endswith("tool-call"):
            run.call(turn, word(part.get("tool_name")), part.get("args"), call_id)
        elif kind.endswith("tool-return"):
            run.result(part.get("content"), call_id)
        elif kind == "compaction":
            turn.compacted = True
        else:
            turn.texts.append(text_of(first(part, "content", "transcript")))
