"""Inspect's logs, as JSON or as an `.eval` archive. Each sample in each epoch is a run."""

import json
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.core.agent.transcript import Transcript

from .builder import SUBAGENT, Builder
from .documents import check_size, read_text
from .facts import with_facts
from .messages import add_messages
from .values import Record, count, dig, record, records, total, word

Agent = tuple[str, str]  # its span's id, and its name

_FIRST_MEMBERS = {"header.json", "_journal/start.json"}
_INPUT = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
_FROM_EVENT = ("model", "timestamp", "usage", "compacted")
_AS_JSON = "Turn it into JSON with: inspect log dump FILE > log.json"


def is_inspect(document: Record) -> bool:
    return _is_sample(document) or "task" in record(document.get("eval"))


def _is_sample(document: Record) -> bool:
    return {"epoch", "messages"} <= document.keys() and bool({"events", "target"} & document.keys())


def read_inspect(document: Record) -> list[Transcript]:
    samples = [document] if _is_sample(document) else records(document.get("samples"))
    return _checked([run for sample in samples for run in _sample(sample)])


def read_archive(source: Source) -> list[Transcript] | None:
    """None for any other zip, such as a workbook."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    runs: list[Transcript] = []
    try:
        with source.raw() as raw, zipfile.ZipFile(raw) as archive:
            # A sample that was run again is written again under its name.
            members = {member.filename: member for member in archive.infolist()}
            if not _FIRST_MEMBERS & members.keys():
                return None
            samples = [member for name, member in members.items() if name.startswith("samples/")]
            if any(member.filename.endswith("/skeleton.json") for member in samples):
                raise InputError(f"This Inspect log keeps its samples in chunks. {_AS_JSON}")
            check_size(sum(member.file_size for member in samples))
            for member in samples:
                with archive.open(member) as stream:
                    runs += _sample(record(json.loads(read_text(stream, "utf-8") or "{}")))
    except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, ValueError, RuntimeError):
        raise InputError(
            "This zip or Inspect log is damaged, locked or cut off. Save or download it again."
        ) from None
    return _checked(runs)


def _checked(runs: list[Transcript]) -> list[Transcript]:
    if not runs:
        raise InputError("This Inspect log holds no samples. Run the task with its samples logged.")
    return runs


def _sample(sample: Record) -> Iterator[Transcript]:
    """The sample's own messages, then those of its subagents, which only its events hold."""
    attachments = record(sample.get("attachments"))
    name, epoch = word(sample.get("id")), count(sample.get("epoch")) or 1
    name += f" (epoch {epoch})" if epoch > 1 else ""
    events = records(sample.get("events"))
    calls = list(_calls(events))
    own, used = _with_usage(records(sample.get("messages")), calls)
    score = next(iter(record(sample.get("scores")).values()), sample.get("score"))
    facts = {
        "metadata": sample.get("metadata"),
        "task": sample.get("id"),
        "epoch": epoch,
        "outcome": "error" if sample.get("error") else dig(score, "value"),
    }
    yield with_facts(_run(name, own, attachments), [facts])
    results = {word(event.get("id")): event for event in events if event.get("event") == "tool"}
    subagents: dict[Agent, list[Record]] = defaultdict(list)
    for call in calls:
        if call["agent"] and call["agent"] not in used:
            subagents[call["agent"]] += [call, *_answers(call, results)]
    for (_, agent), messages in subagents.items():
        yield replace(_run(f"{name}/{agent}", messages, attachments), notes=(SUBAGENT,))


def _run(name: str, messages: list[Record], attachments: Record) -> Transcript:
    run = Builder("inspect", name)
    add_messages(run, records(_resolved(messages, attachments)))
    return run.finished()


def _calls(events: list[Record]) -> Iterator[Record]:
    """The reply to each call outside the scorers, with what only its event knows."""
    spans = {word(event.get("id")): event for event in events if event.get("event") == "span_begin"}
    compacted: set[Agent | None] = set()
    for event in events:
        if event.get("event") not in ("model", "compaction") or event.get("error"):
            continue
        enclosing = _enclosing(spans, word(event.get("span_id")))
        agents = (key for key, span in enclosing.items() if span.get("type") == "agent")
        agent = next(((key, word(enclosing[key].get("name"))) for key in agents), None)
        if event["event"] == "compaction":
            compacted.add(agent)
        elif not any(span.get("type") in ("scorer", "scorers") for span in enclosing.values()):
            output = record(event.get("output"))
            choice = next(iter(records(output.get("choices"))), {})
            usage = record(output.get("usage"))
            size = count(output.get("input_context_tokens")) or total(usage, *_INPUT)
            yield {
                **record(choice.get("message")),
                "model": event.get("model"),
                "timestamp": event.get("timestamp"),
                "usage": {**usage, "prompt_tokens": size},
                "compacted": agent in compacted,
                "agent": agent,
            }
            compacted.discard(agent)


def _enclosing(spans: dict[str, Record], key: str) -> dict[str, Record]:
    """From the inside out."""
    found: dict[str, Record] = {}
    while key in spans and key not in found:
        found[key] = spans[key]
        key = word(spans[key].get("parent_id"))
    return found


def _with_usage(messages: list[Record], calls: list[Record]) -> tuple[list[Record], set[Agent]]:
    """The messages, and the agents that wrote them.

    A reply is found by its id. One that has none, or was edited since, is its agent's next.
    """
    places = {word(call["id"]): at for at, call in enumerate(calls) if call.get("id")}
    claimed = {places.get(word(message.get("id"))) for message in messages}
    filled, agents, last = [], set(), -1
    for message in messages:
        at = places.get(word(message.get("id")))
        if at is None and message.get("role") == "assistant" and message.get("source") != "input":
            unclaimed = (place for place in range(last + 1, len(calls)) if place not in claimed)
            if last >= 0:
                agent = calls[last]["agent"]
                at = next((place for place in unclaimed if calls[place]["agent"] == agent), None)
            else:
                at = next(unclaimed, None)
        if at is not None:
            last, message = at, {**message, **{key: calls[at][key] for key in _FROM_EVENT}}
            agents.add(calls[at]["agent"])
        filled.append(message)
    return filled, agents


def _answers(call: Record, results: dict[str, Record]) -> Iterator[Record]:
    for tool_call in records(call.get("tool_calls")):
        if event := results.get(word(tool_call.get("id"))):
            content = dig(event, "error", "message") or event.get("result")
            answer = {"role": "tool", "tool_call_id": event.get("id"), "content": content}
            yield answer | {"error": event.get("error")}


def _resolved(value: object, attachments: Record) -> object:
    """Long texts and images are stored once, and referred to."""
    if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
        return attachments.get(value.partition("://")[2], value)
    if isinstance(value, list):
        return [_resolved(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments) for key, item in value.items()}
    return value
