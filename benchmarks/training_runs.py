"""The public runs in ../shared/data/training, read with no options. They are model-labelled."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from collapsescope.app import pipeline
from collapsescope.app.judged import JudgedRun
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe

FOLDER = Path(__file__).parents[2] / "shared/data/training"


@dataclass(frozen=True, eq=False)
class Training:
    """`row` is its line of the manifest."""

    path: Path
    row: dict[str, str]
    audited: JudgedRun

    @property
    def truth(self) -> Literal["broken", "silent", "sound", "unclear"]:
        """A silent run fails without breaking."""
        labels = set(self.row["label"].split("|"))
        if labels == {"broken"}:
            return "broken"
        if self.row["silent"]:
            return "silent"
        return "unclear" if labels & {"broken", "unclear"} else "sound"


@cache
def training_runs() -> list[Training]:
    """A run that is refused stops the benchmark."""
    with (FOLDER / "MANIFEST.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    runs = []
    for row in rows:
        path = FOLDER / row["file"]
        [audited] = pipeline.audit(pipeline.Inputs((Source.from_path(path),)), Recipe()).results
        runs.append(Training(path, row, audited))
    return runs
