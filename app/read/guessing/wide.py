"""A column for each state: whether the columns are parts of one whole, and which of them are not.

A state may also bear the name of something else, such as "h", "t", "rank" or "mean".
"""

from collections import Counter
from statistics import median

import numpy as np

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.options import ReadOptions
from collapsescope.core.series import Floats

from . import names, score_names
from .columns import Profile, sampled_values, titles
from .logged import claim_likeliest_scores, is_trainers_log
from .roles import Roles, free_quantities, quantities

LAYOUTS_HINT = (
    "Bring one observation a row (step,state), counts (step,state,count), a column per state, "
    "generated text (step,text), or a logged entropy (step,entropy)."
)

_ROWS_EXAMINED, _MOST_COLUMNS = 60, 300
# As bits or as nats, this is over 10^15 effective states.
_HIGHEST_ENTROPY = 50


def claim_states(roles: Roles, options: ReadOptions) -> None:
    columns = roles.columns
    included = {columns.find(name) for name in options.include}
    states, suspects = [], []
    for column in columns.unclaimed:
        content = "number" if column.is_whole else column.content
        holds_numbers = content == "number" or (content == "empty" and column.name)
        if column in included or (holds_numbers and not _is_named_like_no_state(column)):
            states.append(column)
        elif content == "number" and column.name:
            suspects.append(column)
    found = _states_among(suspects, states)
    states = sorted(states + found, key=lambda column: column.at)
    roles.hints += [
        f"{quote(column.title)} is not a state; --include makes it one."
        for column in suspects
        if column not in found and names.is_derived(column.name)
    ]
    if len(states) < 2:
        raise InputError(
            f"A column per state needs at least two columns of numbers. {LAYOUTS_HINT}"
        )
    [(name, times)] = Counter(column.title for column in states).most_common(1)
    if times > 1:
        raise InputError(f"Two columns are named {quote(name)}. Rename or remove one.")
    roles.layout = "wide"
    for column in states:
        columns.claim(column, "state")


def _is_named_like_no_state(column: Profile) -> bool:
    by_name = names.is_derived(column.name) or names.is_id(column.name)
    return by_name or column.is_identifier or column.is_time_like


def claim_score_among_states(roles: Roles, options: ReadOptions) -> None:
    """Beside a column for each state, a score shows by values that no count could have."""
    if not roles.settled.seeks("score", options.score) or options.include:
        return
    named = [
        column
        for column in roles.columns.free
        if score_names.is_plain(column.name) and column.content == "number"
    ]
    if not named:
        return
    states = [
        column
        for column in free_quantities(roles)
        if not names.is_metric(column.name) and column not in named
    ]
    if len(states) < 2:
        return
    own, counts = sampled_values(named), sampled_values(states)
    unlike = (own < 0).any(axis=1) | ((own % 1).any(axis=1) & ~(counts % 1).any())
    # A trainer's counters are whole numbers too, but one does not rise as another falls.
    trade_off = np.ptp(counts.sum(axis=0)) < 0.8 * np.ptp(counts, axis=1).max()
    if trade_off or len(states) >= 9 or options.layout == "wide":
        claim_likeliest_scores(roles, [named[at] for at in np.flatnonzero(unlike)])


def side_columns(columns: list[Profile]) -> tuple[list[Profile], str]:
    """Those that are no states, and why: such as a loss, beside shares that add up to 100%."""
    if not 3 <= len(columns) <= _MOST_COLUMNS:
        return [], ""
    table = np.array(
        [[loosely(cell) or 0 for cell in column.cells[:_ROWS_EXAMINED]] for column in columns]
    )
    table = np.nan_to_num(table[:, table.any(axis=0)], posinf=0, neginf=0).clip(-1e100, 1e100)

    def adds_up(kept: list[bool], *, to_any_total: bool = False) -> bool:
        totals = table[kept].sum(axis=0)
        if sum(kept) < 2 or len(totals) < 3 or not np.ptp(table[kept], axis=1).any():
            return False
        wholes = [1, 100, np.median(totals)] if to_any_total and np.median(totals) else [1, 100]
        return any(np.mean(np.abs(totals - whole) <= 0.012 * whole) >= 0.85 for whole in wholes)

    unmeasured = [not names.is_metric(column.name) for column in columns]
    choices = [
        [names.is_amount(column.name) for column in columns],
        *([column is not side for column in columns] for side in columns),
    ]
    fitting = [] if adds_up([True] * len(columns)) else [kept for kept in choices if adds_up(kept)]
    if not all(unmeasured) and adds_up(unmeasured, to_any_total=True):
        fitting = [unmeasured]
    reason = "the other columns add up to the whole in every row"
    wholes, fractions = _by_precision(columns)
    odd = len(wholes) >= 3 * len(fractions) > 0 and len(wholes) + len(fractions) == len(columns)
    if odd and not fitting and not adds_up([True] * len(columns), to_any_total=True):
        fitting = [[column in wholes for column in columns]]
        reason = "the other columns hold whole numbers, so fractions are in another unit"
    if not fitting:
        return [], ""
    return [column for column, kept in zip(columns, fitting[0], strict=True) if not kept], reason


def _by_precision(columns: list[Profile]) -> tuple[list[Profile], list[Profile]]:
    """The columns of whole numbers alone, and those that are mostly fractions."""
    broken = {column: sum(bool(value % 1) for value in column.numbers) for column in columns}
    return (
        [column for column in columns if not broken[column]],
        [column for column in columns if broken[column] > max(3, len(column.numbers) / 2)],
    )


