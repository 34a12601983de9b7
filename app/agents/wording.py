"""Agent runs and their checks in plain words, and the evidence for each event."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING

from collapsescope.app.errors import counted, quote
from collapsescope.app.wording.terms import percent
from collapsescope.core.agent import protocol, repetition
from collapsescope.core.agent.policy import SPEC, Check
from collapsescope.core.agent.transcript import Turn
from collapsescope.core.agent.triggers import CheckResult
from collapsescope.core.collapse import Verdict

from .pipeline import AgentResult, finds_rewording, judge

if TYPE_CHECKING:
    from .result import CheckAudit

EXCERPT, QUOTED = 1_500, 200

NAMES: dict[Check, str] = {
    "context": "Context use",
    "drift": "Drift",
    "repetition": "Repetition",
    "coherence": "Coherence",
}
_TOO_SHORT = "The run ends before the first check after its baseline turns."
_HAPPENED: dict[Check, str] = {
    "context": "The context was nearly full",
    "drift": "The agent drifted off its task",
    "repetition": "The agent went round in a loop",
    "coherence": "The agent may have broken a constraint",
}


def severity(result: AgentResult) -> Verdict:
    """The verdict whose colour and shape a result borrows."""
    if result.triggered:
        return Verdict.COLLAPSED
    in_doubt = result.events or result.unchecked or result.run.readings.transcript.failed
    return Verdict.WARNING if in_doubt else Verdict.HEALTHY


def _happened(check: Check, turn: int) -> str:
    return f"{_HAPPENED[check]} at turn {turn + 1}"


def headline(result: AgentResult) -> str:
    if result.main_event:
        turn, finding = result.main_event
        if finding.advisory:
            return f"No trigger fired, but turn {turn + 1} may break a constraint"
        if finding.check == "repetition" and len(finding.events) > 1:
            return f"{_happened(finding.check, turn)}, the latest of {len(finding.events):,} loops"
        return _happened(finding.check, turn)
    if result.unchecked:
        return "No check could run"
    missing = [NAMES[check].lower() for check in result.not_measured]
    told = "No trigger fired"
    if result.run.readings.transcript.failed:
        told = "The run failed, but no trigger fired"
    return f"{told} (not measured: {', '.join(missing)})" if missing else told


def gaps_of(result: AgentResult, *, mendable: bool = False) -> list[str]:
    """What could not be checked, and why. A run's being too short is not `mendable`."""
    obstacles = {check: _obstacle(result, check) for check in result.not_measured}
    found = [
        f"{NAMES[check]} was not measured. {obstacle or _TOO_SHORT}"
        for check, obstacle in obstacles.items()
        if obstacle or not mendable
    ]
    obstacle = result.run.obstacles.get("drift")
    if obstacle and finds_rewording(result.policy):
        found.append(f"Loops in other words were not looked for. {obstacle}")
    return found


def _obstacle(result: AgentResult, check: Check) -> str:
    """Empty where nothing can be done about it: the run is too short."""
    run = result.run
    if check == "context":
        return "Give the model's context window (--context-window)."
    if not run.readings.legible:
        return "The log's text is missing or redacted."
    if check in run.pending(result.policy):
        return "Not measured yet."
    return run.obstacles.get(check, "")


def status(finding: "CheckResult | CheckAudit") -> str:
    if finding.events:
        return f"{'advisory' if finding.advisory else 'triggered'} at turn {finding.events[0] + 1}"
    return {"not_measured": "not measured", "disabled": "off"}.get(finding.status, "ok")


def comparison(check: Check, peak: float | None, threshold: float) -> str:
    if peak is None:
        return ""
    if check == "coherence":
        return f"lowest {peak:.3f}, limit {threshold:g}"
    return f"peak {peak:.2f}, limit {threshold:g}"


def as_specified(result: AgentResult) -> str:
    """What the specification, to the letter, finds in the same run."""
    triggered = judge(result.run, SPEC, result.window).triggered
    fired = [f"{finding.check} at turn {finding.events[0] + 1}" for finding in triggered]
    return ", ".join(fired) or "no trigger"


@cache
def _price_list() -> str:
    return f"the table in genai-prices {version('genai-prices')}"


def notes(result: AgentResult) -> list[str]:
    transcript, use = result.run.readings.transcript, result.run.readings.context
    found = []
    if transcript.synthetic:
        found.append("This transcript is synthetic: it was written for the purpose.")
    found += transcript.notes
    if use.estimated and result.window:
        found.append(
            "The log records no usage, so context size is an estimate, at 4 characters a token."
        )
    if result.window and result.window_assumed:
        found.append(
            f"The context window was taken to be {result.window:,} tokens, which is what "
            f"{_price_list()} gives for {quote(transcript.model)}. If that is out of date, give "
            "it (--context-window)."
        )
    if result.window_given:
        whose = "the policy" if result.window == result.policy.context_window else "you"
        logged = (
            f" The log says {transcript.context_window:,}." if transcript.context_window else ""
        )
        found.append(
            f"The context window is {result.window:,} tokens, as given by {whose}.{logged}"
        )
    if use.compactions:
        found.append(
            f"The agent compacted its context {counted(len(use.compactions), 'time')}, first "
            f"at turn {use.compactions[0] + 1}."
        )
    found += gaps_of(result, mendable=True)
    coherence = result.findings["coherence"]
    if coherence.advisory:
        found.append("Coherence is advisory: it triggers nothing, so read what it points to.")
    if coherence.status == "ok" and not coherence.threshold:
        found.append("Only tool calls were held to the rules; --coherence reads the prose too.")
    return found


