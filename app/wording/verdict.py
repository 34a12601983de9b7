"""The verdict in plain words: written once, for the page, the report and the command."""

from collapsescope.app.analysis.shifts import has_partly_recovered, is_sudden_drop, standing_loss
from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Judgement, Verdict
from collapsescope.core.collapse.limits import Sign
from collapsescope.core.collapse.recovery import Certainty, Doubt
from collapsescope.core.collapse.trajectory import CONTROL

from . import course
from .beside import states
from .numerals import percent, rounded, states_worth

# Under this many nats, a logged entropy is told in nats and not in states.
MOST_TOKEN_ENTROPY = 1.5

MEANINGS = {
    Verdict.HEALTHY: "No sign of collapse.",
    Verdict.WARNING: "Diversity is being lost.",
    Verdict.RECOVERABLE: "Contracted, and an intervention brings it back.",
    Verdict.UNTESTED: "Contracted. Whether it can recover has not been tested.",
    Verdict.COLLAPSED: "No intervention tried brings it back.",
}

SHAPES = {
    Verdict.HEALTHY: "●",
    Verdict.WARNING: "▲",
    Verdict.RECOVERABLE: "◆",
    Verdict.UNTESTED: "▼",
    Verdict.COLLAPSED: "■",
}

_SIGNS: dict[Sign, str] = {
    "exploded": "That is an explosion: outputs this varied are often noise.",
    "most variety lost": "Over {max_loss} of the effective states are gone.",
    "contracted within prompts": "The outputs for one prompt have become alike.",
    "narrower within prompts": "The outputs for one prompt are growing alike.",
    "one step": "This rests on the last step or two alone, which may be a glitch.",
    "low entropy": "Diversity is under its limit, though no one state has taken over.",
    "high dominance": "One state is over its limit, though diversity is still above its own.",
    "under warning level": "Over {warn_loss} of the effective states are gone.",
    "repeating": "Outputs have begun to repeat: over a quarter of the distinct ones are gone.",
    "stress": "Diversity is falling, and stress has reached its critical level.",
}

_WARNINGS: dict[Sign, str] = {
    "low entropy": "diversity is under its limit",
    "high dominance": "one state is over its limit",
    "narrower within prompts": "the outputs for one prompt are growing alike",
    "repeating": "outputs have begun to repeat",
}


def sureness(firm: bool | None) -> str:
    return {True: "firm", False: "provisional", None: ""}[firm]


def tone(judgement: Judgement) -> Verdict:
    """The verdict whose colour and shape the headline takes: green when nothing needs doing."""
    if judgement.course in (None, "steady") or judgement.action in ("fix", "stop"):
        steady = judgement.action == "continue"
        return min(judgement.verdict, Verdict.WARNING) if steady else judgement.verdict
    return {"continue": Verdict.HEALTHY, "test": Verdict.UNTESTED}.get(
        judgement.action, Verdict.COLLAPSED
    )


def run_tone(result: JudgedRun) -> Verdict:
    """A segment that is worse than the whole needs looking into."""
    least = Verdict.WARNING if result.worse_segments else Verdict.HEALTHY
    return max(tone(result.judgement), least)


def badge(judgement: Judgement) -> str:
    """The verdict for a table: a shape and a word, and how sure it is."""
    sure = sureness(judgement.firm)
    return f"{SHAPES[judgement.verdict]} {judgement.verdict!s}{f' ({sure})' if sure else ''}"


def headline(result: JudgedRun) -> str:
    judgement = result.judgement
    if result.worse_segments and tone(judgement) is Verdict.HEALTHY is judgement.verdict:
        return f"Healthy overall, but not in {counted(result.worse_segments, 'segment')}"
    if told := course.headline(result):
        return told
    match judgement.verdict:
        case Verdict.HEALTHY if judgement.exploded:
            return "No collapse, but diversity has exploded"
        case Verdict.HEALTHY if not judgement.held and (loss := standing_loss(result)):
            return f"Healthy, but less diverse since {result.at(loss.step)}"
        case Verdict.HEALTHY:
            return "Healthy: no sign of collapse"
        case Verdict.WARNING if judgement.exploded:
            return f"Warning {_since(result)}: entropy has exploded"
        case Verdict.WARNING if is_sudden_drop(result):
            return f"Warning at {result.at(judgement.since)}: a sudden drop, not yet confirmed"
        case Verdict.WARNING if has_partly_recovered(result):
            return f"Warning {_since(result)}: diversity is only partly back"
        case Verdict.WARNING:
            return f"Warning {_since(result)}: {_warned_of(result)}"
        case Verdict.UNTESTED:
            return f"Contracted {_since(result)}: recovery untested"
        case Verdict.RECOVERABLE:
            return f"Contracted, but recoverable ({sureness(judgement.firm)})"
    return f"Collapsed at {result.at(judgement.since)} ({sureness(judgement.firm)})"


