"""How an audit's limits stand to the organisation's."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from collapsescope.app.errors import counted, quote
from collapsescope.app.inheritance import chosen_limits
from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.recipe import OrganisationPolicy
from collapsescope.app.settings import RELATIVE
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS, limits_in_force

from .finding import Check, Finding, Severity

LONGEST_REASON = 300

_LIMITS = {
    "h_min": "the lowest acceptable diversity",
    "d_max": "the highest share for one kind",
    "warn_loss": "the loss of diversity that warns",
    "max_loss": "the loss of diversity that is too much",
    "epsilon": "the recovery rate that is failure",
    "delta": "the smallest change that counts",
    "window": "the time allowed for recovery",
    "rule": "what counts as recovery",
}


@dataclass(frozen=True)
class OtherLimit:
    """A limit whose value in this audit, `own`, is not the policy's or an earlier audit's."""

    name: str
    own: Any
    other: Any


def limits_unlike(run: JudgedRun, other: Thresholds) -> list[OtherLimit]:
    """`max_loss` is compared as it applies, since its default depends on the rest."""
    own = vars(chosen_limits(run)) | {"max_loss": run.judgement.limits.max_loss}
    theirs = vars(other) | {"max_loss": limits_in_force(run.measurement, other).max_loss}
    names = (name for name in ("h_min", "d_max", *RELATIVE) if own[name] != theirs[name])
    return [OtherLimit(name, own[name], theirs[name]) for name in names]


def departures(audit: JudgedRuns, run: JudgedRun | None = None) -> list[OtherLimit]:
    """This run's; or, where it has none, those of the first run that has."""
    by_run = _departures(audit)
    return (run and by_run.get(run.name)) or next(iter(by_run.values()), [])


@once_each
def _departures(audit: JudgedRuns) -> dict[str, list[OtherLimit]]:
    policy = audit.recipe.policy
    if policy is None:
        return {}
    by_run = {run.name: limits_unlike(run, policy.limits) for run in audit.results}
    return {name: limits for name, limits in by_run.items() if limits}


def policy_record(audit: JudgedRuns) -> dict[str, Any] | None:
    policy = audit.recipe.policy
    if policy is None:
        return None
    departed = [
        {"run": name, "name": limit.name, "policy": limit.other, "used": limit.own}
        for name, limits in _departures(audit).items()
        for limit in limits
    ]
    reason = policy.departure if departed and policy.departure else None
    return about_policy(policy) | {"departures": departed, "reason": reason}


def about_policy(policy: OrganisationPolicy) -> dict[str, Any]:
    return {
        "limits": {name: getattr(policy.limits, name) for name in RELATIVE},
        "locked": policy.locked and asdict(policy.locked),
        "edited": policy.edited,
    }


def find_in_audit(run: JudgedRun, audit: JudgedRuns) -> Iterator[Finding]:
    policy = audit.recipe.policy
    if policy is None:
        return
    departed = departures(audit, run)
    sentences = ["The limits are the organisation's."]
    if departed:
        why = "No reason was given."
        if policy.departure:
            why = f"The reason given: {reason_given(policy.departure)}"
        sentences = [f"This audit departs from the organisation's limits: {described(departed)}."]
        sentences.append(why)
    if policy.edited or not departed:
        sentences.append(lock_of(policy))
    severity: Severity = "high" if departed or policy.edited else "low"
    figures = {"departures": [limit.name for limit in departed], "edited": policy.edited}
    yield Finding("policy", severity, "Policy", " ".join(sentences), figures=figures)


def lock_of(policy: OrganisationPolicy) -> str:
    if policy.locked is None:
        return "They are not locked."
    who = f"{quote(policy.locked.by)} locked them, {policy.locked.at}"
    return f"They have been edited since {who}." if policy.edited else f"{who}."


def policy_limits(limits: Thresholds) -> list[tuple[str, str]]:
    values = vars(limits) | {"max_loss": limits.max_loss or DEFAULT_MAX_LOSS}
    return [(_LIMITS[name].capitalize(), _value(name, values[name])) for name in RELATIVE]


def described(limits: list[OtherLimit]) -> str:
    return "; ".join(
        f"{_LIMITS[limit.name]} is {_value(limit.name, limit.own)}, "
        f"not {_value(limit.name, limit.other)}"
        for limit in limits
    )


def reason_given(text: str) -> str:
    return f"{quote(' '.join(text.split()).rstrip('.'), LONGEST_REASON)}."


def _value(name: str, value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or "the default"
    if name == "window":
        return counted(int(value), "step")
    if name in ("h_min", "delta"):
        return f"an entropy of {value:.4g}"
    if name == "max_loss" and value == 1:
        return "unlimited"
    return percent(value) if round(value, 2) == value else f"{100 * value:.4g}%"


CHECK = Check(kind="policy", find_in_audit=find_in_audit, priority=5)
