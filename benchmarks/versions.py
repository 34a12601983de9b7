"""Pairs of real models' answers to 805 prompts, beside the Vendi score and Evidently's drift."""

import gzip
import json
import os
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import entropy

from collapsescope.app import pipeline
from collapsescope.app.demos import DEMOS
from collapsescope.app.judged import JudgedRun
from collapsescope.app.models.embedding import embed, open_encoder
from collapsescope.app.read.discovery.files import list_sources
from collapsescope.app.read.discovery.logs import Finder
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.recipe import Recipe
from collapsescope.app.result import outcome_of
from collapsescope.app.wording import versions
from collapsescope.app.wording.versions import changes_of

from .alternative import PYTHON
from .tools import Row

FOLDER = Path(__file__).parents[2] / "shared/data/outputs"
PAIRS = [
    ("gpt4", "gpt4"),
    ("gpt4_0314", "gpt4"),
    ("gpt4_0314", "gpt4_gamed"),
    ("alpaca-7b", "llama-2-7b-chat-hf"),
    ("alpaca-7b", "claude-2"),
    ("claude-2", "claude-2.1"),
    ("gpt4_0314", "gpt-4o-2024-05-13"),
    ("phi-2-sft", "phi-2-dpo"),
]
SPLITS = 4

Answers = list[dict[str, Any]]

# Its stock test for a column of text: whether a classifier can tell the two sets apart.
_EVIDENTLY = """
import json, sys, pandas
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import DriftedColumnsCount
def dataset(texts):
    columns = DataDefinition(text_columns=["text"])
    return Dataset.from_pandas(pandas.DataFrame({"text": texts}), columns)
for old, new in json.load(sys.stdin):
    [found] = Report([DriftedColumnsCount()]).run(dataset(new), dataset(old)).dict()["metrics"]
    print("drift" if found["value"]["count"] else "none")
"""


@cache
def _answers(model: str) -> Answers:
    with gzip.open(FOLDER / f"{model}.json.gz") as file:
        return [row for row in json.load(file) if row["output"].strip()]


def _texts(model: str) -> list[str]:
    return [row["output"].strip() for row in _answers(model)]


def _judged(old: Answers, new: Answers) -> JudgedRun:
    files = [
        Source("old.json", json.dumps(old).encode()),
        Source("new.json", json.dumps(new).encode()),
    ]
    inputs = pipeline.Inputs.of(Finder().find(list_sources(files)))
    return pipeline.audit(inputs, Recipe()).results[0]


def _vendi(model: str) -> float:
    """exp of the entropy of the eigenvalues of the texts' cosine similarities."""
    vectors, _ = embed(_texts(model), open_encoder(None, None), no_progress)
    return float(np.exp(entropy(np.linalg.svdvals(vectors) ** 2)))


def _drifts() -> list[str]:
    if not PYTHON.exists():
        return ["not installed"] * len(PAIRS)
    done = subprocess.run(
        [PYTHON, "-c", _EVIDENTLY],
        input=json.dumps([(_texts(old), _texts(new)) for old, new in PAIRS]),
        env=os.environ | {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout.split()


def _pairs() -> Iterator[Row]:
    for (old, new), drift in zip(PAIRS, _drifts(), strict=True):
        run = _judged(_answers(old), _answers(new))
        changed = map(versions.change, filter(versions.is_notable, changes_of(run).differences))
        beside = f"Vendi {_vendi(old):.0f} to {_vendi(new):.0f}; Evidently: {drift}"
        told = "; ".join([outcome_of(run).headline, *changed])
        yield Row(f"{old}, then {new}", f"{told}. {beside}")


def _halves() -> Iterator[Row]:
    """Parts of one model's answers, to other prompts."""
    rng, models = np.random.default_rng(0), sorted(FOLDER.glob("*.json.gz"))
    for first, second in ((402, 402), (700, 100), (100, 700), (40, 40)):
        quiet, clear = [], []
        for path in models * SPLITS:
            answers = _answers(path.name.removesuffix(".json.gz"))
            mixed = [answers[at] for at in rng.permutation(len(answers))]
            run = _judged(mixed[:first], mixed[first : first + second])
            quiet.append(run.judgement.warned_at is None)
            clear += [difference.is_clear for difference in changes_of(run).differences]
        covered = f"{1 - np.mean(clear):.0%} of intervals hold 0"
        yield Row(
            f"{first} random answers of a model, then {second} others",
            f"no warning in {sum(quiet)} of {len(quiet)}; {covered}",
        )


def _stock_opening() -> Iterator[Row]:
    rng, answers = np.random.default_rng(0), _answers("alpaca-7b")
    for size in (50, 100, 200):
        warned = []
        for _ in range(10):
            old = [answers[at] for at in rng.choice(len(answers), size, replace=False)]
            stock = [row | {"output": f"Here is {row['output']}"} for row in old[: size // 3]]
            warned.append("openings" in _judged(old, stock + old[size // 3 :]).judgement.form_lost)
        yield Row(f"A third of {size} answers given one opening", f"found in {sum(warned)} of 10")


def run() -> Iterator[Row]:
    demo = pipeline.Inputs((DEMOS["distilgpt2"].source,))
    [result] = pipeline.audit(demo, Recipe()).results
    yield Row("The distilgpt2 demo's first warning", f"step {outcome_of(result).warned_at}")
    if not FOLDER.is_dir():
        yield Row("Real models' answers", "skipped: ../shared/data is not here")
        return
    yield from _pairs()
    yield from _halves()
    yield from _stock_opening()
