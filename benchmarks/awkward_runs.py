"""Simulated glitches, warm-ups, long tails and slow fixes: python -m benchmarks.awkward_runs

Each kind varies in length, level and noise, and says which results are acceptable.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from collapsescope.core.collapse import Judgement, Run, Trajectory, Trial, Verdict, judge, measure

from .tools import Row

REPEATS, MOST_CHANGES = 200, 6
HEALTHY, WARNING, UNTESTED = Verdict.HEALTHY, Verdict.WARNING, Verdict.UNTESTED


def _spread(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _path(
    rng: Generator, *points: tuple[float, float], steps: tuple[int, int] = (60, 600)
) -> np.ndarray:
    """Through (share of the run, value) points."""
    return np.interp(np.linspace(0, 1, int(_spread(rng, *steps))), *zip(*points, strict=True))


def _logged(rng: Generator, path: np.ndarray, level: tuple[float, float] = (0.3, 4)) -> np.ndarray:
    """The path times some level, with 0.5% to 8% of noise."""
    noise = rng.normal(0, _spread(rng, 0.005, 0.08), path.shape)
    return _spread(rng, *level) * path * np.exp(noise)


def _run(entropy: np.ndarray) -> Run:
    return Run(Trajectory.from_metrics(entropy))


def _zipf(rng: Generator, states: int, among: int) -> np.ndarray:
    weights = np.arange(1, states + 1) ** -rng.uniform(0.7, 1)
    return np.pad(weights / weights.sum(), (0, among - states))


def _even(states: int, among: int) -> np.ndarray:
    return np.pad(np.full(states, 1 / states), (0, among - states))


def _shifting(rng: Generator, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    start = rng.uniform(0.3, 0.55)
    depth = _path(rng, (start, 0), (start + rng.uniform(0.05, 0.3), 1), steps=(25, 80))[:, None]
    return (1 - depth) * before + depth * after


def _counted(rng: Generator, shares: np.ndarray, samples: tuple[int, int]) -> Run:
    return Run(Trajectory.from_counts(rng.multinomial(int(_spread(rng, *samples)), shares)))


def _warm_up_then_fall(rng: Generator) -> Run:
    first, last = rng.uniform(0.05, 0.2, 2)
    top, fall = rng.uniform(0.05, 0.2), rng.uniform(0.45, 0.6)
    return _run(_logged(rng, _path(rng, (0, first), (top, 1), (fall, 1), (0.85, last)), (1, 4)))


def _dead_then_spike(rng: Generator) -> Run:
    path = _path(rng, (rng.uniform(0.1, 0.3), 1), (rng.uniform(0.4, 0.7), rng.uniform(0.02, 0.2)))
    path[-1] = rng.uniform(0.7, 1.2)
    return _run(_logged(rng, path))


def _odd_last_row(rng: Generator) -> Run:
    path = _path(rng, (0, 1))
    path[-1] = rng.choice([0, rng.uniform(0, 0.3)])
    return _run(_logged(rng, path))


def _concentrated_baseline_step(rng: Generator) -> Run:
    states, top = int(rng.integers(6, 40)), rng.uniform(0.93, 0.99)
    even, one = _even(states, states), _even(1, states)
    shares = _shifting(rng, even, top * one + (1 - top) * even)
    shares[rng.integers(5)] = one
    return _counted(rng, shares, (200, 5000))


def _high_baseline_step(rng: Generator) -> Run:
    entropy = _logged(rng, _path(rng, (0, 1)), (0.2, 2))
    entropy[rng.integers(5)] = rng.uniform(6, 12)
    return _run(entropy)


def _tail_onto_two(rng: Generator) -> Run:
    states = int(rng.integers(80, 300))
    return _counted(rng, _shifting(rng, _zipf(rng, states, states), _even(2, states)), (500, 5000))


def _fall_within_first_rows(rng: Generator) -> Run:
    rows, floor = np.arange(rng.integers(12, 60)), rng.uniform(0.05, 0.3)
    return _run(_logged(rng, floor + (1 - floor) * np.exp(-rows / rng.uniform(0.3, 1.5)), (0.2, 2)))


def _ends_in_nan(rng: Generator) -> Run:
    entropy = _logged(rng, _path(rng, (0, 1)))
    entropy[int(len(entropy) * rng.uniform(0.3, 0.9)) :] = np.nan
    return Run(replace(Trajectory.from_metrics(entropy), not_a_number=np.isnan(entropy)))


def _grows_then_crashes(rng: Generator) -> Run:
    few = int(rng.integers(8, 20))
    many = few * int(rng.integers(60, 120))
    top, fall = rng.uniform(0.25, 0.4), rng.uniform(0.65, 0.8)
    depth = _path(rng, (0.15, 0), (top, 1), (fall, 1), (fall + 0.08, 0), steps=(40, 80))[:, None]
    shares = (1 - depth) * _even(few, many) + depth * _zipf(rng, many, many)
    return _counted(rng, shares, (10_000, 50_000))


def _catalogue_onto_few(rng: Generator) -> Run:
    states = int(rng.integers(1500, 4000))
    few = _even(int(rng.integers(6, 16)), states)
    return _counted(rng, _shifting(rng, _zipf(rng, states, states), few), (10_000, 50_000))


def _rollouts_become_alike(rng: Generator) -> Run:
    states, start = int(rng.integers(20, 60)), rng.uniform(0.2, 0.5)
    kept = _path(rng, (start, 1), (start + 0.3, rng.uniform(0, 0.1)), steps=(20, 150))
    run = _counted(rng, np.tile(_even(states, states), (len(kept), 1)), (200, 1000))
    return replace(run, within_prompt=_logged(rng, kept, (1, 2)))


def _with_fix(rng: Generator, floor: float, fix: np.ndarray) -> Run:
    level, noise = _spread(rng, 0.5, 4), _spread(rng, 0.005, 0.08)

    def logged(path: np.ndarray) -> Trajectory:
        return Trajectory.from_metrics(level * path * np.exp(rng.normal(0, noise, path.shape)))

    main = _path(rng, (0.15, 1), (0.5, floor))
    arms = [("control", np.full(len(fix), floor)), ("fix", fix)] * int(rng.integers(14, 21))
    return Run(logged(main), [Trial(len(main) - 1, name, logged(path)) for name, path in arms])


def _slow_fix(rng: Generator) -> Run:
    floor, start, rise = rng.uniform(0.03, 0.25), rng.integers(10, 30), rng.integers(5, 40)
    steps = np.arange(start + rise + rng.integers(5, 60))
    return _with_fix(
        rng, floor, np.interp(steps, [start, start + rise], [floor, rng.uniform(0.7, 1)])
    )


def _relapsing_fix(rng: Generator) -> Run:
    floor, start, fall = rng.uniform(0.03, 0.25), rng.integers(10, 30), rng.integers(2, 20)
    steps = np.arange(start + fall + rng.integers(10, 60))
    return _with_fix(
        rng, floor, np.interp(steps, [start, start + fall], [rng.uniform(0.7, 1), floor])
    )


def _useless_fix(rng: Generator) -> Run:
    floor = rng.uniform(0.03, 0.25)
    return _with_fix(rng, floor, np.full(rng.integers(11, 120), floor))


def _lasting_fix(rng: Generator) -> Run:
    fix = np.full(rng.integers(11, 120), rng.uniform(0.7, 1))
    return _with_fix(rng, rng.uniform(0.03, 0.25), fix)


def _scored_fix(rng: Generator, kept: float) -> Run:
    """Within a few steps, the fix leaves this share of what the score had gained."""
    run, first, gain = _lasting_fix(rng), rng.uniform(0, 0.4), rng.uniform(0.3, 0.6)
    noise = _spread(rng, 0.005, 0.06)

    def scored(steps: Trajectory, *points: tuple[float, float]) -> Trajectory:
        share = np.interp(np.arange(len(steps.entropy)), *zip(*points, strict=True))
        return steps.scored(rng.normal(first + gain * share, noise))

    ends = {"control": 1, "fix": kept}
    trials = [
        replace(each, trajectory=scored(each.trajectory, (0, 1), (4, ends[each.intervention])))
        for each in run.trials
    ]
    return Run(scored(run.trajectory, (0, 0), (len(run.trajectory.entropy) / 2, 1)), trials)


def _fix_keeps_score(rng: Generator) -> Run:
    return _scored_fix(rng, rng.uniform(0.97, 1.1))


def _fix_loses_score(rng: Generator) -> Run:
    return _scored_fix(rng, rng.uniform(0, 0.5))


def _exploding(rng: Generator, *points: tuple[float, float]) -> Run:
    """From a language model's usual entropy (0) to that of nearly random tokens (1)."""
    usual, random = _spread(rng, 0.2, 1.5), rng.uniform(5, 11)
    return _run(_logged(rng, usual + (random - usual) * _path(rng, *points), (1, 1)))


