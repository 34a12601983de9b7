"""What a run's steps add up, and so may hide."""

from collections import Counter
from collections.abc import Iterator

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict
from collapsescope.core.studies.segments import can_be_judged, measurable

from .finding import Check, Finding, Severity


def find(run: JudgedRun) -> Iterator[Finding]:
    pooling = run.source.pooling
    sizes = Counter(segment.column for segment in pooling.segments)
    text = " ".join(_sentences(run, sizes))
    if not text:
        return
    # Groups of states mix nothing, and beside a named segment or a contraction it is no news.
    named = run.segments or run.healed_segments
    known = pooling.summed is False or named or run.judgement.verdict > Verdict.WARNING
    severity: Severity = "low" if known and sizes and not pooling.unscanned else "medium"
    figures = {"segments": dict(sizes), "unscanned": len(pooling.unscanned)}
    yield Finding("pooled", severity, "Pooled rows", text, figures=figures)


def _sentences(run: JudgedRun, sizes: Counter[str]) -> Iterator[str]:
    pooling = run.source.pooling
    if sizes:
        columns = ", ".join(f"{quote(name, 30)} ({size})" for name, size in sizes.items())
        yield f"The verdict is for the sum of {counted(sizes.total(), 'segment')}: {columns}."
        thin = _too_thin(run)
        if thin:
            yield f"{thin:,} of them had too few observations, or none of late, to be judged."
        unnamed = not run.segments and not run.healed_segments and thin < sizes.total()
        if unnamed and run.judgement.verdict <= Verdict.WARNING:
            yield f"None {'of the rest ' if thin else ''}is clearly worse than the whole."
        if pooling.stride > 1:
            yield f"The file is so large that they were scanned at 1 time in {pooling.stride}."
    if pooling.unscanned:
        yield (
            f"Rows were {'also ' if sizes else ''}added up over "
            f"{counted(len(pooling.unscanned), 'unscanned column')}: "
            "if separate systems are among them, one may have collapsed unseen."
        )
    elif pooling.summed and not sizes:
        yield "Rows that repeat a step and a state were added up. Check that none is a copy."


def _too_thin(run: JudgedRun) -> int:
    whole = run.measurement
    sampled = whole.trajectory.samples is not None
    tables = (measurable(part.counts, sampled=sampled) for part in run.source.pooling.segments)
    return sum(not can_be_judged(counts, whole) for counts in tables)


CHECK = Check(kind="pooled", find=find, priority=3)
