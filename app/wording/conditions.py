"""The conditions that a run is judged on, each with its value against its threshold."""

import math
from dataclasses import dataclass
from typing import Literal

from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse.score import ScoreTrend
from collapsescope.core.studies.users import UserVariety

from . import catalogue, verdict
from .sliders import has_h_min, has_trials
from .terms import kinds, percent, rounded, states_worth
from .versions import ASPECTS

Status = Literal["past", "within", "unknown"]


@dataclass(frozen=True)
class Condition:
    """`comparison` is its value against its threshold, and `words` the same for a lay reader."""

    name: str
    comparison: str
    status: Status
    words: str


def conditions(result: JudgedRun) -> list[Condition]:
    """The paper's three where the data has them; else, and besides, whatever decides."""
    judgement, measurement = result.judgement, result.measurement
    signs, trend = judgement.signs, measurement.trend
    # A break, or the finding that it never learned, says more than the score's progress would.
    progressed = trend is not None and (trend.learned or trend.at_top) and not measurement.broke
    progress = [_progress(result, trend)] if trend is not None and progressed else []
    if not result.has_entropy:
        return [*progress, _break(result)]
    found = [_entropy(result)] if has_h_min(result) else []
    if judgement.d_max is not None:
        found.append(_dominance(result))
    by_the_paper = judgement.low_entropy and judgement.high_dominance is not False
    if not has_h_min(result) or ("most variety lost" in signs and not by_the_paper):
        found.append(_loss(result, "Variety lost", warning=False))
    if "contracted within prompts" in signs or "narrower within prompts" in signs:
        found.append(_within_prompts(result))
    if measurement.form:
        found.append(_form(result))
    bare = judgement.d_max is None
    warns = "under warning level" in signs and not (judgement.contracted or judgement.low_entropy)
    if bare and (warns or (trend is None and len(found) < 2)):
        found.append(_loss(result, "Variety lost (warning)", warning=True))
    if result.kind == "catalogue" and not has_trials(result):
        found.append(_over_the_period(result))
    elif has_trials(result) or (judgement.course is None and not measurement.form):
        found.append(_recovery(result))
    users = result.source.pooling.users
    if users is not None:
        found.append(_each_user(result, users))
    found += progress
    if measurement.broke is not None or (trend is not None and len(found) < 3):
        found.append(_break(result))
    return found


def _status(past: bool) -> Status:
    return "past" if past else "within"


def _compared(
    value: float, sign: str, limit: float, past: bool, doubt: str, form: str = "f"
) -> str:
    """Where the figures alone would say otherwise, the reason follows them."""
    holds = value <= limit if sign == "≤" else value >= limit
    relation = sign if holds else {"≤": ">", "≥": "<"}[sign]
    least = 2 if form == "f" else 0
    pairs = [[f"{number:.{least + more}{form}}" for number in (value, limit)] for more in range(4)]
    shown = next((pair for pair in pairs if pair[0] != pair[1]), pairs[0])
    told = f"{shown[0]} {relation if holds or shown[0] != shown[1] else '≈'} {shown[1]}"
    if holds == past:
        return told
    return f"{told} ({'not clear of it yet' if past else doubt or 'has not lasted yet'})"


def _entropy(result: JudgedRun) -> Condition:
    judgement, signal = result.judgement, result.measurement.signal
    now, limit, past = float(signal.entropy[-1]), judgement.h_min, judgement.low_entropy
    told = _compared(now, "≤", limit, past, "sample too small" if signal.entropy_unsure[-1] else "")
    words = f"Effective states: {states_worth(now)}; the limit is {states_worth(limit)}"
    # The report's first page draws whichever level a fall reaches first.
    first = judgement.limits.contraction_level
    if first > limit:
        words = (
            f"Effective states: {states_worth(now)}. The limit is {states_worth(first)}, set by "
            f"the loss allowed; H_min lies lower, at {states_worth(limit)}"
        )
    if result.in_nats:
        words = "The latest entropy against its limit, in nats"
    return Condition("Diversity (H)", told, _status(past), words)


def _dominance(result: JudgedRun) -> Condition:
    signal, limit = result.measurement.signal, result.judgement.d_max
    assert signal.dominance is not None and limit is not None
    now, past = float(signal.dominance[-1]), bool(result.judgement.high_dominance)
    doubt = "sample too small" if signal.dominance_unsure[-1] else ""
    return Condition(
        "Commonest kind (D)",
        _compared(now, "≥", limit, past, doubt),
        _status(past),
        f"It holds {percent(now)}; the limit is {percent(limit)}",
    )


