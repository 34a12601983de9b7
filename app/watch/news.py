"""What is worth telling about a run, and what pauses it.

A growing run is judged afresh each time, so dates shift and close calls flip. One happening must
still be told once, and pause once.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import COURSES, reaches
from collapsescope.core.collapse.reference import DEFAULT_LENGTH

from .folder import Record
from .told import AlertHistory, seen_by

VERDICTS = tuple(map(str, Verdict))

# A better verdict is told when it has lasted this many steps.
CALM_STEPS = 5
# A finding that a longer run merely no longer bears out is withdrawn when the run has grown by this
# many steps, and by this share.
WITHDRAWAL = 20, 0.25
# A happening's date can move this many steps past the one at which it was told.
DATE_SHIFT = 10
# A score is back when the mean of this share of its values, within these numbers, is.
BACK_OVER = 3, 0.1, 50


class News(NamedTuple):
    """`kind` is a verdict or a course. News that `stands` is true of the run's end."""

    kind: str
    position: int
    pauses: bool
    stands: bool = True


def pause_levels(result: JudgedRun, fail_on: tuple[str, ...]) -> tuple[str, ...]:
    """Learning spends entropy, so beside a score a contraction alone is no reason to pause."""
    return fail_on or ("broken", "untested" if result.measurement.trend is None else "collapsed")


def verdict_news(result: JudgedRun, told: AlertHistory, levels: tuple[str, ...]) -> Iterator[News]:
    """The changes after the last one told; where the past reads otherwise today, what stands."""
    changes = _changes(result, levels)
    last = told.last(VERDICTS) or {"collapse_type": "healthy", "position": -1}
    known, end = _verdict(last), len(told.entropy) - 1
    if known in (muted := _muted(result, levels)):
        known = Verdict.HEALTHY
    then = [verdict for step, verdict in changes if step <= last["position"]][-1:]
    later = [each for each in changes if each[0] > last["position"]]
    if max(then, default=Verdict.HEALTHY) < known:
        # The run has not come back from what, by today's reading, it has yet to reach.
        reached = next((at for at, each in enumerate(later) if each[1] >= known), len(later))
        later = later[reached:]
    standing = changes[-1] if changes else (result.last, Verdict.HEALTHY)
    if not later and (standing[1] >= min(known, Verdict.RECOVERABLE) or _is_old(last, end)):
        later = [standing]
    for step, verdict in later:
        if verdict is not known:
            pauses = verdict > known and reaches(verdict, None, levels)
            pauses = pauses and not _paused_for(told, step, verdict)
            known = verdict
            actual = Verdict(result.judgement.verdicts[step]) if muted else verdict
            yield News(str(actual), step, pauses, (step, verdict) == standing)


def course_news(
    result: JudgedRun, told: AlertHistory, levels: tuple[str, ...], *, settled: bool
) -> Iterator[News]:
    """Only what stands. `settled` says that the course has lasted long enough for a message."""
    course, broke_at = result.judgement.course, result.judgement.broke_at
    last, end = told.last(COURSES), len(told.entropy) - 1
    pauses = reaches(Verdict.HEALTHY, course, [each for each in levels if each in COURSES])
    was_broken = last is not None and last["collapse_type"] == "broken"
    if broke_at is not None:
        if last is None or not was_broken or _came_back(result, last, broke_at):
            yield News("broken", broke_at, pauses and not _same_break(result, told, broke_at))
    elif last is not None and was_broken:
        if _came_back(result, last, end + 1) or _is_old(last, end):
            yield News(course or "steady", end, pauses=False)
    elif course == "spent" and (pauses or settled):
        # It is news again when the run is twice as long, and has had a better score since.
        spent, best = told.last(("spent",)), result.judgement.best_step or 0
        if spent is None or (end >= 2 * seen_by(spent) and best > seen_by(spent)):
            yield News("spent", end, pauses)


def after_rollback(result: JudgedRun, told: AlertHistory) -> Iterator[News]:
    """The run has gone back to before what was last told, so the log says where it stands."""
    verdict, course = result.judgement.verdict, result.judgement.course
    if told.undone and told.undone["collapse_type"] in COURSES:
        yield News(course or "steady", len(told.entropy) - 1, pauses=False)
    elif (last := told.last(VERDICTS)) is None or verdict <= _verdict(last):
        yield News(str(verdict), result.last, pauses=False)


