"""Agent runs as a terminal's text, a table, and the lines of `.collapse.log`."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from collapsescope.app.errors import counted, printable
from collapsescope.core.agent.policy import CHECKS
from collapsescope.core.agent.triggers import CheckResult

from . import wording
from .pipeline import AgentResult

LOG_FORMAT = 1
LOGGED_CHARACTERS = 300  # of each turn that a line quotes


def log_entry(result: AgentResult, turn: int, finding: CheckResult, status: str) -> dict[str, Any]:
    """One line of `.collapse.log`: the template's fields, then the turn and the evidence."""
    used = result.findings["context"].values[turn]
    sentence, exhibits = wording.evidence(result, turn, finding, LOGGED_CHARACTERS)
    quoted = [f"[{exhibit.title}] {' '.join(exhibit.text.split())}" for exhibit in exhibits]
    entry = {
        "format": LOG_FORMAT,
        "timestamp": result.run.readings.transcript.turns[turn].timestamp,
        "collapse_type": finding.check,
        "context_utilisation_pct": None if np.isnan(used) else round(float(used), 4),
        "action_taken": "advisory" if finding.advisory else result.policy.action(finding.check),
        "session_id": result.run.title,
        "recovery_status": status,
        "turn": turn + 1,
        "evidence": "\n".join([sentence, *quoted]),
    }
    if result.run.readings.transcript.synthetic:
        entry["provenance"] = "synthetic"
    return entry


def to_log(result: AgentResult) -> bytes:
    return "".join(
        json.dumps(log_entry(result, *event, "replayed")) + "\n" for event in result.events
    ).encode()


def ranked(results: Sequence[AgentResult]) -> list[AgentResult]:
    """Most turns stuck first, then most tokens stuck, triggers and events."""
    return sorted(
        results,
        key=lambda result: (
            len(result.stuck.turns),
            result.stuck.tokens,
            len(result.triggered),
            len(result.events),
        ),
        reverse=True,
    )


def columns(results: Sequence[AgentResult]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = {
        "Run": [result.run.title for result in results],
        "Turns": [len(result.run.readings.transcript.turns) for result in results],
        "Turns stuck": [len(result.stuck.turns) for result in results],
        "Tokens stuck": [result.stuck.tokens for result in results],
        "Triggers": [len(result.triggered) for result in results],
    }
    return table | {
        wording.NAMES[check]: [wording.status(result.findings[check]) for result in results]
        for check in CHECKS
    }


def to_text(results: Sequence[AgentResult]) -> str:
    lines = []
    for result in ranked(results):
        transcript = result.run.readings.transcript
        about = f"{transcript.source_format}, {counted(len(transcript.turns), 'turn')}"
        if transcript.synthetic:
            about += ", SYNTHETIC"
        lines.append(f"{result.run.title} ({about}): {wording.headline(result)}")
        if result.events or len(results) == 1:
            lines += [
                f"  {wording.NAMES[check]:<13}{wording.status(finding):<24}"
                f"{wording.comparison(finding)}"
                for check, finding in result.findings.items()
            ]
            if result.stuck.turns:
                lines.append(f"  {wording.time_stuck(result)}")
            lines += [
                f"  Turn {turn + 1}: {wording.evidence(result, turn, finding)[0]}"
                for turn, finding in result.events[:5]
            ]
    return "\n".join(map(printable, lines))
