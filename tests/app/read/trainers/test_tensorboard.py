import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from log_tools import FALL, entropies, files_in, opened
from tensorboard.summary import Writer
from tensorboardX import SummaryWriter

from collapsescope.app.errors import InputError
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers.trackers import gather


def write(folder, values, start=0, tag="entropy", time=1):
    with SummaryWriter(str(folder), filename_suffix=f".{time}") as writer:
        writer.add_text("config", "lr=1")
        for step, value in enumerate(values, start):
            writer.add_scalar(tag, value, step, walltime=time * 1000 + step)


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("events"), FALL)
    return files_in(folder)[0].content


def test_each_folder_is_a_run_and_other_files_are_left(tmp_path):
    write(tmp_path / "ppo/1", FALL)
    write(tmp_path / "ppo/2", [1, 1])
    (tmp_path / "tfevents.csv").write_text("step,entropy\n0,1\n")
    assert entropies(files_in(tmp_path)) == {"ppo/1": dict(enumerate(FALL)), "ppo/2": {0: 1, 1: 1}}
    assert [file.name for file in gather(files_in(tmp_path))[1]] == ["tfevents.csv"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_is_told_by_its_content(events, pack):
    assert opened([Source("upload", pack(events))])[0] == {"": {"entropy": dict(enumerate(FALL))}}


def test_tensor_scalars_in_keras_folders_are_one_run(tmp_path):
    for folder, value in [("train", 2.0), ("validation", 0.5)]:
        writer = Writer(str(tmp_path / "fit" / folder))
        writer.add_scalar("accuracy", value, step=3)
        writer.close()
    expected = {"accuracy": {3: 2.0}, "validation/accuracy": {3: 0.5}}
    assert opened(files_in(tmp_path))[0] == {"": expected}


def test_a_run_resumed_in_a_later_file_is_its_live_branch(tmp_path):
    write(tmp_path, FALL, time=9)
    write(tmp_path, [7, 8], start=2, time=10)
    assert list(entropies(files_in(tmp_path)).values()) == [{0: 2, 1: 2, 2: 7, 3: 8}]


def test_a_second_start_in_one_folder_does_not_overwrite_the_first(tmp_path):
    write(tmp_path / "a", FALL)
    write(tmp_path / "a", [7, 8], time=2)
    assert entropies(files_in(tmp_path)) == {"a (1)": dict(enumerate(FALL)), "a (2)": {0: 7, 1: 8}}


def test_files_named_one_by_one_keep_to_their_folders(tmp_path):
    write(tmp_path / "a", [1, 1])
    write(tmp_path / "b", [2, 2], start=5)
    files = [Source.from_path(path) for path in tmp_path.glob("*/*")]
    assert entropies(files) == {"a": {0: 1, 1: 1}, "b": {5: 2, 6: 2}}


@pytest.mark.parametrize("tag", ["seed", "env/seed", "trial", "Step", "global_step", "episode"])
def test_no_tag_divides_the_run_or_replaces_its_steps(tmp_path, tag):
    write(tmp_path, FALL)
    write(tmp_path, [7, 7, 8], tag=tag, time=2)
    assert list(entropies(files_in(tmp_path)).values()) == [dict(enumerate(FALL))]


def test_scalars_are_states_only_when_named_so(tmp_path):
    write(tmp_path, [0.5, 0.6, 0.9], tag="left")
    write(tmp_path, [0.5, 0.4, 0.1], tag="right", time=2)
    logs, _ = gather(files_in(tmp_path))
    with pytest.raises(InputError, match="neither an entropy nor a score"):
        read(logs)
    assert read(logs, ReadOptions(include=("left", "right"))).states == ["left", "right"]


@pytest.mark.parametrize("lost", [1, 4, 10, 35])
@pytest.mark.parametrize("padding", [b"", bytes(500)])
def test_a_cut_off_last_record_is_left_out(events, lost, padding):
    runs, notes = opened([Source("events", events[:-lost] + padding)])
    assert runs[""]["entropy"] == dict(enumerate(FALL[:-1]))
    assert "cut off" in notes


def test_damage_before_the_end_is_refused(events):
    with pytest.raises(InputError, match="damaged"):
        opened([Source("events", events.replace(b"entropy", b"entropz", 1))])


def test_a_missing_library_is_named(events, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(InputError, match=r"\.\[tensorboard\]"):
        opened([Source("events", events)])


def test_a_real_log_gives_the_series_of_its_csv(shared):
    [run] = read(gather(files_in(shared / "runs/as-written/bevo-873907"))[0]).runs
    expected = pd.read_csv(shared / "runs/bevo-873907.csv")
    rows = [run.steps.index(step) for step in expected.step]
    assert np.isfinite(run.run.trajectory.entropy).sum() == len(expected)
    assert run.run.trajectory.entropy[rows] == pytest.approx(expected.entropy, rel=1e-5)
    assert run.run.trajectory.score.values[rows] == pytest.approx(expected.reward, rel=1e-5)


@pytest.mark.parametrize(
    ("score", "copy"), [("Train/reward", "Train/reward/time"), ("rewards/step", "rewards/iter")]
)
def test_a_copy_against_another_clock_adds_no_steps(tmp_path, score, copy):
    with SummaryWriter(str(tmp_path)) as writer:
        for step in range(6):
            writer.add_scalar("entropy", 1, step)
            writer.add_scalar(score, step / 2, step)
            writer.add_scalar(copy, step / 2, 7 * step + 3)
    assert read(gather(files_in(tmp_path))[0]).runs[0].steps == list(range(6))
