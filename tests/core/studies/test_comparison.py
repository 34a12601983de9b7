import numpy as np
import pytest
from scipy import signal, stats

from collapsescope.core.studies.comparison import (
    Ending,
    EndLevel,
    gap,
    level,
    rank,
    with_bounded_spread,
)


def exact(*values):
    return [EndLevel(value, 0, 0) for value in values]


def run(score=None, entropy=1.0, **more):
    scored = None if score is None else EndLevel(score, 0.005, 0.03)
    return Ending(EndLevel(entropy, 0.01, 0.05), scored, **more)


def test_the_margin_is_half_of_welchs_interval():
    first, second = [3.1, 4.0, 5.2, 4.4, 3.9], [1.0, 3.5, 2.2]
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    found = gap(exact(*first), exact(*second), "score")
    assert (found.difference, found.margin) == pytest.approx(((low + high) / 2, (high - low) / 2))


def test_a_lone_run_varies_as_much_as_the_others_seeds():
    seeds = [1.0, 2.0, 3.0, 4.0]
    prediction = stats.t.ppf(0.975, 3) * np.std(seeds, ddof=1) * np.sqrt(1 + 1 / 4)
    assert gap(exact(6.0), exact(*seeds), "score").margin == pytest.approx(prediction)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_error_is_the_spread_of_the_level(correlation):
    noise = signal.lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=(200, 500)))
    found = [level(np.arange(500.0), each, 400, 499, "score") for each in noise]
    spread = np.std([each.value for each in found])
    assert np.mean([each.error for each in found]) == pytest.approx(spread, rel=0.2)


@pytest.mark.parametrize(
    ("settings", "best", "reason"),
    [
        ([[run(0.6)], [run(0.8)], [run(0.4)]], 1, "ahead"),
        ([[run(0.79)], [run(0.8)], [run(0.4)]], None, "noise"),
        ([[run(0.1, 5, failed=True)], [run(0.1, 0.1)]], 1, "sound"),
        ([[run(None, 5, failed=True)], [run(None, 0.1)]], 1, "sound"),
        ([[run(0.9, failed=True, late=True)], [run(0.5)]], None, "leader failed"),
        ([[run(0.9, failed=True)], [run(0.1, failed=True)]], None, "all failed"),
        ([[run(0.8, 0.1, contracted=True)], [run(0.79, 0.9)]], 1, "more diverse"),
        ([[run(0.8, 0.1, contracted=True)], [run(0.74, 0.9)]], None, "noise"),
        ([[run(0.8, 2)], [run(0.8, 3)]], None, "noise"),
        ([[run(None, 3, contracted=True)], [run(None, 2)]], None, "leader failed"),
        (
            [[run(None, 3), run(None, 3), run(None, 9, failed=True)], [run(None, 1)] * 3],
            None,
            "leader failed",
        ),
    ],
)
def test_who_wins_in_either_order(settings, best, reason):
    found, turned = rank(settings), rank(settings[::-1])
    assert (found.best, found.reason, turned.reason) == (best, reason, reason)
    assert turned.best == (None if best is None else len(settings) - 1 - best)


@pytest.mark.parametrize("settings", [2, 8])
def test_equal_settings_seldom_have_a_winner(settings):
    scores = np.random.default_rng(0).normal(0.5, 0.1, (300, settings, 3)).tolist()
    found = [rank([[run(score) for score in seeds] for seeds in each]).best for each in scores]
    assert np.mean([each is not None for each in found]) < 0.07


@pytest.mark.parametrize(("runs", "clear"), [(3, False), (12, True)])
def test_many_runs_that_agree_bound_the_spread_between_seeds(runs, clear):
    values = [*np.linspace(0.83, 0.87, runs), 0.7]
    endings = with_bounded_spread([Ending(None, EndLevel(value, 0.005, 0.08)) for value in values])
    assert gap([endings[-2].score], [endings[-1].score], "score").clear == clear
