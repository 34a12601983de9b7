"""A run's form at each step, and what changed: all that needs its texts once states are made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from collapsescope.app.read.counting.outputs import Outputs
from collapsescope.core.collapse import Trajectory
from collapsescope.core.collapse.observables import CountTable
from collapsescope.core.collapse.states import Vectors
from collapsescope.core.series import Ints
from collapsescope.core.studies.differences import Difference

from .changes import Changes, Moved, Sample, changes_between
from .form import QUOTING, Aspect, Form, Spread, spreads

# In a larger sample, losing the rarest openings would pass for a loss of range.
MOST_A_STEP = 1_000
_MOST_DRAWN = 100_000


@dataclass(frozen=True)
class RunForm:
    """`steps` is empty at a gap. `changes` are from the first step of the baseline to the last."""

    steps: list[dict[Aspect, Spread]]
    changes: Changes

    @classmethod
    def of(
        cls, outputs: Outputs, table: CountTable, state: Ints, first: int, vectors: Vectors | None
    ) -> "RunForm":
        """`state` has that of each cell of the table."""
        content = outputs.content[table.state]
        prompt = np.zeros_like(content) if outputs.prompt is None else outputs.prompt[table.state]

        @lru_cache(maxsize=4 * MOST_A_STEP)
        def form_of(text: int) -> Form:
            return Form(outputs.texts[text])

        def sample(step: int) -> Sample:
            cells = _drawn(table, step)
            return Sample(step, content[cells], prompt[cells], state[cells])

        steps = []
        for step in range(table.n_steps):
            texts = sample(step).content[:MOST_A_STEP].tolist()
            steps.append(spreads(list(map(form_of, texts))) if texts else {})
        last = int(table.step[-1])
        return cls(steps, changes_between(sample(first), sample(last), form_of, vectors))

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "RunForm":
        """By hand, since importing pydantic would add a third to an audit from the cache."""
        steps = [
            {aspect: Spread(**spread) for aspect, spread in step.items()}
            for step in record["steps"]
        ]
        kinds = {"differences": Difference, "phrases": Moved, "subjects": Moved}
        changes = record["changes"]
        lists = {name: [kind(**item) for item in changes[name]] for name, kind in kinds.items()}
        return cls(steps, Changes(**changes | lists))

    def trajectories(self) -> dict[str, Trajectory]:
        return {aspect: self._trajectory(aspect) for aspect in self.steps[self.changes.steps[0]]}

    def _trajectory(self, aspect: Aspect) -> Trajectory:
        rows = [step[aspect].counts if step else [] for step in self.steps]
        counts = np.zeros((len(rows), max(map(len, rows))))
        for step, row in enumerate(rows):
            counts[step, : len(row)] = row
        return Trajectory.from_counts(counts)

    def unquoted(self) -> "RunForm":
        """With none of the texts' words."""
        steps = [
            {
                aspect: replace(spread, commonest="") if aspect in QUOTING else spread
                for aspect, spread in step.items()
            }
            for step in self.steps
        ]
        return RunForm(steps, replace(self.changes, phrases=[], most_changed=[]))


def _drawn(table: CountTable, step: int) -> Ints:
    """A step's cells in a random order, each as often as it was counted."""
    start, end = np.searchsorted(table.step, [step, step + 1])
    ends = np.cumsum(np.ceil(table.weight[start:end]))
    total = int(ends.max(initial=0))
    answers = np.random.default_rng(0).choice(total, min(total, _MOST_DRAWN), replace=False)
    return np.asarray(start + np.searchsorted(ends, answers, "right"))
