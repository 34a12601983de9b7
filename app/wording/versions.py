"""Versions of a model in plain words: the form that was lost, what changed, and what to do."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from collapsescope.app.errors import counted, quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.counting.outputs import prompt_name
from collapsescope.app.read.dataset import Dataset
from collapsescope.core.collapse import Verdict
from collapsescope.core.studies.differences import Difference

from .terms import fine_percent, percent, states_worth

if TYPE_CHECKING:
    from collapsescope.app.texts.changes import Changes, Moved
    from collapsescope.app.texts.form import Spread
    from collapsescope.app.texts.run_form import RunForm

ASPECTS = {
    "openings": "openings",
    "phrases": "stock phrases",
    "layout": "layout",
    "length": "length",
}

# A clear change is worth a sentence from this many points of a share, or this ratio of the rest.
NOTABLE_POINTS, NOTABLE_RATIO = 0.03, 1.25
# With fewer answers, a third of them opening alike can pass for chance (benchmarks/versions.py).
FEW_ANSWERS = 100


_SHARES = {
    "refusals": "Refusals and apologies",
    "repetition": "Wording repeated within an answer",
    "bold": "Answers with bold type",
    "lists": "Answers with a list",
    "headings": "Answers with headings",
}
_MEASURES = _SHARES | {
    "content": "Kinds of content",
    "openings": "Ways of opening",
    "layouts": "Kinds of layout",
    "lengths": "Range of lengths",
    "length": "Mean length in characters",
}
ABOUT_KINDS = (
    "Kinds are effective numbers: 10 is as varied as 10 equally common kinds. Lengths are of one "
    "kind within a factor of 1.4."
)


def form_of(run: JudgedRun) -> RunForm | None:
    """A policy's rollouts are judged by their reward, and not as versions."""
    return run.text.form(run.name) if run.text and run.kind == "outputs" else None


def changes_of(run: JudgedRun) -> Changes:
    form = form_of(run)
    assert form is not None
    return form.changes


def has_changes(run: JudgedRun) -> bool:
    """A lone version is held to an earlier audit's levels, and those come with no answers."""
    form = form_of(run)
    return form is not None and len(set(form.changes.steps)) == 2


def _spread(run: JudgedRun, aspect: str) -> Spread:
    form = run.text.form(run.name) if run.text else None
    assert form is not None
    return next(spread for name, spread in form.steps[run.last].items() if name == aspect)


def lost(run: JudgedRun) -> str:
    """The aspect of form that narrowed most, with its share and an example."""
    aspect = run.judgement.form_lost[0]
    spread = _spread(run, aspect)
    example = quote(spread.commonest, 40) if spread.commonest else "the same words"
    what = {
        "openings": f"open with {example}",
        "phrases": f"say {example}",
        "layout": f"are {spread.commonest}",
        "length": f"are {spread.commonest} characters long",
    }[aspect]
    return f"less varied in {ASPECTS[aspect]}; {percent(spread.top_share)} of the answers {what}"


def form_summary(run: JudgedRun) -> str:
    """Each aspect that has narrowed."""
    if not run.judgement.form_lost:
        return ""
    parts = []
    for aspect in run.judgement.form_lost:
        series = run.measurement.form[aspect]
        before, now = map(states_worth, (series.baseline.entropy, series.signal.entropy[-1]))
        if aspect == "phrases":
            parts.append(
                f"one stock phrase is in {percent(_spread(run, aspect).top_share)} of the answers"
            )
        else:
            parts.append(f"{ASPECTS[aspect]} went from {before} to {now} kinds")
    return f"The form has narrowed: {'; '.join(parts)}."


def how_sure(run: JudgedRun) -> str:
    """From sampling alone, so it is said only where there are too few steps to show more noise."""
    measurement, samples = run.measurement, run.measurement.trajectory.samples
    if form_of(run) is None or samples is None or measurement.scatter.entropy:
        return ""
    if run.judgement.verdict is not Verdict.HEALTHY:
        if not any(
            series.signal.beyond_noise[-1] for series in (measurement, *measurement.form.values())
        ):
            return ""
        what = "loss of form" if run.judgement.form_lost else "loss"
        return f"With {counted(int(samples[run.last]), 'answer')}, the {what} is beyond chance."
    fewest = int(min(samples[run.last], samples[measurement.baseline.steps].sum()))
    if fewest < FEW_ANSWERS:
        return f"With only {counted(fewest, 'answer')}, a loss could go unseen: bring 200 or more."
    signals = [series.signal for series in (measurement, *measurement.form.values())]
    # Either side's sample adds its noise.
    most = max(signal.fall[-1] + math.sqrt(2) * signal.doubt[-1] for signal in signals)
    return (
        f"Allowing for chance in {counted(fewest, 'answer')}, neither content nor form has lost "
        f"over {percent(-math.expm1(-max(most, 0.01)))} of its range."
    )


