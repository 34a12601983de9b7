"""The gradient norm, KL or entropy runs away from the run's own level, or turns to NaN.

Sound runs often have such a rise too (docs/measurements.md), so only NaN calls for an action.
"""

from collections.abc import Iterator

import numpy as np

from collapsescope.app.errors import quote
from collapsescope.app.judged import JudgedRun, once_each
from collapsescope.app.read.trainers.signals import Signal
from collapsescope.app.wording.checkpoints import go_back, on_disk
from collapsescope.core.collapse.score import turned_to_nan
from collapsescope.core.series import MIN_SUSTAINED

from . import trainer_log
from .finding import Advice, Check, Finding
from .trainer_log import MIN_LOGGED, Move

# Each signal, and how many times its usual level is a runaway. Our choice.
RUNAWAY = {"grad_norm": 10, "kl": 10, "entropy": 3}


@once_each
def runaways(run: JudgedRun) -> list[Move]:
    """The usual level is the middle third's, since KL and the gradient grow from the start."""
    third = (run.judgement.broke_at or len(run.source.axis)) // 3
    usual = slice(third, max(2 * third, third + MIN_SUSTAINED))
    moves = (trainer_log.move_of(run, name, usual, ratio=ratio) for name, ratio in RUNAWAY.items())
    grown = [
        move for move in moves if move and abs(move.departure.after) > abs(move.departure.before)
    ]
    return sorted(grown, key=lambda move: move.departure.step)


def _nan_since(series: Signal) -> int | None:
    """Mixed precision skips a step or two with an infinite gradient, which is no fault."""
    step = turned_to_nan(series.values, series.not_a_number)
    if np.isnan(series.values).all() and series.not_a_number.sum() > 2 * MIN_LOGGED:
        step = int(series.not_a_number.argmax())
    lasts = step is not None and series.not_a_number[step:].sum() >= MIN_SUSTAINED
    return step if lasts else None


def find(run: JudgedRun) -> Iterator[Finding]:
    for series in filter(None, map(run.source.signal, ("grad_norm", "kl"))):
        step = _nan_since(series)
        if step is not None:
            yield _not_a_number(run, series, step)
            return
    moves = runaways(run)
    if not moves:
        return
    step, trend = moves[0].departure.step, run.measurement.trend
    harmful = run.judgement.broke_at is not None or (trend is not None and trend.direction < 0)
    aside = "" if harmful else " Many sound runs do this too; keep a checkpoint from before it."
    told = trainer_log.as_sentence([move.words(run) for move in moves])
    yield Finding(
        "unstable",
        "medium" if harmful else "low",
        "Unstable",
        f"{told} {trainer_log.lasted(run, step)}.{aside}",
        run.label(step),
        {
            "moves": [move.record(run) for move in moves],
            "logged_steps": trainer_log.steps_since(run, step),
        },
        signals=tuple(move.metric for move in moves),
    )


def _not_a_number(run: JudgedRun, series: Signal, step: int) -> Finding:
    cause = f"{quote(series.name, 40)} has not been a valid number since {run.at(step)}"
    best = run.judgement.best_step
    back, saved = f"Go back to before {run.at(step)}", ""
    if best is not None and best < step:
        back, saved = go_back(run), on_disk(run)
    evidence = f"{trainer_log.lasted(run, step)}."
    advice = Advice(
        "roll_back",
        f"Diverged: {cause}. {back}",
        f"Stop training. {back}, and find the cause before going on from there.{saved}",
        evidence=evidence,
    )
    return Finding(
        "unstable",
        "high",
        "Not a number",
        f"{cause}, so no update since can be trusted. {evidence}",
        run.label(step),
        {"not_a_number": series.name, "logged_steps": trainer_log.steps_since(run, step)},
        trainer_log.mark(run, step, "NaN"),
        (series.name,),
        # For a break, the judgement already says where to go back to.
        advice if run.judgement.broke_at is None else None,
    )


def missing(run: JudgedRun) -> str | None:
    for series in filter(None, map(run.source.signal, ("grad_norm", "kl"))):
        if np.count_nonzero(~np.isnan(series.values) | series.not_a_number) >= MIN_LOGGED:
            return None
    return None if runaways(run) else f"{MIN_LOGGED} values of the gradient norm or of KL"


CHECK = Check(
    kind="unstable",
    subject="the updates' stability",
    find=find,
    applies=trainer_log.from_trainer,
    missing=missing,
    advises=True,
)
