import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial.distance import jensenshannon

from collapsescope.core import collapse

tables = arrays(
    int, st.tuples(st.integers(1, 6), st.integers(1, 12)), elements=st.integers(0, 10**6)
).filter(lambda table: table.sum(axis=1).all())
MEASURES = [collapse.entropy, collapse.effective_states, collapse.dominance]


def test_reference_values():
    assert collapse.entropy([4, 2, 3, 2, 4, 2, 1, 1])[0] == pytest.approx(1.968382408728, abs=1e-12)
    assert collapse.entropy([1, 2, 3, 4])[0] == pytest.approx(1.279854226, abs=1e-9)
    assert collapse.effective_states([5, 5, 5])[0] == pytest.approx(3)
    assert collapse.dominance([1, 2, 3, 4])[0] == 0.4


@given(tables)
def test_entropy_equals_scipys(table):
    np.testing.assert_allclose(
        collapse.entropy(table), stats.entropy(table, axis=1), rtol=0, atol=1e-12
    )


@given(tables)
def test_distance_equals_scipys(table):
    reference = table[0] + (np.arange(table.shape[1]) % 2)
    expected = np.nan_to_num([jensenshannon(row, reference, base=2) for row in table])
    np.testing.assert_allclose(collapse.distance_from(table, reference), expected, atol=1e-7)


@given(tables)
def test_bounds(table):
    entropy, dominance, states = collapse.entropy(table), collapse.dominance(table), table.shape[1]
    assert np.all((entropy >= 0) & (entropy <= np.log(states) + 1e-12))
    assert np.all((dominance >= np.exp(-entropy) - 1e-12) & (dominance <= 1))


@pytest.mark.parametrize("measure", MEASURES)
@given(tables, st.floats(1e-6, 1e6), st.randoms(use_true_random=False))
def test_relabelling_scaling_and_empty_states_change_nothing(measure, table, scale, random):
    order = random.sample(range(table.shape[1]), table.shape[1])
    for changed in (table[:, order], table * scale, np.pad(table, ((0, 0), (2, 1)))):
        np.testing.assert_allclose(measure(changed), measure(table), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("measure", MEASURES)
def test_an_empty_step_is_a_gap(measure):
    assert np.isnan(measure([[1, 1], [0, 0], [2, 0]])).tolist() == [False, True, False]


def test_displacement_and_stress_count_measured_steps():
    entropy = [3.0, 2.5, np.nan, 1.0, 1.25]
    np.testing.assert_array_equal(collapse.displacement(entropy), [np.nan, 0.5, np.nan, 1.5, 0.25])
    np.testing.assert_array_equal(collapse.stress(entropy), [np.nan, np.nan, np.nan, 1.0, -1.25])


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_counts_are_named(bad):
    with pytest.raises(ValueError, match="step 1, state 0"):
        collapse.entropy([[1, 1], [bad, 1]])
