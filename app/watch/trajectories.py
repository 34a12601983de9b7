"""Watching a trajectory.

The new steps of a long run first get a short check, which costs the same in any length of run.
The whole run is judged before anything is told, so an event is always what `audit` would find.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from collapsescope.app import pipeline
from collapsescope.app.errors import InputError, NotYet
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.growing.logs import LogsReader
from collapsescope.app.read.growing.reader import GrowingReader
from collapsescope.app.read.growing.tail import Growth
from collapsescope.app.read.guessing.score_names import SCORE
from collapsescope.app.read.source import Source
from collapsescope.app.texts.embedder import Embedder
from collapsescope.core.collapse import Trajectory
from collapsescope.core.collapse.limits import LEAST_STEPS
from collapsescope.core.collapse.reference import DEFAULT_LENGTH
from collapsescope.core.collapse.score import turned_to_nan

from . import news
from .events import Event
from .folder import Folder
from .news import News
from .orders import Orders
from .run_end import RunEnd
from .told import AlertHistory
from .trajectory_events import event_of

# Enough to tell whether the newest step is complete, and for a text run to keep its baseline.
RECENT_STEPS = 15
# A score is awaited for so many steps where it has a column, and where a later row may name one.
STEPS_FOR_NAMED_SCORE, STEPS_FOR_ANY_SCORE = 50, 20
# A run must stay spent for this many steps, and this share of its length, before anyone is told.
SPENT_FOR = 15, 0.2


@dataclass(eq=False)
class TrajectoryWatch:
    """`audit` is the file as last judged whole; a `thorough` watch does that at every update.

    One that looks just `once` waits for nothing that later steps might show.
    """

    source: str
    folder: Folder
    orders: Orders = field(default_factory=Orders)
    embedder: Embedder = field(default_factory=Embedder)
    thorough: bool = False
    once: bool = False
    audit: JudgedRuns | None = None
    awaits_score: bool = False

    def __post_init__(self) -> None:
        self._recipe = self.orders.recipe
        self.trials = [self.folder.path / each for each in self.orders.trials]
        self._baseline = self._recipe.measuring.baseline or DEFAULT_LENGTH
        self._reader = GrowingReader(self._recipe.reading, self._baseline, RECENT_STEPS)
        self._logs = LogsReader(self._recipe.reading)
        self._ends: dict[str, RunEnd] = {}
        self._last_unspent: dict[str, int] = {}

    def update(self, growth: Growth) -> Iterator[list[Event]]:
        ends, self._ends = self._ends, {}
        carries_on = not growth.logs and self._reader.add(growth)
        if ends and carries_on and not growth.review and self._hold(ends, growth):
            self._ends = ends
        else:
            yield self._judge_whole(growth)

    def _hold(self, ends: dict[str, RunEnd], growth: Growth) -> bool:
        with suppress(InputError):
            dataset = self._reader.ends(growth)
            runs = dataset.runs
            if dataset.outputs is not None:
                measured = pipeline.measure_runs(dataset, self._recipe, self.embedder)
                runs = [source for source, _ in measured.runs]
            return len(runs) == len(dataset.runs) and all(
                each.name in ends and ends[each.name].holds(each) for each in runs
            )
        return False

    def _judge_whole(self, growth: Growth) -> list[Event]:
        trials = [Source.from_path(each) for each in self.trials if each.exists()]
        dataset = (self._logs if growth.logs else self._reader).whole(growth, trials)
        ready = [each for each in dataset.runs if self._is_ready(each.run.trajectory)]
        if not ready:
            raise NotYet(f"The baseline needs {self._baseline} complete steps (see --baseline).")
        measured = pipeline.measure_runs(replace(dataset, runs=ready), self._recipe, self.embedder)
        self.audit = pipeline.judge_runs(measured, self._recipe)
        self.folder.refresh()
        raw = {each.name: each.run.trajectory for each in ready}
        events, self.awaits_score = [], False
        for result in self.audit.results:
            told = AlertHistory.of(result, raw[result.name], self.source, self.folder)
            events += [
                event_of(each, result, told, synthetic=dataset.synthetic)
                for each in self._news(result, told, dataset, growth)
            ]
            # Whether a score still rises depends on a third of the run.
            if not (self.thorough or growth.logs or "spent" in self.orders.fail_on):
                self._ends[result.name] = RunEnd(result)
        if measured.text:
            last = max(int(each.baseline.steps[-1]) for _, each in measured.runs)
            self._reader.first = max(self._baseline, last + 1)
        return events

    def _is_ready(self, run: Trajectory) -> bool:
        ended = turned_to_nan(run.entropy, run.not_a_number) is not None
        return len(run.measured) >= (2 if ended else max(self._baseline, 2))

    def _news(
        self, result: JudgedRun, told: AlertHistory, dataset: Dataset, growth: Growth
    ) -> Iterator[News]:
        """Lazy, since each item depends on those before it having been added to `told`."""
        levels, before = news.pause_levels(result, self.orders.fail_on), len(told.entries)
        if self._may_get_score(result, dataset, growth):
            self.awaits_score = True
        elif self.once or not _rests_on_one_step(result):
            yield from news.verdict_news(result, told, levels)
        yield from news.course_news(result, told, levels, settled=self._stays_spent(result))
        if told.undone and len(told.entries) == before:
            yield from news.after_rollback(result, told)

    def _may_get_score(self, result: JudgedRun, dataset: Dataset, growth: Growth) -> bool:
        """An explicit verdict to pause at applies with or without one."""
        asked = set(self.orders.fail_on) & set(news.VERDICTS[:-1])
        if result.judgement.course or asked or growth.finished:
            return False
        guesses, steps = dataset.guesses[0], len(result.measurement.judged)
        if SCORE in guesses.columns:
            return steps < STEPS_FOR_NAMED_SCORE
        fixed_columns = guesses.separator is not None and guesses.shape == "plain"
        open_ended = guesses.layout == "metrics" and not (fixed_columns or self.once)
        return open_ended and steps < STEPS_FOR_ANY_SCORE

    def _stays_spent(self, result: JudgedRun) -> bool:
        end, (steps, share) = len(result.source.steps), SPENT_FOR
        if result.judgement.course != "spent":
            self._last_unspent[result.name] = end
        since = self._last_unspent[result.name] = min(self._last_unspent.get(result.name, 0), end)
        return self.once or end - since >= max(steps, share * end)


def _rests_on_one_step(result: JudgedRun) -> bool:
    """In so short a log any glitch changes the verdict, and the next rows will tell."""
    measurement = result.measurement
    return measurement.trajectory.samples is None and len(measurement.judged) < LEAST_STEPS
