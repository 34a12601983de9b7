"""The built-in policies on public, model-labelled agent runs, and what they cost."""

import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.pipeline import AgentRun
from collapsescope.app.read.source import Source, no_progress
from collapsescope.core.agent import repetition
from collapsescope.core.agent.policy import CALIBRATED, SPEC
from collapsescope.core.agent.repetition import find_stalls
from collapsescope.core.agent.transcript import Transcript, Turn
from collapsescope.core.agent.triggers import Readings
from collapsescope.core.collapse import binomial

from .agent_samples import HEALTHY, LOOPS
from .tools import COMMAND, Row, process_cost

LABELLED = Path(__file__).parents[2] / "shared/data/agents/labelled.jsonl.gz"
REWORDED = LABELLED.with_name("reworded")
DOMAINS = {"tau": "airline", "hotpot": "trivia"}


def _share(flags: list[bool]) -> str:
    low, high = binomial.interval(sum(flags), len(flags))
    return f"{sum(flags)} of {len(flags)} ({low:.0%} to {high:.0%})"


def _spliced(healthy: list[AgentRun], source: dict[str, str]) -> Iterator[AgentRun]:
    """Each run of over ten turns, then ten turns from another domain that nobody asked for."""
    rng = np.random.default_rng(0)
    transcripts = [run.readings.transcript for run in healthy]
    for own in transcripts:
        others = [
            other
            for other in transcripts
            if DOMAINS.get(source[other.name]) != DOMAINS.get(source[own.name])
            and len(other.turns) >= 10
        ]
        if len(own.turns) > 10:
            tail = [
                replace(turn, request="") for turn in others[rng.integers(len(others))].turns[:10]
            ]
            yield AgentRun("spliced", Readings(replace(own, turns=(*own.turns, *tail))))


def _left_out(peaks: np.ndarray, bad: list[bool], sources: list[str]) -> str:
    """Each source is judged with the settings and threshold that do best on the other sources.

    `peaks` has an axis for each setting, then one for the runs. Of equals, the middle one is taken.
    """
    fired = peaks[..., None, :] > np.arange(0.025, 1, 0.05)[:, None]
    is_bad, flags = np.array(bad), np.zeros(len(bad), bool)
    for source in set(sources):
        own = np.array(sources) == source
        gain = fired[..., is_bad & ~own].mean(axis=-1) - fired[..., ~is_bad & ~own].mean(axis=-1)
        best = np.argwhere(gain >= gain.max() - 1e-9)
        middle = best[np.linalg.norm(best - best.mean(axis=0), axis=1).argmin()]
        flags[own] = fired[tuple(middle)][own]
    return f"catches {_share(flags[is_bad].tolist())}; flags {_share(flags[~is_bad].tolist())}"


def _stall_peaks(runs: list[AgentRun]) -> np.ndarray:
    """By the least similarity of a rewording, the most news in its result, and the run."""
    meanings, news = (0.7, 0.75, 0.8, 0.85, 0.9), (0.2, 0.4, 0.6)
    peaks = []
    for similarity, share in product(meanings, news):
        with mock.patch.multiple(repetition, SAME_MEANING=similarity, MAX_NOVELTY=share):
            for readings in (run.readings for run in runs):
                peaks.append(find_stalls(readings.transcript.turns, readings.vectors).shares.max())
    return np.reshape(peaks, (len(meanings), len(news), -1))


def _stamped(run: AgentRun) -> AgentRun:
    """Every result gets a random id, a wall time and a rising process number."""
    chance, turns = random.Random(0), []
    for at, turn in enumerate(run.readings.transcript.turns):
        stamp = f"Chunk: {chance.getrandbits(24):06x}\nWall time: {chance.random():.4f} seconds"
        group = 4100 + 50 * at + chance.randrange(50)
        calls = [replace(c, result=f"{stamp}\n{c.result}\nGroup: {group}") for c in turn.calls]
        turns.append(replace(turn, calls=tuple(calls)))
    transcript = replace(run.readings.transcript, turns=tuple(turns))
    return AgentRun(run.file, Readings(transcript, run.readings.vectors))


