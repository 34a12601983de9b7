import html
import json
import math
import os
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import entropy
from support import column

import collapsescope
from collapsescope.app.read.discovery.files import Listing, list_sources
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.watch import paused
from collapsescope.app.watch.folder import Folder
from collapsescope.app.watch.follower import Follower, WatchSettings
from collapsescope.app.watch.notify import Notifier, respond

ENTROPY = [round(0.2 + 0.8 * 0.8**at, 3) for at in range(30)]
RISING, CRASH = [at / 50 for at in range(30)], [0.5] * 15 + [0] * 15


def rows(reward):
    return [
        {"step": at + 1, "entropy": ENTROPY[at], "reward": each} for at, each in enumerate(reward)
    ]


def table(reward):
    return pd.DataFrame(rows(reward)).to_csv(index=False)


def state(reward):
    return json.dumps({"log_history": rows(reward)}, indent=1)


def tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


@pytest.fixture
def runs(tmp_path):
    return tree(
        tmp_path / "runs",
        {
            "lr=1e-5/progress.csv": table(RISING),
            "lr=1e-5/config.json": '{"lr": 1e-5, "seed": 1}',
            "lr=1e-5/monitor.csv": "r,l,t\n1,20,0.5\n2,30,0.9\n5,10,1.4\n",
            "hot/checkpoint-9/trainer_state.json": state(CRASH[:9]),
            "hot/checkpoint-30/trainer_state.json": state(CRASH),
            "hot/checkpoint-30/model.safetensors": b"\0" * 100,
            ".git/old.csv": table(CRASH),
        },
    )


def courses(found):
    return {run["name"]: run["course"] for run in found["runs"]}


def test_a_folder_is_its_runs_and_what_is_left_out_is_named(audit, runs):
    found = audit(runs)
    assert courses(found) == {"hot": "broken", "lr=1e-5": "learning"}
    assert "monitor.csv" in str(found["notes"]) and "config.json" not in str(found["notes"])


@pytest.mark.parametrize("packing", ["tar", "gztar"])
def test_a_tar_is_read_as_its_folder(audit, runs, tmp_path, packing, monkeypatch):
    packed = Path(shutil.make_archive(tmp_path / "packed", packing, runs))
    assert courses(audit(packed)) == courses(audit(runs))
    collapsescope.audit(packed).save_bundle(tmp_path / "b.zip")
    assert collapsescope.verify(tmp_path / "b.zip", original=packed).differences == []
    with pytest.raises(collapsescope.InputError, match="cut off"):
        list_sources([Source("cut.tgz", packed.read_bytes()[: 6000 if packing == "tar" else -60])])
    monkeypatch.setattr("collapsescope.app.read.limits.LOADED_BYTES", 100)
    with pytest.raises(collapsescope.InputError, match="more than 100 bytes of logs"):
        collapsescope.audit(packed)


def test_a_box_of_three_digits_is_the_same_run_as_its_table(audit, tmp_path):
    logged = [(256 * at, -1234.5 + 7.7 * at, -2.8449 + at / 77) for at in range(1, 20)]
    boxes = "".join(
        f"----\n| rollout/ |  |\n|    ep_rew_mean | {reward:.3g} |\n| time/ |  |\n"
        f"|    total_timesteps | {step} |\n| train/ |  |\n|    entropy_loss | {loss:.3g} |\n----\n"
        for step, reward, loss in logged
    )
    titles = ["time/total_timesteps", "rollout/ep_rew_mean", "train/entropy_loss"]
    files = {
        "log.txt": boxes,
        "progress.csv": pd.DataFrame(logged, columns=titles).to_csv(index=False),
    }
    assert len(audit(tree(tmp_path / "ppo", files))["runs"]) == 1


def test_a_zip_of_the_folder_gives_the_same_runs(audit, runs, tmp_path):
    packed = shutil.make_archive(tmp_path / "packed", "zip", runs)
    # Only a folder has checkpoints to go back to.
    for zipped, plain in zip(audit(packed)["runs"], audit(runs)["runs"], strict=True):
        assert all(zipped[field] == plain[field] for field in ("name", "course", "action", "steps"))


def test_a_checkpoint_folder_is_its_state(audit, runs):
    assert column(audit(runs / "hot/checkpoint-9")["runs"][0], "entropy") == ENTROPY[:9]


def test_a_pattern_that_the_shell_left_is_expanded(audit, refused, tmp_path):
    tree(tmp_path, {"a/progress.csv": table(RISING), "b/progress.csv": table(CRASH)})
    assert courses(audit(tmp_path / "*/progress.csv")) == {"a": "learning", "b": "broken"}
    assert "Nothing matches" in refused(tmp_path / "*/none.csv")


