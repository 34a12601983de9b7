"""Watching an agent's transcript: its triggers as events, known again however the log has grown.

A run's name changes when another joins its file, and a trigger's first turn can move as more is
measured. So an event is known by what the agent wrote up to any turn that it covers.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from itertools import accumulate

from collapsescope.app.agents import display, pipeline
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.files import NoRoom
from collapsescope.app.read.growing.tail import Growth
from collapsescope.app.read.source import Progress, no_progress
from collapsescope.core.agent import protocol
from collapsescope.core.agent.policy import CALIBRATED, Policy
from collapsescope.core.agent.repetition import STALL_WINDOW
from collapsescope.core.agent.triggers import CheckResult, Readings

from .folder import STATE, Folder, LoggedEvent, Record, identity, load, save


@dataclass(eq=False)
class AgentWatch:
    """`results` and their `events` are for the log as last read.

    One that looks just `once` takes the last turn as it is, and measures advisory checks too. An
    `onlooker` writes nothing.
    """

    source: str
    folder: Folder
    policy: Policy = CALIBRATED
    window: int | None = None
    progress: Progress = no_progress
    once: bool = False
    onlooker: bool = False
    results: list[AgentResult] = field(default_factory=list)
    events: dict[LoggedEvent, AgentResult] = field(default_factory=dict)

    def update(self, growth: Growth, modified: int) -> Iterator[list[LoggedEvent]]:
        """`modified` is the file's time of change."""
        runs = pipeline.read_runs([growth.whole])
        reruns = self._count_reruns(runs, growth.whole.size, modified)
        source = f"{self.source} #{reruns}" if reruns else self.source
        for run in runs:
            transcript = run.readings.transcript
            waiting = any(call.result is None for call in transcript.turns[-1].calls)
            if waiting and len(transcript.turns) > 1 and not (growth.quiet or self.once):
                run.readings = Readings(replace(transcript, turns=transcript.turns[:-1]))
        for results in pipeline.judged_in_stages(
            runs, self.policy, self.window, self.progress, advisories=self.once
        ):
            self.results, self.events = results, agent_events(results, source, self.folder)
            yield list(self.events)

    def _count_reruns(self, runs: list[AgentRun], size: int, modified: int) -> int:
        """How often the file has been begun again, which a rerun's words alone may not show.

        It has if it holds fewer turns than before, or was written anew, and no longer, once its
        pauses were approved.
        """
        path = self.folder.path / STATE / f"transcript-{identity(self.source)[:8]}.json"
        turns = sum(len(run.readings.transcript.turns) for run in runs)
        now = {"turns": turns, "size": size, "modified": modified}
        before = now | {"reruns": 0} | (load(path) or {})
        rewritten = size == before["size"] and modified != before["modified"]
        is_rerun = turns < before["turns"] or (rewritten and self._is_approved(runs))
        reruns: int = before["reruns"] + 1 if is_rerun else before["reruns"]
        if not self.onlooker:
            with suppress(NoRoom), self.folder.locked():
                save(path, now | {"reruns": reruns})
        return reruns

    def _is_approved(self, runs: list[AgentRun]) -> bool:
        self.folder.refresh()
        titles = {run.title for run in runs}
        waiting = {pause.get("session_id") for pause in self.folder.pauses}
        return bool(titles & self.folder.approved_sessions) and not titles & waiting


def agent_events(
    results: Sequence[AgentResult], source: str, folder: Folder, first_turn: int = 0
) -> dict[LoggedEvent, AgentResult]:
    """The events of one file's runs from `first_turn` on, each with its run."""
    runs = [result.run.readings.transcript for result in results]
    openings = [(run.task, run.turns[0].timestamp) for run in runs]

    @cache
    def digests(run: int) -> list[str]:
        """For each turn, one of the turns before it, which are complete."""
        outputs = (turn.output for turn in runs[run].turns[:-1])
        return list(accumulate(outputs, identity, initial=identity(source, *openings[run])))

    def event_of(at: int, turn: int, trigger: CheckResult) -> LoggedEvent:
        result, check = results[at], trigger.check
        alike = [other for other in range(at) if openings[other] == openings[at]]
        copies = sum(digests(other)[turn : turn + 1] == [digests(at)[turn]] for other in alike)
        # Format 1 went by the run's name, which was empty while it was alone.
        names = {runs[at].name} if alike else {runs[at].name, ""}
        aliases = set()
        for covered in {turn, *trigger.spans[turn]}:
            aliases.add(identity(digests(at)[covered], copies, check))
            aliases.update(identity(source, name, *openings[at], check, covered) for name in names)
        return LoggedEvent(
            identity(digests(at)[turn], copies, check),
            lambda: display.log_entry(result, turn, trigger, "") | {"seen": len(runs[at].turns)},
            partial(_checkpoint, result, turn),
            pauses=protocol.response(result.policy.action(check)) != "rotate",
            location=result.policy.checkpoint_location,
            aliases=frozenset(aliases),
        )

    folder.refresh()
    events = {}
    for at, result in enumerate(results):
        found = list(result.events)
        while found:
            turn, trigger = found.pop(0)
            if trigger.advisory or turn < first_turn:
                continue
            event = event_of(at, turn, trigger)
            events[event] = result
            approved = folder.approved_entry(event.aliases)
            if approved and trigger.check == "repetition":
                found[:0] = _relapse(result, turn, trigger, approved.get("seen", turn + 1))
    return events


def _relapse(
    result: AgentResult, turn: int, loop: CheckResult, approved_turns: int
) -> list[tuple[int, CheckResult]]:
    """An approved loop is over at the next good turn, though it takes more to end any other."""
    if result.policy.repetition_method != "stalled_turns":
        return []
    echoes = result.run.readings.stalls.echoes
    since = range(max(approved_turns, turn + 1), loop.spans[turn].stop)
    good = next((later for later in since if later not in echoes), since.stop)
    stale = [later for later in range(good, since.stop) if later in echoes]
    tolerated = int(loop.threshold * STALL_WINDOW)
    if len(stale) <= tolerated:
        return []
    again = stale[tolerated]
    return [(again, replace(loop, spans={again: range(stale[0], since.stop)}))]


def _checkpoint(result: AgentResult, last: int) -> Record:
    transcript = result.run.readings.transcript
    return {
        "system": transcript.system,
        "turns": [asdict(turn) for turn in transcript.turns[: last + 1]],
        "compacted_context": asdict(protocol.compact(transcript, result.policy, last + 1)),
    }
