"""The one pipeline for agents: the page, the command and the watcher all come through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from collapsescope.app.errors import InputError
from collapsescope.app.models import nli
from collapsescope.app.models.embedding import embed
from collapsescope.app.models.encoders import open_encoder
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.transcripts.read import read_transcripts
from collapsescope.core.agent import coherence, drift, triggers
from collapsescope.core.agent.policy import Check, Policy
from collapsescope.core.agent.stuck import Grounds, Stuck, grounds, stuck
from collapsescope.core.agent.triggers import Finding, Readings

from .windows import usual_window


@dataclass(eq=False)
class AgentRun:
    """`tried` has, for each slow check that has been attempted, what it was done with.

    `obstacles` says why one could not be done.
    """

    file: str
    readings: Readings
    tried: dict[Check, str] = field(default_factory=dict)
    obstacles: dict[Check, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        name = self.readings.transcript.name
        return f"{self.file}: {name}" if name else self.file

    def pending(self, policy: Policy) -> list[Check]:
        """Repetition may need drift's embeddings even where drift is off."""
        return [
            each
            for each, model in _models(policy).items()
            if (policy.threshold(each) or (each == "drift" and finds_rewording(policy)))
            and self.tried.get(each) != model
        ]


def finds_rewording(policy: Policy) -> bool:
    return bool(policy.repetition_threshold) and policy.repetition_method == "stalled_turns"


def _models(policy: Policy) -> dict[Check, str]:
    return {"drift": policy.embedding_model, "coherence": nli.MODEL}


def read_runs(sources: Sequence[Source]) -> list[AgentRun]:
    return [
        AgentRun(source.name, Readings(each))
        for source in sources
        for each in read_transcripts(source)
    ]


def measure(
    run: AgentRun, check: Check, policy: Policy, progress: Progress, *, use_cache: bool = True
) -> None:
    """Do a check that needs a model. One that cannot be done says why, and stops nothing."""
    run.obstacles.pop(check, None)
    try:
        if run.readings.legible:
            (_embed if check == "drift" else _cohere)(run, policy, progress, use_cache)
    except InputError as error:
        run.obstacles[check] = str(error)
    run.tried[check] = _models(policy)[check]


def _embed(run: AgentRun, policy: Policy, progress: Progress, use_cache: bool) -> None:
    turns = run.readings.transcript.turns
    run.readings.vectors = None
    if len(turns) <= min(policy.baseline_turns, 2):
        return
    requests = {
        at: text for at, turn in enumerate(turns) if at and (text := drift.new_request(turn))
    }
    texts = [*map(drift.excerpt, turns), *requests.values()]
    vectors, _ = embed(
        texts, open_encoder(policy.embedding_model, None), progress, use_cache=use_cache
    )
    # A turn that says nothing pulls no centroid.
    silent = np.array([not text for text in texts[: len(turns)]])
    run.readings.vectors = np.where(silent[:, None], 0, vectors[: len(turns)])
    run.readings.request_vectors = dict(zip(requests, vectors[len(turns) :], strict=True))


def _cohere(run: AgentRun, policy: Policy, progress: Progress, use_cache: bool) -> None:
    transcript = run.readings.transcript
    if not (pairs := coherence.candidates(transcript)):
        raise InputError("No turn's prose touches on a constraint that the task states.")
    texts = [(each.constraint, each.sentence) for each in pairs]
    scores = nli.contradictions(texts, progress, use_cache=use_cache)
    run.readings.coherence = coherence.coherence(len(transcript.turns), pairs, scores)


@dataclass(frozen=True, eq=False)
class AgentResult:
    run: AgentRun
    policy: Policy
    window: int | None
    window_assumed: bool
    findings: dict[Check, Finding]

    @property
    def events(self) -> list[tuple[int, Finding]]:
        found = [(turn, each) for each in self.findings.values() for turn in each.events]
        return sorted(found, key=lambda event: event[0])

    @property
    def triggered(self) -> list[Finding]:
        found = [each for each in self.findings.values() if each.status == "triggered"]
        return sorted(found, key=lambda each: each.events[0])

    @property
    def window_given(self) -> int | None:
        """The window, if it is the user's word: the transcript alone would not give it."""
        logged = self.window == self.run.readings.transcript.context_window
        return None if self.window_assumed or logged else self.window

    @property
    def unchecked(self) -> bool:
        """Not one check could run."""
        return all(each.status in ("disabled", "not_measured") for each in self.findings.values())

    @cached_property
    def stuck(self) -> Stuck:
        return stuck(self.run.readings, self.findings["repetition"], self.policy)

    def grounds(self, turn: int, finding: Finding) -> Grounds:
        """What one of `events` rests on."""
        return grounds(self.run.readings, turn, finding, self.policy)


def judge(run: AgentRun, policy: Policy, window: int | None = None) -> AgentResult:
    transcript = run.readings.transcript
    stated = window or policy.context_window or transcript.context_window
    use = run.readings.context
    size = stated or usual_window(
        transcript.model, 0 if use.estimated else float(np.nanmax(use.tokens))
    )
    return AgentResult(run, policy, size, not stated, triggers.judge(run.readings, policy, size))


def judged_in_stages(
    runs: list[AgentRun],
    policy: Policy,
    window: int | None,
    progress: Progress = no_progress,
    *,
    advisories: bool = False,
) -> Iterator[list[AgentResult]]:
    """First without a model, so that a loop is never kept waiting; then after each slow check.

    No stage has a loop's event that a later stage takes back.
    """

    def so_far(run: AgentRun) -> AgentResult:
        result = judge(run, policy, window)
        if finds_rewording(policy) and "drift" in run.pending(policy):
            certain = triggers.certain_loops(run.readings, result.findings["repetition"])
            return replace(result, findings=result.findings | {"repetition": certain})
        return result

    results = [so_far(run) for run in runs]
    yield results
    for at, run in enumerate(runs):
        for check in run.pending(policy):
            if advisories or check != "coherence" or not policy.coherence_advisory:
                measure(run, check, policy, progress)
                results = [*results[:at], so_far(run), *results[at + 1 :]]
                yield results


def calibrate(good: Sequence[AgentResult], policy: Policy) -> Policy:
    """Thresholds just clear of the worst that the known-good runs reach."""
    changes: dict[str, Any] = {}
    checks: tuple[Check, ...] = ("drift", "repetition", "coherence")
    for check in checks:
        if peaks := [peak for each in good if (peak := each.findings[check].peak) is not None]:
            clear = min(peaks) / 2 if check == "coherence" else max(*peaks, 0.15) + 0.05
            changes[f"{check}_threshold"] = round(min(clear, 1), 4 if check == "coherence" else 2)
    return replace(policy, **changes)
