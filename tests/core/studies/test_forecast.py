import numpy as np
import pytest

from collapsescope.core.studies.forecast import forecast

TIME, FUTURE = np.arange(1.0, 201), np.arange(201.0, 401)


def noise(seed, size=0.005):
    return np.random.default_rng(seed).normal(0, size, len(TIME))


def test_the_range_holds_the_step_at_which_a_straight_fall_meets_its_limit():
    # 2 - 0.005 · step is 0.9 at step 220.
    found = forecast(TIME, 2 - 0.005 * TIME + noise(0, 0.01), FUTURE)
    earliest, likely, latest = FUTURE[list(found.crossing(0.9))]
    assert found.trend == "falling"
    assert earliest <= 220 <= latest
    assert likely == pytest.approx(220, abs=12)
    assert found.crossing(0.1).latest is None


@pytest.mark.parametrize("fall", [2 - TIME / 300, 2 * 0.5 ** (TIME / 300)])
def test_a_clean_fall_is_not_expected_to_level_off(fall):
    # Both are 1 at step 300.
    earliest, likely, _ = forecast(TIME, fall + noise(0), FUTURE).crossing(1)
    assert FUTURE[earliest] <= 300
    assert FUTURE[likely] == pytest.approx(300, abs=5)


def test_a_noisy_straight_fall_seldom_meets_its_limit_before_the_band_does():
    found = (forecast(TIME, 2 - TIME / 260 + noise(seed, 0.1), FUTURE) for seed in range(50))
    assert np.mean([FUTURE[path.crossing(1).earliest] <= 260 for path in found]) >= 0.9


def test_a_power_law_stays_in_the_band():
    found, truth = forecast(TIME, TIME**-0.5 * np.exp(noise(0, 0.02)), FUTURE), FUTURE**-0.5
    assert np.all((found.low < truth) & (truth < found.high))


@pytest.mark.parametrize("drop_at", [0, 60, 130, 190])
def test_a_level_run_has_no_trend_and_keeps_its_level_after_a_drop(drop_at):
    level = np.where(drop_at < TIME, 2.0, 3.0)
    found = [forecast(TIME, level + noise(seed, 0.03), FUTURE) for seed in range(100)]
    assert np.mean([each.trend == "none" for each in found]) >= 0.9
    assert np.median([each.entropy[-1] for each in found]) == pytest.approx(2, abs=0.02)


def test_the_band_holds_four_in_five_of_a_level_runs_next_steps():
    found = [forecast(TIME, 2 + noise(seed, 0.05), FUTURE) for seed in range(100)]
    later = 2 + noise(100, 0.05)
    held = [np.mean((each.low < later) & (later < each.high)) for each in found]
    assert np.mean(held) == pytest.approx(0.8, abs=0.08)


def test_units_and_a_glitch_change_little():
    entropy = np.exp(-TIME / 200 + noise(1))
    plain = forecast(TIME, entropy, FUTURE)
    other = forecast(5e9 + 1e3 * TIME, 7 * entropy, 5e9 + 1e3 * FUTURE)
    assert other.low == pytest.approx(7 * plain.low)
    entropy[[150, -1]] = 0, 40
    assert forecast(TIME, entropy, FUTURE).entropy == pytest.approx(plain.entropy, rel=0.03)


@pytest.mark.parametrize("start", [1.0, 2.0])
def test_a_fall_after_a_rise_or_a_plateau_is_a_trend(start):
    entropy = np.interp(TIME, [1, 120, 200], [start, 2, 1.5]) + noise(0, 0.02)
    found = forecast(TIME, entropy, FUTURE)
    assert found.trend == "falling"
    assert found.low[19] < 1.375 < found.high[19]


def test_a_rise_is_named_but_not_carried_forward():
    found = forecast(TIME, 1 + TIME / 200 + noise(0), FUTURE)
    assert found.trend == "rising"
    assert np.ptp(found.entropy) == 0
    assert found.high[-1] > 2.3


def test_a_continuous_entropy_falls_through_zero():
    found = forecast(TIME, 1 - TIME / 200, FUTURE, continuous=True)
    assert found.entropy[9] == pytest.approx(-0.05, abs=0.002)


@pytest.mark.parametrize("level", [0.0, 1.3])
def test_a_constant_stays_so(level):
    found = forecast(TIME, np.full(200, level), FUTURE)
    assert found.trend == "none"
    assert np.r_[found.low, found.high] == pytest.approx(level, abs=1e-9)
