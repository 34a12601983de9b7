"""Lists of messages, as OpenAI, Anthropic, LangChain and ShareGPT write them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from collapsescope.app.errors import counted, listing

from .builder import Builder, DraftTurn
from .embedded import split_fenced, split_marked, written_call
from .values import (
    Record,
    decoded,
    dig,
    first,
    prompt_tokens,
    record,
    records,
    serialised,
    text_of,
    timestamp,
    word,
)

_SPEAKERS = {
    "system": ("system", "developer"),
    "user": ("user", "human", "customer"),
    "assistant": ("assistant", "ai", "gpt", "model", "agent", "bot", "chatgpt", "claude"),
    "tool": ("tool", "function", "observation", "environment", "ipython", "tool_result",
             "tool_response", "function_response", "function_call_output",
             "custom_tool_call_output", "local_shell_call_output"),
    "call": ("function_call", "tool_call", "tool_use", "custom_tool_call", "local_shell_call",
             "web_search_call"),
}  # fmt: skip
_ROLES = {name: role for role, names in _SPEAKERS.items() for name in names}
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call")
_RESULT_BLOCKS = ("tool_result", "tool-result", "tool_call_response")
_OBSERVATION = re.compile(
    r"\s*(observation\b|<returncode>|<output>|<tool_response>|execution result|exit code"
    r"|(command )?output:|stdout)|.*(\(Open file: |bash-\$)",
    re.IGNORECASE | re.DOTALL,
)


def role_of(message: Record) -> str:
    """One of system, user, assistant, tool and call; empty if this is no message."""
    name = word(first(_unwrapped(message), "role", "from", "speaker", "sender", "type"))
    name = unicodedata.normalize("NFKC", name).strip(" \t.:").lower()
    return _ROLES.get(name.removesuffix("chunk").removesuffix("message"), "")


def unknown_roles(messages: Sequence[Record]) -> list[str]:
    """A note on the messages that are left out, if there are any."""
    names = [word(first(each, "role", "from")) for each in messages if not role_of(each)]
    if not (unknown := [name for name in names if name not in ("", "exit")]):
        return []
    roles = listing(dict.fromkeys(unknown))
    return [f"Left out {counted(len(unknown), 'message')} with an unknown role: {roles}."]


def _content_of(message: Record) -> object:
    return first(message, "content", "value", "parts", "text", "output", "message")


def dialect(messages: Sequence[Record]) -> str:
    if any("from" in each for each in messages):
        return "sharegpt"
    if not any("role" in each for each in messages) or any(
        each.get("type") in ("human", "ai") for each in messages
    ):
        return "langchain"
    kinds = (block.get("type") for each in messages for block in records(each.get("content")))
    anthropic = any(kind in ("tool_use", "tool_result", "thinking") for kind in kinds)
    return "anthropic" if anthropic else "openai"


def add_messages(run: Builder, messages: Sequence[Record], *, fenced: bool = False) -> None:
    """With `fenced`, a shell block is known to be a command."""
    spoken = [(role, _unwrapped(each)) for each in messages if (role := role_of(each))]
    fenced = fenced or _works_by_fences(spoken)
    previous, observed = "", False
    for role, message in spoken:
        content = _content_of(message)
        if role == "system":
            run.system.append(text_of(content))
        elif role == "assistant":
            observed = _add_reply(run, message, fenced)
        elif role == "call":
            # A ShareGPT call is a reply of its own; an item of OpenAI's Responses API is a part.
            joins = previous in ("assistant", "call") and "from" not in message
            _add_call_item(run, run.turns[-1] if joins else run.reply(), message)
        elif role == "user" and any(map(_is_result, records(content))):
            add_user(run, content)
        elif role == "tool" or observed or (previous == "assistant" and _is_observation(message)):
            _add_result(run, message)
            observed = False
        else:
            add_user(run, content)
        previous = role


def add_user(run: Builder, content: object) -> None:
    for block in _blocks(content):
        if _is_result(block):
            _add_result_block(run, block)
        else:
            run.request(text_of(block))


def _add_result(run: Builder, message: Record) -> None:
    content = _content_of(message)
    blocks = list(filter(_is_result, records(content)))
    for block in blocks:
        _add_result_block(run, block)
    if not blocks:
        run.result(text_of(content), word(first(message, "tool_call_id", "call_id", "tool_use_id")))


def add_content(run: Builder, turn: DraftTurn, content: object) -> None:
    for block in _blocks(content):
        fields = record(block)
        if fields.get("type") in _CALL_BLOCKS or first(fields, "function_call", "functionCall"):
            add_call(run, turn, fields)
        elif _is_result(block):
            _add_result_block(run, block)
        else:
            turn.texts.append(text_of(block))


def add_call(run: Builder, turn: DraftTurn, call: Record) -> None:
    inner = record(first(call, "function", "function_call", "functionCall", "custom")) or call
    name = word(first(inner, "name", "function_name", "toolName", "type")).removesuffix("_call")
    arguments = first(inner, "arguments", "args", "input", "action")
    run.call(
        turn, name, arguments, word(first(call, "call_id", "tool_call_id", "toolCallId", "id"))
    )


def _add_call_item(run: Builder, turn: DraftTurn, item: Record) -> None:
    if (content := _content_of(item)) is None or "name" in item:
        add_call(run, turn, item)
        return
    written: Sequence[object] = records(decoded(content))
    for each in written or [content]:
        run.call(turn, *written_call(serialised(each).strip()))


def _add_reply(run: Builder, message: Record, fenced: bool) -> bool:
    """True if the calls were in the text, so that the answer will come in a user's name."""
    response = record(dig(message, "extra", "response") or message.get("response_metadata"))
    when = first(message, "timestamp", "created_at", "time") or response.get("created")
    turn = run.reply(timestamp(when))
    usage = first(message, "usage", "usage_metadata") or first(response, "usage", "token_usage")
    turn.context_tokens = prompt_tokens(usage) or prompt_tokens(message)
    run.model = word(message.get("model") or first(response, "model", "model_name")) or run.model
    turn.texts.append(text_of(message.get("reasoning_content")))
    add_content(run, turn, _content_of(message))
    if not turn.calls:
        for call in _listed_calls(message):
            add_call(run, turn, call)
    return not turn.calls and _split_text(run, turn, fenced=fenced, action=message.get("action"))


