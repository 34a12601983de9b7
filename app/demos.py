"""The demos and templates that ship with the product."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.resources import files

from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe

_FOLDER = files("collapsescope.demo_data")


@dataclass(frozen=True)
class Demo:
    """One that has a `question` is the example for its kind of system, and is offered by it."""

    title: str
    file: str
    recipe: Recipe = field(default_factory=Recipe)
    question: str = ""

    @property
    def source(self) -> Source:
        return Source(self.file, (_FOLDER / self.file).read_bytes())


OPENING_DEMO, SWEEP_DEMO = "distilgpt2", "sweep"
_PAPER = Recipe.of(h_min=2.0, d_max=0.5)

DEMOS = {
    OPENING_DEMO: Demo(
        "Real: distilgpt2 trained on its own output",
        "distilgpt2_self_training.csv.gz",
        question="Is my model losing its range?",
    ),
    "cartpole": Demo(
        "Real: PPO that broke on CartPole",
        "ppo_cartpole.csv",
        question="Did my training run break?",
    ),
    SWEEP_DEMO: Demo(
        "Real: PPO at three learning rates",
        "ppo_sweep.csv",
        Recipe.of(run="learning_rate"),
        question="Which setting is best?",
    ),
    "recommender": Demo(
        "Synthetic: a recommender and its users",
        "synthetic_recommender.csv.gz",
        question="Is my catalogue narrowing?",
    ),
    "ppo": Demo("Real: PPO stuck on FrozenLake", "ppo_frozenlake.csv"),
    "grpo": Demo("Real: GRPO learning to add", "grpo_sums.jsonl.gz"),
    "paper": Demo("Synthetic: the paper's collapse", "synthetic_paper_collapsed.csv", _PAPER),
    "recoverable": Demo(
        "Synthetic: its recoverable twin", "synthetic_paper_recoverable.csv", _PAPER
    ),
    "healthy": Demo("Synthetic: a healthy run", "synthetic_healthy.csv"),
    "untested": Demo("Synthetic: contraction, no trials", "synthetic_contraction_untested.csv"),
}

TEMPLATES = {
    "events": "One observation a row",
    "counts": "One state and step a row",
    "wide": "A column per state",
    "metrics": "Entropy already measured",
    "text": "One generated text a row",
    "vectors": "One embedded output a row",
    "trials": "Recovery trials",
    "outcomes": "Trials judged elsewhere",
}


def template(name: str) -> bytes:
    return (_FOLDER / "templates" / f"{name}.csv").read_bytes()


AGENT_DEMOS = {
    "loop": "A loop (synthetic)",
    "drift": "A drift (synthetic)",
    "constraint": "A broken constraint (synthetic)",
    "healthy": "A healthy run (synthetic)",
}


def agent_demo(name: str) -> Source:
    file = f"synthetic_agent_{name}.json"
    return Source(file, (_FOLDER / file).read_bytes())


def recorded_self_feedback() -> bytes:
    return (_FOLDER / "smollm2_self_feedback.json").read_bytes()


def growing(kind: str) -> Iterator[bytes]:
    """A demo as it would have stood after each step."""
    if kind == "agent":
        log = json.loads(agent_demo("loop").raw().read())
        for end in range(12, len(log["messages"]) + 1, 2):
            yield json.dumps(log | {"messages": log["messages"][:end]}).encode()
    else:
        lines = DEMOS["untested"].source.raw().readlines()
        yield from (b"".join(lines[:end]) for end in range(8, len(lines) + 1))
