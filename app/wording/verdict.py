"""The verdict and the course in plain words, for the page, the report and the command.

These are the judgement's own. A finding may overrule them: front ends read `result.RunOutcome`.
"""

from collections.abc import Iterator

from collapsescope.app.errors import counted, printable, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Judgement, Score, Verdict
from collapsescope.core.collapse.certainty import Certainty, Doubt
from collapsescope.core.collapse.judgement import Action
from collapsescope.core.collapse.limits import Sign
from collapsescope.core.collapse.score import ScoreTrend
from collapsescope.core.collapse.trajectory import CONTROL

from . import catalogue, states, terms, versions
from .checkpoints import go_back
from .terms import percent, rounded

ACTIONS: dict[Action, str] = {
    "continue": "carry on",
    "watch": "watch",
    "test": "test a fix",
    "fix": "apply the fix",
    "roll_back": "roll back",
    "stop": "stop",
}

MEANINGS = {
    Verdict.HEALTHY: "No sign of collapse.",
    Verdict.WARNING: "Diversity is being lost.",
    Verdict.RECOVERABLE: "Contracted, and a fix brings it back.",
    Verdict.UNTESTED: "Contracted. Whether it can recover has not been tested.",
    Verdict.COLLAPSED: "No fix tried brings it back.",
}

SHAPES = {
    Verdict.HEALTHY: "●",
    Verdict.WARNING: "▲",
    Verdict.RECOVERABLE: "◆",
    Verdict.UNTESTED: "▼",
    Verdict.COLLAPSED: "■",
}

# The verdict whose colour and shape go with each action.
TONES: dict[Action, Verdict] = {
    "continue": Verdict.HEALTHY,
    "watch": Verdict.WARNING,
    "test": Verdict.UNTESTED,
    "fix": Verdict.RECOVERABLE,
    "roll_back": Verdict.COLLAPSED,
    "stop": Verdict.COLLAPSED,
}

_SIGNS: dict[Sign, str] = {
    "exploded": "That is an explosion: outputs this varied are often nonsense.",
    "most variety lost": "That is past the limit on how much may be lost.",
    "contracted within prompts": "The outputs for one prompt have become alike.",
    "narrower within prompts": "The outputs for one prompt are growing alike.",
    "one step": "This rests on the last step or two alone, which may be a glitch.",
    "low entropy": "Diversity is under its limit, though no one kind has taken over.",
    "high dominance": "The commonest kind holds more than its limit allows.",
    "under warning level": "That is past the level that warns.",
    "repeating": "Outputs have begun to repeat: over a quarter of the distinct ones are gone.",
    "stress": "Diversity is falling, and ever faster.",
}

_WARNINGS: dict[Sign, str] = {
    "low entropy": "diversity is under its limit",
    "high dominance": "the commonest kind holds too large a share",
    "narrower within prompts": "the outputs for one prompt are growing alike",
    "repeating": "outputs have begun to repeat",
}


def course_decides(judgement: Judgement) -> bool:
    """Whether the score gives the action. It does, unless there is none or trials have decided."""
    return judgement.course is not None and judgement.action not in ("fix", "stop")


def standing(judgement: Judgement) -> str:
    """The course or the verdict, whichever decides."""
    return str(judgement.course if course_decides(judgement) else judgement.verdict)


def tone(judgement: Judgement) -> Verdict:
    """Green when nothing needs doing. A steady run keeps any warning about its diversity."""
    if standing(judgement) == "steady" and judgement.action == "continue":
        return min(judgement.verdict, Verdict.WARNING)
    return TONES[judgement.action]


def sureness(firm: bool | None) -> str:
    return {True: "firm", False: "provisional", None: ""}[firm]


def badge(judgement: Judgement) -> str:
    """The verdict for a table: a shape and a word, and how sure it is."""
    text = f"{SHAPES[judgement.verdict]} {judgement.verdict!s}"
    return text if judgement.firm is None else f"{text} ({sureness(judgement.firm)})"


def score_name(score: Score) -> str:
    name = printable(score.name)
    return name if len(name) <= 32 else f"…{name[-31:]}"


def headline(run: JudgedRun) -> str:
    if course_decides(run.judgement):
        return _course_headline(run)
    over_the_period = None if run.judgement.certainty else catalogue.headline(run)
    return over_the_period or _verdict_headline(run)


