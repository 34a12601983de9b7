"""The course on real training runs, beside two other alarms: python -m benchmarks real_runs"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from collapsescope.core.collapse import Trajectory, judge, measure
from collapsescope.core.collapse.score import RULE

from . import followed_runs, rlwatch_alarms
from .labelled_runs import FOLDER, Labelled, labelled_runs
from .left_out import chosen, left_out
from .tools import Row

MOST_CHANGES, SPACINGS, LEAST_ROWS = 6, (10, 100), 5


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({np.mean(hits):.0%})"


def _has_halved(run: Labelled) -> bool:
    """Whether the mean of five steps was ever under half that of the first five."""
    log = run.audited.measurement.trajectory
    means = np.convolve(log.entropy[log.measured], np.ones(5) / 5, "valid")
    return bool(np.any(means < means[0] / 2))


def _rlwatch(run: Labelled) -> bool:
    log = run.audited.measurement.trajectory
    return (
        rlwatch_alarms.first_alarm(run.audited.source.axis, log.entropy, log.score.values)
        is not None
    )


def _changes(run: Labelled) -> int:
    verdicts = run.audited.judgement.verdicts
    return int(np.count_nonzero(np.diff(verdicts[verdicts >= 0])))


def _same_when_thinned(run: Labelled) -> bool:
    log = run.audited.measurement.trajectory
    verdicts = set()
    for every in (each for each in SPACINGS if len(log.measured) >= LEAST_ROWS * each):
        kept = log.measured[::every]
        thin = Trajectory.from_metrics(log.entropy[kept])
        if log.score is not None:
            thin = thin.scored(replace(log.score, values=log.score.values[kept], not_a_number=None))
        verdicts.add(judge(measure(thin)).verdict)
    return verdicts <= {run.audited.judgement.verdict}


def run() -> Iterator[Row]:
    if not FOLDER.is_dir():
        yield Row("Real runs", "skipped: the public data in ../shared/data is not here")
        return
    every = labelled_runs()
    scored = [each for each in every if each.labels]
    broken, sound = ([each for each in scored if each.broken is kind] for kind in (True, False))
    found = left_out(scored)

    def both(runs: list[Labelled], hit: Callable[..., bool]) -> str:
        """With the run's project left out of the tuning; then as shipped."""
        held = [hit(each, found[each].course, found[each].dated) for each in runs]
        judged = [(each, each.audited.judgement) for each in runs]
        shipped = [hit(e, j.course, e.broken and e.dated_rightly(j.broke_at)) for e, j in judged]
        return f"{_share(held)}; as shipped, {sum(shipped)}"

    yield Row(
        "Course agrees with the label",
        both(scored, lambda run, course, _: course in run.labels),
        "90% or more",
    )
    yield Row(
        "Broken runs told to roll back, and dated within a tenth of the run",
        both(broken, lambda _, course, dated: course == "broken" and dated),
        "all",
    )
    yield Row(
        "Sound runs told to stop or roll back",
        both(sound, lambda _, course, __: course == "broken"),
        "3% at most",
    )
    yield from followed_runs.rows(followed_runs.follow_all())
    alarms: dict[str, Callable[[Labelled], bool]] = {
        "This rule, left out": lambda run: found[run].alarm is not None,
        '"Entropy has halved"': _has_halved,
    } | ({} if rlwatch_alarms.SKIPPED else {"rlwatch's critical alerts": _rlwatch})
    for name, alarm in alarms.items():
        shares = (_share([alarm(each) for each in runs]) for runs in (broken, sound))
        yield Row(f"{name}: alarms on broken runs; on sound runs", "; ".join(shares))
    if rlwatch_alarms.SKIPPED:
        yield Row("rlwatch", rlwatch_alarms.SKIPPED)
    yield Row(
        f"Runs whose verdict changes more than {MOST_CHANGES} times",
        _share([_changes(each) > MOST_CHANGES for each in every]),
        "3% at most",
    )
    long = [each for each in every if len(each.audited.measurement.judged) >= 10 * LEAST_ROWS]
    yield Row(
        "The same final verdict from every 10th and 100th row",
        _share([_same_when_thinned(each) for each in long]),
        "all",
    )
    yield Row(
        "The shipped constants are those that all projects choose", str(chosen(scored) == RULE)
    )
