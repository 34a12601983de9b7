import json
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.skipif(find_spec("trl") is None, reason="needs TRL")
def test_a_real_job_goes_through_one_rollback(cli, audit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("COLLAPSESCOPE_NOTIFY", raising=False)
    trainer = shlex.join([sys.executable, str(Path(__file__).with_name("trl_trainer.py")), "run"])
    command = trainer + " {checkpoint} {intervention} {seed}"
    status, *printed = cli("supervise", "run", "--command", command, "--intervention", "cure")
    assert status == 0, printed

    # Each start has begun a TensorBoard log of its own.
    [run] = audit("run")["runs"]
    assert run["action"] == "continue"
    [found] = [finding for finding in run["findings"] if finding["kind"] == "attempts"]
    first, second = found["figures"]["attempts"]
    assert (first["broke_at"], second["outcome"]) == (17, "sound")
    assert second["step"] in (4, 8, 12, 16)
    history = json.loads(Path("run/checkpoint-32/trainer_state.json").read_text())["log_history"]
    assert [row["step"] for row in history] == list(range(1, 33))
    assert min(row["reward"] for row in history) > 0.8