def _since(result: JudgedRun) -> str:
    step = result.judgement.since
    return "throughout" if _came_before(result, step) else f"since {result.at(step)}"


def _came_before(result: JudgedRun, step: int | None) -> bool:
    """Against an inherited reference, what holds at the first step began before this log."""
    measurement = result.measurement
    return bool(measurement.baseline.inherited_steps and step == measurement.judged[0])


def _warned_of(result: JudgedRun) -> str:
    """A run can pass a limit with as much diversity as it ever had."""
    judgement, measurement = result.judgement, result.measurement
    now = judgement.recent_entropy if in_nats(result) else measurement.signal.entropy[-1]
    shown = rounded if in_nats(result) else lambda *both: list(map(states_worth, both))
    if (
        now < measurement.baseline.entropy
        and len(set(shown(now, measurement.baseline.entropy))) > 1
    ):
        return "diversity is being lost"
    signs = (_WARNINGS[each] for each in judgement.signs if each in _WARNINGS)
    return next(signs, "diversity is not clear of its limits yet")


def summary(result: JudgedRun, *, quoting: bool = False) -> str:
    """What happened, and what the trials showed. With `quoting`, it may quote an output."""
    parts = _diversity(result, quoting), _reason(result), course.score_summary(result)
    return " ".join(filter(None, [*parts, _trials(result)]))


def _diversity(result: JudgedRun, quoting: bool) -> str:
    measurement = result.measurement
    signal, counts = measurement.signal, measurement.trajectory.counts
    before, now = states_worth(measurement.baseline.entropy), states_worth(signal.entropy[-1])
    change = (
        f"held at {now}"
        if before == now and result.judgement.held
        else f"went from {before} to {now}"
    )
    sentence = f"Diversity {change} effective {'state' if now == '1' else 'states'}"
    if measurement.baseline.inherited_steps:
        states_now = f"{now} effective {'state' if now == '1' else 'states'}"
        sentence = f"Diversity is at {states_now}, against a reference of {before}"
    if in_nats(result):
        sentence = _entropy(result)
    if measurement.cycle is not None:
        sentence = f"Apart from its cycle, d{sentence[1:]}"
    if signal.dominance is None:
        return f"{sentence}."
    top = "the commonest"
    if counts is not None and signal.smoothing == 1 and measurement.cycle is None:
        top += f", {states.named(result, int(counts.top_states[result.last]), quoting)},"
    return f"{sentence}; {top} holds {percent(signal.dominance[-1])}."


def in_nats(result: JudgedRun) -> bool:
    """A token's entropy is so small, and a continuous one so arbitrary, that states say nothing."""
    measurement = result.measurement
    small = measurement.baseline.entropy < MOST_TOKEN_ENTROPY or measurement.trend is not None
    logged = measurement.trajectory.dominance is None
    return measurement.trajectory.continuous or (logged and small)


def _entropy(result: JudgedRun) -> str:
    judgement, reference = result.judgement, result.measurement.baseline.entropy
    before, now = rounded(reference, judgement.recent_entropy)
    if not 0.2 < abs(judgement.recent_entropy) / (abs(reference) or 1) < 5:
        [before], [now] = rounded(reference), rounded(judgement.recent_entropy)
    went = f"Diversity (entropy) went from {before} to {now} nats"
    if result.measurement.baseline.inherited_steps:
        went = f"Diversity (entropy) is at {now} nats, against a reference of {before}"
    elif before == now and judgement.held:
        return f"Diversity (entropy) held at {now} nats"
    if judgement.recent_entropy >= reference:
        return went
    if judgement.entropy_spent is None:
        return f"{went}: {percent(judgement.variety_lost)} of the variety is gone"
    return f"{went}: {percent(judgement.entropy_spent)} of it is gone"


def _reason(result: JudgedRun) -> str:
    judgement = result.judgement
    if judgement.verdict is Verdict.COLLAPSED and not judgement.contracted:
        return (
            "The last step is not contracted, but a collapse stands until that has lasted "
            f"{counted(judgement.thresholds.window, 'step')}."
        )
    if judgement.verdict is Verdict.HEALTHY and judgement.warned_at is not None:
        worst = "contracted" if judgement.contracted_at is not None else "warned"
        when = judgement.contracted_at if worst == "contracted" else judgement.warned_at
        back = "came back" if judgement.held else "is within its limits again"
        return f"It {worst} at {result.at(when or 0)}, and {back}."
    # A contraction by the paper's two conditions needs no reason beyond their values.
    plain = judgement.low_entropy and judgement.high_dominance is not False
    signs = [each for each in judgement.signs if each != "broken"]
    if judgement.contracted:
        signs = [
            each for each in signs if each in ("most variety lost", "contracted within prompts")
        ]
    if plain or not signs:
        return ""
    if signs == ["one step"] and not is_sudden_drop(result):
        return "A gradual fall has only just taken it past a limit."
    return _SIGNS[signs[0]].format(
        warn_loss=percent(judgement.thresholds.warn_loss),
        max_loss=percent(judgement.limits.max_loss),
    )


