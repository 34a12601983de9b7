"""States from vectors: k-means, fitted on the baseline and then held fixed.

A fit on all steps would cut a flood of like outputs into many states, and hide the fall.
newcomers.py gives states to what comes later.
"""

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
    chosen, weight = weighted_sample(fitted[rows], MOST_LANDMARKS)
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
        held_out = lengths(some[rows] - without[twin])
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


def weighted_sample(weight: Floats, most: int) -> tuple[Ints, Floats]:
    """At most so many positions, drawn by weight, and the weight that each stands for.

    >>> weighted_sample(np.array([2.0, 0, 2]), most=2)
    (array([0, 2]), array([2., 2.]))
    """
    if len(weight) <= most:
        return np.arange(len(weight)), weight
    total = np.cumsum(weight)
    marks = (np.arange(most) + 0.5) * total[-1] / most
    chosen, times = np.unique(np.searchsorted(total, marks), return_counts=True)
    return chosen, times * total[-1] / most


def lengths(vectors: Floats) -> Floats:
    """Euclidean, of each row.

    >>> lengths(np.array([[3.0, 4]]))
    array([5.])
    """
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))
