"""What watchers, guards, monitors, callbacks and the trial runner stored in format 2.

The fixtures hold synthetic data. Never write them again with a later release.
"""

import json
import math
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import FORMAT_2

import collapsescope
from collapsescope.app.callbacks.lookout import Lookout
from collapsescope.app.watch import Guard, paused
from collapsescope.app.watch.folder import Folder
from collapsescope.app.watch.follower import WatchSettings, settings_path


@pytest.fixture(autouse=True)
def frozen(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_2 / "watching", tmp_path / "watching"))


@pytest.mark.parametrize(
    ("name", "rows", "last", "broke_at"),
    [
        ("calm", 20, 190, None),
        ("stopped", 32, 310, 250),
        ("counts", 12, 11, None),
        ("nan", 14, 13, 10),
    ],
)
def test_a_monitor_goes_on_from_its_state(name, rows, last, broke_at):
    monitor = collapsescope.Monitor(notify="")
    monitor.load(f"monitor_{name}.json")
    decision = monitor.decision
    assert (decision.judged_at, decision.broke_at, decision.news) == (last, broke_at, ())
    assert decision.should_stop == (broke_at is not None)
    assert len(monitor.state_dict()["steps"]) == rows
    monitor.save("again.json")
    monitor.load("again.json")
    assert monitor.decision == decision


def test_a_monitors_state_loses_no_value():
    monitor = collapsescope.Monitor(notify="")
    monitor.load("monitor_calm.json")
    rows = map(json.loads, json.loads(Path("monitor_calm.json").read_bytes())["rows"])
    stored = pd.DataFrame(rows).groupby("step").last().reset_index(drop=True)
    assert pd.DataFrame(monitor.state_dict()["metrics"]).equals(stored)
    monitor.load("monitor_counts.json")
    assert monitor.state_dict()["counts"][0] == dict.fromkeys(["a", "b, c", "NA", "3"], 50)
    assert monitor.audit().to_frame()["entropy"][0] == pytest.approx(math.log(4))


@pytest.mark.parametrize("approved", [None, 280])
def test_a_stopped_trainers_history_resumes(approved):
    history = json.loads(Path("trainer_state.json").read_bytes())["log_history"]
    lookout = Lookout(stop=True, approved=approved, notify="")
    lookout.resume((logs["step"], logs) for logs in history)
    assert (lookout.monitor.decision.broke_at, lookout.stopping) == (260, approved is None)


def test_the_stable_baselines3_callbacks_log_opens():
    assert collapsescope.audit("sb3/log.csv").worst.broke_at == 260


def test_a_watchers_settings_open_whole():
    settings = WatchSettings.load(settings_path(Path("paused_run/run.csv"), Path("paused_run")))
    thresholds = settings.recipe.thresholds
    assert (thresholds.h_min, thresholds.window, settings.fail_on) == (0.4, 3, ("broken",))
    assert settings.recipe.marking.event == (("100", "new data"),)
    agent = WatchSettings.load(settings_path(Path("paused_agent/log.jsonl"), Path("paused_agent")))
    assert (agent.policy.name, agent.policy.policy.drift_threshold) == ("COLLAPSE.md", 0)


@pytest.mark.parametrize(
    ("folder", "words", "evidence"),
    [
        ("paused_run", ["run.csv", "--window", 3, "--h-min", 0.4], "go back to is step 210"),
        ("paused_agent", ["log.jsonl", "--policy", "COLLAPSE.md"], "9 turns"),
    ],
)
def test_a_paused_folder_repeats_nothing_and_can_be_approved(cli, folder, words, evidence):
    os.chdir(folder)
    log = Path(".collapse.log").read_bytes()
    assert cli("watch", *words, "--once")[0] == 0
    assert (len(Folder(Path()).pauses), Path(".collapse.log").read_bytes()) == (1, log)
    assert evidence in cli("approve", "--by", "Risk team")[1]
    assert (cli("watch", *words, "--once")[0], paused()) == (0, False)


def test_a_guards_pause_still_waits_and_stops_only_its_conversation(cli):
    os.chdir("paused_guard")
    messages = json.loads(Path("messages.json").read_bytes())
    assert Guard("../paused_agent/COLLAPSE.md").check(messages[:3]).action == "go on"
    assert "9 turns" in cli("approve", "--list")[1]
    assert Guard("../paused_agent/COLLAPSE.md").check(messages).action == "pause"


def test_the_trial_runner_carries_on_from_its_file():
    def trial(**_):
        pytest.fail("The stored trials settle it.")

    os.chdir("trials")
    result = collapsescope.run_trials("run.csv", trial, ["entropy bonus"], out="trials.csv")
    assert result.recovered == {"entropy bonus": (3, 3), "control": (0, 3)}
