"""An example register, of the synthetic demos. It lives in memory, apart from the user's."""

from dataclasses import replace
from functools import cache

from collapsescope.app.demos import DEMOS
from collapsescope.app.document import Document, ReportMetadata
from collapsescope.app.period import data_key, parse_period
from collapsescope.app.pipeline import Inputs
from collapsescope.app.portfolio import ApprovalCondition, Decision, SavedAudit, System

from .saving import row_of


@cache
def example_systems() -> list[System]:
    first = _audit("healthy", "Example router", "2026-Q1")
    condition = ApprovalCondition(text="Retrain on fresh tickets", owner="Platform team", number=1)
    decision = Decision(
        digest=first.digest,
        decision="conditions",
        by="Example board",
        reason="It learns from its own answers.",
        date=first.date,
        conditions=(condition,),
    )
    second = replace(_audit("untested", "Example router", "2026-Q2"), number=1)
    return [
        System((replace(first, decisions=(decision,)), second)),
        System((_audit("recoverable", "Example ranker", "2026-Q2"),)),
        System((_audit("healthy", "Example search", "2026-Q2"),)),
    ]


def _audit(demo: str, system: str, quarter: str) -> SavedAudit:
    period = parse_period(quarter)
    assert period is not None
    about = ReportMetadata(date=period.end, system=system, owner="Platform team", period=period)
    document = Document(Inputs((DEMOS[demo].source,)), DEMOS[demo].recipe, about)
    row = row_of(document, document.audit, data_key([system, quarter]))
    return replace(row, file="example")
