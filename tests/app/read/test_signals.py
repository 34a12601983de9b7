from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from collapsescope.app.read import signals
from collapsescope.app.read.read import read
from collapsescope.app.read.source import Source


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
