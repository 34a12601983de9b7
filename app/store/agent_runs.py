"""The agent runs that were added to an audit: how a bundle keeps them, and checking them again."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.pipeline import AgentResult
from collapsescope.app.document import AgentRuns, Checked
from collapsescope.app.errors import quote
from collapsescope.app.read.policy_file import NamedPolicy
from collapsescope.app.read.source import Source, no_progress
from collapsescope.app.validation import plain, validated
from collapsescope.core.agent.policy import Policy

FORMAT = 1


def attached(
    transcripts: Sequence[Source], results: Sequence[AgentResult], policy: NamedPolicy
) -> AgentRuns:
    windows = {each.run.file: each.window_given for each in results if each.window_given}
    return AgentRuns(tuple(transcripts), policy, windows, _checked(results))


def _checked(results: Sequence[AgentResult]) -> tuple[Checked, ...]:
    return tuple(
        Checked(result.run.title, check, each.status, tuple(turn + 1 for turn in each.events))
        for result in results
        for check, each in result.findings.items()
    )


def dump(runs: AgentRuns, entries: Sequence[str]) -> bytes:
    named = zip(runs.transcripts, entries, strict=True)
    record = {
        "format": FORMAT,
        "transcripts": [{"name": each.name, "entry": entry} for each, entry in named],
        "policy": {"name": runs.policy.name, "policy": vars(runs.policy.policy)},
        "context_windows": runs.windows,
        "findings": [plain(each) for each in runs.findings],
    }
    return json.dumps(record, indent=2).encode()


def load(record: dict[str, Any], entries: Mapping[str, bytes]) -> AgentRuns:
    return AgentRuns(
        tuple(Source(str(each["name"]), entries[each["entry"]]) for each in record["transcripts"]),
        validated(NamedPolicy, record["policy"]),
        validated(dict[str, int], record["context_windows"]),
        tuple(validated(Checked, each) for each in record["findings"]),
    )


def recheck(stored: AgentRuns) -> tuple[list[AgentResult], list[str], list[str]]:
    """The results from the transcripts, how they differ, and what could not be checked."""
    policy, runs = stored.policy.policy, pipeline.read_runs(stored.transcripts)
    skipped = {(each.run, each.check) for each in stored.findings if each.status == "not_measured"}
    for run in runs:
        for check in run.pending(policy):
            if (run.title, check) in skipped:
                continue
            # A stranger's bundle does not get to choose what is downloaded or loaded.
            if check == "drift" and policy.embedding_model != Policy().embedding_model:
                run.obstacles[check] = f"It takes the model {quote(policy.embedding_model)}."
            else:
                pipeline.measure(run, check, policy, no_progress, use_cache=False)
    results = [pipeline.judge(run, policy, stored.windows.get(run.file)) for run in runs]
    found, differences, notes = _checked(results), [], []
    if [(each.run, each.check) for each in found] != [(e.run, e.check) for e in stored.findings]:
        return results, ["The agent findings are not of the runs that the transcripts hold."], []
    obstacles: dict[tuple[str, str], str] = {
        (run.title, check): why for run in runs for check, why in run.obstacles.items()
    }
    for recorded, again in zip(stored.findings, found, strict=True):
        if why := obstacles.get((again.run, again.check)):
            notes.append(f"The agents' {again.check} findings were not recomputed. {why}")
        elif recorded != again:
            differences.append(
                f"The {again.check} check of {quote(again.run)} is recorded as {_told(recorded)}, "
                f"but comes out as {_told(again)}."
            )
    return results, differences, list(dict.fromkeys(notes))


def _told(checked: Checked) -> str:
    turns = ", ".join(map(str, checked.turns[:5]))
    return checked.status.replace("_", " ") + (f" at turn {turns}" if turns else "")
