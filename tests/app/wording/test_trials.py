from types import SimpleNamespace

import pytest

from collapsescope.app.findings import cautions
from collapsescope.app.reports.trials import trial_columns
from collapsescope.app.wording import advice, verdict
from collapsescope.core.collapse import Run, Trajectory, Trial, judge, measure


def result_of(entropy, score=None):
    main, trial = Trajectory.from_metrics([4] * 10 + [1] * 10), Trajectory.from_metrics(entropy)
    if score is not None:
        main, trial = main.scored([0.2] * 10 + [0.8] * 10), trial.scored(score)
    measurement = measure(Run(main, [Trial(19, "fix", trial)] * 14))
    return SimpleNamespace(measurement=measurement, judgement=judge(measurement), label=str)


@pytest.mark.parametrize(
    ("entropy", "doubt", "step"),
    [
        ([1] * 10 + [4] * 20, "over 14 steps, it would be recoverable", "window of 14 steps"),
        ([2] * 10 + [1] * 20, "over 14 steps, it would be collapsed", "window of 14 steps"),
        ([1] * 90 + [4] * 10, "come back near their end", "run longer trials"),
    ],
)
def test_later_steps_are_told_with_the_window_that_would_change_the_verdict(entropy, doubt, step):
    result = result_of(entropy)
    assert doubt in verdict.how_sure(result)
    assert step in advice._to_settle(result, result.judgement.certainty)


def test_trials_that_lost_the_score_are_counted_and_named():
    result = result_of([4] * 10, [0.1] * 10)
    assert trial_columns(result)["Lost the score"] == [14]
    assert (
        'lost the score, which is no fix: 14 of "fix"'
        in dict(cautions._on_the_trials(result))["spoiled"]
    )
    assert "Lost the score" not in trial_columns(result_of([4] * 10))
