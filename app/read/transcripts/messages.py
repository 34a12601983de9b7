"""Messages as the providers, LangChain and ShareGPT write them, with calls in fields or in text."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from .builder import Builder, DraftTurn
from .values import (
    Record,
    decoded,
    dig,
    first,
    is_media,
    marks_failure,
    record,
    records,
    serialised,
    text_of,
    word,
)

_SPEAKERS = {
    "system": ("system", "developer"),
    "user": ("user", "human", "customer"),
    "assistant": ("assistant", "ai", "gpt", "model", "agent", "bot", "chatgpt", "claude"),
    "tool": ("tool", "function", "observation", "environment", "ipython", "tool_result",
             "tool_response", "function_response", "tool-response", "tool_search_output"),
    "call": ("tool_use", "tool-call"),
}  # fmt: skip
_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names}
_CALL_BLOCKS = ("tool_use", "_call", "tool-call")
_RESULT_BLOCKS = ("tool_result", "tool-result", "tool_call_response")
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult")
ARGUMENT_KEYS = ("arguments", "args", "input", "action", "actions", "operation", "queries", "code")
_OBSERVATION = re.compile(
    r"\s*(observation\b|<returncode>|<output>|<tool_response>|execution result|exit code"
    r"|(command )?output:|stdout)|.*(\(Open file: |bash-\$)",
    re.IGNORECASE | re.DOTALL,
)


def role_of(message: Record) -> str:
    """One of system, user, assistant, tool and call; empty if this is no message."""
    name = word(first(unwrapped(message), "role", "from", "speaker", "sender", "type"))
    name = unicodedata.normalize("NFKC", name).strip(" \t.:").lower()
    # The Responses API has a pair of such items for each kind of tool.
    if name.endswith(("_call", "_call_output")):
        return "call" if name.endswith("_call") else "tool"
    return _ROLES.get(name.removesuffix("chunk").removesuffix("message"), "")


def content_of(message: Record) -> object:
    return first(message, "content", "value", "parts", "text", "output", "message")


def add_messages(run: Builder, messages: Sequence[Record], *, fenced: bool = False) -> None:
    """With `fenced`, a shell block is known to be a command."""
    roles = zip(map(role_of, messages), messages, strict=True)
    with_roles = [(role, unwrapped(message)) for role, message in roles if role]
    fenced = fenced or _works_by_fences(with_roles)
    previous, observed = "", False
    for role, message in with_roles:
        content = content_of(message)
        if role == "system":
            run.system.append(text_of(content))
        elif role == "assistant":
            observed = _add_reply(run, message, fenced)
        elif role == "call":
            # A ShareGPT call is a reply of its own; an item of OpenAI's Responses API is a part.
            joins = previous in ("assistant", "call") and "from" not in message
            _add_call_item(run, run.turns[-1] if joins else run.reply(), message)
        elif role == "user" and any(map(is_result, records(content))):
            add_user(run, content)
        elif role == "tool" or observed or (previous == "assistant" and _is_observation(message)):
            _add_result(run, message)
            observed = False
        else:
            add_user(run, content)
        previous = role


def add_user(run: Builder, content: object) -> None:
    """Many APIs take a tool's screenshot only in a user's message."""
    answers = bool(run.turns) and bool(run.turns[-1].calls or not text_of(content))
    for block in blocks_of(content):
        if is_result(block):
            _add_result_block(run, block)
        elif answers and is_media(record(block)):
            run.result(block)
        else:
            run.request(text_of(block))


def _add_result(run: Builder, message: Record) -> None:
    content = content_of(message)
    blocks = list(filter(is_result, records(content)))
    for block in blocks:
        _add_result_block(run, block)
    if not blocks:
        content = content or dig(message, "error", "message")
        call_id = first(message, "tool_call_id", "call_id", "tool_use_id")
        run.result(content, call_id, failed=marks_failure(message))


def add_content(run: Builder, turn: DraftTurn, content: object) -> None:
    for block in blocks_of(content):
        fields = record(block)
        if fields.get("type") == "compaction":
            turn.compacted = True
        elif is_call(fields):
            add_call(run, turn, fields)
            if "result" in fields:
                run.result(first(fields, "result", "error"), fields.get("id"))
        elif is_result(block):
            _add_result_block(run, block)
        else:
            turn.texts.append(text_of(block))


def add_call(run: Builder, turn: DraftTurn, call: Record) -> None:
    inner = record(first(call, "function", *_CALL_KEYS, "custom")) or call
    name = word(first(inner, "name", "function_name", "toolName", "function"))
    name = name or word(inner.get("type")).removesuffix("_call")
    call_id = first(call, "call_id", "tool_call_id", "toolCallId", "id")
    run.call(turn, name, first(inner, *ARGUMENT_KEYS), call_id or first(inner, "toolUseId", "id"))


def _add_call_item(run: Builder, turn: DraftTurn, item: Record) -> None:
    content = content_of(item)
    if content is None or "name" in item:
        add_call(run, turn, item)
        if "output" in item:
            run.result(item["output"], first(item, "call_id", "id"))
        return
    written: Sequence[object] = records(decoded(content))
    for call in written or [content]:
        run.call(turn, *_written_call(serialised(call).strip()))


def _add_reply(run: Builder, message: Record, fenced: bool) -> bool:
    """True if the calls were in the text, so that the answer will come in a user's name."""
    response = record(dig(message, "extra", "response") or message.get("response_metadata"))
    when = first(message, "timestamp", "created_at", "time") or response.get("created")
    usage = first(message, "usage", "usage_metadata") or first(response, "usage", "token_usage")
    model = message.get("model") or first(response, "model", "model_name")
    turn = run.reply(when, model, usage or dig(message, "metadata", "usage") or message)
    turn.compacted |= message.get("compacted") is True
    turn.texts.append(text_of(message.get("reasoning_content")))
    add_content(run, turn, content_of(message))
    if not turn.calls:
        for call in listed_calls(message):
            add_call(run, turn, call)
    return not turn.calls and _split_text(run, turn, fenced=fenced, action=message.get("action"))


