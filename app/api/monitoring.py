"""`collapsescope.Monitor`."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from collapsescope.app import files, gate, pipeline
from collapsescope.app.document import Document
from collapsescope.app.errors import InputError, NotYet, check_format, listing, quote
from collapsescope.app.judged import JudgedRuns
from collapsescope.app.read.guessing.score_names import HELD_OUT, SCORE
from collapsescope.app.read.source import Source
from collapsescope.app.result import outcome_of
from collapsescope.app.watch import alerts
from collapsescope.app.watch.folder import Record, load
from collapsescope.app.watch.notify import checked_addresses, send_in_background
from collapsescope.app.watch.steps import Schedule, Steps
from collapsescope.app.watch.trajectories import TrajectoryWatch
from collapsescope.app.wording.checkpoints import step_to_go_back_to
from collapsescope.core.collapse import observables

from .arguments import PathLike, metadata_of, naming_arguments, path_of, recipe_of
from .results import AuditResult

FORMAT = 2
# A trainer's first rows may lack what it is judged by, so fewer steps than this are never refused.
MIN_STEPS_TO_REFUSE = 8


@dataclass(frozen=True)
class StepDecision:
    """Where a run stands, on its steps up to `judged_at`.

    verdict, course, action, best_step, broke_at, headline: as in `RunResult`. The verdict is None
        while the run is too short to have one, and without an entropy.
    go_back_to: the best step or, without a score, the last that was safe.
    should_stop: whether `watch` would have paused the run, for a reason that still stands and has
        not been approved.
    news: what `watch` would have logged at this step, a sentence or two each.
    """

    verdict: str | None = None
    course: str | None = None
    action: str = "continue"
    best_step: float | None = None
    broke_at: float | None = None
    go_back_to: float | None = None
    headline: str = "Too few steps to judge yet"
    should_stop: bool = False
    news: tuple[str, ...] = ()
    judged_at: float | None = None


class Monitor:
    """Judges a run from inside its loop, on the steps so far, as `collapsescope watch` does.

    name: what messages call the run.
    fail_on: the verdicts, courses or findings that set `should_stop`, in place of the defaults.
    notify: Apprise addresses for the news. Without it, those in COLLAPSESCOPE_NOTIFY; "" for none.
    thresholds, options: as for `audit`, such as `entropy="actor/entropy"` or `h_min=0.2`.

    `decision` is the latest. No file is written, except by `save`.
    """

    @naming_arguments()
    def __init__(
        self,
        *,
        name: str = "training",
        fail_on: str | Iterable[str] = (),
        notify: str | Iterable[str] | None = None,
        thresholds: PathLike | None = None,
        **options: Any,
    ) -> None:
        self._name = name
        self._fail_on = tuple([fail_on] if isinstance(fail_on, str) else fail_on or ())
        if unknown := [level for level in self._fail_on if level not in gate.levels()]:
            raise InputError(f"fail_on takes {', '.join(gate.levels())}, not {listing(unknown)}.")
        self._recipe, self._lock = recipe_of({"time": "step"} | options, thresholds)
        reading = self._recipe.reading
        if reading.time != "step" or reading.runs or reading.every:
            raise InputError(
                "A Monitor follows one run by its steps: it takes no time, run or every."
            )
        self._addresses = checked_addresses(
            notify if notify is None or isinstance(notify, str) else " ".join(notify)
        )
        self._begin(Steps(), told=[], paused=False)

    def _begin(self, steps: Steps, told: list[Record], *, paused: bool) -> None:
        """The run is `paused` from an event that pauses until an approval."""
        self._steps, self._told, self._paused = steps, told, paused
        self._schedule = Schedule()
        self._watch = TrajectoryWatch("steps", self._logged, self._recipe, self._fail_on)
        self.decision = StepDecision()

    def _logged(self, session: str) -> list[Record]:
        return self._told

    def step(
        self,
        step: Any,
        metrics: Mapping[str, Any] | None = None,
        *,
        counts: object = None,
        **named: Any,
    ) -> StepDecision:
        """Take one step: `step(7, entropy=0.9, score=0.4)`, or `step(7, logs)`.

        metrics, named: recognised by their names, as a log's columns are. Of `metrics`, all that
            is no number is passed over.
        counts: how often each state was seen, as a mapping or a list, in place of an entropy.

        The same step may come again with more, such as an evaluation. An earlier one is a
        roll-back: the run is followed from there.
        """
        metrics = {} if metrics is None else metrics
        if not hasattr(metrics, "items"):
            raise InputError("Name each value: step(7, entropy=0.9), or pass a dict of them.")
        for name, value in named.items():
            if value is not None and _number(value) is None:
                raise InputError(f"{name} must be one number, not {quote(value)}.")
        if self._add(step, {**metrics, **named}, counts):
            return self.judge()
        if self.decision.news:
            self.decision = replace(self.decision, news=())
        return self.decision

    def _add(self, step: Any, metrics: Mapping[str, Any], counts: object = None) -> bool:
        """Whether it is time to judge."""
        at = _number(step)
        if at is None or not math.isfinite(at):
            raise InputError(f"The step must be a number, not {quote(step)}.")
        numbers = {str(name): _number(value) for name, value in metrics.items() if name != "step"}
        values = {name: value for name, value in numbers.items() if value is not None}
        amounts = None if counts is None else _amounts(counts)
        if not values and not amounts:
            return False
        goes_back = len(self._steps) > 0 and at < self._steps.steps[-1]
        self._steps.add(at, values, amounts)
        # TRL logs a NaN as None, so that is unusual too.
        values = dict.fromkeys(numbers, math.nan) | values
        if amounts:
            table = observables.CountTable.from_dense(list(amounts.values()))
            values["entropy"] = float(observables.entropy(table)[0])
        return self._schedule.is_due(len(self._steps), values) or goes_back

    def judge(self) -> StepDecision:
        """Judge every step so far, at once. In a long run, `step` does so every few steps."""
        entries = self._judge()
        for entry in entries:
            send_in_background(entry | {"session_id": self._name}, self._addresses)
        self.decision = replace(self.decision, news=tuple(entry["evidence"] for entry in entries))
        return self.decision

    @naming_arguments()
    def _judge(self) -> list[Record]:
        """Bring the decision up to date. Returns what a watcher would add to its log."""
        self.decision = StepDecision()
        if len(self._steps) < 2:
            return []
        try:
            dataset = self._steps.dataset(self._recipe.reading)
            events = self._watch.update(dataset)
        except InputError as error:
            if isinstance(error, NotYet) or len(self._steps) < MIN_STEPS_TO_REFUSE:
                return []
            raise
        columns = dataset.guesses[0].columns
        names = [name for role in ("entropy", SCORE, HELD_OUT) for name in columns.get(role, ())]
        self._schedule.watch({"entropy", *names})

        entries = []
        for event in events:
            status = "should stop" if event.pauses else "logged"
            entries.append(event.entry() | {"id": event.id, "recovery_status": status})
            self._paused |= event.pauses
        self._told += entries
        assert self._watch.judged is not None
        self.decision = self._decide(self._watch.judged)
        return entries

    def _decide(self, judged: JudgedRuns) -> StepDecision:
        [run] = judged.results
        outcome, levels = outcome_of(run), alerts.pause_levels(run, self._fail_on)
        return StepDecision(
            verdict=outcome.verdict,
            course=outcome.course,
            action=outcome.action,
            best_step=cast("float | None", outcome.best_step),
            broke_at=cast("float | None", outcome.broke_at),
            go_back_to=cast("float | None", run.label(step_to_go_back_to(run))),
            headline=outcome.headline,
            should_stop=self._paused and gate.trips(run, judged, levels),
            judged_at=self._steps.steps[-1],
        )

    def approve(self) -> None:
        """Overrule the stop that stands. `should_stop` turns true again for a new reason."""
        self._paused = False
        self.decision = replace(self.decision, should_stop=False)

    def replay(
        self, history: Iterable[tuple[Any, Mapping[str, Any]]], *, approved: float | None = None
    ) -> StepDecision:
        """Begin afresh from a resumed run's steps and their metrics, and tell nobody of them.

        approved: a step at which the run was stopped, and that a person has let it go on from.
        """
        self._begin(Steps(), told=[], paused=False)
        rows = list(history)
        up_to_approval = [at + 1 for at, (step, _) in enumerate(rows) if step == approved]
        if up_to_approval:
            self._catch_up(rows[: up_to_approval[-1]])
            self.approve()
            del rows[: up_to_approval[-1]]
        self._catch_up(rows)
        return self.decision

    def _catch_up(self, rows: Iterable[tuple[Any, Mapping[str, Any]]]) -> None:
        for step, metrics in rows:
            self._add(step, metrics)
        with suppress(InputError):
            self._judge()

    @naming_arguments()
    def audit(self) -> AuditResult:
        """The audit of the steps so far, with its chart, report and bundle."""
        if not len(self._steps):
            raise InputError("There are no steps yet. Call step() first.")
        digest = hashlib.sha256(json.dumps(self._steps.state()).encode()).hexdigest()
        table = self._steps.dataset(self._recipe.reading)
        inputs = pipeline.Inputs((Source("steps", digest=digest),), table=table)
        document = Document(inputs, self._recipe, metadata_of(None), self._lock)
        return AuditResult(document)

    def state_dict(self) -> dict[str, Any]:
        """The steps, what has been told of them and any approval, fit for JSON. No options."""
        told = list(self._told)
        return {"format": FORMAT, **self._steps.state(), "told": told, "paused": self._paused}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from there, without telling anything twice."""
        try:
            check_format(state["format"], FORMAT, "This state")
            self._begin(Steps.restored(state), list(state["told"]), paused=bool(state["paused"]))
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError("This is not a state that a Monitor saved.") from None
        self.judge()

    def save(self, path: PathLike) -> None:
        """Write `state_dict` to a file, such as one beside the model's checkpoint."""
        files.write(path_of(path, "The path"), json.dumps(self.state_dict()).encode())

    def load(self, path: PathLike) -> None:
        """Go on from what `save` wrote."""
        state = load(path_of(path, "The path"))
        if state is None:
            raise InputError(f"{quote(path, 200)} is missing, or no file that a Monitor saved.")
        self.load_state_dict(state)


def _number(value: Any) -> float | None:
    """None for all but one number, which may be NumPy's or a tensor's."""
    if type(value) in (int, float):
        return cast(float, value)
    if isinstance(value, str | bytes | bool) or math.prod(getattr(value, "shape", ())) != 1:
        return None
    try:
        value = value.item() if hasattr(value, "item") else value
        return value if type(value) is int else float(value)
    except (TypeError, ValueError):
        return None


def _amounts(counts: Any) -> dict[str, float]:
    """The states that were seen, from a mapping or a list."""
    refusal = InputError(
        'counts must say how often each state was seen, as {"a": 12, "b": 3} or [12, 3]. '
        "For a list of outputs, pass collections.Counter(outputs)."
    )
    try:
        pairs = list(counts.items() if hasattr(counts, "items") else enumerate(counts))
    except TypeError:
        raise refusal from None
    amounts: dict[str, float] = {}
    for state, count in pairs:
        amount = _number(count)
        if amount is None or not 0 <= amount < math.inf:
            raise refusal
        if amount:
            amounts[str(state)] = amounts.get(str(state), 0) + amount
    if not amounts:
        raise refusal
    return amounts
