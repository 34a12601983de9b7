import numpy as np
import pytest
from scipy import stats

from collapsescope.core.collapse import (
    Thresholds,
    Trajectory,
    Verdict,
    judge,
    measure,
    shares_with,
    simulate,
)


def steady(shares, samples, seed, steps=50):
    return simulate(np.tile(shares, (steps, 1)), samples, seed=seed)


@pytest.mark.parametrize(("steps", "length"), [(2, 1), (8, 2), (19, 4), (20, 5), (400, 5)])
def test_baseline_length(steps, length):
    assert len(measure(Trajectory.from_metrics(np.full(steps, 2.0))).baseline.steps) == length


@pytest.mark.parametrize(("highest", "d_max"), [(0.1, 0.3), (0.6, 0.8)])
def test_default_thresholds(highest, d_max):
    entropy = [2.4, 2.6] + [2.5] * 6
    judgement = judge(measure(Trajectory.from_metrics(entropy, [0.05, highest] + [0.05] * 6)))
    assert (judgement.h_min, judgement.d_max) == pytest.approx((1.25, d_max))


def test_a_run_that_starts_on_one_state_takes_its_most_diverse_steps():
    counts = [[100, 0]] * 10 + [[50, 50]] * 5 + [[60, 40]] * 10
    measurement = measure(Trajectory.from_counts(counts))
    assert measurement.baseline.steps.tolist() == [10, 11, 12, 13, 14]
    assert judge(measurement).verdicts.tolist() == [-1] * 10 + [Verdict.HEALTHY] * 15


def test_a_final_step_cut_short_decides_nothing():
    judgement = judge(measure(Trajectory.from_counts([[50, 50]] * 8 + [[40, 0]])))
    assert (judgement.verdict, judgement.verdicts[-1]) == (Verdict.HEALTHY, -1)


def test_one_step_gets_no_verdict():
    with pytest.raises(ValueError, match="at least 2"):
        measure(Trajectory.from_counts([[1, 2], [0, 0]]))


@pytest.mark.parametrize(
    ("shares", "samples"),
    [
        ([0.95, 0.05], 200),
        ([0.5, 0.5], 30),
        ([0.02] * 50, np.geomspace(1000, 4, 50).astype(int)),
        ([0.6, 0.3, 0.1], np.geomspace(1000, 4, 50).astype(int)),
    ],
)
def test_noise_raises_no_alarms(shares, samples):
    alarms = [
        judge(measure(steady(shares, samples, seed))).warned_at is not None for seed in range(150)
    ]
    assert np.mean(alarms) < 0.04


def test_a_concentrated_run_that_loses_its_minority_is_caught():
    run = simulate([[0.95, 0.05]] * 40 + [[1, 0]] * 10, 200, seed=0)
    assert judge(measure(run)).contracted_at == 40


def test_limits_stricter_than_the_defaults_apply_to_small_steps_too():
    measurement = measure(Trajectory.from_counts([[250] * 4] * 8 + [[2, 0, 0, 0]] + [[250] * 4]))
    assert judge(measurement).warned_at is None
    assert judge(measurement, Thresholds(h_min=0.9, d_max=0.5)).contracted_at == 8


def test_smoothing_is_on_only_where_noise_makes_the_verdict_flicker():
    trend = np.r_[np.full(50, 1.0), np.linspace(1, 0.2, 450)]
    noisy = Trajectory.from_metrics(trend * np.random.default_rng(0).lognormal(0, 0.35, 500))

    def changes(**options):
        return np.count_nonzero(np.diff(judge(measure(noisy, **options)).verdicts))

    assert changes() <= 3
    assert measure(Trajectory.from_metrics(trend)).signal.smoothing == 1


def test_the_simulator_reaches_the_entropy_asked_for_and_repeats():
    shares = shares_with([3.8, 2.0], [0.08, 0.55], 50)
    np.testing.assert_allclose(stats.entropy(shares, axis=1), [3.8, 2.0], atol=1e-6)
    np.testing.assert_allclose(shares.max(axis=1), [0.08, 0.55])
    first, again, other = (
        simulate(shares, 100, seed=seed).trajectory.entropy for seed in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()
