"""What a Monitor adds to a step, and how it agrees with a watcher that sees every step."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from monitor_tools import first_pause, first_stop, read_steps

from collapsescope import Monitor

from .tools import Row

RUNS = Path(__file__).parents[2] / "shared/data/runs"
LENGTHS = (200, 5_000, 50_000)
# The watcher takes milliseconds a step, so long real runs are cut.
MOST_STEPS = 300

Step = Callable[[int, int, np.random.Generator], dict[str, Any]]


def _calm(at: int, steps: int, random: np.random.Generator) -> dict[str, Any]:
    return {"entropy": random.normal(2, 0.05), "score": random.normal(0.5, 0.02)}


def _restless(at: int, steps: int, random: np.random.Generator) -> dict[str, Any]:
    """As wide as TRL's log, with evaluations, and a noisy reward that sinks to near a break."""
    level = 0.8 - 0.4 * min(max(4 * at / steps - 1, 0), 1)
    logs = {f"metric_{number}": each for number, each in enumerate(random.random(20).tolist())}
    logs |= {"entropy": random.normal(2 - at / steps, 0.2), "reward": random.normal(level, 0.2)}
    return logs | ({"eval_reward": level} if at % 50 == 49 else {})


def _counted(at: int, steps: int, random: np.random.Generator) -> dict[str, Any]:
    return {"counts": random.multinomial(256, np.full(20, 0.05)).tolist()}


def _milliseconds(step: Step, steps: int) -> float:
    random, monitor = np.random.default_rng(0), Monitor(notify="")
    given = [step(at, steps, random) for at in range(steps)]
    start = time.process_time()
    for at, each in enumerate(given):
        monitor.step(at, **each)
    return (time.process_time() - start) / steps * 1000


def _agreement() -> Iterator[Row]:
    pairs = []
    for file in sorted(set(RUNS.glob("*.csv")) - {RUNS / "MANIFEST.csv"}):
        with tempfile.TemporaryDirectory() as folder:
            rows = read_steps(file)[:MOST_STEPS]
            pairs.append((first_pause(rows, Path(folder)), first_stop(rows)))
    same = sum((watch is None) == (own is None) for watch, own in pairs)
    yield Row(
        "Real runs that Monitor and watch both stop, or both leave", f"{same} of {len(pairs)}"
    )
    lags = [own - watch for watch, own in pairs if watch is not None and own is not None]
    yield Row(
        "Of those stopped: at the same step; Monitor's longest delay",
        f"{lags.count(0)} of {len(lags)}; {max(lags)} steps",
    )


def run() -> Iterator[Row]:
    for warm_up in (_calm, _counted):
        _milliseconds(warm_up, 20)
    kinds = {"a calm run": _calm, "22 metrics, near a break": _restless, "20 counts": _counted}
    for title, step in kinds.items():
        costs = " / ".join(f"{_milliseconds(step, each):.2f}" for each in LENGTHS)
        yield Row(f"Monitor, {title}: CPU ms a step, over 200 / 5,000 / 50,000", costs)
    if RUNS.exists():
        yield from _agreement()
