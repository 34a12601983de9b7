"""The tuned encoder beside sentence-transformers, on distilgpt2's real outputs."""

import csv
import gzip
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sentence_transformers import SentenceTransformer

from collapsescope.app.demos import DEMOS
from collapsescope.app.models import cache
from collapsescope.app.models.embedding import DEFAULT_MODEL, embed, open_encoder
from collapsescope.app.read.source import no_progress
from collapsescope.core.collapse import Trajectory, entropy, judge, measure
from collapsescope.core.collapse.states import assign_states
from collapsescope.demo_data import self_training

from .tools import COMMAND, Row, process_cost

YELP = Path(__file__).parents[2] / "shared/data/trajectories/llm_self_refine_yelp_gpt4_texts.csv"


def _speed(model: SentenceTransformer, what: str, texts: list[str]) -> Row:
    """The two take turns, three times, each time with an empty cache."""
    encoder, rates = open_encoder(None, None), []
    encoder.encode(["loaded"])
    for _ in range(3):
        with (
            tempfile.TemporaryDirectory() as empty,
            patch.dict(os.environ, {cache.FOLDER_VARIABLE: empty}),
        ):
            start = time.perf_counter()
            model.encode(texts)
            middle = time.perf_counter()
            embed(texts, encoder, no_progress)
            rates.append(
                (len(texts) / (middle - start), len(texts) / (time.perf_counter() - middle))
            )
    reference, fast = map(statistics.median, zip(*rates, strict=True))
    tokens = np.mean([len(ids) for ids in model.tokenizer(texts)["input_ids"]])
    return Row(
        f"Texts a second over `SentenceTransformer.encode`, {what} ({tokens:.0f} tokens)",
        f"{fast / reference:.2f} ({fast:.0f} against {reference:.0f})",
    )


def _counts(state: np.ndarray, step: np.ndarray) -> np.ndarray:
    table = np.zeros((step.max() + 1, state.max() + 1))
    np.add.at(table, (step, state), 1)
    return table


def _agreement(model: SentenceTransformer, texts: list[str], step: np.ndarray) -> Iterator[Row]:
    """Both encoders' vectors, under the one rule that the reference's baseline gives."""
    distinct, row = np.unique(texts, return_inverse=True)
    both = [
        model.encode(distinct.tolist()),
        embed(distinct.tolist(), open_encoder(None, None), no_progress)[0],
    ]
    fitted = np.bincount(row[step < 5], minlength=2 * len(distinct)).astype(float)
    reference, fast = assign_states(np.vstack(both), fitted, None, 0).state.reshape(2, -1)
    gap = np.abs(entropy(_counts(reference[row], step)) - entropy(_counts(fast[row], step))).max()
    yield Row("Distinct texts in the same state", f"{np.mean(reference == fast):.1%}")
    yield Row("Largest difference in H at any step", f"{gap:.3f}")


def _unchanged_model() -> Iterator[Row]:
    self_training.torch.manual_seed(0)
    model = self_training.Model()
    drawn = [each for _ in range(12) for each in model.sample(self_training.PROMPTS, 256)]
    distinct, row = np.unique(
        [model.prompt_and_text(each)[1] for each in drawn], return_inverse=True
    )
    vectors = embed(distinct.tolist(), open_encoder(None, None), no_progress)[0]
    step = np.arange(len(row)) // 256
    for length in (1, 5):
        excess, healthy = [], 0
        for seed in range(10):
            found = assign_states(vectors, np.bincount(row, step < length), None, seed)
            counts = _counts(found.state[row], step)
            excess.append(entropy(counts)[:length].mean() - entropy(counts)[length:].mean())
            healthy += (
                judge(measure(Trajectory.from_counts(counts), baseline=length)).warned_at is None
            )
        yield Row(
            f"Unchanged distilgpt2, {length}-step baseline, 10 seeds: baseline H minus later H",
            f"{np.mean(excess):+.2f}; never warns with {healthy} of 10",
        )


def run() -> Iterator[Row]:
    lines = gzip.decompress(DEMOS["distilgpt2"].source.raw().read()).decode().splitlines()
    rows = [row for row in csv.DictReader(lines) if not row["trial"]]
    texts = [row["text"] for row in rows]
    distinct = list(dict.fromkeys(texts))
    model = SentenceTransformer(DEFAULT_MODEL, device="cpu")
    model.encode(distinct[:64])
    yield _speed(model, "one output a text", distinct[:1000])
    yield _speed(
        model, "three outputs a text", [" ".join(distinct[at : at + 3]) for at in range(0, 1500, 3)]
    )
    if YELP.exists():
        with YELP.open(encoding="utf-8") as file:
            reviews = list(dict.fromkeys(row["text"] for row in csv.DictReader(file)))
        yield _speed(model, "GPT-4's Yelp reviews", reviews[:200])
        process_cost([COMMAND, "audit", YELP], repeats=1)
        yield Row(
            "`audit` of the Yelp texts, second run", str(process_cost([COMMAND, "audit", YELP]))
        )
    yield from _agreement(model, texts, np.array([int(row["step"]) for row in rows]))
    yield from _unchanged_model()
