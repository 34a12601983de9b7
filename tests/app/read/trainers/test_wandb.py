import math
import os
import subprocess
import sys

import pytest
from log_tools import FALL, entropies, files_in, opened

from collapsescope.app.errors import InputError
from collapsescope.app.read.run_folders import run_settings
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers.trackers import gather

WRITER = f"""
import os, time, wandb

def write(folder, key, rows, **more):
    os.makedirs(folder, exist_ok=True)
    settings = wandb.Settings(x_disable_stats=True, x_disable_meta=True, x_save_requirements=False)
    with wandb.init(dir=folder, id=key, name="brave-sun", settings=settings, **more) as run:
        for row in rows:
            run.log(row)

def trained(values, start):
    for at, value in enumerate(values, start):
        yield {{"train/entropy": value, "train/global_step": 10 * at, "timing_s/step": at}}
        yield {{"eval/reward": at}}

config = {{"actor": {{"lr": 0.1}}, "api_key": "FAKE", "cache": "/srv/x"}}
write("twins", "a", [{{"entropy": value}} for value in {FALL}], config=config)
write("twins", "b", [{{"entropy": 1}}] * 2)
odd = {{"actor": {{"entropy": 2}}, "kl": float("nan"), "note": "x", "h": wandb.Histogram([1, 2])}}
write("odd", "c", [odd])
write("long", "d", [{{"entropy": at, "text": "x" * 40_000 * (at == 9)}} for at in range(400)])
write("stages", "e", [*trained([3, 3], 1), *trained([1, 1], 1)])
write("trainer", "f", trained({FALL}, 1))
write("plain", "g", [{{"entropy": 2}}] * 2)
write("rolled-back", "h", [*trained({FALL}, 1), *trained([7, 8], 3)])
time.sleep(1)  # A run's folder is named after the second in which it starts.
write("trainer", "f", trained([7, 8], 3), resume="allow")
write("plain", "g", [{{"entropy": 1}}] * 2, resume="allow")
"""


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wandb")
    private = {f"WANDB_{each}_DIR": str(folder / "own") for each in ("CONFIG", "CACHE", "DATA")}
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "DO_NOT_TRACK": "1"}
    environment = os.environ | private | offline
    subprocess.run([sys.executable, "-c", WRITER], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture(scope="module")
def long(logs):
    return next((logs / "long").rglob("offline*/*.wandb")).read_bytes()


def test_two_runs_of_one_name_stay_two_and_the_link_to_the_latest_adds_none(logs):
    files = files_in(logs / "twins")
    linked = files_in(logs / "twins/wandb/latest-run")
    files += [Source(f"wandb/latest-run/{each.name}", each.content) for each in linked]
    runs = entropies(files)
    assert list(runs.values()) == [dict(enumerate(FALL)), {0: 1, 1: 1}]
    assert all("brave-sun" in name for name in runs)
    assert [len(log.parts) for log in gather(files)[0]] == [1, 1]


def test_only_a_run_folders_own_files_are_clutter(logs):
    mine = Source("results.csv", b"step,entropy\n0,1\n")
    assert gather([*files_in(logs / "twins"), mine])[1] == [mine]
    assert gather([*files_in(logs / "twins/wandb/latest-run"), mine])[1] == [mine]


def test_nested_numbers_are_read_and_text_and_media_are_not(logs):
    run = opened(files_in(logs / "odd"))[0]["brave-sun"]
    assert math.isnan(run.pop("kl")[0])
    assert run == {"actor/entropy": {0: 2}}


@pytest.mark.parametrize("folder", ["trainer", "rolled-back"])
def test_a_resumed_run_is_its_live_branch_on_the_trainers_steps(logs, folder):
    assert entropies(files_in(logs / folder)) == {"brave-sun": {10: 2, 20: 2, 30: 7, 40: 8}}


def test_a_run_resumed_offline_counts_on(logs):
    assert entropies(files_in(logs / "plain")) == {"brave-sun": {0: 2, 1: 2, 2: 1, 3: 1}}


def test_a_trainers_step_that_starts_again_is_not_the_clock(logs):
    run = opened(files_in(logs / "stages"))[0]["brave-sun"]
    assert run["train/entropy"] == {0: 3, 2: 3, 4: 1, 6: 1}


def test_records_across_blocks_are_read_under_any_file_name(long):
    runs, notes = opened([Source("upload", long)])
    assert runs["brave-sun"] == {"entropy": {at: at for at in range(400)}}
    assert "cut off" not in notes


@pytest.mark.parametrize("padding", [b"", bytes(500)])
def test_a_cut_off_last_record_is_left_out(long, padding):
    runs, notes = opened([Source("upload", long[: long.rindex(b"xxxx")] + padding)])
    assert runs["brave-sun"] == {"entropy": {at: at for at in range(9)}}
    assert "cut off" in notes


def test_damage_before_the_end_is_refused(long):
    with pytest.raises(InputError, match="damaged"):
        opened([Source("upload", long.replace(b"entropy", b"entropz", 1))])


def test_the_config_gives_the_settings(logs):
    found = [run_settings.of_source(log)[""] for log in gather(files_in(logs / "twins"))[0]]
    assert found == [{"actor.lr": 0.1}, {}]
