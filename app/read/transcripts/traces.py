"""From the steps of a trace to runs: one for each conversation, and one for each agent inside it.

Each model call is a span that repeats the history.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby, islice, takewhile
from operator import attrgetter
from typing import Literal

from collapsescope.app.errors import counted
from collapsescope.core.agent.transcript import Transcript, Usage

from .builder import SUBAGENT, Builder
from .facts import with_facts
from .messages import add_messages, blocks_of, content_of, is_call, listed_calls, role_of, unwrapped
from .values import Record, decoded, dig, first, prompt_tokens, record, records, text_of, word

Kind = Literal["model", "tool", "agent", ""]


@dataclass(frozen=True)
class Step:
    """One span. Its `input` and `output` are in whatever form they were logged.

    tokens: the prompt's size, with or without the cached tokens in its `usage`.
    key: a tool call's id, or a model's id for its reply.
    """

    source_format: str
    trace: str
    id: str
    parent: str
    start: str | None
    kind: Kind = ""
    name: str = ""
    conversation: str = ""
    key: str = ""
    input: object = None
    output: object = None
    system: object = None
    model: str = ""
    tokens: int | None = None
    usage: Usage = Usage()
    failed: bool = False
    version: str = ""

    @property
    def address(self) -> tuple[str, str]:
        return self.trace, self.id

    @property
    def order(self) -> datetime:
        when = datetime.fromisoformat(self.start) if self.start else datetime.min
        return when if when.tzinfo else when.replace(tzinfo=UTC)


def kind_of(name: object) -> Kind:
    match word(name).lower():
        case "llm" | "generation" | "response" | "chat" | "generate_content" | "text_completion":
            return "model"
        case "tool" | "function" | "execute_tool":
            return "tool"
        case "agent" | "invoke_agent":
            return "agent"
    return ""


def unpacked(value: object) -> object:
    """Some exports encode as JSON what was JSON already."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    return decoded(value)


def prompt(sent: object) -> list[Record]:
    """The messages in a request's body, a list, a batch of one list, or a bare string."""
    value = unpacked(sent)
    if isinstance(value, dict) and not role_of(value):
        system = first(value, "system", "instructions")
        opening: list[Record] = [{"role": "system", "content": system}] if system else []
        return opening + prompt(first(value, "messages", "input", "contents", "prompt", "prompts"))
    if isinstance(value, str):
        return [{"role": "user", "content": value}]
    if isinstance(value, list):
        return [message for item in value for message in prompt(item)]
    # Langfuse appends the tools' definitions to a prompt, in the tools' name.
    return [
        message for message in records([value]) if dig(message, "content", "type") != "function"
    ]


def reply(output: object) -> Record:
    """One message, out of a response's body, its choices or its separate items."""
    content: list[object] = []
    calls: list[Record] = []
    tokens = None
    for item in _items(unpacked(output)):
        message = unwrapped(item)
        usage = first(message, "usage_metadata", "usage") or dig(message, "metadata", "usage")
        tokens = tokens or prompt_tokens(usage)
        if "toolName" in message or (role_of(message) == "call" and "role" not in message):
            calls.append(message)
        elif role_of(message) in ("assistant", "call") or "type" not in message:
            blocks = blocks_of(content_of(message))
            content += [message.get("reasoning_content"), *blocks]
            calls += [] if any(map(is_call, records(blocks))) else listed_calls(message)
        else:
            content.append(message)
    return {"role": "assistant", "content": content, "tool_calls": calls, "prompt_tokens": tokens}


def _items(value: object) -> Sequence[Record]:
    if isinstance(value, list):
        return [item for part in value for item in _items(part)]
    fields = record(value)
    if not fields:
        return [] if value is None else [{"content": value}]
    if "role" in fields or "lc" in fields:
        return [fields]
    if choices := first(fields, "choices", "generations", "candidates"):
        return _items(choices)[:1]
    inner = first(fields, "message", "messages", "output")
    if isinstance(inner, list | dict) and not fields.get("name"):
        return _items(inner)
    if "role" in record(fields.get("content")):
        return [fields["content"]]
    # What is left over is the model's structured output.
    known = (
        {"type", "toolName"} & fields.keys()
        or content_of(fields) is not None
        or listed_calls(fields)
    )
    return [fields if known else {"content": fields}]


