import numpy as np
import pytest

from collapsescope.core.collapse import Run, Trajectory, Trial, Verdict, judge, measure
from collapsescope.core.collapse.trajectory import Score

FALL = Trajectory.from_metrics([4] * 50 + [1] * 50)
BACK = Trajectory.from_metrics([4] * 10)
# It gains 0.6 without noise, so a trial may end at 0.74.
LEARNED = np.repeat([0.2, 0.8], 50)
NONE = [np.nan]


def judged(scores, main=LEARNED, trial=BACK):
    trials = [Trial(99, "fix", trial.scored(each)) for each in scores]
    return judge(measure(Run(FALL.scored(main), trials)))


@pytest.mark.parametrize(
    ("score", "lost"),
    [
        ([0.75] * 10, 0),
        ([0.73] * 10, 1),
        ([0.3] * 5 + [0.8] * 5, 0),
        ([0.9] * 7 + [0.3] * 3, 1),
        ([0.1] + NONE * 9, 1),
        (NONE * 10, 0),
    ],
)
def test_a_trial_may_give_up_a_tenth_of_the_gain(score, lost):
    (fix,) = judged([score]).recoveries
    assert (fix.evidence.lost_score, fix.evidence.spoiled, fix.recovered) == (lost, lost, 1 - lost)


def test_a_fix_that_destroys_the_score_is_no_fix():
    scores = [[0.0] * 10] * 14
    assert judged(scores).verdict is Verdict.COLLAPSED


def test_lower_may_be_better():
    loss = Score(1 - LEARNED, lower_is_better=True)
    assert [judged([[end] * 10], loss).arms[0].recovered for end in (0.1, 0.9)] == [1, 0]


def test_noise_alone_rarely_loses_a_score_that_never_gained():
    rng = np.random.default_rng(0)
    arms = [
        judged(rng.normal(0.5, 0.1, (20, 10)), rng.normal(0.5, 0.1, 100)).arms[0] for _ in range(30)
    ]
    assert np.mean([arm.rate for arm in arms]) > 0.93


def test_an_unchanging_score_is_kept():
    assert judged([[0.1] * 10], [0.1] * 100).arms[0].recovered == 1


def test_a_score_on_other_steps_or_only_after_the_window_counts():
    gaps = Trajectory.from_metrics([4, np.nan] * 15)
    assert judged([[np.nan, 0.1] * 15], trial=gaps).arms[0].recovered == 0
    assert judged([NONE * 29 + [0.1]], trial=gaps).arms[0].recovered == 0


@pytest.mark.parametrize(("values", "lost"), [([0.8] * 6 + NONE * 4, 1), (NONE + [0.8] * 9, 0)])
def test_a_score_that_turns_to_nan_for_good_is_lost(values, lost):
    score = Score(values, not_a_number=np.isnan(values))
    assert judged([score]).arms[0].evidence.lost_score == lost


def test_a_score_lost_after_the_window_is_a_doubt():
    found = judged([[0.8] * 10 + [0] * 10] * 14, trial=Trajectory.from_metrics([4] * 20))
    assert (found.verdict, found.certainty.doubts) == (Verdict.RECOVERABLE, ("later steps",))
