"""What goes in: a run's steps, its score, and the recovery trials that branch off it.

Steps are positions, from 0. Their labels (dates, names) stay with the caller.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from collapsescope.core.series import SHORT_RUN, Bools, Floats, Ints, not_nan

from . import observables
from .observables import CountTable
from .sampling import Uncertainty, uncertainty


@dataclass(frozen=True, eq=False)
class Score:
    """A logged measure of how well the system does: reward, accuracy, return, click-through.

    It may be sparse, and on other steps than the entropy.

    values: one for each step of the trajectory; NaN where there is none.
    name: what the log calls it.
    not_a_number: the steps at which the log holds NaN or an infinity, rather than nothing.
    """

    values: Floats
    name: str = "score"
    lower_is_better: bool = False
    not_a_number: Bools | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, dtype=float))

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1

    @property
    def merit(self) -> Floats:
        """The values, turned so that higher is better."""
        return self.sign * self.values


CONTROL = "control"

# In nats: what half-precision arithmetic can take off an entropy of 0.
ROUNDING = 0.005

# No one choice has more entropy than this, which is 500 million states. A logged value above it
# is a sum over many choices, whose effective states mean nothing.
MOST_NATS = 20


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Entropy and dominance step by step; NaN marks a gap.

    `samples` and `uncertainty` are None unless the steps are counted observations.
    `not_a_number` marks the gaps at which the log holds NaN or an infinity, rather than nothing.
    """

    entropy: Floats
    dominance: Floats | None = None
    counts: CountTable | None = None
    samples: Floats | None = None
    uncertainty: Uncertainty | None = None
    score: Score | None = None
    not_a_number: Bools | None = None

    def __repr__(self) -> str:
        states = "" if self.counts is None else f", states={self.counts.n_states}"
        return f"Trajectory(steps={len(self.entropy)}, measured={len(self.measured)}{states})"

    @classmethod
    def from_counts(
        cls, counts: ArrayLike | CountTable, *, sampled: bool | None = None
    ) -> "Trajectory":
        """Measure a steps-by-states table.

        Whole numbers are taken as counted observations. Pass `sampled=False` where they are
        amounts or percentages, which have no sample size.
        """
        table = counts if isinstance(counts, CountTable) else CountTable.from_dense(counts)
        whole = bool(np.all(table.weight == np.round(table.weight)))
        if sampled and not whole:
            raise ValueError("sampled=True needs whole-number counts")
        entropy, dominance = observables.entropy(table), observables.dominance(table)
        if sampled is False or not whole:
            return cls(entropy, dominance, table)
        return cls(entropy, dominance, table, table.totals, uncertainty(table, entropy, dominance))

    @classmethod
    def from_metrics(cls, entropy: ArrayLike, dominance: ArrayLike | None = None) -> "Trajectory":
        """Take entropy (in nats) and dominance that were measured elsewhere.

        A continuous policy's entropy may be negative.
        """
        h = np.asarray(entropy, dtype=float)
        if h.ndim != 1 or np.isinf(h).any():
            raise ValueError("entropy must be one finite value per step")
        if dominance is None:
            return cls(h)
        d = np.asarray(dominance, dtype=float)
        if d.shape != h.shape or np.any((d < 0) | (d > 1)):
            raise ValueError("dominance must be one value per step, from 0 to 1")
        return cls(h) if np.isnan(d[~np.isnan(h)]).all() else cls(h, d)

    def scored(self, score: Score | ArrayLike) -> "Trajectory":
        """The same steps, with a score for each; NaN where there is none."""
        score = score if isinstance(score, Score) else Score(np.asarray(score, dtype=float))
        if score.values.shape != self.entropy.shape or np.isinf(score.values).any():
            raise ValueError("the score must be one finite value, or NaN, per step")
        return replace(self, score=score)

    @cached_property
    def continuous(self) -> bool:
        """Only a continuous distribution has a negative entropy, of which only changes matter.

        Rounding does not count, and nor does one value in a longer log.
        """
        allowed = 1 if len(self.entropy) >= SHORT_RUN else 0
        return bool(np.count_nonzero(self.entropy < -ROUNDING) > allowed)

    @cached_property
    def has_entropy(self) -> bool:
        """False for a log of a score alone."""
        return self.score is None or not np.isnan(self.entropy).all()

    @property
    def judged_values(self) -> Floats:
        """The entropy or, where there is none, the score."""
        return self.entropy if self.has_entropy or self.score is None else self.score.values

    @cached_property
    def measured(self) -> Ints:
        """The steps that are not gaps."""
        return not_nan(self.judged_values)


@dataclass(frozen=True)
class Trial:
    """A short run that branches off under an intervention; it holds the steps after the branch.

    It is `sequential` if whether to run it was decided from the results of earlier ones.
    """

    branch_step: int
    intervention: str
    trajectory: Trajectory
    sequential: bool = False

    def __post_init__(self) -> None:
        if not len(self.trajectory.measured):
            raise ValueError("a trial needs at least one measured step")


@dataclass(frozen=True)
class Outcome:
    """Trials that were judged elsewhere."""

    branch_step: int
    intervention: str
    trials: int
    recovered: int

    def __post_init__(self) -> None:
        if not 0 <= self.recovered <= self.trials or self.trials < 1:
            raise ValueError(
                f"{self.recovered} of {self.trials} trials cannot have recovered: "
                "trials must be at least 1, and recovered from 0 to trials"
            )


@dataclass(frozen=True, eq=False)
class Run:
    """A trajectory with all that is known about its recovery.

    `logged_recovery` is a P_rec per step that comes without a trial count; NaN where none.
    `repeating` marks the steps whose raw outputs repeat far more than the baseline's.
    `held_out` is a score on data that was not trained on, where the trajectory has another.
    `more_held_out` are any further ones, such as one for each benchmark.
    `within_prompt` is each step's entropy among the outputs for one prompt; NaN where unknown.
    `form` counts the same outputs by each aspect of their form, such as how they open.
    `finished` says that the last step is whole, however few samples it has.
    """

    trajectory: Trajectory
    trials: Sequence[Trial] = ()
    outcomes: Sequence[Outcome] = ()
    logged_recovery: Floats | None = None
    repeating: Bools | None = None
    held_out: Score | None = None
    within_prompt: Floats | None = None
    more_held_out: Sequence[Score] = ()
    form: Mapping[str, Trajectory] = field(default_factory=dict)
    finished: bool = False

    def __repr__(self) -> str:
        return f"Run({self.trajectory}, trials={len(self.trials)}, outcomes={len(self.outcomes)})"

    def __post_init__(self) -> None:
        missing = self.branch_steps and self.branch_steps - set(self.trajectory.measured.tolist())
        if missing:
            raise ValueError(f"trials branch at step {min(missing)}, which was not measured")
        run_here = {(trial.branch_step, trial.intervention) for trial in self.trials}
        elsewhere = [(outcome.branch_step, outcome.intervention) for outcome in self.outcomes]
        if len(run_here.union(elsewhere)) < len(run_here) + len(elsewhere):
            raise ValueError("an intervention at a branch step takes trials or one outcome")

    @property
    def held_out_scores(self) -> tuple[Score, ...]:
        return () if self.held_out is None else (self.held_out, *self.more_held_out)

    @property
    def branch_steps(self) -> set[int]:
        return {trial.branch_step for trial in self.trials} | {
            outcome.branch_step for outcome in self.outcomes
        }

    @property
    def interventions(self) -> set[str]:
        return {trial.intervention for trial in self.trials} | {
            outcome.intervention for outcome in self.outcomes
        }
