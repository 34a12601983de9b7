"""The Agent Trajectory Interchange Format: steps that hold their own results."""

from collapsescope.core.agent.transcript import Transcript

from .builder import Builder
from .messages import add_call, add_content, add_user, role_of
from .values import Record, dig, prompt_tokens, records, text_of, timestamp, word


def is_atif(document: Record) -> bool:
    steps = records(document.get("steps"))
    return word(document.get("schema_version")).upper().startswith("ATIF") or any(
        step.get("source") == "agent" and "step_id" in step for step in steps
    )


def read_atif(document: Record) -> Transcript:
    run = Builder("atif")
    run.model = word(dig(document, "agent", "model_name"))
    for step in records(document.get("steps")):
        role = role_of({"role": step.get("source")})
        if dig(step, "extra", "context_management", "type") == "compaction":
            run.compacted = True
        elif role == "assistant":
            _add_step(run, step)
        elif role == "user":
            add_user(run, step.get("message"))
        elif not run.turns:
            run.system.append(text_of(step.get("message")))
    return run.finished(word(document.get("session_id")))


def _add_step(run: Builder, step: Record) -> None:
    turn = run.reply(timestamp(step.get("timestamp")))
    turn.context_tokens = prompt_tokens(step.get("metrics"))
    run.model = word(step.get("model_name")) or run.model
    if step.get("reasoning_content") != step.get("message"):
        turn.texts.append(text_of(step.get("reasoning_content")))
    add_content(run, turn, step.get("message"))
    for call in records(step.get("tool_calls")):
        add_call(run, turn, call)
    for result in records(dig(step, "observation", "results")):
        run.result(result.get("content"), word(result.get("source_call_id")))
