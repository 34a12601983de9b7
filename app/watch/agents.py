"""Watching an agent's transcript."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from collapsescope.app.analysis.agents import pipeline
from collapsescope.app.analysis.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.readers.source import Progress, no_progress
from collapsescope.core.agent.policy import CALIBRATED, Policy
from collapsescope.core.agent.triggers import Readings

from .events import Event, agent_events
from .tail import Growth


def judged_in_stages(
    runs: list[AgentRun],
    policy: Policy,
    window: int | None,
    progress: Progress = no_progress,
    *,
    advisories: bool = False,
) -> Iterator[list[AgentResult]]:
    """First without a model, so that a loop is never kept waiting; then after each slow check."""
    yield [pipeline.judge(run, policy, window) for run in runs]
    for run in runs:
        for check in run.pending(policy):
            if advisories or check != "coherence" or not policy.coherence_advisory:
                pipeline.measure(run, check, policy, progress)
                yield [pipeline.judge(each, policy, window) for each in runs]


@dataclass(eq=False)
class AgentWatch:
    """`thorough` takes the last turn as it is, and measures advisory checks too."""

    source: str
    policy: Policy = CALIBRATED
    window: int | None = None
    progress: Progress = no_progress
    thorough: bool = False
    results: list[AgentResult] = field(default_factory=list)

    def update(self, growth: Growth) -> Iterator[list[Event]]:
        runs = pipeline.read_runs([growth.whole])
        for run in runs:
            transcript = run.readings.transcript
            waiting = any(call.result is None for call in transcript.turns[-1].calls)
            if waiting and len(transcript.turns) > 1 and not (growth.finished or self.thorough):
                run.readings = Readings(replace(transcript, turns=transcript.turns[:-1]))
        for results in judged_in_stages(
            runs, self.policy, self.window, self.progress, advisories=self.thorough
        ):
            self.results = results
            yield [event for result in results for event in agent_events(result, self.source)]
