"""The score that a run would reach by spending all of its entropy.

The law is that of Cui et al., "The Entropy Mechanism of Reinforcement Learning for Reasoning
Language Models" (arXiv:2505.22617): score = b - a · exp(H).
"""

from typing import NamedTuple

import numpy as np

from collapsescope.core.collapse.trajectory import MOST_NATS
from collapsescope.core.series import Floats

from .forecast import LEAST_RECENT, MIN_FITTED, RECENT_SHARE


class CeilingRecord(NamedTuple):
    """From the first half of the real training runs that were given a ceiling.

    error: its mean error as their final score, as a share of that of "no change".
    passed: how many of them ended above it.
    """

    runs: int
    error: float
    passed: int


RECORD = CeilingRecord(runs=15, error=0.5, passed=11)


def law_ceiling(entropy: Floats, score: Floats) -> float | None:
    """b - a, in the score's unit, by least squares. Higher scores are better.

    None unless the score has risen as entropy fell, and has more to gain.

    >>> h = np.linspace(1, 0.5, 10)
    >>> round(law_ceiling(h, 0.9 - 0.2 * np.exp(h)), 6)
    0.7
    """
    if len(score) < MIN_FITTED or entropy.max() > MOST_NATS:
        return None
    states = np.exp(entropy)
    usual = states.sum() / len(states)
    if (together := (states - usual) @ (score - score[0])) >= 0 or not np.ptp(states):
        return None
    top = score.sum() / len(score) + together / ((states - usual) ** 2).sum() * (1 - usual)
    return float(top) if top > _level(score) else None


def score_ceiling(entropy: Floats, score: Floats) -> float | None:
    """The law's ceiling, if the first half's was nearer today's score than "no change" was.

    On most real runs it is not.

    >>> h = np.linspace(1, 0.1, 40)
    >>> round(score_ceiling(h, 0.9 - 0.2 * np.exp(h)), 6)
    0.7
    >>> score_ceiling(h, np.minimum(0.9 - 0.2 * np.exp(h), 0.5)) is None  # it stopped rising
    True
    """
    half = len(score) // 2
    if (earlier := law_ceiling(entropy[:half], score[:half])) is None:
        return None
    now = _level(score)
    supported = abs(earlier - now) < abs(_level(score[:half]) - now)
    return law_ceiling(entropy, score) if supported else None


def _level(score: Floats) -> float:
    recent = score[-max(int(RECENT_SHARE * len(score)), LEAST_RECENT) :]
    return float(recent.sum() / len(recent))
