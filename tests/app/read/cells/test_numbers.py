import io
import json
import math

import numpy as np
import pandas as pd
import pytest

from collapsescope.app.read.cells.numbers import Numbers, is_not_a_number, loosely
from collapsescope.app.read.frames.dataframes import from_dataframe
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source

PRINTED = [
    "tensor({})",
    "tensor({}, device='cuda:0')",
    "tensor([{}], device='cuda:0', dtype=torch.bfloat16, grad_fn=<MeanBackward0>)",
    "np.float32({})",
    "numpy.float64({})",
    "array([[{}]], dtype=float32)",
    "Array({}, dtype=float32, weak_type=True)",
    "tf.Tensor({}, shape=(), dtype=float32)",
    "<tf.Tensor: shape=(), dtype=float32, numpy={}>",
    "Decimal('{}')",
    "[{}]",
    "({},)",
    "[np.float32({})]",
]
ROWS = [(1, 2.125, -3.5), (2, 1.5, 1e-07), (3, 0.75, 1200.0)]


def files(form):
    rows = [(step, form.format(entropy), form.format(reward)) for step, entropy, reward in ROWS]
    frame = pd.DataFrame(rows, columns=["step", "entropy", "reward"])
    texts = [
        frame.to_csv(index=False),
        frame.to_csv(index=False, sep=";"),
        frame.to_json(orient="records"),
        *(
            "".join(line % row for row in rows)
            for line in (
                "step:%s - actor/entropy:%s - critic/rewards/mean:%s\n",
                "{'step': %s, 'entropy': %s, 'reward': %s}\n",
                "step %s: entropy=%s, reward=%s\n",
            )
        ),
    ]
    sources = [Source("log", text.encode()) for text in texts]
    return [*sources, from_dataframe(frame, "log", ReadOptions())]


@pytest.mark.parametrize("form", PRINTED)
def test_a_printed_object_is_its_number_in_every_format(form):
    for source in files(form):
        trajectory = read([source]).runs[0].run.trajectory
        assert trajectory.entropy.tolist() == [2.125, 1.5, 0.75]
        assert trajectory.score.values.tolist() == [-3.5, 1e-07, 1200]


def test_a_list_of_one_number_is_that_number():
    rows = [{"step": step, "entropy": [entropy]} for step, entropy, _ in ROWS]
    frame = pd.DataFrame(rows)
    frame.to_parquet(file := io.BytesIO())
    for source in (
        Source("log", json.dumps(rows).encode()),
        Source("log", file.getvalue()),
        from_dataframe(frame.assign(entropy=frame.entropy.map(np.array)), "log", ReadOptions()),
    ):
        assert read([source]).runs[0].run.trajectory.entropy.tolist() == [2.125, 1.5, 0.75]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("(692.2)", -692.2),
        ("(1,692.2)", -1692.2),
        ("(692,2)", -692.2),
        ("($5.50)", -5.5),
        ("$(5.50)", -5.5),
        ("(12.5%)", -0.125),
        ("1,692.2-", -1692.2),
        ("－２．５", -2.5),
    ],
)
def test_each_way_to_write_a_negative_amount(cell, value):
    assert loosely(cell) == value


@pytest.mark.parametrize(
    "cell", ["[1, 2]", "tensor([1., 2.])", "relu(3)", "(a)", "(-3)", "()", "--", "3-4-", "[]"]
)
def test_other_brackets_hold_no_number(cell):
    assert loosely(cell) is None


def test_a_printed_object_has_no_say_in_the_decimal_mark():
    assert Numbers("comma", ";").parse(["tensor(1.234)", "1.234"]).tolist() == [1.234, 1234]


def test_a_printed_nan_is_a_nan():
    assert math.isnan(Numbers(None, ",").parse(["tensor(nan, device='cuda:0')"])[0])
    assert all(map(is_not_a_number, ["tensor(nan)", "np.float32(-inf)", "NaN"]))
    assert not any(map(is_not_a_number, ["", "None", "tensor(1.)"]))


@pytest.mark.parametrize("cell", ["1.648e+05", "1,648e+05"])
def test_a_number_with_an_exponent_has_no_thousands(cell):
    assert Numbers(None, ",").parse_alone([cell]).tolist() == [164_800]
