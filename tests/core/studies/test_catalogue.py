import itertools

import numpy as np
import pytest
from scipy import stats

from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.studies import catalogue, users


def test_the_gini_index_is_half_the_relative_mean_difference():
    shown = np.random.default_rng(0).poisson(3, 40).astype(float)
    expected = np.abs(shown[:, None] - shown).mean() / (2 * shown.mean())
    assert catalogue.gini(shown) == pytest.approx(expected)


def test_the_gini_index_counts_unseen_items_as_recbole_does():
    # RecBole's get_gini, worked by hand for counts 1, 1, 4 among 5 items: (0 + 2 + 16) / 6 / 5.
    assert catalogue.gini(np.array([4.0, 0, 1, 0, 1])) == pytest.approx(0.6)


def test_exposure_is_over_every_item_of_the_log():
    counts = CountTable.from_dense([[1] * 10 + [0], [50, 30, 10, 10] + [0] * 7])
    found = catalogue.exposure(counts, np.array([1]))
    # Gini by hand: (3 * 10 + 5 * 10 + 7 * 30 + 9 * 50) / (10 * 100).
    assert vars(found) == pytest.approx(
        {"coverage": 0.4, "top_share": 0.5, "tail_share": 0.2, "gini": 0.74}
    )
    assert catalogue.tail_shares(counts) == pytest.approx([0.8, 0.2])


def test_a_rate_on_a_straight_line_must_still_pass_its_binomial_error():
    clicks, shown = np.array([4, 6, 8, 10]), np.full(4, 1000.0)
    day = np.repeat(np.arange(4), 1000)
    clicked = np.tile(np.arange(1000), 4) < clicks[day]
    # The Cochran-Armitage statistic is N r².
    expected = stats.chi2.sf(4000 * stats.pearsonr(day, clicked).statistic ** 2, 1)
    found = catalogue.score_summary(clicks / shown, shown)
    assert (found.p_value, found.successes) == (pytest.approx(expected), 28)
    assert not found.has_trend


def test_rarefaction_is_the_mean_over_every_draw():
    items = "aaaabbc"
    expected = np.mean([len(set(draw)) for draw in itertools.combinations(items, 3)])
    chances = users.chance_of_drawing(np.array([4.0, 2, 1]), np.full(3, 7.0), 3)
    assert chances.sum() == pytest.approx(expected)


def watched(seed, items, narrowed=0.0, during=range(8, 12)):
    """200 users see `items` a step, of five genres; a share of them only one, `during` some."""
    user, step = np.divmod(np.repeat(np.arange(200 * 12), np.tile(items, 200)), 12)
    genre = np.random.default_rng(seed).integers(0, 5, len(user))
    genre = np.where(np.isin(step, during) & (user < 200 * narrowed), user % 5, genre)
    return users.user_variety(step, user, genre, np.ones(len(user)))


@pytest.mark.parametrize("seed", range(5))
def test_users_who_merely_see_fewer_items_have_not_narrowed(seed):
    found = watched(seed, [20] * 8 + [2] * 4)
    assert not found.fell
    assert (found.before, found.after) == pytest.approx((5, 5), rel=0.2)


def test_a_minority_that_narrows_is_counted_and_dated():
    found = watched(0, [20] * 12, narrowed=0.2)
    assert (found.fell, found.since, found.lasts, found.narrowed) == (True, 8, True, 0.2)
    assert found.after == pytest.approx(5, rel=0.1)


def test_a_bubble_that_ended_has_its_own_dates():
    found = watched(0, [20] * 12, narrowed=1, during=range(4, 8))
    assert (found.fell, found.since, found.until, found.lasts) == (True, 4, 7, False)
    assert found.after == pytest.approx(1)