def _trials(result: JudgedRun) -> str:
    judgement = result.judgement
    if judgement.verdict is Verdict.UNTESTED:
        if judgement.recoveries:
            return "The trials so far do not speak for this contraction."
        scored = judgement.course in ("steady", "learning", "broken")
        return (
            "" if scored or result.events else "Whether it can be brought back has not been tested."
        )
    if judgement.certainty is None or judgement.tested_at is None:
        latest = [each for each in judgement.recoveries if each.branch_step >= judgement.since]
        if judgement.verdict is not Verdict.WARNING or not latest:
            return ""
        best = max(latest, key=lambda each: (each.branch_step, each.rate))
        return (
            f"Trials decide nothing before a contraction; at best, {best.recovered} of "
            f"{best.trials} came back, with {quote(best.intervention, 40)}."
        )
    when = result.at(judgement.tested_at)
    if not judgement.arms:
        return (
            f"The recovery rate logged at {when} is "
            f"{percent(judgement.recovery_rates[judgement.tested_at])}."
        )
    best, *others = judgement.arms
    among = f", the best of {len(judgement.arms)} tried," if others else ","
    how = "Left alone" if best.intervention == CONTROL else f"With {quote(best.intervention, 40)}"
    return (
        f"{how}{among} {best.recovered} of {counted(best.trials, 'trial')} from {when} came back."
    )


def how_sure(result: JudgedRun) -> str:
    """The bound that decides, and every reason why the verdict is only provisional."""
    certainty = result.judgement.certainty
    if certainty is None:
        return course.how_sure(result)
    return " ".join(filter(None, [_bound(result, certainty), *doubts(result)]))


def doubts(result: JudgedRun) -> list[str]:
    """Those beside the number of trials."""
    certainty = result.judgement.certainty
    found = certainty.doubts if certainty else ()
    return [_doubt(result, doubt) for doubt in found if doubt != "few trials"]


def _bound(result: JudgedRun, certainty: Certainty) -> str:
    if certainty.bound is None or certainty.deciding is None:
        return ""
    collapsed = result.judgement.verdict is Verdict.COLLAPSED
    whose = "the true recovery rate"
    if certainty.deciding is not result.judgement.arms[0]:
        whose += f" of {quote(certainty.deciding.intervention, 40)}"
    bound = f"{certainty.bound:.1%}"
    if "few trials" in certainty.doubts:
        extreme = "high" if collapsed else "low"
        return f"Too few trials to be sure: {whose} could be as {extreme} as {bound}."
    return f"With 95% confidence, {whose} is at {'most' if collapsed else 'least'} {bound}."


def _doubt(result: JudgedRun, doubt: Doubt) -> str:
    window = counted(result.judgement.thresholds.window, "step")
    return {
        "early branch": "The trials branched off before the system had contracted.",
        "noisy": "The trials are too noisy to show a modest recovery.",
        "untried": "Not every admissible intervention was tried at that step.",
        "old trials": f"The trials are more than {window} old.",
        "no trial count": "A logged rate does not say how many trials it rests on.",
        "later steps": _later_steps(result, window),
    }[doubt]


def _later_steps(result: JudgedRun, window: str) -> str:
    sure, collapsed = result.judgement.certainty, result.judgement.verdict is Verdict.COLLAPSED
    turn = "come back" if collapsed else "fail again"
    if sure is None or sure.window is None:
        return f"Trials {turn} near their end, beyond the window of {window}."
    other = Verdict.RECOVERABLE if collapsed else Verdict.COLLAPSED
    return f"Trials {turn} after {window}: with a window of {sure.window}, it would be {other!s}."


def history(result: JudgedRun) -> list[tuple[int, str]]:
    """The run's turning points, in order of step."""
    judgement = result.judgement
    events = [
        (judgement.warned_at, "first warning"),
        (judgement.contracted_at, "first contraction"),
    ]
    if _came_before(result, judgement.contracted_at):
        events = [(judgement.contracted_at, "already contracted")]
    elif _came_before(result, judgement.warned_at):
        events[0] = judgement.warned_at, "already under a warning"
    events += [
        *((step, "collapse rescinded") for step in judgement.rescinded_at[-5:]),
        (judgement.declared_at, "collapse declared"),
        *course.history(result),
    ]
    return sorted(((step, what) for step, what in events if step is not None), key=lambda e: e[0])