def _split_text(run: Builder, turn: DraftTurn, *, fenced: bool, action: object = None) -> bool:
    """Move calls out of the turn's text. `action` is the command as the harness parsed it."""
    prose, calls = split_marked("\n".join(turn.texts))
    if fenced and not calls:
        prose, calls = split_fenced(prose)
        if not calls and (command := word(action).strip()):
            prose, calls = prose.replace(command, ""), [("bash", command)]
    turn.texts = [prose]
    for name, arguments in calls:
        run.call(turn, name, arguments)
    return bool(calls)


def _listed_calls(message: Record) -> list[Record]:
    for holder in (message, record(message.get("additional_kwargs"))):
        listed = decoded(first(holder, "tool_calls", "function_call"))
        if calls := records(listed if isinstance(listed, list | tuple) else [listed]):
            return calls
    return []


def _unwrapped(message: Record) -> Record:
    """LangChain keeps the fields under `data` or `kwargs`, and a response under `choices`."""
    if "role" in message:
        return message
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        return {**record(message.get("kwargs")), "type": path[-1]}
    if choices := records(message.get("choices")):
        return {**message, **record(choices[0].get("message"))}
    return {**message, **record(first(message, "data", "message"))}


def _blocks(content: object) -> Sequence[object]:
    return content if isinstance(content, list | tuple) else [content]


def _is_result(block: object) -> bool:
    fields = record(block)
    answers = first(fields, "function_response", "functionResponse")
    return bool(answers) or word(fields.get("type")).endswith(_RESULT_BLOCKS)


def _add_result_block(run: Builder, block: object) -> None:
    fields = record(first(record(block), "function_response", "functionResponse") or block)
    text = text_of(first(fields, "content", "response", "result", "output"))
    run.result(text, word(first(fields, "tool_use_id", "toolCallId", "id")))


def _is_observation(message: Record) -> bool:
    wrapped = text_of(_content_of(message)).lstrip().startswith("<tool_response>")
    return wrapped or message.get("message_type") == "observation"


def _works_by_fences(spoken: list[tuple[str, Record]]) -> bool:
    """Most turns end in a shell block, and most answers to those look like its output."""
    texts = [(role, text_of(_content_of(message))) for role, message in spoken]
    answers = [
        role == "tool" or bool(_OBSERVATION.match(answer))
        for (speaker, text), (role, answer) in pairwise(texts)
        if speaker == "assistant" and text.rstrip().endswith("```") and split_fenced(text)[1]
    ]
    turns = sum(role == "assistant" for role, _ in texts[:-1])
    return 2 * len(answers) > turns and 2 * sum(answers) > len(answers)
