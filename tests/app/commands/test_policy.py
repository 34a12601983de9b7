import json

import pytest
from support import entries_of

import collapsescope

# From 4 nats to 2.8, which is 70% of the effective states.
LOG = "step,entropy\n" + "".join(f"{step},{4 if step < 10 else 2.8}\n" for step in range(20))
LOCK = ("--lock", "--by", "Risk team", "--reason", "agreed in advance")


def test_the_policy_applies_to_every_audit_and_a_departure_shows(cli, audit, write, tmp_path):
    log = write(LOG)
    assert audit(log)["runs"][0]["verdict"] == "warning"
    assert cli("policy", "--max-loss", "0.6")[0] == 0
    assert (audit(log)["runs"][0]["verdict"], audit(log)["policy"]["departures"]) == (
        "untested",
        [],
    )
    limits = write('{"format": 1, "window": 10}', "own.json")
    assert audit(log, "--thresholds", limits)["runs"][0]["verdict"] == "untested"

    assert "No reason was given" in collapsescope.audit(log, max_loss=0.8).worst.findings[0]
    path = tmp_path / "a.zip"
    found = audit(log, "--max-loss", "0.8", "--departure", "seasonal range", "--bundle", path)
    assert found["policy"]["departures"] == [
        {"run": "main", "name": "max_loss", "policy": 0.6, "used": 0.8}
    ]
    page = entries_of(path)["report.html"].decode()
    assert "is 80%, not 60%" in page
    assert "seasonal range" in page

    # The system's own limit and its reason are inherited. The rest follows the policy of the day.
    cli("policy", "--max-loss", "0.5", "--window", "4")
    assert collapsescope.verify(path)
    later = audit(log, "--since", path)
    used = later["runs"][0]["thresholds"]
    assert (used["max_loss"], used["window"], later["policy"]["reason"]) == (
        0.8,
        4,
        "seasonal range",
    )
    assert audit(log, "--since", path, "--max-loss", "0.99")["policy"]["reason"] is None


def test_a_locked_policy_changes_only_with_a_name_and_a_reason(cli, write, home):
    assert cli("policy", "--max-loss", "0.6", *LOCK)[0] == 0
    log = write(LOG)
    assert collapsescope.audit(log)._report.marks == []
    assert collapsescope.audit(log, h_min=0.1)._report.marks == ["DRAFT"]
    status, _, err = cli("policy", "--max-loss", "0.8")
    assert (status, "has locked the policy" in err) == (2, True)
    cli("policy", "--max-loss", "0.7", *LOCK)
    policy = json.loads(cli("policy", "--json")[1])["policy"]
    assert policy["log"][1]["what"] == "Changed max_loss from 0.6 to 0.7"

    path = home / "policy.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"max_loss": 0.99}))
    edited = collapsescope.audit(log)
    assert "edited since" in edited.worst.findings[0]
    assert edited._report.marks == ["DRAFT"]


@pytest.mark.parametrize("content", ["{", '{"format": 2, "h_min": 2}', '{"format": 9}'])
def test_a_policy_that_cannot_be_used_stops_the_audit(content, home, refused, write):
    (home / "policy.json").write_text(content)
    assert "policy cannot be applied" in refused(write(LOG))


@pytest.mark.parametrize("words", [["--max-loss", "80"], ["--window", "x"], ["--lock"]])
def test_bad_options_leave_no_policy(words, cli):
    assert cli("policy", *words)[0] == 2
    assert "no policy" in cli("policy")[1]


def test_saved_thresholds_give_their_relative_limits_alone(cli, write):
    limits = write('{"format": 1, "h_min": 2, "epsilon": 0.1}', "own.json")
    _, out, err = cli("policy", "--thresholds", limits, "--json")
    assert (json.loads(out)["policy"]["limits"]["epsilon"], "h_min" in err) == (0.1, True)


def test_the_policy_holds_for_a_comparison_a_watcher_and_a_monitor(
    cli, write, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    logs = [write(LOG, name) for name in ("a.csv", "b.csv")]

    def verdicts():
        monitor = collapsescope.Monitor()
        for step in range(20):
            monitor.step(step, entropy=4 if step < 10 else 2.8)
        compared = json.loads(cli("compare", *logs, "--json")[1])["runs"][0]["verdict"]
        return (
            monitor.judge().verdict,
            compared,
            "Contracted" in "".join(cli("watch", logs[0], "--once")[1:]),
        )

    assert verdicts() == ("warning", "warning", False)
    cli("policy", "--max-loss", "0.6")
    assert verdicts() == ("untested", "untested", True)