def _course_headline(run: JudgedRun) -> str:
    judgement, trend = run.judgement, run.measurement.trend
    if judgement.broke_at is not None:
        return f"Broke at {run.at(judgement.broke_at)}: {_cause(run)}. {go_back(run)}"
    assert trend is not None
    score, spent = f"{score_name(trend.score)} {_direction(trend)}", _spent(judgement)
    if judgement.action == "watch":
        best, now = rounded(trend.best, trend.now)
        return f"Slipping: {score}, from {best} at its best to {now}. Watch it"
    if not run.has_entropy:
        return f"{'Still learning' if trend.direction > 0 else 'Steady'}: {score}. Carry on"
    if judgement.course == "learning":
        return f"Still learning: {spent}, and {score}. Carry on"
    if judgement.course == "spent":
        keep = "Stop here" if trend.flat else f"Keep {run.at(trend.best_step)}"
        return f"Little left to gain: {spent}, and {score}. {keep}, or test a fix"
    if judgement.exploded:
        return f"Diversity has exploded, though {score}. Read some outputs, then carry on"
    if judgement.verdict is not Verdict.HEALTHY:
        return f"Steady, with a warning: {spent}, and {score}. Carry on, and watch"
    return f"Steady: {'diversity holds' if judgement.held else spent}, and {score}. Carry on"


def _cause(run: JudgedRun) -> str:
    broke, trend = run.measurement.broke, run.measurement.trend
    if trend is None or broke is None or broke.cause == "not a number":
        return "the log turned to NaN"
    verb = "rose" if trend.score.lower_is_better else "fell"
    best, now = rounded(trend.best, trend.now)
    fell = f"{score_name(trend.score)} {verb} from {best} to {now}"
    return f"{fell} as diversity exploded" if broke.cause == "entropy exploded" else fell


def _direction(trend: ScoreTrend) -> str:
    if trend.at_top and trend.direction <= 0 and not trend.slipping:
        return "is at the top of its range"
    if not trend.direction:
        return "has levelled off" if trend.gained else "is level"
    if trend.direction < 0 and not trend.slipping:
        return "is still close to its best"
    rising = (trend.direction > 0) != trend.score.lower_is_better
    return "is rising" if rising else "is falling"


def _spent(judgement: Judgement) -> str:
    """Of the entropy; or of the effective states, where the entropy can be negative."""
    if "contracted within prompts" in judgement.signs:
        return "the outputs for one prompt have become alike"
    spent = judgement.entropy_spent
    share = judgement.variety_lost if spent is None else max(spent, 0)
    return f"{percent(share)} of the diversity is spent"


def _verdict_headline(run: JudgedRun) -> str:
    judgement = run.judgement
    since = "throughout" if _from_the_start(run) else f"since {run.at(judgement.since)}"
    match judgement.verdict:
        case Verdict.HEALTHY if not judgement.held and run.standing_loss:
            return f"Healthy, but less diverse since {run.at(run.standing_loss.step)}"
        case Verdict.HEALTHY:
            return "Healthy: no sign of collapse"
        case Verdict.WARNING | Verdict.UNTESTED if judgement.form_lost:
            word = "Contracted" if judgement.contracted else "Warning"
            return f"{word} {since}: {versions.lost(run)}"
        case Verdict.WARNING if judgement.exploded:
            return f"Warning {since}: diversity has exploded"
        case Verdict.WARNING if run.dropped_suddenly:
            return f"Warning at {run.at(judgement.since)}: a sudden drop, not yet confirmed"
        case Verdict.WARNING if run.partly_recovered:
            return f"Warning {since}: diversity is only partly back"
        case Verdict.WARNING:
            return f"Warning {since}: {_warned_of(run)}"
        case Verdict.UNTESTED:
            return f"Contracted {since}: recovery untested"
        case Verdict.RECOVERABLE:
            return f"Contracted, but recoverable ({sureness(judgement.firm)})"
    return f"Collapsed at {run.at(judgement.since)} ({sureness(judgement.firm)})"


def _from_the_start(run: JudgedRun) -> bool:
    """What holds at the first step may have begun before it."""
    return bool(run.judgement.since == run.measurement.judged[0])


def _warned_of(run: JudgedRun) -> str:
    """A run can pass a limit with as much diversity as it ever had."""
    judgement, reference = run.judgement, run.measurement.baseline.entropy
    now = judgement.recent_entropy if run.in_nats else run.measurement.signal.entropy[-1]
    if now < reference and len(set(terms.levels(run, now, reference))) > 1:
        return "diversity is being lost"
    signs = (_WARNINGS[sign] for sign in judgement.signs if sign in _WARNINGS)
    return next(signs, "diversity is not clear of its limits yet")


def summary(run: JudgedRun) -> str:
    """What happened, and what the trials showed. It quotes no output."""
    if not run.has_entropy:
        return _score(run)
    parts = [
        versions.form_summary(run),
        _diversity(run),
        _reason(run),
        catalogue.unjudged_end(run),
        _score(run),
        catalogue.trade_off(run),
        _trials(run),
    ]
    return " ".join(filter(None, parts))


def commonest_example(run: JudgedRun) -> str:
    """An output of the kind that the summary names, in quotation marks; or nothing."""
    state = _commonest(run)
    examples = [] if state is None else states.examples(run, state, 1)
    return quote(" ".join(examples[0].split()), 80) if examples else ""