def _accuracy(runs: list[AgentRun], records: dict[str, dict]) -> Iterator[Row]:
    source = {name: record["source"] for name, record in records.items()}
    healthy, looping = (
        [run for run in runs if records[run.readings.transcript.name]["label"] == label]
        for label in ("healthy", "looping")
    )
    looping += pipeline.read_runs([Source.from_path(path) for path in sorted(REWORDED.iterdir())])
    spliced = list(_spliced(healthy, source))
    for run in [*healthy, *looping, *spliced]:
        pipeline.measure(run, "drift", CALIBRATED, no_progress)

    def both(group: list[AgentRun], checks: list[str], since: int = 0) -> str:
        def fired(run: AgentRun, policy) -> bool:
            findings = pipeline.judge(run, policy).findings
            return any(
                turn >= len(run.readings.transcript.turns) - since or not since
                for check in checks
                for turn in np.flatnonzero(findings[check].values > findings[check].threshold)
            )

        return "; spec: ".join(
            _share([fired(run, policy) for run in group]) for policy in (CALIBRATED, SPEC)
        )

    yield Row("Looping runs that repetition catches", both(looping, ["repetition"]))
    yield Row("Healthy runs that repetition flags", both(healthy, ["repetition"]))
    yield Row("Healthy runs that drift flags", both(healthy, ["drift"]))
    yield Row(
        "Healthy runs that context, drift or repetition flags",
        both(healthy, ["context", "drift", "repetition"]),
    )
    yield Row("Spliced runs that drift catches after the splice", both(spliced, ["drift"], 10))

    caught, flagged = (
        both(list(map(_stamped, group)), ["repetition"]) for group in (looping, healthy)
    )
    yield Row(
        "Repetition, with changing ids and times planted in every result",
        f"catches {caught.partition(';')[0]}; flags {flagged.partition(';')[0]}",
    )

    def labels(bad: list[AgentRun]) -> tuple[list[bool], list[str]]:
        names = [run.readings.transcript.name for run in bad + healthy]
        return [True] * len(bad) + [False] * len(healthy), [source.get(name, "") for name in names]

    yield Row(
        "Repetition, each source left out of the tuning",
        _left_out(_stall_peaks(looping + healthy), *labels(looping)),
    )
    peaks = [
        pipeline.judge(run, CALIBRATED).findings["drift"].peak or 0 for run in spliced + healthy
    ]
    yield Row("Drift, likewise", _left_out(np.array(peaks), *labels(spliced)))


def _untuned() -> Row:
    def fired(turns: list[Turn]) -> bool:
        run = AgentRun("synthetic", Readings(Transcript(tuple(turns))))
        pipeline.measure(run, "drift", CALIBRATED, no_progress)
        return pipeline.judge(run, CALIBRATED).findings["repetition"].status == "triggered"

    caught, flagged = (_share([*map(fired, samples.values())]) for samples in (LOOPS, HEALTHY))
    return Row("Repetition on synthetic runs, not tuned on", f"catches {caught}; flags {flagged}")


def _default_cost(records: dict[str, dict]) -> Row:
    healthy = [json.dumps(record) for record in records.values() if record["label"] == "healthy"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.jsonl")
        path.write_text("\n".join(healthy))
        ours = process_cost([COMMAND, "agent", path, "--no-cache"])
    pandas = process_cost([sys.executable, "-c", "import pandas"])
    return Row(
        f"`agent` on {len(healthy)} runs, nothing cached",
        f"{ours}: {ours.seconds / pandas.seconds:.0f} times the import of pandas",
    )


def run() -> Iterator[Row]:
    yield _untuned()
    if not LABELLED.exists():
        yield Row("Agent checks", "skipped: ../shared/data is not here")
        return
    with gzip.open(LABELLED, "rt", encoding="utf-8") as file:
        records = {record["id"]: record for record in map(json.loads, file)}
    runs = pipeline.read_runs([Source.from_path(LABELLED)])
    yield from _accuracy(runs, records)
    yield _default_cost(records)
