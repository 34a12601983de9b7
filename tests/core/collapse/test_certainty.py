import numpy as np
import pytest

from collapsescope.core.collapse import (
    Outcome,
    Run,
    Thresholds,
    Trajectory,
    Trial,
    Verdict,
    judge,
    measure,
)

FALL = Trajectory.from_metrics([4] * 10 + [1] * 10)


def judged(arms, outcomes=(), **limits):
    """H is 1 at the branch step, so a trial's mean must beat 1 + 3/4. Each arm has 14 trials."""
    trials = [Trial(19, name, Trajectory.from_metrics(h)) for name, h in arms.items()] * 14
    return judge(measure(Run(FALL, trials, outcomes)), Thresholds(**limits))


@pytest.mark.parametrize(
    ("fix", "verdict", "window", "other"),
    [
        # (10 + 4 (w - 10)) / w > 1.75 from w = 14.
        ([1] * 10 + [4] * 20, Verdict.COLLAPSED, 14, Verdict.RECOVERABLE),
        # (20 + (w - 10)) / w <= 1.75 from w = 14.
        ([2] * 10 + [1] * 20, Verdict.RECOVERABLE, 14, Verdict.COLLAPSED),
    ],
)
def test_later_steps_make_a_verdict_provisional_and_name_the_window(fix, verdict, window, other):
    arms = {"fix": fix, "control": [1] * 12}
    found = judged(arms)
    assert (found.verdict, found.certainty.doubts) == (verdict, ("later steps",))
    assert found.certainty.window == window
    assert judged(arms, window=window).verdict is other
    assert judged(arms, window=window - 1).verdict is verdict


@pytest.mark.parametrize("fix", [[1] * 90 + [4] * 10, [4] * 20 + [1] * 10])
def test_a_turn_too_late_to_move_any_windows_mean_is_still_a_doubt(fix):
    sure = judged({"fix": fix}).certainty
    assert (sure.doubts, sure.window) == (("later steps",), None)


@pytest.mark.parametrize("level", [1, 4])
def test_later_steps_that_agree_leave_it_firm(level):
    assert judged({"fix": [level] * 500, "control": [1] * 3}).firm


def test_a_relapse_is_no_doubt_where_another_fix_holds():
    relapsing = {"brief": [2] * 10 + [1] * 20}
    assert judged(relapsing | {"lasting": [3] * 30}).firm
    assert judged(relapsing, outcomes=[Outcome(19, "elsewhere", 14, 14)]).firm


def test_only_admissible_interventions_can_contradict():
    assert judged({"slow": [1] * 10 + [4] * 20, "fix": [1] * 30}, interventions=("fix",)).firm


@pytest.mark.parametrize("rule", ["restoration", "displacement"])
def test_rates_under_longer_windows_are_what_those_windows_give(rule):
    rng = np.random.default_rng(0)

    def trial(name):
        steps = rng.integers(5, 40)
        entropy, score = rng.normal(0, [[0.3], [0.05]], (2, steps)).cumsum(axis=1)
        h = 1 + abs(entropy) + (0.8 if name == "fix" else 0)
        return Trial(19, name, Trajectory.from_metrics(h).scored(1 + score))

    main = FALL.scored(np.minimum(np.arange(20) / 10, 1))
    measured = measure(Run(main, [trial(name) for name in ["control", "fix"] * 12]))

    def arms(window):
        found = judge(measured, Thresholds(window=window, rule=rule, delta=0.9)).recoveries
        return {each.intervention: each for each in found}

    for name, arm in arms(10).items():
        later = arm.beyond()
        assert later.rates.tolist() == [arms(window)[name].rate for window in later.windows]
    assert any(len(set(arm.beyond().rates)) > 1 for arm in arms(10).values())
