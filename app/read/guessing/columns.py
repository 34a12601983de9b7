"""What each column holds, judged from a sample of rows."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from operator import itemgetter
from typing import Literal

import numpy as np

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells.dates import from_unix, is_date
from collapsescope.app.read.cells.numbers import is_missing, loosely
from collapsescope.app.read.layout import Role
from collapsescope.app.read.tables.table import Row
from collapsescope.core.series import Floats

from . import names

Content = Literal["empty", "number", "date", "label", "prose", "vector"]

# In a very wide table, the columns with a role come first or are named by the user.
NAMED_COLUMNS = 5_000

_CLOCKS = (*names.TIME, "wall_time")
_LEADING = 50
_ROWS_COMPARED = 200


@dataclass(frozen=True, eq=False)
class Profile:
    """`is_whole` says that it has nothing but digits: the quick answer for a column of counts."""

    at: int
    name: str
    sample: list[Row]
    is_whole: bool = False

    @property
    def title(self) -> str:
        return self.name or f"column {self.at + 1}"

    @property
    def words(self) -> set[str]:
        return names.words(self.name)

    def is_named(self, usual: tuple[str, ...]) -> bool:
        return names.is_one_of(self.name, usual)

    @cached_property
    def cells(self) -> list[str]:
        return list(map(itemgetter(self.at), self.sample))

    @cached_property
    def distinct(self) -> list[str]:
        return list(filter(None, dict.fromkeys(self.cells)))

    @cached_property
    def _spread(self) -> list[str]:
        present = [cell for cell in self.distinct if not is_missing(cell)]
        return present[:: len(present) // 100 + 1]

    @cached_property
    def numbers(self) -> list[float]:
        """Some of the distinct values that are numbers, in file order."""
        return [value for value in map(loosely, self._spread) if value is not None]

    @property
    def has_fractions(self) -> bool:
        return any(value % 1 for value in self.numbers)

    @cached_property
    def content(self) -> Content:
        """Half is enough to make a number column, so that a typo in it is reported, not hidden."""
        if self.is_whole:
            return "number"
        some = self._spread
        if not some:
            return "empty"
        if len(self.numbers) * 2 >= len(some):
            return "number"
        if re.fullmatch(r"\[[-+\d.eE,\s]{3,}\]", some[0]):
            return "vector"
        if sum(map(is_date, some[:20])) * 2 > len(some[:20]):
            return "date"
        spaces = sorted(cell.count(" ") for cell in some)[len(some) // 2]
        return "prose" if spaces >= 5 or sum(map(len, some)) > 60 * len(some) else "label"

    @property
    def may_be_score(self) -> bool:
        truths = {cell.lower() for cell in self._spread} <= {"true", "false", "inf", "-inf"}
        return truths or self.content == "number"

    @property
    def is_unreadable(self) -> bool:
        """Whether it seems to hold numbers, in a form that cannot be read."""
        if self.content in ("empty", "number", "date"):
            return False
        with_digits = sum(bool(re.search(r"\d", cell)) for cell in self._spread)
        return with_digits > max(1, len(self._spread) / 2)

    @cached_property
    def is_amount_named_like_time(self) -> bool:
        """Steps come in order or come again; amounts do neither."""
        if not self.is_named(names.ALSO_AMOUNTS) or self.content != "number":
            return False
        values = [loosely(cell) or 0 for cell in self.cells[:2000]]
        falls = sum(later < earlier for earlier, later in pairwise(values))
        gaps = max(values) - min(values) > 3 * len(set(values))
        return (
            gaps and falls > 0.2 * len(values) and len(set(values)) > 0.25 * min(len(values), 200)
        )

    @property
    def is_unix_time(self) -> bool:
        """By its name too, since a count of tokens or of timesteps gets as large."""
        if not names.is_timestamp(self.name) or self.content != "number":
            return False
        return all(from_unix(value) for value in self.numbers)

    @property
    def is_time_like(self) -> bool:
        dated = not self.is_whole and self.content == "date"
        return (self.is_named(_CLOCKS) or dated) and not self.is_amount_named_like_time

    @property
    def is_identifier(self) -> bool:
        """A row number or a record's id: it says nothing about the system."""
        if self.name in names.ALSO_STATES and self.content == "number":
            values = sorted(loosely(cell) or 0 for cell in self.cells)
            return all(later - earlier == 1 for earlier, later in pairwise(values))
        unnamed = not self.name and self.at == 0
        return unnamed or self.is_named(names.IDENTIFIER)


