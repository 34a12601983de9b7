"""The demo's PPO on CartPole, as `supervise` starts it: FOLDER CHECKPOINT INTERVENTION SEED FIRST.

All attempts share one budget of steps, abandoned ones included. FIRST seeds the first attempt.
"""

import sys
from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env

from collapsescope.callbacks import SB3Callback

BUDGET, ENVIRONMENTS, ROLLOUT = 102_400, 16, 64
LEARNING_RATES = {"control": 2e-2, "slower": 2e-3, "slowest": 2e-4}


class Meter(BaseCallback):
    """A byte for each rollout that is begun, so that a kill loses no count."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        path.touch()

    @property
    def steps_left(self) -> int:
        return BUDGET - self.path.stat().st_size * ENVIRONMENTS * ROLLOUT

    def _on_rollout_start(self) -> None:
        with self.path.open("ab") as file:
            file.write(b".")

    def _on_step(self) -> bool:
        return True


def train(folder: Path, checkpoint: str, intervention: str, seed: int) -> None:
    torch.set_num_threads(1)
    env = make_vec_env("CartPole-v1", n_envs=ENVIRONMENTS)
    settings = {"learning_rate": LEARNING_RATES[intervention], "seed": seed, "device": "cpu"}
    if checkpoint:
        model = PPO.load(checkpoint, env, **settings)
    else:
        shape = {"n_steps": ROLLOUT, "batch_size": 256, "n_epochs": 4}
        model = PPO("MlpPolicy", env, policy_kwargs={"net_arch": [32, 32]}, **shape, **settings)
    folder.mkdir(exist_ok=True)
    meter = Meter(folder / "rollouts.bin")
    callbacks = [SB3Callback(folder), CheckpointCallback(4 * ROLLOUT, str(folder)), meter]
    model.learn(meter.steps_left, callbacks, reset_num_timesteps=not checkpoint)
    model.save(folder / "final.zip")


if __name__ == "__main__":
    place, saved, fix, drawn, first = sys.argv[1:]
    train(Path(place), saved, fix, int(drawn if saved else first))
