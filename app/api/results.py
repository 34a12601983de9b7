"""What `collapsescope.audit` returns. Steps are the data's own labels throughout."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from collapsescope.app import files
from collapsescope.app.document import Document
from collapsescope.app.errors import printable
from collapsescope.app.findings.cautions import all_notes
from collapsescope.app.findings.changes import Change
from collapsescope.app.findings.cycles import Recurrence
from collapsescope.app.findings.forecast import Forecast
from collapsescope.app.findings.policy import policy_record
from collapsescope.app.findings.segments import segment_records
from collapsescope.app.findings.since import since_record
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.lock import track, track_details
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.read.source import Source
from collapsescope.app.reports import overview
from collapsescope.app.result import AuditOutcome, RunAudit, outcome_of, worst_run
from collapsescope.app.tables import step_columns

from .arguments import PathLike, naming_arguments, output_path

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from collapsescope.app.portfolio import Saved
    from collapsescope.app.reports.blocks import Report


class Result(ABC):
    """What a command prints as JSON, and writes as a report. No report replaces its `_inputs`."""

    _inputs: Sequence[Source]

    @property
    @abstractmethod
    def _report(self) -> "Report": ...

    @abstractmethod
    def to_json(self) -> str: ...

    def to_dict(self) -> dict[str, Any]:
        """What `to_json` gives, parsed."""
        return dict(json.loads(self.to_json()))

    @naming_arguments()
    def save_report(self, path: PathLike) -> None:
        """Write the report, as PDF or HTML by the name's ending."""
        from collapsescope.app.reports.render import save

        save(self._report, output_path(path, self._inputs))


class RunResult:
    """One run, judged.

    name: the run column's value; "main" without one; the file's name for several files.
    verdict: "healthy", "warning", "recoverable", "untested" or "collapsed"; None with no entropy.
    course: "steady", "learning", "spent", "stalled" or "broken"; None without a score.
    action: "continue", "watch", "test", "fix", "roll_back" or "stop".
    headline: what happened and what to do, in plain words.
    broke_at: the first step of the break that the run is still in, or None.
    best_step: the step with the best sustained score, or None.
    checkpoint: the path of the one on disk to go back to, or to keep; or None.
    firm: whether the trials settle the verdict; None unless it rests on trials.
    warned_at: the first step that was not healthy, or None.
    contracted_at: the first contracted step, or None.
    declared_at: the start of the declaration of collapse in force, or None.
    """

    def __init__(self, judged: JudgedRuns, run: JudgedRun) -> None:
        self._judged, self._run, outcome = judged, run, outcome_of(run)
        self.name: str = outcome.name
        self.verdict: str | None = outcome.verdict
        self.course: str | None = outcome.course
        self.action: str = outcome.action
        self.headline: str = outcome.headline
        self.broke_at: Label | None = outcome.broke_at
        self.best_step: Label | None = outcome.best_step
        self.checkpoint: str | None = outcome.checkpoint
        self.firm: bool | None = outcome.firm
        self.warned_at: Label | None = outcome.warned_at
        self.contracted_at: Label | None = outcome.contracted_at
        self.declared_at: Label | None = outcome.declared_at

    @cached_property
    def _result(self) -> RunAudit:
        """Made when first asked for, since an audit may have thousands of runs."""
        return RunAudit.of(self._run, self._judged)

    @property
    def events(self) -> list[dict[str, Any]]:
        """Before against after each marked event, as in the JSON."""
        return list(self._result.events)

    @property
    def findings(self) -> list[str]:
        """What the data shows beside the verdict, the worst first."""
        return [str(finding) for finding in self._result.findings]

    @property
    def best_fix(self) -> str | None:
        """The intervention to use; None if none is shown to work, or the trials cannot choose."""
        return self._result.best_fix

    @property
    def fixes(self) -> list[dict[str, Any]]:
        """The interventions that were tried, best first, as in the JSON."""
        return list(self._result.fixes)

    @property
    def untested_fixes(self) -> list[dict[str, str]]:
        """What is usually tried on such a system, where a fix is due and none has been tried."""
        return list(self._result.untested_fixes)

    @property
    def forecast(self) -> Forecast | None:
        """Where entropy is heading, and when it meets its limit. None if the run is too short."""
        return self._result.forecast

    @property
    def changes(self) -> list[Change]:
        """Each lasting shift in diversity: its step, both levels, and the states that moved."""
        return list(self._result.changes)

    @property
    def cycles(self) -> list[Recurrence]:
        """What repeats, such as a weekly dip. The verdict is judged with it taken out."""
        return list(self._result.cycles)

    def to_frame(self) -> "pd.DataFrame":
        """A row a step, with the run's name and the fields of the JSON's `steps`."""
        import pandas as pd

        return pd.DataFrame({"run": self.name, **step_columns(self._run)})

    def figure(self) -> "Figure":
        """The four panels, as a Plotly figure."""
        from collapsescope.app.charts.panels import four_panels
        from collapsescope.app.charts.plotly_spec import standalone

        synthetic = self._judged.dataset.synthetic
        return standalone(four_panels(self._run), self.headline, synthetic=synthetic)

    def __repr__(self) -> str:
        lines = overview.in_brief(self._result, synthetic=self._judged.dataset.synthetic)
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        from collapsescope.app.reports.notebook import to_html

        return to_html(self._judged, self._run, [])


