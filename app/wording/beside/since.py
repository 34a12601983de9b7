"""What has changed since the earlier audit, and how an audit stands to the policy."""

from collections.abc import Iterator

from collapsescope.app.analysis import since_last
from collapsescope.app.analysis.since_last import OtherLimit, RunSince
from collapsescope.app.earlier import Since, column_of
from collapsescope.app.errors import counted, listing, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.recipe import Policy
from collapsescope.app.settings import RELATIVE
from collapsescope.core.collapse import Thresholds
from collapsescope.core.collapse.limits import DEFAULT_MAX_LOSS

from .. import overview
from ..numerals import percent, rounded, states_worth
from ..verdict import in_nats
from .finding import Finding, Weight

TITLE = "Since last time"
LONGEST_REASON = 300

_LIMITS = {
    "h_min": "the lowest acceptable diversity",
    "d_max": "the highest share for one state",
    "warn_loss": "the loss of variety that warns",
    "max_loss": "the loss of variety that is too much",
    "epsilon": "the recovery rate that is failure",
    "delta": "the smallest change that counts",
    "window": "the time allowed for recovery",
    "rule": "what counts as recovery",
}
_STANDINGS = {"warning": "under a warning", "untested": "contracted"}


def findings(audit: JudgedRuns, result: JudgedRun) -> Iterator[Finding]:
    if (since := audit.recipe.since) is not None:
        told = [*_on_the_run(audit, result, since), *_on_the_rest(audit, since)]
        if changed := since_last.changed_limits(audit, result):
            told.append(f"The limits have changed: {_other_limits(changed)}.")
        yield Finding(TITLE, " ".join(told), Weight.PRESSING)
    if (policy := audit.recipe.policy) is not None:
        yield _on_the_policy(policy, departures(audit, result))


def departures(audit: JudgedRuns, result: JudgedRun | None = None) -> list[OtherLimit]:
    """This run's; or, where it has none, those of the first run that has."""
    runs = filter(None, [result, *audit.results])
    return next(filter(None, (since_last.departures(audit, each) for each in runs)), [])


def _on_the_run(audit: JudgedRuns, result: JudgedRun, since: Since) -> Iterator[str]:
    if since.afresh:
        yield (
            "This audit starts afresh, so it does not count what was lost before. "
            f"The reason given: {_reason(since.afresh)}"
        )
    if (run := since_last.run_since(audit, result)) is None:
        yield f"The audit of {since.date} did not have this run, so it is judged on its own start."
        return
    earlier, now = run.earlier, overview.standing(result.judgement)
    was = f"On {earlier.date} it was {_STANDINGS.get(earlier.standing, earlier.standing)}"
    if earlier.segments:
        was += f", with {counted(earlier.segments, 'segment')} worse than the whole"
    same = now == earlier.standing and not since.afresh
    if not run.inherited:
        yield f"{was}."
    else:
        yield (
            f"{was}, and it still is." if same else f"{was}; it is now {_STANDINGS.get(now, now)}."
        )
    if run.direction is not None:
        yield _levels(result, run)
    elif not since.afresh:
        yield (
            "That audit was confidential and kept no states, so the two levels cannot be compared: "
            "this log is judged on its own start, and only exact repeats against the earlier one."
        )
    if run.inherited and earlier.restart:
        yield f"That reference was set afresh, for this reason: {_reason(earlier.restart)}"
    if since.synthetic and not audit.dataset.synthetic:
        yield "The earlier data was synthetic."
    column = column_of(audit.dataset)
    if run.direction and column and since.column and column != since.column:
        yield f"It measured {quote(since.column, 40)}, and this one {quote(column, 40)}."


