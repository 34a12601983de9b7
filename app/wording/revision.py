"""What this release would say of an audit that an earlier one made."""

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.pipeline import Inputs
from collapsescope.app.result import AuditOutcome
from collapsescope.app.texts.embedder import Embedder
from collapsescope.core.collapse.measurement import METHOD

from . import verdict as wording

MOST_RUNS_NAMED = 5


def is_current(audit: JudgedRuns) -> bool:
    recipe = audit.recipe
    return all(each.shape is not None for each in recipe.guesses)


def second_opinion(inputs: Inputs, audit: JudgedRuns, embedder: Embedder) -> list[str]:
    """Both outcomes, where they differ; else nothing."""
    if is_current(audit):
        return []
    then = f"As recorded: {AuditOutcome.of(audit).headline}."
    try:
        again = pipeline.audit(inputs, audit.recipe.unguessed(), embedder)
    except InputError as error:
        return [then, f"Today's method ({METHOD}) gives no verdict: {error}"]
    before = {each.name: each for each in audit.results}
    other = [each for each in again.results if _differs(before.get(each.name), each)]
    if not other and len(again.results) == len(before):
        return []
    lines = [then, f"By today's method ({METHOD}): {AuditOutcome.of(again).headline}."]
    if len(again.dataset.runs) > 1:
        for each in other[:MOST_RUNS_NAMED]:
            was = str(before[each.name].judgement.verdict) if each.name in before else "not judged"
            lines.append(f"Run {quote(each.name)} was {was}. Today: {wording.headline(each)}.")
    return lines


def _differs(then: JudgedRun | None, now: JudgedRun) -> bool:
    if then is None:
        return True
    before, after = then.judgement, now.judgement
    return (before.verdict, before.action) != (after.verdict, after.action)
