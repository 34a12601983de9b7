from math import inf, nan

import numpy as np
import pandas as pd
import pytest
from reader_tools import content_of

from collapsescope.app.errors import InputError
from collapsescope.app.read.frames.arrays import dataset_of
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.core.collapse.observables import CountTable

STEPS = np.array([10.0, 20, 30])


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"entropy": [2, 1, inf], "reward": [1, nan, 3], "eval_reward": [nan, 2, nan]}, {}),
        ({"train/entropy_loss": [-2, -1, inf], "rollout/ep_rew_mean": [nan, 5, 6]}, {}),
        ({"objective/entropy": [200, 100, 80], "response_length": [100, 50, nan]}, {}),
        ({"entropy": [2, 0, 2], "completions/clipped_ratio": [0, 1, 0], "kl": [0, 1, 2]}, {}),
        ({"entropy_bits": [3, 2, 1], "dominance": [20, 40, 60]}, {}),
        ({"x": [3, 2, 1], "y": [1, 2, 3]}, {"entropy": "x", "score": "y", "lower_is_better": True}),
    ],
)
def test_arrays_are_read_as_their_file_is(columns, options):
    text = pd.DataFrame({"step": STEPS, **columns}).to_csv(index=False)
    expected = read([Source("a.csv", text.encode())], ReadOptions(**options))
    arrays = {name: np.array(values, float) for name, values in columns.items()}
    found = dataset_of("a.csv", STEPS, arrays, ReadOptions(**options))
    assert content_of(found) == content_of(expected)
    assert found.guesses[0].columns == expected.guesses[0].columns
    assert repr(found.runs[0].metrics) == repr(expected.runs[0].metrics)
    assert repr(found.runs[0].run.held_out) == repr(expected.runs[0].run.held_out)
    assert repr(arrays) == repr({name: np.array(own, float) for name, own in columns.items()})


def test_counts_with_a_score():
    counts = CountTable.from_dense([[5, 5], [8, 2], [10, 0]])
    found = dataset_of("a", STEPS, {"score": STEPS}, ReadOptions(), counts=counts, states="ab")
    trajectory = found.runs[0].run.trajectory
    assert (trajectory.dominance.tolist(), trajectory.score.name) == ([0.5, 0.8, 1], "score")


def test_arrays_without_an_entropy_or_a_score_are_refused():
    with pytest.raises(InputError, match="entropy"):
        dataset_of("a", STEPS, {"kl": STEPS, "lr": STEPS}, ReadOptions())
