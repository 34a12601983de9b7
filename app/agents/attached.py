"""Agent runs that are attached to an audit: what is kept of them, and checking that again."""

from collections.abc import Sequence
from dataclasses import dataclass

from collapsescope.app.agents import pipeline
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.errors import quote
from collapsescope.app.read.source import Source, no_progress
from collapsescope.core.agent.policy import NamedPolicy, Policy
from collapsescope.core.agent.transcript import Transcript
from collapsescope.core.agent.triggers import Readings


@dataclass(frozen=True)
class Checked:
    """One check of one agent run. `turns`, from 1, are where it began to fire."""

    run: str
    check: str
    status: str
    turns: tuple[int, ...]


@dataclass(frozen=True)
class AgentRuns:
    """All that it takes to recompute the table of agent findings.

    `windows` has the context windows that the user gave, by their transcripts' names. From a
    bundle come only the turns that were `kept`, by file, and the `transcripts` have no content.
    """

    transcripts: tuple[Source, ...]
    policy: NamedPolicy
    windows: dict[str, int]
    findings: tuple[Checked, ...]
    kept: tuple[tuple[str, Transcript], ...] = ()


def attached(
    transcripts: Sequence[Source], results: Sequence[AgentResult], policy: NamedPolicy
) -> AgentRuns:
    windows = {result.run.file: result.window_given for result in results if result.window_given}
    return AgentRuns(tuple(transcripts), policy, windows, _checked(results))


def _checked(results: Sequence[AgentResult]) -> tuple[Checked, ...]:
    return tuple(
        Checked(result.run.title, check, found.status, tuple(turn + 1 for turn in found.events))
        for result in results
        for check, found in result.findings.items()
    )


def runs_of(stored: AgentRuns) -> list[AgentRun]:
    """Ready to be checked, whether they come from the logs or from a bundle."""
    if stored.kept:
        return [AgentRun(file, Readings(transcript)) for file, transcript in stored.kept]
    return pipeline.read_runs(stored.transcripts)


@dataclass(frozen=True)
class Recheck:
    """What the checks give today, how that differs from the record, and what could not be done."""

    results: list[AgentResult]
    differences: list[str]
    notes: list[str]


def recheck(stored: AgentRuns, *, turns_too: bool) -> Recheck:
    policy, runs = stored.policy.policy, runs_of(stored)
    skipped = {(was.run, was.check) for was in stored.findings if was.status == "not_measured"}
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
    found = _checked(results)
    if [(now.run, now.check) for now in found] != [(was.run, was.check) for was in stored.findings]:
        return Recheck(results, ["The agent findings are not of the runs that it holds."], [])
    obstacles: dict[tuple[str, str], str] = {
        (run.title, check): why for run in runs for check, why in run.obstacles.items()
    }
    differences, notes = [], []
    for was, now in zip(stored.findings, found, strict=True):
        if why := obstacles.get((now.run, now.check)):
            notes.append(f"The agents' {now.check} findings were not recomputed. {why}")
        elif was.status != now.status or (turns_too and was.turns != now.turns):
            differences.append(
                f"The {now.check} check of {quote(now.run)} is recorded as {_in_words(was)}, "
                f"but comes out as {_in_words(now)}."
            )
    return Recheck(results, differences, list(dict.fromkeys(notes)))


def _in_words(checked: Checked) -> str:
    status = checked.status.replace("_", " ")
    turns = ", ".join(map(str, checked.turns[:5]))
    return f"{status} at turn {turns}" if turns else status
