"""Many runs, in one table or in a folder, beside a single run; as whole processes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from support import trainer_log

from .tools import COMMAND, Row, process_cost

COURSES = ("steady", "learning", "spent", "broken")


def write_runs(path: Path, runs: int, steps: int = 20) -> Path:
    """Many short trainer's logs in one table, a quarter on each course."""
    logs = [trainer_log(course, steps).splitlines() for course in COURSES]
    rows = (f"run_{run},{row}\n" for run in range(runs) for row in logs[run % 4][1:])
    path.write_text(f"run,{logs[0][0]}\n" + "".join(rows))
    return path


def write_folder(folder: Path, runs: int, steps: int = 200) -> Path:
    folder.mkdir()
    logs = [trainer_log(course, steps) for course in COURSES]
    for run in range(runs):
        (folder / f"run_{run}.csv").write_text(logs[run % 4])
    return folder


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one, many = (
            process_cost([COMMAND, "audit", path, "--report", folder / "report.pdf"])
            for path in (write_runs(folder / "one.csv", 1), write_runs(folder / "many.csv", 5000))
        )
        files = process_cost([COMMAND, "audit", write_folder(folder / "runs", 1000)])
    ratio = many.cpu_seconds / one.cpu_seconds
    yield Row("A PDF report of one run of 20 steps", str(one))
    yield Row("Of 5,000 such runs", f"{many}: {ratio:.0f} times the CPU time")
    yield Row("A folder of 1,000 runs of 200 steps, judged", str(files))
