"""Agent runs as a terminal's text, a table, and the lines of `.collapse.log`."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from collapsescope.app.errors import counted, printable
from collapsescope.app.wording import terminal
from collapsescope.app.wording.command import agent_command
from collapsescope.core.agent.policy import CHECKS
from collapsescope.core.agent.triggers import CheckResult

from . import fleet, fleet_wording, over_time, wording
from .pipeline import AgentResult
from .result import AgentAudit, TranscriptAudit

LOG_FORMAT = 1
MAX_ROWS, MAX_GROUPS = 10, 60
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


def time_stuck(run: TranscriptAudit) -> str:
    about = "about " if run.context_estimated else ""
    return (
        f"Stuck for {run.stuck_turns:,} of {counted(run.turns, 'turn')}, whose prompts came to "
        f"{about}{run.stuck_tokens:,} tokens."
    )


def columns(runs: Sequence[TranscriptAudit]) -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = {
        "Run": [run.title for run in runs],
        "Turns": [run.turns for run in runs],
        "Turns stuck": [run.stuck_turns for run in runs],
        "Tokens stuck": [run.stuck_tokens for run in runs],
    }
    if any(run.failed is not None for run in runs):
        outcomes = {True: "failed", False: "succeeded", None: "not known"}
        table["Outcome"] = [outcomes[run.failed] for run in runs]
    return table | {
        wording.NAMES[check]: [wording.status(run.checks[check]) for run in runs]
        for check in CHECKS
    }


def listed(audit: AgentAudit, most: int) -> list[TranscriptAudit]:
    """Worst first. Of many runs, only those that are flagged."""
    if len(audit.transcripts) < fleet.MANY_RUNS:
        return audit.ranked
    return [run for run in audit.ranked if run.flagged][:most]


def to_text(audit: AgentAudit) -> str:
    runs, shown = audit.transcripts, listed(audit, MAX_ROWS)
    lines = _fleet_lines(audit) if audit.by or len(runs) >= fleet.MANY_RUNS else []
    for run in shown:
        about = f"{run.source_format}, {counted(run.turns, 'turn')}"
        if run.failed:
            about += ", failed"
        if run.synthetic:
            about += ", SYNTHETIC"
        lines.append(f"{run.title} ({about}): {run.headline}")
        if len(runs) == 1 or (run.events and len(runs) < fleet.MANY_RUNS):
            lines += [
                f"  {wording.NAMES[check]:<13}{wording.status(found):<24}"
                f"{wording.comparison(check, found.peak, found.threshold)}"
                for check, found in run.checks.items()
            ]
        if run.stuck_turns:
            lines.append(f"  {time_stuck(run)}")
        lines += [f"  Turn {event.turn}: {event.evidence}" for event in run.events[:5]]
    if len(shown) < len(runs):
        lines.append(fleet_wording.not_listed(runs, len(shown)))
    return "\n".join(map(printable, lines))


def _fleet_lines(audit: AgentAudit) -> list[str]:
    runs = audit.transcripts
    whole, variety = over_time.judged_fleet(runs)
    mark = " (SYNTHETIC)" if any(run.synthetic for run in runs) else ""
    lines = [f"{fleet_wording.headline(whole)}{mark}. {fleet_wording.advice(whole)}".strip()]
    lines += [f"  {name:<14}{text}" for name, text in fleet_wording.figures(whole, runs).items()]
    lines += [fleet_wording.caveats(whole, runs), *aligned(fleet_wording.tools_table(whole))]
    if variety:
        lines += ["", f"Tools over time: {over_time.told(variety)}"]
    if audit.by:
        table = fleet_wording.groups_table(audit.by, fleet.groups(runs, audit.by))
        lines += aligned(table, MAX_GROUPS)
    return [*lines, ""]


def aligned(table: fleet_wording.Table, most: int = MAX_ROWS) -> list[str]:
    """After an empty line; nothing for a table with no rows."""
    rows = max(map(len, table.values()))
    lines = terminal.aligned({title: column[:most] for title, column in table.items()})
    if rows > most:
        lines.append(f"And {rows - most:,} more, which --json lists.")
    return ["", *lines] if rows else []


def notes(audit: AgentAudit) -> list[str]:
    """Each once. Of many runs, only the first's and those that they often share."""
    every = Counter(note for run in audit.transcripts for note in run.notes)
    if len(audit.transcripts) < fleet.MANY_RUNS:
        return list(every)
    usual = [note for note, _ in every.most_common(MAX_ROWS)]
    shown = list(dict.fromkeys([*audit.transcripts[0].notes, *usual]))
    rest = len(every) - len(shown)
    return [*shown, f"--json has {counted(rest, 'more note')}."] if rest else shown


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
