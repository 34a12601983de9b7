"""The course `stalled`, and which score decides. All runs are synthetic."""

import numpy as np
import pandas as pd
import pytest

import collapsescope
from collapsescope.app.callbacks.lookout import Lookout

STEPS = np.arange(1, 201)
NOISE = np.random.default_rng(1).normal(0, 0.02, 200)
LEVEL, RISING = 0.3 + NOISE, np.linspace(0.1, 0.7, 200) + NOISE
BROKEN = np.where(STEPS > 120, 0.01, RISING)


def log(**columns):
    return pd.DataFrame({"step": STEPS, "entropy": 1.0, **columns})


def run_of(data):
    return collapsescope.audit(data).to_dict()["runs"][0]


def evaluated(values):
    return np.where(STEPS % 10 == 0, values, np.nan)


@pytest.mark.parametrize(
    ("steps", "course", "action", "checked"),
    [
        (200, "stalled", "test", True),
        (70, "steady", "watch", True),
        (30, "steady", "continue", False),
    ],
)
def test_a_level_score_has_stalled_once_the_run_is_long_enough(steps, course, action, checked):
    run = run_of(log(reward=LEVEL)[:steps])
    assert (run["course"], run["action"], run["best_step"]) == (course, action, None)
    assert any(finding["kind"] == "not_learning" for finding in run["findings"]) == checked
    assert ("not_learning" not in run["not_checked"]) == checked


@pytest.mark.parametrize(
    "columns",
    [
        {"reward": np.minimum(0.97 + NOISE, 1)},
        {"reward": np.minimum(500 + 100 * NOISE, 500)},
        {"reward": np.minimum(STEPS / 20, 0.5) + NOISE},
        {"reward": LEVEL, "eval_accuracy": evaluated(RISING)},
    ],
    ids=["at 1", "at 500", "learned at first", "better where held out"],
)
def test_a_run_that_has_learned_has_not_stalled(columns):
    assert run_of(log(**columns))["action"] == "continue"


@pytest.mark.parametrize(("steps", "status"), [(200, 1), (70, 2), (30, 2)])
def test_fail_on_stalled_never_passes_a_run_too_short_to_tell(cli, write, steps, status):
    path = write(log(reward=LEVEL)[:steps].to_csv(index=False))
    assert cli("audit", path, "--fail-on", "stalled")[0] == status


def test_a_callback_logs_it_as_4_and_tells_of_it_once_and_late():
    lookout = Lookout(stop=True, fail_on="stalled")
    news = [lookout.step(step, {"reward": score}).news for step, score in enumerate(LEVEL, 1)]
    assert [step for step, told in enumerate(news, 1) if told] == [150]
    assert (lookout.scalars()["collapsescope/course"], lookout.stopping) == (4, True)


def test_the_tasks_score_comes_before_a_reward_with_a_penalty_in_it():
    run = run_of(log(**{"critic/rewards/mean": RISING, "critic/score/mean": BROKEN}))
    assert (run["course"], run["broke_at"]) == ("broken", 121)


def test_any_held_out_score_can_show_a_break():
    held_out = {"val/gsm8k/acc": evaluated(RISING), "val/math/acc": evaluated(BROKEN)}
    run = run_of(log(reward=RISING, **held_out))
    assert (run["course"], run["score_name"]) == ("broken", "val/math/acc")


def test_a_held_out_score_at_its_floor_overrules_nothing():
    assert run_of(log(reward=BROKEN, eval_accuracy=evaluated(0)))["course"] == "broken"


def test_the_best_step_is_not_one_where_the_held_out_score_was_poor():
    dip = np.interp(STEPS, [0, 40, 140, 170, 200], [0.5, 0.6, 0.1, 0.45, 0.45])
    reward = np.interp(STEPS, [0, 140, 200], [0.2, 0.6, 0.58]) + NOISE
    assert run_of(log(reward=reward, eval_accuracy=evaluated(dip)))["best_step"] <= 60


@pytest.mark.parametrize(
    "reward",
    [np.where(STEPS > 195, 0.45, RISING), np.interp(STEPS, [0, 100, 200], [0.1, 0.7, 0.5]) + NOISE],
    ids=["just dropped", "sliding"],
)
def test_a_falling_score_is_watched(reward):
    run = run_of(log(reward=reward))
    assert (run["action"], run["tone"]) == ("watch", "warning")
    assert run["headline"].startswith("Slipping: reward is falling")


@pytest.mark.parametrize(("last_real", "course"), [(200, "steady"), (140, "broken")])
def test_zeros_between_evaluations_are_gaps_and_zeros_in_their_place_are_not(last_real, course):
    held_out = np.where((STEPS % 10 == 0) & (last_real >= STEPS), RISING, 0)
    run = run_of(log(reward=RISING, val_accuracy=held_out))
    assert run["course"] == course
    assert sum(step["held_out_score"] is not None for step in run["steps"]) == 20
