"""The segments of a run that are worse than the whole, or were for a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from collapsescope.app.errors import InputError
from collapsescope.app.events import Event
from collapsescope.app.read.dataset import LabelledRun, Pooling, Segment
from collapsescope.app.texts.text_states import TextStates
from collapsescope.core.collapse import (
    Judgement,
    Measurement,
    Run,
    Thresholds,
    Trajectory,
    Verdict,
    judge,
)
from collapsescope.core.collapse.judgement import HELD_SHARE
from collapsescope.core.collapse.limits import fall_of
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.studies import segments as study


@dataclass(frozen=True, eq=False)
class Suspect:
    """A segment that has fallen further than the whole, beyond chance. It has the whole's steps."""

    column: str
    value: str
    measurement: Measurement
    events: tuple[Event, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class WorseSegment(Suspect):
    judgement: Judgement
    episode: study.Episode


def find_suspects(
    source: LabelledRun,
    whole: Measurement,
    text: TextStates | None,
    measure: Callable[[LabelledRun], Measurement],
) -> list[Suspect]:
    """`measure` raises InputError where it cannot."""

    def suspect(segment: Segment, counts: CountTable) -> Suspect | None:
        sampled = whole.trajectory.samples is not None
        counts = study.measurable(counts, sampled=sampled)
        if not study.may_stand_out(counts, whole, number):
            return None
        own = Trajectory.from_counts(counts, sampled=sampled)
        try:
            measured = measure(replace(source, run=Run(own), pooling=Pooling()))
        except InputError:
            return None
        found = study.stands_out(measured, whole, number)
        return Suspect(segment.column, segment.value, measured) if found else None

    segments = source.pooling.segments
    number = len(segments)
    if not number:
        return []
    tables = [segment.counts for segment in segments]
    if text is not None:
        tables = _in_states(tables, text, source.name)
    return list(filter(None, map(suspect, segments, tables)))


def _in_states(tables: list[CountTable], text: TextStates, run: str) -> list[CountTable]:
    """Each output gets the state that it has in the whole, at that step."""
    raw, _ = text.raw[run]
    state = text.states_in(raw)
    keys = raw.step << 32 | raw.state
    return [
        table.regrouped(state[keys.searchsorted(table.step << 32 | table.state)], len(text.labels))
        for table in tables
    ]


def segment_limits(whole: Judgement) -> Thresholds:
    """Nats and shares do not carry from a whole to its parts, so only the relative limits do."""
    return replace(
        whole.thresholds,
        h_min=None,
        d_max=None,
        critical_stress=None,
        max_loss=whole.limits.max_loss,
    )


def worse_segments(suspects: Sequence[Suspect], whole: Judgement) -> tuple[WorseSegment, ...]:
    """At the log's end, the worst first."""
    worse = [
        _with_episode(suspect, own, int(suspect.measurement.judged[-1]))
        for suspect, own in _judged(suspects, whole)
        if study.is_worse(own, whole)
    ]
    return tuple(sorted(worse, key=severity, reverse=True))


def healed_segments(suspects: Sequence[Suspect], whole: Judgement) -> tuple[WorseSegment, ...]:
    """Those that were worse for a stretch and are healthy again, the deepest fall first."""
    healed = []
    for suspect, own in _judged(suspects, whole):
        steps = study.worse_steps(own, whole)
        if own.verdict is Verdict.HEALTHY and len(steps) >= study.LEAST_STEPS:
            lowest = steps[suspect.measurement.deseasonalised.entropy[steps].argmin()]
            healed.append(_with_episode(suspect, own, int(lowest)))
    deep = [segment for segment in healed if _depth(segment) >= fall_of(HELD_SHARE)]
    return tuple(sorted(deep, key=_depth, reverse=True))


def _depth(segment: WorseSegment) -> float:
    return segment.measurement.baseline.entropy - segment.episode.lowest


def _judged(suspects: Sequence[Suspect], whole: Judgement) -> list[tuple[Suspect, Judgement]]:
    return [(suspect, judge(suspect.measurement, segment_limits(whole))) for suspect in suspects]


def _with_episode(suspect: Suspect, judgement: Judgement, step: int) -> WorseSegment:
    episode = study.episode_at(suspect.measurement, judgement, step)
    return WorseSegment(**vars(suspect), judgement=judgement, episode=episode)


def severity(segment: WorseSegment) -> tuple[int, float]:
    return segment.judgement.verdict, segment.judgement.variety_lost
