"""A TensorBoard download names no metric, so a reward would be judged as if it were entropy."""

from collections.abc import Iterator

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.tables.reshape import ASSUMED_ENTROPY

from .finding import Check, Finding


def find(run: JudgedRun, audit: JudgedRuns) -> Iterator[Finding]:
    if ASSUMED_ENTROPY in audit.dataset.readings[run.source.file].notes:
        text = (
            "A TensorBoard download does not say what it holds, and this answer is right only if "
            "that is the entropy. Confirm it with --entropy Value; for a reward, use --score Value."
        )
        yield Finding("unnamed_metric", "high", "Taken for entropy", text)


CHECK = Check(kind="unnamed_metric", find_in_audit=find)
