import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.states import assign_states, repeating


def entropy(states):
    return stats.entropy(np.bincount(states))


def test_separate_groups_become_states_and_a_stray_is_off_the_map():
    rng = np.random.default_rng(0)
    vectors = np.vstack([rng.normal(0, 0.1, (50, 3)), rng.normal(5, 0.1, (50, 3)), [[40, 0, 0]]])
    found = assign_states(vectors, np.r_[np.ones(100), 0], 2, seed=0)
    assert (len(set(found.state[:50])), len(set(found.state[50:100]))) == (1, 1)
    assert found.state[0] != found.state[50]
    assert found.off_map[100]
    assert found.off_map.sum() <= 2


def test_holding_out_removes_the_baselines_excess():
    vectors = np.random.default_rng(0).normal(size=(512, 200))
    found = assign_states(vectors, np.r_[np.ones(256), np.zeros(256)], None, seed=0)
    later = entropy(found.state[256:])
    assert entropy(cdist(vectors[:256], found.centres).argmin(axis=1)) > later + 0.4
    assert entropy(found.state[:256]) == pytest.approx(later, abs=0.2)


@pytest.mark.parametrize("answers", [1, 4, 32])
def test_fresh_answers_to_the_same_prompts_read_as_the_baselines(answers):
    rng, prompt = np.random.default_rng(0), np.arange(1024) % 512 // answers
    vectors = rng.normal(size=(512, 100))[prompt] + rng.normal(0, 0.5, (1024, 100))
    found = assign_states(vectors, np.repeat([1.0, 0], 512), None, 0, prompt)
    assert entropy(found.state[:512]) == pytest.approx(entropy(found.state[512:]), abs=0.12)


@pytest.mark.parametrize(
    ("outputs", "asked", "states"), [(400, None, 50), (60, None, 12), (60, 30, 12), (4, None, 2)]
)
def test_too_few_outputs_lower_k(outputs, asked, states):
    vectors = np.random.default_rng(0).normal(size=(outputs, 4))
    assert len(assign_states(vectors, np.ones(outputs), asked, seed=0).centres) == states


def test_repeats_warn_but_a_change_of_sample_size_does_not():
    rng, everything = np.random.default_rng(0), np.full(600, 1 / 600)
    narrowed = np.r_[np.full(150, 1 / 150), np.zeros(450)]
    steps = [rng.multinomial(size, everything) for size in (300, 300, 300, 5000, 30)]
    table = CountTable.from_dense([*steps, rng.multinomial(300, narrowed)])
    assert repeating(table, np.arange(2)).tolist() == [False] * 5 + [True]
