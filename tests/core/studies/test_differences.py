import numpy as np
import pytest
from scipy import stats

from collapsescope.core.studies.differences import Difference, effective_kinds, means, resampled


def test_a_paired_interval_is_the_t_tests():
    rng = np.random.default_rng(0)
    before = rng.normal(0, 10, 300)
    after, weights = before + rng.normal(1, 1, 300), resampled(np.arange(300), 300, seed=0)
    found = Difference.of("length", means(before, weights), means(after, weights))
    expected = stats.ttest_rel(after, before).confidence_interval()
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-5)


def test_more_copies_of_each_prompts_answer_are_no_more_evidence():
    values = np.random.default_rng(0).normal(size=40)
    once = means(values, resampled(np.arange(40), 40, 0))
    assert means(np.repeat(values, 5), resampled(np.arange(200) // 5, 40, 0)) == pytest.approx(once)


@pytest.mark.parametrize("kinds", [20, 2000])
def test_the_interval_of_a_diversity_covers_no_change(kinds):
    rng, chance = np.random.default_rng(0), 1 / np.arange(1, kinds + 1)
    weights = [resampled(np.arange(150), 100, seed) for seed in (0, 1)]

    def is_clear():
        drawn = rng.choice(kinds, (2, 150), p=chance / chance.sum())
        return Difference.of("openings", *map(effective_kinds, drawn, weights)).is_clear

    assert np.mean([is_clear() for _ in range(300)]) < 0.08
