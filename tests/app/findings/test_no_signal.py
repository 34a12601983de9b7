import numpy as np
import pandas as pd
import pytest
from support import entries_of, result_of

import collapsescope
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.charts.signals import signal_panels

STEPS = np.arange(1, 101)


def log(**signals):
    """A synthetic run whose entropy and reward give no cause to stop."""
    return pd.DataFrame({"step": STEPS, "entropy": 1.0, "reward": 0.3, **signals})


def run_of(data):
    return collapsescope.audit(data).to_dict()["runs"][0]


def no_signal(run):
    return [finding for finding in run["findings"] if finding["kind"] == "no_signal"]


@pytest.mark.parametrize(
    ("column", "alive", "dead", "signal", "share_of_run"),
    [
        ("grad_norm", 0.7, 0, "grad_norm", 0.4),
        ("frac_reward_zero_std", 0.5, 1, "equal_rewards", 0.6 * 0.5 + 0.4),
    ],
)
def test_it_gives_its_start_its_size_and_its_cost(column, alive, dead, signal, share_of_run):
    run = run_of(log(**{column: np.where(STEPS > 60, dead, alive)}))
    [found] = no_signal(run)
    assert (found["since"], run["action"], run["course"]) == (61, "test", "stalled")
    assert found["figures"] == pytest.approx(
        {"signal": signal, "share": 1, "logged_steps": 40, "share_of_run": share_of_run}
    )


@pytest.mark.parametrize(
    "signals",
    [
        {"grad_norm": np.where(STEPS > 95, 0, 0.7)},
        {"grad_norm": np.where(STEPS < 50, 0, 0.7)},
        {"grad_norm": np.where(STEPS % 3, 0, 0.7)},
        {"frac_reward_zero_std": 0.9, "reward": 0.9},
    ],
    ids=["brief", "over", "now and then", "mostly solved"],
)
def test_a_run_that_still_has_something_to_learn_from_carries_on(signals):
    run = run_of(log(**{"reward": STEPS / 200} | signals))
    assert (no_signal(run), run["action"]) == ([], "continue")
    assert "no_signal" not in run["not_checked"]


def test_a_log_without_the_signals_is_not_checked_and_cannot_pass_the_gate(cli, write):
    assert "no_signal" in run_of(log())["not_checked"]
    assert cli("audit", write(log().to_csv(index=False)), "--fail-on", "no_signal")[0] == 2


def test_it_shows_in_the_command_the_report_the_chart_and_the_gate(cli, write, tmp_path):
    path, report = write(log(grad_norm=0.0).to_csv(index=False)), tmp_path / "report.html"
    status, out, _ = cli("audit", path, "--fail-on", "no_signal", "--report", report)
    headline = "No learning signal since step 1: the gradient is zero at 100% of the steps"
    assert (status, out.startswith(headline)) == (1, True)
    assert headline in report.read_text(encoding="utf-8")
    run = result_of(path)
    assert "no signal" in [mark.label for mark in four_panels(run).marks]
    assert [panel.title for panel in signal_panels(run).panels] == ["grad_norm"]


@pytest.mark.parametrize(
    "name",
    [
        "training/agentgym-alfworld-zero.csv.gz",
        "training/agentgym-smoke-zero.csv.gz",
        "training/chaosecon-vsr-new.csv.gz",
        "cases/training/r_trl_no_gradient_state.json",
        "cases/training/reward_always_zero.json",
    ],
)
def test_real_dead_runs_are_not_told_to_carry_on(shared, name):
    run = run_of(shared / name)
    assert (len(no_signal(run)), run["action"]) == (1, "test")


def test_a_bundle_keeps_the_signal_that_it_rests_on(tmp_path):
    collapsescope.audit(log(grad_norm=0.0)).save_bundle(tmp_path / "audit.zip")
    assert collapsescope.verify(tmp_path / "audit.zip").ok
    assert b'"kind": "no_signal"' in entries_of(tmp_path / "audit.zip")["results.json"]


def test_a_run_that_has_climbed_to_the_top_has_finished():
    solved = STEPS > 20
    run = run_of(log(reward=np.where(solved, 1, 0.3), frac_reward_zero_std=solved * 1.0))
    [found] = no_signal(run)
    assert (run["course"], run["action"], found["severity"]) == ("steady", "watch", "low")


def test_a_full_reward_for_the_format_alone_is_no_finish():
    formatted = STEPS > 20
    parts = {"rewards/accuracy/mean": 0.0, "rewards/format/mean": formatted * 1.0}
    run = run_of(log(reward=formatted * 1.0, reward_std=~formatted * 0.3, **parts))
    assert (run["course"], no_signal(run)[0]["since"]) == ("stalled", 21)


def test_a_log_of_episodes_is_not_told_of_replies():
    run = run_of(log(grad_norm=0.0, value_loss=1.0))
    assert "repl" not in run["next_step"] + no_signal(run)[0]["text"]
