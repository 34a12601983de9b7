"""Watching runs: the pipeline judges all their steps so far, and what is new becomes events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from collapsescope.app import findings, pipeline, tables
from collapsescope.app.errors import InputError, NotYet
from collapsescope.app.findings.finding import Finding
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.read.dataset import Dataset
from collapsescope.app.read.guessing.score_names import SCORE
from collapsescope.app.recipe import Recipe
from collapsescope.app.result import outcome_of
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.wording import advice
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.checkpoints import step_to_go_back_to
from collapsescope.core.collapse import Trajectory, Verdict
from collapsescope.core.collapse.score import turned_to_nan

from . import alerts
from .alerts import OPENING_STEPS, VERDICTS, Alert, AlertHistory
from .folder import LoggedEvent, Record

# Without a sample size, any glitch changes the verdict of a shorter run.
MIN_STEPS_FOR_VERDICT = 8
# A score is awaited for so many steps where it has a column, and where a later row may name one.
STEPS_FOR_NAMED_SCORE, STEPS_FOR_ANY_SCORE = 50, 20
# A run must stay spent for this many steps, and this share of its length, before anyone is told.
MIN_SPENT_STEPS, MIN_SPENT_SHARE = 15, 0.2
# Many sound runs are level at first, so nobody is told of that before this many steps.
STEPS_FOR_NOT_LEARNING = 150
STEPS_IN_CHECKPOINT = 1_000


@dataclass(eq=False)
class TrajectoryWatch:
    """`judged` is the latest result, and `waiting` says what it does not cover yet.

    `logged` gives what has been told under a session's name. A watch that looks just `once` waits
    for nothing that later steps might show.
    """

    source: str
    logged: Callable[[str], Sequence[Record]]
    recipe: Recipe = field(default_factory=Recipe)
    fail_on: tuple[str, ...] = ()
    embedder: Embedder = field(default_factory=Embedder)
    once: bool = False
    judged: JudgedRuns | None = None
    waiting: list[str] = field(default_factory=list)
    _last_unspent: dict[str, int] = field(default_factory=dict)

    def session(self, run: JudgedRun) -> str:
        return f"{Path(self.source).name}: {run.name}"

    def update(self, dataset: Dataset, *, finished: bool = False) -> list[LoggedEvent]:
        """The events that have not been logged. A `finished` log will gain no more steps."""
        baseline = self.recipe.measuring.baseline or OPENING_STEPS
        ready = [run for run in dataset.runs if _has_baseline(run.run.trajectory, baseline)]
        too_short = f"baseline needs {baseline} complete steps (see --baseline)"
        if not ready:
            raise NotYet(f"The {too_short}.")
        self.waiting = []
        judged = self._judge(replace(dataset, runs=ready))
        # No gate may pass while a run has no verdict.
        skipped = {run.name: f"its {too_short}" for run in dataset.runs if run not in ready}
        measured = replace(judged.measured, skipped=judged.measured.skipped | skipped)
        self.judged = replace(judged, measured=measured)
        as_read = {run.name: run.run.trajectory for run in ready}
        events = []
        for run in self.judged.results:
            logged = self.logged(self.session(run))
            history = AlertHistory.of(run, as_read[run.name], self.source, logged)
            for alert in self._alerts(run, history, dataset, finished):
                events.append(self._event(alert, run, history, dataset.synthetic))
        return events

    def _judge(self, dataset: Dataset) -> JudgedRuns:
        """An --event that the run has yet to reach must not hold up its verdict."""
        stages, events = pipeline.Stages(), self.recipe.marking.event
        unmarked = self.recipe.changed(event=None) if events else self.recipe
        judged = pipeline.judge(dataset, unmarked, self.embedder, stages)
        for event in events:
            marked = self.recipe.changed(event=[*judged.recipe.marking.event, event])
            try:
                judged = pipeline.judge(dataset, marked, self.embedder, stages)
            except InputError:
                self.waiting.append(f"Waiting for a step {event[0]}, where --event puts an event.")
        return judged

    def _alerts(
        self, run: JudgedRun, history: AlertHistory, dataset: Dataset, finished: bool
    ) -> Iterator[Alert]:
        """Lazy, since each depends on those before it having been added to the `history`."""
        levels, told = alerts.pause_levels(run, self.fail_on), len(history.entries)
        measurement = run.measurement
        is_counted = measurement.trajectory.samples is not None
        is_long_enough = self.once or is_counted or len(measurement.judged) >= MIN_STEPS_FOR_VERDICT
        if not finished and self._may_get_score(run, dataset):
            self.waiting.append("Waiting for the score before telling any verdict.")
        elif run.has_entropy and is_long_enough:
            yield from alerts.verdict_alerts(run, history, levels)
        yield from alerts.course_alerts(run, history, levels, stays_spent=self._stays_spent(run))
        yield from alerts.finding_alerts(run, history, self._findings(run), levels)
        if history.undone and len(history.entries) == told:
            yield from alerts.rollback_alerts(run, history, history.undone)

    def _findings(self, run: JudgedRun) -> list[Finding]:
        """Those that call for action, and those that were named to pause at."""
        assert self.judged is not None
        found = list(outcome_of(run).findings)
        for kind in self.fail_on:
            if kind in findings.checks():
                named = findings.of_kind(kind, run, self.judged)
                found += [finding for finding in named if finding.prominent]
        is_early = not self.once and len(run.measurement.judged) < STEPS_FOR_NOT_LEARNING
        return [finding for finding in found if not (is_early and finding.kind == "not_learning")]

    def _may_get_score(self, run: JudgedRun, dataset: Dataset) -> bool:
        """A verdict that was named to pause at applies with a score or without."""
        if run.judgement.course or set(self.fail_on) & set(VERDICTS[:-1]):
            return False
        layout, steps = dataset.guesses[0], len(run.measurement.judged)
        if SCORE in layout.columns:
            return steps < STEPS_FOR_NAMED_SCORE
        fixed_columns = layout.separator is not None and layout.shape == "plain"
        open_ended = layout.layout == "metrics" and not (fixed_columns or self.once)
        return open_ended and steps < STEPS_FOR_ANY_SCORE

    def _stays_spent(self, run: JudgedRun) -> bool:
        steps = len(run.source.steps)
        unspent = self._last_unspent.get(run.name, 0) if run.judgement.course == "spent" else steps
        self._last_unspent[run.name] = min(unspent, steps)
        return self.once or steps - unspent >= max(MIN_SPENT_STEPS, MIN_SPENT_SHARE * steps)

    def _event(
        self, alert: Alert, run: JudgedRun, history: AlertHistory, synthetic: bool
    ) -> LoggedEvent:
        """The course, the action and the headline are those of the run's end."""
        outcome, evidence = outcome_of(run), _evidence(alert, run)
        fields = {
            "session_id": self.session(run),
            "context_utilisation_pct": None,
            "step": run.label(alert.position),
            "evidence": f"Synthetic data. {evidence}" if synthetic else evidence,
            "verdict": outcome.verdict,
            "course": outcome.course,
            "action": outcome.action,
            "headline": outcome.headline,
            "go_back_to": run.label(step_to_go_back_to(run)),
        }
        if alert.kind == "broken":
            fields |= alerts.return_level(run)
        entry = history.add(alert, fields)
        last = alert.position if alert.kind in VERDICTS else history.end
        checkpoint = partial(_checkpoint, run, last) if alert.pauses else None
        return LoggedEvent(history.last_id, entry.copy, checkpoint, alert.pauses)


