"""`collapsescope.check_agent`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date as Date
from typing import Any

from collapsescope.app.agents import display, pipeline, wording
from collapsescope.app.agents.pipeline import AgentResult, AgentRun
from collapsescope.app.agents.result import AgentAudit
from collapsescope.app.document import ReportMetadata
from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.policy_file import NamedPolicy, find_policy
from collapsescope.app.read.source import Progress, Source, no_progress
from collapsescope.app.read.transcripts.read import read_paths
from collapsescope.core.agent.policy import with_coherence
from collapsescope.core.agent.triggers import Readings

from .arguments import PathLike, naming_arguments, output_path, particulars, path_of

MAX_WINDOW = 10**12


class AgentChecks:
    """The checks of one or more agent runs.

    triggered: whether any check fired in any run.
    unchecked: the runs on which no check could run, so that `triggered` says nothing of them.
    gaps: a sentence for each check that could not run, with the reason.
    saved_as: its digest in the register, if it was saved there; else None.
    """

    def __init__(
        self,
        sources: list[Source],
        results: list[AgentResult],
        policy: NamedPolicy,
        about: ReportMetadata,
        saved_as: str | None = None,
    ) -> None:
        self._sources, self._results, self._policy, self._about = sources, results, policy, about
        self._audit = AgentAudit.of(results, policy)
        self.triggered: bool = self._audit.triggered
        self.unchecked: list[str] = self._audit.unchecked
        self.gaps: list[str] = wording.gaps(results)
        self.saved_as = saved_as

    def to_dict(self) -> dict[str, Any]:
        """What `collapsescope agent --json` prints, parsed."""
        return self._audit.to_dict()

    @naming_arguments()
    def save_report(self, path: PathLike) -> None:
        """Write the report, as PDF or HTML by the name's ending."""
        from collapsescope.app.reports.render import save
        from collapsescope.app.reports.sections.agents import compose

        document = compose(self._sources, self._results, self._policy, self._about)
        save(document, output_path(path, self._sources))

    def __repr__(self) -> str:
        return display.to_text(self._results)


@naming_arguments()
def check_agent(
    transcripts: PathLike | Sequence[PathLike] | Sequence[Mapping[str, Any]],
    *,
    policy: PathLike = "calibrated",
    context_window: int | None = None,
    coherence: bool = False,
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
    about = particulars(date, system=system, owner=owner, rationale=rationale, examples=examples)
    if save:
        from collapsescope.app.store import saving

        saving.check(about)
    given = transcripts if isinstance(transcripts, list | tuple) else [transcripts]
    if all(isinstance(item, Mapping) for item in given):
        sources = [Source("messages.json", json.dumps({"messages": given}, default=str).encode())]
        runs = pipeline.read_runs(sources)
    else:
        found = read_paths([path_of(item, "A transcript") for item in given])
        sources = [source for source, _ in found]
        runs = [AgentRun(source.name, Readings(run)) for source, held in found for run in held]
    for run in runs:
        for check in run.pending(named.policy):
            pipeline.measure(run, check, named.policy, progress, use_cache=not no_cache)
    results = [pipeline.judge(run, named.policy, context_window) for run in runs]
    saved_as = saving.save_agent_audit(sources, results, named, about).digest if save else None
    return AgentChecks(sources, results, named, about, saved_as)
