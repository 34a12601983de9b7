"""Which trainer wrote a log, and what it calls its settings.

They are spelled as in the source of TRL 1.20, verl 0.9, ms-swift 4, OpenRLHF 0.11,
Stable-Baselines3 2.9, CleanRL 1.2 and rsl_rl, and as RLlib's PPOConfig takes them.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from collapsescope.app.read.guessing import names

Setting = Literal[
    "learning_rate",
    "entropy_bonus",
    "upper_clip",
    "kl_penalty",
    "kl_limit",
    "max_length",
    "group_size",
    "reward_weights",
    "log_entropy",
]


@dataclass(frozen=True)
class Trainer:
    """`marks` matches a name that only it logs, as `names.key` spells it.

    A setting that the trainer lacks is left out. It `writes_text` if it trains language models.
    """

    name: str
    marks: str
    settings: Mapping[Setting, str]
    writes_text: bool = False


# ms-swift logs TRL's names too, so it comes first.
TRAINERS = (
    Trainer(
        "ms-swift",
        "global_step_max_steps|train_speed_(s_it|iter_s)|memory_gi_?b|^(train_)?entropy_max",
        {
            "learning_rate": "--learning_rate",
            "upper_clip": "--epsilon_high",
            "kl_penalty": "--beta",
            "max_length": "--max_completion_length",
            "group_size": "--num_generations",
            "reward_weights": "--reward_weights",
            "log_entropy": "--log_entropy true",
        },
        writes_text=True,
    ),
    Trainer(
        "verl",
        "actor_(entropy|entropy_loss|pg_loss|pg_clipfrac)|critic_(rewards|score)_mean",
        {
            "learning_rate": "actor_rollout_ref.actor.optim.lr",
            "entropy_bonus": "actor_rollout_ref.actor.entropy_coeff",
            "upper_clip": "actor_rollout_ref.actor.clip_ratio_high",
            "kl_penalty": "actor_rollout_ref.actor.kl_loss_coef (with use_kl_loss=True)",
            "max_length": "data.max_response_length",
            "group_size": "actor_rollout_ref.rollout.n",
            "log_entropy": "actor_rollout_ref.actor.calculate_entropy=True",
        },
        writes_text=True,
    ),
    Trainer(
        "TRL",
        "completions_(mean_length|clipped_ratio)|completion_length|frac_reward_zero_std"
        "|clip_ratio_region_mean",
        {
            "learning_rate": "learning_rate",
            "entropy_bonus": "entropy_coef",
            "upper_clip": "epsilon_high",
            "kl_penalty": "beta",
            "max_length": "max_completion_length",
            "group_size": "num_generations",
            "reward_weights": "reward_weights",
        },
        writes_text=True,
    ),
    Trainer(
        "OpenRLHF",
        "ppo_clip_ratio|actor_lr|act_lr",
        {
            "learning_rate": "--actor.adam.lr",
            "entropy_bonus": "--actor.entropy_coef",
            "upper_clip": "the second value of --actor.eps_clip_low_high",
            "kl_penalty": "--algo.kl.init_coef",
            "max_length": "--rollout.max_new_tokens",
            "group_size": "--rollout.n_samples_per_prompt",
            "log_entropy": "--actor.entropy_coef 0",
        },
        writes_text=True,
    ),
    Trainer(
        "Stable-Baselines3",
        # The last is the log of our own callback.
        "rollout_ep_(rew|len)_mean|train_policy_gradient_loss|time_total_timesteps"
        r"|\Astep\nentropy\nreward\ncollapsescope_format",
        {"learning_rate": "learning_rate", "entropy_bonus": "ent_coef", "kl_limit": "target_kl"},
    ),
    Trainer(
        "CleanRL",
        "losses_(clipfrac|old_approx_kl)|^losses_entropy|charts_episodic_return",
        {
            "learning_rate": "--learning-rate",
            "entropy_bonus": "--ent-coef",
            "kl_limit": "--target-kl",
        },
    ),
    Trainer(
        "RLlib",
        "timesteps_total|training_iteration|curr?_kl_coeff|default_policy_[a-z_]+",
        {"learning_rate": "lr", "entropy_bonus": "entropy_coeff", "kl_limit": "kl_target"},
    ),
    Trainer(
        "rsl_rl",
        "loss_surrogate|policy_mean_(noise_)?std|train_mean_episode_length",
        # Its default schedule sets the learning rate from desired_kl.
        {"entropy_bonus": "entropy_coef", "kl_limit": "desired_kl"},
    ),
)


def trainer_of(titles: Iterable[str]) -> Trainer | None:
    """A dashboard's export may put a run's name or "train/" before each title."""
    keys = "\n".join(map(names.key, titles))
    for trainer in TRAINERS:
        if re.search(rf"(?m)(^|_)({trainer.marks})$", keys):
            return trainer
    return None
