"""`collapsescope.check_agent`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date as Date
from typing import Any

from collapsescope.app import tables
from collapsescope.app.agents import batch, display, fleet_wording, over_time, pipeline
from collapsescope.app.agents.fleet import AgentAudit, CheckedRuns
from collapsescope.app.document import ReportMetadata
from collapsescope.app.errors import InputError, quote
from collapsescope.app.portfolio import Saved
from collapsescope.app.read.policy_file import find_policy
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.reports.blocks import Report
from collapsescope.core.agent.policy import with_coherence

from .arguments import PathLike, as_list, metadata_of, naming_arguments, path_of
from .results import Result

MAX_WINDOW = 10**12


class AgentChecks(Result):
    """The checks of one or more agent runs.

    triggered: whether any check fired in any run.
    unchecked: the runs on which no check could run, so that `triggered` says nothing of them.
    gaps: a sentence for each check that could not run, with the reason.
    saved_as: its digest in the register, if it was saved there; else None.
    """

    def __init__(
        self, checked: CheckedRuns, about: ReportMetadata, saved: Saved | None = None
    ) -> None:
        self._checked, self._audit, self._about = checked, checked.audit, about
        self.triggered: bool = self._audit.triggered
        self.unchecked: list[str] = self._audit.unchecked
        self.gaps: list[str] = self._audit.gaps
        self._saved, self._inputs = saved, checked.sources
        self.saved_as: str | None = saved.audit.digest if saved else None

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed."""
        return fleet_wording.notes(self._audit)

    def to_json(self) -> str:
        """What `collapsescope agent --json` prints."""
        found = self._audit.to_dict()
        variety = self._audit.fleet.variety
        found["fleet"]["over_time"] = variety and over_time.to_dict(variety)
        return tables.dumps(found)

    @property
    def _report(self) -> Report:
        from collapsescope.app.reports.sections.agents import compose

        return compose(self._checked, self._about)

    def __repr__(self) -> str:
        return display.to_text(self._audit)


@naming_arguments()
def check_agent(
    transcripts: PathLike | Sequence[PathLike] | Sequence[Mapping[str, Any]],
    *,
    policy: PathLike = "calibrated",
    context_window: int | None = None,
    coherence: bool = False,
    by: str | None = None,
    system: str = "",
    owner: str = "",
    rationale: str = "",
    date: str | Date | None = None,
    examples: bool = False,
    save: bool = False,
    no_cache: bool = False,
    progress: Progress = no_progress,
) -> AgentChecks:
    """Check agent runs for a full context, drift, loops and contradictions.

    transcripts: a file or folder, a list of them, or one run's OpenAI or Anthropic message list.
    policy: "calibrated", "spec", or the path of a COLLAPSE.md.
    context_window: the model's window in tokens, where the log does not give it.
    coherence: also have a language model look for contradictions of the constraints. It is slow.
    by: what to break the runs down by: "model", "version", "task", "day", "tool", "file", or any
        other field that the log records of a run.

    The other arguments are those of `audit`. Raises InputError.
    """
    if context_window is not None and not (
        isinstance(context_window, int) and 0 < context_window < MAX_WINDOW
    ):
        raise InputError(
            f"--context-window must be a number of tokens, not {quote(context_window)}."
        )
    named = find_policy(policy)
    if coherence:
        named = replace(named, policy=with_coherence(named.policy))
    about = metadata_of(date, system=system, owner=owner, rationale=rationale, examples=examples)
    if save:
        from collapsescope.app.store import saving

        saving.check(about)
    given = as_list(transcripts)
    if all(isinstance(item, Mapping) for item in given):
        sources = [Source("messages.json", json.dumps({"messages": given}, default=str).encode())]
        run = pipeline.read_runs(sources)[0]
        pipeline.measure_all(run, named.policy, progress, use_cache=not no_cache)
        result = pipeline.judge(run, named.policy, context_window)
        checked = CheckedRuns(AgentAudit.of([result], named), sources, named, lambda: result)
    else:
        paths = [path_of(item, "A transcript") for item in given]
        checked = batch.check_paths(paths, named, context_window, progress, use_cache=not no_cache)
    if by is not None:
        checked = replace(checked, audit=replace(checked.audit, by=by))
    return AgentChecks(checked, about, saving.save_agent_audit(checked, about) if save else None)
