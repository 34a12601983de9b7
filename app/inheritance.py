"""What an audit hands on to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from collapsescope.app.earlier import EarlierRun, Since, column_of, kind_of, lasting_name
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.recipe import Recipe
from collapsescope.app.settings import names_in
from collapsescope.app.texts.embedder import Embedder
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS
from collapsescope.core.collapse.reference import End, Level
from collapsescope.core.collapse.states import copies_in

if TYPE_CHECKING:
    from collapsescope.app.texts.state_rule import StateMap


@dataclass(frozen=True, eq=False)
class PreviousAudit:
    """An audit, as the next one takes it up.

    departure: its reason for other limits than the policy's.
    states, inherited_states: those that it hands on, and those that it was handed itself.
    """

    since: Since
    departure: str
    states: "StateMap | None"
    inherited_states: "StateMap | None"

    def followed_by(self, recipe: Recipe) -> Recipe:
        """The earlier reason for departing from the policy holds only for the earlier limits."""
        recipe = recipe.following(self.since)
        inherited = Recipe(policy=recipe.policy, since=self.since)
        if (
            recipe.policy
            and not recipe.policy.departure
            and recipe.thresholds == inherited.thresholds
        ):
            return recipe.departing(self.departure)
        return recipe

    def states_for(self, recipe: Recipe) -> "StateMap | None":
        """An audit can be repeated with its own bundle."""
        inherited = self.inherited_states
        is_repeat = inherited and recipe.since and recipe.since.states == inherited.digest
        return inherited if is_repeat else self.states


def end_of(result: JudgedRun) -> End:
    measurement, recent = result.measurement, result.judgement.recent_entropy
    signal = measurement.signal
    allowance = measurement.baseline.entropy - signal.fall[-1] - signal.entropy[-1]
    return End(
        *(round(float(value), 6) for value in (recent, signal.error[-1], recent + allowance))
    )


def chosen_limits(result: JudgedRun) -> Thresholds:
    """A lock spells the default limits out as numbers. They are defaults all the same."""
    judgement, given = result.judgement, result.judgement.thresholds
    limits = replace(
        given,
        h_min=None if "h_min" in judgement.defaults else given.h_min,
        d_max=None if "d_max" in judgement.defaults or judgement.d_max is None else given.d_max,
    )
    by_default = limits.h_min is None and limits.d_max is None
    return (
        replace(limits, max_loss=None)
        if by_default and given.max_loss == DEFAULT_MAX_LOSS
        else limits
    )


def shared_limits(audit: JudgedRuns) -> Thresholds:
    lone = len(audit.dataset.runs) == 1
    return chosen_limits(audit.results[0]) if lone else audit.recipe.thresholds


def previous_audit_of(
    audit: JudgedRuns,
    outcomes: Sequence[tuple[str | None, str]],
    embedder: Embedder,
    *,
    digest: str,
    date: str,
) -> PreviousAudit:
    """`outcomes` has each run's verdict and standing. Absent runs are remembered still."""
    dataset, text, before = audit.dataset, audit.measured.text, audit.recipe.since
    withheld = text is not None and not text.rule.assignment.centres.size
    states = embedder.hand_on(text.sorting, text.rule) if text and not withheld else None
    limits, runs = shared_limits(audit), dict[str, EarlierRun]()
    if before and not before.afresh and (text is None or before.states):
        followed = {id(before.match(dataset, result.source)) for result in audit.results}
        runs = {name: run for name, run in before.runs.items() if id(run) not in followed}
    for result, (verdict, standing) in zip(audit.results, outcomes, strict=True):
        if verdict is None:
            continue  # With no entropy, it has no reference to hand on.
        run, own = _earlier_run(audit, result, (verdict, standing), date), chosen_limits(result)
        if (own.h_min, own.d_max) != (limits.h_min, limits.d_max):
            run = replace(run, h_min=own.h_min, d_max=own.d_max)
        runs[(before and before.lone) or lasting_name(dataset, result.source)] = run
    since = Since(
        digest=digest,
        date=date,
        synthetic=dataset.synthetic,
        kind=kind_of(dataset),
        runs=runs,
        limits=limits,
        chosen=_handed_on(audit, limits),
        column=column_of(dataset),
        states=states.digest if states else "",
        withheld=withheld,
    )
    departure = audit.recipe.policy.departure if audit.recipe.policy else ""
    return PreviousAudit(since, departure, states, text.rule.inherited if text else None)


def _earlier_run(
    audit: JudgedRuns, result: JudgedRun, outcome: tuple[str, str], date: str
) -> EarlierRun:
    measurement, text, before = result.measurement, result.text, audit.recipe.since
    baseline, within, copies = measurement.baseline, measurement.within_prompt, None
    if text is not None:
        table, fitted = text.raw[result.name]
        copies = copies_in(text.sorting.by_content(table), fitted)
    verdict, standing = outcome
    first, last = baseline.steps[[0, -1]].tolist()
    own = EarlierRun(
        date=date,
        verdict=verdict,  # type: ignore[arg-type]
        standing=standing,
        end=end_of(result),
        segments=len(result.segments),
        level=Level.of(baseline),
        set_on=date,
        span=(str(result.label(first)), str(result.label(last))),
        mark=float(measurement.trajectory.entropy[first]),
        within_prompt=Level.of(within.baseline) if within else None,
        form={aspect: Level.of(series.baseline) for aspect, series in measurement.form.items()},
        copies=copies,
        restart=before.afresh if before else "",
    )
    old = before and before.previous_run(audit.dataset, result.source)
    if not old:
        return own
    own = replace(own, copies=old.copies or copies, form=old.form or own.form)
    if not baseline.inherited_steps:
        return own
    kept = {name: getattr(old, name) for name in ("level", "set_on", "span", "mark", "restart")}
    return replace(own, within_prompt=old.within_prompt or own.within_prompt, **kept)


def _handed_on(audit: JudgedRuns, limits: Thresholds) -> dict[str, Any]:
    """The limits that people chose, the smoothing, and how texts became states."""
    chosen = audit.recipe.chosen.settings
    handed = {
        name: chosen[name] for name in ("smoothing", *names_in("clustering")) if name in chosen
    }
    return handed | {
        name: value for name, value in vars(limits).items() if name in chosen and value is not None
    }
