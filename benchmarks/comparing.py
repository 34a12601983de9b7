"""How often seeds of one setting have a winner, and how often a better setting is found.

The seed allowances were chosen with the iterated-learning chains and the naming game's
interventions in view. Its 40 plain seeds were left out.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from support import SHARED

import collapsescope
from collapsescope.app.comparison.ranking import compare
from collapsescope.core.studies.comparison import Ending, rank

from .tools import Row

SIMULATED, STEPS, DRAWS = 200, 200, 1000


class Pool:
    """Runs that are audited once and compared many times, with no hint in their names."""

    def __init__(self, table: pd.DataFrame) -> None:
        case = collapsescope.audit(table)._document
        self.inputs, self.audit = case.inputs, case.judged
        self.runs = {run.name: run for run in case.judged.results}

    def winner(self, first: Sequence[str], second: Sequence[str]) -> str | None:
        audit = replace(self.audit, results=[self.runs[name] for name in (*first, *second)])
        groups = [f"first={name}" for name in first] + [f"second={name}" for name in second]
        found = compare(self.inputs, audit, groups).winner
        return found and found.name

    def share(self, contests: Iterable[tuple[Sequence[str], Sequence[str]]], only: str = "") -> str:
        winners = [self.winner(*contest) for contest in contests]
        won = sum(name == only if only else name is not None for name in winners)
        return f"{won / len(winners):.1%} ({won} of {len(winners)})"


def _pairs(names: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    return [([a], [b]) for a, b in combinations(names, 2)]


def _draws(
    first: Sequence[str], second: Sequence[str], size: int, count: int = 300
) -> Iterator[tuple[list[str], list[str]]]:
    rng = np.random.default_rng(0)
    for _ in range(count):
        some = rng.permutation(first)[:size].tolist()
        yield some, [name for name in rng.permutation(second).tolist() if name not in some][:size]


def _real() -> Iterator[Row]:
    game = Pool(pd.read_csv(SHARED / "trajectories/llm_naming_game_llama31_collapse.csv"))
    seeds = list(game.runs)
    yield Row("naming game, two of 40 seeds: a winner", game.share(_pairs(seeds)))
    for size in (3, 5):
        share = game.share(_draws(seeds, seeds, size))
        yield Row(f"naming game, {size} seeds against {size}: a winner", share)

    rows = pd.read_csv(SHARED / "trajectories/llm_naming_game_interventions.csv").dropna()
    arms = Pool(rows.assign(run=rows["trial"])[["run", "step", "state"]])
    doses = [
        [name for name in own.unique() if name in arms.runs]
        for _, own in rows.groupby("intervention")["trial"]
    ]
    share = arms.share(pair for dose in doses for pair in _pairs(dose))
    yield Row("naming game's interventions, two seeds of one dose: a winner", share)
    share = arms.share(draw for dose in doses for draw in _draws(dose, dose, 3, 50))
    yield Row("the same, 3 seeds against 3: a winner", share)

    files = sorted((SHARED / "runs").glob("flat-*.csv"))
    chains = Pool(pd.concat(pd.read_csv(file).assign(run=file.stem) for file in files))
    setups = [[name for name in chains.runs if name[5] == number] for number in "123"]
    share = chains.share(pair for setup in setups for pair in _pairs(setup))
    yield Row("iterated learning, two chains of one experiment: a winner", share)
    share = chains.share((([a], [b]) for a, b in product(setups[1], setups[0])), "first")
    yield Row("a chain of experiment 2 beats one of experiment 1", share)
    winner = chains.winner(setups[1], setups[0])
    yield Row("four chains of experiment 2 beat four of 1", "yes" if winner == "first" else "no")


def _simulated(seed_share: float, correlation: float, lift: float = 0) -> list[Ending]:
    """Reward climbs from 0.2 by 0.4 (1 + lift), and entropy falls from 1 by 0.8, under AR(1) noise.

    A seed changes the climb, the fall and the pace by an SD of `seed_share`, and is logged every
    step or every fifth.
    """
    rng, tables = np.random.default_rng(round(100 * lift)), []
    for seed in range(SIMULATED):
        climb, fall, pace = np.exp(rng.normal(0, seed_share, 3))
        step = np.arange(STEPS + 1)
        done = 1 - np.exp(-4 * pace * step / STEPS)
        shocks = rng.normal(0, np.sqrt(1 - correlation**2), (2, len(step)))
        noise = lfilter([1], [1, -correlation], shocks)
        table = pd.DataFrame({"run": seed, "step": step})
        table["entropy"] = (1 - 0.8 ** (1 / fall) * done) * np.exp(0.05 * noise[0])
        table["reward"] = 0.2 + 0.4 * (1 + lift) * climb * done + 0.03 * noise[1]
        tables.append(table[:: rng.choice([1, 5])])
    pool = Pool(pd.concat(tables))
    found = compare(pool.inputs, pool.audit)
    # Each as it would be in a comparison of a few: their `levels` know of all the others.
    return [run.ending(*found.window, None) for run in found.runs]


def _ranked(first: list[Ending], second: list[Ending], wins: Sequence[int]) -> str:
    """How often one of the sides in `wins` is best, with 1, 3 and 5 seeds a side."""
    rng, shares = np.random.default_rng(0), []
    for size in (1, 3, 5):
        draws = (rng.choice(SIMULATED, (2, size), replace=False) for _ in range(DRAWS))
        best = [rank([[first[i] for i in a], [second[i] for i in b]]).best for a, b in draws]
        shares.append(f"{sum(side in wins for side in best) / DRAWS:.0%}")
    return ", ".join(shares)


def run() -> Iterator[Row]:
    if SHARED.is_dir():
        yield from _real()
    for seed_share, correlation in product((0.05, 0.1, 0.2), (0, 0.9)):
        seeds = _simulated(seed_share, correlation)
        what = f"simulated, seed SD {seed_share:.0%}, noise correlation {correlation}"
        yield Row(f"{what}: a winner with 1, 3 and 5 seeds", _ranked(seeds, seeds, [0, 1]))
    plain = _simulated(0.05, 0.9)
    for lift in (0.1, 0.2, 0.3, 0.5, 0.7):
        what = f"simulated, seed SD 5%, correlation 0.9, a gain {lift:.0%} larger"
        found = _ranked(_simulated(0.05, 0.9, lift), plain, [0])
        yield Row(f"{what}: found with 1, 3 and 5 seeds", found)
