import pytest

from collapsescope.app.read.guessing.score_names import choose, rank, reply_lengths

# Each trainer's columns, then its training score and its held-out one.
TRAINERS = {
    "TRL GRPO": (
        "loss rewards/format/mean rewards/unit_test/mean rewards/unit_test/std reward_std "
        "frac_reward_zero_std mean_token_accuracy reward eval_reward_std eval_reward eval_runtime",
        ["reward", "eval_reward"],
    ),
    "TRL, parts only": (
        "mean_token_accuracy rewards/format_reward/mean rewards/my_own_test_fn/mean "
        "eval_mean_token_accuracy",
        ["rewards/my_own_test_fn/mean"],
    ),
    "TRL PPO": (
        "objective/kl objective/non_score_reward objective/rlhf_reward objective/scores val/ratio",
        ["objective/scores"],
    ),
    "TRL SFT": ("loss mean_token_accuracy eval_loss", ["mean_token_accuracy"]),
    "verl": (
        "timing_s/reward critic/returns/mean critic/score/max critic/score/mean critic/rewards/min "
        "critic/rewards/mean val-aux/gsm8k/reward/mean@1 val-core/gsm8k/acc/best@4/mean "
        "val-core/gsm8k/acc/mean@4",
        ["critic/score/mean", "val-core/gsm8k/acc/mean@4"],
    ),
    "early verl": (
        "critic/returns/mean critic/score/mean val/test_score/openai/gsm8k",
        ["critic/score/mean", "val/test_score/openai/gsm8k"],
    ),
    "OpenRLHF": (
        "train/return train/group_reward_std train/reward eval/math_pass1",
        ["train/reward", "eval/math_pass1"],
    ),
    "Stable-Baselines3": (
        "rollout/ep_len_mean rollout/success_rate rollout/ep_rew_mean eval/mean_ep_length "
        "eval/mean_reward",
        ["rollout/ep_rew_mean", "eval/mean_reward"],
    ),
    "RLlib": (
        "episode_reward_max hist_stats/episode_reward policy_reward_mean/red episode_reward_mean "
        "evaluation/env_runners/episode_return_mean",
        ["episode_reward_mean", "evaluation/env_runners/episode_return_mean"],
    ),
    "CleanRL": ("charts/episodic_length charts/episodic_return", ["charts/episodic_return"]),
    "Tianshou": (
        "best_reward test/reward_std test/reward train/returns_stat/mean",
        ["train/returns_stat/mean", "test/reward"],
    ),
    "slime": ("rollout/rewards rollout/raw_reward rollout/returns", ["rollout/raw_reward"]),
    "AReaL": (
        "ppo_actor/final_reward/avg ppo_actor/task_reward/avg ppo_actor/task_reward/max",
        ["ppo_actor/task_reward/avg"],
    ),
    "ML-Agents": (
        "Policy/ExtrinsicReward Environment/CumulativeReward",
        ["Environment/CumulativeReward"],
    ),
    "Spinning Up": ("AverageEpRet StdEpRet MaxEpRet", ["AverageEpRet"]),
    "held out only": ("loss eval_accuracy", ["eval_accuracy"]),
    "by hand": ("reward_clipped reward_avg eval", ["reward_avg", "eval"]),
    "a shop": ("Impressions Click-Through", ["Click-Through"]),
}


@pytest.mark.parametrize(("titles", "expected"), TRAINERS.values(), ids=TRAINERS)
def test_the_overall_mean_is_chosen_in_any_order(titles, expected):
    for order in (titles.split(), titles.split()[::-1]):
        assert list(choose(order).values()) == expected


@pytest.mark.parametrize(
    "title",
    [
        "reward_loss",
        "reward_coef",
        "num_correct",
        "reward_p90",
        "z_score",
        "scoreboard",
        "eval_sps",
    ],
)
def test_what_only_mentions_a_score_is_none(title):
    assert rank(title) is None


def test_the_length_is_the_mean_of_the_replies():
    titles = "prompt_length/mean completions/max_length completions/mean_terminated_length "
    titles += "response_length/clip_ratio completions/mean_length"
    assert reply_lengths(titles.split())[0] == "completions/mean_length"
