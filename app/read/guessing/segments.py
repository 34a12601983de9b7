"""Which unused columns part the rows into segments, such as countries or platforms."""

from . import names
from .columns import Profile
from .roles import Roles

MOST_COLUMNS = 5
# There are about 250 countries and territories.
MOST_VALUES = 256
# A value that comes this seldom names a thing, not a group.
LEAST_ROWS_A_VALUE = 5

# Only under one of these names is a number a label.
_USUAL = frozenset(
    """segment cohort group country region state market locale language lang city zone area site
    plot store shop branch platform device channel surface tier variant bucket shard""".split()  # noqa: SIM905
)


def segment_columns(roles: Roles) -> list[int]:
    """Those with a usual name come first."""
    if not roles.is_long:
        return []
    found = [each for each in roles.columns.free[:50] if _is_label(each)]
    found.sort(key=lambda each: not _is_usual(each))
    return [each.at for each in found[:MOST_COLUMNS]]


def pooled_columns(roles: Roles) -> list[Profile]:
    """The unused columns of labels that are seen to differ, whether or not they are segments."""
    labels = (each for each in roles.columns.free[:50] if each.content == "label")
    return [each for each in labels if len(each.distinct) > 1 and not _is_id(each)]


def _is_usual(column: Profile) -> bool:
    return names.key(column.name).rpartition("_")[2] in _USUAL


def _is_id(column: Profile) -> bool:
    actor = names.key(column.name) in names.ACTOR
    unique = len(column.distinct) * LEAST_ROWS_A_VALUE > len(column.cells)
    return column.is_identifier or names.is_id(column.name) or actor or unique


def _is_label(column: Profile) -> bool:
    """A sorted file's first rows may show a single value."""
    labels = column.content == "label" or (column.content == "number" and _is_usual(column))
    few = labels and len(column.distinct) <= MOST_VALUES
    return few and not _is_id(column) and not column.is_time_like
