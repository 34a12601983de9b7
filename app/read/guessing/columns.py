"""What each column holds, judged from a sample of rows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

from collapsescope.app.errors import InputError, listing, quote
from collapsescope.app.read.cells.dates import is_date
from collapsescope.app.read.cells.numbers import is_missing, loosely
from collapsescope.app.read.tables.table import Row, Table

from . import names

Content = Literal["empty", "number", "date", "label", "prose", "vector"]

_CLOCKS = (*names.TIME, "wall_time")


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

    @cached_property
    def cells(self) -> list[str]:
        return [row[self.at] for row in self.sample]

    @cached_property
    def distinct(self) -> list[str]:
        return [cell for cell in dict.fromkeys(self.cells) if cell]

    @cached_property
    def _spread(self) -> list[str]:
        present = [cell for cell in self.distinct if not is_missing(cell)]
        return present[:: len(present) // 100 + 1]

    @cached_property
    def numbers(self) -> list[float]:
        """Some of the distinct values that are numbers, in file order."""
        return [value for value in map(loosely, self._spread) if value is not None]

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

    @cached_property
    def is_amount_named_like_time(self) -> bool:
        """Steps come in order or come again; amounts do neither."""
        if names.rank(self.name, names.ALSO_AMOUNTS) is None or self.content != "number":
            return False
        values = [loosely(cell) or 0 for cell in self.cells[:2000]]
        falls = sum(later < earlier for earlier, later in pairwise(values))
        gaps = max(values) - min(values) > 3 * len(set(values))
        return (
            gaps and falls > 0.2 * len(values) and len(set(values)) > 0.25 * min(len(values), 200)
        )

    @property
    def is_time_like(self) -> bool:
        named = names.rank(self.name, _CLOCKS) is not None
        dated = not self.is_whole and self.content == "date"
        return (named or dated) and not self.is_amount_named_like_time

    @property
    def is_identifier(self) -> bool:
        """A row number or a record's id: it says nothing about the system."""
        if self.name in names.ALSO_STATES and self.content == "number":
            values = sorted(loosely(cell) or 0 for cell in self.cells)
            return all(later - earlier == 1 for earlier, later in pairwise(values))
        unnamed = not self.name and self.at == 0
        return unnamed or names.rank(self.name, names.IDENTIFIER) is not None


class Columns:
    """A table's columns, each of which can be claimed for one role."""

    def __init__(self, table: Table, sample: list[Row]) -> None:
        joined = map("".join, zip(*sample, strict=False))
        whole = {at for at, text in enumerate(joined) if text.isascii() and text.isdigit()}
        self.all = [Profile(at, name, sample, at in whole) for at, name in enumerate(table.header)]
        self._examined = [each for each in self.all if each.at < NAMED_COLUMNS or not each.is_whole]
        self.roles: dict[int, str] = {}

    def find(self, name: str) -> Profile | None:
        """The column that the user means: by its exact name, else in any case or spacing."""
        exact, alike = self._by_name
        return exact.get(name.strip()) or (alike.get(names.key(name)) if names.key(name) else None)

    @cached_property
    def _by_name(self) -> tuple[dict[str, Profile], dict[str, Profile]]:
        exact = {each.title: each for each in reversed(self.all)}
        return exact, {names.key(each.title): each for each in reversed(self.all)}

    def named(self, name: str, option: str) -> Profile:
        if found := self.find(name):
            return found
        raise InputError(
            f"--{option} names the column {quote(name)}, but the columns are "
            f"{listing((each.title for each in self.all), 30)}."
        )

    @property
    def free(self) -> list[Profile]:
        """Those to guess from: far out in a very wide table, counts can only be states."""
        return [each for each in self._examined if each.at not in self.roles]

    @property
    def unclaimed(self) -> list[Profile]:
        return [each for each in self.all if each.at not in self.roles]

    def claim(self, column: Profile, role: str) -> int:
        if self.roles.setdefault(column.at, role) != role:
            raise InputError(
                f"The column {quote(column.title)} cannot be both {self.roles[column.at]} and "
                f"{role}. Give it one role."
            )
        return column.at

    def claim_usual(
        self, usual: tuple[str, ...], role: str, fits: Callable[[Profile], bool] | None = None
    ) -> int | None:
        """Claim the free column whose name comes first in `usual`."""
        ranked = [
            (rank, each.at)
            for each in self.free[:NAMED_COLUMNS]
            if (rank := names.rank(each.name, usual)) is not None and (not fits or fits(each))
        ]
        return self.claim_only(self.all[min(ranked)[1]], role) if ranked else None

    def claim_only(self, best: Profile, role: str) -> int:
        """Claim a column that was found by its name, unless another of that name differs."""
        twins = [each for each in self.free if each.name == best.name]
        if any(each.cells != best.cells for each in twins):
            raise InputError(f"Two columns are named {quote(best.name)}. Rename or remove one.")
        return self.claim(best, role)


# In a very wide table, the columns with a role come first or are named by the user.
NAMED_COLUMNS = 5_000


def titles(columns: Iterable[Profile], limit: int = 8) -> str:
    return listing((each.title for each in columns), limit)
