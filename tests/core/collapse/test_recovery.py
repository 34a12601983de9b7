import numpy as np
import pytest

from collapsescope.core.collapse import (
    Run,
    Thresholds,
    Trajectory,
    Trial,
    TrialPlan,
    Verdict,
    judge,
    measure,
    shares_with,
    simulate,
)

FALL = shares_with([3.8] * 6 + [1.5] * 4, [0.08] * 6 + [0.65] * 4, 50)


def judged(trials, branch=3, **thresholds):
    """Baseline 4 and H_min 2; at the branch step H is 1, so a quarter of the loss is 0.75."""
    made = [Trial(branch, name, Trajectory.from_metrics(values)) for name, values in trials]
    run = Run(Trajectory.from_metrics([4, 4, 1, 1]), made)
    return {
        each.intervention: each for each in judge(measure(run), Thresholds(**thresholds)).recoveries
    }


def test_a_rise_must_win_back_a_quarter_of_the_loss():
    found = judged([("token", [1.7] * 3), ("real", [1.8] * 3), ("worse", [0.5] * 3)])
    assert {name: each.recovered for name, each in found.items()} == {
        "real": 1,
        "token": 0,
        "worse": 0,
    }
    assert all(each.evidence.displaced == 1 for each in found.values())


def test_only_the_first_w_steps_count():
    trial = [("late", [1, 1, 4, 4])]
    assert [judged(trial, window=w)["late"].recovered for w in (2, 4, 10)] == [0, 1, 1]


def test_controls_raise_the_level_but_not_above_h_min():
    assert judged([("control", [1.5]), ("fix", [2.2])])["fix"].recovered == 0
    found = judged([("control", [3.5]), ("fix", [2.8])])
    assert (found["fix"].evidence.level, found["fix"].recovered, found["control"].recovered) == (
        2,
        1,
        1,
    )


def test_noise_comes_from_the_controls_where_they_scatter():
    found = judged([("control", [0.2]), ("control", [1.8]), ("fix", [2.9])])["fix"]
    assert found.evidence.noise == pytest.approx(2 * np.std([0.2, 1.8], ddof=1) * np.sqrt(1.5))
    assert found.recovered == 0


def test_controls_of_which_only_some_heal_do_not_hide_the_healing():
    found = judged([("control", [3.8])] * 8 + [("control", [1.0])] * 2)["control"]
    assert found.evidence.noise > 2
    assert found.recovered == 8


def test_a_healthy_system_that_stays_healthy_has_recovered():
    assert judged([("fix", [4, 4])], branch=1)["fix"].recovered == 1


def test_ties_go_to_the_highest_entropy_at_the_end_and_relapses_are_counted():
    found = judged([("a", [4, 4, 1]), ("b", [2, 3, 3])])
    assert list(found) == ["b", "a"]
    assert (found["a"].evidence.relapsed, found["b"].evidence.relapsed) == (1, 0)


def test_a_swap_of_the_dominant_state_is_counted():
    trial = Trial(1, "flip", Trajectory.from_counts([[50, 50], [0, 100]]))
    [arm] = judge(measure(Run(Trajectory.from_counts([[50, 50], [100, 0]]), [trial]))).recoveries
    assert arm.evidence.swapped == 1


def test_a_frozen_system_recovers_only_under_the_papers_rule():
    measurement = measure(simulate(FALL, 1000, [TrialPlan(9, "fix", 40, 0)], seed=0))
    judgement = judge(measurement)
    assert (judgement.verdict, judgement.firm, judgement.arms[0].recovered) == (
        Verdict.COLLAPSED,
        True,
        0,
    )
    assert judge(measurement, Thresholds(rule="displacement")).arms[0].recovered >= 38


def test_a_larger_sample_is_not_a_recovery():
    rng = np.random.default_rng(0)
    main = Trajectory.from_counts(rng.multinomial(100, np.full(80, 1 / 80), 4))
    larger = Trial(
        3, "fix", Trajectory.from_counts(rng.multinomial(20_000, np.full(80, 1 / 80), 5))
    )
    assert larger.trajectory.entropy.mean() > main.entropy[3] + 0.4
    assert judge(measure(Run(main, [larger])), Thresholds(h_min=4.3)).recoveries[0].recovered == 0


def test_a_trial_needs_a_measured_branch_step():
    with pytest.raises(ValueError, match="step 9"):
        judged([("fix", [1])], branch=9)
