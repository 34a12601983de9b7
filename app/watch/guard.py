"""The same policy and recovery steps, from inside an agent's own loop."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from collapsescope.app.agents.pipeline import AgentRun, judged_in_stages
from collapsescope.app.read.policy_file import find_policy
from collapsescope.app.read.transcripts.read import from_messages
from collapsescope.core.agent import protocol
from collapsescope.core.agent.transcript import Transcript, estimate_tokens, turn_tokens
from collapsescope.core.agent.triggers import Readings

from .agent_events import agent_events
from .events import respond
from .folder import Folder, paused
from .history import History, Message
from .notify import Notifier


@dataclass(frozen=True)
class Decision:
    """Go on with `messages`, unless the action is to pause. After "compact" they are shorter."""

    action: Literal["go on", "compact", "pause"]
    messages: list[Message]
    reason: str = ""


class Guard:
    """One for each agent run. `policy` is "calibrated", "spec" or the path of a COLLAPSE.md."""

    def __init__(
        self,
        policy: str | os.PathLike[str] = "calibrated",
        *,
        context_window: int | None = None,
        folder: str | os.PathLike[str] = ".",
    ) -> None:
        self._policy = find_policy(policy).policy
        self._window, self._folder = context_window, Folder(Path(folder))
        self._notifier, self._name = Notifier(self._folder.path), f"guard-{uuid.uuid4().hex[:8]}"
        # Turns outlive compaction here, so that a loop cannot hide behind one.
        self._history, self._size_when_compacted = History(), 0

    def check(self, messages: Sequence[Message]) -> Decision:
        """Call it each turn with the OpenAI or Anthropic message list, after any tool results."""
        fresh, size = [], 0
        if replies := [each for each in messages if each.get("role") == "assistant"]:
            transcript, size = self._absorb(from_messages(messages), replies)
            for results in judged_in_stages(
                [AgentRun(self._name, Readings(transcript))], self._policy, self._window
            ):
                fresh += respond(agent_events(results, self._name), self._folder, self._notifier)
        if pauses := self._folder.pauses:
            pause = next((e for e in pauses if e.get("session_id") == self._name), pauses[0])
            return Decision("pause", list(messages), str(pause.get("evidence", "")))

        policy = self._policy
        reasons = [str(each["evidence"]) for each in fresh]
        if size and 0 < policy.checkpoint_tokens <= size - self._size_when_compacted:
            reasons.append("A summarisation checkpoint is due.")
        if 0 < policy.rotation_tokens < size:
            reasons.append("The context has outgrown its sliding window.")
        if reasons and (shorter := self._compacted(transcript, messages)):
            return Decision("compact", shorter, " ".join(reasons))
        return Decision("go on", list(messages))

    def _absorb(self, current: Transcript, replies: list[Message]) -> tuple[Transcript, int]:
        size = current.turns[-1].context_tokens or estimate_tokens(current.system) + sum(
            map(turn_tokens, current.turns)
        )
        self._history.add(current.turns, replies, size, paused=paused(self._folder.path))
        self._size_when_compacted = min(self._size_when_compacted or size, size)
        return replace(current, turns=tuple(self._history.turns)), size

    def _compacted(
        self, transcript: Transcript, messages: Sequence[Message]
    ) -> list[Message] | None:
        replies = [at for at, each in enumerate(messages) if each.get("role") == "assistant"]
        preserved = max(self._policy.preserved_turns, 1)
        if len(replies) <= preserved:
            return None
        kept = protocol.compact(transcript, replace(self._policy, preserved_turns=preserved))
        asked = kept.turns[0].request
        parts = [
            kept.task,
            "Constraints:",
            *kept.constraints,
            "Summary of earlier turns:",
            *kept.summary,
            asked,
        ]
        system = [
            each for each in messages[: replies[0]] if each.get("role") in ("system", "developer")
        ]
        shorter = [
            *system,
            {"role": "user", "content": "\n".join(filter(None, parts))},
            *messages[replies[-preserved] :],
        ]
        self._size_when_compacted = 0
        return shorter
