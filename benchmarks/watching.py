"""How soon the watcher reports, and what an update costs as the file grows."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from collapsescope.app.dashboard.live_feed import Feed

from .reading import write_events
from .tools import COMMAND, Row


def _update_ms(folder: Path, rows: int, steps: int) -> float:
    file = write_events(folder / "events.csv", rows, steps)
    follower, times = Feed(file, folder).follower, []
    list(follower.poll())
    for step in range(steps, steps + 9):
        with file.open("a") as more:
            more.writelines(f"{step},state_{at % 50}\n" for at in range(500))
        start = time.perf_counter()
        list(follower.poll())
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few, many, long = (
            _update_ms(folder, *shape)
            for shape in ((100_000, 200), (10_000_000, 200), (1_000_000, 2000))
        )
        yield Row(
            "Watch: an update after 10M rows, over one after 100,000 (200 steps)",
            f"{many / few:.2f} ({many:.0f} ms)",
            "about 1",
        )
        yield Row(
            "Watch: an update after 2,000 steps, over one after 200",
            f"{long / few:.2f} ({long:.0f} ms)",
            "about 1",
        )

        file = folder / "run.csv"
        file.write_text("step,entropy\n" + "".join(f"{step},2\n" for step in range(10)))
        with subprocess.Popen(
            [COMMAND, "watch", file], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as watcher:
            watcher.stderr.readline()
            with file.open("a") as more:
                more.write("10,0\n")
            start = time.perf_counter()
            watcher.stdout.readline()
            seconds = time.perf_counter() - start
            watcher.kill()
        yield Row("Watch: from a write to its event", f"{seconds:.2f} s", "under 2 s")
