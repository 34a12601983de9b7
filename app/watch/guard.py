"""The same policy and recovery steps, from inside an agent's own loop."""

import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

from collapsescope.app.agents.pipeline import AgentRun, judged_in_stages
from collapsescope.app.read.policy_file import find_policy
from collapsescope.app.read.transcripts.read import from_messages
from collapsescope.core.agent import protocol
from collapsescope.core.agent.transcript import Transcript, Turn, estimate_tokens, turn_tokens
from collapsescope.core.agent.triggers import Readings

from .agents import agent_events
from .folder import MARKER, Folder, LoggedEvent, Record, identity
from .notify import Notifier, respond

Message = Mapping[str, Any]

# So many turns are compared to find where a list leaves the known run.
COMPARED_TURNS = 20


@dataclass(frozen=True)
class Decision:
    """Go on with `messages`, unless the action is to pause. After "compact" they are shorter."""

    action: Literal["go on", "compact", "pause"]
    messages: list[Message]
    reason: str = ""


class Guard:
    """One for each conversation. `policy` is "calibrated", "spec" or the path of a COLLAPSE.md.

    A pause stops only its own conversation. After a restart, that is known by its messages, or by
    its id if one is given as `conversation`.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] = "calibrated",
        *,
        context_window: int | None = None,
        folder: str | os.PathLike[str] = ".",
        conversation: str | None = None,
    ) -> None:
        self._policy, self._window = find_policy(policy).policy, context_window
        self._folder = Folder(Path(folder))
        self._notifier = Notifier(self._folder.path)
        self._conversation = None if conversation is None else str(conversation)
        self._source = f"guard-{uuid.uuid4().hex[:8]}"
        self._name = self._conversation or self._source
        # Turns outlive compaction here, so that a loop cannot hide behind one.
        self._history = History()
        self._size_when_compacted = 0
        self._earlier_events: set[str] = set()
        self._turns_dealt_with = 0

    def check(self, messages: Sequence[Message]) -> Decision:
        """Call it each turn with the OpenAI or Anthropic message list, after any tool results."""
        replies = [message for message in messages if message.get("role") == "assistant"]
        reasons: list[str] = []
        if replies:
            shown = from_messages(messages)
            if not self._history.turns:
                self._resume(shown)
            size = _tokens(shown)
            self._history.add(shown.turns, replies, size, paused=self._pause() is not None)
            transcript = replace(shown, turns=tuple(self._history.turns))
            reasons = self._respond(transcript, shown) + self._reasons_to_compact(size)
        if pause := self._pause():
            return Decision("pause", list(messages), str(pause.get("evidence", "")))
        shorter = self._compacted(transcript, messages) if reasons else None
        if shorter:
            return Decision("compact", shorter, " ".join(reasons))
        return Decision("go on", list(messages))

    def _resume(self, shown: Transcript) -> None:
        """Take over what was logged of this conversation before its program was restarted.

        A rerun shows its turns one by one, so its first list matches no earlier event's.
        """
        self._folder.refresh()
        turns = {digest: count for count, digest in enumerate(self._digests(shown))}
        for event, entry in self._folder.guarded.items():
            if entry["conversation"] in turns:
                self._earlier_events.add(event)
                self._turns_dealt_with = max(self._turns_dealt_with, turns[entry["conversation"]])

    def _digests(self, shown: Transcript) -> list[str]:
        """Of the conversation after 0, 1, 2... turns."""
        turns = ((turn.request, turn.output, turn.results) for turn in shown.turns)
        opening = identity(self._conversation, shown.system, shown.task)
        return list(accumulate(turns, identity, initial=opening))

    def _pause(self) -> Record | None:
        """The oldest of this conversation's own. A marker made by hand stops every guard."""
        for pause in self._folder.pauses:
            own = pause.get("session_id") == self._name or pause["id"] in self._earlier_events
            if own or pause.get("session_id") == MARKER:
                return pause
        return None

    def _respond(self, transcript: Transcript, shown: Transcript) -> list[str]:
        """The evidence of each trigger that is new."""

        def marked(event: LoggedEvent) -> LoggedEvent:
            return replace(
                event, entry=lambda: event.entry() | {"conversation": self._digests(shown)[-1]}
            )

        run, entries = AgentRun(self._name, Readings(transcript)), []
        for results in judged_in_stages([run], self._policy, self._window):
            events = agent_events(results, self._source, self._folder, self._turns_dealt_with)
            entries += list(respond(map(marked, events), self._folder, self._notifier))
        return [str(entry["evidence"]) for entry in entries]

    def _reasons_to_compact(self, size: int) -> list[str]:
        self._size_when_compacted = min(self._size_when_compacted or size, size)
        reasons = []
        if 0 < self._policy.checkpoint_tokens <= size - self._size_when_compacted:
            reasons.append("A summarisation checkpoint is due.")
        if 0 < self._policy.rotation_tokens < size:
            reasons.append("The context has outgrown its sliding window.")
        return reasons

    def _compacted(
        self, transcript: Transcript, messages: Sequence[Message]
    ) -> list[Message] | None:
        replies = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
        preserved = max(self._policy.preserved_turns, 1)
        if len(replies) <= preserved:
            return None
        kept = protocol.compact(transcript, replace(self._policy, preserved_turns=preserved))
        parts = [
            kept.task,
            "Constraints:",
            *kept.constraints,
            "Summary of earlier turns:",
            *kept.summary,
            kept.turns[0].request,
        ]
        opening = messages[: replies[0]]
        self._size_when_compacted = 0
        return [
            *(message for message in opening if message.get("role") in ("system", "developer")),
            {"role": "user", "content": "\n".join(filter(None, parts))},
            *messages[replies[-preserved] :],
        ]


