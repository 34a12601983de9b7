"""The level that a run's diversity is compared with: the highest that it has sustained.

docs/method.md, The reference, has the rules. Kinds of run that are named beside a rule are those
that benchmarks/awkward_runs.py gets wrong without it.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from collapsescope.core.series import (
    SEARCH_ERRORS,
    Floats,
    Ints,
    mean,
    median,
    quantiles,
    sorted_windows,
    sustained_steps,
    without_spikes,
)

from .sampling import SamplingNoise
from .trajectory import MOST_NATS, Trajectory

# The opening is this many steps, or this share of a shorter run.
DEFAULT_LENGTH, DEFAULT_SHARE = 5, 0.25

# The fall of H, in nats, that warns: half of the effective states.
WARNING_FALL = math.log(2)

# A step with under this share of the median sample is too small to compare with the others.
MIN_SAMPLE_SHARE = 0.5

# A change of H matters from this many nats, or from this share of an H under 1.
MIN_EFFECT = 0.1

# A token's entropy is so small that it doubles in sound runs, so an explosion adds at least this.
MIN_EXPLOSION = 0.3

# No real run opens with a change of so many nats. A rise that large is an explosion and no
# warm-up, and a lone first value that far over the next ones is a glitch and no fall.
ABSURD_NATS = 4

# A high level that has lasted this share of a run, and then ended, was lost. Our choice.
LASTING_LEVEL_SHARE = 0.3

# A warm-up is over by this multiple of the steps that it took to get halfway to an explosion.
# Without an end to it, an explosion that follows a warm-up would become the reference.
WARM_UP_REACH = 6


@dataclass(frozen=True, eq=False)
class Baseline:
    """`moved` says that the run began on a single state, so its most diverse steps were taken.

    With `inherited_steps`, H, D and `sampling` are an earlier audit's, from so many steps.
    """

    steps: Ints
    entropy: float
    dominance: float | None
    highest_dominance: float | None
    shares: Floats | None
    sampling: SamplingNoise | None
    moved: bool
    inherited_steps: int | None = None

    @property
    def length(self) -> int:
        return self.inherited_steps or len(self.steps)

    @property
    def warning_level(self) -> float:
        """The entropy at which half of the effective states are gone."""
        return self.entropy - WARNING_FALL


@dataclass(frozen=True, eq=False)
class Reference:
    """`peak` is the `opening` itself unless the run has since sustained a higher level.

    Entropy over `ceiling` has exploded. `falling` says that the run fell from its first step on,
    and `glitch` is a first step that was left out of the opening.
    """

    opening: Baseline
    peak: Baseline
    ceiling: float = math.inf
    falling: bool = False
    glitch: int | None = None


def least_difference(level: float, error: float) -> float:
    """The smallest difference from this level of H that matters, in nats.

    >>> least_difference(0.5, 0), least_difference(4, 0), least_difference(4, 1)
    (0.05, 0.1, 3.5)
    """
    return max(SEARCH_ERRORS * error, MIN_EFFECT * min(abs(level), 1), 1e-9)


def explosive_rise(level: float, ratio: float = 2) -> float:
    """The rise that takes an entropy to `ratio` times itself, or quadruples its states.

    A sum over many choices has no effective states, and a negative entropy no multiple.

    >>> [round(explosive_rise(level), 2) for level in (-3, 0.5, 2, 800)]
    [1.39, 0.5, 1.39, 800]
    """
    if level <= 0:
        return math.log(4)
    rise = (ratio - 1) * level
    return rise if level > MOST_NATS else min(rise, math.log(4))


def ceiling_over(trajectory: Trajectory, level: float) -> float:
    """Entropy above this has exploded. Counted states cannot: more of them are more variety.

    >>> round(ceiling_over(Trajectory.from_metrics([2]), 2), 2)  # 2 + ln 4
    3.39
    """
    if trajectory.counts is not None:
        return math.inf
    if trajectory.continuous:
        return level + math.log(4)
    return level + max(explosive_rise(level), MIN_EXPLOSION)


def choose_baseline(
    trajectory: Trajectory, steps: Ints, length: int | None, start: int | None
) -> Baseline:
    """Take `length` of the measured `steps`, from step `start` on; None means the default.

    >>> log = Trajectory.from_metrics([4, 3, 3, 3, 2, 2, 1, 1])
    >>> choose_baseline(log, log.measured, None, None).entropy  # the first quarter's mean, in nats
    3.5
    """
    by_default = length is None and start is None
    if length is None:
        length = min(DEFAULT_LENGTH, max(1, int(DEFAULT_SHARE * len(steps))))
    available = steps[steps >= (start or 0)]
    if not 1 <= length <= len(available):
        raise ValueError(
            f"the baseline must have from 1 to {len(available)} measured steps, not {length}"
        )
    members = _well_sampled(trajectory, available[:length])
    on_one_state = not trajectory.entropy[[steps[0], members[0]]].any()
    # A lone 0 that opens a log of entropies is a glitch.
    glitch = trajectory.counts is None and length > 2 and trajectory.entropy[steps[1]] != 0
    if not by_default or not on_one_state or glitch:
        return baseline_of(trajectory, members)
    best = int(np.convolve(trajectory.entropy[steps], np.ones(length), "valid").argmax())
    members = _well_sampled(trajectory, steps[best : best + length])
    return replace(baseline_of(trajectory, members), moved=best > 0)


def baseline_of(trajectory: Trajectory, members: Ints, *, long: bool = False) -> Baseline:
    """The mean H and D of some steps. A `long` stretch's highest D is that of any five of it.

    >>> baseline_of(Trajectory.from_metrics([1, 2, 4]), np.array([1, 2])).entropy
    3.0
    """
    entropy = mean(trajectory.entropy[members])
    dominance = highest = shares = sampling = None
    if trajectory.dominance is not None:
        known = trajectory.dominance[members]
        known = known[~np.isnan(known)]
        if not len(known):
            # Where a log skips D, exp(-H) is the least that it can have been.
            known = np.exp(-trajectory.entropy[members])
        dominance, highest = mean(known), float(known.max())
        if long:
            [highest] = quantiles(known, DEFAULT_LENGTH / (DEFAULT_LENGTH + 1))
    if trajectory.counts is not None and dominance is not None:
        shares = trajectory.counts.mean_shares(members)
        if trajectory.samples is not None:
            samples = median(trajectory.samples[members])
            pooled = trajectory.counts.pooled(members)
            sampling = SamplingNoise(pooled, samples, entropy, dominance)
    return Baseline(members, entropy, dominance, highest, shares, sampling, moved=False)


def _well_sampled(trajectory: Trajectory, steps: Ints) -> Ints:
    """Leave out steps with under half the sample of the others, which would read too low."""
    if trajectory.samples is None:
        return steps
    samples = trajectory.samples[steps]
    return steps[samples >= MIN_SAMPLE_SHARE * median(samples)]


def find_reference(
    trajectory: Trajectory,
    steps: Ints,
    first: Baseline,
    noise: Floats,
    *,
    every_step: bool = False,
    broke_at: int | None = None,
) -> Reference:
    """From `first`, the plain mean of the first steps. `noise` is each step's SD of H, in nats.

    >>> log = Trajectory.from_metrics([1, 2, 3, 3, 3, 3, 1, 1])
    >>> first = choose_baseline(log, log.measured, None, None)
    >>> find_reference(log, log.measured, first, np.zeros(8)).peak.entropy
    3.0
    """
    start = _opening(trajectory, steps, first, noise, every_step)
    opening, width = start.opening, sustained_steps(len(steps))
    if len(steps) <= width:
        return replace(start, ceiling=ceiling_over(trajectory, opening.entropy))

    stride = max(width // 5, 1)
    windows = sorted_windows(trajectory.entropy[steps], width, stride)
    starts = np.arange(len(windows)) * stride
    # A window's level is its median, and what it has sustained is its lower quartile.
    level, sustained = windows[:, width // 2], windows[:, width // 4].copy()
    usual = _warmed_up(trajectory, level, starts + width // 2, opening.entropy)
    above = level > ceiling_over(trajectory, usual)
    # With no score to show that it did harm, a level that held so long is no explosion.
    held = trajectory.score is None and above.mean() >= LASTING_LEVEL_SHARE and not above[-1]
    if held and median(level[above]) - usual < ABSURD_NATS:
        usual = median(level[above])
    ceiling = ceiling_over(trajectory, usual)

    # An explosion is no level to keep, nor are its flanks, nor what follows a break.
    if level.max() > ceiling:
        excursion = np.cumsum(level <= usual)
        sustained[np.isin(excursion, excursion[level > ceiling]) & (level > usual)] = -np.inf
    if broke_at is not None:
        sustained[steps[starts + width - 1] >= broke_at] = -np.inf

    opening_error = float(noise[opening.steps].max()) / math.sqrt(len(opening.steps))
    if sustained.max() - opening.entropy <= least_difference(opening.entropy, opening_error):
        return replace(start, ceiling=ceiling)
    best = int(sustained.argmax())
    members = steps[starts[best] :][:width]
    # The window may take in a spike, or a step or two of the rise or of the fall.
    tolerance = least_difference(level[best], float(noise[members].max()))
    members = members[np.abs(trajectory.entropy[members] - level[best]) <= tolerance]
    peak = baseline_of(trajectory, _well_sampled(trajectory, members), long=True)
    return Reference(opening, peak, ceiling, glitch=start.glitch)


def _opening(
    trajectory: Trajectory, steps: Ints, first: Baseline, noise: Floats, every_step: bool
) -> Reference:
    """The first steps without a glitch; or the first alone, where the run is already falling."""
    members = first.steps
    if first.moved or len(members) < 2:
        return Reference(first, first)
    entropy, sd = trajectory.entropy[members], float(noise[members].max())

    glitch = None
    if len(members) > 2:
        with_next = np.append(entropy, trajectory.entropy[steps[steps > members[-1]][:3]])
        despiked = without_spikes(with_next, least_difference(median(entropy), sd))
        excess = entropy - despiked[: len(members)]
        # Real runs lose two thirds of their entropy in their first step, and where a log skips
        # steps a whole fall can lie between its first two rows.
        can_be_absurd = every_step and trajectory.counts is None and entropy[0] < MOST_NATS
        if excess[0] > 0 and not (can_be_absurd and excess[0] > ABSURD_NATS):
            excess[0] = 0
        if excess.any():
            worst = int(np.abs(excess).argmax())
            glitch = int(members[worst])
            members, entropy = np.delete(members, worst), np.delete(entropy, worst)

    # Without this rule, one run in six ends with another verdict when logged less often.
    fall = entropy[0] - mean(entropy[len(entropy) // 2 :])
    starts_highest = entropy[0] >= entropy.max() - 2 * sd
    least_fall = max(SEARCH_ERRORS * sd, least_difference(entropy[0] - fall, 0) / 3)
    falling = bool(starts_highest and fall > least_fall)
    opening = baseline_of(trajectory, members[:1] if falling else members)
    return Reference(opening, opening, falling=falling, glitch=glitch)


def _warmed_up(trajectory: Trajectory, level: Floats, centres: Ints, opening: float) -> float:
    """The opening level; or, for a run that rises from its start, where that rise ends.

    `level` is the running median, around the steps `centres`. Without this rule, a run that
    "warms up, then falls" has only exploded and come back.
    """
    ceiling = ceiling_over(trajectory, opening)
    if not np.any(level > ceiling):
        return opening
    half_rise = (ceiling - opening) / 2
    above = level > opening + half_rise
    crossed = int(above.argmax())
    # An even rise averages half of its height, and a plateau before a jump none of it.
    if crossed and level[:crossed].mean() - opening <= half_rise / 4:
        return opening
    ended = crossed + int(np.append(above[crossed:], False).argmin())
    in_reach = centres[:ended] <= WARM_UP_REACH * max(centres[crossed], 2)
    top = float(level[:ended][in_reach].max())
    return top if top - opening < ABSURD_NATS else opening


# Pairs of a count, and the number of states that have it. It names no state.
Spectrum = tuple[tuple[int, int], ...]

# Our choices. Counts up to this one carry the bias of a small sample, so they are kept exactly.
# Larger ones are grouped where they lie within this factor.
EXACT_COUNTS, GROUP_FACTOR = 5, 1.5
MOST_STATES = 10**8


def spectrum_of(counts: Floats) -> Spectrum:
    """The frequencies of frequencies, with large counts in groups.

    >>> spectrum_of(np.array([0, 1, 1, 2, 100, 102]))
    ((1, 2), (2, 1), (101, 2))
    """
    seen = np.ceil(counts[counts > 0])
    above = np.ceil(np.log(seen / EXACT_COUNTS) / math.log(GROUP_FACTOR))
    key = np.where(seen <= EXACT_COUNTS, seen, EXACT_COUNTS + above)
    _, group, number = np.unique(key, return_inverse=True, return_counts=True)
    means = np.bincount(group, seen) / number
    return tuple(
        (round(count), n) for count, n in zip(means.tolist(), number.tolist(), strict=True)
    )


@dataclass(frozen=True)
class Level:
    """A baseline without its log: H in nats, D, and the number of steps that they are means of.

    Counted steps have their usual number of `samples`, and the `spectrum` of their pooled counts,
    from which the same system's H at any other sample size follows.
    """

    entropy: float
    steps: int
    dominance: float | None = None
    highest_dominance: float | None = None
    samples: float | None = None
    spectrum: Spectrum = ()

    def __post_init__(self) -> None:
        shares = [share for share in (self.dominance, self.highest_dominance) if share is not None]
        if not (
            math.isfinite(self.entropy)
            and self.steps >= 1
            and len(shares) != 1
            and all(0 <= share <= 1 for share in shares)
            and (self.samples is None or (0 < self.samples < math.inf and self.spectrum))
            and all(min(pair) > 0 for pair in self.spectrum)
            and sum(number for _, number in self.spectrum) <= MOST_STATES
        ):
            raise ValueError("level is none that a baseline can have")

    @classmethod
    def of(cls, baseline: Baseline) -> "Level":
        """The part of a baseline that outlasts its log.

        >>> Level.of(measure(Trajectory.from_metrics([3, 1])).baseline).entropy
        3.0
        """
        sampling = baseline.sampling
        return cls(
            baseline.entropy,
            baseline.length,
            baseline.dominance,
            baseline.highest_dominance,
            sampling.samples if sampling else None,
            spectrum_of(sampling.counts) if sampling else (),
        )

    def in_place_of(self, own: Baseline, trajectory: Trajectory) -> Baseline:
        """Only the steps and the shares of the log's `own` baseline are left.

        Where only this log has D, exp(-H) is the least that it can have been.
        """
        dominance = highest = sampling = None
        if own.dominance is not None:
            least = math.exp(-max(self.entropy, 0))
            dominance, highest = self.dominance or least, self.highest_dominance or least
        if self.samples and dominance and trajectory.samples is not None:
            counts, number = np.array(self.spectrum).T
            pooled = np.repeat(counts.astype(float), number)
            sampling = SamplingNoise(pooled, self.samples, self.entropy, dominance)
        return replace(
            own,
            entropy=self.entropy,
            dominance=dominance,
            highest_dominance=highest,
            sampling=sampling,
            inherited_steps=self.steps,
        )


@dataclass(frozen=True)
class Inheritance:
    """An earlier audit's reference, overall and within prompts.

    `at` has its first and last step, if this log has grown from the one that it was measured on.
    """

    level: Level
    within_prompt: Level | None = None
    at: tuple[int, int] | None = None


@dataclass(frozen=True)
class End:
    """Where a log ends, in nats: H, its error, and H at the sample size of its reference."""

    entropy: float
    error: float
    comparable: float

    def since(self, earlier: "End") -> Literal["rose", "fell", "unclear"]:
        """A change must matter, beyond both errors, with and without allowing for sample size.

        The allowance is the reference's, which overstates that of a system that has narrowed.

        >>> End(2, 0.01, 2).since(End(3, 0.01, 3)), End(2, 0.01, 3).since(End(3, 0.01, 3))
        ('fell', 'unclear')
        """
        changes = self.entropy - earlier.entropy, self.comparable - earlier.comparable
        least = least_difference(earlier.entropy, math.hypot(self.error, earlier.error))
        return "rose" if min(changes) > least else "fell" if max(changes) < -least else "unclear"


def inherit(
    trajectory: Trajectory, steps: Ints, own: Reference, inherited: Inheritance
) -> Reference:
    """In a log that has grown, the steps before the reference still answer to the opening.

    >>> log = Trajectory.from_metrics([1, 1])
    >>> own = measure(log).reference
    >>> inherit(log, log.measured, own, Inheritance(Level(entropy=3, steps=5))).peak.entropy
    3
    """
    first, last = inherited.at or (0, -1)
    members = steps[(steps >= first) & (steps <= last)]
    ceiling = ceiling_over(trajectory, inherited.level.entropy)
    if not len(members):
        level = inherited.level.in_place_of(own.opening, trajectory)
        return Reference(level, level, ceiling)
    level = inherited.level.in_place_of(baseline_of(trajectory, members), trajectory)
    rose = members[0] > own.opening.steps[0] and own.opening.entropy < level.entropy
    return Reference(own.opening if rose else level, level, max(ceiling, own.ceiling))
