"""Segments and events, from a file to the JSON, the page and the bundle."""

import datetime
import math

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest
from support import ROOT, entries_of

import collapsescope
from collapsescope.app import pipeline
from collapsescope.app.findings import foremost
from collapsescope.app.read.counting import sums as counting
from collapsescope.app.read.source import Source
from collapsescope.app.recipe import Recipe
from collapsescope.app.result import Audit

DAYS = pd.date_range("2026-01-01", periods=70).strftime("%Y-%m-%d")


def market(days=40, sizes=(400, 400, 100), narrows=True):
    """20 equally common items a country. The last country keeps 2 of them from day 30."""
    rows = [
        (
            DAYS[day],
            f"C{at}",
            f"i{item % (2 if narrows and at == len(sizes) - 1 and day >= 30 else 20)}",
        )
        for day in range(days)
        for at, size in enumerate(sizes)
        for item in range(size)
    ]
    return pd.DataFrame(rows, columns=["date", "country", "state"])


def counted(events):
    return events.value_counts(sort=False).reset_index()


def audit_of(text, **reading):
    inputs = pipeline.Inputs((Source("log.csv", text.encode()),))
    return pipeline.audit(inputs, Recipe.of(**reading))


def fixed():
    """16 equally common items, then 2 from 21 January, then 4 from 10 February."""
    states = np.repeat([16, 2, 4], [20, 20, 30])
    rows = [
        (day, f"i{at}", 1600 // n) for day, n in zip(DAYS, states, strict=True) for at in range(n)
    ]
    return pd.DataFrame(rows, columns=["date", "state", "count"])


@pytest.mark.parametrize(
    "shaped",
    [lambda rows: rows, counted, lambda rows: counted(rows).sort_values("country")],
    ids=["events", "counts", "sorted by country"],
)
def test_a_collapsed_segment_is_named_as_its_own_audit_has_it(shaped):
    data = shaped(market())
    audit = collapsescope.audit(data)
    [found] = audit.to_dict()["segments"]
    assert (audit.verdict, found["column"], found["value"]) == ("healthy", "country", "C2")
    assert (found["before"], found["after"]) == pytest.approx((20, 2))
    alone = collapsescope.audit(data, where={"country": "C2"})
    assert (found["verdict"], found["since"]) == (alone.verdict, "2026-01-31")
    assert 'Look into country "C2"' in audit.to_text()


def test_an_engine_counts_segments_too():
    duckdb = pytest.importorskip("duckdb")
    assert [each["value"] for each in collapsescope.audit(duckdb.from_df(market())).segments] == [
        "C2"
    ]


def test_each_run_has_its_own_segments():
    runs = [counted(market(narrows=name == "b")).assign(run=name) for name in "ab"]
    audit = collapsescope.audit(pd.concat(runs))
    assert [(each["run"], each["value"]) for each in audit.segments] == [("b", "C2")]
    assert 'In run "b", the country "C2"' in " ".join(audit.runs[0].findings)


def test_ids_are_not_segments_but_their_pooling_is_a_caution():
    audit = collapsescope.audit(counted(market()).rename(columns={"country": "user_id"}))
    assert audit.segments == []
    pooled = audit.to_dict()["runs"][0]["findings"][0]
    assert (pooled["kind"], pooled["figures"]["unscanned"]) == ("pooled", 1)


def test_many_small_steady_segments_are_none_worse():
    random = np.random.default_rng(0)
    columns = {"step": 30, "country": 100, "state": 6}
    data = pd.DataFrame({name: random.integers(0, n, 20_000) for name, n in columns.items()})
    audit = collapsescope.audit(data)
    assert audit.segments == []
    assert "100 segments" in " ".join(audit.worst.findings)


def test_a_very_large_file_is_scanned_at_some_steps_and_the_last(monkeypatch, write):
    monkeypatch.setattr(counting, "MOST_CELLS", 2_500)
    data = market(70)
    data.loc[(data.country == "C2") & (data.date < DAYS[-1]), "state"] = [
        f"i{at % 20}" for at in range(6900)
    ]
    monkeypatch.setattr("collapsescope.app.read.tables.table.CHUNK_CELLS", 3_000)
    audit = collapsescope.audit(write(data.to_json(orient="records"), "log.json"))
    assert [(each["value"], each["since"]) for each in audit.segments] == [("C2", DAYS[-1])]
    assert "1 time in 2" in " ".join(audit.worst.findings)


@pytest.mark.parametrize(
    "typed",
    [
        "2026-02-10",
        "10 Feb 2026",
        "February 10th, 2026",
        "Feb 10",
        "10.02.2026",
        "2/10/26",
        "20260210",
        datetime.date(2026, 2, 10),
    ],
)
def test_an_event_as_people_type_it(typed):
    [event] = collapsescope.audit(fixed(), event={typed: "fix"}).worst.events
    assert (event["step"], event["name"]) == ("2026-02-10", "fix")
    share = math.log(4 / 2) / math.log(16 / 2)
    assert (event["before"], event["after"], event["regained"]) == pytest.approx(
        (2, 4, share), 1e-4
    )


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("2025-02-10=fix", "lies outside the log"),
        ("soon=fix", "matches no step"),
        ("01/02/2026=fix", "more than one date"),
        ("2026-02-10", "STEP=NAME"),
    ],
)
def test_an_event_that_cannot_be_placed(refused, write, typed, told):
    assert told in refused(write(fixed().to_csv(index=False)), "--event", typed)


