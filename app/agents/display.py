"""Agent runs as a terminal's text, and as the lines of `.collapse.log`."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from collapsescope.app.errors import counted, printable
from collapsescope.app.wording import terminal
from collapsescope.app.wording.command import agent_command
from collapsescope.core.agent.policy import Check
from collapsescope.core.agent.triggers import CheckResult

from . import fleet_wording, over_time, wording
from .fleet import AgentAudit
from .pipeline import AgentResult
from .result import TranscriptAudit

LOG_FORMAT = 1
MAX_ROWS, MAX_GROUPS = 10, 60
LOGGED_CHARACTERS = 300  # of each turn that a line quotes

_ACTIONS: dict[Check, str] = {
    "context": "Have the agent summarise its context, or start a new one.",
    "drift": "Read that turn, and restate the task if the agent has left it.",
    "repetition": "Read the turns that repeat, and mend what the agent keeps running into.",
    "coherence": "Read that turn, and undo what it did if it broke the rule.",
}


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


def time_stuck(run: TranscriptAudit) -> str:
    about = "about " if run.context_estimated else ""
    return (
        f"Stuck for {run.stuck_turns:,} of {counted(run.turns, 'turn')}, whose prompts came to "
        f"{about}{run.stuck_tokens:,} tokens."
    )


def to_text(audit: AgentAudit) -> str:
    lines = _fleet_lines(audit) if audit.by or audit.is_fleet else _run_lines(audit)
    return "\n".join(map(printable, lines))


def check_rows(run: TranscriptAudit) -> list[list[str]]:
    return [
        [
            wording.NAMES[name],
            wording.status(check),
            wording.comparison(name, check.peak, check.threshold),
        ]
        for name, check in run.checks.items()
    ]


def _run_lines(audit: AgentAudit) -> Iterator[str]:
    ranked = audit.ranked
    for run in ranked:
        about = f"{run.source_format}, {counted(run.turns, 'turn')}"
        if run.failed:
            about += ", failed"
        if run.synthetic:
            about += ", SYNTHETIC"
        yield f"{run.title} ({about}): {run.headline}"
        if run.events or len(ranked) == 1:
            yield from ("  {:<13}{:<24}{}".format(*row).rstrip() for row in check_rows(run))
        if run.stuck_turns:
            yield f"  {time_stuck(run)}"
        yield from (f"  Turn {event.turn}: {event.evidence}" for event in run.events[:5])
    yield f"Next: {next_step(ranked[0])}"


def next_step(run: TranscriptAudit) -> str:
    if run.events:
        return _ACTIONS["repetition" if run.looped else run.events[0].check]
    if run.failed:
        return "Read the run: no check explains its failure."
    return (
        "Read the notes on what could not be checked." if run.unchecked else "Nothing needs doing."
    )


def _fleet_lines(audit: AgentAudit) -> Iterator[str]:
    fleet, listed = audit.fleet, audit.listed[:MAX_ROWS]
    yield fleet_wording.headline(fleet) + (" (SYNTHETIC)" if fleet.synthetic else "")
    yield from (f"  {name:<14}{text}" for name, text in fleet_wording.figures(fleet).items())
    if fleet.variety:
        yield over_time.told(fleet.variety)
    yield fleet_wording.caveats(fleet)
    yield f"Next: {fleet_wording.advice(fleet)}"
    yield from aligned(fleet_wording.tools_table(fleet))
    if audit.by:
        yield from aligned(fleet_wording.groups_table(audit.by, fleet.groups(audit.by)), MAX_GROUPS)
    yield from aligned(fleet_wording.runs_table(listed))
    if listed and len(listed) < len(fleet.runs):
        yield fleet_wording.not_listed(fleet.runs, len(listed))


def aligned(table: fleet_wording.Table, most: int = MAX_ROWS) -> list[str]:
    """After an empty line; nothing for a table with no rows."""
    rows = max(map(len, table.values()))
    lines = terminal.aligned({title: column[:most] for title, column in table.items()})
    if rows > most:
        lines.append(f"And {rows - most:,} more, which --json lists.")
    return ["", *lines] if rows else []


def subject(runs: Sequence[TranscriptAudit]) -> str:
    """What an audit with no system's name is called after: all of its runs, never one of them."""
    files = list(dict.fromkeys(run.file for run in runs))
    if len(runs) == 1:
        return files[0]
    where = files[0] if len(files) == 1 else f"{len(files):,} files"
    return f"{len(runs):,} runs in {where}"


def repeat_commands(runs: Sequence[TranscriptAudit]) -> str:
    """A line for each context window that was given. Many files go by their folder's name."""
    given: dict[str, int | None] = {}
    for run in runs:
        given[run.file] = given.get(run.file) or run.window_given
    if len(given) > MAX_ROWS and len(set(given.values())) == 1:
        given = {name.partition("/")[0]: window for name, window in given.items()}
    return "\n".join(
        agent_command([printable(name) for name in given if given[name] == window], window)
        for window in dict.fromkeys(given.values())
    )
