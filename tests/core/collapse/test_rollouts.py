import math

import numpy as np
import pytest

from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.outputs import pair_entropy


def measured(steps):
    """Each step is a list of groups, and each group an array of vectors."""
    groups = [(step, group) for step, each in enumerate(steps) for group in each]
    sizes, vectors = [len(group) for _, group in groups], np.vstack([g for _, g in groups])
    step, cells = np.repeat([step for step, _ in groups], sizes), np.arange(len(vectors))
    table = CountTable(step, cells, np.ones(len(cells)), len(steps), len(cells))
    prompt = np.repeat(np.arange(len(groups)), sizes)
    return pair_entropy(table, np.array([0]), cells, vectors, prompt) / math.log(2)


def test_rollouts_that_stay_on_their_topic_are_seen_to_become_the_same():
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(10, 1, 32))
    steps = [topics + rng.normal(0, spread, (10, 8, 32)) for spread in (0.1, 0.1, 0.005)]
    assert measured(steps) == pytest.approx([1, 1, 0])


def test_neither_the_size_of_groups_nor_lone_outputs_move_it():
    rng = np.random.default_rng(0)
    sizes = [[8] * 200, [2] * 1500, [40] * 50, [4] * 400 + [1] * 2000, [1] * 50]
    steps = [[np.eye(4)[rng.integers(4, size=size)] for size in each] for each in sizes]
    assert measured(steps) == pytest.approx([0.75] * 4 + [math.nan], abs=0.03, nan_ok=True)
