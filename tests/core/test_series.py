import numpy as np
import pandas as pd
import pytest
from scipy import stats

from collapsescope.core import series

NORMAL = np.random.default_rng(0).normal(0, 2, 4000)


def test_the_median_estimator_is_scipys_mad_of_the_changes():
    expected = stats.median_abs_deviation(np.diff(NORMAL), scale="normal") / np.sqrt(2)
    assert series.noise_sd(NORMAL) == pytest.approx(expected)


@pytest.mark.parametrize("trim", [None, 0.05])
def test_noise_ignores_a_slope_a_few_jumps_and_gaps(trim):
    values = NORMAL + 3 * np.arange(4000) + 500 * (np.arange(4000) // 1000)
    values[[7, 900]] = np.nan
    assert series.noise_sd(values, trim=trim) == pytest.approx(2, rel=0.05)


def test_a_reward_that_is_mostly_zero_has_noise_once_trimmed():
    rewards = np.random.default_rng(0).binomial(1, 0.2, 4000).astype(float)
    assert series.noise_sd(rewards) == 0
    assert series.noise_sd(rewards, trim=0.05) == pytest.approx(np.sqrt(0.2 * 0.8), rel=0.15)


def test_the_line_is_scipys():
    x = np.sqrt(np.arange(50.0))
    line, expected = series.fit_line(x, NORMAL[:50] + x), stats.linregress(x, NORMAL[:50] + x)
    found = line.slope, line.slope_error(line.residual_sd)
    assert found == pytest.approx((expected.slope, expected.stderr))


def test_the_best_split_leaves_the_least_squares():
    values = NORMAL[:40]
    left = [cut * values[:cut].var() + (40 - cut) * values[cut:].var() for cut in range(1, 40)]
    expected = np.argmin(left) + 1, 40 * values.var() - min(left)
    assert series.best_split(values) == pytest.approx(expected)


@pytest.mark.parametrize("width", [1, 4, 9])
def test_the_rolling_median_is_pandas(width):
    expected = pd.Series(NORMAL[:50]).rolling(width).median().dropna()
    np.testing.assert_allclose(series.rolling_median(NORMAL[:50], width), expected)


@pytest.mark.parametrize("at", [0, 1, 10, 18, 19])
def test_a_spike_goes_wherever_it_is_and_a_step_stays(at):
    clean = np.repeat([1.0, 5], [5, 15])
    spiked = np.where(np.arange(20) == at, 40, clean)
    assert series.without_spikes(spiked, limit=1).tolist() == clean.tolist()
