import numpy as np
import pytest

from collapsescope.core.collapse import Run, Trajectory, Trial, TrialPlan, measure, simulate
from collapsescope.core.collapse.arms import find_misplaced

FALL = np.repeat([6.0, 2], 10)


def misplaced(run):
    measured = measure(run)
    return find_misplaced(run, measured.arms, measured.entropy_noise)


def with_trials(entropy, arms):
    step = len(entropy) - 1
    trials = [Trial(step, name, Trajectory.from_metrics(h)) for name, h in arms]
    return Run(Trajectory.from_metrics(entropy), trials)


@pytest.mark.parametrize(
    ("starts", "refused"),
    [
        ({"control": 0.5, "fix": 0.5}, True),
        ({"control": 5, "fix": 5}, True),
        ({"fix": 0.5}, True),
        ({"control": 2.2, "fix": 6}, False),
        ({"control": 2, "greedy": 0.1}, False),
        ({"fix": 6, "greedy": 0.1}, False),
    ],
)
def test_controls_must_start_where_the_run_stood_and_a_fix_may_act_at_once(starts, refused):
    run = with_trials(FALL, [(name, [h] * 10) for name, h in starts.items()] * 3)
    assert (misplaced(run) is not None) == refused


@pytest.mark.parametrize("trials", [1, 3, 14])
def test_noisy_trials_of_the_run_itself_are_kept(trials):
    rng = np.random.default_rng(trials)
    for _ in range(100):
        arms = [("control", 2 * rng.lognormal(0, 0.3, 10)) for _ in range(trials)]
        assert misplaced(with_trials(FALL * rng.lognormal(0, 0.3, 20), arms)) is None


def test_controls_that_heal_quickly_are_kept():
    shares = [[0.02] * 50] * 10 + [[0.951] + [0.001] * 49] * 10
    assert misplaced(simulate(shares, 5000, [TrialPlan(19, "control", 10, 10)], seed=0)) is None


def test_the_runner_may_try_a_harmful_fix_before_its_first_control():
    trial = Trial(19, "greedy", Trajectory.from_metrics([0.1] * 10), sequential=True)
    assert misplaced(Run(Trajectory.from_metrics(FALL), [trial])) is None
