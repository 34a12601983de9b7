"""A score's best sustained level, and the fall from it that makes a break.

Functions take a score's logged values alone, turned so that higher is better. Runs that are named
beside a rule are public ones that are judged wrongly, or late, without it.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from collapsescope.core.series import (
    MIN_SUSTAINED,
    SHORT_RUN,
    SUSTAINED_SHARE,
    Floats,
    confirming_steps,
    mean,
    median,
    noise_sd,
    running_sums,
    tail_under,
)

from .reference import explosive_rise

Cause = Literal["score lost", "entropy exploded", "not a number"]

# A reward is often 0 or 1, which a median would call noiseless. So its noise leaves out only this
# share of the changes, which may be real jumps.
SCORE_TRIM = 0.05
# A smaller loss is a break while entropy explodes (sunlog-rho5.00_seed42), but not where it has
# only doubled (flappy-PPO_MLP_cur_learning).
LOSS_WHILE_EXPLODING, EXPLODING_RATIO = 0.2, 2.5
# A fall of this share needs only the steps that confirm any alarm (ppoexplore-ppo-pendulum).
DEEP_LOSS = 0.85
# A fall is dated from where this share of it is done. From halfway, acrobot-2_2 is found later.
DATED_AT = 0.4
# No fall has to last more values than this, or a long run would go on broken for thousands.
MAX_STAY = 200


@dataclass(frozen=True)
class ScoreRule:
    """benchmarks/left_out.py chooses all but `least_rise`, with each project left out in turn.

    loss: the share of the score's scale that must be gone; "about half".
    errors: the standard errors by which it must have fallen, and by which a spike stands out.
    stay: how long such a fall must have lasted, as a share of the run before it. A running mean
        of rewards swings that far for a while (bevo-870267).
    least_rise: the share of its scale that a rising score adds in a third of the run. A long run
        makes any slope significant (gpg-qwen2-7b_math_megatron).
    gain_errors: the standard errors by which a score must have moved from its start.
    """

    loss: float = 0.45
    errors: float = 4.5
    stay: float = 0.1
    least_rise: float = 0.02
    gain_errors: float = 2.0


RULE = ScoreRule()


@dataclass(frozen=True)
class Stretch:
    """The mean of the values from `start` up to, and not including, `end`."""

    start: int
    end: int
    mean: float


@dataclass(frozen=True)
class Fall:
    """From the `best` sustained level, at position `at`, to the `low` one that it ends at."""

    best: Stretch
    low: float
    at: int
    cause: Cause


def best_stretch(values: Floats, min_length: int = MIN_SUSTAINED) -> Stretch:
    """The sustained stretch whose mean is surest to be high: the noisier the score, the longer.

    Each mean is marked down by what the best of that many stretches gains by chance,
    σ √(2 ln(n / w) / w) for stretches of w values. Of equals, the latest loses the least work.

    >>> best_stretch(np.array([0.1, 0.2, 0.6, 0.6, 0.6, 0.3, 0.1]))
    Stretch(start=2, end=5, mean=0.6...)
    """
    n, noise = len(values), noise_sd(values, trim=SCORE_TRIM)
    sums = running_sums(values - values[0])
    widths = [min(min_length, n)]
    while math.ceil(1.4 * widths[-1]) <= n / 2:
        widths.append(math.ceil(1.4 * widths[-1]))

    candidates = []
    for width in widths:
        last_end = min(n, round(width / SUSTAINED_SHARE))
        means = (sums[width : last_end + 1] - sums[: last_end + 1 - width]) / width + values[0]
        # Rounding keeps equal means equal.
        start = len(means) - 1 - int(means[::-1].round(12).argmax())
        level, luck = means.item(start), noise * math.sqrt(2 * math.log(n / width) / width)
        candidates.append((round(level - luck, 12), width, start, level))
    _, width, start, level = max(candidates)
    return Stretch(start, start + width, level)


def score_scale(values: Floats, best: Stretch) -> float:
    """What a score had to lose: its size, or its gain where that is more, as for a negative one.

    >>> score_scale(np.array([-1200.0, -150]), Stretch(1, 2, -150))
    1050.0
    """
    opening = values[: max(min(best.end - best.start, best.start), 1)]
    return max(abs(best.mean), best.mean - mean(opening))


def find_fall(
    values: Floats, entropy: Floats, min_length: int = MIN_SUSTAINED, rule: ScoreRule = RULE
) -> Fall | None:
    """The fall that the score is still in at its last value. `entropy` is at the same steps.

    >>> reward = np.array([0.2, 0.4, 0.5, 0.5, 0.5, 0.0, 0.0, 0.0])
    >>> fall = find_fall(reward, np.ones(8))
    >>> fall.at, fall.best.mean, fall.low, fall.cause
    (5, 0.5, 0.0, 'score lost')
    """
    if len(values) < 2 * min_length:
        return None
    best = best_stretch(values[:-min_length], min_length)
    fall = _fall_from(best, values, rule.loss, min_length, rule)
    if fall is not None:
        return fall
    fall = _fall_from(best, values, LOSS_WHILE_EXPLODING, min_length, rule)
    if fall is None:
        return None
    entropy_before = median(entropy[best.start : fall.at])
    # A burst of entropy that is over is no explosion (shibuki-a-GRPO-No-Clip_e2_tb256).
    entropy_after = min(median(entropy[fall.at :]), median(entropy[-min_length:]))
    exploded = entropy_after - entropy_before > explosive_rise(entropy_before, EXPLODING_RATIO)
    return replace(fall, cause="entropy exploded") if exploded else None


def _fall_from(
    best: Stretch, values: Floats, loss: float, min_length: int, rule: ScoreRule
) -> Fall | None:
    """A loss of this share of the score's scale that is significant, has lasted, and holds."""
    scale = score_scale(values, best)
    limit = best.mean - loss * scale
    change_point = best.end + tail_under(values[best.end :], limit, min_length)
    before, after = values[:change_point], values[change_point:]
    level_after = max(mean(after), median(after))
    if scale <= 0 or level_after > limit:
        return None

    drop = mean(before[best.start :]) - level_after
    onset_level = level_after + (1 - DATED_AT) * drop
    onset = best.end + tail_under(values[best.end :], onset_level, min_length)
    level_now = mean(after[-max(min_length, len(after) // 4) :])
    # The deeper the fall has gone, the less it has to last (xuhit-ppo).
    depth = (best.mean - min(level_after, level_now)) / scale
    shallowness = min((DEEP_LOSS - depth) / (DEEP_LOSS - rule.loss), 1)
    stay = max(min(rule.stay * shallowness * onset, MAX_STAY), confirming_steps(onset))
    halfway = (best.mean + level_after) / 2

    low_values = np.count_nonzero(after < halfway)
    lasted = low_values >= min_length and len(values) - onset >= stay - (MIN_SUSTAINED - min_length)
    still_down = level_now <= max(limit, halfway)
    if lasted and still_down and _is_significant(before, after, level_after, best, rule):
        # `best` was chosen with the noise of the fall too, which is not that of the run before it.
        return Fall(best_stretch(values[:onset], min_length), level_now, onset, "score lost")
    return None


def _is_significant(
    before: Floats, after: Floats, level_after: float, best: Stretch, rule: ScoreRule
) -> bool:
    """A two-sample z-test, with the noise from before the fall."""
    # A few first values say little of their noise, but can all lie above what came after, which
    # by chance they seldom do (shibuki-b-broad_e16_tb256).
    few_before = len(before) < SHORT_RUN <= len(after) / 2
    if few_before and before[best.start : best.end].min() > after.max():
        return True
    # Noise that was measured on few values may be far larger than it seems (hillclimb-ppo).
    noise = noise_sd(before, trim=SCORE_TRIM) * (1 + 3 / (len(before) - 1))
    # The best stretch may be high by luck, and then such values keep turning up afterwards. The
    # whole run before the fall is a fair sample, though a low one for a score that has climbed.
    samples = [before]
    if after.max() < best.mean:
        samples.append(before[best.start : best.end])
    for sample in samples:
        standard_error = noise * math.sqrt(1 / len(sample) + 1 / len(after))
        if mean(sample) - level_after > rule.errors * standard_error:
            return True
    return False