def _levels(result: JudgedRun, run: RunSince) -> str:
    entropies = run.earlier.end.entropy, run.end.entropy, run.earlier.level.entropy
    nats = in_nats(result)
    then, now, reference = rounded(*entropies) if nats else map(states_worth, entropies)
    unit = "nats" if nats else "effective states"
    moved = f"Diversity {run.direction} from {then} to {now} {unit}"
    if run.direction == "unclear":
        moved = f"Diversity has not clearly changed ({then} {unit} then, {now} now)"
    if run.inherited:
        return (
            f"{moved}. The reference stays at {reference}, from the audit of {run.earlier.set_on}."
        )
    return f"{moved}. The earlier reference was {reference}."


def _on_the_rest(audit: JudgedRuns, since: Since) -> Iterator[str]:
    if len(audit.results) > 1 and not since.afresh:
        runs = {each.name: since_last.run_since(audit, each) for each in audit.results}
        worse = [name for name, each in runs.items() if each and each.worse]
        yield f"Runs with a worse verdict than then: {listing(worse, 3) or 'none'}."
        if new := [name for name, each in runs.items() if each is None]:
            yield f"New, and judged on their own start: {listing(new, 3)}."
    if missing := since_last.missing_runs(audit):
        yield f"Not audited this time: {listing(missing, 3)}."


def reference_from(audit: JudgedRuns, result: JudgedRun) -> str | None:
    """What stands in for the baseline, where it is inherited."""
    since, run = audit.recipe.since, since_last.run_since(audit, result)
    if since is None or run is None or not run.inherited:
        return None
    first, last = run.earlier.span
    steps = first if first == last else f"{first} to {last}"
    return f"inherited from the audit of {run.earlier.set_on} ({steps})"


def notes(audit: JudgedRuns) -> Iterator[str]:
    if (since := audit.recipe.since) is None:
        return
    whose = f" of {quote(since.system)}" if since.system else ""
    yield f"This follows the audit{whose} of {since.date}, whose digest is {since.digest}."
    measuring = audit.recipe.measuring
    inherits = any(each.measurement.baseline.inherited_steps for each in audit.results)
    if inherits and (measuring.baseline or measuring.baseline_from):
        yield "The inherited reference overrules the baseline that was chosen."


def _on_the_policy(policy: Policy, departed: list[OtherLimit]) -> Finding:
    if not departed:
        text = f"The limits are the organisation's. {lock_of(policy)}"
        return Finding("Policy", text, Weight.PRESSING if policy.edited else Weight.DETAIL)
    why = f"The reason given: {_reason(policy.departure)}"
    text = (
        f"This audit departs from the organisation's limits: {_other_limits(departed)}. "
        f"{why if policy.departure else 'No reason was given.'}"
    )
    return Finding(
        "Policy", f"{text} {lock_of(policy)}" if policy.edited else text, Weight.PRESSING
    )


def lock_of(policy: Policy) -> str:
    if (signed := policy.locked) is None:
        return "They are not locked."
    who = f"{quote(signed.by)} locked them, {signed.at}"
    return f"They have been edited since {who}." if policy.edited else f"{who}."


def policy_limits(limits: Thresholds) -> list[tuple[str, str]]:
    values = vars(limits) | {"max_loss": limits.max_loss or DEFAULT_MAX_LOSS}
    return [(_LIMITS[name].capitalize(), _value(name, values[name])) for name in RELATIVE]


def _other_limits(found: list[OtherLimit]) -> str:
    return "; ".join(
        f"{_LIMITS[each.name]} is {_value(each.name, each.own)}, "
        f"not {_value(each.name, each.other)}"
        for each in found
    )


def _value(name: str, value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or "the default"
    if name == "window":
        return counted(int(value), "step")
    if name in ("h_min", "delta"):
        return f"{value:.4g} nats"
    if name == "max_loss" and value == 1:
        return "unlimited"
    return percent(value) if round(value, 2) == value else f"{100 * value:.4g}%"


def _reason(text: str) -> str:
    return f"{quote(' '.join(text.split()).rstrip('.'), LONGEST_REASON)}."