def _split_text(run: Builder, turn: DraftTurn, *, fenced: bool, action: object = None) -> bool:
    """Move calls out of the turn's text. `action` is the command as the harness parsed it."""
    prose, calls = _split_marked("\n".join(turn.texts))
    if fenced and not calls:
        prose, calls = _split_fenced(prose)
        command = word(action).strip()
        if command and not calls:
            prose, calls = prose.replace(command, ""), [("bash", command)]
    turn.texts = [prose]
    for name, arguments in calls:
        run.call(turn, name, arguments)
    return bool(calls)


def listed_calls(message: Record) -> list[Record]:
    for holder in (message, record(message.get("additional_kwargs"))):
        listed = decoded(first(holder, "tool_calls", "function_call", "invalid_tool_calls"))
        if calls := records(listed if isinstance(listed, list | tuple) else [listed]):
            return calls
    return []


def unwrapped(message: Record) -> Record:
    """LangChain keeps the fields under `data` or `kwargs`, and a response under `choices`."""
    if "role" in message:
        return message
    path = message.get("id")
    if "lc" in message and isinstance(path, list) and path:
        return {**record(message.get("kwargs")), "type": path[-1]}
    if choices := records(message.get("choices")):
        return {**message, **record(choices[0].get("message"))}
    return {**message, **record(first(message, "data", "message"))}


def blocks_of(content: object) -> Sequence[object]:
    return content if isinstance(content, list | tuple) else [content]


def is_call(block: Record) -> bool:
    return word(block.get("type")).endswith(_CALL_BLOCKS) or bool(first(block, *_CALL_KEYS))


def is_result(block: object) -> bool:
    fields = record(block)
    return bool(first(fields, *_RESULT_KEYS)) or word(fields.get("type")).endswith(_RESULT_BLOCKS)


