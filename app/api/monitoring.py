"""`collapsescope.Monitor`."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from collapsescope.app import files, pipeline
from collapsescope.app.document import Document
from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.watch.folder import load
from collapsescope.app.watch.news import VERDICTS
from collapsescope.app.watch.notify import checked_addresses, send_in_background
from collapsescope.app.watch.orders import Orders
from collapsescope.app.watch.step_log import number
from collapsescope.app.watch.steps import StepWatch
from collapsescope.app.watch.trajectory_events import go_back_to
from collapsescope.app.wording.verdict import headline

from .arguments import PathLike, naming_arguments, particulars, path_of, recipe_of
from .results import AuditResult

FAIL_LEVELS = (*VERDICTS, "spent", "broken")
FORMAT = 1


@dataclass(frozen=True)
class StepDecision:
    """Where a run stands, on its steps up to `judged_at`.

    verdict, course, action, best_step, broke_at, headline: as in `RunResult`. The verdict is None
        while the run is too short to have one.
    go_back_to: the best step or, without a score, the last that was safe.
    should_stop: whether `watch` would have paused the run, for a reason that still stands.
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
    fail_on: the verdicts or courses that set `should_stop`, in place of `watch`'s defaults.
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
        levels = tuple([fail_on] if isinstance(fail_on, str) else fail_on or ())
        if unknown := [each for each in levels if each not in FAIL_LEVELS]:
            raise InputError(f"fail_on takes {listing(FAIL_LEVELS)}, not {listing(unknown)}.")
        recipe, self._lock = recipe_of({"time": "step"} | options, thresholds)
        if recipe.reading.time != "step" or recipe.reading.runs or recipe.reading.every:
            raise InputError(
                "A Monitor follows one run by its steps: it takes no time, run or every."
            )
        self._orders, self._name = Orders(recipe=recipe, fail_on=levels), name
        self._addresses = checked_addresses(
            notify if notify is None or isinstance(notify, str) else " ".join(notify)
        )
        self._watch = StepWatch(name, self._orders)
        self.decision = StepDecision()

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
        at = number(step)
        if at is None or not math.isfinite(at):
            raise InputError(f"The step must be a number, not {quote(step)}.")
        if not hasattr(metrics := {} if metrics is None else metrics, "items"):
            raise InputError("Name each value: step(7, entropy=0.9), or pass a dict of them.")
        for key, value in named.items():
            if value is not None and number(value) is None:
                raise InputError(f"{key} must be one number, not {quote(value)}.")
        values = {
            str(key): found
            for key, value in {**metrics, **named}.items()
            if key != "step" and (found := number(value)) is not None
        }
        if self._watch.add(at, values, counts):
            return self._look(asked=False)
        if self.decision.news:
            self.decision = replace(self.decision, news=())
        return self.decision

    def judge(self) -> StepDecision:
        """Judge every step so far, at once. `step` does so only as often as is cheap."""
        return self._look(asked=True)

    @naming_arguments()
    def audit(self) -> AuditResult:
        """The audit of the steps so far, with its chart, report and bundle."""
        if not self._watch.log.rows:
            raise InputError("There are no steps yet. Call step() first.")
        inputs, embedder = pipeline.Inputs((self._watch.log.source,)), Embedder()
        found = pipeline.audit(inputs, self._watch.recipe, embedder)
        case = Document(inputs, found.recipe, particulars(None), self._lock)
        return AuditResult(case, embedder, confidential=False)

    def state_dict(self) -> dict[str, Any]:
        """The steps and what has been told of them, fit for JSON. It holds no options."""
        return {"format": FORMAT, **self._watch.state()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from there, without telling anything twice."""
        try:
            if state["format"] > FORMAT:
                raise InputError("This state is a newer collapsescope's. Upgrade to read it.")
            self._watch = StepWatch.restored(self._name, self._orders, state)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError("This is not a state that a Monitor saved.") from None
        self.judge()

    def save(self, path: PathLike) -> None:
        """Write `state_dict` to a file, such as one beside the model's checkpoint."""
        with files.whole(path_of(path, "The path")) as file:
            file.write(json.dumps(self.state_dict()).encode())

    def load(self, path: PathLike) -> None:
        """Go on from what `save` wrote."""
        if (state := load(path_of(path, "The path"))) is None:
            raise InputError(f"{quote(path, 200)} is missing, or no file that a Monitor saved.")
        self.load_state_dict(state)

    @naming_arguments()
    def _look(self, *, asked: bool) -> StepDecision:
        entries = self._watch.look(asked=asked)
        for entry in entries:
            send_in_background(entry, self._addresses)
        self.decision = self._decide([each["evidence"] for each in entries])
        return self.decision

    def _decide(self, news: list[str]) -> StepDecision:
        if (run := self._watch.result) is None:
            return StepDecision()
        judgement = run.judgement

        def label(step: int | None) -> float | None:
            return cast("float | None", run.label(step))

        return StepDecision(
            verdict=str(judgement.verdict),
            course=judgement.course,
            action=judgement.action,
            best_step=label(judgement.best_step),
            broke_at=label(judgement.broke_at),
            go_back_to=label(go_back_to(run)),
            headline=headline(run),
            should_stop=self._watch.paused,
            news=tuple(news),
            judged_at=label(-1),
        )
