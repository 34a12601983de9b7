"""What raw outputs show and fixed states cannot: copies, strays, and variety within a prompt.

States are too coarse for the last: a prompt's outputs may all be on its topic from the start.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from collapsescope.core.series import Floats, Ints

from .observables import CountTable, entropy
from .states import Vectors

# Worth a note, by our choice: this rise in the share of copies, this share of outputs off the
# map, and half of the effective states within a prompt gone. None changes a verdict.
DUPLICATES_RISE, OFF_MAP_SHARE, WITHIN_PROMPT_FALL = 0.25, 0.2, math.log(2)

OutputCaveat = Literal["duplicates", "off map", "within prompt"]


@dataclass(frozen=True, eq=False)
class OutputSteps:
    """Per step: the shares of copies and of outputs off the map, and H given the prompt."""

    duplicates: Floats
    off_map: Floats
    within_prompt: Floats

    def caveats(self, baseline: Ints, step: int) -> set[OutputCaveat]:
        copies, within = self.duplicates, self.within_prompt
        checks: dict[OutputCaveat, bool] = {
            "duplicates": copies[step] > copies[baseline].mean() + DUPLICATES_RISE,
            "off map": self.off_map[step] > OFF_MAP_SHARE,
            "within prompt": within[baseline].mean() - within[step] > WITHIN_PROMPT_FALL,
        }
        return {caveat for caveat, holds in checks.items() if holds}


def duplicate_share(outputs: CountTable) -> Floats:
    """The share of each step's outputs that repeat another, 1 - distinct / all.

    >>> duplicate_share(CountTable.from_dense([3, 1]))
    array([0.5])
    """
    return 1 - outputs.sum_by_step(np.minimum(outputs.weight, 1)) / outputs.totals


def within_prompt_entropy(outputs: CountTable, prompt: Ints, state: Ints, states: int) -> Floats:
    """H(state | prompt) = H(state, prompt) - H(prompt), in nats.

    `prompt` and `state` have one value per cell. NaN with under two outputs a prompt, which
    leaves nothing to be diverse within. One of two prompts has two states, so ln(2) / 2:

    >>> prompt, state = np.array([0, 0, 1, 1]), np.array([0, 1, 2, 2])
    >>> within_prompt_entropy(CountTable.from_dense([1, 1, 1, 1]), prompt, state, 3).round(4)
    array([0.3466])
    """
    prompts = outputs.regrouped(prompt, outputs.n_states)
    joint = entropy(outputs.regrouped(prompt * states + state, outputs.n_states * states))
    repeated = outputs.totals >= 2 * prompts.sum_by_step(prompts.weight > 0)
    return np.where(repeated, np.maximum(joint - entropy(prompts), 0), np.nan)


# Our choices. Two outputs are the same within this share of the squared distance that is usual
# in the baseline, and each is compared with at most this many others.
SAME_WITHIN, MOST_PARTNERS = 1 / 8, 7

# A step is measured where so many of its outputs, and this share, have a prompt that repeats.
LEAST_OUTPUTS, LEAST_SHARE = 4, 0.1

_GOLDEN = (math.sqrt(5) - 1) / 2


def pair_entropy(
    outputs: CountTable, baseline: Ints, content: Ints, vectors: Vectors | None, prompt: Ints
) -> Floats:
    """The entropy of two outputs for one prompt, in nats: ln 2 times the chance that they differ.

    Pairs are drawn without replacement, so it is unbiased for any size of group.
    `content` and `prompt` have a value per cell, and `vectors` a row per content. With no vectors,
    different contents differ. Here one prompt's outputs differ and the other's are copies:

    >>> table, content = CountTable.from_dense([1, 1, 2]), np.arange(3)
    >>> pair_entropy(table, np.array([0]), content, None, np.array([0, 0, 1])).round(4)
    array([0.3466])
    """
    keys, group = np.unique(outputs.step << 32 | prompt, return_inverse=True)
    pairs = list(_pairs(group, content))
    apart = [_squared_distance(vectors, content[one], content[other]) for one, other in pairs]
    early = np.isin(outputs.step, baseline)
    usual = np.concatenate([[], *(d[early[one]] for d, (one, _) in zip(apart, pairs, strict=True))])
    if not usual.any():
        # No prompt has varied outputs in the baseline, so any two of its outputs set the scale.
        every = content[early]
        usual = _squared_distance(vectors, every, np.roll(every, len(every) // 2))
    least = SAME_WITHIN * np.median(usual[usual > 0]) if usual.any() else 0

    weight, compared, differing = outputs.weight, np.zeros(len(group)), np.zeros(len(group))
    for distance, (one, other) in zip(apart, pairs, strict=True):
        compared[one] += weight[other]
        differing[one] += weight[other] * (distance > least)
    size = np.bincount(group, weight, len(keys))[group]
    repeated = weight * (size >= 2)
    chance = differing / np.where(compared, compared, 1) * (size - weight) / np.maximum(size - 1, 1)
    number = outputs.sum_by_step(repeated)
    enough = number >= np.maximum(LEAST_OUTPUTS, LEAST_SHARE * outputs.totals)
    total = outputs.sum_by_step(repeated * np.minimum(chance, 1))
    return np.asarray(math.log(2) * total / np.where(enough, number, np.nan))


def _pairs(group: Ints, content: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Each cell with the next in its group, then with the one after that, and so on."""
    order, sizes = np.lexsort((content, group)), np.bincount(group)
    size, first = sizes[group[order]], (np.cumsum(sizes) - sizes)[group[order]]
    rank = np.arange(len(order)) - first
    # Contents are in alphabetical order, in which neighbours are alike, so they are shuffled.
    order = order[np.lexsort((rank * _GOLDEN % 1, first))]
    for ahead in range(1, MOST_PARTNERS + 1):
        has = size > ahead
        yield order[has], order[first[has] + (rank[has] + ahead) % size[has]]


def _squared_distance(vectors: Vectors | None, one: Ints, other: Ints) -> Floats:
    squared: Floats = (one != other).astype(float)
    if vectors is None:
        return squared
    for start in range(0, len(one), 2_000):
        part = slice(start, start + 2_000)
        offsets = vectors[one[part]] - vectors[other[part]]
        squared[part] = np.einsum("ij,ij->i", offsets, offsets, dtype=float)
    return squared
