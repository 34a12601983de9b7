"""Whether a score has been lost for good, and where (docs/method.md, The score and the course).

Everything here takes a score's logged values alone, turned so that higher is better.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from collapsescope.core.series import Bools, Floats, Ints, median

from .trajectory import MOST_NATS, Run, Score, Trajectory

Cause = Literal["score lost", "entropy exploded", "not a number"]


@dataclass(frozen=True)
class ScoreRule:
    """benchmarks/real_runs.py chooses the first five, with each project left out in turn.

    loss: the share of what the score had that must be gone; "about half".
    errors: the standard errors by which it must have fallen.
    stay: how long such a fall must have lasted, as a share of the run before it.
    slope_errors: the standard errors from which a slope counts.
    least_rise: and the share of the score that it must add in a third of the run, since a long
        run makes any slope significant.
    deep_loss: the deeper a fall, the less it must last, down to a few steps at this share.
    exploding_loss: the share that is enough while entropy explodes,
    exploding_ratio: which is to this multiple of what it was. These three are our choices.
    """

    loss: float = 0.45
    errors: float = 4.5
    stay: float = 0.2
    slope_errors: float = 2.0
    least_rise: float = 0.02
    deep_loss: float = 0.85
    exploding_loss: float = 0.2
    exploding_ratio: float = 2.5


RULE = ScoreRule()

# No single value decides: a level takes this many, or two where the score is logged seldom.
LEAST_STEPS = 3
# A level must also last this share of the run up to it.
SUSTAINED_SHARE = 0.1
# The deepest fall must last this share of the run before it, up to so many values; and no fall
# more than the last so many.
LEAST_STAY, DEEP_STAY, LONGEST_STAY = 0.01, 10, 200
# Our choices too. A fall is dated from where this share of it is done.
DATED_AT = 0.4
# Noise that was measured on n values is taken to be 1 + FEW_VALUES / n times as large.
FEW_VALUES = 3
# With so few values before a fall and so many after, their order is evidence enough: three lie
# above the next fifteen once in 816 times.
FEW_BEFORE, MANY_AFTER = 8, 15
# The best level was luck if over this share of the later values still reach it.
LUCKY_SHARE = 0.02
# A spike is this many standard deviations from its neighbours.
SPIKE_ERRORS = 5
# Second differences that give under this share of the first ones' noise show a steady climb.
CLIMB_SHARE = 0.6


@dataclass(frozen=True)
class Level:
    """The mean of the values from `start` up to, and not including, `end`."""

    start: int
    end: int
    mean: float

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2


@dataclass(frozen=True)
class Fall:
    """From the `best` sustained level to the `low` one that it has kept since `at`."""

    best: Level
    low: float
    at: int
    cause: Cause


def score_noise(values: Floats) -> float:
    """σ = RMS(first differences) / √2 (von Neumann 1941), without the largest twentieth, or two.

    Those may be real jumps. A median would call a reward that is mostly 0 or 1 noiseless. Second
    differences, over √6, take their place where a steady climb would count as noise.

    >>> round(score_noise(np.random.default_rng(0).normal(0, 2, 20_000)), 1)
    2.0
    """

    def spread(differences: Floats, variance: int) -> float:
        squares = np.sort(differences**2)
        if len(squares) < 12:
            return math.sqrt(squares.mean() / variance)
        # The lower 95% of a squared normal has a mean of 0.759.
        return math.sqrt(squares[: -max(len(squares) // 20, 2)].mean() / 0.759 / variance)

    if len(values) < 2:
        return 0.0
    first = spread(np.diff(values), 2)
    second = spread(np.diff(values, 2), 6) if len(values) > 3 else first
    return second if second < CLIMB_SHARE * first else first


def without_spikes(values: Floats, least: int = LEAST_STEPS) -> Floats:
    """Values far from their neighbours' median become that median (Hampel 1974), bar the first.

    >>> without_spikes(np.array([1.0] * 20 + [99] + [1] * 20)).max()
    np.float64(1.0)
    """
    if len(values) < 2 * least:
        return values
    around = np.pad(values, least - 1, "reflect")
    middle = np.median(np.lib.stride_tricks.sliding_window_view(around, 2 * least - 1), axis=1)
    middle[0] = min(middle[0], values[0])
    return np.where(np.abs(values - middle) > SPIKE_ERRORS * score_noise(values), middle, values)


def best_level(values: Floats, least: int = LEAST_STEPS) -> Level:
    """The stretch whose mean is surest to be high: the noisier the score, the longer it is.

    Each mean is marked down by what the best of that many stretches gains by chance,
    σ √(2 ln(n / w) / w) for stretches of w values.

    >>> best_level(np.array([0.1, 0.2, 0.6, 0.6, 0.6, 0.3, 0.1]))
    Level(start=2, end=5, mean=0.6...)
    """
    n, noise = len(values), score_noise(values)
    sums = np.append(0, np.cumsum(values - values[0]))
    found: list[tuple[float, Level]] = []
    width = min(least, n)
    while width <= n and (not found or width <= n / 2):
        ends = np.arange(width, min(n, round(width / SUSTAINED_SHARE)) + 1)
        means = (sums[ends] - sums[ends - width]) / width + values[0]
        # Of equal stretches, the latest loses the least work.
        at = len(means) - 1 - int(means[::-1].round(12).argmax())
        chance = noise * math.sqrt(2 * math.log(n / width) / width)
        found.append((means[at] - chance, Level(int(ends[at]) - width, int(ends[at]), means[at])))
        width = math.ceil(1.4 * width)
    level = max(reversed(found), key=lambda each: round(each[0], 12))[1]
    return Level(level.start, level.end, float(level.mean))


def had(values: Floats, best: Level) -> float:
    """What a score had to lose: its size, or its gain where that is more, as for a negative one.

    >>> had(np.array([-1200.0, -150]), Level(1, 2, -150))
    1050.0
    """
    width = best.end - best.start
    return max(abs(best.mean), best.mean - float(values[: max(min(width, best.start), 1)].mean()))


def find_fall(
    values: Floats, entropy: Floats, least: int = LEAST_STEPS, rule: ScoreRule = RULE
) -> Fall | None:
    """The fall that the score is still in at its last value. `entropy` is at the same steps.

    >>> reward = np.array([0.2, 0.4, 0.5, 0.5, 0.5, 0.0, 0.0, 0.0])
    >>> fall = find_fall(reward, np.ones(8))
    >>> fall.at, fall.best.mean, fall.low, fall.cause
    (5, 0.5, 0.0, 'score lost')
    """
    if len(values) < 2 * least:
        return None
    causes: dict[Cause, float] = {"score lost": rule.loss, "entropy exploded": rule.exploding_loss}
    rough = best_level(values[:-least], least)
    for cause, share in causes.items():
        # The noise and the best level are those of the run before the fall, so find that first.
        start = _fall_start(values, rough.mean - share * had(values, rough), rough.end, least)
        best = best_level(values[:start], least)
        size = had(values, best)
        line = best.mean - share * size
        start = _fall_start(values, line, best.end, least)
        tail = values[start:]
        low = max(tail.mean(), median(tail))
        lost = best.mean - low
        if not lost >= share * size > 0 or np.count_nonzero(tail < best.mean - lost / 2) < least:
            continue
        at = _fall_start(
            values,
            low + (1 - DATED_AT) * (values[best.start : start].mean() - low),
            best.end,
            least,
        )
        recent = tail[-max(least, len(tail) // 4) :]
        # Noise that was measured on a few values may be far larger than it seems.
        noise = score_noise(values[:start]) * (1 + FEW_VALUES / (start - 1))
        # A noisy score's best stretch says little, so the whole run before the fall may speak.
        levels = [(float(values[:start].mean()), start)]
        # And a skewed score has high stretches by luck, whose values keep turning up afterwards.
        if np.mean(tail >= best.mean) <= LUCKY_SHARE:
            levels.append((best.mean, best.end - best.start))
        sure = any(
            mean - low > rule.errors * noise * math.sqrt(1 / n + 1 / len(tail))
            for mean, n in levels
        )
        # A few first values say little of their noise, but can lie above all that came after.
        early = start < FEW_BEFORE and len(tail) >= MANY_AFTER
        sure = sure or (early and values[best.start : best.end].min() > tail.max())
        shallow = min((rule.deep_loss - lost / size) / (rule.deep_loss - rule.loss), 1)
        lasts = len(values) - at >= max(
            min(rule.stay * shallow * at, LONGEST_STAY), min(LEAST_STAY * at, DEEP_STAY)
        )
        # The end may be a little better than the fall as a whole, and still be no recovery.
        stays = recent.mean() <= line + share * size / 4 + score_noise(tail) / len(recent) ** 0.5
        if not (sure and lasts and stays):
            continue
        if cause == "score lost" or _exploded(entropy[best.start : start], entropy[start:], rule):
            return Fall(best, float(recent.mean()), at, cause)
    return None


def _fall_start(values: Floats, line: float, earliest: int, least: int) -> int:
    """Where the run's end begins that lies furthest under `line`, in sum (Page's CUSUM, 1954)."""
    under = np.cumsum((line - values[earliest:])[::-1])[least - 1 :]
    return len(values) - least - int(under.argmax())


def _exploded(before: Floats, after: Floats, rule: ScoreRule) -> bool:
    was, now = median(before), median(after)
    quadrupled = now - was > math.log(4) and was < MOST_NATS
    return quadrupled or (was > 0 and now > rule.exploding_ratio * was)


# These are our choices. A slope is fitted to at least this many values.
LEAST_SLOPE_VALUES = 5

# A score is logged seldom if it has fewer values than this, or one to this many entropies.
SELDOM_VALUES, SELDOM_SPACING = 10, 4

# A held-out score overrules the training score from this many values on.
LEAST_HELD_OUT = 5

# A run's past is searched for breaks at this many of its steps.
HISTORY_LOOKS = 40


@dataclass(frozen=True)
class Break:
    """`step` is the first of the fall."""

    step: int
    cause: Cause


@dataclass(frozen=True, eq=False)
class ScoreTrend:
    """Levels are in the score's own units and sign, and steps are positions in the trajectory.

    score: the one that decides.
    first, best, now: its level at the start, at its sustained best, and at the end.
    best_step: the middle of that best stretch, which lies before any break.
    direction: 1 while it improves beyond its noise, -1 while it worsens, else 0.
    broke: the break that it is still in.
    other: the trend of the second score, where the log has both a training and a held-out one.
    overfits: whether the training score improves while the held-out one worsens.
    """

    score: Score
    first: float
    best: float
    now: float
    best_step: int
    direction: int
    broke: Break | None
    other: "ScoreTrend | None" = None
    overfits: bool = False
    _series: tuple[Ints, Floats, Floats, int] | None = field(default=None, repr=False)

    @property
    def gained(self) -> bool:
        """Whether it is better than it began, by a tenth of its size."""
        gain = self.first - self.now if self.score.lower_is_better else self.now - self.first
        return gain > 0.1 * abs(self.now)

    def logged_since(self, step: int) -> int:
        return int(np.count_nonzero(~np.isnan(self.score.values[step:])))

    @cached_property
    def healed(self) -> tuple[tuple[int, int], ...]:
        """Each earlier break: its first step, and about where the score was back."""
        assert self._series is not None
        steps, values, entropy, least = self._series
        found: list[tuple[int, int]] = []
        fall = None
        for end in np.unique(np.linspace(1, len(values), HISTORY_LOOKS).astype(int)).tolist():
            if fall is None:
                fall = find_fall(values[:end], entropy[:end], least)
                # For a while after a recovery, the same fall is still found.
                if fall and found and steps[fall.at] < found[-1][1]:
                    fall = None
            elif values[end - least : end].mean() > (fall.best.mean + fall.low) / 2:
                found.append((int(steps[fall.at]), int(steps[end - 1])))
                fall = None
        return tuple(each for each in found if self.broke is None or each[1] <= self.broke.step)


def follow_score(run: Run, rule: ScoreRule = RULE, until: int | None = None) -> ScoreTrend | None:
    """None without two values of a score before the step `until`.

    The training score is logged more often, so it dates things better. Where a held-out score
    tells another story, that one decides.

    >>> log = Trajectory.from_metrics(np.ones(8)).scored([2, 4, 5, 5, 5, 0, 0, 0])
    >>> trend = follow_score(Run(log))
    >>> trend.broke, trend.best_step, trend.best, trend.now
    (Break(step=5, cause='score lost'), 3, 5.0, 0.0)
    """
    trajectory = run.trajectory
    training, held_out = (
        _trend(each, trajectory, rule, until) for each in (trajectory.score, run.held_out)
    )
    if training is None or held_out is None:
        return training or held_out
    logged = np.flatnonzero(~np.isnan(held_out.score.values))
    if training.broke:
        # The held-out score must have been measured since, and have kept its level.
        since = held_out.score.merit[logged[logged > training.broke.step]]
        best = -held_out.best if held_out.score.lower_is_better else held_out.best
        kept = len(since) > 1 and since[-2:].min() >= best - rule.exploding_loss * abs(best)
        overrules = kept and not held_out.broke
    else:
        differs = held_out.direction != training.direction and len(logged) >= LEAST_HELD_OUT
        overrules = differs or held_out.broke is not None
    overfits = training.direction > 0 and (held_out.direction < 0 or held_out.broke is not None)
    deciding, other = (held_out, training) if overrules else (training, held_out)
    return replace(deciding, other=other, overfits=overfits)


def turned_to_nan(values: Floats, not_a_number: Bools | None, *, dense: bool = False) -> int | None:
    """The step from which a log has held only NaN, for twice as long as it ever did before.

    Many logs write NaN for what was not measured at a step, so their usual gaps are no break.
    With `dense`, only a series that never had such gaps can turn: an evaluation may just stop.

    >>> log = np.array([2, 2, 2, np.nan, np.nan, np.nan])
    >>> turned_to_nan(log, np.isnan(log))
    3
    """
    known = np.flatnonzero(~np.isnan(values))
    if not_a_number is None or not len(known):
        return None
    counted = np.cumsum(not_a_number)
    usual = np.diff(counted[known]).max(initial=0)
    if counted[-1] - counted[known[-1]] < 2 * usual + 2 or (dense and (usual or len(known) < 2)):
        return None
    return int(known[-1] + not_a_number[known[-1] :].argmax())


def _trend(
    score: Score | None, trajectory: Trajectory, rule: ScoreRule, until: int | None
) -> ScoreTrend | None:
    if score is None or len(steps := np.flatnonzero(~np.isnan(score.values[:until]))) < 2:
        return None
    measured = trajectory.measured
    seldom = len(steps) < SELDOM_VALUES or SELDOM_SPACING * len(steps) <= len(measured)
    least = LEAST_STEPS - seldom
    values = without_spikes(score.merit[steps], least)
    entropy = np.interp(steps, measured, trajectory.entropy[measured])
    fall = find_fall(values, entropy, least, rule)
    best = fall.best if fall else best_level(values, least)
    recent = max(least, round(SUSTAINED_SHARE * len(values)))
    sign = -1 if score.lower_is_better else 1
    # In a stretch of two, the better one; else the middle, which a lucky value cannot move.
    pair = best.end - best.start == 2
    middle = best.start + int(values[best.start : best.end].argmax()) if pair else best.middle
    return ScoreTrend(
        score=score,
        first=sign * float(values[: max(recent // 2, 1)].mean()),
        best=sign * best.mean,
        now=sign * (fall.low if fall else float(values[-recent:].mean())),
        best_step=int(steps[middle]),
        direction=_direction(values, had(values, best), rule),
        broke=Break(int(steps[fall.at]), fall.cause) if fall else None,
        _series=(steps, values, entropy, least),
    )


def _direction(values: Floats, size: float, rule: ScoreRule) -> int:
    """By the last third's slope; by the last half's where the third is too noisy to deny it."""
    third, half = (
        _slope(values[-max(len(values) // part, LEAST_SLOPE_VALUES) :]) for part in (3, 2)
    )
    least = rule.least_rise * size / max(len(values) // 3, 1)
    for sign in (1, -1):
        plain = [
            sign * slope > max(rule.slope_errors * error, least) for slope, error in (third, half)
        ]
        undenied = sign * third[0] + rule.slope_errors * third[1] > sign * half[0]
        if plain[0] or (plain[1] and undenied):
            return sign
    return 0


def _slope(values: Floats) -> tuple[float, float]:
    """Least squares, per value, with its standard error."""
    x = np.arange(len(values)) - (len(values) - 1) / 2
    slope = float(x @ values / (x @ x))
    return slope, score_noise(values - slope * x) / math.sqrt(x @ x)
