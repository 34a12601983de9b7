"""What is worth telling about a run, and what pauses it.

A growing run is judged afresh each time, so dates shift and close calls flip. One happening must
still be told once, and pause once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from collapsescope.app.findings.finding import Finding
from collapsescope.app.judged import JudgedRun
from collapsescope.app.result import course_of
from collapsescope.core.collapse import Trajectory, Verdict
from collapsescope.core.collapse.judgement import COURSES, reaches
from collapsescope.core.series import Floats

from .folder import Record, identity

VERDICTS = tuple(map(str, Verdict))

# Logs name a run by its entropies at so many steps, so this number cannot change.
OPENING_STEPS = 5
# A better verdict is told when it has lasted this many steps.
CALM_STEPS = 5
# What a longer run merely no longer bears out is withdrawn when the run has grown by this much.
WITHDRAWAL_STEPS, WITHDRAWAL_SHARE = 20, 0.25
# A break's date can move this many steps past the one at which it was told.
MAX_DATE_SHIFT = 10
# A score is back when its mean is, over this share of its values, within these numbers.
RETURN_SHARE, MIN_RETURN_VALUES, MAX_RETURN_VALUES = 0.1, 3, 50


class Alert(NamedTuple):
    """`kind` is a verdict, a course or a finding's. One that `stands` is true of the run's end."""

    kind: str
    position: int
    pauses: bool
    stands: bool = True
    finding: Finding | None = None


@dataclass
class AlertHistory:
    """What the log has told of one run.

    `entries` are those that still hold; `undone` is the last of those that a rollback undid. An
    entry has the `position` that it is about, and the last one `seen` when it was made.
    """

    series: str
    values: Floats
    entries: list[Record]
    last_id: str
    undone: Record | None = None

    @classmethod
    def of(
        cls, run: JudgedRun, as_read: Trajectory, source: str, logged: Sequence[Record]
    ) -> "AlertHistory":
        """A file that is replaced by another run opens with other entropies, and starts afresh.

        They are taken `as_read`: the states of text change as it grows, and its outputs do not.
        """
        values = as_read.judged_values
        opening = values[as_read.measured[:OPENING_STEPS]].round(9).tolist()
        series = identity(source, run.name, identity(opening))
        own = [entry for entry in logged if entry["series"] == series]
        entries = _format_1_entries(logged, series, run)
        for entry in own:
            if "order" in entry:
                entries = [*entries[: entry["order"]], entry]
        history = cls(series, values, entries, own[-1]["id"] if own else "")
        while entries and not history._holds(entries[-1]):
            undone = entries.pop()
            history.undone = history.undone or undone
        return history

    @property
    def end(self) -> int:
        return len(self.values) - 1

    def last(self, *kinds: str) -> Record | None:
        told = [entry for entry in self.entries if entry["collapse_type"] in kinds]
        return told[-1] if told else None

    def pauses(self, *kinds: str) -> list[Record]:
        return [
            entry
            for entry in self.entries
            if entry["collapse_type"] in kinds and entry.get("action_taken") == "pause_and_notify"
        ]

    def is_old(self, entry: Record) -> bool:
        return self.end - _seen(entry) >= max(WITHDRAWAL_STEPS, WITHDRAWAL_SHARE * _seen(entry))

    def add(self, alert: Alert, fields: Record) -> Record:
        """Each id follows from the one before, so a watcher that is killed finds the same again."""
        seen = self.end if alert.stands else alert.position
        self.last_id = identity(self.series, self.last_id, alert.position, alert.kind)
        entry = {
            "collapse_type": alert.kind,
            "action_taken": "pause_and_notify" if alert.pauses else "notify",
            **fields,
            "series": self.series,
            "position": alert.position,
            "seen": seen,
            "order": len(self.entries),
            "mark": self._mark(alert.position, seen),
        }
        self.entries.append(entry)
        return entry

    def _mark(self, position: int, seen: int) -> float | None:
        """A value that a rollback would change. The newest step may gain rows, so it marks none."""
        value = self.values[max(min(position, seen - 1), 0)]
        return None if np.isnan(value) else round(float(value), 9)

    def _holds(self, entry: Record) -> bool:
        if entry["position"] > self.end:
            return False
        return "mark" not in entry or entry["mark"] == self._mark(entry["position"], entry["seen"])


def _seen(entry: Record) -> int:
    return int(entry["seen" if "seen" in entry else "position"])


def _format_1_entries(logged: Sequence[Record], series: str, run: JudgedRun) -> list[Record]:
    """Those of the last run that format 1 logged, unless another has taken its place since.

    It named a run by its baseline, which is not always the opening; but it quoted H at each step.
    """
    earlier = [entry for entry in logged if "order" not in entry]
    later = [entry for entry in logged if "order" in entry]
    if not earlier or (later and later[0]["series"] != series):
        return []

    def fits(entry: Record) -> bool:
        entropy, at = run.measurement.trajectory.entropy, entry["position"]
        if at >= len(entropy) or run.label(at) != entry.get("step"):
            return False
        return run.text is not None or f"H is {entropy[at]:.2f} " in entry["evidence"]

    last_run = [entry for entry in earlier if entry["series"] == earlier[-1]["series"]]
    return [entry for entry in last_run if entry["series"] == series or fits(entry)]


def pause_levels(run: JudgedRun, fail_on: tuple[str, ...]) -> tuple[str, ...]:
    """Learning spends entropy, so beside a score a contraction alone is no reason to pause."""
    return fail_on or ("broken", "untested" if run.measurement.trend is None else "collapsed")


def _verdict_pauses(verdict: Verdict, levels: Sequence[str]) -> bool:
    return reaches(verdict, None, [level for level in levels if level in VERDICTS])


def verdict_alerts(run: JudgedRun, history: AlertHistory, levels: Sequence[str]) -> Iterator[Alert]:
    """The changes after the last one told; where the past reads otherwise today, what stands."""
    # Beside a score, the course speaks for a run that narrows, unless that is to pause it.
    muted: tuple[Verdict, ...] = ()
    if run.measurement.trend is not None and not _verdict_pauses(Verdict.UNTESTED, levels):
        muted = Verdict.WARNING, Verdict.UNTESTED
    changes = _verdict_changes(run, levels, muted)
    last = history.last(*VERDICTS) or {"collapse_type": "healthy", "position": -1}
    known = Verdict.HEALTHY if _verdict_of(last) in muted else _verdict_of(last)

    earlier = [verdict for step, verdict in changes if step <= last["position"]]
    later = [(step, verdict) for step, verdict in changes if step > last["position"]]
    if (earlier[-1] if earlier else Verdict.HEALTHY) < known:
        # The run has not come back from what, by today's reading, it has yet to reach.
        while later and later[0][1] < known:
            del later[0]
    standing = changes[-1] if changes else (run.last, Verdict.HEALTHY)
    if not later and (standing[1] >= min(known, Verdict.RECOVERABLE) or history.is_old(last)):
        later = [standing]

    for step, verdict in later:
        if verdict is known:
            continue
        has_paused = any(step <= _seen(entry) for entry in history.pauses(*VERDICTS[verdict:]))
        pauses = verdict > known and _verdict_pauses(verdict, levels) and not has_paused
        known = verdict
        unmuted = Verdict(run.judgement.verdicts[step]) if muted else verdict
        yield Alert(str(unmuted), step, pauses, stands=(step, verdict) == standing)


def _verdict_of(entry: Record) -> Verdict:
    return Verdict[entry["collapse_type"].upper()]


def _verdict_changes(
    run: JudgedRun, levels: Sequence[str], muted: tuple[Verdict, ...]
) -> list[tuple[int, Verdict]]:
    """Each one that is worth a message. Trials that succeed need no calm steps."""
    judgement = run.judgement
    steps = np.flatnonzero(judgement.verdicts >= 0)
    codes = judgement.verdicts[steps]
    # A break has its own message, and one odd step needs none.
    slight = judgement.verdict is Verdict.WARNING and set(judgement.signs) <= {"broken", "one step"}
    if slight and not _verdict_pauses(Verdict.WARNING, levels):
        codes[steps >= judgement.since] = Verdict.HEALTHY
    codes[np.isin(codes, muted)] = Verdict.HEALTHY
    # What is over within the opening steps was a glitch.
    opening = codes[: OPENING_STEPS + 1][::-1]
    opening[:] = np.minimum.accumulate(opening)
    changes, known = [], Verdict.HEALTHY
    for start in np.flatnonzero(np.diff(codes, prepend=0)).tolist():
        verdict, following = Verdict(codes[start]), codes[start : start + CALM_STEPS]
        at_once = verdict > known or verdict is Verdict.RECOVERABLE
        lasted = len(following) == CALM_STEPS and following.max() == verdict
        if verdict is not known and (at_once or lasted):
            changes.append((int(steps[start]), verdict))
            known = verdict
    return changes


def course_alerts(
    run: JudgedRun, history: AlertHistory, levels: Sequence[str], *, stays_spent: bool
) -> Iterator[Alert]:
    """Only what stands. `stays_spent` says that this course has lasted enough for a message."""
    course, broke_at, end = course_of(run), run.judgement.broke_at, history.end
    pauses = reaches(Verdict.HEALTHY, course, [level for level in levels if level in COURSES])
    last = history.last(*COURSES)
    told_break = last if last and last["collapse_type"] == "broken" else None
    if broke_at is not None:
        if told_break is None or _came_back(run, told_break, broke_at):
            yield Alert("broken", broke_at, pauses and not _has_paused(run, history, broke_at))
    elif told_break is not None:
        if _came_back(run, told_break, end + 1) or history.is_old(told_break):
            yield Alert(course or "steady", end, pauses=False)
    elif course == "spent" and (pauses or stays_spent):
        # It is news again when the run is twice as long, and has had a better score since.
        spent, best = history.last("spent"), run.judgement.best_step or 0
        if spent is None or (end >= 2 * _seen(spent) and best > _seen(spent)):
            yield Alert("spent", end, pauses)


def finding_alerts(
    run: JudgedRun, history: AlertHistory, found: Iterable[Finding], levels: Sequence[str]
) -> Iterator[Alert]:
    """A kind is told once, and again only if it began anew, well after that."""
    steps = run.source.steps
    for finding in found:
        told = history.last(finding.kind)
        stalls = finding.advice is not None and finding.advice.stalls
        named = finding.kind in levels or (stalls and not {"spent", "stalled"}.isdisjoint(levels))
        pauses = named and finding.prominent
        is_new = told is None or (
            history.is_old(told) and finding.since in steps[_seen(told) + MAX_DATE_SHIFT :]
        )
        if is_new or (pauses and not history.pauses(finding.kind)):
            yield Alert(finding.kind, history.end, pauses, finding=finding)


def rollback_alerts(run: JudgedRun, history: AlertHistory, undone: Record) -> Iterator[Alert]:
    """The run has gone back to before what was last told, so the log says where it stands."""
    verdict, last = run.judgement.verdict, history.last(*VERDICTS)
    if undone["collapse_type"] not in VERDICTS:
        yield Alert(run.judgement.course or "steady", history.end, pauses=False)
    elif last is None or verdict <= _verdict_of(last):
        yield Alert(str(verdict), run.last, pauses=False)


def return_level(run: JudgedRun) -> Record:
    """What a break's entry keeps, to tell later whether the score has come halfway back."""
    trend = run.measurement.trend
    if trend is None or trend.broke is None:
        return {}
    return {"score": trend.score.name, "score_back_at": (trend.best + trend.now) / 2}


