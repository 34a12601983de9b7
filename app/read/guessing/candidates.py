"""What the columns that have no role yet could be, and how many rows a step has."""

from collections import defaultdict
from statistics import median

from collapsescope.app.read.cells.numbers import loosely

from . import names
from .columns import Profile
from .roles import Roles


def is_weighted(roles: Roles) -> bool:
    weights = names.COUNT + names.AMOUNT
    return any(names.rank(each.name, weights) is not None for each in free_quantities(roles))


def _step_keys(roles: Roles) -> list[tuple[str, ...]]:
    keys = [*roles.time, roles.run, *roles.run_parts, roles.trial, roles.branch, roles.intervention]
    return list(zip(*(roles.columns.all[at].cells for at in keys if at is not None), strict=True))


def rows_per_step(roles: Roles) -> float:
    keys = _step_keys(roles)
    return len(keys) / len(set(keys))


def free_quantities(roles: Roles) -> list[Profile]:
    return quantities(roles.columns.free)


def quantities(columns: list[Profile]) -> list[Profile]:
    return [
        each
        for each in columns
        if each.content == "number"
        and not (each.is_identifier or each.is_time_like or names.is_id(each.name))
    ]


def free_ids(roles: Roles) -> list[Profile]:
    """Numbers that name something, such as "item_id", and are not the same in every row."""
    return [
        each
        for each in roles.columns.free[:200]
        if names.is_id(each.name)
        and each.content == "number"
        and not each.is_identifier
        and len(each.distinct) > 1
    ]


def may_be_count(roles: Roles, column: Profile) -> bool:
    """A probability weighs a state only as its part of the step's whole, not as a confidence."""
    if names.is_metric(column.name):
        return False
    if not names.is_probability(column.name):
        return True
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    for key, cell in zip(_step_keys(roles), column.cells, strict=True):
        sums[key] += loosely(cell) or 0
    whole = 100 if max(column.numbers) > 1 else 1
    return median(sums.values()) <= 1.05 * whole


def free_labels(roles: Roles) -> list[Profile]:
    """The columns that could be the state."""
    return [
        each
        for each in roles.columns.free[:200]
        if not each.is_identifier
        and not each.is_time_like
        and (
            each.content == "label"
            or (each.content == "empty" and any(len(cell) > 1 for cell in each.distinct))
            or (each.content == "number" and names.rank(each.name, names.LIKELY_STATE) is not None)
        )
    ]


def one_row_each(roles: Roles, labels: list[Profile]) -> bool:
    """Whether these columns tell every row of a step apart, as in a table of counts."""
    keys = list(zip(_step_keys(roles), *(each.cells for each in labels), strict=True))
    return len(set(keys)) > 0.9 * len(keys)
