import json
import math

import pandas as pd
import pytest
from reader_tools import series
from support import column

WANDB = (
    '"Step","a - train/entropy","a - train/entropy__MIN","a - train/entropy__MAX",'
    '"b - 2 - train/entropy","b - 2 - train/entropy__MIN","b - 2 - train/entropy__MAX"\n'
    '"0","2","1","3","4","4","4"\n"1","","","","3","3","3"\n"2","0.5","0","1","","",""\n'
)
TENSORBOARD = "Wall time,Step,Value\n1.7e9,0,2\n1.7e9,10,9\n1.8e9,10,0.5\n"
MLFLOW = (
    "run_id,key,value,step,timestamp\n"
    "r,loss,9,0,1\nr,entropy,2,0,2\nr,loss,8,1,3\nr,entropy,0.5,1,4\n"
)
TRAINER = {
    "global_step": 20,
    "log_history": [
        {"epoch": 0.5, "step": 10, "loss": 1.0, "entropy": 2},
        {"epoch": 0.5, "step": 10, "eval_loss": 1.0, "eval_entropy": 7},
        {"epoch": 1.0, "step": 20, "loss": 0.9, "entropy": 0.5},
        {"epoch": 1.0, "step": 20, "train_runtime": 12.0},
    ],
}


def entropies(result):
    return {run["name"]: column(run, "entropy") for run in result["runs"]}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("wandb.csv", WANDB, {"a": [2, 0.5], "b - 2": [4, 3]}),
        ("run-a-tag-train_entropy.csv", TENSORBOARD, {"main": [2, 0.5]}),
        ("metrics.csv", MLFLOW, {"r": [2, 0.5]}),
        ("trainer_state.json", json.dumps(TRAINER, indent=2), {"main": [2, 0.5]}),
        ("trainer_state.json", json.dumps(TRAINER), {"main": [2, 0.5]}),
        ("across.csv", "metric,0,1\nloss,9,8\nentropy,2,0.5\n", {"main": [2, 0.5]}),
        (
            "log.jsonl",
            '{"step":0,"m":{"entropy":2}}\n{"step":1,"m":{"entropy":0.5}}\n{"st',
            {"main": [2, 0.5]},
        ),
    ],
)
def test_trainers_exports(audit, write, name, content, expected):
    assert entropies(audit(write(content, name))) == expected


def test_exports_of_other_metrics_are_refused(refused, write):
    assert "not entropy" in refused(write(TENSORBOARD, "run-a-tag-train_loss.csv"))
    assert "no entropy" in refused(write(WANDB.replace("entropy", "kl")))


@pytest.mark.parametrize(
    ("header", "options"), [("Entropy (bits)", []), ("H", ["--entropy-unit", "bits"])]
)
def test_bits_become_nats(audit, write, header, options):
    result = audit(write(f"step,{header}\n0,3\n1,1\n"), *options)
    assert entropies(result)["main"] == pytest.approx([math.log(8), math.log(2)])


def test_several_files_are_several_runs(audit, write):
    files = (
        write("step,entropy\n0,2\n1,2\n", "big.csv"),
        write("step,x,y\n0,1,1\n1,5,0\n", "small.csv"),
    )
    assert entropies(audit(*files)) == {"big": [2, 2], "small": [pytest.approx(math.log(2)), 0]}


def test_a_run_too_short_to_judge_is_named_and_the_rest_are_judged(audit, write):
    result = audit(write("run,step,entropy\na,0,2\na,1,2\nb,0,2\n"))
    assert (list(entropies(result)), result["skipped_runs"]) == (["a"], ["b"])


