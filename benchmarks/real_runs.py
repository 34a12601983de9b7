"""The course on real training runs, beside two other alarms: python -m benchmarks real_runs"""

from collections.abc import Callable, Iterator

import numpy as np

from collapsescope.app.result import RunOutcome, outcome_of
from collapsescope.core.collapse.falls import RULE

from . import followed_runs, other_alarms
from .left_out import chosen, is_wrong, left_out
from .tools import Row
from .training_runs import FOLDER, Training, training_runs


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.1%})"


def _is_dated_rightly(run: Training, found: RunOutcome) -> bool:
    error = abs(float(found.broke_at or np.inf) - float(run.row["broke_at"]))
    return bool(error <= np.ptp(run.audited.source.axis) / 10)


def run() -> Iterator[Row]:
    if not FOLDER.is_dir():
        yield Row("Real runs", "skipped: the public data in ../shared/data is not here")
        return
    every = training_runs()
    scored = [run for run in every if run.truth != "unclear"]
    broken, silent, sound = (
        [run for run in scored if run.truth == truth] for truth in ("broken", "silent", "sound")
    )
    apart = left_out(scored)

    def both(runs: list[Training], hit: Callable[[Training, RunOutcome], bool]) -> str:
        """With the run's project left out of the tuning; then as shipped."""
        shipped = sum(hit(run, outcome_of(run.audited)) for run in runs)
        return f"{_share([hit(run, apart[run]) for run in runs])}; as shipped, {shipped}"

    def is_right(run: Training, found: RunOutcome) -> bool:
        return not is_wrong(run, found)

    yield Row(
        "Logs with no entropy, judged", str(sum(not run.audited.has_entropy for run in every))
    )
    yield Row("Broken runs told to roll back", both(broken, is_right))
    dated = [run for run in broken if run.row["broke_at"]]
    yield Row("Breaks dated within a tenth of the run", both(dated, _is_dated_rightly))
    yield Row("Silent failures not told to carry on", both(silent, is_right))
    for course in ("broken", "stalled"):
        called = both(sound, lambda _, found, course=course: found.course == course)
        yield Row(f"Sound runs called {course}", called)
    wrong = [run.path.name.removesuffix(".csv.gz") for run in scored if is_wrong(run, apart[run])]
    yield Row("Wrong, left out", ", ".join(wrong))
    yield Row(
        "The shipped constants are those that all projects choose", str(chosen(scored) == RULE)
    )

    def is_flagged(run: Training) -> bool:
        """A spent run is told to test a fix, but that is no alarm."""
        found = apart[run]
        return bool(found.findings) or found.action in ("watch", "roll_back")

    alarms = {
        "collapsescope, left out: any alarm or warning": is_flagged
    } | other_alarms.installed()
    for name, alarm in alarms.items():
        shares = (_share([alarm(run) for run in runs]) for runs in (broken, silent, sound))
        yield Row(f"{name}: on broken runs; silent; sound", "; ".join(shares))
    yield from followed_runs.rows(followed_runs.follow_all())