class Columns:
    """A table's columns, each of which can be claimed for one role."""

    def __init__(self, header: Row, sample: list[Row]) -> None:
        joined = map("".join, zip(*sample, strict=False))
        whole = {at for at, text in enumerate(joined) if text.isascii() and text.isdigit()}
        self.all = [Profile(at, name, sample, at in whole) for at, name in enumerate(header)]
        self._examined = [
            column for column in self.all if column.at < NAMED_COLUMNS or not column.is_whole
        ]
        self.roles: dict[int, Role] = {}
        self._claims: dict[Role, list[int]] = defaultdict(list)

    def find(self, name: str) -> Profile | None:
        """The column that the user means: by its exact name, else in any case or spacing."""
        exact, alike = self._by_name
        return exact.get(name.strip()) or (alike.get(names.key(name)) if names.key(name) else None)

    @cached_property
    def _by_name(self) -> tuple[dict[str, Profile], dict[str, Profile]]:
        exact = {column.title: column for column in reversed(self.all)}
        return exact, {names.key(column.title): column for column in reversed(self.all)}

    def named(self, name: str, option: str) -> Profile:
        if found := self.find(name):
            return found
        raise InputError(
            f"--{option} names the column {quote(name)}, but the columns are "
            f"{titles(self.all, 30)}."
        )

    @property
    def free(self) -> list[Profile]:
        """Those to guess from: far out in a very wide table, counts can only be states."""
        return [column for column in self._examined if column.at not in self.roles]

    @property
    def leading(self) -> list[Profile]:
        """The first free ones: a very wide table has its labels before its states."""
        return list(
            islice((column for column in self._examined if column.at not in self.roles), _LEADING)
        )

    @property
    def unclaimed(self) -> list[Profile]:
        return [column for column in self.all if column.at not in self.roles]

    def claimed(self, role: Role) -> list[int]:
        """In the order of the claims."""
        return self._claims[role]

    def claim(self, column: Profile, role: Role) -> None:
        if column.at not in self.roles:
            self.roles[column.at] = role
            self._claims[role].append(column.at)
        elif self.roles[column.at] != role:
            raise InputError(
                f"The column {quote(column.title)} cannot be both {self.roles[column.at]} and "
                f"{role}. Give it one role."
            )

    def release(self, column: Profile) -> None:
        if column.at in self.roles:
            self._claims[self.roles.pop(column.at)].remove(column.at)

    def usual(
        self, usual: tuple[str, ...], fits: Callable[[Profile], bool] = lambda _: True
    ) -> Profile | None:
        """The free column whose name comes first in `usual`."""
        fitting = [
            column
            for column in self.free[:NAMED_COLUMNS]
            if column.is_named(usual) and fits(column)
        ]
        at = names.likeliest((column.name for column in fitting), usual)
        return None if at is None else fitting[at]

    def claim_usual(
        self, usual: tuple[str, ...], role: Role, fits: Callable[[Profile], bool] = lambda _: True
    ) -> bool:
        """Fill a role by its usual names, unless it is filled already. True if it is filled."""
        if not self.claimed(role) and (column := self.usual(usual, fits)):
            self.claim_only(column, role)
        return bool(self.claimed(role))

    def claim_only(self, best: Profile, role: Role) -> None:
        """Claim a column that was found by its name, unless another of that name differs."""
        twins = [column for column in self.free if column.name == best.name]
        if any(twin.cells != best.cells for twin in twins):
            raise InputError(f"Two columns are named {quote(best.name)}. Rename or remove one.")
        self.claim(best, role)


def titles(columns: Iterable[Profile], limit: int = 8) -> str:
    return listing((column.title for column in columns), limit)


def sampled_values(columns: list[Profile]) -> Floats:
    """A row for each column, from rows spread over the sample. What is no number is 0."""
    rows = columns[0].sample
    rows = rows[:: len(rows) // _ROWS_COMPARED + 1]
    values = [[loosely(row[column.at]) or 0 for row in rows] for column in columns]
    return np.array(values, float).clip(-1e100, 1e100)
