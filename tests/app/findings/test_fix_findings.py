import numpy as np
import pandas as pd

import collapsescope

LOG = pd.DataFrame({"step": range(40), "entropy": [4.0] * 10 + [1.0] * 30, "reward": 0.6})


def audited(steps=10, **arms):
    """Each arm is its trials' entropies, and their reward."""
    rows = [
        (40 + step, entropy, reward, trial, 39, name)
        for name, (entropies, reward) in arms.items()
        for trial, entropy in enumerate(entropies)
        for step in range(steps)
    ]
    columns = [*LOG.columns, "trial", "branch_step", "intervention"]
    return collapsescope.audit(LOG, trials=pd.DataFrame(rows, columns=columns))


def told(audit):
    return " ".join(audit.to_text().split())


def test_a_collapse_on_short_trials_says_so():
    arms = {"fix": ([1.0] * 14, 0.6), "control": ([1.0] * 14, 0.6)}
    assert "28 of the 28 trials logged fewer than 10 steps" in told(audited(2, **arms))
    assert "logged fewer" not in told(audited(**arms))


def test_a_fix_that_costs_the_score_is_told_from_one_that_does_nothing():
    audit = audited(hot=([3.5] * 3, 0.1), control=([1.0] * 3, 0.6))
    assert '"hot": 0 of 3 trials came back; 3 regained diversity but lost the score' in told(audit)


def test_trials_just_under_a_bar_that_the_controls_place_roughly_are_not_firm():
    # The bar is 1.8, give or take 0.2 / √14 for the controls' mean.
    controls = (1.05 + 0.2 * np.resize([1, -1], 14), 0.6)
    near, far = (audited(fix=([end] * 14, 0.6), control=controls).worst for end in (1.78, 1.3))
    assert [(each.verdict, each.firm) for each in (near, far)] == [
        ("collapsed", False),
        ("collapsed", True),
    ]


def test_a_run_near_its_limit_is_told_when_to_look_again():
    step = np.arange(200)
    falling = pd.DataFrame(
        {"step": step, "entropy": 0.6 * np.exp(-step / 330), "reward": 0.3 + step / 1000}
    )
    run = collapsescope.audit(falling).to_dict()["runs"][0]
    first = run["findings"][0]
    assert (run["action"], first["kind"], first["severity"]) == ("continue", "forecast", "high")
    assert f"Look again by step {run['forecast']['earliest']}." in first["text"]


def test_a_live_log_is_not_lent_the_record_of_training_runs():
    dated = pd.DataFrame({"date": pd.date_range("2026-01-01", periods=40), "entropy": 3.0})
    assert collapsescope.audit(dated).worst.forecast is None
    assert collapsescope.audit(dated, kind="training").worst.forecast.trend == "none"
