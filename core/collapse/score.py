"""What a run's score has done: its best level, whether it still rises, and whether it broke.

docs/method.md, The score and the course, has the rules. Below `follow_score`, functions take a
score's logged values alone, turned so that higher is better. Runs that are named beside a rule
are public ones that are judged wrongly, or late, without it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from collapsescope.core.series import (
    MIN_FITTED,
    MIN_SUSTAINED,
    NOISE_ERRORS,
    SHORT_RUN,
    SUSTAINED_SHARE,
    Bools,
    Floats,
    Ints,
    fit_line,
    mean,
    median,
    noise_sd,
    not_nan,
    tail_under,
    without_spikes,
)

from .falls import (
    LOSS_WHILE_EXPLODING,
    RULE,
    SCORE_TRIM,
    Cause,
    ScoreRule,
    best_stretch,
    find_fall,
    score_scale,
)
from .trajectory import Run, Score, Trajectory

# With fewer values two make a level, or a break in the first steps is found late (sunlog-rho1.00).
FEW_VALUES = 10
# A score that is this share of its scale under its best has slipped; and it is at the top of its
# range within the same share. Our choice.
SLIP = 0.1
# A held-out score that stays under this never left its floor.
FLOOR = 0.01
# A run's past is searched for breaks at this many of its steps.
HISTORY_LOOKS = 40


@dataclass(frozen=True)
class Break:
    """`step` is the first of the fall."""

    step: int
    cause: Cause


@dataclass(frozen=True, eq=False)
class _Logged:
    """A score where it was logged, and the entropy there. A level takes `min_length` values."""

    steps: Ints
    values: Floats
    entropy: Floats
    min_length: int


@dataclass(frozen=True, eq=False)
class ScoreTrend:
    """Levels are in the score's own units and sign, and steps are positions in the trajectory.

    score: the one that decides.
    first, best, now: its level at the start, at its sustained best, and at the end.
    best_step: the middle of that best stretch, which lies before any break.
    direction: 1 while it improves beyond its noise, -1 while it worsens, else 0.
    broke: the break that it is still in.
    learned: whether any of the run's scores is better than at its start, beyond its noise.
    flat: whether it has neither improved nor worsened, so that no step is the best.
    slipping: whether it worsens, and is well under its best.
    at_top: whether it ends at the top of its range, where nothing is left to gain.
    other: the training score's trend where a held-out one decides, and else the first held-out one.
    """

    score: Score
    first: float
    best: float
    now: float
    best_step: int
    direction: int
    broke: Break | None
    learned: bool
    flat: bool
    slipping: bool
    at_top: bool
    _logged: _Logged = field(repr=False)
    other: "ScoreTrend | None" = None

    @property
    def gained(self) -> bool:
        """Whether it is better than it began, by a tenth of its size."""
        return self.score.sign * (self.now - self.first) > 0.1 * abs(self.now)

    def logged_since(self, step: int) -> int:
        return int(np.count_nonzero(~np.isnan(self.score.values[step:])))

    @cached_property
    def healed(self) -> tuple[tuple[int, int], ...]:
        """Each earlier break: its first step, and about where the score was halfway back."""
        logged = self._logged
        steps, values, min_length = logged.steps, logged.values, logged.min_length
        found: list[tuple[int, int]] = []
        fall = None
        for end in np.unique(np.linspace(1, len(values), HISTORY_LOOKS).astype(int)).tolist():
            if fall is None:
                fall = find_fall(values[:end], logged.entropy[:end], min_length)
                # For a while after a recovery, the same fall is still found.
                if fall and found and steps[fall.at] < found[-1][1]:
                    fall = None
            elif mean(values[end - min_length : end]) > (fall.best.mean + fall.low) / 2:
                found.append((int(steps[fall.at]), int(steps[end - 1])))
                fall = None
        return tuple(span for span in found if self.broke is None or span[1] <= self.broke.step)


def turned_to_nan(values: Floats, not_a_number: Bools | None) -> int | None:
    """The step from which a series has held only NaN: for two rows, and twice its longest gap.

    Some trainers write NaN for what they did not measure at a step, so its usual gaps are no
    break. Empty cells, which `not_a_number` does not mark, count for nothing.

    >>> log = np.array([2, 2, 2, np.nan, np.nan, np.nan])
    >>> turned_to_nan(log, np.isnan(log))
    3
    """
    known = not_nan(values)
    if not_a_number is None or not len(known):
        return None
    nans_so_far = np.cumsum(not_a_number)
    longest_gap = np.diff(nans_so_far[known]).max(initial=0)
    nans_at_end = nans_so_far[-1] - nans_so_far[known[-1]]
    if nans_at_end < 2 * (longest_gap + 1):
        return None
    return int(known[-1] + not_a_number[known[-1] :].argmax())


def find_break(run: Run, rule: ScoreRule = RULE) -> tuple[ScoreTrend | None, Break | None]:
    """The score counts until the log turns to NaN. If it was lost before that, that comes first.

    >>> entropy = np.array([2, 2, np.nan, np.nan])
    >>> find_break(Run(Trajectory(entropy, not_a_number=np.isnan(entropy))))
    (None, Break(step=2, cause='not a number'))
    """
    log = run.trajectory
    nan_at = turned_to_nan(log.entropy, log.not_a_number)
    if nan_at is None and log.score is not None and not _is_padded(log.score):
        nan_at = turned_to_nan(log.score.values, log.score.not_a_number)
    trend = follow_score(run, rule, nan_at)
    if trend is not None and trend.broke is not None:
        return trend, trend.broke
    return trend, None if nan_at is None else Break(nan_at, "not a number")


def _is_padded(score: Score) -> bool:
    """Whether most of its rows so far are NaN: it is an evaluation, and one may simply stop."""
    known = not_nan(score.values)
    if score.not_a_number is None or len(known) < 2:
        return True
    return bool(score.not_a_number[known[0] : known[-1]].sum() >= len(known) - 1)


def follow_score(run: Run, rule: ScoreRule = RULE, until: int | None = None) -> ScoreTrend | None:
    """None without two values of a score before the step `until`.

    The training score is logged more often, so it dates things better. Where a held-out score
    tells another story, that one decides.

    >>> log = Trajectory.from_metrics(np.ones(8)).scored([2, 4, 5, 5, 5, 0, 0, 0])
    >>> trend = follow_score(Run(log))
    >>> trend.broke, trend.best_step, trend.best, trend.now
    (Break(step=5, cause='score lost'), 3, 5.0, 0.0)
    """
    training = _trend(run.trajectory.score, run.trajectory, rule, until)
    trends = (_trend(score, run.trajectory, rule, until) for score in run.held_out_scores)
    held_out = [trend for trend in trends if trend and not _is_at_floor(trend)]
    if training is None or not held_out:
        return training or next(iter(held_out), None)
    learned = any(trend.learned for trend in (training, *held_out))
    overruling = _overruling(held_out, training)
    if overruling is not None:
        return replace(overruling, other=training, learned=learned)
    return replace(training, other=held_out[0], learned=learned)


def _is_at_floor(held_out: ScoreTrend) -> bool:
    values = held_out._logged.values
    return not held_out.score.lower_is_better and bool(np.abs(values).max() <= FLOOR)


def _overruling(held_out: list[ScoreTrend], training: ScoreTrend) -> ScoreTrend | None:
    """Bad news from any held-out score counts. Good news has to come from all."""
    if training.broke:
        kept = all(_kept_since(trend, training.broke.step) for trend in held_out)
        return held_out[0] if kept else None
    telling = [trend for trend in held_out if trend.logged_since(0) >= MIN_FITTED]
    candidates = [
        *(trend for trend in held_out if trend.broke),
        *(trend for trend in telling if _was_poor_at(trend, training.best_step)),
        *(trend for trend in telling[:1] if trend.direction != training.direction),
    ]
    return next(iter(candidates), None)


def _kept_since(held_out: ScoreTrend, step: int) -> bool:
    """Whether it has been measured twice since, and is still at its level."""
    since = held_out._logged.values[held_out._logged.steps > step]
    best = held_out.score.sign * held_out.best
    kept = len(since) >= 2 and since[-2:].min() >= best - LOSS_WHILE_EXPLODING * abs(best)
    return bool(kept and not held_out.broke)


def _was_poor_at(held_out: ScoreTrend, step: int) -> bool:
    """Whether it had fallen well under an earlier best by this step (rasbt-7_6_format_reward)."""
    logged = held_out._logged
    best = held_out.score.sign * held_out.best
    shortfall = best - float(np.interp(step, logged.steps, logged.values))
    least = max(LOSS_WHILE_EXPLODING * abs(best), NOISE_ERRORS * noise_sd(logged.values))
    return held_out.best_step < step and shortfall > least


def _trend(
    score: Score | None, trajectory: Trajectory, rule: ScoreRule, until: int | None
) -> ScoreTrend | None:
    if score is None:
        return None
    steps, measured = not_nan(score.values[:until]), trajectory.measured
    if len(steps) < 2:
        return None
    # An evaluation stands for many steps, so two of them make a level.
    seldom = len(steps) < FEW_VALUES or MIN_SUSTAINED * len(steps) < len(measured)
    min_length = MIN_SUSTAINED - 1 if seldom else MIN_SUSTAINED
    values = despike_score(score.merit[steps], min_length, rule)
    entropy = np.interp(steps, measured, trajectory.entropy[measured])

    fall = find_fall(values, entropy, min_length, rule)
    best = fall.best if fall else best_stretch(values, min_length)
    # The middle, which a lucky value cannot move; or the better of two.
    best_at = (best.start + best.end) // 2
    if best.end - best.start == 2:
        best_at = best.start + int(values[best.start : best.end].argmax())
    recent = max(min_length, round(SUSTAINED_SHARE * len(values)))
    scale = score_scale(values, best)
    direction, now = _direction(values, rule.least_rise * scale), mean(values[-recent:])
    dropped_to = _recent_drop(values, scale, min_length, rule)
    if dropped_to is not None:
        direction, now = -1, dropped_to
    moves = _moves_from_start(values, rule.least_rise * scale, rule)
    return ScoreTrend(
        score=score,
        first=score.sign * mean(values[: max(recent // 2, 1)]),
        best=score.sign * best.mean,
        now=score.sign * (fall.low if fall else now),
        best_step=int(steps[best_at]),
        direction=direction,
        broke=Break(int(steps[fall.at]), fall.cause) if fall else None,
        learned=1 in moves or direction > 0,
        flat=not (moves or direction or fall) and (len(values) >= SHORT_RUN or not np.ptp(values)),
        slipping=direction < 0 and now < best.mean - SLIP * scale,
        at_top=not score.lower_is_better and _is_at_top(values, now),
        _logged=_Logged(steps, values, entropy, min_length),
    )


def _recent_drop(values: Floats, scale: float, min_length: int, rule: ScoreRule) -> float | None:
    """The level after a sharp drop near the end, which a slope or a mean would hide."""
    recent = values[-(len(values) // 3) :]
    if len(recent) < SHORT_RUN:
        return None
    level = median(recent)
    after = recent[tail_under(recent, level - SLIP * scale, min_length) :]
    error = noise_sd(recent, trim=SCORE_TRIM) / math.sqrt(len(after))
    dropped = level - mean(after) > max(LOSS_WHILE_EXPLODING * scale, rule.errors * error)
    return mean(after) if dropped else None


def _moves_from_start(values: Floats, least: float, rule: ScoreRule) -> set[int]:
    """1 if the rest is better than the first twentieth, quarter or half, and -1 if it is worse.

    A fast gain shows against the first, and a slow one against the last (wallace-grpo).

    >>> _moves_from_start(np.arange(40.0), 0, RULE), _moves_from_start(np.ones(40), 0, RULE)
    ({1}, set())
    """
    noise, moves = noise_sd(values, trim=SCORE_TRIM), set()
    for parts in (20, 4, 2):
        cut = min(max(len(values) // parts, MIN_SUSTAINED), len(values) // 2)
        gain = mean(values[cut:]) - mean(values[:cut])
        error = noise * math.sqrt(1 / cut + 1 / (len(values) - cut))
        if abs(gain) > max(rule.gain_errors * error, least, 1e-12):
            moves.add(1 if gain > 0 else -1)
    return moves


def _is_at_top(values: Floats, now: float) -> bool:
    """A range ends at 1, at 100, or at a whole number that the score keeps reaching.

    >>> _is_at_top(np.array([0.9, 0.97]), 0.95), _is_at_top(np.array([480.0, 500, 500]), 495)
    (True, True)
    """
    highest = float(values.max())
    tops = [1.0, 100.0]
    if highest >= 1 and highest % 1 == 0 and np.count_nonzero(values == highest) > 1:
        tops.append(highest)
    return any(highest <= top and now >= (1 - SLIP) * top for top in tops)


def despike_score(
    values: Floats, min_length: int = MIN_SUSTAINED, rule: ScoreRule = RULE
) -> Floats:
    """Without spikes. A low first value stays: it is where the run began, and part of its gain.

    >>> despike_score(np.array([0.0] + [5] * 20 + [99] + [5] * 20))[[0, 21]]
    array([0., 5.])
    """
    limit = rule.errors * noise_sd(values, trim=SCORE_TRIM)
    despiked = without_spikes(values, limit, 2 * min_length - 1).copy()
    despiked[0] = min(despiked[0], values[0])
    return despiked


def _direction(values: Floats, least_rise: float) -> int:
    """By the last third's slope; by the last half's where the third is too noisy to deny it."""
    third, third_margin = _slope(values[-max(len(values) // 3, MIN_FITTED) :])
    half, half_margin = _slope(values[-max(len(values) // 2, MIN_FITTED) :])
    least_slope = least_rise / max(len(values) // 3, 1)
    for sign in (1, -1):
        third_shows = sign * third > max(third_margin, least_slope)
        half_shows = sign * half > max(half_margin, least_slope)
        third_allows = sign * third + third_margin > sign * half
        if third_shows or (half_shows and third_allows):
            return sign
    return 0


def _slope(values: Floats) -> tuple[float, float]:
    """Per value, and how far noise could move it."""
    line = fit_line(np.arange(len(values)), values)
    return line.slope, NOISE_ERRORS * line.slope_error(noise_sd(values, trim=SCORE_TRIM))
