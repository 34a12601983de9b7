import numpy as np
import pytest
from scipy.stats import entropy

from collapsescope.core.collapse import Trajectory, Verdict, judge, measure
from collapsescope.core.collapse.reference import Inheritance, Level

TAIL = 1 / np.arange(1, 1001) / np.sum(1 / np.arange(1, 1001))


def sampled(shares, samples, steps=12, seed=0):
    return Trajectory.from_counts(np.random.default_rng(seed).multinomial(samples, shares, steps))


def after(earlier, later, **options):
    level = Level.of(measure(earlier).baseline)
    return measure(later, inherited=Inheritance(level), **options)


@pytest.mark.parametrize(("then", "now"), [(5000, 100), (5000, 30), (300, 20_000)])
def test_the_same_system_at_another_sample_size_is_healthy(then, now):
    later = after(sampled(TAIL, then), sampled(TAIL, now, seed=1))
    assert abs(later.signal.entropy.mean() - later.baseline.entropy) > 0.4
    assert judge(later).verdict is Verdict.HEALTHY


def test_a_small_sample_still_shows_a_real_loss():
    narrow = np.r_[0.8, 0.2 * TAIL[:5] / TAIL[:5].sum()]
    assert judge(after(sampled(TAIL, 5000), sampled(narrow, 100))).verdict is Verdict.UNTESTED


def test_the_spectrum_predicts_what_a_smaller_sample_reads():
    base = after(sampled(TAIL, 5000), sampled(TAIL, 200)).baseline
    draws = np.random.default_rng(2).multinomial(200, TAIL, 300)
    expected = base.entropy + base.sampling.size_effect([200])[0]
    assert expected == pytest.approx(entropy(draws, axis=1).mean(), abs=0.03)


@pytest.mark.parametrize("options", [{}, {"smoothing": 9}, {"baseline": 3}])
def test_a_log_that_opens_low_is_contracted_from_its_first_step(options):
    high, low = (Trajectory.from_metrics([level] * 30) for level in (4.0, 1.0))
    assert judge(after(high, low, **options)).contracted_at == 0


def test_a_log_that_opens_on_one_state_is_judged_there_too():
    later = Trajectory.from_counts([[99, 0, 0]] * 6 + [[33, 33, 33]] * 6)
    judgement = judge(after(Trajectory.from_counts([[33, 33, 33]] * 6), later))
    assert (judgement.contracted_at, judgement.verdict) == (0, Verdict.HEALTHY)


@pytest.mark.parametrize(
    "fields", [{"entropy": np.nan}, {"steps": 0}, {"samples": 5}, {"spectrum": ((1, 10**12),)}]
)
def test_a_level_that_no_baseline_has_is_refused(fields):
    with pytest.raises(ValueError, match="level"):
        Level(**{"entropy": 1.0, "steps": 1} | fields)