def _commonest(run: JudgedRun) -> int | None:
    """A smoothed share is no one state's."""
    measurement, counts = run.measurement, run.measurement.trajectory.counts
    if counts is None or measurement.signal.smoothing > 1 or measurement.cycle is not None:
        return None
    # Among versions, a subject that has not taken over is no news.
    if measurement.run.finished and not run.judgement.high_dominance:
        return None
    return int(counts.top_states[run.last])


def _diversity(run: JudgedRun) -> str:
    too_few = catalogue.too_few_to_compare(run)
    if too_few:
        return too_few
    subject = "Diversity" if run.measurement.cycle is None else "Apart from its cycle, diversity"
    if run.judgement.form_lost:
        subject = "The diversity of content"
    sentence = f"{subject}{' (as logged)' if run.in_nats else ''} {_change(run)}"
    dominance, state = run.measurement.signal.dominance, _commonest(run)
    if dominance is None:
        return f"{sentence}."
    name = "" if state is None else f", {quote(run.states[state])},"
    return f"{sentence}; the commonest{name} holds {percent(dominance[-1])}."


def _change(run: JudgedRun) -> str:
    judgement, baseline = run.judgement, run.measurement.baseline
    latest = judgement.recent_entropy if run.in_nats else run.measurement.signal.entropy[-1]
    before, now = terms.levels(run, baseline.entropy, latest)
    # Logged levels that lie far apart each keep their own digits.
    if run.in_nats and not 0.2 < abs(latest) / (abs(baseline.entropy) or 1) < 5:
        [before], [now] = rounded(baseline.entropy), rounded(latest)
    level = terms.with_unit(run, now)
    if baseline.inherited_steps:
        return f"is at {level}, against a reference of {before}"
    return (
        f"held at {level}" if before == now and judgement.held else f"went from {before} to {level}"
    )


def _reason(run: JudgedRun) -> str:
    judgement = run.judgement
    if judgement.verdict is Verdict.COLLAPSED and not judgement.contracted:
        return (
            "The last step is not contracted, but a collapse stands until that has lasted "
            f"{counted(judgement.thresholds.window, 'step')}."
        )
    if judgement.verdict is Verdict.HEALTHY and judgement.warned_at is not None:
        if catalogue.period(run):
            return ""
        back = "came back" if judgement.held else "is within its limits again"
        if judgement.contracted_at is not None:
            return f"It contracted at {run.at(judgement.contracted_at)}, and {back}."
        return f"It warned at {run.at(judgement.warned_at)}, and {back}."
    # A contraction by the paper's two conditions needs no reason beyond their values.
    if judgement.low_entropy and judgement.high_dominance is not False:
        return ""
    signs = [sign for sign in judgement.signs if sign in _SIGNS]
    if judgement.contracted:
        contracting = ("most variety lost", "contracted within prompts")
        signs = [sign for sign in signs if sign in contracting]
    if signs == ["one step"] and not run.dropped_suddenly:
        return "A gradual fall has only just taken it past a limit."
    return _SIGNS[signs[0]] if signs else ""


def _score(run: JudgedRun) -> str:
    trend = run.measurement.trend
    if trend is None:
        return ""
    first, best, now = rounded(trend.first, trend.best, trend.now)
    subject = f"The score, {score_name(trend.score)},"
    if first == now and (trend.flat or best == now):
        return f"{subject} has stayed at {now}."
    if trend.flat:
        return f"{subject} went from {first} to {now}, within its noise."
    # The best is a mean over a longer stretch, so the start or the end can lie beyond it.
    sign = trend.score.sign
    highest = sign * trend.best >= max(sign * trend.first, sign * trend.now) or best in (first, now)
    # The best step matters only to a run that may have to go back to it.
    if highest and run.judgement.action != "continue":
        peak = f"was best around {run.at(trend.best_step)} at {best}"
        return f"{subject} began at {first}, {peak}, and is now {now}."
    return "{} began at {} and is now {}.".format(subject, *rounded(trend.first, trend.now))


def _trials(run: JudgedRun) -> str:
    judgement = run.judgement
    if judgement.verdict is Verdict.UNTESTED:
        if any(not arm.on_score for arm in judgement.recoveries):
            return "The trials so far do not apply to this contraction."
        return ""
    if judgement.certainty is None or judgement.tested_at is None:
        return _early_trials(judgement)
    when = run.at(judgement.tested_at)
    if not judgement.arms:
        rate = percent(judgement.recovery_rates[judgement.tested_at])
        return f"The recovery rate logged at {when} is {rate}."
    best, *others = judgement.arms
    among = f", the best of {len(judgement.arms)} tried," if others else ","
    how = "Left alone" if best.intervention == CONTROL else f"With {quote(best.intervention, 40)}"
    trials = counted(best.trials, "trial")
    return f"{how}{among} {best.recovered} of {trials} from {when} came back."


