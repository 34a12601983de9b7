"""The logs of OpenHands and Pydantic AI, and the Agent Trajectory Interchange Format (ATIF)."""

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder, DraftTurn
from .messages import add_call, add_content, add_user, role_of
from .values import (
    Record,
    count,
    dig,
    digest,
    first,
    marks_failure,
    record,
    records,
    text_of,
    word,
)

_NOT_REPLIES = ("null", "change_agent_state", "recall", "condensation_request")
_NOT_RESULTS = ("null", "agent_state_changed", "recall", "condense")
_NOT_ARGUMENTS = ("thought", "final_thought", "blocking", "hidden", "confirmation_state", "kind")
_REFUSALS = ("AgentErrorEvent", "UserRejectObservation")
# The harness sends this as the user when a run has nobody to answer a question.
_NUDGE = "Please continue working on the task on whatever approach you think is suitable"


def is_openhands(event: Record) -> bool:
    acts = "action" in event or "llm_message" in event or event.get("kind") == "ActionEvent"
    return acts and event.get("source") in ("agent", "user") and "role" not in event


def read_openhands(events: list[Record]) -> list[Transcript]:
    run = Builder("openhands")
    replies: dict[str, DraftTurn] = {}
    for event in events:
        action = event.get("action") or event.get("tool_call")
        stated = dig(event, "llm_metrics", "accumulated_token_usage", "context_window")
        run.context_window = count(stated) or run.context_window
        if action == "condensation" or event.get("kind") == "Condensation":
            run.compacted = True
        elif action == "system" or "system_prompt" in event:
            run.system.append(_words(event))
        elif action == "message" or "llm_message" in event:
            _add_message(run, event)
        elif action and action not in _NOT_REPLIES and event.get("source") == "agent":
            _add_action(run, replies, event)
        elif "observation" in event or event.get("kind") in _REFUSALS:
            _add_observation(run, event)
    return [run.finished()]


def _words(event: Record) -> str:
    content = dig(event, "args", "content") or dig(event, "llm_message", "content")
    return text_of(content or first(event, "system_prompt", "message"))


def _reply(run: Builder, event: Record) -> DraftTurn:
    response = record(dig(event, "tool_call_metadata", "model_response"))
    return run.reply(event.get("timestamp"), response.get("model"), response.get("usage"))


def _add_message(run: Builder, event: Record) -> None:
    if event.get("source") == "agent":
        _reply(run, event).texts.append(_words(event))
    elif event.get("source") == "user" and not _words(event).startswith(_NUDGE):
        run.request(_words(event))


def _add_action(run: Builder, replies: dict[str, DraftTurn], event: Record) -> None:
    """Parallel calls are separate actions that share one response."""
    metadata = record(event.get("tool_call_metadata"))
    key = word(dig(metadata, "model_response", "id") or event.get("llm_response_id"))
    if not key or key not in replies or replies[key] is not run.turns[-1]:
        replies[key] = _reply(run, event)
    turn, args = replies[key], record(event.get("args") or event.get("action"))
    turn.texts += [text_of(thought) for thought in (event.get("thought"), args.get("thought"))]
    turn.texts.append(text_of(args.get("final_thought")))
    # A call that could not be carried out has no action.
    invalid = {} if event.get("action") else record(event.get("tool_call"))
    if written := _as_written(metadata) or invalid:
        add_call(run, turn, written)
    else:
        name = word(metadata.get("function_name") or first(event, "tool_name", "action"))
        arguments = {key: value for key, value in args.items() if key not in _NOT_ARGUMENTS}
        run.call(turn, name, arguments, _call_id(event, "id"))


def _as_written(metadata: Record) -> Record:
    """The model's own call, without the defaults that the harness adds to `args`."""
    for choice in records(dig(metadata, "model_response", "choices")):
        for call in records(dig(choice, "message", "tool_calls")):
            if call.get("id") == metadata.get("tool_call_id"):
                return call
    return {}


