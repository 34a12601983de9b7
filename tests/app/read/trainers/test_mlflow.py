import math
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from log_tools import FALL, columns_of, entropies, files_in, opened

from collapsescope.app.errors import InputError
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.read.trainers.trackers import gather, open_log

WRITER = f"""
import os
from mlflow import MlflowClient

os.mkdir("sqlite")
for address in ("files/mlruns", "sqlite:///sqlite/mlflow.db"):
    client = MlflowClient(address)
    kept, dropped = client.create_experiment("kept"), client.create_experiment("dropped")

    def write(name, values, steps=True, experiment=kept):
        key = client.create_run(experiment, run_name=name).info.run_id
        client.log_param(key, "lr", 0.1)
        client.log_text(key, "step,entropy\\n0,1\\n1,1\\n", "table.csv")
        for at, value in enumerate(values):
            client.log_metric(key, "train/entropy", value, 1700000000000 + at, 5 * at * steps)
        return key

    write("twin", {FALL})
    write("twin", [1, 1])
    write("stepless", {FALL}, steps=False)
    write("blown", [1, float("nan"), float("inf")])
    write("empty", [])
    client.delete_run(write("deleted", [9, 9]))
    write("gone", [9, 9], experiment=dropped)
    client.delete_experiment(dropped)
"""
LINES = b"1700000000000 2.0 9\n1700000000001 1.5 10\n1700000000002 0.5 11\n"


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    offline = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    subprocess.run([sys.executable, "-c", WRITER], cwd=folder, env=os.environ | offline, check=True)
    shutil.move(folder / "mlruns", folder / "sqlite")
    return folder


@pytest.mark.parametrize("kind", ["files", "sqlite"])
def test_a_store_gives_its_runs_that_are_not_deleted_and_no_clutter(stores, kind):
    files = files_in(stores / kind)
    runs = entropies(files)
    twins = [runs.pop(name) for name in list(runs) if "twin" in name]
    assert sorted(twins, key=len) == [{0: 1, 5: 1}, dict(zip(range(0, 30, 5), FALL, strict=True))]
    assert runs.keys() == {"stepless", "blown"}
    assert runs["stepless"] == dict(enumerate(FALL))
    assert gather(files)[1] == []


@pytest.mark.parametrize("kind", ["files", "sqlite"])
def test_nan_and_infinity_stay_what_they_are(stores, kind):
    runs = {}
    for log in gather(files_in(stores / kind))[0]:
        runs |= columns_of(open_log(log, no_progress))
    blown = runs["blown"]["train/entropy"]
    assert math.isnan(blown[5])
    assert blown[10] == math.inf


def test_a_store_in_use_is_read_with_its_write_ahead_log_and_not_changed(stores, tmp_path):
    path = shutil.copy(stores / "sqlite/mlflow.db", tmp_path)
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA journal_mode = WAL")
        store.execute("UPDATE runs SET name = 'renamed' WHERE name = 'blown'")
        store.commit()
        before = files_in(tmp_path)
        runs, notes = opened([Source.from_path(each) for each in tmp_path.iterdir()])
        assert files_in(tmp_path) == before
    assert "renamed" in runs
    assert "2 deleted runs" in notes


def test_a_foreign_or_cut_off_database_is_named(stores, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as store:
        store.execute("CREATE TABLE trials (value)")
    with pytest.raises(InputError, match="not MLflow's"):
        opened(files_in(tmp_path))
    assert gather([*files_in(tmp_path), Source("a.csv", b"step,h")])[0] == []
    whole = (stores / "sqlite/mlflow.db").read_bytes()
    for broken in (whole[:50_000], whole.replace(b"FOREIGN", b"FORE\x90GN")):
        with pytest.raises(InputError, match="damaged or cut off"):
            opened([Source("mlflow.db", broken)])


@pytest.mark.parametrize(
    "content",
    [LINES, LINES.strip(), LINES + b"\n", b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n")],
)
def test_a_metric_file_alone_is_a_run(content):
    assert list(entropies([Source("entropy", content)]).values()) == [{9: 2, 10: 1.5, 11: 0.5}]


@pytest.mark.parametrize("lost", [2, 4, 12])
def test_a_cut_off_last_line_is_left_out(lost):
    runs, notes = opened([Source("entropy", LINES[:-lost])])
    assert runs == {"": {"entropy": {9: 2, 10: 1.5}}}
    assert "cut off" in notes


def test_a_broken_line_is_named():
    with pytest.raises(InputError, match="Line 2"):
        opened([Source("entropy", LINES.replace(b"1.5", b"x"))])


def test_metric_files_are_one_run_unless_they_clash():
    names = ["a/metrics/train/entropy", "a/metrics/reward", "b/entropy", "entropy", "entropy"]
    files = [Source(name, LINES.replace(b"2.0", b"%d" % at)) for at, name in enumerate(names)]
    assert [len(log.parts) for log in gather(files)[0]] == [2, 1, 1, 1]


def test_a_rolled_back_run_is_its_live_branch():
    again = b"1700000000003 0.1 12\n1700000000004 1.75 10\n1700000000005 1.25 11\n"
    runs = entropies([Source("entropy", LINES + again)])
    assert list(runs.values()) == [{9: 2, 10: 1.75, 11: 1.25}]