def _tokens(shown: Transcript) -> int:
    logged = shown.turns[-1].context_tokens
    return logged or estimate_tokens(shown.system) + sum(map(turn_tokens, shown.turns))


class History:
    """The turns of a run, put together from the message lists that its loop shows.

    A list need not hold the whole run: the caller may slide a window over it, take a compacted
    context or decline one, shorten old results, or show the same list twice.
    """

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._length = 0
        self._reply: Message | None = None

    def add(
        self, shown: Sequence[Turn], replies: Sequence[Message], size: int, *, paused: bool
    ) -> None:
        """`shown` are a list's turns, `replies` its assistant messages, and `size` its tokens."""
        count = self._count_new(shown)
        if not count and self._has_replied(shown, replies, paused):
            count = 1
        self._length, self._reply = len(shown), replies[-1]
        known, new = shown[: len(shown) - count], shown[len(shown) - count :]
        if known and known[-1].output == self.turns[-1].output and not self.turns[-1].results:
            # Its tools may have answered since.
            self.turns[-1] = replace(self.turns[-1], calls=known[-1].calls)
        if new:
            self.turns += [*new[:-1], replace(new[-1], context_tokens=size)]

    def _count_new(self, shown: Sequence[Turn]) -> int:
        """The turns after the place where the list agrees best with the known run's end.

        Where it agrees nowhere, the caller has edited it, and only its length can tell.
        """
        grown = max(len(shown) - self._length, 0)
        known, listed = _words(self.turns[-COMPARED_TURNS:]), _words(shown)
        fits = {}
        for count in range(len(shown)):
            before = listed[: len(shown) - count][-COMPARED_TURNS:]
            same_outputs = same_results = 0
            for old, new in zip(reversed(known), reversed(before), strict=False):
                if old[0] != new[0]:
                    break
                same_outputs += 1
                same_results += old[1] == new[1]
            # Far from the end, a single turn in common may be chance.
            if same_outputs >= (2 if count > 1 else 1):
                # Results weigh more: they tell apart the turns that make the same call.
                fits[count] = same_outputs + 2 * same_results, -abs(count - grown)
        return max(fits, key=fits.__getitem__, default=max(grown, 1))

    def _has_replied(self, shown: Sequence[Turn], replies: Sequence[Message], paused: bool) -> bool:
        """A window that is full of one loop reads the same at every turn."""
        last = replies[-1]
        if last != self._reply:
            return True
        is_another = last is not self._reply or any(reply is last for reply in replies[-2:-1])
        repeats = len(shown) > self._length or len(set(_words(shown[-2:]))) == 1
        return is_another and repeats and not paused


def _words(turns: Sequence[Turn]) -> list[tuple[str, str]]:
    return [(turn.output, turn.results) for turn in turns]
