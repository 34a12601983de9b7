"""Watching an agent's transcript.

The end of a long log is first checked beside the run's opening, which costs the same in any
length of run. The whole log is read before anything is told, so an event is what `agent` finds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.read.growing.tail import Growth
from collapsescope.app.read.source import Progress, no_progress
from collapsescope.core.agent.policy import CALIBRATED, Policy
from collapsescope.core.agent.triggers import Readings

from .agent_events import agent_events
from .events import Event
from .log_end import LogEnd, find_end


@dataclass(eq=False)
class AgentWatch:
    """`results` and their `events` are for the log as last read whole.

    A `thorough` watch does that at every update. One that looks just `once` takes the last turn
    as it is, and measures advisory checks too.
    """

    source: str
    policy: Policy = CALIBRATED
    window: int | None = None
    progress: Progress = no_progress
    thorough: bool = False
    once: bool = False
    results: list[AgentResult] = field(default_factory=list)
    events: dict[Event, AgentResult] = field(default_factory=dict)
    _end: LogEnd | None = None

    def update(self, growth: Growth) -> Iterator[list[Event]]:
        end, self._end = self._end, None
        if end and growth.new and not growth.review and end.holds(growth.new):
            self._end = end
            return
        runs = pipeline.read_runs([growth.whole])
        last_turns = [run.readings.transcript.turns[-1] for run in runs]
        for run in runs:
            transcript = run.readings.transcript
            waiting = any(call.result is None for call in transcript.turns[-1].calls)
            if waiting and len(transcript.turns) > 1 and not (growth.quiet or self.once):
                run.readings = Readings(replace(transcript, turns=transcript.turns[:-1]))
        for results in pipeline.judged_in_stages(
            runs, self.policy, self.window, self.progress, advisories=self.once
        ):
            self.results, self.events = results, agent_events(results, self.source)
            yield list(self.events)
        if not self.thorough:
            # The run that grows is the main one, or else the last to begin.
            candidates = {self.results[at]: last_turns[at] for at in (0, -1)}
            ends = (find_end(growth.whole, *each) for each in candidates.items())
            self._end = next(filter(None, ends), None)
