import numpy as np
import pytest
from scipy import stats

from collapsescope.core.collapse import (
    Outcome,
    Run,
    Score,
    Thresholds,
    Trajectory,
    Trial,
    judge,
    measure,
)
from collapsescope.core.studies.trials import p_higher, p_higher_rate, rank_fixes

ENTROPY = [3] * 5 + [2, 1, 0.5, 0.5]


def ranked(trials=(), outcomes=(), sign=1, **limits):
    score = Score(sign * np.linspace(0, 1, 9), lower_is_better=sign < 0)
    measured = measure(Run(Trajectory.from_metrics(ENTROPY).scored(score), trials, outcomes))
    return rank_fixes(measured, judge(measured, Thresholds(**limits)))


def arm(name, back, of=12, *, wait=1, score=1.0):
    """The trials that come back do so at step `wait`."""
    logs = [[0.5] * (wait - 1) + [3] * (11 - wait)] * back + [[0.5] * 10] * (of - back)
    return [Trial(8, name, Trajectory.from_metrics(h).scored([score] * 10)) for h in logs]


@pytest.mark.parametrize(
    ("trials", "best", "decided_by"),
    [
        (arm("a", 4, score=1.3) + arm("b", 12), "b", ("recovery",)),
        (arm("a", 12, wait=1) + arm("b", 11, wait=4, score=1.3), "b", ("score",)),
        (arm("a", 12, wait=4) + arm("b", 12, wait=2), "b", ("steps",)),
        (arm("a", 12, score=0.1) + arm("b", 9), "b", ()),
        (arm("a", 12) + arm("control", 12), "control", ()),
        (arm("a", 12) + arm("b", 11), None, ()),
        (arm("a", 12, wait=4) + arm("b", 8, wait=1), None, ()),
        (arm("a", 4) + arm("b", 0), None, ()),
        (arm("a", 1) + arm("b", 0), None, ()),
    ],
)
def test_recovery_comes_first_then_the_score_then_the_steps(trials, best, decided_by):
    found = ranked(trials)
    assert (found.best and found.best.intervention, found.decided_by) == (best, decided_by)
    assert found.best in (None, found.fixes[0])


def test_the_figures_are_in_the_scores_own_direction():
    found = ranked(arm("a", 12, wait=3, score=-1.25) + arm("b", 12, score=-1), sign=-1)
    figures = [(fix.intervention, fix.score_change, fix.steps_taken) for fix in found.fixes]
    assert figures == [("a", -0.25, 3), ("b", 0, 1)]


def test_a_fix_that_is_not_admissible_is_not_ranked():
    found = ranked(arm("a", 12) + arm("b", 8), interventions=("b",))
    assert [fix.intervention for fix in found.fixes] == ["b"]


@pytest.mark.parametrize(("rate", "fixes", "trials"), [(0.6, 2, 30), (0.8, 4, 14)])
def test_among_equal_fixes_one_is_seldom_named(rate, fixes, trials):
    draws = np.random.default_rng(0).binomial(trials, rate, (200, fixes)).tolist()
    outcomes = [[Outcome(8, str(at), trials, k) for at, k in enumerate(row)] for row in draws]
    assert np.mean([ranked(outcomes=each).best is not None for each in outcomes]) < 0.05


def test_the_p_values_are_scipys():
    rng = np.random.default_rng(0)
    for _ in range(20):
        a, b = (rng.integers(0, 5, rng.integers(3, 30)).astype(float) for _ in range(2))
        expected = stats.mannwhitneyu(a, b, alternative="greater", method="asymptotic").pvalue
        assert p_higher(a, b) == pytest.approx(expected)
    expected = stats.chi2_contingency([[25, 5], [7, 7]]).pvalue / 2
    assert p_higher_rate(25, 30, 7, 14) == pytest.approx(expected)