def test_one_run_in_two_formats_is_one_but_two_runs_with_one_entropy_are_two(audit, tmp_path):
    files = {"a/log.csv": table(RISING), "a/trainer_state.json": state(RISING[:20])}
    found = audit(tree(tmp_path / "runs", files | {"b/trainer_state.json": state(CRASH)}))
    assert [len(run["steps"]) for run in found["runs"]] == [30, 30]
    assert any("logs the same run as" in note for note in found["notes"])


def test_a_link_doubles_no_run(audit, runs):
    (runs / "a-latest").symlink_to(runs / "hot")
    (runs / "hot/loop").symlink_to(runs)
    assert list(courses(audit(runs))) == ["hot", "lr=1e-5"]


DUMP = '{"id": 1, "state": "a"}\n{"id": 2, "state": "b"}\n{"id": 3, "state": "b"}\n'
COUNTS = {1: [5, 5], 2: [8, 2], 10: [10, 0]}


@pytest.mark.parametrize(
    ("name", "with_step"), [("{}.jsonl", False), ("{}.jsonl", True), ("step_{:03}.jsonl", False)]
)
def test_a_file_a_step_is_one_run(audit, tmp_path, name, with_step):
    files = {
        name.format(step): "".join(
            json.dumps({"input": "q", "state": each} | ({"step": step} if with_step else {})) + "\n"
            for each in "a" * a + "b" * b
        )
        for step, (a, b) in COUNTS.items()
    }
    [run] = audit(tree(tmp_path / "rollouts", files))["runs"]
    assert column(run, "step") == [1, 2, 10]
    assert column(run, "entropy") == pytest.approx([entropy(each) for each in COUNTS.values()])


def test_numbered_runs_stay_apart(audit, tmp_path):
    found = audit(tree(tmp_path / "runs", {"log1.csv": table(RISING), "log2.csv": table(CRASH)}))
    assert courses(found) == {"log1": "learning", "log2": "broken"}


def test_zstd(audit, refused, write):
    packed = pa.compress(table(CRASH).encode(), "zstd", asbytes=True)
    assert audit(write(packed, "run.csv.zst"))["runs"] == audit(write(table(CRASH)))["runs"]
    assert "zstd data is damaged or cut off" in refused(write(packed[:-20], "cut.zst"))


def test_messages_name_the_cause(refused, tmp_path, runs, write):
    assert "No log was found" in refused(
        tree(tmp_path / "code", {"train.py": "", "a.yaml": "a: 1"})
    )
    unread = "step,genre,mood\n" + "0,a,x\n0,b,y\n1,a,y\n1,a,x\n" * 9
    assert "--state" in refused(tree(tmp_path / "two", {"a.csv": unread, "notes.txt": "hello"}))
    packed = (tmp_path / shutil.make_archive(tmp_path / "packed", "zip", runs)).read_bytes()
    assert "zip that is cut off" in refused(write(packed[:-300], "cut.zip"))


def test_a_folders_bundle_verifies_and_its_command_repeats_it(cli, runs, tmp_path, monkeypatch):
    tree(runs, {f"dumps/{step}.jsonl": DUMP for step in (1, 2)})
    monkeypatch.chdir(tmp_path)
    found = collapsescope.audit("runs")
    found.save_bundle(tmp_path / "b.zip")
    found.save_report(tmp_path / "r.html")
    assert (len(found.runs), collapsescope.verify(tmp_path / "b.zip").differences) == (3, [])
    assert "is an evidence bundle" in cli("audit", tmp_path / "b.zip")[2]
    command = re.search(r"collapsescope audit [^<]*", (tmp_path / "r.html").read_text("utf-8"))[0]
    words = shlex.split(html.unescape(command))[1:]
    assert (words[1], json.loads(cli(*words, "--json")[1])) == ("runs", found.to_dict())


def test_dropped_files_may_include_what_is_no_log():
    dropped = [Source("a.csv", table(RISING).encode()), Source("plot.png", b"\x89PNG")]
    found = Finder().find(list_sources(dropped))
    assert ([each.name for each in found.logs], "plot.png" in found.notes[0]) == (["a.csv"], True)


