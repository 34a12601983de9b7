"""A kind of finding that the watcher has never heard of."""

import pytest
from watch_tools import Watcher, logged

from collapsescope import Monitor
from collapsescope.app import findings
from collapsescope.app.findings.finding import Advice, Check, Finding
from collapsescope.app.watch import paused

HEADER = "step,entropy,reward,fan_speed\n"


def rows(start, end, stopped_from=30):
    return [f"{at},1.0{at % 3},0.8{at % 2},{int(at < stopped_from)}\n" for at in range(start, end)]


@pytest.fixture(autouse=True)
def overheating(monkeypatch):
    def find(run):
        fan = run.source.metrics.get("fan_speed", [1])
        if fan[-1] == 0:
            since = run.source.steps[fan.nonzero()[0][-1] + 1]
            advice = Advice("fix", "Overheating", "Mend the fan.")
            yield Finding("overheating", "high", "Heat", "The fan stopped.", since, advice=advice)

    known = findings.checks() | {"overheating": Check(kind="overheating", find=find, advises=True)}
    monkeypatch.setattr(findings, "checks", lambda: known)


def fed(watcher, lines):
    return [event for line in lines for event in watcher.append(line)]


def test_it_is_told_once_across_a_restart_and_again_if_it_begins_anew(folder):
    assert fed(Watcher(folder), [HEADER, *rows(0, 40)]) == [("overheating", 30)]
    [entry] = logged()
    assert (entry["action"], entry["evidence"]) == ("fix", "The fan stopped. Mend the fan.")
    restarted = Watcher(folder)
    assert fed(restarted, rows(40, 70)) == []
    assert fed(restarted, rows(70, 90, stopped_from=80)) == [("overheating", 80)]
    assert not paused()


def test_it_pauses_and_stops_where_it_is_named(folder):
    fed(Watcher(folder, fail_on=("overheating",)), [HEADER, *rows(0, 40)])
    assert [entry["recovery_status"] for entry in logged()] == ["paused"]
    monitor = Monitor(fail_on="overheating", notify="")
    decisions = [
        monitor.step(at, entropy=1 + at % 3 / 100, reward=0.8, fan_speed=int(at < 30))
        for at in range(40)
    ]
    assert [decision.should_stop for decision in decisions] == [False] * 30 + [True] * 10
    assert (decisions[-1].action, decisions[-1].headline) == ("fix", "Overheating")


def test_a_segment_that_collapses_is_found_as_audit_finds_it(folder, audit):
    watcher = Watcher(folder)
    watcher.append("step,country,state,count\n")
    for step in range(30):
        counts = {
            "de": [2000] * 4,
            "fr": [2000] * 4,
            "nl": [100] * 4 if step < 15 else [397, 1, 1, 1],
        }
        for country, amounts in counts.items():
            cells = zip("abcd", amounts, strict=True)
            watcher.append("".join(f"{step},{country},{state},{n}\n" for state, n in cells))
            assert step < 6 or watcher.follower.problem is None
    [entry], [run] = logged(), audit("run")["runs"]
    assert (entry["collapse_type"], entry["action"]) == ("segment", run["action"])
