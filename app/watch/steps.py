"""Watching steps that a program hands over: the watcher's own logic, with no file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from collapsescope.app.errors import InputError, NotYet
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.growing.reader import SETTLED_STEPS
from collapsescope.core.collapse import observables
from collapsescope.core.collapse.judgement import reaches
from collapsescope.core.collapse.observables import CountTable

from .folder import Folder, Record
from .news import pause_levels
from .orders import Orders
from .pace import STEPS_IN_A_LOOK, Pace
from .step_log import StepLog, amounts_of
from .trajectories import TrajectoryWatch


class _Memory(Folder):
    """A folder whose log is never written."""

    def refresh(self) -> None:
        pass


class StepWatch:
    """`result` is the run as last judged whole. It is `paused` while the reason for that stands."""

    def __init__(self, name: str, orders: Orders) -> None:
        self._name, self._orders = name, orders
        self.log, self._pace, self._memory = StepLog(), Pace(), _Memory(Path("/"))
        self._told: list[Record] = []
        self._watch: TrajectoryWatch | None = None
        self.recipe = orders.recipe
        self.result: JudgedRun | None = None
        self.paused = False

    def add(self, step: float, values: Mapping[str, float], counts: object) -> bool:
        """Whether it is time to look."""
        if not values and counts is None:
            return False
        before = len(self.log.rows)
        if counts is not None:
            self.log.add_counts(step, values, amounts := amounts_of(counts))
            table = CountTable.from_dense([list(amounts.values())])
            values = {**values, "entropy": float(observables.entropy(table)[0])}
        else:
            self.log.add_metrics(step, values)
        return self._pace.is_due(len(self.log.rows), values) or len(self.log.rows) <= before

    def look(self, *, asked: bool) -> list[Record]:
        """The entries that a watcher would add to its log. A look that is `asked` for is free."""
        if not (steps := len(self.log.rows)):
            return []
        watch = self._watch or self._start()
        # In a shorter run, the check of its end costs as much as judging it all.
        before, growth = watch.audit, self.log.growth(review=asked or steps < STEPS_IN_A_LOOK)
        try:
            events = [event for stage in watch.update(growth) for event in stage]
        except InputError as error:
            watch.audit, self.result, self.paused = None, None, False
            # What cannot be read is read whole again, which is slower still.
            self._pace.pay(10 * steps)
            # A trainer's first rows may lack the entropy.
            if isinstance(error, NotYet) or steps < SETTLED_STEPS:
                return []
            raise
        if watch.audit is None or watch.audit is before:
            self._pace.pay()
            return []
        self.result = run = watch.audit.worst
        levels = pause_levels(run, self._orders.fail_on)
        self._pace.learn(watch.audit, levels)
        if not asked:
            counts = run.measurement.trajectory.counts
            self._pace.pay(steps, 0 if counts is None else len(counts.weight))
        events = [each for each in events if not self._memory.has(each.id)]
        stands = self.paused and reaches(run.judgement.verdict, run.judgement.course, levels)
        self.paused = stands or any(each.pauses for each in events)
        new = [
            each.entry()
            | {"id": each.id, "recovery_status": "should stop" if each.pauses else "logged"}
            for each in events
        ]
        self._remember(new)
        return [each | {"session_id": self._name} for each in new]

    def state(self) -> Record:
        return {
            "counted": self.log.counted,
            "scored": self.log.scored,
            "steps": list(self.log.steps),
            "rows": [each.decode() for each in self.log.rows],
            "told": list(self._told),
            "paused": self.paused,
        }

    @classmethod
    def restored(cls, name: str, orders: Orders, state: Mapping[str, Any]) -> "StepWatch":
        watch = cls(name, orders)
        watch.log.counted, watch.log.scored = bool(state["counted"]), bool(state["scored"])
        watch.paused = bool(state["paused"])
        for step, row in zip(state["steps"], state["rows"], strict=True):
            watch.log.steps.append(step + 0)
            watch.log.rows.append(row.encode())
        watch._remember(state["told"])
        return watch

    def _start(self) -> TrajectoryWatch:
        layout = "counts" if self.log.counted else "metrics"
        self.recipe = self.recipe.changed(layout=layout)
        self._watch = TrajectoryWatch(
            "steps", self._memory, replace(self._orders, recipe=self.recipe)
        )
        return self._watch

    def _remember(self, entries: list[Record]) -> None:
        for entry in entries:
            self._memory.remember(entry)
            self._told.append(entry)
