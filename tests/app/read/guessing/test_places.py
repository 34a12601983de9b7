"""Synthetic logs, with the column names of verl, TRL, Stable-Baselines3, RLlib and W&B."""

import pytest
from support import column

FALL = [2.0, 2.0, 1.9, 1.5, 0.5, 0.1]
STEPS = [10, 20, 30, 40, 50, 60]
SECONDS = [61.2, 58.9, 60.4, 55.0, 57.35, 41.7]
ELAPSED = [61, 120, 180, 235, 292, 334]
DATES = [f"2024-03-0{day}" for day in range(1, 7)]
DURATIONS = [
    {"timing_s/step": SECONDS},
    {"timing_s/step": sorted(SECONDS, reverse=True)},
    {"timing_s/gen": ELAPSED},
    {"step_time": SECONDS},
    {"step_time": sorted(SECONDS)},
    {"time/step": SECONDS},
    {"time/step": sorted(SECONDS)},
    {"time": sorted(SECONDS, reverse=True)},
    {"speed/iteration": SECONDS},
    {"time": SECONDS},
    {"time/fps": ELAPSED},
    {"perf/time_per_step": SECONDS},
    {"time/time_elapsed": ELAPSED},
]


def table(columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("duration", DURATIONS)
def test_a_duration_is_never_the_clock(audit, write, duration):
    [run] = audit(write(table(duration | {"actor/entropy": FALL, "grpo_step": STEPS})))["runs"]
    assert (column(run, "step"), column(run, "entropy")) == (STEPS, FALL)
    result = audit(write(table(duration | {"actor/entropy": FALL})))
    [run] = result["runs"]
    assert (column(run, "step"), column(run, "entropy")) == ([1, 2, 3, 4, 5, 6], FALL)
    assert "numbered from 1" in " ".join(result["notes"])


@pytest.mark.parametrize(
    "step",
    [
        "training/global_step",
        "train/global_step",
        "time/total_timesteps",
        "timesteps_total",
        "training_iteration",
        "grpo_step",
    ],
)
def test_a_training_step_comes_before_other_clocks(audit, write, step):
    others = {
        "_step": range(6),
        "date": DATES,
        "timestamp": [1_700_000_000 + each for each in ELAPSED],
        "epoch": [0, 0, 0, 1, 1, 1],
        "max_steps": [500] * 6,
        "eval/step": ["", "", 1, "", "", 2],
    }
    [run] = audit(write(table(others | {step: STEPS, "entropy": FALL})))["runs"]
    assert column(run, "step") == STEPS


def test_an_episodes_length_is_not_the_clock(audit, write):
    log = {"episode": STEPS, "steps": [200, 13, 170, 25, 90, 31], "entropy": FALL}
    assert column(audit(write(table(log)))["runs"][0], "step") == STEPS


def test_a_rounded_epoch_loses_no_row(audit, write):
    log = {"epoch": [0.0, 0.0, 0.01, 0.01, 0.01, 0.02], "entropy": FALL}
    assert column(audit(write(table(log)))["runs"][0], "entropy") == FALL


def test_shuffled_rows_keep_a_clock_of_fractions(audit, write):
    log = {"time": [1.5, 0.5, 2.0, 0.0, 2.5, 1.0], "entropy": [3, 5, 2, 6, 1, 4]}
    assert column(audit(write(table(log)))["runs"][0], "entropy") == [6, 5, 4, 3, 2, 1]


def test_rows_are_numbered_within_each_run(audit, refused, write):
    file = write(table({"entropy": FALL, "model": "ababab"}))
    assert '"model"' in refused(file)
    runs = audit(file, "--run", "model")["runs"]
    assert [column(run, "step") for run in runs] == [[1, 2, 3]] * 2
    assert [column(run, "entropy") for run in runs] == [FALL[::2], FALL[1::2]]


def test_states_need_a_clock(refused, write):
    assert "--time" in refused(write("state,count\nb,5\na,3\nc,4\nd,1\n"))


def test_numbered_prompts_are_no_clock(refused, write):
    rows = (f"Say thing {n},This is an answer of some length about {n}\n" for n in range(40))
    assert "one version's answers" in refused(write("prompt,text\n" + "".join(rows)))
