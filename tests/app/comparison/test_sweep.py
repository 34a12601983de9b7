"""Synthetic sweeps in folders, as trainers and trackers leave them; and one real sweep."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import yaml

from collapsescope import InputError, compare
from collapsescope.app.read.run_folders.run_settings import harmless


def log(top=0.8, steps=100, seed=0, breaks=False):
    step, rng = np.arange(steps + 1), np.random.default_rng(seed)
    done = 1 - np.exp(-step / 20)
    reward = np.where(breaks & (step > 60), 0, top * done) + rng.normal(0, 0.005, len(step))
    return pd.DataFrame({"step": step, "entropy": 1 - done / 2, "reward": reward})


def folders(root, runs, file="config.json", dump=json.dumps):
    for name, (config, table) in runs.items():
        (root / name / file).parent.mkdir(parents=True)
        (root / name / file).write_text(dump(config))
        table.to_csv(root / name / "progress.csv", index=False)
    return root


def by_name(found, field):
    return {run["name"]: run[field] for run in found.to_dict()["runs"]}


GRID = {
    name: ({"optim": {"lr": rate}, "seed": at}, log(seed=at, breaks=rate > 1e-4))
    for at, (name, rate) in enumerate(zip("abcdef", [1e-5] * 3 + [1e-3] * 3, strict=True))
}


@pytest.mark.parametrize(
    ("file", "dump"),
    [("config.json", json.dumps), ("hparams.yml", yaml.dump), ("params/agent.yaml", yaml.dump)],
)
def test_configs_group_the_seeds_and_explain_the_breaks(tmp_path, file, dump):
    found = compare(folders(tmp_path, GRID, file, dump))
    assert found.groups == {"optim.lr=1e-05": list("abc"), "optim.lr=0.001": list("def")}
    [effect] = found.to_dict()["settings"]
    assert (effect["name"], effect["runs"], effect["other_runs"]) == ("optim.lr", 3, 3)
    assert effect["text"].startswith("With optim.lr = 0.001, 3 of 3 runs broke, against 0 of 3")


def test_a_setting_names_the_groups(tmp_path):
    runs = {name: (config | {"x": name, "y": 1}, table) for name, (config, table) in GRID.items()}
    assert compare(folders(tmp_path, runs), run="lr").best_group == "optim.lr=1e-05"
    with pytest.raises(InputError, match=r'Every run has y=1.*"optim\.lr"'):
        compare(tmp_path, run="y")


def test_a_number_that_a_log_holds_fixed_is_a_setting():
    found = compare({"a": log().assign(beta=0.1), "b": log(seed=1).assign(beta=0.0)})
    assert by_name(found, "settings") == {"a": {"beta": 0.1}, "b": {"beta": 0.0}}


def test_mlflows_params_are_read_from_both_stores(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as store:
        store.executescript(
            "CREATE TABLE runs (run_uuid, name, lifecycle_stage, experiment_id, start_time);"
            "CREATE TABLE experiments (experiment_id, lifecycle_stage);"
            "CREATE TABLE tags (run_uuid, key, value); CREATE TABLE params (run_uuid, key, value);"
            "CREATE TABLE metrics (run_uuid, key, step, value, is_nan, timestamp);"
        )
        for name, rate in ("a", "0.1"), ("b", "0.2"):
            points = [(step, float(rate) + 1 / (step + 1)) for step in range(9)]
            store.execute("INSERT INTO runs VALUES (?, ?, 'active', 0, 0)", (name, name))
            store.execute("INSERT INTO params VALUES (?, 'actor/lr', ?)", (name, rate))
            store.executemany(
                f"INSERT INTO metrics VALUES ('{name}', 'entropy', ?, ?, 0, 0)", points
            )
            files = {
                "meta.yaml": f"artifact_uri: x\nrun_name: {name}\n",
                "params/actor/lr": rate,
                "metrics/entropy": "".join(f"1700000000000 {h} {step}\n" for step, h in points),
            }
            for file, content in files.items():
                path = tmp_path / "mlruns/0" / name / file
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
        store.commit()
    for place in "mlflow.db", "mlruns":
        found = by_name(compare(tmp_path / place), "settings")
        assert found == {"a": {"actor.lr": 0.1}, "b": {"actor.lr": 0.2}}


def test_only_numbers_booleans_and_short_choices_are_kept():
    kept = {"lr": 1e-5, "max_new_tokens": 512, "bf16": True, "loss_type": "dr_grpo"}
    dropped = {
        "password": "hunter",
        "hubToken": "abc",
        "db": {"pin": 1234},
        "extra": "sk-abc",
        "blob": "A8f3k2Lq9Zx7Wm4P",
        "cache": "/home/ann/cache",
        "server": "gpu1.example.com",
        "slack_id": 12345,
        "/home/ann": {"size": 1},
    }
    assert harmless(kept | dropped | {"kl": {"value": "1e-2"}}) == kept | {"kl": 0.01}


def test_a_config_that_cannot_be_read_costs_only_its_settings(tmp_path):
    found = compare(folders(tmp_path, GRID, "config.yaml", lambda config: "a: [b: {"))
    assert (len(found.runs), found.to_dict()["settings"]) == (6, [])


def test_unfinished_runs_are_kept_or_stopped_by_where_the_others_stood():
    runs = {name: log(0.8, seed=seed) for seed, name in enumerate("abcd")}
    found = compare(runs | {"good": log(0.9, steps=25), "poor": log(0.2, steps=30)})
    assert by_name(found, "decision") == dict.fromkeys([*runs, "good"], "keep") | {"poor": "stop"}
    equal = by_name(found, "at_equal_steps")["good"]
    assert (equal["place"], equal["among"]) == (1, 6)
    assert equal["score"] == pytest.approx(0.9 * (1 - np.exp(-22.5 / 20)), abs=0.01)


def test_copies_are_named_and_are_no_seeds():
    found = compare({"fix": [log(0.83)] * 3, "control": [log(0.8)] * 3})
    assert found.best is None
    assert by_name(found, "copy_of")["fix/seed3"] == "fix/seed1"
    assert "copies of one run" in compare({"a": log(), "b": log()}).headline


def test_the_real_sweep(shared):
    found = compare(shared / "sweep")
    record, short = found.to_dict(), by_name(found, "left_out")
    causes = [(e["name"], e["value"]) for e in record["settings"] if e["outcome"] == "breaking"]
    assert causes == [("epochs_per_rollout_batch", 8), ("loss_type", "grpo_no_clip")]
    assert sum(map(bool, by_name(found, "copy_of").values())) == 6
    decisions = by_name(found, "decision")
    assert sum(bool(decisions[name]) for name in short if short[name] == "too short") == 6
