"""The training reward holds or rises while a held-out score, or the task's own part, falls."""

import re
from collections.abc import Iterator

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.guessing import names
from collapsescope.app.read.trainers import signals
from collapsescope.app.read.trainers.signals import Signal
from collapsescope.app.wording.terms import rounded
from collapsescope.core.collapse.departures import LOSS, Departure, loss

from . import trainer_log
from .finding import Advice, Check, Finding

_STYLE = re.compile(r"format\w*|length|tags?|aux")
# Two make a level, and a fall takes two levels.
MIN_EVALUATIONS = 4


def _of_the_task(run: JudgedRun, signal: str) -> list[Signal]:
    found = signals.find_all(signal, run.source.metrics)
    return [series for series in found if not any(map(_STYLE.fullmatch, names.words(series.name)))]


def task_parts(run: JudgedRun) -> list[Signal]:
    """The parts of the reward that, by their names, say whether the task was done."""
    parts = _of_the_task(run, "reward_part")
    return [part for part in parts if signals.is_of_the_task(part.name)]


def _pairs(run: JudgedRun) -> list[tuple[Signal, Signal]]:
    """Each measure of the task, after the reward that is trained on. One must have varied."""
    score = run.measurement.trajectory.score
    if score is None or score.lower_is_better:
        return []
    reward = Signal(score.name, score.values, np.zeros(len(score.values), bool))
    measures = [*_of_the_task(run, "held_out"), *task_parts(run)]
    pairs = [(reward, measure) for measure in measures]
    shaped = run.source.signal("shaped_reward")
    if shaped is not None:
        pairs.append((shaped, reward))
    return [
        (trained_on, task)
        for trained_on, task in pairs
        if np.count_nonzero(~np.isnan(task.values)) >= MIN_EVALUATIONS
        and np.nanmax(task.values) > np.nanmin(task.values)
        and not np.array_equal(trained_on.values, task.values, equal_nan=True)
    ]


def find(run: JudgedRun) -> Iterator[Finding]:
    for reward, task in _pairs(run):
        found = loss(task.values)
        if found is None:
            continue
        fall, best = found
        trend = run.measurement.trend
        # The summary has given this score's levels already.
        if trend is not None and trend.score.name == task.name:
            fall = Departure(fall.step, trend.best, trend.now)
        then, now = reward.values[best], reward.values[fall.step :]
        if np.isnan(then).all() or np.isnan(now).all():
            continue
        held = Departure(fall.step, float(np.nanmean(then)), float(np.nanmean(now)))
        if held.after >= held.before - LOSS / 2 * abs(held.before):
            best_step = best.start + int(np.nanargmax(task.values[best]))
            yield _finding(run, (reward, held), (task, fall), best_step)
            return


def _finding(
    run: JudgedRun, trained_on: tuple[Signal, Departure], lost: tuple[Signal, Departure], best: int
) -> Finding:
    (reward, held), (task, fall) = trained_on, lost
    since, measure = run.at(fall.step), quote(task.name, 40)
    fell = "{} fell from {} to {}".format(measure, *rounded(fall.before, fall.after))
    went = "from {} to {}".format(*rounded(held.before, held.after))
    cause = "the run is gaming its reward, or overfitting"
    evidence = (
        f"{quote(reward.name, 40)} went {went}: {cause}. {trainer_log.lasted(run, fall.step)}."
    )
    text = f"Since {since}, {fell}, while {evidence}"
    advice = Advice(
        "test",
        f"The reward misleads since {since}: it holds, but {fell}. Keep {run.at(best)}",
        f"Keep the checkpoint from {run.at(best)}, where {measure} was best. Read what earns a "
        "high reward now, and mend the reward before going on from there.",
        evidence=f"Meanwhile {evidence}",
    )
    figures = {
        "metric": task.name,
        "before": fall.before,
        "after": fall.after,
        "reward_before": held.before,
        "reward_after": held.after,
        "best_step": run.label(best),
        "logged_steps": trainer_log.steps_since(run, fall.step),
    }
    marks, drawn = trainer_log.mark(run, fall.step, "gamed"), (task.name, reward.name)
    label = run.label(fall.step)
    return Finding("gamed", "high", "Reward gamed", text, label, figures, marks, drawn, advice)


def missing(run: JudgedRun) -> str | None:
    if _pairs(run):
        return None
    return f"a reward, and {MIN_EVALUATIONS} values of a held-out score or of the task's part of it"


CHECK = Check(
    kind="gamed",
    subject="a gamed reward",
    find=find,
    applies=trainer_log.from_trainer,
    missing=missing,
    advises=True,
    priority=3,
)
