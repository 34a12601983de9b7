import json
import math
import os
import threading
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monitor_tools import first_pause, first_stop, read_steps

import collapsescope
from collapsescope import InputError, Monitor


def steps(*stretches, seed=0):
    """Each stretch is a reward and its number of steps. The labels go up in tens."""
    levels = np.concatenate([np.full(length, level) for level, length in stretches])
    noise = np.random.default_rng(seed).normal(0, 0.02, (2, len(levels)))
    return [
        {"step": 10 * at, "entropy": 1 + noise[0, at], "reward": level + noise[1, at]}
        for at, level in enumerate(levels)
    ]


def fed(monitor, rows):
    return [monitor.step(row["step"], row) for row in rows]


def news(decisions):
    return [sentence for each in decisions for sentence in each.news]


BROKEN = steps((0.8, 25), (0.05, 15))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLLAPSESCOPE_NOTIFY", raising=False)


def test_a_break_is_told_once_at_its_third_step_and_no_file_is_written(tmp_path):
    decisions = fed(Monitor(), BROKEN)
    assert decisions[0].verdict is None
    assert [each.should_stop for each in decisions] == [False] * 27 + [True] * 13
    last = decisions[-1]
    assert (last.course, last.action, last.broke_at) == ("broken", "roll_back", 250)
    assert last.go_back_to == last.best_step < 250
    [sentence] = news(decisions)
    assert "Broke at step 250" in sentence
    assert list(tmp_path.iterdir()) == []


