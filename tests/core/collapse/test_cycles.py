import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from collapsescope.core.collapse import Trajectory, Verdict, judge, measure
from collapsescope.core.collapse.cycles import DAY, find_cycle


def noise(steps, seed=0):
    return np.random.default_rng(seed).normal(0, 0.04, steps)


def shares(slope):
    weights = np.arange(1, 101) ** -float(slope)
    return weights / weights.sum()


def weeks(days, start, *, then=(), since=np.inf, weekend_samples=4000):
    """Counts whose weekends have under a third of the weekdays' effective states."""
    rng, time = np.random.default_rng(start), np.arange(days) + start
    counts = [
        rng.multinomial(
            weekend_samples if day % 7 > 4 else 4000,
            shares((then if at >= since else (0.7, 1.5))[int(day % 7 > 4)]),
        )
        for at, day in enumerate(time)
    ]
    return measure(Trajectory.from_counts(counts), axis=time * 1.0 * DAY, dated=True)


@pytest.mark.parametrize("days", [13, 16, 30])
@pytest.mark.parametrize("weekend_samples", [4000, 500])
def test_a_steady_week_never_warns_on_whichever_day_it_ends(days, weekend_samples):
    for start in range(7):
        measured = weeks(days, start, weekend_samples=weekend_samples)
        assert judge(measured).warned_at is None
        assert measured.cut_short is None and not measured.shifts


@pytest.mark.parametrize("start", range(7))
def test_a_fall_beneath_the_cycle_warns_on_its_first_day(start):
    assert judge(weeks(35, start, then=(1.45, 2.1), since=30)).warned_at == 30


def new_log(first_day, dips, hours=24):
    """From that many days after a Monday. Where `dips` has an x, 50 even states become one."""
    counts = [[1000] + [1] * 49 if dip == "x" else [20] * 50 for dip in dips]
    counts = np.repeat(counts, 24 // hours, axis=0)
    time = (4 + first_day + np.arange(len(counts)) * hours / 24) * DAY
    return judge(measure(Trajectory.from_counts(counts), axis=time, dated=True))


@pytest.mark.parametrize("hours", [24, 1])
@pytest.mark.parametrize(
    ("first_day", "dips"),
    [(0, ".....x"), (0, ".....xx"), (0, ".....xx.."), (0, "....xx"), (3, "..xx.....xx")],
)
def test_a_new_logs_weekends_are_at_most_a_warning(first_day, dips, hours):
    found = new_log(first_day, dips, hours)
    assert found.contracted_at is None
    assert found.verdict is (Verdict.WARNING if dips[-1] == "x" else Verdict.HEALTHY)


@pytest.mark.parametrize(
    ("first_day", "dips"),
    [(0, ".....xxx"), (0, "....xxx"), (0, "..x"), (0, "........x"), (3, ".........x")],
    ids=["goes on to Monday", "three days", "Wednesday", "Tuesday", "last Saturday was fine"],
)
def test_a_fall_that_is_no_weekend_contracts_from_its_first_day(first_day, dips):
    found = new_log(first_day, dips)
    assert (found.verdict, found.contracted_at) == (Verdict.UNTESTED, dips.index("x"))


def test_a_deeper_weekend_warns_though_the_weekdays_hold():
    assert judge(weeks(35, 0, then=(0.7, 2.3), since=28)).warned_at == 33


@pytest.mark.parametrize("start", range(7))
def test_a_cycle_that_a_collapse_has_flattened_lifts_nothing(start):
    judgement = judge(weeks(63, start, then=(3, 3), since=21))
    assert judgement.warned_at == 21
    assert set(judgement.verdicts[28:]) == {Verdict.UNTESTED}


@pytest.mark.parametrize(
    ("every", "steps", "dip", "names"),
    [
        ("h", 96, lambda time: time.hour < 6, ["daily"]),
        (
            "h",
            840,
            lambda time: 1.0 * (time.hour < 6) + (time.day_of_week > 4),
            ["daily", "weekly"],
        ),
        ("B", 40, lambda time: time.day_of_week == 4, ["weekly"]),
        ("MS", 36, lambda time: time.month == 12, ["yearly"]),
        ("W", 170, lambda time: np.cos(time.day_of_year / 58.1), ["yearly"]),
    ],
)
def test_calendar_cycles_are_named_and_taken_out_despite_gaps(every, steps, dip, names):
    time = pd.date_range("2021-01-04", periods=steps, freq=every).as_unit("ms")
    series = 5 - 1.0 * np.asarray(dip(time)) + noise(steps)
    series[[17, 30]] = np.nan
    cycle = find_cycle(series, time.astype("int64"), dated=True)
    assert [each.name for each in cycle.periods] == names
    assert np.nanstd(cycle.without(series)) < 0.08
    assert np.isnan(cycle.without(series)[[17, 30]]).all()


@pytest.mark.parametrize("period", [2, 5, 24, 30.4])
def test_any_period_is_found_in_numbered_steps_beside_a_trend(period):
    steps = np.arange(600)
    series = 5 + np.cos(2 * np.pi * steps / period) / 2 - steps / 600 + noise(600)
    [found] = find_cycle(series, 50 * steps).periods
    assert found.length == pytest.approx(50 * period, rel=0.003)


def test_noise_staircases_and_single_dips_are_no_cycles():
    rng, steps = np.random.default_rng(3), np.arange(120)
    wandering = lfilter([0.1], [1, -0.8], rng.normal(size=(100, 120)))
    assert sum(find_cycle(4 + each) is not None for each in wandering) < 5
    for shape in (steps // 30, abs(steps - 60) < 20, np.exp(-steps / 20)):
        assert find_cycle(4 - shape / 2 + noise(120)) is None