def _early_trials(judgement: Judgement) -> str:
    latest = [arm for arm in judgement.recoveries if arm.branch_step >= judgement.since]
    if judgement.verdict is not Verdict.WARNING or not latest:
        return ""
    best = max(latest, key=lambda arm: (arm.branch_step, arm.rate))
    return (
        f"Trials decide nothing before a contraction; at best, {best.recovered} of "
        f"{best.trials} came back, with {quote(best.intervention, 40)}."
    )


def how_sure(run: JudgedRun) -> str:
    """The evidence for the answer, and every reason why it is only provisional."""
    certainty = run.judgement.certainty
    if certainty is None:
        return _sure_of_score(run) or versions.how_sure(run)
    doubts = [_doubt(run, doubt) for doubt in certainty.doubts if doubt != "few trials"]
    return " ".join(filter(None, [_bound(run.judgement, certainty), *doubts]))


def _sure_of_score(run: JudgedRun) -> str:
    broke, trend = run.measurement.broke, run.measurement.trend
    if broke is not None and broke.cause == "not a number":
        return f"From {run.at(broke.step)} on, the log holds invalid values (NaN) for numbers."
    if trend is None or run.judgement.course == "steady":
        return ""
    if broke is not None:
        lasted = counted(trend.logged_since(broke.step), "logged value")
        return f"The loss is too large to be chance, and has lasted {lasted}."
    if trend.direction:
        return "That trend is beyond chance."
    values = counted(trend.logged_since(0), "logged value")
    return f"The last third of {values} shows no trend beyond chance; a slow gain could hide in it."


def _bound(judgement: Judgement, certainty: Certainty) -> str:
    if certainty.bound is None or certainty.deciding is None:
        return ""
    collapsed = judgement.verdict is Verdict.COLLAPSED
    fix = "the best fix"
    if certainty.deciding is not judgement.arms[0]:
        fix = quote(certainty.deciding.intervention, 40)
    bound = f"{certainty.bound:.1%} of the time"
    needed = f"To count, it must work over {percent(judgement.thresholds.epsilon)} of the time."
    if "few trials" in certainty.doubts:
        extreme = "often" if collapsed else "seldom"
        return f"Too few trials to be sure: {fix} could work as {extreme} as {bound}. {needed}"
    return (
        f"With 95% confidence, {fix} works at {'most' if collapsed else 'least'} {bound}. {needed}"
    )


def _doubt(run: JudgedRun, doubt: Doubt) -> str:
    window = counted(run.judgement.thresholds.window, "step")
    return {
        "early branch": "The trials began before the system had contracted.",
        "noisy": "The trials are too noisy to show a modest recovery.",
        "untried": "Not every allowed fix was tried at that step.",
        "old trials": f"The trials are more than {window} old.",
        "no trial count": "A logged rate does not say how many trials it rests on.",
        "later steps": _later_steps(run.judgement, window),
    }[doubt]


def _later_steps(judgement: Judgement, window: str) -> str:
    certainty, collapsed = judgement.certainty, judgement.verdict is Verdict.COLLAPSED
    turn = "come back" if collapsed else "fail again"
    if certainty is None or certainty.window is None:
        return f"Trials {turn} near their end, beyond the {window} that are judged."
    other = Verdict.RECOVERABLE if collapsed else Verdict.COLLAPSED
    longer = counted(certainty.window, "step")
    return f"Trials {turn} after {window}: judged over {longer}, it would be {other!s}."


def history(run: JudgedRun) -> list[tuple[int, str]]:
    """The run's turning points, in order of step."""
    known = [(step, what) for step, what in _turning_points(run) if step is not None]
    return sorted(known, key=lambda point: point[0])


def _turning_points(run: JudgedRun) -> Iterator[tuple[int | None, str]]:
    judgement, measurement = run.judgement, run.measurement
    # Against an inherited reference, what holds at the first step began before this log.
    start = measurement.judged[0] if measurement.baseline.inherited_steps else -1
    if judgement.contracted_at == start:
        yield judgement.contracted_at, "already contracted"
    elif run.has_entropy:
        already = judgement.warned_at == start
        yield judgement.warned_at, "already under a warning" if already else "first warning"
        yield judgement.contracted_at, "first contraction"
    for step in judgement.rescinded_at[-5:]:
        yield step, "collapse rescinded"
    yield judgement.declared_at, "collapse declared"
    yield judgement.best_step, "best sustained score"
    yield judgement.broke_at, "break"
    for broke, healed in measurement.trend.healed[-3:] if measurement.trend else ():
        yield broke, "an earlier break"
        yield healed, "score back"
