"""A run that has nothing to learn from: its groups' rewards are equal, or its gradient is zero."""

from collections.abc import Iterator

import numpy as np

from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.terms import percent
from collapsescope.core.collapse.departures import MIN_VALUES, LastingShare, lasting_share
from collapsescope.core.series import Floats

from . import trainer_log
from .finding import Advice, Check, Finding
from .gamed import task_parts

# Sound runs near the top of their score have equal rewards in up to nine groups in ten, so a
# stretch has to average more, and is dated from where it rose above that.
DEAD_SHARE, SOUND_SHARE = 0.95, 0.9
# A score that stays in the lower half of its range has no such excuse (chaosecon-vsr-new).
FAILING_SHARE, FAILING_FROM, LOW_SCORE = 0.75, 0.65, 0.5
TOP_SCORE = 0.95
# Anything under this is rounding error.
ZERO = 1e-6

_CAUSES = {
    "equal_rewards": "{} of the prompts get one reward for every reply",
    "mixed_rewards": "{} of the prompts get one reward for every reply",
    "grad_norm": "the gradient is zero at {} of the steps",
    "reward_spread": "no rollout is better than another at {} of the steps",
}


def _wasted_shares(run: JudgedRun) -> Iterator[tuple[str, str, Floats]]:
    """Each signal, its logged name, and the share of a step's rollouts that taught nothing."""
    for signal in _CAUSES:
        series = trainer_log.logged(run, signal)
        if series is None:
            continue
        values = series.values
        if signal in ("grad_norm", "reward_spread"):
            yield signal, series.name, np.where(np.isnan(values), np.nan, np.abs(values) < ZERO)
        elif np.nanmax(values) <= 1:
            yield signal, series.name, values if signal == "equal_rewards" else 1 - values


def _height(run: JudgedRun) -> tuple[float, float] | None:
    """The task's first and latest score, as shares of its top: 1, or the most that was logged."""
    score, parts = run.measurement.trajectory.score, task_parts(run)
    if score is None or score.lower_is_better:
        return None
    values = parts[0].values if parts else score.values
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    top = max(values.max(), 1)
    return float(values[0] / top), float(values[-MIN_VALUES:].mean() / top)


def find(run: JudgedRun) -> Iterator[Finding]:
    first, now = _height(run) or (np.nan, np.nan)
    # A broken run's score is low only since its break, so it says nothing of the steps before.
    failing = now < LOW_SCORE and not trainer_log.is_improving(run) and not run.measurement.broke
    limits = (FAILING_SHARE, FAILING_FROM) if failing else (DEAD_SHARE, SOUND_SHARE)
    for signal, metric, shares in _wasted_shares(run):
        stretch = lasting_share(shares, DEAD_SHARE, SOUND_SHARE) or lasting_share(shares, *limits)
        if stretch is None:
            continue
        if not first < TOP_SCORE <= now:
            yield _finding(run, signal, metric, stretch)
        elif run.judgement.action == "continue":
            yield _finished(run, stretch)
        return


def missing(run: JudgedRun) -> str | None:
    if any(_wasted_shares(run)):
        return None
    return f"{MIN_VALUES} values of the gradient norm, or of the share of groups with equal rewards"


def _finding(run: JudgedRun, signal: str, metric: str, stretch: LastingShare) -> Finding:
    since, cause = run.at(stretch.step), _CAUSES[signal].format(percent(stretch.share))
    evidence = (
        f"{trainer_log.lasted(run, stretch.step)}; over the whole run, "
        f"{percent(stretch.overall)} of the rollouts taught nothing."
    )
    text = f"Since {since}, {cause}, so there is little or nothing to learn from. {evidence}"
    remedy = "Check that the reward tells episodes apart, and that the weights are being updated."
    if trainer_log.writes_text(run):
        remedy = (
            "Read some replies with their rewards. If all fail, check the reward and the length "
            "limit, or use easier prompts; if all pass, use harder ones."
        )
    headline = f"No learning signal since {since}: {cause}. Fix that first"
    return Finding(
        "no_signal",
        "high",
        "No learning signal",
        text,
        run.label(stretch.step),
        {
            "signal": signal,
            "share": stretch.share,
            "logged_steps": trainer_log.steps_since(run, stretch.step),
            "share_of_run": stretch.overall,
        },
        trainer_log.mark(run, stretch.step, "no signal"),
        (metric,),
        Advice(
            "test",
            headline,
            f"More training changes little. {remedy}",
            stalls=True,
            evidence=evidence,
        ),
    )


def _finished(run: JudgedRun, stretch: LastingShare) -> Finding:
    """It is no fault, so it trips no gate; but there is no reason to carry on."""
    since = run.at(stretch.step)
    text = (
        f"Since {since}, the score has been at its top, and {percent(stretch.share)} of the "
        f"rollouts have taught nothing. {trainer_log.lasted(run, stretch.step)}."
    )
    advice = Advice(
        "watch",
        f"Finished: the task has been solved since {since}. Stop, or bring harder tasks",
        "Keep the latest checkpoint. Check on held-out tasks that the score was fairly earned.",
    )
    figures = {"share": stretch.share, "logged_steps": trainer_log.steps_since(run, stretch.step)}
    label = run.label(stretch.step)
    return Finding("no_signal", "low", "Finished", text, label, figures, advice=advice)


CHECK = Check(
    kind="no_signal",
    subject="the learning signal",
    find=find,
    applies=trainer_log.from_trainer,
    missing=missing,
    advises=True,
    priority=2,
)
