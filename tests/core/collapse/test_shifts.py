import numpy as np
import pytest
from scipy.signal import lfilter

from collapsescope.core.collapse import Trajectory, measure
from collapsescope.core.collapse.shifts import find_shifts


def found(shape, sd=0.03):
    series = 4 + shape + np.random.default_rng(0).normal(0, sd, len(shape))
    return find_shifts(series, np.flatnonzero(~np.isnan(series)))


@pytest.mark.parametrize(("steps", "at"), [(12, 6), (60, 57), (900, 401), (20_000, 19_990)])
def test_a_shift_is_dated_to_the_step_and_sized(steps, at):
    [shift] = found(-0.6 * (np.arange(steps) >= at))
    assert shift.step == at
    assert (shift.before, shift.after) == pytest.approx((4, 3.4), abs=0.05)


def test_each_of_several_shifts_is_found_across_gaps():
    shape = np.repeat([0, -1, -0.5, -2], 25)
    shape[[10, 25, 26]] = np.nan
    assert [each.step for each in found(shape)] == [27, 50, 75]


def test_a_shift_on_a_decline_is_sized_without_the_decline():
    steps = np.arange(100)
    [shift] = found(-steps / 100 - 0.5 * (steps >= 60))
    assert (shift.step, shift.size) == (60, pytest.approx(-0.5, abs=0.1))


@pytest.mark.parametrize("steps", [20, 100, 3000])
@pytest.mark.parametrize("sd", [0, 0.03])
def test_a_smooth_decline_is_no_staircase(steps, sd):
    time = np.linspace(0, 1, steps)
    for shape in (-3 * time, -3 * time**2, 2 * np.exp(-6 * time), -np.tanh(6 * time - 3)):
        assert not found(shape, sd)


@pytest.mark.parametrize("low", [slice(30, 31), slice(30, 34), slice(0, 1), slice(58, 60)])
def test_what_has_not_lasted_is_no_shift(low):
    shape = np.zeros(60)
    shape[low] = -1
    assert not found(shape)


@pytest.mark.parametrize("memory", [0, 0.6, 0.9])
def test_steady_runs_seldom_show_one(memory):
    shocks = np.random.default_rng(1).normal(size=(200, 160))
    runs = lfilter([0.15], [1, -memory], shocks)[:, 80:]
    assert sum(bool(found(each, 0)) for each in runs) < 10


def test_a_smaller_sample_of_the_same_system_is_no_shift():
    rng, even = np.random.default_rng(0), np.full(500, 1 / 500)
    run = Trajectory.from_counts(rng.multinomial([5000] * 15 + [500] * 15, even))
    assert find_shifts(run.entropy, run.measured)
    assert not measure(run).shifts
