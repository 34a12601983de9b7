"""What every trainer's callback does: feed a Monitor, pass its news on, and never raise."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from collapsescope.app.api.monitoring import Monitor, StepDecision
from collapsescope.app.errors import InputError
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import ACTIONS, COURSES

PREFIX = "collapsescope/"

logger = logging.getLogger("collapsescope")


class Lookout:
    """Bad options raise here, before training begins.

    `stopping` turns true, with `stop`, when the monitor first says to stop. So a run that is
    resumed in the state that stopped it goes on.
    """

    def __init__(self, *, stop: bool = False, **options: Any) -> None:
        self.monitor, self.stop, self.stopping = Monitor(**options), stop, False
        self._options = options
        self._faults: set[object] = set()

    def step(self, step: int, metrics: Mapping[str, Any]) -> StepDecision:
        """The figures of `scalars` are passed over, should the trainer hand them back."""
        was = self.monitor.decision
        with self.harmless():
            self._act(was, self.monitor.step(step, _trainers_own(metrics)))
        return self.monitor.decision

    def replay(self, history: Iterable[tuple[int, Mapping[str, Any]]]) -> None:
        """Begin afresh from the steps of a resumed run, and tell nobody of them again."""
        self.stopping, silent = False, Monitor(**self._options | {"notify": ""})
        for step, metrics in history:
            with suppress(InputError):
                silent.step(step, _trainers_own(metrics))
        silent.judge()
        self.monitor.load_state_dict(silent.state_dict())

    def judge(self) -> StepDecision:
        """For when the best step must be up to date, as at a checkpoint."""
        was = self.monitor.decision
        with self.harmless():
            self._act(was, self.monitor.judge())
        return self.monitor.decision

    def scalars(self) -> dict[str, float]:
        """For a trainer's logger, which takes only numbers: each counts up from 0, the mildest."""
        decision = self.monitor.decision
        if decision.verdict is None:
            return {}
        found = {
            "verdict": int(Verdict[decision.verdict.upper()]),
            "course": None if decision.course is None else COURSES.index(decision.course),
            "action": ACTIONS.index(decision.action),
            "go_back_to": decision.go_back_to,
        }
        return {PREFIX + name: float(value) for name, value in found.items() if value is not None}

    @contextmanager
    def harmless(self) -> Iterator[None]:
        """A fault of ours must not end someone's training. Each kind is reported once."""
        try:
            yield
        except Exception as error:
            if type(error) not in self._faults:
                self._faults.add(type(error))
                logger.warning(
                    "collapsescope met a problem, and training goes on: %s",
                    error,
                    exc_info=not isinstance(error, InputError | OSError),
                )

    def _act(self, was: StepDecision, decision: StepDecision) -> None:
        for sentence in decision.news:
            logger.warning("collapsescope: %s", sentence)
        if self.stop and decision.should_stop and not was.should_stop:
            self.stopping = True
            logger.warning("collapsescope is stopping the run.")


def _trainers_own(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metrics.items() if PREFIX not in name}
