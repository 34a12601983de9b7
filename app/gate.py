"""The exit status under `--fail-on`. A question that could not be answered never passes."""

from collections.abc import Iterator, Sequence

from collapsescope.app import findings
from collapsescope.app.errors import InputError, quote
from collapsescope.app.judged import JudgedRun, JudgedRuns
from collapsescope.app.result import course_of, outcome_of
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import COURSES, reaches

MOST_GAPS_NAMED = 3


def levels() -> tuple[str, ...]:
    """All that `--fail-on` takes: verdicts, courses, and the kinds of finding."""
    # A caution is never prominent, so a gate on it would always pass.
    kinds = (kind for kind in findings.checks() if kind != "caution")
    return (*map(str, Verdict), "spent", "stalled", "broken", *kinds)


def trips(run: JudgedRun, judged: JudgedRuns, fail_on: Sequence[str]) -> bool:
    """Whether a run is as bad as any of these verdicts or courses, or has any of these findings."""
    kinds = [level for level in fail_on if level in findings.checks()]
    others = [level for level in fail_on if level not in kinds]
    if reaches(run.verdict, course_of(run), others):
        return True
    found = (finding for kind in kinds for finding in findings.of_kind(kind, run, judged))
    return any(finding.prominent for finding in found)


def exit_status(judged: JudgedRuns, fail_on: Sequence[str]) -> int:
    """1 if any run trips the gate, else 0. Raises InputError where a run could not be judged."""
    if any(trips(run, judged, fail_on) for run in judged.results):
        return 1
    gaps = list(_gaps(judged, fail_on)) if fail_on else []
    if gaps:
        more = f" And {len(gaps) - MOST_GAPS_NAMED:,} more." if gaps[MOST_GAPS_NAMED:] else ""
        raise InputError(
            f"--fail-on cannot pass, since not everything could be judged. "
            f"{' '.join(gaps[:MOST_GAPS_NAMED])}{more} Mend those, or leave them out."
        )
    return 0


def _gaps(judged: JudgedRuns, fail_on: Sequence[str]) -> Iterator[str]:
    yield from judged.measured.skipped_notes
    for unread in judged.dataset.unread:
        yield f"{quote(unread.name, 80)} could not be read: {unread.reason.rstrip('.')}."
    for run in judged.results:
        for level in dict.fromkeys(fail_on):
            lacking = _lacking(run, level)
            if lacking:
                yield f"To check run {quote(run.name)} for {level} takes {lacking}."


def _lacking(run: JudgedRun, level: str) -> str | None:
    if level in COURSES and course_of(run) is None:
        return "a score, such as a reward"
    if level in map(str, Verdict) and run.verdict is None:
        return "an entropy"
    if level == "stalled" and outcome_of(run).decided_by == "not_learning":
        return "a longer run"
    check = findings.checks().get("not_learning" if level == "stalled" else level)
    if check is None:
        return None
    return check.missing(run) if check.applies(run) else "another kind of log"
