"""Which of a sweep's settings go with breaking, or with the score (docs/method.md).

Each setting divides the runs in several ways, as the first branch of a decision tree does. The
division that correlates most with the outcome is taken, and the search repeated on what is left.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from collapsescope.core.series import Bools, Floats

# Each run's value of each setting; None where it has none.
SettingTable = Mapping[str, Sequence[Hashable]]

# The constants are our choices; benchmarks/sweeps.py measures what they lead to.
SIGNIFICANCE, SHUFFLES = 0.05, 999
# A division that chance could give is still a lead if it explains this share of the variance.
MIN_EXPLAINED = 0.5
# Among fewer runs, some setting always fits the score.
MIN_SCORED_RUNS = 4
MAX_EFFECTS, MAX_THRESHOLDS = 3, 16


@dataclass(frozen=True, eq=False)
class Division:
    """The runs whose setting is at least, at most or just `value`, and the others that have it."""

    name: str
    relation: Literal[">=", "<=", "="]
    value: Hashable
    inside: Bools
    outside: Bools


@dataclass(frozen=True, eq=False)
class SettingEffect:
    """chance: how often shuffled outcomes fit some division as well.

    confounded: the other settings that fit just as well, and so cannot be told from this one.
    """

    outcome: Literal["breaking", "score"]
    division: Division
    chance: float
    explained: float
    confounded: tuple[str, ...]

    @property
    def firm(self) -> bool:
        return self.chance <= SIGNIFICANCE


def on_breaking(table: SettingTable, broke: Bools, seed: int = 0) -> list[SettingEffect]:
    """The runs that one setting accounts for are left out of the search for the next.

    >>> [effect] = on_breaking({"lr": [1.0, 2.0, 3.0, 4.0]}, np.array([0, 0, 1, 1], bool))
    >>> effect.division.relation, effect.division.value
    ('>=', 3.0)
    """
    found: list[SettingEffect] = []
    left = np.ones(len(broke), bool)
    while len(found) < MAX_EFFECTS:
        effect = _strongest(table, broke.astype(float), left, "breaking", seed)
        if effect is None:
            break
        found.append(effect)
        left &= ~effect.division.inside
    return found


def on_score(
    table: SettingTable, scores: Floats, noise: float, seed: int = 0
) -> list[SettingEffect]:
    """A score is NaN where a run has none. A lead must exceed `noise`, unless it is firm.

    >>> scores = np.array([0.2, 0.2, 0.8, 0.8])
    >>> [effect] = on_score({"lr": [1.0, 2.0, 3.0, 4.0]}, scores, noise=0.1)
    >>> effect.division.value in (2.0, 3.0)
    True
    """
    found: list[SettingEffect] = []
    unexplained, scored = scores.copy(), ~np.isnan(scores)
    while len(found) < MAX_EFFECTS and scored.sum() >= MIN_SCORED_RUNS:
        effect = _strongest(table, unexplained, scored, "score", seed)
        if effect is None:
            break
        inside, outside = effect.division.inside, effect.division.outside
        difference = unexplained[inside].mean() - unexplained[outside].mean()
        if not effect.firm and abs(difference) <= noise:
            break
        found.append(effect)
        unexplained[inside] -= difference
    return found


def _strongest(
    table: SettingTable,
    values: Floats,
    used: Bools,
    outcome: Literal["breaking", "score"],
    seed: int,
) -> SettingEffect | None:
    divisions = [division for name in table for division in _divisions(name, table[name], used)]
    if not divisions or np.allclose(values[used], values[used][0], rtol=1e-9, atol=0):
        return None
    # The smaller side first, so that an effect is told of the runs that stand out.
    divisions.sort(key=lambda division: division.inside.sum())
    contrasts = np.array(
        [one.inside / one.inside.sum() - one.outside / one.outside.sum() for one in divisions]
    )[:, used]
    contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
    centred = values[used] - values[used].mean()
    centred /= np.linalg.norm(centred)
    shuffled = np.random.default_rng(seed).permuted(np.tile(centred, (SHUFFLES, 1)), axis=1)
    correlations = contrasts @ np.vstack([centred, shuffled]).T
    correlations = (np.abs(correlations) if outcome == "score" else correlations).round(9)
    seen = correlations[:, 0]
    chance = float(np.mean(correlations.max(axis=0) >= seen.max()))
    best, *alike = (divisions[at] for at in np.flatnonzero(seen == seen.max()))
    confounded = dict.fromkeys(other.name for other in alike if other.name != best.name)
    effect = SettingEffect(outcome, best, chance, float(seen.max() ** 2), tuple(confounded))
    return effect if effect.firm or effect.explained >= MIN_EXPLAINED else None


def _divisions(name: str, values: Sequence[Hashable], used: Bools) -> Iterator[Division]:
    known = used & np.array([value is not None for value in values])
    distinct = list(dict.fromkeys(value for value, held in zip(values, known, strict=True) if held))
    if len(distinct) < 2:
        return
    if len(distinct) > 2 and all(isinstance(value, float) for value in distinct):
        numbers = np.array(values, float)
        levels = np.unique(numbers[known]).tolist()
        for at in range(1, len(levels), len(levels) // MAX_THRESHOLDS + 1):
            high, low = known & (numbers >= levels[at]), known & (numbers < levels[at])
            yield Division(name, ">=" if levels[at + 1 :] else "=", levels[at], high, low)
            yield Division(name, "<=" if at > 1 else "=", levels[at - 1], low, high)
    elif len(distinct) <= MAX_THRESHOLDS:
        for choice in distinct:
            inside = known & np.array([value == choice for value in values])
            yield Division(name, "=", choice, inside, known & ~inside)
