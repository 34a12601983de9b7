"""An agent's run, turn by turn, and how full its context is."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# An image or file in a result is this digest of its content: two that differ are different results.
ATTACHMENT = re.compile(r"\[attachment [g-v]{12}\]")

# Only a result's opening counts: further on, the word may be any file's text.
_OPENS_WITH_ERROR = re.compile(
    r"\W*(?:observation:\W*)?(?:(?:tool_use_)?error(?:>|:|\s+(?:[a-z]+ing|in|while)\b)"
    r"|error[\"']: ?(?:[\"'{][^\"'}]|true)|(?-i:[\w.]*(?:Error|Exception))[:(]|traceback \(most"
    r"|an error occurred)",
    re.IGNORECASE,
)
_BAD_EXIT = re.compile(
    r'^(?:exit code:? |process exited with code |<returncode>)-?[1-9]|"exit_code": ?-?[1-9]',
    re.IGNORECASE | re.MULTILINE,
)
_RESULT_EDGE = 200


@dataclass(frozen=True)
class Call:
    """`result` is None where the log has none. `marked_failed` is the log's own flag."""

    name: str
    arguments: str = ""
    result: str | None = None
    marked_failed: bool = False

    @property
    def failed(self) -> bool:
        """The log says so, or the result opens with an error, or has an exit code other than 0.

        >>> [Call("cat", "", said).failed for said in ("Error: no seat", "except OSError: pass")]
        [True, False]
        """
        head, tail = (self.result or "")[:_RESULT_EDGE], (self.result or "")[-_RESULT_EDGE:]
        says_so = _OPENS_WITH_ERROR.match(head) or _BAD_EXIT.search(f"{head}\n{tail}")
        return self.marked_failed or bool(says_so)


@dataclass(frozen=True)
class Usage:
    """What a reply's price depends on, beside its prompt's size. The counts are of tokens."""

    model: str = ""
    output: int = 0
    cache_read: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class Turn:
    """One reply of the model.

    request: what a person said since the previous reply; never a tool's output.
    context_tokens: the prompt's size as the log records it, with cached tokens and without output.
    compacted: the agent compacted its context just before this reply.
    timestamp: ISO 8601, if the log has one.
    """

    text: str = ""
    calls: tuple[Call, ...] = ()
    request: str = ""
    context_tokens: int | None = None
    compacted: bool = False
    timestamp: str | None = None
    usage: Usage = Usage()

    @property
    def output(self) -> str:
        """All that the model wrote."""
        calls = [f"{call.name} {call.arguments}" for call in self.calls]
        return "\n".join(filter(None, [self.text, *calls]))

    @property
    def results(self) -> str:
        return "\n".join(call.result for call in self.calls if call.result)


@dataclass(frozen=True)
class Transcript:
    """`name` tells a run from the others in its file. `notes` say how it was read.

    failed: whether the run failed its task; None where the log has no outcome.
    cost: in US dollars, as the log states it.
    labels: what the log records of the whole run, such as its version or its task's id.
    """

    turns: tuple[Turn, ...]
    system: str = ""
    name: str = ""
    source_format: str = ""
    model: str | None = None
    context_window: int | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    failed: bool | None = None
    cost: float | None = None
    labels: tuple[tuple[str, str], ...] = ()

    @property
    def task(self) -> str:
        return next((turn.request for turn in self.turns if turn.request), "")


# The usual rule of thumb for English.
CHARACTERS_PER_TOKEN = 4

# Our choice: a context of over this many tokens, cut to under this share, has been compacted.
COMPACTION_TOKENS, COMPACTION_DROP = 10_000, 0.6


@dataclass(frozen=True, eq=False)
class ContextUse:
    """`tokens` is each turn's prompt; NaN where a log with usage skips one."""

    tokens: NDArray[np.float64]
    estimated: bool
    compactions: tuple[int, ...]


def estimate_tokens(*texts: str) -> int:
    """Characters over four, rounded down.

    >>> estimate_tokens("seven c", "four")
    2
    """
    return sum(map(len, texts)) // CHARACTERS_PER_TOKEN


def turn_tokens(turn: Turn) -> int:
    """The estimated tokens that a turn adds: its request, its output and its tools' results.

    >>> turn_tokens(Turn("Done", request="Fix this"))
    3
    """
    return estimate_tokens(turn.request, turn.output, turn.results)


def context_use(transcript: Transcript) -> ContextUse:
    """Each prompt's tokens as logged, or else estimated from all since the last compaction.

    >>> turn = Turn("Done", request="Fix this")  # 1 token and 2
    >>> context_use(Transcript((turn, turn), system="Help")).tokens.tolist()  # 1 + 2, then 3 more
    [3.0, 6.0]
    """
    turns = transcript.turns
    marked = {at for at, turn in enumerate(turns) if turn.compacted}
    if any(turn.context_tokens for turn in turns):
        tokens = np.array([turn.context_tokens or np.nan for turn in turns])
        known = np.flatnonzero(~np.isnan(tokens))
        before, after = tokens[known[:-1]], tokens[known[1:]]
        dropped = known[1:][(after < COMPACTION_DROP * before) & (before > COMPACTION_TOKENS)]
        found = {at for at in dropped.tolist() if not marked & {at - 1, at + 1}}
        return ContextUse(tokens, False, tuple(sorted(marked | found)))

    tokens, held = np.zeros(len(turns)), 0
    for at, turn in enumerate(turns):
        held = 0 if turn.compacted else held
        tokens[at] = estimate_tokens(transcript.system, turn.request) + held
        held += turn_tokens(turn)
    return ContextUse(tokens, True, tuple(sorted(marked)))
