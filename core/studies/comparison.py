"""Which of several settings ends best, and whether noise could explain it (docs/method.md)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, variance
from typing import Literal

import numpy as np

from collapsescope.core.series import Floats, fit_line, robust_sd

Measure = Literal["score", "entropy"]
# Why a gap, however wide, would say nothing of which setting is better.
Undecidable = Literal["one setting", "different scores"]
Reason = (
    Literal["ahead", "sound", "more diverse", "noise", "trade-off", "leader failed", "all failed"]
    | Undecidable
)

# The constants are our choices; benchmarks/comparing.py measures what they lead to.
CONFIDENCE = 0.95
# A level is the mean over this last share of the steps that the runs have in common.
LAST_SHARE = 0.2
# A run with under this share of the usual length would leave too little of the others. In a sweep
# of so many settings, one straggler must not hide how all the rest ended.
MIN_LENGTH, SWEEP_MIN_LENGTH, SWEEP_SETTINGS = 0.5, 0.8, 5
# Noise is measured on the last half of a series, and on at least this many values.
NOISE_VALUES = 8
# One run cannot show how far seeds differ. Their SD is taken to be this share of the range that its
# score has covered, and for entropy within these shares, by how much it wanders.
SCORE_SEED_SHARE, ENTROPY_SEED_SHARES = 0.1, (0.1, 0.35)
# From this many sound runs on, the spread between them is a bound on that between seeds.
MIN_BOUNDING_RUNS = 8
# A series that has hardly moved counts as having covered this share of its level.
LEAST_MOVE = 0.25
# Range and wandering are measured between the means of this many stretches.
STRETCHES = 10
# Diversity breaks a tie only for a setting whose score is behind by under this share of the margin.
TIE_SHARE = 0.25
# It is a second chance to be wrong, so its own chance is divided by this.
TIE_PAIRS = 5


@dataclass(frozen=True)
class EndLevel:
    """Where a series ends, in its own unit; higher is better.

    error: the standard error that its own noise gives it.
    seed_spread: the SD between seeds that is assumed where there are none.
    """

    value: float
    error: float
    seed_spread: float


@dataclass(frozen=True)
class Ending:
    """One run. It `failed` if it broke or its entropy exploded; `late`, after another had ended."""

    entropy: EndLevel | None
    score: EndLevel | None = None
    failed: bool = False
    late: bool = False
    contracted: bool = False


@dataclass(frozen=True)
class Gap:
    """How far one setting is ahead of another, and how far noise alone could put it."""

    measure: Measure
    difference: float
    margin: float

    @property
    def clear(self) -> bool:
        return self.difference > self.margin


@dataclass(frozen=True)
class Ranking:
    """Settings are positions in what was ranked.

    order: the leader first, and those that failed last.
    rival: the one that the leader's lead is least sure against, and `gap` that lead.
    tied: those that the leader is not clearly better than.
    probably_behind: those that it clearly beats alone, but not after allowing for all the pairs.
    """

    order: tuple[int, ...]
    reason: Reason
    rival: int
    gap: Gap
    tied: tuple[int, ...] = ()
    probably_behind: tuple[int, ...] = ()

    @property
    def best(self) -> int | None:
        return self.order[0] if self.reason in ("ahead", "sound", "more diverse") else None


def common_end(start: float, ends: Sequence[Sequence[float]]) -> float:
    """Where the shortest run ends, of those near the usual length. `ends` are by setting.

    >>> common_end(0, [[300], [280], [12]]), common_end(0, [[300], [12]])
    (280, 12)
    """
    longest = sorted(max(setting) for setting in ends)
    share = SWEEP_MIN_LENGTH if len(ends) >= SWEEP_SETTINGS else MIN_LENGTH
    least = start + share * (longest[(len(longest) - 1) // 2] - start)
    return min(end for setting in ends for end in setting if end >= least)


def level(x: Floats, values: Floats, start: float, end: float, measure: Measure) -> EndLevel:
    """The mean of the line through the values from `start` to `end`, however often it was logged.

    Its error is s √((1 + ρ) / (n (1 - ρ))), that of a mean of n values of AR(1) noise, with s and
    the lag-1 correlation ρ taken from the residuals about a line.

    >>> x = np.arange(101.0)
    >>> [round(level(x[::n], x[::n], 80, 100, "score").value, 6) for n in (1, 25)]
    [90.0, 90.0]
    """
    knots = np.r_[start, x[(x > start) & (x < end)], end]
    line = np.asarray(np.interp(knots, x, values))
    mean = float(np.average(line[1:] + line[:-1], weights=np.diff(knots) + 1e-300)) / 2
    seen = max(int(np.searchsorted(x, end)) + 1, 2)
    x, values = x[:seen], values[:seen]
    recent = max(len(x) // 2, NOISE_VALUES)
    spread, correlation = _noise(x[-recent:], values[-recent:])
    independent = max((len(knots) - 1) * (1 - correlation) / (1 + correlation), 1)
    course = np.array([part.mean() for part in np.array_split(values, min(STRETCHES, len(x)))])
    opening = values[: len(x) // 50 + 1].mean()
    moved = max(float(np.ptp(np.r_[opening, course, mean])), LEAST_MOVE * abs(mean))
    if measure == "score":
        seeds = SCORE_SEED_SHARE * moved
    else:
        least, most = ENTROPY_SEED_SHARES
        seeds = min(max(_wander(course), least * moved), most * moved)
    return EndLevel(mean, spread / math.sqrt(independent), seeds)


def _noise(x: Floats, values: Floats) -> tuple[float, float]:
    count = len(values)
    if count < 4:
        return float(np.std(values)), 0.0
    line = fit_line(x, values)
    seen = line.autocorrelation
    # Fitting a line takes about (2 + 4ρ) / n off the correlation.
    return line.residual_sd, min(max(seen + (2 + 4 * seen) / count, 0), 0.99)


def _wander(means: Floats) -> float:
    """The SD at its end of a random walk that bends as much as these means of stretches do."""
    if len(means) < 4:
        return math.inf
    return robust_sd(np.diff(means, 2)) * math.sqrt(len(means))


def levels(setting: Sequence[Ending], measure: Measure) -> list[EndLevel]:
    """A failed run's entropy is no merit, so it counts only where there is no other.

    >>> levels([Ending(EndLevel(1, 0, 0)), Ending(EndLevel(9, 0, 0), failed=True)], "entropy")
    [EndLevel(value=1, error=0, seed_spread=0)]
    """
    if measure == "score":
        return [run.score for run in setting if run.score]
    sound = [run for run in setting if not run.failed or run.late]
    return [run.entropy for run in sound or setting if run.entropy]


def with_bounded_spread(runs: Sequence[Ending]) -> list[Ending]:
    """Seeds differ no more than runs of many settings do, so a sweep can lower what is assumed.

    The bound is the robust SD of the sound runs' scores, raised by two of its standard errors.

    >>> alike = [Ending(None, EndLevel(0.8, 0.01, seed_spread=0.05))] * 8
    >>> float(with_bounded_spread(alike)[0].score.seed_spread)
    0.0
    """
    scores = np.array([run.score.value for run in runs if run.score and not run.failed])
    if len(scores) < MIN_BOUNDING_RUNS:
        return list(runs)
    bound = robust_sd(scores - np.median(scores)) * (1 + 2 * 1.17 / math.sqrt(len(scores)))
    return [
        replace(run, score=replace(run.score, seed_spread=min(run.score.seed_spread, bound)))
        if run.score
        else run
        for run in runs
    ]


def should_stop(own: EndLevel, every: Sequence[EndLevel]) -> bool:
    """Whether a run is in the worse half at some step, and clearly behind the best there.

    >>> runs = [EndLevel(value, 0.01, 0.03) for value in (0.8, 0.79, 0.6, 0.55, 0.2)]
    >>> [should_stop(run, runs) for run in runs]
    [False, False, False, True, True]
    """
    best = max(every, key=lambda run: run.value)
    return own.value < median(run.value for run in every) and gap([best], [own], "score").clear


def gap(
    first: Sequence[EndLevel], second: Sequence[EndLevel], measure: Measure, pairs: int = 1
) -> Gap:
    """The difference of two settings' means, and half of its 95% interval, by Welch's t.

    Seeds vary at least as much as each is uncertain. A lone run varies by its assumed spread, or as
    the other setting's seeds do if that is more. The interval holds for so many `pairs` at once
    (Bonferroni).

    >>> found = gap(*([EndLevel(v, 0, 0) for v in s] for s in ([4, 5, 6], [1, 2, 3])), "score")
    >>> found.difference, round(found.margin, 3)  # t(4) = 2.776, times √(2/3)
    (3.0, 2.267)
    """
    from scipy.special import stdtrit

    def of_one_run(own: Sequence[EndLevel], other: Sequence[EndLevel]) -> tuple[float, float]:
        noise = fmean(run.error**2 for run in own)
        if len(own) > 1:
            return max(variance(run.value for run in own), noise), len(own) - 1
        assumed = noise + own[0].seed_spread ** 2, math.inf
        return max(assumed, of_one_run(other, own)) if len(other) > 1 else assumed

    (a, free_a), (b, free_b) = of_one_run(first, second), of_one_run(second, first)
    borrowed = a == b and min(len(first), len(second)) == 1
    a, b = a / len(first), b / len(second)
    shares = (a / (a + b)) ** 2 / free_a + (b / (a + b)) ** 2 / free_b if a + b else 0
    freedom = max(1 / max(1 / free_a if borrowed else shares, 1e-9), 2)
    means = [fmean(run.value for run in side) for side in (first, second)]
    margin = float(stdtrit(freedom, 1 - (1 - CONFIDENCE) / 2 / pairs)) * math.sqrt(a + b)
    # Equal runs without noise differ by rounding alone.
    return Gap(measure, means[0] - means[1], max(margin, 1e-9 * abs(means[0])))


def rank(
    settings: Sequence[Sequence[Ending]],
    undecidable: Undecidable | None = None,
    *,
    trade_off: bool = False,
) -> Ranking:
    """By score if every run has one, else by entropy. If `undecidable`, only breaks decide.

    The leader must be clearly ahead of each of the others, which is harder the more there are. With
    `trade_off`, diversity is an aim of its own: a leader that clearly has less of it does not win.

    >>> low, high = ([Ending(EndLevel(1, 0, 0.1), EndLevel(v, 0.01, 0.03))] for v in (0.6, 0.8))
    >>> rank([low, high]).best, rank([high, high]).best
    (1, None)
    """
    measure: Measure = (
        "score" if all(run.score for setting in settings for run in setting) else "entropy"
    )
    failed = [fmean(run.failed for run in setting) for setting in settings]
    fell = [fmean(run.failed and not run.late for run in setting) for setting in settings]
    contracted = [all(run.contracted for run in setting) for setting in settings]

    def mean(at: int, by: Measure) -> float:
        return fmean(run.value for run in levels(settings[at], by))

    def between(first: int, second: int, by: Measure = measure, pairs: int = 1) -> Gap:
        return gap(levels(settings[first], by), levels(settings[second], by), by, pairs)

    order = sorted(range(len(settings)), key=lambda at: (fell[at] > 0.5, -mean(at, measure)))
    leader, *others = order
    gaps = {at: between(leader, at) for at in others}
    # A mean of sound and broken runs is wide open, but that most of them broke is the answer.
    standing = [
        at
        for at in others
        if fell[at] <= 0.5 or (fell[at] < 1 and failed[leader]) or failed[leader] > 0.5
    ]
    tied = tuple(at for at in standing if undecidable or not gaps[at].clear)
    rival = tied[0] if tied else (standing or others)[0]
    # Among many equals the last is far from the first, so without a winner a clear gap takes more.
    pairs = math.comb(len(standing) + 1, 2)
    unsure = tuple(
        at
        for at in standing
        if tied and at not in tied and not between(leader, at, pairs=pairs).clear
    )
    found = Ranking(tuple(order), "noise", rival, gaps[rival], tied, unsure)
    if fell[leader] > 0.5:
        return replace(found, reason="all failed")
    # On entropy alone, a high mean must not hide more breaks, or a collapse in the last steps.
    worse = any(
        failed[leader] > failed[at] or contracted[leader] > contracted[at] for at in standing
    )
    if failed[leader] > 0.5 or (measure == "entropy" and worse and not tied):
        return replace(found, reason="leader failed")
    has_both = measure == "score" and all(run.entropy for setting in settings for run in setting)
    if trade_off and has_both and standing and not undecidable:
        diverse = max(standing, key=lambda at: mean(at, "entropy"))
        if between(diverse, leader, "entropy").clear:
            return replace(found, reason="trade-off", rival=diverse, gap=gaps[diverse])
    if not tied:
        return replace(found, reason="ahead" if standing else "sound")
    if undecidable:
        return replace(found, reason=undecidable)
    if has_both:
        top, *rest = sorted((leader, *tied), key=lambda at: -mean(at, "entropy"))
        level_score = top == leader or gaps[top].difference <= TIE_SHARE * gaps[top].margin
        leads = [between(top, at, "entropy", TIE_PAIRS) for at in rest]
        kept = all(contracted[at] for at in rest) and all(lead.clear for lead in leads)
        if level_score and kept and not failed[top]:
            order.remove(top)
            return Ranking((top, *order), "more diverse", rest[0], leads[0])
    return found
