"""The callback for Stable-Baselines3."""

import csv
import itertools
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv

from collapsescope.app.api.arguments import PathLike, path_of
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.run_folders.checkpoints import nearest_step

from .lookout import Lookout, logger
from .sb3_recording import Checkpoints, Row, Rows, model_file, move_after, saved_steps
from .sb3_trials import Intervention, TrialFunction

# A run that is killed loses the checkpoints of at most this long.
WRITE_SECONDS = 60

_COLUMNS = ("step", "entropy", "reward")
_MARK = {"collapsescope_format": 1}


class SB3Callback(BaseCallback):
    """Watches a run: `model.learn(100_000, callback=SB3Callback("runs/first"))`.

    DQN, SAC and TD3 log no entropy, and are judged on their reward alone.

    folder: for `log`, a row each time that the trainer logs (without an entropy, for each reward),
        and for the checkpoints of the best step and the last.
    stop: end training when the monitor says to.
    approved: the step of a stop that a person has overruled. A resumed run that is still broken
        stops again without it.
    options: as for `Monitor`, such as `fail_on="broken"` or `notify=`.
    """

    def __init__(
        self,
        folder: PathLike = "collapsescope_run",
        *,
        stop: bool = False,
        approved: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.folder = path_of(folder, "The folder")
        self.log = self.folder / "log.csv"
        self._lookout = Lookout(
            stop=stop, approved=approved, **{"name": self.folder.name, **options}
        )
        self.monitor = self._lookout.monitor
        self._seen: Rows | None = None
        self._ended_at: tuple[object, int] | None = None
        self._rollouts, self._written = 0, time.monotonic()

    @property
    def best_checkpoint(self) -> Path | None:
        """The file for `PPO.load` at or nearest the best step, and from before any break.

        A flat score has no best step, and then it is the last.
        """
        decision = self.monitor.decision
        is_flat = decision.course is not None and decision.go_back_to is None
        best = decision.judged_at if is_flat else decision.go_back_to
        if best is None:
            return None
        step = nearest_step(saved_steps(self.folder), best, decision.broke_at)
        return None if step is None else model_file(self.folder, step)

    def trial(
        self,
        make_env: Callable[[], GymEnv],
        interventions: Mapping[str, Intervention],
        algorithm: type[OnPolicyAlgorithm] | None = None,
    ) -> TrialFunction:
        """The function for `run_trials(callback.log, trial, interventions, out=...)`.

        make_env: builds a fresh environment, as for training.
        interventions: by name, settings such as `{"ent_coef": 0.1}`, or a function that is given
            the loaded model and changes it.
        algorithm: such as `PPO`; needed only if this object did not watch the run itself.
        """
        steps = [int(row["step"]) for row in self._logged()]
        if len(steps) < 2:
            raise InputError(f"{quote(self.folder, 200)} holds no run yet. Train first.")
        if algorithm is None and not hasattr(self, "model"):
            raise InputError("Say what was trained, such as algorithm=PPO.")
        stride = min(after - before for before, after in itertools.pairwise(steps))
        trained: Any = algorithm or type(self.model)
        return TrialFunction(self.folder, stride, trained, make_env, interventions)

    def _on_training_start(self) -> None:
        with self._lookout.harmless():
            if not isinstance(self.model, OnPolicyAlgorithm | OffPolicyAlgorithm):
                raise InputError(f"{type(self.model).__name__} cannot be watched.")
            if (self.model, self.num_timesteps) != self._ended_at:
                self._seen, self._rollouts = Rows(self), 0
                self._checkpoints = Checkpoints(self.folder, self.model)
                self._set_aside_after(self.num_timesteps)
                self._lookout.resume((int(row["step"]), row) for row in self._logged())
            elif self._lookout.stopping:
                self._lookout.report_stop()

    def _on_rollout_start(self) -> None:
        if self._seen:
            with self._lookout.harmless():
                self._seen.after_update()

    def _on_step(self) -> bool:
        if self._seen:
            with self._lookout.harmless():
                self._seen.after_step()
        return not self._lookout.stopping

    def _on_rollout_end(self) -> None:
        self._rollouts += 1
        with self._lookout.harmless():
            # Off-policy, a rollout is a few steps and `log_interval` counts episodes.
            is_on_policy = isinstance(self.model, OnPolicyAlgorithm)
            interval = self.locals.get("log_interval") if is_on_policy else 1
            if self._seen and self._rollouts % (interval or 1) == 0:
                # An entropy is first measured by the update that follows the first rollout.
                row = self._seen.take(needs_entropy=self._rollouts == 1)
                if row:
                    self._follow(row)

    def _on_training_end(self) -> None:
        self._ended_at = self.model, self.model.num_timesteps
        if self._seen:
            with self._lookout.harmless():
                self._seen.after_update()
                decision = self._lookout.judge()
                self._write()
                if decision.action != "continue":
                    logger.warning("collapsescope: %s.", decision.headline)
                    self._name_best()
                if not self.log.exists() and not self.model.ep_info_buffer and self._rollouts > 1:
                    raise InputError(
                        "Nothing was judged, since no episode's reward was reported. If episodes "
                        "did end, wrap the environment in VecMonitor."
                    )

    def _follow(self, row: Row) -> None:
        """The disk comes last, so that a full one does not end the watching."""
        decision = self._lookout.step(int(row["step"]), row)
        for name, value in self._lookout.scalars().items():
            self.logger.record(name, value)
        self._checkpoints.take(decision.go_back_to)
        self._append([row])
        if decision.news or time.monotonic() - self._written > WRITE_SECONDS:
            self._write()
        if decision.news and decision.action == "roll_back":
            self._name_best()

    def _name_best(self) -> None:
        if best := self.best_checkpoint:
            logger.warning("collapsescope: the best step's checkpoint is %s", best)

    def _write(self) -> None:
        self._written, decision = time.monotonic(), self.monitor.decision
        self._checkpoints.write(decision.go_back_to, decision.broke_at)

    def _append(self, rows: list[Row]) -> None:
        with self.log.open("a", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, [*_COLUMNS, *_MARK], lineterminator="\n")
            if not file.tell():
                writer.writeheader()
            writer.writerows(row | _MARK for row in rows)

    def _logged(self) -> list[Row]:
        lines = self.log.read_text(encoding="utf-8").splitlines() if self.log.exists() else []
        return [
            {name: (int if name == "step" else float)(row[name]) for name in _COLUMNS if row[name]}
            for row in csv.DictReader(lines)
        ]

    def _set_aside_after(self, step: int) -> None:
        """A new run in a used folder, or a roll-back, moves what it would overwrite."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        rows = self._logged()
        kept = [row for row in rows if row["step"] <= step]
        if len(kept) < len(rows):
            names = (self.folder / f"earlier_{number}" for number in itertools.count(1))
            aside = next(name for name in names if not name.exists())
            move_after(self.folder, step, aside)
            self.log.rename(aside / self.log.name)
            self._append(kept)
            logger.warning("collapsescope moved an earlier run's later steps to %s", aside)
