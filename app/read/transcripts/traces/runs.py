"""From spans to runs: one for each conversation or trace, and one for each agent inside it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice, takewhile
from operator import attrgetter

from collapsescope.app.errors import counted
from collapsescope.core.agent.transcript import Transcript

from ..builder import SUBAGENT, Builder
from ..messages import add_messages, role_of
from ..values import Record, decoded, text_of
from .steps import Step, prompt, reply, unpacked

Place = tuple[str, str]
_MAIN: Place = ("", "")
_trace = attrgetter("trace")


class _Tree:
    def __init__(self, steps: list[Step]) -> None:
        self.by_id = {(step.trace, step.id): step for step in steps}
        self.calls = self._innermost()
        self.calls.sort(key=lambda call: call.order)
        owners = [agent for call in self.calls for agent in islice(self._agents(call), 1)]
        self._speaking = {(agent.trace, agent.id) for agent in owners}
        # Agents that work side by side take turns, where one that hands over is done.
        spells = Counter(
            key
            for _, same in groupby(sorted(owners, key=_trace), _trace)
            for key, _ in groupby((a.trace, a.id) for a in same if self._nesting(a) is None)
        )
        self._parallel = {key for key, number in spells.items() if number > 1}

    def above(self, step: Step) -> Iterator[Step]:
        seen = {step.id}
        while step.parent not in seen and (parent := self.by_id.get((step.trace, step.parent))):
            seen.add(parent.id)
            yield (step := parent)

    def place(self, step: Step) -> Place:
        """The id of the span that sets a step apart from the main run, and its agent's name."""
        agent = next(self._agents(step), None)
        if agent and (agent.trace, agent.id) in self._parallel:
            return agent.id, agent.name or "agent"
        if outer := self._nesting(agent or step):
            return outer.id, (agent.name or "agent") if agent else ""
        return _MAIN

    def _nesting(self, step: Step) -> Step | None:
        """The tool, or the agent with calls of its own, that a step runs inside."""
        above = self.above(step)
        return next(
            (s for s in above if s.kind == "tool" or (s.trace, s.id) in self._speaking), None
        )

    def _agents(self, step: Step) -> Iterator[Step]:
        inside = takewhile(lambda each: each.kind != "tool", self.above(step))
        return (each for each in inside if each.kind == "agent")

    def _innermost(self) -> list[Step]:
        """Each layer of a framework records the same call, and an agent's span their sum."""
        calls = [s for s in self.by_id.values() if s.kind != "tool" and (s.tokens or s.said)]
        outer = set()
        for call in calls:
            nested = False
            for each in self.above(call):
                nested |= each.kind in ("tool", "agent")
                if not (nested and each.kind == "model"):
                    outer.add((each.trace, each.id))
        unique = {
            (call.trace, call.key or call.id, call.tokens): self._completed(call)
            for call in calls
            if (call.trace, call.id) not in outer
        }
        return list(unique.values())

    def _completed(self, call: Step) -> Step:
        """The text may be recorded only one layer up."""
        outer = next(self.above(call), None)
        if not outer or not call.tokens or outer.tokens != call.tokens:
            return call
        return replace(
            call,
            sent=call.sent or outer.sent,
            said=call.said or outer.said,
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
    for step in sorted(used, key=lambda step: (step.order, written[step.trace, step.id])):
        place = tree.place(step)
        name = (place == _MAIN and step.conversation) or names.get(step.trace, step.trace)
        groups.setdefault(name, defaultdict(list))[place].append(step)
    return [run for name, places in groups.items() for run in _runs(name, places)]


def _runs(name: str, places: dict[Place, list[Step]]) -> Iterator[Transcript]:
    calls = {place: sum(step.kind != "tool" for step in steps) for place, steps in places.items()}
    # A tool that asks a model one question is not an agent.
    asides = {(tool, agent) for (tool, agent), n in calls.items() if tool and not agent and n == 1}
    if calls.get(_MAIN):
        note = f"Left out {counted(len(asides), 'model call')} made inside tools."
        yield replace(_run(name, places[_MAIN]), notes=(note,) if asides else ())
    for place, steps in places.items():
        if place != _MAIN and calls[place] and not (calls.get(_MAIN) and place in asides):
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
        messages += _between(last, tools, prompt(step.sent))
        last, tools = {**reply(step.said), "timestamp": step.start, "model": step.model}, []
        last["prompt_tokens"] = next(sizes) or last["prompt_tokens"]
        messages.append(last)
    run = Builder(calls[0].source_format)
    run.system += [text_of(decoded(call.system)) for call in calls]
    add_messages(run, [*messages, *_between(last, tools, [])])
    return run.finished(name)


def _prompt_sizes(calls: list[Step]) -> list[int]:
    """Cached tokens should be part of the input. Where they ever exceed it, they are apart."""
    reads = {c.model for c in calls if c.cache_read > (c.tokens or 0)}
    writes = {c.model for c in calls if c.cache_read + c.cache_written > (c.tokens or 0)}
    return [
        (call.tokens or 0)
        + (call.cache_read if call.model in reads else 0)
        + (call.cache_written if call.model in writes else 0)
        for call in calls
    ]


def _between(last: dict[str, object], tools: list[Step], sent: list[Record]) -> list[Record]:
    """What came after the `last` reply, which gets the tools' calls if it has none.

    A prompt repeats the history, so only what follows its last reply is new.
    """
    roles = [role_of(each) for each in sent]
    end = max((at for at, role in enumerate(roles) if role in ("assistant", "call")), default=-1)
    new = [each for at, each in enumerate(sent) if at > end or roles[at] == "system"]
    if not last:
        return new
    # Where content is not captured, all calls of one tool would look the same.
    tools = [tool for tool in tools if tool.sent is not None or tool.said is not None]
    if not last["tool_calls"]:
        last["tool_calls"] = [{"id": t.key, "name": t.name, "arguments": t.sent} for t in tools]
    if (end >= 0 and roles[end + 1 :]) or "tool" in roles:
        return new
    results: list[Record] = [
        {"role": "tool", "tool_call_id": tool.key, "content": unpacked(tool.said)}
        for tool in tools
        if tool.said is not None
    ]
    return results + new
