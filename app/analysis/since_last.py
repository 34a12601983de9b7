"""An audit beside the one that it follows, and beside the organisation's policy."""

from dataclasses import dataclass
from typing import Any, Literal

from collapsescope.app.earlier import EarlierRun, kind_of
from collapsescope.app.inheritance import chosen_limits, end_of
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.settings import RELATIVE
from collapsescope.core.collapse import Thresholds, Verdict
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS
from collapsescope.core.collapse.reference import End
from collapsescope.core.collapse.trajectory import MOST_NATS


@dataclass(frozen=True)
class RunSince:
    """`direction` is None where the two levels are not on one scale."""

    earlier: EarlierRun
    end: End
    inherited: bool
    direction: Literal["rose", "fell", "unclear"] | None
    worse: bool


@dataclass(frozen=True)
class OtherLimit:
    name: str
    own: Any
    other: Any


def run_since(audit: JudgedRuns, result: JudgedRun) -> RunSince | None:
    """None unless the earlier audit had this run."""
    since, dataset = audit.recipe.since, audit.dataset
    if since is None or (earlier := since.match(dataset, result.source)) is None:
        return None
    inherited, end = bool(result.measurement.baseline.inherited_steps), end_of(result)
    alike = inherited or (since.kind == kind_of(dataset) and dataset.outputs is None)
    return RunSince(
        earlier,
        end,
        inherited,
        direction=end.since(earlier.end) if alike else None,
        worse=result.judgement.verdict > Verdict[earlier.verdict.upper()],
    )


def missing_runs(audit: JudgedRuns) -> list[str]:
    if (since := audit.recipe.since) is None:
        return []
    followed = {id(since.match(audit.dataset, each.source)) for each in audit.results}
    return [name for name, each in since.runs.items() if id(each) not in followed]


def changed_limits(audit: JudgedRuns, result: JudgedRun) -> list[OtherLimit]:
    """Those by which this run is not judged as it was last time."""
    if (since := audit.recipe.since) is None:
        return []
    earlier, own = since.match(audit.dataset, result.source), dict[str, Any]()
    if earlier and (earlier.h_min, earlier.d_max) != (None, None):
        own = {"h_min": earlier.h_min, "d_max": earlier.d_max}
    return _unlike(result, Thresholds(**vars(since.limits) | own))


def departures(audit: JudgedRuns, result: JudgedRun) -> list[OtherLimit]:
    return _unlike(result, audit.recipe.policy.limits) if audit.recipe.policy else []


def _unlike(result: JudgedRun, other: Thresholds) -> list[OtherLimit]:
    """`max_loss` is compared as it applies, since its default depends on the rest."""
    own = vars(chosen_limits(result)) | {"max_loss": result.judgement.limits.max_loss}
    summed = result.measurement.baseline.entropy > MOST_NATS
    off = summed or other.h_min is not None or other.d_max is not None
    theirs = vars(other) | {"max_loss": other.max_loss or (1.0 if off else DEFAULT_MAX_LOSS)}
    names = (name for name in ("h_min", "d_max", *RELATIVE) if own[name] != theirs[name])
    return [OtherLimit(name, own[name], theirs[name]) for name in names]