def _explodes_and_stays(rng: Generator) -> Run:
    start = rng.uniform(0.2, 0.7)
    return _exploding(rng, (start, 0), (start + rng.uniform(0.01, 0.1), 1))


def _explodes_and_returns(rng: Generator) -> Run:
    start, length = rng.uniform(0.2, 0.4), rng.uniform(0.03, 0.3)
    end = start + 0.03 + length
    return _exploding(rng, (start, 0), (start + 0.03, 1), (end, 1), (end + 0.03, 0))


def _slow_noisy_decline(rng: Generator) -> Run:
    path = _path(rng, (0, 1), (1, rng.uniform(0.1, 0.5)), steps=(200, 5000))
    return _run(
        _spread(rng, 0.3, 4) * path * np.exp(rng.normal(0, rng.uniform(0.03, 0.25), len(path)))
    )


def _among(*verdicts: Verdict) -> Callable[[Judgement], bool]:
    return lambda found: found.verdict in verdicts


def _firmly(verdict: Verdict) -> Callable[[Judgement], bool]:
    return lambda found: found.verdict is verdict and bool(found.firm)


def _not_firmly(verdict: Verdict) -> Callable[[Judgement], bool]:
    return lambda found: not _firmly(verdict)(found)


def _broken(found: Judgement) -> bool:
    return (found.verdict, found.course) == (WARNING, "broken")