class AuditResult(Result):
    """An audit. In a notebook, it shows the verdict and the panels.

    runs: each run that could be judged, in the data's order.
    worst: the first run with the gravest action.
    verdict, course, action: the worst run's.
    saved_as: its digest in the register, if it was saved there; else None.
    """

    def __init__(self, document: Document) -> None:
        self._document, self._inputs = document, document.inputs.leaves
        self._judged = judged = document.judged
        self.runs = [RunResult(judged, run) for run in judged.results]
        self.worst: RunResult = self.runs[judged.results.index(worst_run(judged))]
        self.verdict: str | None = self.worst.verdict
        self.course: str | None = self.worst.course
        self.action: str = self.worst.action
        self.saved_as: str | None = None
        self._saved: Saved | None = None

    def _save(self) -> str:
        from collapsescope.app.store.bundles import digest_of
        from collapsescope.app.store.saving import save_audit

        self._saved = save_audit(self._reported)
        self.saved_as = self._saved.audit.digest
        if not self._saved.is_new:
            # Its report and its bundle are then the register's, from the day it was first saved.
            as_saved = self._reported.dated(self._saved.audit.date)
            if digest_of(as_saved) == self.saved_as:
                self._reported = as_saved
        return self.saved_as

    @property
    def segments(self) -> list[dict[str, Any]]:
        """The segments that are worse than their whole, the worst first, as in the JSON."""
        return segment_records(self._judged.results)

    @property
    def since(self) -> dict[str, Any] | None:
        """Each run against the earlier audit, as in the JSON; None if it follows none."""
        return since_record(self._judged)

    @property
    def policy(self) -> dict[str, Any] | None:
        """The organisation's limits and any departure from them, as in the JSON; or None."""
        return policy_record(self._judged)

    @property
    def notes(self) -> list[str]:
        """How the data was read, and every caution."""
        return all_notes(self._judged)

    def to_json(self) -> str:
        """What `collapsescope audit --json` prints."""
        return self._document.audit.to_json()

    def to_text(self) -> str:
        """What `collapsescope audit` prints."""
        return overview.to_text(self._judged)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each run."""
        import pandas as pd

        return pd.concat([run.to_frame() for run in self.runs], ignore_index=True)

    def figure(self) -> "Figure":
        """The worst run's four panels, as a Plotly figure."""
        return self.worst.figure()

    @naming_arguments()
    def save_bundle(self, path: PathLike) -> None:
        """Write the evidence bundle: a zip that `verify` can recompute."""
        from collapsescope.app.store.bundles import write

        with files.whole(output_path(path, self._inputs)) as file:
            write(self._reported, file)

    @cached_property
    def _reported(self) -> Document:
        document, day = self._document, self._document.metadata.date
        if document.lock is None:
            return document
        lock = track(document.lock, document.inputs, document.judged, day, document.embedder)
        # An option that is left out takes nothing back.
        given = {name: detail for name, detail in document.details.items() if detail}
        return replace(document, lock=track_details(lock, given, day))

    @cached_property
    def _report(self) -> "Report":
        from collapsescope.app.store.bundles import report_of

        return report_of(self._reported)

    def _overview(self) -> list[str]:
        if len(self._judged.dataset.runs) == 1:
            return []
        return [AuditOutcome.of(self._judged).headline, overview.most_in_need(self.worst.name)]

    def __repr__(self) -> str:
        return "\n".join([*map(printable, self._overview()), repr(self.worst)])

    def _repr_html_(self) -> str:
        from collapsescope.app.reports.notebook import to_html

        return to_html(self._judged, worst_run(self._judged), self._overview(), self.notes)
