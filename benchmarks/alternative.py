"""From a 500,000-row file to a saved report, as whole processes, beside Evidently."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from .reading import write_events
from .tools import COMMAND, Row, process_cost

PYTHON = Path(sys.prefix) / "evidently/bin/python"

# Its stock drift report, comparing the second half of the steps with the first.
_EVIDENTLY = """
import sys, pandas
from evidently import Report
from evidently.presets import DataDriftPreset
rows = pandas.read_csv(sys.argv[1])
late = rows.step >= rows.step.median()
result = Report([DataDriftPreset()]).run(rows[late][["state"]], rows[~late][["state"]])
result.save_html(sys.argv[2])
"""


def run() -> Iterator[Row]:
    if not PYTHON.exists():
        yield Row("Beside Evidently", "skipped: `make bench` installs it")
        return
    with (
        tempfile.TemporaryDirectory() as name,
        patch.dict(os.environ, DO_NOT_TRACK="1", EVIDENTLY_DISABLE_TELEMETRY="1"),
    ):
        folder = Path(name)
        data = write_events(folder / "events.csv", 500_000, 100)
        theirs = process_cost([PYTHON, "-c", _EVIDENTLY, data, folder / "e.html"], 5)
        for suffix in ("html", "pdf"):
            ours = process_cost([COMMAND, "audit", data, "--report", folder / f"r.{suffix}"], 5)
            speed, memory = theirs.seconds / ours.seconds, ours.megabytes / theirs.megabytes
            cpu = theirs.cpu_seconds / ours.cpu_seconds
            yield Row(
                f"500,000 rows to a saved {suffix.upper()} report, beside Evidently 0.7 ({theirs})",
                f"{speed:.1f} times as fast ({cpu:.1f} by CPU time), "
                f"in {memory:.0%} of the memory ({ours})",
            )
