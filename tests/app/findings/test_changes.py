import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from support import result_of
from watch_tools import Watcher

import collapsescope
from collapsescope.app.charts.panels import four_panels
from collapsescope.app.wording.states import state_changes

EVEN, NARROW, WEEKEND = [250] * 4, [760, 100, 130, 10], [970, 10, 10, 10]


def log(days, first="2025-01-06"):
    dates = pd.date_range(first, periods=len(days)).strftime("%Y-%m-%d")
    rows = [
        f"{date},{state},{count}\n"
        for date, counts in zip(dates, days, strict=True)
        for state, count in zip("abcd", counts, strict=True)
    ]
    return "date,state,count\n" + "".join(rows)


def test_a_change_is_dated_sized_and_explained_everywhere(write, audit, tmp_path):
    path = write(log([EVEN] * 10 + [NARROW] * 10))
    [change] = audit(path)["runs"][0]["changes"]
    after = np.prod([(count / 1000) ** (-count / 1000) for count in NARROW])
    assert change["step"] == "2025-01-16"
    assert (change["before"], change["after"]) == pytest.approx((4, after))
    assert change["gained"] == [pytest.approx({"state": "a", "before": 0.25, "after": 0.76})]
    assert [each["state"] for each in change["lost"]] == ["d", "b", "c"]

    result = collapsescope.audit(path, d_max=0.9)
    assert result.worst.changes[0].step == "2025-01-16"
    assert result.worst.headline == "Healthy, but less diverse since 2025-01-16"
    told = "At 2025-01-16, diversity fell from 4 to 2.1 kinds of item (down 47%). Gained most"
    assert told in result.worst.findings[0]
    result.save_report(tmp_path / "report.html")
    assert told in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "change −47%" in [each.label for each in four_panels(result_of(path)).marks]


def test_a_loss_that_was_won_back_is_history(write):
    run = collapsescope.audit(write(log([EVEN] * 10 + [NARROW] * 10 + [EVEN] * 10))).worst
    assert [each.step for each in run.changes] == ["2025-01-16", "2025-01-26"]
    assert run.verdict == "healthy" and run.headline.endswith("10 of 30 days, though not the last")


def test_a_cycle_is_said_and_drawn(write, audit):
    path = write(log(([EVEN] * 5 + [WEEKEND] * 2) * 3))
    [run] = audit(path)["runs"]
    assert (run["verdict"], run["warned_at"], run["changes"]) == ("healthy", None, [])
    assert [(each["name"], each["period"]) for each in run["cycles"]] == [("weekly", 7)]
    assert run["steps"][-1]["entropy"] < 0.2
    assert run["steps"][-1]["entropy_without_cycle"] == pytest.approx(np.log(4))
    told = "Weekly cycle: Diversity dips by 70% on Saturdays and Sundays."
    assert any(each.startswith(told) for each in collapsescope.audit(path).worst.findings)
    moved = state_changes(result_of(path))
    assert (moved.took_over, len(moved.lost)) == (None, 0)
    assert "without the cycle" in [e.name for e in four_panels(result_of(path)).legend_entries()]


def test_a_first_weekend_warns_and_says_what_it_may_be(write):
    run = collapsescope.audit(write(log([EVEN] * 5 + [WEEKEND] * 2))).worst
    assert run.verdict != "healthy"
    assert any("may be a weekly dip" in each for each in run.findings)


def test_a_watcher_is_quiet_at_weekends_and_tells_of_a_fall(tmp_path):
    week, watcher = [EVEN] * 5 + [WEEKEND] * 2, Watcher(tmp_path)
    lines = log(week * 17 + [WEEKEND] * 3).splitlines(keepends=True)
    cuts = [1 + 4 * day for day in (*range(15, 24), *range(108, 120))]
    for start, end in zip([0, *cuts], cuts, strict=False):
        assert watcher.append("".join(lines[start:end])) == []
    assert watcher.append("".join(lines[cuts[-1] :])) == [("untested", "2025-05-05")]


def test_a_confidential_bundle_names_the_states_that_moved_by_number(write, tmp_path):
    days = [dict.fromkeys(["zebra crossing", "tax return", "apple pie"], 40)] * 8
    days += [{"zebra crossing": 112, "tax return": 4, "apple pie": 4}] * 8
    rows = [f"{at},{text},{n}\n" for at, day in enumerate(days) for text, n in day.items()]
    path = write("step,text,count\n" + "".join(rows))
    result = collapsescope.audit(path, layout="text", confidential=True)
    assert "zebra" in result.worst.changes[0].gained[0].state
    result.save_bundle(tmp_path / "bundle.zip")
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        [change] = json.loads(bundle.read("results.json"))["runs"][0]["changes"]
        assert change["step"] == 8 and change["gained"][0]["state"].startswith("state ")
        assert not any(b"zebra" in bundle.read(name) for name in bundle.namelist())


def test_the_public_cases(shared, audit):
    cases = shared / "cases/institutions"
    [run] = audit(cases / "policy_change_day15.csv.gz")["runs"]
    assert [each["step"] for each in run["changes"]] == ["2025-01-20"]
    [run] = audit(cases / "weekly_sunday.csv.gz")["runs"]
    assert (run["verdict"], run["warned_at"]) == ("healthy", None)
