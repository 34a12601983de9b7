"""A log with a score and no entropy gets a course and an action, and no verdict."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import collapsescope
from collapsescope.app.cli import main

NOISE = np.random.default_rng(0).normal(0, 0.02, 100)
RISING = np.linspace(0.1, 0.7, 100) + NOISE
BROKEN = np.where(np.arange(100) < 70, RISING, 0.02 + NOISE)


def log(**columns):
    return pd.DataFrame({"step": np.arange(1, 101), **columns})


def answer(audit):
    return audit.verdict, audit.course, audit.action


def test_a_score_alone_gives_a_course():
    assert answer(collapsescope.audit(log(reward=RISING))) == (None, "learning", "continue")
    audit = collapsescope.audit(log(reward=BROKEN))
    assert answer(audit) == (None, "broken", "roll_back")
    assert audit.worst.broke_at == 71
    [run] = audit.to_dict()["runs"]
    assert {step["verdict"] for step in run["steps"]} == {None}
    assert (run["level"], run["entropy_spent"], run["thresholds"]["h_min"]) == (None, None, None)


def test_a_limit_on_entropy_changes_nothing():
    assert collapsescope.audit(log(reward=RISING), h_min=3).action == "continue"


def test_a_log_of_many_unknown_columns_is_no_distribution():
    others = {f"thing_{letter}": RISING + at for at, letter in enumerate("abcdefghijklmnopqrst")}
    assert answer(collapsescope.audit(log(reward=BROKEN, **others))) == (
        None,
        "broken",
        "roll_back",
    )


def test_a_named_score_beside_other_measurements():
    assert collapsescope.audit(log(foo=RISING, bar=RISING + 2, baz=7), score="foo").verdict is None


def test_an_empty_column_of_entropy_is_none():
    assert answer(collapsescope.audit(log(reward=BROKEN, entropy=None))) == (
        None,
        "broken",
        "roll_back",
    )


def test_it_cannot_follow_an_audit_of_an_entropy_unsaid(tmp_path):
    with_entropy, without = log(reward=RISING, entropy=1.0), log(reward=RISING)
    collapsescope.audit(with_entropy).save_bundle(tmp_path / "with.zip")
    with pytest.raises(collapsescope.InputError, match="this log has none"):
        collapsescope.audit(without, since=tmp_path / "with.zip")
    collapsescope.audit(without).save_bundle(tmp_path / "without.zip")
    assert collapsescope.audit(with_entropy, since=tmp_path / "without.zip").verdict == "healthy"


def test_counts_of_outcomes_stay_a_distribution():
    wins = np.arange(100) + 50
    assert collapsescope.audit(log(success=wins, failure=200 - wins)).verdict == "healthy"


@pytest.mark.parametrize(("score", "course"), [(RISING, "learning"), (BROKEN, "broken")])
def test_a_supervised_run_is_judged_by_its_loss(score, course):
    audit = collapsescope.audit(log(loss=3 - 3 * score, grad_norm=1 + NOISE, learning_rate=1e-4))
    assert audit.course == course


def test_a_policy_loss_is_no_score():
    with pytest.raises(collapsescope.InputError, match="neither an entropy nor a score"):
        collapsescope.audit(log(loss=NOISE, kl=NOISE + 1))


def test_the_trainers_own_setting_is_named():
    audit = collapsescope.audit(log(**{"critic/score/mean": RISING, "actor/pg_loss": NOISE}))
    assert any("calculate_entropy=True" in note for note in audit.notes)


def test_a_gate_on_a_verdict_cannot_pass(tmp_path):
    path = str(tmp_path / "run.csv")
    log(reward=BROKEN).to_csv(path, index=False)
    statuses = [main(["audit", path, "--fail-on", level]) for level in ("warning", "broken")]
    assert statuses == [2, 1]


def test_a_folder_of_such_runs(tmp_path):
    for name, columns in {"a": {"entropy": 1 + NOISE}, "b": {}}.items():
        (tmp_path / name).mkdir()
        log(reward=RISING, **columns).to_csv(tmp_path / name / "log.csv", index=False)
    log(accuracy=RISING).to_csv(tmp_path / "a/side.csv", index=False)
    assert [run.verdict for run in collapsescope.audit(tmp_path).runs] == ["healthy", None]
    assert collapsescope.audit(tmp_path / "b").course == "learning"


def test_a_monitor_stops_at_the_break_and_not_before():
    monitor = collapsescope.Monitor()
    decisions = [monitor.step(step, reward=score) for step, score in enumerate(BROKEN[:80], 1)]
    assert not any(decision.news for decision in decisions[:70])
    assert decisions[-1].should_stop
    assert decisions[-1].verdict is None


@pytest.mark.parametrize("score", [RISING, BROKEN])
def test_it_is_stored_and_reported_with_no_figure_of_diversity(score, tmp_path, monkeypatch):
    monkeypatch.setenv("COLLAPSESCOPE_HOME", str(tmp_path))
    for date in ("2026-01-01", "2026-02-01"):
        audit = collapsescope.audit(log(reward=score), system="policy", date=date, save=True)
    audit.save_bundle(tmp_path / "audit.zip")
    assert collapsescope.verify(tmp_path / "audit.zip")
    assert main(["systems"]) == 0
    audit.save_report(tmp_path / "report.html")
    shown = (tmp_path / "report.html").read_text() + audit.to_text() + json.dumps(audit.notes)
    assert not re.findall(
        r".{0,60}(?:H_min|nats|[Hh]ealthy|is spent|diversity holds).{0,60}", shown
    )
