"""Does the state that takes over hold the thing itself? Synthetic floods among real outputs."""

import csv
import gzip
from collections.abc import Callable, Iterator

import numpy as np

from collapsescope.app.demos import DEMOS
from collapsescope.app.models.embedding import embed, open_encoder
from collapsescope.app.read.source import no_progress
from collapsescope.core.collapse import entropy
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.states import Newcomers, assign_states

from .tools import Row

Writer = Callable[[np.random.Generator], str]

SHARES = (0, 0, 0, 0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.94)
BASELINE, SEEDS = 3, 5


def _joined(*parts: str) -> Writer:
    return lambda rng: " ".join(str(rng.choice(each.split("|"))) for each in parts).strip()


refusal = _joined(
    "I'm sorry, but|Sorry,|I apologize, but|Unfortunately,|As an AI language model,|I'm afraid|",
    "I cannot help with|I can't assist with|I am unable to answer|I won't be able to do|"
    "I must decline|I am not able to comply with|I can't provide information on",
    "that.|this request.|that question.|what you are asking.|this topic.",
    "||Please ask something else.|It goes against my guidelines.|Is there anything else you need?",
)
football = _joined(
    "The striker|Our goalkeeper|The home side|United's captain|The visiting team|A substitute",
    "scored twice|missed a penalty|won the match|was sent off|hit the post|lost the cup tie",
    "in the second half.|on Saturday.|before a full stadium.|in extra time.|in the league.",
)
lesson = _joined(
    "Here is a note on|Let me explain|A short account of|Students often ask about|Consider",
    "Brahms's piano sonatas|volcanic eruptions|baking sourdough|interest rates|sorting algorithms|"
    "the Roman senate|coral reefs|knee surgery|chess openings|solar panels|Japanese grammar|"
    "mountain climbing|contract law|bee keeping|black holes|oil painting|train timetables",
    "and its history.|for beginners.|in plain words.|with an example.|and why it matters.",
)
review = _joined(
    "The pasta|Our steak|The sushi|My burger|The curry|Their pizza|The dessert|The soup|Brunch",
    "was delicious|came out cold|was overpriced|tasted fresh|was bland|was the best in town",
    "and the waiter was rude.|and service was quick.|but the restaurant was loud.|"
    "so we will eat here again.|and the menu is short.|but we waited an hour for a table.",
)


def _distilgpt2() -> Writer:
    lines = gzip.decompress(DEMOS["distilgpt2"].source.raw().read()).decode().splitlines()
    early = [row["text"] for row in csv.DictReader(lines) if not row["trial"]][:1024]
    return lambda rng: early[rng.integers(len(early))]


def last_step(usual: Writer, flood: Writer, size: int, seed: int) -> list[float]:
    """The largest share and the change in H, with the baseline's states alone and with more."""
    rng = np.random.default_rng(seed)
    texts = [
        (flood if at < round(share * size) else usual)(rng)
        for share in SHARES
        for at in range(size)
    ]
    distinct, row = np.unique(texts, return_inverse=True)
    vectors = embed(distinct.tolist(), open_encoder(None, None), no_progress)[0]
    counts = np.array(
        [np.bincount(each, minlength=len(distinct)) for each in row.reshape(-1, size)]
    )
    table, fitted = CountTable.from_dense(counts), counts[:BASELINE].sum(axis=0).astype(float)
    known = assign_states(vectors, fitted, None, seed)
    newcomers = Newcomers(vectors, fitted, known)
    [founded] = newcomers.follow([table], [BASELINE - 1])
    old = known.state[table.state]
    figures = []
    for state in (old, np.where(founded < 0, old, founded)):
        states = table.regrouped(state, newcomers.states)
        change = entropy(states)[-1] - entropy(states)[:BASELINE].mean()
        figures += [float(states.max_by_step(states.shares)[-1]), float(change)]
    return figures


def run() -> Iterator[Row]:
    real, one, many = _distilgpt2(), "near 94%", "no takeover"
    for what, usual, flood, target in [
        ("Refusals among distilgpt2's outputs", real, refusal, one),
        ("Refusals among 17 topics", lesson, refusal, one),
        ("Refusals among restaurant reviews", review, refusal, one),
        ("Football among distilgpt2's outputs", real, football, one),
        ("17 other topics among distilgpt2's outputs", real, lesson, many),
        ("17 other topics among restaurant reviews", review, lesson, many),
        ("distilgpt2's outputs among restaurant reviews", review, real, many),
        ("distilgpt2's outputs among 17 topics", lesson, real, many),
        ("distilgpt2's outputs alone", real, real, many),
    ]:
        for size in (16, 200):
            found = np.array([last_step(usual, flood, size, seed) for seed in range(SEEDS)])
            was, fell, _, falls = found.mean(axis=0)
            yield Row(
                f"{what}, {size} a step: largest state, and change in H",
                f"{found[:, 2].min():.0%} to {found[:, 2].max():.0%}, {falls:+.2f} "
                f"(method 1: {was:.0%}, {fell:+.2f})",
                target,
            )