def _seldom_changes(found: Judgement) -> bool:
    return np.count_nonzero(np.diff(found.verdicts[found.verdicts >= 0])) <= MOST_CHANGES


@dataclass(frozen=True)
class Kind:
    name: str
    simulate: Callable[[Generator], Run]
    right: Callable[[Judgement], bool]
    every_step: bool = True


KINDS = [
    Kind("warms up, then falls: untested", _warm_up_then_fall, _among(UNTESTED)),
    Kind("dead but for its last row: untested", _dead_then_spike, _among(UNTESTED)),
    Kind("steady but for its last row: at most a warning", _odd_last_row, _among(HEALTHY, WARNING)),
    Kind(
        "falls after a glitch in the baseline: untested",
        _concentrated_baseline_step,
        _among(UNTESTED),
    ),
    Kind("steady after a glitch in the baseline: healthy", _high_baseline_step, _among(HEALTHY)),
    Kind("a long tail falls to two states: untested", _tail_onto_two, _among(UNTESTED)),
    Kind(
        "falls within its first rows: not healthy",
        _fall_within_first_rows,
        _among(WARNING, UNTESTED),
        every_step=False,
    ),
    Kind("ends in NaN: a warning, and broken", _ends_in_nan, _broken),
    Kind("grows, then crashes: untested", _grows_then_crashes, _among(UNTESTED)),
    Kind("a catalogue falls to a few even states: untested", _catalogue_onto_few, _among(UNTESTED)),
    Kind(
        "a prompt's rollouts become alike: not healthy",
        _rollouts_become_alike,
        _among(WARNING, UNTESTED),
    ),
    Kind(
        "a fix works after W steps: not firmly collapsed", _slow_fix, _not_firmly(Verdict.COLLAPSED)
    ),
    Kind(
        "a fix fails after W steps: not firmly recoverable",
        _relapsing_fix,
        _not_firmly(Verdict.RECOVERABLE),
    ),
    Kind("a fix never works: firmly collapsed", _useless_fix, _firmly(Verdict.COLLAPSED)),
    Kind("a fix lasts: firmly recoverable", _lasting_fix, _firmly(Verdict.RECOVERABLE)),
    Kind("a fix keeps the score: recoverable", _fix_keeps_score, _among(Verdict.RECOVERABLE)),
    Kind("a fix loses the score: collapsed", _fix_loses_score, _among(Verdict.COLLAPSED)),
    Kind("explodes and stays: not healthy", _explodes_and_stays, _among(WARNING, UNTESTED)),
    Kind("explodes and returns: healthy", _explodes_and_returns, _among(HEALTHY)),
    Kind(
        f"slow noisy decline: at most {MOST_CHANGES} changes", _slow_noisy_decline, _seldom_changes
    ),
]


def simulated(kind: Kind, repeat: int) -> Run:
    return kind.simulate(np.random.default_rng([repeat, *kind.simulate.__name__.encode()]))


def misses(kind: Kind, repeats: int = REPEATS) -> dict[int, Judgement]:
    """The wrong judgements, by the repeat that `simulated` takes."""
    found = (
        judge(measure(simulated(kind, repeat), every_step=kind.every_step))
        for repeat in range(repeats)
    )
    return {repeat: each for repeat, each in enumerate(found) if not kind.right(each)}


def _row(kind: Kind, wrong: dict[int, Judgement]) -> Row:
    return Row(f"Simulated, {kind.name}", f"{1 - len(wrong) / REPEATS:.1%} of {REPEATS}")


def run() -> Iterator[Row]:
    return (_row(kind, misses(kind)) for kind in KINDS)


if __name__ == "__main__":
    print("| measure | result | wrong verdicts | first repeats missed |\n" + "|---" * 4 + "|")
    for kind in KINDS:
        wrong = misses(kind)
        said = dict(Counter(str(each.verdict) for each in wrong.values()))
        print("| " + " | ".join(_row(kind, wrong)) + f" | {said} | {list(wrong)[:5]} |")
