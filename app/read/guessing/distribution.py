"""Whether columns of numbers are the parts of one whole, and which of them are not."""

from statistics import median

import numpy as np

from collapsescope.app.errors import InputError
from collapsescope.app.read.cells.numbers import loosely
from collapsescope.app.read.options import ReadOptions

from . import names
from .columns import Profile, titles
from .roles import Roles

LAYOUTS_HINT = (
    "Bring one observation a row (step,state), counts (step,state,count), a column per state, "
    "generated text (step,text), or a logged entropy (step,entropy)."
)

_ROWS_EXAMINED, _MOST_COLUMNS = 60, 300


def set_aside_side_columns(roles: Roles, columns: list[Profile], options: ReadOptions) -> None:
    """Beside columns that add up to 100% in every row, a sample size or a loss is no state."""
    if options.include or not 3 <= len(columns) <= _MOST_COLUMNS:
        return
    table = np.array(
        [[loosely(cell) or 0 for cell in each.cells[:_ROWS_EXAMINED]] for each in columns]
    )
    table = np.nan_to_num(table[:, table.any(axis=0)], posinf=0, neginf=0).clip(-1e100, 1e100)

    def adds_up(kept: list[bool], *, to_any_total: bool = False) -> bool:
        totals = table[kept].sum(axis=0)
        if sum(kept) < 2 or len(totals) < 3 or not np.ptp(table[kept], axis=1).any():
            return False
        wholes = [1, 100, np.median(totals)] if to_any_total else [1, 100]
        return any(np.mean(np.abs(totals - whole) <= 0.012 * whole) >= 0.85 for whole in wholes)

    unmeasured = [not names.is_metric(each.name) for each in columns]
    choices = [
        [names.is_amount(each.name) for each in columns],
        *([each is not side for each in columns] for side in columns),
    ]
    fitting = [] if adds_up([True] * len(columns)) else [kept for kept in choices if adds_up(kept)]
    if not all(unmeasured) and adds_up(unmeasured, to_any_total=True):
        fitting = [unmeasured]
    reason = "the other columns add up to the whole in every row"
    wholes, fractions = _by_precision(columns)
    odd = len(wholes) >= 3 * len(fractions) > 0 and len(wholes) + len(fractions) == len(columns)
    if odd and not fitting and not adds_up([True] * len(columns), to_any_total=True):
        fitting = [[each in wholes for each in columns]]
        reason = "the other columns hold whole numbers, so fractions are in another unit"
    if fitting:
        beside = [each for each, kept in zip(columns, fitting[0], strict=True) if not kept]
        for each in beside:
            roles.columns.claim(each, "not a state")
        roles.notes.append(
            f"Left out {titles(beside)}: {reason}. To keep one as a state, pass --include."
        )


def _by_precision(columns: list[Profile]) -> tuple[list[Profile], list[Profile]]:
    """The columns of whole numbers alone, and those that are mostly fractions."""
    broken = {each: sum(bool(value % 1) for value in each.numbers) for each in columns}
    return (
        [each for each in columns if not broken[each]],
        [each for each in columns if broken[each] > max(3, len(each.numbers) / 2)],
    )


def no_distribution(columns: list[Profile]) -> InputError:
    return InputError(
        f"There is no entropy, state or count here: the columns {titles(columns, 5)} look like "
        f"separate measurements, not parts of one whole. {LAYOUTS_HINT} If they are states after "
        "all, pass --layout wide, with --exclude for any that are not; if one is the entropy, "
        "name it with --entropy."
    )


def check_is_distribution(quantities: list[Profile]) -> None:
    """Loss, BLEU and length have an entropy too, if asked; it just means nothing."""
    if not quantities:
        raise InputError(f"No column beside the step holds states or numbers. {LAYOUTS_HINT}")
    metrics = [each for each in quantities if names.is_metric(each.name)]
    if len(quantities) < 2 or len(metrics) * 10 > len(quantities):
        raise no_distribution(metrics or quantities)
    parts = [each for each in quantities if not names.is_derived(each.name)]
    fractions = [c for c in parts if max(c.numbers) <= 1 and any(v % 1 for v in c.numbers)]
    mixed = len(fractions) * 3 >= len(parts) > 0 and max(median(c.numbers) for c in parts) > 10
    if (mixed or _on_own_scales(parts)) and not _sum_to_100(parts):
        raise no_distribution(parts)


def _on_own_scales(columns: list[Profile]) -> bool:
    """Whether measured values keep to separate ranges, under one that dwarfs them and is steady."""
    if not 2 <= len(columns) <= _MOST_COLUMNS or not _by_precision(columns)[1]:
        return False
    *_, (_, below), (low, high) = sorted((min(c.numbers), max(c.numbers)) for c in columns)
    return low > 5 * below and high < 1.1 * low


def _sum_to_100(columns: list[Profile]) -> bool:
    rows = zip(*(each.cells[:20] for each in columns), strict=True)
    return all(90 <= sum(loosely(cell) or 0 for cell in row) <= 105 for row in rows)