Place = tuple[str, str]
_MAIN: Place = ("", "")
_trace = attrgetter("trace")


class _Tree:
    def __init__(self, steps: list[Step]) -> None:
        self.by_id = {step.address: step for step in steps}
        self.calls = sorted(self._innermost(), key=lambda call: call.order)
        owners = [agent for call in self.calls for agent in islice(self._agents(call), 1)]
        self._calling_agents = {agent.address for agent in owners}
        # Agents that work side by side take turns, where one that hands over is done.
        stints: Counter[tuple[str, str]] = Counter()
        for _, agents in groupby(sorted(owners, key=_trace), _trace):
            keys = (agent.address for agent in agents if self._nesting(agent) is None)
            stints.update(key for key, _ in groupby(keys))
        self._parallel = {key for key, number in stints.items() if number > 1}

    def above(self, step: Step) -> Iterator[Step]:
        seen = {step.id}
        parent = self.by_id.get((step.trace, step.parent))
        while parent and parent.id not in seen:
            seen.add(parent.id)
            yield parent
            parent = self.by_id.get((parent.trace, parent.parent))

    def place(self, step: Step) -> Place:
        """The id of the span that sets a step apart from the main run, and its agent's name."""
        agent = next(self._agents(step), None)
        if agent and agent.address in self._parallel:
            return agent.id, agent.name or "agent"
        if outer := self._nesting(agent or step):
            return outer.id, (agent.name or "agent") if agent else ""
        return _MAIN

    def _nesting(self, step: Step) -> Step | None:
        """The tool, or the agent with calls of its own, that a step runs inside."""
        for outer in self.above(step):
            if outer.kind == "tool" or outer.address in self._calling_agents:
                return outer
        return None

    def _agents(self, step: Step) -> Iterator[Step]:
        inside = takewhile(lambda outer: outer.kind != "tool", self.above(step))
        return (outer for outer in inside if outer.kind == "agent")

    def _innermost(self) -> list[Step]:
        """Each layer of a framework records the same call, and an agent's span their sum."""
        calls = [
            step
            for step in self.by_id.values()
            if step.kind != "tool" and (step.tokens or step.output)
        ]
        outer = set()
        for call in calls:
            nested = False
            for parent in self.above(call):
                nested |= parent.kind in ("tool", "agent")
                if not (nested and parent.kind == "model"):
                    outer.add(parent.address)
        unique = {
            (call.trace, call.key or call.id, call.tokens): self._completed(call)
            for call in calls
            if call.address not in outer
        }
        return list(unique.values())

    def _completed(self, call: Step) -> Step:
        """The text may be recorded only one layer up."""
        outer = next(self.above(call), None)
        if not outer or not call.tokens or outer.tokens != call.tokens:
            return call
        return replace(
            call,
            input=call.input or outer.input,
            output=call.output or outer.output,
            system=call.system or outer.system,
            model=call.model or outer.model,
        )


def read_steps(steps: list[Step]) -> list[Transcript]:
    tree = _Tree(steps)
    names: dict[str, str] = {}
    for step in sorted(steps, key=lambda step: step.order):
        if step.conversation and tree.place(step) == _MAIN:
            names.setdefault(step.trace, step.conversation)
    groups: dict[str, dict[Place, list[Step]]] = {
        names.get(step.trace, step.trace): defaultdict(list) for step in steps
    }
    used = [*tree.calls, *(step for step in tree.by_id.values() if step.kind == "tool")]
    written = {key: at for at, key in enumerate(tree.by_id)}
    for step in sorted(used, key=lambda step: (step.order, written[step.address])):
        place = tree.place(step)
        name = (place == _MAIN and step.conversation) or names.get(step.trace, step.trace)
        groups.setdefault(name, defaultdict(list))[place].append(step)
    return [run for name, places in groups.items() for run in _runs(name, places)]


