"""OpenTelemetry spans, out of their OTLP, Jaeger or console wrapping."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from .values import Record, dig, first, record, records, timestamp, word

_WRAPPERS = (
    "resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans",
    "instrumentationLibrarySpans", "data", "spans", "trace",
)  # fmt: skip


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str
    start: str | None
    attributes: Record

    @property
    def order(self) -> datetime:
        when = datetime.fromisoformat(self.start) if self.start else datetime.min
        return when if when.tzinfo else when.replace(tzinfo=UTC)


def find_spans(document: Record) -> Iterator[Span]:
    span_id = first(document, "spanId", "spanID", "span_id") or dig(document, "context", "span_id")
    if span_id and first(document, "attributes", "tags"):
        yield _span(document, word(span_id))
    for key in _WRAPPERS:
        inner = document.get(key)
        for each in [inner] if isinstance(inner, dict) else records(inner):
            yield from find_spans(each)


def _span(span: Record, span_id: str) -> Span:
    trace = first(span, "traceId", "traceID", "trace_id") or dig(span, "context", "trace_id")
    references = (each.get("spanID") for each in records(span.get("references")))
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id") or next(references, "")
    start = first(span, "startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time")
    attributes = first(span, "attributes", "tags")
    return Span(
        word(trace),
        span_id,
        word(parent),
        timestamp(start),
        record(attributes) or _pairs(attributes),
    )


def _pairs(pairs: object) -> Record:
    return {word(pair.get("key")): _untyped(pair.get("value")) for pair in records(pairs)}


def _untyped(value: object) -> object:
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_untyped(each) for each in records(dig(value, "arrayValue", "values"))]
    if "kvlistValue" in value:
        return _pairs(dig(value, "kvlistValue", "values"))
    return next(iter(value.values()), None)
