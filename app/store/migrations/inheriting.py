"""Following an older bundle whose data today's method cannot judge, from its recorded figures."""

from statistics import fmean
from typing import Any

from collapsescope.app.document import Document
from collapsescope.app.earlier import EarlierRun, Kind, Since
from collapsescope.app.errors import InputError
from collapsescope.app.inheritance import PreviousAudit
from collapsescope.app.result import RunAudit
from collapsescope.app.settings import names_in
from collapsescope.core.collapse.reference import End, Level


def previous_audit_from_record(document: Document) -> PreviousAudit:
    """Texts hand on no states this way, as a confidential bundle's never do."""
    bundle, recipe, date = document.bundle, document.recipe, document.metadata.date
    assert bundle is not None
    results = bundle.recorded.to_dict()
    inherited = recipe.since.runs if recipe.since and not recipe.since.afresh else {}
    runs = {}
    try:
        for run, record in zip(bundle.recorded.runs, results["runs"], strict=True):
            lone = len(inherited) == len(results["runs"]) == 1
            before = next(iter(inherited.values())) if lone else inherited.get(run.name)
            runs[run.name] = _earlier_run(run, record, date, before)
    except (LookupError, TypeError, ValueError):
        raise InputError("The earlier bundle records no reference level to follow.") from None
    handed = ("smoothing", *names_in("thresholds", "clustering"))
    since = Since(
        digest=bundle.verification.digest,
        date=date,
        synthetic=results["synthetic"],
        kind=_kind(results),
        runs=runs,
        limits=recipe.thresholds,
        chosen={
            name: value
            for name, value in recipe.chosen.settings.items()
            if name in handed and value is not None
        },
        withheld=bool(results["state_rule"]),
    )
    return PreviousAudit(since, recipe.policy.departure if recipe.policy else "", None, None)


def _kind(results: dict[str, Any]) -> Kind:
    if results["state_rule"]:
        return "texts or vectors"
    # Only counts give a distance from the baseline.
    counted = any(step["distance"] is not None for step in results["runs"][0]["steps"])
    return "counted states" if counted else "a logged entropy"


def _earlier_run(
    run: RunAudit, record: dict[str, Any], date: str, before: EarlierRun | None
) -> EarlierRun:
    steps = [step for step in record["steps"] if step["entropy"] is not None]
    last = steps[-1]
    # A 95% interval is about four standard errors wide.
    error = ((last["entropy_high"] or 0) - (last["entropy_low"] or 0)) / 4
    outcome: dict[str, Any] = {
        "date": date,
        "verdict": run.verdict,
        "standing": run.standing,
        "end": End(last["entropy"], error, last["entropy"]),
    }
    if before is not None:
        return EarlierRun(**vars(before) | outcome)
    labels = [step["step"] for step in steps]
    first, final = record["thresholds"]["baseline"]
    baseline = steps[labels.index(first) : labels.index(final) + 1]
    shares = [step["dominance"] for step in baseline if step["dominance"] is not None]
    level = Level(
        entropy=fmean(step["entropy"] for step in baseline),
        steps=len(baseline),
        dominance=fmean(shares) if shares else None,
        highest_dominance=max(shares, default=None),
    )
    span = str(first), str(final)
    return EarlierRun(**outcome, level=level, set_on=date, span=span, mark=baseline[0]["entropy"])
