"""A layout on the table at hand: which column has which role, and what the free ones could be."""

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from collapsescope.app.errors import InputError, quote
from collapsescope.app.read.layout import UNSETTLED, UNUSED_ROLES, Layout, Role, masked
from collapsescope.app.read.options import ReadOptions, RowKind
from collapsescope.app.read.tables.table import EXAMPLE, Table, cleaned

from . import names
from .columns import Columns, Profile, titles

# The role of every column that a layout does not list.
REST: dict[str, Role] = {"wide": "state", "vectors": "vector"}

MOST_SEGMENT_COLUMNS = 5
# There are about 250 countries and territories.
MOST_SEGMENTS = 256
# A value that comes this seldom names a thing, not a group.
MIN_ROWS_PER_SEGMENT = 5

_NEEDED: dict[str, tuple[Role, ...]] = {
    "events": ("time", "state"),
    "counts": ("time", "state", "count"),
    "wide": ("time", "state"),
    "metrics": (),
    "text": ("time", "text"),
    "vectors": ("time", "vector"),
    "outcomes": ("trials", "recovered"),
}
_MEASURES: dict[str, tuple[Role, ...]] = {
    "metrics": ("entropy", "dominance", "P_rec"),
    "outcomes": ("trials", "recovered"),
}
_BESIDE: tuple[Role, ...] = ("score", "held-out score", "reply length", "share cut off")


@dataclass
class Roles:
    """The claims on `columns` are the only record of the roles; the properties look them up.

    Attributes:
        settled: the layout that was given, as far as one was.
        filters: the values that --where keeps, by column.
        total_rows: the labels whose rows are left out as totals.
        negated: whether the entropy column holds minus the entropy.
        hints: sentences that name columns which are not used, and so stay out of the notes.
        unread: why a score could not be read.
    """

    columns: Columns
    settled: Layout = UNSETTLED
    layout: RowKind | Literal["outcomes"] = "events"
    filters: dict[int, set[str]] = field(default_factory=dict)
    excluded_states: set[str] = field(default_factory=set)
    total_rows: set[str] = field(default_factory=set)
    negated: bool = False
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def at(self, role: Role) -> int | None:
        """The number of the role's first column."""
        return next(iter(self.columns.claimed(role)), None)

    def has(self, *roles: Role) -> bool:
        """Whether any of these roles has a column."""
        return any(map(self.columns.claimed, roles))

    def column(self, role: Role) -> Profile:
        return self.columns.all[self.columns.claimed(role)[0]]

    def name(self, at: int) -> str:
        return self.columns.all[at].title

    @property
    def is_long(self) -> bool:
        """Whether a step has many rows, which are counted."""
        return self.layout in ("events", "counts", "text", "vectors")

    @property
    def time(self) -> list[int]:
        """A clock, or a year with a finer part; none where the rows are numbered instead."""
        if self.layout == "outcomes" and self.has("branch step"):
            return self.columns.claimed("branch step")
        return self.columns.claimed("time")

    @property
    def series(self) -> list[int | None]:
        """The columns of the run, the trial, its branch step and its intervention."""
        branch = None if self.layout == "outcomes" else self.at("branch step")
        return [self.at("run"), self.at("trial"), branch, self.at("intervention")]

    @property
    def placing(self) -> list[int]:
        """Every column that says where a row belongs."""
        series = [at for at in self.series if at is not None]
        return [*self.time, *series, *self.columns.claimed("run")[1:]]

    @property
    def states(self) -> list[int]:
        """Those of a wide table."""
        return self.columns.claimed("state") if self.layout == "wide" else []

    @property
    def measures(self) -> dict[Role, int]:
        """The logged values that are judged, and so must be readable."""
        return self._first_columns(_MEASURES.get(self.layout, ()))

    @property
    def main(self) -> int:
        """Of logged values, the column whose rows are the training steps."""
        return self.column("entropy" if self.has("entropy") else "score").at

    @property
    def beside(self) -> dict[Role, int]:
        """The scores, and what else says nothing of the diversity."""
        return self._first_columns(_BESIDE)

    def _first_columns(self, roles: tuple[Role, ...]) -> dict[Role, int]:
        return {role: self.column(role).at for role in roles if self.has(role)}

    def recorded(self) -> Layout:
        """The settled layout, with these roles."""
        rest = REST.get(self.layout)
        listed: dict[str, tuple[str, ...]] = {}
        in_order = [*self.columns.claimed("run"), *self.time, *range(len(self.columns.all))]
        for at in dict.fromkeys(in_order):
            role = self.columns.roles.get(at, "not used" if rest else None)
            if role and role not in (rest, "excluded", "filter"):
                listed[role] = (*listed.get(role, ()), self.name(at))
        return replace(self.settled, layout=self.layout, columns=listed)

    def claim_filters(self) -> None:
        """A column that --where holds to one value has nothing more to tell."""
        for at, wanted in self.filters.items():
            if len(wanted) == 1 and at not in self.columns.roles:
                self.columns.claim(self.columns.all[at], "filter")


def matches(cell: str, wanted: set[str]) -> bool:
    """A spreadsheet may have written 1 as 1.0."""
    return cell in wanted or cell.removesuffix(".0") in wanted


def given_column(
    columns: Columns, name: str | None, option: str, trials_file: bool
) -> Profile | None:
    """In a trials file, options that name columns apply only where it has them."""
    if name is None:
        return None
    return columns.find(name) if trials_file else columns.named(name, option)


