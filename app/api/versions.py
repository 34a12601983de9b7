"""What `collapsescope.compare` returns for versions of a model."""

import json
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from collapsescope.app import tables
from collapsescope.app.reports import versions
from collapsescope.app.store.sharing import shared

from .arguments import PathLike, naming_arguments, output_path
from .results import AuditResult

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure


class VersionsResult:
    """The last version's answers against the first's.

    verdict, headline: as in an audit of the same files.
    runs: each version, with the fields of the JSON's `runs` as attributes.
    differences: each `measure`, `before` and `after`, with the 95% `low` and `high` of the change.
    notes: how the files were read, and every caution.
    """

    def __init__(self, audit: AuditResult) -> None:
        self._audit, self._judged = audit, audit._judged
        self._copy = shared(replace(audit._case, confidential=audit._confidential))
        record = self.to_dict()
        self.verdict: str = record["verdict"]
        self.headline: str = record["headline"]
        self.runs = [SimpleNamespace(**version) for version in record["runs"]]
        self.differences: list[dict[str, Any]] = record["differences"]
        self.notes: list[str] = record["notes"]

    def to_json(self) -> str:
        """What `collapsescope compare --json` prints."""
        return tables.dumps(versions.to_json(self._copy.judged))

    def to_dict(self) -> dict[str, Any]:
        """The same, parsed."""
        return dict(json.loads(self.to_json()))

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

    @naming_arguments()
    def save_report(self, path: PathLike) -> None:
        """Write the report, as PDF or HTML by the name's ending."""
        from collapsescope.app.reports.render import save

        save(versions.compose(self._copy), output_path(path, self._audit._case.inputs.leaves))

    def __repr__(self) -> str:
        return self.to_text()
