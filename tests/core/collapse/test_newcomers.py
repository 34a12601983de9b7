import numpy as np
import pytest

from collapsescope.core.collapse.newcomers import Newcomers
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.states import assign_states

SHARES = [0, 0, 0.1, 0.3, 0.6, 0.94]


def states(other_topics, size=200, shares=SHARES):
    """Outputs on 30 topics, and a growing share on others. The first two steps are fitted."""
    rng = np.random.default_rng(0)
    topics, steps = rng.normal(size=(30 + other_topics, 128)), []
    for share in shares:
        other = np.arange(size) < round(share * size)
        topic = np.where(
            other, 30 + rng.integers(other_topics, size=size), rng.integers(30, size=size)
        )
        steps.append(topics[topic] + rng.normal(0, 0.7, (size, 128)))
    vectors = np.vstack(steps)
    cells = np.arange(len(vectors))
    fitted = (cells < 2 * size).astype(float)
    known = assign_states(vectors, fitted, None, 0)
    table = CountTable(cells // size, cells, np.ones(len(cells)), len(shares), len(cells))
    [founded] = Newcomers(vectors, fitted, known).follow([table], [1], cells)
    return np.where(founded < 0, known.state, founded).reshape(-1, size), len(known.centres)


@pytest.mark.parametrize("size", [50, 200, 1000])
def test_a_flood_is_one_state_with_its_true_share(size):
    state, k = states(1, size)
    assert (state == k).mean(axis=1) == pytest.approx(SHARES, abs=0.03)


def test_varied_topics_are_no_flood():
    assert np.bincount(states(30)[0][-1]).max() < 0.15 * 200


def test_an_unchanged_run_founds_no_state():
    state, k = states(1, shares=[0] * 8)
    assert state.max() < k


@pytest.mark.parametrize("other_topics", [1, 30])
def test_later_steps_leave_earlier_ones_alone(other_topics):
    assert (states(other_topics, shares=SHARES[:4])[0] == states(other_topics)[0][:4]).all()