def next_step(run: JudgedRun) -> str:
    judgement, safe = run.judgement, run.judgement.last_safe_step
    if judgement.verdict is Verdict.HEALTHY:
        return "Carry on. Put the same prompts to the next version, and compare again."
    earlier = "the earlier version" if safe is None else run.at(safe)
    cause = "for answers that are too much alike, and for output of the model itself"
    if judgement.form_lost:
        cause = f"for what favours the same {ASPECTS[judgement.form_lost[0]]}"
    check = f"Check the new version's training data and system prompt {cause}"
    if judgement.verdict is Verdict.WARNING:
        return f"Read some answers beside those of {earlier}. {check}."
    return f"Keep {earlier} unless this is intended. {check}."


def _levels(difference: Difference, *values: float, sign: str = "") -> list[str]:
    if difference.measure in _SHARES:
        return [f"{100 * share:+.1f}" if sign else fine_percent(share) for share in values]
    places = int(max(difference.before, difference.after) < 100)
    return [f"{value:{sign},.{places}f}" for value in values]


def is_notable(difference: Difference) -> bool:
    smaller, larger = sorted((difference.before, difference.after))
    if difference.measure in _SHARES:
        return difference.is_clear and larger - smaller >= NOTABLE_POINTS
    return difference.is_clear and larger >= NOTABLE_RATIO * smaller


def _direction(difference: Difference) -> str:
    if not is_notable(difference):
        return "little change" if difference.is_clear else "no clear change"
    return "up" if difference.after > difference.before else "down"


def change(difference: Difference) -> str:
    """Of one that is notable."""
    before, after = _levels(difference, difference.before, difference.after)
    label = _MEASURES[difference.measure].lower()
    return f"{label} {_direction(difference)} from {before} to {after}"


def compared(run: JudgedRun, changes: Changes) -> str:
    (old, new), (before, after) = map(run.at, changes.steps), changes.answers
    told = f"Compared: {counted(before, 'answer')} of {old} and {after:,} of {new}"
    if changes.prompts:
        return f"{told}, paired by {changes.prompts:,} prompts, which were resampled for intervals."
    return f"{told}. They are not paired by prompt, so the answers were resampled for intervals."


def difference_columns(changes: Changes) -> dict[str, list[str]]:
    def row(difference: Difference) -> list[str]:
        low, high = _levels(difference, difference.low, difference.high, sign="+")
        return [
            _MEASURES[difference.measure],
            *_levels(difference, difference.before, difference.after),
            f"{low} to {high}{' points' if difference.measure in _SHARES else ''}",
            _direction(difference),
        ]

    titles = "Measure", "Before", "After", "Change (95% interval)", "Result"
    rows = list(map(row, changes.differences))
    return {title: [cells[at] for cells in rows] for at, title in enumerate(titles)}


def subjects(run: JudgedRun, changes: Changes) -> list[Moved]:
    return [replace(state, name=run.states[int(state.name)]) for state in changes.subjects]


def gained_and_lost(run: JudgedRun, changes: Changes) -> dict[str, str]:
    """By title, those lists that have anything in them."""
    lists = {}
    for what, found in (("Phrases", changes.phrases), ("Subjects", subjects(run, changes))):
        for way, gained in (("gained", True), ("lost", False)):
            lists[f"{what} {way}"] = "; ".join(
                f"{quote(moved.name, 60)} ({percent(moved.before)} → {percent(moved.after)})"
                for moved in found
                if (moved.after > moved.before) == gained
            )
    return {title: items for title, items in lists.items() if items}


def side_by_side(dataset: Dataset, changes: Changes) -> list[tuple[str, str, str]]:
    """Each prompt and its two answers. A table that is to leave has no prompts."""
    outputs = dataset.outputs
    if outputs is None or outputs.prompt is None or not outputs.texts:
        return []
    named = dict(zip(outputs.prompt.tolist(), dataset.states, strict=False))
    return [
        (prompt_name(named.get(prompt, "")), outputs.texts[old], outputs.texts[new])
        for prompt, old, new in changes.most_changed
    ]