def _add_result_block(run: Builder, block: object) -> None:
    fields = record(first(record(block), *_RESULT_KEYS) or block)
    content = [first(fields, "content", "response", "result", "output"), fields.get("parts")]
    call_id = first(fields, "tool_use_id", "toolUseId", "toolCallId", "id")
    run.result(content, call_id, failed=marks_failure(fields))


def _is_observation(message: Record) -> bool:
    wrapped = text_of(content_of(message)).lstrip().startswith("<tool_response>")
    return wrapped or message.get("message_type") == "observation"


def _works_by_fences(with_roles: list[tuple[str, Record]]) -> bool:
    """Most turns end in a shell block, and most answers to those look like its output."""
    texts = [(role, text_of(content_of(message))) for role, message in with_roles]
    answers = [
        role == "tool" or bool(_OBSERVATION.match(answer))
        for (speaker, text), (role, answer) in pairwise(texts)
        if speaker == "assistant" and text.rstrip().endswith("```") and _split_fenced(text)[1]
    ]
    turns = sum(role == "assistant" for role, _ in texts[:-1])
    return 2 * len(answers) > turns and 2 * sum(answers) > len(answers)


_WrittenCall = tuple[str, object]
_ProseAndCalls = tuple[str, list[_WrittenCall]]

_SHELLS = ("", "bash", "sh", "shell", "console", "mswea_bash_command")

_MARKER = re.compile(r"^[ \t]*\[tool call\]", re.MULTILINE)
_NAME = re.compile(r"[\w.:/-]*")
_FUNCTION = re.compile(r"<function=([\w.:/-]+)>")
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>")
_FENCE = re.compile(r"^[ \t]*```(\w*)[ \t\r]*$", re.MULTILINE)


def _split_marked(text: str) -> _ProseAndCalls:
    """The prose, and the calls in any markup that can mean nothing else."""
    prose, *marked = _MARKER.split(text)
    if marked:
        return prose, [_written_call(call.strip()) for call in marked]
    if _FUNCTION.search(text):
        return _split_functions(text.replace("<tool_call>", "").replace("</tool_call>", ""))
    return _split_tagged(text)


def _split_fenced(text: str) -> _ProseAndCalls:
    """The last shell block is the command; any before it are part of the prose."""
    fences = list(_FENCE.finditer(text))
    for opening, closing in reversed(list(zip(fences[::2], fences[1::2], strict=False))):
        if opening[1] in _SHELLS:
            command = text[opening.end() : closing.start()].strip()
            return text[: opening.start()] + text[closing.end() :], [("bash", command)]
    return text, []


def _written_call(text: str) -> _WrittenCall:
    """`name arguments`, or one object that holds both."""
    whole = record(_literal(text))
    if name := word(whole.get("name")):
        return name, first(whole, "arguments", "args", "parameters", "input")
    name = _NAME.findall(text[:200])[0]
    return name, text[len(name) :].strip()


def _literal(text: str) -> object:
    value = decoded(text)
    if isinstance(value, str) and text.startswith("{'"):
        faults = suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError)
        with faults, warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text)
    return value


def _split_functions(text: str) -> _ProseAndCalls:
    before, *pieces = _FUNCTION.split(text)
    prose = [before]
    calls: list[_WrittenCall] = []
    for name, piece in zip(pieces[::2], pieces[1::2], strict=True):
        body, _, after = piece.partition("</function>")
        _, *named = _PARAMETER.split(body)
        values = (value.partition("</parameter>")[0].strip("\n") for value in named[1::2])
        calls.append((name, dict(zip(named[::2], values, strict=True)) or body.strip()))
        prose.append(after)
    return "".join(prose), calls


def _split_tagged(text: str) -> _ProseAndCalls:
    before, *pieces = text.split("<tool_call>")
    prose, calls = [before], []
    for piece in pieces:
        body, closed, after = piece.partition("</tool_call>")
        if closed:
            calls.append(_written_call(body.strip()))
        prose.append(after if closed else f"<tool_call>{piece}")
    return "".join(prose), calls
