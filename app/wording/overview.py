"""Several runs side by side."""

from collections import Counter
from typing import Any

from collapsescope.app.errors import counted
from collapsescope.app.judged import JudgedRuns
from collapsescope.core.collapse import Judgement, Verdict

from . import course
from . import verdict as wording

_PHRASES = {"warning": "with a warning", "untested": "contracted and untested"}


def standing(judgement: Judgement) -> str:
    """In a word: the course, unless there is none or trials have decided."""
    if judgement.course is not None and judgement.action not in ("fix", "stop"):
        return judgement.course
    return str(judgement.verdict)


def _phrase(judgement: Judgement) -> str:
    word = standing(judgement)
    return _PHRASES.get(word, word)


def tone(audit: JudgedRuns) -> Verdict:
    return max(wording.run_tone(each) for each in audit.results)


def next_step(audit: JudgedRuns) -> str:
    """Such as "Roll back: 2 runs. Carry on: 5 runs."."""
    counts = Counter(each.judgement.action for each in audit.results)
    return " ".join(
        f"{words.capitalize()}: {counted(counts[action], 'run')}."
        for action, words in reversed(course.ACTIONS.items())
        if counts[action]
    )


def tally(audit: JudgedRuns) -> str:
    """Such as "40 runs: 2 collapsed, 38 healthy"."""

    gravest_first = sorted(audit.results, key=lambda each: each.severity, reverse=True)
    counts = Counter(_phrase(each.judgement) for each in gravest_first)
    parts = [f"{number:,} {name}" for name, number in counts.items()]
    if skipped := len(audit.measured.skipped):
        parts.append(f"{skipped:,} with no verdict")
    return f"{len(audit.dataset.runs):,} runs: {', '.join(parts)}"


def run_columns(audit: JudgedRuns) -> dict[str, list[Any]]:
    results = audit.results
    judgements = [result.judgement for result in results]
    columns: dict[str, list[Any]] = {
        "Run": [result.name for result in results],
        "Course": [
            each.course and f"{wording.SHAPES[wording.tone(each)]} {each.course}"
            for each in judgements
        ],
        "Action": [course.ACTIONS[each.action] for each in judgements],
        "Verdict": [wording.badge(each) for each in judgements],
        "Broke": [result.label(result.judgement.broke_at) for result in results],
        "Best step": [result.label(result.judgement.best_step) for result in results],
        "First warning": [result.label(result.judgement.warned_at) for result in results],
        "Contracted": [result.label(result.judgement.contracted_at) for result in results],
        "Declared": [result.label(result.judgement.declared_at) for result in results],
        "Steps": [len(result.measurement.trajectory.measured) for result in results],
        "Baseline H": [result.measurement.baseline.entropy for result in results],
        "Last H": [float(result.measurement.signal.entropy[-1]) for result in results],
        "H_min": [result.limits_used.h_min for result in results],
        "D_max": [each.d_max for each in judgements],
    }
    unused = () if any(columns["Course"]) else ("Course", "Broke", "Best step")
    return {name: values for name, values in columns.items() if name not in unused}


def outcome(audit: JudgedRuns) -> str:
    """The whole audit in a line."""
    return wording.headline(audit.results[0]) if len(audit.dataset.runs) == 1 else tally(audit)