def _add_observation(run: Builder, event: Record) -> None:
    observation = event.get("observation")
    if observation in _NOT_RESULTS or event.get("source") == "user":
        return
    if observation == "error" and _answers_nothing(run, event):
        run.call(_reply(run, event), "invalid call", "")
    fields = record(observation) or record(event.get("extras"))
    content = first(event, "content", "error", "rejection_reason")
    screenshot = first(fields, "screenshot_data", "screenshot")
    run.result(
        [content or first(fields, "content", "output"), screenshot and digest(screenshot)],
        _call_id(event, "cause"),
        failed=observation == "error"
        or any(map(marks_failure, [event, fields, record(fields.get("metadata"))])),
    )


def _answers_nothing(run: Builder, event: Record) -> bool:
    """Of a reply that it could not parse, version 0 logs the error alone."""
    return event.get("source") == "agent" and not run.awaits_result and not _call_id(event, "cause")


def _call_id(event: Record, fallback: str) -> str:
    named = dig(event, "tool_call_metadata", "tool_call_id") or event.get("tool_call_id")
    return word(named or event.get(fallback))


def is_atif(document: Record) -> bool:
    steps = records(document.get("steps"))
    return word(document.get("schema_version")).upper().startswith("ATIF") or any(
        step.get("source") == "agent" and "step_id" in step for step in steps
    )


def read_atif(document: Record) -> Transcript:
    run = Builder("atif", document.get("session_id"))
    run.model = word(dig(document, "agent", "model_name"))
    for step in records(document.get("steps")):
        role = role_of({"role": step.get("source")})
        if dig(step, "extra", "context_management", "type") == "compaction":
            run.compacted = True
        elif role == "assistant":
            _add_atif_step(run, step)
        elif role == "user":
            add_user(run, step.get("message"))
        elif not run.turns:
            run.system.append(text_of(step.get("message")))
    return run.finished()


def _add_atif_step(run: Builder, step: Record) -> None:
    turn = run.reply(step.get("timestamp"), step.get("model_name"), step.get("metrics"))
    if step.get("reasoning_content") != step.get("message"):
        turn.texts.append(text_of(step.get("reasoning_content")))
    add_content(run, turn, step.get("message"))
    for call in records(step.get("tool_calls")):
        add_call(run, turn, call)
    for result in records(dig(step, "observation", "results")):
        run.result(result.get("content"), result.get("source_call_id"))


def is_pydantic_ai(message: Record) -> bool:
    is_message = message.get("kind") in ("request", "response")
    return is_message and any("part_kind" in part for part in records(message.get("parts")))


def read_pydantic_ai(messages: list[Record]) -> list[Transcript]:
    runs: dict[str, Builder] = {}
    name = ""
    for message in filter(is_pydantic_ai, messages):
        name = word(message.get("conversation_id")) or name
        run = runs.setdefault(name, Builder("pydantic-ai", name))
        if message["kind"] == "response":
            _add_pydantic_response(run, message)
        else:
            _add_pydantic_request(run, message)
    return [run.finished() for run in runs.values()]


def _add_pydantic_request(run: Builder, message: Record) -> None:
    run.system.append(text_of(message.get("instructions")))
    for part in records(message.get("parts")):
        kind, content = part.get("part_kind"), part.get("content")
        if kind == "system-prompt":
            run.system.append(text_of(content))
        elif kind == "user-prompt":
            add_user(run, content)
        elif kind in ("tool-return", "retry-prompt", "retry-feedback"):
            run.result(content, part.get("tool_call_id"), failed=kind != "tool-return")


def _add_pydantic_response(run: Builder, message: Record) -> None:
    turn = run.reply(message.get("timestamp"), message.get("model_name"), message.get("usage"))
    for part in records(message.get("parts")):
        kind, call_id = word(part.get("part_kind")), part.get("tool_call_id")
        if kind.endswith("tool-call"):
            run.call(turn, part.get("tool_name"), part.get("args"), call_id)
        elif kind.endswith("tool-return"):
            run.result(part.get("content"), call_id)
        elif kind == "compaction":
            turn.compacted = True
        else:
            turn.texts.append(text_of(first(part, "content", "transcript")))
