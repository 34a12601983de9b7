"""Lasting changes and cycles, on simulations with known truth: python -m benchmarks shifts"""

from collections.abc import Callable, Iterator

import numpy as np
import ruptures
from scipy.signal import lfilter

from collapsescope.core.collapse import Trajectory, judge, measure
from collapsescope.core.collapse.cycles import DAY, find_cycle
from collapsescope.core.collapse.shifts import find_shifts
from collapsescope.core.series import Floats, noise_sd

from .tools import Row

LENGTHS, RUNS, POWER_RUNS = (28, 90, 365), 400, 100
LEVEL, SD = 4.0, 0.1
SIZES = (1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 8)

Series = Callable[[int], Floats]

rng = np.random.default_rng(17)


def noise(steps: int, memory: float = 0.0) -> Floats:
    shocks = rng.normal(0, SD * np.sqrt(1 - memory**2), steps + 200)
    return lfilter([1], [1, -memory], shocks)[200:]


STEADY: dict[str, Series] = {
    "independent noise": noise,
    "autocorrelation 0.5": lambda n: noise(n, 0.5),
    "autocorrelation 0.9": lambda n: noise(n, 0.9),
    "a slow wander under quick noise": lambda n: noise(n, 0.95) + 0.7 * noise(n),
    "heavy tails (t, 3 degrees)": lambda n: SD * rng.standard_t(3, n),
}
SMOOTH: dict[str, Series] = {
    "a straight decline": lambda n: noise(n, 0.5) - np.linspace(0, 2, n),
    "an exponential decline": lambda n: noise(n) / 2 + 2 * np.exp(-np.linspace(0, 8, n)),
    "an S-shaped decline": lambda n: noise(n) / 2 - np.tanh(np.linspace(-4, 4, n)),
}


def changes_in(series: Floats) -> list[int]:
    return [each.step for each in find_shifts(LEVEL + series, np.arange(len(series)))]


def by_ruptures(series: Floats) -> list[int]:
    """PELT for the mean with a BIC penalty, widened for the autocorrelation that its fit leaves."""
    search, penalty = ruptures.KernelCPD(min_size=3).fit(series), 3 * np.log(len(series))
    cuts = search.predict(pen=penalty * noise_sd(series) ** 2)[:-1]
    rest = np.concatenate([part - part.mean() for part in np.split(series, cuts)])
    memory = np.clip(rest[1:] @ rest[:-1] / (rest @ rest), 0, 0.95)
    return search.predict(pen=penalty * rest.var() * (1 + memory) / (1 - memory))[:-1]


def has_cycle(series: Floats) -> bool:
    return find_cycle(LEVEL + series, np.arange(len(series)) * DAY, dated=True) is not None


def _rates(finder: Callable[[Floats], object], series: Series) -> str:
    rates = (np.mean([bool(finder(series(n))) for _ in range(RUNS)]) for n in LENGTHS)
    return ", ".join(f"{rate:.1%}" for rate in rates)


def _smallest(found: Callable[[Floats, float], bool], memory: float) -> str:
    def enough(steps: int, size: float) -> bool:
        return np.mean([found(noise(steps, memory), size * SD) for _ in range(POWER_RUNS)]) >= 0.8

    return ", ".join(next((f"{s:g}" for s in SIZES if enough(n, s)), "over 8") for n in LENGTHS)


def _dated_rightly(series: Floats, size: float) -> bool:
    at = int(rng.integers(len(series) // 4, 3 * len(series) // 4))
    found = changes_in(series - size * (np.arange(len(series)) >= at))
    return len(found) == 1 and abs(found[0] - at) <= 2


def _weekends(steps: int, start: int = 0) -> Floats:
    return 1.0 * ((np.arange(steps) + start) % 7 > 4)


def _warned_at(days: int, fall: float) -> int | None:
    """Days from the start of the last five, with 80% fewer effective states at weekends."""
    series = LEVEL + noise(days, 0.5) / 2 - 1.6 * _weekends(days, rng.integers(7))
    log = Trajectory.from_metrics(series - fall * (np.arange(days) >= days - 5))
    step = judge(measure(log, axis=np.arange(days) * float(DAY), dated=True)).warned_at
    return None if step is None else step - (days - 5)


def run() -> Iterator[Row]:
    lengths = f"{', '.join(map(str, LENGTHS))} steps"
    for name, series in (STEADY | SMOOTH).items():
        yield Row(f"False changes, {name}; {lengths}", _rates(changes_in, series))
        yield Row("The same by ruptures", _rates(by_ruptures, series))
        yield Row(f"False cycles, {name}", _rates(has_cycle, series))
    for memory in (0.0, 0.7):
        told = f"found four times in five, in SDs; autocorrelation {memory}; {lengths}"
        yield Row(
            f"Smallest change dated within 2 steps and {told}", _smallest(_dated_rightly, memory)
        )
        weekly = _smallest(lambda each, size: has_cycle(each - size * _weekends(len(each))), memory)
        yield Row(f"Smallest weekend dip {told}", weekly)
    steady = [_warned_at(days, 0) for days in range(13, 63) for _ in range(8)]
    falling = [_warned_at(days, 1) for days in range(21, 71) for _ in range(8)]
    yield Row("Weekly logs of 13 to 62 days that warn", f"{400 - steady.count(None)} of 400")
    yield Row(
        "A 63% fall beneath the cycle, warned of from its first day", f"{falling.count(0)} of 400"
    )
