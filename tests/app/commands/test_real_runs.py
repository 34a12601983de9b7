import csv
import json

import pytest
from support import SHARED

import collapsescope

CASES = SHARED / "cases/verdicts/cases.json"


def log_of(entropy, reward, name="reward"):
    rows = zip(range(1, len(entropy) + 1), entropy, reward, strict=True)
    return f"step,entropy,{name}\n" + "".join(f"{s},{h:.4f},{r:.4f}\n" for s, h, r in rows)


FALLING = [0.2 + 0.8 * 0.8**at for at in range(40)]
LOGS = {
    "broken": log_of(FALLING, [0.1, 0.2, 0.3] + [0.4] * 6 + [0.45] * 3 + [0] * 28),
    "learning": log_of(FALLING, [at / 50 for at in range(40)]),
    "spent": log_of(FALLING, [min(at / 20, 0.5) for at in range(40)]),
    "steady": log_of([1] * 40, [at / 50 for at in range(40)]),
}


@pytest.mark.parametrize(
    ("course", "headline"),
    [
        ("broken", "Broke at step 13: reward fell from 0.45 to 0. Go back to step 11"),
        ("learning", "Still learning: 80% of the diversity is spent, and reward is rising. Carry"),
        ("spent", "Little left to gain: 80% of the diversity is spent, and reward has levelled"),
        ("steady", "Steady: diversity holds, and reward is rising. Carry on"),
    ],
)
def test_the_headline_says_what_happened_and_what_to_do(cli, audit, write, course, headline):
    _, out, _ = cli("audit", write(LOGS[course]))
    assert (out.startswith(headline), "Pause" in out) == (True, False), out
    found = audit(write(LOGS[course]))
    assert found["runs"][0]["course"] == course
    assert found["runs"][0]["steps"][0]["score"] == (0.1 if course == "broken" else 0)


@pytest.mark.parametrize(
    ("levels", "failing"),
    [
        (["broken"], {"broken"}),
        (["spent"], {"broken", "spent"}),
        (["untested"], {"broken", "spent", "learning"}),
        (["collapsed", "broken"], {"broken"}),
    ],
)
def test_fail_on_takes_courses_and_may_repeat(cli, write, levels, failing):
    words = [word for level in levels for word in ("--fail-on", level)]
    assert {name for name, log in LOGS.items() if cli("audit", write(log), *words)[0]} == failing


def test_the_broken_run_is_the_worst_of_several_though_its_verdict_is_milder(write):
    broken = log_of([1] * 40, [0.5] * 20 + [0] * 20)
    found = collapsescope.audit([write(LOGS["learning"], "a.csv"), write(broken, "b.csv")])
    assert (found.worst.name, found.verdict, found.action) == ("b", "warning", "roll_back")


def test_a_log_that_starts_late_says_so(audit, write):
    late = "step,entropy\n" + "".join(f"{5000 + 10 * at},0.1\n" for at in range(30))
    assert any("too late to tell" in note for note in audit(write(late))["notes"])


def test_every_labelled_public_run(shared):
    with (shared / "runs/MANIFEST.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["label"] != "unclear"]
    found = {row["file"]: collapsescope.audit(shared / "runs" / row["file"]) for row in rows}
    agree = [found[row["file"]].course in row["label"].split("|") for row in rows]
    assert sum(agree) >= 0.9 * len(rows)
    assert {name for name, each in found.items() if each.action == "roll_back"} == {
        row["file"] for row in rows if row["label"] == "broken"
    }


@pytest.mark.parametrize(
    "case",
    json.loads(CASES.read_bytes()) if CASES.exists() else [{"command": ["audit", "absent"]}],
    ids=lambda case: case["command"][1],
)
def test_the_hard_cases(shared, audit, case):
    [run] = audit(CASES.with_name(case["command"][1]), *case["command"][2:])["runs"]
    for field, fair in case["expect"].items():
        if field == "not_firmly":
            assert (run["verdict"], run["firm"]) != (fair, True)
        else:
            assert run[field] in fair


def test_another_runs_trials_stop_the_audit(shared, refused):
    cases = shared / "cases/defaults"
    message = refused(cases / "runC.csv", "--trials", cases / "t2.csv")
    assert "entropy is 2 nats, but the control trials start at 0.54" in message


def test_a_new_logs_first_weekend_is_a_warning(shared, audit):
    [run] = audit(shared / "cases/defaults/weekend4.csv", "--state", "item")["runs"]
    assert (run["verdict"], run["contracted_at"]) == ("warning", None)
