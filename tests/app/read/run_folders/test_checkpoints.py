"""The checkpoint to go back to. The synthetic log is best from step 40, and breaks at 60."""

import json
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import trainer_log

import collapsescope
from collapsescope.app.read.read import read
from collapsescope.app.read.run_folders.run_folder import with_run_folders
from collapsescope.app.read.source import Source
from collapsescope.app.wording import checkpoints, planner


def run_folder(place, *names):
    place.mkdir(parents=True)
    (place / "log.csv").write_text(trainer_log("broken"))
    for name in names:
        path = place / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir() if name.endswith("/") else path.touch()
    return place


@pytest.mark.parametrize(
    ("name", "resume"),
    [
        ("checkpoint-{}/", "resume_from_checkpoint="),
        ("_collapsescope/checkpoint-{}/", "resume_from_checkpoint="),
        ("_supervised/kept/checkpoint-{}/", "resume_from_checkpoint="),
        ("checkpoints/project/experiment/global_step_{}/", "trainer.resume_from_path="),
        ("logs/rl_model_{}_steps.zip", "reset_num_timesteps=False"),
        ("checkpoints/step_{}.zip", "reset_num_timesteps=False"),
        ("checkpoints/epoch=0-step={}.ckpt", "ckpt_path="),
        ("model_{}.pt", "resume from"),
        ("ckpt_000{}.pth", "resume from"),
    ],
)
def test_each_trainers_checkpoints_are_found(audit, tmp_path, name, resume):
    folder = run_folder(tmp_path / "run", *map(name.format, (10, 50, 60, 90)))
    [run] = audit(folder)["runs"]
    assert run["checkpoint"] == str(folder / name.format(50))
    assert resume in run["next_step"]
    assert run["checkpoint"] in run["next_step"]


@pytest.mark.parametrize(
    "names",
    [
        [],
        ["a/checkpoint-50/", "b/checkpoint-40/"],
        ["checkpoint_000003/"],
        ["checkpoint-500/"],
        ["global_step_50/data.pt"],
        ["_supervised/attempt-1/checkpoint-50/", "earlier_1/checkpoints/step_50.zip"],
    ],
)
def test_none_is_named_that_may_not_resume_this_run(audit, tmp_path, names):
    [run] = audit(run_folder(tmp_path / "run", *names))["runs"]
    assert run["checkpoint"] is None
    assert "is left" not in run["next_step"]


def test_it_says_when_none_is_left(audit, tmp_path):
    [run] = audit(run_folder(tmp_path / "run", "checkpoint-80/") / "log.csv")["runs"]
    assert run["checkpoint"] is None
    assert "No checkpoint from before the break is left" in run["next_step"]


def test_each_run_of_a_sweep_has_its_own(audit, tmp_path):
    first = run_folder(tmp_path / "sweep" / "a", "checkpoint-50/")
    run_folder(tmp_path / "sweep" / "b")
    found = {run["name"]: run["checkpoint"] for run in audit(tmp_path / "sweep")["runs"]}
    assert found == {"a": str(first / "checkpoint-50"), "b": None}


def test_nothing_that_is_shared_holds_the_users_folders(cli, tmp_path):
    folder = run_folder(tmp_path / "private-place" / "run", "checkpoint-50/")
    bundle, report = tmp_path / "audit.zip", tmp_path / "audit.html"
    assert cli("audit", folder, "--bundle", bundle, "--report", report)[0] == 0
    shutil.rmtree(folder)
    assert cli("verify", bundle)[0] == 0
    with zipfile.ZipFile(bundle) as archive:
        contents = [report.read_bytes(), *map(archive.read, archive.namelist())]
        [run] = json.loads(archive.read("results.json"))["runs"]
    assert run["checkpoint"] == "checkpoint-50"
    assert not any(b"private-place" in content for content in contents)


