"""Does a verdict on raw outputs hold for other numbers of states, and other seeds?"""

from dataclasses import replace
from typing import Any

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.texts.embedder import Embedder

from .. import verdict as wording

SEEDS = 3


def _fitted(result: JudgedRun) -> int:
    assert result.text is not None
    return len(result.text.rule.assignment.centres)


def other_clusterings(
    audit: JudgedRuns, result: JudgedRun, embedder: Embedder
) -> dict[str, list[Any]]:
    """Half, the same and twice the states. A set H_min keeps its proportion to the baseline."""
    k, options, limits = _fitted(result), audit.recipe.clustering, result.judgement.thresholds
    if result.measurement.baseline.inherited_steps:
        raise InputError("These states are inherited. Check them in the audit that made them.")
    rows = {}
    for states in (max(k // 2, 2), k, min(2 * k, 1000)):
        for seed in range(options.seed, options.seed + SEEDS):
            recipe = audit.recipe.changed(states=states, seed=seed)
            again = pipeline.judge_runs(
                pipeline.measure_runs(audit.dataset, recipe, embedder), recipe
            )
            other = next(each for each in again.results if each.name == result.name)
            if limits.h_min is not None and result.measurement.baseline.entropy > 0:
                scale = other.measurement.baseline.entropy / result.measurement.baseline.entropy
                other = other.rejudged(replace(limits, h_min=limits.h_min * scale))
            rows[_fitted(other), seed] = other
    return {
        "States (k)": [states for states, _ in rows],
        "Seed": [seed for _, seed in rows],
        "Verdict": [wording.badge(each.judgement) for each in rows.values()],
        "Agrees": [each.judgement.verdict is result.judgement.verdict for each in rows.values()],
        "First warning": [each.label(each.judgement.warned_at) for each in rows.values()],
        "Baseline H": [each.measurement.baseline.entropy for each in rows.values()],
        "Last H": [float(each.measurement.signal.entropy[-1]) for each in rows.values()],
    }