def _loss(result: JudgedRun, name: str, *, warning: bool) -> Condition:
    judgement, signal = result.judgement, result.measurement.signal
    limit = judgement.thresholds.warn_loss if warning else judgement.limits.max_loss
    past = ("under warning level" if warning else "most variety lost") in judgement.signs
    fall = max(float(signal.fall[-1]), 0)
    lost, surely = (-math.expm1(-nats) for nats in (fall, fall - warning * signal.doubt[-1]))
    doubt = "" if signal.beyond_noise[-1] and surely >= limit else "within noise"
    told = f"{percent(lost)}; no limit"
    if limit < 1:
        told = _compared(lost, "≥", limit, past, doubt, "%")
    return Condition(name, told, _status(past), "The share of the effective states that is gone")


def _within_prompts(result: JudgedRun) -> Condition:
    within = result.measurement.within_prompt
    assert within is not None
    # That series is ln 2 times the chance that two outputs differ.
    before, now = (
        percent(entropy / math.log(2))
        for entropy in (within.baseline.entropy, within.signal.entropy[-1])
    )
    alike = "contracted within prompts" in result.judgement.signs
    return Condition(
        "Alike within a prompt" if alike else "Narrower within a prompt",
        f"pairs that differ: {before} → {now}",
        "past",
        "How often two outputs for one prompt differ",
    )


def _over_the_period(result: JudgedRun) -> Condition:
    period = catalogue.period(result)
    share = catalogue.share_of_period(result, len(period.past) if period else 0)
    limit = "the warning level" if period and period.only_warned else "a limit"
    return Condition(
        "The whole period",
        f"past {limit} {share}",
        _status(bool(period)),
        f"How often it passed {limit}",
    )


def _each_user(result: JudgedRun, users: UserVariety) -> Condition:
    before, after = (states_worth(math.log(level)) for level in (users.before, users.after))
    told = f"{before} → {kinds(result, after)}"
    return Condition("Each user", told, _status(users.fell), "The variety that a typical user sees")


def _form(result: JudgedRun) -> Condition:
    judgement, form = result.judgement, result.measurement.form
    aspect = (*judgement.form_lost, max(form, key=lambda name: form[name].signal.fall[-1]))[0]
    lost = -math.expm1(-max(form[aspect].signal.fall[-1], 0))
    past = bool(judgement.form_lost)
    told = _compared(lost, "≥", judgement.thresholds.warn_loss, past, "within noise", "%")
    name = f"Form lost ({ASPECTS[aspect]})" if lost >= 0.005 else "Form lost"
    return Condition(name, told, _status(past), "The most that an aspect has lost of its kinds")


def _recovery(result: JudgedRun) -> Condition:
    judgement, name = result.judgement, "Recovery (P_rec)"
    if judgement.tested_at is None:
        told = "no trials apply" if has_trials(result) else "no trials"
        return Condition(name, told, "unknown", "Not known")
    rate, limit = judgement.recovery_rates[judgement.tested_at], judgement.thresholds.epsilon
    return Condition(
        name,
        _compared(rate, "≤", limit, rate <= limit, ""),
        _status(rate <= limit),
        f"{percent(rate)} came back; over {percent(limit)} must",
    )


def _progress(result: JudgedRun, trend: ScoreTrend) -> Condition:
    """A level score is past no limit while diversity holds."""
    first, now = rounded(trend.first, trend.now)
    lately = "worse" if trend.slipping else "improving" if trend.direction > 0 else "level"
    return Condition(
        "Score's progress",
        f"{first} → {now}; lately {lately}",
        _status(lately != "improving" and result.judgement.action != "continue"),
        f"{verdict.score_name(trend.score)}, from the start to the end",
    )


def _break(result: JudgedRun) -> Condition:
    broke, trend = result.measurement.broke, result.measurement.trend
    if broke is not None and broke.cause == "not a number":
        told = f"NaN since {result.at(broke.step)}"
        return Condition("Break in the log", told, "past", "The log no longer holds numbers")
    assert trend is not None
    best, now = rounded(trend.best, trend.now)
    told = f"{best} → {now} at {result.at(broke.step)}" if broke else "none"
    words = f"A large and lasting loss of {verdict.score_name(trend.score)}, beyond its noise"
    return Condition("Break in the score", told, _status(broke is not None), words)
