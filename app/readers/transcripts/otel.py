"""Model calls in `gen_ai.*` spans, as messages."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder
from .messages import add_messages, role_of
from .spans import Span
from .values import Record, count, decoded, dig, first, records, text_of, word

_NOT_CALLS = ("execute_tool", "embeddings", "create_agent")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args")


def read_otel(spans: list[Span]) -> list[Transcript]:
    """One run for each conversation, or for each trace that names none."""
    conversations = {
        span.trace: name
        for span in spans
        if (name := word(first(span.attributes, "gen_ai.conversation.id", "session.id")))
    }
    runs: dict[str, list[Span]] = {conversations.get(s.trace, s.trace): [] for s in spans}
    for span in sorted([*_model_calls(spans), *filter(_is_tool, spans)], key=lambda s: s.order):
        runs[conversations.get(span.trace, span.trace)].append(span)
    return [_run(name, steps) for name, steps in runs.items() if steps]


def _is_tool(span: Span) -> bool:
    return span.attributes.get("gen_ai.operation.name") == "execute_tool"


def _tokens(span: Span) -> int | None:
    return count(first(span.attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"))


def _model_calls(spans: list[Span]) -> list[Span]:
    """Each layer of a framework records the same call, so only the innermost span counts."""
    by_id = {(span.trace, span.id): span for span in spans}
    calls = [
        span
        for span in by_id.values()
        if span.attributes.get("gen_ai.operation.name") not in _NOT_CALLS
        and (_tokens(span) or _outputs(span))
    ]
    outer: set[tuple[str, str]] = set()
    for call in calls:
        key = call.trace, call.parent
        while key in by_id and key not in outer:
            outer.add(key)
            key = call.trace, by_id[key].parent
    innermost = (
        _with_outer(call, by_id.get((call.trace, call.parent)))
        for call in calls
        if (call.trace, call.id) not in outer
    )
    unique = {
        (
            call.trace,
            word(call.attributes.get("gen_ai.response.id")) or call.id,
            _tokens(call),
        ): call
        for call in innermost
    }
    return list(unique.values())


def _with_outer(call: Span, parent: Span | None) -> Span:
    """The text may be recorded only one layer up."""
    if parent and _tokens(call) and _tokens(parent) == _tokens(call):
        return replace(call, attributes={**parent.attributes, **call.attributes})
    return call


def _run(name: str, spans: list[Span]) -> Transcript:
    messages: list[Record] = []
    tools: list[Span] = []
    reply: dict[str, Any] = {}
    for span in spans:
        if _is_tool(span):
            tools.append(span)
            continue
        messages += _new_inputs(span) or _tool_results(reply, tools)
        reply, tools = _reply(span), []
        messages.append(reply)
    run = Builder("otel")
    run.system += [text_of(decoded(s.attributes.get("gen_ai.system_instructions"))) for s in spans]
    add_messages(run, [*messages, *_tool_results(reply, tools)])
    return run.finished(name)


def _reply(span: Span) -> dict[str, Any]:
    return {
        **next(iter(_outputs(span)), {}),
        "role": "assistant",
        "timestamp": span.start,
        "prompt_tokens": _tokens(span),
        "model": first(span.attributes, "gen_ai.response.model", "gen_ai.request.model"),
    }


def _tool_results(reply: dict[str, Any], tools: list[Span]) -> list[Record]:
    """Where no prompt repeats them, tool spans give the results, and `reply` its calls."""
    calls = [
        {
            "id": tool.attributes.get("gen_ai.tool.call.id"),
            "name": tool.attributes.get("gen_ai.tool.name"),
            "arguments": first(tool.attributes, *_ARGUMENTS),
        }
        for tool in tools
    ]
    reply.setdefault("tool_calls", calls)
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": result}
        for call, tool in zip(calls, tools, strict=True)
        if (result := first(tool.attributes, *_RESULT)) is not None
    ]


def _new_inputs(span: Span) -> list[Record]:
    """A prompt repeats the history, so only what follows its last reply is new."""
    sent = _messages(span, "gen_ai.input.messages", "gen_ai.prompt") or records(
        dig(decoded(span.attributes.get("gcp.vertex.agent.llm_request")), "contents")
    )
    last = max((at for at, each in enumerate(sent) if role_of(each) == "assistant"), default=-1)
    return [each for at, each in enumerate(sent) if at > last or role_of(each) == "system"]


def _outputs(span: Span) -> list[Record]:
    return _messages(span, "gen_ai.output.messages", "gen_ai.completion") or records(
        [dig(decoded(span.attributes.get("gcp.vertex.agent.llm_response")), "content")]
    )


def _messages(span: Span, key: str, older_key: str) -> list[Record]:
    whole = decoded(first(span.attributes, key, older_key))
    if isinstance(whole, str):
        return [{"role": "user", "content": whole}]
    return records(whole) or [_unflattened(each) for each in _numbered(span.attributes, older_key)]


def _unflattened(message: Record) -> Record:
    blocks = records(decoded(message.get("content")))
    typed = {"content": blocks} if blocks and all("type" in each for each in blocks) else {}
    return {**message, **typed, "tool_calls": _numbered(message, "tool_calls")}


def _numbered(flat: Record, prefix: str) -> list[Record]:
    """The objects that were flattened to keys of the form `prefix.N.field`."""
    found: defaultdict[int, dict[str, object]] = defaultdict(dict)
    for key, value in flat.items():
        if key.startswith(f"{prefix}."):
            number, _, name = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdecimal() and len(number) < 10:
                found[int(number)][name.removeprefix("function.")] = value
    return [found[number] for number in sorted(found)]