def test_a_workbook_with_two_tables_asks_for_the_sheet(audit, refused, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for sheet, top in (("old", 1), ("new", 3)):
            pd.DataFrame({"step": [0, 1], "entropy": [top, 1]}).to_excel(
                book, sheet_name=sheet, index=False
            )
    assert "--sheet" in refused(path)
    assert entropies(audit(path, "--sheet", "new")) == {"main": [3, 1]}


def test_stable_baselines_logs_minus_the_entropy(audit, write):
    header = "time/fps,time/iterations,time/total_timesteps,train/entropy_loss,train/value_loss\n"
    rows = "900,1,2048,,\n800,2,4096,-0.686,50\n810,3,6144,-0.5,30\n805,4,8192,-0.1,20\n"
    [run] = audit(write(header + rows))["runs"]
    assert [(each["step"], each["entropy"]) for each in run["steps"]][:2] == [
        (2048, None),
        (4096, 0.686),
    ]


@pytest.mark.parametrize(
    ("name", "sign", "options"),
    [
        ("ppo_kl_0.02.csv", "", {}),
        ("stage_2_8_bit.csv", "", {}),
        ("run-a-tag-actor_entropy_loss.csv", "", {}),
        ("run-a-tag-train_entropy_loss.csv", "-", {}),
        ("run-a-tag-train_entropy_loss.csv", "-", {"entropy": "Value"}),
    ],
)
def test_what_a_tensorboard_downloads_name_says(name, sign, options):
    text = f"Wall time,Step,Value\n1.7e9,1,{sign}2\n1.8e9,2,{sign}0.5\n"
    assert series(text, name, **options) == {1: 2, 2: 0.5}


def test_two_runs_of_one_name_both_survive(audit, write):
    found = entropies(audit(write(WANDB.replace("b - 2", "a"))))
    assert found == {"a": [2, 0.5], "a (2)": [4, 3]}


def test_values_all_at_step_0_are_counted_in_time_order():
    rows = "entropy,1,0,30\nentropy,3,0,9\nreward,5,0,10\nentropy,2,0,20\n"
    assert series("key,value,step,timestamp\n" + rows) == {1: 3, 2: 2, 3: 1}


@pytest.mark.parametrize(
    ("header", "states"),
    [
        ("#OTU ID,day1,day2", (4001, 4008)),
        ("sku,2020,2021", (4001, 4008)),
        ("sku,1,2", (4008, 4001)),
        ("maker,Q1,Q2", "ab"),
    ],
)
def test_states_down_the_side(header, states):
    found = series(f"{header}\n{states[0]},5,9\n{states[1]},5,0\n")
    assert list(found.values()) == pytest.approx([math.log(2), 0])


def test_numbers_on_both_sides(refused, write):
    assert list(series("tokens,1,2\n100,5,5\n200,9,0\n")) == [100, 200]
    assert "--time" in refused(write("sku,1,2\n4001,5,9\n4008,5,0\n"))


@pytest.mark.parametrize("time", ["17000000000{:02}", "2026-01-01 00:00:{:02}"])
def test_an_mlflow_export_that_is_sorted_by_step_still_shows_its_rollback(time):
    logged = [*((step, 1) for step in range(1, 11)), (5, 3), (6, 3)]
    rows = sorted((step, at, value) for at, (step, value) in enumerate(logged))
    lines = [f"entropy,{value},{step},{time.format(at)}\n" for step, at, value in rows]
    assert series("key,value,step,timestamp\n" + "".join(lines)) == {
        1: 1,
        2: 1,
        3: 1,
        4: 1,
        5: 3,
        6: 3,
    }


def test_an_unnamed_download_says_beside_its_verdict_what_it_was_taken_for(audit, write):
    def kinds(name, *options):
        [run] = audit(write(TENSORBOARD, name), *options)["runs"]
        return [finding["kind"] for finding in run["findings"]]

    assert "unnamed_metric" in kinds("PPO_1.csv")
    level = write("Wall time,Step,Value\n" + "".join(f"1.7e9,{step},2\n" for step in range(20)))
    assert audit(level)["runs"][0]["action"] == "watch"
    assert "unnamed_metric" not in kinds("PPO_1.csv", "--entropy", "Value") + kinds("entropy.csv")


@pytest.mark.parametrize(
    "rewards",
    [
        [0.1, 0.3, 0.6, 0.8, 0.8, 0.8, 0.02, 0.02],
        [0, 0, 0.1, 0.2, 0.4, 0.5],
        [500, 480, 200, 90, 40],
        [-150, -400, -900, -1200],
    ],
)
def test_an_unnamed_download_that_looks_like_a_reward_gets_no_verdict_on_variety(
    refused, audit, write, rewards
):
    rows = "".join(f"1.7e9,{step},{reward}\n" for step, reward in enumerate(rewards))
    path = write(f"Wall time,Step,Value\n{rows}", "PPO_1.csv")
    assert "--score Value" in refused(path)
    assert audit(path, "--score", "Value")["runs"][0]["verdict"] is None
    assert list(series(path.read_text(), entropy="Value").values()) == rewards
