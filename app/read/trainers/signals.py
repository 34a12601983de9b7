"""What a trainer logs beside its entropy and its score: one table, by the trainers' own names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from collapsescope.app.read.guessing import names
from collapsescope.app.read.guessing.score_names import is_held_out, rank
from collapsescope.core.series import Bools, Floats

# Worked out by the reader, where outputs come with their prompts and scores.
EQUAL_SCORE_GROUPS = "equal_score_groups"

_REPLY = "(response|completion|gen)s?"
_TASK = re.compile(r"acc(uracy)?|correct(ness)?|answer|success|solved?|pass|tests?|task|outcome")

# A pattern matches the end of a name as `names.key` spells it, so "grad_norm" is also
# "train/grad_norm" and "actor/gradNorm". A signal's likeliest pattern comes first.
SIGNALS: dict[str, tuple[str, ...]] = {
    # The policy's gradient norm, and not that of its critic. The second is RLlib's.
    "grad_norm": (
        r"(?<!critic_)(?<!value_)(?<!max_)(?<!clip_)grad(ient)?_g?norm",
        "gradients_default_optimizer_global_norm",
    ),
    "loss": ("^(train_)?loss", "pg_loss", "policy(_gradient)?_loss", "^loss_surrogate"),
    # How far the policy is from its reference model or, failing that, how far one update moved it.
    "kl": (
        "(^|^train_|critic_|objective_|policy_|stats_|ref_|reference_)kl(_div(ergence)?)?",
        "kl_loss|reward_kl_penalty",
        "^(train_|losses_|policy_)?approx_?kl(_avg)?",
        "^(actor_|train_)?ppo_kl",
    ),
    # The mean length of a reply; and of an episode, which has no limit that cuts an answer short.
    "length": (
        "completions_mean_length",
        f"{_REPLY}(_token)?_len(gth)?(_mean)?",
        "ac_tokens_per_turn",
        "^length",
    ),
    "episode_length": ("(ep|episode|episodic)_len(gth)?(_mean)?",),
    # The share of replies that end at the length limit. verl's "prompt_length/clip_ratio" is of
    # prompts, and its "actor/pg_clipfrac" is `clipping`.
    "cut_off": (
        f"{_REPLY}(_length)?_clip(ped)?_ratio",
        "truncat(ed|ion)(_rate|_ratio|_frac(tion)?)|^(train_)?truncated",
    ),
    # The share of prompts whose replies all got the same reward, from 0 to 1.
    "equal_rewards": ("frac_reward_zero_std", "^zero_std", EQUAL_SCORE_GROUPS),
    # One minus that share, as tinker-cookbook logs it.
    "mixed_rewards": ("by_group_frac_mixed",),
    # What is 0 when no rollout of a step is better than another.
    "reward_spread": ("^(train_|rollout_|group_)?reward_std|^std_reward", "critic_advantages_max"),
    # The reward after its KL penalty, in verl and in TRL's PPO.
    "shaped_reward": ("critic_rewards_mean|objective_rlhf_reward",),
    # The share of tokens or actions whose update PPO's clip held back.
    "clipping": (
        "clip_ratio_region_mean|^(train_)?(ppo_)?clip_ratio",
        "^(actor_pg_|losses_|policy_)clipfrac(_avg)?|clip_fraction",
    ),
    "value_loss": ("(value|vf|critic)_loss", "^loss_value(_function|_avg)?"),
    # A run has any number of the last two. TRL and ms-swift name a part after its function.
    "reward_part": (r"^(train_)?rewards_(?!.*_(std|min|max)$)(?!(mean|std|min|max)$).+",),
    "held_out": (),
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
    if name.startswith("timing"):
        return None  # verl repeats the length of its slowest reply among its timings.
    score = rank(name)
    # A reward function may be called "unit_test".
    if is_held_out(name) and not name.startswith(("rewards/", "train/rewards/")):
        return ("held_out", score[0]) if score else None
    for signal, patterns in SIGNALS.items():
        for place, pattern in enumerate(patterns):
            if re.search(rf"(^|_)(?:{pattern})$", names.key(name)):
                return signal, place
    # Such as "train_answer_accuracy". Signals go into bundles, and no check uses another part.
    is_part = score and score[1] and is_of_the_task(name) and "group" not in names.words(name)
    return ("reward_part", 1) if is_part else None


def is_of_the_task(name: str) -> bool:
    """Whether a part of the reward, by its name, says that the task was done."""
    return any(map(_TASK.fullmatch, names.words(name)))


def is_signal(name: str) -> bool:
    return _match(name) is not None


@lru_cache(maxsize=1 << 10)
def _by_signal(logged: tuple[str, ...]) -> dict[str, list[str]]:
    """Runs of one trainer log the same names, and each is asked for every signal."""
    matches = {name: match for name in logged if (match := _match(name))}
    found: dict[str, list[str]] = {signal: [] for signal in SIGNALS}
    for name in sorted(matches, key=lambda name: (matches[name][1], len(name))):
        found[matches[name][0]].append(name)
    return found


def names_of(signal: str, logged: Iterable[str]) -> list[str]:
    """The logged names that stand for a signal, the likeliest and plainest first."""
    if signal not in SIGNALS:
        raise ValueError(f"{signal!r} is no signal; they are {', '.join(SIGNALS)}")
    return list(_by_signal(tuple(logged))[signal])


def find_all(signal: str, metrics: Mapping[str, Floats]) -> list[Signal]:
    """Every logged series that stands for a signal, the likeliest first."""
    found = []
    for name in names_of(signal, metrics):
        values = metrics[name]
        if not np.isnan(values).all():
            marks = np.isinf(values)
            found.append(Signal(name, np.where(marks, np.nan, values), marks))
    return found


def find(signal: str, metrics: Mapping[str, Floats]) -> Signal | None:
    """The likeliest that is in use: a term that is switched off is logged as 0."""
    found = find_all(signal, metrics)
    for series in found:
        if np.any(np.abs(series.values) > 0):
            return series
    return found[0] if found else None
