"""Real PPO on CartPole, at a learning rate that breaks it: with and without `supervise`.

Both get the same number of steps, and the same first attempt. A final score is the mean return of
the last model over 48 fresh episodes; 500 is the most. The step at which a trainer is ended depends
on the machine's timing, so the supervised scores vary from run to run.
"""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from collapsescope.app.read.run_folders import attempts

from . import cartpole_trainer
from .tools import Row

SEEDS, EPISODES = range(20), 48


def final_score(folder: Path) -> float:
    model = PPO.load(folder / "final.zip", device="cpu", seed=1000)
    env = make_vec_env("CartPole-v1", 16, seed=1000)
    return evaluate_policy(model, env, EPISODES, deterministic=False)[0]


def supervise(folder: Path, seed: int) -> list[attempts.Attempt]:
    trainer = shlex.join([sys.executable, cartpole_trainer.__file__, str(folder)])
    command = f"{trainer} {{checkpoint}} {{intervention}} {{seed}} {seed}"
    program = Path(sys.executable).with_name("collapsescope")
    words = ["supervise", folder, "--command", command, "--intervention", "slower", "slowest"]
    subprocess.run([program, *words], cwd=folder.parent, stdout=sys.stderr, check=True)
    return attempts.load(folder)


def run(place: Path | None = None) -> Iterator[Row]:
    torch.set_num_threads(1)
    alone, supervised = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in SEEDS:
            folder, plain = (Path(place or scratch, f"{arm}-{seed}") for arm in ("with", "without"))
            *broken, last = supervise(folder, seed)
            supervised.append(final_score(folder))
            if broken:
                cartpole_trainer.train(plain, "", "control", seed)
            alone.append(final_score(plain) if broken else supervised[-1])
            breaks = ", ".join(f"{attempt.broke_at:,.0f}" for attempt in broken)
            story = f"broke at {breaks}; last from {last.step:,}" if broken else "no break"
            yield Row(
                f"CartPole, seed {seed}: final score without and with supervise",
                f"{alone[-1]:.0f} and {supervised[-1]:.0f} ({story})",
            )
    means = f"{fmean(alone):.0f} and {fmean(supervised):.0f}"
    yield Row(f"CartPole, mean of {len(SEEDS)} seeds: without and with", means)
