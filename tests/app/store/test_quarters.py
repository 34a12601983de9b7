"""Periods, conditions, withdrawals and `systems --refresh`, from the command line."""

import json
import shutil
import sqlite3
from contextlib import closing
from html import unescape

import pytest
from register_tools import latest_bundle, put
from support import audit_of, entries_of

import collapsescope
from collapsescope.app import lock, thresholds_file
from collapsescope.app.period import parse_period
from collapsescope.app.pipeline import Inputs
from collapsescope.app.read.source import Source
from collapsescope.app.store import register

BY = "--by", "Board", "--reason", "Agreed"


def month(number, top):
    rest = (100 - top) // 2
    rows = (f"2026-{number:02}-{day:02},{top},{rest},{rest}\n" for day in range(1, 8))
    return "date,a,b,c\n" + "".join(rows)


@pytest.fixture(autouse=True)
def midsummer(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1782864000")  # 2026-07-01


@pytest.mark.parametrize(
    ("typed", "period"),
    [
        ("2024-q1", "2024-01-01 to 2024-03-31"),
        ("2024-02", "2024-02-01 to 2024-02-29"),
        ("2023 to 2024-Q2", "2023-01-01 to 2024-06-30"),
        ("2024-01-15..2024-03-02", "2024-01-15 to 2024-03-02"),
    ],
)
def test_a_period_is_typed_as_people_write_it(typed, period):
    assert str(parse_period(typed)) == period


@pytest.mark.parametrize("typed", ["Q1", "2024-13", "2024-00", "2024-02-30", "2025 to 2024"])
def test_what_is_no_period_is_refused(typed):
    with pytest.raises(collapsescope.InputError, match="2024-Q1"):
        parse_period(typed)


def test_a_past_that_is_filled_in_asks_for_the_present_again_and_a_migration_finds_both(
    write, home
):
    low, high = write(month(4, 98), "low.csv"), write(month(1, 34), "high.csv")
    for file in (low, high):
        collapsescope.audit(file, system="Shop", save=True)
    system = register.system("Shop")
    assert str(system.current.period) == "2026-04-01 to 2026-04-07"
    assert "repeat" in system.needs("2026-07-01")
    assert collapsescope.audit(low, system="Shop", save=True).verdict == "untested"
    system = register.system("Shop")
    assert ([round(audit.level) for audit in system.history], system.trend) == ([3, 1], "worse")

    with closing(sqlite3.connect(home / "register.sqlite")) as held:
        for table in ("subjects", "withdrawals", "marks", "conditions", "sources"):
            held.execute(f"DROP TABLE {table}")
        held.execute("PRAGMA user_version = 2")
    assert register.system("Shop") == system


def test_conditions_open_each_report_until_they_are_marked(cli, write, tmp_path):
    def report_on(number, *words):
        path = tmp_path / "r.html"
        cli("audit", write(month(number, 34)), "--system", "Shop", "--report", path, *words)
        return unescape(path.read_text()).split('class="banner"')[0]

    report_on(1, "--save", "--owner", "Retail")
    terms = "--condition", "Cap <b>a</b> | Ana | 2026-08-31", "--condition", "Retrain"
    cli("decide", "Shop", "--decision", "conditions", *BY, *terms, "--review-by", "2026-09-30")
    opening = report_on(2, "--save")
    for told in ("Cap <b>a</b></td><td>Ana</td><td>2026-08-31", "Retail</td><td>2026-09-30"):
        assert told in opening
    assert collapsescope.verify(latest_bundle("Shop"))
    assert register.system("Shop").needs("2026-07-01") == ["undecided", "conditions"]
    assert cli("decide", "Shop", "--met", "1", "--by", "Board")[0] == 0
    cli("systems", "Shop", "--report", tmp_path / "saved.html")
    assert "Met, says Board" in (tmp_path / "saved.html").read_text()
    opening = report_on(3)
    assert ("Cap" in opening, "Retrain" in opening) == (False, True)


def test_a_withdrawn_audit_stays_on_record_and_no_longer_counts(cli):
    first = put("Shop", verdict="collapsed")
    wrong = put("Shop", "2026-04-01")
    assert cli("decide", "Shop", "--withdraw", "--audit", wrong.digest, *BY)[0] == 0
    [system] = json.loads(cli("systems", "--json")[1])["systems"]
    assert [audit["verdict"] for audit in system["audits"]] == ["collapsed"]
    [withdrawn] = system["withdrawn"]
    assert (withdrawn["digest"], withdrawn["withdrawal"]["reason"]) == (wrong.digest, "Agreed")
    cli("decide", "Shop", "--withdraw", "--audit", first.digest, *BY)
    assert "○ withdrawn" in cli("systems")[1]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ([], "Give --decision"),
        (["--decision", "approve", "--met", "7"], "no condition 7"),
        (["--decision", "conditions", "--condition", "Cap | Ana | soon"], "must be a day"),
        (["--decision", "conditions", "--condition", " | Ana"], "Write a condition"),
        (["--withdraw"], "--audit"),
    ],
)
def test_a_mistake_records_nothing(cli, words, told):
    put("Shop")
    before = register.read()
    status, _, err = cli("decide", "Shop", *BY, *words)
    assert (status, told in err, register.read()) == (2, True, before), err


def test_refresh_audits_what_changed_and_one_failure_stops_no_other(cli, write, tmp_path):
    paths = {name: write(month(1, 34), f"{name}.csv") for name in ("gone", "same", "shop")}
    for name, path in paths.items():
        options = "--warn-loss", "0.3", "--event", "2026-01-03=launch"
        cli("audit", path, "--system", name, "--save", *options)
    assert not any(
        str(tmp_path).encode() in entry for entry in entries_of(latest_bundle("shop")).values()
    )
    paths["gone"].unlink()
    paths["shop"].write_text(month(4, 98))
    for _ in range(2):
        status, _, err = cli("systems", "--refresh")
        assert (status, '"gone" was not refreshed' in err) == (2, True)
        assert [len(register.system(name).saved) for name in paths] == [1, 1, 2]
    assert register.system("shop").current.verdict == "untested"
    assert json.loads(entries_of(latest_bundle("shop"))["thresholds.json"])["warn_loss"] == 0.3
    cli("decide", "shop", "--withdraw", "--audit", register.system("shop").current.digest, *BY)
    shutil.copy(paths["same"], paths["gone"])
    assert cli("systems", "--refresh")[0] == 0
    assert [len(register.system(name).audits) for name in paths] == [1, 1, 1]


def test_locked_limits_carry_over_to_the_next_period_unless_they_are_loosened(write, tmp_path):
    path = write(month(1, 34))
    judged = audit_of(path, warn_loss=0.3)
    now = lock.Snapshot.of(Inputs((Source.from_path(path),)), judged)
    file = write(
        thresholds_file.dump(judged.recipe, lock.lock(now, "Risk", "ok", "2026-01-09")), "t"
    )

    def report(**options):
        collapsescope.audit(path, thresholds=file, **options).save_report(tmp_path / "r.html")
        return (tmp_path / "r.html").read_text()

    assert "Audited 2026-01-09" in report()
    path.write_text(month(4, 40))
    assert ("DRAFT" in report(), "the limits, but not the data" in report()) == (False, True)
    assert "Changed warn_loss from 0.3 to 0.9" in report(warn_loss=0.9)
