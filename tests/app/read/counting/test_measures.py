"""An empty cell is a gap, unless its row shows that the run has turned to NaN."""

import io
import json
from math import inf, nan

import numpy as np
import pandas as pd
import pytest

import collapsescope
from collapsescope.app.read.frames.arrays import dataset_of
from collapsescope.app.read.frames.dataframes import from_dataframe
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

SOUND = {"loss": 0.1, "grad_norm": 0.5, "entropy": 1.5, "reward": 0.3}


def from_json(rows):
    return read([Source("log", "".join(json.dumps(row) + "\n" for row in rows).encode())])


def from_pandas(rows):
    return read([from_dataframe(pd.DataFrame(rows), "log", ReadOptions())])


def from_pandas_csv(rows):
    return read([Source("log", pd.DataFrame(rows).to_csv(index=False).encode())])


def from_arrays(rows):
    def cell(value):
        return nan if value is None else inf if np.isnan(value) else value

    columns = {name: np.array([cell(row.get(name)) for row in rows]) for name in SOUND}
    return dataset_of("log", np.array([row["step"] for row in rows], float), columns, ReadOptions())


def marked_steps(dataset):
    [run] = dataset.runs
    marks = run.run.trajectory.not_a_number
    return [] if marks is None else np.compress(marks, run.steps).tolist()


@pytest.mark.parametrize("reader", [from_json, from_pandas, from_pandas_csv, from_arrays])
@pytest.mark.parametrize(
    ("last", "marked"),
    [
        (SOUND | {"entropy": None, "grad_norm": nan}, [10, 11, 12]),
        (SOUND | {"entropy": None}, []),
        (SOUND | {"reward": None}, []),
        (SOUND | {"grad_norm": nan}, []),
        ({"reward": 0.3}, []),
    ],
)
def test_the_row_decides_alike_in_every_container(reader, last, marked):
    rows = [{"step": step, **(SOUND if step < 10 else last)} for step in range(13)]
    assert marked_steps(reader(rows)) == marked


def test_an_entropy_that_is_logged_seldom_is_not_nan_beside_an_overflow():
    rows = [{"step": step, **SOUND, "entropy": None if step % 5 else 1.5} for step in range(24)]
    rows[-1]["grad_norm"] = inf
    assert marked_steps(from_json(rows)) == []


def test_a_loss_that_is_logged_more_often_shows_nothing():
    rows = [{"step": step, **({"loss": 0.1} if step % 5 else SOUND)} for step in range(24)]
    assert marked_steps(from_pandas(rows)) == []


def test_blank_cells_in_a_dataframe_are_as_in_its_file(shared):
    path = shared / "cases/defaults/last3blank.csv"
    frame = pd.read_csv(io.BytesIO(path.read_bytes()))
    assert [collapsescope.audit(data).action for data in (path, frame)] == ["continue"] * 2


def test_trls_none_beside_a_gradient_of_nan(shared):
    state = shared / "cases/training/trl_nan_as_null_state.json"
    frame = pd.DataFrame(json.loads(state.read_text())["log_history"])
    for data in (state, frame):
        [run] = collapsescope.audit(data).runs
        assert (run.course, run.action, run.broke_at) == ("broken", "roll_back", 26)
    assert collapsescope.audit(shared / "cases/training/trl_nan_as_none.log").action == "roll_back"