def halfway_back(result: JudgedRun) -> Record:
    """What a break's entry keeps, to tell later whether the score has come back."""
    trend = result.measurement.trend
    if trend is None or trend.broke is None:
        return {}
    return {"score": trend.score.name, "score_back_at": (trend.best + trend.now) / 2}


def _changes(result: JudgedRun, levels: tuple[str, ...]) -> list[tuple[int, Verdict]]:
    """Each change of verdict that is worth a message. Trials that succeed need no calm steps."""
    judgement = result.judgement
    steps = np.flatnonzero(judgement.verdicts >= 0)
    codes = judgement.verdicts[steps]
    # A break has its own message, and one odd step needs none.
    slight = judgement.verdict is Verdict.WARNING and set(judgement.signs) <= {"broken", "one step"}
    if slight and not reaches(Verdict.WARNING, None, levels):
        codes[steps >= judgement.since] = Verdict.HEALTHY
    codes[np.isin(codes, _muted(result, levels))] = Verdict.HEALTHY
    # What is over within the opening steps was a glitch.
    opening = codes[: DEFAULT_LENGTH + 1][::-1]
    opening[:] = np.minimum.accumulate(opening)
    found, known = [], Verdict.HEALTHY
    for start in np.flatnonzero(np.diff(codes, prepend=0)).tolist():
        verdict, calm = Verdict(codes[start]), codes[start : start + CALM_STEPS]
        at_once = verdict > known or verdict is Verdict.RECOVERABLE
        lasted = len(calm) == CALM_STEPS and calm.max() == verdict
        if verdict is not known and (at_once or lasted):
            found.append((int(steps[start]), known := verdict))
    return found


def _muted(result: JudgedRun, levels: tuple[str, ...]) -> tuple[Verdict, ...]:
    """Beside a score, the course speaks for a run that narrows, unless that is to pause it."""
    speaks = result.measurement.trend is not None and not reaches(Verdict.UNTESTED, None, levels)
    return (Verdict.WARNING, Verdict.UNTESTED) if speaks else ()


def _verdict(entry: Record) -> Verdict:
    return Verdict[entry["collapse_type"].upper()]


def _is_old(entry: Record, end: int) -> bool:
    steps, share = WITHDRAWAL
    return end - seen_by(entry) >= max(steps, share * seen_by(entry))


def _pauses(told: AlertHistory, kinds: tuple[str, ...]) -> list[Record]:
    paused = (each for each in told.entries if each.get("action_taken") == "pause_and_notify")
    return [each for each in paused if each["collapse_type"] in kinds]


def _paused_for(told: AlertHistory, step: int, verdict: Verdict) -> bool:
    """Whether this verdict had begun when it, or a worse one, last paused the run."""
    return any(step <= seen_by(each) for each in _pauses(told, VERDICTS[verdict:]))


def _same_break(result: JudgedRun, told: AlertHistory, broke_at: int) -> bool:
    """Also one that an earlier release, which knew no breaks, paused for as a contraction."""
    earlier = [each for each in _pauses(told, VERDICTS) if "course" not in each]
    return any(
        broke_at <= seen_by(each) + DATE_SHIFT and not _came_back(result, each, broke_at)
        for each in _pauses(told, ("broken",)) + earlier
    )


def _came_back(result: JudgedRun, entry: Record, before: int) -> bool:
    """Whether the break of this entry healed, between its telling and the step `before`."""
    run, since = result.measurement.run, slice(seen_by(entry) + 1, before)
    scores = [each for each in (run.trajectory.score, run.held_out) if each]
    score = next((each for each in scores if each.name == entry.get("score")), None)
    if score is None:
        series = [run.trajectory.entropy, *(each.values for each in scores[:1])]
        return "course" in entry and not any(np.isnan(each[since]).all() for each in series)
    least, share, most = BACK_OVER
    width = int(np.clip(share * np.count_nonzero(~np.isnan(score.values[:before])), least, most))
    over = (score.values[since] - entry["score_back_at"]) * (-1 if score.lower_is_better else 1)
    over = over[~np.isnan(over)]
    return len(over) >= width and bool(sliding_window_view(over, width).mean(axis=1).max() > 0)
