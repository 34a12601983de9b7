import numpy as np
import pytest
from scipy.stats import fisher_exact

from collapsescope.core.studies.setting_effects import on_breaking, on_score


def test_the_chance_of_a_lone_switch_is_fishers():
    switch, broke = [True] * 4 + [False] * 4, np.array([1, 1, 1, 0, 0, 0, 0, 0], bool)
    [effect] = on_breaking({"switch": switch}, broke)
    assert effect.chance == pytest.approx(fisher_exact([[3, 1], [0, 4]]).pvalue, abs=0.03)


def test_settings_that_move_together_are_not_told_apart():
    table = {"batch": [8.0] * 3 + [64.0] * 5, "accumulate": [1.0] * 3 + [8.0] * 5, "x": "abababab"}
    [effect] = on_breaking(table, np.arange(8) < 3)
    assert (effect.division.name, effect.confounded) == ("batch", ("accumulate",))


def test_both_effects_of_a_grid_are_found_the_stronger_first():
    a, b, idle = (axis.ravel() for axis in np.meshgrid([0.0, 1], [0.0, 1], np.arange(5.0)))
    scores = 3 * b + a + np.random.default_rng(0).normal(0, 0.1, 20)
    found = on_score({"a": a.tolist(), "b": b.tolist(), "idle": idle.tolist()}, scores, 0.2)
    assert [(effect.division.name, effect.firm) for effect in found] == [("b", True), ("a", True)]


def test_noise_seldom_blames_a_setting():
    rng = np.random.default_rng(0)
    tables = ({name: rng.random(20).tolist() for name in "abcd"} for _ in range(60))
    assert sum(bool(on_score(table, rng.normal(size=20), 2)) for table in tables) <= 8
