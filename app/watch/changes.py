"""Which changes of verdict are worth telling, so that a run that hovers floods nobody."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from collapsescope.core.collapse import Verdict

CALM_STEPS, MOST_CALM_STEPS = 5, 20


@dataclass
class Changes:
    """A worse verdict is told at once, and a better one when it has lasted `calm` steps.

    Each relapse doubles that wait. Trials that succeed are no chance result, and need none.
    """

    told: Verdict = Verdict.HEALTHY
    calm: int = CALM_STEPS
    _improved: bool = False
    _better: list[tuple[int, int]] = field(default_factory=list)

    def follow(self, steps: Iterable[int], codes: Iterable[int]) -> list[tuple[int, Verdict]]:
        """Take in more steps with their verdicts. Returns the changes, each with its step."""
        found = []
        for step, code in zip(steps, codes, strict=True):
            if code == self.told:
                self._better = []
                continue
            if code < self.told and code != Verdict.RECOVERABLE:
                self._better.append((step, code))
                if len(self._better) < self.calm:
                    continue
                step, code = max(self._better, key=lambda each: each[1])
            elif code > self.told and self._improved:
                self.calm = min(2 * self.calm, MOST_CALM_STEPS)
            self._improved, self._better = code < self.told, []
            self.told = Verdict(code)
            found.append((step, self.told))
        return found
