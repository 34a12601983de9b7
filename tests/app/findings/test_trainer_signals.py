"""The findings on a trainer's signals, and the line under a green answer. Logs are synthetic."""

import numpy as np
import pandas as pd
import pytest
from support import result_of

import collapsescope
from collapsescope.app.charts.signals import signal_panels

STEPS = np.arange(1, 101)


def after(step, before, since):
    return np.where(step <= STEPS, since, before)


def log(**signals):
    """Its reward rose at the start and holds, so it alone gives no cause to stop."""
    return pd.DataFrame({"step": STEPS, "entropy": 1.0, "reward": after(11, 0.3, 0.6), **signals})


def run_of(data):
    return collapsescope.audit(data).to_dict()["runs"][0]


def found(run, kind):
    return next((finding for finding in run["findings"] if finding["kind"] == kind), None)


def test_replies_that_are_cut_off_to_the_end_call_for_a_fix():
    run = run_of(log(**{"response_length/clip_ratio": after(61, 0.1, 0.8)}))
    truncated = found(run, "truncated")
    assert (truncated["since"], run["action"]) == (61, "test")
    assert truncated["figures"] == pytest.approx(
        {"share": 0.8, "logged_steps": 40, "share_of_run": 0.6 * 0.1 + 0.4 * 0.8}
    )


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ({"completion_length": after(61, 300, 512)}, True),
        ({"completions/clipped_ratio": after(81, 0.9, 0.0)}, False),
        ({"completion_length": 2}, False),
        ({"completion_length": 2, "completions/clipped_ratio": 1}, False),
        ({"rollout/ep_len_mean": after(61, 300, 500)}, False),
        ({"length": after(61, 300, 500), "value_loss": 1}, False),
        ({"actor/pg_clipfrac": 0.9}, False),
    ],
    ids=[
        "pinned",
        "over",
        "short answers",
        "short by design",
        "episodes",
        "bare length",
        "another clip",
    ],
)
def test_only_replies_at_their_limit_are_truncated(signals, expected):
    assert bool(found(run_of(log(**signals)), "truncated")) is expected


@pytest.mark.parametrize("name", ["rewards/accuracy/mean", "val/second_set/acc"])
def test_a_reward_that_holds_while_the_task_falls_is_gamed(name):
    run = run_of(log(**{"val/acc": 0.5, name: after(61, 0.5, 0.35)}))
    figures = found(run, "gamed")["figures"]
    assert (found(run, "gamed")["since"], figures["metric"]) == (61, name)
    assert (figures["before"], figures["after"]) == pytest.approx((0.5, 0.35))
    assert run["action"] != "continue"


@pytest.mark.parametrize(
    "signals",
    [
        {"rewards/format/mean": after(61, 0.5, 0.1)},
        {"eval_acc": 0.0},
        {"eval_acc": after(61, 0.5, 0.35), "reward": after(61, 0.5, 0.35)},
    ],
    ids=["no part of the task", "at its floor", "both fall"],
)
def test_what_is_not_gamed(signals):
    assert found(run_of(log(**signals)), "gamed") is None


def test_noise_is_not_gamed():
    for seed in range(20):
        noisy = np.where(STEPS % 10, np.nan, np.random.default_rng(seed).normal(0.4, 0.08, 100))
        assert found(run_of(log(eval_acc=noisy)), "gamed") is None


def test_a_runaway_gradient_is_told_of_and_changes_no_action():
    run = run_of(log(grad_norm=after(81, 0.5, 20)))
    moves = [{"metric": "grad_norm", "step": 81, "before": 0.5, "after": 20}]
    assert found(run, "unstable")["figures"] == {"moves": moves, "logged_steps": 20}
    assert run["action"] == run_of(log())["action"] == "continue"


@pytest.mark.parametrize(("since", "action"), [(81, "roll_back"), (99, "continue")])
def test_a_gradient_that_stays_nan_calls_for_a_roll_back(write, since, action):
    text = log(grad_norm=after(since, "0.5", "nan")).drop(columns="entropy").to_csv(index=False)
    assert run_of(write(text))["action"] == action


def test_length_is_a_finding_only_while_the_score_falls():
    shrinking = {"response_length/mean": after(41, 400, 100)}
    assert found(run_of(log(**shrinking)), "length") is None
    length = found(run_of(log(reward=after(61, 0.6, 0.42), **shrinking)), "length")
    assert (length["since"], length["figures"]["before"], length["figures"]["after"]) == (
        41,
        400,
        100,
    )


def test_a_break_has_what_moved_before_it_in_order_and_drawn(write):
    signals = {
        "kl": after(50, 0.02, 0.4),
        "response_length/mean": after(40, 350, 80),
        "grad_norm": after(90, 1, 100),
    }
    data = log(reward=after(61, 0.6, 0.05), **signals)
    run = run_of(data)
    assert run["moved_first"] == [
        {"metric": "response_length/mean", "step": 40, "before": 350, "after": 80},
        {"metric": "kl", "step": 50, "before": 0.02, "after": 0.4},
    ]
    assert found(run, "moved_first")["text"] == (
        "Replies shrank from a mean length of 350 to 80, starting at step 40; KL rose from 0.020 "
        "to 0.40, starting at step 50; the run broke at step 61. "
        "That is a sequence, not a proven cause."
    )
    panels = signal_panels(result_of(write(data.to_csv(index=False)))).panels
    assert [panel.title for panel in panels[:2]] == ["response_length/mean", "kl"]
    assert run_of(log(**signals))["moved_first"] == []


def test_a_green_answer_says_what_was_checked_everywhere(cli, write, tmp_path):
    path, report = write(log(grad_norm=1.0).to_csv(index=False)), tmp_path / "report.html"
    run = run_of(path)
    made, unmade = run["checked"].split("Not checked")
    assert "the learning signal" in made
    assert "cut-off replies" in unmade
    assert {"truncated", "gamed", "length"} <= set(run["not_checked"])
    out = cli("audit", path, "--report", report)[1]
    assert f"Checked: {run['checked']}" in " ".join(out.split())
    assert "Not checked, for lack of data: " in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("iitd-grpo", "truncated"),
        ("chaosecon-main", "truncated"),
        ("rasbt-7_6_format_reward", "gamed"),
        ("cotcompress-run4", "length"),
        ("cotcompress-kl05", "unstable"),
    ],
)
def test_real_runs(shared, name, kind):
    assert found(run_of(shared / f"training/{name}.csv.gz"), kind)
