"""Trials, grouped by branch step and intervention, and whether they kept the run's score."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from collapsescope.core.series import (
    MAX_SUSTAINED,
    MIN_FITTED,
    NOISE_ERRORS,
    SEARCH_ERRORS,
    Bools,
    Floats,
    Ints,
    median,
    noise_sd,
    not_nan,
)

from .falls import SCORE_TRIM
from .reference import MIN_EFFECT
from .sampling import SamplingNoise
from .trajectory import CONTROL, Run, Score, Trajectory

# A trial may give up its noise, or this share of what the run had gained.
GAIN_SHARE = 0.1

# Honest trials may read another batch, or start from a nearby checkpoint. So they are taken for
# another run's only where their first H is off by this share, and beyond noise.
MAX_START_GAP = 0.25


@dataclass(frozen=True, eq=False)
class TrialScores:
    """One arm's scores, turned so that higher is better. A row is a trial.

    totals: the sum of its first 0, 1, 2... scores.
    seen: how many scores it had logged by its first 0, 1, 2... measured steps.
    numbers_until: how many measured steps it took before its score turned to NaN for good.
    before, averaged: the run's score at the branch, and how many values that is the mean of.
    gained: how far `before` is above the run's first scores.
    noise: the standard deviation of one score.
    """

    totals: Floats
    seen: Ints
    numbers_until: Floats
    before: float
    averaged: int
    gained: float
    noise: float

    @property
    def by_step(self) -> Floats:
        """Each trial's mean score at each measured step, or NaN."""
        counts = np.diff(self.seen)
        sums = np.diff(np.take_along_axis(self.totals, self.seen, axis=1))
        return np.asarray(sums / np.where(counts > 0, counts, np.nan))

    def lost(self, start: Ints, stop: Ints) -> Bools:
        """Whether each trial had lost the score by the later half of each span of its steps.

        A dip that mends is no loss. Where that half has no score, the last one before it stands
        in, or else the trial's first.
        """
        mean, scores = self._later_half(start, stop)
        noise = NOISE_ERRORS * self.noise * np.sqrt(1 / scores + 1 / self.averaged)
        fell = mean < self.before - np.maximum(noise, GAIN_SHARE * self.gained)
        # Sums of equal scores differ in their last digits.
        fell &= ~np.isclose(mean, self.before)
        return np.asarray(fell | (stop > self.numbers_until[:, None]))

    def gains(self, stop: Ints) -> Floats:
        """What each trial that logs a score had gained on `before`; -inf if it turned to NaN."""
        gains = self._later_half(np.array(0), stop)[0] - self.before
        # Sums of equal scores differ in their last digits, which a rank test would take for a lead.
        gains = np.where(stop > self.numbers_until[:, None], -np.inf, gains.round(9))
        return np.asarray(gains[~np.isnan(gains)])

    def _later_half(self, start: Ints, stop: Ints) -> tuple[Floats, Ints]:
        """The mean score, and how many scores it is of."""
        rows = np.arange(len(self.seen))[:, None]
        high = np.maximum(self.seen[rows, stop], 1)
        low = np.minimum(self.seen[rows, (start + stop) // 2], high - 1)
        return (self.totals[rows, high] - self.totals[rows, low]) / (high - low), high - low


def gather_scores(score: Score | None, branch: int, trials: list[Trajectory]) -> TrialScores | None:
    """None unless the run has a score by the branch step, and some trial logs one.

    After a gain of 1, a trial may give up 0.1:

    >>> trials = [Trajectory.from_metrics([1]).scored([score]) for score in (0.95, 0.85)]
    >>> gather_scores(Score(np.array([0, 1])), 1, trials).lost(np.array(0), np.array(1)).tolist()
    [[False], [True]]
    """
    if score is None or all(trial.score is None for trial in trials):
        return None
    steps = not_nan(score.merit[: branch + 1])
    if not len(steps):
        return None
    past = score.merit[steps]
    latest = past[steps >= steps[-1] - (steps[-1] - steps[0]) // 10][-MAX_SUSTAINED:]

    totals = np.full((len(trials), max(len(trial.entropy) for trial in trials) + 1), np.nan)
    totals[:, 0] = 0
    seen, numbers_until = np.zeros(totals.shape, dtype=int), np.full(len(trials), np.inf)
    scatters = []
    for row, trial in enumerate(trials):
        if trial.score is None:
            continue
        at, measured = not_nan(trial.score.values), trial.measured
        merit = trial.score.values[at] * score.sign
        totals[row, 1 : len(at) + 1] = merit.cumsum()
        seen[row, 1 : len(measured)] = np.searchsorted(at, measured[1:])
        seen[row, len(measured) :] = len(at)
        scatters.append(noise_sd(merit, trim=SCORE_TRIM))
        if trial.score.not_a_number is not None:
            nans = np.flatnonzero(trial.score.not_a_number)
            for_good = nans[nans > at.max(initial=-1)]
            if len(for_good):
                numbers_until[row] = np.searchsorted(measured[:-1], for_good[0])

    noise = float(np.median(scatters))
    if len(past) >= MIN_FITTED:
        noise = noise_sd(past[-MAX_SUSTAINED:], trim=SCORE_TRIM)
    before = float(latest.mean())
    gained = max(before - float(past[: len(latest)].mean()), 0.0)
    return TrialScores(totals, seen, numbers_until, before, len(latest), gained, noise)


@dataclass(frozen=True, eq=False)
class Arm:
    """One row per trial and one column per measured step after the branch, padded with NaN.

    `comparable` is the entropy as it would read at the branch step's sample size. `top_changed`
    is 1 where the most common state is not the branch step's. `scores` is None unless the run and
    the trials both log a score.
    """

    branch_step: int
    intervention: str
    entropy: Floats
    comparable: Floats
    error: Floats
    dominance: Floats
    top_changed: Floats
    scores: TrialScores | None

    @cached_property
    def lengths(self) -> Ints:
        """Each trial's number of measured steps."""
        return np.asarray(np.count_nonzero(~np.isnan(self.entropy), axis=1))

    @property
    def start(self) -> float:
        """The trials' median entropy at their first step."""
        return median(self.comparable[:, 0])


def gather_arms(run: Run, scatter: float) -> tuple[Arm, ...]:
    """Group the trials. `scatter` is the noise, in nats, of a step that has no sample size.

    >>> trials = [Trial(1, "fix", Trajectory.from_metrics(h)) for h in ([2, 3], [1])]
    >>> gather_arms(Run(Trajectory.from_metrics([3, 1]), trials), 0)[0].entropy.tolist()
    [[2.0, 3.0], [1.0, nan]]
    """
    groups: dict[tuple[int, str], list[Trajectory]] = defaultdict(list)
    for trial in run.trials:
        groups[trial.branch_step, trial.intervention].append(trial.trajectory)
    return tuple(_arm(run.trajectory, *key, groups[key], scatter) for key in sorted(groups))


def _arm(
    main: Trajectory, branch: int, intervention: str, trials: list[Trajectory], scatter: float
) -> Arm:
    kept = [trial.measured for trial in trials]

    def stack(rows: Iterable[Floats | float | None]) -> Floats:
        table = np.full((len(trials), max(map(len, kept))), np.nan)
        for target, row, steps in zip(table, rows, kept, strict=True):
            target[: len(steps)] = row[steps] if isinstance(row, np.ndarray) else row
        return table

    entropy = stack(trial.entropy for trial in trials)
    comparable = entropy.copy()
    changed = np.full_like(entropy, np.nan)
    if main.counts is not None:
        counts = main.counts.pooled([branch])
        changed = stack(
            (trial.counts.top_states != counts.argmax()).astype(float) if trial.counts else None
            for trial in trials
        )
        sizes = stack(trial.samples for trial in trials)
        known = ~np.isnan(sizes)
        if main.samples is not None and known.any():
            total = counts.sum()
            at_branch = SamplingNoise(counts, total, main.entropy[branch], counts.max() / total)
            comparable[known] -= at_branch.size_effect(sizes[known])
    return Arm(
        branch_step=branch,
        intervention=intervention,
        entropy=entropy,
        comparable=comparable,
        error=stack(
            trial.uncertainty.entropy_error if trial.uncertainty else scatter for trial in trials
        ),
        dominance=stack(trial.dominance for trial in trials),
        top_changed=changed,
        scores=gather_scores(main.score, branch, trials),
    )


@dataclass(frozen=True)
class Misplaced:
    """Trials whose first step has `trial_entropy`, where the run had `run_entropy`; in nats."""

    branch_step: int
    run_entropy: float
    trial_entropy: float
    controls: bool


def find_misplaced(run: Run, arms: Iterable[Arm], noise: Floats) -> Misplaced | None:
    """The first branch step whose trials do not start where the run stood.

    Controls change nothing, so they decide. A fix may act at once, so without controls only trials
    that all start far *under* the run are known to be another's. `noise` is the run's, by step.

    >>> def misplaced(name, entropy):
    ...     trials = [Trial(3, name, Trajectory.from_metrics([entropy]))]
    ...     found = measure(Run(Trajectory.from_metrics([6, 2, 2, 2]), trials))
    ...     return find_misplaced(found.run, found.arms, found.entropy_noise) is not None
    >>> misplaced("control", 2.1), misplaced("control", 5), misplaced("fix", 5), misplaced("fix", 1)
    (False, True, False, True)
    """
    sequential = {trial.branch_step for trial in run.trials if trial.sequential}
    for step, group in groupby(arms, lambda arm: arm.branch_step):
        branch = list(group)
        controls = [arm for arm in branch if arm.intervention == CONTROL]
        if not controls and step in sequential:
            continue  # The runner has yet to start its controls.
        arm = max(controls or branch, key=lambda arm: arm.start)
        side = side_of_run(arm, run.trajectory, noise)
        if side < 0 or (side > 0 and controls):
            return Misplaced(step, float(run.trajectory.entropy[step]), arm.start, bool(controls))
    return None


def side_of_run(arm: Arm, run: Trajectory, noise: Floats) -> int:
    """1 if the arm's trials start far above where the run stood, -1 if far under it, else 0.

    >>> trials = [Trial(3, "fix", Trajectory.from_metrics([5]))]
    >>> found = measure(Run(Trajectory.from_metrics([6, 2, 2, 2]), trials))
    >>> side_of_run(found.arms[0], found.trajectory, found.entropy_noise)
    1
    """
    step, start = arm.branch_step, arm.start
    at = int(np.searchsorted(run.measured, step))
    around = run.entropy[run.measured[max(at - 1, 0) : at + 2]]
    # Trials that are on the move had moved before their first step too.
    moves = np.abs(np.diff(arm.comparable[:, :2], axis=1))
    pace = median(np.nan_to_num(moves)) if moves.size else 0.0
    sd = max(float(noise[step]), float(arm.comparable[:, 0].std()), pace)
    size = max(abs(start), abs(float(run.entropy[step])))
    allowed = max(SEARCH_ERRORS * sd, MAX_START_GAP * size, MIN_EFFECT)
    return int(start > around.max() + allowed) - int(start < around.min() - allowed)
