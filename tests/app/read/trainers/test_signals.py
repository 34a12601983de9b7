from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reader_tools import notable

from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source
from collapsescope.app.read.trainers import signals
from collapsescope.app.read.trainers.trainer_settings import trainer_of


@pytest.mark.parametrize(
    ("signal", "chosen", "others"),
    [
        ("grad_norm", "actor/grad_norm", ["critic/grad_norm", "max_grad_norm"]),
        ("grad_norm", "train/grad_norm", ["eval/grad_norm"]),
        ("grad_norm", "gradient_norm", ["gradient_accumulation_steps"]),
        (
            "equal_rewards",
            "train/frac_reward_zero_std",
            ["eval_frac_reward_zero_std", "reward_std"],
        ),
        ("loss", "actor/pg_loss", ["critic/vf_loss", "eval_loss"]),
        ("kl", "actor/kl_loss", ["actor/kl_coef", "vllm_kl", "target_kl"]),
        ("kl", "losses/approx_kl", ["losses/old_approx_kl"]),
        ("kl", "learners/default_policy/mean_kl_loss", ["learners/default_policy/curr_kl_coeff"]),
        ("length", "response_length/mean", ["response_length/max", "prompt_length/mean"]),
        ("length", "completions/mean_length", ["completions/mean_terminated_length"]),
        ("episode_length", "rollout/ep_len_mean", ["eval/mean_ep_length"]),
        ("cut_off", "response_length/clip_ratio", ["prompt_length/clip_ratio", "ppo_clip_ratio"]),
        ("cut_off", "completions/clipped_ratio", ["clip_ratio/region_mean", "actor/pg_clipfrac"]),
        ("clipping", "actor/pg_clipfrac", ["response_length/clip_ratio", "critic/vf_clipfrac"]),
        ("clipping", "ppo_clip_ratio", ["response_clip_ratio", "train/clip_range"]),
        ("value_loss", "Loss/value", ["Loss/surrogate"]),
        ("reward_part", "rewards/unit_test/mean", ["rewards/unit_test/std", "critic/rewards/mean"]),
        ("held_out", "val-core/gsm8k/acc/mean@1", ["val-aux/num_turns/mean", "eval_loss"]),
    ],
)
def test_a_signal_goes_by_its_trainers_name(signal, chosen, others):
    assert signals.names_of(signal, [*others, chosen]) == [chosen]


def test_a_run_has_every_other_series_on_its_own_steps():
    text = "step,entropy,reward,kl,grad_norm,host\n2,1,5,oops,nan,x\n1,2,4,0.25,0.5,x\n3,1,6,1,,x\n"
    [run] = read([Source("a.csv", text.encode())]).runs
    assert list(run.metrics) == ["kl", "grad_norm"]
    assert_array_equal(list(run.metrics.values()), [[0.25, nan, 1], [0.5, inf, nan]])
    gradient = run.signal("grad_norm")
    assert_array_equal(gradient.values, [0.5, nan, nan])
    assert gradient.not_a_number.tolist() == [False, True, False]
    assert run.signal("equal_rewards") is None


def test_a_very_long_log_keeps_its_signals():
    rows = "".join(f"{step},1.5,0.5,7\n" for step in range(20_001))
    [run] = read([Source("a.csv", f"step,entropy,grad_norm,tokens\n{rows}".encode())]).runs
    assert list(run.metrics) == ["grad_norm"]


def test_an_unknown_signal_is_a_mistake():
    with pytest.raises(ValueError, match="grad_norm"):
        signals.find("gradient", {"gradient": np.ones(2)})


def test_a_term_that_is_switched_off_gives_way_to_one_in_use():
    metrics = {"kl_loss": np.zeros(2), "approx_kl": np.array([0.0, 0.1])}
    assert signals.find("kl", metrics).name == "approx_kl"


@pytest.mark.parametrize(
    ("titles", "trainer"),
    [
        (["completions/mean_length", "train_speed(s/it)"], "ms-swift"),
        (["train/completions/mean_length"], "TRL"),
        (["actor/lr", "critic/score/mean"], "verl"),
        (["train/actor_lr"], "OpenRLHF"),
        (["rollout/ep_rew_mean"], "Stable-Baselines3"),
        (["charts/episodic_return"], "CleanRL"),
        (["info/learner/default_policy/vf_loss"], "RLlib"),
        (["Loss/surrogate"], "rsl_rl"),
    ],
)
def test_a_trainer_is_known_by_the_names_that_it_logs(titles, trainer):
    assert trainer_of(["step", *titles]).name == trainer
    assert trainer_of(["step", "entropy", "reward"]) is None


@pytest.mark.parametrize(
    ("header", "row"),
    [
        # A summary's columns are empty until the last row, and so always add up to 0.
        ("loss,reward,grad_norm,kl,samples,flos", "0.1,0.{0},2.{0},0.0{0},,"),
        # These shares do make a whole, and the log is still a trainer's.
        ("completion_length,reward,grad_norm,kl,good,bad", "9{0},0.{0},2,0.1,{0}0,{1}0"),
    ],
)
def test_a_log_with_no_entropy_keeps_its_signals_whatever_adds_up(header, row):
    rows = [f"{step},{row.format(step % 9 + 1, 9 - step % 9)}" for step in range(70)]
    text = "\n".join([f"step,{header}", *rows, "70,,,,,5,9", ""])
    dataset = read([Source("a.csv", text.encode())])
    assert {"grad_norm", "kl"} <= set(dataset.runs[0].metrics)
    assert notable(dataset) == []


def test_signals_with_decimal_commas_are_read_where_there_is_no_entropy():
    text = "step;reward;grad_norm;kl\n1;1;2,5;0,125\n2;2;1,125;0,250\n"
    [run] = read([Source("a.csv", text.encode())]).runs
    assert run.signal("grad_norm").values.tolist() == [2.5, 1.125]
    assert run.signal("kl").values.tolist() == [0.125, 0.25]
