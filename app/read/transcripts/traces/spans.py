"""OpenTelemetry spans, as OTLP, Jaeger, Phoenix or the console exporter write them."""

from collections import defaultdict
from dataclasses import dataclass

from ..values import Record, dig, first, record, records, timestamp, word
from .steps import Kind, Step


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str
    start: str | None
    name: str
    kind: str
    error: str
    attributes: Record

    def step(self, source_format: str, kind: Kind) -> Step:
        session = first(self.attributes, "gen_ai.conversation.id", "session.id")
        session = word(session or dig(self.attributes, "session", "id"))
        return Step(
            source_format, self.trace, self.id, self.parent, self.start, kind, self.name, session
        )


def as_span(row: Record) -> Span | None:
    """Also one with no attributes, which links those below it to those above."""
    ids = {**row, **record(row.get("context"))}
    if not (span_id := first(ids, "spanId", "spanID", "span_id", "context.span_id")):
        return None
    references = (each.get("spanID") for each in records(row.get("references")))
    parent = first(row, "parentSpanId", "parent_span_id", "parent_id") or next(references, "")
    starts = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time", "timestamp")
    attributes = first(row, "attributes", "span_attributes", "tags")
    columns = {
        key.removeprefix("attributes."): value
        for key, value in row.items()
        if key.startswith("attributes.") and value is not None
    }
    return Span(
        word(first(ids, "traceId", "traceID", "trace_id", "context.trace_id")),
        word(span_id),
        word(parent),
        timestamp(first(row, *starts)),
        word(first(row, "name", "operationName", "span_name")),
        word(first(row, "span_kind", "spanKind")).upper(),
        word(
            row.get("status_message") or first(record(row.get("status")), "message", "description")
        ),
        record(attributes) or _pairs(attributes) or columns,
    )


def numbered(flat: Record, prefix: str, label: str = "") -> list[Record]:
    """The objects that were flattened to keys of the form `prefix.N.field`, or `label` and that."""
    found: defaultdict[int, dict[str, object]] = defaultdict(dict)
    for key, value in flat.items():
        if key.startswith(f"{prefix}."):
            number, _, name = key.removeprefix(f"{prefix}.").partition(".")
            if number.isdecimal() and len(number) < 10:
                found[int(number)][name.removeprefix(label).removeprefix("function.")] = value
    return [found[number] for number in sorted(found)]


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
