"""What `collapsescope.audit` returns. Steps are the data's own labels throughout."""

import json
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from collapsescope.app import files
from collapsescope.app.analysis import shifts
from collapsescope.app.document import Document
from collapsescope.app.errors import printable
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.lock import track
from collapsescope.app.read.cells.timeline import Label
from collapsescope.app.records import fixes, forecast_output, output, since_output
from collapsescope.app.records.institutions import event_records, segment_records
from collapsescope.app.texts.embedder import Embedder
from collapsescope.app.wording import summary
from collapsescope.app.wording import verdict as wording
from collapsescope.app.wording.beside.findings import findings
from collapsescope.app.wording.cautions import all_notes
from collapsescope.app.wording.overview import outcome

from .arguments import PathLike, naming_arguments, output_path
from .forecasts import Forecast

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from collapsescope.app.reports.blocks import Report


class RunResult:
    """One run, judged.

    name: the run column's value; "main" without one; the file's name for several files.
    verdict: "healthy", "warning", "recoverable", "untested" or "collapsed".
    course: "steady", "learning", "spent" or "broken"; None without a score, but for NaN.
    action: "continue", "watch", "test", "fix", "roll_back" or "stop".
    broke_at: the first step of the break that the run is still in, or None.
    best_step: the step with the best sustained score, or None.
    firm: whether the trials settle the verdict; None unless it rests on trials.
    warned_at: the first step that was not healthy, or None.
    contracted_at: the first contracted step, or None.
    declared_at: the start of the declaration of collapse in force, or None.
    """

    def __init__(self, audit: JudgedRuns, run: JudgedRun) -> None:
        self._audit, self._run, judgement = audit, run, run.judgement
        self.name: str = run.name
        self.verdict: str = str(judgement.verdict)
        self.course: str | None = judgement.course
        self.action: str = judgement.action
        self.broke_at: Label | None = run.label(judgement.broke_at)
        self.best_step: Label | None = run.label(judgement.best_step)
        self.firm: bool | None = judgement.firm
        self.warned_at: Label | None = run.label(judgement.warned_at)
        self.contracted_at: Label | None = run.label(judgement.contracted_at)
        self.declared_at: Label | None = run.label(judgement.declared_at)

    @property
    def headline(self) -> str:
        """What happened and what to do, in plain words."""
        return wording.headline(self._run)

    @property
    def events(self) -> list[dict[str, Any]]:
        """Before against after each marked event, as in the JSON."""
        return event_records(self._run)

    @property
    def findings(self) -> list[str]:
        """What the data shows beside the verdict, the weightiest first."""
        return [str(each) for each in findings(self._audit, self._run)]

    @property
    def best_fix(self) -> str | None:
        """The intervention to use; None if none is shown to work, or the trials cannot choose."""
        return fixes.best(self._run)

    @property
    def fixes(self) -> list[dict[str, Any]]:
        """The interventions that were tried, best first, as in the JSON."""
        return fixes.ranked(self._run)

    @property
    def untested_fixes(self) -> list[dict[str, str]]:
        """What is usually tried on such a system, where a fix is due and none has been tried."""
        return fixes.untested(self._audit, self._run)

    @property
    def forecast(self) -> Forecast | None:
        """Where entropy is heading, and when it meets its limit. None if the run is too short."""
        found = forecast_output.to_json(self._run)
        return None if found is None else Forecast(**found)

    @property
    def changes(self) -> list[shifts.Change]:
        """Each lasting shift in diversity: its step, both levels, and the states that moved."""
        return shifts.changes(self._run)

    @property
    def cycles(self) -> list[shifts.Recurrence]:
        """What repeats, such as a weekly dip. The verdict is judged with it taken out."""
        return shifts.cycles(self._run)

    def to_frame(self) -> "pd.DataFrame":
        """A row a step, with the run's name and the fields of the JSON's `steps`."""
        import pandas as pd

        return pd.DataFrame({"run": self.name, **output.step_columns(self._run)})

    def figure(self) -> "Figure":
        """The four panels, as a Plotly figure."""
        from collapsescope.app.charts.panels import four_panels
        from collapsescope.app.charts.render.plotly_figure import standalone

        synthetic = self._audit.dataset.synthetic
        return standalone(four_panels(self._run), self.headline, synthetic=synthetic)

    def __repr__(self) -> str:
        return "\n".join(map(printable, summary.in_brief(self._audit, self._run)))

    def _repr_html_(self) -> str:
        from collapsescope.app.reports.notebook import to_html

        return to_html(self._audit, self._run, [])