def test_watch_follows_a_folder_and_a_run_that_begins_later(tmp_path, monkeypatch):
    monkeypatch.setattr("collapsescope.app.read.growing.tail.LOOKING_SHARE", 1e9)
    root, folder = tmp_path / "runs", Folder(tmp_path)
    follower = Follower(root, folder, WatchSettings())

    def told(files):
        tree(root, files)
        stages = [
            list(respond(events, folder, Notifier(tmp_path, ""))) for events in follower.poll()
        ]
        return [(each["session_id"], each["course"]) for stage in stages for each in stage]

    assert told({}) == []
    assert told({"a/progress.csv": table(RISING[:20]) + "21,0.2,"}) == []
    assert told({"a/progress.csv": table(RISING), "b/progress.csv": "step,entr"}) == []
    assert told({"b/progress.csv": table(CRASH[:12])}) == []
    assert not paused(tmp_path)
    assert told({"b/progress.csv": table(CRASH)}) == [("runs: b", "broken")]
    assert paused(tmp_path)
    assert told({"c/checkpoint-20/trainer_state.json": state(RISING[:20])}) == []
    assert [run.name for run in follower.trajectory.judged.results] == ["a", "b", "c"]


def test_watch_once_on_a_folder_agrees_with_audit(cli, audit, runs, monkeypatch):
    for path in runs.rglob("*"):
        os.utime(path, (0, 0))
    monkeypatch.chdir(runs.parent)
    status, out, _ = cli("watch", "runs", "--once", "--json", "--fail-on", "broken")
    assert (status, json.loads(out)["runs"]) == (1, audit("runs")["runs"])


def found_in(files):
    sources = tuple(Source(name, content.encode()) for name, content in files.items())
    return Finder().find(Listing(("runs",), (), sources))


@pytest.mark.parametrize(
    ("histories", "live"),
    [
        ({10: CRASH[:10], 20: CRASH[:20], 30: CRASH}, 30),
        # Rolled back to 10, and at 20 again.
        ({10: CRASH[:10], 20: [0.5] * 20, 30: CRASH}, 20),
        # Stopped at 17, rolled back to 10, and finished.
        ({10: CRASH[:10], 17: CRASH[:17], 20: [0.5] * 20, 30: [0.5] * 30}, 30),
    ],
)
def test_of_a_runs_checkpoints_the_live_branchs_latest_is_read(histories, live):
    files = {
        f"run/checkpoint-{step}/trainer_state.json": json.dumps(
            {"log_history": rows(rewards), "save_steps": 10}, indent=2
        )
        for step, rewards in histories.items()
    }
    assert [log.name for log in found_in(files).logs] == [
        f"run/checkpoint-{live}/trainer_state.json"
    ]


def test_a_run_that_cannot_be_read_is_told_from_a_side_file_and_is_not_quoted():
    found = found_in(
        {
            "a/progress.csv": table(RISING),
            "a/config.json": '{"entropy_coef": 0.1, "SECRET": 1}',
            "b/other.csv": table(CRASH) + "31,SECRET,0\n",
            "c/trainer_state.json": state(CRASH)[:-50],
        }
    )
    assert [file.name for file in found.unread] == ["b/other.csv", "c/trainer_state.json"]
    assert found.unread[0].reason.startswith("Line 32 ")
    assert "SECRET" not in repr((found.unread, found.notes))


def folder_of(files):
    sources = tuple(Source(f"runs/{name}", text.encode()) for name, text in files.items())
    return Finder().find(Listing(("runs",), (), sources))


def test_a_log_that_was_looked_at_is_read_as_a_fresh_one_is():
    logs = folder_of({f"{run}/log.csv": "step,entropy_bits\n0,2\n1,1\n" for run in "ab"}).logs
    first, again = read(logs), read(logs)
    assert first.notes == again.notes
    for run in (*first.runs, *again.runs):
        assert run.run.trajectory.entropy == pytest.approx([math.log(4), math.log(2)])
    logs = folder_of({f"{run}/log.csv": "step,entropy_bits\n0,2\n1,1\n" for run in "ab"}).logs
    assert read(logs, ReadOptions(entropy_unit="nats")).runs[0].run.trajectory.entropy[0] == 2


def test_a_file_that_is_left_out_is_notable_only_if_it_may_be_a_run():
    log, scores = {"a/log.csv": table(RISING)}, "step,reward\n0,1\n1,2\n"
    assert folder_of(log | {"a/vocab.json": '{"a": 1, "b": 2}'}).notes == ()
    [beside] = folder_of(log | {"a/eval.csv": scores}).notes
    [apart] = folder_of(log | {"b/eval.csv": scores}).notes
    assert isinstance(beside, Routine)
    assert not isinstance(apart, Routine)


def test_a_damaged_trainer_state_is_unread_though_it_names_no_entropy():
    found = folder_of({"a/log.csv": table(RISING), "b/trainer_state.json": '{"log_history": [{'})
    assert [unread.name for unread in found.unread] == ["runs/b/trainer_state.json"]
