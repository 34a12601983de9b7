"""Is it getting worse? Later sets of runs, each against the first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from collapsescope.app.errors import printable
from collapsescope.app.wording.terms import fine_percent
from collapsescope.core.collapse import Verdict

from . import fleet_wording
from .fleet import Fleet, Rate
from .fleet_wording import Table

Sets = Mapping[str, Fleet]

METHOD = (
    "A change has a 95% interval, by Newcombe's method from the two rates' exact intervals. It "
    "takes runs as independent, and says nothing of why they differ: the tasks may have changed."
)
_MEASURES = {
    "failed": "Runs that failed",
    "looped": "Runs that looped",
    "triggered": "Runs with any trigger",
    "tool_errors": "Runs with a tool error",
}


@dataclass(frozen=True)
class FleetDifference:
    """Two shares of runs, of the first set and of the set `name`, and the change's interval."""

    name: str
    measure: str
    before: float
    after: float
    low: float
    high: float

    @property
    def is_worse(self) -> bool:
        return self.low > 0

    @property
    def text(self) -> str:
        return (
            f"{_MEASURES[self.measure].lower()} went from {fine_percent(self.before)} to "
            f"{fine_percent(self.after)} ({self.points})"
        )

    @property
    def points(self) -> str:
        return f"{100 * self.low:+.1f} to {100 * self.high:+.1f} points"


def _rates(fleet: Fleet) -> dict[str, Rate]:
    rates = fleet.failed, fleet.looped, fleet.triggered, fleet.erred
    return dict(zip(_MEASURES, rates, strict=True))


def _change(before: Rate, after: Rate) -> tuple[float, float]:
    """Each side's distance to its own bound, added in quadrature."""
    (old_low, old_high), (new_low, new_high) = before.interval, after.interval
    change = after.share - before.share
    return (
        change - math.hypot(after.share - new_low, old_high - before.share),
        change + math.hypot(new_high - after.share, before.share - old_low),
    )


def differences(sets: Sets) -> list[FleetDifference]:
    """Of the measures that both sets have."""
    first, *later = sets
    old = _rates(sets[first])
    return [
        FleetDifference(name, measure, old[measure].share, new.share, *_change(old[measure], new))
        for name in later
        for measure, new in _rates(sets[name]).items()
        if new.among and old[measure].among
    ]


def answer(found: Sequence[FleetDifference], first: str) -> tuple[Verdict, str]:
    """A tone and a headline. What got worse is told before what got better."""
    if worse := [difference for difference in found if difference.is_worse]:
        return Verdict.COLLAPSED, f"{worse[0].name} is worse than {first}: {worse[0].text}"
    if better := [difference for difference in found if difference.high < 0]:
        return Verdict.HEALTHY, f"{better[0].name} is better than {first}: {better[0].text}"
    if not found:
        return Verdict.WARNING, "These sets of runs have no measure in common"
    widest = max(found, key=lambda difference: difference.high)
    return Verdict.UNTESTED, f"No change that chance could not explain; {widest.text}"


def table(sets: Sets, found: Sequence[FleetDifference]) -> Table:
    """A column a set, and after each later one its change."""
    columns = {"": [*_MEASURES.values(), "Tokens stuck a run", "Cost a run"]}
    for name, whole in sets.items():
        columns[printable(name)] = [
            *map(fleet_wording.rate, _rates(whole).values()),
            f"{whole.stuck_tokens / len(whole.runs):,.0f}",
            f"${whole.cost / whole.priced:,.3f}" if whole.cost else "not known",
        ]
        changes = {change.measure: change.points for change in found if change.name == name}
        if changes:
            heading = "Change" if len(sets) == 2 else f"Change in {printable(name)}"
            columns[heading] = [*(changes.get(measure, "") for measure in _MEASURES), "", ""]
    return columns
