import numpy as np
import pytest
from scipy import stats

from collapsescope.core.collapse import Trajectory, binomial, sampling
from collapsescope.core.collapse.observables import CountTable

COUNTS = np.array([4, 2, 3, 2, 4, 2, 1, 1])


def test_miller_madow_reference_value():
    bias = sampling.miller_madow_bias(CountTable.from_dense(COUNTS))[0]
    assert stats.entropy(COUNTS) + bias == pytest.approx(2.152592935)


def test_jackknife_equals_leaving_each_observation_out():
    n = COUNTS.sum()
    left_out = COUNTS @ [stats.entropy(COUNTS - one) for one in np.eye(len(COUNTS))] / n
    expected = (n - 1) * (stats.entropy(COUNTS) - left_out)
    assert sampling.jackknife_bias(CountTable.from_dense(COUNTS))[0] == pytest.approx(expected)


def test_fifty_equal_states_read_low_on_small_samples():
    expected = sampling.expected_entropy(np.full(50, 10_000.0), [50, 200])
    np.testing.assert_allclose(expected, [3.35, 3.78], atol=0.01)


@pytest.mark.parametrize("samples", [50, 200, 5000])
@pytest.mark.parametrize("shares", [[0.95, 0.05], [1] * 50, 1 / np.arange(1, 301), [8, 4, 2, 1]])
def test_intervals_cover_the_truth_or_say_that_the_sample_is_small(shares, samples):
    shares = np.divide(shares, np.sum(shares))
    drawn = np.random.default_rng(1).multinomial(samples, shares, 500)
    found = Trajectory.from_counts(drawn).uncertainty
    truth = stats.entropy(shares)
    covered = (found.entropy_low <= truth) & (truth <= found.entropy_high)
    assert np.mean(covered | found.too_small) >= 0.9
    assert (
        np.mean((found.dominance_low <= shares.max()) & (shares.max() <= found.dominance_high))
        >= 0.9
    )


def test_amounts_have_no_sample_size():
    assert Trajectory.from_counts([[0.5, 0.5]]).uncertainty is None
    assert Trajectory.from_counts([[50, 50]], sampled=False).samples is None


@pytest.mark.parametrize(("successes", "trials"), [(0, 14), (3, 20), (10, 10), (499, 1000)])
def test_exact_intervals_equal_scipys(successes, trials):
    test = stats.binomtest(successes, trials)
    assert binomial.interval(successes, trials) == pytest.approx(
        tuple(test.proportion_ci()), abs=1e-9
    )
    upper = stats.binomtest(successes, trials, alternative="less").proportion_ci().high
    assert binomial.upper_bound(successes, trials) == pytest.approx(upper, abs=1e-9)


def test_trials_needed_with_no_recovery():
    assert [binomial.trials_to_rule_out(each) for each in (0.2, 0.1, 0.05, 0.01)] == [
        14,
        29,
        59,
        299,
    ]
    assert binomial.extra_trials(0, 10, 0.2) == 4
    assert binomial.extra_trials(4, 20, 0.2) is None


def test_extra_trials_settle_it_four_times_in_five():
    extra = binomial.extra_trials(2, 20, 0.2)
    further = np.random.default_rng(0).binomial(extra, 0.1, 4000)
    assert 0.78 < np.mean(stats.binom.cdf(2 + further, 20 + extra, 0.2) <= 0.05) < 0.9
