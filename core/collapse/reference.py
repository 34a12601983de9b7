"""The stretch of a run that stands for health, against which the rest is judged."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from collapsescope.core.series import Floats, Ints, median

from .sampling import SamplingNoise
from .trajectory import MOST_NATS, Trajectory

# The rules of docs/method.md, Defaults. The baseline is this many steps, or this share of a
# shorter run.
DEFAULT_LENGTH, DEFAULT_SHARE = 5, 0.25

# The fall of H, in nats, that warns: half of the effective states.
WARNING_FALL = math.log(2)

# A step with under this share of the median sample is too small to compare with the others.
MIN_SAMPLE_SHARE = 0.5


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


def choose_baseline(
    trajectory: Trajectory,
    steps: Ints,
    length: int | None,
    start: int | None,
) -> Baseline:
    """Take `length` of the measured `steps`, from step `start` on; None means the default.

    >>> log = Trajectory.from_metrics([4, 3, 3, 3, 2, 2, 1, 1])
    >>> choose_baseline(log, log.measured, None, None).entropy  # the first quarter's mean, in nats
    3.5
    """
    chosen = length is not None or start is not None
    if length is None:
        length = min(DEFAULT_LENGTH, max(1, int(DEFAULT_SHARE * len(steps))))
    available = steps[steps >= (start or 0)]
    if not 1 <= length <= len(available):
        raise ValueError(
            f"the baseline must have from 1 to {len(available)} measured steps, not {length}"
        )
    members = _well_sampled(trajectory, available[:length])
    moved = False
    # A lone 0 that opens a log of entropies is a glitch, not a run on a single state.
    lone = trajectory.counts is None and trajectory.entropy[steps[1]] != 0
    if not (chosen or trajectory.entropy[[steps[0], members[0]]].any() or (lone and length > 2)):
        means = np.convolve(trajectory.entropy[steps], np.ones(length), "valid")
        best = int(np.argmax(means))
        members, moved = _well_sampled(trajectory, steps[best : best + length]), best > 0
    return baseline_of(trajectory, members, moved=moved)


def baseline_of(
    trajectory: Trajectory, members: Ints, *, moved: bool = False, long: bool = False
) -> Baseline:
    """The mean H and D of some steps. A `long` stretch's highest D is that of any five of it.

    >>> baseline_of(Trajectory.from_metrics([1, 2, 4]), np.array([1, 2])).entropy
    3.0
    """
    members = _well_sampled(trajectory, members) if long else members
    entropy = float(trajectory.entropy[members].mean())
    dominance = highest = shares = sampling = None
    if trajectory.dominance is not None:
        # Where a log skips D, exp(-H) is the least that it can have been.
        values = trajectory.dominance[members]
        known = values[~np.isnan(values)]
        known = known if len(known) else np.exp(-trajectory.entropy[members])
        dominance, highest = float(known.mean()), float(known.max())
        if long:
            highest = float(np.quantile(known, DEFAULT_LENGTH / (DEFAULT_LENGTH + 1)))
    if trajectory.counts is not None and dominance is not None:
        shares = trajectory.counts.mean_shares(members)
        if trajectory.samples is not None:
            samples = median(trajectory.samples[members])
            pooled = trajectory.counts.pooled(members)
            sampling = SamplingNoise(pooled, samples, entropy, dominance)
    return Baseline(members, entropy, dominance, highest, shares, sampling, moved)


def _well_sampled(trajectory: Trajectory, steps: Ints) -> Ints:
    """Leave out steps with under half the sample of the others, which would read too low."""
    if trajectory.samples is None:
        return steps
    samples = trajectory.samples[steps]
    return steps[samples >= MIN_SAMPLE_SHARE * median(samples)]


# All of these are our choices; benchmarks/validation.py and real_runs.py check what they lead to.
# A difference matters from this many standard errors, and from this share of H or this many nats.
ERRORS, LEAST_SHARE, LEAST_NATS = 3.5, 0.1, 0.1
# A glitch lies this many times as far from the median as any other step of the baseline.
GLITCH_MULTIPLE = 3
# A level is sustained for this share of the run, within these numbers of steps.
SUSTAINED_SHARE, LEAST_SUSTAINED, MOST_SUSTAINED = 0.1, 3, 50
# A rise that begins within so many steps, and is under so many nats, is a warm-up. It is over
# by this multiple of the steps that it took to get halfway to an explosion.
WARM_UP_STEPS, MOST_WARM_UP, WARM_UP_REACH = 8, 5.0, 6
# Real runs can lose two thirds of their entropy in their first step. A first value is a glitch
# only this many nats over the next ones, in a log of every step that is at least this long.
ABSURD_NATS, LEAST_STEPS_TO_DOUBT_FIRST = 4, 20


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

    What follows a break is no level to keep.

    >>> log = Trajectory.from_metrics([1, 2, 3, 3, 3, 3, 1, 1])
    >>> first = choose_baseline(log, log.measured, None, None)
    >>> find_reference(log, log.measured, first, np.zeros(8)).peak.entropy
    3.0
    """
    start = _opening(trajectory, steps, first, noise, every_step)
    opening = start.opening
    length = int(np.clip(SUSTAINED_SHARE * len(steps), LEAST_SUSTAINED, MOST_SUSTAINED))
    entropy = trajectory.entropy[steps]
    if len(steps) <= length:
        return replace(start, ceiling=ceiling_over(trajectory, opening.entropy))

    stride = max(length // 5, 1)
    windows = np.sort(sliding_window_view(entropy, length)[::stride], axis=1)
    starts = np.arange(len(windows)) * stride
    level, held = windows[:, length // 2], windows[:, length // 4].copy()
    settled = _settled(trajectory, level, starts + length // 2, opening.entropy)
    ceiling = ceiling_over(trajectory, settled)
    # An explosion is no level, and nor are its flanks.
    episode = np.cumsum(level <= settled)
    held[np.isin(episode, episode[level > ceiling]) & (level > settled)] = -np.inf
    if broke_at is not None:
        held[steps[starts + length - 1] >= broke_at] = -np.inf
    error = float(noise[opening.steps].max()) / math.sqrt(len(opening.steps))
    if held.max() - opening.entropy <= least_difference(opening.entropy, error):
        return replace(start, ceiling=ceiling)
    members = steps[starts[held.argmax()] :][:length]
    # The window may take in a step or two of the rise, or of the fall.
    spread = np.abs(trajectory.entropy[members] - median(trajectory.entropy[members]))
    members = members[
        spread <= max(GLITCH_MULTIPLE * np.quantile(spread, 0.5), noise[members].max())
    ]
    return Reference(
        opening, baseline_of(trajectory, members, long=True), ceiling, glitch=start.glitch
    )


def ceiling_over(trajectory: Trajectory, level: float) -> float:
    """A logged entropy has exploded at four times the effective states, or at twice those and H.

    One as small as a token's has at three times H, and 0.3 nats more; a sum, at twice H.
    States that are counted cannot explode: more of them are more variety.

    >>> round(ceiling_over(Trajectory.from_metrics([2]), 2), 2)  # 2 + ln 4
    3.39
    """
    if trajectory.counts is not None:
        return math.inf
    if trajectory.continuous:
        return level + math.log(4)
    if level > MOST_NATS:
        return 2 * level
    return level + min(math.log(4), max(math.log(2), level), max(2 * level, 0.3))


def least_difference(level: float, error: float) -> float:
    """The smallest difference from this level of H that matters, in nats.

    >>> least_difference(0.5, 0), least_difference(4, 0), least_difference(4, 1)
    (0.05, 0.1, 3.5)
    """
    return max(ERRORS * error, min(LEAST_SHARE * abs(level), LEAST_NATS), 1e-9)


def _opening(
    trajectory: Trajectory, steps: Ints, first: Baseline, noise: Floats, every_step: bool
) -> Reference:
    """Without a glitch; or the first step alone, where the run is already falling."""
    members = first.steps
    if first.moved or len(members) < 2:
        return Reference(first, first)
    entropy, error = trajectory.entropy[members], float(noise[members].max())
    least = least_difference(median(entropy), error)
    odd = _glitch(entropy, least)
    if odd is None and trajectory.dominance is not None:
        odd = _glitch(trajectory.dominance[members], LEAST_SHARE)
    # Where a log skips steps, a whole fall can lie between its first two rows.
    doubted = every_step and trajectory.counts is None and len(steps) >= LEAST_STEPS_TO_DOUBT_FIRST
    rest = median(entropy[1:])
    lone = doubted and rest + ABSURD_NATS < entropy[0] < MOST_NATS and entropy[1] - rest <= least
    glitch = None
    if odd is not None and (odd or lone or entropy[0] < entropy[1]):
        # Where the next step is off too, the run is on the move, and this one is no glitch.
        after = trajectory.entropy[steps[steps > members[odd]][:1]]
        middle = median(entropy)
        if np.all(GLITCH_MULTIPLE**2 * np.abs(after - middle) < abs(entropy[odd] - middle)):
            glitch = int(members[odd])
        members, entropy = np.delete(members, odd), np.delete(entropy, odd)
    # A slow fall shows best in the baseline's second half, and a small one is enough.
    later = float(entropy[len(entropy) // 2 :].mean())
    least = max(ERRORS * error, least_difference(later, 0) / 3)
    falling = bool(entropy[0] - later > least and entropy[0] >= entropy.max() - 2 * error)
    opening = baseline_of(trajectory, members[:1] if falling else members)
    return Reference(opening, opening, falling=falling, glitch=glitch)


def _glitch(values: Floats, least: float) -> int | None:
    if len(values) < 3 or np.isnan(values).any():
        return None
    distance = np.abs(values - median(values))
    *_, second, furthest = np.sort(distance)
    return int(distance.argmax()) if furthest > max(least, GLITCH_MULTIPLE * second) else None


def _settled(trajectory: Trajectory, level: Floats, at: Ints, opening: float) -> float:
    """The opening level; or, for a run that rises from its start, where that rise ends.

    `level` is the running median, around the steps `at`.
    """
    ceiling = ceiling_over(trajectory, opening)
    if not np.any(level > ceiling):
        return opening
    halfway = (ceiling - opening) / 2
    crossed = int(np.argmax(level > opening + halfway))
    ended = crossed + int(np.argmin(np.append(level[crossed:] > opening + halfway, False)))
    # An even rise averages half of its height, and a plateau before a jump none of it.
    from_start = (
        at[crossed] <= WARM_UP_STEPS
        or not crossed
        or level[:crossed].mean() - opening > halfway / 4
    )
    lasting = ended == len(level) or at[ended] - at[crossed] > max(at[crossed], LEAST_SUSTAINED)
    top = float(level[:ended][at[:ended] <= WARM_UP_REACH * max(at[crossed], 2)].max())
    return top if from_start and lasting and top - opening < MOST_WARM_UP else opening


# Pairs of a count, and the number of states that have it. It names no state.
Spectrum = tuple[tuple[int, int], ...]

# Our choices. Counts up to this one carry the bias of a small sample, so they are kept exactly.
# Larger ones are grouped where they lie within this factor.
EXACT_COUNTS, GROUP_FACTOR = 5, 1.5
MOST_STATES = 10**8


def spectrum_of(counts: Floats) -> Spectrum:
    """The frequencies of frequencies (Good 1953, Biometrika 40), with large counts in groups.

    >>> spectrum_of(np.array([0, 1, 1, 2, 100, 102]))
    ((1, 2), (2, 1), (101, 2))
    """
    seen = np.ceil(counts[counts > 0])
    above = np.ceil(np.log(seen / EXACT_COUNTS) / math.log(GROUP_FACTOR))
    key = np.where(seen <= EXACT_COUNTS, seen, EXACT_COUNTS + above)
    _, group, number = np.unique(key, return_inverse=True, return_counts=True)
    means = np.bincount(group, seen) / number
    return tuple((round(mean), n) for mean, n in zip(means.tolist(), number.tolist(), strict=True))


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
        shares = [each for each in (self.dominance, self.highest_dominance) if each is not None]
        if not (
            math.isfinite(self.entropy)
            and self.steps >= 1
            and len(shares) != 1
            and all(0 <= each <= 1 for each in shares)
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
