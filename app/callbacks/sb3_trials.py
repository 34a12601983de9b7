"""One recovery trial of a Stable-Baselines3 run, from a checkpoint that the callback kept."""

import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.type_aliases import GymEnv

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.core.collapse.trajectory import CONTROL

from .sb3_recording import Row, Rows, model_file, saved_steps, statistics_file

Intervention = Mapping[str, Any] | Callable[[Any], object]

_NOT_SETTINGS = {"policy", "policy_kwargs", "env", "seed", "device", "_init_setup_model"}


@dataclass(frozen=True)
class TrialFunction:
    """The function that `run_trials` calls. `stride` is the timesteps between the run's rows."""

    folder: Path
    stride: int
    algorithm: type[OnPolicyAlgorithm]
    make_env: Callable[[], GymEnv]
    interventions: Mapping[str, Intervention]

    def __post_init__(self) -> None:
        if not issubclass(self.algorithm, OnPolicyAlgorithm):
            raise InputError(
                f"Trials are for PPO and A2C: {self.algorithm.__name__} logs no entropy to recover."
            )
        if not callable(self.make_env):
            raise InputError("make_env must be a function that builds a fresh environment.")
        if CONTROL in self.interventions:
            raise InputError(f"{quote(CONTROL)} changes nothing, and is always run. Leave it out.")
        # `load` takes any keyword, so a misspelt setting would pass for a fix that does not work.
        settings = inspect.signature(self.algorithm).parameters.keys() - _NOT_SETTINGS
        for name, change in self.interventions.items():
            if isinstance(change, Mapping):
                if unknown := sorted(change.keys() - settings):
                    raise InputError(
                        f"{quote(name)} sets {listing(unknown)}, which a trial cannot change in "
                        f"{self.algorithm.__name__}. It can set {', '.join(sorted(settings))}."
                    )
            elif not callable(change):
                raise InputError(
                    f'{quote(name)} must be settings, such as {{"ent_coef": 0.1}}, or a function '
                    "that changes the model."
                )

    def __call__(self, *, step: int, intervention: str, seed: int, steps: int) -> list[Row]:
        step = int(step)
        saved = saved_steps(self.folder)
        if step not in saved:
            raise InputError(f"Step {step} has no checkpoint. Pass from_step, one of {saved}.")
        if intervention != CONTROL and intervention not in self.interventions:
            raise InputError(
                f"{quote(intervention)} is not among {listing(list(self.interventions))}."
            )
        change, env = self.interventions.get(intervention, {}), self.make_env()
        try:
            model = self.algorithm.load(
                model_file(self.folder, step),
                env,
                # Environments are seeded seed, seed + 1..., which the next trial would share.
                seed=int(np.random.default_rng(seed).integers(2**31)),
                verbose=0,
                tensorboard_log=None,
                **(change if isinstance(change, Mapping) else {}),
            )
            self._restore(model, step)
            if callable(change):
                change(model)
            return self._train(model, step, steps)
        finally:
            env.close()

    def _restore(self, model: OnPolicyAlgorithm, step: int) -> None:
        """What the environment holds. Were it not as in training, no trial would be a control."""
        data, *_ = load_from_zip_file(model_file(self.folder, step), device="cpu")
        if data and data["n_envs"] != model.n_envs:
            raise InputError(
                f"The run had {data['n_envs']} environments at once, and make_env gives "
                f"{model.n_envs}. Build it as for training."
            )
        normalizer, path = model.get_vec_normalize_env(), statistics_file(self.folder, step)
        if path.exists() != (normalizer is not None):
            raise InputError("make_env must use VecNormalize if, and only if, the run did.")
        if normalizer is not None:
            saved = vars(pickle.loads(path.read_bytes()))
            vars(normalizer).update({key: saved[key] for key in saved if key.endswith("_rms")})

    def _train(self, model: OnPolicyAlgorithm, step: int, steps: int) -> list[Row]:
        # The checkpoint is the policy that played the step's rollout, so the trial plays it again.
        rollout = model.n_steps * model.n_envs
        model.num_timesteps = step - rollout
        recorder = _Recorder(step, self.stride, steps)
        # Schedules go on as they would have, unless the trial outlasts the run.
        end = max(model._total_timesteps, step + steps * (self.stride + rollout))
        model.learn(end - model.num_timesteps, recorder, reset_num_timesteps=False)
        return recorder.rows


class _Recorder(BaseCallback):
    def __init__(self, step: int, stride: int, steps: int) -> None:
        super().__init__()
        self._due, self._stride, self._steps = step + stride, stride, steps
        self.rows: list[Row] = []

    def _on_training_start(self) -> None:
        self._seen = Rows(self)

    def _on_rollout_start(self) -> None:
        self._seen.after_update()

    def _on_step(self) -> bool:
        self._seen.after_step()
        return len(self.rows) < self._steps

    def _on_rollout_end(self) -> None:
        if self.num_timesteps >= self._due:
            row = self._seen.take(needs_entropy=True)
            if row is None:
                raise InputError(f"{type(self.model).__name__} logs no entropy.")
            self.rows.append(row)
            self._due = self.num_timesteps + self._stride
