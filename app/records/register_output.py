"""The register for other programs, and for a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from collapsescope.app.errors import printable
from collapsescope.app.portfolio import SavedAudit, System
from collapsescope.app.wording import portfolio as wording

FORMAT = 1


def _to_json(systems: Sequence[System], refused: Mapping[str, str], today: str) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "systems": [
            {
                "name": system.name,
                "owner": system.owner,
                "needs": system.needs(today),
                "trend": system.trend,
                "review_by": system.due,
                "audits": list(map(_audit_record, system.audits)),
                "agent_audits": list(map(_audit_record, system.agent_audits)),
            }
            for system in systems
        ],
        "refused": [{"file": path, "reason": why} for path, why in refused.items()],
    }


def _audit_record(audit: SavedAudit) -> dict[str, Any]:
    found: dict[str, Any] = {"triggered": audit.standing == "triggered"}
    if audit.kind == "trajectory":
        names = "verdict", "action", "firm", "run", "level", "unit"
        found = {name: getattr(audit, name) for name in names}
    decisions = [asdict(decision) for decision in audit.decisions]
    return {
        "date": audit.date,
        "digest": audit.digest,
        **found,
        "headline": audit.headline,
        "synthetic": audit.synthetic,
        "bundle": audit.file,
        "outside_key": audit.outside_key,
        "decision": decisions[-1] if decisions else None,
        "decisions": decisions,
    }


def _to_text(systems: Sequence[System], today: str) -> str:
    columns = wording.system_columns(systems, today)
    lines = [wording.headline(systems, today), wording.tally(systems), "", *_aligned(columns)]
    return "\n".join(map(printable, lines))


def _history_text(system: System, today: str) -> str:
    about = [
        wording.name(system),
        system.owner and f"owner: {system.owner}",
        system.due and f"review due {system.due}",
        wording.attention(system, today),
    ]
    lines = [" · ".join(filter(None, about))]
    for title, columns in (
        ("Audits", wording.audit_columns(system.audits[::-1])),
        ("Agent audits", wording.audit_columns(system.agent_audits[::-1])),
        ("Decisions", wording.decision_columns(system.saved)),
    ):
        if columns.get("Date"):
            lines += ["", title, *_aligned(columns)]
    return "\n".join(map(printable, lines))


def _aligned(columns: Mapping[str, Sequence[str | None]]) -> list[str]:
    """One long cell pushes its own row aside, and no other."""
    cells = [
        [title, *(cell or "-" for cell in held)] for title, held in columns.items() if any(held)
    ]
    widths = [min(max(map(len, column)), 60) for column in cells]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*cells, strict=True)]
