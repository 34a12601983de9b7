"""Segments and events on synthetic logs whose truth is known."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from collapsescope.app import pipeline
from collapsescope.app.read.dataset import Dataset, LabelledRun, Pooling, Segment
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.recipe import Recipe
from collapsescope.app.segments import find_suspects, healed_segments, worse_segments
from collapsescope.app.texts.embedder import Embedder
from collapsescope.core.collapse import Run, Trajectory, judge
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.studies.events import event_effect

from .tools import Row

STATES, DAY = 100, 86_400_000.0
_BY_STATE = ReadOptions(state="state")
_POWERS = np.linspace(0, 8, 400)
_SHARES = np.arange(1.0, STATES + 1) ** -_POWERS[:, None]
_SHARES /= _SHARES.sum(axis=1, keepdims=True)
_ENTROPIES = -(_SHARES * np.log(_SHARES)).sum(axis=1)


def wander(random: np.random.Generator, steps: int, sd: float, correlation: float) -> np.ndarray:
    """First-order autoregressive noise of this SD."""
    values = random.normal(0, sd, steps)
    for at in range(1, steps):
        values[at] = correlation * values[at - 1] + np.sqrt(1 - correlation**2) * values[at]
    return values


def counts_of(random: np.random.Generator, entropy: np.ndarray, samples: object) -> np.ndarray:
    """Samples from power laws that have these entropies."""
    shares = np.arange(1.0, STATES + 1) ** -np.interp(-entropy, -_ENTROPIES, _POWERS)[:, None]
    return random.multinomial(samples, shares / shares.sum(axis=1, keepdims=True))


def daily(trajectory: Trajectory, segments: tuple[Segment, ...] = ()) -> LabelledRun:
    days = np.arange(len(trajectory.entropy))
    run, pooling = Run(trajectory), Pooling(segments)
    return LabelledRun("", run, "", "date", days.tolist(), days * DAY, [], {}, pooling=pooling)


def _measured(source: LabelledRun):
    return pipeline.measure_runs(Dataset([source], [], [], True), Recipe(), Embedder()).runs[0][1]


def scan(seed, segments, steps, sd, correlation, fall=0.0, weekend=0.0, dwindle=1.0, first=1000):
    """The segments that are listed. The first has `first` samples a step, and loses `fall` nats.

    The rest have from 30 to 3,000. Over the last third, a fifth of them keep `dwindle` of those.
    """
    random, day = np.random.default_rng(seed), np.arange(steps)
    late, tables = day >= 2 * steps // 3, []
    for at in range(segments):
        entropy = 3.6 + wander(random, steps, sd, correlation) - weekend * (day % 7 > 4)
        size = first if at == 0 else 30 * 100 ** random.random()
        sizes = random.poisson(size * np.where(late & (at % 5 == 1), dwindle, 1), steps)
        tables.append(counts_of(random, entropy - fall * late * (at == 0), sizes))
    return listed(tables)


def slide(seed, samples, sd, start):
    """Three segments keep 8 equally common items for 60 steps. A small one slides to about 1.

    One item takes ever more of it: evenly, or fast at first, by turns.
    """
    random, done = (
        np.random.default_rng(seed),
        np.clip((np.arange(60) - start) / (59 - start), 0, 1),
    )
    left = 1 - 0.97 * done if seed % 2 else 0.03**done
    left = np.clip(left * np.exp(wander(random, 60, sd, 0.5)), 0, 1)
    shares = left[:, None] / 8 + (1 - left[:, None]) * np.eye(8)[0]
    steady = [random.multinomial(5000, np.full(8, 1 / 8), 60) for _ in range(3)]
    return listed([random.multinomial(samples, shares), *steady])


def listed(tables):
    """Those that are worse than their sum, or were for a time."""
    parts = tuple(
        Segment("", str(at), CountTable.from_dense(each)) for at, each in enumerate(tables)
    )
    source = daily(Trajectory.from_counts(sum(tables)), parts)
    whole = _measured(source)
    suspects = find_suspects(source, whole, None, _measured)
    found = (*worse_segments(suspects, judge(whole)), *healed_segments(suspects, judge(whole)))
    return [segment.value for segment in found]


def effect(seed, sd, correlation, rise=0.0, before=40, drift=None, weekend=0.0, gradual=1):
    """20 steps at 4 nats, `before` steps about 2, the event, 30 more. Also the true share."""
    random, since = np.random.default_rng(seed), np.arange(-before, 30)
    course = 2 + (drift(since) if drift else 0 * since)
    gain = rise * np.clip((since + 1) / gradual, 0, 1)
    level = np.append(np.full(20, 4.0), course + gain)
    steps = np.arange(len(level))
    level += wander(random, len(level), sd, correlation) - weekend * ((steps + seed) % 7 > 4)
    measured = _measured(daily(Trajectory.from_counts(counts_of(random, level, 5000))))
    found = event_effect(measured, steps[: 20 + before], steps[20 + before :])
    compared = slice(before, before + found.steps_after)
    return found, gain[compared].mean() / (4 - course[compared].mean())


def smallest(sizes: list[float], found: Callable[[int, float], bool], logs: int) -> float | None:
    """The first size that is found in four logs of five."""
    for size in sizes:
        misses = (at for at in range(logs) if not found(at, size))
        if next(islice(misses, logs // 5, None), None) is None:
            return size
    return None


NOISES = {
    "independent noise of 0.1 nats": (0.1, 0.0),
    "0.1 nats, autocorrelation 0.5": (0.1, 0.5),
    "0.1 nats, autocorrelation 0.8": (0.1, 0.8),
}


def segments(logs: int = 100, seed: int = 10_000) -> Iterator[Row]:
    steady = {
        "50 segments, 60 steps, sampling noise alone": (50, 60, 0, 0),
        "50 segments, 12 steps, 0.1 nats, autocorrelation 0.5": (50, 12, 0.1, 0.5),
        "50 segments, 60 steps, 0.1 nats, autocorrelation 0.8": (50, 60, 0.1, 0.8),
        "20 segments, 60 steps, independent noise of 0.25 nats": (20, 60, 0.25, 0),
        "20 segments, 60 steps, 0.25 nats, autocorrelation 0.8": (20, 60, 0.25, 0.8),
        "20 segments, 200 steps, 0.2 nats, autocorrelation 0.9": (20, 200, 0.2, 0.9),
        "20 segments, 63 steps, weekends 1 nat lower": (20, 63, 0.1, 0.5, 0, 1.0),
        "20 segments, 60 steps, a fifth lose 90% of their traffic": (20, 60, 0.1, 0.5, 0, 0, 0.1),
    }
    for what, shape in steady.items():
        share = np.mean([bool(scan(seed + at, *shape)) for at in range(logs)])
        yield Row(f"Steady logs with a segment listed: {what}", f"{share:.1%}")
    for samples, sd, start in [(1000, 0, 30), (100, 0, 30), (1000, 0.1, 30), (1000, 0.1, 0)]:
        found = sum("0" in slide(seed + at, samples, sd, start) for at in range(20))
        what = f"{samples:,} samples a step, noise of {sd:.0%}, from step {start} of 60"
        yield Row(f"Slides from 8 items to 1 that are found: {what}", f"{found} of 20")
    cases = {"sampling noise alone": (0, 0), **NOISES}
    for what, noise, first in [
        *((*each, 1000) for each in cases.items()),
        ("0.1 nats, autocorrelation 0.5", (0.1, 0.5), 50),
    ]:
        loss = smallest(
            [0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95],
            lambda at, loss: "0" in scan(seed + at, 20, 60, *noise, -np.log1p(-loss), first=first),  # noqa: B023
            logs // 4,
        )
        what = f"Least loss found 4 times in 5, 1 of 20 segments, {first:,} samples a step: {what}"
        yield Row(what, f"{loss:.0%}" if loss else "none")


def one_event(logs: int = 100, seed: int = 10_000) -> Iterator[Row]:
    usual = {"sd": 0.1, "correlation": 0.5}
    cases = {what: {"sd": sd, "correlation": each} for what, (sd, each) in NOISES.items()} | {
        "0.1 nats, autocorrelation 0.9": {"sd": 0.1, "correlation": 0.9},
        "only 10 steps since the fall": usual | {"before": 10},
        "only 2 steps since the fall": usual | {"before": 2},
        "still falling": usual | {"drift": lambda since: -0.015 * since},
        "already rising": usual | {"drift": lambda since: 0.015 * since},
        "a fall that levels off": usual | {"drift": lambda since: 2 * np.exp(-(since + 40) / 15)},
        "weekends 0.6 nats lower": usual | {"weekend": 0.6},
        "an effect that takes 10 steps": usual | {"gradual": 10},
    }
    for what, shape in cases.items():
        idle = [effect(seed + at, **shape)[0].direction in ("rose", "fell") for at in range(logs)]
        fixed = [effect(seed + logs + at, rise=0.6, **shape) for at in range(logs)]
        covered = [
            bool(found.regained and found.regained.low <= truth <= found.regained.high)
            for found, truth in fixed
        ]
        rise = smallest(
            [0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.5],
            lambda at, rise: effect(seed + at, rise=rise, **shape)[0].direction == "rose",  # noqa: B023
            logs // 4,
        )
        told = f"{np.mean(idle):.1%}; {np.mean(covered):.0%}; {rise} nats"
        yield Row(f"Event, {what}: false findings; cover; least rise found 4 times in 5", told)


def run() -> Iterator[Row]:
    yield from segments()
    yield from one_event()
