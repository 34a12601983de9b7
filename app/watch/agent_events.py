"""An agent's triggers as events, each known again however the log has grown since.

A run's name changes when another joins its file, and a trigger's first turn can move as more is
measured. So an event is known by what the agent wrote up to any turn of its stretch.
"""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from itertools import accumulate

import numpy as np

from collapsescope.app.agents import display
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.core.agent import protocol
from collapsescope.core.agent.triggers import QUIET_TURNS, CheckResult

from .events import Event
from .folder import Record, identity


def agent_events(results: Sequence[AgentResult], source: str) -> dict[Event, AgentResult]:
    """The events of one file's runs, each with its run."""
    runs = [each.run.readings.transcript for each in results]
    openings = [(each.task, each.turns[0].timestamp) for each in runs]

    @cache
    def marks(run: int) -> list[str]:
        """For each turn, a digest of the turns before it, which are complete."""
        outputs = (turn.output for turn in runs[run].turns[:-1])
        return list(accumulate(outputs, identity, initial=identity(source, *openings[run])))

    events = {}
    for at, result in enumerate(results):
        for turn, finding in result.events:
            if finding.advisory:
                continue
            alike = [each for each in range(at) if openings[each] == openings[at]]
            copies = sum(marks(each)[turn : turn + 1] == [marks(at)[turn]] for each in alike)
            stretch = _stretch(finding, turn)
            ids = {each: identity(marks(at)[each], copies, finding.check) for each in stretch}
            # The first release went by the run's name, which was empty while it was alone.
            names = {runs[at].name} if alike else {runs[at].name, ""}
            released = (
                identity(source, name, *openings[at], finding.check, each)
                for name in names
                for each in stretch
            )
            aliases = frozenset([*ids.values(), *released])
            events[_event(ids[turn], aliases, result, turn, finding)] = result
    return events


def _stretch(finding: CheckResult, start: int) -> range:
    """The turns from `start` for which the trigger goes on, and the quiet ones on either side."""
    end = next((each for each in finding.events if each > start), len(finding.fires))
    last = int(np.flatnonzero(finding.fires[:end])[-1])
    return range(max(start - QUIET_TURNS, 0), min(last + QUIET_TURNS + 1, end))


def _event(
    name: str, aliases: frozenset[str], result: AgentResult, turn: int, finding: CheckResult
) -> Event:
    """Rotating checkpoints, compacts and notifies. Interrupting and pausing also set the marker."""
    policy = result.policy
    return Event(
        name,
        lambda: display.log_entry(result, turn, finding, ""),
        checkpoint=lambda: _checkpoint(result, turn),
        pauses=protocol.response(policy.action(finding.check)) != "rotate",
        location=policy.checkpoint_location,
        aliases=aliases,
    )


def _checkpoint(result: AgentResult, turn: int) -> Record:
    transcript = result.run.readings.transcript
    return {
        "system": transcript.system,
        "turns": [asdict(each) for each in transcript.turns[: turn + 1]],
        "compacted_context": asdict(protocol.compact(transcript, result.policy, turn + 1)),
    }
