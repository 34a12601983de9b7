"""Judging a transcript: which triggers fire, at which turns, on what grounds and at what cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from . import drift, repetition
from .breaches import find_breaches, named_rules
from .coherence import Coherence, Constraint, Pair
from .policy import CHECKS, Check, Policy
from .repetition import STALL_WINDOW
from .transcript import ContextUse, Transcript, context_use

Status = Literal["ok", "triggered", "disabled", "not_measured"]

# Our choice: a trigger that hovers at its threshold is one event, until it is quiet for this long.
QUIET_TURNS = 5
# Our choice: a log with a smaller share of readable turns is checked for context alone.
MIN_READABLE = 0.5
# Our choice: repeated n-grams are traced to one of this many earlier turns.
NGRAM_SOURCE_TURNS = 60
ROUNDING = 1e-12


@dataclass(eq=False)
class Readings:
    """What is measured without a policy. The parts that need a model are None until they come."""

    transcript: Transcript
    vectors: drift.Vectors | None = None
    request_vectors: Mapping[int, drift.Vectors] = field(default_factory=dict)
    coherence: Coherence | None = None
    _ngrams: dict[tuple[int, int], NDArray[np.float64]] = field(default_factory=dict)
    _stalls: tuple[drift.Vectors | None, repetition.Stalls] | None = None

    @cached_property
    def context(self) -> ContextUse:
        return context_use(self.transcript)

    @property
    def stalls(self) -> repetition.Stalls:
        if self._stalls is None or self._stalls[0] is not self.vectors:
            self._stalls = self.vectors, repetition.find_stalls(self.transcript.turns, self.vectors)
        return self._stalls[1]

    @cached_property
    def rules(self) -> list[Constraint]:
        return named_rules(self.transcript)

    @cached_property
    def breaches(self) -> dict[int, Pair]:
        return find_breaches(self.transcript) if self.rules else {}

    @cached_property
    def legible(self) -> bool:
        """False for a log whose words are missing or have been blanked out."""
        turns = self.transcript.turns
        return sum(map(repetition.is_readable, turns)) >= MIN_READABLE * len(turns)

    def ngrams(self, size: int, window: int) -> NDArray[np.float64]:
        if (size, window) not in self._ngrams:
            self._ngrams[size, window] = repetition.repeated_share(
                self.transcript.turns, size, window
            )
        return self._ngrams[size, window]


@dataclass(frozen=True, eq=False)
class CheckResult:
    """One check. `spans` has, for the turn at which each event fired, the turns that it covers.

    `peak` is the worst value: the highest, or for coherence the lowest. An `advisory` check has
    its events but is never triggered. Coherence also fires at a forbidden call, which has no value,
    and does so even where its model is "disabled".
    """

    check: Check
    status: Status
    threshold: float
    values: NDArray[np.float64]
    fires: NDArray[np.bool_]
    peak: float | None = None
    spans: Mapping[int, range] = field(default_factory=dict)
    advisory: bool = False

    @property
    def events(self) -> tuple[int, ...]:
        return tuple(self.spans)


def judge(readings: Readings, policy: Policy, window: int | None) -> dict[Check, CheckResult]:
    """Context fires at its threshold, drift and repetition above, and coherence below (TRIGGERS).

    `window` is the model's context window, in tokens.

    >>> from .transcript import Turn
    >>> run = Transcript((Turn(context_tokens=84), Turn(context_tokens=85)))
    >>> judge(Readings(run), Policy(context_threshold=0.85), window=100)["context"].events
    (1,)
    """
    found = {
        check: _finding(check, _values(check, readings, policy, window), policy, readings)
        for check in CHECKS
    }
    if policy.check_calls:
        found["coherence"] = _with_calls(found["coherence"], readings, policy)
    return found


def _with_calls(scored: CheckResult, readings: Readings, policy: Policy) -> CheckResult:
    if not readings.breaches:
        held = policy.calls_trigger and readings.legible and readings.rules
        return replace(scored, status="ok") if held and scored.status == "disabled" else scored
    advisory = policy.coherence_advisory and not policy.calls_trigger
    # The model's advice must not become a trigger by being listed with one.
    fires = np.zeros_like(scored.fires) if scored.advisory and not advisory else scored.fires.copy()
    fires[list(readings.breaches)] = True
    status = scored.status if advisory else "triggered"
    return replace(scored, status=status, fires=fires, spans=_spans(fires), advisory=advisory)


def certain_loops(readings: Readings, finding: CheckResult) -> CheckResult:
    """Of the loops found without vectors, those that no vectors could show to begin sooner.

    >>> from .policy import CALIBRATED
    >>> from .transcript import Turn
    >>> run = Readings(Transcript((Turn("Let me try that again."),) * 6))
    >>> certain_loops(run, judge(run, CALIBRATED, None)["repetition"]).events
    (5,)
    """
    if not finding.events:
        return finding
    most = repetition.find_stalls(readings.transcript.turns, all_alike=True)
    possible = repetition.find_loops(most, finding.threshold + ROUNDING)
    spans = {turn: span for turn, span in finding.spans.items() if turn in possible}
    return replace(finding, spans=spans, status="triggered" if spans else "not_measured")


def _spans(fires: NDArray[np.bool_], quiet: int = QUIET_TURNS) -> dict[int, range]:
    turns = np.flatnonzero(fires)
    groups = np.split(turns, np.flatnonzero(np.diff(turns) > quiet) + 1)
    return {int(group[0]): range(group[0], group[-1] + 1) for group in groups if len(group)}


def _values(
    check: Check, readings: Readings, policy: Policy, window: int | None
) -> NDArray[np.float64] | None:
    if not policy.threshold(check):
        return None
    if check == "context":
        return readings.context.tokens / window if window else None
    if not readings.legible:
        return None
    if check == "coherence":
        return readings.coherence.scores if readings.coherence else None
    if check == "drift":
        if readings.vectors is None:
            return None
        return drift.distances(readings.vectors, readings.request_vectors, policy)
    if policy.repetition_method == "ngrams":
        return readings.ngrams(policy.ngram_size, policy.repetition_window)
    return readings.stalls.shares


def _finding(
    check: Check, values: NDArray[np.float64] | None, policy: Policy, readings: Readings
) -> CheckResult:
    threshold = policy.threshold(check)
    if values is None or np.isnan(values).all():
        blank = np.full(len(readings.transcript.turns), np.nan)
        never = np.zeros(len(blank), bool)
        return CheckResult(
            check, "not_measured" if threshold else "disabled", threshold, blank, never
        )
    if check == "coherence":
        fires, peak = values < threshold, np.nanmin(values)
    elif check == "context":
        fires, peak = values >= threshold, np.nanmax(values)
    else:
        fires, peak = values > threshold + ROUNDING, np.nanmax(values)
    if check == "repetition" and policy.repetition_method == "stalled_turns":
        spans = repetition.find_loops(readings.stalls, threshold + ROUNDING)
    else:
        spans = _spans(fires, max(QUIET_TURNS, policy.drift_interval if check == "drift" else 0))
    advisory = check == "coherence" and policy.coherence_advisory
    status: Status = "triggered" if spans and not advisory else "ok"
    return CheckResult(check, status, threshold, values, fires, float(peak), spans, advisory)


@dataclass(frozen=True)
class Stuck:
    """The turns spent in loops, and the tokens of their prompts."""

    turns: tuple[int, ...]
    tokens: int


@dataclass(frozen=True)
class Grounds:
    """`turns` are all that an event's evidence names, in order.

    For a loop, `repeats` gives the earlier turn that each stale one repeats (itself, if it repeats
    itself), and `identical` says that each made the very same calls, or without calls said the
    very same. Otherwise they are only alike.
    """

    turns: tuple[int, ...]
    repeats: dict[int, int] = field(default_factory=dict)
    identical: bool = False


def stuck(readings: Readings, loops: CheckResult, policy: Policy) -> Stuck:
    """The stale turns that made repetition fire; for n-grams, the turns at which it fires.

    >>> from .policy import CALIBRATED
    >>> from .transcript import Turn
    >>> run = Readings(Transcript((Turn("Let me try that again.", context_tokens=10),) * 7))
    >>> stuck(run, judge(run, CALIBRATED, None)["repetition"], CALIBRATED)
    Stuck(turns=(1, 2, 3, 4, 5, 6), tokens=60)
    """
    fires = loops.fires
    if policy.repetition_method == "ngrams":
        turns = np.flatnonzero(fires).tolist()
    else:
        turns = sorted(at for at in readings.stalls.echoes if fires[at : at + STALL_WINDOW].any())
    return Stuck(tuple(turns), int(np.nansum(readings.context.tokens[turns])))


def grounds(readings: Readings, turn: int, finding: CheckResult, policy: Policy) -> Grounds:
    """For the event of `finding` at `turn`. Drift names the most typical baseline turn too.

    >>> from .policy import SPEC
    >>> from .transcript import Turn
    >>> run = Readings(Transcript((Turn("Let me try that once more."),) * 2))
    >>> grounds(run, 1, judge(run, SPEC, None)["repetition"], SPEC)
    Grounds(turns=(0, 1), repeats={1: 0}, identical=True)
    """
    turns = readings.transcript.turns
    if finding.check == "drift":
        assert readings.vectors is not None
        baseline = readings.vectors[: policy.baseline_turns]
        return Grounds((int(np.argmax(baseline @ baseline.sum(axis=0))), turn))
    if finding.check != "repetition":
        return Grounds((turn,))
    if policy.repetition_method == "ngrams":
        words = set(turns[turn].output.split())
        earlier = max(
            range(max(turn - NGRAM_SOURCE_TURNS, 0), turn),
            key=lambda at: len(words & set(turns[at].output.split())),
            default=turn,
        )
        repeats = {turn: earlier}
    else:
        echoes = readings.stalls.echoes
        recent = range(finding.spans[turn].start, turn + 1)
        repeats = {at: echoes[at] for at in recent if at in echoes}

    def act(at: int) -> object:
        # A call with no name only holds the answer to a request made in prose.
        calls = [(call.name, call.arguments) for call in turns[at].calls if call.name]
        return calls or turns[at].text

    identical = all(act(at) == act(earlier) for at, earlier in repeats.items())
    return Grounds(tuple(sorted({*repeats, *repeats.values()})), repeats, identical)