class AuditResult:
    """An audit. In a notebook, it shows the verdict and the panels.

    runs: each run that could be judged, in the data's order.
    worst: the first run with the gravest action.
    verdict, course, action: the worst run's.
    saved_as: its digest in the register, if it was saved there; else None.
    """

    def __init__(
        self, case: Document, embedder: Embedder, *, confidential: bool, save: bool = False
    ) -> None:
        self._case, self._embedder, self._confidential = case, embedder, confidential
        self._audit = audit = case.judged
        self.runs = [RunResult(audit, each) for each in audit.results]
        self.worst: RunResult = self.runs[audit.results.index(audit.worst)]
        self.verdict: str = self.worst.verdict
        self.course: str | None = self.worst.course
        self.action: str = self.worst.action
        self.saved_as: str | None = None
        if save:
            from collapsescope.app.store.saving import save_audit

            self.saved_as = save_audit(self._reported).digest

    @property
    def segments(self) -> list[dict[str, Any]]:
        """The segments that are worse than their whole, the worst first, as in the JSON."""
        return segment_records(self._audit.results)

    @property
    def since(self) -> dict[str, Any] | None:
        """Each run against the earlier audit, as in the JSON; None if it follows none."""
        return since_output.since_record(self._audit)

    @property
    def policy(self) -> dict[str, Any] | None:
        """The organisation's limits and any departure from them, as in the JSON; or None."""
        return since_output.policy_record(self._audit)

    @property
    def notes(self) -> list[str]:
        """How the data was read, and every caution."""
        return all_notes(self._audit)

    def to_json(self) -> str:
        """What `collapsescope audit --json` prints."""
        return output.dumps(output.to_json(self._audit))

    def to_dict(self) -> dict[str, Any]:
        """The same, parsed."""
        return dict(json.loads(self.to_json()))

    def to_text(self) -> str:
        """What `collapsescope audit` prints."""
        return summary.to_text(self._audit)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each step of each run."""
        import pandas as pd

        return pd.concat([each.to_frame() for each in self.runs], ignore_index=True)

    def figure(self) -> "Figure":
        """The worst run's four panels, as a Plotly figure."""
        return self.worst.figure()

    @naming_arguments()
    def save_report(self, path: PathLike) -> None:
        """Write the report, as PDF or HTML by the name's ending."""
        from collapsescope.app.reports.render import save

        save(self._document, output_path(path, self._case.inputs.leaves))

    @naming_arguments()
    def save_bundle(self, path: PathLike) -> None:
        """Write the evidence bundle: a zip that `verify` can recompute."""
        from collapsescope.app.store.archive import write

        with files.whole(output_path(path, self._case.inputs.leaves)) as file:
            write(self._reported, file)

    @cached_property
    def _reported(self) -> Document:
        from collapsescope.app.store.confidential import without_texts

        case = self._case
        if case.lock is not None:
            lock = track(case.lock, case.inputs, case.judged, case.metadata.date, self._embedder)
            case = replace(case, lock=lock)
        return without_texts(case) if self._confidential else case

    @cached_property
    def _document(self) -> "Report":
        from collapsescope.app.reports.report import compose
        from collapsescope.app.store.evidence import gather

        return compose(self._reported, gather(self._reported))

    def _overview(self) -> list[str]:
        if len(self._audit.dataset.runs) == 1:
            return []
        return [outcome(self._audit), f"The run that most needs attention is {self.worst.name}:"]

    def __repr__(self) -> str:
        return "\n".join([*map(printable, self._overview()), repr(self.worst)])

    def _repr_html_(self) -> str:
        from collapsescope.app.reports.notebook import to_html

        return to_html(self._audit, self._audit.worst, self._overview(), self.notes)
