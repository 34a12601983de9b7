"""What one series' numbers stand for, and the trajectory that they make.

Logged values are by column number, with NaN for an empty cell and infinity for a logged NaN.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from collapsescope.app.errors import InputError, counted, quote
from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.roles import Roles
from collapsescope.app.read.guessing.score_names import HELD_OUT, SCORE, is_held_out, is_loss
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.trainers import signals
from collapsescope.core.collapse import Run, Trajectory
from collapsescope.core.collapse.trajectory import Score
from collapsescope.core.series import Bools, Floats

from .scores import unmarked, without_padding
from .tally import ROUNDING_ERROR, Tally

_NO_INTERVALS = "no sampling intervals; their noise is taken from the step-to-step scatter"
# From under this share of its highest value, an entropy may well have reached 0.
_FALLEN = 0.1
# Series are logged together if one is there at this share of the other's steps.
_TOGETHER = 0.9


def is_sampled(tally: Tally, options: ReadOptions) -> bool:
    """Whether the weights count observations, and so have a sample size."""
    roles = tally.roles
    whole = bool(np.all(tally.weight % 1 == 0))
    if roles.layout not in ("wide", "counts"):
        return whole and options.values != "amounts"
    if options.values == "counts" and not whole:
        raise InputError("--values counts needs whole numbers, but there are fractions. Drop it.")
    if options.values == "counts":
        return True
    named = [roles.name(at) for at in roles.states or roles.columns.claimed("count")]
    totals = np.bincount(tally.record, tally.weight)
    totals = totals[totals > 0]
    rounded_percentages = np.all(np.abs(totals - 100) <= 3) and np.any(totals != 100)
    amounts = tally.percent or all(map(names.is_amount, named)) or bool(rounded_percentages)
    if values := options.values or tally.guesses.values:
        amounts = values == "amounts"
    tally.guesses = replace(tally.guesses, values="amounts" if amounts or not whole else "counts")
    if amounts or not whole:
        tally.notes.append(
            Routine(f"The values are shares or amounts, so there are {_NO_INTERVALS}.")
        )
        return False
    if roles.states or not names.is_one_of(named[0], names.COUNT + names.IMPRESSIONS):
        tally.notes.append(
            "The whole numbers were taken as counts of observations. If they are amounts or "
            "percentages, pass --values amounts."
        )
    return True


def convert_measures(tally: Tally, options: ReadOptions) -> None:
    """Bring logged entropy to nats, and logged shares to the range 0 to 1."""
    roles = tally.roles
    if not roles.has("entropy") or np.isnan(tally.values("entropy")).all():
        return
    entropy = tally.values("entropy")
    title = roles.column("entropy").title
    if roles.negated:
        np.subtract(0, entropy, out=entropy, where=np.isfinite(entropy))
        tally.notes.append(Routine(f"{quote(title)} was taken to be minus the entropy."))
    entropy[(entropy < 0) & (entropy > -ROUNDING_ERROR)] = 0
    unit = options.entropy_unit or tally.guesses.entropy_unit
    unit = unit or ("bits" if names.in_bits(title) else "nats")
    if unit == "bits":
        entropy *= math.log(2)
        tally.notes.append(Routine("Entropy was converted from bits to nats."))
    elif not options.entropy_unit and "nats" not in names.words(title):
        tally.notes.append(
            Routine("Entropy was taken to be in nats; if not, pass --entropy-unit bits.")
        )
    tally.notes.append(Routine(f"Logged entropies have {_NO_INTERVALS}."))

    shares = [at for role, at in roles.measures.items() if role != "entropy"]
    percentages = tuple(roles.name(at) for at in shares if _convert_share(tally, at))
    tally.guesses = replace(tally.guesses, entropy_unit=unit, percentages=percentages)


def _convert_share(tally: Tally, at: int) -> bool:
    """True if it was a percentage."""
    title, values, settled = tally.roles.name(at), tally.logged[at], tally.guesses.percentages
    if settled is None:
        said = "%" in title or bool(names.words(title) & {"pct", "percent"})
        over = np.sum(values > 1 + ROUNDING_ERROR)
        percent = bool(over and (said or over > 0.8 * np.sum(values > 0)))
    else:
        percent = title in settled
    if percent:
        values /= 100
        tally.notes.append(Routine(f"{quote(title)} was read as a percentage."))
    too_high = values > 1 + ROUNDING_ERROR
    if too_high.any():
        raise InputError(
            f"Line {tally.line[too_high.argmax()]}, column {quote(title)}: the value is above 1, "
            "but it must be a share from 0 to 1. Correct it."
        )
    np.minimum(values, 1, out=values)
    return percent


def metrics_of(roles: Roles, logged: Mapping[int, Floats]) -> dict[str, Floats]:
    """Every series but the entropy and the score, by its name, unless it is empty."""
    return {
        roles.name(at): without_padding(values)
        if roles.columns.roles.get(at) == HELD_OUT
        else values
        for at, values in logged.items()
        if roles.columns.roles.get(at) not in ("entropy", SCORE) and not np.isnan(values).all()
    }


def logged_trajectory(
    roles: Roles, logged: Mapping[int, Floats], metrics: Mapping[str, Floats]
) -> tuple[Trajectory, int]:
    """With the number of steps whose entropy was left out as masked."""
    by_role = {role: logged[at] for role, at in (roles.measures | roles.beside).items()}
    if "entropy" not in by_role:
        return Trajectory(np.full(len(by_role[SCORE]), np.nan)), 0
    entropy, masked_steps = by_role["entropy"].copy(), 0
    if gradient := signals.find("grad_norm", metrics):
        entropy[_blown_up(entropy, gradient, signals.find("loss", metrics))] = math.inf
    if "share cut off" in by_role:
        unmeasured = _masked_zeros(entropy, by_role["share cut off"])
        entropy[unmeasured], masked_steps = math.nan, int(unmeasured.sum())
    if "reply length" in by_role:
        entropy /= _at_every_step(by_role["reply length"])
    entropy, marks = unmarked(entropy)
    trajectory = Trajectory.from_metrics(entropy, by_role.get("dominance"))
    return trajectory if marks is None else replace(trajectory, not_a_number=marks), masked_steps


def _blown_up(entropy: Floats, gradient: signals.Signal, loss: signals.Signal | None) -> Bools:
    """The steps whose entropy is missing because it was NaN, by the evidence beside it.

    TRL logs such an entropy as None, beside a gradient norm of NaN. pandas writes both as empty,
    and what then shows is a run that goes on logging its loss, and never again the other two.
    """
    missing, has_gradient = np.isnan(entropy), ~np.isnan(gradient.values)
    if not has_gradient.any() or np.mean(~missing[has_gradient]) < _TOGETHER:
        return np.zeros(len(entropy), bool)  # An entropy that is logged less often is just a gap.
    blown = missing & gradient.not_a_number
    if loss:
        trained = ~np.isnan(loss.values) | loss.not_a_number
        end = np.flatnonzero(~missing | has_gradient)[-1] + 1
        always_together = np.sum(has_gradient & trained) >= _TOGETHER * max(trained[:end].sum(), 1)
        # One such step may be a row that is still being written.
        if always_together and trained[end:].sum() > 1:
            blown[end:] |= trained[end:]
    return blown


def _masked_zeros(entropy: Floats, cut_off: Floats) -> Bools:
    """A trainer logs an entropy of 0 for a batch in which every reply was cut off and masked."""
    zeros = (entropy == 0) & (cut_off == 1)
    real = np.isfinite(entropy) & ~zeros
    known = np.append(0, entropy[real])
    latest = np.cumsum(real)
    has_fallen = known[latest] < _FALLEN * np.maximum.accumulate(known)[latest]
    return np.asarray(zeros & ~has_fallen)


def note_masked(tally: Tally, steps: int) -> None:
    if steps:
        tally.notes.append(
            f"An entropy of exactly 0 was left out at {counted(steps, 'step')}: by "
            f"{quote(tally.roles.column('share cut off').title)} every reply was cut off, so "
            "nothing was measured. To keep the zeros, leave that column out with --exclude."
        )


def _at_every_step(lengths: Floats) -> Floats | float:
    """The replies' mean length, also where it is logged on other steps."""
    known = np.flatnonzero(np.isfinite(lengths) & (lengths > 0))
    if not len(known):
        return 1.0
    return np.asarray(np.interp(np.arange(len(lengths)), known, lengths[known]))


def scored_run(
    trajectory: Trajectory, roles: Roles, logged: Mapping[int, Floats], options: ReadOptions
) -> Run:
    """Where a series has only a held-out score, that is its score."""
    scores = []
    for at in (*roles.columns.claimed(SCORE), *roles.columns.claimed(HELD_OUT)):
        if at in logged and np.isfinite(logged[at]).any():
            name, (values, marks) = roles.name(at), unmarked(logged[at])
            if is_held_out(name):
                values = without_padding(values)
            scores.append(Score(values, name, options.lower_is_better or is_loss(name), marks))
    return Run(
        trajectory.scored(scores[0]) if scores else trajectory,
        logged_recovery=logged[roles.measures["P_rec"]] if "P_rec" in roles.measures else None,
        held_out=scores[1] if len(scores) > 1 else None,
        more_held_out=tuple(scores[2:]),
    )
