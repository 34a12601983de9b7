import math

import numpy as np
import pytest
from scipy.integrate import quad

from collapsescope.core.collapse import Run, Trajectory, Trial, binomial, judge, measure
from collapsescope.core.collapse.recovery import Recovery
from collapsescope.core.studies.trials import StoppingRule, trials_to_settle


@pytest.mark.parametrize(("k", "n"), [(0, 15), (3, 50), (9, 10)])
def test_the_evidence_is_the_mean_likelihood_ratio(k, n):
    def ratio(p):
        return (p / 0.2) ** k * ((1 - p) / 0.8) ** (n - k)

    expected = 0.6 * ratio(0) + 0.4 * quad(ratio, 0, 0.2)[0] / 0.2
    assert math.exp(binomial.log_evidence(k, n, 0.2)) == pytest.approx(expected)
    assert binomial.sequential_upper_bound(k, n) > binomial.upper_bound(k, n)


def ever_excluded(bound, rate, looks=100):
    """The exact chance that the bound falls to the true rate at any look."""
    alive = np.ones(1)
    for n in range(1, looks + 1):
        alive = np.convolve(alive, [1 - rate, rate])
        alive[[bound(k, n) <= rate for k in range(n + 1)]] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.5, 0.8])
def test_the_bound_holds_under_repeated_looks_where_the_usual_one_fails(rate):
    assert ever_excluded(binomial.sequential_upper_bound, rate) < 0.05
    assert ever_excluded(binomial.upper_bound, rate) > 0.05


def trials_run(comes_back, jobs):
    rule, results = StoppingRule(tuple(comes_back), 0.2), {}
    arms, running = [], []
    while (name := rule.next_trial(arms, running)) or running:
        if name and len(running) < jobs:
            running.append(name)
            continue
        own = results.setdefault(name := running.pop(), [])
        own.append(comes_back[name](len(own)))
        found = (Recovery(0, k, len(v), sum(v), sequential=True) for k, v in results.items())
        arms = sorted(found, key=lambda arm: -arm.rate)
    assert rule.settled(arms)
    return {arm.intervention: arm.trials for arm in arms}


def never(_):
    return False


@pytest.mark.parametrize("jobs", [1, 4, 64])
def test_more_jobs_cost_no_more_trials(jobs):
    assert trials_run({"fix": lambda _: True, "control": never}, jobs) == {"fix": 3, "control": 3}
    assert trials_run({"fix": never, "control": never}, jobs) == {"fix": 15, "control": 15}


def test_a_fix_that_starts_badly_is_not_passed_over():
    fixes = {"middling": lambda n: n % 5 == 0, "late": lambda n: n > 2, "control": never}
    spent = trials_run(fixes, 1)
    assert next(iter(spent)) == "late"
    assert spent["control"] >= spent["late"] // 2


def test_a_judgement_allows_for_the_looks():
    trials = [Trial(19, "fix", Trajectory.from_metrics([1]), sequential=True)] * 14
    run = Run(Trajectory.from_metrics([4] * 10 + [1] * 10), trials)
    found = judge(measure(run))
    assert (found.firm, trials_to_settle(found)) == (False, {"fix": 1})


@pytest.mark.parametrize(("level", "firm"), [(1.78, False), (1.9, True)])
def test_a_recovery_within_the_bars_own_error_is_not_firm(level, firm):
    """The controls' mean is 1 with a standard error of 0.058, and the bar is 0.75 above it."""
    means = [("control", h) for h in (0.9, 1, 1.1)] + [("fix", level)] * 3
    run = Run(
        Trajectory.from_metrics([4] * 10 + [1] * 10),
        [Trial(19, name, Trajectory.from_metrics([h]), sequential=True) for name, h in means],
    )
    found = judge(measure(run))
    assert (found.arms[0].recovered, found.firm) == (3, firm)