def test_nor_does_a_comparison(cli, tmp_path):
    runs = [run_folder(tmp_path / "private-place" / name, "checkpoint-50/") for name in "ab"]
    (runs[1] / "log.csv").write_text(trainer_log("broken", shift=0.1))
    assert cli("compare", *runs, "--report", tmp_path / "compared.html")[0] == 0
    assert "private-place" not in (tmp_path / "compared.html").read_text()


def test_the_real_case(audit, shared):
    cases = shared / "cases" / "training"
    trials = ["--trials", cases / "rollback_trials.csv"]
    [run] = audit(cases / "rotated_checkpoints", *trials)["runs"]
    assert run["checkpoint"] == str(cases / "rotated_checkpoints" / "checkpoint-80")
    assert (run["action"], run["verdict"]) == ("roll_back", "untested")


def trial(step, intervention, seed, steps):
    """Entropy never comes back. Only "cure" keeps the score past step 60."""
    at, noise = np.arange(steps) + step + 1, np.random.default_rng(seed).normal(0, 0.005, steps)
    reward = np.where((at < 60) | (intervention == "cure"), 0.8, 0)
    return pd.DataFrame({"step": at, "entropy": 0.4 + noise, "reward": reward + noise})


@pytest.mark.parametrize("unlogged", [[], ["entropy"]])
def test_trials_start_at_the_checkpoint_and_run_past_the_break(tmp_path, unlogged):
    folder = run_folder(tmp_path / "run", "checkpoint-48/", "checkpoint-70/")
    log = folder / "log.csv"
    pd.read_csv(log).drop(columns=unlogged).to_csv(log, index=False)
    result = collapsescope.run_trials(
        folder, lambda **order: trial(**order).drop(columns=unlogged), ["cure", "placebo"]
    )
    assert result.step == 48
    rates = {name: kept / trials for name, (kept, trials) in result.recovered.items()}
    assert rates == {"cure": 1, "placebo": 0, "control": 0}
    [run] = result.audit.to_dict()["runs"]
    assert (run["action"], run["best_fix"]) == ("roll_back", "cure")
    assert 'Apply "cure": the score survived' in run["next_step"]
    assert "not sure" not in run["next_step"]


def test_the_planners_default_settles_a_broken_run(tmp_path):
    folder = run_folder(tmp_path / "run", "checkpoint-48/")
    judged = collapsescope.audit(folder)._judged
    start = checkpoints.branch_step(judged.results[0])
    plan = pd.DataFrame(planner.template(judged, judged.results[0], start, 14, ["cure"]))
    # Eleven steps to the break, and the window of ten from there.
    assert (plan["step"].min(), plan["step"].max()) == (49, 69)
    plan["entropy"] = 0.4
    plan["reward"] = np.where((plan["step"] < 60) | (plan["intervention"] == "cure"), 0.8, 0)
    assert collapsescope.audit(folder, trials=plan).to_dict()["runs"][0]["best_fix"] == "cure"


def test_a_trials_command_is_given_the_checkpoint(cli, tmp_path):
    folder = run_folder(tmp_path / "run", "checkpoint-48/")
    command = f"{sys.executable} -S -c 'import sys; sys.exit(sys.argv[1])' "
    words = ["--command", command + "{checkpoint} {intervention} {out}", "--intervention", "cure"]
    words += ["--out", tmp_path / "trials.csv", "--max-trials", 1]
    assert str(folder / "checkpoint-48") in cli("trials", folder, *words)[2]
    assert 'Pass --from one of "48"' in cli("trials", folder, *words, "--from", 20)[2]


def test_a_lone_log_among_others_is_not_lent_their_checkpoints(tmp_path):
    folder = run_folder(tmp_path / "logs", "old_checkpoints/checkpoint-10/")
    log = Source.from_path(folder / "log.csv")
    assert with_run_folders(read([log]), [log]).runs[0].checkpoints
    (folder / "other.csv").touch()
    assert not with_run_folders(read([log]), [log]).runs[0].checkpoints
