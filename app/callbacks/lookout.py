"""What every trainer's callback does: feed a Monitor, pass its news on, and never raise."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

from collapsescope.app.api.monitoring import Monitor, StepDecision
from collapsescope.app.errors import InputError, quote
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import ACTIONS

PREFIX = "collapsescope/"
# A course is logged as its place here. Users' dashboards rely on these numbers.
COURSE_CODES = ("steady", "learning", "spent", "broken", "stalled")

logger = logging.getLogger("collapsescope")


class Lookout:
    """Bad options raise here, before training begins."""

    def __init__(self, *, stop: bool = False, approved: int | None = None, **options: Any) -> None:
        if approved is not None and (isinstance(approved, bool) or not isinstance(approved, Real)):
            raise InputError(
                f"approved must be the step at which the run was stopped, not {quote(approved)}."
            )
        self.monitor, self.stop, self._approved = Monitor(**options), stop, approved
        self._faults: set[object] = set()

    @property
    def stopping(self) -> bool:
        """Also in a run that was resumed, since a job that is requeued is nobody's decision."""
        return self.stop and self.monitor.decision.should_stop

    def step(self, step: int, metrics: Mapping[str, Any]) -> StepDecision:
        with self.harmless(), self._reporting():
            self.monitor.step(step, _trainers_own(metrics))
        return self.monitor.decision

    def judge(self) -> StepDecision:
        """For when the best step must be up to date, as at a checkpoint."""
        with self.harmless(), self._reporting():
            self.monitor.judge()
        return self.monitor.decision

    def resume(self, history: Iterable[tuple[int, Mapping[str, Any]]]) -> None:
        """Begin afresh from the steps that the trainer has logged so far."""
        rows = ((step, _trainers_own(metrics)) for step, metrics in history)
        decision = self.monitor.replay(rows, approved=self._approved)
        if self.stopping:
            logger.warning("collapsescope: %s.", decision.headline)
            self.report_stop()

    def report_stop(self) -> None:
        logger.warning(
            "collapsescope is stopping the run. To go on regardless, resume it with approved=%s in "
            "the callback.",
            self.monitor.decision.judged_at,
        )

    def scalars(self) -> dict[str, float]:
        """For a trainer's logger, which takes only numbers (docs/reference.md has their codes)."""
        decision = self.monitor.decision
        if decision.judged_at is None:
            return {}
        found = {
            "verdict": int(Verdict[decision.verdict.upper()]) if decision.verdict else None,
            "course": None if decision.course is None else COURSE_CODES.index(decision.course),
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

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        was_stopping = self.stopping
        yield
        for sentence in self.monitor.decision.news:
            logger.warning("collapsescope: %s", sentence)
        if self.stopping and not was_stopping:
            self.report_stop()


def _trainers_own(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Without the figures of `scalars`, should the trainer hand them back."""
    return {name: value for name, value in metrics.items() if PREFIX not in name}
