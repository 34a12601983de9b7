"""Gemini CLI's saved sessions, and its `--output-format stream-json`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from collapsescope.app.errors import counted
from collapsescope.core.agent.transcript import Transcript

from .builder import SUBAGENT, Builder, DraftTurn, is_summary
from .messages import add_content, add_user, blocks_of, is_call, is_result
from .values import (
    Record,
    count,
    dig,
    first,
    marks_failure,
    record,
    records,
    text_of,
    word,
)

_STREAM_TYPES = ("init", "message", "tool_use", "tool_result", "error", "result")


def is_gemini_session(line: Record) -> bool:
    return _opens_session(line) or (line.get("type") == "gemini" and "id" in line)


def _opens_session(line: Record) -> bool:
    return "sessionId" in line and "projectHash" in line


def read_gemini_session(lines: list[Record]) -> list[Transcript]:
    sessions: dict[str, list[Record]] = {}
    name = ""
    for line in lines:
        name = word(line["sessionId"]) if _opens_session(line) else name
        sessions.setdefault(name, []).append(line)
    return [_session(name, session) for name, session in sessions.items()]


def _session(name: str, lines: list[Record]) -> Transcript:
    run = Builder("gemini-cli", name)
    nothing: Record = {}
    for message, following in pairwise([*_messages(lines), nothing]):
        content = message.get("content")
        if _is_reply(message):
            _add_reply(run, message)
        elif message.get("type") != "user":
            continue
        elif following.get("type") == "gemini" and not _is_reply(following):
            run.compacted |= is_summary(text_of(content))
        elif any(map(is_result, records(content))):
            if run.awaits_result:
                add_user(run, content)
        elif not text_of(content).startswith(("/", "?")):
            run.request(text_of(content))
    run.notes = [SUBAGENT] if any(line.get("kind") == "subagent" for line in lines) else []
    return run.finished()


def _messages(lines: list[Record]) -> Iterator[Record]:
    """A message is written again whenever it changes, and the history whenever that is cut."""
    found: dict[str, Record] = {}
    for line in lines:
        target = word(line.get("$rewindTo"))
        if target and target in found:
            while found.popitem()[0] != target:
                pass
        elif "type" in line:
            found[word(line.get("id")) or str(len(found))] = line
        opening = not found
        for message in records(line.get("messages") or dig(line, "$set", "messages")):
            key = word(message.get("id")) or str(len(found))
            is_wanted = _is_reply(message) or is_summary(text_of(message.get("content")))
            if opening or key in found or is_wanted:
                found[key] = {**message, **found.get(key, {})}
    return iter(found.values())


def _is_reply(message: Record) -> bool:
    """The history that is kept after a compaction is logged again, as bare parts with new ids."""
    own = isinstance(message.get("content"), str) or first(message, "tokens", "toolCalls", "model")
    return message.get("type") == "gemini" and bool(own)


def _add_reply(run: Builder, message: Record) -> None:
    turn = run.reply(message.get("timestamp"), message.get("model"), message.get("tokens"))
    turn.context_tokens = count(dig(message, "tokens", "input"))
    turn.texts += [
        text_of(thought.get("description")) for thought in records(message.get("thoughts"))
    ]
    calls = records(message.get("toolCalls"))
    parts = blocks_of(message.get("content"))
    add_content(run, turn, [part for part in parts if not (calls and is_call(record(part)))])
    for call in calls:
        run.call(turn, call.get("name"), call.get("args"), call.get("id"))
        result = first(call, "result", "resultDisplay")
        if result is not None:
            answers = [_answer(part) for part in blocks_of(result)]
            run.result(answers, call.get("id"), failed=marks_failure(call))


def _answer(part: object) -> object:
    answer = record(dig(part, "functionResponse"))
    response = record(answer.get("response"))
    return [first(response, "output", "error") or response, answer.get("parts")] if answer else part


def is_gemini_stream(line: Record) -> bool:
    return (line.get("type") == "init" and "session_id" in line and "model" in line) or (
        line.get("type") == "tool_use" and "tool_id" in line and "tool_name" in line
    )


def read_gemini_stream(lines: list[Record]) -> list[Transcript]:
    """A reply comes in pieces, and is over when a result or a request follows."""
    run = Builder("gemini-stream")
    runs = {"": run}
    turn: DraftTurn | None = None
    unknown = 0
    for line in lines:
        kind = "message" if line.get("role") in ("user", "assistant") else line.get("type")
        call_id = line.get("tool_id")
        unknown += kind not in _STREAM_TYPES
        if kind == "init":
            name = word(line.get("session_id"))
            run = runs.setdefault(name, Builder("gemini-stream", name))
            run.model, turn = word(line.get("model")), None
        elif kind == "tool_result":
            output = first(line, "output") or dig(line, "error", "message") or line.get("status")
            run.result(output, call_id, failed=marks_failure(line))
            turn = None
        elif kind == "result":
            run.failed = marks_failure(line)
        elif kind == "message" and line.get("role") == "user":
            run.request(text_of(line.get("content")))
            turn = None
        elif kind in ("message", "tool_use"):
            turn = turn or run.reply(line.get("timestamp"))
            if kind == "tool_use":
                run.call(turn, line.get("tool_name"), line.get("parameters"), call_id)
            elif line.get("delta") and turn.texts:
                turn.texts[-1] += text_of(line.get("content"))
            else:
                turn.texts.append(text_of(line.get("content")))
    notes = (f"Left out {counted(unknown, 'line')} of an unknown type.",) if unknown else ()
    return [replace(run.finished(), notes=notes) for run in runs.values() if run.name or run.turns]
