"""What a trainer logs beside its entropy and its score: one table, by the trainers' own names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from collapsescope.core.series import Bools, Floats

from .guessing import names
from .guessing.score_names import is_held_out

# Worked out by the reader, where outputs come with their prompts and scores.
EQUAL_SCORE_GROUPS = "equal_score_groups"

# A pattern matches the end of a name as `names.key` spells it, so "grad_norm" is also
# "train/grad_norm" and "actor/gradNorm". A signal's likeliest pattern comes first.
SIGNALS: dict[str, tuple[str, ...]] = {
    # The policy's gradient norm, and not that of its critic.
    "grad_norm": (r"(?<!critic_)(?<!value_)(?<!max_)(?<!clip_)grad(ient)?_norm",),
    "loss": ("^(train_)?loss", "pg_loss", "policy(_gradient)?_loss"),
    # The share of prompts whose replies all got the same reward, from 0 to 1.
    "equal_rewards": ("frac_reward_zero_std", "^zero_std", EQUAL_SCORE_GROUPS),
}


@dataclass(frozen=True, eq=False)
class Signal:
    """One logged series, with a value for each of the run's steps.

    Attributes:
        name: what the log calls it.
        values: NaN where there is no number.
        not_a_number: the steps at which the log holds NaN or an infinity, rather than nothing.
    """

    name: str
    values: Floats
    not_a_number: Bools


@lru_cache(maxsize=1 << 14)
def _match(name: str) -> tuple[str, int] | None:
    """The signal that a name stands for, and the place of the pattern that says so."""
    if is_held_out(name):
        return None
    for signal, patterns in SIGNALS.items():
        for place, pattern in enumerate(patterns):
            if re.search(rf"(^|_)(?:{pattern})$", names.key(name)):
                return signal, place
    return None


def is_signal(name: str) -> bool:
    return _match(name) is not None


def names_of(signal: str, logged: Iterable[str]) -> list[str]:
    """The logged names that stand for a signal, the likeliest and plainest first."""
    if signal not in SIGNALS:
        raise ValueError(f"{signal!r} is no signal; they are {', '.join(SIGNALS)}")
    ranks = {}
    for name in logged:
        match = _match(name)
        if match and match[0] == signal:
            ranks[name] = match[1], len(name)
    return sorted(ranks, key=ranks.__getitem__)


def find(signal: str, metrics: Mapping[str, Floats]) -> Signal | None:
    for name in names_of(signal, metrics):
        values = metrics[name]
        if not np.isnan(values).all():
            marks = np.isinf(values)
            return Signal(name, np.where(marks, np.nan, values), marks)
    return None
