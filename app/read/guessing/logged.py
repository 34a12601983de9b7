"""Which of a log's columns are the entropy and the scores, and what kind of system wrote it."""

import re

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.notes import Routine
from collapsescope.app.read.options import ReadOptions
from collapsescope.app.read.trainers.trainer_settings import trainer_of
from collapsescope.core.collapse.trajectory import MOST_NATS

from . import names, score_names
from .columns import Columns, Profile, sampled_values, titles
from .roles import Roles, free_quantities

# Words that say who logged it, or that it is the mean; any other makes it one part of the entropy.
_PLAIN = re.compile(
    r"entropy|h|t|bits|nats|mean|avg|average|overall|train(ing)?|actor|policy|per|tokens?|loss(es)?"
)
_TRAINING = frozenset({"loss", "losses", "lr", "kl", "grad", "advantage", "advantages", "critic"})


def claim_logged(roles: Roles, options: ReadOptions) -> None:
    """The columns of a table whose rows are steps that were measured elsewhere."""
    columns = roles.columns
    roles.layout = "metrics"
    if not roles.has("entropy") and not entropies(columns):
        _claim_score_alone(roles, options)
        return
    if not roles.has("entropy"):
        _claim_entropy(roles)
    roles.negated = _is_negated(columns, roles.column("entropy"))
    columns.claim_usual((*names.DOMINANCE, "dominance_pct"), "dominance")
    columns.claim_usual(names.P_REC, "P_rec")
    _claim_length(roles)
    _claim_share_cut_off(roles)


def _claim_score_alone(roles: Roles, options: ReadOptions) -> None:
    """A supervised run has no reward, so its loss stands in."""
    claim_scores(roles, options, logged=True)
    if not roles.has("score"):
        losses = sorted(_losses(roles.columns), key=lambda loss: score_names.is_held_out(loss.name))
        for role, loss in zip((score_names.SCORE, score_names.HELD_OUT), losses, strict=False):
            roles.columns.claim(loss, role)
    if not roles.has("score"):
        raise InputError(
            f"This log has neither an entropy nor a score to judge; it has "
            f'{titles(roles.columns.free)}. Log the mean reward at each step as "reward". If one '
            "of these is the score or the entropy, name it with --score or --entropy; if there are "
            "states, pass --state, --include or --layout wide."
        )


def _losses(columns: Columns) -> list[Profile]:
    """A policy's loss hovers about 0, and says nothing of how well it does."""
    losses = [
        column
        for column in columns.free
        if score_names.is_loss(column.name) and min(column.numbers, default=0) > 0
    ]
    # Hugging Face ends a log with one "train_loss", the mean of the whole run.
    several = [column for column in losses if len(column.numbers) > 1]
    return several or losses


def is_log_of_scores(roles: Roles) -> bool:
    """Whether columns of numbers are a run's measurements, where none is an entropy."""
    columns = roles.columns
    if is_trainers_log(columns.free):
        return True
    numbers = free_quantities(roles)
    measures = [column for column in numbers if names.is_metric(column.name)]
    # "success" may be a state, and one "return" among many columns anything at all.
    scores = [column for column in measures if score_names.rank(column.name)]
    if len(measures) * 10 > len(numbers):
        return bool(scores or _losses(columns) or roles.has("score"))
    if len(numbers) < 2:
        return roles.has("score")
    rewarded = any(column.words & {"reward", "rewards", "rew"} for column in columns.all)
    by_steps = any("step" in names.key(roles.name(at)) for at in roles.time)
    is_training = rewarded or (by_steps and roles.has("score"))
    counted = roles.has("score") and not any(column.has_fractions for column in numbers)
    totals = sampled_values(numbers).sum(axis=0)
    return is_training and not counted and bool(np.ptp(totals) > 0.04 * np.abs(totals).max())


def entropies(columns: Columns) -> list[Profile]:
    """The likeliest first."""
    found = [
        column
        for column in columns.free
        if names.is_entropy(column.name)
        or (names.is_entropy_loss(column.name) and _is_in_use(column))
    ]
    return sorted(found, key=_entropy_rank)


def _is_in_use(column: Profile) -> bool:
    """What is switched off is logged as 0. What cannot be read is refused, not passed over."""
    return any(column.numbers) or column.is_unreadable


def _entropy_rank(column: Profile) -> tuple[int, ...]:
    words = column.words
    return (
        not _is_in_use(column),
        score_names.is_held_out(column.name),
        score_names.is_summed_entropy(column.name),
        names.is_entropy_loss(column.name),
        sum(not _PLAIN.fullmatch(word) for word in words),
        len(words),
    )


