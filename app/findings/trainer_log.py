"""What the findings on a trainer's log share: its kind, its signals' movements, and their cost."""

from dataclasses import dataclass

import numpy as np

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.guessing import names
from collapsescope.app.read.trainers.signals import Signal
from collapsescope.app.wording.terms import percent, rounded
from collapsescope.core.collapse.departures import MIN_VALUES, Departure, departure
from collapsescope.core.series import MIN_SUSTAINED, sustained_steps

from .finding import StepMark

# What each signal is called, and by what ratio it has to move. A share has none, and has to move
# by SHARE_CHANGE. Our choices.
MOVES: dict[str, tuple[str, float | None]] = {
    "length": ("the mean length", 1 / 0.6),
    "episode_length": ("the length of episodes", 1 / 0.6),
    "kl": ("KL", 5),
    "grad_norm": ("the gradient norm", 3),
    "value_loss": ("the value loss", 5),
    "entropy": ("diversity", 2),
    "cut_off": ("the share of replies cut off", None),
    "equal_rewards": ("the share of groups with equal rewards", None),
    "clipping": ("the share of clipped updates", None),
}
SHARE_CHANGE = 0.25
# A KL under this is noise about 0, however many times over it grows (agentgym-alfworld-zero).
MIN_KL = 0.01
# Two levels are compared, each of a few values.
MIN_LOGGED = 2 * MIN_SUSTAINED


@dataclass(frozen=True)
class Move:
    """How one of `MOVES`, which the log calls `metric`, left its level."""

    signal: str
    metric: str
    departure: Departure

    def words(self, run: JudgedRun) -> str:
        """Such as "KL rose from 0.1 to 0.8, starting at step 20"."""
        subject, ratio = MOVES[self.signal]
        levels = self.departure.before, self.departure.after
        before, after = (level(value) if ratio else percent(value) for value in levels)
        verb = "rose" if self.departure.rose else "fell"
        if self.signal == "length" and writes_text(run):
            subject, verb = "replies", "grew" if self.departure.rose else "shrank"
            before, after = (f"a mean length of {before}", after)
        since = run.at(self.departure.step)
        # The summary gives diversity's levels, and a second pair would seem to contradict them.
        if self.signal == "entropy":
            return f"{subject} {verb} sharply, starting at {since}"
        return f"{subject} {verb} from {before} to {after}, starting at {since}"

    def record(self, run: JudgedRun) -> dict[str, object]:
        found = self.departure
        return {
            "metric": self.metric,
            "step": run.label(found.step),
            "before": found.before,
            "after": found.after,
        }


def level(value: float) -> str:
    return rounded(value)[0] if abs(value) < 1e6 else f"{value:.1e}"


def from_trainer(run: JudgedRun) -> bool:
    """Counts of outputs with no reward are no trainer's log."""
    measurement = run.measurement
    logged = measurement.trend is not None or measurement.trajectory.counts is None
    return run.kind == "training" and logged


def writes_text(run: JudgedRun) -> bool:
    """Whether the log shows that it is of a language model. A bare "length" may be an episode's."""
    length = run.source.signal("length")
    if length is not None and names.key(length.name) != "length":
        return True
    return run.text is not None or any(map(run.source.signal, ("cut_off", "equal_rewards")))


def may_write_text(run: JudgedRun) -> bool:
    """Whether a question about its replies makes sense."""
    has_episodes = any(map(run.source.signal, ("episode_length", "value_loss")))
    return from_trainer(run) and (writes_text(run) or not has_episodes)


def logged(run: JudgedRun, signal: str, least: int = MIN_VALUES) -> Signal | None:
    """A signal of which the log has enough values to judge by."""
    found = run.source.signal(signal)
    enough = found is not None and np.count_nonzero(~np.isnan(found.values)) >= least
    return found if enough else None


def move_of(
    run: JudgedRun, signal: str, usual: slice, until: int | None = None, ratio: float | None = None
) -> Move | None:
    """How a signal, up to the step `until`, has left the level that it had over `usual`."""
    if signal == "entropy":
        trajectory = run.measurement.trajectory
        # A continuous entropy has no natural zero, so its ratios mean nothing.
        if trajectory.continuous or not run.has_entropy:
            return None
        metric, values = "entropy", trajectory.entropy
    else:
        series = run.source.signal(signal)
        if series is None:
            return None
        metric, values = series.name, series.values
    found = departure(values[:until], usual, ratio=ratio or MOVES[signal][1], change=SHARE_CHANGE)
    if found is None:
        return None
    if signal == "kl" and max(abs(found.before), abs(found.after)) < MIN_KL:
        return None
    # Each of the shares is of something that is wasted, so its fall is no trouble.
    is_share = MOVES[signal][1] is None
    return None if is_share and not found.rose else Move(signal, metric, found)


def opening(step: int) -> slice:
    """The first fifth of the steps before this one: the level that a run had set out with."""
    return slice(0, max(step // 5, MIN_SUSTAINED))


def move_by_fall(run: JudgedRun, signal: str, fell_at: int) -> Move | None:
    """How a signal had moved a few steps into the score's fall. Any more is the fall's effect."""
    until = fell_at + sustained_steps(fell_at) + MIN_SUSTAINED
    return move_of(run, signal, opening(fell_at), until)


def steps_since(run: JudgedRun, step: int) -> int:
    return len(run.source.axis) - step


def lasted(run: JudgedRun, step: int) -> str:
    steps = counted(steps_since(run, step), "logged step")
    return f"That has lasted {steps} of {len(run.source.axis):,}"


def mark(run: JudgedRun, step: int, label: str) -> tuple[StepMark]:
    return (StepMark(float(run.source.axis[step]), label, "alarm"),)


def is_improving(run: JudgedRun) -> bool:
    trend = run.measurement.trend
    return trend is not None and trend.direction > 0


def as_sentence(clauses: list[str]) -> str:
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."
