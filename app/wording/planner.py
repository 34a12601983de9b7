"""Planning trials: what they could show, and a file to fill in."""

import csv
import io
import re
from collections import Counter
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from collapsescope.app.errors import InputError, counted
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.cells import dates
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import guess
from collapsescope.app.read.source import Source
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse import binomial
from collapsescope.core.collapse.recovery import Recovery, precedes_break, trial_length
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import StoppingRule, sensitivity

MAX_STATE_COLUMNS = 200
_MONTH = 365.25 / 12 * 86_400_000  # Milliseconds.


def outlook(result: JudgedRun, step: int, trials: int, samples: int | None) -> list[str]:
    limits = result.judgement.thresholds
    found = sensitivity(result.measurement, step, samples, limits.window)
    bound = binomial.upper_bound(0, trials)
    needed = binomial.trials_to_rule_out(limits.epsilon)
    on_score = precedes_break(result.measurement, step)
    succeeds = "keeps the score" if on_score else "comes back"
    lines = [
        f"If none of {counted(trials, 'trial')} {succeeds}, the recovery rate is at most "
        f"{percent(bound)}: "
        + (
            "enough to be sure."
            if trials >= needed
            else f"not enough to be sure, which takes {needed}."
        )
    ]
    if on_score:
        steps = counted(trial_length(result.measurement, step, limits.window), "step")
        return [f"Each runs {steps}, past the break, and must log the score.", *lines]
    lines.append(
        f"The smallest rise that they could detect is {found.detectable:.2f} nats, or "
        f"{percent(np.expm1(found.detectable))} more effective states."
    )
    if not found.allowed:
        lines.append(
            "No diversity has been lost at this step, so its trials cannot show a collapse."
        )
    elif found.detectable >= found.allowed:
        remedy = "Take more samples a step."
        if found.floor >= found.allowed:
            remedy = "The branch step itself is too noisy: measure it again with more samples."
        lines.append(f"A firm collapse needs that to be under {found.allowed:.2f}. {remedy}")
    return lines


@lru_cache(maxsize=64)
def runner_cost(epsilon: float, interventions: int) -> str:
    """The runner's own rule, played through for one fix that always works, and for none."""
    rule = StoppingRule((*map(str, range(interventions)), CONTROL), epsilon)

    def spent(works: bool) -> int:
        done: Counter[str] = Counter()
        while True:
            arms = [
                Recovery(0, name, n, n if works and name == "0" else 0, sequential=True)
                for name, n in done.items()
            ]
            arms.sort(key=lambda arm: -arm.rate)
            if done.total() >= rule.budget or (name := rule.next_trial(arms)) is None:
                return done.total()
            done[name] += 1

    return (
        f"It stops as soon as the verdict is firm: from scratch, after {spent(True):,} trials in "
        f"all if a fix always works, and {spent(False):,} if none ever does."
    )


def template(
    audit: JudgedRuns, result: JudgedRun, step: int, trials: int, interventions: list[str]
) -> dict[str, list[Any]]:
    """A row per trial and step, with the measurements left empty."""
    window = min(result.judgement.thresholds.window, 200)
    steps = following(result.source, step, trial_length(result.measurement, step, window))
    arms = dict.fromkeys([CONTROL, *interventions])
    rows = [
        (label, trial, arm) for arm in arms for trial in range(1, trials + 1) for label in steps
    ]
    # Ids that no earlier trial has, so that these can join them.
    batch = f"after{len(result.measurement.run.trials)}"
    several = len(audit.dataset.runs) > 1
    columns: dict[str, list[Any]] = {"run": [result.name] * len(rows)} if several else {}
    columns |= {
        "step": [_written(result.source, label) for label, _, _ in rows],
        "trial": [f"{batch}-{trial}" for _, trial, _ in rows],
        "branch_step": [_written(result.source, result.source.steps[step])] * len(rows),
        "intervention": [arm for _, _, arm in rows],
    }
    score = result.measurement.trajectory.score
    blanks = [*_measurements(audit, result), *([score.name] if score else [])]
    return columns | {name: [None] * len(rows) for name in blanks}


def _written(source: LabelledRun, label: Label) -> Label:
    """A year alone would be read as a number."""
    return f"{label}-01-01" if source.time_kind == "date" and len(str(label)) == 4 else label


def _measurements(audit: JudgedRuns, result: JudgedRun) -> list[str]:
    trajectory, options = result.measurement.trajectory, audit.recipe.reading
    if not result.has_entropy:
        return []
    if result.text is not None:
        return ["text"] if result.text.outputs.vectors is None else ["embedding"]
    if trajectory.counts is None:
        bits = audit.dataset.guesses[result.source.file].entropy_unit == "bits"
        entropy = "entropy_bits" if bits else "entropy"
        return [entropy] if trajectory.dominance is None else [entropy, "dominance"]
    if options.layout == "events":
        return ["state"]
    few = len(result.states) <= MAX_STATE_COLUMNS and trajectory.score is None
    if options.layout == "wide" or (few and _can_head_columns(result.states, options)):
        return result.states
    return ["state", "count"]


def _can_head_columns(states: list[str], options: ReadOptions) -> bool:
    """A column named after a state such as "count" or "2024" would be taken for something else."""
    text = io.StringIO()
    writer = csv.writer(text)
    placing = ["step", "trial", "branch_step", "intervention"]
    writer.writerow([*placing, *states])
    for trial, step in product((1, 2), (1, 2, 3)):
        counts = (7 + (at + 1) * step * trial % 5 for at in range(len(states)))
        writer.writerow([step, trial, 0, CONTROL, *counts])
    try:
        layout = guess(Source("", text.getvalue().encode()), options, trials_file=True)
    except InputError:
        return False
    # A wide layout lists every column that is not a state.
    return layout.layout == "wide" and sum(map(len, layout.columns.values())) == len(placing)


def following(source: LabelledRun, step: int, count: int) -> list[Label]:
    """The run's own next labels, continued at its usual spacing past its end."""
    labels, last = source.steps[step + 1 : step + 1 + count], source.steps[-1]
    gaps = np.sort(np.diff(source.axis))
    spacing = float(gaps[(len(gaps) - 1) // 2])  # A gap that the run has, unlike a mean of two.
    for ahead in range(1, count - len(labels) + 1):
        if not isinstance(last, str):
            value = round(last + ahead * spacing, 9)
            labels.append(int(value) if value % 1 == 0 else value)
        elif source.time_kind == "date":
            labels.append(_later_date(source, ahead, spacing))
        elif found := re.fullmatch(r"(.*?)(\d+)((?:\.\d+)?\D*)", last):
            labels.append(f"{found[1]}{int(found[2]) + ahead}{found[3]}")
        else:
            labels.append(f"{last} + {ahead}")
    return labels


def _later_date(source: LabelledRun, ahead: int, spacing: float) -> str:
    last = str(source.steps[-1])
    period = "quarter" if "Q" in last else {4: "year", 7: "month", 10: "day"}.get(len(last), "")
    start = dates.moment_at(source.axis[-1])
    moment = start + timedelta(milliseconds=ahead * spacing)
    firsts = all(str(label)[7:] == "-01" for label in source.steps)
    if firsts or period in ("year", "quarter", "month"):
        # Months differ in length, so count them.
        months = start.year * 12 + start.month - 1 + ahead * max(round(spacing / _MONTH), 1)
        moment = datetime(months // 12, months % 12 + 1, 1)
    return dates.iso_label(moment, period)
