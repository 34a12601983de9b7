"""The critical stress T_c in plain words."""

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse.critical_stress import lead_time as find_lead


def critical_stress(result: JudgedRun) -> str:
    judgement = result.judgement
    estimate = judgement.stress_estimate
    if judgement.thresholds.critical_stress is not None:
        return f"T_c is set by hand to {judgement.thresholds.critical_stress:.2f} nats."
    if estimate.value is None:
        return (
            "T_c cannot be estimated: "
            + {
                "no trials": "that takes trials from several steps, up to the first contraction.",
                "none failed": (
                    "the trials recovered at every branch step up to the first contraction."
                ),
                "none passed": (
                    "the trials failed at every branch step; it takes an earlier one that passes."
                ),
                "not separated": (
                    "the failing trials did not follow higher stress than the passing ones."
                ),
                "within noise": "the stress before the failing trials is within sampling noise.",
            }[estimate.obstacle or "no trials"]
        )
    lower = (
        ""
        if estimate.lower is None
        else f"; the trials place it between {estimate.lower:.2f} and that"
    )
    return f"T_c is estimated at {estimate.value:.2f} nats{lower}."


def lead_time(result: JudgedRun) -> str:
    """How long before the first contraction stress reached T_c, with entropy falling."""
    judgement, measurement = result.judgement, result.measurement
    if judgement.critical_stress is None or judgement.contracted_at is None:
        return ""
    found = find_lead(measurement, judgement.critical_stress, judgement.contracted_at)
    if found is None:
        return "It gave no warning before the first contraction."
    step, ahead = found
    lead = (
        f"Stress reached it at {result.at(step)}, {counted(ahead, 'step')} before the first "
        "contraction."
    )
    if judgement.thresholds.critical_stress is not None:
        return lead
    return (
        f"{lead} That lead is in-sample: T_c was fitted on this same run, so expect less on "
        "another."
    )
