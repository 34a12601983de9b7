"""The loop: start the trainer, follow its log, and at a break end it, go back and start again.

An attempt is recorded before its trainer starts, and every step can be done twice. So a supervisor
that is killed at any moment can be run again.
"""

import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from collapsescope.app import files
from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.findings.attempts import describe
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.run_folders import attempts, checkpoints
from collapsescope.app.read.run_folders.attempts import Attempt, Outcome
from collapsescope.app.read.run_folders.checkpoints import SUPERVISED, Checkpoint
from collapsescope.app.result import outcome_of
from collapsescope.app.trials.launch import Template, output_end
from collapsescope.app.watch.folder import identity, load, save
from collapsescope.app.watch.follower import Follower, rest_after
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.series import Ints

from . import custody
from .trainer import POLL_SECONDS, TrainerProcess

FIELDS = ("checkpoint", "step", "intervention", "seed")
MAX_ABANDONED_STEPS = 1_000
# A trainer takes a while to log its first steps.
PATIENCE_SECONDS = 30
_SEEDS_A_FOLDER = 10_000


@dataclass(eq=False)
class Supervisor:
    """`follower` makes a new reader of the folder. `report` takes an event's kind and its text."""

    folder: Path
    template: Template
    interventions: Sequence[str]
    retries: int
    follower: Callable[[], Follower]
    report: Callable[[str, str], None]
    tell: Callable[[str], None]
    attempts: list[Attempt] = field(default_factory=list)

    def run(self) -> bool:
        """Whether the run ended sound. Raises InputError if the trainer crashes."""
        self.attempts = attempts.load(self.folder)
        if not self.attempts and self._trainer(1).has_started:
            raise InputError(
                f"{quote(self.folder / SUPERVISED, 200)} holds attempts, but not their record. "
                "Move it away, or choose another folder."
            )
        if not self.attempts and checkpoints.of_several_runs(checkpoints.find(self.folder)):
            raise InputError(
                f"{quote(self.folder, 200)} holds the checkpoints of several runs. Name a folder "
                "for this run alone."
            )
        while True:
            outcome = self.attempts[-1].outcome if self.attempts else None
            if outcome == "sound":
                return True
            if outcome == "running":
                self._follow()
            elif outcome == "broken" and (reason := self._reason_to_give_up()):
                self.report("gave_up", f"The run is broken, and has been stopped. {reason}")
                return False
            else:
                self._prepare_next()

    def _trainer(self, number: int) -> TrainerProcess:
        return TrainerProcess(self.folder / SUPERVISED / f"attempt-{number}")

    @property
    def _breaks(self) -> int:
        return sum(attempt.outcome == "broken" for attempt in self.attempts)

    def _reason_to_give_up(self) -> str | None:
        if self._breaks > self.retries:
            return "No retry is left: to go on, run this again with more --retries."
        if not custody.on_disk(self.folder):
            # Starting again could overwrite checkpoints that we do not recognise.
            return (
                f"No checkpoint to go back to was found in {quote(self.folder, 200)}. Save them "
                "there, named by step, as in checkpoint-80."
            )
        return None

    # Starting an attempt

    def _prepare_next(self) -> None:
        number, last = len(self.attempts) + 1, self.attempts[-1] if self.attempts else None
        saved = self._way_back(last) if last else None
        aside = self._trainer(number - 1).folder
        with files.writing(self.folder):
            if moved := custody.set_aside(self.folder, saved.step if saved else -1, aside):
                self.tell(f"Moved {counted(moved, 'checkpoint')} to {quote(aside, 200)}.")
            if saved:
                custody.restore(self.folder, saved.usual_name)
            self._trainer(number).folder.mkdir(exist_ok=True)
        ends = [_mark(run, -1) for run in _judged(self.follower())]
        save(self._trainer(number).folder / "before.json", {"ends": ends})

        intervention = last.intervention if last else CONTROL
        if last and last.outcome == "broken" and self.interventions:
            intervention = self.interventions[(self._breaks - 1) % len(self.interventions)]
        # Folders are often replicates of one another, so each has seeds of its own.
        seeds = zlib.crc32(bytes(Path(self.folder.resolve().name))) % 9_999 * _SEEDS_A_FOLDER
        began = datetime.now(UTC).isoformat()
        attempt = Attempt(intervention=intervention, seed=seeds + number, began=began)
        if saved:
            attempt = replace(attempt, step=saved.step, checkpoint=saved.usual_name)
        self.attempts.append(attempt)
        attempts.save(self.folder, self.attempts)

    def _way_back(self, attempt: Attempt) -> Checkpoint | None:
        found = custody.on_disk(self.folder)
        if attempt.broke_at is not None:
            best = attempt.broke_at if attempt.best_step is None else attempt.best_step
            return checkpoints.nearest(found, best, before=attempt.broke_at)
        # One that the log has not gone past may be half written. The Trainer's state comes last.
        logged = attempt.last_step or max((saved.step for saved in found), default=0)
        whole = [
            saved
            for saved in found
            if saved.step <= attempt.step
            or saved.step < logged
            or Path(saved.path, "trainer_state.json").exists()
        ]
        return max(whole, key=lambda saved: saved.step, default=None)

    def _start(self, trainer: TrainerProcess) -> None:
        attempt = self.attempts[-1]
        path = str((self.folder / attempt.checkpoint).absolute()) if attempt.checkpoint else ""
        trainer.start(self.template.filled(vars(attempt) | {"checkpoint": path}))
        start = quote(attempt.checkpoint, 200) if path else "the start"
        self.report(
            "resumed" if self.attempts[1:] else "started",
            f"Attempt {len(self.attempts)} trains from {start}, under "
            f"{quote(attempt.intervention)} with seed {attempt.seed}.",
        )

    # Following it

    def _follow(self) -> None:
        trainer = self._trainer(len(self.attempts))
        try:
            if not trainer.has_started:
                self._start(trainer)
            elif trainer.is_running:
                self.tell(f"Attempt {len(self.attempts)} is still training, and is taken over.")
            self.tell(f"What the trainer prints goes to {quote(trainer.output, 200)}.")
            broken = self._watch(trainer)
        except KeyboardInterrupt:
            trainer.end()
            self._conclude(trainer, None)
            raise
        trainer.end()
        self._conclude(trainer, broken)

    def _watch(self, trainer: TrainerProcess) -> JudgedRun | None:
        """Until the trainer ends, or a run breaks; which is then given."""
        follower, resumed = self.follower(), self.attempts[-1].step
        best, next_look, told = float(resumed), 0.0, set[str]()
        began = time.monotonic()
        while trainer.is_running:
            problem = ""
            try:
                custody.keep(self.folder, best, resumed)
            except OSError as error:
                problem = f"note: Checkpoints cannot be kept from rotation: {error.strerror}."
            if (started := time.monotonic()) >= next_look:
                for run in self._newly_logged(_judged(follower), trainer):
                    if _broke_at(run) is not None:
                        return run
                    # A flat score has no best step, and any from well before its end will do.
                    at = run.judgement.best_step
                    best = float(run.source.axis[run.last // 2 if at is None else at])
                next_look = time.monotonic() + rest_after(started)
                if follower.problem and started - began > PATIENCE_SECONDS:
                    problem = f"Nothing is being judged. {follower.problem}"
            if problem and problem not in told:
                told.add(problem)
                self.tell(problem)
            time.sleep(POLL_SECONDS)
        return None

    def _newly_logged(self, runs: list[JudgedRun], trainer: TrainerProcess) -> list[JudgedRun]:
        """Until a resumed trainer has logged, the folder still shows the break that it left.

        That log's newest step may only count later, so the one before is compared too.
        """
        ends = set((load(trainer.folder / "before.json") or {}).get("ends", ()))
        return [run for run in runs if ends.isdisjoint([_mark(run, -1), _mark(run, -2)])]

    def _conclude(self, trainer: TrainerProcess, broken: JudgedRun | None) -> None:
        follower, status = self.follower(), trainer.status
        every = _judged(follower)
        runs = self._newly_logged(every, trainer) or (every if status == 0 else [])
        # What was logged while the trainer was being ended counts too.
        run = next((run for run in runs if _broke_at(run) is not None), broken)
        outcome: Outcome = "interrupted" if status is None else "crashed" if status else "sound"
        if run is not None:
            outcome = "broken"
        elif runs:
            run = runs[-1]
        elif status == 0:
            ended = f"The trainer has ended, but nothing was judged. {follower.problem}"
            self.report("not_judged", ended)
            self.attempts[-1] = replace(self.attempts[-1], outcome="interrupted")
            attempts.save(self.folder, self.attempts)
            raise InputError(ended)

        attempt = replace(self.attempts[-1], outcome=outcome)
        if run is not None:
            attempt = _measured(attempt, run)
        if run is not None and outcome == "broken":
            saved = self._way_back(attempt)
            attempt = replace(attempt, abandoned=_steps_from(run, saved.step if saved else 0))
        told = f"Attempt {len(self.attempts)} {describe(attempt)}."
        if status:
            told += f" The trainer's exit status was {status}."
        if run is not None and outcome == "sound" and outcome_of(run).action != "continue":
            told += f" {outcome_of(run).headline}."
        self.report(outcome, told)
        self.attempts[-1] = attempt
        attempts.save(self.folder, self.attempts)
        if outcome == "crashed":
            for line in output_end(trainer.output).splitlines():
                self.tell(f"    {line}")
            raise InputError(
                f"The trainer crashed with exit status {status}. Its output is in "
                f"{quote(trainer.output, 200)}. Correct the fault, and run this again: it goes on "
                "from the newest checkpoint."
            )


def _judged(follower: Follower) -> list[JudgedRun]:
    # A watcher's events would pause the run, and here nobody need approve.
    list(follower.poll())
    return follower.trajectory.judged.results if follower.trajectory.judged else []


def _broke_at(run: JudgedRun) -> float | None:
    """A finding can call for a rollback before the score falls, as when the gradient is NaN."""
    at, outcome = run.judgement.broke_at, outcome_of(run)
    if at is None and outcome.action == "roll_back" and outcome.findings[0].since is not None:
        at = run.source.steps.index(outcome.findings[0].since)
    return None if at is None else float(run.source.axis[at])


def _mark(run: JudgedRun, at: int) -> str:
    trajectory = run.source.run.trajectory
    score = float(trajectory.score.values[at]) if trajectory.score else None
    return identity(float(run.source.axis[at]), float(trajectory.entropy[at]), score)


def _measured(attempt: Attempt, run: JudgedRun) -> Attempt:
    axis, judgement, trend = run.source.axis, run.judgement, run.measurement.trend
    return replace(
        attempt,
        last_step=float(axis[-1]),
        score=float(trend.now) if trend else None,
        score_name=trend.score.name if trend else "",
        best_step=None if judgement.best_step is None else float(axis[judgement.best_step]),
        broke_at=_broke_at(run),
    )


def _steps_from(run: JudgedRun, step: int) -> tuple[tuple[float, float | None, float | None], ...]:
    axis, entropy, trend = run.source.axis, run.source.run.trajectory.entropy, run.measurement.trend
    score = trend.score.values if trend else np.full(len(axis), np.nan)
    rows = np.flatnonzero(axis >= step)
    # A score may be logged far less often than the entropy.
    rows = np.union1d(_thinned(rows), _thinned(rows[~np.isnan(score[rows])]))
    return tuple((float(axis[at]), _number(entropy[at]), _number(score[at])) for at in rows)


def _thinned(rows: Ints) -> Ints:
    return rows[:: len(rows) // MAX_ABANDONED_STEPS + 1]


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
