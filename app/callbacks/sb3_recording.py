"""What is recorded of a Stable-Baselines3 run: its rows, and its best and last checkpoints."""

import copy
import pickle
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from collapsescope.app.read.run_folders.checkpoints import nearest_step

# The best step is the middle of a stretch, so it is known only later, and may move. Copies of past
# steps are therefore held in memory: as many as fit the bytes, within two limits. Our choice.
MAX_HELD, MIN_HELD, HELD_BYTES = 1000, 4, 256 * 2**20


def model_file(folder: Path, step: int) -> Path:
    return folder / "checkpoints" / f"step_{step}.zip"


def statistics_file(folder: Path, step: int) -> Path:
    """Where the model was trained under VecNormalize, what `VecNormalize.load` reads."""
    return folder / "checkpoints" / f"step_{step}_vecnormalize.pkl"


def saved_steps(folder: Path) -> list[int]:
    labels = (file.stem.removeprefix("step_") for file in folder.glob("checkpoints/step_*.zip"))
    return sorted(int(label) for label in labels if label.isdecimal())


def move_after(folder: Path, step: int, to: Path) -> None:
    (to / "checkpoints").mkdir(0o700, parents=True)
    for later in (saved for saved in saved_steps(folder) if saved > step):
        for file in (model_file, statistics_file):
            if file(folder, later).exists():
                file(folder, later).rename(file(to, later))


def _cloned(value: Any) -> Any:
    """`copy.deepcopy` takes ten times as long over a state dict."""
    if isinstance(value, dict):
        return {key: _cloned(item) for key, item in value.items()}
    return value.to("cpu", copy=True) if isinstance(value, torch.Tensor) else copy.copy(value)


@dataclass(frozen=True)
class _Snapshot:
    model: BaseAlgorithm
    statistics: bytes | None


class Checkpoints:
    """Saving takes many times as long as copying, so every step is copied and few are saved."""

    def __init__(self, folder: Path, model: BaseAlgorithm) -> None:
        self._folder, self._model = folder, model
        self._held: dict[int, _Snapshot] = {}
        self._written: set[int] = set()
        # Adam keeps two more numbers for each weight.
        size = 3 * sum(weights.nbytes for weights in model.policy.parameters())
        self._room = min(MAX_HELD, max(MIN_HELD, HELD_BYTES // size))

    def take(self, best_step: float | None) -> None:
        frozen, parameters = copy.copy(self._model), _cloned(self._model.get_parameters())
        vars(frozen)["get_parameters"] = lambda: parameters
        frozen.ep_info_buffer = copy.copy(frozen.ep_info_buffer)
        # SAC saves its entropy coefficient apart from the parameters.
        for name, value in vars(self._model).items():
            if isinstance(value, torch.Tensor):
                setattr(frozen, name, _cloned(value.detach()))
        normalizer = frozen.get_vec_normalize_env()
        statistics = None if normalizer is None else pickle.dumps(normalizer)
        self._held[frozen.num_timesteps] = _Snapshot(frozen, statistics)
        if len(self._held) > self._room:
            # The one to go leaves the smallest gap for its age, and is not the best's nearest.
            steps = np.fromiter(self._held, int)
            gaps = np.full(len(steps), np.inf)
            gaps[1:-1] = (steps[2:] - steps[:-2]) / (steps[-1] - steps[1:-1])
            if best_step is not None:
                gaps[np.abs(steps - best_step).argmin()] = np.inf
            del self._held[int(steps[gaps.argmin()])]

    def write(self, best_step: float | None, broke_at: float | None) -> None:
        saved = set(saved_steps(self._folder))
        known = saved | self._held.keys()
        if not known:
            return
        best = None if best_step is None else nearest_step(known, best_step, broke_at)
        wanted = {max(known)} if best is None else {max(known), best}
        for step in wanted - saved:
            snapshot, path = self._held[step], model_file(self._folder, step)
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if snapshot.statistics:
                statistics_file(self._folder, step).write_bytes(snapshot.statistics)
            part = path.with_suffix(".part")
            snapshot.model.save(part, exclude=["get_parameters"])
            part.replace(path)
        # A file of an earlier process has no copy here, and may yet turn out to be the best.
        for step in (saved & self._written) - wanted:
            model_file(self._folder, step).unlink()
            statistics_file(self._folder, step).unlink(missing_ok=True)
        self._written |= wanted - saved


Row = dict[str, float]

# A reward waits for this many episodes: a few lucky ones would set a best that the run then seems
# to have lost. It is what EvalCallback averages by default, doubled.
MIN_EPISODES = 10


class Rows:
    """Gathers what a callback sees between two rows.

    The reward is the mean return of the episodes that ended since the last reward. The trainer's
    `ep_rew_mean` trails by 100 episodes, which would hide from a trial that it had lost the score.
    """

    def __init__(self, callback: BaseCallback) -> None:
        self._callback = callback
        self._entropy: float | None = None
        self._returns: list[float] = []
        # The shortest episodes end first, so a mean is fair only once each environment has had one.
        self._unfinished = set(range(callback.training_env.num_envs))

    def after_update(self) -> None:
        """Read at once, since another callback may empty the logger during the next rollout."""
        loss = self._callback.logger.name_to_value.get("train/entropy_loss")
        if loss is not None:
            self._entropy = -float(loss)

    def after_step(self) -> None:
        for index, info in enumerate(self._callback.locals["infos"]):
            if "episode" in info:
                self._returns.append(float(info["episode"]["r"]))
                self._unfinished.discard(index)

    def take(self, *, needs_entropy: bool) -> Row | None:
        """None while there is nothing to record."""
        if needs_entropy and self._entropy is None:
            return None
        row = {} if self._entropy is None else {"entropy": self._entropy}
        if len(self._returns) >= MIN_EPISODES and not self._unfinished:
            row["reward"], self._returns = fmean(self._returns), []
        return {"step": self._callback.model.num_timesteps, **row} if row else None
