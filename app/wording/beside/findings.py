"""What the data shows beside the verdict, in one order for every front end."""

from collapsescope.app.judged import JudgedRun, JudgedRuns

from ..recovery import fixes
from . import shifts, since
from .events import event_findings
from .finding import Finding, Weight
from .forecast import forecast_findings
from .segments import segment_findings

MOST_AT_FIRST = 3


def findings(audit: JudgedRuns, result: JudgedRun, *, quoting: bool = True) -> list[Finding]:
    """The weightiest first. Users' outputs are quoted only if `quoting`."""
    found = [
        *since.findings(audit, result),
        *fixes.findings(result),
        *segment_findings(audit, result),
        *event_findings(result),
        *shifts.findings(result),
        *forecast_findings(result),
    ]
    return sorted(found, key=lambda each: -each.weight)


def foremost(found: list[Finding]) -> list[Finding]:
    """Those for the first screen, or a report's first page."""
    return [each for each in found if each.weight > Weight.DETAIL][:MOST_AT_FIRST]
