"""Runs that are a list of messages, bare or inside an object."""

from dataclasses import replace

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder
from .dialects import dialect, unknown_roles
from .messages import add_messages, role_of
from .values import Record, count, decoded, dig, first, records, text_of, word

_PLACES = (
    ("messages",), ("history",), ("traj",), ("conversations",), ("conversation",),
    ("trajectory",), ("output", "messages"), ("outputs", "messages"), ("values", "messages"),
    ("chat_history",), ("turns",), ("input",), ("contents",), ("body", "messages"),
    ("request", "messages"),
)  # fmt: skip


def run_name(document: Record) -> str:
    return word(first(document, "id", "run_id", "instance_id", "task_id", "session_id"))


def read_conversation(document: Record, source_format: str = "") -> Transcript | None:
    messages = messages_in(document)
    if not messages:
        return None
    harness = _harness(document)
    run = Builder(source_format or harness or dialect(messages))
    run.system.append(text_of(first(document, "system", "instructions")))
    run.model = word(
        first(document, "model", "modelId")
        or dig(document, "info", "config", "model", "model_name")
    )
    run.context_window = count(document.get("context_window"))
    if harness == "mini-swe-agent":
        messages = _with_observations(messages)
    add_messages(run, messages, fenced=harness.endswith("swe-agent"))
    return replace(run.finished(run_name(document)), notes=tuple(unknown_roles(messages)))


def messages_in(document: Record) -> list[Record]:
    for place in _PLACES:
        found = records(decoded(dig(document, *place)))
        # SWE-agent opens its history with a demonstration, which the model did not write.
        if any(map(role_of, found)):
            return [each for each in found if not each.get("is_demo")]
    return []


def _harness(document: Record) -> str:
    if word(document.get("trajectory_format")).startswith("mini") or dig(
        document, "info", "mini_version"
    ):
        return "mini-swe-agent"
    if "history" in document and "trajectory" in document:
        return "swe-agent"
    return "tau-bench" if "traj" in document else ""


def _with_observations(messages: list[Record]) -> list[Record]:
    """The harness answers every reply, also one whose command it could not parse."""
    before = ["", *map(role_of, messages)]
    return [
        {**message, "role": "tool"}
        if (role, role_of(message)) == ("assistant", "user")
        else message
        for role, message in zip(before, messages, strict=False)
    ]