def test_each_decision_is_the_audit_of_the_steps_up_to_then():
    monitor = Monitor()
    for decision in fed(monitor, BROKEN)[5::4]:
        run = collapsescope.audit(pd.DataFrame(BROKEN[: decision.judged_at // 10 + 1])).worst
        for name in ("verdict", "course", "action", "best_step", "broke_at", "headline"):
            assert getattr(decision, name) == getattr(run, name)
    assert monitor.judge().judged_at == 390
    assert monitor.audit().to_frame().equals(collapsescope.audit(pd.DataFrame(BROKEN)).to_frame())


@pytest.mark.parametrize(
    ("name", "stops"),
    [
        ("bevo-876534", True),
        ("kg-E3_verifiable", True),
        ("shibuki-a-broad_e2_tb256", True),
        ("wallace-grpo", False),
    ],
)
def test_it_stops_the_real_runs_that_the_watcher_pauses(shared, tmp_path, name, stops):
    """benchmarks/monitoring.py takes them all."""
    rows = read_steps(shared / f"runs/{name}.csv")[:40]
    pause = first_pause(rows, tmp_path)
    assert (pause is not None) == stops
    assert first_stop(rows) == pause


@pytest.mark.parametrize("ending", ["reward", "nan"])
def test_a_long_calm_run_is_stopped_as_soon_as_an_audit_finds_it_broken(ending):
    rows = steps((0.8, 603), (0.0, 15))
    if ending == "nan":
        rows = rows[:603] + [row | {"entropy": math.nan, "reward": 0.8} for row in rows[603:]]
    stop = first_stop(rows)
    for end, course in ((stop, "stalled"), (stop + 1, "broken")):
        pd.DataFrame(rows[:end]).to_csv("run.csv", index=False, na_rep="nan")
        assert collapsescope.audit("run.csv").course == course


def test_a_roll_back_is_followed_and_a_second_break_stops_again():
    monitor = Monitor()
    fed(monitor, BROKEN)
    again = fed(monitor, BROKEN[20:])
    assert (again[0].should_stop, again[0].course, again[0].judged_at) == (False, "stalled", 200)
    assert again[-1].should_stop
    assert len(monitor.audit().to_frame()) == len(BROKEN)


@pytest.mark.parametrize("at", [0, 3, 26, 30])
def test_a_saved_monitor_goes_on_and_tells_nothing_twice(at):
    first, second = Monitor(), Monitor()
    before = fed(first, BROKEN[:at])
    first.save("monitor.json")
    second.load("monitor.json")
    assert news(before + fed(second, BROKEN[at:])) == news(fed(whole := Monitor(), BROKEN))
    assert second.judge() == whole.judge()


def test_counts_have_the_entropy_of_their_shares():
    monitor = Monitor()
    for step in range(12):
        outputs = ["a", "b,\n\n", 3, "NA"] * 50 if step < 9 else ["a"] * 200
        decision = monitor.step(step, counts=Counter(outputs))
        assert decision.should_stop == (step >= 9)
    assert monitor.audit().to_frame()["entropy"][0] == pytest.approx(math.log(4))
    restored = Monitor()
    restored.load_state_dict(json.loads(json.dumps(monitor.state_dict())))
    assert restored.decision == replace(monitor.judge(), news=())


def test_a_score_may_join_counts_late():
    monitor = Monitor()
    for step in range(30):
        score = None if step < 10 else 0.9 if step < 22 else 0.0
        monitor.step(step, counts=np.array([50, 50, 0]), score=score)
    assert monitor.decision.broke_at == 22


def test_a_trainers_names_options_and_evaluations_are_understood():
    monitor = Monitor(score="eval_loss", lower_is_better=True)
    for step in range(1, 61):
        logs = {"actor/entropy": np.float32(2), "note": "text", "histogram": np.ones(3), "lr": None}
        monitor.step(np.int64(step), logs)
        if step % 5 == 0:
            monitor.step(step, eval_loss=np.array([1.0 if step < 40 else 9.0]))
    assert (monitor.decision.broke_at, monitor.decision.should_stop) == (40, True)


def test_fail_on_takes_the_place_of_the_default():
    rows = [{"step": at, "entropy": 2 * 0.9**at, "reward": at / 40} for at in range(40)]
    assert not any(each.should_stop for each in fed(Monitor(), rows))
    assert fed(Monitor(fail_on="untested"), rows)[-1].should_stop


def test_news_is_sent():
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.timeout = 60
        (serving := threading.Thread(target=server.handle_request)).start()
        monitor = Monitor(name="nightly", notify=f"json://127.0.0.1:{server.server_port}/t0ken")
        fed(monitor, BROKEN)
        serving.join()
    assert [each["title"] for each in received] == ["collapsescope: broken in nightly"]
    assert "t0ken" not in json.dumps(monitor.state_dict())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Monitor(hmin=1), "Did you mean h_min"),
        (lambda: Monitor(fail_on="bad"), "fail_on takes"),
        (lambda: Monitor(notify="nowhere"), "Address 1 in notify"),
        (lambda: Monitor(time="epoch"), "one run"),
        (lambda: Monitor().step("one", entropy=1), "step must be a number"),
        (lambda: Monitor().step(1, 0.5), "Name each value"),
        (lambda: Monitor().step(1, entropy=[1, 2]), "entropy must be one number"),
        (lambda: Monitor().step(1, counts=["a", "b"]), "collections.Counter"),
        (lambda: Monitor().step(1, counts=[1, -1]), "how often"),
        (lambda: Monitor().step(1, counts=[1, 1], entropy=1), "Only a score"),
        (lambda: Monitor().audit(), "no steps yet"),
        (lambda: Monitor().load("absent.json"), "is missing"),
        (lambda: Monitor().load_state_dict({"format": 1}), "not a state"),
        (lambda: Monitor().load_state_dict({"format": 3}), "newer"),
        (
            lambda: fed(Monitor(), [{"step": at, "kl": 1, "lr": 0.1} for at in range(9)]),
            "name it with score=",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_stop_outlasts_a_restart_and_only_an_approval_overrules_it():
    monitor = Monitor()
    fed(monitor, BROKEN[:30])
    for approved in (False, True):
        monitor.save("monitor.json")
        restarted = Monitor()
        restarted.load("monitor.json")
        assert {decision.should_stop for decision in fed(restarted, BROKEN[30:])} == {not approved}
        monitor.approve()
    assert os.name == "nt" or Path("monitor.json").stat().st_mode & 0o077 == 0


def test_an_approval_covers_no_later_break():
    rows = steps((0.8, 25), (0.05, 10), (0.8, 45), (0.05, 20))
    history = [(row["step"], row) for row in rows]
    assert Monitor().replay(history[:33]).should_stop
    assert not Monitor().replay(history[:33], approved=280).should_stop
    assert Monitor().replay(history[:33], approved=200).should_stop
    assert Monitor().replay(history, approved=280).should_stop


def test_a_nan_that_trl_logs_as_none_stops_the_run():
    monitor = Monitor()
    for step in range(1, 30):
        monitor.step(
            step, {"loss": 0.1, "grad_norm": 1.0, "entropy": 1 + step % 3 / 50, "reward": 0.5}
        )
    for step in (30, 31):
        monitor.step(step, {"loss": 0.0, "grad_norm": math.nan, "entropy": None, "reward": 0.5})
    assert (monitor.decision.broke_at, monitor.decision.should_stop) == (30, True)


def test_a_long_run_is_judged_less_often_and_at_once_on_an_unusual_value():
    rows, monitor = steps((0.8, 4_300), (0.0, 1)), Monitor()
    monitor.replay((row["step"], row) for row in rows[:4_000])
    decisions = fed(monitor, rows[4_000:])
    assert len({decision.judged_at for decision in decisions}) < 30
    assert decisions[-1].judged_at == rows[-1]["step"]


@pytest.mark.parametrize("counted", [False, True])
def test_its_audit_makes_a_bundle_that_verifies(cli, counted):
    monitor = Monitor()
    for row in BROKEN:
        diversity = {"counts": {"a": 30, "b,\n\n": 20}} if counted else {"entropy": row["entropy"]}
        monitor.step(row["step"], score=row["reward"], **diversity)
    monitor.audit().save_bundle("run.zip")
    assert cli("verify", "run.zip")[0] == 0
