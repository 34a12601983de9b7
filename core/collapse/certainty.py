"""How sure a verdict that rests on trials is: its deciding bound, and each reason for doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from . import binomial
from .recovery import Recovery

Doubt = Literal[
    "few trials", "early branch", "noisy", "untried", "old trials", "no trial count", "later steps"
]

# Trials whose noise is above this share of the entropy lost could miss a real recovery
# (docs/method.md, Verdicts).
FIRM_NOISE_SHARE = 0.2


@dataclass(frozen=True)
class Certainty:
    """`bound` is the one-sided bound, at level 1 - `alpha`, on `deciding`'s recovery rate.

    Where the trials' "later steps" contradict the verdict, `window` is the W that changes it most
    plainly. It is None if they turn too near their end for any window's mean to show it.
    """

    doubts: tuple[Doubt, ...]
    deciding: Recovery | None = None
    bound: float | None = None
    alpha: float = binomial.ALPHA
    window: int | None = None

    @property
    def firm(self) -> bool:
        return not self.doubts


def certainty_of_collapse(
    arms: Sequence[Recovery],
    epsilon: float,
    *,
    branch_contracted: bool,
    entropy_lost: float,
    untried: bool,
) -> Certainty:
    """Every admissible intervention must be shown to fail, so the highest upper bound decides.

    The paper's 3 of 20 allows a true rate of 34%:

    >>> arms = [Recovery(1, "fix", trials=20, recovered=3)]
    >>> given = dict(branch_contracted=True, entropy_lost=2, untried=False)
    >>> sure = certainty_of_collapse(arms, 0.2, **given)
    >>> sure.doubts, round(sure.bound, 2)
    (('few trials',), 0.34)
    """
    deciding = max(arms, key=lambda arm: arm.upper_bound)
    bound = deciding.upper_bound
    contradicted, window = _later_steps(arms, epsilon, recovers=False)
    checks: dict[Doubt, bool] = {
        "few trials": bound > epsilon,
        "early branch": not branch_contracted,
        "noisy": any(
            arm.evidence and arm.evidence.noise >= FIRM_NOISE_SHARE * entropy_lost for arm in arms
        ),
        "untried": untried,
        "later steps": contradicted,
    }
    return Certainty(_holding(checks), deciding, bound, window=window)


def certainty_of_recovery(arms: Sequence[Recovery], epsilon: float, *, old: bool) -> Certainty:
    """The best of several arms looks better than it is, so they share the 5% (Bonferroni).

    >>> arms = [Recovery(1, "fix", 10, 10), Recovery(1, "control", 10, 0)]
    >>> round(certainty_of_recovery(arms, 0.2, old=False).bound, 3)  # 0.025^(1/10)
    0.692
    """
    best, alpha = arms[0], binomial.ALPHA / len(arms)
    bound = best.lower_bound(alpha)
    contradicted, window = _later_steps(arms, epsilon, recovers=True)
    checks: dict[Doubt, bool] = {
        "few trials": bound <= epsilon,
        "old trials": old,
        "later steps": contradicted,
    }
    return Certainty(_holding(checks), best, bound, alpha, window)


def _holding(checks: dict[Doubt, bool]) -> tuple[Doubt, ...]:
    return tuple(doubt for doubt, holds in checks.items() if holds)


def _later_steps(
    arms: Sequence[Recovery], epsilon: float, *, recovers: bool
) -> tuple[bool, int | None]:
    """Whether the steps beyond W give the other verdict, and the window that would."""
    later = [arm.beyond() for arm in arms if arm.beyond]
    if not later:
        return False, None
    # No window changes an outcome that was judged elsewhere.
    given = max((arm.rate for arm in arms if not arm.beyond), default=0.0)
    best = np.max([beyond.rates for beyond in later], axis=0, initial=given)
    plainest = best.argmin() if recovers else best.argmax()
    if (best[plainest] > epsilon) != recovers:
        return True, int(later[0].windows[plainest])
    return (max(given, *(beyond.at_end for beyond in later)) > epsilon) != recovers, None