def _claim_entropy(roles: Roles) -> None:
    """Outside a trainer's log, equally likely columns may be separate runs."""
    columns = roles.columns
    found = entropies(columns)
    tied = [column for column in found if _entropy_rank(column) == _entropy_rank(found[0])]
    twins = len({column.name for column in tied}) < len(tied)
    measured = any(names.is_metric(column.name) for column in columns.free if column not in found)
    if twins or (len(tied) > 1 and not measured):
        raise InputError(
            f"Which column is the entropy? It could be {titles(tied)}. Name it with --entropy."
        )
    best, *others = found
    columns.claim(best, "entropy")
    if others:
        roles.hints.append(
            Routine(f"To judge by another entropy, such as {titles(others, 4)}, pass --entropy.")
        )


def _is_negated(columns: Columns, column: Profile) -> bool:
    """An entropy loss is the entropy in verl and OpenRLHF, and minus it in Stable-Baselines3."""
    if not names.is_entropy_loss(column.name):
        return False
    if not names.key(column.name).endswith("entropy_loss"):
        # rsl_rl and CleanRL log the entropy itself among their losses.
        # That of continuous actions may be negative throughout.
        trainer = trainer_of(other.title for other in columns.all)
        own = trainer is not None and trainer.name in ("rsl_rl", "CleanRL")
        return not own and max(column.numbers, default=0) <= 0
    # Stable-Baselines3 logs "train/std" for continuous actions, whose entropy has either sign.
    return min(column.numbers, default=0) < -1e-6 or columns.find("train/std") is not None


def is_trainers_log(columns: list[Profile]) -> bool:
    metrics = [column.name for column in columns if names.is_metric(column.name)]
    trains = any(names.words(name) & _TRAINING or "/" in name for name in metrics)
    return trains and len(metrics) >= max(2, len(columns) / 20)


def _claim_length(roles: Roles) -> None:
    column = roles.column("entropy")
    entropy, by_name = column.title, score_names.is_summed_entropy(column.title)
    free = {column.title: column for column in roles.columns.free}
    named = score_names.reply_lengths(free) if roles.settled.seeks("reply length") else []
    lengths = [title for title in named if free[title].content == "number"]
    by_size = lengths and not roles.negated and min(column.numbers[:5], default=0) > MOST_NATS
    if not (by_name or by_size):
        return
    said = f"By its {'name' if by_name else 'size'} {quote(entropy)} is a sum over each reply"
    if lengths:
        roles.columns.claim(free[lengths[0]], "reply length")
        roles.notes.append(
            f"{said}, so it was divided by {quote(lengths[0])}. If it is not, leave that column "
            "out with --exclude."
        )
    else:
        roles.notes.append(
            f"{said}, so it also falls when replies get shorter. Log their mean length, such as "
            '"response_length", to have it divided by that.'
        )


def _claim_share_cut_off(roles: Roles) -> None:
    if not roles.settled.seeks("share cut off"):
        return
    held_out = score_names.is_held_out(roles.column("entropy").name)
    for column in roles.columns.free:
        if (
            score_names.is_share_cut_off(column.name)
            and score_names.is_held_out(column.name) == held_out
        ):
            roles.columns.claim(column, "share cut off")
            return


def claim_scores(roles: Roles, options: ReadOptions, *, logged: bool) -> None:
    """Once the layout is found, so that no column is taken from it.

    Unless the table is `logged` by a trainer, only a plain name is taken.
    """
    columns = roles.columns
    if roles.has("score") or options.score is not None:
        return
    fits = score_names.rank if logged else score_names.is_plain
    named = [
        column
        for column in columns.all
        if columns.roles.get(column.at) in (None, "not a state")
        and column.at not in roles.filters
        and fits(column.name)
    ]
    readable = [column for column in named if column.may_be_score]
    # A column that is empty so far may fill later, but must not displace one that has values.
    filled = [column for column in readable if column.distinct]
    if roles.settled.seeks("score"):
        claim_likeliest_scores(roles, readable if _chosen(filled) <= _chosen(readable) else filled)
    unreadable = [
        column for column in named if score_names.is_plain(column.name) and column.is_unreadable
    ]
    for column in unreadable:
        if column.title in _chosen([*filled, *unreadable]):
            roles.unread.append(
                f"{quote(column.title)} looks like a score, but its cells are no numbers that can "
                "be read, so it was not judged. Write plain numbers, or pass --exclude for it."
            )


def _chosen(columns: list[Profile]) -> set[str]:
    return set(score_names.choose(column.title for column in columns).values())


def claim_likeliest_scores(roles: Roles, candidates: list[Profile]) -> None:
    others = {column.title: column for column in candidates}
    claims = {title: role for role, title in score_names.choose(others).items()}
    if roles.layout == "metrics":
        claims = claims | {
            title: score_names.HELD_OUT
            for title in score_names.held_out_scores(others)
            if title not in claims
        }
    for title, role in claims.items():
        column = others.pop(title)
        roles.columns.release(column)
        roles.columns.claim(column, role)
    if others:
        roles.hints.append(
            Routine(f"To judge by another score, such as {listing(others, 4)}, pass --score.")
        )
