"""Real runs fed to the watcher as they grew: which it pauses, and how soon."""

import math
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collapsescope.app.result import worst_run
from collapsescope.app.watch.folder import Folder, Record
from collapsescope.app.watch.follower import Follower, WatchSettings
from collapsescope.app.watch.notify import Notifier, respond

from .labelled_runs import Labelled, labelled_runs
from .tools import Row

# A longer run is fed in this many blocks.
MOST_UPDATES = 300


class Followed(NamedTuple):
    """`told` has each log entry, with the label of the run's newest step when it was made."""

    run: Labelled
    told: list[tuple[float, Record]]

    @property
    def pauses(self) -> list[float]:
        return [step for step, entry in self.told if entry["recovery_status"] == "paused"]

    @property
    def delay(self) -> float | None:
        """To the last pause, since an earlier one was for a break that healed."""
        return self.pauses[-1] - (self.run.broke_at or 0) if self.pauses else None


def follow(file: Path) -> Iterator[tuple[float, Record]]:
    """With the default options, and to the end whatever pauses."""
    header, *rows = file.read_bytes().splitlines(keepends=True)
    block = math.ceil(len(rows) / MOST_UPDATES)
    with tempfile.TemporaryDirectory() as name:
        folder, growing = Folder(Path(name)), Path(name) / file.name
        follower, notifier = Follower(growing, folder, WatchSettings()), Notifier(folder.path, "")
        with growing.open("wb", buffering=0) as log:
            log.write(header)
            for start in range(0, len(rows), block):
                log.write(b"".join(rows[start : start + block]))
                for events in follower.poll():
                    for entry in respond(events, folder, notifier):
                        assert follower.trajectory.judged is not None
                        yield float(worst_run(follower.trajectory.judged).source.axis[-1]), entry


def follow_all() -> list[Followed]:
    """The runs that are not labelled unclear."""
    return [Followed(each, list(follow(each.path))) for each in labelled_runs() if each.labels]


def rows(followed: list[Followed]) -> Iterator[Row]:
    broken = [each for each in followed if each.run.broken]
    sound = [each for each in followed if "broken" not in each.run.labels]
    delays = [delay for each in broken if (delay := each.delay) is not None]
    yield Row("Watch: broken runs paused", f"{len(delays)} of {len(broken)}")
    if delays:
        spread = f"median {statistics.median(delays):g}, from {min(delays):g} to {max(delays):g}"
        yield Row("Watch: steps from the labelled break to the pause", spread)
    paused = sum(bool(each.pauses) for each in sound)
    yield Row("Watch: sound runs ever paused", f"{paused} of {len(sound)}")
    twice = sum(len(each.pauses) > 1 for each in followed)
    yield Row("Watch: runs paused more than once", f"{twice} of {len(followed)}")
    yield Row("Watch: most messages about one run", str(max(len(each.told) for each in followed)))
