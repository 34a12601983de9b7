"""What an audit hands on to the next, and how a recipe takes it up."""

from dataclasses import dataclass, replace

from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.recipe import ClusterOptions, Recipe, RunLimits
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS
from collapsescope.core.collapse.reference import End, Level
from collapsescope.core.collapse.states import copies_in

from .earlier import EarlierRun, Since, column_of, kind_of, lasting_name
from .policy import ABSOLUTE, laid_over
from .text.embedder import Embedder
from .text.state_map import StateMap


@dataclass(frozen=True, eq=False)
class PreviousAudit:
    """`recipe` is the earlier audit's own, and `had` the states that it inherited itself."""

    since: Since
    recipe: Recipe
    states: StateMap | None
    had: StateMap | None

    def states_for(self, recipe: Recipe) -> StateMap | None:
        """An audit can be repeated with its own bundle."""
        own = self.had and recipe.since and recipe.since.states == self.had.digest
        return self.had if own else self.states


def end_of(result: JudgedRun) -> End:
    measurement, recent = result.measurement, result.judgement.recent_entropy
    signal = measurement.signal
    allowance = measurement.baseline.entropy - signal.fall[-1] - signal.entropy[-1]
    return End(*(round(float(each), 6) for each in (recent, signal.error[-1], recent + allowance)))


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
    audit: JudgedRuns, standings: list[str], embedder: Embedder, *, digest: str, date: str
) -> PreviousAudit:
    """`standings` has a word for each run. Runs that this audit lacked are remembered still."""
    dataset, text, before = audit.dataset, audit.measured.text, audit.recipe.since
    withheld = text is not None and not text.rule.assignment.centres.size
    states = embedder.hand_on(text.sorting, text.rule) if text and not withheld else None
    limits, runs = shared_limits(audit), dict[str, EarlierRun]()
    if before and not before.afresh and (text is None or before.states):
        followed = {id(before.match(dataset, each.source)) for each in audit.results}
        runs = {name: each for name, each in before.runs.items() if id(each) not in followed}
    for result, standing in zip(audit.results, standings, strict=True):
        run, own = _earlier_run(audit, result, standing, date), chosen_limits(result)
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
        column=column_of(dataset),
        states=states.digest if states else "",
        withheld=withheld,
    )
    return PreviousAudit(since, audit.recipe, states, text.rule.inherited if text else None)


def _earlier_run(audit: JudgedRuns, result: JudgedRun, standing: str, date: str) -> EarlierRun:
    measurement, text, before = result.measurement, result.text, audit.recipe.since
    baseline, within, copies = measurement.baseline, measurement.within_prompt, None
    if text is not None:
        table, fitted = text.raw[result.name]
        copies = copies_in(text.sorting.by_content(table), fitted)
    first, last = baseline.steps[[0, -1]].tolist()
    own = EarlierRun(
        date=date,
        verdict=str(result.judgement.verdict),  # type: ignore[arg-type]
        standing=standing,
        end=end_of(result),
        segments=len(result.segments),
        level=Level.of(baseline),
        set_on=date,
        span=(str(result.label(first)), str(result.label(last))),
        mark=float(measurement.trajectory.entropy[first]),
        within_prompt=Level.of(within.baseline) if within else None,
        copies=copies,
        restart=before.afresh if before else "",
    )
    if not (old := before and before.previous_run(audit.dataset, result.source)):
        return own
    own = replace(own, copies=old.copies or copies)
    if not baseline.inherited_steps:
        return own
    kept = {name: getattr(old, name) for name in ("level", "set_on", "span", "mark", "restart")}
    return replace(own, within_prompt=old.within_prompt or own.within_prompt, **kept)


def following(recipe: Recipe, legacy: PreviousAudit) -> Recipe:
    """What the recipe has chosen wins. What the earlier audit left to a policy follows today's."""
    recipe, since, earlier = alone(recipe), legacy.since, legacy.recipe
    policy, usual = recipe.policy, recipe.usual_limits
    limits = since.limits
    if policy is not None:
        then = earlier.usual_limits
        spelled = replace(limits, max_loss=limits.max_loss or earlier.thresholds.max_loss)
        limits = laid_over(spelled, then, usual)
        if earlier.policy and not policy.departure:
            policy = replace(policy, departure=earlier.policy.departure)
    smoothing = recipe.measuring.smoothing or earlier.measuring.smoothing
    own = recipe.clustering
    return replace(
        recipe,
        since=since if limits == since.limits else replace(since, handed=limits),
        policy=policy,
        thresholds=laid_over(recipe.thresholds, usual, limits),
        per_run=_per_run(since) | dict(recipe.per_run),
        measuring=replace(recipe.measuring, smoothing=smoothing),
        clustering=earlier.clustering if own == ClusterOptions() else own,
    )


def alone(recipe: Recipe) -> Recipe:
    """Without the earlier audit, and without the limits that came from it."""
    if (since := recipe.since) is None:
        return recipe
    recipe = afresh(recipe, "")
    handed = _per_run(since)
    return replace(
        recipe,
        since=None,
        thresholds=laid_over(recipe.thresholds, since.handed or since.limits, recipe.usual_limits),
        per_run={name: own for name, own in recipe.per_run.items() if own != handed.get(name)},
    )


def restored(usual: Recipe, recipe: Recipe) -> Recipe:
    """`usual`, with what the `recipe` has from the policy and from the earlier audit."""
    usual = usual.under(recipe.policy)
    if (since := recipe.since) is None:
        return usual
    inherited = replace(
        usual,
        since=replace(since, afresh=""),
        thresholds=since.handed or since.limits,
        per_run=_per_run(since),
        clustering=recipe.clustering,
    )
    return afresh(inherited, since.afresh)


def afresh(recipe: Recipe, reason: str) -> Recipe:
    """Limits in nats or shares go with the level that they were set for. No reason undoes it."""
    since = recipe.since
    assert since is not None
    handed = {name: getattr(since.limits, name) for name in ABSOLUTE}
    own = {name: getattr(recipe.thresholds, name) for name in ABSOLUTE}
    runs = _per_run(since)
    if reason:
        own = {name: None if value == handed[name] else value for name, value in own.items()}
        runs = {name: each for name, each in recipe.per_run.items() if each != runs.get(name)}
    elif since.afresh:
        own = {name: handed[name] if value is None else value for name, value in own.items()}
        runs |= recipe.per_run
    else:
        return recipe
    limits = replace(recipe.thresholds, **own)
    return replace(recipe, since=replace(since, afresh=reason), thresholds=limits, per_run=runs)


def _per_run(since: Since) -> dict[str, RunLimits]:
    own = {name: RunLimits(each.h_min, each.d_max) for name, each in since.runs.items()}
    return {name: each for name, each in own.items() if each != RunLimits()}
