"""`collapsescope.compare`, and what it returns."""

from collections.abc import Mapping, Sequence
from datetime import date as Date
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from collapsescope.app import tables
from collapsescope.app.comparison import ranking, wording
from collapsescope.app.comparison import tables as comparison_tables
from collapsescope.app.comparison.ranking import Comparison
from collapsescope.app.document import Document
from collapsescope.app.reports import versions
from collapsescope.app.store.sharing import shared
from collapsescope.app.wording.spelling import in_python

from .arguments import as_list, metadata_of, naming_arguments
from .auditing import audit
from .fleets import FleetComparison, compare_sets, sets_in
from .results import AuditResult, Result, RunResult

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

    from collapsescope.app.reports.blocks import Report


class ComparisonResult(Result):
    """Runs compared. In a notebook, it shows the answer and the runs overlaid.

    best: the best run's name; None where noise could explain the difference.
    best_group: the name of its setting, or None.
    groups: the names of each setting's runs.
    runs: each run, judged on the same limits, in the data's order.
    headline: which is better and by how much, in a sentence.
    """

    def __init__(self, found: Comparison, document: Document) -> None:
        self._found, self._document, self._judged = found, document, found.audit
        self._inputs = document.inputs.leaves
        self.best: str | None = found.best.name if found.best else None
        self.best_group: str | None = found.winner.name if found.winner else None
        self.groups: dict[str, list[str]] = found.grouping.groups
        self.runs = [RunResult(found.audit, run) for run in found.audit.results]
        self.headline: str = wording.headline(found)

    @property
    def notes(self) -> list[str]:
        """How the runs were grouped, lined up and read, and every caution."""
        return wording.notes(self._found)

    def to_json(self) -> str:
        """What `collapsescope compare --json` prints."""
        return tables.dumps(comparison_tables.to_json(self._found))

    def to_text(self) -> str:
        """What `collapsescope compare` prints."""
        return comparison_tables.to_text(self._found)

    def to_frame(self) -> "pd.DataFrame":
        """A row a run, the best first."""
        import pandas as pd

        return pd.DataFrame(comparison_tables.run_columns(self._found))

    def figure(self) -> "Figure":
        """The runs overlaid, as a Plotly figure."""
        from collapsescope.app.charts.comparison import overlaid
        from collapsescope.app.charts.plotly_spec import standalone

        synthetic = self._judged.dataset.synthetic
        return standalone(overlaid(self._found), self.headline, synthetic=synthetic)

    @property
    def _report(self) -> "Report":
        from collapsescope.app.reports.comparison import compose

        return compose(self._found, self._document.inputs, self._document.metadata.date)

    def __repr__(self) -> str:
        grouped = [wording.grouping(self._found)] if self._found.grouped else []
        return in_python("\n".join(wording.in_brief(self._found) + grouped))

    def _repr_html_(self) -> str:
        from collapsescope.app.reports.comparison import to_notebook

        return to_notebook(self._found)


class VersionsResult(Result):
    """The last version's answers against the first's.

    verdict, headline: as in an audit of the same files.
    runs: each version, with the fields of the JSON's `runs` as attributes.
    differences: each `measure`, `before` and `after`, with the 95% `low` and `high` of the change.
    notes: how the files were read, and every caution.
    """

    def __init__(self, audit: AuditResult) -> None:
        self._audit, self._judged, self._inputs = audit, audit._judged, audit._inputs
        self._copy = shared(audit._document)
        record = self.to_dict()
        self.verdict: str = record["verdict"]
        self.headline: str = record["headline"]
        self.runs = [SimpleNamespace(**version) for version in record["runs"]]
        self.differences: list[dict[str, Any]] = record["differences"]
        self.notes: list[str] = record["notes"]

    def to_json(self) -> str:
        """What `collapsescope compare --json` prints."""
        return tables.dumps(versions.to_json(self._copy.judged))

    def to_text(self) -> str:
        """What `collapsescope compare` prints."""
        return versions.to_text(self._copy.judged)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of the `differences`."""
        import pandas as pd

        return pd.DataFrame(self.differences)

    def figure(self) -> "Figure":
        """The audit's four panels, as a Plotly figure."""
        return self._audit.figure()

    @property
    def _report(self) -> "Report":
        return versions.compose(self._copy)

    def __repr__(self) -> str:
        return self.to_text()


@naming_arguments()
def compare(
    *data: object,
    group: str | Sequence[str] | Mapping[str, str | Sequence[str]] = (),
    date: str | Date | None = None,
    **options: Any,
) -> ComparisonResult | VersionsResult | FleetComparison:
    """Say which of some runs, or of some settings, is better, or that noise could explain it.

    For versions of a model's answers, say what changed and whether range was lost.

    data: whatever `audit` takes, as one argument or several. In a dict, a list stands for the seeds
        of one setting: `{"fix": [a, b, c], "control": [d, e, f]}`.
        Or files or folders of agent transcripts, the oldest first.
    group: which runs are seeds of one setting, where their names do not show it: patterns such as
        `["fix*", "control*"]`, a dict of patterns or run names by setting, or "none".
    date: the report's.
    options: those of `audit`, such as `score="loss", lower_is_better=True`.

    Raises InputError, which names the cause and the way out.
    """
    given = data[0] if len(data) == 1 else data
    if sets := sets_in(given, options):
        return compare_sets(sets, metadata_of(date).date, options)
    if isinstance(given, Mapping):
        given = {
            f"{name}/seed{at}" if isinstance(held, list | tuple) else name: seed
            for name, held in given.items()
            for at, seed in enumerate(as_list(held), 1)
        }
    if isinstance(group, Mapping):
        group = [f"{name}={pattern}" for name, held in group.items() for pattern in as_list(held)]
    audited = audit(given, date=date, **options)
    document = audited._document
    if versions.holds_versions(document.judged):
        return VersionsResult(audited)
    patterns = [str(pattern) for pattern in as_list(group or ())]
    return ComparisonResult(ranking.compare(document.inputs, document.judged, patterns), document)