@dataclass(frozen=True)
class Exhibit:
    """`spans` are the stretches of `text` to highlight."""

    title: str
    text: str
    spans: tuple[tuple[int, int], ...] = ()


def evidence(
    result: AgentResult,
    turn: int,
    finding: CheckResult,
    excerpt: int = EXCERPT,
    *,
    quoting: bool = True,
) -> tuple[str, list[Exhibit]]:
    """Turns are cut at `excerpt` characters. Unless `quoting`, the sentence has no word of them."""
    readings, value = result.run.readings, float(finding.values[turn])
    turns = readings.transcript.turns
    if finding.check == "context":
        size = readings.context.tokens[turn]
        about = "about " if readings.context.estimated else ""
        return f"The prompt was {about}{size:,.0f} tokens: {value:.0%} of {result.window:,}.", []
    if finding.check == "coherence" and result.policy.check_calls and turn in readings.breaches:
        breach = readings.breaches[turn]
        call = breach.sentence
        sentence = f"The call {_quoted(call)} goes against {_quoted(breach.constraint)}"
        if not quoting:
            sentence = "A tool call goes against a constraint that names it."
        return sentence, [
            Exhibit("The constraint", cut(breach.constraint, excerpt)),
            Exhibit(f"Turn {turn + 1}", cut(call, excerpt), ((0, min(len(call), excerpt)),)),
        ]
    if finding.check == "coherence":
        assert readings.coherence is not None
        pair = readings.coherence.worst[turn]
        sentence = (
            f"A language model rates this a contradiction ({percent(1 - value)}). It can be wrong."
        )
        return sentence, [
            Exhibit("The constraint", pair.constraint),
            Exhibit(f"Turn {turn + 1}", pair.sentence, ((0, len(pair.sentence)),)),
        ]
    if finding.check == "drift":
        typical = result.grounds(turn, finding).turns[0]
        return (
            f"Its distance from the baseline turns is {value:.2f}, where 0 is the same topic "
            "and 1 is unrelated.",
            [
                Exhibit(
                    f"Turn {typical + 1}, typical of the baseline",
                    cut(turns[typical].output, excerpt),
                ),
                Exhibit(f"Turn {turn + 1}", cut(turns[turn].output, excerpt)),
            ],
        )
    return _repeated(result, turn, finding, excerpt)


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return f"“{text[:QUOTED]}…”" if len(text) > QUOTED else f"“{text}”"


def _repeated(
    result: AgentResult, turn: int, finding: CheckResult, excerpt: int
) -> tuple[str, list[Exhibit]]:
    turns, grounds = result.run.readings.transcript.turns, result.grounds(turn, finding)
    value, earlier = finding.values[turn], grounds.repeats.get(turn, turn)

    def shown(at: int) -> str:
        answer = f"\n→ {cut(turns[at].results, excerpt // 3)}" if turns[at].results else ""
        return cut(turns[at].output, excerpt) + answer

    if result.policy.repetition_method == "ngrams":
        sentence = (
            f"{value:.0%} of the recent {result.policy.ngram_size}-word sequences are repeats."
        )
    else:
        stale = ", ".join(str(at + 1) for at in grounds.repeats)
        act = "call" if any(call.name for call in turns[turn].calls) else "reply"
        how = f"repeats an earlier {act} exactly" if grounds.identical else "is like an earlier one"
        outcome = "brought nothing new" if grounds.identical else "made no progress"
        sentence = f"Turns {stale} {outcome}: each {how}."
        if len(grounds.repeats) == 1:
            sentence = f"Turn {stale} {outcome}: it {how}."
    if earlier == turn:
        text = shown(turn)
        half = len(text) // 2
        spans = tuple(
            (half + a, half + b) for a, b in repetition.shared_spans(text[half:], text[:half])
        )
        return "This turn repeats itself.", [Exhibit(f"Turn {turn + 1}", text, spans)]
    return sentence, [
        Exhibit(f"Turn {a + 1}", shown(a), tuple(repetition.shared_spans(shown(a), shown(b))))
        for a, b in ((earlier, turn), (turn, earlier))
    ]


def recovery_steps(result: AgentResult, turn: int, finding: CheckResult) -> list[str]:
    """The specification's five steps, as the policy's action would run them at this event."""
    action = result.policy.action(finding.check)
    response = protocol.response(action)
    kept = min(result.policy.preserved_turns, turn + 1)
    skipped = f"Not called for by {action}."
    return [
        f"Checkpoint: save the {counted(turn + 1, 'turn')} so far.",
        "Summarise: keep the system prompt, the task, the constraints and the last "
        f"{counted(kept, 'turn')}.",
        "Notify: tell the operator, with this evidence.",
        f"Pause: {skipped if response == 'rotate' else 'start no new work.'}",
        f"Approve: {skipped if response == 'rotate' else 'wait for a person to clear the pause.'}",
    ]


def cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]} [… cut: {counted(len(text) - limit, 'more character')}]"


def whole(turn: Turn) -> list[tuple[str, str]]:
    """All that the log has of a turn, as titles and texts."""
    parts = [("The user said", turn.request), ("The agent said", turn.text)]
    parts = [(title, text) for title, text in parts if text]
    for number, call in enumerate(turn.calls, 1):
        which = f" {number}" if len(turn.calls) > 1 else ""
        absent = "[The log has none.]" if call.result is None else "[It is empty.]"
        made = f"{call.name} {call.arguments}".strip()
        if made:
            parts.append((f"Call{which}", made))
        parts.append((f"Result{which}", call.result or absent))
    return parts or [("The agent said", "[The log has no text for this turn.]")]
