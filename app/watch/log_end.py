"""Whether the new lines of a long JSON Lines log can set off a trigger, from its end alone."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source
from collapsescope.app.read.transcripts.read import read_transcripts
from collapsescope.core.agent import coherence, drift, repetition
from collapsescope.core.agent.policy import Policy
from collapsescope.core.agent.transcript import CHARACTERS_PER_TOKEN, Transcript, Turn, turn_tokens
from collapsescope.core.agent.triggers import QUIET_TURNS, Readings


@dataclass(eq=False)
class LogEnd:
    """`lines` are the log's last `size` bytes, for the `needed` turns that checks look back on.

    `opening` is what else they depend on. An estimated context is a sum over the whole log, so
    it is followed by `room`: the bytes that can be added before it may be full.
    """

    known: AgentResult
    opening: Transcript
    lines: bytes
    size: int
    needed: int
    room: float

    def holds(self, new: bytes) -> bool:
        """Take in new lines. False if there may be something to tell."""
        turns = _turns(self.lines + new)
        self.lines, self.room = (self.lines + new)[-self.size :], self.room - len(new)
        # A line adds one turn at most, and may complete the one before.
        fresh = new.count(b"\n") + 1
        if len(turns) < self.needed or self.room <= 0:
            return False
        run = AgentRun("", Readings(replace(self.opening, turns=self.opening.turns + turns)))
        policy = replace(self.known.policy, drift_interval=1)
        if run.readings.context.estimated:
            policy = replace(policy, context_threshold=0)
        stages = pipeline.judged_in_stages([run], policy, self.known.window)
        return not any(self._is_news(result, fresh) for [result] in stages)

    def _is_news(self, result: AgentResult, fresh: int) -> bool:
        for check, finding in result.findings.items():
            goes_on = self.known.findings[check].fires[-QUIET_TURNS:].any()
            begins = any(turn >= len(finding.fires) - fresh for turn in finding.events)
            if begins or (finding.fires[-fresh:].any() and not goes_on):
                return True
        return False


def find_end(log: Source, known: AgentResult, newest: Turn) -> LogEnd | None:
    """None unless the log ends in enough lines of this run alone, the last of them `newest`."""
    transcript, policy = known.run.readings.transcript, known.policy
    needed = _turns_needed(transcript, policy)
    size = 3 * needed * log.size // (2 * len(transcript.turns))
    if size >= log.size:
        return None
    with log.raw() as file:
        file.seek(log.size - size)
        lines = file.read()
    if _turns(lines)[-1:] != (newest,):
        return None
    use, finding, room = known.run.readings.context, known.findings["context"], math.inf
    if use.estimated and finding.threshold and known.window and not finding.fires[-1]:
        used = use.tokens[-1] + turn_tokens(transcript.turns[-1]) + turn_tokens(newest)
        room = CHARACTERS_PER_TOKEN * (finding.threshold * known.window - used)
    return LogEnd(known, _opening(transcript, policy, needed), lines, size, needed, room)


def _turns(lines: bytes) -> tuple[Turn, ...]:
    """Those of the whole lines, if they are JSON of one run."""
    whole = lines.partition(b"\n")[2]
    try:
        runs = read_transcripts(Source("", whole)) if whole.startswith(b"{") else []
    except InputError:
        return ()
    return runs[0].turns if len(runs) == 1 else ()


def _turns_needed(transcript: Transcript, policy: Policy) -> int:
    needed = max(repetition.MEMORY_TURNS + repetition.STALL_WINDOW, policy.drift_mean_turns)
    if policy.repetition_method == "ngrams":
        words = accumulate(len(turn.output.split()) for turn in reversed(transcript.turns))
        needed = max(needed, len(list(takewhile(lambda n: n < policy.repetition_window, words))))
    return needed + QUIET_TURNS


def _opening(transcript: Transcript, policy: Policy, recent: int) -> Transcript:
    """The baseline turns, the first answers to the last earlier request, and every constraint."""
    turns, length = transcript.turns[:-recent], policy.baseline_turns
    asked = next((at for at in range(len(turns) - 1, 0, -1) if drift.new_request(turns[at])), 0)
    later = [each.text for each in coherence.constraints(transcript) if each.turn]
    return replace(
        transcript,
        system="\n".join([transcript.system, *later]),
        turns=turns[:length] + turns[max(asked, length) : asked + length],
    )
