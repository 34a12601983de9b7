"""A TensorBoard download names no metric, so a reward would be judged as if it were entropy."""

from collections.abc import Iterator

from collapsescope.app.judged import JudgedRun

from .finding import Advice, Check, Finding


def find(run: JudgedRun) -> Iterator[Finding]:
    if run.source.entropy_assumed:
        text = "A TensorBoard download does not name its metric. This answer takes it for entropy."
        advice = Advice(
            "watch",
            "No sign of collapse, but only if this download is the entropy",
            "If it is, confirm that with --entropy Value. If it is a reward, use --score Value.",
        )
        yield Finding("unnamed_metric", "high", "Taken for entropy", text, advice=advice)


CHECK = Check(kind="unnamed_metric", find=find, advises=True)
