"""States that happen to bear the name of something else: "h", "t", "rank", "mean"."""

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.core.series import Floats

from . import names
from .candidates import free_quantities
from .columns import Profile
from .roles import Roles

# As bits or as nats, this is over 10^15 effective states.
_HIGHEST_ENTROPY = 50
_ROWS_EXAMINED = 200


def is_state_named_like_entropy(roles: Roles, column: Profile) -> bool:
    peers = [
        each
        for each in free_quantities(roles)
        if each is not column and not names.is_metric(each.name)
    ]
    if column.content != "number" or not peers:
        return False
    own, others = sampled_values([column])[0], sampled_values(peers)
    counted = not (own % 1).any() and not (others % 1).any()
    bare, too_high = names.is_letter(column.name), np.median(own) > _HIGHEST_ENTROPY
    companions = names.DOMINANCE + names.P_REC
    if all(names.rank(each.name, companions) is not None for each in peers):
        return bool(bare and too_high)
    numbers = [c for c in roles.columns.free if c.content == "number" and c is not column]
    whole = any(_completes(own, rest.sum(axis=0)) for rest in (others, sampled_values(numbers)))
    if whole or sum([bare, counted, bool(too_high)]) > 1:
        return True
    if bare and names.are_lettered(each.name for each in peers if names.key(each.name) != "d"):
        raise InputError(
            f"{quote(column.title)} could be the entropy, or one state among the others. Say "
            f"which: --entropy {quote(column.title)} or --layout wide."
        )
    return False


def states_among(suspects: list[Profile], states: list[Profile]) -> list[Profile]:
    """Which of the columns that are named like a clock, an id or an average are states."""
    if not suspects or not states:
        return []
    grid, doubted = sampled_values(states), sampled_values(suspects)
    rest, lettered = grid.sum(axis=0), names.are_lettered(each.name for each in states)
    if _completes(doubted.sum(axis=0), rest) and not any(_completes(row, rest) for row in doubted):
        return suspects
    found = []
    for column, own in zip(suspects, doubted, strict=True):
        moves = np.diff(own)
        rises = moves[moves > 0]
        counter = len(set(rises)) == 1 and len(rises) * 2 > len(moves)
        if _completes(own, rest) or (lettered and names.is_letter(column.name) and not counter):
            found.append(column)
            continue
        if names.is_derived(column.name):
            averages = np.mean(grid, axis=0), np.median(grid, axis=0)
            fits = len(names.words(column.name)) > 1 or any(
                np.allclose(own, each, rtol=0.05, atol=0.5) for each in averages
            )
        else:
            # A clock or an id goes one way at an even pace, and starts again with each run.
            onward, back = sorted([rises, -moves[moves < 0]], key=len, reverse=True)
            even = not len(onward) or onward.std() <= 0.35 * onward.mean()
            fits = even and len(back) <= len(own) / 3
        unlike = ((own % 1).any() and not (grid % 1).any()) or own.min() > 100 * grid.max()
        if not (fits or unlike or (len(states) > 1 and np.ptp(rest) <= 0.012 * rest.max())):
            raise InputError(
                f"By its name {quote(column.title)} is no state, but its values could be one's. "
                f"Say which: --include {quote(column.title)} or --exclude {quote(column.title)}."
            )
    return found


def _completes(own: Floats, rest: Floats) -> bool:
    """Whether a column makes up for every move of the others, as the last part of a whole."""
    return bool(np.ptp(own + rest) < 0.1 * np.ptp(rest))


def sampled_values(columns: list[Profile]) -> Floats:
    rows = columns[0].sample
    rows = rows[:: len(rows) // _ROWS_EXAMINED + 1]
    values = np.array([[loosely(row[each.at]) or 0 for row in rows] for each in columns], float)
    return values.clip(-1e100, 1e100)
