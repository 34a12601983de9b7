"""Agents' findings for other programs, for a terminal, and as a table."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from collapsescope.app.analysis.agents.pipeline import AgentResult
from collapsescope.app.errors import counted, printable
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.wording.agent import agents as wording
from collapsescope.core.agent.policy import CHECKS
from collapsescope.core.agent.triggers import Finding

FORMAT = 1
LOGGED = 300  # characters of a turn


def to_json(results: Sequence[AgentResult], policy: NamedPolicy) -> dict[str, Any]:
    entries = [_transcript(each, policy) for each in results]
    return {"format": FORMAT, "policy": policy.name, "transcripts": entries}


def _transcript(result: AgentResult, policy: NamedPolicy) -> dict[str, Any]:
    transcript, use = result.run.readings.transcript, result.run.readings.context
    return {
        "file": result.run.file,
        "name": transcript.name,
        "source_format": transcript.source_format,
        "synthetic": transcript.synthetic,
        "turns": len(transcript.turns),
        "peak_context_tokens": int(np.nanmax(use.tokens)),
        "context_estimated": use.estimated,
        "context_window": result.window,
        "compactions": [turn + 1 for turn in use.compactions],
        "stuck_turns": len(result.stuck.turns),
        "stuck_tokens": result.stuck.tokens,
        "checks": {
            check: {
                "status": each.status,
                "peak": each.peak,
                "threshold": each.threshold,
                "first_turn": each.events[0] + 1 if each.status == "triggered" else None,
                "event_turns": [turn + 1 for turn in each.events],
                "advisory": each.advisory,
            }
            for check, each in result.findings.items()
        },
        "events": [_event(result, *event) for event in result.events],
        "notes": [*policy.notes, *wording.notes(result)],
    }


def _event(result: AgentResult, turn: int, finding: Finding) -> dict[str, Any]:
    grounds = result.grounds(turn, finding)
    return {
        "check": finding.check,
        "turn": turn + 1,
        "evidence": wording.evidence(result, turn, finding)[0],
        "evidence_turns": [each + 1 for each in grounds.turns],
        "identical": grounds.identical if grounds.repeats else None,
    }


def log_entry(result: AgentResult, turn: int, finding: Finding, status: str) -> dict[str, Any]:
    """One line of `.collapse.log`: the template's fields, then the turn and the evidence."""
    used = result.findings["context"].values[turn]
    told, exhibits = wording.evidence(result, turn, finding, LOGGED)
    return {
        "format": FORMAT,
        "timestamp": result.run.readings.transcript.turns[turn].timestamp,
        "collapse_type": finding.check,
        "context_utilisation_pct": None if np.isnan(used) else round(float(used), 4),
        "action_taken": "advisory" if finding.advisory else result.policy.action(finding.check),
        "session_id": result.run.title,
        "recovery_status": status,
        "turn": turn + 1,
        "evidence": " ".join([told, *(f"[{each.title}] {each.text}" for each in exhibits)]),
    } | ({"provenance": "synthetic"} if result.run.readings.transcript.synthetic else {})


def to_log(result: AgentResult) -> bytes:
    return "".join(
        json.dumps(log_entry(result, *event, "replayed")) + "\n" for event in result.events
    ).encode()


def ranked(results: Sequence[AgentResult]) -> list[AgentResult]:
    """Most turns stuck first, then most tokens stuck, triggers and events."""
    return sorted(
        results,
        key=lambda each: (
            len(each.stuck.turns),
            each.stuck.tokens,
            len(each.triggered),
            len(each.events),
        ),
        reverse=True,
    )


def columns(results: Sequence[AgentResult]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = {
        "Run": [each.run.title for each in results],
        "Turns": [len(each.run.readings.transcript.turns) for each in results],
        "Turns stuck": [len(each.stuck.turns) for each in results],
        "Tokens stuck": [each.stuck.tokens for each in results],
        "Triggers": [len(each.triggered) for each in results],
    }
    return table | {
        wording.NAMES[check]: [wording.status(each.findings[check]) for each in results]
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
                f"  {wording.NAMES[check]:<13}{wording.status(each):<24}{wording.comparison(each)}"
                for check, each in result.findings.items()
            ]
            lines += [f"  {wording.time_stuck(result)}"] * bool(result.stuck.turns)
            lines += [
                f"  Turn {turn + 1}: {wording.evidence(result, turn, each)[0]}"
                for turn, each in result.events[:5]
            ]
    return "\n".join(map(printable, lines))
