"""When to look at a run that is given step by step: seldom while it is calm, at once if not.

A look takes several milliseconds, so each step earns a part of one. Steps are counted, not
seconds, so that the same steps always give the same decisions.
"""

import math
from collections import defaultdict, deque
from collections.abc import Mapping

from collapsescope.app.judged import JudgedRuns
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import reaches
from collapsescope.core.collapse.score import LEAST_STEPS, RULE

# These are our choices, held to 2 ms a step by benchmarks/monitoring.py.
STEPS_FOR_A_LOOK, MOST_SAVED = 5, 30
# A calm run is looked at when it has grown by this share, and after so many steps at the latest.
GROWTH, LONGEST_WAIT = 1 / 8, 10
# Judging so many steps whole, or so many counts, costs one look more.
STEPS_IN_A_LOOK, COUNTS_IN_A_LOOK = 500, 10_000
# Entropy has moved when it differs by this share from what the last look saw.
MOVED = 0.1


class Pace:
    def __init__(self) -> None:
        self._saved, self._waited = float(MOST_SAVED), 0
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=LEAST_STEPS))
        self._entropy: tuple[str, float] | None = None
        self._floors: dict[str, tuple[int, float]] = {}
        self._watched: list[str] = []
        self._near_limit = False

    def is_due(self, steps: int, values: Mapping[str, float]) -> bool:
        self._saved = min(self._saved + 1 / STEPS_FOR_A_LOOK, MOST_SAVED)
        self._waited += 1
        for name, value in values.items():
            self._recent[name].append(value)
        calm = min(int(GROWTH * steps), LONGEST_WAIT)
        return self._saved >= 1 and (self._waited >= calm or self._is_restless(values))

    def pay(self, steps: int = 0, counts: int = 0) -> None:
        """For a look that judged so much whole."""
        self._saved -= 1 + steps / STEPS_IN_A_LOOK + counts / COUNTS_IN_A_LOOK
        self._waited = 0

    def learn(self, audit: JudgedRuns, levels: tuple[str, ...]) -> None:
        """What to look out for from here on. `levels` pause the run."""
        self._floors, self._watched, self._entropy, self._near_limit = {}, [], None, False
        run = audit.worst
        if reaches(run.judgement.verdict, run.judgement.course, levels):
            return
        [entropy] = audit.dataset.guesses[0].columns.get("entropy", ["entropy"])
        trend = run.measurement.trend
        for each in filter(None, (trend, trend and trend.other)):
            sign = -1 if each.score.lower_is_better else 1
            size = max(abs(each.best), sign * (each.best - each.first))
            self._floors[each.score.name] = sign, sign * each.best - RULE.exploding_loss * size
        self._watched = [entropy, *self._floors]
        if reaches(Verdict.UNTESTED, None, levels) and self._recent[entropy]:
            self._entropy = entropy, self._recent[entropy][-1]
            self._near_limit = run.judgement.verdict is Verdict.WARNING

    def _is_restless(self, values: Mapping[str, float]) -> bool:
        if self._near_limit or not all(math.isfinite(values.get(e, 0)) for e in self._watched):
            return True
        if self._entropy:
            name, was = self._entropy
            if abs(_mean(self._recent[name]) - was) > MOVED * abs(was):
                return True
        return any(
            name in values and sign * _mean(self._recent[name]) < floor
            for name, (sign, floor) in self._floors.items()
        )


def _mean(values: deque[float]) -> float:
    return sum(values) / len(values)
