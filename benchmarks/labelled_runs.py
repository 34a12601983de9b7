"""The public training runs in ../shared/data/runs, whose courses are model-labelled."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from collapsescope.app import pipeline
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe

FOLDER = Path(__file__).parents[2] / "shared/data/runs"


@dataclass(frozen=True, eq=False)
class Labelled:
    """`labels` are the courses that are fair; none where the run is unclear."""

    path: Path
    project: str
    labels: tuple[str, ...]
    broke_at: float | None
    audited: JudgedRun

    @property
    def broken(self) -> bool:
        return self.labels == ("broken",)


@cache
def labelled_runs() -> list[Labelled]:
    with (FOLDER / "MANIFEST.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [
        Labelled(
            path := FOLDER / row["file"],
            row["source_repo"],
            () if row["label"] == "unclear" else tuple(row["label"].split("|")),
            float(row["broke_at"]) if row["broke_at"] else None,
            pipeline.audit(pipeline.Inputs((Source.from_path(path),)), Recipe()).results[0],
        )
        for row in rows
    ]
