"""The one pipeline for agents: the page, the command and the watcher all come through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from collapsescope.app.errors import InputError
from collapsescope.app.models import nli
from collapsescope.app.models.embedding import embed, open_encoder
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.transcripts.read import read_transcripts
from collapsescope.core.agent import coherence, drift, triggers
from collapsescope.core.agent.policy import Check, Policy
from collapsescope.core.agent.triggers import CheckResult, Grounds, Readings, Stuck, grounds, stuck

from .prices import usual_window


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
        pending = []
        for check, model in _models(policy).items():
            needed = policy.threshold(check) or (check == "drift" and finds_rewording(policy))
            if needed and self.tried.get(check) != model:
                pending.append(check)
        return pending


def finds_rewording(policy: Policy) -> bool:
    return bool(policy.repetition_threshold) and policy.repetition_method == "stalled_turns"


def _models(policy: Policy) -> dict[Check, str]:
    return {"drift": policy.embedding_model, "coherence": nli.MODEL}


def read_runs(sources: Sequence[Source]) -> list[AgentRun]:
    return [
        AgentRun(source.name, Readings(transcript))
        for source in sources
        for transcript in read_transcripts(source)
    ]


def measure(
    run: AgentRun, check: Check, policy: Policy, progress: Progress, *, use_cache: bool = True
) -> None:
    """Do a check that needs a model. One that cannot be done says why, and stops nothing."""
    run.obstacles.pop(check, None)
    try:
        if run.readings.legible and check == "drift":
            _embed(run, policy, progress, use_cache)
        elif run.readings.legible:
            _score_coherence(run, progress, use_cache)
    except InputError as error:
        run.obstacles[check] = str(error)
    run.tried[check] = _models(policy)[check]


def measure_all(run: AgentRun, policy: Policy, progress: Progress, *, use_cache: bool) -> None:
    for check in run.pending(policy):
        measure(run, check, policy, progress, use_cache=use_cache)


def _embed(run: AgentRun, policy: Policy, progress: Progress, use_cache: bool) -> None:
    turns = run.readings.transcript.turns
    run.readings.vectors = None
    if len(turns) <= min(policy.baseline_turns, 2):
        return
    openings = map(drift.new_request, turns[1:])
    requests = {at: text for at, text in enumerate(openings, 1) if text}
    texts = [*map(drift.excerpt, turns), *requests.values()]
    vectors, _ = embed(
        texts, open_encoder(policy.embedding_model, None), progress, use_cache=use_cache
    )
    # A turn that says nothing pulls no centroid.
    silent = np.array([not text for text in texts[: len(turns)]])
    run.readings.vectors = np.where(silent[:, None], 0, vectors[: len(turns)])
    run.readings.request_vectors = dict(zip(requests, vectors[len(turns) :], strict=True))


def _score_coherence(run: AgentRun, progress: Progress, use_cache: bool) -> None:
    transcript = run.readings.transcript
    pairs = coherence.candidates(transcript)
    if not pairs:
        raise InputError("No turn's prose touches on a constraint that the task states.")
    texts = [(pair.constraint, pair.sentence) for pair in pairs]
    scores = nli.contradictions(texts, progress, use_cache=use_cache)
    run.readings.coherence = coherence.coherence(len(transcript.turns), pairs, scores)


@dataclass(frozen=True, eq=False)
class AgentResult:
    run: AgentRun
    policy: Policy
    window: int | None
    window_assumed: bool
    findings: dict[Check, CheckResult]

    @property
    def events(self) -> list[tuple[int, CheckResult]]:
        found = [(turn, finding) for finding in self.findings.values() for turn in finding.events]
        return sorted(found, key=lambda event: event[0])

    @property
    def triggered(self) -> list[CheckResult]:
        found = [finding for finding in self.findings.values() if finding.status == "triggered"]
        return sorted(found, key=lambda finding: finding.events[0])

    @property
    def main_event(self) -> tuple[int, CheckResult] | None:
        """The latest of several loops, which is the one to act on; otherwise the first trigger."""
        loops = self.findings["repetition"]
        if len(loops.events) > 1:
            return loops.events[-1], loops
        return min(self.events, key=lambda event: event[1].advisory, default=None)

    @property
    def window_given(self) -> int | None:
        """The window, if it is the user's word: the transcript alone would not give it."""
        logged = self.window == self.run.readings.transcript.context_window
        return None if self.window_assumed or logged else self.window

    @property
    def not_measured(self) -> list[Check]:
        return [check for check, found in self.findings.items() if found.status == "not_measured"]

    @property
    def unchecked(self) -> bool:
        """Not one check could run."""
        return all(
            finding.status in ("disabled", "not_measured") for finding in self.findings.values()
        )

    @cached_property
    def stuck(self) -> Stuck:
        return stuck(self.run.readings, self.findings["repetition"], self.policy)

    def grounds(self, turn: int, finding: CheckResult) -> Grounds:
        """What one of `events` rests on."""
        return grounds(self.run.readings, turn, finding, self.policy)


def judge(run: AgentRun, policy: Policy, window: int | None = None) -> AgentResult:
    transcript = run.readings.transcript
    stated = window or policy.context_window or transcript.context_window
    use = run.readings.context
    logged_peak = 0 if use.estimated else float(np.nanmax(use.tokens))
    size = stated or usual_window(transcript.model, logged_peak)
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
        measured = [result.findings[check].peak for result in good]
        peaks = [peak for peak in measured if peak is not None]
        if peaks and check == "coherence":
            changes["coherence_threshold"] = round(min(peaks) / 2, 4)
        elif peaks:
            changes[f"{check}_threshold"] = round(min(max(*peaks, 0.15) + 0.05, 1), 2)
    return replace(policy, **changes)
