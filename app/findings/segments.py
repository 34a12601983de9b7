"""The segments that are worse than the whole, and what else the whole pools."""

from collections.abc import Iterator, Sequence
from typing import Any

from collapsescope.app.errors import counted, printable, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.segments import WorseSegment, severity
from collapsescope.app.wording import terms
from collapsescope.app.wording.terms import effective, states_worth
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.reference import WARNING_FALL

from .finding import Advice, Check, Finding, Severity

MOST_NAMED = 10


def find(run: JudgedRun) -> Iterator[Finding]:
    if run.segments:
        worst, *others = run.segments
        text = f"The {_described(run, worst)}"
        if others:
            text += f" In all, {len(run.segments):,} segments are worse than the whole."
        since = run.at(worst.episode.start)
        advice = _advice(run, f"Look into {named(worst)}: find what changed there around {since}.")
        yield _finding(run, worst, "high", text, advice)
        for segment in others[: MOST_NAMED - 1]:
            yield _finding(run, segment, "low", f"The {_described(run, segment)}")
    for place, segment in enumerate(run.healed_segments[:MOST_NAMED]):
        yield _healed(run, segment, "low" if place else "medium")
    if run.withheld_segments:
        text = (
            f"{counted(run.withheld_segments, 'segment')} lost diversity, which the whole hides. "
            "Names and figures are withheld: whoever holds the data can see them."
        )
        advice = _advice(
            run, "Have the segments that lost diversity looked into, in the full data."
        )
        figures = {"withheld": run.withheld_segments}
        yield Finding("segment", "high", "Segment", text, figures=figures, advice=advice)


def find_in_audit(run: JudgedRun, audit: JudgedRuns) -> Iterator[Finding]:
    """A report follows one run, and must not hide a segment of another."""
    other = next((other for other in _with_segments(audit) if other.name != run.name), None)
    if other is not None:
        yield Finding("segment", "medium", "Segment", _in_run(other), figures={"run": other.name})


def applies(run: JudgedRun) -> bool:
    """A logged entropy cannot be split."""
    return run.measurement.trajectory.counts is not None or run.withheld_segments > 0


def missing(run: JudgedRun) -> str | None:
    if run.source.pooling.segments or run.withheld_segments:
        return None
    return "a column of segments, such as a country"


def in_runs(audit: JudgedRuns) -> list[str]:
    """Each run's worst segment, the worst first."""
    return [_in_run(run) for run in _with_segments(audit)[:MOST_NAMED]]


def segment_records(runs: Sequence[JudgedRun]) -> list[dict[str, Any]]:
    """Those of every run, the worst first. Levels are in effective states."""
    found = [(run, segment) for run in runs for segment in run.segments]
    found.sort(key=lambda pair: severity(pair[1]), reverse=True)
    return [_record(run, segment) for run, segment in found]


def named(segment: WorseSegment) -> str:
    return f"{printable(segment.column[:40])} {quote(segment.value, 40)}"


@once_each
def _with_segments(audit: JudgedRuns) -> list[JudgedRun]:
    runs = [run for run in audit.results if run.segments]
    return sorted(runs, key=lambda run: severity(run.segments[0]), reverse=True)


def _record(run: JudgedRun, segment: WorseSegment) -> dict[str, Any]:
    return {
        "column": segment.column,
        "value": segment.value,
        "verdict": str(segment.judgement.verdict),
        "run": run.name,
        "since": run.label(segment.episode.start),
        "lowest": effective(segment.episode.lowest),
        "before": effective(segment.measurement.baseline.entropy),
        "after": effective(segment.measurement.signal.entropy[-1]),
    }


def _finding(
    run: JudgedRun, segment: WorseSegment, level: Severity, text: str, advice: Advice | None = None
) -> Finding:
    record = _record(run, segment)
    return Finding("segment", level, "Segment", text, record["since"], record, advice=advice)


def _healed(run: JudgedRun, segment: WorseSegment, level: Severity) -> Finding:
    episode, measurement = segment.episode, segment.measurement
    before, lowest, now = terms.levels(
        run, measurement.baseline.entropy, episode.lowest, measurement.signal.entropy[-1]
    )
    text = (
        f"From {run.at(episode.start)} to {run.at(episode.end)}, the {named(segment)} fell from "
        f"{before} to {terms.kinds(run, lowest)}, which the whole hid. It is back at {now}."
    )
    record = _record(run, segment) | {"until": run.label(episode.end)}
    return Finding("segment", level, "Segment, since healed", text, record["since"], record)


def _advice(run: JudgedRun, next_step: str) -> Advice:
    segments = counted(run.worse_segments, "segment")
    headline = f"Worse in {segments} than overall"
    if run.judgement.verdict is Verdict.HEALTHY:
        headline = f"Healthy overall, but not in {segments}"
    return Advice("watch", headline, next_step)


def _in_run(run: JudgedRun) -> str:
    return f"In run {quote(run.name, 40)}, the {_described(run, run.segments[0])}"


def _described(run: JudgedRun, segment: WorseSegment) -> str:
    episode, measurement = segment.episode, segment.measurement
    latest = measurement.signal.entropy[-1]
    before, lowest, now = map(states_worth, (measurement.baseline.entropy, episode.lowest, latest))
    text = f"{named(segment)} has been less diverse since {run.at(episode.start)}: it went from "
    if latest - episode.lowest > WARNING_FALL / 2:
        return (
            f"{text}{before} to {terms.kinds(run, lowest)}, which the whole hides, and is only "
            f"partly back, at {now}."
        )
    return f"{text}{before} to {terms.kinds(run, now)}, which the whole hides."


CHECK = Check(
    kind="segment",
    find=find,
    find_in_audit=find_in_audit,
    applies=applies,
    missing=missing,
    advises=True,
    priority=3,
    subject="segments",
)
