"""Has a feedback-driven system collapsed?

>>> counts = [[25, 25, 25, 25], [26, 24, 27, 23], [70, 10, 10, 10], [97, 1, 1, 1]]
>>> judgement = judge(measure(Trajectory.from_counts(counts)))
>>> str(judgement.verdict), judgement.contracted_at
('untested', 3)

The names below are the public interface; the modules behind them are not. Examples in this
package take these names, and numpy as np, to be imported. Equation numbers are those of *Entropy
Collapse: Empirical Detection and Recovery Limits in AI Systems*.
"""

from .judgement import Judgement, Verdict, judge
from .limits import Thresholds
from .measurement import Measurement, measure
from .observables import displacement, distance_from, dominance, effective_states, entropy, stress
from .simulation import TrialPlan, shares_with, simulate
from .trajectory import Outcome, Run, Score, Trajectory, Trial

__all__ = [
    "Judgement",
    "Measurement",
    "Outcome",
    "Run",
    "Score",
    "Thresholds",
    "Trajectory",
    "Trial",
    "TrialPlan",
    "Verdict",
    "displacement",
    "distance_from",
    "dominance",
    "effective_states",
    "entropy",
    "judge",
    "measure",
    "shares_with",
    "simulate",
    "stress",
]