def _has_paused(run: JudgedRun, history: AlertHistory, broke_at: int) -> bool:
    """For this break. Format 1 knew no breaks, and paused for them as contractions."""
    format_1 = [entry for entry in history.pauses(*VERDICTS) if "course" not in entry]
    return any(
        broke_at <= _seen(entry) + MAX_DATE_SHIFT and not _came_back(run, entry, broke_at)
        for entry in history.pauses("broken") + format_1
    )


def _came_back(run: JudgedRun, entry: Record, before: int) -> bool:
    """Whether the break of this entry healed, between its telling and the step `before`."""
    measured, since = run.measurement.run, slice(_seen(entry) + 1, before)
    scores = [score for score in (measured.trajectory.score, *measured.held_out_scores) if score]
    score = next((score for score in scores if score.name == entry.get("score")), None)
    if score is None:
        # The log had turned to NaN.
        series = [measured.trajectory.judged_values, *(score.values for score in scores[:1])]
        return "course" in entry and not any(np.isnan(values[since]).all() for values in series)
    logged = np.count_nonzero(~np.isnan(score.values[:before]))
    width = int(np.clip(RETURN_SHARE * logged, MIN_RETURN_VALUES, MAX_RETURN_VALUES))
    excess = (score.values[since] - entry["score_back_at"]) * score.sign
    excess = excess[~np.isnan(excess)]
    return len(excess) >= width and bool(sliding_window_view(excess, width).mean(axis=1).max() > 0)
