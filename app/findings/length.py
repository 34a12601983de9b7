"""Replies shrink or grow sharply while the score falls. Alone, that calls for no action."""

from collections.abc import Iterator

from collapsescope.app.judged import JudgedRun
from collapsescope.core.collapse.departures import loss

from . import trainer_log
from .finding import Check, Finding
from .trainer_log import MIN_LOGGED


def find(run: JudgedRun) -> Iterator[Finding]:
    trend, fell_at = run.measurement.trend, run.judgement.broke_at
    assert trend is not None
    if fell_at is None:
        found = loss(trend.score.merit)
        if found is None:
            return
        fell_at = found[0].step
    move = trainer_log.move_of(run, "length", trainer_log.opening(fell_at))
    # A change that came long after the fall did not go with it.
    if move is None or move.departure.step > 1.5 * fell_at:
        return
    # A break's timeline tells of the same move, and has to agree.
    early = trainer_log.move_by_fall(run, "length", fell_at)
    if early is not None and early.departure.rose == move.departure.rose:
        move = early
    step = move.departure.step
    told = trainer_log.as_sentence([move.words(run), f"the score fell at {run.at(fell_at)}"])
    figures = move.record(run) | {"logged_steps": trainer_log.steps_since(run, step)}
    text = f"{told} {trainer_log.lasted(run, step)}."
    yield Finding(
        "length", "medium", "Length", text, run.label(step), figures, signals=(move.metric,)
    )


def missing(run: JudgedRun) -> str | None:
    if run.measurement.trend is not None and trainer_log.logged(run, "length", MIN_LOGGED):
        return None
    return f"a score, and {MIN_LOGGED} values of the replies' mean length"


CHECK = Check(
    kind="length",
    subject="the replies' length",
    find=find,
    applies=trainer_log.may_write_text,
    missing=missing,
)
