"""A run's forecast, for Python."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from collapsescope.app.read.cells.timeline import Label

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Forecast:
    """Where entropy is heading. Steps are in the run's own labels.

    trend: "falling", "rising" or "none".
    contracts_at: the step at which the forecast reaches the limit on entropy. None where it does
        not, or the run is already there.
    earliest, latest: the same for the two edges of the 80% band.
    score_ceiling: the score with all entropy spent; None unless the run's own past supports it.
    steps: `step`, `entropy`, `low` and `high`, as far again as the run has come.
    """

    trend: str
    contracts_at: Label | None
    earliest: Label | None
    latest: Label | None
    score_ceiling: float | None
    steps: list[dict[str, Any]] = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of `steps`."""
        import pandas as pd

        return pd.DataFrame(self.steps)
