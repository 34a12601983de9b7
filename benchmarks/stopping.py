"""The runner's stopping rule on synthetic trials: how often firm is wrong, and what it costs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from collapsescope.core.collapse import (
    Run,
    Thresholds,
    Trajectory,
    Trial,
    binomial,
    measure,
)
from collapsescope.core.collapse.arms import Arm
from collapsescope.core.collapse.certainty import certainty_of_collapse, certainty_of_recovery
from collapsescope.core.collapse.recovery import Recovery, judge_trials
from collapsescope.core.studies.trials import StoppingRule

from .tools import Row

EPSILON, REPEATS, SLOW_REPEATS, LOOKS = 0.2, 1000, 500, 1000

# Trials of one fix, and controls, that are run by hand.
PLANS = (14, 3), (14, 14), (30, 5), (30, 14), (60, 14), (30, 30)

# The true rate of each fix, then the control's.
CASES = [
    *((rate, 0.0) for rate in (0, 0.05, 0.1, 0.2, 0.201, 0.3, 0.5, 0.8, 1)),
    (0.2, 0.2, 0.2, 0.2),
    (0.201, 0, 0, 0),
    (0.5, 0.2, 0, 0),
    (1, 0, 0, 0),
]


def firm_verdict(arms: list[Recovery]) -> str | None:
    """What an audit is sure of: the name of the fix that works, or "" for a collapse."""
    if arms[0].rate > EPSILON:
        return (
            arms[0].intervention if certainty_of_recovery(arms, EPSILON, old=False).firm else None
        )
    sure = certainty_of_collapse(
        arms, EPSILON, branch_contracted=True, entropy_lost=3, untried=False
    )
    return "" if sure.firm else None


def is_wrong(verdict: str | None, rates: dict[str, float]) -> bool:
    if verdict is None:
        return False
    return rates[verdict] <= EPSILON if verdict else max(rates.values()) > EPSILON


def play(rates: dict[str, float], rng: np.random.Generator, jobs: int) -> Iterator[list[Recovery]]:
    """The counts after each trial. One that recovers takes half as long as one that does not."""
    rule, seen = StoppingRule(tuple(rates), EPSILON), dict[str, Recovery]()
    arms, running, now, left = [], [], 0.0, rule.budget
    while True:
        name = rule.next_trial(arms, [each for _, each, _ in running])
        if name and left and len(running) < jobs:
            back, left = rng.random() < rates[name], left - 1
            running.append((now + (0.5 if back else 1), name, back))
            continue
        if not running:
            return
        now, name, back = running.pop(running.index(min(running)))
        old = seen.get(name, Recovery(0, name, 0, 0))
        seen[name] = Recovery(0, name, old.trials + 1, old.recovered + back, sequential=True)
        arms = sorted(seen.values(), key=lambda arm: (-arm.rate, -arm.trials))
        yield arms


def coins(case: tuple[float, ...], jobs: int = 1) -> Row:
    """Wrong counts a firm verdict at any look, as in an audit after the runner was killed."""
    rates = {f"fix {at}": rate for at, rate in enumerate(case[:-1])} | {"control": case[-1]}
    rng, wrong, firm, cost = np.random.default_rng(0), 0, 0, []
    for _ in range(REPEATS):
        looks = list(play(rates, rng, jobs))
        verdicts = [firm_verdict(arms) for arms in looks if len(arms) == len(rates)]
        wrong += any(is_wrong(each, rates) for each in verdicts)
        firm += verdicts[-1] is not None
        cost.append(len(looks))
    how = f", {jobs} at a time" * (jobs > 1)
    return Row(
        f"Fixes at {', '.join(map(str, case[:-1]))}; control at {case[-1]}{how}",
        f"wrong {wrong / REPEATS:.1%}, firm {firm / REPEATS:.0%}; median {np.median(cost):.0f} "
        f"trials, most {max(cost)}",
    )


def exactly(name: str, past: Callable[[int, int], bool], limit: float) -> Row:
    """The chance that a bound is ever `past` a true rate of `limit`, summed over every path."""
    alive, fewest = np.ones(1), 0
    for trials in range(1, LOOKS + 1):
        alive = np.convolve(alive, [1 - limit, limit])
        while past(fewest, trials):
            fewest += 1
        alive[:fewest] = 0
    return Row(f"{name}, at a true rate of ε, in {LOOKS:,} looks", f"{1 - alive.sum():.1%}")


def measured(rate: float, scatter: float) -> Row:
    """Trials end anywhere around the bar, which a few controls must place.

    Entropy fell from 4 to 1, so the true bar is 0.75 or twice the `scatter` between trials.
    """
    rng, wrong, main = np.random.default_rng(0), 0, Trajectory.from_metrics([4] * 10 + [1] * 10)
    rule = StoppingRule(("fix", "control"), EPSILON)
    rise = {"fix": max(0.75, 2 * scatter) + scatter * NormalDist().inv_cdf(rate), "control": 0}
    start = measure(Run(main, [Trial(19, "fix", Trajectory.from_metrics([1]), sequential=True)]))
    for _ in range(SLOW_REPEATS):
        measured_arms, arms = dict[str, Arm](), []
        for _ in range(rule.budget):
            if not (name := rule.next_trial(arms)):
                break
            earlier = measured_arms[name].entropy if name in measured_arms else []
            h = np.append(earlier, 1 + rise[name] + rng.normal(0, scatter))[:, None]
            measured_arms[name] = Arm(19, name, h, h, 0 * h, h * np.nan, h * np.nan, None)
            so_far = replace(start, arms=tuple(measured_arms.values()))
            arms = list(judge_trials(so_far, Thresholds(), 2, None))
        wrong += is_wrong(firm_verdict(arms), {"fix": rate, "control": 0})
    return Row(
        f"A fix at {rate}, judged from entropies that scatter by {scatter} nats between trials",
        f"wrong {wrong / SLOW_REPEATS:.1%}",
    )


def by_hand(rate: float, scatter: float) -> Row:
    """As `measured`, with numbers of trials and of controls that were fixed beforehand."""
    rng, main = np.random.default_rng(0), Trajectory.from_metrics([4] * 10 + [1] * 10)
    rise = max(0.75, 2 * scatter) + scatter * NormalDist().inv_cdf(rate)
    start = measure(Run(main, [Trial(19, "fix", Trajectory.from_metrics([1]))]))

    def arm(name: str, level: float, trials: int) -> Arm:
        h = rng.normal(level, scatter, (trials, 1))
        return Arm(19, name, h, h, 0 * h, h * np.nan, h * np.nan, None)

    def wrong(trials: int, controls: int) -> bool:
        done = replace(start, arms=(arm("fix", 1 + rise, trials), arm("control", 1, controls)))
        arms = list(judge_trials(done, Thresholds(), 2, None))
        return is_wrong(firm_verdict(arms), {"fix": rate, "control": 0})

    rates = {plan: np.mean([wrong(*plan) for _ in range(SLOW_REPEATS)]) for plan in PLANS}
    return Row(
        f"By hand, a fix at {rate}, entropies that scatter by {scatter} nats (trials/controls)",
        "wrong " + ", ".join(f"{each:.1%} ({n}/{c})" for (n, c), each in rates.items()),
    )


def run() -> Iterator[Row]:
    bounds = {
        "the runner's": (binomial.sequential_upper_bound, binomial.sequential_lower_bound),
        "fixed-number": (binomial.upper_bound, binomial.lower_bound),
    }
    for name, (upper, lower) in bounds.items():
        yield exactly(
            f"Firmly collapsed by {name} bounds", lambda k, n, f=upper: f(k, n) <= EPSILON, EPSILON
        )
        yield exactly(
            f"Firmly recoverable by {name} bounds",
            lambda k, n, f=lower: f(n - k, n, binomial.ALPHA / 2) > EPSILON,
            1 - EPSILON,
        )
    yield from map(coins, CASES)
    yield from (coins(case, jobs=8) for case in [(0, 0), (0.2, 0), (0.201, 0), (1, 0)])
    yield from (measured(*case) for case in [(0.201, 0.25), (0.2, 0.5)])
    yield from (by_hand(*case) for case in [(0.201, 0.1), (0.201, 0.25), (0.2, 0.5)])
