"""The states that outputs found after the baseline.

The baseline's states stay. A flood of like outputs is one new state however large it grows, and
only outputs that are off the map and unlike each other are spread over several.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from collapsescope.core.series import Bools, Floats, Ints

from .observables import CountTable
from .states import Assignment, Vectors, distances, landmark_rows, lengths, weighted_sample

# All are our choices.
# Steps are pooled until they have this many outputs, and at most this many are compared.
LEAST_BATCH, MOST_COMPARED = 20, 400

# A flood has this many outputs, this share of its step, and this many times its baseline share.
LEAST_OUTPUTS, LEAST_SHARE, LEAST_GROWTH = 4, 0.03, 6

# An old state that has grown this many times, to this share, gives up its outputs to a flood.
SWOLLEN, SWOLLEN_SHARE = 3, 0.05

# Copies with this share of a step speak for themselves: they join a flood only from this near.
COPIES_SHARE, COPIES_REACH = 0.1, 1.1

# From this share on, a flood has a state even if one of the baseline's would hold all of it.
LARGE_SHARE = 0.25

# Root mean square distances: between a flood's members, from them to an output that joins it, and
# between two floods that are one. The unit is the outputs' distance from the baseline's mean, up
# to the length of a vector. For texts it is about 1, and unrelated ones lie 1.4 apart.
WIDTH, REACH, SAME_FLOOD = 1.18, 1.28, 1.32

# Strays get states of their own where they are this share of a step.
STRAY_SHARE = 0.2

MOST_FLOODS, MOST_MISSES = 200, 3


@dataclass(frozen=True, eq=False)
class _Group:
    """Some outputs' total weight, mean and variance, and the unit of distance where they lie."""

    weight: float
    centre: Floats
    variance: float
    unit: float

    @classmethod
    def of(cls, points: Floats, weight: Floats, unit: float) -> "_Group":
        total = float(weight.sum())
        centre = weight @ points / total
        return cls(total, centre, float(weight @ lengths(points - centre) ** 2) / total, unit)

    def joined(self, other: "_Group") -> "_Group":
        part, shift = other.weight / (self.weight + other.weight), other.centre - self.centre
        variance = (1 - part) * (self.variance + part * shift @ shift) + part * other.variance
        return _Group(
            self.weight + other.weight, self.centre + part * shift, float(variance), self.unit
        )

    @property
    def narrow(self) -> bool:
        return 2 * self.variance * self.weight < (WIDTH * self.unit) ** 2 * (self.weight - 1)

    def reach(self, units: float = REACH) -> float:
        """From the centre. It shrinks as the group widens, or a vague one would draw in all."""
        return math.sqrt(max((units * self.unit) ** 2 - self.variance, 0))

    def holds(self, points: Floats, from_own: Floats) -> Bools:
        return lengths(points - self.centre) < np.minimum(from_own, self.reach())

    def apart(self, other: "_Group") -> float:
        shift = other.centre - self.centre
        return math.sqrt(shift @ shift + self.variance + other.variance) / self.unit


@dataclass(frozen=True, eq=False)
class Founded:
    """The states founded so far, as plain arrays, for a later log to carry on with.

    Each flood has a centre, a shape (weight, variance, unit) and a state; the `loose` ones were
    joined to another's from afar. Each leader of strays has a state too. `seen` has the digest of
    each step so far, and `placed` what was said of their outputs, each step's up to its `ends`.
    """

    centres: Floats
    shapes: Floats
    flood_states: Ints
    loose: Ints
    leaders: Floats
    leader_states: Ints
    seen: Ints | None = None
    ends: Ints | None = None
    placed: Ints | None = None


