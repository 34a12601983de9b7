"""A callback for the Hugging Face Trainer, and so for TRL's trainers."""

import inspect
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_callback import CallbackHandler

from . import kept_checkpoints
from .lookout import Lookout, logger


class HuggingFaceCallback(TrainerCallback):  # type: ignore[misc]
    """Judges a run by what its trainer logs, which must include a score or an entropy.

    stop: end training where `watch` would pause it. Without it, the run is only reported on.
    approved: the step of a stop that a person has overruled. A resumed run that is still broken
        stops again without it.
    keep_best: under `save_total_limit`, keep the checkpoint nearest the best step.
    options: those of `Monitor`, such as `fail_on`, `notify` and `score="eval_reward"`.

    `monitor` has the latest decision and the audit, in the main process. `best_checkpoint` is the
    folder to go back to, or None.
    """

    def __init__(
        self,
        *,
        stop: bool = False,
        approved: int | None = None,
        keep_best: bool = True,
        **options: Any,
    ) -> None:
        self._lookout = Lookout(stop=stop, approved=approved, **options)
        self._keep_best = keep_best
        self.monitor = self._lookout.monitor
        self.best_checkpoint: Path | None = None
        self._just_saved = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            with self._lookout.harmless():
                self._go_first()
                # A checkpoint has the log so far, so a resumed run needs no state of ours.
                self._lookout.resume((logs["step"], logs) for logs in state.log_history)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if not (state.is_world_process_zero and logs):
            return
        with self._lookout.harmless():
            decision = self._lookout.step(state.global_step, logs)
            if args.world_size == 1 and self._lookout.stopping:
                _stop(args, control)
            if "loss" in logs:
                scalars = self._lookout.scalars()
                logs.update(scalars)
                state.log_history[-1].update(scalars)
            if decision.news and decision.action == "roll_back":
                self._keep(args, state, ended=False)
                self._name_checkpoint()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._just_saved = True
            with self._lookout.harmless():
                kept_checkpoints.forget(Path(args.output_dir), state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # A step after the save, all processes have written their parts, and none is rotated yet.
        if self._just_saved:
            self._keep(args, state, ended=False)
        stopping = [self._lookout.stopping]
        if self._lookout.stop and args.world_size > 1:
            from accelerate.utils import broadcast_object_list

            # Every process comes here, and one that stopped alone would leave the rest waiting.
            broadcast_object_list(stopping)
        if stopping[0]:
            _stop(args, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._keep(args, state, ended=True)
            if self.monitor.decision.judged_at is not None:
                logger.warning("collapsescope: %s.", self.monitor.decision.headline)
                self._name_checkpoint()

    def _keep(self, args: Any, state: Any, *, ended: bool) -> None:
        self._just_saved = False
        with self._lookout.harmless():
            decision, output, now = self._lookout.judge(), Path(args.output_dir), state.global_step
            best = now if decision.go_back_to is None else decision.go_back_to
            # A flat score has no best step, but may yet break. By the time that shows, the newest
            # checkpoint is from after it.
            kept = now / 2 if decision.go_back_to is None and not ended else best
            if self._keep_best and args.save_total_limit:
                kept_checkpoints.keep(output, kept, now, decision.broke_at, ended=ended)
            self.best_checkpoint = kept_checkpoints.nearest(output, best, now, decision.broke_at)

    def _name_checkpoint(self) -> None:
        step = self.monitor.decision.go_back_to
        if self.best_checkpoint and step is not None:
            logger.warning(
                "collapsescope: the checkpoint nearest step %s is %s", step, self.best_checkpoint
            )

    def _go_first(self) -> None:
        """Reporters are called before a user's callbacks, and would miss what this adds to a log.

        No event is given the list of callbacks, so it is taken from the caller.
        """
        frame = inspect.currentframe()
        while frame:
            handler, frame = frame.f_locals.get("self"), frame.f_back
            if handler is not None and isinstance(handler, CallbackHandler):
                if self in handler.callbacks:
                    others = [other for other in handler.callbacks if other is not self]
                    handler.callbacks = [self, *others]
                return


def _stop(args: Any, control: Any) -> None:
    """With a last checkpoint, so that a stop which the user overrules loses no work."""
    control.should_training_stop = True
    control.should_save |= args.save_strategy != "no"
