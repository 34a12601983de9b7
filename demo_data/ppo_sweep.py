"""Train PPO on CartPole at three learning rates, with three seeds of each.

    python -m collapsescope.demo_data.ppo_sweep ppo_sweep.csv

This needs stable-baselines3.
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from collapsescope.demo_data.ppo_cartpole import train

if __name__ == "__main__":
    logs = []
    for learning_rate, seed in product((0.0003, 0.003, 0.03), (1, 2, 3)):
        with TemporaryDirectory() as folder:
            train(folder, learning_rate, seed)
            log = pd.read_csv(Path(folder, "log.csv"), usecols=["step", "entropy", "reward"])
        logs.append(log.assign(learning_rate=learning_rate, seed=seed))
    pd.concat(logs).round(4).to_csv(sys.argv[1], index=False)
