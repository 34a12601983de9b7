"""States from vectors: k-means, fitted on the baseline and then held fixed, and later ones.

A fit on all steps would cut a flood of like outputs into many states, and hide the fall. So the
baseline's states stay, a flood is one state however large it grows, and only outputs that are
off the map and unlike each other are spread over several.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from collapsescope.core.series import Bools, Floats, Ints

from .observables import CountTable, entropy
from .reference import Level, spectrum_of

Vectors = NDArray[np.floating]

# Our choices, as are the constants below: k is this, or less if states would have too few outputs.
DEFAULT_STATES = 50
OUTPUTS_PER_STATE = 5
MAX_FITTED = 20_000

# An output is off the map when it is further from every centre than this share of the baseline.
ON_MAP_SHARE = 0.99

# Outputs repeat when this share of the distinct ones is gone, and this many Poisson SDs
# (docs/method.md, Departures).
REPEATING_LOSS, REPEATING_SDS = 0.25, 3.5


# So many of the baseline's outputs are kept with its states.
MOST_LANDMARKS = 2_000


@dataclass(frozen=True, eq=False)
class Assignment:
    """A fixed rule (`centres`, `radius`), and what it makes of each distinct output.

    `position` is a flat projection, for drawing.
    """

    centres: Floats
    radius: float
    state: Ints
    off_map: Bools
    position: Floats


@dataclass(frozen=True, eq=False)
class Landmarks:
    """A sample of the outputs that the states were fitted on, with a number for each one's prompt.

    `weight` is how many outputs each stands for.
    """

    vectors: Vectors
    weight: Floats
    prompt: Ints | None = None

    @classmethod
    def of(cls, vectors: Vectors, weight: Floats, prompt: Ints | None) -> "Landmarks":
        """Embeddings have length 1, and half precision halves a bundle.

        >>> Landmarks.of(np.eye(2), np.ones(2), None).vectors.dtype
        dtype('float16')
        """
        return cls(
            vectors.astype(np.float16) if np.abs(vectors).max() <= 1 else vectors, weight, prompt
        )

    def among(self, vectors: Vectors) -> Ints:
        """Which landmark each output is, or -1."""
        place = {row.tobytes(): at for at, row in enumerate(self.vectors)}
        return np.array(
            [place.get(row.tobytes(), -1) for row in vectors.astype(self.vectors.dtype)]
        )

    def twins_of(self, vectors: Vectors, prompt: Ints | None) -> Ints:
        """The landmark that each output is, or else one that answers its prompt, or else -1."""
        own = self.among(vectors)
        if prompt is None or self.prompt is None:
            return own
        answering = {key: at for at, key in enumerate(self.prompt.tolist())}
        return np.where(own < 0, [answering.get(key, -1) for key in prompt.tolist()], own)


def landmark_rows(fitted: Floats) -> tuple[Ints, Floats]:
    """Which outputs to keep, drawn by how often the baseline has them, and what each stands for.

    >>> landmark_rows(np.array([2.0, 0, 1]))
    (array([0, 2]), array([2., 1.]))
    """
    rows = np.flatnonzero(fitted)
    chosen, weight = _sample(fitted[rows], MOST_LANDMARKS)
    return rows[chosen], weight


def assign_states(
    vectors: Vectors, fitted: Floats, states: int | None, seed: int, prompt: Ints | None = None
) -> Assignment:
    """Fit k-means to the baseline, and give each output its state.

    `vectors` has a row per distinct output, and `fitted` says how often the baseline has each.
    The number of states is at most a fifth of the outputs fitted, and at least two.

    >>> found = assign_states(np.array([[0.0], [1], [9], [10]]), np.ones(4), 2, seed=0)
    >>> np.sort(found.centres.ravel())
    array([0.5, 9.5])
    """
    rows = np.flatnonzero(fitted)
    if len(rows) > MAX_FITTED:
        rows = np.sort(np.random.default_rng(seed).choice(rows, MAX_FITTED, replace=False))
    seen, weights = vectors[rows].astype(float), fitted[rows]
    distinct = len(np.unique(seen, axis=0))
    if distinct < 2:
        raise ValueError("the baseline needs at least 2 different outputs to define states")
    k = min(states or DEFAULT_STATES, max(int(weights.sum()) // OUTPUTS_PER_STATE, 2), distinct)
    centres = _k_means(seen, weights, k, seed)

    rows, weights = landmark_rows(fitted)
    marks = Landmarks.of(vectors[rows], weights, None if prompt is None else prompt[rows])
    state, distance = _nearest_held_out(vectors, prompt, centres, marks)
    radius = float(
        np.quantile(distance[rows], ON_MAP_SHARE, weights=weights, method="inverted_cdf")
    )
    return Assignment(centres, radius, state, distance > radius + 1e-6, _position(vectors, centres))


def assign_to(
    vectors: Vectors, prompt: Ints | None, centres: Floats, radius: float, marks: Landmarks
) -> Assignment:
    """Give each output the state that `assign_states` would have given it.

    >>> centres = np.array([[0.0], [10]])
    >>> marks = Landmarks(centres, np.full(2, 5.0))
    >>> found = assign_to(np.array([[1.0], [8], [30]]), None, centres, 3, marks)
    >>> found.state, found.off_map
    (array([0, 1, 1]), array([False, False,  True]))
    """
    state, distance = _nearest_held_out(vectors, prompt, centres, marks)
    return Assignment(centres, radius, state, distance > radius + 1e-6, _position(vectors, centres))


def _nearest_held_out(
    vectors: Vectors, prompt: Ints | None, centres: Floats, marks: Landmarks
) -> tuple[Ints, Floats]:
    """Each output's nearest centre and its distance, with the output's twin left out of them.

    The fit has pulled a centre towards each output that it saw, and so towards any later answer
    to the same prompt. Those would read as more diverse than others. A later answer leaves out
    just one of its prompt's, so that as many of them are left for it as for one of the baseline.
    """
    points = marks.vectors.astype(float)
    home = distances(points, centres).argmin(axis=1)
    others = np.bincount(home, marks.weight)[home] - 1
    without = centres[home] + (centres[home] - points) / np.where(others > 0, others, 1)[:, None]

    state, distance = np.empty(len(vectors), np.int64), np.empty(len(vectors))
    twins = marks.twins_of(vectors, prompt)
    for start in range(0, len(vectors), 10_000):
        part = slice(start, start + 10_000)
        some = vectors[part].astype(float)
        apart, rows = distances(some, centres), np.flatnonzero(twins[part] >= 0)
        twin = twins[part][rows]
        held_out = _lengths(some[rows] - without[twin])
        apart[rows, home[twin]] = np.where(others[twin] > 0, held_out, np.inf)
        state[part], distance[part] = apart.argmin(axis=1), apart.min(axis=1)
    return state, distance


def _position(vectors: Vectors, centres: Floats) -> Floats:
    middle = centres.mean(axis=0)
    plane = np.zeros((2, vectors.shape[1]))
    directions = np.linalg.svd(centres - middle, full_matrices=False)[2][:2]
    plane[: len(directions)] = directions
    return np.asarray(vectors @ plane.T.astype(vectors.dtype) - middle @ plane.T)


def copies_in(outputs: CountTable, baseline: Ints) -> Level:
    """How often outputs repeat within the baseline's steps, for a later log to be compared with.

    >>> copies_in(CountTable.from_dense([[1, 1, 2], [2, 2, 0]]), np.array([0, 1])).spectrum
    ((1, 2), (2, 3))
    """
    return Level(
        float(entropy(outputs)[baseline].mean()),
        len(baseline),
        samples=float(np.median(outputs.totals[baseline])),
        spectrum=spectrum_of(outputs.weight[np.isin(outputs.step, baseline)]),
    )


def repeating(outputs: CountTable, baseline: Ints, earlier: Level | None = None) -> Bools:
    """The steps that have lost over a quarter of the baseline's distinct outputs, beyond noise.

    Coarse states are slow to see this: copies that spread over many states leave H high. A
    larger sample has more repeats by nature, so it is first thinned to the baseline's size, and
    a smaller one is compared with the baseline thinned to its own.

    At a rate r, an output seen c times is kept with chance 1 - (1 - r)^c. An `earlier`
    audit's `copies_in` take the baseline's place.

    >>> repeating(CountTable.from_dense([[1] * 100, [4] * 25 + [0] * 75]), np.array([0]))
    array([False,  True])
    """
    size, steps = float(np.median(outputs.totals[baseline])), len(baseline)
    repeats, number = np.unique(outputs.weight[np.isin(outputs.step, baseline)], return_counts=True)
    if earlier is not None and earlier.samples is not None:
        size, steps = earlier.samples, earlier.steps
        repeats, number = np.array(earlier.spectrum).T
    rate = np.minimum(size / outputs.totals, 1)[outputs.step]
    distinct = outputs.sum_by_step(1 - (1 - rate) ** outputs.weight)
    kept = np.minimum(outputs.totals / size, 1)[:, None]
    expected = (1 - (1 - kept) ** repeats) @ number / steps
    least = np.maximum(REPEATING_LOSS * expected, REPEATING_SDS * np.sqrt(expected))
    return np.asarray(expected - distinct > least)


def _k_means(vectors: Floats, weights: Floats, k: int, seed: int) -> Floats:
    from sklearn.cluster import KMeans

    # Starting points drawn at random do not depend on the vectors, as k-means++'s do, so a tiny
    # change of encoder or platform gives nearly the same states.
    _, first = np.unique(vectors, axis=0, return_index=True)
    start = vectors[np.random.default_rng(seed).choice(np.sort(first), k, replace=False)]
    model = KMeans(k, init=start, n_init=1, random_state=seed).fit(vectors, sample_weight=weights)
    return np.asarray(model.cluster_centers_)


def distances(vectors: Floats, centres: Floats) -> Floats:
    """Euclidean, from each vector, by row, to each centre.

    >>> distances(np.array([[3.0, 4]]), np.zeros((1, 2)))
    array([[5.]])
    """
    squared = (vectors**2).sum(axis=1)[:, None] - 2 * vectors @ centres.T + (centres**2).sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(squared, 0)))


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
        return cls(total, centre, float(weight @ _lengths(points - centre) ** 2) / total, unit)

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
        return _lengths(points - self.centre) < np.minimum(from_own, self.reach())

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
        self._length = float(np.sqrt(self._shares @ _lengths(self._baseline) ** 2))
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
            chosen, share = _sample(weight[free], MOST_COMPARED)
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
        return np.where(swollen[old], np.inf, _lengths(points - self._known.centres[old]))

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
        away = np.minimum(_lengths(points - self._middle), self._length)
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
            for point in points[_sample(weight, len(known.centres))[0]]:
                leaders = np.array([*self._strays.values()]).reshape(-1, len(point))
                room = len(leaders) < len(known.centres)
                if room and np.all(_lengths(leaders - point) > known.radius):
                    self._strays[self.states] = point
                    self.states += 1
        nearest = distances(points, np.array([*self._strays.values()])).argmin(axis=1)
        return np.asarray(np.take([*self._strays], nearest))


def _digest(*parts: Ints | Floats) -> int:
    content = b"".join(part.astype("<f8").tobytes() for part in parts)
    return int.from_bytes(hashlib.sha256(content).digest()[:6])


def _sample(weight: Floats, most: int) -> tuple[Ints, Floats]:
    """At most so many positions, drawn by weight, and the weight that each stands for."""
    if len(weight) <= most:
        return np.arange(len(weight)), weight
    total = np.cumsum(weight)
    marks = (np.arange(most) + 0.5) * total[-1] / most
    chosen, times = np.unique(np.searchsorted(total, marks), return_counts=True)
    return chosen, times * total[-1] / most


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))
