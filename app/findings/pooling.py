"""What a run's steps add up, and so may hide."""

from collections import Counter
from collections.abc import Iterator

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict

from .finding import Check, Finding, Severity


def find(run: JudgedRun) -> Iterator[Finding]:
    pooling = run.source.pooling
    sizes = Counter(segment.column for segment in pooling.segments)
    text = " ".join(_sentences(run, sizes))
    if not text:
        return
    # Groups of states mix nothing, and beside a named segment or a contraction it is no news.
    known = pooling.summed is False or run.segments or run.judgement.verdict > Verdict.WARNING
    severity: Severity = "low" if known and sizes and not pooling.unscanned else "medium"
    figures = {"segments": dict(sizes), "unscanned": len(pooling.unscanned)}
    yield Finding("pooled", severity, "Pooled rows", text, figures=figures)


def _sentences(run: JudgedRun, sizes: Counter[str]) -> Iterator[str]:
    pooling = run.source.pooling
    if sizes:
        columns = ", ".join(f"{quote(name, 30)} ({size})" for name, size in sizes.items())
        yield f"The verdict is for the sum of {counted(sizes.total(), 'segment')}: {columns}."
        if not run.segments and run.judgement.verdict <= Verdict.WARNING:
            yield "None is clearly worse than the whole."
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


CHECK = Check(kind="pooled", find=find, priority=3)
