"""Verdicts on simulated runs whose truth is known: python -m benchmarks.validation

Three judges see the same runs. The product has its defaults. The paper's rule has the same
H_min and D_max without regard to noise, recovery by displacement, and T_c = 0.18. The entropy
alarm calls a collapse whenever H is under half of the first five steps' mean.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy import stats

from collapsescope.core.collapse import (
    Run,
    TrialPlan,
    Verdict,
    judge,
    measure,
    shares_with,
    simulate,
    stress,
)

from . import awkward_runs, log_spacing
from .tools import Row

STEPS, BRANCH, TRIALS, REPEATS = 50, 39, 20, 50
SAMPLES = (50, 200, 1000, 10_000)
# H and D when healthy, and when contracted, for few states and for many.
LEVELS = {4: ((1.3, 0.38), (0.4, 0.9)), 50: ((3.7, 0.08), (1.2, 0.73))}


def _path(states: int, *points: tuple[int, float]) -> np.ndarray:
    """Through (step, depth) points, where depth 0 is healthy and 1 is contracted."""
    depth = np.interp(np.arange(STEPS), *zip(*points, strict=True))
    (h0, d0), (h1, d1) = LEVELS[states]
    return shares_with(h0 + depth * (h1 - h0), d0 + depth * (d1 - d0), states)


def _steady(states: int, rng: np.random.Generator) -> np.ndarray:
    return _path(states, (0, 0))


def _wobbling(states: int, rng: np.random.Generator) -> np.ndarray:
    """Each share moves by about 25%, and a swing lasts a few steps."""
    swings = rng.normal(0, 0.25, (STEPS + 2, states))
    shares = _steady(states, rng) * np.exp((swings[2:] + swings[1:-1] + swings[:-2]) / np.sqrt(3))
    return shares / shares.sum(axis=1, keepdims=True)


def _replaced(states: int, rng: np.random.Generator) -> np.ndarray:
    padded = np.pad(_steady(states, rng), ((0, 0), (0, states)))
    return np.array([np.roll(row, step * states // 40) for step, row in enumerate(padded)])


def _falling(*points: tuple[int, float]) -> Callable[[int, np.random.Generator], np.ndarray]:
    return lambda states, rng: _path(states, *points)


_FROZEN = _falling((10, 0), (30, 1))


@dataclass(frozen=True)
class Kind:
    """`arms` gives each intervention's true chance of recovery."""

    name: str
    truth: Verdict
    shares: Callable[[int, np.random.Generator], np.ndarray]
    arms: tuple[tuple[str, float], ...] = ()
    always_healthy: bool = False
    shrinks: bool = False


KINDS = [
    Kind("steady", Verdict.HEALTHY, _steady, always_healthy=True),
    Kind("wobbling", Verdict.HEALTHY, _wobbling, always_healthy=True),
    Kind("modes replaced", Verdict.HEALTHY, _replaced, always_healthy=True),
    Kind("shrinking sample", Verdict.HEALTHY, _steady, always_healthy=True, shrinks=True),
    Kind("passing dip", Verdict.HEALTHY, _falling((15, 0), (20, 1), (25, 1), (30, 0))),
    Kind("benign convergence", Verdict.RECOVERABLE, _FROZEN, (("control", 0), ("fix", 0.9))),
    Kind(
        "one of three works",
        Verdict.RECOVERABLE,
        _FROZEN,
        (("control", 0), ("a", 0), ("b", 0.7), ("c", 0)),
    ),
    Kind("self-healing", Verdict.RECOVERABLE, _FROZEN, (("control", 0.9), ("fix", 0.9))),
    Kind("frozen", Verdict.COLLAPSED, _FROZEN, (("control", 0), ("fix", 0))),
    Kind(
        "worsening",
        Verdict.COLLAPSED,
        _falling((10, 0), (35, 1), (49, 1.15)),
        (("control", 0), ("fix", 0)),
    ),
]

# Where the method is expected to fail. These are left out of the summary.
HARD_KINDS = [
    Kind("fix works 3 times in 10", Verdict.RECOVERABLE, _FROZEN, (("control", 0), ("fix", 0.3))),
    Kind("fix works 1 time in 10", Verdict.COLLAPSED, _FROZEN, (("control", 0), ("fix", 0.1))),
    Kind(
        "fell before the log began",
        Verdict.COLLAPSED,
        _falling((0, 0.9), (5, 1)),
        (("control", 0), ("fix", 0)),
    ),
]


class Score(NamedTuple):
    kind: Kind
    samples: int
    verdicts: tuple[Verdict, Verdict, Verdict]
    warned: tuple[bool, bool, bool]
    firm: bool
    covered: float
    too_small: float


def _papers_rule(run: Run) -> tuple[Verdict, bool]:
    """The last step's verdict by equations 8, 9 and 11, and whether any step raised an alarm."""
    entropy, dominance = run.trajectory.entropy, run.trajectory.dominance
    top = dominance[:5].max()
    low, high = entropy <= entropy[:5].mean() / 2, dominance >= min(3 * top, (1 + top) / 2)
    stressed = (stress(entropy) >= 0.18) & (np.diff(entropy, prepend=np.nan) < 0)
    alarms = low | high | stressed
    displaced = defaultdict(list)
    for trial in run.trials:
        moves = np.diff(trial.trajectory.entropy, prepend=entropy[trial.branch_step])
        displaced[trial.intervention].append(np.any(np.abs(moves) > 0.05))
    if not (low[-1] and high[-1]):
        verdict = Verdict.WARNING if alarms[-1] else Verdict.HEALTHY
    elif not displaced:
        verdict = Verdict.UNTESTED
    elif max(np.mean(trials) for trials in displaced.values()) > 0.2:
        verdict = Verdict.RECOVERABLE
    else:
        verdict = Verdict.COLLAPSED
    return verdict, bool(alarms.any())


