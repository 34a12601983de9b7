"""Planning trials: what they could detect, which to run next, when to stop, which fix to use."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from collapsescope.core.collapse import binomial
from collapsescope.core.collapse.binomial import ALPHA
from collapsescope.core.collapse.certainty import FIRM_NOISE_SHARE
from collapsescope.core.collapse.judgement import Judgement, Verdict
from collapsescope.core.collapse.measurement import Measurement
from collapsescope.core.collapse.recovery import Recovery, steps_to_recover
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.series import NOISE_ERRORS, Floats


@dataclass(frozen=True)
class Sensitivity:
    """In nats: the smallest rise that trials could detect, and the most for a firm collapse.

    `floor` is what the branch step's own noise leaves, however large the trials.
    """

    detectable: float
    floor: float
    allowed: float


def sensitivity(
    measurement: Measurement, step: int, samples: int | None, window: int
) -> Sensitivity:
    """For trials from `step` with `samples` a step, if the system stays as it is there.

    Two standard errors of the difference, 2 sqrt(s² + s_trial² / W). For an even split of 100,
    s = 1 / (100 √2):

    >>> round(sensitivity(measure(Trajectory.from_counts([[50, 50]] * 2)), 1, 100, 1).detectable, 3)
    0.02
    """
    trajectory = measurement.trajectory
    at_branch = in_trial = float(measurement.entropy_noise[step])
    if trajectory.uncertainty and trajectory.samples is not None and samples:
        at_branch = float(trajectory.uncertainty.entropy_error[step])
        in_trial = at_branch * math.sqrt(trajectory.samples[step] / samples)
    return Sensitivity(
        detectable=NOISE_ERRORS * math.hypot(at_branch, in_trial / math.sqrt(window)),
        floor=NOISE_ERRORS * at_branch,
        allowed=FIRM_NOISE_SHARE * measurement.entropy_lost(step),
    )


def trials_to_settle(judgement: Judgement) -> dict[str, int | None]:
    """The further trials of each intervention whose bound keeps the verdict provisional.

    None where the rate is too near ε for any practical number. Ruling out 20% takes 14 failures:

    >>> run = Run(Trajectory.from_metrics([3, 1]), outcomes=[Outcome(1, "fix", 10, 0)])
    >>> trials_to_settle(judge(measure(run)))
    {'fix': 4}
    """
    sure, epsilon = judgement.certainty, judgement.thresholds.epsilon
    if sure is None or "few trials" not in sure.doubts:
        return {}
    arms = list(judgement.arms[:1])
    if judgement.verdict is Verdict.COLLAPSED:
        arms = [arm for arm in judgement.arms if arm.upper_bound > epsilon]
    return {arm.intervention: arm.extra_trials(epsilon, sure.alpha) for arm in arms}


# Our choices. One trial says too little to pass a fix over, and the controls' scatter, which sets
# the bar for every trial, takes three.
LEAST_TRIALS, LEAST_CONTROLS = 2, 3

# By default, the budget is this many times what it takes if no trial ever recovers.
PATIENCE = 3


def failures_to_settle(epsilon: float) -> int:
    """The trials of one intervention that, all failing, rule it out.

    >>> [failures_to_settle(epsilon) for epsilon in (0.2, 0.1, 0.05, 0.01)]
    [15, 32, 65, 332]
    """
    return 1 + (binomial.sequential_extra_trials(0, 1, epsilon) or binomial.MAX_EXTRA_TRIALS)


@dataclass(frozen=True)
class StoppingRule:
    """`names` are the interventions that can be run, the control among them.

    The sequential bounds hold under any rule for stopping, so this one is only about cost.
    Each gets `least` trials. After that the next goes to the one whose rate could still be highest,
    until one is shown to exceed `epsilon`, or all are shown not to.
    """

    names: tuple[str, ...]
    epsilon: float
    least: int = LEAST_TRIALS

    @property
    def budget(self) -> int:
        """The default limit on trials, for a rate so near `epsilon` that none would settle it."""
        return len(self.names) * max(PATIENCE * failures_to_settle(self.epsilon), self.least)

    def settled(self, arms: Sequence[Recovery]) -> bool:
        """Whether the counts of these `arms`, best first, leave no doubt.

        >>> rule = StoppingRule(("fix", "control"), 0.2)
        >>> rule.settled([Recovery(9, "fix", 3, 3, sequential=True), Recovery(9, "control", 3, 0)])
        True
        """
        if not {arm.intervention for arm in arms}.issuperset(self.names):
            return False
        return self.works(arms) or all(arm.upper_bound <= self.epsilon for arm in arms)

    def next_trial(
        self, arms: Sequence[Recovery], running: Sequence[str] = (), failed: Sequence[str] = ()
    ) -> str | None:
        """The intervention to try next. None means to wait for those `running`, or else to stop.

        No trial starts that those running would make needless, were they to go as those before.
        Trials that `failed` to give a result count for nothing, but let the others go first.

        >>> rule = StoppingRule(("a", "b", "control"), 0.2)
        >>> seen = {"b": (2, 2), "a": (2, 0), "control": (3, 0)}
        >>> arms = [Recovery(9, name, *tally, sequential=True) for name, tally in seen.items()]
        >>> rule.next_trial(arms), rule.next_trial(arms, running=["b"])
        ('b', None)
        """
        started = Counter({arm.intervention: arm.trials for arm in arms})
        started.update(running)
        least = dict.fromkeys(self.names, self.least)
        if CONTROL in least:
            # The controls keep up, since the bar that they set must be as sure as the rate.
            pace = min(max(started.values(), default=0) // 2, failures_to_settle(self.epsilon))
            least[CONTROL] = max(self.least, LEAST_CONTROLS, pace)
        behind = [name for name in self.names if started[name] < least[name]]
        if behind:
            return min(behind, key=lambda name: started[name] + failed.count(name))
        tried = {arm.intervention: arm for arm in arms}
        if not tried.keys() >= set(self.names) or self.works(arms):
            return None

        def promise(arm: Recovery) -> float:
            total = started[arm.intervention]
            return binomial.upper_bound(round(arm.rate * total), total)

        hope = False
        for arm in sorted((tried[name] for name in self.names), key=promise, reverse=True):
            hopeful = arm.rate > self.epsilon
            if arm.upper_bound <= self.epsilon or (hope and not hopeful):
                continue
            hope |= hopeful
            alpha = binomial.ALPHA / len(arms) if hopeful else binomial.ALPHA
            needed = arm.extra_trials(self.epsilon, alpha)
            if needed is None or started[arm.intervention] < arm.trials + max(needed, 1):
                return arm.intervention
        return None

    def works(self, arms: Sequence[Recovery]) -> bool:
        """Whether the best of the `arms` is shown to exceed `epsilon`, as an audit would find."""
        return arms[0].lower_bound(binomial.ALPHA / len(arms)) > self.epsilon


Merit = Literal["recovery", "score", "steps"]

# Score and speed count only for a fix whose recovery rate is at most this far behind. Our choice.
RATE_SLACK = 0.1


@dataclass(frozen=True, eq=False)
class Fix:
    """One intervention's trials at one branch step.

    works: whether its recovery rate is shown to exceed ε.
    score_change: the trials' median score in the later half of the window, less the run's at the
        branch; in the score's own units and direction. None without a score.
    steps_taken: the median steps until a trial that recovered first cleared the bar, or None.
    spoiled: the trials that regained diversity but lost the score.
    on_score: whether a trial recovered by keeping the score, from before a break.
    """

    intervention: str
    trials: int
    recovered: int
    works: bool
    score_change: float | None
    steps_taken: float | None
    gains: Floats = field(repr=False)
    steps: Floats = field(repr=False)
    spoiled: int = 0
    on_score: bool = False

    @property
    def rate(self) -> float:
        return self.recovered / self.trials


@dataclass(frozen=True, eq=False)
class FixRanking:
    """The admissible interventions at `step`, best first.

    leaders: those with a rate above ε that no other is shown to beat.
    best: the one to use. None unless it works, and leads alone or is the control.
    decided_by: the merits on which the others with a rate above ε were beaten.
    """

    step: int
    fixes: tuple[Fix, ...]
    leaders: tuple[Fix, ...]
    best: Fix | None
    decided_by: tuple[Merit, ...]


def rank_fixes(measurement: Measurement, judgement: Judgement) -> FixRanking | None:
    """Rank the trials that decide the verdict, or else the latest. None without trials.

    Each comparison is one-sided, at 5% shared among the contenders and the merits (Bonferroni).

    >>> def best(*back):
    ...     outcomes = [Outcome(1, name, 20, k) for name, k in zip("ab", back)]
    ...     measured = measure(Run(Trajectory.from_metrics([3, 1]), outcomes=outcomes))
    ...     found = rank_fixes(measured, judge(measured))
    ...     return found.best and found.best.intervention
    >>> best(10, 19), best(15, 17)
    ('b', None)
    """
    limits = judgement.thresholds
    arms = judgement.arms or _latest(judgement)
    if not arms:
        return None
    fixes = [_fix(measurement, judgement, arm, ALPHA / len(arms)) for arm in arms]
    fixes.sort(key=lambda fix: (-fix.rate, -(_median(fix.gains) or 0), fix.steps_taken or math.inf))
    leaders = [fix for fix in fixes if fix.rate > limits.epsilon]
    tests: dict[Merit, Callable[[Fix, Fix], float]] = {
        "recovery": lambda a, b: p_higher_rate(a.recovered, a.trials, b.recovered, b.trials)
    }
    if any(len(fix.gains) for fix in leaders):
        tests["score"] = lambda a, b: p_higher(a.gains, b.gains)
    if any(len(fix.steps) for fix in leaders):
        tests["steps"] = lambda a, b: p_higher(b.steps, a.steps)

    level, decided_by = ALPHA / (len(tests) * max(len(leaders), 1)), list[Merit]()
    for merit, test in tests.items():
        unbeaten = [
            fix
            for fix in leaders
            if not any(
                rival.rate >= fix.rate - RATE_SLACK - 1e-9 and test(rival, fix) < level
                for rival in leaders
            )
        ]
        # Rank tests can go round in a circle, and then decide nothing.
        if 0 < len(unbeaten) < len(leaders):
            leaders, decided_by = unbeaten, [*decided_by, merit]
    # Doing nothing costs nothing, so the control wins a tie.
    choices = [fix for fix in leaders if len(leaders) == 1 or fix.intervention == CONTROL]
    best = next((fix for fix in choices if fix.works), None)
    fixes.sort(key=lambda fix: (fix is not best, fix not in leaders))
    return FixRanking(arms[0].branch_step, tuple(fixes), tuple(leaders), best, tuple(decided_by))


def _latest(judgement: Judgement) -> list[Recovery]:
    named = judgement.thresholds.interventions
    arms = list(judgement.recoveries)
    if named is not None:
        arms = [arm for arm in arms if arm.intervention in (*named, CONTROL)]
    return [arm for arm in arms if arm.branch_step == arms[-1].branch_step]


def _fix(measurement: Measurement, judgement: Judgement, found: Recovery, alpha: float) -> Fix:
    limits, gains, steps = judgement.thresholds, np.zeros(0), np.zeros(0)
    for arm in measurement.arms:
        if (arm.branch_step, arm.intervention) == (found.branch_step, found.intervention):
            steps = steps_to_recover(measurement, arm, judgement.limits.contraction_level, limits)
            if arm.scores:
                lengths = arm.lengths if found.on_score else np.minimum(arm.lengths, limits.window)
                gains = arm.scores.gains(lengths[:, None])
    change, score = _median(gains), measurement.trajectory.score
    if change is not None:
        sign = score.sign if score else 1
        change = sign * change if math.isfinite(change) else None
    works = found.lower_bound(alpha) > limits.epsilon
    counts = found.intervention, found.trials, found.recovered
    spoiled = found.evidence.spoiled if found.evidence and limits.rule == "restoration" else 0
    return Fix(*counts, works, change, _median(steps), gains, steps, spoiled, found.on_score)


def _median(values: Floats) -> float | None:
    return float(np.median(values)) if len(values) else None


def p_higher_rate(successes: int, trials: int, other_successes: int, other_trials: int) -> float:
    """The one-sided p-value for the first of two rates being the higher.

    z = (p₁ - p₂ - h / 2) / sqrt(p (1 - p) h), with p the pooled rate and h = 1 / n₁ + 1 / n₂:
    Yates's correction. Half of what scipy's chi2_contingency gives for 19 of 20 against 10 of 20:

    >>> round(p_higher_rate(19, 20, 10, 20), 4)
    0.0023
    """
    pooled = (successes + other_successes) / (trials + other_trials)
    h = 1 / trials + 1 / other_trials
    lead = successes / trials - other_successes / other_trials
    return _upper_tail(lead - h / 2, pooled * (1 - pooled) * h)


def p_higher(values: Floats, others: Floats) -> float:
    """The one-sided p-value for `values` tending to exceed `others`; 1 if either is empty.

    U counts the pairs in which they do, a tie as half: the Mann-Whitney test, by the normal curve
    with the corrections for ties and continuity.
    It is scipy.stats.mannwhitneyu's, whose import would cost every audit with trials a second:

    >>> round(p_higher(np.arange(5.0) + 5, np.arange(5.0)), 4)
    0.0061
    """
    m, n = len(values), len(others)
    if not (m and n):
        return 1.0
    _, group, ties = np.unique(np.r_[values, others], return_inverse=True, return_counts=True)
    u = (ties.cumsum() - (ties - 1) / 2)[group[:m]].sum() - m * (m + 1) / 2
    variance = m * n / 12 * (m + n + 1 - np.sum(ties**3 - ties) / ((m + n) * (m + n - 1)))
    return _upper_tail(u - m * n / 2 - 0.5, variance)


def _upper_tail(excess: float, variance: float) -> float:
    return math.erfc(excess / math.sqrt(2 * variance)) / 2 if variance > 0 else 1.0
