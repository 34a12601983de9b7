"""What is measured at each step, and the sparse table of counts that it is measured on.

`counts` is one row per step and one column per state. Any non-negative weights will do: only
the shares matter. A step with no observations gives NaN, never 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from collapsescope.core.series import Floats, Ints, not_nan


@dataclass(frozen=True, eq=False)
class CountTable:
    """The non-zero cells of a steps-by-states table, in order of step and then state."""

    step: Ints
    state: Ints
    weight: Floats
    n_steps: int
    n_states: int

    @classmethod
    def from_dense(cls, counts: ArrayLike) -> "CountTable":
        """Take one row per step and one column per state; a 1-D array is a single step."""
        table = np.atleast_2d(np.asarray(counts, dtype=float))
        if table.ndim != 2:
            raise ValueError(f"counts must have 1 or 2 dimensions, not {table.ndim}")
        bad = np.argwhere(~np.isfinite(table) | (table < 0))
        if len(bad):
            step, state = bad[0]
            raise ValueError(
                f"counts must be finite and at least 0, but step {step}, state {state} "
                f"holds {table[step, state]}"
            )
        steps, states = np.nonzero(table)
        return cls(steps, states, table[steps, states], *table.shape)

    def regrouped(self, state: Ints, n_states: int) -> "CountTable":
        """The table with each cell moved to the given state of its step."""
        cells, which = np.unique(self.step * n_states + state, return_inverse=True)
        weight = np.bincount(which, self.weight, len(cells)).astype(float)
        return CountTable(cells // n_states, cells % n_states, weight, self.n_steps, n_states)

    @cached_property
    def totals(self) -> Floats:
        """Each step's total; NaN where there are no observations."""
        return self.sum_by_step(self.weight)

    @cached_property
    def shares(self) -> Floats:
        """Each cell's share of its step."""
        return self.weight / self.totals[self.step]

    @cached_property
    def _edges(self) -> Ints:
        return np.searchsorted(self.step, np.arange(self.n_steps + 1))

    def sum_by_step(self, values: ArrayLike) -> Floats:
        """Add up one value per cell; a step without cells gives NaN."""
        return self._reduce(np.add, values)

    def max_by_step(self, values: ArrayLike) -> Floats:
        return self._reduce(np.maximum, values)

    def _reduce(self, how: np.ufunc, values: ArrayLike) -> Floats:
        result = np.full(self.n_steps, np.nan)
        filled = self._edges[1:] > self._edges[:-1]
        result[filled] = how.reduceat(np.asarray(values, dtype=float), self._edges[:-1][filled])
        return result

    @cached_property
    def top_states(self) -> Ints:
        """Each step's most frequent state (the first of equals), or -1 in a gap."""
        on_top = np.flatnonzero(self.weight == self.max_by_step(self.weight)[self.step])
        steps, first = np.unique(self.step[on_top], return_index=True)
        top = np.full(self.n_steps, -1)
        top[steps] = self.state[on_top[first]]
        return top

    def pooled(self, steps: ArrayLike) -> Floats:
        """Each state's weight, summed over the given steps."""
        return self._sum_by_state(steps, self.weight)

    def mean_shares(self, steps: ArrayLike) -> Floats:
        """The average distribution of the given steps, each counting equally."""
        return self._sum_by_state(steps, self.shares) / np.size(steps)

    def _sum_by_state(self, steps: ArrayLike, values: Floats) -> Floats:
        wanted = np.zeros(self.n_steps, dtype=bool)
        wanted[np.asarray(steps, dtype=int)] = True
        chosen = wanted[self.step]
        return np.bincount(self.state[chosen], values[chosen], self.n_states).astype(float)

    def columns(self, states: ArrayLike) -> Floats:
        """The shares of a few states as a dense steps-by-states array."""
        wanted = np.asarray(states, dtype=int)
        column = np.full(self.n_states, -1)
        column[wanted] = np.arange(len(wanted))
        kept = column[self.state] >= 0
        dense = np.zeros((self.n_steps, len(wanted)))
        dense[self.step[kept], column[self.state[kept]]] = self.shares[kept]
        return dense


def _table(counts: ArrayLike | CountTable) -> CountTable:
    return counts if isinstance(counts, CountTable) else CountTable.from_dense(counts)


def entropy(counts: ArrayLike | CountTable) -> Floats:
    """Plug-in entropy of each step, H = -sum(q ln q), in nats (equation 3).

    >>> entropy([1, 2, 3, 4]).round(6)  # as scipy.stats.entropy
    array([1.279854])
    """
    table = _table(counts)
    shares = np.maximum(table.shares, np.finfo(float).tiny)
    return np.abs(table.sum_by_step(shares * np.log(shares)))


def effective_states(counts: ArrayLike | CountTable) -> Floats:
    """The number of equally common states with the same entropy, exp(H) (equation 4).

    >>> effective_states([5, 5, 5, 0])
    array([3.])
    """
    return np.exp(entropy(counts))


def dominance(counts: ArrayLike | CountTable) -> Floats:
    """The share of the most common state, D = max(q) (equation 5).

    >>> dominance([1, 2, 3, 4])
    array([0.4])
    """
    table = _table(counts)
    return table.max_by_step(table.shares)


def change(series: ArrayLike) -> Floats:
    """Each value minus the last one measured before it; NaN at the first and in gaps.

    >>> change([3, np.nan, 2.5])
    array([ nan,  nan, -0.5])
    """
    values = np.asarray(series, dtype=float)
    measured = not_nan(values)
    result = np.full(len(values), np.nan)
    result[measured[1:]] = np.diff(values[measured])
    return result


def displacement(entropies: ArrayLike) -> Floats:
    """d(t) = |H(t) - H(t-1)|, in nats (equation 6); NaN at the first measured step.

    >>> displacement([3, 2.5, 1])
    array([nan, 0.5, 1.5])
    """
    return np.abs(change(entropies))


def stress(entropies: ArrayLike) -> Floats:
    """a(t) = d(t) - d(t-1), in nats (equation 7); NaN at the first two measured steps.

    >>> stress([3, 2.5, 1])
    array([nan, nan,  1.])
    """
    return change(displacement(entropies))


def distance_from(counts: ArrayLike | CountTable, reference: ArrayLike) -> Floats:
    """Jensen-Shannon distance of each step from a reference.

    sqrt((KL(p, m) + KL(q, m)) / 2) with m = (p + q) / 2, in base 2: 0 means the same shares and 1
    no state in common. Unlike entropy, it sees one mode being replaced by another.

    >>> distance_from([[1, 0], [0, 1]], [1, 1]).round(4)  # as scipy's jensenshannon
    array([0.5579, 0.5579])
    """
    table = _table(counts)
    weights = np.asarray(reference, dtype=float)
    if weights.shape != (table.n_states,) or not (weights.min() >= 0 and weights.sum() > 0):
        raise ValueError(f"reference must be {table.n_states} weights, at least 0, not all 0")
    p = np.maximum(table.shares, np.finfo(float).tiny)
    q = (weights / weights.sum())[table.state]
    middle = (p + q) / 2
    seen = p * np.log2(p / middle) + q * np.log2(np.where(q > 0, q, middle) / middle)
    # A reference state that the step lacks adds its whole share: q log2(q / (q / 2)).
    unseen = 1 - table.sum_by_step(q)
    return np.sqrt(np.clip((table.sum_by_step(seen) + unseen) / 2, 0, 1))