def narrowed(
    table: Table, options: ReadOptions, settled: Layout = UNSETTLED, *, trials_file: bool
) -> Roles:
    """No roles yet, but --where and --exclude are applied."""
    if not table.sample:
        raise InputError(f"The file has a header but no rows below it. {EXAMPLE}")
    columns = Columns(table.header, table.sample)
    filters: dict[int, set[str]] = {}
    for name, value in options.where:
        if column := given_column(columns, name, "where", trials_file):
            filters.setdefault(column.at, set()).add(cleaned(value))
    kept = table.sample
    for at, wanted in filters.items():
        kept = [row for row in kept if matches(cleaned(row[at]), wanted)]
    if 0 < len(kept) < len(table.sample):
        columns = Columns(table.header, kept)
    roles = Roles(columns, settled, filters=filters)

    for name in options.exclude:
        if column := columns.find(name):
            columns.claim(column, "excluded")
        else:
            roles.excluded_states.add(cleaned(name))
    return roles


def claim_as_settled(roles: Roles) -> None:
    """Give the columns the settled layout's roles, with no regard to their names or content."""
    columns, settled = roles.columns, roles.settled
    assert settled.layout
    roles.layout = settled.layout
    for role in get_args(Role):
        for title in settled.columns.get(role, ()):
            if role in UNUSED_ROLES:
                found = [column for column in columns.unclaimed if masked(column.title) == title]
            else:
                found = [column for column in columns.unclaimed if column.title == title]
            if found:
                columns.claim(found[0], role)
            elif role not in UNUSED_ROLES:
                raise InputError(
                    f"The {role} was read from the column {quote(title)}, but the columns are "
                    f"{titles(columns.free, 30)}. Read the file afresh."
                )
    if rest := REST.get(settled.layout):
        for column in columns.unclaimed:
            if column.at not in roles.filters:
                columns.claim(column, rest)
    for at in list(columns.claimed("not used")):
        columns.release(columns.all[at])
    roles.claim_filters()
    timed = roles.has("entropy", "score") if roles.layout == "metrics" else roles.time
    if not timed or not all(map(roles.has, _NEEDED[roles.layout])):
        raise InputError(f"The guesses lack a column that {roles.layout} needs. Read it afresh.")


def step_keys(roles: Roles) -> list[tuple[str, ...]]:
    """Where each row of the sample belongs, as written."""
    return list(zip(*(roles.columns.all[at].cells for at in roles.placing), strict=True))


def rows_per_step(roles: Roles) -> float:
    keys = step_keys(roles)
    return len(keys) / len(set(keys))


def one_row_each(roles: Roles, labels: list[Profile]) -> bool:
    """Whether these columns tell every row of a step apart, as in a table of counts."""
    keys = list(zip(step_keys(roles), *(label.cells for label in labels), strict=True))
    return len(set(keys)) > 0.9 * len(keys)


def quantities(columns: list[Profile]) -> list[Profile]:
    return [
        column
        for column in columns
        if column.content == "number"
        and not (column.is_identifier or column.is_time_like or names.is_id(column.name))
    ]


def free_quantities(roles: Roles) -> list[Profile]:
    return quantities(roles.columns.free)


def is_weighted(roles: Roles) -> bool:
    return any(column.is_named(names.COUNT + names.AMOUNT) for column in free_quantities(roles))


def free_ids(roles: Roles) -> list[Profile]:
    """Numbers that name something, such as "item_id", and are not the same in every row."""
    return [
        column
        for column in roles.columns.free[:200]
        if names.is_id(column.name)
        and column.content == "number"
        and not column.is_identifier
        and len(column.distinct) > 1
    ]


def free_labels(roles: Roles) -> list[Profile]:
    """The columns that could be the state."""
    return [
        column
        for column in roles.columns.free[:200]
        if not column.is_identifier
        and not column.is_time_like
        and (
            column.content == "label"
            or (column.content == "empty" and any(len(cell) > 1 for cell in column.distinct))
            or (column.content == "number" and column.is_named(names.LIKELY_STATE))
        )
    ]


def segment_columns(roles: Roles) -> list[int]:
    """The free columns that part the rows into groups, such as countries. Usual names first."""
    if not roles.is_long:
        return []
    found = [column for column in roles.columns.leading if _may_be_segment(column)]
    found.sort(key=lambda column: not names.is_segment(column.name))
    return [column.at for column in found[:MOST_SEGMENT_COLUMNS]]


def pooled_columns(roles: Roles) -> list[Profile]:
    """The free columns of labels that are seen to differ, whether or not they are segments."""
    return [
        column
        for column in roles.columns.leading
        if column.content == "label" and len(column.distinct) > 1 and not _names_things(column)
    ]


def _may_be_segment(column: Profile) -> bool:
    """A sorted file's first rows may show a single value."""
    numbered = column.content == "number" and names.is_segment(column.name)
    few = (column.content == "label" or numbered) and len(column.distinct) <= MOST_SEGMENTS
    return few and not _names_things(column) and not column.is_time_like


def _names_things(column: Profile) -> bool:
    actor = names.key(column.name) in names.ACTOR or names.is_user(column.name)
    addresses = any("@" in cell for cell in column.distinct[:5])
    unique = len(column.distinct) * MIN_ROWS_PER_SEGMENT > len(column.cells)
    return column.is_identifier or names.is_id(column.name) or actor or addresses or unique
