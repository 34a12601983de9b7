"""How far a verdict holds: under other thresholds, and other ways to sort outputs into states."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError, counted
from collapsescope.app.judged import JudgedRun, JudgedRuns, once_each
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.wording import verdict
from collapsescope.app.wording.sliders import Slider, sliders
from collapsescope.app.wording.terms import percent, rounded
from collapsescope.core.collapse.critical_stress import lead_time as find_lead
from collapsescope.core.series import Floats, Ints
from collapsescope.core.studies import sweeps

_NAMES = {
    "h_min": "the diversity limit (H_min)",
    "d_max": "the share limit (D_max)",
    "epsilon": "the failure rate (ε)",
    "warn_loss": "the loss that warns",
    "max_loss": "the loss that is too much",
}

# A map that has to judge every cell has at most this many each way.
JUDGED_MAP_SIZE = 15


@dataclass(frozen=True, eq=False)
class LimitMap:
    """A column for each of `x`, and a row for each of `y`; `up` is None where one limit is all.

    `since` is the step from which a cell's verdict holds.
    """

    across: Slider
    up: Slider | None
    x: Floats
    y: Floats
    verdicts: Ints
    since: Ints


def with_value(result: JudgedRun, **values: Any) -> JudgedRun:
    return result.rejudged(replace(result.movable, **values))


def margin(result: JudgedRun, slider: Slider) -> sweeps.Margin:
    """On the slider's own positions; a long run tries fewer of them."""
    every = 1 + len(result.measurement.judged) // 10_000
    tried = [*slider.positions[::every], slider.high]
    return sweeps.margin(result.measurement, result.movable, slider.name, slider.value, tried)


@once_each
def how_far(result: JudgedRun) -> str:
    """One sentence on how far each threshold can move, the others staying as they are."""
    parts, shown = [], sliders(result)
    for slider in shown:
        # The ε slider stops early, but a typed value or an option can go on.
        high = max(slider.high, 0.99) if slider.name == "epsilon" else slider.high
        found = margin(result, replace(slider, high=high))
        ways = [
            f"{way} {_amount(slider, edge[0])} (to {edge[1]!s})"
            for way, edge in (("falls past", found.below), ("rises past", found.above))
            if edge
        ]
        if ways:
            parts.append(f"{_NAMES[slider.name]} {' or '.join(ways)}")
    told = f"until {', or '.join(parts)}"
    if not parts:
        reach = f" (H_min up to {shown[0].high:g})" if shown[0].name == "h_min" else ""
        told = f"wherever any one threshold is moved{reach}"
    return f"The verdict stays {result.judgement.verdict!s} {told}.{_actions(result, shown)}"


def _amount(slider: Slider, value: float) -> str:
    if slider.name.endswith("_loss"):
        return percent(value)
    return rounded(value)[0] if slider.step < 0.005 else f"{value:.2f}"


def _actions(result: JudgedRun, shown: list[Slider]) -> str:
    """With a score, the verdict can change and the advice stay."""
    now = result.judgement
    if now.course is None:
        return ""
    ends = [{slider.name: end} for slider in shown for end in (slider.low, slider.high)]
    others = {with_value(result, **end).judgement.action for end in ends} - {now.action}
    advice = f"“{verdict.ACTIONS[now.action]}”"
    if not others:
        return f" No one limit, wherever it is set, changes the advice from {advice}."
    named = " or ".join(
        f"“{verdict.ACTIONS[action]}”" for action in verdict.ACTIONS if action in others
    )
    return f" A very different limit would change the advice from {advice} to {named}."


def map_sliders(result: JudgedRun) -> tuple[Slider, Slider | None]:
    """H_min and D_max, or the relative limit that takes the place of either."""
    named = {slider.name: slider for slider in sliders(result)}
    return named.get("h_min") or named["max_loss"], named.get("d_max", named.get("warn_loss"))


def verdict_map(result: JudgedRun, size: int) -> LimitMap:
    """At most `size` cells each way, on the sliders' own positions."""
    across, up = map_sliders(result)
    paper = across.name == "h_min" and up is not None and up.name == "d_max"
    size = size if paper and not result.measurement.arms else min(size, JUDGED_MAP_SIZE)
    size = max(size // (1 + len(result.measurement.judged) // 20_000), 8)
    x, y = (
        slider.positions[:: -(-(len(slider.positions) - 1) // size)] if slider else [0.25, 0.75]
        for slider in (across, up)
    )
    if paper:
        found = sweeps.verdict_map(result.measurement, result.movable, x, y)
        return LimitMap(across, up, found.h_min, found.d_max, found.verdicts, found.since)

    def cell(a: float, b: float) -> tuple[int, int]:
        judgement = with_value(result, **{across.name: a}, **({up.name: b} if up else {})).judgement
        return judgement.verdict, judgement.since

    cells = np.array([[cell(a, b) for a in x] for b in y])
    return LimitMap(across, up, np.array(x), np.array(y), cells[..., 0], cells[..., 1])


def epsilon_sweep(result: JudgedRun) -> dict[str, list[Any]]:
    """The paper's check of its own result: ε from 0.10 to 0.30."""
    others = {value: with_value(result, epsilon=value) for value in (0.1, 0.15, 0.2, 0.25, 0.3)}
    return {
        "ε": [f"{value:.2f}" for value in others],
        "Verdict": [verdict.badge(variant.judgement) for variant in others.values()],
        "Declared": [variant.label(variant.judgement.declared_at) for variant in others.values()],
    }


_NO_ESTIMATE = {
    "no trials": "that takes trials from several steps, up to the first contraction",
    "none failed": "the trials recovered at every branch step up to the first contraction",
    "none passed": "the trials failed at every branch step; it takes an earlier one that passes",
    "not separated": "the failing trials did not follow higher stress than the passing ones",
    "within noise": "the stress before the failing trials is within sampling noise",
}


def critical_stress(result: JudgedRun) -> str:
    chosen, estimate = result.judgement.thresholds.critical_stress, result.judgement.stress_estimate
    if chosen is not None:
        return f"T_c is set by hand to {chosen:.2f} nats."
    if estimate.value is None:
        return f"T_c cannot be estimated: {_NO_ESTIMATE[estimate.obstacle or 'no trials']}."
    told = f"T_c is estimated at {estimate.value:.2f} nats"
    if estimate.lower is None:
        return f"{told}."
    return f"{told}; the trials place it between {estimate.lower:.2f} and that."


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
            other = next(variant for variant in again.results if variant.name == result.name)
            if limits.h_min is not None and result.measurement.baseline.entropy > 0:
                scale = other.measurement.baseline.entropy / result.measurement.baseline.entropy
                other = other.rejudged(replace(limits, h_min=limits.h_min * scale))
            rows[_fitted(other), seed] = other
    return {
        "States (k)": [states for states, _ in rows],
        "Seed": [seed for _, seed in rows],
        "Verdict": [verdict.badge(variant.judgement) for variant in rows.values()],
        "Agrees": [
            variant.judgement.verdict is result.judgement.verdict for variant in rows.values()
        ],
        "First warning": [variant.label(variant.judgement.warned_at) for variant in rows.values()],
        "Baseline H": [variant.measurement.baseline.entropy for variant in rows.values()],
        "Last H": [float(variant.measurement.signal.entropy[-1]) for variant in rows.values()],
    }
