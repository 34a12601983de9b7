"""What has changed since the earlier audit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from collapsescope.app.earlier import EarlierRun, Since, column_of, kind_of
from collapsescope.app.errors import counted, listing, quote
from collapsescope.app.inheritance import end_of
from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.read.notes import Routine
from collapsescope.app.wording import catalogue, terms
from collapsescope.app.wording.verdict import standing
from collapsescope.core.collapse import Thresholds, Verdict
from collapsescope.core.collapse.reference import End

from .finding import Check, Finding
from .policy import OtherLimit, described, limits_unlike, reason_given

_STANDINGS = {"warning": "under a warning", "untested": "contracted"}


@dataclass(frozen=True)
class RunSince:
    """`direction` is None where the two levels are not on one scale."""

    earlier: EarlierRun
    end: End
    inherited: bool
    direction: Literal["rose", "fell", "unclear"] | None
    worse: bool


def run_since(audit: JudgedRuns, run: JudgedRun) -> RunSince | None:
    """None unless the earlier audit had this run."""
    since, dataset = audit.recipe.since, audit.dataset
    earlier = since.match(dataset, run.source) if since else None
    if since is None or earlier is None:
        return None
    inherited, end = bool(run.measurement.baseline.inherited_steps), end_of(run)
    comparable = inherited or (since.kind == kind_of(dataset) and dataset.outputs is None)
    return RunSince(
        earlier,
        end,
        inherited,
        direction=end.since(earlier.end) if comparable else None,
        worse=run.judgement.verdict > Verdict[earlier.verdict.upper()],
    )


def missing_runs(audit: JudgedRuns) -> list[str]:
    since = audit.recipe.since
    if since is None:
        return []
    followed = {id(since.match(audit.dataset, run.source)) for run in audit.results}
    return [name for name, earlier in since.runs.items() if id(earlier) not in followed]


def changed_limits(audit: JudgedRuns, run: JudgedRun) -> list[OtherLimit]:
    """Those by which this run is not judged as it was last time."""
    since = audit.recipe.since
    if since is None:
        return []
    limits, earlier = vars(since.limits), since.match(audit.dataset, run.source)
    if earlier and (earlier.h_min, earlier.d_max) != (None, None):
        limits = limits | {"h_min": earlier.h_min, "d_max": earlier.d_max}
    return limits_unlike(run, Thresholds(**limits))


def since_record(audit: JudgedRuns) -> dict[str, Any] | None:
    since = audit.recipe.since
    if since is None:
        return None
    return {
        "digest": since.digest,
        "date": since.date,
        "afresh": since.afresh or None,
        "runs": [_record(audit, run) for run in audit.results],
        "missing_runs": missing_runs(audit),
    }


def _record(audit: JudgedRuns, run: JudgedRun) -> dict[str, Any]:
    then = run_since(audit, run)
    return {
        "name": run.name,
        "verdict_before": then and then.earlier.verdict,
        "entropy_before": then and then.earlier.end.entropy,
        "entropy_now": run.judgement.recent_entropy if run.has_entropy else None,
        "direction": then and then.direction,
        "inherited": bool(then and then.inherited),
        "reference": run.measurement.baseline.entropy if run.has_entropy else None,
        "reference_set_on": then.earlier.set_on if then and then.inherited else None,
        "changed_limits": [
            {"name": limit.name, "before": limit.other, "now": limit.own}
            for limit in changed_limits(audit, run)
        ],
    }


def find_in_audit(run: JudgedRun, audit: JudgedRuns) -> Iterator[Finding]:
    since = audit.recipe.since
    if since is None or not run.has_entropy:
        return
    sentences = [*_on_the_run(audit, run, since), *_on_the_other_runs(audit)]
    changed = changed_limits(audit, run)
    if changed:
        sentences.append(f"The limits have changed: {described(changed)}.")
    text = " ".join(sentences)
    yield Finding("since", "high", "Since last time", text, figures=_record(audit, run))


def _on_the_run(audit: JudgedRuns, run: JudgedRun, since: Since) -> Iterator[str]:
    if since.afresh:
        yield (
            "This audit starts afresh, so it does not count what was lost before. "
            f"The reason given: {reason_given(since.afresh)}"
        )
    then = run_since(audit, run)
    if then is None:
        yield f"The audit of {since.date} did not have this run, so it is judged on its own start."
        return
    yield _standings(run, then, since)
    if then.direction is not None:
        yield _levels(run, then)
    elif not since.afresh:
        yield (
            "That audit was confidential and kept no kinds of output, so the two levels cannot be "
            "compared: this log is judged on its own start, and only exact repeats against the "
            "earlier one."
        )
    if then.inherited and then.earlier.restart:
        reason = reason_given(then.earlier.restart)
        yield f"That reference was set afresh, for this reason: {reason}"
    if since.synthetic and not audit.dataset.synthetic:
        yield "The earlier data was synthetic."
    column = column_of(audit.dataset)
    if then.direction and column and since.column and column != since.column:
        yield f"It measured {quote(since.column, 40)}, and this one {quote(column, 40)}."


def _standings(run: JudgedRun, then: RunSince, since: Since) -> str:
    earlier, now = then.earlier, standing(run.judgement)
    is_last = since.period and earlier.date == since.date
    when = f"At the audit of {since.period}" if is_last else f"On {earlier.date}"
    was = f"{when} it was {_STANDINGS.get(earlier.standing, earlier.standing)}"
    if earlier.segments:
        was += f", with {counted(earlier.segments, 'segment')} worse than the whole"
    if not then.inherited:
        return f"{was}."
    period = catalogue.period(run)
    if period and now == "healthy":
        share = catalogue.share_of_period(run, len(period.past))
        return f"{was}; this time it was past a limit {share}."
    if now == earlier.standing and not since.afresh:
        return f"{was}, and it still is."
    return f"{was}; it is now {_STANDINGS.get(now, now)}."


def _levels(run: JudgedRun, then: RunSince) -> str:
    earlier = then.earlier
    before, now, reference = terms.levels(
        run, earlier.end.entropy, then.end.entropy, earlier.level.entropy
    )
    moved = f"Diversity {then.direction} from {before} to {terms.with_unit(run, now)}"
    if then.direction == "unclear":
        moved = (
            f"Diversity has not clearly changed ({terms.with_unit(run, before)} then, {now} now)"
        )
    if then.inherited:
        return f"{moved}. The reference stays at {reference}, as set on {earlier.set_on}."
    return f"{moved}. The earlier reference was {reference}."


@once_each
def _on_the_other_runs(audit: JudgedRuns) -> list[str]:
    since, sentences = audit.recipe.since, []
    if since and len(audit.results) > 1 and not since.afresh:
        runs = {run.name: run_since(audit, run) for run in audit.results}
        worse = [name for name, then in runs.items() if then and then.worse]
        sentences.append(f"Runs with a worse verdict than then: {listing(worse, 3) or 'none'}.")
        new = [name for name, then in runs.items() if then is None]
        if new:
            sentences.append(f"New, and judged on their own start: {listing(new, 3)}.")
    missing = missing_runs(audit)
    if missing:
        sentences.append(f"Not audited this time: {listing(missing, 3)}.")
    return sentences


def reference_from(audit: JudgedRuns, run: JudgedRun) -> str | None:
    """What stands in for the baseline, where it is inherited."""
    then = run_since(audit, run)
    if then is None or not then.inherited:
        return None
    first, last = then.earlier.span
    steps = first if first == last else f"{first} to {last}"
    return f"inherited from the audit of {then.earlier.set_on} ({steps})"


def notes(audit: JudgedRuns) -> Iterator[str]:
    since, measuring = audit.recipe.since, audit.recipe.measuring
    if since is None:
        return
    whose = f" of {quote(since.system)}" if since.system else ""
    yield Routine(f"This follows the audit{whose} of {since.date}, whose digest is {since.digest}.")
    inherits = any(run.measurement.baseline.inherited_steps for run in audit.results)
    if inherits and (measuring.baseline or measuring.baseline_from):
        yield "The inherited reference overrules the baseline that was chosen."


CHECK = Check(kind="since", find_in_audit=find_in_audit, priority=6)
