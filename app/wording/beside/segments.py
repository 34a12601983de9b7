"""The segments that are worse than the whole, and what else the whole pools."""

from collections import Counter
from collections.abc import Iterator

from collapsescope.app.analysis.segments import WorseSegment, severity
from collapsescope.app.errors import counted, listing, printable, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.core.collapse import Verdict

from ..numerals import states_worth
from .finding import Finding, Weight

MOST_NAMED = 10


def segment_findings(audit: JudgedRuns, result: JudgedRun) -> Iterator[Finding]:
    if worse := result.segments:
        told = f"The {_told(result, worse[0])}"
        if len(worse) > 1:
            told += f" In all, {len(worse):,} segments are worse than the whole."
        yield Finding("Segment", told, Weight.PRESSING)
        for each in worse[1:MOST_NAMED]:
            yield Finding("Segment", f"The {_told(result, each)}", Weight.DETAIL)
    if hidden := result.withheld_segments:
        told = (
            f"{counted(hidden, 'segment')} lost diversity, which the whole hides. Names and "
            "figures are withheld: whoever holds the data can see them."
        )
        yield Finding("Segment", told, Weight.PRESSING)
    for told in in_runs([each for each in audit.results if each.name != result.name])[:1]:
        yield Finding("Segment", told, Weight.NOTABLE)
    if told := pooled(result):
        # Groups of states mix nothing, and beside a named segment or a contraction it is no news.
        pooling = result.source.pooling
        known = pooling.summed is False or worse or result.judgement.verdict > Verdict.WARNING
        plain = known and pooling.segments and not pooling.unscanned
        yield Finding("Pooled rows", told, Weight.DETAIL if plain else Weight.NOTABLE)


def in_runs(results: list[JudgedRun]) -> list[str]:
    """Each run's worst segment, the worst first."""
    found = [each for each in results if each.segments]
    found.sort(key=lambda each: severity(each.segments[0]), reverse=True)
    return [
        f"In run {quote(each.name, 40)}, the {_told(each, each.segments[0])}"
        for each in found[:MOST_NAMED]
    ]


def named(segment: WorseSegment) -> str:
    return f"{printable(segment.column[:40])} {quote(segment.value, 40)}"


def _told(result: JudgedRun, segment: WorseSegment) -> str:
    judgement, measurement = segment.judgement, segment.measurement
    state = (
        "has been contracted"
        if judgement.verdict > Verdict.WARNING
        else "has been losing diversity"
    )
    before, now = measurement.baseline.entropy, measurement.signal.entropy[-1]
    return (
        f"{named(segment)} {state} since {result.at(judgement.since)}: it went from "
        f"{states_worth(before)} to {states_worth(now)} effective states, which the whole hides."
    )


def pooled(result: JudgedRun) -> str:
    pooling = result.source.pooling
    sizes = Counter(each.column for each in pooling.segments)
    parts = []
    if sizes:
        over = ", ".join(f"{quote(name, 30)} ({size})" for name, size in sizes.items())
        parts.append(f"The verdict is for the sum of {counted(sizes.total(), 'segment')}: {over}.")
        if not result.segments and result.judgement.verdict <= Verdict.WARNING:
            parts.append("None is clearly worse than the whole.")
        if pooling.stride > 1:
            parts.append(
                f"The file is so large that they were scanned at 1 time in {pooling.stride}."
            )
    if pooling.unscanned:
        parts.append(
            f"Rows were {'also ' if sizes else ''}added up over {listing(pooling.unscanned, 4)}, "
            "unscanned: if separate systems are among them, one may have collapsed unseen."
        )
    elif pooling.summed and not sizes:
        parts.append(
            "Rows that repeat a step and a state were added up. Check that none is a copy."
        )
    return " ".join(parts)
