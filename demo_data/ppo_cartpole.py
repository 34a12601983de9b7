"""Train PPO on CartPole at a learning rate that makes it learn, then forget.

    python -m collapsescope.demo_data.ppo_cartpole FOLDER

The demo file is FOLDER/log.csv. This needs stable-baselines3.
"""

import sys

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from collapsescope.callbacks import SB3Callback


def train(folder: str, learning_rate: float, seed: int) -> None:
    torch.set_num_threads(1)
    model = PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", n_envs=16),
        learning_rate=learning_rate,
        n_steps=64,
        batch_size=256,
        n_epochs=4,
        policy_kwargs={"net_arch": [32, 32]},
        seed=seed,
        device="cpu",
    )
    model.learn(102_400, callback=SB3Callback(folder))


if __name__ == "__main__":
    # Sixty-seven times the default: the mistake that the demo shows.
    train(sys.argv[1], learning_rate=2e-2, seed=0)
