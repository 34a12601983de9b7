"""From raw outputs to states: the baselines' states, held fixed, and those founded later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from heapq import nlargest
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from collapsescope.app.earlier import EarlierRun
from collapsescope.app.errors import InputError
from collapsescope.app.read.counting.outputs import Outputs
from collapsescope.app.read.dataset import LabelledRun
from collapsescope.app.recipe import Recipe
from collapsescope.core.collapse import Trajectory
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.outputs import OutputSteps, duplicate_share, within_prompt_entropy
from collapsescope.core.collapse.states import DEFAULT_STATES, repeating
from collapsescope.core.series import Floats, Ints

if TYPE_CHECKING:
    from .embedder import Embedder
    from .run_form import RunForm
    from .sorting import Sorting
    from .state_rule import StateRule

MAX_STATES = 1_000


@dataclass(frozen=True, eq=False)
class TextStates:
    """`raw` has each run's counts of distinct outputs, and the steps that were fitted."""

    sorting: Sorting
    rule: StateRule
    raw: dict[str, tuple[CountTable, Ints]]
    notes: list[str]
    _steps: dict[str, OutputSteps] = field(default_factory=dict)

    @property
    def outputs(self) -> Outputs:
        return self.sorting.outputs

    @property
    def labels(self) -> list[str]:
        return self.rule.labels

    def record(self) -> dict[str, Any]:
        return self.rule.origin | {"states": len(self.labels), "labels": self.labels}

    def states_in(self, table: CountTable) -> Ints:
        """The state of each cell of a run's or a trial's table of outputs."""
        return self.sorting.states_in(table, self.rule)

    def form(self, run: str) -> RunForm | None:
        """None for vectors that came without their texts."""
        return dict(zip(self.raw, self.rule.forms, strict=False)).get(run)

    @cached_property
    def _within_prompt(self) -> dict[str, Floats]:
        ends = np.cumsum([table.n_steps for table, _ in self.raw.values()])
        return dict(zip(self.raw, np.split(self.rule.within_prompt, ends[:-1]), strict=True))

    def clustered(self, source: LabelledRun, earlier: EarlierRun | None = None) -> LabelledRun:
        def convert(trajectory: Trajectory) -> Trajectory:
            state = self.states_in(_counts(trajectory))
            table = _counts(trajectory).regrouped(state, len(self.labels))
            states = Trajectory.from_counts(table, sampled=trajectory.samples is not None)
            return replace(states, score=trajectory.score, not_a_number=trajectory.not_a_number)

        table, fitted = self.raw[source.name]
        run = replace(
            source.run,
            trajectory=convert(source.run.trajectory),
            trials=[
                replace(trial, trajectory=convert(trial.trajectory)) for trial in source.run.trials
            ],
            repeating=repeating(
                self.sorting.by_content(table), fitted, earlier.copies if earlier else None
            ),
        )
        if not np.isnan(self._within_prompt[source.name]).all():
            run = replace(run, within_prompt=self._within_prompt[source.name])
        if form := self.form(source.name):
            run = replace(run, form=form.trajectories())
        if kept := self.rule.equal_score_groups.get(source.name):
            source = replace(source, metrics={"equal_score_groups": np.array(kept)})
        return replace(source, run=run)

    def shares_in_hindsight(self, run: str, steps: Ints) -> Floats:
        """Each state's share of some steps, had the later states been there from the start."""
        table, _ = self.raw[run]
        later = self.rule.forerunners[self.outputs.content[table.state]]
        state = np.where(later < 0, self.states_in(table), later)
        return table.regrouped(state, len(self.labels)).mean_shares(steps)

    def steps(self, run: str) -> OutputSteps:
        if run not in self._steps:
            self._steps[run] = self._output_steps(self.raw[run][0])
        return self._steps[run]

    def _output_steps(self, table: CountTable) -> OutputSteps:
        state = self.states_in(table)
        off_map = self.rule.assignment.off_map[self.outputs.content[table.state]]
        within = np.full(table.n_steps, np.nan)
        if self.outputs.prompt is not None:
            prompt = self.outputs.prompt[table.state]
            within = within_prompt_entropy(table, prompt, state, len(self.labels))
        duplicates = duplicate_share(self.sorting.by_content(table))
        return OutputSteps(duplicates, table.sum_by_step(table.shares * off_map), within)

    def examples(self, run: str, state: int, steps: ArrayLike, limit: int) -> list[str]:
        if not self.outputs.texts:
            return []
        table, _ = self.raw[run]
        chosen = np.flatnonzero(np.isin(table.step, steps) & (self.states_in(table) == state))
        contents = self.outputs.content[table.state[chosen]]
        times = np.bincount(contents, table.weight[chosen])
        commonest = np.argsort(-times, kind="stable")[: min(np.count_nonzero(times), 2_000)]
        words = self.labels[state].partition(": ")[2].split(", ")

        def typical(content: int) -> tuple[float, int]:
            text = self.outputs.texts[content][:200].lower()
            return times[content], sum(word in text for word in words)

        return [self.outputs.texts[at] for at in nlargest(limit, commonest.tolist(), typical)]


def find_states(
    outputs: Outputs,
    runs: Sequence[tuple[LabelledRun, Ints]],
    recipe: Recipe,
    embedder: Embedder,
) -> TextStates:
    """`runs` pairs each run with the steps that the states are fitted on."""
    from .sorting import Sorting  # An audit of counts or entropies does without it.

    options = recipe.clustering
    if not 2 <= (DEFAULT_STATES if options.states is None else options.states) <= MAX_STATES:
        raise InputError(f"--states must be from 2 to {MAX_STATES:,}, not {options.states}.")
    if not 0 <= options.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}, not {options.seed}.")
    raw = {source.name: (_counts(source.run.trajectory), opening) for source, opening in runs}
    trials = [_counts(trial.trajectory) for source, _ in runs for trial in source.run.trials]
    since = recipe.since
    inherited = since.states if since and not since.afresh else ""
    sorting = Sorting(outputs, list(raw.values()), trials, options, inherited)
    rule = embedder.rule(sorting)
    return TextStates(sorting, rule, raw, sorting.notes(rule))


def _counts(trajectory: Trajectory) -> CountTable:
    assert trajectory.counts is not None
    return trajectory.counts
