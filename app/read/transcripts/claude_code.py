"""Claude Code sessions: one line for each block of a message."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from collapsescope.app.errors import counted
from collapsescope.core.agent.transcript import Transcript

from .builder import SUBAGENT, Builder, DraftTurn
from .conversations import refuse_foreign
from .facts import with_facts
from .messages import add_content, add_user, is_result
from .values import (
    Record,
    count,
    dig,
    first,
    record,
    records,
    text_of,
    word,
)


class _Chain(NamedTuple):
    """The lines of one run."""

    is_subagent: bool
    name: str


def is_claude_code(line: Record) -> bool:
    return (
        line.get("type") in ("user", "assistant")
        and "content" in record(line.get("message"))
        and "role" not in line
    )


def read_claude_code(lines: list[Record]) -> list[Transcript]:
    """Main sessions first, then their subagents."""
    # Other agents borrow these lines, and log their calls in lines of their own.
    refuse_foreign([line for line in lines if line.get("type") == "tool_call"])
    chains = defaultdict(list)
    for chain, line in _chained(lines):
        chains[chain].append(line)
    windows = {}
    for line in lines:
        for model, usage in record(line.get("modelUsage")).items():
            if window := count(dig(usage, "contextWindow")):
                windows[model] = window
    chosen = [word(line.get("model")) for line in lines if line.get("subtype") == "init"]
    rewound, runs = _rewound(lines), []
    for chain in sorted(chains, key=lambda chain: chain.is_subagent):
        run = _run(chain, chains[chain], rewound)
        # A stream names its model with the "[1m]" that replies leave off, and ends with its window.
        names = (
            name for name in [*reversed(chosen), *windows] if name.partition("[")[0] == run.model
        )
        run.model = next(names, run.model)
        run.context_window = windows.get(run.model)
        runs.append(with_facts(run.finished(), _facts(lines, run.name, alone=len(chains) == 1)))
    return runs


def _facts(lines: list[Record], session: str, *, alone: bool) -> Iterator[Record]:
    """A stream's total cost includes its subagents', which are runs with costs of their own."""
    for line in lines:
        if word(first(line, "agentId", "sessionId", "session_id")) == session:
            version = first(line, "version", "claude_code_version")
            yield {"version": version, "branch": line.get("gitBranch")}
            if line.get("type") == "result":
                cost = line.get("total_cost_usd") if alone else None
                yield {"failed": line.get("is_error"), "cost_usd": cost}


def _rewound(lines: list[Record]) -> set[str]:
    """The ids of the lines that a rewind took back.

    A rewind leaves two prompts with one parent. Calls made side by side branch too, but not there.
    """
    prompts: dict[tuple[str, str], str] = {}
    parents: dict[str, str] = {}
    rewound = set()
    for line in lines:
        uuid, parent = word(line.get("uuid")), word(first(line, "parentUuid", "logicalParentUuid"))
        if not uuid or uuid in parents:
            continue
        parents[uuid] = parent
        if parent and _is_prompt(line):
            place = word(line.get("sessionId")), parent
            if place in prompts:
                rewound.add(prompts[place])
            prompts[place] = uuid
    for uuid, parent in parents.items():
        if parent in rewound:
            rewound.add(uuid)
    # The user may have gone back to a branch, which the session then ends on.
    latest = next(reversed(parents), "")
    return set() if latest in rewound else rewound


def _is_prompt(line: Record) -> bool:
    from_harness = line.get("isMeta") or line.get("isSidechain") or line.get("isCompactSummary")
    is_answer = any(map(is_result, records(dig(line, "message", "content"))))
    return line.get("type") == "user" and not from_harness and not is_answer


def _queued(line: Record) -> object:
    """What a person typed while the agent worked. Tasks and other agents use the queue too."""
    item = record(line.get("attachment"))
    typed = (
        item.get("type") == "queued_command"
        and item.get("commandMode") in ("prompt", None)
        and dig(item, "origin", "kind") in ("human", None)
        and not item.get("isMeta")
    )
    return item.get("prompt") if typed else None


def _chained(lines: list[Record]) -> Iterator[tuple[_Chain, Record]]:
    """A resumed session changes its id and repeats lines, so a line follows its parent."""
    known: dict[str, _Chain] = {}
    latest = {False: "", True: ""}
    for line in lines:
        uuid = word(line.get("uuid"))
        if uuid in known:
            continue
        side = bool(line.get("isSidechain") or line.get("parent_tool_use_id"))
        chain = known.get(word(first(line, "parentUuid", "logicalParentUuid")))
        if not chain or chain.is_subagent != side:
            chain = _Chain(side, _chain_name(line, side) or latest[side])
        if uuid:
            known[uuid] = chain
        if is_claude_code(line) or _queued(line) or line.get("subtype") == "compact_boundary":
            latest[side] = chain.name
            yield chain, line


def _chain_name(line: Record, side: bool) -> str:
    if not side:
        return word(first(line, "sessionId", "session_id"))
    opens = line.get("type") == "user" and "parentUuid" in line and not line["parentUuid"]
    return word(first(line, "agentId", "parent_tool_use_id") or (opens and line.get("uuid")))


def _run(chain: _Chain, lines: list[Record], rewound: set[str]) -> Builder:
    run = Builder("claude-code", chain.name)
    replies: dict[str, DraftTurn] = {}
    kept = [line for line in lines if word(line.get("uuid")) not in rewound]
    for line in kept:
        if line.get("subtype") == "compact_boundary" or line.get("isCompactSummary"):
            run.compacted = True
        elif line.get("type") == "assistant":
            _add_reply(run, replies, line)
        elif typed := _queued(line):
            run.request(text_of(typed))
        elif not line.get("isMeta"):
            add_user(run, dig(line, "message", "content"))
    run.notes = [SUBAGENT] if chain.is_subagent else []
    if len(kept) < len(lines):
        left_out = counted(len(lines) - len(kept), "line")
        run.notes.append(f"Left out {left_out} that a rewind took back.")
    return run


def _add_reply(run: Builder, replies: dict[str, DraftTurn], line: Record) -> None:
    message = record(line.get("message"))
    # The harness reports its own errors in the assistant's name.
    if message.get("model") == "<synthetic>" or line.get("isApiErrorMessage"):
        return
    key = word(message.get("id") or line.get("requestId"))
    if not key or key not in replies:
        replies[key] = run.reply(line.get("timestamp"))
    run.bill(replies[key], message.get("model"), message.get("usage"))
    add_content(run, replies[key], message.get("content"))
