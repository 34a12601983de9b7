import json
import os
import shutil

import numpy as np
import pytest
from watch_tools import Watcher, happenings, logged

from collapsescope.app.watch import paused

HEADER = "step,entropy,reward\n"


def lines(entropy, reward, start=0):
    return [
        f"{start + at},{h},{r}\n" for at, (h, r) in enumerate(zip(entropy, reward, strict=True))
    ]


def noisy(*stretches, seed=0):
    values = np.concatenate([np.full(steps, level) for level, steps in stretches])
    return (values + np.random.default_rng(seed).normal(0, 0.02, len(values))).round(4)


def fed(watcher, rows):
    return [event for row in rows for event in watcher.append(row)]


def pauses():
    return [each["collapse_type"] for each in logged() if each["recovery_status"] == "paused"]


LEARNING = np.geomspace(2, 0.1, 40).round(4), np.linspace(0.1, 0.9, 40).round(4)
BROKEN = lines(noisy((1, 40)), noisy((0.8, 25), (0.05, 15)))


def test_a_learning_run_is_left_alone_unless_a_verdict_is_asked_for(folder, cli):
    assert fed(Watcher(folder), [HEADER, *lines(*LEARNING)]) == []
    assert cli("watch", "run", "--once", "--fail-on", "broken")[0] == 0
    assert cli("watch", "run", "--once", "--fail-on", "broken", "--fail-on", "untested")[0] == 1
    assert pauses() == ["untested"]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_late_score_is_awaited(folder, form):
    entropy, reward = [2, 2, 2, *[0.5] * 27], [""] * 12 + list(LEARNING[1][:18])
    rows = [HEADER, *lines(entropy, reward)]
    if form == "jsonl":
        rows = [
            json.dumps({"step": at, "entropy": h} | ({"reward": r} if r else {})) + "\n"
            for at, (h, r) in enumerate(zip(entropy, reward, strict=True))
        ]
    assert fed(Watcher(folder), rows) == []


def test_a_break_pauses_once_and_again_after_a_roll_back(folder, cli):
    watcher = Watcher(folder)
    assert fed(watcher, [HEADER, *BROKEN[:30]]) == [("broken", pytest.approx(25, abs=1))]
    [entry] = logged()
    assert (entry["course"], entry["action"]) == ("broken", "roll_back")
    assert entry["go_back_to"] < 25
    assert f"go back to is step {entry['go_back_to']}" in cli("approve")[1]
    assert fed(watcher, BROKEN[30:]) == []
    again = lines(noisy((1, 20), seed=1), noisy((0.8, 12), (0.05, 8), seed=1), start=15)
    assert fed(watcher, again) == [("steady", 15), ("broken", pytest.approx(27, abs=1))]
    assert paused()


def test_a_healed_break_does_not_pause_and_the_next_one_does(cli, write):
    rows = lines(
        noisy((1, 140)), noisy((0.8, 30), (0.05, 15), (0.8, 35), (0.05, 10), (0.8, 30), (0.05, 20))
    )
    for end, expected in ((80, 0), (90, 1), (140, 2)):
        cli("watch", write(HEADER + "".join(rows[:end])), "--once")
        assert pauses() == ["broken"] * expected


@pytest.mark.parametrize("reward", ["", ",0.5"])
@pytest.mark.parametrize("sound", [3, 120])
def test_a_log_that_turns_to_nan_pauses(folder, reward, sound):
    watcher = Watcher(folder)
    header = HEADER if reward else "step,entropy\n"
    watcher.append(header + "".join(f"{at},2.0{at % 3}{reward}\n" for at in range(sound)))
    assert fed(watcher, [f"{sound + at},nan{reward}\n" for at in range(6)]) == [("broken", sound)]
    assert paused()


def test_a_spent_run_is_told_once_and_pauses_only_if_asked(folder, cli):
    rows = lines([*LEARNING[0], *[0.1] * 60], [*LEARNING[1], *noisy((0.9, 60))])
    assert [kind for kind, _ in fed(Watcher(folder), [HEADER, *rows])] == ["spent"]
    assert not paused()
    (folder / ".collapse.log").unlink()
    assert cli("watch", "run", "--once", "--fail-on", "spent")[0] == 1
    assert pauses() == ["spent"]


def test_a_rolled_back_log_is_judged_as_audit_judges_it(shared, cli, audit):
    log = shutil.copy(shared / "cases/training/verl_rolled_back.log", "train.log")
    os.utime(log, (0, 0))
    [watched] = json.loads(cli("watch", log, "--once", "--json")[1])["runs"]
    [audited] = audit(log)["runs"]
    for name in ("verdict", "course", "action", "best_step", "broke_at"):
        assert watched[name] == audited[name]
    assert (watched["action"], paused()) == ("continue", False)


def test_an_event_is_compared_once_the_run_reaches_it(cli, write, audit):
    words = "--event", "25=new data", "--event", "900=later"
    write(HEADER + "".join(BROKEN))
    status, out, err = cli("watch", "data.csv", "--once", "--json", *words)
    [watched], [audited] = json.loads(out)["runs"], audit("data.csv", *words[:2])["runs"]
    assert watched["events"] == audited["events"] != []
    assert (status, "Waiting for a step 900" in err, pauses()) == (0, True, ["broken"])


def test_a_gate_cannot_pass_on_a_run_that_is_too_short_to_judge(cli, write):
    write(HEADER + "".join(BROKEN[:2]))
    assert cli("watch", "data.csv", "--once")[0] == 0
    assert cli("watch", "data.csv", "--once", "--fail-on", "broken")[0] == 2
    assert cli("watch", "absent.csv", "--once", "--fail-on", "broken")[0] == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("warmup_then_fall.csv", ["untested"]),
        ("dead_then_one_spike.csv", ["untested"]),
        ("one_bad_baseline_step.csv", ["untested"]),
        ("one_high_baseline_step.csv", []),
        ("outlier_last.csv", []),
        ("ends_in_nan.csv", ["broken"]),
    ],
)
def test_awkward_runs_fed_as_they_grew(shared, folder, name, expected):
    [file] = shared.rglob(name)
    rows = file.read_text(encoding="utf-8").splitlines(keepends=True)
    size = len(rows) // 150 + 1
    fed(Watcher(folder), ["".join(rows[at : at + size]) for at in range(0, len(rows), size)])
    assert pauses() == expected


@pytest.mark.parametrize("name", ["catalogue_3000_to_10.csv.gz", "grow_then_crash.csv.gz"])
def test_a_loss_of_most_variety_pauses(shared, cli, name):
    shutil.copy(next(shared.rglob(name)), name)
    cli("watch", name, "--once")
    assert happenings()[-1][0] == "untested"
    assert paused()


def test_a_gate_cannot_pass_while_one_run_is_too_short(cli, write):
    rows = [f"long,{row}" for row in BROKEN[:20]] + [f"short,{row}" for row in BROKEN[:3]]
    status, _, err = cli(
        "watch", write(f"run,{HEADER}" + "".join(rows)), "--once", "--fail-on", "broken"
    )
    assert (status, '"short"' in err) == (2, True)