def test_events_reach_the_bundle_and_its_report(audit, write, tmp_path):
    path, bundle = write(fixed().to_csv(index=False)), tmp_path / "a.zip"
    marked = [
        "--event",
        "2026-02-10=fix",
        "--event",
        "2026-01-21=launch",
        "--event",
        "2026-01-01=x",
    ]
    [run] = audit(path, *marked, "--bundle", bundle)["runs"]
    start, launch, fix = run["events"]
    assert (start["after"], launch["regained"], fix["name"]) == (None, None, "fix")
    assert launch["change"] == pytest.approx(-math.log(8), 1e-4)
    assert collapsescope.verify(bundle)
    assert b"33% of the lost entropy was regained" in entries_of(bundle)["report.html"]


def test_a_dated_log_is_told_to_mark_an_event_and_a_training_run_to_run_trials():
    dated = fixed()[lambda rows: rows.date < "2026-02-10"]
    numbered = dated.assign(date=dated.date.factorize()[0]).rename(columns={"date": "step"})
    advice = [collapsescope.audit(each).to_text().split("Next:")[1] for each in (dated, numbered)]
    assert [("event" in each, "trials" in each) for each in advice] == [
        (True, False),
        (False, True),
    ]


def test_a_confidential_bundle_names_no_segment(tmp_path):
    data = market(sizes=(40, 40, 40, 40)).replace({"C3": "Secretland"})
    data["vector"] = [np.eye(20)[int(each[1:])].tolist() for each in data.pop("state")]
    audit = collapsescope.audit(data, states=20, confidential=True)
    assert [each["value"] for each in audit.segments] == ["Secretland"]
    audit.save_bundle(tmp_path / "a.zip")
    entries = entries_of(tmp_path / "a.zip")
    assert not any(b"Secretland" in each for each in entries.values())
    assert b"1 segment lost diversity" in entries["report.html"]


def test_a_confidential_report_is_not_plainly_healthy_over_a_lost_segment(tmp_path):
    collapsescope.audit(counted(market()), confidential=True).save_bundle(tmp_path / "a.zip")
    report = entries_of(tmp_path / "a.zip")["report.html"]
    assert b"Healthy overall, but not in 1 segment" in report
    assert b"no sign of collapse" not in report
    assert collapsescope.verify(tmp_path / "a.zip")


@pytest.mark.parametrize("by_country", [False, True])
@pytest.mark.parametrize("column", ["country", "genre"])
def test_grouping_steps_keeps_the_caution_for_audiences_and_not_for_kinds(by_country, column):
    data = counted(market(narrows=False))
    if column == "genre":
        data = data[data.pop("country") == "C0"].assign(genre=lambda d: "g" + d.state.str[-1])
    if by_country:
        data = data.sort_values(column)
    audit = audit_of(data.to_csv(index=False), every="week")
    first = [each.title for each in foremost(Audit.of(audit).worst.findings)]
    assert ("Pooled rows" in first) == (column == "country")


def test_a_fix_that_brings_part_back_is_not_told_as_a_new_loss():
    states = np.repeat([40, 2, 14], [20, 20, 30])
    rows = [(d, f"i{at}", 2800 // n) for d, n in zip(DAYS, states, strict=True) for at in range(n)]
    data = pd.DataFrame(rows, columns=["date", "state", "count"])
    marked, unmarked = (
        " ".join(collapsescope.audit(data, **event).to_text().split())
        for event in ({"event": "10 Feb=ranker"}, {})
    )
    assert "only partly back" in marked and 'rose after "ranker", but not enough' in marked
    assert "Find what changed around 2026-01-21" in unmarked


def test_the_last_inch_of_a_long_fall_is_no_glitch():
    def told(entropy):
        return collapsescope.audit(pd.DataFrame({"step": range(60), "entropy": entropy})).to_text()

    gradual = told(np.r_[[4.0] * 20, np.linspace(4, 3.3, 40)])
    assert gradual.startswith("Warning") and "sudden" not in gradual and "glitch" not in gradual
    assert "a sudden drop" in told([4.0] * 59 + [3.0])


def test_the_page_opens_a_segment_marks_an_event_and_goes_back():
    app = AppTest.from_file(str(ROOT / "app/dashboard/main.py"), default_timeout=120).run()
    app.file_uploader[0].set_value(
        ("m.csv", counted(market()).to_csv(index=False).encode(), "text/csv")
    )
    space = app.run().session_state["tab"].work.trajectories
    space.change(h_min=0.1)
    app.run().button("open_segment").click().run()
    assert str(space.result.judgement.verdict) == "untested"
    for typed, marked in (("soon", ()), ("31 Jan", (("31 Jan", "event"),))):
        app.text_input("event_step").set_value(typed)
        next(each for each in app.button if each.label.startswith("Compare before")).click().run()
        assert space.recipe.marking.event == marked
    app.button("leave_segment").click().run()
    assert (space.recipe.reading.where, space.recipe.thresholds.h_min) == ((), 0.1)
    assert app.query_params["event"] in ("31 Jan=event", ["31 Jan=event"])
    app.button("remove_event_0").click().run()
    assert not app.exception and not space.result.events


def test_the_public_cases(shared):
    cases = shared / "cases/institutions"
    [worst] = collapsescope.audit(cases / "segments.csv.gz", state="item").segments
    assert (worst["column"], worst["value"]) == ("country", "BR")
    fix = collapsescope.audit(
        cases / "real_fix_on_2026-06-29.csv", state="item", event="2026-06-29=fix"
    )
    assert 0.12 < fix.worst.events[0]["regained"] < 0.25