def no_distribution(columns: list[Profile]) -> InputError:
    return InputError(
        f"There is no entropy, state or count here: the columns {titles(columns, 5)} look like "
        f"separate measurements, not parts of one whole. {LAYOUTS_HINT} If they are states after "
        "all, pass --layout wide, with --exclude for any that are not; if one is the entropy, "
        "name it with --entropy."
    )


def check_is_distribution(numbers: list[Profile]) -> None:
    """Loss, BLEU and length have an entropy too, if asked; it just means nothing."""
    if not numbers:
        raise InputError(f"No column beside the step holds states or numbers. {LAYOUTS_HINT}")
    metrics = [column for column in numbers if names.is_metric(column.name)]
    if len(numbers) < 2 or len(metrics) * 10 > len(numbers):
        raise no_distribution(metrics or numbers)
    parts = [column for column in numbers if not names.is_derived(column.name)]
    fractions = [part for part in parts if max(part.numbers) <= 1 and part.has_fractions]
    mixed = (
        len(fractions) * 3 >= len(parts) > 0 and max(median(part.numbers) for part in parts) > 10
    )
    if (mixed or _on_own_scales(parts)) and not _sum_to_100(parts):
        raise no_distribution(parts)


def _on_own_scales(columns: list[Profile]) -> bool:
    """Whether measured values keep to separate ranges, under one that dwarfs them and is steady."""
    if not 2 <= len(columns) <= _MOST_COLUMNS or not _by_precision(columns)[1]:
        return False
    *_, (_, below), (low, high) = sorted(
        (min(column.numbers), max(column.numbers)) for column in columns
    )
    return low > 5 * below and high < 1.1 * low


def _sum_to_100(columns: list[Profile]) -> bool:
    rows = zip(*(column.cells[:20] for column in columns), strict=True)
    return all(90 <= sum(loosely(cell) or 0 for cell in row) <= 105 for row in rows)


def is_state_named_like_entropy(roles: Roles, column: Profile) -> bool:
    if not names.is_letter(column.name) and is_trainers_log(roles.columns.free):
        return False
    free = roles.columns.free
    peers = quantities(
        [other for other in free if other is not column and not names.is_metric(other.name)]
    )
    if not peers or column.content != "number":
        return False
    own, others = sampled_values([column])[0], sampled_values(peers)
    counted = not (own % 1).any() and not (others % 1).any()
    bare, too_high = names.is_letter(column.name), np.median(own) > _HIGHEST_ENTROPY
    companions = names.DOMINANCE + names.P_REC
    if all(other.is_named(companions) for other in peers):
        return bool(bare and too_high)
    numbers = [
        other for other in roles.columns.free if other.content == "number" and other is not column
    ]
    whole = any(_completes(own, rest.sum(axis=0)) for rest in (others, sampled_values(numbers)))
    if whole or sum([bare, counted, bool(too_high)]) > 1:
        return True
    if bare and names.are_lettered(other.name for other in peers if names.key(other.name) != "d"):
        raise InputError(
            f"{quote(column.title)} could be the entropy, or one state among the others. Say "
            f"which: --entropy {quote(column.title)} or --layout wide."
        )
    return False


def _states_among(suspects: list[Profile], states: list[Profile]) -> list[Profile]:
    """Which of the columns that are named like a clock, an id or an average are states."""
    if not suspects or not states:
        return []
    grid, doubted = sampled_values(states), sampled_values(suspects)
    rest, lettered = grid.sum(axis=0), names.are_lettered(state.name for state in states)
    if _completes(doubted.sum(axis=0), rest) and not any(_completes(row, rest) for row in doubted):
        return suspects
    whole_without = len(states) > 1 and np.ptp(rest) <= 0.012 * rest.max()
    found = []
    for column, own in zip(suspects, doubted, strict=True):
        is_letter = lettered and names.is_letter(column.name) and not _is_counter(own)
        unlike = ((own % 1).any() and not (grid % 1).any()) or own.min() > 100 * grid.max()
        if _completes(own, rest) or is_letter:
            found.append(column)
        elif not (_fits_its_name(column, own, grid) or unlike or whole_without):
            raise InputError(
                f"By its name {quote(column.title)} is no state, but its values could be one's. "
                f"Say which: --include {quote(column.title)} or --exclude {quote(column.title)}."
            )
    return found


def _is_counter(values: Floats) -> bool:
    moves = np.diff(values)
    rises = moves[moves > 0]
    return len(set(rises)) == 1 and len(rises) * 2 > len(moves)


def _fits_its_name(column: Profile, own: Floats, states: Floats) -> bool:
    if names.is_derived(column.name):
        averages = np.mean(states, axis=0), np.median(states, axis=0)
        is_average = any(np.allclose(own, average, rtol=0.05, atol=0.5) for average in averages)
        return is_average or len(column.words) > 1
    # A clock or an id goes one way at an even pace, and starts again with each run.
    moves = np.diff(own)
    onward, back = sorted([moves[moves > 0], -moves[moves < 0]], key=len, reverse=True)
    even = not len(onward) or onward.std() <= 0.35 * onward.mean()
    return bool(even and len(back) <= len(own) / 3)


def _completes(own: Floats, rest: Floats) -> bool:
    """Whether a column makes up for every move of the others, as the last part of a whole."""
    return bool(np.ptp(own + rest) < 0.1 * np.ptp(rest))
