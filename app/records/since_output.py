"""The JSON's `since` and `policy`."""

from dataclasses import asdict
from typing import Any

from collapsescope.app.analysis import since_last
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.recipe import Policy
from collapsescope.app.settings import RELATIVE


def since_record(audit: JudgedRuns) -> dict[str, Any] | None:
    if (since := audit.recipe.since) is None:
        return None
    return {
        "digest": since.digest,
        "date": since.date,
        "afresh": since.afresh or None,
        "runs": [_run(audit, each) for each in audit.results],
        "missing_runs": since_last.missing_runs(audit),
    }


def _run(audit: JudgedRuns, result: JudgedRun) -> dict[str, Any]:
    run = since_last.run_since(audit, result)
    return {
        "name": result.name,
        "verdict_before": run and run.earlier.verdict,
        "entropy_before": run and run.earlier.end.entropy,
        "entropy_now": result.judgement.recent_entropy,
        "direction": run and run.direction,
        "inherited": bool(run and run.inherited),
        "reference": result.measurement.baseline.entropy,
        "reference_set_on": run.earlier.set_on if run and run.inherited else None,
        "changed_limits": [
            {"name": each.name, "before": each.other, "now": each.own}
            for each in since_last.changed_limits(audit, result)
        ],
    }


def policy_record(audit: JudgedRuns) -> dict[str, Any] | None:
    if (policy := audit.recipe.policy) is None:
        return None
    departures = [
        {"run": result.name, "name": each.name, "policy": each.other, "used": each.own}
        for result in audit.results
        for each in since_last.departures(audit, result)
    ]
    reason = (departures and policy.departure) or None
    return about_policy(policy) | {"departures": departures, "reason": reason}


def about_policy(policy: Policy) -> dict[str, Any]:
    return {
        "limits": {name: getattr(policy.limits, name) for name in RELATIVE},
        "locked": policy.locked and asdict(policy.locked),
        "edited": policy.edited,
    }