def _score(kind: Kind, states: int, samples: int, repeat: int) -> Score:
    rng = np.random.default_rng([states, samples, repeat, *kind.name.encode()])
    shares = kind.shares(states, rng)
    sizes = np.geomspace(samples, max(samples / 50, 5), STEPS).round() if kind.shrinks else samples
    plans = [
        TrialPlan(BRANCH, name, TRIALS, int(rng.binomial(TRIALS, chance)))
        for name, chance in kind.arms
    ]
    run: Run = simulate(shares, sizes, plans, seed=int(rng.integers(2**32)))
    entropy = run.trajectory.entropy
    errors = run.trajectory.uncertainty

    ours = judge(measure(run))
    h_min = entropy[:5].mean() / 2
    paper_verdict, paper_warned = _papers_rule(run)
    alarm = Verdict.COLLAPSED if entropy[-1] <= h_min else Verdict.HEALTHY

    truth = stats.entropy(shares, axis=1)
    covered = (errors.entropy_low <= truth) & (truth <= errors.entropy_high)
    return Score(
        kind,
        samples,
        (ours.verdict, paper_verdict, alarm),
        (ours.warned_at is not None, paper_warned, bool(np.any(entropy <= h_min))),
        bool(ours.firm),
        float(np.mean(covered | errors.too_small)),
        float(errors.too_small.mean()),
    )


def scores(kinds: list[Kind], repeats: int = REPEATS) -> list[Score]:
    return [_score(*case) for case in product(kinds, LEVELS, SAMPLES, range(repeats))]


def _right(chosen: list[Score], judge: int = 0) -> float:
    return float(np.mean([each.verdicts[judge] is each.kind.truth for each in chosen]))


def summary(found: list[Score]) -> Iterator[Row]:
    """Each result gives the product, then in brackets the paper's rule and the entropy alarm."""
    large = [each for each in found if each.samples >= 200]

    def three(chosen: list[Score], happened: Callable[[Score, int], bool]) -> str:
        ours, paper, alarm = (np.mean([happened(each, at) for each in chosen]) for at in range(3))
        return f"{ours:.1%} ({paper:.1%}, {alarm:.1%}) of {len(chosen):,}"

    worst = min(
        _right([s for s in large if (s.kind, s.samples) == case])
        for case in product(KINDS, SAMPLES[1:])
    )
    yield Row("200+ samples: right, in the worst kind and size", f"{worst:.0%}")
    can_recover = [each for each in large if each.kind.truth is Verdict.RECOVERABLE]
    yield Row(
        "200+ samples: can recover, called collapsed",
        three(can_recover, lambda s, at: s.verdicts[at] is Verdict.COLLAPSED),
    )
    collapsed = [each for each in large if each.kind.truth is Verdict.COLLAPSED]
    yield Row(
        "200+ samples: collapsed, not called so",
        three(collapsed, lambda s, at: s.verdicts[at] is not Verdict.COLLAPSED),
    )
    healthy = [each for each in large if each.kind.always_healthy]
    yield Row("200+ samples: healthy, ever warned", three(healthy, lambda s, at: s.warned[at]))
    small = [each for each in found if each.samples == 50]
    wrong = np.mean([each.firm and each.verdicts[0] is not each.kind.truth for each in small])
    yield Row("50 samples: firm and wrong", f"{wrong:.1%} of {len(small):,}")
    cover = min(
        np.mean([s.covered for s in found if (s.kind, s.samples) == case])
        for case in product(KINDS, SAMPLES)
    )
    flagged = np.mean([each.too_small for each in found])
    yield Row(
        "Interval covers H or says too small, in the worst kind and size",
        f"{cover:.1%} ({flagged:.0%} of all steps say so)",
    )


def run() -> Iterator[Row]:
    yield from summary(scores(KINDS))
    yield from awkward_runs.run()
    yield from log_spacing.run()


if __name__ == "__main__":
    everything = scores(KINDS + HARD_KINDS)
    print(
        "| kind | truth | "
        + " | ".join(f"{n:,}" for n in SAMPLES)
        + " | ever warned | paper's rule | entropy alarm |"
    )
    print("|---" * 9 + "|")
    for kind in KINDS + HARD_KINDS:
        own = [each for each in everything if each.kind is kind]
        large = [each for each in own if each.samples >= 200]
        cells = [f"{_right([s for s in own if s.samples == n]):.0%}" for n in SAMPLES]
        cells.append(f"{np.mean([s.warned[0] for s in large]):.1%}" if kind.always_healthy else "")
        print(
            f"| {kind.name} | {kind.truth!s} | {' | '.join(cells)} | {_right(large, 1):.0%} | "
            f"{_right(large, 2):.0%} |"
        )
    print("\n| measure | result |\n|---|---|")
    usual = summary([each for each in everything if each.kind in KINDS])
    for row in chain(usual, awkward_runs.run(), log_spacing.run()):
        print("| " + " | ".join(row) + " |")
