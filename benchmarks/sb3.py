"""What the Stable-Baselines3 callback adds to real PPO, as processor time inside its hooks."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from collapsescope.callbacks import SB3Callback

from .tools import Row

ROWS, ROLLOUT, ENVIRONMENTS = 500, 16, 8


def run() -> Iterator[Row]:
    spent: Counter[str] = Counter()

    def timed(hook):
        def call():
            start = time.thread_time()
            result = hook()
            spent[hook.__name__] += 1000 * (time.thread_time() - start)
            return result

        return call

    env = make_vec_env("FrozenLake-v1", ENVIRONMENTS)
    model = PPO("MlpPolicy", env, n_steps=ROLLOUT, n_epochs=1, seed=0, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        callback = SB3Callback(folder, notify="")
        for name in ("on_step", "on_rollout_start", "on_rollout_end", "on_training_end"):
            setattr(callback, name, timed(getattr(callback, name)))
        model.learn(ROWS * ROLLOUT * ENVIRONMENTS, callback)
    name = f"SB3Callback, {ROWS} PPO updates"
    each = spent.total() / (ROWS * ROLLOUT)
    yield Row(f"{name}: all that it adds, a step of the environments", f"{each:.2f} ms")
    logged = (spent["on_rollout_start"] + spent["on_rollout_end"]) / ROWS
    yield Row(f"{name}: judging and checkpoints, a logged row", f"{logged:.2f} ms")
