"""`supervise`, on a small synthetic trainer."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import collapsescope
from collapsescope.app.charts import palette
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.watch import notify

TRAINER = Path(__file__).with_name("fake_trainer.py")


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLLAPSESCOPE_NOTIFY", raising=False)
    yield
    Path("go").touch()


def words(*options, **trainer):
    command = shlex.join([sys.executable, "-S", str(TRAINER), "run"])
    command += " {checkpoint} {intervention} {seed} "
    command += " ".join(f"{name}={value}" for name, value in trainer.items())
    return ["supervise", "run", "--command", command, *options]


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def started():
    return [(checkpoint, intervention) for checkpoint, intervention, *_ in lines("starts")]


def outcomes():
    record = json.loads(Path("run/_supervised/attempts.json").read_text())
    assert record["format"] == 1
    return [attempt.get("outcome", "running") for attempt in record["attempts"]]


def trained_under(checkpoint):
    return json.loads(Path(checkpoint, "weights").read_text())["intervention"]


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def holding(arguments):
    """A supervisor of its own, whose trainer waits; and the ids of the trainer and its worker."""
    program = Path(sys.executable).with_name("collapsescope")
    process = subprocess.Popen([program, *arguments], stderr=subprocess.DEVNULL)
    wait_for(lambda: Path("worker").exists() and Path("worker").read_text())
    return process, [lines("starts")[0][3], int(Path("worker").read_text())]


def test_a_break_is_ended_and_each_fix_is_tried_in_turn(cli, monkeypatch):
    sent = []
    monkeypatch.setenv("COLLAPSESCOPE_NOTIFY", "json://localhost/never-reached")
    monkeypatch.setattr(notify, "_sent", lambda message, _: sent.append(message["title"]) or True)
    assert cli(*words("--intervention", "placebo", "cure", hold=62))[0] == 0

    assert started() == [("", "control"), ("checkpoint-40", "placebo"), ("checkpoint-40", "cure")]
    assert len({seed for _, _, seed, _ in lines("starts")}) == 3
    assert not is_alive(lines("starts")[0][3])
    assert outcomes() == ["broken", "broken", "sound"]
    kinds = ["started", "broken", "resumed", "broken", "resumed", "sound"]
    assert [entry["collapse_type"] for entry in lines(".collapse.log")] == kinds
    assert sorted(sent) == sorted(f"collapsescope: {kind} in run" for kind in kinds)
    assert not Path(".collapse.pause").exists()

    # All three wrote a checkpoint-60.
    assert trained_under("run/_supervised/attempt-1/checkpoint-60") == "control"
    assert trained_under("run/_supervised/attempt-2/checkpoint-60") == "placebo"
    assert trained_under("run/checkpoint-60") == "cure"

    assert cli(*words())[0] == 0
    assert len(started()) == 3


@pytest.mark.parametrize("rewrite", [0, 1])
def test_the_audit_shows_what_was_abandoned(cli, audit, rewrite):
    assert cli(*words("--intervention", "cure", rewrite=rewrite))[0] == 0
    [run] = audit("run")["runs"]
    [found] = [finding for finding in run["findings"] if finding["kind"] == "attempts"]
    assert run["action"] == "continue"
    assert found["since"] == 45
    assert found["figures"]["gained"] == pytest.approx(0.9 - 0.05, abs=0.03)
    assert [tried["intervention"] for tried in found["figures"]["attempts"]] == ["control", "cure"]

    result = collapsescope.audit("run")
    for panel in four_panels(result._judged.results[0]).panels[:2]:
        [grey] = [line for line in panel.layers if getattr(line, "name", "") == "abandoned"]
        assert (grey.colour, grey.x[0], grey.x[-1]) == (palette.GREY, 40, 80)
    if not rewrite:
        result.save_bundle("run.zip")
        assert cli("verify", "run.zip")[0] == 0


def test_the_checkpoint_that_it_needs_outlasts_rotation(cli):
    assert cli(*words("--intervention", "cure", keep=1, steps=70, pace=0.03))[0] == 0
    assert started()[1] in [("checkpoint-30", "cure"), ("checkpoint-40", "cure")]
    assert len(list(Path("run/_supervised/kept").iterdir())) <= 5


def test_a_gradient_that_is_not_a_number_is_rolled_back_too(cli):
    assert cli(*words("--intervention", "cure", nan=1))[0] == 0
    assert started() == [("", "control"), ("checkpoint-40", "cure")]


def test_retries_run_out_and_more_can_be_granted(cli):
    assert cli(*words("--retries", "1"))[0] == 1
    assert started() == [("", "control"), ("checkpoint-40", "control")]
    assert lines(".collapse.log")[-1]["collapse_type"] == "gave_up"
    assert cli(*words("--retries", "2", "--intervention", "cure"))[0] == 0


def test_a_crash_is_no_break_and_uses_no_retry(cli):
    status, _, errors = cli(*words("--retries", "0", crash=25))
    assert (status, outcomes()) == (2, ["crashed"])
    assert "CUDA out of memory" in errors
    assert [entry["collapse_type"] for entry in lines(".collapse.log")] == ["started", "crashed"]
    assert cli(*words("--retries", "0", steps=40))[0] == 0
    assert started()[1] == ("checkpoint-20", "control")


def test_a_trainer_that_cannot_resume_has_crashed_though_the_log_is_broken(cli):
    assert cli(*words("--retries", "0"))[0] == 1
    Path("run/checkpoint-40/weights").write_text("damaged")
    assert cli(*words())[0] == 2
    assert outcomes() == ["broken", "crashed"]


def test_checkpoints_that_were_there_before_are_not_overwritten(cli):
    Path("run/checkpoint-10").mkdir(parents=True)
    Path("run/checkpoint-10/weights").write_text("precious")
    assert cli(*words(steps=30))[0] == 0
    assert Path("run/_supervised/attempt-0/checkpoint-10/weights").read_text() == "precious"


def test_a_folder_of_other_runs_is_left_alone(cli):
    theirs = [Path("run", name, "checkpoint-10") for name in "ab"]
    for checkpoint in theirs:
        checkpoint.mkdir(parents=True)
    assert cli(*words())[0] == 2
    assert all(map(Path.exists, theirs))
    assert not Path("starts").exists()


def test_a_trainer_that_logs_nothing_has_not_ended_sound(cli):
    command = shlex.join([sys.executable, "-S", "-c", "pass"])
    status, _, errors = cli("supervise", "run", "--command", command)
    assert status == 2
    assert "nothing was judged" in errors


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_after_a_kill_the_trainer_is_taken_over(cli):
    arguments = words("--intervention", "cure", hold=25)
    first, family = holding(arguments)
    assert cli(*arguments)[0] == 2
    first.kill()
    first.wait()
    assert all(map(is_alive, family))
    Path("go").touch()
    assert cli(*arguments)[0] == 0
    assert started() == [("", "control"), ("checkpoint-40", "cure")]
    assert not any(map(is_alive, family))


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_trainer_whose_keeper_was_killed_too_is_ended_first(cli):
    arguments = words(hold=25, steps=40)
    first, family = holding(arguments)
    [keeper] = psutil.Process(first.pid).children()
    first.kill()
    keeper.kill()
    first.wait()
    assert cli(*arguments)[0] == 0
    assert not any(map(is_alive, family))
    assert outcomes() == ["interrupted", "sound"]


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child(cli, number):
    arguments = words(hold=25, steps=40)
    first, family = holding(arguments)
    first.send_signal(number)
    assert first.wait(60) == 130
    assert not any(map(is_alive, family))
    assert cli(*arguments)[0] == 0
    assert started() == [("", "control"), ("checkpoint-20", "control")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--command", ""], "no program"),
        (["--command", sys.executable, "--intervention", "cure"], "needs {intervention}"),
        (["--command", sys.executable, "--retries", "-1"], "0 or more"),
    ],
)
def test_bad_options_start_nothing(cli, options, cause):
    status, _, errors = cli("supervise", "run", *options)
    assert status == 2
    assert cause in errors
    assert not Path("run").exists()
