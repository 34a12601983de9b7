"""What each user saw, kept only until it is summed up. No id gets past this file."""

from collections.abc import Mapping

import numpy as np

from collapsescope.app.read.cells.numbers import is_missing
from collapsescope.app.read.tables.table import Column
from collapsescope.core.series import Floats, Ints
from collapsescope.core.studies.users import UserVariety, user_variety

from .sums import rows_by_value

# Past this many rows, every other user is let go, with all their rows.
MOST_ROWS = 5_000_000


class UserCounter:
    """Rows of a place, a user, a state and a count. A user is the hash of their id."""

    def __init__(self) -> None:
        self._parts: list[tuple[Ints, Ints, Ints, Floats]] = []
        self._one_in = 1

    def add(self, users: Column, place: Ints, state: Ints, weight: Floats | None) -> None:
        from pandas.util import hash_array

        hashes = hash_array(np.array(users.values, object), categorize=False).view(np.int64)
        user = hashes[users.codes]
        count = np.ones(len(place)) if weight is None else weight
        kept = ~users.where(is_missing) & (count > 0) & (user % self._one_in == 0)
        self._parts.append(
            (place[kept].astype(np.int32), user[kept], state[kept].astype(np.int32), count[kept])
        )
        # A few users with all the rows cannot be thinned for ever.
        while sum(len(part[0]) for part in self._parts) > MOST_ROWS and self._one_in < 2**20:
            self._one_in *= 2
            for at, (place, user, state, count) in enumerate(self._parts):
                kept = user % self._one_in == 0
                self._parts[at] = place[kept], user[kept], state[kept], count[kept]

    def by_run(self, run_of: Ints, step_of: Ints, states: Ints) -> Mapping[int, UserVariety | None]:
        """Given each place's run and step, and each state's number; -1 for any that is left out."""
        place, user, state, count = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts = []
        run = np.where(states[state] < 0, -1, run_of[place])
        return {
            number: user_variety(step_of[place[rows]], user[rows], state[rows], count[rows])
            for number, rows in rows_by_value(run).items()
        }
