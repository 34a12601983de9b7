"""News of a run, as the events that the log does not have yet."""

from functools import partial

from collapsescope.app.judged import JudgedRun
from collapsescope.app.records import output
from collapsescope.app.wording import advice
from collapsescope.app.wording import verdict as wording
from collapsescope.core.collapse import Verdict
from collapsescope.core.collapse.judgement import COURSES

from .events import Event
from .folder import Record
from .news import News, halfway_back
from .told import AlertHistory

STEPS_IN_CHECKPOINT = 1_000


def event_of(news: News, result: JudgedRun, told: AlertHistory, *, synthetic: bool) -> Event:
    """The course, the action and the headline are the run's at its end."""
    judgement, step = result.judgement, news.position
    seen = len(told.entropy) - 1 if news.stands else step
    evidence = _evidence(news, result)
    entry = told.add(
        news.kind,
        step,
        seen,
        context_utilisation_pct=None,
        action_taken="pause_and_notify" if news.pauses else "notify",
        step=result.label(step),
        evidence=f"Synthetic data. {evidence}" if synthetic else evidence,
        verdict=str(judgement.verdict),
        course=judgement.course,
        action=judgement.action,
        headline=wording.headline(result),
        go_back_to=result.label(go_back_to(result)),
        **halfway_back(result) if news.kind == "broken" else {},
    )
    checkpoint = partial(_checkpoint, result, seen if news.kind in COURSES else step)
    return Event(told.last_id, entry.copy, checkpoint if news.pauses else None, news.pauses)


def go_back_to(result: JudgedRun) -> int | None:
    judgement = result.judgement
    return judgement.last_safe_step if judgement.best_step is None else judgement.best_step


def _evidence(news: News, result: JudgedRun) -> str:
    trajectory, judgement, step = result.measurement.trajectory, result.judgement, news.position
    headline = f"{wording.headline(result)}."
    if news.kind in COURSES:
        return headline
    values = (
        f"H is {trajectory.entropy[step]:.2f} (baseline {result.measurement.baseline.entropy:.2f}, "
        f"H_min {judgement.h_min:.2f})"
    )
    if trajectory.dominance is not None and judgement.d_max is not None:
        values += f" and D is {trajectory.dominance[step]:.2f} (D_max {judgement.d_max:.2f})"
    told = f"At {result.at(step)}: {wording.MEANINGS[Verdict[news.kind.upper()]]} {values}."
    return f"{told} {headline}" if news.stands and judgement.course else told


def _checkpoint(result: JudgedRun, step: int) -> Record:
    columns = output.step_columns(result).items()
    steps = {name: values[: step + 1][-STEPS_IN_CHECKPOINT:] for name, values in columns}
    return {"advice": advice.checkpoint(result), "steps": steps}
