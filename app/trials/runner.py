"""The loop that runs trials until they decide."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from collapsescope.app.errors import InputError, bare, counted, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.wording.checkpoints import checkpoint_at, succeeded
from collapsescope.core.collapse.recovery import Recovery, trial_length
from collapsescope.core.collapse.trajectory import CONTROL
from collapsescope.core.studies.trials import StoppingRule

from .launch import Order, TrialFailed, output_end
from .output import inert, read_output, step_cell, trial_rows
from .trials_file import TrialsFile

# An intervention is given up after so many failures in a row, and after twice as many if it has
# worked before: a cluster that loses one job in three should not end the trials.
MAX_FAILURES = 5
HEARTBEAT_SECONDS = 60


@dataclass(frozen=True)
class Failure:
    """A trial that gave nothing to judge. `output` ends what it printed, or its traceback."""

    intervention: str
    seed: int
    reason: str
    output: str

    def __str__(self) -> str:
        return f"The trial of {quote(self.intervention)} with seed {self.seed} {self.reason}"


@dataclass(eq=False)
class Runner:
    """`main` is the audit without the stored trials, and `judge` gives the one with them."""

    main: JudgedRuns
    judge: Callable[[], JudgedRuns]
    launch: Callable[[Order, threading.Event], object]
    file: TrialsFile
    rule: StoppingRule
    branch: int
    suffix: str
    jobs: int
    budget: int
    tell: Callable[[str], None]
    failures: list[Failure] = field(default_factory=list)
    given_up: list[str] = field(default_factory=list)
    _in_a_row: Counter[str] = field(default_factory=Counter)
    _cautions: set[str] = field(default_factory=set)
    _stop: threading.Event = field(default_factory=threading.Event)

    def run(self, *, inline: bool) -> None:
        """With `inline`, trials run in the calling thread, where Ctrl-C reaches a function.

        Trials that have started are always awaited. Were they dropped, the quick ones would count
        for more than their share.
        """
        seeds, arms = count(self.file.first_free_seed()), self.arms()
        left = self.budget - self.saved
        running: dict[Future[Failure | None], Order] = {}
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                while True:
                    name = self._next(arms, [order.intervention for order in running.values()])
                    if name is not None and left > 0 and len(running) < self.jobs:
                        order = self._order(name, next(seeds))
                        left -= 1
                        if inline:
                            arms = self._take([(order, self._attempt(order))])
                        else:
                            running[pool.submit(self._attempt, order)] = order
                    elif not running:
                        return
                    elif done := wait(running, HEARTBEAT_SECONDS, FIRST_COMPLETED).done:
                        arms = self._take(
                            [(running.pop(future), future.result()) for future in done]
                        )
                    else:
                        self.tell(f"Still running: {counted(len(running), 'trial')}.")
            finally:
                self._stop.set()

    @property
    def saved(self) -> int:
        """The trials of these interventions, from this branch step, that the file holds."""
        ours = {(self._branch_cell, inert(name)) for name in self.rule.names}
        rows = self.file.rows()
        return len(
            {row["trial"] for row in rows if (row["branch_step"], row["intervention"]) in ours}
        )

    @property
    def _branch_cell(self) -> str:
        return step_cell(self.main.results[0].source.steps[self.branch], self.main.recipe.reading)

    def arms(self) -> list[Recovery]:
        found = self.judge().results[0].judgement.recoveries
        return [arm for arm in found if arm.branch_step == self.branch]

    def _next(self, arms: list[Recovery], running: list[str]) -> str | None:
        names = tuple(name for name in self.rule.names if name not in self.given_up)
        # With a fix that cannot be tried, the others could show a recovery but never a collapse.
        hope = any(arm.rate > self.rule.epsilon for arm in arms)
        if self.given_up and (CONTROL in self.given_up or not hope):
            return None
        failed = [failure.intervention for failure in self.failures]
        return replace(self.rule, names=names).next_trial(arms, running, failed)

    def _order(self, name: str, seed: int) -> Order:
        [result], folder = self.main.results, self.file.folder.absolute()
        log, out = folder / f"{seed}.log", folder / f"{seed}-out{self.suffix}"
        log.touch()
        steps = trial_length(result.measurement, self.branch, result.judgement.thresholds.window)
        saved = checkpoint_at(result, self.branch)
        path = str(Path(saved.path).absolute()) if saved else ""
        return Order(result.source.steps[self.branch], name, seed, steps, out, log, path)

    def _attempt(self, order: Order) -> Failure | None:
        """Run a trial and save it, without waiting for the loop."""
        try:
            given = self.launch(order, self._stop)
        except TrialFailed as error:
            return _failure(order, f"{error}.")
        try:
            output = read_output(given, self.main, self.branch, order.steps)
        except InputError as error:
            return _failure(order, f"gave steps that cannot be read. {error.message}")
        [main] = self.main.dataset.runs
        place = {"branch_step": self._branch_cell, "intervention": inert(order.intervention)}
        if "run" in self.main.dataset.guesses[0].columns:
            place["run"] = inert(main.name)
        self.file.save(order.seed, place, trial_rows(output, self.main))

        trajectory = output.run.run.trajectory
        if main.run.trajectory.score and not trajectory.score:
            self._caution(
                f"A trial did not log {quote(main.run.trajectory.score.name)}, so a fix that "
                "destroys the score would pass."
            )
        if len(output.labels.keys() & trajectory.measured.tolist()) < order.steps:
            self._caution(
                f"A trial logged fewer than {counted(order.steps, 'step')}, and is judged on those."
            )
        return None

    def _caution(self, text: str) -> None:
        if text not in self._cautions:
            self._cautions.add(text)
            self.tell(f"note: {text}")

    def _take(self, ended: list[tuple[Order, Failure | None]]) -> list[Recovery]:
        arms = self.arms()
        for order, failure in ended:
            name = order.intervention
            self._in_a_row[name] = self._in_a_row[name] + 1 if failure else 0
            if failure is None:
                continue
            repeats = any(earlier.output == failure.output for earlier in self.failures)
            self.failures.append(failure)
            self.tell(f"{failure} It is not counted.")
            if not repeats:
                for line in failure.output.splitlines():
                    self.tell(f"    {bare(line)}")
            worked = any(arm.intervention == name for arm in arms)
            if not arms and len(self.failures) >= MAX_FAILURES:
                self.given_up = list(self.rule.names)
            elif self._in_a_row[name] == (2 * MAX_FAILURES if worked else MAX_FAILURES):
                self.given_up.append(name)
        if any(failure is None for _, failure in ended):
            tally = ", ".join(f"{arm.intervention} {arm.recovered} of {arm.trials}" for arm in arms)
            done = counted(sum(arm.trials for arm in arms), "trial")
            self.tell(f"{done} done. {succeeded(arms).capitalize()}: {tally}.")
        return arms


def _failure(order: Order, reason: str) -> Failure:
    return Failure(order.intervention, order.seed, reason, output_end(order.log))
