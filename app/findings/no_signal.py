"""A run that has nothing to learn from: its groups' rewards are equal, or its gradient is zero."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.wording.terms import percent
from collapsescope.core.series import Floats

from .finding import Advice, Check, Finding, StepMark

# Sound runs near the top of their score have equal rewards in up to nine groups in ten, so a
# stretch has to average more, and is dated from where it rose above that.
SOUND_SHARE, DEAD_SHARE = 0.9, 0.95
# A stretch lasts if it has a tenth of the logged values, within these numbers. Our choice.
MIN_VALUES, LASTING_SHARE, ENOUGH_VALUES = 10, 0.1, 200
# A norm under this is rounding error.
ZERO_GRADIENT = 1e-6


@dataclass(frozen=True)
class Stretch:
    """It runs from `start` to the log's end. `share` is its mean, and `overall` the whole log's."""

    start: int
    share: float
    overall: float


def _wasted_shares(run: JudgedRun) -> dict[str, Floats]:
    """By each signal that is logged: the share of a step's rollouts that taught nothing."""
    shares = {}
    equal_rewards, gradient = run.source.signal("equal_rewards"), run.source.signal("grad_norm")
    if equal_rewards is not None and np.nanmax(equal_rewards.values, initial=0) <= 1:
        shares["equal_rewards"] = equal_rewards.values
    if gradient is not None:
        norm = gradient.values
        shares["grad_norm"] = np.where(np.isnan(norm), np.nan, np.abs(norm) < ZERO_GRADIENT)
    return {name: share for name, share in shares.items() if np.isfinite(share).sum() >= MIN_VALUES}


def _dead_stretch(shares: Floats) -> Stretch | None:
    """Of the lasting stretches that reach the end, the one that lies furthest above sound runs."""
    steps = np.flatnonzero(np.isfinite(shares))
    lengths = np.arange(1, len(steps) + 1)
    means = np.cumsum(shares[steps][::-1]) / lengths
    lasting = np.clip(LASTING_SHARE * len(steps), MIN_VALUES, ENOUGH_VALUES)
    dead = (means >= DEAD_SHARE) & (lengths >= lasting)
    if not dead.any():
        return None
    best = int(np.argmax(np.where(dead, lengths * (means - SOUND_SHARE), -np.inf)))
    start = steps[-lengths[best]]
    return Stretch(int(start), float(means[best]), float(means[-1]))


def find(run: JudgedRun) -> Iterator[Finding]:
    for signal, shares in _wasted_shares(run).items():
        stretch = _dead_stretch(shares)
        if stretch is not None:
            yield _finding(run, signal, stretch)
            return


def applies(run: JudgedRun) -> bool:
    """Counts of outputs with no reward are no trainer's log."""
    measurement = run.measurement
    from_trainer = measurement.trend is not None or measurement.trajectory.counts is None
    return run.kind == "training" and from_trainer


def missing(run: JudgedRun) -> str | None:
    if _wasted_shares(run):
        return None
    return f"{MIN_VALUES} values of the gradient norm, or of the share of groups with equal rewards"


def _finding(run: JudgedRun, signal: str, stretch: Stretch) -> Finding:
    since, axis = run.at(stretch.start), run.source.axis
    steps_lost = len(axis) - stretch.start
    cause = f"the gradient is zero at {percent(stretch.share)} of the steps"
    if signal == "equal_rewards":
        cause = f"{percent(stretch.share)} of the prompts get one reward for every reply"
    text = (
        f"Since {since}, {cause}, so there is nothing to learn from. That has lasted "
        f"{counted(steps_lost, 'logged step')} of {len(axis):,}; over the whole run, "
        f"{percent(stretch.overall)} of the replies taught nothing."
    )
    advice = Advice(
        "test",
        f"No learning signal since {since}: {cause}. Fix that first",
        "More training changes nothing. Read some replies with their rewards. If all fail, check "
        "the reward and the length limit, or use easier prompts; if all pass, use harder ones.",
        stalls=True,
    )
    figures = {
        "signal": signal,
        "share": stretch.share,
        "logged_steps": steps_lost,
        "share_of_run": stretch.overall,
    }
    mark = StepMark(float(axis[stretch.start]), "no signal", "alarm")
    label = run.label(stretch.start)
    return Finding(
        "no_signal", "high", "No learning signal", text, label, figures, (mark,), (signal,), advice
    )


CHECK = Check(kind="no_signal", find=find, applies=applies, missing=missing, advises=True)