class Newcomers:
    """Founds states as it is shown steps; what it has said of a step never changes.

    `fitted` says how often the baseline has each distinct output.

    >>> from collapsescope.core.collapse.states import assign_states
    >>> vectors, fitted = np.array([[0.0], [1], [9], [10], [50], [51]]), np.repeat([5, 0], [4, 2])
    >>> newcomers = Newcomers(vectors, fitted, assign_states(vectors, fitted, 2, seed=0))
    >>> newcomers.place(np.array([0, 4, 5]), np.array([10, 10, 10]))
    array([-1,  2,  2])
    """

    def __init__(self, vectors: Vectors, fitted: Floats, known: Assignment) -> None:
        self._vectors, self._known = vectors, known
        self.states = len(known.centres)
        self._rows, weight = landmark_rows(fitted)
        self._baseline, self._shares = vectors[self._rows].astype(float), weight / weight.sum()
        self._fitted = fitted / fitted.sum()
        self._usual = np.bincount(known.state, fitted, self.states) / fitted.sum()
        self._middle = self._shares @ self._baseline
        self._length = float(np.sqrt(self._shares @ lengths(self._baseline) ** 2))
        self._floods: list[_Group] = []
        self._flood_states: list[int] = []
        self._loosely_joined: list[int] = []
        self._drawn_from: dict[int, Bools] = {}
        self._strays: dict[int, Floats] = {}
        self._placed: dict[int, Ints] = {}

    @property
    def founded(self) -> Founded:
        floods = self._floods
        return Founded(
            np.array([flood.centre for flood in floods]),
            np.array([(flood.weight, flood.variance, flood.unit) for flood in floods]),
            np.array(self._flood_states, dtype=int),
            np.array(self._loosely_joined, dtype=int),
            np.array([*self._strays.values()]),
            np.array([*self._strays], dtype=int),
            np.array([*self._placed], dtype=np.int64),
            np.cumsum([len(placed) for placed in self._placed.values()]),
            np.concatenate([*self._placed.values()]).astype(np.int16),
        )

    def resume(self, earlier: Founded) -> None:
        """A flood that is founded again, all at once, may be cut into other states than it was."""
        floods = zip(earlier.centres, earlier.shapes.tolist(), strict=True)
        self._floods = [_Group(weight, centre, *rest) for centre, (weight, *rest) in floods]
        self._flood_states = earlier.flood_states.tolist()
        self._loosely_joined = earlier.loose.tolist()
        self._strays = dict(zip(earlier.leader_states.tolist(), earlier.leaders, strict=True))
        self.states += len({*self._flood_states, *self._strays})
        if earlier.seen is None or earlier.ends is None or earlier.placed is None:
            return  # A bundle of format 2 has none.
        steps = np.split(earlier.placed, earlier.ends[:-1])
        self._placed = dict(zip(earlier.seen.tolist(), steps, strict=True))

    def follow(self, runs: Sequence[CountTable], after: Sequence[int], names: Ints) -> list[Ints]:
        """The founded state of each cell, or -1, going through the runs side by side.

        `after` has the last step of each that is left as it is. Floods move as they grow, so a
        step that comes again is not placed again: it is known by the `names` of its outputs, which
        hold from log to log. One that is too small to found a state is known by its past too.
        """
        states = [np.full(len(table.step), -1) for table in runs]
        steps = sorted(
            (step, run) for run, table in enumerate(runs) for step in np.unique(table.step).tolist()
        )
        waiting: dict[int, int] = {}
        digests = [0] * len(runs)
        for step, run in steps:
            table = runs[run]
            start, end = np.searchsorted(table.step, [step, step + 1]).tolist()
            own = slice(start, end)
            past = np.array([digests[run] if table.weight[own].sum() < LEAST_BATCH else 0])
            digest = digests[run] = _digest(past, names[table.state[own]], table.weight[own])
            if step <= after[run]:
                self._placed[digest] = states[run][own]
                continue
            pooled = slice(waiting.setdefault(run, start), end)
            founding = bool(table.weight[pooled].sum() >= LEAST_BATCH)
            if founding:
                del waiting[run]
            if digest not in self._placed:
                cells = pooled if founding else own
                placed = self.place(table.state[cells], table.weight[cells], founding=founding)
                self._placed[digest] = placed[start - end :]
            states[run][own] = self._placed[digest]
        return states

    def place(self, rows: Ints, weight: Floats, *, founding: bool = True) -> Ints:
        """The founded state of each of one step's outputs; -1 for those that are not newcomers."""
        points = self._vectors[rows].astype(float)
        old = self._known.state[rows]
        sizes = np.bincount(old, weight, len(self._usual))
        swollen = sizes >= np.maximum(SWOLLEN * self._usual, SWOLLEN_SHARE) * weight.sum()
        swollen &= (sizes >= 2 * LEAST_OUTPUTS) & (self._usual > 0)
        from_own = self._from_own(points, old, swollen)
        copies = weight >= max(COPIES_SHARE * weight.sum(), LEAST_OUTPUTS)
        flood = self._nearest_flood(points, from_own, copies)
        if founding:
            free = np.flatnonzero(flood < 0)
            strays = float(weight[free] @ self._known.off_map[rows[free]])
            chosen, share = weighted_sample(weight[free], MOST_COMPARED)
            some = free[chosen]
            self._found(rows[some], share, copies[some], swollen, weight.sum(), strays)
            flood = self._nearest_flood(points, from_own, copies)
            for at in np.unique(flood[flood >= 0]).tolist():
                own, inside = self._floods[at], flood == at
                grown = own.joined(_Group.of(points[inside], weight[inside], own.unit))
                self._floods[at] = grown if grown.narrow else own
                self._drawn_from[at] = swollen & np.isin(np.arange(len(swollen)), old[inside])
        state = np.array([*self._flood_states, -1])[flood]
        # Where the baseline's own outputs come again and a flood has ebbed, they read as they did.
        for founded in np.unique(state[state >= 0]).tolist():
            inside = state == founded
            if self._fitted[rows[inside]].all():
                usual = self._fitted[rows[inside]].sum() * weight.sum()
                state[inside] = founded if weight[inside].sum() > SWOLLEN * usual else -1
        stray = (state < 0) & self._known.off_map[rows]
        if weight[stray].sum() >= STRAY_SHARE * weight.sum() and (founding or self._strays):
            state[stray] = self._scatter(points[stray], weight[stray], founding)
        return np.asarray(state)

    def forerunners(self) -> Ints:
        """For each output of the baseline, the founded state that would hold it; else -1."""
        state, rows = np.full(len(self._vectors), -1), np.flatnonzero(self._fitted)
        points = self._vectors[rows].astype(float) if self._drawn_from else np.zeros(0)
        for at, swollen in sorted(self._drawn_from.items(), reverse=True):
            from_own = self._from_own(points, self._known.state[rows], swollen)
            state[rows[self._floods[at].holds(points, from_own)]] = self._flood_states[at]
        return state

    def _from_own(self, points: Floats, old: Ints, swollen: Bools) -> Floats:
        """A flood takes an output only from nearer than this."""
        return np.where(swollen[old], np.inf, lengths(points - self._known.centres[old]))

    def _nearest_flood(self, points: Floats, from_own: Floats, copies: Bools) -> Ints:
        if not self._floods:
            return np.full(len(points), -1)
        apart = distances(points, np.array([flood.centre for flood in self._floods]))
        reaches = np.array([[flood.reach(), flood.reach(COPIES_REACH)] for flood in self._floods])
        reaches[self._loosely_joined, 1] = -1
        apart[apart > reaches.T[copies.astype(int)]] = np.inf
        return np.where(apart.min(axis=1) < from_own, apart.argmin(axis=1), -1)

    def _found(
        self,
        rows: Ints,
        weight: Floats,
        copies: Bools,
        swollen: Bools,
        total: float,
        strays: float,
    ) -> None:
        """Mean shift, from the outputs with most others like them."""
        points = self._vectors[rows].astype(float)
        from_own = self._from_own(points, self._known.state[rows], swollen)
        away = np.minimum(lengths(points - self._middle), self._length)
        apart = distances(points, points)
        alike = apart < np.minimum(WIDTH * away, 1.2 * from_own)[:, None]
        alike &= ~copies | (apart < COPIES_REACH * away[:, None])
        # Among many varied strays, some are always alike. A flood is most of them, or large.
        least = max(LEAST_OUTPUTS, LEAST_SHARE * total, min(strays / 2, LARGE_SHARE * total))
        free, untried, misses = np.ones(len(rows), bool), np.ones(len(rows), bool), 0
        while untried.any() and misses < MOST_MISSES and len(self._floods) < MOST_FLOODS:
            seed = int(np.argmax(alike @ (weight * free) * untried))
            inside = alike[seed] & free
            untried &= ~inside
            untried[seed] = False
            group = None
            for _ in range(4):
                if weight[inside].sum() >= least:
                    unit = float(weight[inside] @ away[inside] / weight[inside].sum())
                    group = _Group.of(points[inside], weight[inside], unit)
                    near = np.where(copies, group.reach(COPIES_REACH), np.inf)
                    inside = free & group.holds(points, np.minimum(from_own, near))
            untried &= ~inside
            share = weight[inside].sum() / total
            if (
                group is not None
                and group.narrow
                and share >= least / total
                and self._is_unlike(rows[inside], weight[inside], share)
                and share >= LEAST_GROWTH * self._baseline_share(group, swollen)
            ):
                limit = COPIES_REACH if copies[inside].any() else SAME_FLOOD
                self._flood_states.append(self._state_of(group, limit))
                self._floods.append(group)
                free &= ~inside
            else:
                misses += 1

    def _is_unlike(self, rows: Ints, weight: Floats, share: float) -> bool:
        """Copies that one old state holds stay in it: a state for each would hide their fall."""
        return bool(
            share >= LARGE_SHARE
            or weight @ self._known.off_map[rows] > weight.sum() / 2
            or np.bincount(self._known.state[rows], weight).max() < 0.8 * weight.sum()
        )

    def _baseline_share(self, group: _Group, swollen: Bools) -> float:
        from_own = self._from_own(self._baseline, self._known.state[self._rows], swollen)
        return float(self._shares @ group.holds(self._baseline, from_own))

    def _state_of(self, group: _Group, limit: float) -> int:
        """Another wording of a flood shares its state."""
        founders = dict(zip(self._flood_states[::-1], self._floods[::-1], strict=True))
        apart = {state: group.apart(founder) for state, founder in founders.items()}
        if apart and min(apart.values()) < limit:
            if min(apart.values()) >= COPIES_REACH:
                self._loosely_joined.append(len(self._floods))
            return min(apart, key=apart.__getitem__)
        self.states += 1
        return self.states - 1

    def _scatter(self, points: Floats, weight: Floats, founding: bool) -> Ints:
        """Each joins the nearest of some leaders, at most one for each old state.

        The old states would not do: the vaguest of them is the nearest to every stray.
        """
        known = self._known
        if founding and len(self._strays) < len(known.centres):
            for point in points[weighted_sample(weight, len(known.centres))[0]]:
                leaders = np.array([*self._strays.values()]).reshape(-1, len(point))
                room = len(leaders) < len(known.centres)
                if room and np.all(lengths(leaders - point) > known.radius):
                    self._strays[self.states] = point
                    self.states += 1
        nearest = distances(points, np.array([*self._strays.values()])).argmin(axis=1)
        return np.asarray(np.take([*self._strays], nearest))


def _digest(*parts: Ints | Floats) -> int:
    content = b"".join(part.astype("<f8").tobytes() for part in parts)
    return int.from_bytes(hashlib.sha256(content).digest()[:6])
