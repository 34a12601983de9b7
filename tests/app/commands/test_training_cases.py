"""The small training logs in ../shared/data/cases/training, against their right answers."""

import json

import pytest
from support import SHARED

FOLDER = SHARED / "cases/training"
CASES = json.loads((FOLDER / "cases.json").read_text()) if FOLDER.is_dir() else []


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case["command"][1:]))
def test_the_answer(case, audit, monkeypatch):
    monkeypatch.chdir(FOLDER)
    result = audit(*case["command"][1:])
    run = result["runs"][0]
    fixes = json.dumps(run["untested_fixes"]).lower()
    checks = {
        "course": lambda fair: run["course"] in fair,
        "action": lambda fair: run["action"] in fair,
        "broke_at": lambda step: run["broke_at"] == pytest.approx(step, abs=2),
        "best_step": lambda span: span[0] <= run["best_step"] <= span[1],
        "finding": lambda kind: kind in [finding["kind"] for finding in run["findings"]],
        "last_H": lambda nats: run["steps"][-1]["entropy"] == pytest.approx(nats, abs=1e-3),
        "note": lambda word: any(word in note for note in result["notes"]),
        "runs": lambda count: len(result["runs"]) == count,
        "checkpoint": lambda name: run["checkpoint"].endswith(name),
        "fixes_omit": lambda words: not any(word in fixes for word in words),
    }
    wrong = [name for name, expected in case["expect"].items() if not checks[name](expected)]
    assert not wrong, run["headline"]
