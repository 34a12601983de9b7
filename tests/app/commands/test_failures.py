"""Exit status 1 means a finding, so no failure of ours may give it."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import PAPER

from collapsescope.app import pipeline

COMMAND = Path(sys.executable).with_name("collapsescope")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a shell")


def redirected(redirection):
    words = ["sh", "-c", f'"$0" audit "$1" {redirection}', COMMAND, PAPER]
    return subprocess.run(words, capture_output=True, text=True)


@on_linux
def test_a_full_standard_output():
    done = redirected("--json >/dev/full")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


@on_linux
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_notes_that_cannot_be_written_change_nothing(redirection):
    done = redirected(redirection)
    assert done.returncode == 0
    assert "Collapsed" in done.stdout
    assert "note:" not in done.stdout


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (KeyError("x"), "a fault of ours (KeyError"),
        (MemoryError(), "MemoryError"),
        (PermissionError(13, "Permission denied", "runs"), 'Permission denied ("runs")'),
    ],
)
def test_a_fault_is_one_message(cli, monkeypatch, error, words):
    def fail(*_):
        raise error

    monkeypatch.delenv("COLLAPSESCOPE_DEBUG", raising=False)
    monkeypatch.setattr(pipeline, "judge_runs", fail)
    status, out, err = cli("audit", PAPER, "--fail-on", "warning")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err