def _runs(name: str, places: dict[Place, list[Step]]) -> Iterator[Transcript]:
    calls = {place: sum(step.kind != "tool" for step in steps) for place, steps in places.items()}
    # A tool that asks a model one question is not an agent.
    single_calls = {
        (tool, agent) for (tool, agent), n in calls.items() if tool and not agent and n == 1
    }
    if calls.get(_MAIN):
        note = f"Left out {counted(len(single_calls), 'model call')} made inside tools."
        yield replace(_run(name, places[_MAIN]), notes=(note,) if single_calls else ())
    for place, steps in places.items():
        if place != _MAIN and calls[place] and not (calls.get(_MAIN) and place in single_calls):
            yield replace(_run(f"{name}/{place[1] or place[0]}", steps), notes=(SUBAGENT,))


def _run(name: str, steps: list[Step]) -> Transcript:
    calls = [step for step in steps if step.kind != "tool"]
    sizes = iter(_prompt_sizes(calls))
    messages: list[Record] = []
    tools: list[Step] = []
    last: dict[str, object] = {}
    for step in steps:
        if step.kind == "tool":
            tools.append(step)
            continue
        messages += _between(last, tools, prompt(step.input))
        last, tools = {**reply(step.output), "timestamp": step.start, "model": step.model}, []
        last["usage"] = {
            "prompt_tokens": next(sizes) or last["prompt_tokens"],
            "output": step.usage.output,
            "cache_read": step.usage.cache_read,
            "cache_creation": step.usage.cache_written,
        }
        messages.append(last)
    run = Builder(calls[0].source_format, name)
    run.system += [text_of(decoded(call.system)) for call in calls]
    add_messages(run, [*messages, *_between(last, tools, [])])
    return with_facts(run.finished(), [{"version": step.version} for step in steps])


def _prompt_sizes(calls: list[Step]) -> list[int]:
    """Cached tokens should be part of the input. Where they ever exceed it, they are apart."""
    reads = {call.model for call in calls if call.usage.cache_read > (call.tokens or 0)}
    writes = {
        call.model
        for call in calls
        if call.usage.cache_read + call.usage.cache_written > (call.tokens or 0)
    }
    return [
        (call.tokens or 0)
        + (call.usage.cache_read if call.model in reads else 0)
        + (call.usage.cache_written if call.model in writes else 0)
        for call in calls
    ]


def _between(last: dict[str, object], tools: list[Step], sent: list[Record]) -> list[Record]:
    """What came after the `last` reply, which gets the tools' calls if it has none.

    A prompt repeats the history, so only what follows its last reply is new.
    """
    roles = [role_of(message) for message in sent]
    end = max((at for at, role in enumerate(roles) if role in ("assistant", "call")), default=-1)
    new = [message for at, message in enumerate(sent) if at > end or roles[at] == "system"]
    if not last:
        return new
    # Where content is not captured, all calls of one tool would look the same.
    tools = [tool for tool in tools if tool.input is not None or tool.output is not None]
    if not last["tool_calls"]:
        last["tool_calls"] = [
            {"id": tool.key, "name": tool.name, "arguments": tool.input} for tool in tools
        ]
    if (end >= 0 and roles[end + 1 :]) or "tool" in roles:
        failed = {tool.key for tool in tools if tool.failed and tool.key}
        return [
            {**message, "is_error": True}
            if word(message.get("tool_call_id")) in failed
            else message
            for message in new
        ]
    results: list[Record] = [
        {
            "role": "tool",
            "tool_call_id": tool.key,
            "content": unpacked(tool.output),
            "is_error": tool.failed,
        }
        for tool in tools
        if tool.output is not None
    ]
    return results + new