def _has_baseline(run: Trajectory, baseline: int) -> bool:
    """A log that has turned to NaN will never have more."""
    ended = turned_to_nan(run.entropy, run.not_a_number) is not None
    return len(run.measured) >= (2 if ended else max(baseline, 2))


def _evidence(alert: Alert, run: JudgedRun) -> str:
    trajectory, judgement, step = run.measurement.trajectory, run.judgement, alert.position
    headline = f"{outcome_of(run).headline}."
    if alert.finding:
        told, called_for = alert.finding.text, alert.finding.advice
        return f"{told} {called_for.next_step}" if called_for else told
    if alert.kind not in VERDICTS:
        return headline
    values = (
        f"H is {trajectory.entropy[step]:.2f} (baseline {run.measurement.baseline.entropy:.2f}, "
        f"H_min {judgement.h_min:.2f})"
    )
    if trajectory.dominance is not None and judgement.d_max is not None:
        values += f" and D is {trajectory.dominance[step]:.2f} (D_max {judgement.d_max:.2f})"
    told = f"At {run.at(step)}: {wording.MEANINGS[Verdict[alert.kind.upper()]]} {values}."
    return f"{told} {headline}" if alert.stands and judgement.course else told


def _checkpoint(run: JudgedRun, last: int) -> Record:
    columns = tables.step_columns(run).items()
    steps = {name: values[: last + 1][-STEPS_IN_CHECKPOINT:] for name, values in columns}
    return {"advice": advice.checkpoint(run), "steps": steps}
