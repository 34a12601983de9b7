"""Finding the spans in a tracer's export, and telling whose they are."""

from collections.abc import Iterator

from collapsescope.app.errors import InputError
from collapsescope.core.agent.transcript import Transcript

from ..conversations import read_conversation
from ..values import Record, first, records, word
from .openinference import openinference_step
from .otel import otel_step
from .runs import read_steps
from .services import agents_sdk_step, langfuse_span, langfuse_step, langsmith_step
from .spans import as_span
from .steps import Step

_WRAPPERS = (
    "resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans",
    "instrumentationLibrarySpans", "data", "spans", "child_spans", "trace", "traces",
    "observations", "runs", "child_runs",
)  # fmt: skip
_MAKERS = {
    "openinference": "OpenInference",
    "langfuse": "Langfuse",
    "langsmith": "LangSmith",
    "agents-sdk": "the Agents SDK",
}


def read_traces(lines: list[Record]) -> list[Transcript]:
    rows = [found for line in lines for found in _rows(line, "")]
    groups = {
        word(row.get("id")): word(row.get("group_id")) for row, _ in rows if "group_id" in row
    }
    found = [
        (row, step)
        for row, session in rows
        if (step := _step(row, session or groups.get(word(row.get("trace_id")), "")))
    ]
    if runs := read_steps([step for _, step in found]):
        return runs
    # Without the model's calls, a graph's final state may still hold the whole conversation.
    roots = [(row, step.source_format) for row, step in found if not step.parent]
    if runs := [run for row, by in roots if by in _MAKERS and (run := read_conversation(row, by))]:
        return runs
    for _, step in found:
        if maker := _MAKERS.get(step.source_format):
            raise InputError(
                f"This trace from {maker} holds no model call with its output or its tokens. "
                "Export whole traces, with their inputs and outputs."
            )
    return []


def _rows(row: Record, session: str) -> Iterator[tuple[Record, str]]:
    session = word(first(row, "sessionId", "session_id")) if "observations" in row else session
    yield row, session
    for key in _WRAPPERS:
        inner = row.get(key)
        for each in [inner] if isinstance(inner, dict) else records(inner):
            yield from _rows(each, session)


def _step(row: Record, session: str) -> Step | None:
    if step := langfuse_step(row, session) or langsmith_step(row) or agents_sdk_step(row, session):
        return step
    if not (span := as_span(row)):
        return None
    # A span may follow several conventions, and fill in only one.
    readings = [*filter(None, [openinference_step(span), otel_step(span), langfuse_span(span)])]
    return max(readings, key=lambda step: (bool(step.said), bool(step.tokens), bool(step.kind)))
